"""An exported file gives the network's outputs, on inputs that the export never saw."""

import inspect

import numpy as np
import onnx
import onnxruntime
import pytest

import mslab as ms
from formats.export import networks
from mslab import nn, ops
from mslab.dispatch import Op


def ones(*shape):
    return ops.ones(shape, ms.float32)


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_the_file_agrees_with_the_network(exporter, name):
    net = networks.build(name)
    exporter.export(net, *networks.inputs(name, 0))
    exporter.check(net, *networks.inputs(name, 1))
    if exporter.format == "MINDIR":
        accepted = (networks.FILES / "accepted.txt").read_text().splitlines()
        untried = set(networks.forms(exporter.folder / "net.mindir")) - set(accepted)
        assert not untried, "run on_mindspore.py --record"


@pytest.mark.parametrize("name", networks.ANY_BATCH)
def test_an_open_batch_size_takes_any_batch(exporter, name):
    net = networks.build(name)
    exporter.export(net, *networks.open_inputs(name))
    for batch in (1, 5):
        exporter.check(net, *networks.inputs(name, 1, batch))


def test_set_inputs_opens_the_batch_size_too(exporter):
    net = nn.Dense(2, 3)
    net.set_inputs(ms.Tensor(shape=[None, 2], dtype=ms.float32))
    exporter.export(net, ones(1, 2))
    exporter.check(net, ones(4, 2))


def test_a_network_in_training_is_exported_for_evaluation_and_stays_as_it_is(exporter):
    net = networks.build("lenet").set_train()
    before = [parameter.asnumpy().copy() for parameter in net.get_parameters()]
    exporter.export(net, *networks.inputs("lenet", 0))
    assert all(cell.training for _, cell in net.cells_and_names())
    np.testing.assert_equal([parameter.asnumpy() for parameter in net.get_parameters()], before)
    exporter.check(net.set_train(False), *networks.inputs("lenet", 1))


def test_graph_mode_exports_the_weights_of_today(exporter):
    ms.set_context(mode=ms.GRAPH_MODE)
    net, inputs = networks.build("residual"), networks.inputs("residual", 1)
    net(*inputs)
    net.head.bias.set_data(ones(2) * 7)
    exporter.export(net, *networks.inputs("residual", 0))
    exporter.check(net, *inputs)


def test_inputs_weights_and_constants_can_be_outputs(exporter):
    net = networks.Net(lambda net, x: (x, (net.dense.bias, ones(2)), x), dense=nn.Dense(2, 3))
    exporter.export(net, ones(2))
    exporter.check(net, ones(2) * 3)


def test_a_loaded_file_can_be_exported_again(exporter):
    net = nn.GraphCell(ms.load(str(networks.FILES / "lenet.mindir")))
    exporter.export(net, *networks.inputs("lenet", 0))
    exporter.check(net, *networks.inputs("lenet", 1))


def inverts(net, x):
    return ops.inverse(x + 1)


def branches(net, x):
    return x if x.sum() > 0 else -x


def draws(net, x):
    return x + ops.rand_like(x)


def assigns(net, x):
    return ops.assign(net.dense.weight, x)


OWN_OP = Op("Square", lambda x: x**3)


def cubes(net, x):
    return OWN_OP(x)


def masks(net, x):
    return x[x > 0]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (inverts, "uses MatrixInverse"),
        (cubes, "uses Square"),
        (branches, "reads a tensor's value"),
        (draws, "draws random numbers"),
        (assigns, "uses Assign, which changes a tensor"),
        (masks, "whose shape depends on a tensor's values"),
    ],
)
def test_what_cannot_be_exported_is_named_with_its_line(exporter, function, cause):
    net = networks.Net(function, dense=nn.Dense(2, 2))
    weight = net.dense.weight.asnumpy().copy()
    with pytest.raises(RuntimeError, match=cause) as error:
        exporter.export(net, ops.eye(2, dtype=ms.float32))
    lines, first = inspect.getsourcelines(function)
    assert f"test_export.py:{first + 1}" in str(error.value)
    assert lines[1].strip() in str(error.value)
    assert not list(exporter.folder.iterdir())
    np.testing.assert_equal(net.dense.weight.asnumpy(), weight)


def test_a_failed_export_keeps_the_earlier_file(exporter, monkeypatch):
    net = nn.Dense(2, 2)
    exporter.export(net, ones(1, 2))

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        exporter.export(nn.ReLU(), ones(1, 2))
    assert len(list(exporter.folder.iterdir())) == 1
    exporter.check(net, ones(1, 2))


def test_a_batch_size_that_the_network_relies_on_cannot_be_open(exporter):
    with pytest.raises(RuntimeError, match="depends on the batch size"):
        exporter.export(lambda x: x / x.shape[0], ms.Tensor(shape=[None, 2], dtype=ms.float32))


@pytest.mark.parametrize(
    ("net", "example", "options", "error", "advice"),
    [
        (nn.ReLU(), ones(2), {"file_format": "onnx"}, ValueError, "'MINDIR' or 'ONNX'"),
        (nn.ReLU(), ones(2), {"file_format": "AIR"}, ValueError, "Ascend"),
        (nn.ReLU(), ones(2), {"enc_key": b"0" * 16}, ValueError, "enc_key is left out"),
        (nn.ReLU(), ones(2), {"opset": 0}, TypeError, "no option 'opset'"),
        (nn.ReLU(), ones(2), {"file_name": "folder/"}, ValueError, "file's own name"),
        (nn.ReLU(), np.ones(2), {}, TypeError, r"Tensor\(x\)"),
        (nn.ReLU, ones(2), {}, TypeError, "takes the network"),
        (ms.Model(nn.ReLU()), ones(2), {}, TypeError, "predict_network"),
        (lambda x: {"y": x}, ones(2), {}, TypeError, "a Tensor or a tuple"),
    ],
)
def test_wrong_arguments(tmp_path, monkeypatch, net, example, options, error, advice):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=advice):
        ms.export(net, example, **{"file_name": "net", "file_format": "MINDIR"} | options)
    assert not list(tmp_path.iterdir())


def test_the_ending_is_added_once_and_folders_are_made(tmp_path):
    for name in ("新 folder/a", "新 folder/b.mindir"):
        ms.export(nn.ReLU(), ones(2), file_name=str(tmp_path / name), file_format="MINDIR")
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["a.mindir", "b.mindir"]


def test_onnx_export_names_inputs_and_opens_the_batch(tmp_path):
    net, path = nn.Dense(2, 3), str(tmp_path / "net.onnx")
    names = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {0: "n"}}}
    ms.onnx.export(net, ones(1, 2), file_name=path, **names)
    session = onnxruntime.InferenceSession(path)
    assert session.get_inputs()[0].shape == ["n", 2]
    (y,) = session.run(["y"], {"x": np.ones((4, 2), np.float32)})
    np.testing.assert_allclose(y, net(ones(4, 2)).asnumpy(), atol=1e-5)


@pytest.mark.parametrize(
    ("option", "stored"),
    [({"export_params": False}, 0), ({"keep_initializers_as_inputs": True}, 2)],
)
def test_onnx_export_can_make_the_weights_inputs(tmp_path, option, stored):
    ms.onnx.export(nn.Dense(2, 3), ones(1, 2), file_name=str(tmp_path / "net"), **option)
    model = onnx.load(tmp_path / "net.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [each.name for each in model.graph.input] == ["input", "weight", "bias"]
    assert len(model.graph.initializer) == stored


@pytest.mark.parametrize(
    ("dtype", "factor"),
    [
        (ms.int32, ms.Tensor(2)),
        (ms.float32, ms.Tensor(2.5, ms.float64)),
        (ms.float16, ms.Tensor(1e-8)),
        (ms.float16, 1e-8),
    ],
)
def test_a_factor_without_axes_neither_widens_the_product_nor_vanishes(exporter, dtype, factor):
    x = ms.Tensor([30000, 60000], dtype)
    exporter.export(lambda x: x * factor, x)
    exporter.check(lambda x: x * factor, x)
