"""Fused elementwise chains, free views and whole-sequence ops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mslab as ms
from gradients import assert_gradients
from mslab import Tensor, nn, ops
from mslab.graph.trace import Tracer
from mslab.kernels import machine
from mslab.kernels.recurrence import GATES
from mslab.listeners import listening
from mslab.ops.nn.recurrence import recurrent

# Each takes two cubes of one size, and gives a third.
MOVES = [
    lambda a, b: a + b,
    lambda a, b: a * b - 0.5,
    lambda a, b: a / (1 + b**2),
    lambda a, b: ops.where(a > b, a, -b),
    lambda a, b: ops.maximum(a, b[0]),
    lambda a, b: a.masked_fill(b[:, :1] <= 0, 0.25),
    lambda a, b: ops.gelu(a) + ops.silu(b),
    lambda a, b: ops.leaky_relu(a) * ops.relu6(b[..., -1:]),
    lambda a, b: (a * a + 1).sqrt() * (b.abs() + 1).rsqrt(),
    lambda a, b: a.transpose(2, 0, 1),
    lambda a, b: a[::-1, :, ::-1],
    lambda a, b: a.swapaxes(0, 1).reshape(-1, len(a)).T.reshape(a.shape),
    lambda a, b: ops.cat([a[:, 2:], b[:, :2]], 1),
    lambda a, b: ops.stack([row * b[1] for row in ops.unstack(a, 1)], 2),
    lambda a, b: a[0, 1].broadcast_to(a.shape) + b,
    lambda a, b: a - b.mean((0, 2), True) + a.sum(1) / len(a),
    lambda a, b: ops.softmax(a, 1) @ b.swapaxes(1, 2),
    lambda a, b: ops.log_softmax(a) / 4 + ops.layer_norm(b, len(b), eps=0.1),
    lambda a, b: ops.dense(a, b[0].tanh(), b[1, 1]) / len(a),
]
places = st.integers(0, 99)
programs = st.lists(st.tuples(st.sampled_from(MOVES), places, places), min_size=1, max_size=8)


@given(programs, st.sampled_from([3, 5, 33]))
@settings(max_examples=60)
def test_random_programs_give_the_same_bits_in_both_modes_and_agree_with_float64(moves, side):
    def function(*cubes):
        for move, first, second in moves:
            cubes += (move(cubes[-1 - first % 2], cubes[second % len(cubes)]),)
        return cubes[-1].tanh().sum() + cubes[-2].sigmoid().sum()

    arrays = np.random.default_rng(side).normal(size=(2, 2, side, side, side)).astype(np.float32)
    plain = ms.value_and_grad(function, (0, 1))
    graph = ms.jit(plain)
    graph(*map(Tensor, arrays[0]))
    results = [
        np.append([each.asnumpy() for each in grads], value.asnumpy())
        for value, grads in [
            graph(*map(Tensor, arrays[1])),
            plain(*map(Tensor, arrays[1])),
            plain(*map(Tensor, arrays[1].astype(float))),
        ]
    ]
    assert ms.graph.stages(graph)
    np.testing.assert_array_equal(results[0], results[1])
    assert np.isclose(results[0], results[2], 1e-3, 1e-3).mean() > 0.99  # a few lie on a kink


def test_a_chain_over_views_is_one_job():
    function = ms.jit(lambda x: ops.sigmoid(x[:, :4] * 2 + x[:, 4:]) - x.T[0, :, None])
    function(ops.ones((30, 8)))
    jobs = ms.graph.stages(function)["layout"].jobs.values()
    assert [job.kernel for each in jobs for job in each] == ["evaluate"] * machine.NATIVE


def numbers_computed(function, *inputs):
    """The count of ops in a gradient, and of the numbers in their results."""
    with listening(tracer := Tracer()):
        ms.grad(function)(*inputs)
    made = [value for node in tracer.nodes for value in node.outputs]
    return len(tracer.nodes), sum(int(np.prod(value.shape)) for value in made)


@pytest.mark.parametrize("pieces", [ops.unstack, lambda x: x.split(1), lambda x: x.chunk(len(x))])
def test_the_work_of_a_loop_grows_only_as_its_length(pieces):
    def work(length):
        return numbers_computed(lambda x: sum(map(ops.tanh, pieces(x))), ops.ones((length, 8)))[1]

    assert work(100) < 11 * work(10)


def test_a_recurrent_layer_has_as_many_ops_for_any_length():
    lstm = nn.LSTM(2, 3, bidirectional=True)
    counts = {numbers_computed(lambda x: lstm(x)[0], ops.ones((n, 4, 2)))[0] for n in (2, 50)}
    assert len(counts) == 1


@pytest.mark.parametrize("kind", ["tanh", "relu", "gru", "lstm"])
def test_a_recurrent_op_has_first_and_second_derivatives(kind):
    rng, wide = np.random.default_rng(0), GATES[kind] * 2
    shapes = (3, 2, 1), (1 + (kind == "lstm"), 2, 2), (wide, 1), (wide, 2), (wide,), (wide,)
    valid = Tensor(np.array([[1.0, 1], [1, 1], [1, 0]]))

    def states(x, *others):
        return recurrent(x, valid, *others, kind=kind, reverse=wide > 4)[0]

    arrays = [rng.normal(size=shape) for shape in shapes]
    assert_gradients(states, *arrays)
    assert_gradients(lambda x: states(x, *map(Tensor, arrays[1:])), arrays[0], order=2)


def test_a_growing_text_is_not_traced_at_each_length_but_a_window_that_stays_is():
    traced = ms.jit(lambda x: x.sum())
    for length in [*range(1, 40), 40, 40]:
        assert traced(ops.ones(length)) == length
    shapes = [version.trace.graph.inputs[0].shape for version in traced._mslab_compiled.versions]
    assert shapes == [(40,), (2,), (1,)]


@pytest.mark.parametrize("size", [4, 40_000])
def test_a_tiny_epsilon_counts(size):
    function = ms.jit(lambda x: ops.log(x * x + 1e-40))
    for _ in range(2):
        assert function(ops.zeros(size))[0].item() == pytest.approx(-92.1, abs=0.01)


@pytest.mark.parametrize("view", [lambda a: a[0], lambda a: a.T, lambda a: a.reshape(-1)])
@pytest.mark.parametrize("through_the_view", [False, True])
def test_a_write_reaches_a_tensor_and_its_view(view, through_the_view):
    def function(x):
        whole = x * 2
        part = view(whole)
        (part if through_the_view else whole)[0] = 5
        return ops.cat([whole.flatten(), part.flatten()])

    graph = ms.jit(function)
    for _ in range(3):
        assert graph(ops.ones((2, 2))).tolist() == function(ops.ones((2, 2))).tolist()
