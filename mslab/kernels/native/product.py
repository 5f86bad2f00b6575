"""Convolutions and matrix products, which are all one sum:

    out[row, pixel, n] = Σ a[row, channel, tap] · x[channel, source[pixel, tap], n]

The sample `n` lies last in memory, so a vector holds neighbouring samples and even one channel
fills it. `source` says which pixel of x each tap of the window sees, or -1 for padding. That table
holds all there is to strides, dilation and the backward pass. A matrix product has one tap.
"""

from numba import boolean, float32, int64

from mslab.kernels.native.kernel import helper, kernel, share, shared
from mslab.kernels.native.vector import (
    WIDTH,
    Floats,
    Ints,
    Pointer,
    Words,
    as_ints,
    filled,
    lanes,
    prefetch,
    registers,
    transpose_8_by_8,
    where,
)
from mslab.kernels.sizes import MOST_ROWS, PANEL_DEPTH

TILE = 2 * WIDTH  # columns of the output that are computed together
_WIDE = 4 * WIDTH
_TOGETHER = 4  # tiles of a matrix that are packed at once, as memory likes long runs
_Tiles = Pointer(float32, TILE)


@helper
def _tile(sums: Floats, a: tuple, x: tuple, out: tuple, row: int) -> int:
    """A few rows by TILE columns. Each vector that is loaded is used for every row."""
    weights, a_row, a_channel, a_tap = a
    values, x_channel, source, batch, taps, channels = x
    result, out_row, begins, bias, biased, relu = out
    for r in range(len(sums)):
        if begins:
            sums[r] = 0
        else:
            sums[r] = result[(row + r) * out_row]
    for tap in range(taps):
        if source[tap] >= 0:
            w, v = weights + (row * a_row + tap * a_tap), values + source[tap] * batch
            if channels == 1:  # a first layer: setting up the loop would cost more than the work
                for r in range(len(sums)):
                    sums[r] += w[r * a_row] * v[0]
                continue
            for _ in range(channels):
                for r in range(len(sums)):
                    sums[r] += w[r * a_row] * v[0]
                w, v = w + a_channel, v + x_channel
    if biased:
        for r in range(len(sums)):
            sums[r] += bias[row + r]
    if relu:
        for r in range(len(sums)):
            sums[r] = where(sums[r] > 0, sums[r], 0)
    for r in range(len(sums)):
        result[(row + r) * out_row] = sums[r]
    return len(sums)


@shared(
    int64,
    (Floats, int64, int64, int64),
    (_Tiles, int64, Ints, int64, int64, int64),
    (_Tiles, int64, boolean, Floats, boolean, boolean),
)
def tile_column(rows: int, a: tuple, x: tuple, out: tuple) -> None:
    """Six rows fill the registers best."""
    row = 0
    while row < rows:
        left = rows - row
        if left >= 6 and left != 8:
            row += _tile(registers(6, TILE), a, x, out, row)
        elif left >= 4:
            row += _tile(registers(4, TILE), a, x, out, row)
        elif left == 3:
            row += _tile(registers(3, TILE), a, x, out, row)
        else:
            row += _tile(registers(1, TILE), a, x, out, row)


@helper
def _copy_down(panel: Floats, x: Floats, x_channel: int, channels: int, at: int) -> None:
    for channel in range(channels):
        panel[channel * TILE + at] = x[channel * x_channel + at]


@helper
def _pack(panel: Floats, order: Ints, x: tuple, first: int, width: int) -> None:
    """Copy a tile's inputs side by side, where they are quick to read again and again."""
    values, x_channel, source, batch, taps, channels = x
    used = 0
    for tap in range(taps):
        lines, done, sample, at = panel + used * TILE, 0, first, tap
        order[tap] = -1
        while done < width:  # a tile may span several pixels
            pixel, count = source[at], min(batch - sample, width - done)
            while done + count < width and source[at + taps] == source[at] + 1 > 0:
                at, count = at + taps, min(count + batch, width - done)  # neighbours go together
            if pixel >= 0:
                part, seen = lines + done, values + (pixel * batch + sample)
                if order[tap] < 0:
                    order[tap], used = used, used + channels
                    for channel in range(channels if count < TILE else 0):
                        lanes(lines, TILE)[channel * TILE] = 0
                if count == TILE:
                    _copy_down(lanes(part, TILE), lanes(seen, TILE), x_channel, channels, 0)
                elif count >= 4:
                    for i in range(0, count, 4):  # the last four may overlap those before
                        _copy_down(
                            lanes(part, 4), lanes(seen, 4), x_channel, channels, min(i, count - 4)
                        )
                else:
                    for i in range(count):
                        _copy_down(part, seen, x_channel, channels, i)
            done, sample, at = done + count, 0, at + taps


@helper
def _pack_matrix(panels: Floats, x: Floats, steps: tuple, depth: int, width: int) -> None:
    """The same for several tiles of a matrix at once, which may also lie transposed."""
    (down, across), room, done, edge = steps, depth * TILE, 0, 0
    if across == 1:
        done, edge = depth, width - width % WIDTH
        for k in range(depth):
            for i in range(0, edge, 16):
                prefetch(x + ((k + 12) * down + i))
            for i in range(0, edge, WIDTH):
                lanes(panels, WIDTH)[_at(i, room) + k * TILE] = lanes(x, WIDTH)[k * down + i]
    elif down == 1:
        done, edge = depth - depth % 8, width - width % 8
        for i in range(0, edge, 8):
            for k in range(0, done, 8):
                transpose_8_by_8(
                    x + (k + i * across), across, panels + (_at(i, room) + k * TILE), TILE
                )
    for i in range(0 if done < depth else edge, width):
        for k in range(done if i < edge else 0, depth):
            panels[_at(i, room) + k * TILE] = x[k * down + i * across]


@helper
def _at(column: int, room: int) -> int:
    return column // TILE * room + column % TILE


@kernel
def multiply(
    task: int, scratch: Floats, a: Floats, x: Floats, source: Ints, bias: Floats, out: Floats,
    rows: int, channels: int, taps: int, pixels: int, batch: int,
    starts: Words, a_row: int, a_channel: int, a_tap: int, x_channel: int, x_sample: int,
    depth: int, row_parts: int, column_parts: int, biased: int, relu: int,
) -> None:  # fmt: skip
    """`starts` says where each group begins in a and in x. A panel holds `depth` channels."""
    columns, is_matrix = pixels * batch, taps == pixels == 1 and source[0] == 0
    group, part = divmod(task // column_parts, row_parts)
    top, bottom = share((rows + 5) // 6, part, row_parts)
    top, height = 6 * top, min(6 * bottom, rows) - 6 * top
    left, right = share((columns + TILE - 1) // TILE, task % column_parts, column_parts)
    a, x = a + (starts[2 * group] + top * a_row), x + starts[2 * group + 1]
    out, bias = out + (group * rows + top) * columns, bias + (group * rows + top)
    panel, spare = scratch, scratch + _TOGETHER * PANEL_DEPTH * TILE
    order = as_ints(spare + MOST_ROWS * TILE)
    for number in range((channels + depth - 1) // depth):  # a part of `a` serves all columns
        start, count = number * depth, min(depth, channels - number * depth)
        ends, weights = start + count == channels, (a + start * a_channel, a_row, a_channel, a_tap)
        finish = (start == 0, bias, ends and biased != 0, ends and relu != 0)
        (pixel, first), base, packed = divmod(left * TILE, batch), 0, 0
        for column in range(left * TILE, right * TILE, TILE):
            width = min(TILE, columns - column)
            result, out_row = (out + column, columns) if width == TILE else (spare, TILE)
            seen = (x + start * x_channel, x_channel, source + pixel * taps, batch, taps, count)
            if height <= 18 and first + TILE <= batch and x_sample == 1:
                inputs = (lanes(seen[0] + first, TILE), x_channel, seen[2], batch, taps, count)
            elif is_matrix:
                if column >= packed:
                    base, packed = column, min(column + _TOGETHER * TILE, right * TILE, columns)
                    corner, steps = seen[0] + column * x_sample, (x_channel, x_sample)
                    _pack_matrix(panel, corner, steps, count, packed - base)
                inputs = (lanes(panel + (column - base) * count, TILE), TILE, source, 0, 1, count)
            else:
                _pack(panel, order, seen, first, width)
                inputs = (lanes(panel, TILE), TILE, order, TILE, taps, count)
            tile_column(height, weights, inputs, (lanes(result, TILE), out_row, *finish))
            for row in range(height if ends and width < TILE else 0):
                for i in range(width):
                    out[row * columns + column + i] = spare[row * TILE + i]
            first += TILE
            while first >= batch:
                pixel, first = pixel + 1, first - batch


@helper
def _filter(out: Floats, x: Floats, pixel: tuple, start: int, batch: int, width: int) -> int:
    """As many whole vectors of one pixel's samples as are left."""
    weights, source, taps, bias, relu = pixel
    for n in range(start, batch - width + 1, width):
        total = filled(out, 0)
        for tap in range(taps):
            if source[tap] >= 0:
                total += weights[tap] * x[source[tap] * batch + n]
        total += bias
        out[n] = where(total > 0, total, 0) if relu else total
    return batch - (batch - start) % width


@kernel
def depthwise(
    task: int, scratch: Floats, a: Floats, x: Floats, source: Ints, bias: Floats, out: Floats,
    groups: int, taps: int, pixels: int, batch: int, x_channel: int, biased: int, relu: int,
    tasks: int,
) -> None:  # fmt: skip
    """Groups of one row and one channel, in which no vector could be used twice."""
    first, last = share(groups, task, tasks)
    for c in range(first, last):
        plane, shift = x + c * x_channel, bias[c] if biased else float32(0)
        for p in range(pixels):
            at, pixel = (
                out + (c * pixels + p) * batch,
                (a + c * taps, source + p * taps, taps, shift, relu),
            )
            done = _filter(lanes(at, _WIDE), lanes(plane, _WIDE), pixel, 0, batch, _WIDE)
            done = _filter(lanes(at, WIDTH), lanes(plane, WIDTH), pixel, done, batch, WIDTH)
            _filter(lanes(at, 1), lanes(plane, 1), pixel, done, batch, 1)
