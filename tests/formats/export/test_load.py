"""`load` and GraphCell, on real MindSpore's files and on damaged ones."""

import gzip

import numpy as np
import pytest

import mslab as ms
from formats.export import networks
from mslab import nn, ops
from mslab.formats.exporting import wire

LENET = networks.FILES / "lenet.mindir"


@pytest.fixture
def load_bytes(tmp_path):
    def load(content):
        (tmp_path / "net.mindir").write_bytes(content)
        return ms.load(str(tmp_path / "net.mindir"))

    return load


@pytest.mark.parametrize("name", networks.RECORDED)
def test_a_file_from_real_mindspore_gives_its_outputs(name):
    net = nn.GraphCell(ms.load(str(networks.FILES / f"{name}.mindir")))
    got = networks.arrays(net(*networks.inputs(name, 1)))
    with np.load(networks.FILES / f"{name}.npz") as recorded:
        for ours, theirs in zip(got, recorded.values(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, strict=True)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_a_graph_cell_predicts_and_has_gradients_like_the_network(mode):
    ms.set_context(mode=mode)
    net, loaded = networks.build("lenet"), nn.GraphCell(ms.load(str(LENET)))
    for seed in (1, 2):
        (x,) = networks.inputs("lenet", seed)
        np.testing.assert_allclose(ms.Model(loaded).predict(x), net(x), atol=1e-6)
    ours, theirs = (ms.grad(lambda x, cell=cell: cell(x)[0, 0])(x) for cell in (loaded, net))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_each_cell_has_weights_of_its_own(tmp_path):
    net, x = nn.Dense(2, 1, "ones", "zeros"), ops.ones((1, 2), ms.float32)
    ms.export(net, x, file_name=str(tmp_path / "net"), file_format="MINDIR")
    graph = ms.load(str(tmp_path / "net.mindir"))
    changed = nn.GraphCell(graph, {"bias": ms.Tensor([5.0], ms.float32)})
    assert (changed(x).item(), nn.GraphCell(graph)(x).item()) == (7, 2)
    assert [parameter.name for parameter in changed.get_parameters()] == ["weight", "bias"]
    with pytest.raises(ValueError, match="no parameter 'b'"):
        nn.GraphCell(graph, {"b": x})
    with pytest.raises(ValueError, match=r"\(1,\) in the graph"):
        nn.GraphCell(graph, {"bias": x})


def test_wrong_inputs_are_told_what_the_file_takes():
    net = nn.GraphCell(ms.load(str(LENET)))
    with pytest.raises(RuntimeError, match=r"Tensor\(shape=\[None, 1, 12, 12\]"):
        net(*networks.inputs("lenet", 0, batch=3))
    with pytest.raises(RuntimeError, match=r"for Float32 .* got Float64"):
        net(ms.Tensor(np.zeros((2, 1, 12, 12))))
    with pytest.raises(TypeError, match=r"takes the Tensors \(Float32.*, but got \(\)"):
        net()
    with pytest.raises(TypeError, match=r"load\(file_name\)"):
        nn.GraphCell(str(LENET))


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.ckpt", "load_checkpoint"), ("a.onnx", "onnxruntime"), ("a.mindir", "lenet.mindir")],
)
def test_a_wrong_name(name, advice):
    with pytest.raises(ValueError, match=advice):
        ms.load(str(networks.FILES / name))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "web page"),
        (gzip.compress(b"net", mtime=0), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"plain words", "not a MindIR file"),
    ],
)
def test_another_kind_of_file(load_bytes, content, cause):
    with pytest.raises(RuntimeError, match=f"net.mindir .*{cause}"):
        load_bytes(content)


def rename_op(model):
    model.primitives[0].op_type = "__import__"


def overstate_size(model):
    model.graph.parameter[0].dims[0] = 2**40


def point_elsewhere(model):
    model.graph.parameter[0].external_data = b"\n\x08weights0"


def make_a_loop(model):
    last = model.graph.node[-1]
    last.input[0] = last.output[0]


def drop_an_input(model):
    del next(node for node in model.graph.node if "BatchNorm" in node.op_type).input[-1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (rename_op, "uses the op '__import__'"),
        (overstate_size, "damaged.*A tensor of shape"),
        (point_elsewhere, "kept in other files"),
        (make_a_loop, "damaged.*not joined"),
        (drop_an_input, "BatchNorm with other inputs"),
        (lambda model: model.functions.add(), "branches, loops or functions"),
    ],
)
def test_a_file_is_checked_as_it_is_read(load_bytes, change, cause):
    model = wire.mindir().Model.FromString(LENET.read_bytes())
    change(model)
    with pytest.raises(RuntimeError, match=cause):
        load_bytes(model.SerializeToString())


@pytest.mark.parametrize(("limit", "cause"), [("MOST_BYTES", "2 GiB"), ("MOST_NODES", "the limit")])
def test_limits(monkeypatch, limit, cause):
    monkeypatch.setattr(wire, limit, 10)
    with pytest.raises(RuntimeError, match=cause):
        ms.load(str(LENET))


def test_a_file_that_is_cut_short_is_refused(load_bytes):
    content = LENET.read_bytes()
    for length in range(1, len(content) - 2, 211):  # the last two bytes are only its version
        with pytest.raises(RuntimeError, match="is damaged"):
            load_bytes(content[:length])


def test_a_changed_byte_runs_or_gets_one_of_our_errors(load_bytes, tmp_path):
    """The format has no checksum, so a change to a weight or a note goes unnoticed."""
    inputs, stream, refused = networks.inputs("lenet", 0), np.random.default_rng(0), 0
    ms.export(networks.build("lenet"), *inputs, file_name=str(tmp_path / "a"), file_format="MINDIR")
    content = (tmp_path / "a.mindir").read_bytes()
    for _ in range(200):
        changed = bytearray(content)
        changed[stream.integers(len(content))] = stream.integers(256)
        try:
            nn.GraphCell(load_bytes(changed))(*inputs)
        except RuntimeError as error:
            assert any(
                word in str(error) for word in ("net.mindir", "loaded graph", "exported for")
            )
            refused += 1
    assert refused > 60
