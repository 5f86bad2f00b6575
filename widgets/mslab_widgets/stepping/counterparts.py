"""For a comparison with a reference: which of its tensors to show beside each of the learner's."""

from collections.abc import Iterable

import numpy as np

from mslab._base.translation import sentences, tr
from mslab.debug import Comparison, RecordedTensor


def counterparts(comparison: Comparison) -> dict[RecordedTensor, RecordedTensor]:
    found: dict[RecordedTensor, RecordedTensor] = {}
    pairs = [
        (each.event, each.reference_event) for each in comparison.layers if each.reference_event
    ]
    for ours, theirs in list(pairs):
        ops = [[op for op in call.walk() if op.kind == "op"] for call in (ours, theirs)]
        if [op.name for op in ops[0]] == [op.name for op in ops[1]]:  # built the same way
            pairs += zip(*ops, strict=True)
    events = [
        *comparison.recording.events,
        *(comparison.reference.events if comparison.reference else ()),
    ]
    leaving = {event.mirrors: event.outputs for event in events if event.mirrors}
    for ours, theirs in pairs:
        found.update(zip(ours.outputs, theirs.outputs, strict=False))
        given = dict(zip(ours.tensors, theirs.tensors, strict=False))
        weights = dict(zip(ours.parameters.values(), theirs.parameters.values(), strict=False))
        found.update((a.grad, b.grad) for a, b in weights.items() if a.grad and b.grad)
        shares = {share.gradient_of: share for share in leaving.get(theirs, ())}
        for share in leaving.get(ours, ()):
            other = (given | weights).get(share.gradient_of)  # type: ignore[arg-type]
            if other in shares:
                found[share] = shares[other]
    first = comparison.first
    if first and first.event and (value := _holding(first.event.outputs, first.ours)):
        found.setdefault(value, RecordedTensor(np.asarray(first.theirs)))  # a NumPy function's, say
    return found


def _holding(values: Iterable[RecordedTensor], array: np.ndarray) -> RecordedTensor | None:
    same = (x for x in values if x.array is not None and np.array_equal(x.array, array, True))
    return next(same, None)


def difference(ours: RecordedTensor, theirs: RecordedTensor) -> RecordedTensor | None:
    if ours.array is None or theirs.array is None or ours.shape != theirs.shape:
        return None
    with np.errstate(all="ignore"):
        dtype = np.result_type(ours.dtype, theirs.dtype, np.float32)
        gap = RecordedTensor(np.asarray(np.subtract(ours.array, theirs.array, dtype=dtype)))
    gap.name = (ours.gradient_of or ours).name
    return gap


def disagreement(ours: RecordedTensor, theirs: RecordedTensor) -> float:
    """The largest difference, as a share of the reference's largest number."""
    gap = difference(ours, theirs)
    if gap is None or not gap.finite:
        return np.inf
    sizes = [max(-each.summary.low, each.summary.high) for each in (gap, theirs)]
    return sizes[0] / (sizes[1] or 1) if gap.size else 0.0


def verdict(comparison: Comparison) -> str:
    first = comparison.first
    if first is None:
        return repr(comparison).splitlines()[0]
    where = tr("Yours and the reference first differ in the outermost call.")
    if first.layer:
        where = tr("Yours and the reference first differ at `{layer}`.", layer=first.layer)
    return sentences(where, tr("Tensor: {what}.", what=first.what), first.detail)
