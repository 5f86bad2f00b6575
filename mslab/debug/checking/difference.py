"""How two arrays differ: by how much, where, and in what way."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mslab._base.columns import padded, wrapped
from mslab._base.translation import sentences, tr, tr_later
from mslab.debug.source.places import Place
from mslab.debug.stepper.recording import Event

_MOST_AXES = 5  # whose orders are all tried


@dataclass(eq=False, repr=False)
class Difference:
    """One tensor that is not what it should be.

    Attributes:
        stage: "values" or "gradients".
        layer: the path of the cell, such as "features.1". The outermost cell's is "".
        what: a label that stands by itself, such as "the output" or "the gradient of x".
        kind: "shape", "transposed", "NaN", "infinity", "all zeros", "constant", "factor",
            "offset", "reordered", "slightly off", "part", "uninitialised parameter", "parameter",
            "ignores dout", "swapped" or "other". `detail` says the same in a sentence.
        wrong: for each element, whether it is outside the tolerance. None if the shapes differ.
        largest, index: the largest difference, and its position.
        factor: for the kind "factor", `ours / theirs`.
        sampled: how many elements were measured, if not all. The others are NaN in `theirs`.
        parameter: the name of the parameter to blame, if there is one.
        place: the line to look at.
        event, reference_event: the steps of the two recordings at which they part.
    """

    stage: str
    layer: str
    what: str
    ours: np.ndarray
    theirs: np.ndarray
    kind: str = "other"
    detail: str = ""
    wrong: np.ndarray | None = None
    largest: float = float("nan")
    index: tuple[int, ...] | None = None
    factor: float | None = None
    parameter: str | None = None
    sampled: int | None = None
    place: Place | None = None
    event: Event | None = None
    reference_event: Event | None = None

    def lines(self, ours: str, theirs: str) -> list[str]:
        """The report, with a name for each side."""
        rows = {tr("Tensor"): self.what, tr("Diagnosis"): self.detail}
        if self.wrong is not None and self.index is not None:
            a, b = self.ours[self.index], self.theirs[self.index]
            count = self.sampled or self.wrong.size
            rows[tr("How much")] = tr(
                "{wrong:,} of {count:,} numbers differ. "
                "The worst is at {index}: {ours} {a:.6g}, {theirs} {b:.6g}.",
                wrong=int(self.wrong.sum()),
                count=count,
                index=list(self.index),
                ours=ours,
                a=a,
                theirs=theirs,
                b=b,
            )
            rows[tr("Where")] = "" if self.sampled else _where(self.wrong)
        lines = [
            line
            for title, text in rows.items()
            if text
            for line in wrapped(text, 100, _margin(title), " " * 15)
        ]
        if self.place and self.place.text:
            lines += [
                _margin(tr("Look at")) + str(self.place),
                f"{'':<15}{self.place.text.strip()}",
            ]
        return lines

    def __repr__(self) -> str:
        return f"Difference(layer={self.layer!r}, what={self.what!r}, kind={self.kind!r})"


def _margin(title: str) -> str:
    return "  " + padded(tr("{title}:", title=title), 13)


def size_of(array: np.ndarray) -> float:
    """The root mean square of the finite numbers."""
    values = np.abs(array[np.isfinite(array)]).astype(np.float64)
    return float(np.sqrt(np.mean(values**2))) if values.size else 0.0


def outside(ours: np.ndarray, theirs: np.ndarray, allowed: Any) -> np.ndarray:
    """Which elements differ by more than is allowed. Two NaNs, or equal infinities, do not."""
    with np.errstate(all="ignore"):
        near = np.isfinite(theirs) & (np.abs(_wide(ours) - _wide(theirs)) <= allowed)
    return np.asarray(~(near | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))))


def _wide(array: np.ndarray) -> np.ndarray:
    return array.astype(np.promote_types(array.dtype, np.float64))


def describe(difference: Difference, allowed: Any) -> Difference | None:
    """Fill in a difference from its two arrays. None if they agree."""
    d = difference
    if d.ours.shape == d.theirs.shape:
        d.wrong = outside(d.ours, d.theirs, allowed)
        if not d.wrong.any():
            return None
        with np.errstate(all="ignore"):
            gaps = np.where(d.wrong, np.abs(_wide(d.ours) - _wide(d.theirs)), -1)
        d.index = tuple(map(int, np.unravel_index(np.argmax(gaps), gaps.shape)))
        d.largest = float(gaps[d.index])
    with np.errstate(all="ignore"):
        d.kind, d.detail = next(_kinds(d, _wide(d.ours), _wide(d.theirs), allowed))
    return d


def _kinds(d: Difference, a: np.ndarray, b: np.ndarray, allowed: Any) -> Iterator[tuple[str, str]]:
    """Each kind that fits, the most telling first."""

    def fits(candidate: Any) -> bool:
        return not outside(np.asarray(candidate), b, allowed).any()

    for axes in itertools.permutations(range(a.ndim)) if a.ndim == b.ndim <= _MOST_AXES else ():
        if a.transpose(axes).shape == b.shape and fits(a.transpose(axes)):
            yield "transposed", tr("The numbers are right after transpose{axes}.", axes=axes)
    if d.wrong is None:
        detail = tr_later("The shape is {shape}, but should be {wanted}.")
        if a.size == b.size and fits(a.reshape(b.shape)):
            detail = tr_later(
                "The numbers are right, but the shape is {shape} and should be {wanted}."
            )
        yield "shape", tr(detail, shape=a.shape, wanted=b.shape)
        return
    if (np.isnan(a) & d.wrong).any():
        yield "NaN", tr("It holds NaN. Look for 0 / 0, inf - inf, or a root or log of a negative.")
    if (np.isinf(a) & d.wrong).any():
        yield "infinity", tr("It holds infinity. Look for x / 0, log(0), or exp of a large number.")
    if not np.isfinite(b[d.wrong]).all():
        yield "NaN", tr("The reference itself has NaN or infinity here.")
    if not a.any():
        yield "all zeros", tr("It is all zeros. Is something multiplied by 0, or never filled in?")
    if a.size > 1 and np.all(a == a.flat[0]) and not np.all(b == b.flat[0]):
        yield "constant", tr("Every number is {value:.6g}, whatever the input.", value=a.flat[0])
    factor = np.vdot(b, a).real / np.vdot(b, b).real
    if np.isfinite(factor) and factor and a.size > 1 and fits(a / factor):
        d.factor = float(factor)
        detail = tr("Every number is {factor:.4g} times what it should be.", factor=factor)
        yield "factor", sentences(detail, _hint(factor, a.shape))
    if a.size > 1 and fits(a - np.mean(a - b)):
        yield "offset", tr("Every number is off by the same {offset:+.6g}.", offset=np.mean(a - b))
    if (
        d.wrong.sum() > 1
        and not outside(np.sort(a[d.wrong]), np.sort(b[d.wrong]), np.max(allowed)).any()
    ):
        yield "reordered", tr("The numbers are in another order. Check reshapes and transposes.")
    if a.size == 1 and np.isfinite(factor):
        d.factor = float(factor)
        detail = tr("The number is {factor:.4g} times what it should be.", factor=factor)
        yield "factor", sentences(detail, _hint(factor, a.shape))
    if d.largest < 0.01 * np.abs(b).max():
        yield "slightly off", tr("It is slightly off. Check eps, n against n - 1, and the dtype.")
    if d.wrong.mean() < 0.9:
        yield "part", sentences(tr("It is right in part."), _part(a, b, d.wrong))
    yield "other", tr("There is no simple pattern: the formula itself differs.")


def _hint(factor: float, shape: tuple[int, ...]) -> str:
    if abs(factor + 1) < 1e-3:
        return tr("The sign is flipped.")
    for size in {*shape, int(np.prod(shape))} - {0, 1, 2}:
        if min(abs(factor / size - 1), abs(factor * size - 1)) < 1e-3:
            return tr("The shape is {shape}: is a sum mixed up with a mean?", shape=shape)
    return ""


def _part(a: np.ndarray, b: np.ndarray, wrong: np.ndarray) -> str:
    if not a[wrong].any():
        return tr("Each wrong number is 0.")
    if not b[wrong].any():
        return tr("Each wrong number should be 0: is a mask or a case missing?")
    return tr("Check the indices, the padding, and each case of the formula.")


def _where(wrong: np.ndarray) -> str:
    """The positions along each axis to which the differences keep, if it is not by chance."""
    if wrong.all() or wrong.sum() == 1:
        return tr("They differ everywhere.") if wrong.size > 1 and wrong.all() else ""
    parts = []
    for axis in range(wrong.ndim):
        hit = np.flatnonzero(np.moveaxis(wrong, axis, 0).reshape(wrong.shape[axis], -1).any(1))
        run = len(hit) > 2 and hit[-1] - hit[0] == len(hit) - 1
        whole = len(hit) == wrong.shape[axis] or not (run or len(hit) <= 4)
        listed = f"{hit[0]}:{hit[-1] + 1}" if run else str(hit.tolist() if hit[1:].size else hit[0])
        parts.append(":" if whole else listed)
    if set(parts) != {":"}:
        return tr("They differ only within [{names}].", names=", ".join(parts))
    for width in (1, 2, 3) if wrong.ndim == 4 else ():
        inner = wrong[..., width:-width, width:-width]
        if inner.size and not inner.any():
            return tr("They differ only at the borders of the images, as with other padding.")
    return tr("The differences are scattered over the tensor.")
