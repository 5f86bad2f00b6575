"""Callbacks: your own code, called by `Model` at fixed moments of a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from mslab._base.exports import internal
from mslab.tensor import Tensor

MOMENTS = ("begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end")
Hook = Callable[["RunContext"], Any]


@internal
class RunArgs(dict):
    """The state of a run. `args.cur_step_num` and `args["cur_step_num"]` are the same."""

    def __setattr__(self, key: str, value: Any) -> None:
        self[key] = value

    def __getattr__(self, key: str) -> Any:
        if key in self:
            return self[key]
        raise AttributeError(f"The run has no {key!r} at this moment. It has: {', '.join(self)}.")


class RunContext:
    """What every hook is given: a view of the run, and a way to stop it."""

    def __init__(self, original_args: dict) -> None:
        if not isinstance(original_args, dict):
            raise TypeError(f"RunContext takes a dict, but got {type(original_args).__name__}.")
        self._original_args, self._stop_requested = original_args, False

    def original_args(self) -> Any:
        """The state of the run: `cur_epoch_num`, `cur_step_num`, `net_outputs`, `network`..."""
        return self._original_args

    def request_stop(self) -> None:
        """End the run after the current step."""
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        """Whether a callback has asked to stop."""
        return self._stop_requested


class Callback:
    """Override the hooks that you need, and pass an instance as `model.train(..., callbacks=...)`.

    The six short names are the older spelling: they fire in training and in evaluation alike.
    A callback is also a context manager, whose `__exit__` runs even if the run fails.

    >>> from mindspore.train import Callback, Model
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> class Report(Callback):
    ...     def on_train_step_end(self, run_context):
    ...         args = run_context.original_args()
    ...         print(args.cur_step_num, args.net_outputs)
    >>> model.train(2, data, callbacks=Report())
    1 10.0
    2 2.5
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *err: Any) -> None:
        """Release whatever the callback holds."""

    def begin(self, run_context: RunContext) -> None:
        """Called before a run of either kind."""

    def epoch_begin(self, run_context: RunContext) -> None:
        """Called before each epoch of either kind."""

    def step_begin(self, run_context: RunContext) -> None:
        """Called before each step of either kind."""

    def step_end(self, run_context: RunContext) -> None:
        """Called after each step of either kind."""

    def epoch_end(self, run_context: RunContext) -> None:
        """Called after each epoch of either kind."""

    def end(self, run_context: RunContext) -> None:
        """Called after a run of either kind."""

    def on_train_begin(self, run_context: RunContext) -> None:
        """Called before training starts."""
        self.begin(run_context)

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        """Called before each epoch of training."""
        self.epoch_begin(run_context)

    def on_train_step_begin(self, run_context: RunContext) -> None:
        """Called before each step of training."""
        self.step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        """Called after each step of training, whose result is `net_outputs`."""
        self.step_end(run_context)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Called after each epoch of training."""
        self.epoch_end(run_context)

    def on_train_end(self, run_context: RunContext) -> None:
        """Called when training has finished."""
        self.end(run_context)

    def on_eval_begin(self, run_context: RunContext) -> None:
        """Called before evaluation starts."""
        self.begin(run_context)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        """Called before each epoch of evaluation."""
        self.epoch_begin(run_context)

    def on_eval_step_begin(self, run_context: RunContext) -> None:
        """Called before each step of evaluation."""
        self.step_begin(run_context)

    def on_eval_step_end(self, run_context: RunContext) -> None:
        """Called after each step of evaluation, whose result is `net_outputs`."""
        self.step_end(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        """Called after each epoch of evaluation."""
        self.epoch_end(run_context)

    def on_eval_end(self, run_context: RunContext) -> None:
        """Called when evaluation has finished."""
        self.end(run_context)


class LambdaCallback(Callback):
    """A callback made of plain functions, each of which takes the `RunContext`.

    >>> from mindspore.train import LambdaCallback, Model
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> model.train(1, data, callbacks=LambdaCallback(on_train_end=lambda run: print("done")))
    done
    """

    def __init__(
        self,
        on_train_epoch_begin: Hook | None = None,
        on_train_epoch_end: Hook | None = None,
        on_train_step_begin: Hook | None = None,
        on_train_step_end: Hook | None = None,
        on_train_begin: Hook | None = None,
        on_train_end: Hook | None = None,
        on_eval_epoch_begin: Hook | None = None,
        on_eval_epoch_end: Hook | None = None,
        on_eval_step_begin: Hook | None = None,
        on_eval_step_end: Hook | None = None,
        on_eval_begin: Hook | None = None,
        on_eval_end: Hook | None = None,
    ) -> None:
        given = dict(locals())
        vars(self).update({name: f for name, f in given.items() if f and name.startswith("on_")})


@internal
class Hooks:
    """For each moment of a run, the methods that do something. The rest are never called."""

    def __init__(self, callbacks: Iterable[Callback], kind: str, context: RunContext) -> None:
        self.context = context
        self.at = {
            moment: [
                getattr(callback, f"on_{kind}_{moment}")
                for callback in callbacks
                if _overrides(callback, f"on_{kind}_{moment}") or _overrides(callback, moment)
            ]
            for moment in MOMENTS
        }

    def call(self, moment: str) -> None:
        for hook in self.at[moment]:
            hook(self.context)


def _overrides(callback: Callback, name: str) -> bool:
    return getattr(getattr(callback, name), "__func__", None) is not _DEFAULTS[name]


_DEFAULTS = dict(vars(Callback))


@internal
def as_list(callbacks: Any) -> list[Callback]:
    """None, one callback or a list of them, as a list."""
    if callbacks is None:
        return []
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for each in listed:
        if isinstance(each, type) and issubclass(each, Callback):
            raise TypeError(f"callbacks got the class {each.__name__}. Write {each.__name__}().")
        if not isinstance(each, Callback):
            raise TypeError(
                f"callbacks must be a Callback or a list of them, but got {type(each).__name__}. "
                "A callback of your own must inherit from Callback."
            )
    return listed


@internal
def loss_of(outputs: Any) -> Any:
    """A step's loss as a number: the mean of its output, or of its first output."""
    loss = outputs[0] if isinstance(outputs, tuple | list) else outputs
    if not isinstance(loss, Tensor):
        return loss
    values = loss.asnumpy()
    return float(values.mean() if values.ndim else values)


@internal
def number_in(value: Any) -> float | None:
    """The one real number that a value is or holds, and None for anything else."""
    if not isinstance(value, Tensor | np.ndarray | np.generic | int | float):
        return None
    array = np.asarray(getattr(value, "_data", value))
    return float(array.item()) if array.size == 1 and array.dtype.kind in "fiub" else None
