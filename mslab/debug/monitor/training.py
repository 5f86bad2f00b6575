"""Recording training runs: the loss of every step, and a look at the layers now and then."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import count
from time import perf_counter
from typing import Any, Self

import numpy as np

from mslab import nn
from mslab._base import checks
from mslab._base.notices import say
from mslab._base.translation import tr
from mslab.debug.doctor import Doctor
from mslab.debug.monitor.evaluation import Evaluation, Regression, evaluate
from mslab.debug.monitor.history import LONGEST_TEXT, NAMES, History
from mslab.debug.monitor.pictures import pictures
from mslab.debug.monitor.probe import CROSS_ENTROPIES, Probe
from mslab.tensor import Tensor
from mslab.train.callback import Callback, RunContext, loss_of, number_in

__all__ = ["TrainingRecorder"]

INTERVAL = 0.1  # seconds between two calls of `show_progress`, and twice that if they are slow
SHARE = 0.01  # of the time goes into looking at the layers, and as much into showing
LOOKS = 10  # at least so many in a run, however quick it is
RUNS = 8  # are drawn together


class _Stop(BaseException):
    """Ends a hand-written loop, as far as its `with` block."""


class TrainingRecorder(Callback):
    """A callback that records each run that it is part of. Views override the `show` hooks.

    Args:
        name: the name of the first run.
        every: look at the layers every so many steps, not as often as is cheap.
        doctor: whether a `Doctor` watches too, and leaves its report in `history.report`.
    """

    def __init__(
        self, name: str | None = None, *, every: int | None = None, doctor: bool = False
    ) -> None:
        self.history = History()
        self.runs: dict[str, History] = {}
        self._recent: list[History] = []
        self._every = None if every is None else checks.plain_int("every", every)
        self._with_doctor, self._doctor, self._consulting = doctor, Doctor(verbose=False), False
        self._name: str | None = None
        self._loop: tuple[Probe, int] | None = None
        self._run: RunContext | None = None
        self._batch: Sequence[Any] = ()
        self._running = self._idle_block = self._stopping = False
        self._depth = self._count = 0
        if name is not None:
            self.named(name)

    def named(self, name: str) -> Self:
        """Give the next run a name. It replaces an earlier run of that name."""
        if not isinstance(name, str):
            raise TypeError(
                f"A run's name is a string, but got {type(name).__name__}. For a loop of your own, "
                f"write `with {type(self).__name__}().watch(net, optimizer) as dashboard:`."
            )
        self._name = name
        return self

    @property
    def recent_runs(self) -> dict[str, History]:
        """Those of `runs` that a view has room for."""
        return {name: run for name, run in self.runs.items() if run in self._recent}

    def show_begin(self) -> None:
        """Training is about to start."""

    def show_progress(self) -> None:
        """There is news: called about ten times a second, between steps."""

    def show_end(self) -> None:
        """Training is over, however it ended."""

    def show_evaluation(self) -> None:
        """An evaluation was added after the run."""

    def between_steps(self) -> None:
        """Called after every step. It may wait, change the rate, or ask to `stop`."""

    # A loop of one's own

    def watch(
        self, network: Any, optimizer: Any = None, loss_fn: Any = None, *, steps: int | None = None
    ) -> Self:
        """Follow a hand-written loop: put this after `with`, and call `step` in the loop.

        `network` may also be a whole TrainOneStepCell. `steps` is how many there will be.
        """
        if not isinstance(network, nn.Cell) or isinstance(network, nn.Optimizer):
            raise TypeError(f"watch takes the network first, but got {type(network).__name__}.")
        if optimizer is not None and not isinstance(optimizer, nn.Optimizer):
            raise TypeError(
                "The order is watch(network, optimizer, loss_fn), but the second is a "
                f"{type(optimizer).__name__}."
            )
        total = 0 if steps is None else checks.plain_int("steps", steps)
        self._loop = Probe(network, optimizer, loss_fn), total
        return self

    def step(self, loss: Any, *batch: Any, gradients: Sequence[Tensor] | None = None) -> None:
        """Say that a step was made, as in `step(loss, x, y)`. The batch gives the activations.

        Several losses, as in `step({"judge": a, "maker": b})`, are drawn together.
        Without an optimizer, pass the `gradients` of `network.trainable_params()`.
        """
        if not self._running or self._run is not None:
            raise RuntimeError(
                "step belongs in a loop of your own, inside "
                f"`with {type(self).__name__}().watch(net, optimizer) as dashboard:`."
            )
        if gradients is not None:
            if [g.shape for g in gradients] != [w.shape for w in self._probe.trained]:
                raise ValueError("gradients must hold one for each trainable parameter, in order.")
            self._observe([each._data for each in gradients])
        self._stepped(loss, batch)
        if self._stopping:
            raise _Stop

    def log(self, **metrics: Any) -> None:
        """Add measurements at the current step, as in `log(accuracy=0.97)`."""
        for name, value in metrics.items():
            if (number := number_in(value)) is None:
                raise TypeError(f"{name} must be one number, but got {type(value).__name__}.")
            self.history.measure(name, number)
        self._evaluated()

    def log_images(self, **batches: Any) -> None:
        """Keep the first 32 images of a batch at the current step, as in `log_images(made=x)`."""
        for name, batch in batches.items():
            if batch is None or (found := pictures(_array(batch))) is None:
                raise ValueError(
                    f"{name} must be a batch of images: (images, height, width), with 1 or 3 "
                    "channels before or after height and width, or a flat square in each row. "
                    f"Its shape is {np.shape(_array(batch))}. For one image, pass image[None]."
                )
            self.history.add_sample(name, found)
        self._evaluated()

    def log_text(self, **texts: str) -> None:
        """Keep a text's first 2,000 characters at the current step, as in `log_text(poem=text)`."""
        for name, text in texts.items():
            if not isinstance(text, str):
                raise TypeError(f"{name} must be a string, but got {type(text).__name__}.")
            self.history.add_sample(name, text[:LONGEST_TEXT] + "…" * (len(text) > LONGEST_TEXT))
        self._evaluated()

    def log_predictions(self, inputs: Any, scores: Any, labels: Any) -> None:
        """Add a batch of an evaluation. Batches at the same step count together."""
        history, loss = self.history, self._probe.loss_fn if self._count else None
        batch = _array(inputs), np.asarray(_array(scores)), np.asarray(_array(labels))
        so_far = history.evaluations.get(history.loss.steps)
        if not (evaluation := evaluate(so_far, *batch[:2], _unpadded(batch[2], loss))):
            raise ValueError(
                f"Scores of shape {batch[1].shape} and labels of shape {batch[2].shape} cannot be "
                "shown. Give (samples, classes) with at most 1,000 classes and a class for each "
                "sample, (samples, time, classes) with int labels (samples, time), or as many "
                "predicted numbers as true ones, and one kind at a step. "
                "For other tasks, use log(name=value)."
            )
        history.evaluations.add(history.loss.steps, evaluation)
        self.log(**evaluation.metrics)

    def __enter__(self) -> Self:
        self._depth += 1
        self._idle_block = self._depth == 1
        if self._loop:
            (probe, steps), self._loop = self._loop, None
            self._begin(probe, None, total_steps=steps)
        return self

    def __exit__(self, *error: Any) -> Any:
        self._depth -= 1
        states = {None: "finished", _Stop: "stopped", KeyboardInterrupt: "interrupted"}
        if self._running and (self._run is not None or not self._depth):
            self._finish(states.get(error[0], "failed"))
        elif self._idle_block and error[0] is None:
            say(
                "No training was seen. Pass this in callbacks=[...], or write `with "
                f"{type(self).__name__}().watch(net, optimizer) as dashboard:` and call "
                "dashboard.step(loss, x, y) after each step."
            )
        if not self._running:
            self._consult(False)
        return error[0] is _Stop

    # Model's hooks

    def on_train_begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        probe = Probe(args.network, args.optimizer, args.loss_fn)
        if probe.optimizer is None:
            probe = Probe(args.train_network)
        steps = args.epoch_num * args.batch_num
        self._begin(probe, run_context, total_epochs=args.epoch_num, total_steps=steps)

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        history, epoch = self.history, run_context.original_args().cur_epoch_num
        if not history.epoch:
            history.total_epochs += epoch - 1  # a resumed run starts late
        history.epoch = epoch

    def on_train_step_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        self._stepped(args["net_outputs"], args["train_dataset_element"])

    def on_train_end(self, run_context: RunContext) -> None:
        self._finish("stopped" if run_context.get_stop_requested() else "finished")

    def on_eval_begin(self, run_context: RunContext) -> None:
        self._evaluation: Evaluation | None = None
        self._idle_block = False
        self._consult(True)

    def on_eval_step_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        outputs = args.net_outputs
        if isinstance(outputs, tuple | list) and len(outputs) in (2, 3):
            given = (args.eval_dataset_element[0], *outputs[-2:])
            if all(isinstance(each, Tensor) for each in given):
                loss = getattr(args.eval_network, "_loss_fn", None)
                inputs, scores, labels = (each._data for each in given)
                if isinstance(loss, CROSS_ENTROPIES) and scores.ndim == 3:
                    scores = scores.swapaxes(1, 2)  # these losses take the classes on axis 1
                found = evaluate(self._evaluation, inputs, scores, _unpadded(labels, loss))
                # The labels of these losses are probabilities, which the scores need not be near.
                takes_logits = isinstance(loss, (*CROSS_ENTROPIES, nn.BCEWithLogitsLoss))
                if found and not (takes_logits and isinstance(found, Regression)):
                    self._evaluation = found

    def on_eval_end(self, run_context: RunContext) -> None:
        args, history = run_context.original_args(), self.history
        for name, value in (args.get("eval_results") or args.metrics).items():
            if (number := number_in(value)) is not None:
                history.measure(name, number)
        if self._evaluation:
            history.evaluations.add(history.loss.steps, self._evaluation)
        if not self._running:
            self._consult(False)
            self._examine()
        self._evaluated()

    # Steering

    def stop(self) -> None:
        """End the run after the current step."""
        if self._running and not self._stopping:
            self._stopping = True
            self.history.mark("stopped")
            if self._run is not None:
                self._run.request_stop()

    def set_rate(self, rate: Any) -> None:
        """Change the learning rate in mid-run. A schedule goes on from it, in proportion."""
        if not self._running:
            raise RuntimeError("The rate can be changed here only while training runs.")
        number = float(rate) if isinstance(rate, Fraction | Decimal) else number_in(rate)
        if number is None or _array(rate).dtype == bool or not 0 <= number < 1e30:
            raise ValueError(f"A learning rate is a number from 0 up, but got {rate!r}.")
        self._probe.set_rate(number)
        self.history.mark(tr("rate {rate:.3g}", rate=number))
        self._read_rate()

    # The run

    def _begin(self, probe: Probe, run: RunContext | None, **totals: Any) -> None:
        if self._running:
            raise RuntimeError(
                f"This {type(self).__name__} is already following a run. Use either "
                "callbacks=[...] or watch(...), and give each run that is under way its own."
            )
        self._count += 1
        unused = (name for n in count(self._count) if (name := f"run {n}") not in self.runs)
        name, self._name = self._name or next(unused), None
        self.history = self.runs[name] = History(name, **totals)
        self._recent = [*(each for each in self._recent if each.name != name), self.history]
        if len(self._recent) > RUNS and (report := self._recent.pop(0).report):
            report.let_go()
        self._probe, self._run, self._batch = probe, run, ()
        self._running, self._stopping, self._idle_block = True, False, False
        if probe.optimizer is not None:
            probe.optimizer._mslab_observers += (self._observe,)
        self._doctor = Doctor(verbose=False)
        self._consult(True)
        self._next_look = self._next_show = self._cost = 0.0
        self._planned, self._broken, self._observed = 1, False, 0
        self._read_rate()
        self.show_begin()
        self._clock = perf_counter()

    def _observe(self, gradients: Sequence[np.ndarray]) -> None:
        self._observed = self.history.loss.steps + 1
        self._probe.keep_gradients(gradients)
        if not getattr(self._probe.optimizer, "dynamic_lr", True):
            self._read_rate()  # once more, since a later callback may have changed it

    def _stepped(self, outputs: Any, batch: Sequence[Any]) -> None:
        history, now, losses = self.history, perf_counter(), _losses(outputs)
        history.add_losses(losses)
        history.seconds += now - self._clock
        self._clock, self._batch = now, batch
        self._probe.keep_weights()
        self._read_rate()
        just_broke = not (self._broken or math.isfinite(sum(losses.values())))
        self._broken |= just_broke
        if history.loss.steps >= self._planned or now >= self._next_look or just_broke:
            self._probe.keep_modes()
            self._look()
            self._plan_a_look()
        if now >= self._next_show:
            self.show_progress()
            cost = perf_counter() - self._clock
            self._next_show = now + min(max(cost / SHARE, INTERVAL), 2 * INTERVAL)
        self.between_steps()

    def _look(self) -> None:
        """At the layers in the step that ended last, unless the next has left its traces."""
        history, probe, step = self.history, self._probe, self.history.loss.steps
        if not step or step in history.snapshots or self._observed > step:
            return
        history.snapshots.add(step, probe.snapshot(self._batch, self._observed == step))
        history.chance, history.notes = probe.chance, [probe.trouble] if probe.trouble else []
        history.first_step_seconds = history.first_step_seconds or history.seconds

    def _plan_a_look(self) -> None:
        step, total = self.history.loss.steps, self.history.total_steps
        gap = self._every or math.ceil(total / LOOKS if step < total else step / 2)
        # This look also stands for a planned one that would come soon after it.
        ahead = step if self._every else step + gap // 2
        self._planned = (ahead // gap + 1) * gap if self._every or step < total else step + gap
        self._planned = min(self._planned, total) if step < total else self._planned
        # One slow look, such as the first, must not freeze the view for long.
        before, self._cost = self._cost, perf_counter() - self._clock
        wait = min(self._cost / SHARE, max(1.0, before / SHARE))
        self._next_look = math.inf if self._every else self._clock + max(wait, INTERVAL)

    def _read_rate(self) -> None:
        if (rate := self._probe.rate) is not None:
            self.history.rates.add(self.history.loss.steps, rate)

    def _evaluated(self) -> None:
        if not self._running:
            if not self.runs:
                self.runs, self._recent = {self.history.name: self.history}, [self.history]
            if self.history.state == "training":  # as every new History is
                self.history.state = "evaluated"
            self.show_evaluation()

    def _consult(self, on: bool) -> None:
        if self._with_doctor and on != self._consulting:
            self._consulting = on
            self._doctor.__enter__() if on else self._doctor.__exit__(None, None, None)

    def _examine(self) -> None:
        """After the run, only a finding of a new kind replaces the report and its trials."""
        if self._with_doctor and self.history.loss.steps:
            old, new = self.history.report, self._doctor.examine()
            kinds = {each.kind for each in old.findings} if old else None
            if kinds is None or any(each.kind not in kinds for each in new.findings):
                self.history.report = new

    def _finish(self, state: str) -> None:
        history, optimizer = self.history, self._probe.optimizer
        self._running = False
        history.state, history.report = state, None
        if optimizer is not None:
            optimizer._mslab_observers = tuple(
                o for o in optimizer._mslab_observers if o != self._observe
            )
        self._consult(False)
        try:
            self._look()
            if state != "interrupted":  # the learner wants out at once
                self._examine()
        finally:
            self._batch = ()
            self._probe.let_go()
            self.show_end()


def _array(value: Any) -> Any:
    return None if value is None else np.asarray(getattr(value, "_data", value))


def _unpadded(labels: np.ndarray, loss: Any) -> np.ndarray:
    """Rows of labels, with -1 for those that the loss ignores."""
    cells = loss.cells_and_names() if isinstance(loss, nn.Cell) else ()
    ignored = [cell.ignore_index for _, cell in cells if hasattr(cell, "ignore_index")]
    if ignored and labels.dtype.kind == "i" and labels.ndim == 2 and labels.shape[1] > 1:
        return np.where(labels == ignored[0], -1, labels)
    return labels


def _losses(outputs: Any) -> dict[str, float]:
    if type(outputs) is float or not isinstance(outputs, Mapping):
        return {"": _loss_value(outputs)}
    if not 0 < len(outputs) <= NAMES or "" in outputs:
        raise ValueError(f"A step gives 1 to {NAMES} losses, each with a name: {list(outputs)}.")
    return {str(name): _loss_value(each) for name, each in outputs.items()}


def _loss_value(outputs: Any) -> float:
    loss = loss_of(outputs)
    if type(loss) is not float and (loss := number_in(loss)) is None:
        raise TypeError(
            "To record the loss, the training step must return it, but it returned "
            f"{type(outputs).__name__}. End the step with `return loss`."
        )
    return loss
