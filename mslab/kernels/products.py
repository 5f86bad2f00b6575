"""Cutting the two sums of `native/product.py` into tasks, for convolutions and matrices alike."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mslab.kernels import machine
from mslab.kernels.block import Block, Shape, offsets
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.sizes import MOST_ROWS, PANEL_DEPTH, STRETCH

ONE_TAP = np.zeros((1, 1), np.int32)
CACHED = 2**16  # numbers that surely stay in a core's own cache


def checked_bias(program: Program, bias: Block | None, rows: int) -> Block | None:
    require(not bias or (bias.shape == (rows,) and bias.dtype == np.float32))
    return bias and program.row_major(bias)


def multiply(
    program: Program, out: Block, a: Block, x: Block, source: np.ndarray, *,
    groups: list[tuple[int, ...]], rows: int, channels: int, batch: int, a_steps: Shape,
    x_channel: int, x_sample: int = 1, bias: Block | None = None, relu: bool = False,
) -> None:  # fmt: skip
    """Groups lie along axes, each with a size, a step in a and a step in x.

    `rows` and `channels` count those of one group, and `a_steps` go by row, channel and tap.
    """
    if np.array_equal(source.T, [np.arange(len(source))]):  # a 1x1 convolution is a matrix product
        source, batch = ONE_TAP, batch * len(source)
    (pixels, taps), starts = source.shape, offsets(groups, 2)
    count, tile = len(starts), machine.processor().tile
    # With a stride, few taps reach each pixel on the way back. Just those are packed.
    busy = max(1, int((source >= 0).sum(1).max())) if batch % tile == 0 else taps
    require(taps <= PANEL_DEPTH)
    tiles, sixes = -(-pixels * batch // tile), -(-rows // 6)
    tasks = task_count(count * rows * channels * busy * tiles)
    both = {"a": a, "x": x, "source": source, "out": out, "bias": bias or out, "taps": taps}
    both |= {"pixels": pixels, "batch": batch, "x_channel": x_channel}
    both |= {"biased": int(bool(bias)), "relu": int(relu)}
    if rows == channels == x_sample == 1 and groups == [(count, taps, x_channel)]:  # a filter each
        program.add("depthwise", min(tasks, count), **both, groups=count, tasks=min(tasks, count))
        return
    # A task's rows of `a` should stay in the cache while its columns pass by.
    most_rows = min(MOST_ROWS, max(96, CACHED // (channels * taps)))
    row_parts, rounds = -(-sixes // (most_rows // 6)), -(-channels // (PANEL_DEPTH // busy))
    if count * row_parts * tiles < 2 * tasks or row_parts > 1:  # too few columns to go round
        row_parts = max(row_parts, min(-(-tasks // (count * tiles)), sixes))
        row_parts = min(row_parts + row_parts % 2, sixes) if tasks > 1 else row_parts
    column_parts = min(-(-tasks // (count * row_parts)), tiles)
    if pixels == 1 and row_parts * tiles >= 32:  # it packs four tiles at once
        column_parts = min(column_parts, -(-tiles // 4))
    program.add(
        "multiply", count * row_parts * column_parts, **both, rows=rows, channels=channels,
        starts=starts, a_row=a_steps[0], a_channel=a_steps[1], a_tap=a_steps[2], x_sample=x_sample,
        depth=-(-channels // rounds), row_parts=row_parts, column_parts=column_parts,
    )  # fmt: skip


def correlate(
    program: Program, out: Block, g: Block, x: Block, source: np.ndarray, *,
    groups: int, rows: int, channels: int, batch: int, x_channel: int,
) -> None:  # fmt: skip
    pixels, taps = source.shape
    columns = pixels * batch
    tasks = task_count(out.size * max(vectors(columns), 8) / 2)
    column_parts = task_count(
        out.size * vectors(columns) / 2, min(16, columns // (STRETCH * 3 // 4))
    )
    line_parts = min(-(-tasks // (groups * column_parts)), -(-channels * taps // 24))
    with summed_parts(program, out, column_parts) as parts:
        program.add(
            "correlate", groups * line_parts * column_parts, g=g, x=x, source=source, out=parts,
            groups=groups, rows=rows, channels=channels, taps=taps, pixels=pixels, batch=batch,
            x_channel=x_channel, line_parts=line_parts, column_parts=column_parts,
        )  # fmt: skip


@contextmanager
def summed_parts(program: Program, out: Block, count: int) -> Iterator[Block]:
    """Room for partial results. They are added in a fixed order, so always to the same bits."""
    parts = Block.new((count, out.size)) if count > 1 else out
    yield parts
    if count > 1:
        tasks = task_count(parts.size / 2)
        program.add("add_parts", tasks, x=parts, out=out, parts=count, count=out.size, tasks=tasks)
