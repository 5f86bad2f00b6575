"""Slips of brackets and commas around mslab's objects.

Python raises most of these by itself, in words such as "'tuple' object is not callable".
"""

from __future__ import annotations

import ast
import inspect
from typing import Any

from mslab._base.translation import tr, tr_later
from mslab.debug.errors.failure import Cause, Failure, Frame
from mslab.debug.source import reading
from mslab.debug.source.reading import Code
from mslab.nested import tensors_in
from mslab.nn.cell import Cell
from mslab.nn.optim.optimizer import Optimizer
from mslab.ops.gradient import Derivative
from mslab.tensor import Tensor

# These need no settings, but have weights or a training mode, which a new layer would lose.
_STATEFUL = ("Dropout", "PReLU", "RReLU", "Transformer")
_RESULTS = tr_later(
    "value_and_grad gives a pair: `loss, grads`, or `(loss, logits), grads` if the "
    "function returns both. grad gives only the gradients."
)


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


def _gives_a_tensor(frame: Frame, code: Code) -> bool:
    if isinstance(code.node, ast.Call):
        return isinstance(frame.value(code.callee), Cell)
    return isinstance(frame.value(code), Tensor)


def layer_as_function(failure: Failure) -> Cause | None:
    """`nn.ReLU(x)`, which makes a layer with x for a setting."""
    call = failure.here.call
    kind = call and failure.here.value(call.callee)
    if not call or not isinstance(kind, type) or not issubclass(kind, Cell):
        return None
    args, inner = call.args, tensors_in(failure.given)
    if not args or not isinstance(failure.error, TypeError) or issubclass(kind, Optimizer):
        return None
    if len(inner) < len(args) and not all(_gives_a_tensor(failure.here, each) for each in args):
        return None
    if not _accepts(kind.construct, kind, *args):
        return None
    name = call.callee
    fix = tr(
        "{name}(...) makes a layer from settings. Tensors go to the layer that it made.",
        name=name.text,
    )
    plain = kind.__module__.startswith("mslab.") and not kind.__name__.startswith(_STATEFUL)
    if plain and _accepts(kind) and not call.node.keywords:
        return Cause(call.place, fix, name.replaced(f"{name.text}()"))
    return Cause(call.place, tr("{fix} Make it in __init__, and call it here.", fix=fix))


def method_of_a_class(failure: Failure) -> Cause | None:
    """`net = Net`, and then `net.trainable_params()`."""
    call = _raised_at(failure, ast.Call, "required positional argument")
    if not call or not isinstance(call.node.func, ast.Attribute):
        return None
    kind, method = failure.here.value(call.owner), failure.here.value(call.callee)
    if not _is_ours(kind) or not inspect.isfunction(method) or method.__name__ == "__init__":
        return None
    made = reading.assigned(call.owner) or call.owner
    fix = tr("{name} is the class. Add brackets to make an object of it.", name=kind.__name__)
    return Cause.rewriting(made, f"{made.text}()" if _accepts(kind) else None, fix)


def stray_comma(failure: Failure) -> Cause | None:
    """`self.fc = nn.Dense(4, 2),` holds a tuple."""
    found = _raised_at(failure, ast.Call | ast.Attribute, "'tuple' object")
    if not found:
        return None
    use = found.callee if isinstance(found.node, ast.Call) else found.owner
    value, made = failure.here.value(use), reading.assigned(use)
    if not made or not isinstance(made.node, ast.Tuple) or len(made.node.elts) != 1:
        return None
    if not isinstance(value, tuple) or not _is_ours(type(value[0])):
        return None
    fix = tr("The comma at the end makes a tuple of this. Take it out.")
    return Cause.rewriting(made, made.part(made.node.elts[0]).text, fix)


def property_called(failure: Failure) -> Cause | None:
    """`x.shape()`."""
    call = _raised_at(failure, ast.Call, "is not callable")
    if not call or not isinstance(failure.here.value(call.callee), property):
        return None
    if not _is_ours(type(failure.here.value(call.owner))):
        return None
    name, attribute = call.callee.text, call.node.func.attr
    fix = tr(
        "{attribute} is a value, not a method, so it takes no round brackets.", attribute=attribute
    )
    if not call.args:
        return Cause.rewriting(call, name, fix)
    new = f"{name}[{call.args[0].text}]" if attribute == "shape" else None
    return Cause.rewriting(call, new, fix)


def method_not_called(failure: Failure) -> Cause | None:
    """`for row in data.create_dict_iterator:`, or `x.asnumpy.sum()`."""
    frame = failure.frames[-1]
    if not frame.is_learners or not any(map(failure.python_says, ("'method'", "'function'"))):
        return None
    for use in reading.module(frame.span.file).find(ast.Attribute):
        if use.node.lineno != frame.span.line or getattr(use.node.parent, "func", None) is use.node:
            continue
        method, owner = failure.here.value(use), failure.here.value(use.owner)
        if inspect.isfunction(method) and _is_ours(type(owner)) and _accepts(method, owner):
            fix = tr("{attr} is a method. Add brackets to call it.", attr=use.node.attr)
            return Cause.rewriting(use, f"{use.text}()", fix)
    return None


def gradients_unpacked(failure: Failure) -> Cause | None:
    """`loss, logits, grads = grad_fn(x, y)`."""
    target = _raised_at(failure, ast.Tuple | ast.List, "values to unpack")
    if not target or not isinstance((source := reading.source_of(target)).node, ast.Call):
        return None
    of_gradients = isinstance(failure.here.value(source.callee), Derivative)
    return Cause(target.place, tr(_RESULTS)) if of_gradients else None


def tuple_for_a_tensor(failure: Failure) -> Cause | None:
    """`loss.asnumpy()`, where `loss` holds all that a function returned."""
    held = getattr(failure.error, "obj", None)
    use = _raised_at(failure, ast.Attribute) if type(held) is tuple else None
    if not use or not hasattr(Tensor, use.node.attr) or not (tensors := tensors_in(held)):
        return None
    name = use.owner
    shapes = ", ".join(str(each.shape) for each in tensors[:4]) + ", ..." * (len(tensors) > 4)
    fix = tr(
        "{name} is a tuple of tensors with the shapes {shapes}. Pick the one you mean.",
        name=name.text,
        shapes=shapes,
    )
    return Cause.rewriting(name, f"{name.operand}[0]", fix)


def no_such_column(failure: Failure) -> Cause | None:
    """`batch["image"]`, where the dataset calls that column "data"."""
    use = _raised_at(failure, ast.Subscript) if isinstance(failure.error, KeyError) else None
    row = use and failure.here.value(use.owner)
    if not use or not isinstance(row, dict) or not row:
        return None
    if not all(isinstance(each, Tensor) for each in row.values()):
        return None
    names = ", ".join(map(repr, list(row)[:12])) + ", ..." * (len(row) > 12)
    return Cause(
        use.part(use.node.slice).place, tr("The tensors in there are called {names}.", names=names)
    )


def column_names_unpacked(failure: Failure) -> Cause | None:
    """`for x, y in data.create_dict_iterator()` gives the columns' names."""
    for frame in failure.learners[::-1] if failure.is_about(str) else ():
        for loop in reading.module(frame.span.file).find(ast.For):
            if not loop.node.lineno <= frame.span.line <= loop.node.end_lineno:
                continue
            targets = loop.part(loop.node.target).find(ast.Name)
            values = [frame.value(each) for each in targets]
            if sum(isinstance(each, str) for each in values) < 2:
                continue
            rows = loop.part(loop.node.iter)
            for use in (reading.assigned(rows) or rows).find(ast.Attribute):
                if use.node.attr == "create_dict_iterator":
                    fix = tr(
                        "Each row is a dict, and unpacking one gives its names. Ask for tuples."
                    )
                    new = use.text.replace(use.node.attr, "create_tuple_iterator")
                    return Cause.rewriting(use, new, fix)
    return None


FINDERS = (
    layer_as_function, method_of_a_class, stray_comma, property_called, method_not_called,
    gradients_unpacked, tuple_for_a_tensor, no_such_column, column_names_unpacked,
)  # fmt: skip
