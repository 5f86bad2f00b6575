"""From the line that used a value back to the line that wrote it down.

In `nn.SGD(params, rate)` the thing to change is wherever `rate` got its value. This reads the
source to find that place, and stops at the first doubt.
"""

from __future__ import annotations

import ast
import linecache
import re
import sys

from mslab._base.source import Line
from mslab.debug.source import reading
from mslab.debug.source.reading import Code, called_name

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


def scored(line: Line) -> list[Line]:
    """For a line that scores a network: the longest trail to a data set or an array on it."""
    calls = [x for x in reading.module(line.file).walk(ast.Call) if x.node.lineno == line.number]
    trails = [data(line, name, 0) for name in map(called_name, calls) if name and name != "fit"]
    return max([setting(line, "fit", "valid_dataset", 2), *trails], key=len)


def derivative(line: Line | None) -> list[Line]:
    """For a line that calls a gradient function: the line that made that, and then itself."""
    if line is None:
        return []
    calls = list(reading.module(line.file).walk(ast.Call))
    makers = [call for call in calls if called_name(call) in ("grad", "value_and_grad")]
    called = [call.part(call.node.func) for call in calls if call.node.lineno == line.number]
    made = [_definition(each) or each for each in called]
    return [*(Line(line.file, call.node.lineno) for call in makers if call in made), line]


def _trail(
    line: Line | None, callee: str, name: str, position: int | None, column: int | None, array: bool
) -> list[Line]:
    if line is None:
        return []
    calls = list(reading.module(line.file).walk(ast.Call))
    calls = [x for x in calls if line.number in (x.node.lineno, x.node.func.end_lineno)]
    calls = [call for call in calls if called_name(call) == callee] or (calls if not callee else [])
    found = (reading.argument_at(call, name, position) for call in calls)
    value, numbers = next(filter(None, found), None), [line.number]
    for _ in range(12):
        if value is None:
            break
        if column is not None and isinstance(value.node, ast.Tuple | ast.Dict):
            items = value.node.elts if isinstance(value.node, ast.Tuple) else value.node.values
            value, column = value.part(items[column]) if column < len(items) else None, None
            continue
        numbers.append(value.node.lineno)
        value = _definition(_core(value) if array else value)
    return [Line(line.file, number) for number in dict.fromkeys(reversed(numbers))]


def _core(value: Code) -> Code:
    """`x` in `Tensor(x[chosen].astype(np.float32))`."""
    if isinstance(value.node, ast.Subscript):
        return _core(value.part(value.node.value))
    if called_name(value) in _WRAPPERS and value.node.args:
        return _core(value.part(value.node.args[0]))
    if called_name(value) in _CONVERSIONS:
        return _core(value.part(getattr(value.node.func, "value", None)))
    return value


def _definition(use: Code) -> Code | None:
    """If this is a name: the expression in the same file that last gave it its value."""
    if not isinstance(use.node, ast.Name):
        return None
    if target := reading.binding(use):
        source = reading.source_of(target)
        plain = isinstance(source.node.parent, ast.Assign | ast.AnnAssign)
        return (reading.assigned(use) or source) if plain and target.file == use.file else None
    takers = (each for each in use.scopes if use.node.id in reading.parameters_of(each))
    return (function := next(takers, None)) and _passed(function, use.node.id)


def _passed(function: Code, name: str) -> Code | None:
    """What a function's only call passes for a parameter."""
    called = getattr(function.node, "name", "<lambda>")
    called = getattr(function.node.parent, "name", called) if called == "__init__" else called
    calls = [x for x in reading.module(function.file).walk(ast.Call) if called_name(x) == called]
    if len(calls) != 1 or _has_other_callers(called, call := calls[0]):
        return None
    starred = any(isinstance(each, ast.Starred) for each in call.node.args)
    unpacks = starred or any(each.arg is None for each in call.node.keywords)
    given = reading.argument(call, name, reading.parameters_of(function))
    return given or (None if unpacks else reading.default_of(function, name))


def _has_other_callers(name: str, call: Code) -> bool:
    """Whether it is handed on, as to `partial`, or named in another cell or the main script."""
    for use in reading.module(call.file).walk(ast.Name):
        in_super = called_name(use.part(use.node.parent)) == "super"  # which makes no object
        if use.node.id == name and use.node is not call.node.func and not in_super:
            return True
    script = getattr(sys.modules.get("__main__"), "__file__", None) or call.file
    files = {*reading.other_cells(call.file), script} - {call.file}
    texts = ["".join(linecache.getlines(file)) for file in files]
    # A cell that defines it too, such as this one before an edit, calls its own.
    texts = [text for text in texts if not re.search(rf"\b(def|class) {name}\b", text)]
    return any(re.search(rf"\b{name}\b", text) for text in texts)
