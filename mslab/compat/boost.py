"""Gradient accumulation: the part of `mindspore.boost` on which model zoos build."""

from collections.abc import Sequence
from typing import Any

from mslab import nn, ops
from mslab._base import checks
from mslab.dtype import int32
from mslab.parameter import Parameter
from mslab.tensor import Tensor

__all__ = ["GradientAccumulation", "gradient_accumulation_op", "gradient_clear_op"]


def gradient_accumulation_op(steps: int, total: Parameter, grad: Tensor) -> Tensor:
    """Add one step's share to the mean gradient of `steps` steps."""
    return ops.assign(total, total + grad / steps)


def gradient_clear_op(total: Parameter) -> Tensor:
    """Set a sum of gradients to 0."""
    return ops.assign(total, ops.zeros_like(total))


class GradientAccumulation(nn.Cell):
    """Called with `(loss, grads)`. Every so many calls, the optimizer gets the mean gradients."""

    def __init__(self, max_accumulation_step: int, optimizer: nn.Optimizer) -> None:
        super().__init__()
        self.optimizer, self.weights = optimizer, optimizer.parameters
        self.hyper_map = ops.HyperMap()
        # Subclasses that were written for MindSpore use these private names.
        self._max_accumulation_step = checks.plain_int(
            "max_accumulation_step", max_accumulation_step
        )
        self._grad_accumulation = self.weights.clone("grad_accumulation", "zeros")
        self._accumulation_step = Parameter(Tensor(0, int32), name="accumulation_step")

    def construct(self, loss: Any, grads: Sequence[Tensor]) -> Any:
        steps, totals = self._max_accumulation_step, self._grad_accumulation
        for total, grad in zip(totals, grads, strict=True):
            gradient_accumulation_op(steps, total, grad)
        ops.assign(self._accumulation_step, (self._accumulation_step + 1) % steps)
        if self._accumulation_step == 0:
            self.optimizer(totals)
            self.hyper_map(gradient_clear_op, totals)
        return loss
