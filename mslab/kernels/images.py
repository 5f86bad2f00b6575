"""The arithmetic of the data pipeline, on whole batches of 8-bit images."""

from functools import lru_cache

import numpy as np

ONE = 2048  # weights are fixed-point numbers with 11 binary places, as in OpenCV


def resize_bilinear(images: np.ndarray, *, size: tuple[int, int]) -> np.ndarray:
    """Resize uint8 NHWC images to `size` (height, width), rounding exactly as OpenCV does."""
    top, bottom, top_weight, bottom_weight = neighbours(images.shape[1], size[0], across=False)
    left, right, left_weight, right_weight = neighbours(images.shape[2], size[1], across=True)
    wide = images[:, :, left] * left_weight[:, None] + images[:, :, right] * right_weight[:, None]
    wide >>= 4
    upper = (wide[:, top] * top_weight[:, None, None]) >> 16
    lower = (wide[:, bottom] * bottom_weight[:, None, None]) >> 16
    return ((upper + lower + 2) >> 2).astype(np.uint8, order="C")


@lru_cache(maxsize=256)
def neighbours(old: int, new: int, *, across: bool) -> np.ndarray:
    """Four int32 rows: for each new pixel, the old pixels on either side and their weights."""
    centre = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
    before = np.floor(centre)
    share = centre - before
    if across:  # past the border, OpenCV takes one whole column but blends a row with itself
        share[(before < 0) | (before >= old - 1)] = 0
    pixels = np.clip([before, before + 1], 0, old - 1)
    weights = np.rint([(1 - share) * ONE, share * ONE])
    return np.concatenate([pixels, weights]).astype(np.int32)


def look_up(images: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Replace each uint8 NHWC value by its entry in a float32 (C, 256) table, giving NCHW."""
    count, height, width, channels = images.shape
    out = np.empty((count, channels, height, width), np.float32)
    for channel in range(channels):
        out[:, channel] = table[channel].take(images[..., channel])
    return out
