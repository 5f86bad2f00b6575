import json
import time
from collections import Counter

import pytest

import mslab as ms
from mslab import Tensor, nn
from mslab.debug import profiler as module
from mslab.dispatch import Op
from mslab.train import LambdaCallback
from train.summary.parts import Net, batches, model_of, samples

NOW = [0.0]


@pytest.fixture
def clock(monkeypatch):
    """Time stands still, except where `spend` moves it on. So the right accounts are known."""
    NOW[0] = 1000.0
    for place in ("mslab.debug.profiler.stopwatch", "mslab.graph.plan"):
        monkeypatch.setattr(f"{place}.perf_counter", lambda: NOW[0])


def spend(seconds, value=None):
    NOW[0] += seconds
    return value


_back = Op("SlowGrad", lambda g: spend(5, g.copy()))
_slow = Op("Slow", lambda x: spend(3, x.copy()), lambda g, out, x: _back(g))


class Slow(nn.Cell):
    def construct(self, x):
        return _slow(x)


def slow_net():
    return nn.SequentialCell(Net(), nn.SequentialCell(Slow()))


def profile_of(folder, per_batch=0, per_callback=0):
    data = batches().map(lambda x: spend(per_batch, x), "x")
    model, callback = model_of(slow_net()), LambdaCallback()
    callback.on_train_step_end = lambda _: spend(per_callback)
    model.train(1, data)
    with ms.Profiler(output_path=folder) as profiler:
        model.train(1, data, callbacks=callback)
    return profiler


def test_time_goes_to_the_right_op_pass_layer_and_line(mode, clock, tmp_path):
    profiler = profile_of(tmp_path, per_batch=4, per_callback=2)
    results = profiler.results
    each_step = {"data": 4, "forward": 3, "backward": 5, "update": 0, "compile": 0, "other": 2}
    assert results["phases"] == {phase: 12 * seconds for phase, seconds in each_step.items()}
    assert (results["mode"].lower(), results["steps"], results["seconds"]) == (mode, 12, 168)
    assert results["step_seconds"] == [14] * 12 and results["step_data_seconds"] == [4] * 12
    fields = ("op", "phase", "layer", "file", "text", "calls", "seconds")
    assert [tuple(row[key] for key in fields) for row in results["ops"][:2]] == [
        ("SlowGrad", "backward", "1.0", __file__, "return _slow(x)", 12, 60),
        ("Slow", "forward", "1.0", __file__, "return _slow(x)", 12, 36),
    ]
    first = profiler.table("layer").splitlines()[1].split()
    assert first == ["8000.000", "3000.000", "5000.000", "57%", "1.0"]
    assert profiler.table("line", rows=1).endswith("return _slow(x)")
    (row,) = json.loads(profiler.op_analyse("Slow"))["Slow"]
    assert (row["op_occurrences"], row["op_avg_time(us)"]) == (12, 3e6)


@pytest.mark.parametrize(
    ("costs", "bottleneck", "words"),
    [
        ({"per_batch": 32}, "data", "80% into waiting for data"),
        ({"per_batch": 32}, "data", "data = batches().map("),
        ({"per_batch": 2}, "computation", "80% of the time went into computing"),
        ({"per_batch": 9, "per_callback": 3}, "data", "Data leads, but takes less than half"),
        ({"per_callback": 32}, "other", "80% into other Python code"),
    ],
)
def test_the_verdict(costs, bottleneck, words, clock, tmp_path):
    results = profile_of(tmp_path, **costs).results
    assert results["bottleneck"] == bottleneck and words in results["verdict"]


def test_the_times_add_up_to_a_real_clocks(mode, tmp_path):
    model, data = model_of(Net()), batches(480)
    model.train(1, batches())
    ratios = []
    while len(ratios) < 5 and not any(0.9 < each <= 1 for each in ratios):  # the machine may stall
        profiler = ms.Profiler(output_path=tmp_path)
        start = time.perf_counter()
        model.train(1, data)
        seconds = time.perf_counter() - start
        profiler.stop()
        results = profiler.results
        parts = sum(row["seconds"] for row in results["ops"]) + results["phases"]["data"]
        assert parts == pytest.approx(sum(results["step_seconds"]), rel=0.1)
        ratios.append(parts / seconds)
    assert 0.9 < ratios[-1] <= 1


def test_graph_mode_shows_fused_kernels_and_compiling(tmp_path):
    ms.set_context(mode=ms.GRAPH_MODE)
    with ms.Profiler(output_path=tmp_path) as profiler:
        model_of(Net()).train(1, batches())
    results = profiler.results
    rows = {row["op"]: row for row in results["ops"] if row["phase"] == "forward"}
    assert rows["MatMul+BiasAdd"]["layer"] == "head.1" and "BiasAdd" not in rows
    assert results["steps"] == 12 and results["phases"]["compile"] > 0
    assert {row["layer"] for row in results["ops"] if row["phase"] == "update"} == {"SGD"}


def test_profiling_does_not_change_the_training(mode, tmp_path):
    weights = []
    for is_on in (False, True):
        ms.set_seed(3)
        net = Net()
        profiler = ms.Profiler(output_path=tmp_path, start_profile=is_on)
        model_of(net).train(1, batches())
        profiler.stop()
        weights.append([each.asnumpy().tobytes() for each in net.get_parameters()])
    assert weights[0] == weights[1]


def test_the_files_and_the_chrome_trace(mode, clock, tmp_path):
    profiler = profile_of(tmp_path, per_batch=4)
    profiler.add_metadata_json("sizes", "[1, 2]")
    profiler.analyse()
    (path,) = tmp_path.glob("profiler/profile.*.json")
    saved = json.loads(path.read_text())
    assert saved == profiler.results | {"trace": saved["trace"]}
    assert (saved["version"], saved["metadata"]) == (1, {"sizes": [1, 2]})
    events = json.loads(path.with_name(saved["trace"]).read_text())["traceEvents"]
    spans = [each for each in events if each["ph"] == "X"]
    seconds, ends = Counter(), Counter()
    for span in spans:
        assert span["ts"] >= ends[span["tid"]], "spans of one thread overlap"
        ends[span["tid"]] = span["ts"] + span["dur"]
        seconds[span["cat"]] += span["dur"] / 1e6
    assert +seconds == {"step": 144, "data": 48, "forward": 36, "backward": 60}


@pytest.mark.parametrize("source", ["tensors", "dictionaries"])
def test_the_steps_of_your_own_loop_are_noticed(source, mode, clock, tmp_path):
    net = slow_net()
    optimizer = nn.SGD(net.trainable_params())
    gradient = ms.grad(lambda x: net(x).square().sum(), None, optimizer.parameters)
    rows = batches(20).map(lambda x: spend(4, x), "x").create_dict_iterator()
    with ms.Profiler(output_path=tmp_path) as profiler:
        for row in rows if source == "dictionaries" else [{"x": Tensor(samples(4)[0])}] * 5:
            optimizer(gradient(row["x"]))
    assert profiler.results["step_seconds"] == [12 if source == "dictionaries" else 8] * 5


def test_time_between_stop_and_start_is_left_out(clock, tmp_path):
    profiler, layer, x = ms.Profiler(output_path=tmp_path), Slow(), Tensor([1.0])
    layer(x)
    profiler.stop()
    layer(x)
    profiler.start()
    layer(x)
    profiler.analyse()
    layer(x)
    assert profiler.results["seconds"] == 6


def test_a_callback_chooses_the_steps(mode, clock, tmp_path):
    profiler = ms.Profiler(output_path=tmp_path, start_profile=False)
    actions = {3: profiler.start, 7: profiler.analyse}
    switch = LambdaCallback(
        on_train_step_end=lambda run: actions.get(run.original_args().cur_step_num, list)()
    )
    model_of(slow_net()).train(1, batches(), callbacks=switch)
    assert profiler.results["step_seconds"] == [8] * 4


def test_a_schedule_writes_a_profile_for_each_cycle(clock, tmp_path):
    schedule = module.schedule(skip_first=1, wait=1, warmup=1, active=2, repeat=2)
    handler = module.tensorboard_trace_handler(tmp_path)
    activities = [module.ProfilerActivity.CPU]
    with module.profile(activities, schedule=schedule, on_trace_ready=handler) as profiler:
        for step in range(14):
            nn.SequentialCell([Slow() for _ in range(step + 1)])(Tensor([1.0]))
            profiler.step()
    saved = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("profiler/profile.*"))]
    assert [each["step_seconds"] for each in saved] == [[12, 15], [24, 27]]  # steps 3, 4, 7 and 8


def test_a_forgotten_profiler_is_stopped_and_an_empty_one_says_so(tmp_path, capsys):
    ms.Profiler(output_path=tmp_path)
    second = ms.Profiler(output_path=tmp_path, profile_memory=True)
    second.analyse()
    said = "".join(capsys.readouterr())
    assert "still running" in said and "profile_memory has no effect" in said
    assert second.results["verdict"].startswith("No step ran")


def test_an_error_in_a_layer_does_not_confuse_later_steps(clock, tmp_path):
    net = slow_net()
    with ms.Profiler(output_path=tmp_path) as profiler:
        with pytest.raises((ValueError, RuntimeError)):
            net(Tensor([1.0]))
        net(Tensor(samples(4)[0]))
    assert profiler.results["ops"][0]["layer"] == "1.0"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"output_dir": "x"}, TypeError, "uses output_path"),
        ({"output_path": __file__}, NotADirectoryError, "is a file"),
        ({"schedule": 3}, TypeError, "profiler.schedule"),
        ({"on_trace_ready": "folder"}, TypeError, "tensorboard_trace_handler"),
    ],
)
def test_bad_options(options, error, words):
    with pytest.raises(error, match=words):
        ms.Profiler(**options)
