import io
import json

import numpy as np
import pytest
from PIL import Image

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.debug import Doctor, TrainingRecorder
from mslab.train import LambdaCallback, ModelCheckpoint, SummaryCollector
from train.summary.parts import Net, batches, events, graphs, lineage, model_of, samples, values

WEIGHTS = ("conv.weight", "head.1.weight", "head.1.bias")
OPS = ["Conv2D", "ReLU", "Reshape", "MatMul", "BiasAdd"]


def after_each_step(function):
    return LambdaCallback(on_train_step_end=lambda run: function(run.original_args()))


def weights_of(net):
    return {each.name: each.asnumpy().copy() for each in net.trainable_params()}


def test_the_defaults_record_what_the_run_did(mode, tmp_path):
    net, losses = Net(), []
    history = [weights_of(net)]
    keep = after_each_step(
        lambda args: (losses.append(float(args.net_outputs)), history.append(weights_of(net)))
    )
    model, collector = model_of(net), SummaryCollector(tmp_path)
    model.train(2, batches(), callbacks=[collector, keep])
    accuracy = model.eval(batches(), callbacks=collector)["accuracy"]
    found = values(tmp_path)

    assert found["loss/auto"] == {step: losses[step - 1] for step in (1, 10, 20, 24)}
    assert found["learning_rate/auto"] == pytest.approx({1: 0.05, 10: 0.05, 20: 0.05, 24: 0.05})
    assert found["accuracy/eval"] == {24: pytest.approx(accuracy)}
    for name in WEIGHTS:
        for step in (1, 10, 20):
            weight = history[step][name]
            gradient = (history[step - 1][name] - weight) / 0.05  # SGD, solved for the gradient
            for tag, array in {"auto": weight, "gradient": gradient}.items():
                got = found[f"{name}/{tag}"][step]
                wanted = array.min(), array.max(), array.sum(), array.size
                assert (got.min, got.max, got.sum, got.count) == pytest.approx(wanted, abs=1e-4)
    picture = np.array(Image.open(io.BytesIO(found["input_data/auto"][10].encoded_image)))
    assert np.abs(picture - np.hstack(samples()[0][36:40, 0]) * 255).max() < 0.51
    assert [[node.op_type for node in each.node] for each in graphs(tmp_path)] == [OPS]
    assert next(events(tmp_path)).version == "MindSpore.Event:1"


def test_recording_does_not_change_the_training(mode, tmp_path):
    results = []
    for callbacks in ([], [SummaryCollector(tmp_path, collect_freq=1)]):
        ms.set_seed(3)
        net = nn.SequentialCell(Net(), nn.BatchNorm1d(3), nn.Dropout(p=0.3))
        model_of(net).train(1, batches(), callbacks=callbacks)
        results.append([each.asnumpy().tobytes() for each in net.get_parameters()])
    assert results[0] == results[1]


def test_graph_mode_goes_on_running_graphs(tmp_path):
    ms.set_context(mode=ms.GRAPH_MODE)
    with ms.Profiler(output_path=tmp_path) as profiler:
        model_of(Net()).train(1, batches(), callbacks=SummaryCollector(tmp_path, collect_freq=1))
    fused = [row for row in profiler.results["ops"] if row["op"] == "MatMul+BiasAdd"]
    assert [row["calls"] for row in fused] == [11]  # the first of the 12 steps is the trace


def test_hyperparameters_and_results(tmp_path):
    custom = {"dropout": 0.5, "layers": 3, "note": "第一次", "big": 2**40}
    saver = ModelCheckpoint(directory=str(tmp_path / "saved"))
    collector = SummaryCollector(tmp_path, custom_lineage_data=custom)
    model = model_of(Net(), rate=[0.1] * 12 + [0.01] * 12)
    model.fit(2, batches(), batches(8), callbacks=[saver, collector])

    last = lineage(tmp_path, "train_lineage")[-1]
    hyper = last.hyper_parameters
    assert (hyper.optimizer, hyper.loss_function) == ("SGD", "CrossEntropyLoss")
    assert (hyper.epoch, hyper.batch_size, hyper.learning_rate) == (2, 4, pytest.approx(0.1))
    assert (last.algorithm.network, last.train_dataset.train_dataset_size) == ("Net", 48)
    assert json.loads(last.model.path)["ckpt"].endswith("-2_12.ckpt")
    metrics = json.loads(lineage(tmp_path, "evaluation_lineage")[-1].metric)
    assert metrics == model.eval(batches(8))
    (info,) = lineage(tmp_path, "user_defined_info")
    pairs = [
        p for each in info.user_info for p in (*each.map_str, *each.map_int32, *each.map_double)
    ]
    assert {pair.key: pair.value for pair in pairs} == custom
    (pipeline,) = lineage(tmp_path, "dataset_graph")
    kinds = [each.parameter.mapStr[0].value for each in (pipeline, *pipeline.children)]
    assert kinds == ["BatchDataset", "NumpySlicesDataset"]
    found = values(tmp_path)
    assert found["learning_rate/auto"] == pytest.approx({1: 0.1, 10: 0.1, 20: 0.01, 24: 0.01})
    assert list(found["accuracy/eval"]) == list(found["loss/eval"]) == [12, 24]


@pytest.mark.parametrize(
    ("options", "loss_steps", "histogram_steps"),
    [
        ({}, [1, *range(10, 241, 10)], [1, *range(30, 241, 30)]),
        ({"collect_freq": 10}, [1, *range(10, 241, 10)], [1, *range(10, 241, 10)]),
        ({"collect_freq": 100}, [1, 100, 200, 240], [1, 100, 200]),
    ],
)
def test_how_often(options, loss_steps, histogram_steps, tmp_path):
    ms.set_context(mode=ms.GRAPH_MODE)
    model_of(Net()).train(2, batches(480), callbacks=SummaryCollector(tmp_path, **options))
    found = values(tmp_path)
    assert list(found["loss/auto"]) == loss_steps
    assert list(found["conv.weight/gradient"]) == histogram_steps


@pytest.mark.parametrize(
    ("chosen", "keep", "tags", "has_graph"),
    [
        ({"collect_metric": True}, False, "loss learning_rate", False),
        ({"histogram_regular": "conv|.*bias"}, False, "conv.weight head.1.bias", False),
        ({"collect_graph": True, "collect_input_data": True}, False, "input_data", True),
        (
            {"histogram_regular": "conv", "collect_metric": False, "collect_graph": False},
            True,
            "conv.weight input_data",
            False,
        ),
    ],
)
def test_choosing_what_is_recorded(chosen, keep, tags, has_graph, tmp_path):
    collector = SummaryCollector(tmp_path, collect_specified_data=chosen, keep_default_action=keep)
    model_of(Net()).train(1, batches(8), callbacks=collector)
    assert {tag.partition("/")[0] for tag in values(tmp_path)} == set(tags.split())
    assert bool(graphs(tmp_path)) == has_graph
    assert bool(list(events(tmp_path, "_lineage"))) == keep


def test_a_pattern_that_matches_nothing_is_pointed_out(tmp_path, capsys):
    collector = SummaryCollector(tmp_path, collect_specified_data={"histogram_regular": "bias"})
    model_of(Net()).train(1, batches(4), callbacks=collector)
    assert "such as conv.weight" in "".join(capsys.readouterr())


class Telling(Net):
    def __init__(self):
        super().__init__()
        self.scalar, self.image = ops.ScalarSummary(), ops.ImageSummary()
        self.tensor, self.histogram = ops.TensorSummary(), ops.HistogramSummary()

    def construct(self, x):
        self.scalar("mean", x.mean())
        self.image("negative", 1 - x)
        self.tensor("row", 2 * x[0, 0, 0])
        self.histogram("squares", x * x)
        return super().construct(x)


def test_summary_ops_give_the_values_of_their_step(mode, tmp_path):
    collector = SummaryCollector(tmp_path, collect_freq=4, collect_tensor_freq=6)
    other = batches(arrays=(np.zeros((4, 1, 6, 6), np.float32), np.zeros(4, np.int32)))
    model_of(Telling()).fit(1, batches(), other, callbacks=collector)
    found, x = values(tmp_path), samples()[0].reshape(12, 4, 1, 6, 6)
    assert found["mean"] == pytest.approx({step: x[step - 1].mean() for step in (1, 4, 8, 12)})
    assert found["squares"][8].sum == pytest.approx((x[7] ** 2).sum())
    assert list(found["negative"]) == [1, 4, 8, 12] and list(found["row"]) == [1, 6, 12]
    assert list(found["row"][6].float_data) == list(2 * x[5, 0, 0, 0])


def test_each_collector_of_a_trained_model_gets_everything(mode, tmp_path):
    model = model_of(Net())
    model.train(1, batches())
    for name in "ab":
        model.train(1, batches(), callbacks=SummaryCollector(tmp_path / name))
    model.train(1, batches())
    for name in "ab":
        assert list(values(tmp_path / name)["conv.weight/gradient"]) == [1, 10]
        assert [node.op_type for node in graphs(tmp_path / name)[0].node] == OPS


def test_steps_go_on_counting_and_no_file_is_overwritten(tmp_path):
    model, collector = model_of(Net()), SummaryCollector(tmp_path, collect_freq=12)
    model.train(1, batches(), callbacks=collector)
    model.train(1, batches(), callbacks=collector)
    model.train(3, batches(), SummaryCollector(tmp_path, collect_freq=12), initial_epoch=2)
    assert list(values(tmp_path)["loss/auto"]) == [1, 12, 13, 24, 25, 36]
    assert len(list(tmp_path.glob("*_MS"))) == 3
    assert lineage(tmp_path, "train_lineage")[-1].hyper_parameters.epoch == 3


def test_one_with_block_around_several_calls(tmp_path):
    model = model_of(Net())
    with SummaryCollector(tmp_path, collect_freq=5) as collector:
        for _ in range(2):
            model.train(2, batches(), collector, dataset_sink_mode=True, sink_size=5)
            model.eval(batches(8), collector)
    found = values(tmp_path)
    assert list(found["loss/auto"]) == [1, 5, 10, 11, 15, 20]
    assert list(found["accuracy/eval"]) == [10, 20]


def test_an_interrupted_run_keeps_its_steps_which_were_readable_at_once(mode, tmp_path):
    def interrupt(args):
        if args.cur_step_num == 15:
            assert list(values(tmp_path)["loss/auto"]) == [1, 10]
            raise KeyboardInterrupt

    model = model_of(Net())
    with pytest.raises(KeyboardInterrupt):
        model.train(5, batches(), [SummaryCollector(tmp_path), after_each_step(interrupt)])
    assert lineage(tmp_path, "train_lineage")[-1].hyper_parameters.epoch == 2
    assert list(values(tmp_path)["loss/auto"]) == [1, 10, 15]
    assert not model._optimizer._mslab_observers


def test_a_network_that_fails_at_once_leaves_nothing_behind(mode, tmp_path):
    with pytest.raises(ValueError):
        model_of(nn.Dense(5, 3)).train(1, batches(), callbacks=SummaryCollector(tmp_path))
    assert values(tmp_path) == {}


def test_a_training_step_of_your_own(mode, tmp_path):
    net = Net()
    with_loss = nn.WithLossCell(net, nn.CrossEntropyLoss())
    step = nn.TrainOneStepCell(with_loss, nn.Adam(net.trainable_params()))
    ms.Model(step).train(1, batches(8), callbacks=SummaryCollector(tmp_path))
    hyper = lineage(tmp_path, "train_lineage")[-1].hyper_parameters
    assert (hyper.optimizer, hyper.loss_function) == ("Adam", "CrossEntropyLoss")
    assert "conv.weight/gradient" in values(tmp_path) and graphs(tmp_path)[0].name == "Net"


def test_beside_the_doctor_and_the_dashboards_recorder(mode, tmp_path):
    found = []
    for name, others in {"alone": [], "beside": [Doctor(), TrainingRecorder()]}.items():
        ms.set_seed(2)
        model_of(Net()).train(2, batches(), [*others, SummaryCollector(tmp_path / name)])
        found.append((values(tmp_path / name), graphs(tmp_path / name)))
    assert found[0] == found[1]


def test_inputs_that_are_no_pictures_are_kept_as_numbers(tmp_path):
    x, labels = samples()
    data = batches(arrays=(x.reshape(48, 36), labels))
    model_of(nn.Dense(36, 3)).train(1, data, callbacks=SummaryCollector(tmp_path))
    ((step, tensor),) = values(tmp_path)["input_data/auto"].items()
    assert (step, tensor.dims, list(tensor.float_data)) == (1, [4, 36], list(x[:4].ravel()))


def test_a_run_that_blows_up_is_recorded_to_its_end(tmp_path):
    net = Net()
    net.conv.weight.set_data(Tensor(np.full((2, 1, 3, 3), np.nan, np.float32)))
    model_of(net).train(1, batches(), callbacks=SummaryCollector(tmp_path))
    assert values(tmp_path)["conv.weight/auto"][10].nan_count == 18


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"summary_dir": ""}, TypeError, "path of a folder"),
        ({"summary_dir": __file__}, NotADirectoryError, "is a file"),
        ({"collect_freq": 0}, ValueError, "at least 1"),
        ({"collect_freq": 1.5}, TypeError, "must be an int"),
        ({"collect_specified_data": {"collect_loss": True}}, ValueError, "collect_metric"),
        ({"collect_specified_data": {"collect_graph": 1}}, TypeError, "collect_graph"),
        ({"collect_specified_data": {"histogram_regular": "*bias"}}, ValueError, "for example"),
        (
            {"collect_specified_data": {"collect_landscape": {"unit": "step"}}},
            Exception,
            "left out",
        ),
        ({"custom_lineage_data": {"sizes": [1]}}, TypeError, "Convert the value"),
        ({"export_options": {"tensor_format": "csv"}}, ValueError, "npy"),
    ],
)
def test_bad_options(options, error, words, tmp_path):
    with pytest.raises(error, match=words):
        SummaryCollector(**{"summary_dir": tmp_path / "run"} | options)
    assert not (tmp_path / "run").exists()


def test_two_collectors_are_refused(tmp_path):
    two = [SummaryCollector(tmp_path / name) for name in "ab"]
    with pytest.raises(ValueError, match="more than one"):
        model_of(Net()).train(1, batches(), callbacks=two)
