"""A recurrent layer, forwards and backwards through time.

Samples do not depend on one another, so a task takes a few of them through all steps and never
waits. A vector holds neighbouring hidden units. Rows are numbered by step, then by sample.
"""

from mslab.kernels.native.functions import sigmoid, tanh
from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.moving import add
from mslab.kernels.native.product import TILE, tile_column
from mslab.kernels.native.vector import WIDTH, Floats, as_ints, lanes, where
from mslab.kernels.sizes import Recurrent


@helper
def _times(
    x: Floats, rows: int, depth: int, panels: Floats, out: Floats, out_row: int, zero: Floats
) -> None:
    """Some rows of x times a matrix that has been cut into panels, each TILE columns wide."""
    zero[0] = 0
    for column in range(0, out_row, TILE):
        panel = (lanes(panels + column * depth, TILE), TILE, as_ints(zero), 0, 1, depth)
        result = (lanes(out + column, TILE), out_row, True, zero, False, False)
        tile_column(rows, (x, depth, 1, 0), panel, result)


@helper
def _step(kind: int, p: tuple, size: int, units: range) -> None:
    from_x, b_ih, from_h, b_hh, gates, h, c, new_h, new_c = p
    for i in units:
        j, k, m = i + size, i + 2 * size, i + 3 * size
        first = from_x[i] + b_ih[i] + (from_h[i] + b_hh[i])
        if kind == Recurrent.TANH or kind == Recurrent.RELU:
            new_h[i] = gates[i] = (
                tanh(first) if kind == Recurrent.TANH else where(first > 0, first, 0)
            )
            continue
        first, second = sigmoid(first), sigmoid(from_x[j] + b_ih[j] + (from_h[j] + b_hh[j]))
        if kind == Recurrent.GRU:  # reset, update, candidate, and what the reset gate scales
            fourth = from_h[k] + b_hh[k]
            third = tanh(from_x[k] + b_ih[k] + first * fourth)
            new_h[i] = third + second * (h[i] - third)
        else:  # input, forget, cell, output
            third = tanh(from_x[k] + b_ih[k] + (from_h[k] + b_hh[k]))
            fourth = sigmoid(from_x[m] + b_ih[m] + (from_h[m] + b_hh[m]))
            new_c[i] = second * c[i] + first * third
            new_h[i] = fourth * tanh(new_c[i])
        gates[i], gates[j], gates[k], gates[m] = first, second, third, fourth


@helper
def _step_back(kind: int, p: tuple, size: int, units: range) -> None:
    """The gradients of the gates' inputs, and what reaches the old state without a product."""
    d_x, d_hh, gates, h, c, new_c, d_new_h, d_new_c, d_h, d_c = p
    for i in units:
        j, k, m, g = i + size, i + 2 * size, i + 3 * size, d_new_h[i]
        if kind == Recurrent.TANH:
            d_x[i] = g * (1 - gates[i] * gates[i])
        elif kind == Recurrent.RELU:
            d_x[i] = where(gates[i] > 0, g, 0)
        elif kind == Recurrent.GRU:
            reset, update, candidate = gates[i], gates[j], gates[k]
            d_x[k] = g * (1 - update) * (1 - candidate * candidate)
            d_hh[k] = d_x[k] * reset
            d_x[i] = d_hh[i] = d_hh[k] * gates[m] * (1 - reset)
            d_x[j] = d_hh[j] = g * (h[i] - candidate) * update * (1 - update)
            d_h[i] += g * update
        else:
            input_gate, forget, cell, output = gates[i], gates[j], gates[k], gates[m]
            squashed = tanh(new_c[i])
            d_cell = d_new_c[i] + g * output * (1 - squashed * squashed)
            d_x[i] = d_cell * cell * input_gate * (1 - input_gate)
            d_x[j] = d_cell * c[i] * forget * (1 - forget)
            d_x[k] = d_cell * input_gate * (1 - cell * cell)
            d_x[m] = g * squashed * output * (1 - output)
            d_new_c[i], d_c[i] = d_cell, d_c[i] + d_cell * forget


@helper
def _vectors(p: tuple, width: int) -> tuple:
    return (
        lanes(p[0], width), lanes(p[1], width), lanes(p[2], width), lanes(p[3], width),
        lanes(p[4], width), lanes(p[5], width), lanes(p[6], width), lanes(p[7], width),
        lanes(p[8], width), lanes(p[-1], width),
    )  # fmt: skip


@helper
def _sizes(kind: int, size: int, steps: int, batch: int) -> tuple:
    """The width of the weights and of the saved gates, and how far the cell states lie from h."""
    count = 4 if kind == Recurrent.LSTM else 3 if kind == Recurrent.GRU else 1
    cells = (steps + 1) * batch * size if kind == Recurrent.LSTM else 0
    return count * size, (4 if count > 1 else 1) * size, cells


@kernel
def recur(
    task: int, scratch: Floats, from_x: Floats, panels: Floats, b_ih: Floats, b_hh: Floats,
    valid: Floats, from_h: Floats, states: Floats, gates: Floats,
    kind: int, reverse: int, steps: int, batch: int, size: int, padded: int, tasks: int,
) -> None:  # fmt: skip
    """`states` comes in holding the first one. A sequence that has ended keeps its state."""
    (wide, saved, cells), edge = _sizes(kind, size, steps, batch), size - size % WIDTH
    first, last = share(batch, task, tasks)
    for step in range(steps):
        t = steps - 1 - step if reverse else step
        old, new = states + (t + reverse) * batch * size, states + (t + 1 - reverse) * batch * size
        _times(
            old + first * size, last - first, size, panels, from_h + first * padded, padded, scratch
        )
        for n in range(first, last):
            row, h, new_h = t * batch + n, old + n * size, new + n * size
            p = (from_x + row * wide, b_ih, from_h + n * padded, b_hh, gates + row * saved)
            p2 = (*p, h, h + cells, new_h, new_h + cells)
            _step(kind, _vectors(p2, WIDTH)[:9], size, range(0, edge, WIDTH))
            _step(kind, _vectors(p2, 1)[:9], size, range(edge, size))
            for i in range(0 if valid[row] else size):
                new_h[i], new_h[cells + i] = h[i], h[cells + i]


@kernel
def recur_back(
    task: int, scratch: Floats, states: Floats, gates: Floats, panels: Floats, valid: Floats,
    through: Floats, d_states: Floats, d_from_x: Floats, d_from_h: Floats,
    kind: int, reverse: int, steps: int, batch: int, size: int, padded: int, tasks: int,
) -> None:  # fmt: skip
    """`d_states` comes in holding each state's gradient from outside, and leaves with all of it."""
    (wide, saved, cells), edge = _sizes(kind, size, steps, batch), size - size % WIDTH
    first, last = share(batch, task, tasks)
    for step in range(steps):
        t = step if reverse else steps - 1 - step
        old, new = (t + reverse) * batch * size, (t + 1 - reverse) * batch * size
        for n in range(first, last):
            row, h, new_h = t * batch + n, states + (old + n * size), states + (new + n * size)
            d_h, d_new_h = d_states + (old + n * size), d_states + (new + n * size)
            d_x, d_hh = d_from_x + row * wide, d_from_h + row * wide
            if valid[row]:
                p = (d_x, d_hh, gates + row * saved, h, h + cells, new_h + cells)
                p2 = (*p, d_new_h, d_new_h + cells, d_h, d_h + cells)
                _step_back(kind, _vectors(p2, WIDTH), size, range(0, edge, WIDTH))
                _step_back(kind, _vectors(p2, 1), size, range(edge, size))
            else:
                for i in range(wide):
                    d_x[i] = d_hh[i] = 0
                add(d_h, d_h, d_new_h, 0, size)
                add(d_h + cells, d_h + cells, d_new_h + cells, 0, size if cells else 0)
        gradients = d_from_h + (t * batch + first) * wide
        _times(gradients, last - first, wide, panels, through + first * padded, padded, scratch)
        for n in range(first, last):
            d_h = d_states + (old + n * size)
            add(d_h, d_h, through + n * padded, 0, size)
