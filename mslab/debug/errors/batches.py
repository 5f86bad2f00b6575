"""Causes that suit one batch and not another: a size that is written out, and a first state."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np

from mslab._base.translation import sentences, tr, tr_later
from mslab.debug.errors.failure import Cause, Failure
from mslab.debug.errors.replay import Provenance, Replay
from mslab.debug.errors.settings import change_setting, follow, place_of
from mslab.debug.source import reading
from mslab.debug.source.reading import Code
from mslab.nested import map_leaves, tensors_in
from mslab.nn.layers.recurrent import _Recurrent
from mslab.ops.array.shape import _reshaped
from mslab.tensor import Tensor, wrap

_MOST_TRIES, _MOST_NUMBERS = 4, 2**24  # of other batch sizes, and in a batch that is tried
_SPREADING = ("tile", "broadcast_to", "repeat", "repeat_interleave", "expand")
_STATE_SIZES = {  # by the axis, counted from the end
    -3: tr_later(
        "{who} needs one state for each layer and direction, so this size must be {size}."
    ),
    -1: tr_later("{who} has hidden_size={size}, so this size must be {size}."),
}


def fixed_batch_size(failure: Failure) -> Cause | None:
    """A number among some sizes is the batch size, if a batch of that size gets through."""
    count = batch_size(failure)
    written: dict[int, list[Code]] = {}
    for size in _batch_sizes(failure) if count and isinstance(failure.error, ValueError) else ():
        for part in size.find(ast.Name | ast.Attribute | ast.Constant):
            number = _number(failure, part)
            if number and number != count and part not in written.setdefault(number, []):
                written[number].append(part)
    for number, parts in [*written.items()][:_MOST_TRIES]:
        if (replay := with_batch_size(failure, number)) and replay.passed:
            return _following_the_input(failure, parts, count, number)
    return None


def batch_size(failure: Failure) -> int:
    return next((len(x) for x in tensors_in(failure.inputs) if x.ndim), 0)


def with_batch_size(failure: Failure, size: int) -> Replay | None:
    """The pass once more, with its samples cut short or repeated."""
    count = batch_size(failure)

    def resized(x: Tensor) -> Tensor:
        return wrap(x._data[np.arange(size) % count]) if x.shape[:1] == (count,) else x

    if not count or sum(x.size for x in tensors_in(failure.inputs)) * size > _MOST_NUMBERS * count:
        return None
    return Replay(failure.function, map_leaves(resized, failure.inputs))


def _steps(failure: Failure) -> Iterator[tuple[Code | None, Provenance | None]]:
    """The calls of ops on the way to the failure, each with the tensor that it was given."""
    for origin in failure.origins:
        yield from ((reading.code_at(x.call), x.parent) for x in origin.ancestors() if x.op)
    if failure.inside(_reshaped) and not failure.layer and failure.origins:
        yield failure.here.call, failure.origins[0]


def _batch_sizes(failure: Failure) -> Iterator[Code]:
    """The sizes in those that stand where a batch size might."""
    for call, given in _steps(failure):
        sizes = sizes_in(call) if call else []
        if call and reading.called_name(call) in ("reshape", "view"):
            time_first = given and len(sizes) > 2 and given.shape[1:2] == (batch_size(failure),)
            yield from sizes[: 2 if time_first else 1] if sizes[1:] else ()
        elif call and (given is None or reading.called_name(call) in _SPREADING):
            yield from (size for size in sizes[:-1] or sizes if size.text != "1")


def sizes_in(call: Code) -> list[Code]:
    """The sizes of `x.view(2, 3)`, `ops.zeros(shape)` or `Tensor(np.ones((2, 3)), dtype)`."""
    if not isinstance(call.node, ast.Call):
        return []
    given = [*call.args, *(call.part(each.value) for each in call.node.keywords)]
    for each in given:
        shape = reading.assigned(each) or each
        if isinstance(shape.node, ast.Tuple | ast.List):
            return [*map(shape.part, shape.node.elts)]
    if reading.called_name(call) in ("Tensor", "tensor", "Parameter") and given:
        return sizes_in(given[0])
    return sizes_in(call.owner) if reading.called_name(call) == "astype" else call.args


def _number(failure: Failure, code: Code) -> int | None:
    """The whole number that a literal or a variable stands for."""
    frame = failure.running(code.scope)
    value = frame and frame.value(code)
    if value is None:
        source = follow(code, (), shared=True)[0]
        value = source.node.value if isinstance(source.node, ast.Constant) else None
    return value if type(value) is int and not isinstance(code.parent.node, ast.UnaryOp) else None


def _following_the_input(failure: Failure, parts: list[Code], count: int, number: int) -> Cause:
    """Each of `parts` gives `number` where the `count` of samples belongs."""
    first, *others = sorted(parts, key=lambda each: each.place[:2])
    fix = tr("This batch has {count} samples, not {number}.", count=count, number=number)
    if count == 1:
        fix = tr("This batch has 1 sample, not {number}.", number=number)
    fix = sentences(fix, tr("Let the size follow the input."))
    for line in sorted({each.place.line for each in others} - {first.place.line}):
        fix = sentences(fix, tr("Line {line} has the same number.", line=line))
    new = _size_of_input(failure, first, count)
    if new is None or not first.place.end:
        return Cause(first.place, fix)
    text = first.place.text
    on_the_line = [each.place for each in parts if each.place[:2] == first.place[:2]]
    for place in sorted(on_the_line, key=lambda each: -each.start):
        text = text[: place.start] + new + text[place.end :]
    return Cause(first.place, fix, text)


def _size_of_input(failure: Failure, at: Code, count: int) -> str | None:
    """`x.shape[0]`, for a tensor that has `count` there by the time that `at` is reached."""
    frame, scope = failure.running(at.scope), at.scope
    known = failure.replay.arguments.items() if failure.replay else ()
    args = next((args for code, args in known if reading.definition(code) == scope), ())
    for position, name in enumerate(reading.parameters_of(scope)):
        lines = [each.node.lineno for each in reading.stores(scope, name)]
        value: Any = None
        if frame and all(line < at.node.lineno for line in lines):
            value = frame.variables.get(name)
        elif all(line >= at.node.lineno for line in lines) and position < len(args):
            value = args[position]
        if isinstance(value, Tensor) and count in value.shape[:2]:
            return f"{name}.shape[{value.shape.index(count)}]"
    for call, given in _steps(failure):  # or else the tensor whose method this is: `x.view(4, -1)`
        if call and given and given.shape[:1] == (count,) and at.node in ast.walk(call.node):
            owner = getattr(call.node.func, "value", None)
            if isinstance(owner, ast.Name) and reading.stores(scope, owner.id):
                return f"{owner.id}.shape[0]"
    return None


def wrong_state(failure: Failure) -> Cause | None:
    """The state that a recurrent layer was given does not fit it, or its input."""
    check, layer = failure.inside(_Recurrent._mslab_checked_state), failure.layer
    if not isinstance(check.get("part"), Tensor) or not isinstance(failure.error, ValueError):
        return None
    who, x = failure.name(layer), failure.operands[0]
    given, wanted = check["part"].shape, (*check["sizes"], layer.hidden_size)
    wrong = [
        i for i in range(-len(given), 0) if len(given) == len(wanted) and given[i] != wanted[i]
    ]
    mixed_up = wrong == [-2] and x.ndim == 3 and given[1] == len(x) == batch_size(failure)
    if mixed_up and not layer.batch_first:
        return _batch_first(failure)
    source = _making_of_state(failure, check)
    sizes = sizes_in(source) if source else []
    if source is None or len(wrong) != 1 or len(sizes) != len(given):
        fix = tr(
            "{who} needs a state of shape {wanted} for this batch, but this one has {given}.",
            who=who,
            wanted=wanted,
            given=given,
        )
        if wrong == [-2]:
            fix = sentences(fix, tr("Make it for each batch, from the size of the input."))
        elif len(wanted) == 3:
            fix = sentences(
                fix,
                tr(
                    "Its axes are (layers * directions, batch, hidden_size), even with batch_first."
                ),
            )
        return Cause(source.place if source else failure.here.place, fix)
    axis = wrong[0]
    if axis != -2:
        fix = tr(_STATE_SIZES[axis], who=who, size=wanted[axis])
        return Cause.rewriting(sizes[axis], str(wanted[axis]), fix)
    states = [_making_of_state(failure, check | {"part": each}) for each in check["state"]]
    alike = [sizes_in(each) for each in dict.fromkeys(states) if each]
    parts = [each[axis] for each in alike if each[1:] and each[axis].text == sizes[axis].text]
    cause = _following_the_input(failure, parts, wanted[axis], given[axis])
    if cause.mended is None:
        cause.fix = sentences(
            cause.fix, tr("The state for each batch needs the number of samples in that batch.")
        )
    return cause


def _batch_first(failure: Failure) -> Cause | None:
    """The state has as many samples as the input has steps. Labels tell which is right."""
    layer, given = failure.layer, tensors_in(failure.inputs)
    who, count = failure.name(layer), batch_size(failure)
    if given[1:] and failure.function is not layer and all(x.shape[:1] == (count,) for x in given):
        fix = tr("{who} takes the state's {count} samples for steps, so {setting} must be {new}.")
        return change_setting(layer, "batch_first", True, fix, who=who, count=count)
    fix = tr(
        "{who} reads its input as (steps, batch, features). Is yours (batch, steps, "
        "features)? Then give the layer batch_first=True. If not, size the state by the "
        "input's second axis.",
        who=who,
    )
    return (place := place_of(layer)) and Cause(place, fix)


def _making_of_state(failure: Failure, check: dict[str, Any]) -> Code | None:
    """Where the refused part of a state was made: during the pass, or else as the source says."""
    origin = failure.replay and failure.replay.origin(check["part"])
    if origin and origin.op and not origin.parents:
        return reading.code_at(origin.call)
    given = failure.here.call and reading.argument_at(failure.here.call, "hx", 1)
    if not given:
        return None
    callers = [each.span for each in failure.learners[-2::-1]]
    source = follow(given, callers, shared=True)[0]
    if parts := getattr(source.node, "elts", None):
        index = [each is check["part"] for each in check["state"]].index(True)
        source = follow(source.part(parts[index]), callers, shared=True)[0]
    target = isinstance(source.node, ast.Name | ast.Attribute) and reading.binding(source)
    return reading.source_of(target) if target else source  # h, c = first_state(32)


def unlike_before(failure: Failure) -> Cause | None:
    """What has worked keeps its sizes: other ones would break the batches that suited it."""
    cell = failure.proven
    if cell is None or not failure.origins:
        return None
    fix = tr(
        "{name} has worked before, so other sizes in it would break those calls. Find "
        "out why this input differs from the earlier ones, and prepare it as they were.",
        name=failure.name(cell),
    )
    return Cause(failure.here.place, fix)
