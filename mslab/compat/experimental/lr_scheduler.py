"""Schedulers. Each `step()` writes new rates into an optimizer, where a graph finds them."""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import Any

from mslab import ops
from mslab._base import checks
from mslab.compat.experimental.optimizer import Optimizer
from mslab.parameter import Parameter
from mslab.tensor import Tensor


def _per_group(optimizer: Optimizer, name: str, value: Any) -> list:
    count = len(optimizer.param_groups)
    several = isinstance(value, list | tuple)
    return list(checks.sequence(name, value, count)) if several else [value] * count


class _Scheduler:
    def __init__(self, optimizer: Optimizer, epoch: int) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                "A scheduler steers an optimizer of experimental.optim or mint.optim, but got "
                f"{type(optimizer).__name__}. Those of nn take a schedule as their learning_rate."
            )
        self.optimizer, self._last_lr = optimizer, list(optimizer.lrs)
        self.last_epoch = Parameter(Tensor(float(epoch)), f"last_epoch_{type(self).__name__}")

    def get_last_lr(self) -> list[Tensor]:
        """The rate that each group has now."""
        return [rate.value() for rate in self._last_lr]

    def _mslab_set(self, rates: Sequence[Any]) -> bool:
        for held, rate in zip(self._last_lr, rates, strict=True):
            ops.assign(held, rate)
        return True


class LRScheduler(_Scheduler):
    """The base of the schedulers. In your own, `get_lr` gives each group's rate at `last_epoch`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer, checks.plain_int("last_epoch", last_epoch, low=-1))
        for group, rate in zip(optimizer.param_groups, optimizer.lrs, strict=True):
            if last_epoch > -1 and "initial_lr" not in group:
                raise KeyError("To resume at last_epoch, each group needs the key initial_lr.")
            group.setdefault("initial_lr", rate.value().copy())
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.groups_num = len(self.base_lrs)
        self.step()

    def get_lr(self) -> list:
        raise NotImplementedError(f"{type(self).__name__} needs a method get_lr(self).")

    def _get_closed_form_lr(self) -> list:
        return self.get_lr()

    def step(self, epoch: Any = None) -> bool:
        """Go on to the next epoch, or jump to `epoch`."""
        ops.assign(self.last_epoch, self.last_epoch + 1 if epoch is None else epoch)
        return self._mslab_set(self.get_lr() if epoch is None else self._get_closed_form_lr())


class _Curve(LRScheduler):
    """Rates lie at `share(epoch)` of the way from `eta_min` to their start.

    A step goes on from the present rate, so that schedulers combine, and a rate set by hand stays.
    """

    eta_min = 0.0

    def __init__(self, optimizer: Optimizer, last_epoch: int, share: Callable[..., float]) -> None:
        self._mslab_share = share
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list:
        epoch, low = float(self.last_epoch), self.eta_min
        now, before = self._mslab_share(epoch), self._mslab_share(epoch - 1) if epoch else 1
        if before:
            return [low + (float(rate) - low) * now / before for rate in self._last_lr]
        pairs = zip(self._last_lr, self.base_lrs, strict=True)
        return [float(rate) + (float(base) - low) * now for rate, base in pairs]

    def _get_closed_form_lr(self) -> list:
        share = self._mslab_share(float(self.last_epoch))
        return [self.eta_min + (float(base) - self.eta_min) * share for base in self.base_lrs]


class StepLR(_Curve):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = checks.plain_int("step_size", step_size), gamma
        super().__init__(optimizer, last_epoch, lambda t: self.gamma ** (t // self.step_size))


class MultiStepLR(_Curve):
    """Multiply the rate by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: list[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = sorted(milestones), gamma
        super().__init__(
            optimizer, last_epoch, lambda t: self.gamma ** bisect.bisect(self.milestones, t)
        )


class ExponentialLR(_Curve):
    """Multiply the rate by `gamma` at each epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = checks.plain_float("gamma", gamma)
        super().__init__(optimizer, last_epoch, lambda t: self.gamma**t)


class ConstantLR(_Curve):
    """Use `factor` times the rate for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.factor, self.total_iters = checks.number("factor", factor, 0, 1), total_iters
        super().__init__(optimizer, last_epoch, lambda t: factor if t < total_iters else 1)


class LinearLR(_Curve):
    """Go from `start_factor` to `end_factor` times the rate, in `total_iters` equal steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        start = self.start_factor = checks.plain_number("start_factor", start_factor, "(0, 1]")
        end = self.end_factor = checks.number("end_factor", end_factor, 0, 1)
        total = self.total_iters = checks.plain_int("total_iters", total_iters)
        super().__init__(optimizer, last_epoch, lambda t: start + (end - start) * min(t / total, 1))


class PolynomialLR(_Curve):
    """Let the rate fall to 0 like `(1 - epoch / total_iters) ** power`."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters = checks.plain_int("total_iters", total_iters)
        self.power = checks.plain_float("power", power, "[0, inf)")
        super().__init__(optimizer, last_epoch, lambda t: max(1 - t / total_iters, 0) ** power)


class CosineAnnealingLR(_Curve):
    """Let the rate fall to `eta_min` in `T_max` epochs, along half a cosine."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = checks.plain_int("T_max", T_max), eta_min
        super().__init__(optimizer, last_epoch, lambda t: (1 + math.cos(t / T_max * math.pi)) / 2)


class CosineAnnealingWarmRestarts(_Curve):
    """`CosineAnnealingLR` repeated: for `T_0` epochs, then each time `T_mult` times as long."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0, self.T_mult = checks.plain_int("T_0", T_0), checks.plain_int("T_mult", T_mult)
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch, self.__share)

    def __share(self, epoch: float) -> float:
        length = self.T_0
        while self.T_mult > 1 and epoch >= length:
            epoch, length = epoch - length, length * self.T_mult
        return (1 + math.cos(epoch % length / length * math.pi)) / 2

    get_lr = _Curve._get_closed_form_lr


class LambdaLR(LRScheduler):
    """The first rate times `lr_lambda(epoch)`. Each group may have a function of its own."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = _per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]


class MultiplicativeLR(LambdaLR):
    """Multiply the rate by `lr_lambda(epoch)` at each epoch."""

    def get_lr(self) -> list:
        pairs = zip(self._last_lr, self.lr_lambdas, strict=True)
        return [
            rate * (factor(self.last_epoch) if self.last_epoch else 1) for rate, factor in pairs
        ]


class CyclicLR(LRScheduler):
    """Go up and down between `base_lr` and `max_lr`. `mode` or `scale_fn` shrinks the peaks."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: Any,
        max_lr: Any,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Any = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
    ) -> None:
        modes: dict[str, tuple[Any, str]] = {
            "triangular": (lambda cycle: 1, "cycle"),
            "triangular2": (lambda cycle: 0.5 ** (cycle - 1), "cycle"),
            "exp_range": (lambda step: gamma**step, "iterations"),
        }
        own = scale_fn, scale_mode
        self.scale_fn, self.scale_mode = (
            own if scale_fn else modes[checks.one_of("mode", mode, modes)]
        )
        self.__up, self.__down = step_size_up, step_size_down or step_size_up
        self.max_lrs = _per_group(optimizer, "max_lr", max_lr)
        self.__lows = _per_group(optimizer, "base_lr", base_lr)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list:
        done, at = divmod(float(self.last_epoch), self.__up + self.__down)
        height = min(at / self.__up, 1 - (at - self.__up) / self.__down)
        height *= self.scale_fn(Tensor(done + 1) if self.scale_mode == "cycle" else self.last_epoch)
        pairs = zip(self.__lows, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in pairs]


class SequentialLR(_Scheduler):
    """Follow one of `schedulers` after the other, and change over at the `milestones`."""

    def __init__(
        self, optimizer: Optimizer, schedulers: list, milestones: list[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, last_epoch + 1)
        if any(each.optimizer is not optimizer for each in schedulers):
            raise ValueError("All the schedulers must steer the optimizer that SequentialLR has.")
        self._schedulers = schedulers
        self.milestones = checks.sequence("milestones", milestones, len(schedulers) - 1)
        self._mslab_set([group["initial_lr"] for group in optimizer.param_groups])
        for each in schedulers:  # undo the step that each took when it was made
            ops.assign_sub(each.last_epoch, 1)
        schedulers[0].step()

    def step(self) -> None:
        """Go on to the next epoch."""
        epoch = int(ops.assign_add(self.last_epoch, 1))
        scheduler = self._schedulers[bisect.bisect(self.milestones, epoch)]
        scheduler.step(0) if epoch in self.milestones else scheduler.step()


class ReduceLROnPlateau(_Scheduler):
    """Multiply the rate by `factor` once a number has not improved for over `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: Any = 0,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(optimizer, 0)
        self.mode = checks.one_of("mode", mode, ("min", "max"))
        self.threshold_mode = checks.one_of("threshold_mode", threshold_mode, ("rel", "abs"))
        self.factor = checks.plain_number("factor", factor, "[0, 1)")
        self.patience, self.threshold, self.cooldown, self.eps = patience, threshold, cooldown, eps
        self.min_lrs = _per_group(optimizer, "min_lr", min_lr)
        self.best, self.wait, self.cooldown_counter = math.inf if mode == "min" else -math.inf, 0, 0

    def step(self, metrics: Any) -> bool:
        """Take note of this epoch's number."""
        ops.assign_add(self.last_epoch, 1)
        value, sign = float(metrics), -1 if self.mode == "min" else 1
        margin, relative = sign * self.threshold, self.threshold_mode == "rel"
        self.wait += 1
        if sign * value > sign * (self.best * (1 + margin) if relative else self.best + margin):
            self.best, self.wait = value, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self.wait > self.patience:
            self.cooldown_counter, self.wait = self.cooldown, 0
            for rate, least in zip(self._last_lr, self.min_lrs, strict=True):
                if float(rate) - (new := max(float(rate) * self.factor, least)) > self.eps:
                    ops.assign(rate, new)
        return True


__all__ = [name for name in list(globals()) if "LR" in name or name.endswith("Restarts")]
