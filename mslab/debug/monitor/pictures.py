"""Arrays as small images, for the predictions and for what a loop logs."""

import math
from typing import NamedTuple

import numpy as np

LARGEST_SIDE, MOST_IMAGES = 64, 32


class Pictures(NamedTuple):
    """Bytes of shape (images, height, width, 1 or 3), in which 0 was `low` and 255 `high`."""

    pixels: np.ndarray
    low: float
    high: float
    broken: bool  # whether some values were NaN or infinite; those are black


def pictures(batch: np.ndarray) -> Pictures | None:
    """The first images of a batch, all on one scale. None if it is no batch of images."""
    if batch.dtype.kind not in "fiub" or not batch.size:
        return None
    batch = batch[:MOST_IMAGES] if batch.ndim else batch
    if batch.ndim == 2 and (side := math.isqrt(batch.shape[1])) ** 2 == batch.shape[1] >= 64:
        batch = batch.reshape(-1, side, side)
    if batch.ndim == 3 and min(batch.shape[1:]) >= 4:
        batch = batch[:, None]
    if batch.ndim != 4 or not {1, 3} & {batch.shape[1], batch.shape[3]}:
        return None
    batch = np.moveaxis(batch, 1, 3) if batch.shape[1] in (1, 3) else batch
    stride = math.ceil(max(batch.shape[1:3]) / LARGEST_SIDE)
    values = batch[:, ::stride, ::stride].astype(float)
    finite = np.isfinite(values)
    low, high = (values[finite].min(), values[finite].max()) if finite.any() else (0, 0)
    pixels = (np.where(finite, values, low) - low) / (high - low or 1) * 255
    return Pictures(pixels.round().astype(np.uint8), float(low), float(high), not finite.all())
