"""One run on the table: the measurements and experiments that the checks share."""

from __future__ import annotations

import copy
import linecache
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from time import thread_time
from typing import Any

import numpy as np

from mslab import nn
from mslab._base.source import Line, is_learners
from mslab._base.translation import tr
from mslab.debug.doctor import origins, replica, samples
from mslab.debug.doctor.course import Course
from mslab.debug.doctor.findings import Finding, Trial
from mslab.debug.doctor.program import StepProgram, calls_around
from mslab.debug.doctor.replica import Outcome, Score, Setup, score
from mslab.debug.doctor.watcher import Batch, WatchedRun, Watcher, Weights
from mslab.dispatch import Op
from mslab.graph.ir import CellCall, Node, Value
from mslab.nested import tensors_in
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.activation import relu6_op
from mslab.tensor import wrap

ENOUGH_STEPS = 20  # of fewer, nobody expects much
RECTIFIERS, SQUASHERS = (kernel_ops.relu, relu6_op), (kernel_ops.tanh, kernel_ops.sigmoid)
_SCALES_IMAGES = {"Rescale", "Normalize", "TypeCast", "ToType", "ToTensor"}
_SETS_RATE = r"set_rate\(|[aA]ssign.*(learning_rate|\blr)|\.learning_rate\S* [*/]?= "


class OutOfTime(Exception):
    """The time for trials is used up."""


class Clock:
    """The processor time that one examination may spend on copies. A long run earns more."""

    def __init__(self, run_seconds: float = 0) -> None:
        self.end, self.each = thread_time() + 6 + run_seconds / 6, 2 + run_seconds / 30

    def allow(self, copies: float = 1) -> float:
        if (left := self.end - thread_time()) <= 0:
            raise OutOfTime
        return min(copies * self.each, left + self.each / 2)

    def stop(self) -> None:
        """A trial that the learner asks for afterwards takes the time that it needs."""
        self.end = math.inf


class Case:
    def __init__(self, run: WatchedRun, watcher: Watcher, clock: Clock) -> None:
        self.run, self.watcher, self.clock = run, watcher, clock
        self.program = replace(run.program, fixed=samples.fixed_inputs(run))
        self.notes: list[str] = []
        self.tried: dict[Trial, tuple[Setup, Outcome, bool]] = {}
        self.doubts: list[Finding] = []  # suspicions whose fix did not cure by itself
        self.batches = spread(run.batches, 6)
        self.end = run.end or run.weights()
        self.steps, self.slow = run.steps, False  # slow: it would learn if it went on
        self.broke = not finite(self.end) or not math.isfinite(run.course.latest[-1])
        if not finite(self.end):  # look at the last weights that made sense
            earlier = [*run.snapshots.values(), *([run.onset.weights] if run.onset else [])]
            self.end = next(filter(finite, reversed(earlier)), run.start)

    # Measurements

    def values(
        self, weights: Weights, batch: Batch, program: StepProgram | None = None
    ) -> dict[Value, np.ndarray]:
        """Among the `weights` may be any value that is to be overruled."""
        with replica.apart():  # the same random numbers each time
            values = (program or self.program).run(replica.tensors(weights), batch, calm=True)
        return {slot: getattr(value, "_data", value) for slot, value in values.items()}

    @cached_property
    def at_start(self) -> dict[Value, np.ndarray]:
        return self.values(self.run.start, self.batches[0])

    @cached_property
    def at_end(self) -> list[dict[Value, np.ndarray]]:
        return [self.values(self.end, batch) for batch in self.batches]

    def column(self, slot: Value) -> np.ndarray:
        """A value, over several batches."""
        return np.concatenate([values[slot] for values in self.at_end])

    @cached_property
    def modal_calls(self) -> list[CellCall]:
        """Of BatchNorm in training, and of the learner's own layers that ask for the mode."""
        found = []
        for node in self.program.useful:
            code = getattr(getattr(node.cell, "construct", None), "__code__", None)
            own = code and is_learners(code) and "training" in code.co_names
            normalizes = node.op is kernel_ops.batch_norm and hasattr(node.cell, "moving_mean")
            if node.call and (normalizes or (own and not node.cell._cells)):
                found.append(node.call)
        return [*dict.fromkeys(found)]

    @cached_property
    def evaluated(self) -> StepProgram:
        """The program as in evaluation, where BatchNorm keeps the samples apart."""
        program = self.program
        for call in self.modal_calls:
            program = program.recalling(call, self.at_start, training=False)
        return program

    @cached_property
    def sequence(self) -> samples.Sequence | None:
        return samples.predicted_sequence(self.program, self.at_end)

    @cached_property
    def batch_axis(self) -> int | None:
        """The axis of the main input along which the samples lie, if that can be told."""
        program = self.program
        shape = program.features[0].shape if program.features else ()
        in_order = any(getattr(cell, "batch_first", True) is False for cell in program.cells)
        if self.sequence and self.sequence.shift and self.sequence.slot in program.features:
            return 1 - self.sequence.time
        if len(shape) < 2:
            return 0
        as_fetched = self.run.site.columns[program.inputs.index(program.features[0])] is not None
        if as_fetched and any(type(each).__name__ == "BatchDataset" for each in self.stages()):
            return 0
        wanted = program.label.shape if program.label else shape
        if shape[0] != shape[1] and wanted[0] in shape[:2] and {*wanted[:2]} != {*shape[:2]}:
            return shape.index(wanted[0])
        return None if in_order else 0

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
        answers, label = [like, self.column(slot)], program.label or program.target
        if label and math.prod(label.shape) == like.size:
            answers.append(self.column(label).reshape(-1, *like.shape[1:]))
        answers.append(np.full_like(like, answers[0].mean()))
        losses = [math.nan]
        for answer in filter(lambda each: np.isfinite(each).all(), answers):
            tail = [self._loss_with(slot, answer.mean(0), values) for values in self.at_end]
            losses.append(float(np.mean(tail)))
        best = float(np.fmin.reduce(losses))
        # An untrained network is one more guess. One that resumes its training is not.
        resumed = 0 <= self.first_loss < 0.75 * best < math.inf
        return best if resumed else float(np.fmin(best, self.first_loss))

    def _loss_with(self, slot: Value, answer: np.ndarray, values: dict[Value, np.ndarray]) -> float:
        later = self.program.after([slot])
        given = {x: wrap(v) for x, v in values.items() if x not in later and type(v) is np.ndarray}
        given[slot] = wrap(np.broadcast_to(answer, values[slot].shape).astype(slot.dtype))
        tail = replace(self.program, nodes=[n for n in self.program.nodes if later & {*n.inputs}])
        result = tail.run(given, [values[each] for each in tail.inputs], calm=True)
        return float(result[tail.loss]._data.mean())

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

    @property
    def learnt(self) -> bool:
        if self.chance > 0:
            return self.left(self.last_loss) < 0.9
        return self.last_loss < self.first_loss

    @cached_property
    def course(self) -> str:
        course = self.run.course
        if not self.broke:
            return tr(
                "{course} Ignoring the input gives {chance:.3g}.", course=course, chance=self.chance
            )
        if math.isfinite(course.latest[-1]):
            return tr("{course} But some weights are NaN or infinite.", course=course)
        return str(course)

    @cached_property
    def opponents(self) -> list[WatchedRun]:
        """In a GAN the loss is not meant to fall, and beating a fixed opponent proves nothing."""
        ours = self.run
        others = [run for run in self.watcher.touched if {*run.site.key}.isdisjoint(ours.site.key)]
        others = [run for run in others if ours.takes_turns_with(run)]
        return [run for run in others if run.uses(ours) or ours.uses(run)]

    @cached_property
    def activations(self) -> list[Node]:
        """Those between two layers. The gates of a recurrent layer are none."""
        program = self.program
        feeding = program.before(x for n in program.layers.values() for x in n.inputs)
        found = [node for node in program.useful if node.op in (*RECTIFIERS, *SQUASHERS)]
        products = [
            n for n in program.useful if n.op.name == "Mul" and {*n.inputs} <= program.learned
        ]
        between = (feeding & program.learned).difference(*(node.inputs for node in products))
        return [n for n in found if n.outputs[0] in between and not hasattr(n.cell, "hidden_size")]

    def layer_before(self, node: Node) -> Value | None:
        earlier = self.program.before(node.inputs)
        return next((slot for slot in reversed(self.program.layers) if slot in earlier), None)

    # Experiments

    @cached_property
    def setup(self) -> Setup:
        run, program = self.run, self.program
        by_row = samples.are_rows(program) and self.batch_axis == 0
        parts = samples.split(program, run.batches, by_row)
        return Setup(program, run.start, *parts, replica.rates_of(run))

    def train(self, setup: Setup) -> Outcome:
        """A copy gets no more steps than there was time for without the fix."""
        steps = replica.STEPS if self.as_written.broke else len(self.as_written.losses)
        return replica.train(self.run, setup, steps, self.clock.allow(1.5))

    @cached_property
    def as_written(self) -> Outcome:
        return replica.train(self.run, self.setup, replica.STEPS, self.clock.allow())

    def score(self, outcome: Outcome, setup: Setup, early: bool = False) -> Score:
        weights = (outcome.early if early else None) or outcome.weights
        with replica.apart():
            batches = spread(setup.held_out or setup.batches, 12)
            result = score(setup.judge or setup.program, weights, batches)
        broke = outcome.broke and weights is outcome.weights
        return result._replace(loss=math.nan) if broke else result

    def trial(
        self,
        change: str,
        setup: Setup,
        fixed: Outcome | None = None,
        one_judge: bool = False,
        decisive: bool = True,
    ) -> Trial:
        """Compare a copy with the fix and one without.

        A fix may change the loss itself. Then `one_judge` scores both with the mended one.
        """
        fixed, plain = fixed or self.train(setup), self.as_written
        before = self.score(plain, setup if one_judge else self.setup)
        after = self.score(fixed, setup)
        curves = np.array(plain.losses), np.array(fixed.losses)
        trial = Trial(
            change, *curves, before.loss, after.loss, before.accuracy, after.accuracy,
            decisive=decisive, unseen=bool(setup.held_out),
            chance=math.inf if one_judge or not self.chance > 0 else self.chance,
        )  # fmt: skip
        self.tried[trial] = setup, fixed, one_judge
        return trial

    def about(self, program: StepProgram) -> Case:
        """The same run, measured by another program: for example by one term of its loss."""
        case = Case(self.run, self.watcher, self.clock)
        case.program = program
        return case

    def sequel(self, setup: Setup, outcome: Outcome) -> Case:
        """A copy's training as a case of its own, in which a second fault can show."""
        run, setup = copy.copy(self.run), replace(setup, judge=None)
        run.program, run.start, run.end, run.onset = (
            setup.program,
            setup.start,
            outcome.weights,
            None,
        )
        run.batches, run.snapshots, run.course = [*setup.batches], {0: setup.start}, Course()
        for loss in outcome.losses:
            run.course.add(loss)
        run.steps, run.peak, run.scored = run.course.steps, run.course.peak, {}
        case = Case(run, self.watcher, self.clock)
        vars(case).update(
            program=setup.program, setup=setup, as_written=replace(outcome, early=None)
        )
        return case

    def attempt(
        self, change: str, one_judge: bool = False, decisive: bool = True, **changes: Any
    ) -> Callable[[], Trial]:
        """A trial for later. It is not `decisive` if the fault is a fact, whatever copies do."""
        return lambda: self.trial(change, replace(self.setup, **changes), None, one_judge, decisive)

    def cures(self, found: Finding) -> bool:
        """Whether its fix makes a large difference, and not just some."""
        trial = found.try_fix()
        before, after = self.left(trial.loss_before), self.left(trial.loss_after)
        gain = (trial.accuracy_after or 0) - (trial.accuracy_before or 0)
        calmed = before > 10 and after < 1.5
        return trial.helped and (far_better(after, before) or calmed or gain > 0.25)

    def proved(self, found: Finding) -> list[Finding]:
        """The finding, if its fix cures. If not, it may still be one of two faults."""
        if self.cures(found):
            return [found]
        self.doubts.append(found)
        return []

    def fresh_start(self, layers: Iterable[Value], program: StepProgram | None = None) -> Weights:
        """The start, with these layers drawn anew for the activation that follows each."""
        random, start = np.random.default_rng(0), dict(self.run.start)
        bends = [node for node in (program or self.program).nodes if node.op is kernel_ops.relu]
        for slot in layers:
            # An Embedding has no inputs to add, and a recurrent layer takes no weight_init.
            owner = self.program.owner(slot)
            if self.program.layers[slot].op.kind == "lookup" or hasattr(owner, "hidden_size"):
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
            return tr("the parameter {name}", name=weight.name)
        return self.cell_name(owner)

    def cell_name(self, cell: Any) -> str:
        for root in self.program.cells:
            for path, each in root.cells_and_names():
                if each is cell and path:
                    path = path.removeprefix("_backbone").removeprefix(".")
                    if path:
                        return tr("layer {path} ({kind})", path=path, kind=cell.cls_name)
                    return tr("the {kind}", kind=cell.cls_name)
        return tr("a {kind} layer", kind=cell.cls_name)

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

    def rate_lines(self) -> list[Line]:
        """Where the rate was set. One that was typed into the dashboard has no line."""
        for optimizer, rates in self.run.rates.items():
            if len(rates.changes) > 1:
                held = tensors_in(optimizer.learning_rate)
                known = [self.watcher.assignments.get(id(each), (None, None))[1] for each in held]
                return [*filter(None, known)] or self.lines_like(_SETS_RATE)
        return self.optimizer_lines("learning_rate", 1)

    def optimizer_lines(self, setting: str, position: int) -> list[Line]:
        for optimizer in self.run.optimizers:
            return origins.setting(optimizer._mslab_made_at, optimizer.cls_name, setting, position)
        return [self.run.site.line] if self.run.site.line else []

    def lines_like(self, pattern: str) -> list[Line]:
        """Those that match, in the files or cells that set up the training."""
        known = [self.run.site.line, *(each._mslab_made_at for each in self.run.optimizers)]
        known += [stage._mslab_made_at for stage in self.stages()]
        files = dict.fromkeys(line.file for line in known if line)
        lines = [Line(f, n + 1) for f in files for n in range(len(linecache.getlines(f)))]
        return [line for line in lines if re.search(pattern, line.text.partition("#")[0])]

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


def far_better(new: float, old: float) -> bool:
    """Both are shares of the chance level. Noisy data leaves much of it even to the best."""
    return new < min(old, 1) - 0.1 and (new < 0.6 * old or 1 - old < 0.35 * (1 - new))


def layer_around(node: Node) -> CellCall | None:
    """The call of the outermost built-in layer that a node is part of."""
    containers = nn.SequentialCell, nn.WithLossCell, nn.TrainOneStepCell
    found = None
    for call in reversed(calls_around(node)):
        if isinstance(call.cell, containers) or not type(call.cell).__module__.startswith("mslab."):
            break
        found = call
    return found


def lines_of(node: Node, setting: bool = True) -> list[Line | None]:
    """Where a node's layer was made, if a `setting` is to change, and where it was called."""
    made = getattr(layer_around(node), "cell", None)
    lines = [made and made._mslab_made_at, node.line]
    return lines if setting else lines[::-1]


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
