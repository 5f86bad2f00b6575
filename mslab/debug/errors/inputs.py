"""Following a faulty input back to the expression that made it, or to its dataset."""

from __future__ import annotations

import ast
from typing import Any, cast

from mslab._base.translation import sentences, tr
from mslab.dataset.pipeline.dataset import Dataset
from mslab.dataset.pipeline.iterators import TupleIterator
from mslab.debug.errors import pipelines
from mslab.debug.errors.failure import Cause, Failure, Frame
from mslab.debug.errors.repairs import BATCH, WRAP, Repair, working_repairs, works_swapped, written
from mslab.debug.source import reading
from mslab.debug.source.places import Place
from mslab.debug.source.reading import Code
from mslab.train.dataset_helper import DatasetHelper

_WRAPPERS = ("Tensor", "tensor", "from_numpy")
_CASTS = ("astype", "to", "float", "double", "long")
_MOST_STEPS = 8


def faulty_input(failure: Failure) -> Cause | None:
    changes, enough = working_repairs(failure)
    swapped = None if enough else _swapped(failure)
    if swapped or not changes:
        return swapped
    key, repair = changes[0]
    key = next(iter(failure.inputs)) if key is None else key
    repairs = [each for which, each in changes if which in (key, None)]
    trail, source = _trace(failure, key)
    value = failure.inputs[key]
    if source and repair is not WRAP:
        cause = pipelines.faulty_stage(failure, *source, repairs, value._data)
    elif trail:
        cause = _in_code(failure, trail, repairs)
        looped = isinstance(trail[-1].node, ast.Name) and reading.binding(trail[-1])
        if looped and (transform := repair.transform):  # its dataset is gone
            cause.fix = sentences(
                cause.fix,
                tr(
                    "If a dataset gives it, add {spelled} to its map.",
                    spelled=failure.spelled(transform),
                ),
            )
            cause.fix = sentences(cause.fix, tr("Or else change it here."))
    else:
        return None
    if cause:
        cause.outside = key != 0 or not any(each.parent for each in failure.origins)
    if cause and repair is WRAP and len(repairs) < len(changes):
        cause.fix = sentences(cause.fix, tr("Do the same for the other inputs."))
    return cause


def _swapped(failure: Failure) -> Cause | None:
    if not works_swapped(failure):
        return None
    trail, source = _trace(failure, 0)
    if trail and isinstance((call := trail[0].parent).node, ast.Call) and len(call.args) == 2:
        new = f"{call.callee.text}({call.args[1].text}, {call.args[0].text})"
        return Cause.rewriting(call, new, tr("The two arguments are in the wrong order."))
    if source and (line := [*source[0]._mslab_stages()][-1]._mslab_made_at):
        names = source[0].get_col_names()[::-1]
        return Cause(
            Place.of(line),
            tr("The data must be the first column: add .project({names}).", names=names),
        )
    return None


# Following the input back through the learner's code


def _trace(failure: Failure, key: int | str) -> tuple[list[Code], tuple[Dataset, str] | None]:
    """The expressions through which an input went, latest first, and its dataset and column."""
    value, trail = failure.inputs[key], list[Code]()
    parameters: list[str] = []
    for frame in failure.outside[::-1]:
        if not frame.is_learners:
            if source := _fed_by_model(frame, value):
                return trail, source
            continue
        spread = next(frame.call.find(ast.Starred), None) if frame.call else None
        if spread and isinstance(key, int) and (source := _column(frame, spread.owner, key)):
            return trail, source
        use: Code | None = _passed(frame, key, parameters)
        while use and len(trail) < _MOST_STEPS:
            trail.append(use)
            if source := _column(frame, use):
                return trail, source
            inner = use.args[0] if _is_wrapper(use) else None
            use = inner or reading.assigned(use)
        parameters = reading.parameters_of(trail[-1].scope) if trail else []
        key = getattr(trail[-1].node, "id", "") if trail else ""
        if key not in parameters or reading.binding(trail[-1]):
            break
    return trail, None


def _fed_by_model(frame: Frame, value: Any) -> tuple[Dataset, str] | None:
    """The dataset and column, if this frame is one of Model's loops."""
    batches, batch = frame.variables.get("batches"), frame.variables.get("batch", ())
    if not isinstance(batches, DatasetHelper):
        return None
    columns = zip(batches._mslab_dataset.get_col_names(), batch, strict=False)
    return next(((batches._mslab_dataset, name) for name, each in columns if each is value), None)


def _passed(frame: Frame, key: int | str, parameters: list[str]) -> Code | None:
    call = frame.call
    if call is None:
        return None
    if isinstance(key, str):
        return reading.argument(call, key, parameters)
    return reading.argument_at(call, "", key)


def _is_wrapper(code: Code) -> bool:
    return reading.called_name(code) in _WRAPPERS and bool(code.node.args)


def _column(frame: Frame, use: Code, which: Any = None) -> tuple[Dataset, str] | None:
    """The dataset and column, if `use` is `images` or `batch["image"]` from a loop or `next`."""
    node: Any = use.node
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        which, node = node.slice.value, node.value
    target = reading.binding(use.part(node)) if isinstance(node, ast.Name) else None
    dataset = target and _dataset_in(frame, reading.source_of(target))
    if not target or dataset is None:
        return None
    names, unpacked = dataset.get_col_names(), getattr(target.node.parent, "elts", [])
    if which is None and len(unpacked) == len(names):
        which = unpacked.index(target.node)
    elif isinstance(reading.value_in(frame.frame, node), dict | list) == (which is None):
        return None
    if isinstance(which, int) and which < len(names):
        which = names[which]
    return (dataset, which) if isinstance(which, str) and which in names else None


def _dataset_in(frame: Frame, code: Code, steps: int = 2) -> Dataset | None:
    for each in code.find(ast.Name | ast.Attribute):
        value = frame.value(each)
        if isinstance(value, Dataset | TupleIterator):
            return value if isinstance(value, Dataset) else cast(Dataset, value._dataset)
    target = reading.binding(code) if isinstance(code.node, ast.Name) and steps else None
    return target and _dataset_in(frame, reading.source_of(target), steps - 1)


def _in_code(failure: Failure, trail: list[Code], repairs: list[Repair]) -> Cause:
    """Mend the expression where the value is made, if a variable has only carried it since."""
    names, whys = {each.name for each in repairs}, sentences(*(tr(each.why) for each in repairs))
    dtype = next((name for name in ("int32", "float32") if name in names), None)
    wrapper = next(filter(_is_wrapper, trail), None)
    at = trail[-1]
    if WRAP in repairs or not _picks_one(at):
        at = trail[0] if WRAP in repairs else wrapper or trail[-1]
    if dtype and wrapper:
        at = wrapper
    if at is wrapper and dtype:
        repairs = [each for each in repairs if each.name != dtype]
        text = f"{at.callee.text}({at.args[0].text}, {dtype})"
    elif WRAP in repairs:
        repairs = [each for each in repairs[1:] if each.name != dtype]
        text = f"Tensor({at.text}{f', {dtype}' * bool(dtype)})"
    elif dtype and reading.called_name(at) in _CASTS and isinstance(at.node.func, ast.Attribute):
        text = at.owner.operand  # the wrong cast goes
    elif repairs == [BATCH] and _picks_one(at):
        repairs, index = [], at.part(at.node.slice)
        end = int(index.text) + 1 if index.text.isdigit() else f"{index.text} + 1"
        text = f"{at.owner.text}[{index.text}:{end}]"
    else:
        text = at.operand
    text = failure.spelled(written(repairs, text), keep=at.text)
    through = (trail[0].place,) if trail[0].place[:2] != at.place[:2] else ()
    mended = at.replaced(text)
    fix = whys if mended else sentences(whys, tr("Write {code}.", code=text))
    return Cause(at.place, fix, mended, through)


def _picks_one(code: Code) -> bool:
    """Whether this is `images[3]` or `images[i]`."""
    index = getattr(code.node, "slice", None)
    return isinstance(index, ast.Name) or type(getattr(index, "value", None)) is int
