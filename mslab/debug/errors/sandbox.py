"""Running the learner's code once more, and leaving no trace of it."""

from __future__ import annotations

import builtins
import dis
import functools
import io
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from queue import SimpleQueue
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np

from mslab import dispatch
from mslab._base import notices
from mslab._base.source import for_the_learner, is_own
from mslab.graph.trial import Undo, on_trial
from mslab.listeners import Listener
from mslab.nn.cell import Cell
from mslab.tensor import Tensor

_OUTSIDE = {"posix", "nt", "_io", "io", "_socket", "_sqlite3", "_posixsubprocess", "_winapi"}
_DEPTH = 3  # how far into a variable's lists and attributes a change is looked for
_MOST_ITEMS = 100  # of one list or dict that are looked into
_MOST_BYTES = 2**24  # of an array that is copied


class Abandoned(BaseException):
    """The code was about to do what cannot be undone, such as writing to a file."""


class _Guard:
    """Saves the variables that the learner's code can name, just before that code runs."""

    def __init__(self, undo: Undo) -> None:
        self.undo = undo
        self._depths: dict[int, int] = {}  # by id, which stays since `undo` holds the object

    def save(self, value: Any, depth: int = _DEPTH) -> None:
        if self._depths.get(id(value), -1) >= depth or isinstance(value, ModuleType):
            return
        if isinstance(value, np.ndarray) and (
            value.nbytes > _MOST_BYTES or not value.flags.writeable
        ):
            return
        self.undo.save(value)
        self._depths[id(value)] = depth
        if depth and isinstance(value, dict | list | tuple):
            for item in _items(value):
                self.save(item, depth - 1)
        elif depth and type(getattr(value, "__dict__", None)) is dict and not _is_tool(value):
            self.save(vars(value), 0 if isinstance(value, Tensor) else depth - 1)

    def hear(self, frame: FrameType, event: str, called: Any) -> None:
        """Python tells us of each call, as it would tell a profiler."""
        if event == "call" and is_own(frame.f_code) and frame.f_code.co_name != "<module>":
            code = frame.f_code
            if _is_out_of_reach(code):
                raise Abandoned
            self.save(frame.f_globals, 0)
            named = [frame.f_globals[name] for name in code.co_names if name in frame.f_globals]
            for value in (*frame.f_locals.values(), *named):
                if _would_move_on(value, code.co_names) and value is not frame.f_locals.get(".0"):
                    raise Abandoned
                self.save(value)
                for kind in (value, type(value)):
                    self._save_class(kind, code.co_names)
        elif event == "c_call" and _reaches_outside(called) and for_the_learner(frame, is_own):
            raise Abandoned

    def _save_class(self, kind: Any, names: tuple[str, ...]) -> None:
        """A class may keep a counter too."""
        if isinstance(kind, type) and kind.__flags__ & _HEAP_TYPE:
            for name in vars(kind).keys() & names:
                if isinstance(value := vars(kind)[name], int | float | list | dict):
                    self.undo.callback(_reset, kind, name, value)
                    self.save(value, 0)


_HEAP_TYPE = 1 << 9  # a class that was written in Python


@functools.lru_cache(maxsize=256)
def _is_out_of_reach(code: CodeType) -> bool:
    """Whether it sets a `nonlocal` variable or prints to a file, neither of which we would hear."""
    keywords = [each for names in code.co_consts if isinstance(names, tuple) for each in names]
    if "print" in code.co_names and "file" in keywords and "stderr" not in code.co_names:
        return True
    steps = dis.get_instructions(code)
    return any(each.opname == "STORE_DEREF" and each.argval in code.co_freevars for each in steps)


def _items(container: dict | list | tuple) -> list[Any]:
    return [*islice(container.values() if isinstance(container, dict) else container, _MOST_ITEMS)]


def _would_move_on(value: Any, names: tuple[str, ...], depth: int = _DEPTH) -> bool:
    """Whether code that uses `names` can reach an iterator in `value`, which nothing can rewind."""
    if isinstance(value, Iterator | SimpleQueue):
        return not isinstance(value, io.IOBase)  # what is done to a file is heard
    if not depth or isinstance(value, ModuleType):
        return False
    if isinstance(value, dict | list | tuple):
        parts = _items(value)
    else:
        attributes = getattr(value, "__dict__", {})
        parts = [attributes[name] for name in names if name in attributes]
    return any(_would_move_on(part, names, depth - 1) for part in parts)


def _reset(kind: type, name: str, value: Any) -> None:
    if vars(kind).get(name) is not value:
        setattr(kind, name, value)


def _is_tool(value: Any) -> bool:
    """Streams and their like, whose inner state other threads rely on."""
    home = type(value).__module__.partition(".")[0]
    return not isinstance(value, Cell) and home in ("ipykernel", "IPython", "logging", "threading")


def _reaches_outside(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, ModuleType):
        return owner.__name__ in _OUTSIDE or function.__name__ in ("input", "sleep")
    return type(owner).__module__ in _OUTSIDE and owner not in (sys.stdout, sys.stderr)


def _nothing(*args: Any, **kwargs: Any) -> None:
    """Stands in for stopping in the debugger."""


def _abandon(*args: Any, **kwargs: Any) -> None:
    raise Abandoned


def swap(undo: Undo, owner: Any, name: str, stand_in: Any) -> None:
    """Set an attribute for as long as a trial lasts."""
    undo.keep(owner, name)
    setattr(owner, name, stand_in)


@contextmanager
def sandbox(*listeners: Listener) -> Iterator[Undo]:
    """Run a block op by op and in silence, then undo what it did.

    That covers weights, random streams and the variables that the learner's code can name. Code
    that reaches for files, the keyboard or an iterator is ended by `Abandoned`.
    """
    with on_trial(*listeners) as undo, ExitStack() as stack:
        undo.save(notices._said)
        undo.save(dispatch.changes)
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        swap(undo, sys, "stderr", io.StringIO())
        swap(undo, builtins, "input", _abandon)
        swap(undo, sys, "breakpointhook", _nothing)
        for debugger in filter(None, map(sys.modules.get, ("pdb", "ipdb"))):
            swap(undo, debugger, "set_trace", _nothing)
        if sys.gettrace():  # a debugger must not stop at its breakpoints a second time
            stack.callback(sys.settrace, sys.gettrace())
            sys.settrace(None)
        profiler: Any = sys.getprofile()
        stack.callback(getattr(profiler, "enable", lambda: sys.setprofile(profiler)))
        sys.setprofile(_Guard(undo).hear)
        yield undo
