"""Histograms of how large values are, on one logarithmic axis that all layers share."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

LOWEST, HIGHEST, BINS_PER_DECADE = -10, 4, 4
BINS = (HIGHEST - LOWEST) * BINS_PER_DECADE
PIECE = 16_384  # small enough for the temporary arrays to stay in the processor's cache


@dataclass(frozen=True)
class Histogram:
    """`counts[i]` values had a size from `edges[i]` to `edges[i + 1]`, whatever their sign.

    The first and last bins also hold all that is smaller or larger. Zeros, NaNs and infinities
    have no place on a logarithmic axis and are counted apart.
    """

    counts: np.ndarray
    zero: int
    nan: int
    inf: int

    edges = np.logspace(LOWEST, HIGHEST, BINS + 1)

    @classmethod
    def of(cls, arrays: Iterable[np.ndarray]) -> "Histogram":
        counts = np.zeros(BINS + 3, np.intp)
        for array in arrays:
            values = array.ravel("K")
            for start in range(0, values.size, PIECE):
                counts += _count(values[start : start + PIECE])
        return cls(counts[:BINS], *counts[BINS:].tolist())

    @property
    def total(self) -> int:
        return int(self.counts.sum()) + self.zero + self.nan + self.inf


@np.errstate(all="ignore")
def _count(values: np.ndarray) -> np.ndarray:
    """The count in each bin, followed by those of zeros, NaNs and infinities."""
    sizes = np.abs(values, dtype=np.float32)
    powers = np.log(np.fmax(sizes, 10.0**LOWEST)) / math.log(10)  # log10 is several times slower
    bins = np.minimum((powers - LOWEST) * BINS_PER_DECADE, BINS - 1).astype(np.intp)
    zero, nan, inf = map(np.count_nonzero, (sizes == 0, np.isnan(sizes), np.isinf(sizes)))
    counts = np.bincount(bins, minlength=BINS + 3)
    # These fell into the end bins. Taking them out again is faster than keeping them out.
    counts[0] -= zero + nan
    counts[BINS - 1] -= inf
    counts[BINS:] = zero, nan, inf
    return counts
