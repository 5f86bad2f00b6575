"""One number per step, for any number of steps, in bounded memory."""

import math

import numpy as np

# A point stands for the steps up to `step`, since the point before. `low` and `high` are their
# finite extremes, so a one-step spike survives; `nan` and `inf` count the other values.
POINT = np.dtype(
    [("step", "i8"), ("low", "f8"), ("high", "f8"), ("smooth", "f8"), ("nan", "i8"), ("inf", "i8")]
)


class Curve:
    """A series with a moving average. Past `capacity` points, neighbours are merged."""

    def __init__(self, capacity: int = 20_000, smoothing: float = 0.95) -> None:
        self.capacity, self.smoothing = capacity, smoothing
        self.steps, self.last, self.smooth = 0, math.nan, math.nan
        self._total = self._weight = 0.0
        self._points = np.empty(0, POINT)
        self._fresh: list[tuple] = []  # a list takes a point much faster than an array does

    def append(self, value: float) -> None:
        self.steps += 1
        self.last = value
        if math.isfinite(value):
            # Dividing by the weight keeps the first averages from being pulled towards zero.
            self._total = self.smoothing * self._total + value
            self._weight = self.smoothing * self._weight + 1
            self.smooth = self._total / self._weight
            self._fresh.append((self.steps, value, value, self.smooth, 0, 0))
        else:
            nan = math.isnan(value)
            self._fresh.append((self.steps, math.nan, math.nan, math.nan, nan, not nan))
        if len(self._fresh) >= 1000:
            self._gather()

    def points(self, at_most: int | None = None) -> np.ndarray:
        """The curve as an array with the fields step, low, high, smooth, nan and inf."""
        self._gather()
        return _thin(self._points, at_most or self.capacity)

    def _gather(self) -> None:
        self._points = np.concatenate([self._points, np.array(self._fresh, POINT)])
        self._fresh.clear()
        if len(self._points) > self.capacity:
            self._points = _thin(self._points, self.capacity // 2)


def _thin(points: np.ndarray, count: int) -> np.ndarray:
    if len(points) <= count:
        return points.copy()
    # Groups of a power of two steps stay the same as the curve grows, so it does not shimmer.
    width = 2 ** math.ceil(math.log2(points["step"][-1] / count))
    starts = np.flatnonzero(np.diff((points["step"] - 1) // width, prepend=-1))
    merged = points[np.append(starts[1:], len(points)) - 1]
    for field, merge in (("low", np.fmin), ("high", np.fmax), ("nan", np.add), ("inf", np.add)):
        merged[field] = merge.reduceat(points[field], starts)
    return merged
