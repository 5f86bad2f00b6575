"""Views for notebooks, drawn from the plain data that `mslab.debug` records."""

from mslab_widgets.dashboard import Dashboard
from mslab_widgets.stepper import step_through

__all__ = ["Dashboard", "step_through"]
