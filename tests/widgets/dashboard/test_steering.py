"""The controls without a page: a script answers each time that training waits."""

from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.debug import History
from mslab.train import LambdaCallback, LearningRateScheduler, Model
from mslab_widgets import Dashboard
from mslab_widgets.dashboard import steering
from mslab_widgets.dashboard.frame import frame

X = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32)
both_modes = pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])


class Scripted(Dashboard):
    """`script` maps a step to the requests that are sent once training waits there."""

    def __init__(self, script):
        super().__init__()
        self.script, self.replies, self.waits = script, [], []
        self.steering = steering.Steering(self, self.changed, paused=True)
        self.between_steps = self.steering.between_steps

    def changed(self):
        step = self.history.loss.steps
        if self.steering.waiting and step not in self.waits:
            self.waits.append(step)
            for request in self.script.get(step, ()):
                request = {"do": request} if isinstance(request, str) else request
                self.steering.requests.put((request, lambda reply, _: self.replies.append(reply)))


def drawn_rates(history):
    """The height of the chart's line in the middle of each step."""
    line = frame(history)["rate"]
    return np.interp(np.arange(history.loss.steps) + 0.5, line["step"], line["value"])


def train(dashboard, rate=0.1, groups=False):
    ms.set_seed(1)
    net = nn.SequentialCell(nn.Dense(3, 8), nn.Dropout(p=0.3), nn.Dense(8, 1))
    weights = net.trainable_params()
    if groups:
        weights = [{"params": weights[:2]}, {"params": weights[2:], "lr": 0.05}]
    optimizer = nn.SGD(weights, rate)
    data = NumpySlicesDataset((X, X[:, :1]), shuffle=True).batch(8)
    Model(net, nn.MSELoss(), optimizer).train(2, data, callbacks=dashboard)
    return net[0].weight.asnumpy().tobytes(), optimizer


@both_modes
def test_pausing_stepping_and_looking_inside_change_nothing(mode):
    ms.set_context(mode=mode)
    slowly = {"do": "delay", "value": 0.001}
    inside = ["stepper", {"do": "stepper", "ask": {"at": 2}}, "examine"]
    dashboard = Scripted({1: ["step"], 2: [*inside, "step"], 3: [slowly, "resume"]})
    assert train(dashboard)[0] == train(None)[0]
    assert dashboard.waits == [1, 2, 3, 4, 5, 6, 7] and list(dashboard.history.snapshots)[-1] == 8
    assert "outline" in dashboard.replies[1] and dashboard.replies[2]["at"] == 2
    assert not any("trouble" in reply for reply in dashboard.replies)


@both_modes
@pytest.mark.parametrize("rate", [0.1, [0.1] * 8, nn.ExponentialDecayLR(0.1, 1.0, 1)])
@pytest.mark.parametrize("groups", [False, True])
def test_a_new_rate_is_what_a_schedule_would_have_done(mode, rate, groups):
    ms.set_context(mode=mode)
    script = {1: ["step"], 2: ["step"], 3: [{"do": "rate", "value": 0.025}, "resume"]}
    dashboard = Scripted(script)
    weights, optimizer = train(dashboard, rate, groups)
    assert dashboard.history.marks == [(3, "rate 0.025")]
    assert drawn_rates(dashboard.history) == pytest.approx([0.1] * 3 + [0.025] * 5)
    if groups:
        optimizer.global_step.set_data(ms.Tensor([0], ms.int32))
        assert float(optimizer.get_lr()[-1]) == pytest.approx(0.0125)
    else:
        assert weights == train(None, [0.1] * 3 + [0.025] * 5)[0]
    assert (
        optimizer.parameters_dict().keys() == train(None, rate, groups)[1].parameters_dict().keys()
    )


def test_bad_requests_are_answered_and_stop_ends_the_run():
    bad = [{"do": "rate", "value": value} for value in (-1, "fast", None, 1e99)] + ["dance"]
    dashboard = Scripted({1: [*bad, "stop"]})
    assert float(train(dashboard)[1].learning_rate) == pytest.approx(0.1)
    assert ["trouble" in reply for reply in dashboard.replies] == [True] * 5 + [False]
    assert (dashboard.history.state, dashboard.history.loss.steps) == ("stopped", 1)


def test_a_pause_that_no_page_holds_ends_by_itself(monkeypatch):
    monkeypatch.setattr(steering, "PATIENCE", 0.05)
    dashboard = Scripted({})
    assert train(dashboard)[0] == train(None)[0]
    assert dashboard.history.marks == [(1, "resumed: no page")]


def at_step(step, action):
    def act(run):
        if run.original_args().cur_step_num == step:
            action(run)

    return LambdaCallback(on_train_step_end=act)


@both_modes
@pytest.mark.parametrize("order", [1, -1])
def test_the_chart_has_the_rate_that_each_step_took_whoever_set_it(mode, order):
    ms.set_context(mode=mode)
    dashboard = Dashboard(doctor=False)
    train([dashboard, LearningRateScheduler(lambda _, step: 0.1 / (1 + step // 2))][::order])
    assert drawn_rates(dashboard.history) == pytest.approx([0.1 / (1 + k // 2) for k in range(8)])


@both_modes
def test_the_chart_follows_a_schedule_step_by_step(mode):
    ms.set_context(mode=mode)
    rates = [0.1, 0.1, 0.1, 0.1, 0.3, 0.01, 0.01, 0.02]
    train(dashboard := Dashboard(doctor=False), rates)
    assert drawn_rates(dashboard.history) == pytest.approx(rates)


def test_a_long_run_keeps_its_jumps_and_spikes():
    history, steps = History(), np.arange(50_000)
    rates = np.where(steps < 10_000, (steps + 1) / 10_000, np.where(steps < 30_810, 1.0, 0.1))
    rates[[4321, 44_444]] = 3.0
    for step, rate in enumerate(rates.tolist()):
        history.rates.add(step, 7.0)  # as read before another callback changed it
        history.rates.add(step, rate)
        history.loss.append(1.0)
    drawn = drawn_rates(history)
    assert len(history.rates) <= 4000 and len(frame(history)["rate"]["step"]) < 1000
    np.testing.assert_allclose(drawn[10_500:], rates[10_500:])
    np.testing.assert_allclose(drawn[:4000], rates[:4000], atol=1e-4)
    assert drawn[4321] == 3


@pytest.mark.parametrize(
    "rate",
    [np.float32(0.25), np.float16(0.25), np.array([0.25]), Fraction(1, 4), Decimal("0.25"), 0.25],
)
def test_any_kind_of_number_is_a_rate(rate):
    dashboard = Dashboard(doctor=False)

    def steer(_):
        for bad in (True, np.True_, "0.1", np.ones(2), np.float32("nan"), 1j):
            with pytest.raises(ValueError, match="from 0 up"):
                dashboard.set_rate(bad)
        for each in (np.int64(0), ms.Tensor(0.5), rate):  # the groups' proportions outlast a 0
            dashboard.set_rate(each)

    optimizer = train([dashboard, at_step(7, steer)], groups=True)[1]
    assert [float(optimizer.get_lr()[i]) for i in (0, -1)] == [0.25, 0.125]


def fail(_):
    raise KeyboardInterrupt


@both_modes
@pytest.mark.parametrize("how", ["stop", "request_stop", "interrupt"])
def test_however_a_run_ends_its_last_step_is_looked_at(mode, how):
    ms.set_context(mode=mode)
    rarely, always = Dashboard(every=100, doctor=False), Dashboard(every=1, doctor=False)
    end = {"stop": lambda _: rarely.stop(), "request_stop": lambda run: run.request_stop()}
    with suppress(KeyboardInterrupt):
        train([rarely, at_step(6, end.get(how, fail))])
    train(always)
    assert list(rarely.history.snapshots) == [1, 6]
    last, truth = rarely.history.arrays(), always.history.arrays()
    for name in ("gradients/0/rms", "gradients/2/counts", "weights/2/rms", "updates/0/ratio"):
        np.testing.assert_array_equal(last[name][-1], truth[name][5])
    np.testing.assert_array_equal(last["activations/0/rms"][-1], truth["activations/0/rms"][5])
