"""Work on each number by itself, and copying from one layout to another."""

from mslab.kernels.native.functions import exp, split_exp
from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import (
    WIDTH,
    Floats,
    Numbers,
    Words,
    lanes,
    magnitude,
    transpose_8_by_8,
    where,
)
from mslab.kernels.sizes import Formula


@helper
def own_stretch(count: int, task: int, tasks: int) -> tuple[int, int, int]:
    """A task's numbers: where they start, where the whole vectors end, and where they end."""
    start, stop = share((count + 15) // 16, task, tasks)
    start, stop = 16 * start, min(16 * stop, count)
    return start, stop - (stop - start) % WIDTH, stop


@helper
def _tanh(x: Numbers) -> Numbers:
    size = magnitude(x)
    scale, rest = split_exp(2 * where(size > 10, 10, size))
    grown = scale * rest + (scale - 1)  # exp(2x) - 1, without losing the digits of a small x
    return where(x < 0, -1, 1) * grown / (grown + 2)


@helper
def _apply(formula: int, a: Floats, b: Floats, out: Floats, indices: range) -> None:
    for i in indices:  # LLVM makes one loop of each formula
        if formula == Formula.RELU:
            out[i] = where(a[i] > 0, a[i], 0)
        elif formula == Formula.RELU_GRAD:
            out[i] = where(b[i] > 0, a[i], 0)
        elif formula == Formula.TANH:
            out[i] = _tanh(a[i])
        elif formula == Formula.TANH_GRAD:
            out[i] = a[i] * (1 - b[i] * b[i])
        elif formula == Formula.SIGMOID:
            out[i] = 1 / (1 + exp(0 - a[i]))
        elif formula == Formula.SIGMOID_GRAD:
            out[i] = a[i] * b[i] * (1 - b[i])
        elif formula == Formula.ADD:
            out[i] = a[i] + b[i]
        elif formula == Formula.SUB:
            out[i] = a[i] - b[i]
        else:
            out[i] = a[i] * b[i]


@kernel
def pointwise(
    task: int, scratch: Floats, formula: int, a: Floats, b: Floats, out: Floats,
    count: int, tasks: int,
) -> None:  # fmt: skip
    start, edge, stop = own_stretch(count, task, tasks)
    _apply(formula, lanes(a, WIDTH), lanes(b, WIDTH), lanes(out, WIDTH), range(start, edge, WIDTH))
    _apply(formula, lanes(a, 1), lanes(b, 1), lanes(out, 1), range(edge, stop))


@kernel
def add_parts(
    task: int, scratch: Floats, x: Floats, out: Floats, parts: int, count: int, tasks: int
) -> None:
    """The sum of `parts` arrays that lie one after the other."""
    start, edge, stop = own_stretch(count, task, tasks)
    for part in range(1, parts):
        so_far, more = out if part > 1 else x, x + part * count
        for i in range(start, edge, WIDTH):
            lanes(out, WIDTH)[i] = lanes(so_far, WIDTH)[i] + lanes(more, WIDTH)[i]
        for i in range(edge, stop):
            out[i] = so_far[i] + more[i]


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
