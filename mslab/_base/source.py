"""Finding the learner's own line among the frames of a call."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Callable
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from mslab._base.translation import tr

_FRAMEWORK = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NUMPY = os.path.dirname(np.__file__) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")


class Line(NamedTuple):
    """A line of a source file or a notebook cell."""

    file: str
    number: int

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).strip()

    def __str__(self) -> str:
        if cell := cell_name(self.file):  # its file's name is a number that means nothing
            return tr("{cell}, line {line}", cell=cell, line=self.number)
        return f"{os.path.basename(self.file)}:{self.number}"


class Span(NamedTuple):
    """Where an expression stands in a file. Columns count bytes, and are None if unknown."""

    file: str
    line: int
    end_line: int | None = None
    start: int | None = None
    end: int | None = None


def span_at(code: CodeType, offset: int) -> Span:
    """The expression behind the instruction at `offset`."""
    line, *rest = next(islice(code.co_positions(), max(offset, 0) // 2, None))
    return Span(code.co_filename, line or code.co_firstlineno, *rest)


def shell() -> Any:
    """The running IPython, if there is one."""
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def cell_name(file: str) -> str | None:
    """`Cell In[3]`, if this file is a notebook cell."""
    name = shell() and shell().compile.format_code_name(file)
    return " ".join(name) if name else None


def is_framework(code: CodeType) -> bool:
    return code.co_filename.startswith(_FRAMEWORK)


def is_learners(code: CodeType) -> bool:
    """Whether this code belongs to neither mslab, NumPy nor Python itself."""
    file = code.co_filename
    if file.startswith((_FRAMEWORK, _NUMPY, "<frozen ")):
        return False
    if file == "<string>" and code.co_name.startswith("__"):  # a method that `dataclass` wrote
        return False
    return not file.startswith(_STANDARD_LIBRARY) or "-packages" in file


def is_own(code: CodeType) -> bool:
    """Whether the learner wrote this code, and not the makers of an installed package."""
    return is_learners(code) and not _INSTALLED.search(code.co_filename)


def for_the_learner(
    frame: FrameType | None, theirs: Callable[[CodeType], bool] = is_learners
) -> bool:
    """Whether code that is `theirs` asked for this call, rather than mslab or an import."""
    while frame and not theirs(frame.f_code):
        if is_framework(frame.f_code) or frame.f_code.co_filename.startswith("<frozen importlib"):
            return False
        frame = frame.f_back
    return True


def learners_line(frame: FrameType | None = None) -> Line | None:
    """The innermost line of the learner's code that led to this call."""
    frame = frame or sys._getframe(1)
    while frame is not None and not is_learners(frame.f_code):
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno) if frame else None


def learners_calls(most: int = 8) -> tuple[Span, ...]:
    """The learner's calls that led here, innermost first, up to their script or notebook cell."""
    calls: list[Span] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and len(calls) < most:
        if is_learners(frame.f_code):
            calls.append(span_at(frame.f_code, frame.f_lasti))
            if frame.f_code.co_name == "<module>":
                break
        frame = frame.f_back
    return tuple(calls)
