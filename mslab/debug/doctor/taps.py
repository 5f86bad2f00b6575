"""Hearing of each training step, whoever wrote the loop.

A listener would make Graph mode run op by op. So, only while a doctor is at work, a few methods
of the framework are wrapped instead. Every gradient passes through `Forward.backward`: there, one
small op is added that reports the loss and the batch, and that op becomes part of any graph.
"""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mslab._base.source import Line, is_learners, learners_line
from mslab.autograd import Tape
from mslab.dataset.pipeline.iterators import TupleIterator
from mslab.debug.doctor.program import Program
from mslab.dispatch import Op
from mslab.graph.capture import GraphTracer
from mslab.graph.compiled import Compiled
from mslab.graph.trace import Tracer
from mslab.graph.trial import Undo
from mslab.listeners import active, listening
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
    program: Program
    line: Line | None
    places: list[Any]  # for each input: its number among the arguments, or a place on the tape
    canary: (
        int  # the weight nearest the input, whose gradient a NaN in the backward pass will reach
    )
    dataset: Any
    columns: list[int | None]  # for each input, the dataset's column that it came from
    sens: float
    norm: float  # of the first gradients
    optimizers: list[Optimizer] = field(default_factory=list)
    given_norm: float | None = None  # of what the optimizer got: less, if they were clipped


class Taps:
    """What is known in one thread, and the watchers there that want to hear of it."""

    def __init__(self) -> None:
        self.watchers: list[Any] = []
        self.steps, self.inside_cell = 0, False
        self.dataset: Any = None
        self.row: list[Any] = []
        self.sites: dict[tuple[int, ...], Site] = {}
        self.site: Site | None = None  # the last one
        self.known: dict[int, Any] = {}  # functions that need no tracer, by id
        self.compiled: weakref.WeakSet[Compiled] = weakref.WeakSet()

    def tell(self, event: str, *details: Any) -> None:
        """A fault of the doctor's own must never end the learner's run."""
        for watcher in self.watchers:
            try:
                getattr(watcher, event)(*details)
            except Exception as error:
                watcher.failed(error)


_taps: ContextVar[Taps | None] = ContextVar("taps", default=None)
_tapped_graphs: weakref.WeakSet[Any] = weakref.WeakSet()
_originals: dict[tuple[type, str], Any] = {}
_lock, _open = threading.Lock(), list[Taps]()


@contextmanager
def watching(watcher: Any) -> Iterator[Taps]:
    """Tell `watcher` what happens in this block."""
    taps = _taps.get() or Taps()
    outer = _taps.get()
    _taps.set(taps)
    taps.watchers.append(watcher)
    with _lock:
        _open.append(taps)
        for place in _WRAPPERS.keys() - _originals.keys():
            _originals[place] = getattr(*place)
            setattr(*place, _WRAPPERS[place](_originals[place]))
    try:
        yield taps
    finally:
        taps.watchers.remove(watcher)
        _tapped_graphs.update(version for each in taps.compiled for version in each.versions)
        _taps.set(outer if outer and outer.watchers else None)
        with _lock:
            _open.remove(taps)
            while _originals and not _open:
                (owner, name), original = _originals.popitem()
                is_bound = hasattr(original, "__func__")
                setattr(owner, name, classmethod(original.__func__) if is_bound else original)


@contextmanager
def unwatched() -> Iterator[None]:
    """Run a block of which no doctor hears, such as a view's own look at the network."""
    token = _taps.set(None)
    try:
        yield
    finally:
        _taps.reset(token)


def _listening_to(*kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in active.get())


def _hearing() -> Taps | None:
    """A pass inside another gradient is no step of its own, and nor is the stepper's rehearsal."""
    return None if active.get() and _listening_to(Tape, Undo) else _taps.get()


def _report(loss: np.ndarray, canary: np.ndarray, *batch: np.ndarray, site: Site) -> tuple[()]:
    if taps := _taps.get():
        taps.steps += 1
        taps.site = site
        taps.tell("step", site, loss, canary, batch)
    return ()


_report_step = Op("ReportStep", _report, effect=True, kind="plumbing")


def _wrap_forward(original: Any) -> Any:
    def run(cls: type, function: Any, args: tuple, kwargs: dict[str, Any]) -> Forward:
        taps, code = _hearing(), getattr(function, "__code__", function)
        known = taps is None or id(function) in taps.known or id(code) in taps.known
        if taps is None or (known and not _listening_to(GraphTracer)):
            return original(function, args, kwargs)
        tracer = Tracer()
        with listening(tracer):
            forward = original(function, args, kwargs)
        forward.heard = tracer, function
        return forward

    return classmethod(run)


def _wrap_backward(original: Any) -> Any:
    def backward(forward: Forward, output: Any, sens: Any, sources: Any) -> Any:
        gradients = original(forward, output, sens, sources)
        if taps := _hearing():
            try:
                _differentiated(taps, forward, output, sens, sources, gradients)
            except Exception as error:
                taps.tell("failed", error)
        return gradients

    return backward


def _differentiated(
    taps: Taps, forward: Forward, output: Any, sens: Any, sources: Any, gradients: Any
) -> None:
    pairs = zip(tensors_in(sources), tensors_in(gradients), strict=True)
    found = {id(weight): (weight, g) for weight, g in pairs if isinstance(weight, Parameter)}
    if not found or not (losses := tensors_in(output)):
        return
    key, args = tuple(found), [tensor._data for tensor in tensors_in(forward.args)]
    if "heard" in vars(forward):
        tracer, function = vars(forward).pop("heard")
        # A function that is made anew for each step is known by its code.
        known = getattr(function, "__code__", function) if key in taps.sites else function
        _remember(taps.known, id(known), known)
        site = _new_site(taps, tracer, forward.tape, args, losses, sens, found)
        _remember(taps.sites, key, site)
    elif key not in taps.sites:  # old code with new weights: listen to its next step
        return taps.known.clear()
    site, steps = taps.sites[key], forward.tape.steps
    try:
        batch = [args[at] if type(at) is int else steps[at[0]].inputs[at[1]] for at in site.places]
    except IndexError:  # this step took another path
        batch = []
    batch = [wrap(each) for each in batch if isinstance(each, np.ndarray)]
    _report_step(losses[0], found[site.canary][1], *batch, site=site)


def _new_site(
    taps: Taps, tracer: Tracer, tape: Tape, args: list, outputs: list, sens: Any, found: dict
) -> Site:
    del tracer.nodes[: len(args)]  # with these, `Forward` gave the arguments their identities
    program = Program.of(tracer, outputs, sens, [weight for weight, _ in found.values()])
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
    row = [getattr(each, "_data", each) for each in taps.row]
    columns = [next((i for i, x in enumerate(row) if _alike(x, a)), None) for a in arrays]
    seeds = [np.mean(each._data) for each in tensors_in(sens)]
    return Site(
        key=tuple(found),
        program=program,
        line=tracer.caller,
        places=[places[id(array)] for array in arrays],
        canary=id(earliest[0]),
        dataset=taps.dataset if any(each is not None for each in columns) else None,
        columns=columns,
        sens=float(seeds[0]) if seeds else 1.0,
        norm=norm(g._data for _, g in found.values()),
    )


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


def _wrap_call(original: Any) -> Any:
    @functools.wraps(original)
    def __call__(cell: Cell, /, *args: Any, **kwargs: Any) -> Any:
        taps = _taps.get()
        if taps and isinstance(cell, Optimizer):
            _optimizing(taps, cell, (args, kwargs))
        elif taps and not taps.inside_cell and _hearing():
            steps, taps.inside_cell = taps.steps, True
            try:
                output = original(cell, *args, **kwargs)
            finally:
                taps.inside_cell = False
            if taps.steps == steps:
                taps.tell("called", cell, args, taps)
            return output
        return original(cell, *args, **kwargs)

    return __call__


def _optimizing(taps: Taps, optimizer: Optimizer, given: Any) -> None:
    site = taps.site
    if site is None or optimizer in site.optimizers or not _hearing():
        return
    ids = set(map(id, optimizer.parameters))
    site.optimizers = [o for o in site.optimizers if ids.isdisjoint(map(id, o.parameters))]
    site.optimizers.append(optimizer)
    if site.given_norm is None and ids == set(site.key):
        site.given_norm = norm(g._data for g in tensors_in(given)[: len(ids)])
    taps.tell("optimizing", site)


def _wrap_compiled(original: Any) -> Any:
    def __call__(compiled: Compiled, /, *args: Any, **kwargs: Any) -> Any:
        taps = _taps.get()
        if taps and compiled not in taps.compiled:  # a graph from before would report nothing
            taps.compiled.add(compiled)
            compiled.versions = [each for each in compiled.versions if each in _tapped_graphs]
        return original(compiled, *args, **kwargs)

    return __call__


def _wrap_next(original: Any) -> Any:
    def __next__(iterator: TupleIterator) -> Any:
        row = original(iterator)
        if taps := _taps.get():
            taps.dataset, taps.row = iterator._dataset, row
        return row

    return __next__


def _noting(event: str) -> Callable[[Any], Any]:
    """Tell of each call of a method that the learner's own code makes, with its line."""

    def wrapper(original: Any) -> Any:
        @functools.wraps(original)
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(self, *args, **kwargs)
            if taps := _hearing():
                taps.tell(event, self, learners_line(), is_learners(sys._getframe(1).f_code))
            return result

        return method

    return wrapper


_WRAPPERS: dict[tuple[type, str], Callable[[Any], Any]] = {
    (Forward, "run"): _wrap_forward,
    (Forward, "backward"): _wrap_backward,
    (Cell, "__call__"): _wrap_call,
    (Cell, "set_train"): _noting("switched"),
    (Parameter, "set_data"): _noting("assigned"),
    (Compiled, "__call__"): _wrap_compiled,
    (TupleIterator, "__next__"): _wrap_next,
}
