"""Finding the stage of a pipeline at which a column should have been put right."""

from __future__ import annotations

import ast
import re
from typing import Any

import numpy as np

from mslab._base.source import Line
from mslab._base.translation import sentences, tr, tr_later
from mslab.dataset.pipeline.dataset import BatchDataset, Dataset, MapDataset
from mslab.debug.errors.failure import Cause, Failure
from mslab.debug.errors.repairs import Repair, written
from mslab.debug.errors.settings import making_of, place_of, with_keyword
from mslab.debug.source import reading
from mslab.debug.source.reading import Code
from mslab.dtype import as_dtype

_RESCALE = "dataset.vision.Rescale(1 / 255, 0)"  # which makes float32 of pixels
_UNNAMED_COLUMN = tr_later(
    "A map that names no column changes the first, {column!r}. Name the one you mean."
)


def _is_batched(dataset: Dataset) -> bool:
    return any(isinstance(each, BatchDataset) for each in dataset._mslab_stages())


def faulty_stage(
    failure: Failure, dataset: Dataset, column: str, repairs: list[Repair], value: np.ndarray
) -> Cause | None:
    """The cause, when `column` reaches the network as `value` and needs these repairs."""
    stages: list[Any] = [*dataset._mslab_stages()]
    for stage in stages:
        if dropped := next(filter(None, map(_dropped, stage._mslab_consumers)), None):
            name = dropped.owner.text
            fix = tr(
                "{called_name} gives a new dataset. Keep its result.",
                called_name=reading.called_name(dropped),
            )
            return Cause.rewriting(dropped, f"{name} = {dropped.text}", fix)
    if any(each.name in ("batch", "one image", "one picture") for each in repairs):
        fix = tr("The dataset gives one sample at a time. Add .batch(32) after its last stage.")
        return _after(dataset, ".batch(32)", fix) if not _is_batched(dataset) else None
    if repairs[0].name == "two batches":
        return _batched_twice(dataset)
    if repairs[0].name == "float32" and (cause := _cast_of_the_wrong_column(stages, column)):
        return cause
    pixels = value.dtype == np.uint8 and value.ndim > 2
    names = ["pixels" if pixels and each.name == "float32" else each.name for each in repairs]
    transforms = [_RESCALE if pixels and x.name == "float32" else x.transform for x in repairs]
    added = failure.spelled(", ".join(transforms))
    fix = sentences(*(tr(each.why) for each in repairs))
    if names[0] in ("int32", "float32", "pixels"):
        fix = tr(
            "Column {column!r} is {dtype}. {fix}",
            column=column,
            dtype=as_dtype(value.dtype),
            fix=fix,
        )
    maps = [each for each in stages if isinstance(each, MapDataset)]
    maps = [each for each in maps if column in each.output_columns]
    if "lambda" in added:  # written for one row, so it must come before `batch`
        maps = [each for each in maps if not _is_batched(each)]
    if not maps and not pixels and (cause := _in_array(stages[-1], column, repairs, fix)):
        return cause
    if not maps:
        new = f".map({f'[{added}]' if len(names) > 1 else added}, {column!r})"
        return _after(stages[-1], new, tr("{fix} Add a map after this stage.", fix=fix))
    call = making_of(maps[0])
    given = call and reading.argument_at(call, "operations", 0)
    if not given:
        return (place := place_of(maps[0])) and Cause(
            place, tr("{fix} Add {added} to the end of this map.", fix=fix, added=added)
        )
    return _in_map(failure, given, names, added, fix)


def _cast_of_the_wrong_column(stages: list[Dataset], column: str) -> Cause | None:
    """A cast that is meant for the labels, in a `map` that names no column."""
    for stage in stages:
        if not isinstance(stage, MapDataset) or column not in stage.output_columns:
            continue
        call, others = making_of(stage), [n for n in stage.get_col_names() if n != column]
        if not call or len(call.node.args) + len(call.node.keywords) != 1 or len(others) != 1:
            continue
        if re.search(r"TypeCast\([\w.]*int\d+\)\)$", call.text):
            mended = with_keyword(call, "input_columns", repr(others[0]))
            return Cause(call.place, tr(_UNNAMED_COLUMN, column=column), mended)
    return None


def _in_map(failure: Failure, given: Code, names: list[str], added: str, fix: str) -> Cause:
    listed = reading.assigned(given)
    operations = listed if listed and isinstance(listed.node, ast.List | ast.Tuple) else given
    in_list = bool(getattr(operations.node, "elts", None))
    last = operations.part(operations.node.elts[-1]) if in_list else operations
    made = reading.assigned(last) or last
    if names in (["int32"], ["float32"]) and reading.called_name(made) == "TypeCast":
        wanted, wrong = failure.spelled(names[0]), [*made.node.args, *made.node.keywords][0]
        at = made.part(getattr(wrong, "value", wrong) if made.node.keywords else wrong)
        cause = Cause.rewriting(
            at, wanted, tr("{fix} Cast it to {wanted}.", fix=fix, wanted=wanted)
        )
    elif names == ["axes mixed"] and reading.called_name(made) == "HWC2CHW":
        fix = tr("The channels were first already (ToTensor moves them too). Take this one out.")
        text, start, end = last.place[2:5]
        alone = not in_list or len(operations.node.elts) == 1 or not end
        shorter = text[:start].rstrip(", ") + text[end:]
        cause = Cause(last.place, fix, None if alone or not text[:start].strip() else shorter)
    else:
        new = f"{last.text}, {added}" if in_list else f"[{last.text}, {added}]"
        unknown = not in_list and not isinstance(made.node, ast.Call | ast.Lambda)
        fix = sentences(fix, tr("Add {added} to the end of these transforms.", added=added))
        cause = Cause(last.place, fix, None if unknown else last.replaced(new))
    cause.through = (given.place,) if given.place[:2] != cause.place[:2] else ()
    return cause


def _after(stage: Dataset, new: str, fix: str) -> Cause | None:
    call = making_of(stage)
    statement = call and call.node.parent
    if call and isinstance(statement, ast.Assign) and statement.lineno == statement.end_lineno:
        name, indent = call.part(statement.targets[0]).text, " " * statement.col_offset
        return Cause(call.place, fix, f"{call.place.text}\n{indent}{name} = {name}{new}")
    if call:
        return Cause.rewriting(call, call.text + new, fix)
    return (place := place_of(stage)) and Cause(
        place, sentences(fix, tr("Write {code}.", code=new))
    )


def _dropped(line: Line | None) -> Code | None:
    """A call such as `data.batch(32)` that is a statement of its own."""
    calls = [each for each in reading.calls_on(line) if isinstance(each.node.parent, ast.Expr)]
    return next((each for each in calls if hasattr(Dataset, reading.called_name(each))), None)


def _in_array(source: Dataset, column: str, repairs: list[Repair], fix: str) -> Cause | None:
    """A column that is one of the learner's arrays is best mended where that is made."""
    call = making_of(source) if type(source).__name__ == "NumpySlicesDataset" else None
    given = call and reading.argument_at(call, "data", 0)
    if not given or column not in source.get_col_names():
        return None
    given = reading.assigned(given) or given
    columns = given.node.values if isinstance(given.node, ast.Dict) else [given.node]
    columns = given.node.elts if isinstance(given.node, ast.Tuple) else columns
    if len(columns) != len(source.get_col_names()):
        return None
    use = given.part(columns[source.get_col_names().index(column)])
    made = reading.assigned(use) or use
    if type(made.node) not in (ast.Call, ast.BinOp, ast.Subscript) or made.replaced("") is None:
        return None  # it may be a list, on which NumPy's methods would not work
    recast = reading.called_name(made) == "astype" and "astype" in repairs[-1].code
    for_numpy = [x._replace(code=re.sub(r"\w+32", r'"\g<0>"', x.code)) for x in repairs]
    text = written(for_numpy, made.owner.operand if recast else made.operand)
    return Cause(made.place, fix, made.replaced(text), (use.place,))


def _batched_twice(dataset: Dataset) -> Cause | None:
    batches = [each for each in dataset._mslab_stages() if isinstance(each, BatchDataset)]
    place = place_of(batches[0]) if len(batches) > 1 else None
    return place and Cause(
        place, tr("This batches data that is batched already. Keep only one batch.")
    )
