"""Recording a training run: the loss of every step, and the gradients now and then."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from mslab.debug.curve import Curve
from mslab.debug.histogram import Histogram
from mslab.train.callback import Callback, RunContext, loss_of

__all__ = ["History", "TrainingRecorder"]

INTERVAL = 0.1  # seconds between two looks at the gradients
SHARE = 0.05  # where looking is slow it is done less often, to take only this share of the time
SNAPSHOTS = 100


@dataclass
class History:
    """What is known about one call of `Model.train`.

    `gradients` maps some steps to a histogram for each layer. `state` goes from "training" to
    "finished", "stopped" (on request), "interrupted" or "failed".
    """

    loss: Curve = field(default_factory=Curve)
    gradients: dict[int, dict[str, Histogram]] = field(default_factory=dict)
    state: str = "training"
    epoch: int = 0
    total_epochs: int = 0
    total_steps: int = 0
    seconds: float = 0.0
    first_step_seconds: float = 0.0

    @property
    def seconds_left(self) -> float | None:
        """An estimate. It leaves out the first step, which may have compiled kernels."""
        done = self.loss.steps
        if done < 2:
            return None
        pace = (self.seconds - self.first_step_seconds) / (done - 1)
        return pace * max(self.total_steps - done, 0)

    def add_gradients(self, step: int, layers: dict[str, Histogram]) -> None:
        self.gradients[step] = layers
        if len(self.gradients) > SNAPSHOTS:  # drop the one whose neighbours are closest
            steps = np.array(list(self.gradients))
            del self.gradients[int(steps[1 + np.argmin(steps[2:] - steps[:-2])])]


class TrainingRecorder(Callback):
    """A callback that fills `self.history`. A view subclasses it and overrides the `show` hooks."""

    def __init__(self) -> None:
        self.history = History()
        self._optimizer: Any = None
        self._running = False

    def show_begin(self) -> None:
        """Training is about to start."""

    def show_progress(self) -> None:
        """There is news: called about ten times a second, between steps."""

    def show_end(self) -> None:
        """Training is over, however it ended."""

    def __exit__(self, *error: Any) -> None:
        if self._running:
            self._finish("interrupted" if error[0] is KeyboardInterrupt else "failed")

    def on_train_begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        self.history = History(total_epochs=args.epoch_num)
        self.history.total_steps = args.epoch_num * args.batch_num
        self._running = True
        self._optimizer = args.optimizer or getattr(args.train_network, "optimizer", None)
        if self._optimizer is not None:
            self._layers = _layers(self._optimizer.parameters)
            self._optimizer._observers += (self._observe,)
        self.show_begin()
        self._start = perf_counter()
        self._due, self._looking, self._next_look = True, 0.0, 0.0

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        history, epoch = self.history, run_context.original_args().cur_epoch_num
        if not history.epoch:
            history.total_epochs += epoch - 1  # a resumed run starts late
        history.epoch = epoch

    def on_train_step_end(self, run_context: RunContext) -> None:
        history, now = self.history, perf_counter()
        history.loss.append(_loss_value(run_context.original_args().net_outputs))
        took, history.seconds = now - self._start - history.seconds, now - self._start
        if self._due:
            history.first_step_seconds = history.first_step_seconds or history.seconds
            self.show_progress()
            spent = self._looking + perf_counter() - now
            # One slow look, such as the first, must not freeze the view for long.
            longest = max(1.0, self._looking / SHARE)
            self._next_look = now + min(max(INTERVAL, spent / SHARE), longest)
        # Decide now whether to look at the next step, which will take about as long as this one.
        self._due = now + took >= self._next_look or history.loss.steps + 1 == history.total_steps

    def on_train_end(self, run_context: RunContext) -> None:
        self._finish("stopped" if run_context.get_stop_requested() else "finished")

    def _observe(self, gradients: Sequence[np.ndarray]) -> None:
        if self._due:
            start = perf_counter()
            layers = {
                name: Histogram.of(gradients[i] for i in positions)
                for name, positions in self._layers.items()
            }
            self.history.add_gradients(self.history.loss.steps + 1, layers)
            self._looking = perf_counter() - start

    def _finish(self, state: str) -> None:
        self._running, self.history.state = False, state
        if self._optimizer is not None:
            others = [each for each in self._optimizer._observers if each != self._observe]
            self._optimizer._observers, self._optimizer = tuple(others), None
        self.show_end()


def _layers(parameters: Sequence[Any]) -> dict[str, list[int]]:
    """The positions of each layer's parameters: `conv1.weight` and `conv1.bias` are `conv1`."""
    layers: dict[str, list[int]] = {}
    for position, parameter in enumerate(parameters):
        layers.setdefault(parameter.name.rpartition(".")[0] or parameter.name, []).append(position)
    return layers


def _loss_value(outputs: Any) -> float:
    loss = loss_of(outputs)
    if not isinstance(loss, int | float):
        raise TypeError(
            "To record the loss, the training step must return it, but it returned "
            f"{type(loss).__name__}. End its construct method with `return loss`."
        )
    return loss
