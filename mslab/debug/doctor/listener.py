"""Hearing of each training step, whoever wrote the loop.

The doctor needs no ops, so Graph mode keeps its graphs. Whenever gradients were computed, it calls
one small op of its own that reports the loss and the batch, and that op becomes part of any graph.
"""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from mslab._base.source import Line, is_learners, learners_line
from mslab.autograd import Tape, is_recording
from mslab.debug.doctor.program import StepProgram, StepTracer
from mslab.dispatch import Op
from mslab.graph.capture import GraphTracer
from mslab.listeners import Listener, active, join, quit_listening
from mslab.nested import tensors_in
from mslab.nn import Cell, Optimizer
from mslab.ops.gradient import Forward
from mslab.parameter import Parameter
from mslab.tensor import wrap

_REMEMBERED = 16


@dataclass(eq=False)
class Site:
    """A place in the learner's program at which the gradients of some weights are computed."""

    key: tuple[int, ...]  # the ids of those weights
    program: StepProgram
    line: Line | None
    places: list[Any]  # for each input: its number among the arguments, or a place on the tape
    canary: int  # the weight nearest the input, whose gradient any NaN on the way back will reach
    dataset: Any
    columns: list[int | None]  # for each input, the dataset's column that it came from
    sens: float
    norm: float  # of the first gradients
    optimizers: list[Optimizer] = field(default_factory=list)
    given_norm: float | None = None  # of what the optimizer got: less, if they were clipped


class TrainingListener(Listener):
    """Finds the training steps in one thread, and tells the watchers of the doctors there.

    It ignores what happens on a tape: a pass inside another gradient is no step of its own.
    """

    needs_ops = False

    def __init__(self) -> None:
        self.watchers: list[Any] = []
        self.site: Site | None = None  # of the last step
        self._sites: dict[tuple[int, ...], Site] = {}
        self._known: dict[int, Any] = {}  # functions that need no tracer, by id
        self._dataset: Any = None
        self._row: list[Any] = []
        self._row_is_new = False  # neither a step nor a call has come since it was fetched
        self._depth, self._stepped = 0, False  # of the calls of cells that are under way

    def _tell(self, event: str, *details: Any) -> None:
        """A fault of the doctor's own must never end the learner's run."""
        for watcher in self.watchers:
            try:
                getattr(watcher, event)(*details)
            except Exception as error:
                watcher.failed(error)

    # Steps

    def differentiating(self, function: Any) -> Listener | None:
        known = id(function) in self._known or id(_code_of(function)) in self._known
        if is_recording() or (known and not _find(GraphTracer)):
            return None
        return StepTracer(function)

    def differentiated(
        self, forward: Forward, output: Any, sens: Any, sources: Any, gradients: Any
    ) -> None:
        if is_recording():
            return
        try:
            pairs = zip(tensors_in(sources), tensors_in(gradients), strict=True)
            found = {id(x): (x, g) for x, g in pairs if isinstance(x, Parameter)}
            if found and (losses := tensors_in(output)):
                self._report(forward, losses, sens, found)
        except Exception as error:
            self._tell("failed", error)

    def _report(self, forward: Forward, losses: list, sens: Any, found: dict) -> None:
        key, args = tuple(found), [tensor._data for tensor in tensors_in(forward.args)]
        if tracer := next((x for x in forward.guests if isinstance(x, StepTracer)), None):
            forward.guests.remove(tracer)  # the same pass may be walked back again
            # A function that is made anew for each step is known by its code.
            known = _code_of(tracer.function) if key in self._sites else tracer.function
            _remember(self._known, id(known), known)
            site = self._new_site(tracer, forward.tape, args, losses, sens, found)
            _remember(self._sites, key, site)
        elif key not in self._sites:  # old code with new weights: listen to its next step
            return self._known.clear()
        site, steps = self._sites[key], forward.tape.steps
        try:
            batch = [args[x] if type(x) is int else steps[x[0]].inputs[x[1]] for x in site.places]
        except IndexError:  # this step took another path
            batch = []
        batch = [wrap(each) for each in batch if isinstance(each, np.ndarray)]
        _report_step(losses[0], found[site.canary][1], *batch, site=site)

    def _new_site(
        self, tracer: StepTracer, tape: Tape, args: list, outputs: list, sens: Any, found: dict
    ) -> Site:
        program = StepProgram.of(tracer, outputs, sens, [weight for weight, _ in found.values()])
        arrays = [tracer.arrays[value] for value in program.inputs]
        places: dict[int, Any] = {
            id(x): (i, j) for i, step in enumerate(tape.steps) for j, x in enumerate(step.inputs)
        }
        places |= {id(array): number for number, array in enumerate(args)}
        for slot, array in list(zip(program.inputs, arrays, strict=True)):
            if id(array) not in places:  # used only under a `bprop`, which hides it from the tape
                program.inputs.remove(slot)
                program.constants[slot] = wrap(array.copy())
        arrays = [array for array in arrays if id(array) in places]
        earliest = [weight for weight in program.weights.values() if id(weight) in found]
        columns = [next((i for i, x in enumerate(self._row) if _alike(x, a)), None) for a in arrays]
        seeds = [np.mean(each._data) for each in tensors_in(sens)]
        return Site(
            key=tuple(found),
            program=program,
            line=tracer.caller,
            places=[places[id(array)] for array in arrays],
            canary=id(earliest[0]),
            dataset=self._dataset if any(each is not None for each in columns) else None,
            columns=columns,
            sens=float(seeds[0]) if seeds else 1.0,
            norm=norm(g._data for _, g in found.values()),
        )

    def step(self, site: Site, loss: np.ndarray, canary: np.ndarray, batch: tuple) -> None:
        self.site, self._stepped, self._row_is_new = site, True, False
        self._tell("step", site, loss, canary, batch)

    def _optimizing(self, site: Site, optimizer: Optimizer, given: Any) -> None:
        ids = set(map(id, optimizer.parameters))
        site.optimizers = [o for o in site.optimizers if ids.isdisjoint(map(id, o.parameters))]
        site.optimizers.append(optimizer)
        if site.given_norm is None and ids == set(site.key):
            site.given_norm = norm(g._data for g in tensors_in(given)[: len(ids)])
        self._tell("optimizing", site)

    # Between the steps

    def calling(self, cell: Any, args: tuple, kwargs: dict[str, Any]) -> None:
        if not isinstance(cell, Optimizer):
            if not self._depth:
                self._stepped = False
            self._depth += 1
        elif self.site and cell not in self.site.optimizers and not is_recording():
            self._optimizing(self.site, cell, (args, kwargs))

    def called(self, cell: Any, args: tuple, output: Any) -> None:
        if not isinstance(cell, Optimizer):
            self._depth -= 1
            if not (self._depth or self._stepped or output is None or is_recording()):
                self._tell("called", cell, args, self._dataset, self._row, self._row_is_new)
                self._row_is_new = False

    def fetched(self, dataset: Any, row: list[Any]) -> None:
        self._dataset, self._row = dataset, [getattr(each, "_data", each) for each in row]
        self._row_is_new = True

    def switched(self, cell: Any) -> None:
        # That `Model` switches a network on is no mistake of the learner's.
        if not is_recording():
            to_blame = not cell.training or _is_called_by_learner(Cell.set_train)
            self._tell("switched", cell, learners_line() if to_blame else None)

    def replacing(self, parameter: Any, array: np.ndarray) -> None:
        if not is_recording() and _is_called_by_learner(Parameter.set_data):
            self._tell("assigned", parameter, learners_line())


@contextmanager
def watching(watcher: Any) -> Iterator[None]:
    """Tell `watcher` what happens in this block. The doctors of a thread share one listener."""
    if not (listener := _find(TrainingListener)):
        join(listener := TrainingListener())
    listener.watchers.append(watcher)
    try:
        yield
    finally:
        listener.watchers.remove(watcher)
        if not listener.watchers:
            quit_listening(listener)


@contextmanager
def unwatched() -> Iterator[None]:
    """Run a block of which no doctor hears, such as a view's own look at the network."""
    quit_listening(listener := _find(TrainingListener))
    try:
        yield
    finally:
        if listener and listener.watchers:
            join(listener)


def _find(kind: type) -> Any:
    return next((each for each in active.get() if isinstance(each, kind)), None)


def _hand_over(loss: np.ndarray, canary: np.ndarray, *batch: np.ndarray, site: Site) -> tuple[()]:
    """A graph outlives its doctor, so it reports to whichever listens now."""
    if listener := _find(TrainingListener):
        listener.step(site, loss, canary, batch)
    return ()


_report_step = Op("ReportStep", _hand_over, effect=True, kind="plumbing")


def _code_of(function: Any) -> Any:
    return getattr(function, "__code__", function)


def _is_called_by_learner(method: Callable[..., Any]) -> bool:
    """Whether a running method was called by the learner's own code, and not by the framework."""
    calls = pairwise(frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next((is_learners(caller) for code, caller in calls if code is method.__code__), False)


def _alike(column: Any, array: np.ndarray) -> bool:
    """Whether an input is this column of the dataset's row, perhaps reshaped or converted."""
    same_size = isinstance(column, np.ndarray) and column.size == array.size
    return same_size and np.array_equal(column.ravel(), array.ravel(), equal_nan=True)


def norm(arrays: Any) -> float:
    with np.errstate(all="ignore"):
        return float(np.sqrt(sum(np.square(each, dtype=np.float64).sum() for each in arrays)))


def _remember(table: dict, key: Any, value: Any) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > _REMEMBERED:
        del table[next(iter(table))]
