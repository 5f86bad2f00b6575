"""Following the learner's Python, so that each event lands inside the call that caused it."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import numpy as np

from mslab._base.source import is_learners, is_own, span_at
from mslab._base.translation import tr
from mslab.debug.source.places import Source
from mslab.debug.stepper.recording import Event, RecordedTensor
from mslab.nn.cell import Cell
from mslab.tensor import Tensor

_COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")
_MOST_ITEMS = 8  # of a list of tensors among the variables
_MOST_PLAIN_LINES = 5000  # a long Python loop must not bury the ops


@dataclass
class _Running:
    """A Python frame, and the event that takes in whatever happens while it runs."""

    frame: FrameType
    event: Event
    learners: bool = False
    statement: int = 0  # the line on which its current statement begins
    idle_line: Event | None = None  # stands for that statement until it runs an op


class Follower:
    """Builds the tree of events. Python's own stack says which calls are still running."""

    def __init__(self, values_in: Callable[[Any], list[RecordedTensor]]) -> None:
        self.values_in = values_in
        self.running: list[_Running] = []
        self.plain_lines = 0
        self.computing = False  # an op is running, and whatever it calls is not the learner's
        self._sources: dict[str, Source] = {}
        self._own_files: set[str] = set()

    @contextmanager
    def following(self, frame: FrameType, event: Event) -> Iterator[None]:
        """Within this block, what `frame` calls happens inside `event`."""
        self.running, self.computing = [_Running(frame, event)], False
        free = sys.gettrace() is None  # a debugger keeps its trace: we then miss lines without ops
        if free:
            sys.settrace(self._on_call)
        try:
            yield
        finally:
            if sys.gettrace() == self._on_call:
                sys.settrace(None)

    def add(self, event: Event, frame: FrameType) -> None:
        """Put an event where it belongs, given the frame in which it happens."""
        above = self._catch_up(frame)
        top = self.running[-1]
        if event.kind == "op" and top.learners and above:
            # One call of the framework may run many ops, which then stay together.
            self._begin(_Running(above[0], Event("function", above[0].f_code.co_name)))
        self._attach(event)

    def begin(self, event: Event, frame: FrameType) -> None:
        """Add an event that lasts as long as `frame` runs."""
        self._catch_up(frame)
        self._begin(_Running(frame, event))

    def restart(self, event: Event) -> None:
        """From now on, what the outermost frame calls happens inside `event`."""
        self.running = [_Running(self.running[0].frame, event)]

    def within_learners_code(self, frame: FrameType) -> bool:
        self._catch_up(frame)
        return any(each.learners for each in self.running)

    def source(self, file: str) -> Source:
        if file not in self._sources:
            self._sources[file] = Source.of(file)
        return self._sources[file]

    def is_own(self, code: CodeType) -> bool:
        """Installed or generated code counts only if it defines a network: `print` runs some."""
        if not is_learners(code):
            return False
        if code.co_name in ("construct", "bprop"):
            self._own_files.add(code.co_filename)
        foreign = not is_own(code) or code.co_filename == "<string>"
        return not foreign or code.co_filename in self._own_files

    def blame(self, error: Exception) -> Event:
        """Mark the calls that an exception ended, and give the innermost event."""
        traces = {}
        trace = error.__traceback__
        while trace:
            traces[trace.tb_frame], trace = trace, trace.tb_next
        self.running = self.running[:1] + [r for r in self.running[1:] if r.frame in traces]
        frames = list(traces)
        top = self.running[-1]
        later = frames[frames.index(top.frame) + 1 :] if top.frame in traces else []
        own = [top.frame] * top.learners + [f for f in later if self.is_own(f.f_code)]
        event = top.event
        if own:
            frame, last = own[-1], traces[own[-1]]
            event = Event("line", "this line")
            self._attach(event)
            source = self.source(frame.f_code.co_filename)
            event.place = source.excerpt(span_at(frame.f_code, last.tb_lasti))
            event.variables = self._variables(frame)
        elif event.children and event.children[-1].failed:
            event = event.children[-1]
        for each in (*event.ancestors(), event):
            each.failed = True
        return event

    def _catch_up(self, frame: FrameType | None) -> list[FrameType]:
        """Drop the calls that ended and add the learner's new ones. Gives the frames above them."""
        known = {each.frame: depth for depth, each in enumerate(self.running)}
        above: list[FrameType] = []
        while frame is not None and frame not in known:
            above.insert(0, frame)
            frame = frame.f_back
        del self.running[(known[frame] if frame else 0) + 1 :]
        for each in list(above):
            if self.is_own(each.f_code):
                self._enter_function(each)
                above = above[above.index(each) + 1 :]
        return above

    def _enter_function(self, frame: FrameType) -> None:
        top, name = self.running[-1], frame.f_code.co_name
        if top.learners and name not in _COMPREHENSIONS:
            inputs = self.values_in(_arguments(frame))
            event = Event("function", name, inputs=inputs, learners=True)
            self._begin(_Running(frame, event, learners=True))
        else:  # `construct` is the inside of its cell, and a comprehension is part of its line
            self._drop_idle_line()
            top.event.learners = True
            self.running.append(_Running(frame, top.event, learners=True))

    def _begin(self, running: _Running) -> None:
        self._attach(running.event)
        self.running.append(running)

    def _attach(self, event: Event) -> None:
        self._drop_idle_line()
        top = self.running[-1]
        event.parent, event.path = top.event, event.path or top.event.path
        top.event.children.append(event)
        if top.learners:
            frame, code = top.frame, top.frame.f_code
            source = self.source(code.co_filename)
            event.place = source.excerpt(span_at(code, frame.f_lasti))
            event.variables = self._variables(frame)
        else:
            event.place, event.variables = top.event.place, top.event.variables

    def _drop_idle_line(self) -> None:
        top = self.running[-1]
        if top.idle_line and top.event.children[-1] is top.idle_line:
            top.event.children.pop()
            self.plain_lines -= 1
        top.idle_line = None

    def _variables(self, frame: FrameType) -> dict[str, RecordedTensor | str]:
        inner = frame.f_code.co_name in _COMPREHENSIONS and frame.f_back
        found = self._variables(inner) if inner else {}
        for name, value in frame.f_locals.items():
            if name == "self" or not name.isidentifier() or name.startswith("__"):
                continue
            items = {name: value}
            if isinstance(value, tuple | list | dict) and len(value) <= _MOST_ITEMS:
                pairs = value.items() if isinstance(value, dict) else enumerate(value)
                parts = {f"{name}[{key!r}]": item for key, item in pairs}
                items = parts if any(isinstance(x, Tensor) for x in parts.values()) else items
            for label, item in items.items():
                found[label] = self.values_in(item)[0] if isinstance(item, Tensor) else _brief(item)
        return found

    # Python's trace hook adds the lines that run no op, such as `if` and `for`.

    def _on_call(self, frame: FrameType, what: str, _: Any) -> Any:
        code = frame.f_code
        if (
            self.computing
            or code.co_name in (*_COMPREHENSIONS, "<module>")
            or not self.is_own(code)
        ):
            return None
        self._catch_up(frame)
        return self._on_line

    def _on_line(self, frame: FrameType, what: str, result: Any) -> Any:
        running = next((each for each in self.running if each.frame is frame), None)
        if running is None:
            return None
        self.computing = False  # also if the op raised, and the learner caught that
        if what == "return" and running.event.kind == "function":
            running.event.outputs = self.values_in(result)
        if what == "line" and self.plain_lines < _MOST_PLAIN_LINES:
            source = self.source(frame.f_code.co_filename)
            statement = source.statement(frame.f_lineno)
            if statement != running.statement:
                self._catch_up(frame)
                running.statement, running.idle_line = statement, None
                line = Event("line", "this line")
                self._attach(line)
                line.place, running.idle_line = source.whole_line(statement), line
                self.plain_lines += 1
        return self._on_line


def _arguments(frame: FrameType) -> list[Any]:
    return [value for name, value in frame.f_locals.items() if name not in frame.f_code.co_freevars]


class _Brief(reprlib.Repr):
    """Short texts that never run the learner's own `__repr__`, which could do anything."""

    def repr_instance(self, x: Any, level: int) -> str:
        if isinstance(x, Tensor | np.ndarray):
            return f"{type(x).__name__}{x.shape}"
        if isinstance(x, float | complex | bool | np.generic | range | slice | None):
            return str(x)
        return (
            tr("a {kind} cell", kind=type(x).__name__)
            if isinstance(x, Cell)
            else tr("a {kind}", kind=type(x).__name__)
        )


_brief = _Brief().repr
