"""Faults are planted in one layer of a network, and `compare` must find that layer and the kind."""

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn, ops
from mslab._base.seed import generator
from mslab.debug import compare


def rand(*shape):
    return Tensor(np.random.normal(size=shape).astype(np.float32))


class Apply(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, x):
        return self.function(x)


class Net(nn.Cell):
    def __init__(self, middle, scale=1.0):
        super().__init__()
        self.conv = nn.Conv2d(1, 4, 3, has_bias=True)
        self.middle, self.scale = middle, scale
        self.relu, self.flatten, self.fc = nn.ReLU(), nn.Flatten(), nn.Dense(100, 3)

    def construct(self, x):
        x = self.relu(self.middle(self.conv(x)))
        x = x * self.scale
        return self.fc(self.flatten(x))


class OwnGroupNorm(nn.Cell):
    def __init__(self, groups, channels, gamma, as_parameter=False):
        super().__init__()
        self.groups = groups
        gamma = Tensor(np.full(channels, gamma, np.float32))
        self.gamma = ms.Parameter(gamma, requires_grad=False) if as_parameter else gamma
        self.beta = ops.zeros(channels)

    def construct(self, x):
        rows = x.reshape(len(x), self.groups, -1)
        centred = rows - rows.mean(2, keep_dims=True)
        normal = centred / ops.sqrt((centred * centred).mean(2, keep_dims=True) + 1e-5)
        scaled = normal.reshape(x.shape) * self.gamma.reshape(-1, 1, 1)
        return scaled + self.beta.reshape(-1, 1, 1)


def numpy_group_norm(x):
    rows = x.reshape(len(x), 2, -1)
    centred = rows - rows.mean(2, keepdims=True)
    return (centred / np.sqrt(rows.var(2, keepdims=True) + 1e-5)).reshape(x.shape)


class HalfTanh(nn.Cell):
    def construct(self, x):
        return x.tanh()

    def bprop(self, x, out, dout):
        return (dout * (1 - out * out) / 2,)


def with_a_bad_channel(x):
    return x.tanh() + Tensor([0.0, 0.0, 1.0, 0.0]).reshape(-1, 1, 1)


@pytest.mark.parametrize(
    ("kind", "broken"),
    [
        ("all zeros", lambda x: x.tanh() * 0),
        ("factor", lambda x: x.tanh() * 2.5),
        ("offset", lambda x: x.tanh() + 1),
        ("constant", lambda x: x * 0 + 3),
        ("transposed", lambda x: x.tanh().swapaxes(2, 3)),
        ("transposed", lambda x: x.tanh().transpose(0, 2, 3, 1)),
        ("reordered", lambda x: x.tanh().flip((2,))),
        ("NaN", lambda x: x.sqrt()),
        ("infinity", lambda x: x / 0),
        ("shape", lambda x: x.tanh()[:, :2]),
        ("slightly off", lambda x: x.tanh() + 0.002 * x.sin() * x.cos()),
        ("part", with_a_bad_channel),
        ("other", lambda x: x.sigmoid()),
    ],
)
def test_the_layer_and_the_kind(kind, broken):
    found = compare(Net(Apply(broken)), Net(nn.Tanh()), rand(2, 1, 5, 5))
    print(found)
    assert not found
    assert (found.first.stage, found.first.layer, found.first.kind) == ("values", "middle", kind)
    assert [layer.values for layer in found.layers[:2]] == [True, False]
    assert "first part at middle (Apply)" in str(found)


def test_by_how_much_and_where():
    found = compare(Net(Apply(with_a_bad_channel)), Net(nn.Tanh()), rand(2, 1, 5, 5))
    assert found.first.largest == pytest.approx(1, abs=1e-5)
    assert found.first.index[1] == 2
    assert "50 of 200" in str(found)
    assert "[:, 2, :, :]" in str(found)
    assert found.first.event in found.recording.events
    assert found.first.reference_event in found.reference.events


@pytest.mark.parametrize("as_parameter", [False, True])
@pytest.mark.parametrize("gamma", [0.0, 3e38])
def test_a_scale_that_was_never_initialised(as_parameter, gamma):
    broken = OwnGroupNorm(2, 4, gamma, as_parameter)
    for found, path in [
        (compare(Net(broken), Net(nn.GroupNorm(2, 4, affine=False)), rand(2, 1, 5, 5)), "middle."),
        (compare(broken, nn.GroupNorm(2, 4, affine=False), rand(2, 4, 5, 5)), ""),
        (compare(broken, numpy_group_norm, rand(2, 4, 5, 5)), ""),
    ]:
        print(found)
        assert found.first.kind == "uninitialised parameter"
        assert found.first.parameter == f"{path}gamma"
        assert "self.gamma =" in found.first.place.text
        assert gamma or "all zeros" in str(found)


@pytest.mark.parametrize(("fill", "kind"), [(0.0, "uninitialised parameter"), (0.3, "parameter")])
def test_a_fixed_scale_is_not_lent_and_its_branch_is_found(fill, kind):
    class Branching(OwnGroupNorm):
        def __init__(self, affine):
            nn.Cell.__init__(self)
            self.groups, self.affine = 2, affine
            if not affine:
                self.gamma = ms.Parameter(ops.ones(4) * fill, requires_grad=False)
            else:
                self.gamma = ms.Parameter(ops.ones(4))
            self.beta = ms.Parameter(ops.zeros(4), requires_grad=affine)

    assert compare(Branching(True), nn.GroupNorm(2, 4), rand(2, 4, 3, 3))
    first = compare(Branching(False), nn.GroupNorm(2, 4, affine=False), rand(2, 4, 3, 3)).first
    assert (first.kind, first.parameter) == (kind, "gamma")
    assert "* fill" in first.place.text


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
@pytest.mark.parametrize("seed", range(4))
def test_a_right_layer_agrees(mode, seed):
    ms.set_context(mode=mode)
    ms.set_seed(seed)
    right = OwnGroupNorm(2, 4, 1.0)
    for found in [
        compare(Net(right), Net(nn.GroupNorm(2, 4, affine=False)), rand(2, 1, 5, 5)),
        compare(right, numpy_group_norm, rand(2, 4, 3, 3)),
        compare(nn.ReLU(), lambda x: np.maximum(x, 0), Tensor([-1.0, 0.0, 2.0])),
        compare(nn.Softmax(), lambda x: ops.exp(x) / ops.exp(x).sum(1, keepdims=True), rand(2, 3)),
    ]:
        assert found, found
        assert all(layer.gradients for layer in found.layers)
        assert "values and gradients" in str(found)


def test_a_wrong_bprop_is_found_going_backwards():
    found = compare(Net(HalfTanh()), Net(nn.Tanh()), rand(2, 1, 5, 5))
    print(found)
    assert (found.first.stage, found.first.layer) == ("gradients", "middle")
    assert found.first.factor == pytest.approx(0.5)
    assert "dout * (1 - out * out) / 2" in str(found)
    agreeing = {layer.path: layer.gradients for layer in found.layers}
    assert (agreeing["fc"], agreeing["middle"], agreeing["conv"]) == (True, False, False)
    assert compare(Net(HalfTanh()), Net(nn.Tanh()), rand(2, 1, 5, 5), gradients=False)
    assert compare(HalfTanh(), np.tanh, rand(3, 4)).first.factor == pytest.approx(0.5, abs=1e-3)
    assert compare(HalfTanh(), np.tanh, rand(30, 40)).first.kind == "factor"


def test_code_between_layers_is_blamed_and_not_the_next_layer():
    found = compare(Net(nn.Tanh(), scale=2.0), Net(nn.Tanh()), rand(2, 1, 5, 5))
    assert (found.first.layer, found.first.what) == ("", "the input of flatten")
    assert "x * self.scale" in found.first.place.text


def test_networks_that_are_built_differently():
    def joined(last):
        return nn.SequentialCell(nn.Dense(4, 5, activation="relu"), nn.Dense(5, 3), last)

    reference = nn.SequentialCell(nn.Dense(4, 5), nn.ReLU(), nn.Dense(5, 3), nn.Tanh())
    assert compare(joined(nn.Tanh()), reference, rand(6, 4))
    assert compare(joined(nn.Sigmoid()), reference, rand(6, 4)).first.layer == "2"
    assert compare(joined(HalfTanh()), reference, rand(6, 4)).first.layer == "2"


def test_weights_are_lent_and_nothing_changes():
    def build():
        return Net(nn.SequentialCell(nn.BatchNorm2d(4), nn.Dropout(p=0.5))).set_train()

    ours, theirs, x = build(), build(), rand(4, 1, 5, 5)
    weights = [*ours.get_parameters(), *theirs.get_parameters()]
    before = [each.asnumpy().copy() for each in weights]
    stream = generator().bit_generator.state
    assert compare(ours, theirs, x)
    unshared = compare(ours, theirs, x, share_weights=False).first
    assert (unshared.kind, unshared.parameter) == ("parameter", "conv.weight")
    assert all(np.array_equal(a, b.asnumpy()) for a, b in zip(before, weights, strict=True))
    assert generator().bit_generator.state == stream
    assert "training mode" in str(compare(ours, theirs.set_train(False), x))


def test_rounding_in_float16_is_no_difference():
    x, thirds = rand(8, 8).astype(ms.float16), Apply(lambda x: x / 3 + x / 3 + x / 3)
    assert compare(thirds, nn.Identity(), x)
    assert not compare(thirds, nn.Identity(), x, tolerance=1e-4)
    assert not compare(Apply(lambda x: x * 1.1), nn.Identity(), x)


def test_tolerance():
    x = rand(3, 4)
    assert not compare(Apply(lambda x: x * 1.001), np.copy, x)
    assert compare(Apply(lambda x: x * 1.001), np.copy, x, tolerance=0.01)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: compare(nn.ReLU, nn.ReLU(), rand(2)), TypeError, "Make one"),
        (lambda: compare(nn.ReLU(), np.ones(2), rand(2)), TypeError, "a Cell or a function"),
        (lambda: compare(nn.ReLU(), np.abs, np.ones(2)), TypeError, "Wrap it"),
        (lambda: compare(nn.ReLU(), lambda x: None, rand(2)), TypeError, "NoneType"),
        (lambda: compare(lambda x: None, np.abs, rand(2)), TypeError, "return"),
        (lambda: compare(nn.ReLU(), np.abs, rand(2), tolerance=-1), ValueError, "tolerance"),
        (lambda: compare(nn.Dense(3, 2), np.abs, rand(2, 4)), ValueError, "in_channels=3"),
        (lambda: compare(nn.ReLU(), nn.Dense(3, 2), rand(2, 4)), ValueError, "in_channels=3"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
