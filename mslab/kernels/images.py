"""The arithmetic of the data pipeline, on whole batches of 8-bit images."""

from functools import lru_cache

import numpy as np

from mslab.kernels.block import Block, batch_last
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.twins import require_floats, twin

ONE = 2048  # weights are fixed-point numbers with 11 binary places, as in OpenCV


@twin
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


@twin
def look_up(images: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Replace each uint8 NHWC value by its entry in a float32 (C, 256) table, giving NCHW."""
    count, height, width, channels = images.shape
    out = np.empty((count, channels, height, width), np.float32)
    for channel in range(channels):
        out[:, channel] = table[channel].take(images[..., channel])
    return out


# The same in native code


@look_up.planned_by
def _look_up(program: Program, images: Block, table: Block) -> Block:
    require_floats(table)
    require(images.dtype == np.uint8 and images.ndim == 4 and table.shape == (images.shape[3], 256))
    batch, rows, columns, channels = images.shape
    out = Block.new((batch, channels, rows, columns), batch_last(4))
    tasks = task_count(1.5 * out.size, rows)
    steps = dict(zip(("x_sample", "x_row", "x_column", "x_channel"), images.strides, strict=True))
    program.add(
        "look_up", tasks, x=images, table=program.row_major(table), out=out, batch=batch,
        rows=rows, columns=columns, channels=channels, tasks=tasks, **steps,
    )  # fmt: skip
    return out


@resize_bilinear.planned_by
def _resize(program: Program, images: Block, *, size: tuple[int, int]) -> Block:
    require(images.ndim == 4 and min(size) > 0)
    batch, rows, columns, channels = images.shape
    as_floats = Block.of(np.tile(np.arange(256, dtype=np.float32), (channels, 1)))
    x = _look_up(program, images, as_floats)
    out = Block.new((batch, channels, *size), batch_last(4), np.uint8)
    tasks = task_count(16 * vectors(out.size), size[0])
    program.add(
        "resize", tasks, x=x, out=out, down=neighbours(rows, size[0], across=False),
        across=neighbours(columns, size[1], across=True), batch=batch, rows=size[0],
        columns=size[1], channels=channels, x_row=x.strides[2], x_channel=x.strides[1], tasks=tasks,
    )  # fmt: skip
    return out.transposed(0, 2, 3, 1)
