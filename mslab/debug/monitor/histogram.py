"""Histograms of a layer's values: by size, on an axis that all layers share, and by value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

LOWEST, HIGHEST, BINS_PER_DECADE = -10, 4, 4
BINS = (HIGHEST - LOWEST) * BINS_PER_DECADE
SIGNED_BINS = 41  # odd, so that zero lies in the middle of a bin
SAMPLE = 4096


@dataclass(frozen=True)
class Histogram:
    """`counts[i]` values had a size from `edges[i]` to `edges[i + 1]`, whatever their sign.

    The first and last bins also hold all that is smaller or larger. Zeros, NaNs and infinities
    have no place on a logarithmic axis and are counted apart. `signed` counts the finite values in
    equal bins from `-reach` to `reach`. Of a large layer an even sample is counted, but `rms`, the
    root mean square, is that of all values, and no NaN or infinity is missed.
    """

    counts: np.ndarray
    zero: int
    nan: int
    inf: int
    signed: np.ndarray
    reach: float
    rms: float

    edges = np.logspace(LOWEST, HIGHEST, BINS + 1)

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, arrays: Iterable[np.ndarray]) -> "Histogram":
        flat = [array.ravel("K") for array in arrays]
        size, rms = sum(map(len, flat)), root_mean_square(flat)
        stride = math.ceil(size / SAMPLE) if size and math.isfinite(rms) else 1
        while any(math.gcd(stride, len(each) or 1) > 1 for each in flat):
            stride += 1  # or the sample might hold the same few units again and again
        values = np.concatenate([each[::stride] for each in flat], dtype=np.float32)
        nan = inf = 0
        if not math.isfinite(rms) or rms > 1e30:
            nan, inf = int(np.isnan(values).sum()), int(np.isinf(values).sum())
            values = values[np.isfinite(values)]
        sizes = np.abs(values)
        zero, reach = len(values) - np.count_nonzero(values), float(sizes.max(initial=0))
        powers = np.log(np.maximum(sizes, 10.0**LOWEST)) / math.log(10)  # log10 is slower
        counts = _count((powers - LOWEST) * BINS_PER_DECADE, BINS)
        counts[0] -= zero
        signed = _count((values / (reach or 1) + 1) * (SIGNED_BINS / 2), SIGNED_BINS)
        return cls(counts, int(zero), nan, inf, signed, reach, rms)

    @property
    def total(self) -> int:
        """How many values were counted."""
        return int(self.counts.sum()) + self.zero + self.nan + self.inf


def _count(places: np.ndarray, bins: int) -> np.ndarray:
    return np.bincount(np.minimum(places, bins - 1).astype(np.intp), minlength=bins)


@np.errstate(all="ignore")
def root_mean_square(arrays: list[np.ndarray]) -> float:
    flat = [array.ravel("K") for array in arrays]
    # einsum, unlike dot, wakes none of BLAS's threads.
    total = sum(float(np.einsum("i,i", x, x)) if x.dtype == np.float32 else math.inf for x in flat)
    if not 1e-20 < total < math.inf:  # float32 cannot hold the squares
        total = sum(float(np.square(x, dtype=np.float64).sum()) for x in flat)
    return math.sqrt(total / (sum(map(len, flat)) or 1))
