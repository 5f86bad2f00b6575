"""Joining a network, a loss and an optimizer into one training step, and scaling its loss.

The name stands for automatic mixed precision: accelerators gain speed from float16, and multiply
the loss so that small gradients survive it. A laptop gains nothing, so mslab stays in float32.
"""

from __future__ import annotations

from typing import Any

from mslab import nn, ops
from mslab._base import checks
from mslab._base.notices import say_once
from mslab.dtype import float16, float32, int32
from mslab.nested import map_leaves, tensors_in
from mslab.parameter import Parameter
from mslab.tensor import Tensor

__all__ = [
    "DynamicLossScaleManager",
    "DynamicLossScaler",
    "FixedLossScaleManager",
    "LossScaleManager",
    "StaticLossScaler",
    "all_finite",
    "auto_mixed_precision",
    "build_train_network",
]

_OPTIONS = ("loss_scale_manager", "keep_batchnorm_fp32", "cast_model_type")


def build_train_network(
    network: Any,
    optimizer: Any,
    loss_fn: Any = None,
    level: str = "O0",
    boost_level: str = "O0",
    **kwargs: Any,
) -> Any:
    """The Cell that makes one training step. `Model` calls this, so replacing it changes `Model`.

    Args:
        level: how much an accelerator would compute in float16.
        kwargs: `loss_scale_manager`, and the float16 details `keep_batchnorm_fp32` and
            `cast_model_type`.
    """
    if not isinstance(optimizer, nn.Optimizer):
        raise TypeError(f"optimizer must be one such as nn.Adam, not {type(optimizer).__name__}.")
    if loss_fn is not None and not isinstance(loss_fn, nn.Cell):
        raise TypeError(
            f"loss_fn must be a Cell such as nn.MSELoss(), but got {type(loss_fn).__name__}. "
            "For a loss of your own, subclass nn.LossBase."
        )
    for name in kwargs.keys() - _OPTIONS:
        raise ValueError(f"There is no option {name!r}. The options are {', '.join(_OPTIONS)}.")
    if boost_level != "O0":
        raise ValueError(f"boost_level={boost_level!r} is not in mslab. Leave it at 'O0'.")
    auto_mixed_precision(network, "O3" if "16" in str(kwargs.get("cast_model_type")) else level)
    if loss_fn is not None:
        network = nn.WithLossCell(network, loss_fn)
    manager = kwargs.get("loss_scale_manager")
    if manager is None:
        return nn.TrainOneStepCell(network, optimizer).set_train()
    if not isinstance(manager, LossScaleManager):
        raise TypeError(f"loss_scale_manager must be a LossScaleManager, but got {manager!r}.")
    update = manager.get_update_cell()
    if update is None:
        return nn.TrainOneStepCell(network, optimizer, manager.get_loss_scale()).set_train()
    return nn.TrainOneStepWithLossScaleCell(network, optimizer, update).set_train()


def auto_mixed_precision(network: Any, amp_level: str = "O0", dtype: Any = float16) -> Any:
    """The network as it is, with a notice if float16 was asked for."""
    if checks.one_of("amp_level", amp_level, ("O0", "O1", "O2", "O3", "auto")) != "O0":
        say_once("mixed precision speeds up accelerators only, so this computes in float32.")
    return network


class LossScaleManager:
    """Decides by how much the loss is multiplied before its gradient is taken."""

    def get_loss_scale(self) -> Any:
        """The current factor."""

    def update_loss_scale(self, overflow: bool) -> None:
        """Take note of whether a step's gradients overflowed."""

    def get_update_cell(self) -> Any:
        """The Cell that adjusts the factor inside the training step, or None."""


class FixedLossScaleManager(LossScaleManager):
    """A constant factor.

    With `drop_overflow_update`, a step whose gradients overflow is skipped. Without it, give the
    optimizer the same `loss_scale`, so that it divides the gradients again.
    """

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        if loss_scale < 1:
            raise ValueError(f"loss_scale must be at least 1, but got {loss_scale}.")
        self._loss_scale, self._drop_overflow_update = loss_scale, drop_overflow_update

    def get_loss_scale(self) -> float:
        return self._loss_scale

    def get_drop_overflow_update(self) -> bool:
        """Whether a step that overflows is skipped."""
        return self._drop_overflow_update

    def get_update_cell(self) -> Any:
        return nn.FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None


class DynamicLossScaleManager(LossScaleManager):
    """A factor that shrinks at each overflow, and grows after `scale_window` steps without one."""

    def __init__(
        self, init_loss_scale: float = 2**24, scale_factor: int = 2, scale_window: int = 2000
    ) -> None:
        if init_loss_scale < 1 or scale_factor <= 0 or scale_window < 1:
            raise ValueError(
                "init_loss_scale and scale_window must be at least 1 and scale_factor above 0, but "
                f"got {init_loss_scale}, {scale_window} and {scale_factor}."
            )
        self.loss_scale, self.__calm_steps = init_loss_scale, 0
        self.scale_factor, self.scale_window = scale_factor, scale_window

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def update_loss_scale(self, overflow: bool) -> None:
        self.__calm_steps = 0 if overflow else self.__calm_steps + 1
        if overflow:
            self.loss_scale = max(self.loss_scale / self.scale_factor, 1)
        elif self.__calm_steps % self.scale_window == 0:
            self.loss_scale *= self.scale_factor

    def get_drop_overflow_update(self) -> bool:
        """Whether a step that overflows is skipped: always."""
        return True

    def get_update_cell(self) -> Any:
        return nn.DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)


def all_finite(inputs: Any) -> Tensor:
    """Whether these tensors hold neither NaN nor infinity."""
    return ops.stack([ops.isfinite(each).all() for each in tensors_in(inputs)]).all()


class StaticLossScaler:
    """For a training loop of your own: `scale` the loss, then `unscale` its gradients."""

    def __init__(self, scale_value: float) -> None:
        if scale_value < 1:
            raise ValueError(f"scale_value must be at least 1, but got {scale_value}.")
        self.scale_value = Parameter(Tensor(scale_value, float32), name="scale_value")

    def scale(self, inputs: Any) -> Any:
        """Each tensor times the factor."""
        return map_leaves(lambda x: (x * self.scale_value).astype(x.dtype), inputs)

    def unscale(self, inputs: Any) -> Any:
        """Each tensor divided by the factor."""
        return map_leaves(lambda x: (x / self.scale_value).astype(x.dtype), inputs)

    def adjust(self, grads_finite: Tensor) -> bool:
        """Take note of `all_finite(gradients)`, and say whether this scaler adapts to it."""
        return False


class DynamicLossScaler(StaticLossScaler):
    """A scaler that shrinks at each overflow, and grows after `scale_window` steps without one."""

    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor, self.scale_window = scale_factor, scale_window
        self.counter = Parameter(Tensor(0, int32), name="counter")

    def adjust(self, grads_finite: Tensor) -> bool:
        now, calm_steps = self.scale_value, self.counter + 1
        larger = now * self.scale_factor
        grows = ops.logical_and(calm_steps == self.scale_window, ops.isfinite(larger))
        smaller = ops.maximum(now / self.scale_factor, 1.0)
        ops.assign(now, ops.where(grads_finite, ops.where(grows, larger, now), smaller))
        ops.assign(self.counter, calm_steps % self.scale_window * grads_finite.astype(int32))
        return True
