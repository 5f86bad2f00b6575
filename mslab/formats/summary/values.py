"""From arrays to the values of a summary event."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np

from mslab.formats.summary.events import DTYPES

MOST_BUCKETS = 90
IMAGES_PER_ROW = 8
_EXACT = {"f": "double_data", "i": "int64_data", "u": "uint64_data"}
_CHUNK = 2**14  # values at a time, so that the arrays in between stay in the cache

# Buckets as protobuf writes them, so that NumPy can fill all at once: each field follows a byte
# that names it. A count is five groups of 7 bits, with the top bit set in all but the last.
_BUCKET = np.dtype(
    [("head", "S3"), ("left", "<f8"), ("a", "S1"), ("width", "<f8"), ("b", "S1"), ("count", "5u1")]
)
_EMPTY_BUCKETS = np.array([(b"\x0a\x18\x09", 0, b"\x11", 0, b"\x18", 0)] * MOST_BUCKETS, _BUCKET)
_SHIFTS, _MORE = 7 * np.arange(5), np.array([128, 128, 128, 128, 0])


def fill(value: Any, kind: str, array: np.ndarray) -> None:
    """Put an array into a `Value` message, as a scalar, a histogram, an image or a tensor."""
    if kind == "scalar":
        value.scalar_value = float(array.item())
    else:
        with np.errstate(all="ignore"):
            _FILLERS[kind](getattr(value, kind), array)


def _tensor(message: Any, array: np.ndarray) -> None:
    message.dims.extend(array.shape)
    message.data_type = DTYPES[array.dtype.name]
    values = array.astype(np.float32).ravel()
    for start in range(0, values.size, _CHUNK):  # as Python floats they are 8 times as large
        message.float_data.extend(values[start : start + _CHUNK].tolist())
    # MindInsight reads only those. Values that float32 would change are written exactly as well.
    exact = _EXACT.get(array.dtype.kind)
    if exact and not np.array_equal(values.astype(array.dtype), array.ravel(), equal_nan=True):
        for start in range(0, values.size, _CHUNK):
            getattr(message, exact).extend(array.flat[start : start + _CHUNK].tolist())


def _histogram(message: Any, array: np.ndarray) -> None:
    values = array.ravel("K")
    values = values if values.dtype == np.float32 else values.astype(np.float64)
    message.count = values.size
    low, high = (float(values.min()), float(values.max())) if values.size else (math.nan, math.nan)
    if not math.isfinite(low) or not math.isfinite(high):
        message.nan_count = np.count_nonzero(np.isnan(values))
        message.pos_inf_count = np.count_nonzero(values == math.inf)
        message.neg_inf_count = np.count_nonzero(values == -math.inf)
        values = values[np.isfinite(values)]
        if not values.size:
            return
        low, high = float(values.min()), float(values.max())
    message.min, message.max, message.sum = low, high, float(values.sum(dtype=np.float64))
    if low == high:
        margin = max(0.5, abs(low) * 1e-6)
        low, high = low - margin, high + margin
    buckets = _EMPTY_BUCKETS[: _bucket_count(values.size)].copy()
    width = high / len(buckets) - low / len(buckets) or math.ulp(0)  # high - low may overflow
    buckets["left"], buckets["width"] = low + width * np.arange(len(buckets)), width
    buckets["count"] = _counts(values, low, width, len(buckets))[:, None] >> _SHIFTS & 127 | _MORE
    message.MergeFromString(buckets.tobytes())


def _bucket_count(values: int) -> int:
    """About ten values in each, as MindSpore has it."""
    return min(MOST_BUCKETS, values // 10 + 1) if values > 10 else 2 + (values > 5)


def _counts(values: np.ndarray, low: float, width: float, buckets: int) -> np.ndarray:
    # float32 is quicker, but a vanished or an exploded gradient needs the range of float64.
    fits = 1e-30 < width < 1e30 and width > abs(low) * 1e-4
    dtype = values.dtype if fits else np.float64
    counts = np.zeros(buckets + 1, np.int64)
    for start in range(0, values.size, _CHUNK):
        places = np.subtract(values[start : start + _CHUNK], low, dtype=dtype)
        places /= width
        places = places if fits and dtype == np.float32 else np.minimum(places, buckets)
        counts += np.bincount(places.astype(np.intp), minlength=buckets + 1)
    counts[-2] += counts[-1]  # the largest value lies on the last edge
    return counts[:-1]


def _image(message: Any, batch: np.ndarray) -> None:
    from PIL import Image

    count, channels, height, width = batch.shape
    columns = min(count, IMAGES_PER_ROW)
    rows = math.ceil(count / columns)
    tiles = np.zeros((rows * columns, channels, height, width), np.uint8)
    tiles[:count] = _as_bytes(batch)
    sheet = tiles.reshape(rows, columns, channels, height, width).transpose(0, 3, 1, 4, 2)
    sheet = sheet.reshape(rows * height, columns * width, channels)
    file = io.BytesIO()
    Image.fromarray(sheet if channels == 3 else sheet[..., 0]).save(file, "PNG", compress_level=1)
    message.height, message.width, message.colorspace = sheet.shape
    message.encoded_image = file.getvalue()


def _as_bytes(batch: np.ndarray) -> np.ndarray:
    """0 to 1 is black to white. Any other range is stretched to that. NaN is black."""
    if batch.dtype == np.uint8:
        return batch
    batch = batch.astype(np.float32)
    finite = batch[np.isfinite(batch)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    if low >= 0 and high <= 1:
        low, high = 0, 1
    levels = (batch - low) * (255 / (high - low or 1)) + 0.5
    return np.fmin(np.fmax(levels, 0), 255).astype(np.uint8)  # fmax prefers 0 to NaN


_FILLERS = {"tensor": _tensor, "histogram": _histogram, "image": _image}
