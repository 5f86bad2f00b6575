"""Convolutions and matrix products, which are all one sum:

    out[row, pixel, n] = Σ a[row, channel, tap] · x[channel, source[pixel, tap], n]

The sample `n` lies last in memory, so a vector holds neighbouring samples and even one channel
fills it. `source` says which pixel of x each tap of the window sees, or -1 for padding. That table
holds all there is to strides, dilation and the backward pass. A matrix product has one tap.
"""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import WIDTH, Floats, Ints, as_ints, lanes, registers, total, where
from mslab.kernels.sizes import MOST_ROWS, PANEL_DEPTH, STRETCH

TILE = 2 * WIDTH  # columns of the output that are computed together


@helper
def _gather(
    line: Floats, x: Floats, source: Ints, taps: int, batch: int, first: int, length: int
) -> None:
    """Copy what one tap sees of one channel. `source` is at the pixel, `first` is the sample."""
    wide_line, wide_x = lanes(line, WIDTH), lanes(x, WIDTH)
    done = 0
    while done < length:
        count, seen = min(batch - first, length - done), source[0]
        at = seen * batch + first
        if count < WIDTH:
            for i in range(count):
                line[done + i] = x[at + i] if seen >= 0 else 0
        elif seen < 0:
            for i in range(0, count, WIDTH):
                wide_line[done + i] = 0
        else:
            for i in range(0, count - WIDTH, WIDTH):
                wide_line[done + i] = wide_x[at + i]
            wide_line[done + count - WIDTH] = wide_x[at + count - WIDTH]  # may overlap the last
        done, first, source = done + count, 0, source + taps


@helper
def _tile(sums: Floats, a: tuple, x: tuple, out: tuple, row: int) -> int:
    """A few rows by TILE columns. Each vector that is loaded is used for every row."""
    weights, a_row, a_channel = a
    values, x_channel, source, batch, taps, channels = x
    result, out_row, bias, begins, floor = out
    for r in range(len(sums)):
        if begins:
            sums[r] = bias[row + r]
        else:
            sums[r] = result[(row + r) * out_row]
    for tap in range(taps):
        if source[tap] >= 0:
            w, v = weights + (row * a_row + tap), values + source[tap] * batch
            for _ in range(channels):
                for r in range(len(sums)):
                    sums[r] += w[r * a_row] * v[0]
                w, v = w + a_channel, v + x_channel
    for r in range(len(sums)):
        result[(row + r) * out_row] = where(sums[r] < floor, floor, sums[r])
    return len(sums)


@helper
def _column(rows: int, a: tuple, x: tuple, out: tuple) -> None:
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
def _pack(panel: Floats, order: Ints, x: tuple, first: int, width: int) -> None:
    """Copy a tile's inputs side by side, where they are quick to read again and again."""
    values, x_channel, source, batch, taps, channels = x
    wide, in_one_pixel = lanes(panel, TILE), first + TILE <= batch
    for tap in range(taps):
        order[tap] = -1 if in_one_pixel and source[tap] < 0 else tap * channels
        for channel in range(channels if order[tap] >= 0 else 0):
            at, plane = (tap * channels + channel) * TILE, values + channel * x_channel
            if in_one_pixel:
                wide[at] = lanes(plane, TILE)[source[tap] * batch + first]
            else:
                wide[at] = 0
                _gather(panel + at, plane, source + tap, taps, batch, first, width)


@kernel
def multiply(
    task: int, scratch: Floats, a: Floats, x: Floats, source: Ints, bias: Floats, out: Floats,
    rows: int, channels: int, taps: int, pixels: int, batch: int,
    a_group: int, a_row: int, a_channel: int, x_channel: int,
    row_parts: int, column_parts: int, relu: int,
) -> None:  # fmt: skip
    columns = pixels * batch
    group, part = divmod(task // column_parts, row_parts)
    top, bottom = share((rows + 5) // 6, part, row_parts)
    top, height = 6 * top, min(6 * bottom, rows) - 6 * top
    left, right = share((columns + TILE - 1) // TILE, task % column_parts, column_parts)
    a, x = a + (group * a_group + top * a_row), x + group * channels * x_channel
    out, bias = out + (group * rows + top) * columns, bias + (group * rows + top)
    panel, spare = scratch, scratch + PANEL_DEPTH * TILE
    order = as_ints(spare + MOST_ROWS * TILE)
    rounds = -(-channels // (PANEL_DEPTH // taps))
    depth = -(-channels // rounds)
    pixel, first = divmod(left * TILE, batch)
    for column in range(left * TILE, right * TILE, TILE):
        width = min(TILE, columns - column)
        result, out_row = (out + column, columns) if width == TILE else (spare, TILE)
        start = 0
        while start < channels:
            count = min(depth, channels - start)
            seen = (x + start * x_channel, x_channel, source + pixel * taps, batch, taps, count)
            if height > 18 or first + TILE > batch:
                _pack(panel, order, seen, first, width)
                inputs = (lanes(panel, TILE), TILE, order, TILE, taps, count)
            else:
                inputs = (lanes(seen[0] + first, TILE), x_channel, seen[2], batch, taps, count)
            floor = 0.0 if relu and start + count == channels else -float("inf")
            weights = (a + start * a_channel, a_row, a_channel)
            _column(
                height, weights, inputs, (lanes(result, TILE), out_row, bias, start == 0, floor)
            )
            start += count
        for row in range(height if width < TILE else 0):
            for i in range(width):
                out[row * columns + column + i] = spare[row * TILE + i]
        first += TILE
        while first >= batch:
            pixel, first = pixel + 1, first - batch


@helper
def _dots(sums: Floats, g: Floats, g_row: int, panel: Floats, length: int, out: tuple) -> int:
    """A few rows of g, each multiplied with the panel's three lines, and summed."""
    result, out_row, lines, begins = out
    wide_g, wide_panel, whole = lanes(g, WIDTH), lanes(panel, WIDTH), length - length % WIDTH
    for i in range(len(sums)):
        sums[i] = 0
    for j in range(0, whole, WIDTH):
        for i in range(len(sums)):
            sums[i] += wide_g[i // 3 * g_row + j] * wide_panel[i % 3 * STRETCH + j]
    totals = panel + 3 * STRETCH
    for i in range(len(sums)):
        totals[i] = total(sums[i])
    for row in range(len(sums) // 3):
        for line in range(lines):
            value = totals[3 * row + line]
            for j in range(whole, length):
                value += g[row * g_row + j] * panel[line * STRETCH + j]
            at = row * out_row + line
            result[at] = value if begins else result[at] + value
    return len(sums) // 3


@kernel
def correlate(
    task: int, scratch: Floats, g: Floats, x: Floats, source: Ints, out: Floats,
    groups: int, rows: int, channels: int, taps: int, pixels: int, batch: int, x_channel: int,
    line_parts: int, column_parts: int,
) -> None:  # fmt: skip
    """The gradient of `a` in the sum above. Each part of the columns gives a partial result."""
    columns, lines = pixels * batch, channels * taps
    part, rest = divmod(task, groups * line_parts)
    group, line_part = divmod(rest, line_parts)
    top, bottom = share((lines + 2) // 3, line_part, line_parts)
    left, right = share((columns + TILE - 1) // TILE, part, column_parts)
    left, right = left * TILE, min(right * TILE, columns)
    g, x = g + group * rows * columns, x + group * channels * x_channel
    out = out + (part * groups + group) * rows * lines
    for column in range(left, right, STRETCH):
        length = min(STRETCH, right - column)
        pixel, first = divmod(column, batch)
        for line in range(3 * top, 3 * bottom, 3):
            count = min(3, lines - line)
            for i in range(count):
                channel, tap = divmod(line + i, taps)
                seen = source + (pixel * taps + tap)
                _gather(
                    scratch + i * STRETCH, x + channel * x_channel, seen, taps, batch, first, length
                )
            row = 0
            while row < rows:
                g_rows = g + (row * columns + column)
                result = (out + (row * lines + line), lines, count, column == left)
                if rows - row >= 4 and rows - row != 6:
                    row += _dots(registers(12, WIDTH), g_rows, columns, scratch, length, result)
                elif rows - row >= 3:
                    row += _dots(registers(9, WIDTH), g_rows, columns, scratch, length, result)
                else:
                    row += _dots(registers(3, WIDTH), g_rows, columns, scratch, length, result)
