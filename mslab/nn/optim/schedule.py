"""Learning rates that change during training.

Each curve comes in two forms. A function such as `cosine_decay_lr` gives a list with one rate per
step, which changes once an epoch. A cell such as `CosineDecayLR` computes the rate from the step.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from mslab._base import checks
from mslab.dispatch import Op
from mslab.nn.cell import Cell
from mslab.tensor import Tensor

# The curves. Time `t` and its `period` count epochs for the lists, and steps for the cells.


def _exponential(t: Any, period: int, rate: float, decay: float, stair: bool) -> Any:
    return rate * decay ** (t // period if stair else t / period)


def _natural_exp(t: Any, period: int, rate: float, decay: float, stair: bool) -> Any:
    return rate * np.exp(-decay * (t // period * period if stair else t))


def _inverse(t: Any, period: int, rate: float, decay: float, stair: bool) -> Any:
    return rate / (1 + decay * (t // period if stair else t / period))


def _cosine(t: Any, period: int, low: float, high: float) -> Any:
    return low + (high - low) / 2 * (1 + np.cos(np.pi * np.minimum(t, period) / period))


def _polynomial(t: Any, period: int, rate: float, end: float, power: float, cycle: bool) -> Any:
    period = period * np.maximum(np.ceil(t / period), 1) if cycle else period
    return (rate - end) * (1 - np.minimum(t, period) / period) ** power + end


def _warm_up(t: Any, period: int, rate: float) -> Any:
    return rate * np.minimum(t, period) / period


def _check(**settings: Any) -> None:
    """A setting's name tells its rule, which is the same in every schedule."""
    for name, value in settings.items():
        if name.startswith(("is_", "update_")):
            checks.flag(name, value)
        elif name.endswith(("_step", "_steps", "_epoch")):
            checks.plain_int(name, value)
        else:
            may_be_zero = name in ("min_lr", "end_learning_rate")
            checks.plain_float(name, value, "[0, inf)" if may_be_zero else "(0, inf)")
    if "min_lr" in settings and settings["min_lr"] >= settings["max_lr"]:
        raise ValueError("min_lr comes first and must be below max_lr. Are the two swapped?")


def _listed(curve: Callable, total_step: int, step_per_epoch: int, *settings: Any) -> list[float]:
    _check(total_step=total_step, step_per_epoch=step_per_epoch)
    return curve(np.arange(total_step) // step_per_epoch, *settings).tolist()


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """`learning_rates[i]` for each step up to `milestone[i]`. The last milestone is the length."""
    if not isinstance(milestone, list | tuple) or not isinstance(learning_rates, list | tuple):
        raise TypeError("milestone and learning_rates must be lists: [100, 200], [0.1, 0.01].")
    if len(milestone) != len(learning_rates):
        raise ValueError(
            f"There are {len(milestone)} milestones but {len(learning_rates)} learning rates. "
            "Give each rate the step at which it ends."
        )
    rates: list[float] = []
    for i, (end, rate) in enumerate(zip(milestone, learning_rates, strict=True)):
        checks.plain_int(f"milestone[{i}]", end, max(len(rates), 1))
        checks.plain_float(f"learning_rates[{i}]", rate, "(-inf, inf)")
        rates += [rate] * (end - len(rates))
    return rates


def _decay_list(curve: Callable, doc: str) -> Callable[..., list[float]]:
    def rates(
        learning_rate: float,
        decay_rate: float,
        total_step: int,
        step_per_epoch: int,
        decay_epoch: int,
        is_stair: bool = False,
    ) -> list[float]:
        _check(learning_rate=learning_rate, decay_rate=decay_rate)
        _check(decay_epoch=decay_epoch, is_stair=is_stair)
        settings = decay_epoch, learning_rate, decay_rate, is_stair
        return _listed(curve, total_step, step_per_epoch, *settings)

    rates.__name__ = rates.__qualname__ = f"{curve.__name__[1:]}_decay_lr"
    rates.__doc__ = f"{doc}\n\nWith `is_stair`, the rate changes only every `decay_epoch` epochs."
    return rates


exponential_decay_lr = _decay_list(
    _exponential, "For each step: `learning_rate * decay_rate ** (epoch / decay_epoch)`."
)
natural_exp_decay_lr = _decay_list(
    _natural_exp, "For each step: `learning_rate * exp(-decay_rate * epoch)`."
)
inverse_decay_lr = _decay_list(
    _inverse, "For each step: `learning_rate / (1 + decay_rate * epoch / decay_epoch)`."
)


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """Rates that fall from `max_lr` to `min_lr` along half a cosine, in `decay_epoch` epochs.

    The list has a rate for each of `total_step` steps. The rate changes once an epoch.

    >>> rates = nn.cosine_decay_lr(0.1, 0.5, total_step=6, step_per_epoch=2, decay_epoch=2)
    >>> [round(rate, 2) for rate in rates]
    [0.5, 0.5, 0.3, 0.3, 0.1, 0.1]
    """
    _check(min_lr=min_lr, max_lr=max_lr, decay_epoch=decay_epoch)
    return _listed(_cosine, total_step, step_per_epoch, decay_epoch, min_lr, max_lr)


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    """Rates that fall to `end_learning_rate` like `(1 - epoch / decay_epoch) ** power`.

    With `update_decay_epoch`, the end moves on by `decay_epoch` each time that it is passed.
    """
    _check(learning_rate=learning_rate, end_learning_rate=end_learning_rate, power=power)
    _check(decay_epoch=decay_epoch, update_decay_epoch=update_decay_epoch)
    settings = decay_epoch, learning_rate, end_learning_rate, power, update_decay_epoch
    return _listed(_polynomial, total_step, step_per_epoch, *settings)


def warmup_lr(
    learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int
) -> list[float]:
    """Rates that rise evenly from 0 to `learning_rate` in `warmup_epoch` epochs."""
    checks.plain_float("learning_rate", learning_rate, "[0, inf)")
    _check(warmup_epoch=warmup_epoch)
    return _listed(_warm_up, total_step, step_per_epoch, warmup_epoch, learning_rate)


class LearningRateSchedule(Cell):
    """The base of all schedules: `construct(global_step)` gives the rate. Steps count from 0."""

    def __init__(self) -> None:
        super().__init__()


_on_curve = Op(
    "ScheduledRate",
    lambda step, *, curve, settings: np.asarray(
        curve(np.asarray(step, float), *settings), np.float32
    ),
)


class _Curve(LearningRateSchedule):
    """A schedule that keeps its settings as attributes, and follows one of the curves above."""

    _mslab_curve: ClassVar[Callable]

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        _check(**settings)
        self._mslab_names = tuple(settings)
        for name, value in settings.items():
            setattr(self, name, value)

    def construct(self, global_step: Tensor | int) -> Tensor:
        settings = tuple(getattr(self, name) for name in self._mslab_names)
        return _on_curve(global_step, curve=type(self)._mslab_curve, settings=settings)


class _Decay(_Curve):
    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        super().__init__(
            decay_steps=decay_steps,
            learning_rate=learning_rate,
            decay_rate=decay_rate,
            is_stair=is_stair,
        )


class ExponentialDecayLR(_Decay):
    """`learning_rate * decay_rate ** (step / decay_steps)`, in stairs if `is_stair`.

    Give it to an optimizer as its learning rate, or call it with a step to get that step's rate.

    >>> schedule = nn.ExponentialDecayLR(0.8, decay_rate=0.5, decay_steps=100)
    >>> print(schedule(Tensor(0)), schedule(Tensor(200)))
    0.8 0.2
    """

    _mslab_curve = _exponential


class NaturalExpDecayLR(_Decay):
    """`learning_rate * exp(-decay_rate * step)`, in stairs of `decay_steps` if `is_stair`."""

    _mslab_curve = _natural_exp


class InverseDecayLR(_Decay):
    """`learning_rate / (1 + decay_rate * step / decay_steps)`, in stairs if `is_stair`."""

    _mslab_curve = _inverse


class CosineDecayLR(_Curve):
    """Falls from `max_lr` to `min_lr` along half a cosine, in `decay_steps` steps."""

    _mslab_curve = _cosine

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__(decay_steps=decay_steps, min_lr=min_lr, max_lr=max_lr)


class PolynomialDecayLR(_Curve):
    """Falls to `end_learning_rate` like `(1 - step / decay_steps) ** power`.

    With `update_decay_steps`, the end moves on by `decay_steps` each time that it is passed.
    """

    _mslab_curve = _polynomial

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__(
            decay_steps=decay_steps,
            learning_rate=learning_rate,
            end_learning_rate=end_learning_rate,
            power=power,
            update_decay_steps=update_decay_steps,
        )


class WarmUpLR(_Curve):
    """Rises evenly from 0 to `learning_rate` in `warmup_steps` steps."""

    _mslab_curve = _warm_up

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__(warmup_steps=warmup_steps)
        self.learning_rate = checks.plain_float("learning_rate", learning_rate, "[0, inf)")
        self._mslab_names += ("learning_rate",)
