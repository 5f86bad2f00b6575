"""The data pipeline's arithmetic, which also brings a batch into the samples-last layout."""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import WIDTH, Bytes, Floats, Ints, Numbers, lanes, whole_part


@kernel
def look_up(
    task: int, scratch: Floats, x: Bytes, table: Floats, out: Floats,
    batch: int, rows: int, columns: int, channels: int,
    x_sample: int, x_row: int, x_column: int, x_channel: int, tasks: int,
) -> None:  # fmt: skip
    top, bottom = share(rows, task, tasks)
    edge = batch - batch % 8
    for channel in range(channels):
        entries = table + 256 * channel
        for row in range(top, bottom):
            for column in range(columns):
                pixel = x + (channel * x_channel + row * x_row + column * x_column)
                result = out + ((channel * rows + row) * columns + column) * batch
                for first in range(0, edge, 8):
                    for i in range(8):  # a fixed count, which the compiler writes out
                        result[first + i] = entries[pixel[(first + i) * x_sample]]
                for n in range(edge, batch):
                    result[n] = entries[pixel[n * x_sample]]


@helper
def _weigh(x: Floats, left: int, right: int, across: tuple, weight: int) -> Numbers:
    """The twin's integer steps, split so that each is exact in float32."""
    wide = whole_part((x[left] * across[0] + x[right] * across[1]) * (1 / 16))
    product = wide * (weight // 32) + whole_part(wide * (weight % 32) * (1 / 32))
    return whole_part(product * (1 / 2048))


@helper
def _blend(upper: Floats, lower: Floats, out: Bytes, how: tuple, samples: range) -> None:
    left, right, across, down = how
    for n in samples:
        first = _weigh(upper, left + n, right + n, across, down[0])
        out[n] = (first + _weigh(lower, left + n, right + n, across, down[1]) + 2) * (1 / 4)


@kernel
def resize(
    task: int, scratch: Floats, x: Floats, down: Ints, across: Ints, out: Bytes,
    batch: int, rows: int, columns: int, channels: int, x_row: int, x_channel: int, tasks: int,
) -> None:  # fmt: skip
    """`down` and `across` are the twin's tables of neighbours."""
    top, bottom = share(rows, task, tasks)
    edge = batch - batch % WIDTH
    for channel in range(channels):
        for row in range(top, bottom):
            upper = x + (channel * x_channel + down[row] * x_row)
            lower = x + (channel * x_channel + down[rows + row] * x_row)
            heights = (down[2 * rows + row], down[3 * rows + row])
            for i in range(columns):
                widths = (across[2 * columns + i], across[3 * columns + i])
                how = (across[i] * batch, across[columns + i] * batch, widths, heights)
                y = out + ((channel * rows + row) * columns + i) * batch
                _blend(
                    lanes(upper, WIDTH),
                    lanes(lower, WIDTH),
                    lanes(y, WIDTH),
                    how,
                    range(0, edge, WIDTH),
                )
                _blend(lanes(upper, 1), lanes(lower, 1), lanes(y, 1), how, range(edge, batch))
