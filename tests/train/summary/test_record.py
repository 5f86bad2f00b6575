import io
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.formats.summary.events import frame, messages, unframe
from mslab.formats.summary.values import fill
from mslab.train.summary import SummaryRecord, graph_of
from train.summary.parts import Net, graphs, samples, values


def message_of(kind, array):
    value = messages().Value()
    fill(value, kind, array)
    return getattr(messages().Value.FromString(value.SerializeToString()), kind)


def test_a_frame_notices_any_changed_byte_and_any_cut():
    record = frame(b"an event")
    assert unframe(record) == (b"an event", len(record))
    for place in range(len(record)):
        with pytest.raises(ValueError, match="damaged"):
            unframe(record[:place] + bytes([record[place] ^ 4]) + record[place + 1 :])
        with pytest.raises(EOFError, match="cut off"):
            unframe(record[:place])


@pytest.mark.parametrize("scale", [1e-38, 1e-12, 1, 1e37])
def test_a_histogram_agrees_with_numpy(scale):
    array = (np.random.default_rng(1).normal(size=40_000) * scale).astype(np.float32)
    buckets = message_of("histogram", array).buckets
    counts, edges = np.histogram(array.astype(float), 90)
    np.testing.assert_allclose([each.left for each in buckets], edges[:-1], atol=scale * 1e-9)
    running = np.cumsum([each.count for each in buckets])
    assert running[-1] == 40_000 and np.abs(running - np.cumsum(counts)).max() <= 1


@given(
    arrays(st.sampled_from(["float16", "float32", "int64", "uint8", "bool"]), st.integers(0, 60))
)
def test_a_histogram_counts_every_value_once(array):
    got, numbers = message_of("histogram", array), array.astype(float)
    finite = numbers[np.isfinite(numbers)]
    apart = np.isnan(numbers).sum(), (numbers == np.inf).sum(), (numbers == -np.inf).sum()
    assert (got.count, got.nan_count, got.pos_inf_count, got.neg_inf_count) == (array.size, *apart)
    assert sum(each.count for each in got.buckets) == finite.size
    if finite.size:
        assert (got.min, got.max) == (finite.min(), finite.max())
        assert got.buckets[0].left <= got.min and got.buckets[0].width > 0


@pytest.mark.parametrize(
    ("row", "levels"),
    [
        ([0, 0.2, 0.4], [0, 51, 102]),
        ([-1, 0, 4], [0, 51, 255]),
        ([np.nan, np.inf, 0.2], [0, 255, 51]),
        ([7, 7, 7], [0, 0, 0]),
        (np.uint8([0, 1, 200]), [0, 1, 200]),
    ],
)
def test_an_images_grey_levels(row, levels):
    image = message_of("image", np.reshape(row, (1, 1, 1, 3)))
    got = np.array(Image.open(io.BytesIO(image.encoded_image)))[0].tolist()
    assert got == levels


def test_colour_images_stand_in_rows_of_eight():
    batch = np.random.default_rng(0).integers(0, 256, (10, 3, 2, 5), np.uint8)
    image = message_of("image", batch)
    sheet = np.array(Image.open(io.BytesIO(image.encoded_image)))
    assert sheet.shape == (image.height, image.width, image.colorspace) == (4, 40, 3)
    np.testing.assert_array_equal(sheet[2:, 5:10], batch[9].transpose(1, 2, 0))


def test_a_loop_of_your_own(mode, tmp_path):
    net, tell = Net(), ops.ScalarSummary()

    def forward(x):
        tell("mean", x.mean())
        return net(x).sum()

    step_of = ms.jit(forward) if mode == "graph" else forward
    with SummaryRecord(tmp_path, network=net) as record:
        for step in range(1, 5):
            record.set_mode("eval" if step == 4 else "train")
            step_of(ops.full((2, 1, 6, 6), step, dtype=ms.float32))
            weight = Tensor([float(step)])
            record.add_value("scalar", "own", weight)
            weight[0] = -1  # too late to change what was added
            assert record.record(step)
    assert values(tmp_path) == {"mean": {1: 1, 2: 2, 3: 3}, "own": {1: 1, 2: 2, 3: 3, 4: 4}}
    assert [each.name for each in graphs(tmp_path)] == ["Net"]


def test_threads_keep_their_own_values(tmp_path):
    with SummaryRecord(tmp_path) as record:
        other = threading.Thread(target=ops.ScalarSummary(), args=("theirs", Tensor(1.0)))
        other.start()
        other.join()
        ops.ScalarSummary()("mine", Tensor(2.0))
        record.record(1)
    assert values(tmp_path) == {"mine": {1: 2}}


def test_tensors_are_exported_inside_the_folder_whatever_their_name(tmp_path):
    array = np.arange(40_000).reshape(2, -1)
    with SummaryRecord(tmp_path, export_options={"tensor_format": "npy"}) as record:
        record.add_value("tensor", "../a/b", Tensor(array))
        record.add_value("scalar", "dropped", Tensor(1))
        record.record(7, plugin_filter=lambda plugin: plugin == "tensor")
    (path,) = tmp_path.glob("export_*/tensor/*_7.npy")
    np.testing.assert_array_equal(np.load(path), array)
    (tensor,) = (steps[7] for steps in values(tmp_path).values())
    np.testing.assert_array_equal(np.reshape(tensor.float_data, tensor.dims), array)


def test_a_full_file_ends_with_a_whole_record_and_one_notice(tmp_path, capsys):
    with SummaryRecord(tmp_path, max_file_size=200) as record:
        worked = []
        for step in range(10):
            record.add_value("scalar", "x", Tensor(step))
            worked.append(record.record(step))
    assert 0 < len(values(tmp_path)["x"]) == sum(worked) < 10
    assert "".join(capsys.readouterr()).count("max_file_size") == 1


@pytest.mark.parametrize("raises", [False, True])
def test_a_full_disk(raises, tmp_path, capsys):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(28, "No space left on device")

    with SummaryRecord(tmp_path, raise_exception=raises) as record:
        files, path = record._SummaryRecord__writer._files, Path(record.log_dir)
        files[path].close()
        files[path] = Full()
        record.add_value("scalar", "x", Tensor(1))
        if raises:
            with pytest.raises(OSError, match="No space"):
                record.record(1)
        else:
            assert not record.record(1) and "No space" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (("scalar", "x", 1.0), TypeError, r"Tensor\(value\)"),
        (("scalar", "x", Tensor([1, 2])), ValueError, "Take the mean"),
        (("scalar", "", Tensor(1)), ValueError, "a name"),
        (("image", "x", ops.ones((2, 6, 4, 4))), ValueError, "1 or 3 channels"),
        (("histogram", "x", Tensor(1)), ValueError, "as a scalar"),
        (("tensor", "x", ms.from_numpy(np.zeros(10**8 + 1, bool))), ValueError, "at most"),
        (("text", "x", Tensor(1)), ValueError, "Choose from"),
        (("graph", "x", Tensor(1)), TypeError, "Graph message"),
    ],
)
def test_bad_values(arguments, error, words, tmp_path):
    with SummaryRecord(tmp_path) as record, pytest.raises(error, match=words):
        record.add_value(*arguments)


def test_a_closed_record_says_so(tmp_path, capsys):
    record = SummaryRecord(tmp_path, network=Net())
    record.close()
    assert not record.record(1) and "closed" in "".join(capsys.readouterr())


class Residual(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.relu = nn.Conv2d(1, 1, 3), nn.BatchNorm2d(1), nn.ReLU()

    def construct(self, x):
        y = self.relu(self.norm(self.conv(x)))
        return self.relu(x + y)


def test_the_graph_has_edges_shapes_scopes_and_lines(mode):
    net = Residual().set_train()
    before = [each.asnumpy().copy() for each in net.get_parameters()]
    graph = graph_of(net, Tensor(samples(2)[0]))
    nodes = {node.scope.removeprefix("Default").strip("/"): node for node in graph.node}
    conv, add = nodes["conv-Conv2d"], nodes[""]
    assert [each.name for each in conv.input] == ["input0", "conv.weight"]
    assert [each.name for each in add.input] == ["input0", nodes["relu-ReLU"].name]
    assert [each.name for each in graph.outputs] == [nodes["relu_2-ReLU"].name]
    assert [each.size for each in conv.output_type.tensor_type.shape.dim] == [2, 1, 6, 6]
    texts = {each.name: each.value.str_val for each in add.attribute}
    assert (texts["source_file"], texts["source_text"]) == (__file__, "return self.relu(x + y)")
    np.testing.assert_equal([each.asnumpy() for each in net.get_parameters()], before)
