"""Where a faulty input came from: an expression in the learner's code, or a pipeline's stage."""

from __future__ import annotations

import ast
import re
from typing import Any

import numpy as np

from mslab.dataset.batching import BatchDataset
from mslab.dataset.iterators import TupleIterator
from mslab.dataset.mapping import MapDataset
from mslab.dataset.pipeline import Dataset
from mslab.debug.errors import reading
from mslab.debug.errors.failure import Cause, Failure, Frame
from mslab.debug.errors.reading import Code, Place
from mslab.debug.errors.repairs import BATCH, WRAP, Repair, working_repairs, works_swapped
from mslab.dtype import as_dtype
from mslab.train.dataset_helper import DatasetHelper

# What each repair is in a pipeline, where it is applied to one row at a time.
_TRANSFORMS = {
    "int32": "dataset.transforms.TypeCast(int32)",
    "float32": "dataset.transforms.TypeCast(float32)",
    "pixels": "dataset.vision.Rescale(1 / 255, 0)",
    "channels first": "dataset.vision.HWC2CHW()",
    "channel": "lambda x: x[None]",
    "length last": "lambda x: x.T",
    "column": "lambda x: x[0]",
    "one-hot": "lambda x: x.argmax().astype('int32')",
}
_WRAPPERS = ("Tensor", "tensor", "from_numpy")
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
        cause = _in_pipeline(failure, *source, repairs, value._data)
    elif trail:
        cause = _in_code(failure, trail, repairs)
    else:
        return None
    if cause:
        cause.outside = key != 0 or not any(each.parent for each in failure.origins)
    if cause and repair is WRAP and len(repairs) < len(changes):
        cause.fix += " Do the same for the other inputs."
    return cause


def _swapped(failure: Failure) -> Cause | None:
    if not works_swapped(failure):
        return None
    trail, source = _trace(failure, 0)
    call = trail[0].node.parent if trail else None
    if isinstance(call, ast.Call) and len(call.args) == 2:
        whole, first, second = map(trail[0].part, (call, *call.args))
        mended = whole.replaced(f"{whole.part(call.func).text}({second.text}, {first.text})")
        return Cause(whole.place, "The two arguments are in the wrong order.", mended)
    if source and (line := _stages(source[0])[-1]._made_at):
        names = source[0].get_col_names()[::-1]
        return Cause(Place.of(line), f"The data must be the first column: add .project({names}).")
    return None


# Following the input back through the learner's code


def _trace(failure: Failure, key: int | str) -> tuple[list[Code], tuple[Dataset, str] | None]:
    """The expressions through which an input went, latest first, and its dataset and column."""
    value, trail = failure.inputs[key], list[Code]()
    parameters: list[str] = []
    for frame in failure.outside[::-1]:
        if not frame.is_learners:
            batches, batch = frame.variables.get("batches"), frame.variables.get("batch", ())
            if isinstance(batches, DatasetHelper) and any(each is value for each in batch):
                column = [each is value for each in batch].index(True)
                return trail, (batches._dataset, batches._dataset.get_col_names()[column])
            continue
        use: Code | None = _passed(frame, key, parameters)
        while use and len(trail) < _MOST_STEPS:
            trail.append(use)
            if source := _column(frame, use):
                return trail, source
            inner = use.part(use.node.args[0]) if _is_wrapper(use) else None
            use = inner or reading.assigned(use)
        parameters = reading.parameters_of(trail[-1].scope) if trail else []
        key = getattr(trail[-1].node, "id", "") if trail else ""
        if key not in parameters or reading.binding(trail[-1]):
            break
    return trail, None


def _passed(frame: Frame, key: int | str, parameters: list[str]) -> Code | None:
    call = frame.call
    if call is None:
        return None
    if isinstance(key, str):
        return reading.argument(call, key, parameters)
    return reading.argument(call, str(key), [str(i) for i in range(key + 1)])


def _is_wrapper(code: Code) -> bool:
    return reading.called_name(code) in _WRAPPERS and bool(code.node.args)


def _column(frame: Frame, use: Code) -> tuple[Dataset, str] | None:
    """The dataset and column, if `use` is `images` or `batch["image"]` from a loop or `next`."""
    node, which = use.node, None
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        node, which = node.value, node.slice.value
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
        value = reading.value_in(frame.frame, each.node)
        if isinstance(value, Dataset | TupleIterator):
            return value if isinstance(value, Dataset) else value._dataset
    target = reading.binding(code) if isinstance(code.node, ast.Name) and steps else None
    return target and _dataset_in(frame, reading.source_of(target), steps - 1)


def _in_code(failure: Failure, trail: list[Code], repairs: list[Repair]) -> Cause:
    """Mend the expression where the value is made, if a variable has only carried it since."""
    names, whys = {each.name for each in repairs}, [each.why for each in repairs]
    dtype = next((name for name in ("int32", "float32") if name in names), None)
    wrapper = next(filter(_is_wrapper, trail), None)
    at = trail[-1]
    if WRAP in repairs or not _picks_one(at):
        at = trail[0] if WRAP in repairs else wrapper or trail[-1]
    if dtype and wrapper:
        at = wrapper
    if at is wrapper and dtype:
        repairs = [each for each in repairs if each.name != dtype]
        text = f"{at.part(at.node.func).text}({at.part(at.node.args[0]).text}, {dtype})"
    elif WRAP in repairs:
        repairs = [each for each in repairs[1:] if each.name != dtype]
        text = f"Tensor({at.text}{f', {dtype}' * bool(dtype)})"
    elif repairs == [BATCH] and _picks_one(at):
        repairs, index = [], at.part(at.node.slice)
        end = index.node.value + 1 if isinstance(index.node, ast.Constant) else f"{index.text} + 1"
        text = f"{at.part(at.node.value).text}[{index.text}:{end}]"
    else:
        text = at.operand
    for repair in repairs:
        text = repair.code.format(text)
    text = _spelled(failure, text, keep=at.text)
    through = (trail[0].place,) if trail[0].place[:2] != at.place[:2] else ()
    mended = at.replaced(text)
    return Cause(
        at.place, ". ".join(whys) + (":" if mended else f". Write {text}."), mended, through
    )


def _picks_one(code: Code) -> bool:
    """Whether this is `images[3]` or `images[i]`."""
    index = getattr(code.node, "slice", None)
    return isinstance(index, ast.Name) or type(getattr(index, "value", None)) is int


def _spelled(failure: Failure, text: str, keep: str = "") -> str:
    """Our bare names in `text`, as the learner's imports need them written."""
    ours = r"(?<![\w.'\"])(dataset\.\w+\.\w+|int32|float32|Tensor)\b"
    parts = text.split(keep) if keep else [text]
    return keep.join(re.sub(ours, lambda found: failure.spelled(found[0]), p) for p in parts)


# Finding the stage of a pipeline


def _stages(dataset: Dataset) -> list[Dataset]:
    """From the last stage to the source."""
    return [dataset, *(_stages(dataset._parents[0]) if dataset._parents else [])]


def _is_batched(dataset: Dataset) -> bool:
    return any(isinstance(each, BatchDataset) for each in _stages(dataset))


def _in_pipeline(
    failure: Failure, dataset: Dataset, column: str, repairs: list[Repair], value: np.ndarray
) -> Cause | None:
    stages = _stages(dataset)
    for stage in stages:
        if dropped := next(filter(None, map(_dropped, stage._consumers)), None):
            name = dropped.part(dropped.node.func.value).text
            fix = f"{reading.called_name(dropped)} gives a new dataset. Keep its result."
            return Cause(dropped.place, fix, dropped.replaced(f"{name} = {dropped.text}"))
    if any(each.name in ("batch", "one image", "one picture") for each in repairs):
        fix = "The dataset gives one sample at a time. Add .batch(32) after its last stage."
        return _after(dataset, ".batch(32)", fix) if not _is_batched(dataset) else None
    pixels = value.dtype == np.uint8 and value.ndim > 2
    names = ["pixels" if pixels and each.name == "float32" else each.name for each in repairs]
    added = _spelled(failure, ", ".join(_TRANSFORMS[name] for name in names))
    fix = f"{'. '.join(each.why for each in repairs)}. "
    if names[0] in ("int32", "float32", "pixels"):
        fix = f"Column {column!r} is {as_dtype(value.dtype)}. {fix}"
    maps = [each for each in stages if isinstance(each, MapDataset)]
    maps = [each for each in maps if column in each.output_columns]
    if "lambda" in added:  # written for one row, so it must come before `batch`
        maps = [each for each in maps if not _is_batched(each)]
    if not maps:
        new = f".map({f'[{added}]' if len(names) > 1 else added}, {column!r})"
        return _after(stages[-1], new, f"{fix}Add a map after this stage.")
    call = _call_of(maps[0])
    given = call and reading.argument(call, "operations", ["operations"])
    if not given:
        line = maps[0]._made_at
        return line and Cause(Place.of(line), f"{fix}Add {added} to the end of this map.")
    return _in_map(failure, given, names, added, fix)


def _in_map(failure: Failure, given: Code, names: list[str], added: str, fix: str) -> Cause:
    listed = reading.assigned(given)
    operations = listed if listed and isinstance(listed.node, ast.List | ast.Tuple) else given
    in_list = bool(getattr(operations.node, "elts", None))
    last = operations.part(operations.node.elts[-1]) if in_list else operations
    made = reading.assigned(last) or last
    if names in (["int32"], ["float32"]) and reading.called_name(made) == "TypeCast":
        wanted, wrong = failure.spelled(names[0]), [*made.node.args, *made.node.keywords][0]
        at = made.part(getattr(wrong, "value", wrong) if made.node.keywords else wrong)
        cause = Cause(at.place, f"{fix}Cast it to {wanted}.", at.replaced(wanted))
    else:
        new = f"{last.text}, {added}" if in_list else f"[{last.text}, {added}]"
        unknown = not in_list and not isinstance(made.node, ast.Call | ast.Lambda)
        fix += f"Add {added} to the end of these transforms."
        cause = Cause(last.place, fix, None if unknown else last.replaced(new))
    cause.through = (given.place,) if given.place[:2] != cause.place[:2] else ()
    return cause


def _calls_on(line: Any) -> list[Code]:
    calls = reading.module(line.file).find(ast.Call) if line else ()
    return [each for each in calls if each.node.func.end_lineno == line.number]


def _call_of(stage: Dataset) -> Code | None:
    """The call that made a stage. A chain such as `.map(...).map(...)` has several on a line."""
    name = "map" if isinstance(stage, MapDataset) else None
    calls = _calls_on(stage._made_at)
    if name is None:
        name = type(stage).__name__ if not stage._parents else None
        calls = [each for each in calls if name in (None, reading.called_name(each))]
        return calls[-1] if calls else None
    calls = [each for each in calls if reading.called_name(each) == name]
    earlier = [s for s in _stages(stage)[1:] if type(s) is MapDataset]
    count = sum(each._made_at == stage._made_at for each in earlier)
    return calls[count % len(calls)] if calls else None


def _after(stage: Dataset, new: str, fix: str) -> Cause | None:
    call = _call_of(stage)
    statement = call and call.node.parent
    if call and isinstance(statement, ast.Assign) and statement.lineno == statement.end_lineno:
        name, indent = call.part(statement.targets[0]).text, " " * statement.col_offset
        return Cause(call.place, fix, f"{call.place.text}\n{indent}{name} = {name}{new}")
    if call:
        return Cause(call.place, fix, call.replaced(call.text + new))
    return stage._made_at and Cause(Place.of(stage._made_at), f"{fix} Write {new}.")


def _dropped(line: Any) -> Code | None:
    """A call such as `data.batch(32)` that is a statement of its own."""
    calls = [each for each in _calls_on(line) if isinstance(each.node.parent, ast.Expr)]
    return next((each for each in calls if hasattr(Dataset, reading.called_name(each))), None)
