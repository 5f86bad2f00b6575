"""3x3 convolutions with 16 multiplications for each 2x2 outputs, in place of 36.

This is Winograd's F(2x2, 3x3). Additions turn a 4x4 patch of the input, and each filter, into 16
numbers. These are multiplied place by place and summed over the channels, which is 16 matrix
products. More additions turn the 16 sums into the outputs. Each of these transforms is one small
rule, applied down the columns and then along the rows.
"""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.product import TILE, tile_column
from mslab.kernels.native.vector import (
    WIDTH,
    Floats,
    Ints,
    as_ints,
    lanes,
    prefetch,
    registers,
    transpose_8_by_8,
    where,
)

_PLACES = 17  # room for a patch's 16 numbers. An odd step suits the cache.
_SAMPLES = 32  # at a time, in the weight gradient


@helper
def _input_rule(d: Floats, i: int, step: int) -> None:
    a, b, c, e = d[i], d[i + step], d[i + 2 * step], d[i + 3 * step]
    d[i], d[i + step], d[i + 2 * step], d[i + 3 * step] = a - c, b + c, c - b, b - e


@helper
def _filter_rule(d: Floats, i: int, step: int) -> None:
    a, b, c = d[i], d[i + step], d[i + 2 * step]
    d[i + step], d[i + 2 * step], d[i + 3 * step] = (a + c + b) * 0.5, (a + c - b) * 0.5, c


@helper
def _filter_rule_backwards(d: Floats, i: int, step: int) -> None:
    a, b, c, e = d[i], d[i + step], d[i + 2 * step], d[i + 3 * step]
    d[i], d[i + step], d[i + 2 * step] = a + (b + c) * 0.5, (b - c) * 0.5, (b + c) * 0.5 + e


@helper
def _output_rule(d: Floats, i: int, step: int) -> None:
    a, b, c, e = d[i], d[i + step], d[i + 2 * step], d[i + 3 * step]
    d[i], d[i + step] = a + b + c, b - c - e


@helper
def _output_rule_backwards(d: Floats, i: int, step: int) -> None:
    a, b = d[i], d[i + step]
    d[i + step], d[i + 2 * step], d[i + 3 * step] = a + b, a - b, 0 - b


@helper
def _transform_patch(x: tuple, count: int, out: Floats, out_place: int) -> None:
    values, x_channel, channels, source, batch = x
    d = registers(16, WIDTH)
    for channel in range(channels):
        for n in range(0, count, WIDTH):
            plane = lanes(values + (channel * x_channel + n), WIDTH)
            for i in range(16):
                d[i] = 0
                if source[i] >= 0:
                    d[i] = plane[source[i]]
                    if i % 4 >= 2:  # the next patch has two new columns
                        prefetch(plane + 2 * batch + source[i])
            for i in range(4):
                _input_rule(d, i, 4)
            for i in range(4):
                _input_rule(d, 4 * i, 1)
            for i in range(16):
                lanes(out, WIDTH)[(_PLACES * channel + i) * out_place + n] = d[i]


@kernel
def winograd_filters(
    task: int, scratch: Floats, a: Floats, out: Floats,
    rows: int, channels: int, a_row: int, a_channel: int, flipped: int, tasks: int,
) -> None:  # fmt: skip
    d = registers(16, 1)
    for row in range(*share(rows, task, tasks)):
        for channel in range(channels):
            taps = lanes(a + (row * a_row + channel * a_channel), 1)
            for i in range(9):
                d[i // 3 * 4 + i % 3] = taps[8 - i if flipped else i]
            for i in range(3):
                _filter_rule(d, i, 4)
            for i in range(4):
                _filter_rule(d, 4 * i, 1)
            for i in range(16):
                lanes(out, 1)[i * (rows * channels + 16) + row * channels + channel] = d[i]


@kernel
def winograd(
    task: int, scratch: Floats, filters: Floats, x: Floats, source: Ints, target: Ints,
    bias: Floats, out: Floats, rows: int, channels: int, patches: int, batch: int,
    x_channel: int, out_row: int, relu: int, tasks: int,
) -> None:  # fmt: skip
    """`source` has the offsets of each patch's 16 inputs, and `target` of its 4 outputs."""
    step = _PLACES * TILE
    one_tap, inputs = as_ints(scratch), scratch + TILE
    sums, d = inputs + channels * step, registers(16, WIDTH)
    one_tap[0] = 0
    first, last = share(patches, task, tasks)
    for patch in range(first, last):
        for start in range(0, batch, TILE):
            n = min(start, batch - TILE)  # the last samples overlap those before
            seen = (x + n, x_channel, channels, source + 16 * patch, batch)
            _transform_patch(seen, TILE, inputs, TILE)
            for i in range(16):
                a = (filters + i * (rows * channels + 16), channels, 1, 0)
                b = (lanes(inputs + i * TILE, TILE), step, one_tap, 0, 1, channels)
                tile_column(
                    rows, a, b, (lanes(sums + i * TILE, TILE), step, True, bias, False, False)
                )
            for row in range(rows):
                for half in range(0, TILE, WIDTH):
                    for i in range(16):
                        d[i] = lanes(sums, WIDTH)[row * step + i * TILE + half]
                    for i in range(4):
                        _output_rule(d, i, 4)
                    for i in range(2):
                        _output_rule(d, 4 * i, 1)
                    for i in range(4):
                        pixel, v = target[4 * patch + i], d[i // 2 * 4 + i % 2] + bias[row]
                        if pixel >= 0:
                            at = row * out_row + pixel + n + half
                            prefetch(out + (at + 2 * batch))
                            lanes(out, WIDTH)[at] = where(v > 0, v, 0) if relu else v


@helper
def _transform_gradient(g: tuple, count: int, turned: Floats, out: Floats, out_place: int) -> None:
    """The output's transform, backwards. From here on, vectors run along the rows."""
    values, g_row, rows, target = g
    for i in range(4):
        for row in range(0, rows if target[i] >= 0 else 0, 8):
            for ahead in range(16):
                prefetch(values + ((row + 8 + ahead // 2) * g_row + target[i] + ahead % 2 * 16))
            for n in range(0, count, 8):
                square = values + (row * g_row + target[i] + n)
                transpose_8_by_8(square, g_row, turned + ((i * _SAMPLES + n) * rows + row), rows)
    d = registers(16, WIDTH)
    for at in range(0, count * rows, WIDTH):
        for i in range(4):
            d[i // 2 * 4 + i % 2] = 0
            if target[i] >= 0:
                d[i // 2 * 4 + i % 2] = lanes(turned, WIDTH)[i * _SAMPLES * rows + at]
        for i in range(2):
            _output_rule_backwards(d, i, 4)
        for i in range(4):
            _output_rule_backwards(d, 4 * i, 1)
        for i in range(16):
            lanes(out, WIDTH)[i * out_place + at] = d[i]


@kernel
def winograd_gradient(
    task: int, scratch: Floats, g: Floats, x: Floats, source: Ints, target: Ints, out: Floats,
    rows: int, channels: int, patches: int, batch: int, x_channel: int, g_row: int, tasks: int,
) -> None:  # fmt: skip
    """Each task's part of the gradient of the transformed filters, as [place, channel, row]."""
    step, g_place = _PLACES * _SAMPLES, rows * _SAMPLES + TILE
    one_tap, inputs = as_ints(scratch), scratch + TILE
    grads = inputs + channels * step
    turned, out = grads + 16 * g_place, out + task * 16 * channels * rows
    one_tap[0] = 0
    first, last = share(patches, task, tasks)
    for patch in range(first, last):
        for n in range(0, batch, _SAMPLES):
            count, begins = min(_SAMPLES, batch - n), patch == first and n == 0
            seen = (x + n, x_channel, channels, source + 16 * patch, batch)
            _transform_patch(seen, count, inputs, _SAMPLES)
            arrived = (g + n, g_row, rows, target + 4 * patch)
            _transform_gradient(arrived, count, turned, grads, g_place)
            for i in range(16):
                for row in range(0, rows, TILE):
                    b = (lanes(grads + (i * g_place + row), TILE), rows, one_tap, 0, 1, count)
                    sums = (
                        lanes(out + (i * channels * rows + row), TILE),
                        rows,
                        begins,
                        g,
                        False,
                        False,
                    )
                    tile_column(channels, (inputs + i * _SAMPLES, step, 1, 0), b, sums)


@kernel
def winograd_filters_gradient(
    task: int, scratch: Floats, x: Floats, out: Floats, rows: int, channels: int
) -> None:
    d = registers(16, 1)
    for channel in range(channels):
        for row in range(rows):
            for i in range(16):
                d[i] = lanes(x, 1)[(i * channels + channel) * rows + row]
            for i in range(4):
                _filter_rule_backwards(d, i, 4)
            for i in range(3):
                _filter_rule_backwards(d, 4 * i, 1)
            for i in range(9):
                lanes(out, 1)[(row * channels + channel) * 9 + i] = d[i // 3 * 4 + i % 3]
