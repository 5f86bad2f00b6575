"""Operations on tensors, as functions and as Primitive classes."""

from mslab.ops import arithmetic, reduction, shape  # noqa: F401
from mslab.ops.gradient import GradOperation, get_grad, grad, stop_gradient, value_and_grad

__all__ = ["GradOperation", "get_grad", "grad", "stop_gradient", "value_and_grad"]
