"""The controls without a page: a script answers each time that training waits."""

import numpy as np
import pytest

import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.train import Model
from mslab_widgets import Dashboard, steering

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
    assert [dashboard.history.rates[step] for step in (2, 3, 7)] == pytest.approx(
        [0.1, 0.025, 0.025]
    )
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
