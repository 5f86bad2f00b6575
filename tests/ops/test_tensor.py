"""What the recorded cases cannot show: changes under autograd, copies, messages, and the ops
that MindSpore's CPU build lacks, which are held against NumPy."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as strategies

import mslab as ms
from mslab import Tensor, ops
from oracle.expressions import ARRAYS, parse

BLOCK = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@given(strategies.basic_indices(BLOCK.shape, allow_newaxis=True))
def test_indexing_reads_and_writes_as_numpy_does(key):
    x, expected = Tensor(BLOCK), BLOCK.copy()
    np.testing.assert_array_equal(x[key].asnumpy(), BLOCK[key], strict=True)
    x[key] = expected[key] = -1
    np.testing.assert_array_equal(x.asnumpy(), expected)
    picked = ms.grad(lambda x: x[key])(Tensor(BLOCK))
    np.testing.assert_array_equal(picked.asnumpy(), expected == -1)


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        ("ops.einsum('ij,jk', x, w)", "x @ w"),
        ("ops.einsum('iji->j', cube)", "np.einsum('iji->j', cube)"),
        ("ops.Einsum('a...,...b->b...a')((cube, col))", "np.einsum('a...,...b->b...a', cube, col)"),
        ("ops.roll(x, (1, -1), (0, 1))", "np.roll(x, (1, -1), (0, 1))"),
        ("ops.mv(x, v)", "x @ v"),
        ("ops.diff(w, 2)", "np.diff(w, 2)"),
        ("mnp.exp(j)", "np.exp(j)"),
        ("ops.norm(ties[1], 0)", "1"),
        ("ops.norm(cube, -2, (2, 1))", "np.linalg.norm(cube, -2, (2, 1))"),
        ("ops.clamp(odd, -1, 1)", "np.clip(odd, -1, 1)"),
        ("ops.clip_by_norm(x, 1.0, 1.0)", "x / np.abs(x).sum()"),
        ("empty.sum()", "0"),
        ("i.std()", "i.std()"),
        ("x.var(dim=1, correction=1)", "x.var(1, ddof=1)"),
        ("v.repeat(2, 2)", "np.tile(v, (2, 2))"),
        ("x.repeat(2, axis=0)", "x.repeat(2, 0)"),
        ("ops.nonzero(mask, as_tuple=True)", "np.nonzero(mask)"),
        ("i.unique()", "np.unique(i)"),
        ("i.unique(return_inverse=True)[1]", "np.unique(i, return_inverse=True)[1]"),
        ("i.unique(return_counts=True)", "np.unique(i, return_counts=True)"),
        ("(x * 0).scatter_add(0, k * 0, x)", "[x.sum(0), [0, 0, 0]]"),
        ("ops.unsorted_segment_sum(v, j - 1, 2)", "[0, v[0] + v[2]]"),
        ("ops.strided_slice(cube, (0, 1), (1, 2), (1, 1), ellipsis_mask=1)", "cube[..., 1:2]"),
        ("ops.strided_slice(x, (0, 0), (2, 1), (1, 1), new_axis_mask=2)", "x[:, None]"),
        ("x[np.array([1, 0]), np.int64(2)]", "x[[1, 0], 2]"),
        ("x.sum() / x.size", "x.mean()"),
    ],
)
def test_agrees_with_numpy(ours, numpys):
    function, inputs = parse(ours)
    reference, arrays = parse(numpys)
    result = np.asarray(function(*map(Tensor, inputs)))
    assert result.shape == np.shape(reference(*arrays))
    assert result.dtype != np.float64
    np.testing.assert_allclose(result, reference(*arrays), 1e-5)


def test_a_write_under_autograd_spares_the_callers_tensor_and_earlier_steps():
    def f(x):
        squares = x * x
        x[0][1] = 5.0
        x[1] *= 3
        return squares + x

    x = Tensor([[1.0, 2.0], [3.0, 4.0]])
    value, gradient = ms.value_and_grad(f)(x)
    assert value.tolist() == [[2, 9], [18, 28]]
    assert gradient.tolist() == [[3, 4], [9, 11]]
    assert x.tolist() == [[1, 2], [3, 4]]


def test_a_parameter_keeps_its_array_and_its_gradient_uses_the_old_values():
    p = ms.Parameter(Tensor([1.0, 2.0]), "p")
    memory = p.asnumpy()

    def f(x):
        y = x * p
        p[0] = 10.0
        p.mul_(2)
        ops.assign_sub(p, 1)
        return y

    assert ms.grad(f)(Tensor([1.0, 1.0])).tolist() == [1, 2]
    assert memory.tolist() == [19, 3]


def test_a_broadcast_tensor_can_be_changed_element_by_element():
    row = Tensor([1.0, 2.0])
    x = row.broadcast_to((2, 2))
    x[0][0] = 9
    assert (x.tolist(), row.tolist()) == ([[9, 2], [1, 2]], [1, 2])


def test_an_array_of_the_other_byte_order_is_read_correctly():
    assert Tensor(np.array([1, 2], ">i4")).tolist() == [1, 2]


def test_old_spellings():
    x = Tensor([[1.5, 2.5, 3.5]])
    assert (x.size, x.size(), x.dim()) == (3, 3, 2)
    assert x.set_dtype(ms.int32) is ms.int32
    assert x.tolist() == [[1, 2, 3]]
    assert ops.TensorAdd()(x, x).tolist() == [[2, 4, 6]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_equal_and_independent(duplicate):
    x = Tensor(BLOCK)
    row, dtype, total = duplicate((x[1], x.dtype, ops.ReduceSum(keep_dims=True)))
    assert dtype is ms.float32
    assert total(row).tolist() == [[BLOCK[1].sum()]]
    row[0] = 0
    np.testing.assert_array_equal(x.asnumpy(), BLOCK)


@pytest.mark.parametrize(
    ("mistake", "kind", "advice"),
    [
        ("x.backward()", AttributeError, "value_and_grad"),
        ("x.requires_grad", AttributeError, "Parameter"),
        ("x.cuda()", AttributeError, "leave the call out"),
        ("x.to('cuda')", TypeError, "no moving"),
        ("x.asnumpi()", AttributeError, "Did you mean 'asnumpy'"),
        ("x.astype(ms.bfloat16)", TypeError, "no bfloat16"),
        ("Tensor(1, ms.bfloat16)", TypeError, "no bfloat16"),
        ("Tensor(1, np.float32)", TypeError, "as mindspore.float32"),
        ("f'{s:.2f}'", TypeError, r"x\.item\(\):\.2f"),
        ("x + w", ValueError, r"\(2, 3\) and \(3, 5\)"),
        ("ops.concat((x, i))", RuntimeError, "one dtype"),
        ("ops.log(j)", TypeError, r"x\.float\(\)"),
        ("ops.Concat()((x, y), axis=1)", TypeError, r"Concat\(axis="),
        ("x @ x", RuntimeError, "as many columns"),
        ("x.reshape(4, 2)", ValueError, "6 elements"),
        ("ops.ones(2, 3)", TypeError, r"ones\(\(2, 3\)\)"),
        ("ops.Add(x, y)", TypeError, r"Add\(\)\(x\)"),
        ("ops.ReduceSum(x, 1)", TypeError, r"ReduceSum\(\)\(x\)"),
        ("ops.exp(np.ones(2))", TypeError, "Wrap it"),
        ("i == i.astype(ms.uint32)", TypeError, "Convert the unsigned one"),
        ("ops.einsum('ij', v)", ValueError, "does not fit"),
    ],
)
def test_a_mistake_is_told_its_way_out(mistake, kind, advice):
    function, inputs = parse(mistake)
    with pytest.raises(kind, match=advice):
        function(*map(Tensor, inputs))


def test_signatures_and_docstrings_show():
    assert str(inspect.signature(ops.Concat)) == "(axis=0)"
    assert list(inspect.signature(Tensor(ARRAYS["x"]).maximum).parameters) == ["other"]
    for thing in (ops.exp, ops.Exp, ops.Concat, ops.scatter_add, Tensor.mean, ms.numpy.log):
        assert inspect.getdoc(thing)


def test_print_shows_nested_tensors_also_under_autograd(capsys):
    def f(x):
        ops.Print()("x:", (x, [x[0]]), 3)
        return x

    ms.grad(f)(Tensor([1]))
    assert capsys.readouterr().out.splitlines() == [
        "x:",
        "(Tensor(shape=[1], dtype=Int64, value= [1]), [Tensor(shape=[], dtype=Int64, value= 1)])",
        "3",
    ]
