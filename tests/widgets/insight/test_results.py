"""The table and the curves say what the training did, however it was split up, ended or resumed."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn
from mslab.debug.runs import Run, Runs
from mslab.train import LambdaCallback, LossMonitor, SummaryCollector, SummaryRecord
from mslab_widgets.insight import saved_picture
from mslab_widgets.insight.site import Site
from train.summary.parts import Net, batches, model_of
from widgets.insight.samples import event, write

RELEASED = Path(__file__).parent / "released"


def after_each_step(function):
    return LambdaCallback(on_train_step_end=function)


def chart(folder, tag, **wish):
    reply = Site(folder).answer({"wish": {"tag": tag} | wish})
    return reply["data"]["charts"][0]


@pytest.mark.parametrize("last", [13, 20, 24])
def test_a_run_ends_with_its_last_loss(last, tmp_path):
    losses = []

    def keep(run):
        losses.append(float(run.original_args().net_outputs))
        if len(losses) == last:
            run.request_stop()

    model_of(Net()).train(2, batches(), [SummaryCollector(tmp_path), after_each_step(keep)])
    run = Run(tmp_path)
    assert (run.last_step, run.scalars().step[-1]) == (last, last)
    assert run.results == pytest.approx({"loss": losses[-1]})


def test_the_step_at_which_loss_monitor_gives_up_is_shown(tmp_path):
    net = Net()

    def spoil(run):
        if run.original_args().cur_step_num == 4:
            net.head[1].bias.set_data(Tensor(np.full(3, np.nan, np.float32)))

    callbacks = [LossMonitor(0), SummaryCollector(tmp_path), after_each_step(spoil)]
    with pytest.raises(ValueError, match="step: 5 the loss is nan"):
        model_of(net).train(1, batches(), callbacks)
    run = Run(tmp_path)
    assert run.scalars().step.tolist() == [1, 5] and np.isnan(run.results["loss"])


def test_a_resumed_run_lists_the_rate_at_which_it_began(tmp_path):
    def model():
        return model_of(Net(), nn.ExponentialDecayLR(0.1, 0.5, 12, is_stair=True))

    first, custom = model(), {"note": "kept"}
    first.train(2, batches(), SummaryCollector(tmp_path / "a", custom_lineage_data=custom))
    ms.save_checkpoint(first.train_network, saved := str(tmp_path / "saved.ckpt"))
    for name in "ab":
        ms.load_checkpoint(saved, net=(resumed := model()).train_network)
        resumed.train(3, batches(), SummaryCollector(tmp_path / name), initial_epoch=2)
        run = Run(tmp_path / name)
        assert run.scalars("learning_rate/auto").value[-1] == pytest.approx(0.025)
        assert [run.hyperparameters[key] for key in ("learning_rate", "epochs")] == [0.1, 3]
    assert Run(tmp_path / "a").hyperparameters["note"] == "kept"
    model_of(Net(), 0.01).train(4, batches(), SummaryCollector(tmp_path / "a"), initial_epoch=3)
    assert Run(tmp_path / "a").hyperparameters["learning_rate"] == 0.1


def test_a_new_collector_each_time_makes_one_run(tmp_path):
    model = model_of(Net())
    for _ in range(2):
        model.eval(batches(8), SummaryCollector(tmp_path))
        model.train(1, batches(), SummaryCollector(tmp_path))
    model.eval(batches(8), SummaryCollector(tmp_path))
    run = Run(tmp_path)
    assert (run.scalars().step.tolist(), run.problems) == ([1, 10, 12, 13, 20, 24], [])
    assert run.scalars("accuracy/eval").step.tolist() == [0, 12, 24]
    assert run.hyperparameters["epochs"] == 2

    model_of(Net()).train(1, batches(), SummaryCollector(tmp_path))
    assert list(Run(tmp_path).results) == ["loss"]  # no accuracy of the network before


def test_a_model_that_was_trained_with_no_collector(tmp_path):
    (model := model_of(Net())).train(2, batches())
    model.eval(batches(8), SummaryCollector(tmp_path))
    assert chart(tmp_path, "accuracy/eval")["lines"][0]["step"].tolist() == [24]


def test_a_script_that_only_evaluates(tmp_path):
    model_of(Net()).fit(2, batches(), batches(8), callbacks=SummaryCollector(tmp_path / "run"))
    loaded = ms.Model(Net(), nn.CrossEntropyLoss(), metrics={"accuracy"})
    for name in ("run", "alone"):
        accuracy = loaded.eval(batches(), SummaryCollector(tmp_path / name))["accuracy"]
        assert Run(tmp_path / name).results["accuracy"] == pytest.approx(accuracy)
    drawn = chart(tmp_path, "accuracy/eval")
    assert [(each["name"], each["step"].tolist()) for each in drawn["lines"]] == [("run", [12, 24])]
    assert drawn["unplaced"]


def test_files_of_version_one():
    """24 steps, 12 more from a checkpoint, and an evaluation by a collector of its own."""
    run = Run(RELEASED)
    assert run.scalars().step.tolist() == [1, 10, 20, 25, 30]
    assert (run.last_step, run.scalars("accuracy/eval").step.tolist()) == (36, [36])
    assert run.results["loss"] == pytest.approx(0.794172)  # as History had it
    assert (run.hyperparameters["learning_rate"], run.problems) == (0.1, [])


def test_two_results_never_share_a_column(tmp_path):
    write(tmp_path, [event(1, loss=1, **{"accuracy": 0.75, "accuracy/eval": 0.5})])
    assert Run(tmp_path).results == {"loss": 1, "accuracy": 0.75, "accuracy/eval": 0.5}


def test_the_lines_of_a_chart_are_smoothed_alike(tmp_path):
    for name, steps in {"long": range(1, 101), "short": range(1, 6), "rare": (1, 51, 101)}.items():
        rate = {"learning_rate/auto": 0.5}
        rows = [event(n, loss=n % 4, **(rate if n < 50 else dict.fromkeys(rate, 0))) for n in steps]
        write(tmp_path / name, rows)
    drawn = chart(tmp_path, "loss/auto")
    lines = {each["name"]: each["smooth"] for each in drawn["lines"]}
    assert drawn["smoothed"] and lines["short"].tolist() == lines["long"][:5].tolist() != [1, 2, 3]
    assert lines["rare"] == pytest.approx([1, 3, 1])  # as much is forgotten in 50 steps
    write(tmp_path / "tenth", [event(n, loss=n) for n in range(10, 300, 10)])
    second = {each["name"]: each["smooth"][1] for each in chart(tmp_path, "loss/auto")["lines"]}
    assert second["tenth"] == pytest.approx((0.6 * 10 + 20) / 1.6)
    assert second["long"] == pytest.approx((0.6**0.1 + 2) / (0.6**0.1 + 1))
    rates = chart(tmp_path, "learning_rate/auto")
    assert {value for each in rates["lines"] for value in each["smooth"]} == {0, 0.5}
    for name in ("long", "tenth"):
        shutil.rmtree(tmp_path / name)
    assert not chart(tmp_path, "loss/auto")["smoothed"]


def test_a_long_line_that_is_not_smoothed_has_only_real_points(tmp_path):
    values = np.random.default_rng(0).random(5003, np.float32)
    values[[1234, 4321, 3000]] = 9, -9, np.nan
    write(tmp_path, [event(step, loss=value) for step, value in enumerate(values)])
    (line,) = chart(tmp_path, "loss/auto", smoothing=0)["lines"]
    np.testing.assert_array_equal(line["smooth"], values[line["step"]])
    assert {0, 1234, 3000, 4321, 5002} <= {*line["step"]} and len(line["step"]) < 1300


def test_a_sweeps_lines_are_named_by_what_differs(tmp_path):
    for rate in (1, 2):
        write(tmp_path / f"lr={rate},optimizer=momentum,batch=32/summary", [event(1, loss=1)])
    assert {each["name"] for each in chart(tmp_path, "loss/auto")["lines"]} == {"lr=1", "lr=2"}


def test_steps_that_begin_again_in_each_epoch_are_pointed_out(tmp_path):
    write(tmp_path, [event(step, loss=epoch) for epoch in (1, 2) for step in (1, 2, 3)])
    (problem,) = Run(tmp_path).problems
    assert "later values hide earlier ones" in problem


@pytest.mark.parametrize("values", [[2**24 + 1, -(2**62) - 1], [0.1, 1e300]])
def test_a_tensor_comes_back_exactly(values, tmp_path):
    with SummaryRecord(tmp_path) as record:
        record.add_value("tensor", "x", Tensor(np.array(values)))
        record.record(1)
    assert Run(tmp_path).tensor("x").tolist() == values


@pytest.mark.skipif(os.name == "nt", reason="links need special rights")
def test_linked_runs_are_named(tmp_path):
    write(tmp_path / "elsewhere" / "run", [event(1, loss=1)])
    (base := tmp_path / "base").mkdir()
    (base / "linked").symlink_to(tmp_path / "elsewhere")
    (base / "data").symlink_to(Path(np.__file__).parent)
    (problem,) = Runs(base).problems
    assert problem.startswith(f"{base / 'linked'} is a link")


@pytest.mark.skipif(os.name == "nt", reason="a file has the rights of its folder there")
def test_other_users_can_read_nothing_of_a_run(tmp_path):
    with ms.Profiler(output_path=tmp_path):
        model_of(Net()).train(1, batches(4), SummaryCollector(tmp_path))
    assert [path.stat().st_mode & 0o077 for path in tmp_path.iterdir()] == [0, 0, 0]


def test_an_evaluation_before_the_end_is_listed_with_its_step(tmp_path):
    early = [event(20, loss=1, **{"accuracy/eval": 0.5}), event(100, loss=0.5, **{"f1/eval": 1})]
    write(tmp_path, early)
    assert Run(tmp_path).earlier_results == {"accuracy": 20}
    words = saved_picture.words(Site(tmp_path).answer({}))
    assert "0.5 at step 20" in words and words.count("at step") == 1


def test_a_nan_is_put_down_to_its_run(tmp_path):
    for name, loss in {"healthy": 1, "wild": np.nan}.items():
        (tmp_path / name).mkdir()
        write(tmp_path / name, [event(1, loss=2), event(2, loss=loss)])
    (found,) = Site(tmp_path).answer({})["data"]["charts"]
    assert found["warning"] == "NaN or infinite in: wild"
    picture = saved_picture.curves(found)
    assert ">wild (with NaN or infinity)<" in picture and ">healthy<" in picture
