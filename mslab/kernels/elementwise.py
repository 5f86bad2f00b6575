"""Activations, their gradients, and the commonest arithmetic."""

from functools import partial

import numpy as np

from mslab.kernels.block import Block, batch_last
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.sizes import Formula
from mslab.kernels.twins import require_floats, twin


@twin
def relu(x: np.ndarray) -> np.ndarray:
    return np.where(x > 0, x, 0)  # NaN gives 0, as in MindSpore


@twin
def relu_grad(g: np.ndarray, out: np.ndarray) -> np.ndarray:
    return np.where(out > 0, g, 0)


@twin
def tanh(x: np.ndarray) -> np.ndarray:
    return np.tanh(x)


@twin
def tanh_grad(g: np.ndarray, out: np.ndarray) -> np.ndarray:
    return g * (1 - out * out)


@twin
def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


@twin
def sigmoid_grad(g: np.ndarray, out: np.ndarray) -> np.ndarray:
    return g * out * (1 - out)


@twin
def add(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a + b


@twin
def sub(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a - b


@twin
def mul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a * b


# The same in native code


def _plan(formula: Formula, program: Program, *inputs: Block) -> Block:
    """Any layout will do, as long as all share it. Samples last wins, being the likelier next."""
    require_floats(*inputs)
    shape, order = inputs[0].shape, batch_last(inputs[0].ndim)
    require(all(x.shape == shape for x in inputs))
    if not any(x.is_dense(order) for x in inputs):
        order = next((x.order for x in inputs if x.is_dense()), order)
    blocks, out = [program.arranged(x, order) for x in inputs], Block.new(shape, order)
    tasks = task_count(
        vectors(out.size) * (24 if formula in (Formula.TANH, Formula.SIGMOID) else 6)
    )
    program.add(
        "pointwise", tasks, formula=int(formula), a=blocks[0], b=blocks[-1], out=out,
        count=out.size, tasks=tasks,
    )  # fmt: skip
    return out


for _formula in Formula:
    globals()[_formula.name.lower()].planned_by(partial(_plan, _formula))
