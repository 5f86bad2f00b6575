"""From the line that used a value back to the line that wrote it down.

In `nn.SGD(params, rate)` the thing to change is wherever `rate` got its value. This reads the
source to find that place, and stops at the first doubt.
"""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from typing import Any

from mslab._base.source import Line, cell_name

_Function = ast.FunctionDef | ast.Lambda
# Calls that hand their first argument's values on, and methods that hand their owner's on.
_WRAPPERS = {"Tensor", "tensor", "from_numpy", "array", "asarray"}
_CONVERSIONS = {"astype", "copy", "float", "to"}


def setting(line: Line | None, callee: str, name: str, position: int | None = None) -> list[Line]:
    """The lines that lead to one argument of a call on `line`: where it is written comes first."""
    return _trail(line, callee, name, position, None, False)


def data(line: Line | None, callee: str, position: int, column: int | None = None) -> list[Line]:
    """The same for an array, which is also followed through slices and conversions.

    With `column`, the argument is a tuple or a dict of arrays.
    """
    return _trail(line, callee, "data", position, column, True)


def derivative(line: Line | None) -> list[Line]:
    """For a line that calls a gradient function: the line that made that, and then itself."""
    if line is None:
        return []
    source = _Source(line.file)
    makers = [call for call in source.calls() if _name(call) in ("grad", "value_and_grad")]
    called = [call.func for call in source.calls() if call.lineno == line.number]
    called = [source.definition(each) if isinstance(each, ast.Name) else each for each in called]
    return [*(Line(line.file, call.lineno) for call in makers if call in called), line]


def _trail(
    line: Line | None, callee: str, name: str, position: int | None, column: int | None, array: bool
) -> list[Line]:
    if line is None:
        return []
    source, numbers = _Source(line.file), [line.number]
    calls = [c for c in source.calls() if line.number in (c.lineno, c.func.end_lineno)]
    calls = [call for call in calls if _name(call) == callee] or (calls if not callee else [])
    found = (_argument(call, name, position) for call in calls)
    value = next((each for each in found if each is not None), None)
    for _ in range(12):
        if value is None:
            break
        if column is not None and isinstance(value, ast.Tuple | ast.Dict):
            items = value.elts if isinstance(value, ast.Tuple) else value.values
            value, column = items[column] if column < len(items) else None, None
            continue
        numbers.append(value.lineno)
        value = _core(value) if array else value
        value = source.definition(value) if isinstance(value, ast.Name) else None
    return [Line(line.file, number) for number in dict.fromkeys(reversed(numbers))]


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_super(node: Any) -> bool:
    return isinstance(node, ast.Call) and _name(node) == "super"


def _argument(call: ast.Call, name: str, position: int | None) -> Any:
    by_name = [keyword.value for keyword in call.keywords if keyword.arg == name]
    if by_name or position is None or position >= len(call.args):
        return by_name[0] if by_name else None
    starred = any(isinstance(each, ast.Starred) for each in call.args[: position + 1])
    return None if starred else call.args[position]


def _core(value: Any) -> Any:
    """`x` in `Tensor(x[chosen].astype(np.float32))`."""
    if isinstance(value, ast.Subscript):
        return _core(value.value)
    if isinstance(value, ast.Call) and _name(value) in _WRAPPERS and value.args:
        return _core(value.args[0])
    if isinstance(value, ast.Call) and _name(value) in _CONVERSIONS:
        return _core(getattr(value.func, "value", None))
    return value


class _Source:
    def __init__(self, file: str) -> None:
        self.file = file
        # A notebook cell may hold `%magic` and `!shell` lines, which are not Python.
        lines = ["\n" if x.startswith(("%", "!")) else x for x in linecache.getlines(file)]
        try:
            self.tree = ast.parse("".join(lines))
        except (SyntaxError, ValueError):
            self.tree = ast.parse("")
        walk = ast.walk(self.tree)
        self.parents = {child: node for node in walk for child in ast.iter_child_nodes(node)}

    def calls(self) -> list[ast.Call]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]

    def scopes(self, node: Any) -> Iterator[Any]:
        while node := self.parents.get(node):
            if isinstance(node, _Function | ast.Module):
                yield node

    def definition(self, use: ast.Name) -> Any:
        """The expression that last gave this name its value."""
        for depth, scope in enumerate(self.scopes(use)):
            stores = [
                node
                for node in ast.walk(scope)
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
                if node.id == use.id and next(self.scopes(node)) is scope
                if depth or node.lineno < self.statement(use).lineno
            ]
            if stores:
                return self.value_of(max(stores, key=lambda node: node.lineno))
            if isinstance(scope, _Function) and use.id in [each.arg for each in scope.args.args]:
                return self.passed(scope, use.id)
        return None

    def statement(self, node: Any) -> Any:
        return node if isinstance(node, ast.stmt) else self.statement(self.parents[node])

    def value_of(self, target: ast.Name) -> Any:
        statement, parent = self.statement(target), self.parents[target]
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            return None
        value = statement.value
        unpacked = isinstance(parent, ast.Tuple) and isinstance(value, ast.Tuple)
        if unpacked and len(parent.elts) == len(value.elts):  # type: ignore[attr-defined,union-attr]
            return value.elts[parent.elts.index(target)]  # type: ignore[attr-defined,union-attr]
        return value

    def passed(self, function: Any, name: str) -> Any:
        """What a function's only call passes for a parameter."""
        names, owner = [each.arg for each in function.args.args], self.parents[function]
        called = getattr(function, "name", None)
        is_method = isinstance(owner, ast.ClassDef)
        called = owner.name if isinstance(owner, ast.ClassDef) and called == "__init__" else called
        calls = [call for call in self.calls() if _name(call) == called]
        if len(calls) != 1 or names.index(name) < is_method:
            return None
        if self.has_other_callers(called, calls[0]):
            return None
        defaults = dict(zip(reversed(names), reversed(function.args.defaults), strict=False))
        starred = any(isinstance(each, ast.Starred) for each in calls[0].args)
        unpacks = starred or any(each.arg is None for each in calls[0].keywords)
        given = _argument(calls[0], name, names.index(name) - is_method)
        return given or (None if unpacks else defaults.get(name))

    def has_other_callers(self, name: Any, call: ast.Call) -> bool:
        """Whether it is handed on, as to `partial`, or named in another cell or the main script."""
        uses = [x for x in ast.walk(self.tree) if isinstance(x, ast.Name) and x.id == name]
        # `super(Net, self)` names a class, but does not make one.
        uses = [x for x in uses if x is not call.func and not _is_super(self.parents[x])]
        files = {*filter(cell_name, list(linecache.cache))}
        files.add(getattr(sys.modules.get("__main__"), "__file__", None) or self.file)
        texts = ["".join(linecache.getlines(file)) for file in files - {self.file}]
        # A cell that defines it too, such as this one before an edit, calls its own.
        texts = [text for text in texts if not re.search(rf"\b(def|class) {name}\b", text)]
        return bool(uses) or any(re.search(rf"\b{name}\b", text) for text in texts)
