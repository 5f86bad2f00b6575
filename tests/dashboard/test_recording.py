import json
import math

import numpy as np
import pytest

import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.debug import History, TrainingRecorder
from mslab.debug.curve import Curve
from mslab.debug.histogram import Histogram
from mslab.train import LambdaCallback, Model
from mslab_widgets import Dashboard
from mslab_widgets.frame import frame
from mslab_widgets.still import picture

X = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
Y = X[:, :1] * 2


def data(batch=8):
    return NumpySlicesDataset((X, Y), shuffle=False).batch(batch)


def build(rate=0.05):
    ms.set_seed(1)
    net = nn.SequentialCell(nn.Dense(3, 16), nn.Tanh(), nn.Dense(16, 1))
    optimizer = nn.SGD(net.trainable_params(), rate)
    return Model(net, nn.MSELoss(), optimizer, metrics={"loss"}), net, optimizer


def test_a_long_curve_stays_small_and_keeps_a_spike_and_a_nan():
    curve = Curve(capacity=2000)
    for step in range(1, 100_001):
        curve.append({777: 50.0, 5000: math.nan, 6000: math.inf}.get(step, 1.0))
    assert len(curve.points()) <= 2000
    points = curve.points(100)
    assert 50 <= len(points) <= 100 and points["step"][-1] == 100_000
    assert (points["high"][0], points["low"][0], points["high"][1:].max()) == (50, 1, 1)
    assert (points["nan"].sum(), points["inf"].sum()) == (1, 1)
    assert curve.smooth == pytest.approx(1)


def test_histograms_agree_with_numpy_and_count_the_rest_apart():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(30, 20)) * 10.0 ** rng.integers(-6, 3, (30, 20))).astype(np.float32)
    odd = np.array([0, 0, np.nan, -np.inf, 1e-30, 1e30], np.float32)
    histogram = Histogram.of([values.T[::2], odd])
    expected = np.histogram(np.abs(values.T[::2]), Histogram.edges)[0]
    expected[[0, -1]] += 1
    np.testing.assert_array_equal(histogram.counts, expected)
    assert (histogram.zero, histogram.nan, histogram.inf, histogram.total) == (2, 1, 1, 306)


def test_snapshots_stay_few_and_spread_out():
    history = History()
    for step in range(1, 3001):
        history.add_gradients(step, {})
    steps = list(history.gradients)
    assert (len(steps), steps[0], steps[-1]) == (100, 1, 3000)
    assert np.diff(steps).max() <= 90


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_it_records_the_true_numbers_and_changes_none(mode):
    ms.set_context(mode=mode)
    losses, recorder = [], TrainingRecorder()
    note = LambdaCallback(
        on_train_step_end=lambda run: losses.append(float(run.original_args().net_outputs))
    )
    plain, plain_net, _ = build()
    plain.train(3, data(), callbacks=[note])

    model, net, optimizer = build()
    model.train(1, data())  # a step that was compiled without the recorder must still feed it
    x, y = ms.Tensor(X[:8]), ms.Tensor(Y[:8])
    gradients = ms.grad(lambda: nn.MSELoss()(net(x), y), None, optimizer.parameters)()
    model.fit(3, data(), data(), callbacks=[recorder], initial_epoch=1)

    history = recorder.history
    np.testing.assert_array_equal(history.loss.points()["low"], losses[5:])
    np.testing.assert_array_equal(net[0].weight.asnumpy(), plain_net[0].weight.asnumpy())
    assert (history.state, history.epoch, history.total_epochs) == ("finished", 3, 3)
    assert (min(history.gradients), max(history.gradients), history.total_steps) == (1, 10, 10)
    assert list(history.gradients[1]) == ["0", "2"]
    sizes = np.abs(np.concatenate([each.asnumpy().ravel() for each in gradients[:2]]))
    expected = np.histogram(sizes, Histogram.edges)[0]
    np.testing.assert_array_equal(history.gradients[1]["0"].counts, expected)
    assert optimizer._observers == ()


@pytest.mark.parametrize(
    ("error", "state"), [(KeyboardInterrupt, "interrupted"), (OSError, "failed")]
)
def test_it_lets_go_however_training_ends(error, state):
    def stumble(run):
        raise error

    (model, _, optimizer), dashboard = build(), Dashboard()
    with pytest.raises(error):
        model.train(1, data(), callbacks=[dashboard, LambdaCallback(on_train_step_end=stumble)])
    assert (dashboard.history.state, optimizer._observers) == (state, ())
    stop = LambdaCallback(on_train_epoch_end=lambda run: run.request_stop())
    model.train(2, data(), callbacks=[dashboard, stop])
    assert (dashboard.history.state, dashboard.history.loss.steps) == ("stopped", 5)


def test_in_a_terminal_it_is_a_progress_bar_also_for_a_training_cell(capsys):
    _, net, optimizer = build()
    step, dashboard = (
        nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer),
        Dashboard(),
    )
    Model(step).train(2, data(), callbacks=dashboard)
    last = capsys.readouterr().err.split("\r")[-1]
    assert "epoch 2/2" in last and "10/10" in last and "smoothed loss" in last
    assert list(dashboard.history.gradients[10]) == ["0", "2"]


def test_time_left_ignores_a_slow_first_step():
    history = History(total_epochs=1, epoch=1, total_steps=1011, seconds=21, first_step_seconds=20)
    for _ in range(11):
        history.loss.append(2.0)
    assert frame(history)["status"].endswith("step 11 of 1,011 · smoothed loss 2 · 1 min 40 s left")


def test_broken_and_empty_runs_can_be_sent_and_drawn():
    recorder = TrainingRecorder()
    build(rate=1e6)[0].train(8, data(), callbacks=recorder)
    broken = frame(recorder.history)
    assert "NaN" in broken["loss"]["warning"] and broken["loss"]["low"][-1] is None
    assert [row["note"] for row in broken["gradients"]["rows"]] == ["100% NaN"] * 2
    for each in (broken, frame(History())):
        json.dumps(each, allow_nan=False)
        assert picture(each).startswith(b"\x89PNG")
