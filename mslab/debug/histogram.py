"""Histograms of how large values are, on one logarithmic axis that all layers share."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

LOWEST, HIGHEST, BINS_PER_DECADE = -10, 4, 4
BINS = (HIGHEST - LOWEST) * BINS_PER_DECADE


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
        sizes = np.abs(np.concatenate([array.ravel("K") for array in arrays], dtype=np.float32))
        unplaceable = sizes == 0, np.isnan(sizes), np.isinf(sizes)
        zero, nan, inf = (int(np.count_nonzero(each)) for each in unplaceable)
        if nan or inf:
            sizes = sizes[np.isfinite(sizes)]
        # Zeros fall into the first bin and are taken out again, which is faster than masking.
        powers = np.log10(np.maximum(sizes, np.float32(10.0**LOWEST)))
        bins = ((powers - LOWEST) * BINS_PER_DECADE).astype(np.intp).clip(0, BINS - 1)
        counts = np.bincount(bins, minlength=BINS)
        counts[0] -= zero
        return cls(counts, zero, nan, inf)

    @property
    def total(self) -> int:
        return int(self.counts.sum()) + self.zero + self.nan + self.inf
