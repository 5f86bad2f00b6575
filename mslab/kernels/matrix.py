"""The product of two matrices, or of two stacks of them."""

import numpy as np

from mslab.kernels import channels, elementwise, products
from mslab.kernels.block import Block, batch_last, merged_axes
from mslab.kernels.channels import finish
from mslab.kernels.expression import result_like
from mslab.kernels.program import Program, require
from mslab.kernels.sums import MOST_NATIVE_TERMS
from mslab.kernels.twins import require_floats, twin

_FEW = 4  # samples that are too few to fill vectors with


@twin
def matmul(
    a: np.ndarray,
    b: np.ndarray,
    bias: np.ndarray | None = None,
    *,
    transpose_a: bool,
    transpose_b: bool,
    relu: bool = False,
) -> np.ndarray:
    """Graph mode fuses a bias and a ReLU that follow into this one kernel."""
    return finish((a.T if transpose_a else a) @ (b.T if transpose_b else b), bias, relu)


batch_matmul = twin(np.matmul)


# The same in native code


@matmul.planned_by
def _plan(
    program: Program, a: Block, b: Block, bias: Block | None = None, *,
    transpose_a: bool, transpose_b: bool, relu: bool = False,
) -> Block:  # fmt: skip
    require_floats(a, b)
    require(a.ndim == b.ndim == 2)
    a, b = a.transposed(1, 0) if transpose_a else a, b.transposed(1, 0) if transpose_b else b
    require(a.shape[1] == b.shape[0])
    bias = products.checked_bias(program, bias, b.shape[1])
    if takes_dot_products(a.shape[0], b):
        out = _dot_products(program, a, b.transposed(1, 0))
    elif not transpose_a and a.shape[0] >= _FEW:  # a layer's output, so samples go last
        out = product(program, b.transposed(1, 0), a.transposed(1, 0), bias, relu)
        return out.transposed(1, 0)
    else:  # a weight's gradient, which should lie as the weight does
        out = product(program, a, b)
    out = channels.bias_add.plan(program, [out, bias], {}) if bias else out
    return elementwise.relu.plan(program, [out], {}) if relu else out


def takes_dot_products(rows: int, b: Block) -> bool:
    """Whether a product is summed across a vector's lanes, which rounds in another way."""
    return (rows < _FEW and b.strides[0] == 1) or b.shape[0] > MOST_NATIVE_TERMS


@batch_matmul.planned_by
def _plan_batches(program: Program, a: Block, b: Block) -> Block:
    """Vectors run along the side that needs no copy, or else along the longer one."""
    require_floats(a, b)
    require(a.ndim >= 2 and b.ndim >= 2 and a.shape[-1] == b.shape[-2] <= MOST_NATIVE_TERMS)
    down, across = (
        (min(x.shape[-1], 16), x.strides[-1] == 1, max(x.shape[-1], least))
        for x, least in ((a.mT, b.shape[-1] * (b.strides[-1] == 1)), (b, 0))
    )
    return product(program, b.mT, a.mT).mT if down >= across else product(program, a, b)


def product(
    program: Program, a: Block, x: Block, bias: Block | None = None, relu: bool = False
) -> Block:
    """Matrices or stacks of them, to give a row-major result. Vectors run along the rows of x."""
    x = x if 1 in x.strides[-2:] else program.row_major(x)
    if a.ndim == 2 and a.strides[0] == 1 and a.strides[1] >= 128 and x.shape[-1] >= 512:
        a = program.row_major(a)  # it is read so often that a copy pays
    stack = result_like(a[..., 0, 0], x[..., 0, 0]).shape
    out = Block.new((*stack, a.shape[-2], x.shape[-1]))
    products.multiply(
        program, out, a, x, products.ONE_TAP,
        groups=merged_axes(a[..., 0, 0].broadcast(stack), x[..., 0, 0].broadcast(stack)),
        rows=a.shape[-2], channels=a.shape[-1], batch=x.shape[-1],
        a_steps=(*a.strides[-2:], 0), x_channel=x.strides[-2], x_sample=x.strides[-1],
        bias=bias, relu=relu,
    )  # fmt: skip
    return out


def _dot_products(program: Program, a: Block, x: Block) -> Block:
    """Vectors run along the axis that is summed."""
    out = Block.new((a.shape[0], x.shape[0]), batch_last(2))
    a = program.row_major(a)
    products.correlate(
        program, out, program.row_major(x), a, products.ONE_TAP, groups=1, rows=x.shape[0],
        channels=a.shape[0], batch=a.shape[1], x_channel=a.strides[0],
    )  # fmt: skip
    return out
