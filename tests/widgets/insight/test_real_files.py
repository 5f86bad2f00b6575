"""Files that real MindSpore 2.10 wrote, against what its training saw. record.py makes both."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from mslab import ops
from mslab.debug.runs import Run, Runs
from mslab.debug.runs.graph_reader import plain_graph
from mslab.train.summary import graph_of
from widgets.insight.samples import RECORDED, LeNet5, residual

EXPECTED = json.loads((RECORDED / "expected.json").read_text())


def test_every_run_is_found_and_sound():
    found = {name: run.problems for name, run in Runs(RECORDED).items()}
    assert found == {"branching": [], "by_hand": [], "lenet": [], "residual": []}


@pytest.mark.parametrize("name", ["lenet", "residual"])
def test_losses_and_results(name):
    run, seen = Run(RECORDED / name), EXPECTED[name]
    assert run.scalars().step.tolist() == [1, 2, 3, 4]
    assert run.scalars().value.tolist() == seen["loss"]
    assert run.results == pytest.approx({"loss": seen["loss"][-1], "accuracy": seen["accuracy"]})


def test_hyperparameters():
    assert Run(RECORDED / "lenet").hyperparameters == {
        "network": "LeNet5",
        "optimizer": "Momentum",
        "learning_rate": 0.01,
        "batch_size": 4,
        "epochs": 2,
        "steps_per_epoch": 2,
        "loss_function": "SoftmaxCrossEntropyWithLogits",
        "note": "first try",
        "width": 8,
        "decay": 0.25,
    }


def test_histogram_and_image():
    run, weights = Run(RECORDED / "lenet"), EXPECTED["lenet"]["weights"]
    buckets = run.histogram("conv1.weight/auto")
    assert buckets.counts.sum() == weights["size"]
    assert buckets.edges[[0, -1]] == pytest.approx([weights["min"], weights["max"]])
    assert buckets.rms == pytest.approx(weights["rms"], rel=0.02)
    picture = np.array(Image.open(io.BytesIO(run.image("input_data/auto", 1))).convert("L"))
    first = np.random.default_rng(0).random((8, 1, 32, 32), np.float32)[0, 0, ::8, ::8]
    assert np.corrcoef(picture[:32:8, :32:8].ravel(), first.ravel())[0, 1] > 0.999


def test_values_added_by_hand():
    run, steps = Run(RECORDED / "by_hand"), np.arange(100, 160)
    np.testing.assert_array_equal(run.scalars("half")[:2], [steps, steps / 2])
    np.testing.assert_array_equal(run.scalars("损失").value, np.where(steps == 130, np.nan, -steps))
    assert run.tensor("table").tolist() == [[0, 1, 2], [3, 4, 5]]
    odd = run.histogram("odd")
    assert (odd.counts.sum(), odd.nan, odd.inf) == (3, 1, 2)
    assert run.histogram("zeros").rms == 0


def structure(graph):
    """What each op of the network does, and which of them feed it."""
    kept = [op for op in graph.forward() if op.op != "output" and op.name != "inputs1"]
    kept = [op for op in kept if "CrossEntropy" not in op.op]
    number = {op.name: n for n, op in enumerate(kept)}
    kinds = [op.op.replace("Flatten", "Reshape").removesuffix("Infer") for op in kept]
    return kinds, [(op.shapes, op.parameters, [number[n] for n in op.inputs]) for op in kept]


@pytest.mark.parametrize(
    ("name", "make", "shape"), [("lenet", LeNet5, (4, 1, 32, 32)), ("residual", residual, (4, 5))]
)
def test_the_graph_is_that_of_the_same_network_in_mslab(name, make, shape):
    theirs, ours = Run(RECORDED / name).graph(), plain_graph(graph_of(make(), ops.ones(shape)))
    assert theirs.name == ours.name
    assert structure(theirs) == structure(ours)


def test_each_addition_lies_in_its_own_block():
    additions = [op for op in Run(RECORDED / "residual").graph().ops if op.op == "Add"]
    assert [op.scope[-1] for op in additions] == ["1-Residual", "2-Residual"]


def test_ops_outside_layers_and_a_branch():
    forward = Run(RECORDED / "branching").graph().forward()
    for kind in ("Tanh", "Add"):
        assert [op.scope[-1] for op in forward if op.op == kind] == ["one-Bare", "two-Bare"]
    by_name, op, way = {op.name: op for op in forward}, forward[-1], []
    while op.inputs:
        way.append((op := by_name[op.inputs[0]]).op)
    assert (way[3:6], way[-1]) == (["Call", "Switch", "Greater"], "input")


def test_the_backward_pass_and_the_optimizer_are_kept_apart():
    graph = Run(RECORDED / "lenet").graph()
    kinds = [op.op for op in graph.ops if op.training]
    assert (kinds.count("ApplyMomentum"), kinds.count("Conv2DBackpropFilter")) == (8, 2)
    assert not {"Load", "Depend", "UpdateState", "MakeTuple"} & {op.op for op in graph.ops}
    assert graph.forward()[2].settings["kernel_size"] == "(5, 5)"
