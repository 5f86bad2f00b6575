"""A function that runs as a graph whenever that gives what the function itself would give."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from mslab import context
from mslab._base.files import atomic_write
from mslab._base.notices import say_once
from mslab._base.source import learners_line
from mslab.graph.capture import Capture, capture, is_input, is_sequence, map_all
from mslab.graph.comparable import PLAIN
from mslab.graph.ir import Graph, Value
from mslab.graph.plan import Plan, optimise
from mslab.graph.purity import Obstacle
from mslab.listeners import active, listening_for, ops_are_needed
from mslab.ops.gradient import Derivative
from mslab.tensor import wrap

Inputs = dict[int, np.ndarray]  # by the id of their tensor

_MOST_VERSIONS = 8  # kept for one function; each has its own buffers
_MOST_DEBT = 16  # traces that have not yet paid for themselves
_RUNS_TO_PAY = 8

# Inside a function that could not become a graph, its parts run op by op as well.
_op_by_op = ContextVar("op_by_op", default=False)


class Version:
    """The graph for one kind of input and one state of the Python around it."""

    def __init__(self, signature: tuple, traced: Capture) -> None:
        self.signature, self.trace = signature, traced
        self.reports = bool(listening_for("differentiated"))  # it holds those listeners' ops

    @functools.cached_property
    def stages(self) -> dict[str, Graph]:
        return optimise(self.trace.graph)

    @functools.cached_property
    def plan(self) -> Plan:
        """Made at the second call, as many functions are called only once."""
        with _compiling():
            return Plan([*self.stages.values()][-1])

    def run(self, inputs: Inputs) -> Any:
        outputs = iter(self.plan.run(inputs.values()))
        made = map_all(lambda x: wrap(next(outputs)) if type(x) is Value else x, self.trace.result)
        for parameter, array in zip(self.trace.replaced, outputs, strict=True):
            parameter.set_data(wrap(array))
        return made


class Compiled:
    _mslab_parts = ("function",)

    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        self.function, self.name = function, name or getattr(function, "__name__", "function")
        self.versions: list[Version] = []  # the one used last comes first
        self.obstacle: Obstacle | None = None
        self._debt, self._changing_traces = 0.0, 0
        self._recent: deque[tuple] = deque(maxlen=_MOST_DEBT)  # signatures without a graph

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        listeners = active.get()
        if (listeners and ops_are_needed()) or _op_by_op.get():
            return self.function(*args, **kwargs)
        if listeners and listening_for("differentiated"):
            self.versions = [each for each in self.versions if each.reports]
        inputs: Inputs = {}
        signature = _signature((args, kwargs) if kwargs else args, inputs), bool(kwargs)
        for version in self.versions:
            if version.signature == signature and version.trace.watch.holds():
                break
        else:
            return self._first_call(signature, args, kwargs)
        self._debt = max(0, self._debt - 1 / _RUNS_TO_PAY)
        if version is not self.versions[0]:
            self._put_first(version)
        return self._run(version, inputs, args, kwargs)

    def unattended(self) -> Callable[..., Any]:
        """For a loop that runs none of the learner's code between the calls.

        Nothing can then change, so a graph that has just run needs no check to run again.
        """
        trusted: Version | None = None

        def call(*args: Any) -> Any:
            nonlocal trusted
            inputs: Inputs = {}
            signature = _signature(args, inputs), False
            if trusted and trusted.signature == signature:
                return self._run(trusted, inputs, args, {})
            output, last = self(*args), self.versions[:1]
            fits = last and not last[0].trace.obstacle and last[0].trace.watch.holds()
            trusted = last[0] if fits else None
            return output

        return call

    def _run(self, version: Version, inputs: Inputs, args: tuple, kwargs: dict[str, Any]) -> Any:
        if not version.trace.obstacle and version.plan.lock.acquire(blocking=False):
            try:
                version.plan.follow_state()
                if not version.plan.would_change(inputs.values()):
                    return version.run(inputs)
            finally:
                version.plan.lock.release()
        return self._plainly(args, kwargs)

    def _plainly(self, args: tuple, kwargs: dict[str, Any]) -> Any:
        token = _op_by_op.set(True)
        try:
            return self.function(*args, **kwargs)
        finally:
            _op_by_op.reset(token)

    def _first_call(self, signature: tuple, args: tuple, kwargs: dict[str, Any]) -> Any:
        is_passing = self._may_not_recur(signature)
        if self._changing_traces > 1 or (is_passing and len(self._recent) < _MOST_DEBT):
            return self._plainly(args, kwargs)
        if is_passing or self._debt >= _MOST_DEBT:
            changed = self.versions and self.versions[0].trace.watch.changed()
            what = (
                f"calls it with a new value of {changed}"
                if changed
                else "calls it with new shapes or numbers"
            )
            self._explain(Obstacle(f"{what} too often", learners_line()))
            return self._plainly(args, kwargs)
        self._debt += 1
        with _compiling():
            output, traced = capture(self.function, args, kwargs)
        changing = traced.watch.changed() is not None
        self._changing_traces = self._changing_traces + 1 if changing else 0
        if traced.obstacle and (not traced.obstacle.may_pass or self._changing_traces > 1):
            self._explain(traced.obstacle)
        if not changing:
            self._put_first(Version(signature, traced))
        if context.settings["save_graphs"] and not traced.obstacle:
            _save(self.name, self.versions[0].stages)
        return output

    def _may_not_recur(self, signature: tuple) -> bool:
        """In generating text, each call has a new length. After two, a shape must come twice."""
        known = [*self._recent, *[version.signature for version in self.versions]]
        self._recent.append(signature)
        return self._debt > 1 and signature not in known

    def _put_first(self, version: Version) -> None:
        others = [each for each in self.versions if each is not version]
        self.versions = [version, *others][:_MOST_VERSIONS]

    def _explain(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle
        say_once(f"Graph mode runs this code op by op, as PyNative mode does. {_because(obstacle)}")


@contextmanager
def _compiling() -> Iterator[None]:
    listeners = active.get()
    for listener in listeners:
        listener.compiling(True)
    try:
        yield
    finally:
        for listener in listeners:
            listener.compiling(False)


def _because(obstacle: Obstacle) -> str:
    line = obstacle.line
    return f"This line {obstacle.what}:\n  {line}:  {line.text}" if line else f"It {obstacle.what}."


def _signature(value: Any, inputs: Inputs) -> Any:
    """What a graph depends on in its arguments. The tensors' arrays are added to `inputs`."""
    if is_input(value):
        if id(value) in inputs:  # the same tensor again, which `is` can tell
            return list(inputs).index(id(value)), "again"
        inputs[id(value)] = value._data
        return value._data.shape, value._data.dtype
    if is_sequence(value):
        return type(value), *[_signature(item, inputs) for item in value]
    if type(value) in (dict, OrderedDict):
        return type(value), *[_signature(pair, inputs) for pair in value.items()]
    # Any other object is watched, which also keeps its id from being used again.
    return (type(value), repr(value)) if isinstance(value, PLAIN) else id(value)


_saved = itertools.count(1)


def _save(name: str, graphs: dict[str, Graph]) -> None:
    folder = Path(context.settings["save_graphs_path"])
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"\W+", "_", f"{os.getpid()}_{next(_saved)}_{name}")
    for number, (stage, graph) in enumerate(graphs.items()):
        with atomic_write(folder / f"{stem}_{number}_{stage.replace(' ', '_')}.ir") as file:
            file.write(f"{graph}\n".encode())


Derivative.compiler = Compiled

# They tune MindSpore's own compiler, and change no result.
_TUNING = [
    "capture_mode",
    "jit_level",
    "dynamic",
    "fullgraph",
    "backend",
    "mode",
    "input_signature",
    "hash_args",
    "jit_config",
    "compile_once",
]


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Run one function as a graph, in either mode. Use it as a decorator: `@jit` or `@jit()`.

    Put it on the whole training step. While a gradient of the function is being taken from
    outside, autograd needs to hear each op, so the function then runs as written.

    >>> @mindspore.jit
    ... def double(x):
    ...     return x + x
    >>> print(double(Tensor([1.0, 2.0])))
    [2. 4.]
    """
    function = options.pop("fn", function)
    if unknown := options.keys() - {*_TUNING}:
        raise TypeError(f"jit has no option {min(unknown)!r}. It accepts {', '.join(_TUNING)}.")
    if function is None:
        return jit
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"jit takes a function, a method or a Cell object, but got {function!r}.")
    compiled = Compiled(function)

    @functools.wraps(function, updated=())
    def run(*args: Any, **kwargs: Any) -> Any:
        return compiled(*args, **kwargs)

    run._mslab_compiled = compiled  # type: ignore[attr-defined]
    return run


def stages(target: Any) -> dict[str, Graph]:
    """The graph that a Cell, a `jit` function or a gradient function ran last, pass by pass.

    The keys are "traced" and then the name of each pass. Print a value to see that graph.

    >>> square = mindspore.jit(lambda x: x * x)
    >>> y = square(Tensor(3.0))
    >>> [node.op.name for node in mindspore.graph.stages(square)["traced"].nodes]
    ['Mul']
    """
    compiled = getattr(target, "_mslab_compiled", None)
    compiled = compiled or getattr(getattr(target, "construct", None), "_mslab_compiled", None)
    if compiled and compiled.versions and not compiled.versions[0].trace.obstacle:
        return dict(compiled.versions[0].stages)
    if compiled and compiled.obstacle:
        raise ValueError(f"This runs op by op, not as a graph. {_because(compiled.obstacle)}")
    raise ValueError(
        "There is no graph yet. Call it once, after set_context(mode=GRAPH_MODE) or with @jit. "
        "A cell that is called by another one is part of the outer cell's graph."
    )
