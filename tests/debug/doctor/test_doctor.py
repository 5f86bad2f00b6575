"""The doctor changes nothing, keeps little, survives its own faults, and its trials are true."""

import json
import re
import subprocess
import sys
import threading
from collections import OrderedDict

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn, ops
from mslab._base.source import Line
from mslab.dataset import NumpySlicesDataset
from mslab.debug import Doctor, TrainingRecorder, record, unwatched
from mslab.debug.doctor import origins, replica, samples, watcher, wiring
from mslab.debug.doctor.findings import TOPICS
from mslab.dispatch import Op
from mslab.graph.plan import Plan
from mslab.initializer import Normal
from mslab.listeners import active
from mslab.train import LambdaCallback
from mslab_course.masters import MASTERS
from mslab_course.topics import CHAPTERS

MODES = pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
X = np.random.default_rng(0).normal(size=(650, 8)).astype(np.float32)
Y = X[:, :3].argmax(1).astype(np.int32)


def model_of(*layers, rate=0.05, **start):
    first, last = nn.Dense(8, 16, **start), nn.Dense(16, 3, **start)
    net = nn.SequentialCell(first, nn.ReLU(), *layers, last)
    optimizer = nn.Momentum(net.trainable_params(), rate, 0.9)
    return ms.Model(net, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})


def data(drop_remainder=False):
    return NumpySlicesDataset((X, Y)).batch(32, drop_remainder)


def state(model):
    return [each.asnumpy().tobytes() for each in model.train_network.get_parameters()]


@MODES
@pytest.mark.parametrize("rate", [0.05, 50.0])
def test_training_gives_the_same_bits_with_it_and_without(mode, rate):
    ms.set_context(mode=mode)

    def result(doctor):
        ms.set_seed(5)
        model, batches = model_of(nn.BatchNorm1d(16), nn.Dropout(p=0.3), rate=rate), data()
        look = LambdaCallback(on_train_epoch_end=lambda _: doctor.examine())
        model.train(2, batches, [doctor, look] if doctor else [])
        model.train(1, batches)  # the trials have left no trace in what follows
        return state(model), ops.randn(3).tolist(), np.random.rand()

    doctor = Doctor()
    assert result(doctor) == result(None)
    assert [each.kind for each in doctor.findings] == (["rate_too_high"] if rate > 1 else [])


@MODES
def test_the_copy_without_the_fix_repeats_the_real_run(mode, monkeypatch):
    monkeypatch.setattr(samples, "split", lambda program, batches, by_row: (batches, []))
    ms.set_context(mode=mode)
    model, doctor, losses = model_of(weight_init=0.1, bias_init="zeros"), Doctor(False), []
    note = LambdaCallback(
        on_train_step_end=lambda run: losses.append(run.original_args().net_outputs)
    )
    model.train(3, data(drop_remainder=True), [doctor, note])
    before = state(model)
    trial = doctor.try_fix()
    np.testing.assert_allclose(trial.before[:60], [each.item() for each in losses], rtol=1e-3)
    assert (
        trial.steps == 200 and trial.helped and trial.accuracy_after > 0.9 > trial.accuracy_before
    )
    assert state(model) == before


def test_a_fix_that_does_not_help_is_withdrawn(capsys):
    net, targets = nn.Dense(8, 1), np.roll(X[:, 0], 1)  # nothing can learn these, in any shape
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.01))
    model.train(2, NumpySlicesDataset((X, targets)).batch(32), doctor := Doctor())
    assert doctor.findings[0].kind == "loss_broadcasts" and doctor.findings[0].withdrawn
    assert "did not help, so it is withdrawn" in " ".join(capsys.readouterr().out.split())
    assert "still open" in doctor.report.verdict


def test_a_trial_promises_no_more_than_the_fix_gives():
    """The run breaks at once, and a copy could learn its first few batches by heart."""
    noisy = np.where(np.arange(len(Y)) % 2, Y, np.roll(Y, 1))
    model_of(rate=1e6).train(1, NumpySlicesDataset((X, noisy)).batch(32), doctor := Doctor(False))
    trial = doctor.try_fix()
    assert trial.unseen and trial.helped and 0.5 < trial.accuracy_after < 0.75


def test_a_rate_that_was_typed_in_is_not_blamed_on_the_source():
    recorder = TrainingRecorder(doctor=True)
    type_in = recorder.set_rate  # as the page calls it, from no line of the learner's
    steer = LambdaCallback(on_train_epoch_end=lambda _: type_in(50))
    model_of().train(3, data(), [recorder, steer])
    found = recorder.history.report.findings[0]
    assert found.kind == "rate_too_high" and found.line is None
    assert found.numbers["rate"] == 50 and found.numbers["better_rate"] == pytest.approx(0.05)


def test_copies_train_as_graphs_and_only_once(monkeypatch):
    copies, make = [], replica.Replica
    monkeypatch.setattr(replica, "Replica", lambda *x: copies.append(make(*x)) or copies[-1])
    model_of(rate=1e-6).train(1, data(), doctor := Doctor(False))
    assert doctor.examine().findings and all(each.graph for each in copies)
    copies.clear()
    assert doctor.examine().findings and not copies


def test_untrained_parameters_stay_a_finding_if_the_copy_does_no_better():
    net = nn.SequentialCell(nn.Dense(8, 16), nn.ReLU(), nn.Dense(16, 3))
    model = ms.Model(net, nn.CrossEntropyLoss(), nn.Momentum(net[0].trainable_params(), 2.0, 0.9))
    model.train(2, data(), doctor := Doctor())
    found = doctor.findings[0]
    assert found.kind == "parameters_not_optimized" and not found.trial.helped
    assert not found.withdrawn and "withdrawn" not in str(found)


def test_a_resumed_run_is_not_measured_against_its_own_good_start():
    model = model_of()
    model.train(8, data())
    model.train_network.optimizer.learning_rate.set_data(1e-4)
    model.train(25, NumpySlicesDataset((X, Y)).batch(len(X)), doctor := Doctor())
    assert str(doctor.report) == "Doctor: no problems found"


def test_overfitting_shows_in_the_accuracy_while_the_validation_loss_still_falls():
    x = np.random.default_rng(0).normal(size=(800, 200)).astype(np.float32)
    y = x[:, :6].argmax(1).astype(np.int32)
    seen, unseen = (NumpySlicesDataset((x[s], y[s])).batch(32) for s in np.s_[:480, 480:])
    net = nn.Dense(200, 6)
    optimizer = nn.Momentum(net.trainable_params(), 0.03, 0.9)
    model = ms.Model(net, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})
    model.fit(5, seen, unseen, callbacks=[doctor := Doctor()])
    assert [each.kind for each in doctor.findings] == ["overfitting"]


@pytest.mark.parametrize(
    ("call", "other_cell", "line"),
    [
        ("make()", "", 1),
        ("make()", "def make(rate=5): ...\nmake()", 1),
        ("make()", "make(1.0)", 2),
        ("make(0.1)", "make(1.0)", 2),
        ("make(**settings)", "", 2),
        ("make(), map(make, rates)", "", 2),
    ],
)
def test_a_value_that_another_call_may_have_replaced_is_not_blamed(
    call, other_cell, line, monkeypatch
):
    cells = {"cell1": f"def make(rate=0.01):\n    SGD(weights, rate)\n{call}", "cell2": other_cell}
    for name, text in cells.items():
        monkeypatch.setitem(origins.linecache.cache, name, (0, None, text.splitlines(True), name))
    monkeypatch.setattr(origins.reading, "cell_name", lambda file: file if file in cells else None)
    assert origins.setting(Line("cell1", 2), "SGD", "learning_rate", 1)[0].number == line


def test_a_slow_start_is_no_finding_even_thousands_of_steps_before_it_ends():
    model = model_of(nn.Dense(16, 16, Normal(0.01), "zeros", activation="relu"), rate=0.001,
                     weight_init=Normal(0.01), bias_init="zeros")  # fmt: skip
    ms.set_context(mode=ms.GRAPH_MODE)
    model.train(2, data(), doctor := Doctor(False))
    assert model.eval(data())["accuracy"] < 0.5
    assert not doctor.findings and "slow start" in doctor.report.notes[0]
    more = int(re.search(r"within ([\d,]+) more", doctor.report.notes[0])[1].replace(",", ""))
    assert more > 4000
    model.train(more * 2 // len(data()), data())
    assert model.eval(data())["accuracy"] > 0.6


def test_a_run_that_ends_before_its_optimizer_gets_going_is_only_short():
    net = nn.SequentialCell(nn.Dense(8, 16), nn.Tanh(), nn.Dense(16, 3))
    optimizer = nn.RMSProp(net.trainable_params(), 0.004)
    model = ms.Model(net, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})
    model.train(2, data(), doctor := Doctor(False))
    assert not doctor.findings and "only short" in doctor.report.notes[0]
    model.train(8, data())
    assert model.eval(data())["accuracy"] > 0.9


def test_the_fix_for_a_nan_is_the_remedy_of_its_op():
    root = Op("MyRoot", np.sqrt, lambda g, y, x: g / (2 * y), remedy="Take abs(x) first.")

    class Root(nn.Cell):
        def construct(self, x):
            return root(x)

    net = nn.SequentialCell(nn.Dense(8, 3), Root())
    model = ms.Model(net, nn.CrossEntropyLoss(), nn.SGD(net.trainable_params()))
    model.train(1, data(), doctor := Doctor(False))
    found = doctor.findings[0]
    assert found.title.endswith("comes from MyRoot") and found.fix == "Take abs(x) first."


def test_each_lesson_is_a_chapter_of_the_course():
    assert {*TOPICS.values()} == {*CHAPTERS}
    for number, title in CHAPTERS.values():
        (path,) = MASTERS.glob(f"{number:02}-*.ipynb")
        assert f'"# {number}. {title}' in path.read_text(encoding="utf-8")


def test_symptoms_fold_under_their_cause_and_all_is_plain_data():
    model_of(weight_init="zeros", bias_init="zeros").train(2, data(), doctor := Doctor(False))
    doctor.try_fix()
    (found,) = json.loads(json.dumps(doctor.report.to_dict(), allow_nan=False))["findings"]
    assert (found["kind"], found["lesson"]) == ("symmetric_start", "Chapter 2, Initializers")
    assert [each["kind"] for each in found["symptoms"]] == ["dead_units", "constant_output"]
    assert found["line"]["file"] == __file__ and len(found["trial"]["after"]) == 200


def test_a_renamed_layer_is_found_until_it_is_loaded():
    saved, net = (nn.SequentialCell(OrderedDict({name: nn.Dense(8, 3)})) for name in ("a", "b"))
    model = ms.Model(net, nn.CrossEntropyLoss(), metrics={"accuracy"})
    ms.load_param_into_net(net, saved.parameters_dict())
    model.eval(data(), doctor := Doctor(False))
    assert "b.weight is probably a.weight" in doctor.findings[0].fix
    with pytest.raises(ValueError, match="cannot apply this fix"):
        doctor.try_fix()
    ms.load_param_into_net(net, {"b" + k[1:]: v for k, v in saved.parameters_dict().items()})
    model.eval(data(), doctor)
    assert not doctor.findings


def test_a_graph_from_before_is_watched_and_stays_a_graph():
    net = model_of().predict_network
    optimizer = nn.SGD(net.trainable_params(), 1e-6)
    gradient = ms.value_and_grad(
        lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters
    )
    step = ms.jit(lambda x, y: optimizer(gradient(x, y)[1]))
    for batch in data(True):
        step(*batch)
    with Doctor(False) as doctor:
        for batch in data(True).repeat(2):
            step(*batch)
    assert doctor.findings[0].kind == "rate_too_low"
    assert ms.graph.stages(step)


def test_a_graph_runs_whole_under_it_and_under_the_dashboard(monkeypatch):
    monkeypatch.delattr(Plan, "_node_by_node")
    ms.set_context(mode=ms.GRAPH_MODE)
    model, recorder = model_of(rate=1e-6), TrainingRecorder(doctor=True)
    model.train(2, data(True), [doctor := Doctor(False), recorder])
    (version,) = model.train_network._mslab_compiled.versions
    assert "plan" in vars(version) and not version.trace.obstacle
    assert doctor.findings[0].kind == recorder.history.report.findings[0].kind == "rate_too_low"


def test_a_call_that_raised_does_not_hide_the_later_ones():
    model = model_of(nn.Dropout(p=0.5))
    with Doctor(False) as doctor:
        model.train(2, data())
        with pytest.raises(ValueError):
            model.predict_network(Tensor(X[:, :5]))
        model.predict_network.set_train()(Tensor(X))
    assert [each.kind for each in doctor.findings] == ["training_mode_on"]


def test_memory_is_bounded_and_the_batches_span_the_run(monkeypatch):
    monkeypatch.setattr(watcher, "BATCH_BYTES", 8 * 32 * 36)
    monkeypatch.setattr(watcher, "SNAPSHOTS", 3)
    order = np.argsort(Y)
    batches = NumpySlicesDataset((X[order], Y[order]), shuffle=False).batch(32)
    model_of().train(1, batches.repeat(1), doctor := Doctor(False))
    (run,) = doctor._watcher.runs
    assert 4 <= len(run.batches) <= 8 and len(run.snapshots) <= 3
    assert {int(y[0]) for _, y in run.batches} == {0, 1, 2}


def test_it_leaves_the_framework_as_it_was_even_after_an_error(capsys):
    before = dict(vars(nn.Cell))
    with pytest.raises(ZeroDivisionError), Doctor(), Doctor():
        model_of().train(1, data())
        assert dict(vars(nn.Cell)) == before
        raise ZeroDivisionError
    assert dict(vars(nn.Cell)) == before and active.get() == ()
    assert capsys.readouterr().out == ""


def test_its_own_faults_are_notes(monkeypatch):
    def fail(*_):
        raise OSError("out of order")

    monkeypatch.setattr(watcher.Watcher, "called", fail)
    monkeypatch.setattr(wiring, "_trainable", fail)
    with Doctor(False) as doctor:
        model = model_of()
        model.train(2, data())
        assert model.eval(data())["accuracy"] > 0.8
    notes = " ".join(doctor.report.notes)
    assert "Could not check for made anew" in notes and "lost track" in notes


def test_the_stepper_other_threads_and_unwatched_blocks_are_not_heard():
    model = model_of(nn.Dropout(p=0.5))
    with Doctor(False) as doctor:
        record(model.predict_network.set_train(), Tensor(X[:4]))
        thread = threading.Thread(target=model.train, args=(1, data()))
        thread.start()
        thread.join()
        with unwatched():
            model.train(1, data())
    assert not doctor.findings and "No training step was seen" in doctor.report.notes[0]


def test_a_new_training_gets_a_new_report():
    doctor = Doctor(False)
    model_of(rate=100.0).train(1, data(), doctor)
    assert doctor.findings
    model_of().train(2, data(), doctor)
    assert not doctor.findings
    with pytest.raises(TypeError, match="finds the network by itself"):
        Doctor(model_of())


SCRIPT = """
import numpy as np
from mindspore import Tensor, nn, value_and_grad

x = np.linspace(-1, 1, 40, dtype=np.float32)
y = 2 * x
net, loss = nn.Dense(1, 1), nn.MSELoss()
optimizer = nn.SGD(net.trainable_params(), 0.2)
gradient = value_and_grad(lambda x, y: loss(net(x), y), None, optimizer.parameters)

def step(inputs, targets):
    optimizer(gradient(inputs, targets)[1])

for _ in range(50):
    step(Tensor(x[:, None]), Tensor(y))
raise SystemExit(3)
"""


@pytest.mark.once
def test_mslab_run_prints_the_finding_and_both_figures(tmp_path):
    (tmp_path / "line.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "mslab", "run", "--doctor", "line.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert "1. The loss broadcasts by accident\n   line.py:6:  y = 2 * x\n" in done.stdout
    assert "loss 1.4 without the fix" in done.stdout and "The fix helped" in done.stdout
    assert "   Lesson: Chapter 1, Tensors\n" in done.stdout
