"""Which of the learner's calls are under way, down to the column."""

from __future__ import annotations

import sys
from itertools import islice
from types import CodeType
from typing import NamedTuple

from mslab._base.source import is_learners

_MOST = 8


class Span(NamedTuple):
    """Where an expression stands in a file. Columns count bytes, and are None if unknown."""

    file: str
    line: int | None
    end_line: int | None
    start: int | None
    end: int | None


def span_at(code: CodeType, offset: int) -> Span:
    """The expression behind the instruction at `offset`."""
    return Span(code.co_filename, *next(islice(code.co_positions(), max(offset, 0) // 2, None)))


def learners_calls(most: int = _MOST) -> tuple[Span, ...]:
    """The learner's calls that led here, innermost first, up to their script or notebook cell."""
    calls: list[Span] = []
    frame = sys._getframe(1)
    while len(calls) < most:
        if is_learners(frame.f_code):
            calls.append(span_at(frame.f_code, frame.f_lasti))
            if frame.f_code.co_name == "<module>":
                break
        if frame.f_back is None:
            break
        frame = frame.f_back
    return tuple(calls)
