"""Every gradient rule of the tensor ops, against finite differences."""

import gc

import numpy as np
import pytest

import mslab as ms
from gradients import assert_gradients
from mslab.dispatch import Op
from mslab.listeners import Listener, listening
from oracle.cases import arrays, maths, numpy_like
from oracle.expressions import lines, parse

# MindSpore's CPU build lacks these gradients, or gets them wrong.
UNRECORDED = """
w[::2, ::-2]; x.select(1, 2); ops.slice(w, (1, 2), (2, -1)); ops.mv(x, v); ops.diff(w, 2)
v.repeat(2, 2)
ops.StridedSlice(ellipsis_mask=1, new_axis_mask=2)(cube, (0, 0, 1), (1, 1, 2), (1, 1, 1))
sq.scatter_add(1, k, x); mnp.pad(x, 2, 'edge'); mnp.flip(x); ops.roll(x, (1, -1), (0, 1)); x.roll(2)
ops.cumprod(ties, 1); ties.prod(1); ties ** 0; ops.cummax(w, 1); x.masked_scatter(mask, w)
ops.real(x); ops.einsum('ij,jk->ik', x, w); ops.einsum('ii', sq); ops.einsum('ij,j->', x, v)
x.astype(ms.float64); ops.einsum('...j,...j->...', x, v); ops.einsum('iji,j->j', cube, v)
ops.einsum('ij,ij->i', x, col); changed(x, mask, v); changed(x, (k[0], j), s)
changed(x, 0, v[None]); x.copy().mul_(y).add_(x); ops.matrix_power(sq, 2)
ops.vmap(ops.mul, (1, None))(x, col); ops.jvp(ops.sin, x, y)
"""
# A second derivative of the singular values would need the gradient of their vectors.
FIRST_ORDER_ONLY = "ops.norm(x, 2); ops.norm(x, 'nuc'); ops.norm(cube, -2, (2, 1))"
ALL = lines("\n".join([maths.SMOOTH, arrays.SMOOTH, numpy_like.SMOOTH, UNRECORDED]))


@pytest.mark.parametrize("expression", ALL + lines(FIRST_ORDER_ONLY))
def test_gradient(expression):
    function, inputs = parse(expression)
    assert_gradients(function, *inputs)


@pytest.mark.parametrize(
    "expression",
    lines(
        """
        x / pos; pos ** x; ops.atan2(x, y); ops.tan(unit); ops.asin(unit); ops.erf(x); x.std(1)
        x.prod(0); x @ w; cube @ x; ops.det(sq); ops.inverse(sq); x[k, j]; x[mask]; w[j]; x[:, 1:]
        x.cumsum(1); ops.concat((x, y)); ops.pad(x, (1, 1)); changed(x, 0, v)
        ops.scatter_nd(points, v[:2], (2, 3)); ops.einsum('ij,jk', x, w); x.amax(1); ops.norm(v)
        ops.where(mask, x, v); x.T.flip(0).roll(1)
        """
    ),
)
def test_second_derivative(expression):
    function, inputs = parse(f"({expression}) ** 2")
    assert_gradients(function, *inputs, order=2)


def test_a_missing_second_derivative_is_an_error_not_a_zero():
    with pytest.raises(NotImplementedError, match="second derivative"):
        ms.grad(ms.grad(lambda x: x.norm(2)))(ms.ops.eye(2))


def test_the_checker_notices_a_wrong_rule():
    wrong = Op("Wrong", np.sin, lambda g, out, x: g * x.sin())
    with pytest.raises(AssertionError):
        assert_gradients(wrong, np.array([0.3, 1.0]))


def test_no_rule_is_left_out_of_the_table():
    class Names(Listener):
        def after(self, step):
            seen.add(step.op)

    seen = set()
    with listening(Names()):
        for expression in ALL + lines(FIRST_ORDER_ONLY):
            function, inputs = parse(expression)
            function(*map(ms.Tensor, inputs))
    shelves = {
        "": "arithmetic",
        "math.": "comparison elementwise reduction matrix statistics",
        "array.": "shape indexing joining assignment scattering",
    }
    modules = [f"mslab.ops.{shelf}{name}" for shelf in shelves for name in shelves[shelf].split()]
    ops = [each for each in gc.get_objects() if type(each) is Op]
    ours = [op for op in ops if any(r and r.__module__ in modules for r in (*op.rules, op.joint))]
    # The first three are used only in rules, and the rule of Svd refuses.
    assert {op.name for op in ours if op not in seen} == {
        "IndexGrad",
        "SliceGrad",
        "ThinSvd",
        "Svd",
    }


def test_counting_passes_gradients_to_the_values_that_it_picks():
    x, scale = ms.Tensor([5.0, 7, 5]), ms.Tensor([1.0, 10])
    by_weights = ms.grad(lambda x: ms.ops.bincount(ms.Tensor([1, 0, 1]), x) * scale)
    assert by_weights(x).tolist() == [10, 1, 10]
    assert ms.grad(lambda x: ms.ops.unique(x)[0] * scale)(x).tolist() == [1, 10, 0]


def test_a_bprop_that_returns_too_few_numbers_is_refused():
    class Summed(ms.nn.Cell):
        def construct(self, x):
            return x * 2

        def bprop(self, x, out, dout):
            return (2 * dout.sum(0),)

    with pytest.raises(ValueError, match=r"returned the shape \(3,\) for input 0"):
        ms.grad(Summed())(ms.ops.ones((2, 3)))
