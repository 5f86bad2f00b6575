"""The random ops draw from the right distributions, and repeat when seeded."""

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, ops

N = 40_000
ONE, THREE = Tensor(1.0), Tensor(3.0)
WEIGHTS = Tensor([1.0, 0.0, 3.0])

# name: (draw, dtype, mean, variance, lowest, highest)
DRAWS = {
    "rand": (lambda: ops.rand(N), ms.float32, 0.5, 1 / 12, 0, 0.99999995),
    "rand half": (lambda: ops.rand(N, dtype=ms.float16), ms.float16, 0.5, 1 / 12, 0, 0.9999),
    "randn": (lambda: ops.randn((N,)), ms.float32, 0, 1, -6, 6),
    "randint": (lambda: ops.randint(2, 5, (N,)), ms.int64, 3, 2 / 3, 2, 4),
    "normal": (lambda: ops.normal((N,), 3, Tensor(2.0)), ms.float32, 3, 4, -9, 15),
    "uniform": (lambda: ops.uniform((N,), ONE, THREE), ms.float32, 2, 1 / 3, 1, 3),
    "UniformInt": (
        lambda: ops.UniformInt()((N,), ONE.int(), THREE.int()),
        ms.int32,
        1.5,
        0.25,
        1,
        2,
    ),
    "UniformReal": (lambda: ops.UniformReal()((N,)), ms.float32, 0.5, 1 / 12, 0, 1),
    "StandardNormal": (lambda: ops.StandardNormal()((N,)), ms.float32, 0, 1, -6, 6),
    "TruncatedNormal": (lambda: ops.TruncatedNormal()((N,)), ms.float32, 0, 0.7737, -2, 2),
    "laplace": (lambda: ops.laplace((N,), ONE, THREE), ms.float32, 1, 18, -99, 99),
    "Gamma": (lambda: ops.Gamma()((N,), THREE, Tensor(2.0)), ms.float32, 6, 12, 0, 99),
    "random_gamma": (lambda: ops.random_gamma((N,), THREE), ms.float32, 3, 3, 0, 99),
    "Poisson": (lambda: ops.Poisson()((N,), THREE), ms.int32, 3, 3, 0, 99),
    "random_poisson": (lambda: ops.random_poisson((N,), THREE), ms.float32, 3, 3, 0, 99),
    "bernoulli": (lambda: ops.bernoulli(ops.zeros(N), 0.2), ms.float32, 0.2, 0.16, 0, 1),
    "multinomial": (lambda: ops.multinomial(WEIGHTS, N), ms.int32, 1.5, 0.75, 0, 2),
    "categorical": (lambda: ops.random_categorical(WEIGHTS.log(), N), ms.int64, 1.5, 0.75, 0, 2),
    "uniform_": (lambda: ops.zeros(N).uniform_(1, 3), ms.float32, 2, 1 / 3, 1, 3),
    "normal_": (lambda: ops.zeros(N).normal_(1, 2), ms.float32, 1, 4, -11, 13),
    "numpy.randint": (lambda: ms.numpy.randint(3, shape=N), ms.int32, 1, 2 / 3, 0, 2),
}


@pytest.mark.parametrize("name", DRAWS)
def test_distribution(name):
    draw, dtype, mean, variance, lowest, highest = DRAWS[name]
    drawn = draw()
    values = drawn.asnumpy().astype(np.float64)
    assert (drawn.shape, drawn.dtype) == ((N,), dtype)
    assert values.mean() == pytest.approx(mean, abs=4 * (variance / N) ** 0.5)
    assert values.var() == pytest.approx(variance, rel=0.05)
    assert lowest <= values.min() <= values.max() <= highest
    assert draw().tolist() != drawn.tolist()
    ms.set_seed(1)
    assert draw().tolist() == drawn.tolist()


def test_a_seed_gives_an_op_a_stream_of_its_own():
    first, second = ops.StandardNormal(seed=5), ops.StandardNormal(seed=5)
    draws = [first((3,)).tolist(), first((3,)).tolist()]
    ms.set_seed(2)
    assert draws[0] != draws[1]
    assert [second((3,)).tolist(), second((3,)).tolist()] == draws


def test_calls_with_one_seed_continue_a_stream_that_set_seed_restarts():
    draws = [ops.rand(3, seed=5).tolist() for _ in range(2)]
    ms.set_seed(2)
    ops.rand(3)
    assert draws[0] != draws[1]
    assert [ops.rand(3, seed=5).tolist() for _ in range(2)] == draws


def test_orders_hold_each_item_once():
    without_replacement = ops.multinomial(ops.ones(50), 50, replacement=False)
    for order in (ops.randperm(50), ops.shuffle(ops.arange(50)), without_replacement):
        assert sorted(order.tolist()) == list(range(50)) != order.tolist()


def test_the_gradient_reaches_the_mean_of_a_normal_draw():
    assert ms.grad(lambda mean: ops.normal((4,), mean, 1.0))(ONE).item() == 4


@pytest.mark.parametrize(
    ("draw", "kind"),
    [
        (lambda: ops.uniform((2,), 0.0, 1.0), TypeError),
        (lambda: ops.rand(2, dtype=ms.int32), ValueError),
        (lambda: ops.rand(2, seed=-1), ValueError),
        (lambda: ops.randint(3, 3, (2,)), ValueError),
        (lambda: ops.bernoulli(ONE, 1.5), ValueError),
        (lambda: ops.multinomial(-WEIGHTS, 1), ValueError),
    ],
)
def test_impossible_draws_are_refused(draw, kind):
    with pytest.raises(kind):
        draw()
