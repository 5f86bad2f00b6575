"""Measuring a gradient: nudge one number, and see how far the output moves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mslab.debug.checking.difference import Difference, describe, outside, size_of

Outputs = Callable[[], Sequence[np.ndarray]]

# By the bytes of a float.
_TOLERANCES = {8: 1e-4, 4: 2e-3, 2: 5e-2}
_STEPS = {8: (2.0**-20, 2.0**-10, 2.0**-6), 4: (2.0**-10, 2.0**-6, 2.0**-14), 2: (2.0**-4, 2.0**-6)}


class _Slope(NamedTuple):
    """What one size of step measures. `bend` is how far its left and right sides differ from it."""

    step: float
    value: float
    bend: float
    noise: float

    @property
    def doubt(self) -> float:
        """At a kink, any slope between those of its two sides will do."""
        return self.bend + self.noise


def random_seeds(outputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Gradients to start from. All ones would hide much: a softmax's sum never changes."""
    stream = np.random.default_rng(0)
    sizes = [stream.uniform(0.5, 1.5, x.shape) * stream.choice((-1, 1), x.shape) for x in outputs]
    return [np.asarray(each, x.dtype) for each, x in zip(sizes, outputs, strict=True)]


def measure(
    difference: Difference,
    array: np.ndarray,
    run: Outputs,
    seeds: Sequence[np.ndarray],
    most: int,
    tolerance: float = 0.0,
) -> tuple[Difference | None, int]:
    """Hold the gradient `difference.ours` against finite differences.

    `run` must read `array`, which is nudged in place. Gives the finished difference, or None if
    there is none, and how many elements could be measured. Of more than `most`, a sample is.
    """
    claimed, base = difference.ours.astype(np.float64), [np.array(each) for each in run()]
    if not all(np.isfinite(each).all() for each in base):
        return None, 0
    chosen = np.arange(array.size)
    if array.size > most:
        chosen = np.sort(np.random.default_rng(0).choice(array.size, most, replace=False))
    measured, allowed = np.full(array.shape, np.nan), np.zeros(array.shape)
    itemsize = min(x.itemsize for x in (array, *base) if x.dtype.kind == "f")
    tolerance, typical = max(tolerance, _TOLERANCES[itemsize]), size_of(claimed)
    loosely, rough = np.zeros(array.shape), False
    for flat in chosen:
        index = np.unravel_index(flat, array.shape)
        room = tolerance * (abs(claimed[index]) + typical)
        room = room if np.isfinite(room) else tolerance * typical
        slopes: list[_Slope] = []
        for slope in _slopes(array, index, run, base, seeds, itemsize):
            slopes.append(slope)
            if abs(claimed[index] - slope.value) <= room + min(slope.noise, room):
                slopes = [slope]  # no other step is needed
                break
        if slopes:
            best = min(slopes, key=lambda each: each.doubt)
            measured[index], allowed[index] = best.value, room + best.doubt
            finest = sorted(slopes)[:2]
            loosely[index] = room + max(abs(x.value - best.value) + x.doubt for x in finest)
            rough |= any(
                abs(x.value - best.value) > room + x.noise + best.noise for x in slopes[:2]
            )
    # Without float64, even a small step passes over many kinks of a deep network. That shows as
    # slopes that change with the step, and then only what is outside all fine ones counts.
    allowed = np.maximum(allowed, loosely) if rough and itemsize < 8 else allowed
    known = np.isfinite(measured)
    off = outside(claimed[known], measured[known], allowed[known])
    slight = not outside(claimed[known], measured[known], allowed[known] + typical / 2).any()
    if itemsize < 8 and slight and off.sum() <= known.sum() // 16:  # a few are left even so
        return None, int(known.sum())
    if known.all():
        difference.theirs = measured
        return describe(difference, allowed), array.size
    sample = Difference("", "", "", claimed[known], measured[known])
    if not known.any() or describe(sample, allowed[known]) is None:
        return None, int(known.sum())
    assert sample.index is not None
    difference.theirs, difference.wrong = measured, np.zeros(array.shape, bool)
    difference.wrong[known] = sample.wrong
    difference.index = tuple(map(int, np.argwhere(known)[sample.index[0]]))
    difference.sampled = int(known.sum())
    difference.kind, difference.detail = sample.kind, sample.detail
    difference.largest, difference.factor = sample.largest, sample.factor
    return difference, int(known.sum())


def _slopes(
    array: np.ndarray,
    index: tuple,
    run: Outputs,
    base: Sequence[np.ndarray],
    seeds: Sequence[np.ndarray],
    itemsize: int,
) -> Iterator[_Slope]:
    """The slope at one element, by steps of several sizes.

    No one step suits all: a small one drowns in rounding, and a large one passes over bends.
    """
    old = array[index]
    size, rounding = abs(float(old)), float(np.finfo(f"f{itemsize}").eps)
    steps = [step * max(size, 1) for step in _STEPS[itemsize]]
    for step in steps + [_STEPS[itemsize][0] * size] * (0 < size < 0.1):
        slopes, blur = [], 0.0
        for signed in (-step, step):
            try:
                array[index] = old + signed
                moved, outputs = float(array[index]) - float(old), [np.array(x) for x in run()]
            finally:
                array[index] = old
            change = 0.0
            with np.errstate(all="ignore"):
                for new, was, seed in zip(outputs, base, seeds, strict=True):
                    if was.dtype.kind == "f" and new.shape == was.shape:
                        touched = new != was
                        weights, before = seed[touched].astype(float), was[touched].astype(float)
                        change += np.sum((new[touched] - before) * weights)
                        blur += np.linalg.norm(weights * (np.abs(before) + size_of(was)))
                        blur += 0 if touched.any() else size_of(was)
                slopes.append(np.float64(change) / moved)
        if np.isfinite(slopes).all():
            left, right = slopes
            yield _Slope(step, (left + right) / 2, abs(right - left) / 2, rounding * blur / step)
