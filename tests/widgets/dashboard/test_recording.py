import json
import math
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.debug import History, TrainingRecorder
from mslab.debug.monitor.evaluation import Classification, Regression
from mslab.debug.monitor.histogram import Histogram
from mslab.debug.monitor.history import Spread
from mslab.train import LambdaCallback, Model
from mslab_widgets import Dashboard
from mslab_widgets.dashboard import saved_picture
from mslab_widgets.dashboard.frame import dumps, frame, layers
from mslab_widgets.dashboard.predictions import predictions

X = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
Y = X[:, :1] * 2
CLASS = X.argmax(1).astype(np.int32)
both_modes = pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])


def data(labels=Y, shuffle=False):
    return NumpySlicesDataset((X, labels), shuffle=shuffle).batch(8)


def build(rate=0.05):
    ms.set_seed(1)
    net = nn.SequentialCell(nn.Dense(3, 16), nn.Tanh(), nn.Dense(16, 1))
    optimizer = nn.SGD(net.trainable_params(), rate)
    return Model(net, nn.MSELoss(), optimizer, metrics={"loss"}), net, optimizer


def classifier():
    ms.set_seed(1)
    net = nn.SequentialCell(
        nn.Dense(3, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(p=0.2), nn.Dense(16, 3)
    )
    return net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params(), 0.02)


def rms(*arrays):
    return np.sqrt(np.mean(np.concatenate([np.ravel(each) for each in arrays]) ** 2))


@pytest.mark.once
def test_a_million_steps_stay_small_and_keep_a_spike_and_a_nan():
    dashboard, odd = Dashboard(doctor=False), {777_777: 50.0, 5000: math.nan, 60_000: math.inf}
    with dashboard.watch(build()[1], steps=10**6):
        for step in range(1, 10**6 + 1):
            if step == 990_000:
                tracemalloc.start()
            dashboard.step(odd.get(step, 1.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    history = dashboard.history
    assert peak < 8 * 2**20 and len(history.loss.points()) <= 20_000
    assert len(history.snapshots) <= 100 and len(dumps(frame(history))) < 50_000
    loss = frame(history)["loss"]
    (spike,) = np.flatnonzero(loss["high"] > 1)
    assert loss["step"][spike - 1] < 777_777 <= loss["step"][spike] and loss["high"][spike] == 50
    assert (loss["nan"].sum(), loss["inf"].sum(), loss["step"][-1]) == (1, 1, 10**6)


def test_the_infinities_of_a_mask_are_no_broken_activations():
    class Masked(nn.Dense):
        def construct(self, x):
            return super().construct(x).masked_fill(ms.Tensor([False] * 3 + [True]), -math.inf)

    net, dashboard = Masked(3, 4), Dashboard(doctor=False)
    model = Model(net, nn.CrossEntropyLoss(), nn.SGD(net.trainable_params()))
    model.train(1, data(CLASS), callbacks=dashboard)
    (found,) = [*dashboard.history.snapshots.values()][-1].activations.values()
    assert (found.inf, found.total) == (0, 8 * 3)


def test_histograms_agree_with_numpy_and_count_the_rest_apart():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(30, 20)) * 10.0 ** rng.integers(-6, 3, (30, 20))).astype(np.float32)
    odd = np.array([0, 0, np.nan, -np.inf, 1e-30, 1e30], np.float32)
    histogram = Histogram.of([values.T[::2], odd])
    expected = np.histogram(np.abs(values.T[::2]), Histogram.edges)[0]
    expected[[0, -1]] += 1
    np.testing.assert_array_equal(histogram.counts, expected)
    assert (histogram.zero, histogram.nan, histogram.inf, histogram.total) == (2, 1, 1, 306)
    reach = np.abs(values).max()
    expected = np.histogram(values, 41, (-reach, reach))[0]
    np.testing.assert_array_equal(Histogram.of([values]).signed, expected)


@pytest.mark.parametrize("size", [1e-30, 1.0, 1e30])
def test_a_sample_of_a_large_layer_is_fair_and_misses_no_nan(size):
    values = np.zeros((4096, 16), np.float32)
    values[:, :4] = size
    histogram = Histogram.of([values])
    assert histogram.zero / histogram.total == pytest.approx(0.75, abs=0.01)
    assert histogram.total <= 4096 and histogram.rms / size == pytest.approx(0.5)
    values[0, 1] = np.nan
    assert Histogram.of([values]).nan == 1


def test_snapshots_stay_few_and_spread_out():
    spread = Spread(100)
    for step in range(1, 3001):
        spread.add(step, None)
    steps = list(spread)
    assert (len(steps), steps[0], steps[-1]) == (100, 1, 3000)
    assert np.diff(steps).max() <= 90


@both_modes
def test_it_records_the_true_numbers(mode):
    ms.set_context(mode=mode)
    (model, net, optimizer), recorder, losses = build(), TrainingRecorder(), []
    note = LambdaCallback(
        on_train_step_end=lambda run: losses.append(float(run.original_args().net_outputs))
    )
    model.train(1, data())  # a step that was compiled without the recorder must still feed it
    x, y = ms.Tensor(X[:8]), ms.Tensor(Y[:8])
    gradients = ms.grad(lambda: nn.MSELoss()(net(x), y), None, optimizer.parameters)()
    gradients = [each.asnumpy() for each in gradients[:2]]
    weight, bias = (each.asnumpy().copy() for each in optimizer.parameters[:2])
    model.fit(3, data(), data(), callbacks=[recorder, note], initial_epoch=1)

    history, arrays = recorder.history, recorder.history.arrays()
    assert (history.state, history.epoch, history.total_epochs) == ("finished", 3, 3)
    np.testing.assert_array_equal(arrays["loss/low"], losses)
    assert arrays["gradients/2/step"].tolist() == list(range(1, 11))
    sizes = np.abs(np.concatenate([each.ravel() for each in gradients]))
    expected = np.histogram(sizes, arrays["edges"])[0]
    np.testing.assert_array_equal(arrays["gradients/0/counts"][0], expected)
    first = {
        "weights/0/rms": rms(weight, bias),
        "activations/0/rms": rms(np.tanh(X[:8] @ weight.T + bias)),
        "updates/0/ratio": 0.05 * rms(*gradients) / rms(weight, bias),
        "rate/value": 0.05,
    }
    assert {name: arrays[name][0] for name in first} == pytest.approx(first, rel=1e-4)
    assert arrays["metrics/loss/step"].tolist() == [5, 10]
    assert arrays["metrics/loss/value"][-1] == pytest.approx(model.eval(data())["loss"])
    assert history.chance == pytest.approx(Y[:8].var())
    assert isinstance(history.evaluation, Regression) and optimizer._mslab_observers == ()


class Clipping(nn.TrainOneStepCell):
    def construct(self, x, y):
        loss = self.network(x, y)
        gradients = self.grad(self.network, self.weights)(x, y, ms.ops.ones_like(loss))
        self.optimizer(ms.ops.clip_by_global_norm(gradients, 0.5))
        return loss


def by_fit(net, loss, optimizer, dashboard):
    model = Model(net, loss, optimizer, metrics={"accuracy"})
    model.fit(3, data(CLASS, True), data(CLASS), callbacks=dashboard)


def by_a_training_cell(net, loss, optimizer, dashboard):
    step = Clipping(nn.WithLossCell(net, loss), optimizer)
    Model(step).train(3, data(CLASS, True), callbacks=dashboard)


def by_hand(net, loss, optimizer, dashboard):
    grad_fn = ms.value_and_grad(lambda x, y: loss(net(x), y), None, optimizer.parameters)

    def loop(note):
        batches = data(CLASS, True)
        for _ in range(3):
            for x, y in batches:
                value, gradients = grad_fn(x, y)
                optimizer(gradients)
                note(value, x, y)

    net.set_train()
    if dashboard is None:
        return loop(lambda *_: None)
    with dashboard.watch(net, optimizer, loss):
        loop(dashboard.step)


@both_modes
@pytest.mark.parametrize("train", [by_fit, by_a_training_cell, by_hand])
def test_it_changes_no_bit_of_any_weight_statistic_or_random_stream(mode, train):
    ms.set_context(mode=mode)
    results, dashboard = [], Dashboard(every=2)
    for watcher in (None, dashboard):
        net, loss, optimizer = classifier()
        train(net, loss, optimizer, watcher)
        state = [*net.get_parameters(), *optimizer.get_parameters(), ms.ops.rand(4)]
        results.append([each.asnumpy().tobytes() for each in state])
    assert results[0] == results[1]
    history = dashboard.history
    assert (history.state, history.loss.steps, history.notes) == ("finished", 15, [])
    assert history.chance == pytest.approx(math.log(3)) and history.report is not None
    last = history.snapshots[14]
    assert list(last.gradients) == list(last.activations) == list(last.updates) == ["0", "1", "4"]
    assert last.activations["1"].zero > 0 == last.activations["0"].zero  # ReLU follows layer 1


def test_looking_runs_no_hook_and_prints_nothing(capsys):
    class Chatty(nn.Dense):
        def construct(self, x):
            print("called")
            return super().construct(x)

    net, calls = Chatty(3, 1), []
    net.register_forward_hook(lambda *_: calls.append(1))
    recorder = TrainingRecorder(every=1)
    Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(1, data(), callbacks=recorder)
    assert len(calls) == capsys.readouterr().out.count("called") == 5
    assert recorder.history.snapshots[5].activations


CALLS = 0


def test_looking_changes_no_global_variable_and_uses_up_no_iterator():
    class Counting(nn.Dense):
        def construct(self, x):
            global CALLS
            CALLS += 1
            return super().construct(x)

    class Reading(nn.Dense):
        def construct(self, x):
            return super().construct(x) * next(self.factors)

    counting, reading, recorder = Counting(3, 1), Reading(3, 1), TrainingRecorder(every=1)
    reading.factors = iter(range(100))
    for net in (counting, reading):
        model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.001))
        model.train(1, data(), callbacks=recorder)
    assert CALLS == next(reading.factors) == 5
    assert recorder.runs["run 1"].snapshots[5].activations
    assert "iterator" in recorder.history.notes[0] and recorder.history.snapshots[5].gradients


def test_gradients_are_shown_without_the_loss_scale():
    net = nn.Dense(3, 1)
    optimizer = nn.SGD(net.trainable_params(), loss_scale=1024.0)
    with TrainingRecorder().watch(net, optimizer) as recorder:
        optimizer(tuple(ms.ops.ones_like(each) * 512 for each in optimizer.parameters))
        recorder.step(1.0)
    assert recorder.history.gradients[1]["weight"].rms == 0.5


def test_no_run_of_a_long_sweep_is_lost():
    dashboard = Dashboard("run 2", doctor=False)
    for number in range(10):
        with dashboard.watch(nn.Dense(3, 1)):
            dashboard.step(number)
    assert [run.loss.last for run in dashboard.runs.values()] == list(range(10))
    assert "the latest 8 of 10 runs" in saved_picture.drawing(dashboard, "overview").svg()


def test_a_loop_without_an_optimizer_can_log_and_be_stopped():
    net, loss, _ = classifier()
    grad_fn = ms.value_and_grad(lambda x, y: loss(net(x), y), None, net.trainable_params())
    x, y = ms.Tensor(X), ms.Tensor(CLASS)
    with Dashboard("by hand", every=10, doctor=False).watch(net, steps=100) as dashboard:
        for step in range(1, 101):
            value, gradients = grad_fn(x, y)
            for weight, g in zip(net.trainable_params(), gradients, strict=True):
                weight.set_data(weight - 0.1 * g)
            dashboard.step(value, x, y, gradients=gradients)
            if step == 10:
                for half in (slice(20), slice(20, 40)):
                    dashboard.log_predictions(x[half], net(x[half]), y[half])
                right = (net(x).asnumpy().argmax(1) == CLASS).mean()
                dashboard.log(size=np.float32(3))
                dashboard.stop()
    history = dashboard.runs["by hand"]
    assert (history.state, step, history.marks) == ("stopped", 11, [(10, "stopped")])
    assert history.metrics == {"accuracy": {10: right}, "size": {10: 3}}
    assert history.snapshots[10].gradients and history.snapshots[10].activations


def test_evaluation_counts_every_sample_and_keeps_the_worst():
    rng = np.random.default_rng(0)
    scores, labels, evaluation = rng.normal(size=(90, 4)), rng.integers(0, 4, 90), Classification()
    chances = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    images = np.arange(90.0).reshape(90, 1, 1, 1) * np.ones((1, 3, 200, 8))
    evaluation.add(images[:30], scores[:30], labels[:30])
    evaluation.add(images[30:60], chances[30:60], labels[30:60, None])
    evaluation.add(images[60:], scores[60:], np.eye(4)[labels[60:]])
    expected = np.bincount(labels * 4 + scores.argmax(1), minlength=16).reshape(4, 4)
    np.testing.assert_array_equal(evaluation.confusion, expected)
    worst = np.argsort(chances[np.arange(90), labels])[:8]
    assert [each.input[0, 0, 0] for each in evaluation.mistakes] == worst.tolist()
    assert evaluation.mistakes[0].confidence == pytest.approx(chances[worst[0]].max())
    assert predictions(evaluation, list("abcd"))["samples"][0]["shape"] == (50, 8, 3)
    assert not Classification().add(X, Y, Y)  # a regression


def test_a_later_evaluation_joins_the_run_and_names_replace_runs():
    dashboard = Dashboard(doctor=False)
    for name in ("a", "b", "a"):
        net, loss, optimizer = classifier()
        model = Model(net, loss, optimizer, metrics={"accuracy"})
        model.train(1, data(CLASS), callbacks=dashboard.named(name))
    accuracy = model.eval(data(CLASS), callbacks=dashboard)["accuracy"]
    assert list(dashboard.runs) == ["a", "b"] and dashboard.runs["a"] is dashboard.history
    assert dashboard.history.evaluations[5].accuracy == accuracy
    assert dashboard.history.metrics == {"accuracy": {5: accuracy}}
    assert Dashboard.latest() is dashboard


@pytest.mark.parametrize(
    ("error", "state"), [(KeyboardInterrupt, "interrupted"), (OSError, "failed")]
)
def test_it_lets_go_however_training_ends(error, state):
    def stumble(run):
        raise error

    (model, _, optimizer), dashboard, call = build(), Dashboard(), nn.Cell.__call__
    with pytest.raises(error):
        model.train(1, data(), callbacks=[dashboard, LambdaCallback(on_train_step_end=stumble)])
    assert (dashboard.history.state, optimizer._mslab_observers, nn.Cell.__call__) == (
        state,
        (),
        call,
    )
    stop = LambdaCallback(on_train_epoch_end=lambda run: run.request_stop())
    model.train(2, data(), callbacks=[dashboard, stop])
    assert (dashboard.history.state, dashboard.history.loss.steps) == ("stopped", 5)


def test_in_a_terminal_it_is_a_progress_bar_and_a_report(capsys):
    build()[0].train(2, data(), callbacks=Dashboard())
    printed = capsys.readouterr()
    last = printed.err.split("\r")[-1]
    assert "epoch 2/2" in last and "10/10" in last and "smoothed loss" in last
    assert printed.out.startswith("Doctor: no problems found")


def test_misuse_is_told_the_way_out(capsys, tmp_path):
    model, net, _ = build()
    for error, words, attempt in [
        (TypeError, "watch", lambda: Dashboard(net)),
        (ValueError, "overview", lambda: Dashboard(view="losses")),
        (TypeError, "order", lambda: Dashboard().watch(net, nn.MSELoss())),
        (RuntimeError, "with Dashboard", lambda: Dashboard().step(1.0)),
        (RuntimeError, "Train", lambda: Dashboard().save(tmp_path / "a.png")),
        (TypeError, "one number", lambda: Dashboard().log(accuracy=X)),
        (ValueError, "classes", lambda: Dashboard().log_predictions(X, X, Y)),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    with Dashboard():
        model.train(1, data())
    assert "No training was seen" in capsys.readouterr().err


def test_time_left_ignores_a_slow_first_step():
    history = History(total_epochs=1, epoch=1, total_steps=1011, seconds=21, first_step_seconds=20)
    for _ in range(11):
        history.loss.append(2.0)
    assert frame(history)["status"].endswith("step 11 of 1,011 · smoothed loss 2 · 1 min 40 s left")


def test_broken_empty_and_oddly_named_runs_can_be_sent_drawn_and_saved(tmp_path):
    dashboard, name = Dashboard(), "<b>$x$</b> &\x00"
    with dashboard.watch(build()[1]):
        pass
    saved_picture.drawing(dashboard, "overview")
    net, loss, optimizer = classifier()
    model = Model(net, loss, optimizer, metrics={"accuracy"})
    model.fit(1, data(CLASS), data(CLASS), callbacks=dashboard)
    assert "predicted class" in saved_picture.drawing(dashboard, "predictions").svg()
    build(rate=20.0)[0].fit(8, data(), data(), callbacks=dashboard.named(name))
    history = dashboard.history
    last = layers(history.snapshots[40])
    assert "NaN" in frame(history)["loss"]["warning"]
    assert [row["note"] for row in last["gradients"]] == ["100% NaN"] * 2
    json.loads(dumps([frame(history), last]), parse_constant=pytest.fail)
    assert history.report.findings[0].kind == "rate_too_high" and dashboard.try_fix().helped
    for view in saved_picture.VIEWS:
        dashboard.save(tmp_path / "run.svg", view)
        picture = ElementTree.parse(tmp_path / "run.svg").getroot()
        assert "<b>$x$</b> &" in "".join(picture.itertext())
        assert not any("n" in each.get("d", "") for each in picture)  # no nan, no inf
    dashboard.save(tmp_path / "run.PNG")
    assert Image.open(tmp_path / "run.PNG").width == 1872
    with pytest.raises(ValueError, match="svg"):
        dashboard.save(tmp_path / "run.txt")


@pytest.mark.parametrize(("peak", "logarithmic"), [(5.0, False), (500.0, True)])
def test_a_soaring_loss_is_drawn_on_a_logarithmic_axis(peak, logarithmic, tmp_path):
    with Dashboard(doctor=False).watch(nn.Dense(2, 1)) as dashboard:
        for loss in (1.0, peak, 0.02, 0.0):
            dashboard.step(loss)
    dashboard.save(tmp_path / "loss.svg")
    picture = (tmp_path / "loss.svg").read_text(encoding="utf-8")
    assert all(f">{tick}<" in picture for tick in (0.01, 0.1, 10, 100)) == logarithmic
