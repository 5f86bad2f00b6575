"""Training and measuring copies of the learner's network."""

from __future__ import annotations

import copy
import inspect
import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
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
from mslab.nested import tensors_in
from mslab.parameter import Parameter
from mslab.tensor import Tensor, wrap

STEPS = 200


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
    held_out: Sequence[Batch]  # what it is judged on. If there is none, its own batches
    rates: dict[Any, np.ndarray]  # by optimizer: a row for each step, a column for each group
    also_trained: Sequence[Value] = ()
    judge: StepProgram | None = None  # gives the loss to be judged by, if that is another

    @property
    def curve(self) -> np.ndarray:
        """The highest rate of each step."""
        return np.max([rates.max(1) for rates in self.rates.values()] or [np.zeros(STEPS)], 0)

    @property
    def rate(self) -> float:
        return float(self.curve.max())

    def faster(self, factor: float) -> Setup:
        return replace(self, rates={key: rates * factor for key, rates in self.rates.items()})

    def at(self, curve: Any) -> Setup:
        """With this rate, or one for each step. Groups keep their proportions."""
        column = np.broadcast_to(curve, STEPS)[:, None]
        shares = {k: x.max(0) / self.rate if self.rate else x[0] + 1 for k, x in self.rates.items()}
        return replace(self, rates={key: column * each for key, each in shares.items()})

    def changing(self, slot: Value, change: Callable[[np.ndarray], Any]) -> Setup:
        """With one input changed in every batch."""
        i = self.program.inputs.index(slot)
        batches, held_out = (
            [(*b[:i], change(b[i]).astype(b[i].dtype), *b[i + 1 :]) for b in part]
            for part in (self.batches, self.held_out)
        )
        return replace(self, batches=batches, held_out=held_out)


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
    if program.target is None or program.prediction is None:
        return None
    scores, labels = values[program.prediction]._data, values[program.target]._data
    if scores.ndim < 2 or scores.shape[-1] < 2:
        return None
    scores, labels = scores.reshape(-1, scores.shape[-1]), classes_of(labels, scores.shape)
    if labels.dtype.kind not in "iu" or labels.size != len(scores):
        return None
    hits = (scores.argmax(1) == labels.ravel()) & np.isfinite(scores).all(1)
    kept = counted(program, values, len(hits))
    return hits[kept].mean() if kept.any() else 0.0


def classes_of(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Class numbers, if the labels are one-hot in this shape. Otherwise the labels."""
    one_hot = labels.shape == shape and shape[-1] > 1 and (labels.max(-1) == 1).all()
    return labels.argmax(-1) if one_hot and (labels.sum(-1) == 1).all() else labels


def counted(program: StepProgram, values: dict[Value, Any], count: int) -> np.ndarray:
    """Which of so many predictions the loss looks at."""
    masks = [getattr(values[slot], "_data", values[slot]).ravel() for slot in program.counted]
    return np.all([np.ones(count), *(mask for mask in masks if mask.size == count)], 0)


def train(
    run: WatchedRun,
    setup: Setup,
    steps: int,
    seconds: float = math.inf,
    goal: float = -math.inf,
) -> Outcome:
    """Train a copy with copies of the run's optimizers, until the loss stays under `goal`.

    The seconds are processor time, so that a busy machine changes no verdict.
    """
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
            if reached or thread_time() - began > seconds:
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
        self.setup = setup
        self.weights: dict[Value, Any] = {
            slot: Parameter(setup.start[slot], f"w{number}.{weight.name}")
            for number, (slot, weight) in enumerate(setup.program.weights.items())
        }
        self.groups = _optimizers(run, setup, self.weights)
        handling = _handling_of_gradients(run)
        self.update = _training_step(setup.program, self.weights, self.groups, *handling)
        self.graph: Version | None = None
        self.rates = [_own_rates(twin) for twin, _, _ in self.groups]

    def now(self) -> Weights:
        return {slot: weight._data.copy() for slot, weight in self.weights.items()}

    def step(self, number: int) -> tuple[float, bool]:
        """Gives the loss, and whether it and the gradients were finite."""
        program, batch = self.setup.program, self.setup.batches[number % len(self.setup.batches)]
        for slot in program.fresh:  # new values at every call
            if slot not in self.setup.also_trained:
                seed.generator().shuffle(self.weights[slot]._data.reshape(-1))
        for (_, _, curve), rates in zip(self.groups, self.rates, strict=True):
            for rate, value in zip(rates, curve[min(number, STEPS - 1)], strict=True):
                rate._data[...] = value
        if self.graph:
            loss, total = self.graph.run(dict(enumerate(batch)))
        elif number == 1:
            (loss, total), traced = capture(self.update, tuple(map(wrap, batch)), {})
            self.graph = None if traced.obstacle else Version((), traced)
        else:
            loss, total = self.update(*map(wrap, batch))
        return loss.item(), math.isfinite(loss.item() + total.item())


def _training_step(
    program: StepProgram, weights: dict[Value, Any], groups: list, sens: float, limit: float
) -> Callable[..., tuple[Tensor, Tensor]]:
    optimizers = [(optimizer, slots) for optimizer, slots, _ in groups]
    by = [slot for _, slots in optimizers for slot in slots]

    def update(*batch: Tensor) -> tuple[Tensor, Tensor]:
        values, grads = gradients(program, weights, [x._data for x in batch], by, sens)
        loss = values[program.loss].mean()
        total = grads[0].sum() if grads else loss
        if limit < math.inf:
            grads = list(ops.clip_by_global_norm(grads, limit))
        for optimizer, slots in optimizers:
            optimizer.construct(tuple(grads[: len(slots)]))
            grads = grads[len(slots) :]
        return loss, total

    return update


def _own_rates(optimizer: Any) -> list[Tensor]:
    """The tensors from which a copy reads its rates. They take the place of any schedule."""
    if optimizer.dynamic_lr:
        rates = tuple(Parameter(Tensor(np.float32(0)), "rate") for _ in optimizer.parameters)
        vars(optimizer)["get_lr"] = lambda: rates if optimizer.is_group_lr else rates[0]
    return tensors_in(optimizer.get_lr())


def _handling_of_gradients(run: WatchedRun) -> tuple[float, float]:
    """The factor on the loss, and the norm to which the learner's first step clipped them."""
    site = run.site
    if not site.given_norm or not site.norm or math.isclose(site.given_norm, site.norm):
        return site.sens, math.inf
    unscaled = site.norm / abs(site.sens)
    return 1.0, math.inf if site.given_norm > 0.999 * unscaled else site.given_norm


def _optimizers(
    run: WatchedRun, setup: Setup, weights: dict[Value, Any]
) -> list[tuple[Any, list[Value], np.ndarray]]:
    slots = {id(weight): slot for slot, weight in setup.program.weights.items()}
    groups: list[tuple[Any, list[Value], np.ndarray]] = []
    for optimizer, state in run.optimizers.items():
        memo: dict[int, Any] = {key: weights[slot] for key, slot in slots.items()}
        memo[id(optimizer._mslab_observers)] = ()
        twin = copy.deepcopy(optimizer, memo)
        for key, values in state.items():
            memo[key]._data[...] = values
        if all(id(weight) in slots for weight in optimizer.parameters):
            groups.append(
                (twin, [slots[id(w)] for w in optimizer.parameters], setup.rates[optimizer])
            )
    if None in setup.rates:
        own = [slots[key] for key in run.site.key]
        groups.append((nn.SGD([weights[slot] for slot in own]), own, setup.rates[None]))
    if setup.also_trained:
        added = _another(run, [weights[slot] for slot in setup.also_trained])
        curve = setup.curve if setup.rates else np.full(STEPS, 0.01)
        groups.append((added, list(setup.also_trained), curve[:, None]))
    return groups


def _another(run: WatchedRun, weights: list[Parameter]) -> Any:
    """An optimizer like the learner's, for more weights."""
    model = next(iter(run.optimizers), None)
    kind: Any = next((k for k in type(model).__mro__ if k.__module__.startswith("mslab.")), None)
    if kind in (None, nn.Optimizer):
        return nn.SGD(weights)
    settings = {}
    for name in inspect.signature(kind.__init__).parameters.keys() & {*dir(model)} - {"params"}:
        value = getattr(model, name)
        value = value.item() if isinstance(value, Tensor) and value.size == 1 else value
        if isinstance(value, int | float):
            settings[name] = value
    return kind(weights, **settings | {"learning_rate": 0.01})


def rates_of(run: WatchedRun) -> dict[Any, np.ndarray]:
    """The run's rates, for a copy: a longer run's are squeezed, and a shorter one's last stays."""
    steps = np.minimum(np.arange(STEPS) * max(run.steps, STEPS) // STEPS, run.steps - 1)
    if run.rates or run.second is None:
        return {optimizer: rates.at(steps) for optimizer, rates in run.rates.items()}
    # Without an optimizer, the first step tells.
    by = [slot for slot, weight in run.program.weights.items() if id(weight) in run.site.key]
    size = norm(g._data for g in gradients(run.program, tensors(run.start), run.batches[0], by)[1])
    moved = norm(run.second[slot] - run.start[slot] for slot in by)
    return {None: np.full((STEPS, 1), moved / size)} if moved and size else {}
