"""Loss scaling: multiply the loss so that small gradients survive in float16, then divide again."""

from typing import Any

import numpy as np

from mslab.autograd import filled_like
from mslab.dispatch import Op
from mslab.dtype import float32, int32
from mslab.nested import tensors_in
from mslab.nn.cell import Cell
from mslab.nn.wrap import TrainOneStepCell
from mslab.ops.collective import AllReduce
from mslab.ops.control import HyperMap
from mslab.ops.gradient import Forward
from mslab.ops.nn.update import in_place
from mslab.parameter import Parameter
from mslab.tensor import Tensor

_overflowed = Op("Overflow", lambda *arrays: not all(np.isfinite(x).all() for x in arrays))


@in_place("value")
def _Restore(value: Any, old: Any, overflow: Any) -> None:
    if overflow:
        value[...] = old


@in_place("scale", "step", "changed")
def _Rescale(scale: Any, step: Any, changed: Any, overflow: Any, factor: Any, window: int) -> None:
    if overflow or step - changed >= window:
        scale[...] = np.maximum(scale / factor, 1) if overflow else scale * factor
        changed[...] = step
    step += 1


class FixedLossScaleUpdateCell(Cell):
    """Keeps the loss scale at `loss_scale_value`."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value

    def get_loss_scale(self) -> float:
        """The scale to start with."""
        return self.loss_scale_value

    def construct(self, loss_scale: Parameter, overflow: Tensor) -> Tensor:
        return overflow


class DynamicLossScaleUpdateCell(FixedLossScaleUpdateCell):
    """Seeks the largest loss scale that does not overflow.

    It divides the scale by `scale_factor` at an overflow, down to 1, and multiplies it by the same
    after `scale_window` steps without one.
    """

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(loss_scale_value)
        self.scale_factor, self.scale_window = scale_factor, scale_window
        self.cur_iter = Parameter(Tensor(1, int32), name="current_iterator_step")
        self.last_overflow_iter = Parameter(Tensor(0, int32), name="last_overflow_iterator_step")

    def construct(self, loss_scale: Parameter, overflow: Tensor) -> Tensor:
        state = loss_scale, self.cur_iter, self.last_overflow_iter
        _Rescale(*state, overflow, self.scale_factor, self.scale_window)
        return overflow


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A training step that gives `(loss, overflow, scale)`, and moves nothing on an overflow.

    Args:
        scale_sense: the loss scale as a Tensor, or one of the two cells that update it.
    """

    def __init__(self, network: Cell, optimizer: Any, scale_sense: Tensor | Cell) -> None:
        super().__init__(network, optimizer)
        self.loss_scaling_manager = scale_sense if isinstance(scale_sense, Cell) else None
        if isinstance(scale_sense, Cell):
            scale_sense = Tensor(scale_sense.get_loss_scale(), float32)
        elif not isinstance(scale_sense, Tensor):
            raise TypeError(
                f"scale_sense must be a Tensor or an update cell, not {type(scale_sense).__name__}."
                " Write nn.FixedLossScaleUpdateCell(1024.0), for example."
            )
        if scale_sense.shape not in ((), (1,)):
            raise ValueError(f"scale_sense must be one number, but has shape {scale_sense.shape}.")
        self.scale_sense = Parameter(scale_sense, name="scale_sense")
        self.hyper_map = HyperMap()  # for subclasses that were written for MindSpore

    def construct(self, *inputs: Any) -> tuple:
        forward = Forward.run(self.network, inputs, {})
        loss, scale = forward.output, self.scale_sense.reshape(()).astype(float32)
        sens = [filled_like(each, 1) * scale for each in tensors_in(loss)]
        scaled = forward.backward(loss, sens, tuple(self.weights))
        grads = self.grad_reducer(tuple((g / scale).astype(g.dtype) for g in scaled))
        overflow = self.get_overflow_status(None, grads)
        skip = self.process_loss_scale(overflow)
        # Stepping and undoing it needs no `if` on a value, so Graph mode keeps one graph.
        before = [(each, each.value()) for each in self.optimizer.get_parameters()]
        self.optimizer(grads)
        for parameter, old in before:
            _Restore(parameter, old, skip)
        return loss, overflow, self.scale_sense.value()

    def set_sense_scale(self, sens: Tensor) -> None:
        """Change the loss scale."""
        self.scale_sense.set_data(sens)

    def start_overflow_check(self, pre_cond: Any, compute_input: Any) -> tuple:
        """Gives `(status, compute_input)`. Only Ascend chips have a status to clear first."""
        return Tensor([0] * 8, int32), compute_input

    def get_overflow_status(self, status: Any, compute_output: Any) -> Tensor:
        """Whether any tensor in `compute_output` holds inf or NaN, in any process."""
        overflow = _overflowed(*tensors_in(compute_output))
        return AllReduce("max")(overflow) if self.reducer_flag else overflow

    def process_loss_scale(self, overflow: Tensor) -> Tensor:
        """Let the update cell adjust the scale. Gives whether to skip this step."""
        if self.loss_scaling_manager is None:
            return overflow
        return self.loss_scaling_manager(self.scale_sense, overflow)
