"""Excerpts of the learner's source, down to the expression."""

from __future__ import annotations

import ast
import functools
import linecache
from dataclasses import dataclass
from types import CodeType
from typing import NamedTuple

from mslab._base import callers
from mslab._base.source import Line

Span = tuple[int, int, int, int]  # first line, its column, last line, the column after the end


class Source:
    """A file or a notebook cell as it was when it ran."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.lines = [line.rstrip("\r\n") for line in linecache.getlines(file)]

    def __repr__(self) -> str:
        return f"Source({self.file!r})"

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def statement(self, number: int) -> int:
        """The line on which the statement around this line begins."""
        return _outline(tuple(self.lines)).statements.get(number, number)

    def block(self, number: int) -> range:
        """The lines of the outermost class or function around this line, or else its neighbours."""
        found = [block for block in _outline(tuple(self.lines)).blocks if number in block]
        return (
            found[0] if found else range(max(1, number - 12), min(len(self.lines), number + 12) + 1)
        )


class _Outline(NamedTuple):
    statements: dict[int, int]
    blocks: list[range]


@functools.lru_cache(maxsize=64)
def _outline(lines: tuple[str, ...]) -> _Outline:
    # A notebook cell may hold `%magic` and `!shell` lines, which are not Python.
    python = ["" if line.startswith(("%", "!")) else line for line in lines]
    try:
        tree = ast.parse("\n".join(python))
    except (SyntaxError, ValueError):
        return _Outline({}, [])
    statements: dict[int, int] = {}
    classes, functions = [], []
    for node in ast.walk(tree):  # outer ones come first, so that inner ones overwrite them
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            span = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            statements.update(dict.fromkeys(span, node.lineno))
            if isinstance(node, ast.ClassDef):
                classes.append(span)
            elif isinstance(node, ast.FunctionDef):
                functions.append(span)
    return _Outline(statements, classes + functions)


@dataclass(frozen=True)
class Excerpt:
    """An expression in a source, or a whole line."""

    source: Source
    span: Span

    @classmethod
    def of_line(cls, source: Source, number: int) -> Excerpt:
        text = source.line(number)
        return cls(source, (number, len(text) - len(text.lstrip()), number, len(text.rstrip())))

    @classmethod
    def of_instruction(cls, source: Source, code: CodeType, offset: int, line: int) -> Excerpt:
        """The expression that the bytecode at `offset` computes."""
        return cls.of_span(source, callers.span_at(code, offset), line)

    @classmethod
    def of_span(cls, source: Source, span: callers.Span, line: int) -> Excerpt:
        """`line` stands in for a span that Python does not know."""
        _, first, last, start, end = span
        if first is None or last is None or start is None or end is None:
            return cls.of_line(source, line)

        def column(number: int, count: int) -> int:  # Python counts bytes, and we count characters
            return len(source.line(number).encode()[:count].decode(errors="ignore"))

        return cls(source, (first, column(first, start), last, column(last, end)))

    @property
    def line(self) -> Line:
        return Line(self.source.file, self.span[0])

    @property
    def text(self) -> str:
        """The expression itself, on one line."""
        first, start, last, end = self.span
        lines = [self.source.line(number) for number in range(first, last + 1)]
        lines[-1] = lines[-1][:end]
        lines[0] = lines[0][start:]
        return " ".join(line.strip() for line in lines)

    def __str__(self) -> str:
        return str(self.line)
