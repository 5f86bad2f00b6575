"""Copying from one layout to another, and adding arrays up."""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import (
    WIDTH,
    Floats,
    Ints,
    Words,
    lanes,
    prefetch,
    transpose_8_by_8,
    where,
)
from mslab.kernels.sizes import STRIP

_LOWEST = -3.4028234663852886e38  # float32


@helper
def own_stretch(count: int, task: int, tasks: int) -> tuple[int, int, int]:
    """A task's numbers: where they start, where the whole vectors end, and where they end."""
    start, stop = share((count + 15) // 16, task, tasks)
    start, stop = 16 * start, min(16 * stop, count)
    return start, stop - (stop - start) % WIDTH, stop


@helper
def _reduce(x: Floats, out: Floats, part: Floats, how: tuple, columns: range) -> None:
    """A few rows at a time are summed apart, so that a long sum keeps its small digits."""
    rows, x_row, largest, divisor = how
    for i in columns:
        out[i] = _LOWEST if largest else 0.0
    for first in range(0, rows, STRIP):
        for i in columns:
            part[i] = 0
        for row in range(first, min(first + STRIP, rows)):
            line = x + row * x_row
            for i in range(columns.start, columns.stop, 16):
                prefetch(line + (4 * x_row + i))
            if largest:
                for i in columns:
                    out[i] = where(line[i] > out[i], line[i], out[i])
            else:
                for i in columns:
                    part[i] += line[i]
        for i in columns:
            out[i] += part[i]
    for i in columns:
        out[i] /= divisor


@kernel
def reduce_rows(
    task: int, scratch: Floats, x: Floats, out: Floats, largest: int, divisor: int,
    planes: int, rows: int, columns: int, tasks: int,
) -> None:  # fmt: skip
    """The sum, or the largest number, of each column of each plane."""
    strips, how = (columns + STRIP - 1) // STRIP, (rows, columns, largest, divisor)
    first, last = share(planes * strips, task, tasks)
    for index in range(first, last):
        plane, left = index // strips, index % strips * STRIP
        a, b = x + (plane * rows * columns + left), out + (plane * columns + left)
        width = min(STRIP, columns - left)
        edge = width - width % WIDTH
        _reduce(lanes(a, WIDTH), lanes(b, WIDTH), lanes(scratch, WIDTH), how, range(0, edge, WIDTH))
        _reduce(lanes(a, 1), lanes(b, 1), lanes(scratch, 1), how, range(edge, width))


@helper
def add(out: Floats, a: Floats, b: Floats, start: int, stop: int) -> None:
    edge = stop - (stop - start) % WIDTH
    for i in range(start, edge, WIDTH):
        lanes(out, WIDTH)[i] = lanes(a, WIDTH)[i] + lanes(b, WIDTH)[i]
    for i in range(edge, stop):
        out[i] = a[i] + b[i]


@kernel
def add_parts(
    task: int, scratch: Floats, x: Floats, out: Floats, parts: int, count: int, tasks: int
) -> None:
    """The sum of `parts` arrays that lie one after the other."""
    start, _, stop = own_stretch(count, task, tasks)
    for part in range(1, parts):
        add(out, out if part > 1 else x, x + part * count, start, stop)


@kernel
def copy(
    task: int, scratch: Floats, x: Floats, out: Floats, starts: Words, planes: int,
    rows: int, columns: int, x_row: int, x_column: int, out_row: int, tasks: int,
) -> None:  # fmt: skip
    """Copy planes of rows and columns, eight rows at a time. `starts` has each plane's offsets."""
    bands = (rows + 7) // 8
    first, last = share(planes * bands, task, tasks)
    for index in range(first, last):
        plane, band = divmod(index, bands)
        source = x + (starts[2 * plane] + 8 * band * x_row)
        target = out + (starts[2 * plane + 1] + 8 * band * out_row)
        height, edge = min(8, rows - 8 * band), 0
        if x_column == 1:
            edge = columns - columns % WIDTH
            for row in range(height):
                for i in range(0, edge, WIDTH):
                    lanes(target, WIDTH)[row * out_row + i] = lanes(source, WIDTH)[row * x_row + i]
        elif x_row == 1 and height == 8:
            edge = columns - columns % 8
            for i in range(0, edge, 8):
                transpose_8_by_8(source + i * x_column, x_column, target + i, out_row)
        for row in range(height):
            for i in range(edge, columns):
                target[row * out_row + i] = source[row * x_row + i * x_column]


@kernel
def sum_by_row(
    task: int, scratch: Floats, g: Floats, ids: Ints, out: Floats,
    count: int, id_step: int, rows: int, columns: int, tasks: int,
) -> None:  # fmt: skip
    """Add each row of g to the row of `out` that its id names. A task owns some rows of `out`."""
    first, last = share(rows, task, tasks)
    for i in range(first * columns, last * columns):
        out[i] = 0
    for n in range(count):
        if first <= ids[n * id_step] < last:
            target = out + ids[n * id_step] * columns
            add(target, target, g + n * columns, 0, columns)
