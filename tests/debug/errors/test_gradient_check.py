"""`check_gradients` names each wrong gradient, and never complains of a right one."""

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.debug import check_gradients


def rand(*shape, scale=1.0):
    return Tensor(np.random.normal(size=shape).astype(np.float32) * scale)


class Product(nn.Cell):
    """`left * right ** 2`, with the gradients that `rule` gives."""

    def __init__(self, rule):
        super().__init__()
        self.rule = rule

    def construct(self, left, right):
        return left * right * right

    def bprop(self, left, right, out, dout):
        return self.rule(left, right, dout)


class Scale(nn.Cell):
    def __init__(self, slip):
        super().__init__()
        self.gain, self.slip = ms.Parameter(rand(3)), slip

    def construct(self, x):
        return x * self.gain

    def bprop(self, x, out, dout):
        by_x = dout * self.gain * self.slip
        return (by_x,), {self.gain: (dout * x).sum(0)}


@pytest.mark.parametrize(
    ("rule", "wrong"),
    [
        (lambda a, b, g: (g * b * b, 2 * g * a * b), {}),
        (lambda a, b, g: (g * b * b, g * a * b), {"right": "factor"}),
        (lambda a, b, g: (-g * b * b, 2 * g * a * b), {"left": "factor"}),
        (lambda a, b, g: (g * b * b * 1.01, 2 * g * a * b), {"left": "factor"}),
        (lambda a, b, g: (b * b, 2 * g * a * b), {"left": "ignores dout"}),
        (lambda a, b, g: (g * b * b, g * 0), {"right": "all zeros"}),
        (lambda a, b, g: ((g * b * b).T, 2 * g * a * b), {"left": "transposed"}),
        (lambda a, b, g: (g * b * b, g * (a - 9).sqrt()), {"right": "NaN"}),
        (lambda a, b, g: (g * b * b, g * a), {"right": "other"}),
        (lambda a, b, g: (2 * g * a * b, g * b * b), {"left": "swapped", "right": "swapped"}),
    ],
)
def test_it_names_the_input(rule, wrong):
    found = check_gradients(Product(rule), rand(3, 3), rand(3, 3))
    print(found)
    assert {name: each.kind for name, each in found.wrong.items()} == wrong
    assert found.measured == {"left": 9, "right": 9}
    assert bool(found) == (not wrong)
    assert all(f"wrong gradient for {name}" in str(found) for name in wrong)


@pytest.mark.parametrize("seed", range(5))
def test_right_gradients_pass(seed):
    ms.set_seed(seed)
    network = nn.SequentialCell(
        nn.Conv2d(1, 2, 3, has_bias=True), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2, 2),
        nn.Flatten(), nn.Dropout(p=0.3), nn.Dense(8, 3), nn.Softmax(),
    ).set_train()  # fmt: skip
    before = [each.asnumpy().copy() for each in network.get_parameters()]
    for found in [
        check_gradients(network, rand(3, 1, 4, 4), samples=8),
        check_gradients(Scale(1.0), rand(4, 3, scale=100)),
        check_gradients(nn.CrossEntropyLoss(), rand(4, 3), Tensor([0, 2, 1, 1], ms.int32)),
        check_gradients(ops.abs, Tensor([-1.0, 0.0, 1e-9])),
        check_gradients(ops.log, Tensor([1e-8, 1e-3, 1e6])),
        check_gradients(lambda x: (x.exp(), x.argmax()), rand(5, scale=10)),
    ]:
        assert found, found
    after = [each.asnumpy() for each in network.get_parameters()]
    assert all(map(np.array_equal, before, after))


def test_how_small_an_error_it_finds():
    slightly = Product(lambda a, b, g: (g * b * b * 1.0005, 2 * g * a * b))
    assert list(check_gradients(slightly, rand(3, 3), rand(3, 3)).wrong) == ["left"]
    assert list(check_gradients(Scale(1.01), rand(3, 3)).wrong) == ["x"]  # in float32


@pytest.mark.parametrize("slip", [0.5, 1.05])
def test_in_a_network_it_names_the_cell_and_the_line(slip):
    ms.set_context(mode=ms.GRAPH_MODE)
    network = nn.SequentialCell(nn.Dense(4, 3), Scale(slip), nn.Tanh(), Scale(1.0))
    found = check_gradients(network, rand(2, 4))
    print(found)
    assert not found
    assert list(found.inner.wrong) == ["x"]
    assert found.inner.wrong["x"].layer == "1"
    assert "by_x = dout" in str(found)


def test_a_parameter_that_bprop_forgets():
    class Forgetful(Scale):
        def bprop(self, x, out, dout):
            return (dout * self.gain,)

    found = check_gradients(Forgetful(1.0), rand(2, 3))
    assert list(found.wrong) == ["gain"]
    assert "a parameter gets only what" in str(found)


def test_a_gradient_of_another_shape():
    with pytest.raises(ValueError, match=r"Product.bprop .* \(3, 2\) .*left.* \(2, 3\)"):
        check_gradients(Product(lambda a, b, g: (g.T, g)), rand(2, 3), rand(2, 3))


def test_what_cannot_be_measured_does_not_pass():
    found = check_gradients(ops.log, Tensor([-1.0, -2.0]))
    assert not found
    assert "Not checked" in str(found)
    with pytest.raises(ValueError, match="no gradient to check"):
        check_gradients(ops.abs, Tensor([1, 2]))
