"""Causes inside the network, found by walking back from the failure along a tensor's origins."""

from __future__ import annotations

import ast
import math
from types import NoneType
from typing import Any

from mslab import nn
from mslab._base import facts
from mslab._base.translation import sentences, tr, tr_later
from mslab.debug.errors.batches import batch_size, with_batch_size
from mslab.debug.errors.failure import Cause, Failure
from mslab.debug.errors.replay import Provenance
from mslab.debug.errors.settings import change_setting, making_of, place_of, rewrite
from mslab.debug.source import reading
from mslab.debug.source.places import Place
from mslab.debug.source.reading import Code
from mslab.dtype import as_dtype
from mslab.ops import expect
from mslab.ops.array.shape import _reshaped
from mslab.ops.math import matrix

_GIVEN = {  # by whether the layer reads the last axis, and whether that has one item
    (True, True): tr_later("{who} is given 1 feature, so {setting} must be {new}."),
    (True, False): tr_later("{who} is given {size} features, so {setting} must be {new}."),
    (False, True): tr_later("{who} is given 1 channel, so {setting} must be {new}."),
    (False, False): tr_later("{who} is given {size} channels, so {setting} must be {new}."),
}
_OTHER_WAYS = {  # by whether convolutions would not pad, and whether poolings would stride
    (True, False): tr_later(
        "Or change the layers before it to give {size}: Conv2d pads unless it is given "
        "pad_mode='valid'."
    ),
    (False, True): tr_later(
        "Or change the layers before it to give {size}: a pooling moves by 1 unless it "
        "is given a stride."
    ),
    (True, True): tr_later(
        "Or change the layers before it to give {size}: Conv2d pads and a pooling moves "
        "by 1, unless given pad_mode and stride."
    ),
}


def _place(origin: Provenance) -> Place | None:
    return place_of(origin.layer) if origin.layer else origin.call and Place.of(origin.call)


def _product(origin: Provenance) -> str:
    """The size of the last axis: `16 * 8 * 8` if it was flattened from (batch, 16, 8, 8)."""
    size = origin.shape[-1]
    for each in origin.path()[::-1]:
        if len(each.shape) > 2 and math.prod(each.shape[1:]) == size != each.shape[-1]:
            return " * ".join(str(n) for n in each.shape[1:] if n > 1)
        if each.shape[-1:] != (size,) or hasattr(each.layer, "out_channels"):
            break
    return str(size)


def returns_nothing(failure: Failure) -> Cause | None:
    cell: Any = failure.replay and failure.replay.gave_none
    construct = reading.definition(type(cell).construct) if cell is not None else None
    if not construct or not failure.is_about(NoneType):
        return None
    last = construct.part(construct.node.body[-1])
    fix = tr("{cls_name}.construct ends without returning its result.", cls_name=cell.cls_name)
    if isinstance(last.node, ast.Expr):
        return Cause.rewriting(last, f"return {last.text}", sentences(fix, tr("Add return.")))
    if isinstance(last.node, ast.Assign):
        line = f"return {last.part(last.node.targets[0]).text}"
        mended = last.replaced(last.text)
        return Cause(
            last.place._replace(start=0, end=0),
            tr("{fix} Add `{line}` after this line.", fix=fix, line=line),
            mended and f"{mended}\n{' ' * last.node.col_offset}{line}",
        )
    return Cause(last.place, tr("{fix} Make every way through it end with a return.", fix=fix))


def several_outputs(failure: Failure) -> Cause | None:
    """A layer such as LSTM gave a tuple, and all of it was passed on."""
    if not failure.layer or not failure.origins or not isinstance(failure.given[0], tuple):
        return None
    origin = failure.origins[0]
    call = reading.code_at(origin.call)
    if origin.layer is None or not call or origin.call == failure.here.span:
        return None
    fix = tr(
        "{name} returns {count} things. Pick the first.",
        name=failure.name(origin.layer),
        count=len(failure.given[0]),
    )
    return Cause.rewriting(call, f"{call.text}[0]", fix)


def wrong_reshape(failure: Failure) -> Cause | None:
    """A reshape that failed, or one that went through but mixed up the samples."""
    if (reshape := failure.inside(_reshaped)) and not failure.layer and failure.origins:
        return _failed_reshape(failure.here.call, failure.origins[0], reshape["shape"])
    counts = {origin.shape[:1] for origin in failure.origins}
    for origin in failure.origins[0].path()[::-1] if failure.origins else ():
        parent = origin.parent
        if origin.op != "Reshape" or not parent or len(parent.shape) < 2:
            continue
        lost = len(origin.shape) == 1 or (len(counts) > 1 and parent.shape[:1] in counts)
        if lost and origin.shape[:1] != parent.shape[:1] and origin.array.size > len(parent.array):
            return _reshape_to(reading.code_at(origin.call), parent, origin.shape)
    return None


def _failed_reshape(call: Code | None, origin: Provenance, shape: tuple[int, ...]) -> Cause | None:
    """Advice keeps the number of axes that was asked for, and needs a sign of what was meant."""
    if call is None or not shape:
        return None
    each = math.prod(origin.shape[1:])
    if len(shape) == 1 and (shape[0] != each or each == 1):
        fix = tr("Write -1 as the size, so that it follows the input.")
        return next((Cause.rewriting(size, "-1", fix) for size in _sizes(call, 1)), None)
    first_is_batch = shape[0] in (-1, *origin.shape[:1]) and each > 1
    if first_is_batch or len(shape) == 1 or math.prod(shape[1:]) in (each, -1):
        return _reshape_to(call, origin, shape)
    return None


def _sizes(call: Code, count: int) -> list[Code]:
    """The sizes in a call of `reshape`, if there is an expression for each."""
    written = [size for arg in call.node.args for size in getattr(arg, "elts", [arg])][-count:]
    spread = any(isinstance(each, ast.Starred) for each in written)
    return [*map(call.part, written)] if len(written) == count and not spread else []


def _reshape_to(call: Code | None, origin: Provenance, shape: tuple[int, ...]) -> Cause | None:
    if call is None or len(origin.shape) < 2:
        return None
    batch, each = origin.shape[0], math.prod(origin.shape[1:])
    product, sizes = " * ".join(map(str, origin.shape[1:])), _sizes(call, len(shape))
    owner = call.owner.text if isinstance(call.node.func, ast.Attribute) else None
    rest_fits = math.prod(shape[1:]) in (each, -1)
    if rest_fits and sizes[1:] and sizes[0].text != "-1" and shape[0] != batch:
        fix = tr(
            "This batch has {batch} samples, not {shape}. Let the size follow the input.",
            batch=batch,
            shape=shape[0],
        )
        if batch == 1:
            fix = tr(
                "This batch has 1 sample, not {shape}. Let the size follow the input.",
                shape=shape[0],
            )
        new = "-1" if -1 not in shape else None
        if new is None and owner and len(call.node.args) > 1:
            new = f"{owner}.shape[0]"
        return Cause.rewriting(sizes[0], new, fix)
    if each == 1:
        return None
    fact = tr("Each sample in {shape} has {each} values.", shape=origin.shape, each=each)
    if len(shape) == 1 and owner and not call.node.args:
        fix = tr("{fact} This joins the batch axis too. Keep it, as nn.Flatten() does.", fact=fact)
        return Cause.rewriting(call, f"{owner}.flatten(start_dim=1)", fix)
    if len(shape) > 2:
        return Cause(
            call.place, tr("{fact} The sizes after the first must multiply to that.", fact=fact)
        )
    if not sizes[1:]:
        return Cause(
            call.place,
            tr(
                "{fact} Keep the batch axis: reshape to (-1, {product}).",
                fact=fact,
                product=product,
            ),
        )
    fix = tr(
        "{fact} So put {product} here, and in a Dense that follows.", fact=fact, product=product
    )
    return rewrite(sizes[1], (), product, fix)


def missing_flatten(failure: Failure) -> Cause | None:
    layer, x = failure.layer, failure.operands[0] if failure.operands else None
    if not isinstance(layer, nn.Dense) or x is None or not isinstance(failure.error, ValueError):
        return None
    size = math.prod(x.shape[1:])
    if x.ndim < 3 or (x.ndim == 3 and size != layer.in_channels):
        return None
    fix = tr("Dense takes one row for each sample, so flatten the {shape} first.", shape=x.shape)
    if size != layer.in_channels:
        fix = sentences(
            fix, tr("{name} then needs in_channels={size}.", name=failure.name(layer), size=size)
        )
    call, made = failure.here.call, making_of(layer)
    if call and call.args and failure.here.value(call.callee) is layer:
        given = call.args[0]
        return Cause.rewriting(given, f"{given.operand}.flatten(start_dim=1)", fix)
    fix = sentences(fix, tr("Put nn.Flatten() before this layer."))
    listed = made and isinstance(made.node.parent, ast.List | ast.Call)
    new = made and listed and made.replaced(f"{failure.spelled('nn.Flatten')}(), {made.text}")
    return (place := place_of(layer)) and Cause(place, fix, new or None)


def wrong_size(failure: Failure) -> Cause | None:
    """A layer that was built for another size than it is given."""
    layer = failure.layer
    if layer is None or not failure.origins or isinstance(failure.error, TypeError):
        return None
    origin, name = failure.origins[0], failure.name(layer)
    shape = origin.shape
    if cause := _mixing_samples(failure):
        return cause
    if isinstance(layer, nn.Embedding) and origin.array.min() >= 0:
        top = int(origin.array.max())
        fix = tr("{who} is given ids up to {top}, so {setting} must be at least {new}.")
        return change_setting(layer, "vocab_size", top + 1, fix, who=name, top=top)
    if isinstance(layer, nn.LayerNorm) and len(shape) > 1:
        wanted = shape[layer.begin_params_axis :]
        fix = tr("{who} is given {shape}, so {setting} must be {new}.")
        return change_setting(layer, "normalized_shape", wanted, fix, who=name, shape=shape)
    made = making_of(layer)
    if isinstance(layer, nn.BatchNorm2d) and len(shape) == 2 and made and "2d" in made.text:
        fix = tr("After Flatten or Dense there are no images any more. Use BatchNorm1d.")
        return Cause.rewriting(made, made.text.replace("2d", "1d", 1), fix)
    if len(shape) < 2 or failure.inside(expect.layout):
        return None
    for setting in ("in_channels", "input_size", "num_features", "num_channels"):
        last = isinstance(layer, nn.Dense) or setting == "input_size"
        size = shape[-1 if last else 1]
        if getattr(layer, setting, size) != size:
            new, fix = _product(origin) if last else size, tr(_GIVEN[last, size == 1])
            cause = change_setting(layer, setting, new, fix, who=name, size=size)
            if cause and isinstance(layer, nn.Dense):
                cause.fix = sentences(cause.fix, _other_way(origin, layer.in_channels))
            return cause
    return None


def _mixing_samples(failure: Failure) -> Cause | None:
    """No setting suits a size that grows with the batch. The reshape before it is at fault."""
    origin, count = failure.origins[0], batch_size(failure)
    steps = [x for x in origin.path() if x.op == "Reshape" and x.parent and count not in x.shape]
    replay = with_batch_size(failure, 2 * count) if steps else None
    other = Failure(replay.error) if replay and replay.error else None
    if not other or other.layer is not failure.layer or not other.operands:
        return None
    if other.operands[0].shape[-1:] == origin.shape[-1:] or not (place := _place(steps[0])):
        return None
    fix = tr(
        "This spreads {count} samples over the shape {shape}, so the size of a row "
        "depends on the batch. Keep the batch as the first axis.",
        count=count,
        shape=steps[0].shape,
    )
    return Cause(place, fix)


def _other_way(origin: Provenance, expected: int) -> str:
    """Two defaults surprise people. Say so if without them the size would have been right."""
    images = [each for each in origin.path() if len(each.shape) == 4]
    windows = [each.layer for each in images if hasattr(each.layer, "_mslab_sliding")]
    for (unpadded, strided), advice in _OTHER_WAYS.items() if windows else ():
        size = images[0].shape[2:]
        for layer in windows:
            how, convolves = layer._mslab_sliding, hasattr(layer, "out_channels")
            if convolves and unpadded and how.pad_mode == "same":
                how = how._replace(pad_mode="valid")
            if not convolves and strided and how.window.stride == (1, 1):
                how = how._replace(window=how.window._replace(stride=how.window.kernel))
            fits = how.pad_mode != "valid" or all(map(int.__ge__, size, how.dilated_size))
            size = how.over(size).output_size(size) if fits and min(size) else (0, 0)
        if images[-1].shape[1] * math.prod(size) == expected:
            return tr(advice, size=expected)
    return ""


def missing_transpose(failure: Failure) -> Cause | None:
    """Queries times keys: both end in the same features, which a product needs on other axes."""
    multiplied = failure.frames[-1].frame.f_globals is vars(matrix)
    if failure.layer or not multiplied or isinstance(failure.error, TypeError):
        return None
    shapes = [each.shape for each in failure.operands]
    if len(shapes) != 2 or min(map(len, shapes)) < 2:
        return None
    if not shapes[0][-1] == shapes[1][-1] != shapes[1][-2]:
        return None
    fix = tr(
        "Both have rows of {shapes} values. Is each row of the first to meet each row "
        "of the second, as queries meet keys? Then transpose the second, with "
        "swapaxes(-1, -2).",
        shapes=shapes[0][-1],
    )
    return Cause(failure.here.place, fix)


def parted_branches(failure: Failure) -> Cause | None:
    """Two tensors that are added or joined: find the layer at which their shapes parted."""
    if failure.layer or len(failure.origins) < 2 or isinstance(failure.error, TypeError):
        return None
    short, long = sorted(failure.origins[:2], key=lambda each: each.depth)
    multiplied = failure.frames[-1].frame.f_globals is vars(matrix)
    if len(short.shape) != len(long.shape) or multiplied:
        return None
    joining = (each.variables for each in failure.frames if "shapes" in each.variables)
    joined = next((each["axis"] for each in joining if "axis" in each), None)
    pairs = enumerate(zip(short.shape, long.shape, strict=True))
    axes = [
        i for i, (a, b) in pairs if a != b and (1 not in (a, b) if joined is None else i != joined)
    ]
    for ours, other in ((long, short), (short, long)) if axes else ():
        shared = set(other.ancestors())
        for origin in ours.path()[::-1]:
            before = origin.parent
            if origin in shared or not before or len(before.shape) != len(origin.shape):
                break
            changed = [i for i in axes if before.shape[i] != origin.shape[i]]
            if changed and (cause := _parted_at(failure, origin, changed[-1], other.shape)):
                return cause
    return None


def _parted_at(
    failure: Failure, origin: Provenance, axis: int, wanted: tuple[int, ...]
) -> Cause | None:
    layer, before = origin.layer, origin.path()[-2].shape
    who = failure.name(layer) if layer else origin.op
    fix = tr(
        "{who} turns {before} into {shape}, but the other branch is {wanted}.",
        who=who,
        before=before,
        shape=origin.shape,
        wanted=wanted,
    )
    other_way = tr("Or pass the other branch through a layer that makes the same change.")
    if change := _keeping_the_size(layer, axis, before, wanted):
        return change_setting(
            layer,
            *change,
            sentences(fix, tr("So {setting} must be {new}."), other_way),
        )
    return (place := _place(origin)) and Cause(
        place, tr("{fix} Keep the size here. {other_way}", fix=fix, other_way=other_way)
    )


def _keeping_the_size(
    layer: Any, axis: int, before: tuple, wanted: tuple
) -> tuple[str, Any] | None:
    """The setting, and its value, with which a layer would give the size that is wanted."""
    if not hasattr(layer, "out_channels"):
        return None
    if axis == (len(wanted) - 1 if isinstance(layer, nn.Dense) else 1):
        return "out_channels", wanted[axis]
    if before[axis] != wanted[axis]:
        return None
    if layer.stride != (1, 1):
        return "stride", 1
    padding = "padding", layer._mslab_sliding.dilated_size[-1] // 2
    return {"valid": ("pad_mode", '"same"'), "pad": padding}.get(layer.pad_mode)


def changed_dtype(failure: Failure) -> Cause | None:
    """The step at which a tensor got the dtype that is refused later."""
    for operand in failure.origins:
        dtype = as_dtype(operand.array.dtype)
        if not facts.refuses(failure.error, dtype) or operand.array.dtype == "float32":
            continue
        origin = operand
        while same := [each for each in origin.parents if each.array.dtype == operand.array.dtype]:
            origin = same[0]
        if (origin.op or origin.layer) and (place := _place(origin)):
            return Cause(
                place,
                tr("The values become {dtype} here. {advice}", dtype=dtype, advice=failure.advice),
            )
    return None


def refusing_layer(failure: Failure) -> Cause | None:
    """With nothing better to say, show the layer: a SequentialCell's traceback does not."""
    place = failure.layer is not None and place_of(failure.layer)
    return Cause(place) if place else None
