"""Noticing Python that a graph would not repeat: printing, random numbers, changed variables.

While a function is traced, Python tells us of every call it makes, as it would tell a profiler.
"""

from __future__ import annotations

import builtins
import dis
import gc
import os
import sys
from collections.abc import Iterable
from itertools import pairwise
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from mslab._base import seed
from mslab._base.source import Line, for_the_learner, is_framework, is_learners, learners_line
from mslab.graph.comparable import may_change
from mslab.graph.watch import Reach, Watch

# The built-in functions of these packages give the same result for the same arguments.
_PURE = {
    *("builtins", "math", "cmath", "numpy", "itertools", "collections", "types", "re", "decimal"),
    *("_operator", "_functools", "_collections", "_abc", "_bisect", "_heapq", "_struct", "_sre"),
    *("_contextvars", "_thread", "_weakref", "_json", "_typing", "functools", "operator", "sys"),
}
# Except for these.
_IMPURE = {
    "print": "prints (ops.Print prints inside a graph)",
    "input": "asks for input",
    "breakpoint": "stops in the debugger",
    "globals": "looks up variables by name",
    "__subclasses__": "looks up classes",
    "fromfile": "reads a file",
    "tofile": "writes a file",
}
_ANY_ERROR = ("PUSH_EXC_INFO", "POP_TOP")  # what a bare `except:` compiles to
_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "__getattribute__", "attrgetter", "eval"}
_ANY_ATTRIBUTE |= {"format", "format_map"}
_STANDARD = {*vars(builtins)}
_READ_ALL_ATTRIBUTES = ("copy", "dataclasses")


class Obstacle(NamedTuple):
    """Why a function cannot be a graph: this `line` does `what`."""

    what: str
    line: Line | None
    may_pass: bool = False  # a variable changed, which often happens in a first call only


class Purity:
    """Run the function inside `with purity:`, then look at `obstacle`."""

    def __init__(self, watch: Watch) -> None:
        self.watch, self.is_on = watch, False
        self.obstacle: Obstacle | None = None
        self.changed: str | None = None  # a variable that the function changed
        self._ran: dict[CodeType, None] = {}  # the learner's code, in order
        self._all_code: set[CodeType] = set()
        self._computes_names = False
        self._argument_names: dict[int, str] = {}

    def refuse(self, what: str, line: Line | None = None, may_pass: bool = False) -> None:
        self.obstacle = self.obstacle or Obstacle(what, line or learners_line(), may_pass)

    @property
    def first_line(self) -> Line | None:
        return next((Line(code.co_filename, code.co_firstlineno) for code in self._ran), None)

    def lasting_watch(self) -> Watch:
        """What must stay as it is for the graph to stand in for the function."""
        others = [code for code in self._all_code if not is_framework(code)]
        words = None if self._computes_names else _words_in(others)
        ours = _words_in(self._all_code.difference(others))
        watch = self.watch.narrowed(Reach(self._all_code, words, ours))
        for name, thing in watch.unwatched:
            name = self._argument_names.get(id(thing), name)
            what = f"uses {name} ({type(thing).__name__}), in which a change would go unnoticed"
            self.refuse(what, self._line_with(name) or self.first_line)
        return watch

    def __enter__(self) -> None:
        self._profiler: Any = sys.getprofile()
        self._random_state = _numpy_random_state()
        self._collecting = gc.isenabled()
        gc.disable()  # a collection may run any code at all, which we would blame on the function
        self.resume()

    def resume(self) -> None:
        self.is_on = True
        sys.setprofile(self._hear)

    def pause(self) -> None:
        sys.setprofile(None)
        self.is_on = False

    def __exit__(self, *error: Any) -> None:
        self.pause()
        if self._collecting:
            gc.enable()
        if self._profiler:  # cProfile must put itself back
            getattr(self._profiler, "enable", lambda: sys.setprofile(self._profiler))()
        if _numpy_random_state() != self._random_state:
            self.refuse("draws from np.random (use the random ops)", self._line_with("random"))
        self.changed = self.watch.changed()
        if self.changed is not None:
            line = self._line_with(self.changed) or self.first_line
            self.refuse(f"changes {self.changed}", line, may_pass=True)

    def _hear(self, frame: FrameType, event: str, called: Any) -> None:
        if event == "call":
            if frame.f_code is seed.generator.__code__:
                self.refuse("makes new random weights", learners_line(frame))
            elif frame.f_code is seed.get_seed.__code__ and for_the_learner(frame.f_back):
                self.refuse("asks for the seed", learners_line(frame))
            elif frame.f_globals is vars(os) and for_the_learner(frame):
                self.refuse("asks the operating system", learners_line(frame))
            elif frame.f_globals.get("__name__") in _READ_ALL_ATTRIBUTES:
                self._computes_names |= for_the_learner(frame)
            elif frame.f_code not in self._all_code:
                self._all_code.add(frame.f_code)
                if is_learners(frame.f_code):
                    self._ran[frame.f_code] = None
                    self._look_over(frame)
        elif event == "c_call" and (what := _reaches_out(called)) and for_the_learner(frame):
            self.refuse(what, learners_line(frame))

    def _look_over(self, frame: FrameType) -> None:
        """Watch the globals and modules that a function names, before it can change them."""
        code = frame.f_code
        self._computes_names |= not _ANY_ATTRIBUTE.isdisjoint(code.co_names)
        self._argument_names |= {id(value): name for name, value in frame.f_locals.items()}
        for each, following in pairwise(dis.get_instructions(code)):
            if each.opname == "IMPORT_NAME":
                self.watch.add_variable(sys.modules, each.argval)
            elif each.opname.endswith(("_GLOBAL", "LOAD_NAME")):
                self.watch.add_variable(frame.f_globals, each.argval)
                if each.argval not in frame.f_globals and each.argval not in _STANDARD:
                    self.watch.add_variable(frame.f_builtins, each.argval)
                module = frame.f_globals.get(each.argval)
                if may_change(module):
                    for name in vars(module).keys() & code.co_names:  # such as os.environ
                        self.watch.add_variable(vars(module), name)
            elif each.opname == "MATCH_CLASS":
                self._computes_names = True
            elif each.opname == "CHECK_EXC_MATCH" or (each.opname, following.opname) == _ANY_ERROR:
                number = following.positions and following.positions.lineno
                self.refuse("catches errors", Line(code.co_filename, number or code.co_firstlineno))

    def _line_with(self, name: str) -> Line | None:
        """A line that ran and mentions `name`: one that assigns to it, if there is one."""
        mentions = [
            (not each.opname.startswith("STORE"), Line(code.co_filename, each.positions.lineno))
            for code in self._ran
            for each in dis.get_instructions(code)
            if each.positions and each.positions.lineno and isinstance(each.argval, str | tuple)
            if name in (each.argval if type(each.argval) is tuple else [each.argval])
        ]
        return min(mentions, key=lambda mention: mention[0])[1] if mentions else None


def _words_in(codes: Iterable[CodeType]) -> set[str]:
    """The names and the strings in some code. A `match` keeps its names in a tuple."""
    words = [word for code in codes for word in (*code.co_names, *code.co_consts)]
    words += [word for each in words if type(each) is tuple for word in each]
    return {"__call__", *(word for word in words if type(word) is str)}


def _numpy_random_state() -> tuple:
    state: Any = np.random.get_state()
    return (state[1].tobytes(), *state[2:])


def _reaches_out(function: Any) -> str | None:
    """What a built-in function does, if its effect or result differs from call to call."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, ModuleType):
        module = owner.__name__
    else:  # a method, which a class of the learner's may have inherited from a built-in one
        kinds = (owner if isinstance(owner, type) else type(owner)).__mro__
        module = next((k for k in kinds if function.__name__ in vars(k)), object).__module__
    if module.partition(".")[0] in _PURE:
        return _IMPURE.get(function.__name__)
    return f"calls {function.__name__}, which may act differently each time"
