"""One run on the table: the measurements and experiments that the checks share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mslab._base.source import Line
from mslab.debug.doctor import origins, replica
from mslab.debug.doctor.findings import Finding, Trial
from mslab.debug.doctor.program import StepProgram
from mslab.debug.doctor.replica import Outcome, Score, Setup, score
from mslab.debug.doctor.watcher import Batch, WatchedRun, Watcher, Weights
from mslab.dispatch import Op
from mslab.graph.ir import Node, Value
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.activation import relu6_op
from mslab.tensor import wrap

ENOUGH_STEPS = 20  # of fewer, nobody expects much
RECTIFIERS, SQUASHERS = (kernel_ops.relu, relu6_op), (kernel_ops.tanh, kernel_ops.sigmoid)
_SCALES_IMAGES = {"Rescale", "Normalize", "TypeCast", "ToType", "ToTensor"}


class Case:
    def __init__(self, run: WatchedRun, watcher: Watcher, notes: list[str]) -> None:
        self.run, self.watcher, self.notes, self.program = run, watcher, notes, run.program
        self.setup = Setup(run.program, run.start, list(run.batches))
        self.batches = spread(run.batches, 6)
        self.end = run.end or run.weights()
        self.steps, self.slow = run.steps, False  # slow: it would learn if it went on
        self.broke = not finite(self.end) or not math.isfinite(run.course.latest[-1])
        if not finite(self.end):  # look at the last weights that made sense
            earlier = [*run.snapshots.values(), *([run.onset.weights] if run.onset else [])]
            self.end = next(filter(finite, reversed(earlier)), run.start)

    # Measurements

    def values(self, weights: Weights, batch: Batch) -> dict[Value, np.ndarray]:
        values = self.program.run(replica.tensors(weights), batch, calm=True)
        return {slot: getattr(value, "_data", value) for slot, value in values.items()}

    @cached_property
    def at_start(self) -> dict[Value, np.ndarray]:
        return self.values(self.run.start, self.batches[0])

    @cached_property
    def at_end(self) -> list[dict[Value, np.ndarray]]:
        return [self.values(self.end, batch) for batch in self.batches]

    @cached_property
    def first_gradients(self) -> dict[Value, float]:
        """The typical size of each layer's gradient at the first step."""
        layers, weights = list(self.program.layers), replica.tensors(self.run.start)
        grads = replica.gradients(self.program, weights, self.batches[0], layers)[1]
        return {slot: rms(g._data) for slot, g in zip(layers, grads, strict=True)}

    @cached_property
    def first_loss(self) -> float:
        return float(self.at_start[self.program.loss].mean())

    @cached_property
    def loss_at_end(self) -> float:
        return float(np.mean([values[self.program.loss].mean() for values in self.at_end]))

    @cached_property
    def last_loss(self) -> float:
        """The last weights may be unlucky ones, so the recent steps have a say."""
        if self.broke:
            return math.inf
        return float(np.fmin(self.loss_at_end, self.run.course.recent))

    @cached_property
    def chance(self) -> float:
        """The loss of a network that ignores its input and gives one good answer to everything."""
        program, slot = self.program, self.program.prediction
        if slot is None or not slot.shape or not program.samples:
            return self.first_loss
        like = self.at_start[slot]
        answers = [like, np.concatenate([values[slot] for values in self.at_end])]
        if program.label is not None and math.prod(program.label.shape) == like.size:
            labels = [values[program.label].reshape(like.shape) for values in self.at_end]
            answers.append(np.concatenate(labels))
        answers.append(np.full_like(like, answers[0].mean()))
        losses = [math.nan]
        for answer in filter(lambda each: np.isfinite(each).all(), answers):
            same = np.broadcast_to(answer.mean(0), like.shape).astype(like.dtype)
            tail = [self._loss_with(slot, same, values) for values in self.at_end]
            losses.append(float(np.mean(tail)))
        best = float(np.fmin.reduce(losses))
        # An untrained network is one more guess. One that resumes its training is not.
        resumed = 0 <= self.first_loss < 0.75 * best < math.inf
        return best if resumed else float(np.fmin(best, self.first_loss))

    def _loss_with(self, slot: Value, answer: np.ndarray, values: dict[Value, np.ndarray]) -> float:
        later = self.program.after([slot])
        given = {x: wrap(v) for x, v in values.items() if x not in later and type(v) is np.ndarray}
        batch = [values[each] for each in self.program.inputs]
        result = self.program.run(given | {slot: wrap(answer)}, batch, calm=True)
        return float(result[self.program.loss]._data.mean())

    def left(self, loss: float) -> float:
        """The share of the chance level that is still there: 1 if nothing was learnt."""
        return loss / self.chance if math.isfinite(loss) and self.chance > 0 else math.inf

    @cached_property
    def poor(self) -> bool:
        """Whether the run leaves enough to be desired to be worth experiments."""
        if self.broke:
            return True
        telling = self.steps >= ENOUGH_STEPS or self.last_loss > 10 * self.first_loss > 0
        return telling and self.chance > 0 and self.left(self.last_loss) > 0.25

    @cached_property
    def course(self) -> str:
        course = self.run.course
        if not self.broke:
            return f"{course} Ignoring the input gives {self.chance:.3g}."
        if math.isfinite(course.latest[-1]):
            return f"{course} But some weights are NaN or infinite."
        return str(course)

    @cached_property
    def has_an_opponent(self) -> bool:
        """In a GAN the loss is not meant to fall, and beating a fixed opponent proves nothing."""
        used, key = {id(weight) for weight in self.program.weights.values()}, self.run.site.key
        others = [run for run in self.watcher.touched if {*run.site.key}.isdisjoint(key)]
        uses_ours = (id(w) in key for run in others for w in run.program.weights.values())
        return any(used.intersection(run.site.key) for run in others) or any(uses_ours)

    @cached_property
    def activations(self) -> list[Node]:
        """Those that have a further layer after them."""
        feeding = self.program.before(x for n in self.program.layers.values() for x in n.inputs)
        found = [node for node in self.program.useful if node.op in (*RECTIFIERS, *SQUASHERS)]
        return [node for node in found if node.outputs[0] in feeding & self.program.learned]

    def layer_before(self, node: Node) -> Value | None:
        earlier = self.program.before(node.inputs)
        return next((slot for slot in reversed(self.program.layers) if slot in earlier), None)

    # Experiments

    def train(self, setup: Setup) -> Outcome:
        return replica.train(self.run, setup)

    @cached_property
    def as_written(self) -> Outcome:
        return self.train(self.setup)

    def score(self, outcome: Outcome, setup: Setup, early: bool = False) -> Score:
        weights = (outcome.early if early else None) or outcome.weights
        with replica.apart():
            result = score(setup.program, weights, spread(setup.batches, 16))
        broke = outcome.broke and weights is outcome.weights
        return result._replace(loss=math.nan) if broke else result

    def trial(
        self, change: str, setup: Setup, fixed: Outcome | None = None, one_judge: bool = False
    ) -> Trial:
        """Compare a copy with the fix and one without.

        A fix may change the loss itself. Then `one_judge` scores both with the mended one.
        """
        fixed, plain = fixed or self.train(setup), self.as_written
        before = self.score(plain, setup if one_judge else self.setup)
        after = self.score(fixed, setup)
        curves = np.array(plain.losses), np.array(fixed.losses)
        return Trial(change, *curves, before.loss, after.loss, before.accuracy, after.accuracy)

    def attempt(self, change: str, one_judge: bool = False, **changes: Any) -> Callable[[], Trial]:
        return lambda: self.trial(change, replace(self.setup, **changes), one_judge=one_judge)

    def fresh_start(self, layers: Iterable[Value], program: StepProgram | None = None) -> Weights:
        """The start, with these layers drawn anew for the activation that follows each."""
        random, start = np.random.default_rng(0), dict(self.run.start)
        bends = [node for node in (program or self.program).nodes if node.op is kernel_ops.relu]
        for slot in layers:
            if self.program.layers[slot].op.kind == "lookup":  # an Embedding has no inputs to add
                continue
            limit = math.sqrt((6 if bends else 3) / start[slot][0].size)
            start[slot] = random.uniform(-limit, limit, start[slot].shape).astype(start[slot].dtype)
            bias = getattr(self.program.owner(slot), "bias", None)
            for each in [x for x, weight in self.program.weights.items() if weight is bias]:
                start[each] = np.zeros_like(start[each])
        return start

    @property
    def good_initializer(self) -> str:
        bends = any(node.op is kernel_ops.relu for node in self.program.nodes)
        return '"he_uniform"' if bends else '"xavier_uniform"'

    # Names and lines

    def name(self, slot: Value) -> str:
        """A weight's layer, as the learner would call it."""
        owner, weight = self.program.owner(slot), self.program.weights[slot]
        if owner is None or owner._cells.keys() - {"activation"}:
            return f"the parameter {weight.name}"
        return self.cell_name(owner)

    def cell_name(self, cell: Any) -> str:
        for root in self.program.cells:
            for path, each in root.cells_and_names():
                if each is cell and path:
                    path = path.removeprefix("_backbone").removeprefix(".")
                    return f"layer {path} ({cell.cls_name})" if path else f"the {cell.cls_name}"
        return f"a {cell.cls_name} layer"

    def start_lines(self, slot: Value, setting: str = "weight_init") -> list[Line]:
        """Where a weight got its first values."""
        owner, weight = self.program.owner(slot), self.program.weights[slot]
        weight = getattr(owner, "bias", weight) if setting == "bias_init" else weight
        made_at = getattr(owner, "_mslab_made_at", None)
        if assigned := self.watcher.assignments.get(id(weight)):
            return [line for line in (assigned[1], made_at) if line]
        place = {"weight_init": 2, "bias_init": 3}[setting]
        position = place if type(owner).__name__ == "Dense" else None
        return origins.setting(made_at, type(owner).__name__, setting, position)

    def optimizer_lines(self, setting: str, position: int) -> list[Line]:
        for optimizer in self.run.optimizers:
            return origins.setting(optimizer._mslab_made_at, optimizer.cls_name, setting, position)
        return [self.run.site.line] if self.run.site.line else []

    def stages(self) -> list[Any]:
        """The pipeline that the batches came from, last stage first."""
        return list(self.run.site.dataset._mslab_stages()) if self.run.site.dataset else []

    def data_lines(self, slot: Value) -> list[Line]:
        """Where an input of the training step was written down."""
        site, index = self.run.site, self.program.inputs.index(slot)
        if site.columns[index] is None:
            place = site.places[index]
            return origins.data(site.line, "", place) if type(place) is int else []
        source = self.stages()[-1]
        arrays = type(source).__name__ == "NumpySlicesDataset"
        column = site.columns[index] if arrays else None
        callee = "NumpySlicesDataset" if arrays else "none"
        return origins.data(source._mslab_made_at, callee, 0, column)

    def scaling_lines(self, slot: Value) -> list[Line]:
        """The `map` stages of an input's column, first those that scale; or else its source."""
        column = self.run.site.columns[self.program.inputs.index(slot)]
        name = None if column is None else self.run.site.dataset.get_col_names()[column]
        maps = [each for each in self.stages() if name in getattr(each, "output_columns", ())]
        maps.sort(key=lambda s: _SCALES_IMAGES.isdisjoint(type(x).__name__ for x in s.operations))
        return [stage._mslab_made_at for stage in maps] or self.data_lines(slot)


def finding(
    kind: str, title: str, evidence: str, fix: str, lines: Iterable[Line | None], **more: Any
) -> Finding:
    """A finding whose line is the first of `lines`. `more` holds its numbers, and its attempt."""
    known = list(dict.fromkeys(filter(None, lines)))
    found = Finding(kind, title, evidence, fix, next(iter(known), None))
    found.related = tuple(known[1:4])
    found._attempt, found.trial = more.pop("attempt", None), more.pop("trial", None)
    found.numbers = {name: float(value) for name, value in more.items()}
    return found


def plain_op(compute: Callable[[Any], Any], rule: Callable[..., Any]) -> Op:
    return Op("Fix", compute, rule)


def spread(items: Sequence[Any], count: int) -> list[Any]:
    """At most `count` items, from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[place] for place in places]


def rms(array: np.ndarray) -> float:
    return float(np.sqrt(np.square(array, dtype=np.float64).mean()))


def finite(weights: Weights) -> bool:
    return all(np.isfinite(array).all() for array in weights.values())
