"""The optimizers' inner steps."""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.moving import own_stretch
from mslab.kernels.native.product import TILE, tile_column
from mslab.kernels.native.vector import WIDTH, Floats, Ints, lanes, prefetch, sqrt


@helper
def _momentum(weight: Floats, velocity: Floats, grads: Floats, how: tuple, indices: range) -> None:
    rate, momentum, decay, nesterov = how
    for i in indices:
        g = grads[i] + decay * weight[i] if decay else grads[i]
        v = momentum * velocity[i] + g
        velocity[i] = v
        weight[i] -= rate * (g + momentum * v if nesterov else v)


@kernel
def momentum_update(
    task: int, scratch: Floats, weight: Floats, velocity: Floats, g: Floats,
    rate: Floats, momentum: Floats, decay: Floats, nesterov: int, count: int, tasks: int,
) -> None:  # fmt: skip
    start, edge, stop = own_stretch(count, task, tasks)
    how, whole = (rate[0], momentum[0], decay[0], nesterov), range(start, edge, WIDTH)
    _momentum(lanes(weight, WIDTH), lanes(velocity, WIDTH), lanes(g, WIDTH), how, whole)
    _momentum(lanes(weight, 1), lanes(velocity, 1), lanes(g, 1), how, range(edge, stop))


@helper
def _adam(
    weight: Floats, mean: Floats, square: Floats, grads: Floats, how: tuple, indices: range
) -> None:
    rate, mean_pull, square_pull, eps, decay = how
    for i in indices:
        g = grads[i] + decay * weight[i] if decay else grads[i]
        m = mean[i] + mean_pull * (g - mean[i])
        s = square[i] + square_pull * (g * g - square[i])
        mean[i], square[i] = m, s
        weight[i] -= rate * m / (sqrt(s) + eps)


@helper
def _adam_stretch(state: tuple, start: int, g: Floats, count: int, how: tuple) -> None:
    w, m, s = state[0] + start, state[1] + start, state[2] + start
    edge = count - count % WIDTH
    whole, rest = range(0, edge, WIDTH), range(edge, count)
    _adam(lanes(w, WIDTH), lanes(m, WIDTH), lanes(s, WIDTH), lanes(g, WIDTH), how, whole)
    _adam(lanes(w, 1), lanes(m, 1), lanes(s, 1), lanes(g, 1), how, rest)


@kernel
def adam_update(
    task: int, scratch: Floats, weight: Floats, mean: Floats, square: Floats, g: Floats,
    rate: Floats, settings: Floats, count: int, tasks: int,
) -> None:  # fmt: skip
    start, _, stop = own_stretch(count, task, tasks)
    how = (rate[0], settings[0], settings[1], settings[2], settings[3])
    _adam_stretch((weight, mean, square), start, g + start, stop - start, how)


@kernel
def adam_of_product(
    task: int, scratch: Floats, weight: Floats, mean: Floats, square: Floats, a: Floats, x: Floats,
    one_tap: Ints, rate: Floats, settings: Floats, rows: int, columns: int, batch: int,
    a_row: int, a_sample: int, tasks: int,
) -> None:  # fmt: skip
    """Each tile of the gradient is used at once. Its weights arrive while it is computed."""
    how = (rate[0], settings[0], settings[1], settings[2], settings[3])
    state, tile = (weight, mean, square), (lanes(scratch, TILE), TILE, True, scratch, False, False)
    top, bottom = share((rows + 5) // 6, task, tasks)
    for row in range(6 * top, 6 * bottom, 6):
        height = min(6, rows - row)
        for column in range(0, columns, TILE):
            corner = row * columns + column
            for r in range(6):
                for at in range(0, TILE, 16):
                    prefetch(weight + (corner + r * columns + at))
                    prefetch(mean + (corner + r * columns + at))
                    prefetch(square + (corner + r * columns + at))
            width = min(TILE, columns - column)
            again = TILE - width  # the last tile reaches back into the one before
            inputs = (lanes(x + (column - again), TILE), columns, one_tap, 0, 1, batch)
            tile_column(height, (a + row * a_row, a_row, a_sample, 0), inputs, tile)
            for r in range(height):
                _adam_stretch(state, corner + r * columns, scratch + (r * TILE + again), width, how)
