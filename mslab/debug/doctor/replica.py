"""Training and measuring copies of the learner's network."""

from __future__ import annotations

import copy
import inspect
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

from mslab import nn, ops
from mslab._base import seed
from mslab.autograd import Tape, filled_like
from mslab.debug.doctor.listener import norm
from mslab.debug.doctor.program import StepProgram
from mslab.debug.doctor.watcher import Batch, Onset, WatchedRun, Weights
from mslab.graph.capture import capture
from mslab.graph.compiled import Version
from mslab.graph.ir import Value
from mslab.listeners import listening, only
from mslab.nested import map_leaves
from mslab.nn.optim.groups import StoredRate
from mslab.parameter import Parameter
from mslab.tensor import Tensor, wrap

STEPS = 200
SECONDS = 20  # a slow copy stops early. Processor time, so that a busy machine changes no verdict


@contextmanager
def apart() -> Iterator[None]:
    """Run a block that nobody hears, with a random stream of its own."""
    theirs, seed._generator = seed._generator, np.random.default_rng(0)
    try:
        with only(()), np.errstate(all="ignore"):
            yield
    finally:
        seed._generator = theirs


@dataclass(frozen=True)
class Setup:
    """All that decides how a copy trains. A fix is a change to one of these."""

    program: StepProgram
    start: Weights
    batches: Sequence[Batch]
    rate: float = 1.0  # times the learner's
    also_trained: Sequence[Value] = ()


@dataclass
class Outcome:
    losses: list[float] = field(default_factory=list)
    weights: Weights = field(default_factory=dict)
    early: Weights | None = None  # after as many steps as the real run had, if those were fewer
    broke: bool = False  # it ended at a NaN or an infinity


class Score(NamedTuple):
    loss: float
    accuracy: float | None


def tensors(weights: Weights) -> dict[Value, Tensor]:
    return {slot: wrap(array.copy()) for slot, array in weights.items()}


def gradients(
    program: StepProgram,
    weights: dict[Value, Tensor],
    batch: Sequence[np.ndarray],
    by: Sequence[Value],
    sens: float = 1,
) -> tuple[dict[Value, Any], list[Tensor]]:
    """Every value of one pass, and the gradients of the slots `by`."""
    tape = Tape()
    with listening(tape):
        values = program.run(weights, batch)
    factors = [(program.loss, 1), *program.extras.items()]
    outputs = [values[slot] for slot, _ in factors]
    seeds = [filled_like(values[slot], sens * factor) for slot, factor in factors]
    return values, tape.gradients(outputs, seeds, [values[x] for x in by])


def score(program: StepProgram, weights: Weights, batches: Sequence[Batch]) -> Score:
    """The mean loss without Dropout, and the accuracy if the labels are classes."""
    given, losses, hits = tensors(weights), [], []
    for batch in batches:
        values = program.run(given, batch, calm=True)
        losses.append(values[program.loss]._data.mean(dtype=np.float64))
        hits.append(_accuracy(program, values))
    return Score(float(np.mean(losses)), None if None in hits else float(np.mean(hits)))


def _accuracy(program: StepProgram, values: dict[Value, Any]) -> Any:
    if program.label is None or program.prediction is None:
        return None
    scores, labels = values[program.prediction]._data, values[program.label]._data
    if scores.ndim != 2 or scores.shape[1] < 2:
        return None
    if labels.shape == scores.shape and (labels.max(1) == 1).all() and labels.sum() == len(labels):
        labels = labels.argmax(1)
    if labels.dtype.kind not in "iu" or labels.size != len(scores):
        return None
    return ((scores.argmax(1) == labels.ravel()) & np.isfinite(scores).all(1)).mean()


def train(run: WatchedRun, setup: Setup, steps: int = STEPS, goal: float = -math.inf) -> Outcome:
    """Train a copy with copies of the run's optimizers, until the loss stays under `goal`."""
    outcome, began = Outcome(), thread_time()
    with apart(), redirect_stdout(io.StringIO()):  # an optimizer of the learner's own may print
        replica = Replica(run, setup)
        for step in range(steps):
            loss, is_finite = replica.step(step)
            outcome.losses.append(loss)
            if not is_finite:
                outcome.broke = True
                break
            if step + 1 == run.steps:
                outcome.early = replica.now()
            reached = step >= 20 and sum(outcome.losses[-20:]) < 20 * goal
            if reached or thread_time() - began > SECONDS:
                break
        outcome.weights = replica.now()
    return outcome


def just_before(run: WatchedRun, setup: Setup, step: int) -> Onset:
    """The weights and the batch with which a copy begins a step."""
    weights = train(run, setup, step - 1).weights
    return Onset(step, weights, setup.batches[(step - 1) % len(setup.batches)])


class Replica:
    """Weights and optimizers of its own, and a training step that becomes a graph if it can."""

    def __init__(self, run: WatchedRun, setup: Setup) -> None:
        self.run, self.setup = run, setup
        self.weights: dict[Value, Any] = {
            slot: Parameter(setup.start[slot], f"w{number}.{weight.name}")
            for number, (slot, weight) in enumerate(setup.program.weights.items())
        }
        self.groups = _optimizers(run, setup, self.weights)
        self.sens, self.limit = _handling_of_gradients(run)
        self.graph: Version | None = None
        self.lists = [(each, n) for each, _ in self.groups if (n := _listed_rates(each))]

    def now(self) -> Weights:
        return {slot: weight._data.copy() for slot, weight in self.weights.items()}

    def step(self, number: int) -> tuple[float, bool]:
        """Gives the loss, and whether it and the gradients were finite."""
        program, batch = self.setup.program, self.setup.batches[number % len(self.setup.batches)]
        for slot in program.fresh:  # new values at every call
            if slot not in self.setup.also_trained:
                seed.generator().shuffle(self.weights[slot]._data.reshape(-1))
        for optimizer, _ in self.groups if number >= self.run.steps else ():
            optimizer.global_step._data -= optimizer.dynamic_lr  # a schedule stays where it got to
        for optimizer, count in self.lists:  # the real run may have ended for want of a rate
            np.minimum(optimizer.global_step._data, count - 1, out=optimizer.global_step._data)
        if self.graph:
            loss, total = self.graph.run(dict(enumerate(batch)))
        elif number == 1:  # `state` shows the tracer which tensors stay
            state = self.weights, self.groups, program.constants
            (loss, total), traced = capture(
                lambda *x: (state, self._compute(x))[1], tuple(map(wrap, batch)), {}
            )
            self.graph = None if traced.obstacle else Version((), traced)
        else:
            loss, total = self._compute(tuple(map(wrap, batch)))
        return loss.item(), math.isfinite(loss.item() + total.item())

    def _compute(self, batch: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        program, by = self.setup.program, [slot for _, slots in self.groups for slot in slots]
        values, grads = gradients(program, self.weights, [x._data for x in batch], by, self.sens)
        loss = values[program.loss].mean()
        total = grads[0].sum() if grads else loss
        if self.limit < math.inf:
            grads = list(ops.clip_by_global_norm(grads, self.limit))
        for optimizer, slots in self.groups:
            optimizer.construct(tuple(grads[: len(slots)]))
            grads = grads[len(slots) :]
        return loss, total


def _listed_rates(optimizer: Any) -> int:
    """The length of its shortest list of rates, or 0 if it has none."""
    held = [c.learning_rate for _, c in optimizer.cells_and_names() if isinstance(c, StoredRate)]
    return min((rates.shape[0] for rates in held if rates.ndim), default=0)


def _handling_of_gradients(run: WatchedRun) -> tuple[float, float]:
    """The factor on the loss, and the norm to which the learner's first step clipped them."""
    site = run.site
    if not site.given_norm or not site.norm or math.isclose(site.given_norm, site.norm):
        return site.sens, math.inf
    unscaled = site.norm / abs(site.sens)
    return 1.0, math.inf if site.given_norm > 0.999 * unscaled else site.given_norm


def _optimizers(
    run: WatchedRun, setup: Setup, weights: dict[Value, Any]
) -> list[tuple[Any, list[Value]]]:
    slots = {id(weight): slot for slot, weight in setup.program.weights.items()}
    groups: list[tuple[Any, list[Value]]] = []
    for optimizer, state in run.optimizers.items():
        memo: dict[int, Any] = {key: weights[slot] for key, slot in slots.items()}
        memo[id(optimizer._mslab_observers)] = ()
        twin = copy.deepcopy(optimizer, memo)
        for key, values in state.items():
            memo[key]._data[...] = values
        if all(id(weight) in slots for weight in optimizer.parameters):
            groups.append((twin, [slots[id(weight)] for weight in optimizer.parameters]))
    if not run.optimizers and (rate := rate_of(run)):
        own = [slots[key] for key in run.site.key]
        groups.append((nn.SGD([weights[slot] for slot in own], rate), own))
    if setup.also_trained:
        added = [weights[slot] for slot in setup.also_trained]
        groups.append((_another(run, added), list(setup.also_trained)))
    for twin, _ in groups if setup.rate != 1 else ():
        _scale_rate(twin, setup.rate)
    return groups


def _scale_rate(optimizer: Any, factor: float) -> None:
    rates = optimizer.get_lr
    if optimizer.dynamic_lr:
        vars(optimizer)["get_lr"] = lambda: map_leaves(lambda rate: rate * factor, rates())
    else:
        for rate in {*rates()} if optimizer.is_group_lr else [rates()]:
            rate._data *= factor


def _another(run: WatchedRun, weights: list[Parameter]) -> Any:
    """An optimizer like the learner's, for more weights."""
    model = next(iter(run.optimizers), None)
    kind: Any = next((k for k in type(model).__mro__ if k.__module__.startswith("mslab.")), None)
    if kind in (None, nn.Optimizer):
        return nn.SGD(weights, rate_of(run) or 0.01)
    settings = {}
    for name in inspect.signature(kind.__init__).parameters.keys() & {*dir(model)} - {"params"}:
        value = getattr(model, name)
        value = value.item() if isinstance(value, Tensor) and value.size == 1 else value
        if isinstance(value, int | float):
            settings[name] = value
    return kind(weights, **settings | {"learning_rate": rate_of(run)})


def rate_of(run: WatchedRun) -> float | None:
    """The largest rate that the run was to use. Without an optimizer, its first step tells."""
    for optimizer, state in run.optimizers.items():
        held: Any = optimizer.learning_rate
        schedule = held[0] if optimizer.is_group_lr else held
        stored = getattr(schedule, "learning_rate", schedule)
        if isinstance(stored, Tensor) and id(stored) in state:
            return float(state[id(stored)].max())
        steps = [Tensor(np.array([n], np.int32)) for n in (0, min(run.steps, STEPS) - 1)]
        return max(float(schedule(step)._data.max()) for step in steps)
    if run.second is None or not run.batches:
        return None
    by = [slot for slot, weight in run.program.weights.items() if id(weight) in run.site.key]
    size = norm(g._data for g in gradients(run.program, tensors(run.start), run.batches[0], by)[1])
    return norm(run.second[slot] - run.start[slot] for slot in by) / size if size else None
