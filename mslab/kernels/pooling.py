"""Pooling by maximum and by sum, and their gradients."""

import math
from typing import Any

import numpy as np

from mslab.kernels.block import Block, batch_last
from mslab.kernels.channels import finish
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.sums import MOST_NATIVE_TERMS, in_float32, total
from mslab.kernels.twins import require_floats, twin
from mslab.kernels.window import Pair, Window, sources


@twin
def max_pool(x: np.ndarray, *, window: Window, relu: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Each window's maximum, and which position held it: the first, if several do."""
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    stacked = finish(np.stack(list(window.taps(window.pad(x, lowest)))), None, relu)
    return stacked.max(0), stacked.argmax(0).astype(np.int32)


@twin
@in_float32
def max_pool_grad(g: np.ndarray, which: np.ndarray, *, window: Window, size: Pair) -> np.ndarray:
    padded = np.zeros((*g.shape[:2], *window.padded_size(size)), g.dtype)
    for position, tap in enumerate(window.taps(padded)):
        tap += np.where(which == position, g, 0)
    return window.crop(padded)


def pool_pick(x: np.ndarray, which: np.ndarray, *, window: Window) -> np.ndarray:
    """The element at position `which` of each window."""
    return np.take_along_axis(np.stack(list(window.taps(window.pad(x)))), which[None], 0)[0]


@twin
@in_float32
def sum_pool(x: np.ndarray, *, window: Window, scale: float) -> np.ndarray:
    """Each window's sum, times `scale`."""
    return total(np.stack(list(window.taps(window.pad(x)))), 0) * scale


@twin
@in_float32
def sum_pool_grad(g: np.ndarray, *, window: Window, scale: float, size: Pair) -> np.ndarray:
    padded = np.zeros((*g.shape[:2], *window.padded_size(size)), g.dtype)
    for tap in window.taps(padded):
        tap += g * scale
    return window.crop(padded)


# The same in native code


def _add_job(
    program: Program, kernel: str, large: Block, window: Window, split_pixels: bool, /, **more: Any
) -> None:
    """`large` is the input of the pooling, or its gradient."""
    batch, channels, *size = large.shape
    source = sources(window, tuple(size))
    pixels, taps = source.shape
    tasks = task_count(4 * channels * source.size * max(vectors(batch), 1))
    # The convolutions on either side share out pixels, so that keeps each core on its own data.
    pixel_parts = min(tasks, pixels) if split_pixels and large.size < 2**18 else 1
    channel_parts = min(tasks // pixel_parts, channels)
    program.add(
        kernel, channel_parts * pixel_parts, source=source, channels=channels, pixels=pixels,
        taps=taps, batch=batch, x_channel=large.strides[1], channel_parts=channel_parts,
        pixel_parts=pixel_parts, **more,
    )  # fmt: skip


def _pool(
    program: Program, x: Block, window: Window, by_maximum: bool, setting: float
) -> tuple[Block, Block]:
    require_floats(x)
    require(window.fits(x.shape[2:]))
    x = program.batch_last(x)
    out = Block.new((*x.shape[:2], *window.output_size(x.shape[2:])), batch_last(4))
    which = Block.new(out.shape, batch_last(4), np.int32) if by_maximum else out
    how = {"setting": float(setting), "by_maximum": int(by_maximum)}
    _add_job(program, "pool", x, window, True, x=x, out=out, which=which, **how)
    return out, which


def _unpool(
    program: Program, g: Block, which: Block | None, window: Window, size: Pair, scale: float
) -> Block:
    require_floats(g)
    require(window.fits(size) and g.shape[2:] == window.output_size(size))
    require(which is None or (which.shape == g.shape and which.dtype == np.int32))
    g, out = program.batch_last(g), Block.new((*g.shape[:2], *size), batch_last(4))
    seen = sources(window, size)
    once_each = np.array_equal(np.sort(seen[seen >= 0]), np.arange(size[0] * size[1]))
    how = {"scale": float(scale), "by_maximum": int(bool(which)), "adding": int(not once_each)}
    which = program.batch_last(which or g)
    _add_job(program, "unpool", out, window, once_each, g=g, out=out, which=which, **how)
    return out


@max_pool.planned_by
def _max(program: Program, x: Block, *, window: Window, relu: bool = False) -> tuple[Block, Block]:
    return _pool(program, x, window, True, 0 if relu else -np.inf)


@max_pool_grad.planned_by
def _max_grad(program: Program, g: Block, which: Block, *, window: Window, size: Pair) -> Block:
    return _unpool(program, g, which, window, size, 1)


@sum_pool.planned_by
def _sum(program: Program, x: Block, *, window: Window, scale: float) -> Block:
    require(math.prod(window.kernel) <= MOST_NATIVE_TERMS)
    return _pool(program, x, window, False, scale)[0]


@sum_pool_grad.planned_by
def _sum_grad(program: Program, g: Block, *, window: Window, scale: float, size: Pair) -> Block:
    return _unpool(program, g, None, window, size, scale)
