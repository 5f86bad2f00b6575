"""The gradient of the weights in the sum that `product` describes:

    out[row, channel, tap] = Σ g[row, pixel, n] · x[channel, source[pixel, tap], n]

A line is what one tap sees of one channel, for all pixels and samples. Each output is then the dot
product of a row of g with a line.
"""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import WIDTH, Floats, Ints, as_ints, lanes, registers, total
from mslab.kernels.sizes import STRETCH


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
def _accumulate(sums: Floats, g: Floats, g_row: int, lines: tuple, count: int) -> None:
    """A few rows of g times three lines, of which each vector is loaded only once."""
    for j in range(0, count, WIDTH):
        seen = (lanes(lines[0], WIDTH)[j], lanes(lines[1], WIDTH)[j], lanes(lines[2], WIDTH)[j])
        for row in range(len(sums) // 3):
            v = lanes(g, WIDTH)[row * g_row + j]
            sums[3 * row] += v * seen[0]
            sums[3 * row + 1] += v * seen[1]
            sums[3 * row + 2] += v * seen[2]


@helper
def _place(line: tuple, at: int, batch: int, first: int, zeros: Floats) -> Floats:
    plane, source = line
    return plane + (source[at] * batch + first) if source[at] >= 0 else zeros


@helper
def _places(lines: tuple, at: int, batch: int, first: int, zeros: Floats) -> tuple:
    one, two, three = lines
    how = (at, batch, first, zeros)
    return _place(one, *how), _place(two, *how), _place(three, *how)


@helper
def _dots(sums: Floats, g: tuple, x: tuple, out: tuple, row: int) -> int:
    """Add the dot products of a few rows with three lines to the output."""
    rows, g_row, length = g
    lines, taps, batch, first, zeros = x
    result, out_row, wanted, begins, totals = out
    rows, result, whole = rows + row * g_row, result + row * out_row, length - length % WIDTH
    for i in range(len(sums)):
        sums[i] = 0
    done, at, sample = 0, 0, first
    while done < whole:  # one pixel at a time
        count = min(batch - sample, whole - done)
        _accumulate(sums, rows + done, g_row, _places(lines, at, batch, sample, zeros), count)
        done, at, sample = done + count, at + taps, 0
    for i in range(len(sums)):
        totals[i] = total(sums[i])
    places = _places(lines, 0, batch, first, zeros)  # numbers are left over only within one pixel
    for r in range(len(sums) // 3):
        for i in range(wanted):
            value, line = (
                totals[3 * r + i],
                places[0] if i == 0 else places[1] if i == 1 else places[2],
            )
            for j in range(whole, length):
                value += rows[r * g_row + j] * line[j]
            result[r * out_row + i] = value if begins else result[r * out_row + i] + value
    return len(sums) // 3


@helper
def _band(row: int, end: int, g: tuple, x: tuple, out: tuple) -> None:
    while row < end:
        if end - row >= 4 and end - row != 6:
            row += _dots(registers(12, WIDTH), g, x, out, row)
        elif end - row >= 3:
            row += _dots(registers(9, WIDTH), g, x, out, row)
        else:
            row += _dots(registers(3, WIDTH), g, x, out, row)


@helper
def _line(number: int, x: tuple) -> tuple:
    values, x_channel, source, taps, lines = x
    channel, tap = divmod(min(number, lines - 1), taps)
    return values + channel * x_channel, source + tap


@kernel
def correlate(
    task: int, scratch: Floats, g: Floats, x: Floats, source: Ints, out: Floats,
    groups: int, rows: int, channels: int, taps: int, pixels: int, batch: int, x_channel: int,
    line_parts: int, column_parts: int,
) -> None:  # fmt: skip
    """Each part of the columns gives a partial result."""
    columns, lines = pixels * batch, channels * taps
    part, rest = divmod(task, groups * line_parts)
    group, line_part = divmod(rest, line_parts)
    top, bottom = share((lines + 2) // 3, line_part, line_parts)
    g, x = g + group * rows * columns, x + group * channels * x_channel
    out = out + (part * groups + group) * rows * lines
    panel, zeros, totals = scratch, scratch + 3 * STRETCH, scratch + 4 * STRETCH
    for i in range(0, min(batch, STRETCH), WIDTH):
        lanes(zeros, WIDTH)[i] = 0
    # Where a vector could straddle two pixels, three lines are copied into a panel as if they were
    # one long pixel, and all rows use them. Else a few rows stay in the cache while lines pass by.
    packed, start = batch % WIDTH != 0 and pixels > 1, as_ints(zeros)
    band = rows if packed or rows <= 6 else 4
    turns = -(-columns // (column_parts * STRETCH))
    for turn in range(turns):
        left, right = share((columns + 31) // 32, part * turns + turn, column_parts * turns)
        left, length = 32 * left, min(32 * right, columns) - 32 * left
        pixel, first = divmod(left, batch)
        seen = (x, x_channel, source + pixel * taps, taps, lines)
        for number in range((rows + band - 1) // band):
            for line in range(3 * top, 3 * bottom, 3):
                three = (_line(line, seen), _line(line + 1, seen), _line(line + 2, seen))
                inputs = (three, taps, batch, first, zeros)
                if packed:
                    for i in range(3):
                        plane, tap = _line(line + i, seen)
                        _gather(panel + i * STRETCH, plane, tap, taps, batch, first, length)
                    three = ((panel, start), (panel + STRETCH, start), (panel + 2 * STRETCH, start))
                    inputs = (three, 0, STRETCH, 0, zeros)
                result = (out + line, lines, min(3, lines - line), turn == 0, totals)
                end = min(rows, (number + 1) * band)
                _band(number * band, end, (g + left, columns, length), inputs, result)
