"""Sums over axes, and what is built on them: softmax and standardization."""

import math
import sys

import numpy as np

from mslab.kernels import sums
from mslab.kernels.block import Block, Shape
from mslab.kernels.expression import compute
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.sizes import STRIP
from mslab.kernels.twins import require_floats, twin

total = twin(sums.total)


@twin
def average(x: np.ndarray, *, axis: Shape, keepdims: bool) -> np.ndarray:
    if x.dtype.kind == "b":
        raise RuntimeError("A Bool tensor has no mean. Convert it first: x.float().mean().")
    return sums.average(x, axis, keepdims)


def _shifted_exp(x: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    shifted = x - x.max(axis, keepdims=True, initial=np.finfo(x.dtype).min)  # or exp may overflow
    return shifted, np.exp(shifted)


@twin
@sums.in_float32
def softmax(x: np.ndarray, *, axis: int) -> np.ndarray:
    _, exps = _shifted_exp(x, axis)
    # The largest exp is 1. Only where all logits are -inf is the total less, and all get 0.
    return exps / np.maximum(sums.total(exps, axis, keepdims=True), 1)


@twin
@sums.in_float32
def log_softmax(x: np.ndarray, *, axis: int) -> np.ndarray:
    shifted, exps = _shifted_exp(x, axis)
    return shifted - np.log(sums.total(exps, axis, keepdims=True))


@twin
@sums.in_float32
def standardize(x: np.ndarray, *, axis: Shape, eps: float) -> tuple[np.ndarray, ...]:
    """Mean 0 and variance 1 over `axis`. Also gives the mean and variance that x had."""
    mean = sums.average(x, axis, keepdims=True)
    centred = x - mean
    variance = sums.average(centred * centred, axis, keepdims=True)
    return centred / np.sqrt(variance + eps), mean, variance


@twin
def sum_by_row(g: np.ndarray, ids: np.ndarray, *, shape: tuple[int, int]) -> np.ndarray:
    """The gradient of an embedding: each row of g is added to the row that its id names."""
    used, places = np.unique(ids, return_inverse=True)  # a batch uses few of a large table's rows
    table = np.zeros(shape, g.dtype)
    table[used] = sums.added_at(table[used], (places.reshape(ids.shape),), g)
    return table


# The same in native code


def reduced(
    program: Program, x: Block, axis: Shape, divisor: int = 1, largest: bool = False
) -> Block:
    """The sum or the maximum, with the axes kept. Those that are neighbours in memory go first."""
    require_floats(x)
    x = program.arranged(x, x.order)
    sizes = [x.shape[each] for each in x.long_axes]
    wanted = [place for place, each in enumerate(x.long_axes) if each in axis]
    start = stop = wanted[-1] + 1 if wanted else len(sizes)
    while start - 1 in wanted:
        start -= 1
    planes, rows, columns = map(math.prod, (sizes[:start], sizes[start:stop], sizes[stop:]))
    shape = tuple(1 if i in x.long_axes[start:stop] else size for i, size in enumerate(x.shape))
    out, is_last = Block.new(shape, x.order), len(wanted) == stop - start
    how = {"x": x, "out": out, "divisor": divisor if is_last else 1}
    if columns == 1 and not largest:
        tasks = task_count(vectors(x.size) * 2 + 20 * planes, planes)
        program.add("channel_sum", tasks, **how, channels=planes, length=rows, tasks=tasks)
    else:
        require(largest or rows <= STRIP * STRIP)  # more would lose digits
        tasks = task_count(vectors(x.size) * 3, planes * -(-columns // STRIP))
        sized = {"planes": planes, "rows": rows, "columns": columns, "tasks": tasks}
        program.add("reduce_rows", tasks, **how, largest=int(largest), **sized)
    return out if is_last else reduced(program, out, axis, divisor, largest)


@total.planned_by
def _total(program: Program, x: Block, *, axis: Shape, keepdims: bool, divisor: int = 1) -> Block:
    out = reduced(program, x, axis, divisor)
    kept = tuple(size for i, size in enumerate(x.shape) if i not in axis)
    return out if keepdims else program.reshaped(out, kept)


@average.planned_by
def _average(program: Program, x: Block, *, axis: Shape, keepdims: bool) -> Block:
    count = math.prod(x.shape[each] for each in axis)
    return _total(program, x, axis=axis, keepdims=keepdims, divisor=count)


def shifted_exp(program: Program, x: Block, axis: int) -> tuple[Block, Block, Block, Block]:
    """x, its largest along `axis`, exp(x - largest), and the sum of that."""
    require_floats(x)
    if x.long_axes[-1:] == (axis,) and x.size >= 8 * x.shape[axis]:  # let vectors run across it
        x = program.arranged(x, (axis, *[each for each in x.order if each != axis]))
    top = reduced(program, x, (axis,), largest=True)
    exps = compute(program, "exp(a - b)", x, top)
    return x, top, exps, reduced(program, exps, (axis,))


@softmax.planned_by
def _softmax(program: Program, x: Block, *, axis: int) -> Block:
    _, _, exps, exp_sum = shifted_exp(program, x, axis)
    return compute(program, "a / max(b, 1)", exps, exp_sum, out=exps)


@log_softmax.planned_by
def _log_softmax(program: Program, x: Block, *, axis: int) -> Block:
    x, top, exps, exp_sum = shifted_exp(program, x, axis)
    return compute(program, "a - b - c", x, top, compute(program, "log(x)", exp_sum), out=exps)


@standardize.planned_by
def _standardize(program: Program, x: Block, *, axis: Shape, eps: float) -> tuple[Block, ...]:
    mean = _average(program, x, axis=axis, keepdims=True)
    squares = compute(program, "(a - b) ** 2", x, mean)
    variance = _average(program, squares, axis=axis, keepdims=True)
    scale = compute(program, "1 / sqrt(x + eps)", variance, eps=eps)
    return compute(program, "(a - b) * c", x, mean, scale, out=squares), mean, variance


@sum_by_row.planned_by
def _sum_by_row(program: Program, g: Block, ids: Block, *, shape: tuple[int, int]) -> Block:
    require_floats(g)
    require(g.shape == (*ids.shape, shape[1]) and ids.size <= sums.MOST_NATIVE_TERMS)
    ids, step = as_int32(ids.reshaped((ids.size,)))
    out = Block.new(shape)
    tasks = task_count(out.size + vectors(g.size) * 4, min(shape[0], 8))
    program.add(
        "sum_by_row", tasks, g=program.row_major(g), ids=ids, out=out, count=ids.size,
        id_step=step, rows=shape[0], columns=shape[1], tasks=tasks,
    )  # fmt: skip
    return out


def as_int32(ids: Block | None) -> tuple[Block, int]:
    """A vector of small ids, and its step in int32. Of an int64, kernels read the lower half."""
    require(ids and ids.dtype in (np.int32, np.int64) and sys.byteorder == "little")
    assert ids is not None
    return ids, ids.strides[0] * ids.dtype.itemsize // 4
