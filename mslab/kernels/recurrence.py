"""One direction of a recurrent layer over a whole sequence, and its gradients.

| array | shape | holds |
|---|---|---|
| x | (steps, batch, inputs) | |
| valid | (steps, batch) | 0 past the end of a sequence, where its state stays as it is |
| first | (parts, batch, size) | the hidden state, and for an LSTM also the cell state |
| states | (parts, steps + 1, batch, size) | in the order of x: `first` is last if `reverse` |
| gates | (steps, batch, 4 * size) | as `_step` gives them; a plain RNN has just one |
"""

import numpy as np

from mslab.kernels import machine, matrix, reduction, sums
from mslab.kernels.block import Block
from mslab.kernels.elementwise import relu, sigmoid
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.sizes import Recurrent
from mslab.kernels.twins import require_floats, twin

GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}
Arrays = tuple[np.ndarray, ...]


def _step(kind: str, from_x: np.ndarray, from_h: np.ndarray, state: np.ndarray) -> tuple:
    """The next state, and the gates."""
    both = np.split(from_x + from_h, GATES[kind], 1)
    if kind == "lstm":
        i, f, g, o = (np.tanh(x) if n == 2 else sigmoid.twin(x) for n, x in enumerate(both))
        cell = f * state[1] + i * g
        return (o * np.tanh(cell), cell), (i, f, g, o)
    if kind == "gru":
        reset, update, size = sigmoid.twin(both[0]), sigmoid.twin(both[1]), state.shape[2]
        candidate = np.tanh(from_x[:, -size:] + reset * from_h[:, -size:])
        hidden = candidate + update * (state[0] - candidate)
        return (hidden,), (reset, update, candidate, from_h[:, -size:])
    hidden = np.tanh(both[0]) if kind == "tanh" else relu.twin(both[0])
    return (hidden,), (hidden,)


def _step_back(
    kind: str, g: np.ndarray, gates: np.ndarray, old: np.ndarray, new: np.ndarray
) -> tuple:
    """The gradients of from_x and from_h, and the one that goes straight to the old state."""
    if kind == "lstm":
        (i, f, c, o), squashed = np.split(gates, 4, 1), np.tanh(new[1])
        g[1] += g[0] * o * (1 - squashed**2)
        d = [c * i * (1 - i), old[1] * f * (1 - f), i * (1 - c**2)] * g[1]
        both = np.hstack([*d, g[0] * squashed * o * (1 - o)])
        return both, both, np.stack([0 * f, g[1] * f])
    if kind == "gru":
        reset, update, candidate, scaled = np.split(gates, 4, 1)
        d = g[0] * (1 - update) * (1 - candidate**2)
        two = d * scaled * reset * (1 - reset), g[0] * (old[0] - candidate) * update * (1 - update)
        return np.hstack([*two, d]), np.hstack([*two, d * reset]), g * update
    both = g[0] * (1 - gates**2) if kind == "tanh" else np.where(gates > 0, g[0], 0)
    return both, both, 0


@twin
@sums.in_float32
def recur(
    x: np.ndarray,
    valid: np.ndarray,
    first: np.ndarray,
    *weights: np.ndarray,
    kind: str,
    reverse: bool,
) -> Arrays:
    w_ih, w_hh, b_ih, b_hh = weights
    states, gates, from_x = [first], [], x @ w_ih.T + b_ih
    for t in range(len(x))[:: -1 if reverse else 1]:
        new, found = _step(kind, from_x[t], states[-1][0] @ w_hh.T + b_hh, states[-1])
        states.append(np.where(valid[t, :, None], new, states[-1]))
        gates.append(np.hstack(found))
    return np.stack(states[:: -1 if reverse else 1], 1), np.stack(gates[:: -1 if reverse else 1])


@twin
@sums.in_float32
def recur_grad(g: np.ndarray, *arrays: np.ndarray, kind: str, reverse: bool) -> Arrays:
    """From the gradient of the states, that of x, of every state in full, and of the weights."""
    x, valid, w_ih, w_hh, states, gates = arrays
    g, (d_from_x, d_from_h) = g.copy(), np.zeros((2, *x.shape[:2], len(w_hh)), g.dtype)
    for t in range(len(x))[:: 1 if reverse else -1]:
        old, new, goes_on = t + reverse, t + 1 - reverse, valid[t, :, None] != 0
        arriving = g[:, new].copy()
        d_x, d_h, straight = _step_back(kind, arriving, gates[t], states[:, old], states[:, new])
        d_from_x[t], d_from_h[t] = np.where(goes_on, d_x, 0), np.where(goes_on, d_h, 0)
        g[:, old] += np.where(goes_on, straight, g[:, new])
        g[:, new] = np.where(goes_on, arriving, g[:, new])
        g[0, old] += d_from_h[t] @ w_hh
    rows = (0, 1), (0, 1)
    d_w_hh = np.tensordot(d_from_h, states[0, 1:] if reverse else states[0, :-1], rows)
    d_biases = sums.total(d_from_x, (0, 1)), sums.total(d_from_h, (0, 1))
    return d_from_x @ w_ih, g, np.tensordot(d_from_x, x, rows), d_w_hh, *d_biases


# The same in native code


def _panels(program: Program, matrix: Block) -> tuple[Block, int]:
    """Cut into strips as wide as the kernel's tile. Also gives the width of them all."""
    (depth, columns), tile = matrix.shape, machine.processor().tile
    whole, rest = divmod(columns, tile)
    panels = Block.new((whole + bool(rest), depth, tile))
    if whole:
        strips = program.reshaped(matrix[:, : whole * tile], (depth, whole, tile))
        program.copy(strips.transposed(1, 0, 2), panels[:whole, ...])
    if rest:  # the columns beyond are computed, and never used
        program.copy(matrix[:, whole * tile :], panels[whole, :, :rest])
    return panels, panels.shape[0] * tile


def _settings(x: Block, valid: Block, w_ih: Block, w_hh: Block, kind: str, reverse: bool) -> dict:
    require(x.ndim == 3 and w_hh.ndim == 2 and valid.shape == x.shape[:2])
    (steps, batch, inputs), size = x.shape, w_hh.shape[1]
    require(w_ih.shape == (GATES[kind] * size, inputs) and w_hh.shape[0] == w_ih.shape[0])
    # Fewer than a dozen samples make poor use of the weights, but better than an idle core.
    tasks = task_count(vectors(w_hh.size) * steps * batch, max(batch // 12, min(batch, 2)))
    sizes = {"steps": steps, "batch": batch, "size": size, "tasks": tasks}
    return sizes | {"kind": int(Recurrent[kind.upper()]), "reverse": int(reverse)}


def _shapes(x: Block, size: int, kind: str) -> tuple[tuple, tuple]:
    """Those of the states and the gates."""
    steps, batch, _ = x.shape
    return (1 + (kind == "lstm"), steps + 1, batch, size), (
        steps,
        batch,
        size * (4 if GATES[kind] > 1 else 1),
    )


def _rows(program: Program, x: Block) -> Block:
    return program.reshaped(x, (x.size // x.shape[-1], x.shape[-1]))


@recur.planned_by
def _recur(
    program: Program,
    x: Block,
    valid: Block,
    first: Block,
    *weights: Block,
    kind: str,
    reverse: bool,
) -> tuple:
    require_floats(x, valid, first, *weights)
    w_ih, w_hh, b_ih, b_hh = weights
    how = _settings(x, valid, w_ih, w_hh, kind, reverse)
    states, gates = map(Block.new, _shapes(x, how["size"], kind))
    require(first.shape == states[:, 0].shape and b_ih.shape == b_hh.shape == w_hh.shape[:1])
    program.copy(first, states[:, -1 if reverse else 0])
    panels, padded = _panels(program, w_hh.mT)
    program.add(
        "recur", how["tasks"], from_x=matrix.product(program, _rows(program, x), w_ih.mT),
        panels=panels, b_ih=program.row_major(b_ih), b_hh=program.row_major(b_hh),
        valid=program.row_major(valid), from_h=Block.new((how["batch"], padded)), states=states,
        gates=gates, padded=padded, **how,
    )  # fmt: skip
    return states, gates


@recur_grad.planned_by
def _recur_grad(program: Program, g: Block, *blocks: Block, kind: str, reverse: bool) -> tuple:
    require_floats(g, *blocks)
    x, valid, w_ih, w_hh, states, gates = blocks
    how = _settings(x, valid, w_ih, w_hh, kind, reverse)
    require(
        (states.shape, gates.shape) == _shapes(x, how["size"], kind) and g.shape == states.shape
    )
    d_states, states = program.copy(g, Block.new(g.shape)), program.row_major(states)
    d_x = Block.new((valid.size, w_hh.shape[0]))
    d_h = Block.new(d_x.shape) if kind == "gru" else d_x
    panels, padded = _panels(program, w_hh)
    program.add(
        "recur_back", how["tasks"], states=states, gates=program.row_major(gates), panels=panels,
        valid=program.row_major(valid), through=Block.new((how["batch"], padded)),
        d_states=d_states, d_from_x=d_x, d_from_h=d_h, padded=padded, **how,
    )  # fmt: skip
    inputs = x, states[0, 1:] if reverse else states[0, :-1]
    flags = {"transpose_a": True, "transpose_b": False}
    d_weights = [
        matrix.matmul.plan(program, [d, _rows(program, each)], flags)
        for d, each in zip((d_x, d_h), inputs, strict=True)
    ]
    d_b_ih = reduction.total.plan(program, [d_x], {"axis": (0,), "keepdims": False})
    d_b_hh = (
        reduction.total.plan(program, [d_h], {"axis": (0,), "keepdims": False})
        if kind == "gru"
        else program.copy(d_b_ih, Block.new(d_b_ih.shape))
    )
    d_input = program.reshaped(matrix.product(program, d_x, w_ih), x.shape)
    return d_input, d_states, *d_weights, d_b_ih, d_b_hh
