"""The playgrounds about graph passes and sick networks, read back from what they draw."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import mslab as ms
from mslab import nn, ops
from mslab_widgets import play_passes
from mslab_widgets.playground import clinic, passes


def page(parts):
    return ElementTree.fromstring(f"<div>{''.join(parts)}</div>")


def words(node):
    return " ".join(node.itertext())


@pytest.fixture
def wasteful():
    @ms.jit
    def function(x):
        _unused = ops.exp(x)
        return ops.tanh(x) * ops.sqrt(ms.Tensor(4.0)) + ops.tanh(x)

    function(ops.ones(3))
    return function


@pytest.mark.parametrize(
    ("stage", "struck_out"),
    [
        ("traced", []),
        ("constant folding", ["Sqrt"]),
        ("common subexpressions", ["Tanh"]),
        ("dead code", ["Exp"]),
        ("buffer reuse", []),
    ],
)
def test_each_pass_strikes_out_its_own_kind_of_waste(wasteful, stage, struck_out):
    node = page(passes.draw_pass(ms.graph.stages(wasteful), stage))
    assert [each.text.split(" = ")[1].split("(")[0] for each in node.iter("del")] == struck_out
    assert "return ops.tanh(x)" in words(node)


def test_the_rows_of_a_training_step_are_those_of_each_graph():
    net = nn.SequentialCell(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten())
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
    ms.set_context(mode=ms.GRAPH_MODE)
    for _ in range(2):
        step(ops.randn(16, 1, 4, 4), ops.randn(16, 8))
    graphs = ms.graph.stages(step)
    before = graphs["traced"]
    for stage, graph in graphs.items():
        rows = passes.changes(before, graph)
        assert [row.node for row in rows if row.fate != "removed"] == list(graph.nodes)
        dots = page(passes.draw_pass(graphs, stage)).findall(".//circle")
        assert len(dots) == len(graph.nodes) + 2  # and one each for the inputs and the outputs
        before = graph


def test_a_cell_without_a_graph_is_refused():
    with pytest.raises(ValueError, match=r"(?i)graph"):
        play_passes(nn.ReLU())


@pytest.mark.parametrize(
    ("patient", "diagnosis"),
    [("A", "vanish"), ("B", "too high"), ("C", "not scaled"), ("D", "too low"), ("E", "vanish")],
)
def test_each_patient_is_sick_and_the_doctor_says_why(patient, diagnosis):
    node = page(clinic.draw_patient(**clinic.PATIENTS[f"Patient {patient}"]))
    assert "Still sick" in words(node)
    assert diagnosis in node.find("details/p").text.partition(". ")[0]


@pytest.mark.parametrize("patient", clinic.PATIENTS.values())
def test_the_text_the_chart_and_the_doctor_tell_one_story(patient):
    node, losses = page(clinic.draw_patient(**patient)), clinic.examine(**patient).losses
    text, opinion = words(node.find("p")), words(node.find("details"))
    told = re.search(r"The loss began.*(?= The network)", text)[0]
    assert told in opinion and f"began at {losses[0]:.3g}." in told
    if np.isfinite(losses).all():
        assert f"near {np.median(losses[-30:]):.3g}." in told and "NaN" not in told
    else:
        assert f"infinite at step {np.isfinite(losses).argmin() + 1}." in told
    assert set(re.findall(r"layer (\d+)", opinion)) <= set("12345678")
    assert "vanish" not in opinion or re.search("in layer 1 .* in layer 8 ", opinion)


def test_the_last_patient_needs_two_cures():
    half_cured = clinic.PATIENTS["Patient E"] | {"activation": "ReLU"}
    still = words(page(clinic.draw_patient(**half_cured)))
    assert "Still sick" in still and "The learning rate is too high" in still
    cured = words(page(clinic.draw_patient(**half_cured | {"rate": "0.01"})))
    assert "It learns" in cured and "No problems found" in cured


def test_a_sick_network_is_never_called_healthy():
    said = words(page(clinic.draw_patient("Sigmoid", "Normal(0.5)", "0 to 1", "0.01")))
    assert "Still sick" in said and "No problems found" not in said
