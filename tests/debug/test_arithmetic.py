"""The written-out arithmetic is evaluated as Python, and must give what the op really gave."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.debug import arithmetic, record

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds, sizes = st.integers(0, 2**31), st.integers(1, 3)
pairs = st.tuples(sizes, sizes)
paddings = st.tuples(*[st.integers(0, 2)] * 4)


def evaluate(text):
    for sign, python in {"×": "*", "−": "-", "²": "**2", "^": "**"}.items():
        text = text.replace(sign, python)
    more = {"max": lambda *xs: max(xs), "min": lambda *xs: min(xs)}
    return eval(text, vars(math) | more | {"sigmoid": lambda x: 1 / (1 + math.exp(-x))})


def check(cell, *shapes, seed=0, lights=True):
    """For a random element: each line is true, and only the lit inputs have a say in it."""
    random = np.random.default_rng(seed)
    for weight in cell.get_parameters() if isinstance(cell, nn.Cell) else ():
        low = 0.5 if "variance" in weight.name else -1
        weight.set_data(Tensor(random.uniform(low, 1, weight.shape), ms.float32))
    inputs = [(2 * random.normal(size=shape)).astype(np.float32) for shape in shapes]
    recording = record(cell, *map(Tensor, inputs), backward=False)
    assert recording.error is None

    real = cell(*map(Tensor, inputs)).asnumpy()
    index = tuple(random.integers(size) for size in real.shape)
    found = arithmetic(recording.forward[0], index, digits=12)
    for line in found.lines:
        assert evaluate(line.full) == pytest.approx(line.result, rel=1e-3, abs=1e-4), line
    if found.lines:
        assert found.lines[-1].result == pytest.approx(real[index], rel=1e-5, abs=1e-6)
    if lights:
        for array, value in zip(inputs, recording.inputs, strict=True):
            dark = np.setdiff1d(np.arange(array.size), found.sources.get(value, []))
            array.flat[dark] += 5
        after = cell(*map(Tensor, inputs)).asnumpy()
        assert after[index] == pytest.approx(real[index], rel=1e-4, abs=1e-4)
    return found


@quick
@given(seeds, pairs, pairs, paddings, pairs, sizes, pairs, st.booleans(), st.data())
def test_convolution(seed, kernel, stride, padding, dilation, group, channels, bias, data):
    mode = data.draw(st.sampled_from(["pad", "same", "valid"]))
    inputs, outputs = channels[0] * group, channels[1] * group
    padding = padding if mode == "pad" else 0
    conv = nn.Conv2d(inputs, outputs, kernel, stride, mode, padding, dilation, group, bias)
    size = data.draw(st.tuples(st.integers(7, 10), st.integers(7, 10)))
    found = check(conv, (2, inputs, *size), seed=seed)
    assert [line.name for line in found.lines] == ["Conv2D"] + ["BiasAdd"] * bias
    assert sum(w["sum"] for w in found.windows) == pytest.approx(found.lines[0].result, abs=1e-4)
    lit = {value.name: len(indices) for value, indices in found.sources.items()}
    assert lit["weight"] == channels[0] * kernel[0] * kernel[1] >= lit.get(None, 0)


@quick
@given(seeds, pairs, pairs, pairs, st.sampled_from(["same", "valid"]))
def test_transposed_convolution(seed, kernel, stride, channels, mode):
    conv = nn.Conv2dTranspose(*channels, kernel, stride, mode)
    assert check(conv, (2, channels[0], 4, 5), seed=seed).lines


@quick
@given(seeds, st.sampled_from([nn.MaxPool2d, nn.AvgPool2d]), pairs, pairs, st.data())
def test_pooling(seed, kind, kernel, stride, data):
    mode = data.draw(st.sampled_from(["pad", "same", "valid"]))
    padding = data.draw(st.integers(0, min(kernel) // 2)) if mode == "pad" else 0
    found = check(kind(kernel, stride, mode, padding), (2, 2, 7, 6), seed=seed)
    assert found.lines
    assert max(map(len, found.sources.values())) <= kernel[0] * kernel[1]


@quick
@given(seeds, st.lists(sizes, max_size=3), st.integers(1, 30), sizes)
def test_dense(seed, batch, inputs, outputs):
    found = check(nn.Dense(inputs, outputs), (*batch, inputs), seed=seed)
    assert [line.name for line in found.lines] == ["MatMul", "BiasAdd"]
    assert sorted(map(len, found.sources.values())) == [1, inputs, inputs]


@quick
@given(seeds, pairs, sizes, st.booleans(), st.booleans())
def test_matmul(seed, outer, inner, flip_a, flip_b):
    a, b = (outer[0], inner), (inner, outer[1])
    shapes = a[::-1] if flip_a else a, b[::-1] if flip_b else b
    assert check(ops.MatMul(flip_a, flip_b), *shapes, seed=seed).lines
    assert check(ops.matmul, (2, 1, *a), (3, *b), seed=seed).lines


@pytest.mark.parametrize("equation", ["bqd,bkd->bqk", "bij,bij->b", "bqd,bkd->kb"])
def test_einsum(equation):
    assert check(lambda a, b: ops.einsum(equation, a, b), (2, 3, 4), (2, 3, 4)).lines


@pytest.mark.parametrize("make", [nn.RNN, nn.GRU, nn.LSTM, partial(nn.RNN, nonlinearity="relu")])
def test_a_recurrent_step_is_written_out_gate_by_gate(make):
    layer = make(3, 2, bidirectional=True)
    for seed in range(4):
        lines = check(lambda x: layer(x)[0], (4, 2, 3), seed=seed, lights=False).lines
        assert len(lines) == {nn.GRU: 4, nn.LSTM: 6}.get(make, 1)


def test_an_embedding_names_the_row_that_it_picks():
    recording = record(nn.Embedding(9, 4), Tensor([[1, 7], [0, 3]]))
    found = arithmetic(recording.forward[0], (0, 1, 2))
    assert [line.text for line in found.lines] == ["table[7, 2]"]
    assert [each.tolist() for each in found.sources.values()] == [[1], [7 * 4 + 2]]


ACTIVATIONS = [
    "ReLU", "ReLU6", "LeakyReLU", "Sigmoid", "Tanh", "ELU", "CELU", "SeLU", "GELU", "FastGelu",
    "SiLU", "Mish", "HSwish", "HSigmoid", "HShrink", "SoftShrink", "Hardtanh", "Softsign",
    "LogSigmoid", "PReLU", "Tanhshrink",
]  # fmt: skip


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    for seed in range(6):
        found = check(getattr(nn, name)(), (2, 3), seed=seed)
        assert found.lines
        assert not found.unexplained


@quick
@given(
    seeds,
    st.sampled_from([nn.Softmax, nn.LogSoftmax]),
    st.lists(sizes, min_size=1, max_size=3),
    st.data(),
)
def test_softmax(seed, kind, shape, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    found = check(kind(axis), tuple(shape), seed=seed)
    assert [len(indices) for indices in found.sources.values()] == [shape[axis]]


def test_softmax_of_huge_scores_stays_finite():
    found = check(lambda x: ops.softmax(x + 1000), (2, 4))
    assert all(math.isfinite(line.result) for line in found.lines)


@quick
@given(seeds, sizes, pairs, st.booleans())
def test_normalisation(seed, channels, size, training):
    assume(size != (1, 1))
    shape = (3, 2 * channels, *size)
    norms = (
        nn.BatchNorm2d(shape[1]),
        nn.GroupNorm(channels, shape[1]),
        nn.LayerNorm(shape[1:], 1, 1),
    )
    for norm in norms:
        assert check(norm.set_train(training), shape, seed=seed).lines


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_cross_entropy(reduction):
    loss, labels = nn.CrossEntropyLoss(reduction=reduction), Tensor([2, 0, 1], ms.int32)
    assert check(lambda x: loss(x, labels), (3, 4), lights=reduction == "none").lines


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.transpose(1, 0, 2).reshape(-1)[3:],
        lambda x: ops.concat((x[:, 1:], x.flip((2,))), 1),
        lambda x: ops.pad(x, (1, 2)) * 2,
        lambda x: x.mean((0, 2)) - x.max() + x.sum(),
        nn.Conv1d(3, 2, 3),
    ],
)
def test_the_trail_leads_through_ops_that_only_move_numbers(function):
    for seed in range(5):
        assert not check(function, (2, 3, 4), seed=seed).unexplained


def test_it_reads_like_a_sum_on_paper():
    dense = nn.Dense(2, 1, Tensor([[0.5, -2.0]]), Tensor([1.0]))
    found = arithmetic(record(dense, Tensor([[4.0, 3.0]])).forward[0], (0, 0))
    assert str(found) == "MatMul: 4 × 0.5 + 3 × (−2) = -4\nBiasAdd: (−4) + 1 = -3"


def test_an_op_without_a_formula_is_named():
    event = record(lambda x: x.cumsum(0), Tensor([1.0, 2.0])).forward[0]
    assert arithmetic(event, 1).unexplained == ["CumSum"]
    with pytest.raises(IndexError, match=r"no element of the shape \(2,\)"):
        arithmetic(event, 2)
