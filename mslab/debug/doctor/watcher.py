"""What the doctor keeps while the learner's program runs: little, and no more as time passes."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

from mslab import nn
from mslab._base.source import Line, learners_calls, learners_line
from mslab.debug.doctor.course import Course
from mslab.debug.doctor.listener import Site
from mslab.debug.doctor.rates import Rates
from mslab.graph.ir import Value
from mslab.nested import tensors_in

BATCHES, BATCH_BYTES = 256, 24 * 2**20  # of one run
SNAPSHOTS, SNAPSHOT_BYTES = 24, 48 * 2**20
HELD_OUT, HELD_OUT_BYTES = 1024, 8 * 2**20
RUNS, NETWORKS, SCORINGS, PRINTS = 8, 16, 6, 200_000

Batch = tuple[np.ndarray, ...]
Weights = dict[Value, np.ndarray]  # by slot


class Onset(NamedTuple):
    """The step at which the loss or a gradient stopped being finite."""

    step: int
    weights: Weights
    batch: Batch


@dataclass(eq=False)
class Scored:
    """Some of the samples on which one line of the learner's ran the network outside training."""

    network: Any
    lines: tuple[Line, ...]  # of the call, and of the calls that led to it
    dataset: Any
    calls: list[tuple[Batch, np.ndarray | None]] = field(default_factory=list)  # with the labels
    rows: int = 0

    def keep(self, inputs: Sequence[np.ndarray], labels: np.ndarray | None) -> slice | None:
        """Gives the rows that there was room for."""
        x = inputs[0]
        room = min(HELD_OUT, HELD_OUT_BYTES * len(x) // x.nbytes) - self.rows
        if room <= 0:
            return None
        rows = slice(None, None, math.ceil(len(x) / room))
        kept = tuple(np.array(a[rows] if a.shape[:1] == x.shape[:1] else a) for a in inputs)
        self.calls.append((kept, None if labels is None else labels[rows].copy()))
        self.rows += len(kept[0])
        return rows


class WatchedRun:
    """The training of one set of weights by one optimizer."""

    def __init__(self, site: Site) -> None:
        self.site, self.last_site, self.program = site, site, site.program
        self.steps, self.peak = 0, -math.inf
        self.course = Course()
        self.optimizers: dict[nn.Optimizer, dict[int, np.ndarray]] = {}  # each with its start
        self.rates: dict[nn.Optimizer, Rates] = {}
        self.start = self.weights()
        self.end: Weights | None = None  # None while it goes on
        self.second: Weights | None = None
        self.snapshots = {0: self.start}
        self.batches: list[Batch] = []  # evenly spread over the run, in their order
        self.onset: Onset | None = None
        self.scored: dict[Any, Scored] = {}
        self.prints: set[int] = set()  # of the samples that it trained on
        self.seconds, self._began = 0.0, thread_time()
        self.diagnosis: Any = None  # kept for as long as no step follows
        self.modal = modal_layers(self.program.cells)
        # Layers that are switched off in a network that is switched on were meant to be.
        if any(cell.training for cell in self.program.cells):
            self.modal = [each for each in self.modal if each.training]
        self.steps_switched_off = 0
        self.remade = 0  # how many optimizers in a row, before this one, made a single step
        self.switched_off_at: Line | None = None
        self._shapes = [slot.shape for slot in self.program.inputs]
        self._offered, self._stride, self._next_snapshot, self._finite = 0, 1, 8, True
        main = [self.program.inputs.index(x) for x in self.program.features[:1]]
        self._printed = main if main and self.program.features[0].dtype.kind == "f" else []
        self._repeats = 0

    def weights(self) -> Weights:
        return {slot: weight._data.copy() for slot, weight in self.program.weights.items()}

    def adopt(self, site: Site) -> bool:
        """Take note of the site's optimizers. False if a new one takes over the same weights."""
        for new in site.optimizers:
            if new not in self.optimizers:
                ours = {id(weight) for old in self.optimizers for weight in old.parameters}
                if not ours.isdisjoint(map(id, new.parameters)):
                    return False
                trained = set(map(id, new.parameters))
                state = [each for each in new.get_parameters() if id(each) not in trained]
                self.optimizers[new] = {id(each): each._data.copy() for each in state}
                self.rates[new] = Rates(new)
        self.last_site = site
        return True

    def step(self, loss: np.ndarray, canary: np.ndarray, batch: Batch) -> None:
        value = float(loss.mean() if loss.ndim else loss)
        for rates in self.rates.values():
            rates.note(self.steps)
        self.steps += 1
        self.seconds = thread_time() - self._began
        if math.isfinite(value + float(np.add.reduce(canary, None))):
            self._finite = True
        elif self._finite:
            self._finite = False
            self.onset = Onset(self.steps, self.weights(), tuple(map(np.array, batch)))
        self.course.add(value)
        self._keep(batch)
        if self._printed and batch and self._repeats < 20 and len(self.prints) < PRINTS:
            known = len(self.prints)
            self.prints.update(fingerprints(batch[self._printed[0]]))
            self._repeats += len(self.prints) == known  # a second epoch brings nothing new
        if not self._finite:
            return
        if self.steps == 2 and not self.optimizers:
            self.second = self.weights()
        self.peak = max(self.peak, value)
        if self.steps >= self._next_snapshot:
            self._snapshot()

    def _keep(self, batch: Batch) -> None:
        if [each.shape for each in batch] != self._shapes:
            return
        self._offered += 1
        if (self._offered - 1) % self._stride:
            return
        size = sum(each.nbytes for each in batch)
        if len(self.batches) >= max(2, min(BATCHES, BATCH_BYTES // max(size, 1)) // 2 * 2):
            self.batches, self._stride = self.batches[::2], self._stride * 2
        self.batches.append(tuple(map(np.array, batch)))

    def _snapshot(self) -> None:
        self.snapshots[self.steps - 1] = self.weights()
        self._next_snapshot = self.steps * 3 // 2
        size = sum(each.nbytes for each in self.start.values())
        if len(self.snapshots) > max(2, min(SNAPSHOTS, SNAPSHOT_BYTES // size)):
            del self.snapshots[list(self.snapshots)[1]]

    def uses(self, other: WatchedRun) -> bool:
        """Whether weights that the other run trains have a part in this one's loss."""
        return any(id(weight) in other.site.key for weight in self.program.weights.values())

    def takes_turns_with(self, other: WatchedRun) -> bool:
        return (
            self._began <= other._began + other.seconds
            and other._began <= self._began + self.seconds
        )

    def trains(self, cell: Any, weights: set[int]) -> Any:
        """The network of this run that `cell` is, or wraps. It has these weights."""
        if not weights.issuperset(self.site.key):
            return None
        inner = (each for _, each in cell.cells_and_names() if each in self.program.cells)
        return next((c for c in inner if set(map(id, c.get_parameters())) == weights), None)


@dataclass
class Scoring:
    """The calls of one network outside training steps."""

    weights: set[int]
    modal: list[Any]
    args: tuple = ()  # of a recent call
    line: Line | None = None
    calls_in_training_mode: int = 0
    switched_on_at: Line | None = None
    within: tuple[Any, Any, int] = None, None, 0  # a run, its network, and how many inputs that has
    # Calls in training mode that may yet turn out to be a look at the coming training batch.
    doubtful: list[float] = field(default_factory=list)


class Watcher:
    """Its methods are the events that the `TrainingListener` tells of."""

    def __init__(self) -> None:
        self.runs: list[WatchedRun] = []
        self.touched: set[WatchedRun] = set()  # since the doctor was last entered
        self.networks: dict[Any, Scoring] = {}
        self.assignments: dict[int, tuple[Any, Line | None]] = {}
        self.failures: set[str] = set()
        self.forgotten = 0
        self._current: dict[tuple[int, ...], WatchedRun] = {}
        self._switches: dict[bool, Line | None] = {}
        self._marks: list[float] = []
        self._doubting = False
        self._unlabelled: tuple[Scored, slice, int] | None = None

    def begin(self) -> None:
        self.touched, self.networks, self.failures, self.forgotten = set(), {}, set(), 0

    def end(self) -> None:
        """The learner may change the weights before asking for a report."""
        for run in self.touched.intersection(self._current.values()):
            run.end = run.weights()

    def failed(self, error: Exception) -> None:
        if len(self.failures) < 3:
            self.failures.add(f"{type(error).__name__}: {error}")

    def step(self, site: Site, loss: np.ndarray, canary: np.ndarray, batch: Batch) -> None:
        run = self._current.get(site.key)
        if run is None or site is not run.last_site:
            run = self.optimizing(site)
        self.touched.add(run)
        run.end = None
        run.step(loss, canary, batch)
        if run.modal:
            if not run.modal[0].training:
                run.steps_switched_off += 1
                run.switched_off_at = self._switches.get(False)
            self._switches[True] = None
            self._marks = [_mark(each) for each in batch]
        if self._doubting:
            for scoring in self.networks.values():
                scoring.calls_in_training_mode += sum(map(self._is_new, scoring.doubtful))
                scoring.doubtful.clear()
            self._doubting = False

    def optimizing(self, site: Site) -> WatchedRun:
        run = self._current.get(site.key)
        if run is None or not run.adopt(site):
            remade = run.remade + run.steps if run and run.steps <= 1 else 0
            if run is not None:
                run.end = run.end or run.weights()
            run = self._current[site.key] = WatchedRun(site)
            run.remade = remade
            run.adopt(site)
            self.runs.append(run)
            if len(self.runs) > RUNS:
                oldest = self.runs.pop(0)
                self.forgotten += oldest in self.touched
                self.touched.discard(oldest)
                self._current = {k: each for k, each in self._current.items() if each is not oldest}
        return run

    def switched(self, cell: Any, line: Line | None) -> None:
        self._switches[bool(cell.training)] = line

    def assigned(self, parameter: Any, line: Line | None) -> None:
        if len(self.assignments) < 1000:
            self.assignments[id(parameter)] = parameter, line

    def called(self, cell: Any, args: tuple, dataset: Any, row: list[Any], new: bool) -> None:
        """A cell was called outside any other, and made no step. `row` was fetched last."""
        arrays = [tensor._data for tensor in tensors_in(args)]
        if isinstance(cell, nn.LossBase) and len(arrays) == 2 and self._unlabelled:
            (scored, rows, count), self._unlabelled = self._unlabelled, None
            if arrays[1].ndim and arrays[1].size % count == 0:
                scored.calls[-1] = scored.calls[-1][0], arrays[1].reshape(count, -1)[rows].copy()
        if cell not in self.networks:
            weights = set(map(id, cell.get_parameters()))
            if not weights:
                return
            self.networks[cell] = Scoring(weights, modal_layers([cell]) if cell._cells else [])
            if len(self.networks) > NETWORKS:
                del self.networks[next(iter(self.networks))]
        scoring, self._unlabelled = self.networks[cell], None
        if not arrays:
            return
        in_training_mode = any(each.training for each in scoring.modal)
        if in_training_mode and self._is_new(mark := _mark(arrays[0])):
            scoring.args, scoring.line = args, learners_line()
            scoring.switched_on_at = self._switches.get(True)
            if len(scoring.doubtful) < 4:
                scoring.doubtful.append(mark)
                self._doubting = True
            else:
                scoring.calls_in_training_mode += 1
        elif not scoring.calls_in_training_mode and not scoring.doubtful:
            scoring.args, scoring.line = args, learners_line()
        if arrays[0].ndim and arrays[0].size:
            others = [x for x in row if not any(np.may_share_memory(x, a) for a in arrays)]
            # The loop may have rescaled the row's first column on its way to the network.
            ours = len(others) < len(row) or (new and row and np.size(row[0]) == arrays[0].size)
            labels = others[-1:] if ours and len(row) == len(arrays) + 1 else []
            self._hold_out(cell, scoring, arrays, labels, dataset if ours else None)

    def _hold_out(
        self, cell: Any, scoring: Scoring, arrays: list, labels: list, dataset: Any
    ) -> None:
        """The scores are those of the training that last changed the network."""
        run = next((r for r in self.runs[::-1] if not scoring.weights.isdisjoint(r.site.key)), None)
        if run is None:
            return
        if scoring.within[0] is not run:
            network = run.trains(cell, scoring.weights)
            counts = [len(x.inputs) for c, x in run.program.passages.items() if c.cell is network]
            scoring.within = run, network, max(counts, default=0)
        _, network, count = scoring.within
        if network is None:
            return
        if network is not cell and len(arrays) == count + 1:  # a WithEvalCell
            labels = [arrays.pop()]
        lines = tuple(Line(*span[:2]) for span in learners_calls())
        key = lines, id(dataset) if dataset else len(arrays[0])
        scored = run.scored.setdefault(key, Scored(network, lines, dataset))
        label = next((x for x in labels if np.shape(x)[:1] == arrays[0].shape[:1]), None)
        if (rows := scored.keep(arrays, label)) and label is None:  # a loss may yet be called
            self._unlabelled = scored, rows, len(arrays[0])
        self.touched.add(run)
        if len(run.scored) > SCORINGS:
            del run.scored[next(iter(run.scored))]

    def _is_new(self, mark: float) -> bool:
        """Whether these are other samples than those of the nearest training step."""
        return not any(math.isclose(mark, each, rel_tol=1e-4) for each in self._marks)


def fingerprints(rows: np.ndarray) -> list[int]:
    """A number for each row, the same for equal rows."""
    return [zlib.crc32(row.data) for row in np.ascontiguousarray(rows).reshape(len(rows), -1)]


def _mark(batch: np.ndarray) -> float:
    """A cheap fingerprint."""
    return float(np.add.reduce(batch[:1], None, np.float64)) if batch.ndim else 0.0


def modal_layers(cells: Sequence[Any]) -> list[Any]:
    """The layers that behave differently in training and in evaluation."""
    below = {each: None for cell in cells for _, each in cell.cells_and_names()}
    return [each for each in below if _is_modal(each)]


def _is_modal(cell: Any) -> bool:
    if isinstance(cell, nn.BatchNorm1d | nn.BatchNorm2d):
        return cell.use_batch_statistics is None
    if isinstance(cell, nn.Dropout):
        return bool(1 - cell.keep_prob if cell.p is None else cell.p)
    return isinstance(cell, nn.Dropout1d | nn.Dropout2d) and bool(cell.p)
