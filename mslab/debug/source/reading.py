"""Reading the learner's source: the call at a place, its arguments, and where a name was set."""

from __future__ import annotations

import ast
import inspect
import linecache
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple

from mslab._base.source import Line, Span, cell_name
from mslab.debug.source.places import Place, Source

_FUNCTIONS = (ast.FunctionDef, ast.Lambda)


class Code(NamedTuple):
    """A piece of source as a syntax tree. Each node knows its `parent`."""

    file: str
    node: Any

    def part(self, node: Any) -> Code:
        return Code(self.file, node)

    @property
    def parent(self) -> Code:
        return self.part(self.node.parent)

    @property
    def callee(self) -> Code:
        """`x.reshape` in `x.reshape(2, 3)`."""
        return self.part(self.node.func)

    @property
    def args(self) -> list[Code]:
        """The arguments of a call that have no keyword."""
        return [self.part(each) for each in self.node.args]

    @property
    def owner(self) -> Code:
        """`x` in `x.shape`, `x[0]` or `x.reshape(2, 3)`."""
        return self.part(getattr(self.node, "func", self.node).value)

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
    def scopes(self) -> Iterator[Code]:
        """The functions around this, innermost first, and then the module."""
        node = self.node
        while node := getattr(node, "parent", None):
            if isinstance(node, (*_FUNCTIONS, ast.Module)):
                yield self.part(node)

    @property
    def scope(self) -> Code:
        return next(self.scopes)

    def replaced(self, new: str) -> str | None:
        """Its line with `new` in its place. None if it is spread over several lines."""
        text, start, end = self.place[2:5]
        return text[:start] + new + text[end:] if end else None

    def walk(self, kind: Any) -> Iterator[Code]:
        """The nodes of a kind in here, outer ones first."""
        return (self.part(node) for node in ast.walk(self.node) if isinstance(node, kind))

    def find(self, kind: Any) -> Iterator[Code]:
        """The same, in the order in which they end."""
        return iter(sorted(self.walk(kind), key=lambda each: _end(each.node)))


def _end(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def module(file: str) -> Code:
    return Code(file, Source.of(file).tree)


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


def calls_on(line: Line | None) -> list[Code]:
    """The calls whose name stands on a line, in the order in which they end."""
    calls = module(line.file).find(ast.Call) if line else ()
    return [each for each in calls if line and each.node.func.end_lineno == line.number]


def called_name(call: Code) -> str:
    """`Dense` for `nn.Dense(...)`."""
    function = getattr(call.node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def argument(call: Code, name: str, parameters: Sequence[str]) -> Code | None:
    """What a call passes for one of `parameters`, by keyword or by position."""
    return argument_at(call, name, parameters.index(name) if name in parameters else None)


def argument_at(call: Code, name: str, position: int | None) -> Code | None:
    """The same for a parameter whose position is known. None: it has none."""
    given = {each.arg: each.value for each in call.node.keywords}
    plain = dict(enumerate(takewhile(lambda each: type(each) is not ast.Starred, call.node.args)))
    node = given.get(name) or (None if position is None else plain.get(position))
    return node and call.part(node)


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


def stores(within: Code, name: str) -> list[Code]:
    """The targets in here that set a variable, or an attribute such as `self.size`."""
    found = within.find(ast.Name | ast.Attribute)
    return [x for x in found if isinstance(x.node.ctx, ast.Store) and ast.unparse(x.node) == name]


def _own_stores(scope: Code, name: str) -> list[Code]:
    return [each for each in stores(scope, name) if each.scope == scope]


def binding(use: Code) -> Code | None:
    """The target that last set a variable, or an attribute such as `self.size`, before this use."""
    name, (inner, *outer) = ast.unparse(use.node), use.scopes
    start = use.node.lineno, use.node.col_offset
    found = [each for each in _own_stores(inner, name) if _end(source_of(each).node) < start]
    if not found and name.startswith("self."):
        owner = getattr(inner.node, "parent", None)
        found = stores(use.part(owner), name) if isinstance(owner, ast.ClassDef) else []
    elif not found and name not in parameters_of(inner):
        for scope in chain(
            outer, map(module, other_cells(use.file) if cell_name(use.file) else ())
        ):
            if (found := _own_stores(scope, name)) or name in parameters_of(scope):
                break
    return found[-1] if found else None


def other_cells(file: str) -> list[str]:
    """A notebook's cells share their variables. The one that ran last comes first."""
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
    found = _own_stores(scope, name)
    if len(found) < 2 and name not in parameters_of(scope):
        return False
    for choice in scope.find(ast.If | ast.Try | ast.ExceptHandler | ast.match_case):
        for branch in (choice.node.body, getattr(choice.node, "orelse", [])):
            inside = [node for statement in branch for node in ast.walk(statement)]
            if target.node in inside and use.node not in inside:
                return not all(each.node in inside for each in found) or len(found) < 2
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
