"""Reading the learner's source: the call at a place, its arguments, and where a name was set."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, NamedTuple

from mslab._base.callers import Span
from mslab._base.source import Line, cell_name, is_learners

_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)


class Place(NamedTuple):
    """A line of source, in which `text[start:end]` is the part that matters."""

    file: str
    line: int
    text: str
    start: int = 0
    end: int = 0
    function: str = ""

    @classmethod
    def of(cls, where: Span | Line, function: str = "") -> Place:
        if isinstance(where, Line):
            where = Span(where.file, where.number, None, None, None)
        text = linecache.getline(where.file, where.line or 0).rstrip()
        start = end = 0
        if where.start is not None and where.end_line == where.line:
            start, end = (len(text.encode()[:n].decode(errors="ignore")) for n in where[3:])
        return cls(where.file, where.line or 0, text, start, end, function)

    def __str__(self) -> str:
        cell = cell_name(self.file)
        return f"{cell}, line {self.line}" if cell else f'File "{self.file}", line {self.line}'


def is_own(code: CodeType) -> bool:
    """Whether the learner wrote this code, and not the makers of an installed package."""
    return is_learners(code) and not _INSTALLED.search(code.co_filename)


class Code(NamedTuple):
    """A piece of source as a syntax tree. Each node knows its `parent`."""

    file: str
    node: Any

    def part(self, node: Any) -> Code:
        return Code(self.file, node)

    @property
    def place(self) -> Place:
        n = self.node
        return Place.of(Span(self.file, n.lineno, n.end_lineno, n.col_offset, n.end_col_offset))

    @property
    def text(self) -> str:
        place = self.place
        return place.text[place.start : place.end] or ast.unparse(self.node)

    @property
    def operand(self) -> str:
        """The text, in brackets if `.method()` or `[index]` would bind to only a part of it."""
        tight = isinstance(self.node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        return self.text if tight else f"({self.text})"

    @property
    def scope(self) -> Code:
        """The function or module that this is part of."""
        node = self.node.parent
        while not isinstance(node, (*_FUNCTIONS, ast.Module)):
            node = node.parent
        return self.part(node)

    def replaced(self, new: str) -> str | None:
        """Its line with `new` in its place. None if it is spread over several lines."""
        text, start, end = self.place[2:5]
        return text[:start] + new + text[end:] if end else None

    def find(self, kind: Any) -> Iterator[Code]:
        """The nodes of a kind in here, in the order in which they end."""
        nodes = [node for node in ast.walk(self.node) if isinstance(node, kind)]
        return map(self.part, sorted(nodes, key=_end))


def _end(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


@functools.lru_cache(maxsize=32)
def _parse(source: str) -> ast.AST:
    try:
        tree: Any = ast.parse(source)
    except (SyntaxError, ValueError):
        tree = ast.parse("")
    for node in ast.walk(tree):
        for child in ast.iter_child_nodes(node):
            child.parent = node  # type: ignore[attr-defined]
    return tree


def module(file: str) -> Code:
    return Code(file, _parse("".join(linecache.getlines(file))))


def code_at(span: Span | None, kind: Any = ast.Call) -> Code | None:
    """The expression at a span. It is known by its end, as Python moves a method call's start."""
    if span is None:
        return None
    found = module(span.file).find(kind)
    return next((each for each in found if _end(each.node) == (span.end_line, span.end)), None)


def definition(function: Any) -> Code | None:
    """The `def` of a function, or of its code."""
    code = function if isinstance(function, CodeType) else None
    code = code or getattr(inspect.unwrap(function), "__code__", None)
    for each in module(code.co_filename).find(ast.FunctionDef) if code else ():
        first = min(node.lineno for node in (each.node, *each.node.decorator_list))
        if code and first == code.co_firstlineno:
            return each
    return None


def called_name(call: Code) -> str:
    """`Dense` for `nn.Dense(...)`."""
    function = getattr(call.node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def argument(call: Code, name: str, parameters: Sequence[str]) -> Code | None:
    """What a call passes for one of `parameters`, by keyword or by position."""
    for keyword in call.node.keywords:
        if keyword.arg == name:
            return call.part(keyword.value)
    for parameter, node in zip(parameters, call.node.args, strict=False):
        if isinstance(node, ast.Starred):
            break
        if parameter == name:
            return call.part(node)
    return None


def parameters_of(function: Code) -> list[str]:
    """The parameters of a `def` that a caller fills."""
    if not isinstance(function.node, _FUNCTIONS):
        return []
    given = function.node.args
    names = [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def default_of(function: Code, name: str) -> Code | None:
    given = function.node.args
    pairs = [*zip(given.args[::-1], given.defaults[::-1], strict=False)]
    pairs += zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return next((function.part(value) for arg, value in pairs if value and arg.arg == name), None)


def binding(use: Code) -> Code | None:
    """The target that last set a variable, or an attribute such as `self.size`, before this use."""
    name, scope = ast.unparse(use.node), use.scope

    def stores(within: Code) -> list[Code]:
        found = within.find(ast.Name | ast.Attribute)
        stored = [each for each in found if isinstance(each.node.ctx, ast.Store)]
        return [each for each in stored if ast.unparse(each.node) == name]

    def is_done(target: Code) -> bool:
        return _end(source_of(target).node) < (use.node.lineno, use.node.col_offset)

    found = [each for each in stores(scope) if each.scope == scope and is_done(each)]
    if found or name in parameters_of(scope):
        return found[-1] if found else None
    for file in (use.file, *_other_cells(use.file)):
        whole = module(file)
        if name.startswith("self."):
            classes = [each for each in whole.find(ast.ClassDef) if scope.node in each.node.body]
            found = [target for each in classes for target in stores(each)]
        elif whole != scope:
            found = [each for each in stores(whole) if each.scope == whole]
        if found:
            return found[-1]
    return None


def _other_cells(file: str) -> list[str]:
    """A notebook's cells share their variables. The one that ran last comes first."""
    if not cell_name(file):
        return []
    names = {each: name for each in list(linecache.cache) if (name := cell_name(each))}
    return sorted(names.keys() - {file}, key=lambda each: (len(names[each]), names[each]))[::-1]


def source_of(target: Code) -> Code:
    """What an assignment or a loop takes the target's value from."""
    node = target.node
    while isinstance(node.parent, ast.Tuple | ast.List | ast.Starred):
        node = node.parent
    parent = node.parent
    return target.part(getattr(parent, "iter", None) or getattr(parent, "value", None) or node)


def assigned(use: Code) -> Code | None:
    """The expression whose value a variable holds, if a plain assignment says so."""
    if isinstance(use.node, ast.Subscript) and isinstance(use.node.slice, ast.Constant):
        table = assigned(use.part(use.node.value))
        if table and isinstance(table.node, ast.Dict):
            entries = zip(table.node.keys, table.node.values, strict=True)
            key = use.node.slice.value
            return next((table.part(v) for k, v in entries if getattr(k, "value", 0) == key), None)
    target = binding(use) if isinstance(use.node, ast.Name | ast.Attribute) else None
    if target is None or _may_have_been_passed_by(target, use):
        return None
    parent, value = target.node.parent, source_of(target)
    if isinstance(parent, ast.Assign | ast.AnnAssign):
        return value
    if isinstance(getattr(parent, "parent", None), ast.Assign):  # a, b = 1, 2
        pairs = zip(parent.elts, getattr(value.node, "elts", ()), strict=False)
        return next((value.part(right) for left, right in pairs if left is target.node), None)
    return None


def _may_have_been_passed_by(target: Code, use: Code) -> bool:
    """Whether `target` is in a branch that `use` is not in, and the name is also set elsewhere."""
    name, scope = ast.unparse(target.node), target.scope
    stores = [
        each
        for each in scope.find(ast.Name | ast.Attribute)
        if isinstance(each.node.ctx, ast.Store) and each.scope == scope
        if ast.unparse(each.node) == name
    ]
    if len(stores) < 2 and name not in parameters_of(scope):
        return False
    for choice in scope.find(ast.If | ast.Try | ast.ExceptHandler | ast.match_case):
        for branch in (choice.node.body, getattr(choice.node, "orelse", [])):
            inside = [node for statement in branch for node in ast.walk(statement)]
            if target.node in inside and use.node not in inside:
                return not all(each.node in inside for each in stores) or len(stores) < 2
    return False


def value_in(frame: FrameType, node: Any) -> Any:
    """What a name or a dotted name means in a frame, or None. No code is run to find out."""
    if isinstance(node, ast.Name):
        return frame.f_locals.get(node.id, frame.f_globals.get(node.id))
    if isinstance(node, ast.Attribute):
        owner = value_in(frame, node.value)
        with suppress(AttributeError):
            return inspect.getattr_static(owner, node.attr)
        own = getattr(owner, "__dict__", {})  # a Cell keeps these two apart
        return (own.get("_cells", {}) | own.get("_params", {})).get(node.attr)
    return None
