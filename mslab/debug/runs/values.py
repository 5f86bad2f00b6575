"""Histograms and tensors, from their messages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mslab.debug.monitor.histogram import SIGNED_BINS, Histogram

_TENSOR_FIELDS = {  # the exact ones first
    "double_data": np.float64,
    "int32_data": np.int64,
    "int64_data": np.int64,
    "uint64_data": np.uint64,
    "float_data": np.float32,
}


@dataclass(frozen=True)
class Buckets:
    """`counts[i]` values lay from `edges[i]` to `edges[i + 1]`. NaNs and infinities are apart."""

    edges: np.ndarray
    counts: np.ndarray
    nan: int
    inf: int

    @property
    def rms(self) -> float:
        """The root mean square, were the values spread evenly in each bucket."""
        if not self.counts.any():
            return float("nan" if self.nan else "inf" if self.inf else 0)
        left, right = self.edges[:-1], self.edges[1:]
        with np.errstate(over="ignore", invalid="ignore"):
            squares = (left * left + left * right + right * right) / 3
            return float(np.sqrt(squares @ self.counts / self.counts.sum()))


def buckets_of(message: Any) -> Buckets:
    found = np.array([(each.left, each.width, each.count) for each in message.buckets], float)
    found = found.reshape(-1, 3)
    found = found[np.isfinite(found).all(axis=1)]
    edges = np.append(found[:, 0], found[-1, :2].sum() if len(found) else 0)
    if message.min == message.max and np.isfinite(message.min):
        edges[:] = message.min  # the buckets of a constant are spread about it, its values are not
    infinite = message.pos_inf_count + message.neg_inf_count
    return Buckets(edges, found[:, 2].astype(np.int64), message.nan_count, infinite)


def regrouped(buckets: Buckets) -> Histogram:
    """The same values in the dashboard's bins."""
    edges, total = buckets.edges, int(buckets.counts.sum())
    reach = float(np.abs(edges).max())
    running = np.append(0, np.cumsum(buckets.counts))

    def below(limits: np.ndarray) -> np.ndarray:
        return np.interp(limits, edges, running) if reach else (limits > 0) * float(total)

    sizes, signed = Histogram.edges[1:-1], np.linspace(-1, 1, SIGNED_BINS + 1)[1:-1] * (reach or 1)
    by_size = np.diff(below(sizes) - below(-sizes), prepend=0, append=total) * bool(reach)
    by_value = np.diff(below(signed), prepend=0, append=total)
    zero = 0 if reach else total
    counts = np.diff(np.cumsum(by_size).round(), prepend=0)  # whole numbers, with the same sum
    return Histogram(counts, zero, buckets.nan, buckets.inf, by_value, reach, buckets.rms)


def tensor_of(message: Any) -> np.ndarray:
    name = next((name for name in _TENSOR_FIELDS if getattr(message, name)), "float_data")
    values = np.array(getattr(message, name), _TENSOR_FIELDS[name])
    return values.reshape(tuple(message.dims))
