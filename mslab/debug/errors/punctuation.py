"""Slips of brackets and commas around mslab's objects.

Python raises most of these by itself, in words such as "'tuple' object is not callable".
"""

from __future__ import annotations

import ast
import inspect
from typing import Any

from mslab.debug.errors.failure import Cause, Failure
from mslab.debug.source import reading
from mslab.debug.source.reading import Code
from mslab.nested import tensors_in
from mslab.nn.cell import Cell
from mslab.nn.optim.optimizer import Optimizer
from mslab.ops.gradient import Derivative
from mslab.tensor import Tensor

# These need no settings, but have weights or a training mode, which a new layer would lose.
_STATEFUL = ("Dropout", "PReLU", "RReLU", "Transformer")
_RESULTS = (
    "value_and_grad gives a pair: `loss, grads`, or `(loss, logits), grads` if the function "
    "returns both. grad gives only the gradients."
)


def _value(failure: Failure, node: Any) -> Any:
    """What a name means in the learner's innermost frame."""
    return reading.value_in(failure.learners[-1].frame, node)


def _raised_at(failure: Failure, kind: Any, words: str = "") -> Code | None:
    """The learner's own expression of this kind, if Python refused it with these words."""
    frame = failure.frames[-1]
    said = frame.is_learners and failure.python_says(words)
    return reading.code_at(frame.span, kind) if said else None


def _is_ours(kind: Any) -> bool:
    return isinstance(kind, type) and any(k.__module__.startswith("mslab.") for k in kind.__mro__)


def _accepts(function: Any, *args: Any) -> bool:
    try:
        inspect.signature(function).bind(*args)
    except TypeError:
        return False
    return True


def _gives_a_tensor(failure: Failure, node: Any) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(_value(failure, node.func), Cell)
    return isinstance(_value(failure, node), Tensor)


def layer_as_function(failure: Failure) -> Cause | None:
    """`nn.ReLU(x)`, which makes a layer with x for a setting."""
    call = failure.learners[-1].call if failure.learners else None
    kind = call and _value(failure, call.node.func)
    if not call or not isinstance(kind, type) or not issubclass(kind, Cell):
        return None
    args, inner = call.node.args, tensors_in(failure.given)
    if not args or not isinstance(failure.error, TypeError) or issubclass(kind, Optimizer):
        return None
    if len(inner) < len(args) and not all(_gives_a_tensor(failure, each) for each in args):
        return None
    if not _accepts(kind.construct, kind, *args):
        return None
    name = call.part(call.node.func)
    fix = f"{name.text}(...) makes a layer from settings. Tensors go to the layer that it made."
    plain = kind.__module__.startswith("mslab.") and not kind.__name__.startswith(_STATEFUL)
    if plain and _accepts(kind) and not call.node.keywords:
        return Cause(call.place, fix, name.replaced(f"{name.text}()"))
    return Cause(call.place, f"{fix} Make it in __init__, and call it here.")


def method_of_a_class(failure: Failure) -> Cause | None:
    """`net = Net`, and then `net.trainable_params()`."""
    call = _raised_at(failure, ast.Call, "required positional argument")
    if not call or not isinstance(call.node.func, ast.Attribute):
        return None
    use = call.part(call.node.func.value)
    kind, method = _value(failure, use.node), _value(failure, call.node.func)
    if not _is_ours(kind) or not inspect.isfunction(method) or method.__name__ == "__init__":
        return None
    made = reading.assigned(use) or use
    fix = f"{kind.__name__} is the class. Add brackets to make an object of it."
    return Cause(made.place, fix, made.replaced(f"{made.text}()") if _accepts(kind) else None)


def stray_comma(failure: Failure) -> Cause | None:
    """`self.fc = nn.Dense(4, 2),` holds a tuple."""
    found = _raised_at(failure, ast.Call | ast.Attribute, "'tuple' object")
    if not found:
        return None
    use = found.part(found.node.func if isinstance(found.node, ast.Call) else found.node.value)
    value, made = _value(failure, use.node), reading.assigned(use)
    if not made or not isinstance(made.node, ast.Tuple) or len(made.node.elts) != 1:
        return None
    if not isinstance(value, tuple) or not _is_ours(type(value[0])):
        return None
    fix = "The comma at the end makes a tuple of this. Take it out."
    return Cause(made.place, fix, made.replaced(made.part(made.node.elts[0]).text))


def property_called(failure: Failure) -> Cause | None:
    """`x.shape()`."""
    call = _raised_at(failure, ast.Call, "is not callable")
    if not call or not isinstance(_value(failure, call.node.func), property):
        return None
    if not _is_ours(type(_value(failure, call.node.func.value))):
        return None
    name, attribute = call.part(call.node.func).text, call.node.func.attr
    fix = f"{attribute} is a value, not a method, so it takes no round brackets."
    if not call.node.args:
        return Cause(call.place, fix, call.replaced(name))
    index = call.part(call.node.args[0]).text
    return Cause(
        call.place, fix, call.replaced(f"{name}[{index}]") if attribute == "shape" else None
    )


def method_not_called(failure: Failure) -> Cause | None:
    """`for row in data.create_dict_iterator:`, or `x.asnumpy.sum()`."""
    frame = failure.frames[-1]
    if not frame.is_learners or not any(map(failure.python_says, ("'method'", "'function'"))):
        return None
    for use in reading.module(frame.span.file).find(ast.Attribute):
        if use.node.lineno != frame.span.line or getattr(use.node.parent, "func", None) is use.node:
            continue
        method, owner = _value(failure, use.node), _value(failure, use.node.value)
        if inspect.isfunction(method) and _is_ours(type(owner)) and _accepts(method, owner):
            fix = f"{use.node.attr} is a method. Add brackets to call it."
            return Cause(use.place, fix, use.replaced(f"{use.text}()"))
    return None


def gradients_unpacked(failure: Failure) -> Cause | None:
    """`loss, logits, grads = grad_fn(x, y)`."""
    target = _raised_at(failure, ast.Tuple | ast.List, "values to unpack")
    source = target and reading.source_of(target).node
    if not target or not isinstance(_value(failure, getattr(source, "func", None)), Derivative):
        return None
    return Cause(target.place, _RESULTS)


def tuple_for_a_tensor(failure: Failure) -> Cause | None:
    """`loss.asnumpy()`, where `loss` holds all that a function returned."""
    held = getattr(failure.error, "obj", None)
    use = _raised_at(failure, ast.Attribute) if type(held) is tuple else None
    if not use or not hasattr(Tensor, use.node.attr) or not (tensors := tensors_in(held)):
        return None
    name = use.part(use.node.value)
    shapes = ", ".join(str(each.shape) for each in tensors[:4]) + ", ..." * (len(tensors) > 4)
    fix = f"{name.text} is a tuple of tensors with the shapes {shapes}. Pick the one you mean."
    return Cause(name.place, fix, name.replaced(f"{name.operand}[0]"))


def no_such_column(failure: Failure) -> Cause | None:
    """`batch["image"]`, where the dataset calls that column "data"."""
    use = _raised_at(failure, ast.Subscript) if isinstance(failure.error, KeyError) else None
    row = use and _value(failure, use.node.value)
    if not use or not isinstance(row, dict) or not row:
        return None
    if not all(isinstance(each, Tensor) for each in row.values()):
        return None
    names = ", ".join(map(repr, list(row)[:12])) + ", ..." * (len(row) > 12)
    return Cause(use.part(use.node.slice).place, f"The tensors in there are called {names}.")


def column_names_unpacked(failure: Failure) -> Cause | None:
    """`for x, y in data.create_dict_iterator()` gives the columns' names."""
    for frame in failure.learners[::-1] if failure.is_about(str) else ():
        for loop in reading.module(frame.span.file).find(ast.For):
            if not loop.node.lineno <= frame.span.line <= loop.node.end_lineno:
                continue
            targets = loop.part(loop.node.target).find(ast.Name)
            values = [reading.value_in(frame.frame, each.node) for each in targets]
            if sum(isinstance(each, str) for each in values) < 2:
                continue
            rows = loop.part(loop.node.iter)
            for use in (reading.assigned(rows) or rows).find(ast.Attribute):
                if use.node.attr == "create_dict_iterator":
                    fix = "Each row is a dict, and unpacking one gives its names. Ask for tuples."
                    new = use.text.replace(use.node.attr, "create_tuple_iterator")
                    return Cause(use.place, fix, use.replaced(new))
    return None


FINDERS = (
    layer_as_function, method_of_a_class, stray_comma, property_called, method_not_called,
    gradients_unpacked, tuple_for_a_tensor, no_such_column, column_names_unpacked,
)  # fmt: skip
