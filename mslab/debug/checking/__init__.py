"""Finding a broken operator: run it beside a trusted one, or check its gradient by measuring."""

from mslab.debug.checking.comparison import compare
from mslab.debug.checking.difference import Difference
from mslab.debug.checking.gradients import GradientCheck, check_gradients
from mslab.debug.checking.report import Comparison

__all__ = ["Comparison", "Difference", "GradientCheck", "check_gradients", "compare"]
