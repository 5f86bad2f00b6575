"""Callbacks that steer a run: they stop it, or change its learning rate."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.notices import say_once
from mslab.ops import assign
from mslab.parallel import settings, world
from mslab.parameter import Parameter
from mslab.tensor import Tensor
from mslab.train.callback import Callback, RunContext, loss_of

_LOWER_IS_BETTER = ("loss", "eval_loss", "mae", "mse", "perplexity")


class _Watcher(Callback):
    """Follows one number from epoch to epoch, and counts the epochs since it last improved."""

    def __init__(
        self, monitor: str, min_delta: float, patience: int, verbose: bool, mode: str
    ) -> None:
        if not isinstance(monitor, str):
            raise TypeError(f"monitor must be a name such as 'eval_loss', but got {monitor!r}.")
        self.monitor, self.mode = monitor, checks.one_of("mode", mode, ("auto", "min", "max"))
        self.min_delta, self.verbose = abs(min_delta), verbose
        self.patience = checks.plain_int("patience", patience, low=0)
        lower = mode == "min" or (mode == "auto" and monitor in _LOWER_IS_BETTER)
        self.__sign = -1 if lower else 1
        self._mslab_start()

    def on_train_begin(self, run_context: RunContext) -> None:
        self._mslab_start()

    def _mslab_start(self) -> None:
        self.wait, self.best = 0, -self.__sign * math.inf

    def _mslab_beats(self, value: float, other: float) -> bool:
        return self.__sign * value > self.__sign * other + self.min_delta

    def _mslab_value(self, args: Any) -> float | None:
        known = {**args.get("eval_results", {}), "loss": loss_of(args.net_outputs)}
        value = known.get(self.monitor)
        if value is None and ("eval_results" in args or "valid_dataset" not in args):
            say_once(
                f"{type(self).__name__} watches {self.monitor!r}, but this run has only "
                f"{sorted(known)}. Metrics and 'eval_loss' need model.fit with a valid_dataset."
            )
        if isinstance(value, np.ndarray) and value.ndim:
            raise ValueError(f"{self.monitor!r} has several values. Watch a single number.")
        if value is not None and settings.is_data_parallel():  # all processes must decide alike
            return float(np.mean(world.meet(f"{type(self).__name__}'s mean", float(value))))
        return value


class EarlyStopping(_Watcher):
    """Stop training once a number has not improved for `patience` epochs.

    Args:
        monitor: 'loss', or under `fit` also 'eval_loss' or the name of a metric.
        min_delta: a smaller change does not count as an improvement.
        mode: whether lower ('min') or higher ('max') is better. 'auto' goes by the name.
        baseline: an improvement counts only once it also beats this value.
        restore_best_weights: on stopping, go back to the weights of the best epoch.

    >>> from mindspore.train import EarlyStopping, Model
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> stop = EarlyStopping("loss", min_delta=1, patience=1)
    >>> model.train(100, data, callbacks=stop)  # the losses are 10, 2.5, 0.63, 0.16...
    >>> stop.stopped_epoch
    4
    """

    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.baseline, self.restore_best_weights = baseline, restore_best_weights

    def _mslab_start(self) -> None:
        super()._mslab_start()
        self.stopped_epoch = 0
        self.__best_weights: list[tuple[Any, Tensor]] = []

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        value = self._mslab_value(args)
        if value is None:
            return
        improved = self._mslab_beats(value, self.best)
        if self.restore_best_weights and (improved or not self.__best_weights):
            weights = args.train_network.get_parameters()
            self.__best_weights = [(weight, Tensor(weight.asnumpy())) for weight in weights]
        self.wait += 1
        if improved:
            self.best = value
            if self.baseline is None or self._mslab_beats(value, self.baseline):
                self.wait = 0
        if self.wait >= self.patience:
            self.stopped_epoch = args.cur_epoch_num
            run_context.request_stop()
            if self.__best_weights and self.verbose:
                print("Going back to the weights of the best epoch.")
            for weight, best in self.__best_weights:
                weight.set_data(best)

    def on_train_end(self, run_context: RunContext) -> None:
        if self.stopped_epoch and self.verbose:
            print(f"Epoch {self.stopped_epoch:05d}: early stopping")


class ReduceLROnPlateau(_Watcher):
    """Multiply the learning rate by `factor` once a number has not improved for `patience` epochs.

    Args:
        cooldown: epochs to let pass after a reduction before counting again.
        min_lr: the rate never goes below this. For the other arguments, see `EarlyStopping`.
    """

    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        if not 0 < factor < 1:
            raise ValueError(f"factor must lie between 0 and 1, but got {factor}.")
        self.factor, self.cooldown, self.min_lr = (
            factor,
            checks.plain_int("cooldown", cooldown, low=0),
            min_lr,
        )

    def _mslab_start(self) -> None:
        super()._mslab_start()
        self.cooldown_counter = 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        rate, value = _fixed_rate(self, args), self._mslab_value(args)
        if value is None:
            return
        if self.cooldown_counter:
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self._mslab_beats(value, self.best):
            self.best, self.wait = value, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience:
                self.__reduce(rate, args.cur_epoch_num)
                self.cooldown_counter, self.wait = self.cooldown, 0

    def __reduce(self, rate: Any, epoch: int) -> None:
        if rate.asnumpy() > self.min_lr:
            rate.set_data(Tensor(max(float(rate) * self.factor, self.min_lr), rate.dtype))
            if self.verbose:
                print(f"Epoch {epoch:05d}: the learning rate is now {rate.asnumpy()!s}.")


class LearningRateScheduler(Callback):
    """After each step, set the learning rate to `learning_rate_function(rate, step)`."""

    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def step_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        rate = _fixed_rate(self, args)
        old = float(str(rate.asnumpy()))  # 0.1, not float32's 0.10000000149
        new = self.learning_rate_function(old, args.cur_step_num)
        if new != old:
            assign(rate, Tensor(new, rate.dtype))


def _fixed_rate(callback: Callback, args: Any) -> Any:
    optimizer = args.get("optimizer") or getattr(args.get("train_network"), "optimizer", None)
    rate = getattr(optimizer, "learning_rate", None)
    if not isinstance(rate, Parameter) or rate.size != 1:
        raise ValueError(
            f"{type(callback).__name__} changes the optimizer's one learning rate. Give the "
            "optimizer a plain number, not a list, a schedule or a rate for each group."
        )
    return rate
