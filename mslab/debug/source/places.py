"""A source file or a notebook cell, and two ways to point into it."""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import executing

from mslab._base.source import Line, Span, cell_name
from mslab._base.translation import tr


class Source(executing.Source):
    """A file or a notebook cell as it was when it ran. Each node of `tree` knows its `parent`."""

    tree: Any

    def __init__(self, file: str, lines: Sequence[str]) -> None:
        super().__init__(file, lines)
        if self.tree is None:  # a notebook cell may hold `%magic` and `!shell` lines
            super().__init__(file, ["\n" if x.startswith(("%", "!")) else x for x in lines])
        self.file, self.tree = file, self.tree or ast.parse("")
        self.lines = [line.rstrip("\r\n") for line in lines]

    @staticmethod
    def of(file: str) -> Source:
        """Unlike `for_filename`, this does not look whether the file was edited since."""
        return _source(file, tuple(linecache.getlines(file)))

    def __repr__(self) -> str:
        return f"Source({self.file!r})"

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def statement(self, number: int) -> int:
        """The line on which the statement around this line begins. An `except` is its own."""
        around: set[Any] = self.statements_at_line(number)
        return max((x.lineno for x in around if not isinstance(x, ast.Try)), default=number)

    def block(self, number: int) -> range:
        """The lines of the outermost class or function around this line, or else its neighbours."""
        near = range(max(1, number - 12), min(len(self.lines), number + 12) + 1)
        return next((block for block in self._blocks if number in block), near)

    @functools.cached_property
    def _blocks(self) -> list[range]:
        nodes = list(ast.walk(self.tree))  # outer ones come first
        kinds = ast.ClassDef, ast.FunctionDef
        found: list[Any] = [each for kind in kinds for each in nodes if type(each) is kind]
        return [range(each.lineno, each.end_lineno + 1) for each in found]

    def excerpt(self, span: Span) -> Excerpt:
        """The expression at a span, or its whole line if Python does not know the columns."""
        _, first, last, start, end = span
        if last is None or start is None or end is None:
            return self.whole_line(first)
        return Excerpt(self, (first, self._column(first, start), last, self._column(last, end)))

    def whole_line(self, number: int) -> Excerpt:
        text = self.line(number)
        return Excerpt(self, (number, len(text) - len(text.lstrip()), number, len(text.rstrip())))

    def _column(self, number: int, count: int) -> int:
        """Python counts bytes, and we count characters."""
        return len(self.line(number).encode()[:count].decode(errors="ignore"))


_source = functools.lru_cache(maxsize=64)(Source)


@dataclass(frozen=True)
class Excerpt:
    """An expression with the source around it, as a step of a recording keeps it."""

    source: Source
    span: tuple[int, int, int, int]  # first line, its column, last line, the column after the end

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


class Place(NamedTuple):
    """One line as a report quotes it, in which `text[start:end]` is the part that matters."""

    file: str
    line: int
    text: str
    start: int = 0
    end: int = 0
    function: str = ""

    @classmethod
    def of(cls, where: Span | Line, function: str = "") -> Place:
        span = Span(*where)
        source, start, end = Source.of(span.file), 0, 0
        if span.start is not None and span.end_line == span.line:
            _, start, _, end = source.excerpt(span).span
        return cls(span.file, span.line, source.line(span.line).rstrip(), start, end, function)

    def __str__(self) -> str:
        cell = cell_name(self.file)
        if cell:
            return tr("{cell}, line {line}", cell=cell, line=self.line)
        return tr('File "{file}", line {line}', file=self.file, line=self.line)
