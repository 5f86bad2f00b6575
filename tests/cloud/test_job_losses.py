"""The jobs panel's curve has each printed loss at the step that gave it."""

from types import SimpleNamespace

import numpy as np
import pytest

import mslab as ms
from mslab.cloud import jobs
from mslab.cloud.jobs import records
from mslab.cloud.jobs.losses import Losses
from mslab.train import monitors
from mslab_widgets.jobs import view
from mslab_widgets.jobs import view as jobs_view


@pytest.fixture
def in_a_job(monkeypatch):
    monkeypatch.setattr(monitors, "_job_steps", monitors._JobSteps())


class Training:
    """Epochs of 7 steps, and the loss of each step."""

    def __init__(self):
        x = np.linspace(0, 1, 14, dtype=np.float32)[:, None]
        self.data = ms.dataset.NumpySlicesDataset((x, x), shuffle=False).batch(2)
        net, self.losses = ms.nn.Dense(1, 1), []
        optimizer = ms.nn.SGD(net.trainable_params(), 0.01)
        self.model = ms.Model(net, ms.nn.MSELoss(), optimizer, metrics={"mae"})

    def train(self, epochs, interval, **more):
        keep = ms.train.LambdaCallback(
            on_train_step_end=lambda run: self.losses.append(float(run.original_args().net_outputs))
        )
        self.model.train(epochs, self.data, [ms.train.LossMonitor(interval), keep], **more)


def curve_of(text):
    losses = Losses()
    for letter in text:
        losses.read(letter)
    steps, values, certain = losses.curve()
    return steps.tolist(), values.tolist(), certain


@pytest.mark.parametrize("interval", [1, 3, 7, 10, 14, 15, 36])
@pytest.mark.parametrize("noted", [True, False])
def test_any_interval(interval, noted, request, capsys):
    if noted:
        request.getfixturevalue("in_a_job")
    (run := Training()).train(10, interval)
    steps, values, certain = curve_of(capsys.readouterr().out)
    assert values == pytest.approx(run.losses[interval - 1 :: interval])
    assert certain == (noted or interval < 15)  # at 15, epochs of any length print the same
    assert not certain or steps == list(range(interval, 71, interval))


def test_several_trainings_with_evaluations_between(in_a_job, capsys):
    run = Training()
    for _ in range(2):
        run.train(2, 10)
        run.model.eval(run.data, ms.train.LossMonitor())
    run.train(6, 10, initial_epoch=4)
    steps, values, _ = curve_of(capsys.readouterr().out)
    assert steps == [10, 24, 38] and values == pytest.approx(run.losses[9::14])


def test_a_job_that_starts_again_from_its_checkpoint(in_a_job, capsys):
    Training().train(3, 5)
    monitors._job_steps.__init__()
    Training().train(4, 5, initial_epoch=2)
    assert curve_of(capsys.readouterr().out)[0] == [5, 10, 15, 19, 24]


def test_the_panel_has_every_unfinished_job_and_marks_what_differs(monkeypatch):
    monkeypatch.setattr(jobs_view, "_ROWS", 2)
    monkeypatch.setattr(records, "is_alive", lambda runner: True)
    for number, state in enumerate(["running", "failed", "failed", "failed"]):
        values = {"epochs": "5", "lr": f"0.{number}"}
        job = jobs.Job("", "", "a.py", None, "", values, state=state, _runner=(2**22 + 1, "x"))
        records.create(job, b"")
    view = jobs_view.JobsView({})
    found = [(row["id"], row["varied"], row["shared"]) for row in view.rows]
    assert found == [(f"job-{n + 1}", [f"--lr=0.{n}"], ["--epochs=5"]) for n in (3, 2, 0)]
    assert view.older == 1
    view.close()


def chart_of(text, tmp_path, monkeypatch):
    monkeypatch.setattr(view.records, "folder", lambda job: tmp_path)
    (tmp_path / view.records.LOG).write_text(text)
    tail = view._LogTail(SimpleNamespace(id="job-1", submitted=0))
    chart = tail.view()["loss"]
    assert "image/png" in view._saved_picture([], tail)
    return chart


def test_each_network_of_a_script_has_a_line_of_its_own(in_a_job, capsys, tmp_path, monkeypatch):
    one, other = Training(), Training()
    for run in (one, other, one):
        run.train(1, 3)
    chart = chart_of(capsys.readouterr().out, tmp_path, monkeypatch)
    steps = {line["name"]: line["step"] for line in chart["lines"]}
    assert steps == {"network 1": [3, 6, 10, 13], "network 2": [3, 6]}


@pytest.mark.parametrize("last", [0.1, 3e32])
def test_a_diverging_job_gets_a_logarithmic_axis(last, tmp_path, monkeypatch):
    text = f"epoch: 1 step: 1, loss is 5.0\nepoch: 1 step: 2, loss is {last}\n"
    assert chart_of(text, tmp_path, monkeypatch)["log"] == (last > 5)
