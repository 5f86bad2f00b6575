"""First and second derivatives of every network op, against finite differences."""

import numpy as np
import pytest

import mslab as ms
from gradients import assert_gradients
from mslab import nn, ops
from mslab.kernels.window import Window
from mslab.nn.layers import recurrent
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.linear import embedding_op
from mslab.ops.nn.normalization import batch_norm_infer


def draw(*shape, scale=1.0):
    return np.random.default_rng([*shape, int(scale * 10)]).normal(0, scale, shape)


def check(function, *arrays):
    # Cubing keeps the gradient that arrives dependent on the inputs, so that the rules of a linear
    # op's gradient run too.
    assert_gradients(lambda *xs: function(*xs) ** 3 / 9, *arrays, order=2, tolerance=1e-4)


IMAGE = draw(2, 2, 4, 3)
WINDOWS = [
    Window((2, 2)),
    Window((3, 2), (2, 1), (1, 0, 0, 1)),
    Window((2, 2), (1, 3), (1, 1, 0, 0), (2, 1)),
]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("groups", [1, 2])
def test_convolution_and_its_transpose(window, groups):
    how, weight = {"window": window, "groups": groups}, draw(2, 2 // groups, *window.kernel) / 2
    check(lambda x, w: kernel_ops.conv2d(x, w, **how), IMAGE[:1], weight)
    small = draw(1, 2, *window.output_size((4, 3)))
    check(lambda x, w: kernel_ops.conv2d_input_grad(x, w, size=(4, 3), **how), small, weight)


@pytest.mark.parametrize("window", WINDOWS)
def test_pooling_kernels(window):
    check(lambda x: kernel_ops.max_pool(x, window=window)[0], IMAGE[:1])
    check(lambda x: kernel_ops.sum_pool(x, window=window, scale=0.3), IMAGE[:1])


@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_matmul(transpose_a, transpose_b):
    a, b = draw(2, 3), draw(3, 4)
    check(
        lambda a, b: kernel_ops.matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b),
        a.T if transpose_a else a,
        b.T if transpose_b else b,
    )


@pytest.mark.parametrize("x", [draw(4, 2), draw(2, 2, 3), draw(2, 2, 2, 2)], ids=np.ndim)
def test_ops_on_channels(x):
    gamma, beta = draw(2), draw(2, scale=0.5)
    check(kernel_ops.bias_add, x, beta)
    check(kernel_ops.channel_sum, x)
    check(lambda *xs: kernel_ops.batch_norm(*xs, eps=0.01)[0], x, gamma, beta)
    moving = ms.Tensor(beta), ms.Tensor(gamma**2)
    check(lambda *xs: batch_norm_infer(*xs, *moving, eps=0.5), x, gamma, beta)


def test_cross_entropy():
    check(lambda x, y: kernel_ops.sparse_cross_entropy(x, y)[0], draw(3, 4), np.array([3, 0, 0]))


ACTIVATIONS = [
    "celu", "elu", "fast_gelu", "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "leaky_relu", "log_softmax", "logsigmoid", "mish", "relu", "relu6", "selu", "sigmoid", "silu",
    "softmax", "softmin", "softplus", "softshrink", "softsign", "tanh", "tanhshrink",
]  # fmt: skip


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    check(getattr(ops, name), np.array([[-3.4, -1.2, -0.3, 0.2], [0.7, 1.9, 3.3, 6.2]]))


def seeded(function):
    def run(x):
        ms.set_seed(3)
        return function(x)

    return run


CASES = {
    "gelu by tanh": (nn.GELU(), draw(5)),
    "threshold": (nn.Threshold(0.1, 2.0), draw(6)),
    "prelu": (ops.prelu, draw(2, 3), draw(3)),
    "rrelu": (seeded(ops.rrelu), draw(6)),
    "dropout": (seeded(ops.dropout), draw(6)),
    "dropout1d": (seeded(ops.dropout1d), draw(2, 3, 2)),
    "dense": (ops.dense, draw(2, 2, 3), draw(2, 3), draw(2)),
    "embedding": (embedding_op, draw(3, 2), np.array([[0, 2], [2, 2]])),
    "layer_norm": (lambda x, w, b: ops.layer_norm(x, 3, w, b), draw(2, 3), draw(3), -draw(3)),
    "group_norm": (lambda x, w, b: ops.group_norm(x, 2, w, b), draw(1, 4, 3), draw(4), -draw(4)),
    "L2Normalize": (ops.L2Normalize(1), draw(2, 3)),
    "same average": (nn.AvgPool2d(3, 2, "same"), IMAGE[:1]),
    "adaptive average": (nn.AdaptiveAvgPool2d((3, 2)), IMAGE[0]),
    "adaptive maximum": (nn.AdaptiveMaxPool2d((3, 2)), IMAGE[0]),
    "nearest": (nn.Upsample((5, 2)), IMAGE[:1]),
    "bilinear": (nn.Upsample((3, 5), mode="bilinear"), IMAGE[:1]),
    "pixel_shuffle": (nn.PixelShuffle(2), draw(4, 1, 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_other_op(name):
    check(*CASES[name])


@pytest.mark.parametrize(("kind", "gates"), [("tanh", 1), ("relu", 1), ("gru", 3), ("lstm", 4)])
def test_recurrent_step(kind, gates):
    step, given = recurrent.STEPS[kind], draw(2, gates)
    check(lambda x, h, c: step(x, h, (c, 2 * c))[0], given, given[::-1] / 2, draw(2, 1))
