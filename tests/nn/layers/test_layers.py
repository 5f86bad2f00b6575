"""What the recorded cases cannot show: the words of errors, and results checked by other means."""

import copy
import inspect
import pickle
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.initializer import Normal, TruncatedNormal, VarianceScaling, initializer
from mslab.listeners import Listener, listening


def ones(*shape, dtype=np.float32):
    return Tensor(np.ones(shape, dtype))


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


class NoSuper(nn.Cell):
    def __init__(self, layer=None):
        self.layer = layer


class WithForward(nn.Cell):
    def forward(self, x):
        return x


MISTAKES = {
    r"super\(\).__init__\(\)": lambda: NoSuper(nn.ReLU()),
    "NoSuper was not set up": lambda: NoSuper()(ones(1)),
    "Rename forward to construct": lambda: WithForward()(ones(1)),
    r"trainable_params\(\)": lambda: nn.ReLU().parameters(),
    r"set_train\(False\)": lambda: nn.ReLU().eval(),
    r"Make one: ReLU\(\)": lambda: nn.SequentialCell(nn.ReLU),
    "Set in_channels=1024": lambda: nn.Dense(400, 2)(ones(2, 1024)),
    r"Put nn.Flatten\(\) before it\.": lambda: nn.Dense(12, 2)(ones(2, 1, 3, 4)),
    r"reshape\(-1, 1\)": lambda: nn.Dense(1, 2)(ones(5)),
    r"NumPy makes float64.*astype\(float32\)": lambda: nn.Dense(1, 2)(ones(1, 1, dtype=float)),
    "NumPy array.*Wrap it": lambda: nn.Dense(1, 2)(np.ones((1, 1))),
    "end with a return": lambda: nn.ReLU()(None),
    "tuple of 2 tensors": lambda: nn.Dense(1, 1)(nn.RNN(1, 1)(ones(1, 1, 1))),
    "Divide with //": lambda: nn.Dense(8 / 2, 2),
    r"Write Normal\(\)": lambda: nn.Dense(1, 2, Normal),
    "batch axis": lambda: nn.Conv2d(1, 2, 3)(ones(1, 8, 8)),
    "HWC2CHW": lambda: nn.Conv2d(1, 2, 3)(ones(2, 8, 8, 1)),
    "Set in_channels=3": lambda: nn.Conv2d(1, 2, 3)(ones(2, 3, 8, 8)),
    "Rescale": lambda: nn.Conv2d(1, 2, 3)(ones(2, 1, 8, 8, dtype=np.uint8)),
    "Add pad_mode='pad'": lambda: nn.Conv2d(1, 2, 3, padding=1),
    "pad_mode='pad', padding=1": lambda: nn.Conv2d(1, 2, 3, 1, 1),
    r"spans \(5, 5\).*\(4, 4\)": lambda: nn.Conv2d(1, 1, 3, 1, "valid", 0, 2)(ones(1, 1, 4, 4)),
    "nothing but padding": lambda: ops.max_pool2d(ones(1, 1, 4, 4), 2, padding=2),
    "Set num_features=3": lambda: nn.BatchNorm2d(2)(ones(2, 3, 4, 4)),
    "0 to 2, but one is -1": lambda: nn.Embedding(3, 2)(Tensor([-1])),
    "recompute_scale_factor=True": lambda: nn.Upsample(scale_factor=2.0)(ones(1, 1, 2, 2)),
    "input_size=3": lambda: nn.LSTM(3, 2)(ones(4, 1, 2)),
    r"state of shape \(1, 5, 2\)": lambda: nn.GRU(3, 2)(ones(4, 5, 3), ones(1, 4, 2)),
    # Kernels check no bounds, so none of these may reach one.
    "one bias for each channel": lambda: ops.dense(ones(2, 3), ones(4, 3), ones(3)),
    r"the bias \(3,\)": lambda: ops.conv2d(ones(1, 1, 2, 2), ones(2, 1, 1, 1), ones(3)),
    "filters of size": lambda: ops.Conv2D(2, 3)(ones(1, 1, 4, 4), ones(2, 1, 2, 2)),
    "2 equal group": lambda: ops.conv2d(ones(1, 2, 2, 2), ones(3, 1, 1, 1), groups=2),
    "cannot make": lambda: ops.Conv2DTranspose(1, 1)(*[ones(1, 1, 1, 1)] * 2, (1, 1, 3, 3)),
    "does not fit": lambda: nn.Conv2dTranspose(1, 1, 1, 1, "pad", 2)(ones(1, 1, 2, 2)),
    "num_features=3": lambda: ops.batch_norm(ones(2, 2), ones(3), *[ones(2)] * 3, True),
}


@pytest.mark.parametrize("advice", MISTAKES)
def test_an_error_names_the_fix(advice):
    with pytest.raises((TypeError, ValueError, RuntimeError, AttributeError), match=advice):
        MISTAKES[advice]()


def every_kind_of_layer():
    return nn.SequentialCell(
        nn.Conv2d(1, 2, 3, has_bias=True), nn.BatchNorm2d(2), nn.LeakyReLU(0.1), nn.Dropout2d(0.1),
        nn.GroupNorm(1, 2), nn.InstanceNorm2d(2), nn.MaxPool2d(2, 2), nn.ZeroPad2d(1),
        nn.Conv2dTranspose(2, 2, 2, 2), nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Dropout(p=0.2),
        nn.Dense(18, 4, activation="prelu"), nn.LayerNorm((4,)), nn.Unflatten(1, (2, 2)),
        nn.LSTM(2, 2),
    )  # fmt: skip


def test_a_call_changes_no_attribute():
    net = every_kind_of_layer().set_train()
    owners = [cell for _, cell in net.cells_and_names()] + list(net.get_parameters())

    def attributes():
        return [{key: id(value) for key, value in vars(each).items()} for each in owners]

    before = attributes()
    net(Tensor(noise(2, 1, 4, 4)))
    assert attributes() == before


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_computes_the_same_and_shares_nothing(duplicate):
    net, x = every_kind_of_layer().set_grad(), Tensor(noise(2, 1, 4, 4))
    expected = net(x)[0].asnumpy()
    twin = duplicate(net)
    assert str(twin) == str(net)
    assert twin[-1].w_ih_list[0] is twin[-1].weight_ih_l0
    for parameter in net.get_parameters():
        parameter.set_data(ops.zeros_like(parameter))
    np.testing.assert_array_equal(twin(x)[0].asnumpy(), expected)


def test_a_cell_knows_the_line_that_made_it():
    layer = nn.Dense(2, 2, activation="relu")
    assert layer._mslab_made_at.text == 'layer = nn.Dense(2, 2, activation="relu")'
    assert layer.activation._mslab_made_at == layer._mslab_made_at


def test_layers_of_different_kinds_are_not_instances_of_each_other():
    """Learners pick layers with `isinstance` when they set initial weights."""
    names = [name for name in dir(nn) if name[0] != "_" and ("1d" in name or "2d" in name)]
    kinds = [getattr(nn, name) for name in names]
    assert len(kinds) > 20
    assert not [(a, b) for a in kinds for b in kinds if a is not b and issubclass(a, b)]


def test_layers_show_their_settings_and_a_docstring():
    assert list(inspect.signature(nn.LeakyReLU).parameters) == ["alpha"]
    assert list(inspect.signature(nn.Conv2d).parameters)[:2] == ["in_channels", "out_channels"]
    for _, cell in every_kind_of_layer().cells_and_names():
        assert type(cell).__doc__


@pytest.mark.parametrize(
    ("make", "training", "expected"),
    [
        (lambda: nn.Dense(2, 2), False, ["MatMul", "BiasAdd"]),
        (lambda: nn.BatchNorm1d(2), True, ["BatchNorm", "UpdateRunningStats"]),
        (lambda: nn.BatchNorm1d(2), False, ["BatchNormInfer"]),
        (lambda: nn.Dropout(p=0.5), True, ["DropoutGenMask", "Mul"]),
        (lambda: nn.Dropout(p=0.5), False, []),
    ],
)
def test_common_layers_run_few_ops(make, training, expected):
    class Names(Listener):
        def after(self, step):
            names.append(step.op.name)

    layer, x, names = make().set_train(training), ones(3, 2), []
    with listening(Names()):
        layer(x)
    assert names == expected


def test_set_data_keeps_the_dtype():
    parameter = ms.Parameter([1.0, 2.0])
    parameter.set_data(Tensor([3, 4]))
    parameter.data = parameter.data + 1
    assert parameter.tolist() == [4, 5] and parameter.dtype == ms.float32


def test_load_state_dict_loads_all_or_nothing():
    source, target = nn.Dense(2, 2), nn.Dense(2, 2, "zeros")
    with pytest.raises(RuntimeError, match=r"bias is \(2,\) here but \(3,\) there"):
        target.load_state_dict({"weight": source.weight, "bias": ones(3)})
    with pytest.raises(RuntimeError, match="bias is missing"):
        target.load_state_dict({"weight": source.weight})
    assert not target.weight.asnumpy().any()
    loaded = target.load_state_dict({"weight": source.weight, "w": ones(1)}, strict=False)
    assert loaded == (["bias"], ["w"])
    np.testing.assert_array_equal(target.weight.asnumpy(), source.weight.asnumpy())


def test_a_slice_of_a_sequence_leaves_the_names_alone():
    net = nn.SequentialCell(OrderedDict(a=nn.ReLU(), b=nn.Dense(2, 2, "ones", has_bias=False)))
    net.update_parameters_name("net.")
    assert net[1:](-ones(1, 2)).tolist() == [[-2, -2]]
    assert net.b.weight.name == "net.b.weight"


def test_the_first_layers_backward_hook_runs_when_only_weights_are_differentiated():
    net, seen = nn.Dense(2, 3, "ones"), []
    net.register_backward_hook(lambda cell, inputs, outputs: seen.append((inputs, outputs)))
    ms.grad(net, None, net.trainable_params())(ones(1, 2))
    (((grad_input,), (grad_output,)),) = seen
    assert (grad_input.tolist(), grad_output.tolist()) == ([[3, 3]], [[1, 1, 1]])


def test_hook_options():
    net, seen = nn.Dense(2, 2), []
    net.register_forward_hook(lambda *args: seen.append("late"), always_call=True)
    net.register_forward_hook(
        lambda c, a, k, y: seen.append(list(k)), prepend=True, with_kwargs=True
    )
    net.register_forward_pre_hook(lambda cell, args, kwargs: ((), {"x": args[0]}), with_kwargs=True)
    net(ones(1, 2))
    with pytest.raises(ValueError, match="in_channels"):
        net(ones(1, 3))
    assert seen == [["x"], "late", "late"]


def test_batch_norm_of_one_sample_leaves_its_statistics_finite():
    layer = nn.BatchNorm1d(2).set_train()
    layer(ones(1, 2))
    np.testing.assert_allclose(layer.moving_variance.asnumpy(), 0.9)


def test_instance_norm():
    x, layer = noise(3, 2, 4, 5), nn.InstanceNorm2d(2, gamma_init=2, beta_init=1).set_train()
    mean, variance = x.mean((2, 3), keepdims=True), x.var((2, 3), keepdims=True)
    expected = 2 * (x - mean) / np.sqrt(variance + 1e-5) + 1
    np.testing.assert_allclose(layer(Tensor(x)).asnumpy(), expected, atol=1e-5)
    moved = 0.9 + 0.1 * x.var((2, 3), ddof=1).mean(0)
    np.testing.assert_allclose(layer.moving_variance.asnumpy(), moved, atol=1e-6)
    np.testing.assert_allclose(layer.set_train(False)(Tensor(x)).asnumpy(), expected, atol=1e-5)


def test_layer_norm_function():
    x = noise(2, 3, 4)
    expected = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 1e-5)
    np.testing.assert_allclose(ops.layer_norm(Tensor(x), (3, 4)).asnumpy(), expected, atol=1e-5)


def test_dropout_draws_anew_unless_it_has_a_seed():
    x = ones(200)
    assert ops.dropout(x).tolist() != ops.dropout(x).tolist()
    assert ops.dropout(x, seed=4).tolist() == ops.dropout(x, seed=4).tolist()
    first, second = ops.Dropout(0.5, 1, 2), ops.Dropout(0.5, 1, 2)
    assert first(x)[0].tolist() == second(x)[0].tolist() != first(x)[0].tolist()


@pytest.mark.parametrize("layer", [nn.Dropout1d(0.5), nn.Dropout2d(0.5)], ids=str)
def test_channels_are_dropped_whole(layer):
    shape = (4, 8, 6) if isinstance(layer, nn.Dropout1d) else (4, 8, 3, 2)
    channels = layer.set_train()(ones(*shape)).asnumpy().reshape(32, 6)
    assert set(map(tuple, channels.tolist())) == {(0,) * 6, (2,) * 6}


def test_rrelu_draws_slopes_between_its_bounds():
    y = nn.RReLU(0.2, 0.4)(Tensor([3.0] + [-1.0] * 500)).asnumpy()
    assert y[0] == 3
    np.testing.assert_allclose([y[1:].min(), y[1:].max()], [-0.4, -0.2], atol=0.01)


def test_variance_scaling_cuts_at_two_sigmas_and_keeps_its_variance():
    values = initializer(VarianceScaling(2.0), (400, 50)).asnumpy()
    assert values.std() == pytest.approx(0.2, rel=0.02)
    assert abs(values).max() == pytest.approx(0.4 / 0.8796, rel=0.01)


def test_truncated_normal_far_out_in_a_tail():
    values = initializer(TruncatedNormal(1.0, 0.0, 4.0, 5.0), 100).asnumpy()
    assert 4 <= values.min() < values.max() <= 5
    with pytest.raises(ValueError, match="between a and b"):
        initializer(TruncatedNormal(0.01, 0.0, 1.0, 2.0), 100)


@pytest.mark.parametrize("shape", [(3, 8), (8, 3)])
def test_orthogonal(shape):
    singular_values = np.linalg.svd(initializer("orthogonal", shape).asnumpy(), compute_uv=False)
    np.testing.assert_allclose(singular_values, 1, atol=1e-6)


small = st.integers(1, 3)


@given(st.integers(1, 7), small, small, small, st.sampled_from(["same", "valid", "pad"]))
def test_conv1d_is_numpys_correlation(length, kernel, stride, dilation, pad_mode):
    x, w, reach = noise(length), noise(kernel), (kernel - 1) * dilation + 1
    total = max((-(-length // stride) - 1) * stride + reach - length, 0)
    padding = {"same": (total // 2, total - total // 2), "valid": 0, "pad": 2}[pad_mode]
    padded, spread = np.pad(x, padding), np.zeros(reach)
    spread[::dilation] = w
    settings = (stride, pad_mode, 2 * (pad_mode == "pad"), dilation)
    layer = nn.Conv1d(1, 1, kernel, *settings, weight_init=Tensor(w[None, None]))
    if len(padded) < reach:
        with pytest.raises(ValueError, match="does not fit"):
            layer(Tensor(x[None, None]))
    else:
        expected = np.correlate(padded, spread)[::stride]
        np.testing.assert_allclose(
            layer(Tensor(x[None, None])).asnumpy()[0, 0], expected, atol=1e-5
        )


def test_gradients_of_tuples_ids_and_a_tensor_given_twice():
    x = Tensor([2.0])
    assert [g.item() for g in ms.grad(lambda a, b: a * a * b, (0, 1))(x, x)] == [8, 4]
    assert [g.item() for g in ms.grad(lambda pair: pair[0] * pair[1])((x, x + 1))] == [3, 2]
    position, g = ms.grad(lambda a, b: a * b, 1, return_ids=True)(x, x + 1)
    assert (position, g.item()) == (1, 2)
