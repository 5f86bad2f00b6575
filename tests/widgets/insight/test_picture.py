"""The graph's layout, and what it says about its boxes."""

from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mslab as ms
from mslab import nn, ops
from mslab.debug.runs import Graph, GraphOp, Run
from mslab.debug.runs.graph_reader import plain_graph
from mslab.train.summary import graph_of
from mslab_widgets import show_graph
from mslab_widgets.insight import picture
from mslab_widgets.insight.boxes import gather, opening
from mslab_widgets.insight.layout import lay_out
from mslab_widgets.insight.picture import graph_view
from widgets.insight.samples import MARKUP, RECORDED, LeNet5, Residual, residual


def graph(net, *shape):
    return plain_graph(graph_of(net, ops.ones(shape)))


def laid_out(ops, everything=False):
    root = gather("net", ops)
    opened = {box.key for box in root.walk() if box.children} if everything else opening(root)
    return lay_out(root, opened, lambda box, is_open: (40, 40))


def frames(frame):
    yield frame
    for item in frame.items:
        if item.items:
            yield from frames(item)


def both(name, make, *shape):
    return [graph(make(), *shape).forward(), Run(RECORDED / name).graph().forward()]


def test_lenet_is_a_straight_chain():
    layer = ["Conv2d", "ReLU", "MaxPool2d"]
    for each in both("lenet", LeNet5, 4, 1, 32, 32):
        frame = max(frames(laid_out(each)), key=lambda frame: len(frame.items))
        items = [i for i in sorted(frame.items, key=lambda i: i.y) if i.box.ops[0].scope]
        kinds = [item.box.kind for item in items]
        assert kinds == [*layer, *layer, "Flatten", "Dense", "ReLU", "Dense", "ReLU", "Dense"]
        assert {x for link in frame.links for x, _ in link.points} == {items[0].x}


def test_a_residual_network_shows_its_skips():
    for each in both("residual", residual, 4, 5):
        blocks = [frame for frame in frames(laid_out(each)) if frame.box.kind == "Residual"]
        assert len(blocks) == 2
        for block in blocks:
            assert {item.x for item in block.items} == {0}
            (skip,) = (link for link in block.links if link.rows)
            assert (skip.start.box, skip.end.box.kind, len(skip.rows)) == (None, "Add", 4)
            assert abs(skip.lane) > 40


def test_a_deep_network_opens_one_block_of_each_class():
    stem = nn.SequentialCell(nn.Dense(5, 8), nn.ReLU())
    view = graph_view(graph(nn.SequentialCell(stem, *(Residual() for _ in range(12))), 4, 5), {})
    assert [view["about"][key]["title"] for key in view["open"]] == ["0", "1"]


@st.composite
def tangles(draw):
    """Any graph without a loop, whose ops lie in any cells."""
    ops = [GraphOp("0", "input")]
    for number in range(1, draw(st.integers(2, 14))):
        inputs = draw(st.lists(st.integers(0, number - 1).map(str), max_size=3, unique=True))
        scope = draw(st.lists(st.sampled_from(["a-A", "b-B"]), max_size=3))
        ops.append(GraphOp(str(number), draw(st.sampled_from("FG")), tuple(scope), inputs))
    return ops


@given(tangles(), st.booleans())
def test_data_flows_downwards_and_no_arrow_crosses_a_box(ops, everything):
    whole = laid_out(ops, everything)
    closed = [item for frame in frames(whole) for item in frame.items if not item.items]
    assert sorted(op.name for item in closed for op in item.box.ops) == sorted(o.name for o in ops)
    for frame in frames(whole):
        spans = [(i.x - i.left, i.x + i.right, i.y, i.y + i.height) for i in frame.items]
        for a, b in combinations(spans, 2):
            assert a[1] <= b[0] or b[1] <= a[0] or a[3] <= b[2] or b[3] <= a[2]
        for link in frame.links:
            for (ax, ay), (bx, by) in pairwise(link.points):
                assert ay <= by
                for left, right, top, bottom in spans:
                    assert by <= top or ay >= bottom or max(ax, bx) < left or min(ax, bx) > right


def test_a_box_tells_its_op_shapes_parameters_and_line():
    view = graph_view(graph(LeNet5(), 4, 1, 32, 32), {"find": "CONV2", "nth": 1})
    about = view["about"][view["match"]]
    sections = dict(about["sections"])
    assert (about["title"], sections["Op"]) == ("conv2", ["Conv2D"])
    assert sections["Takes"] + sections["Gives"] == [
        "(4, 6, 14, 14) float32",
        "(4, 16, 10, 10) float32",
    ]
    assert sections["Parameters: 2,400 numbers"] == ["conv2.weight (16, 6, 5, 5)"]
    assert "samples.py, line" in sections["Source"][0] and "self.conv2(x)" in sections["Source"][0]


def test_a_search_opens_the_cells_around_its_match():
    view = graph_view(graph(residual(), 4, 5), {"open": [], "find": "2.norm", "nth": 0})
    assert (view["matches"], view["about"][view["match"]]["title"]) == (1, "2.norm")
    assert [view["about"][key]["title"] for key in view["open"]] == ["2"]


@pytest.mark.parametrize("name", ["lenet", "residual", "branching"])
def test_a_real_training_graph_can_be_opened_whole(name):
    real = Run(RECORDED / name).graph()
    view = graph_view(real, {"training": True, "open": "all"})
    assert len(view["outline"]) == len(real.ops)


def test_names_stay_text():
    view = graph_view(Graph("net", [GraphOp("1", MARKUP), GraphOp("2", "\0F", inputs=["1"])]), {})
    assert MARKUP in ElementTree.fromstring(view["svg"]).itertext()


def test_too_many_boxes_are_refused(monkeypatch):
    monkeypatch.setattr(picture, "MOST_BOXES", 10)
    with pytest.raises(ValueError, match="Open fewer cells"):
        graph_view(graph(residual(), 4, 5), {"open": "all"})


@pytest.mark.parametrize("mode", [ms.GRAPH_MODE, ms.PYNATIVE_MODE])
def test_show_graph_prints_layers_outside_a_notebook(mode, capsys):
    ms.set_context(mode=mode)
    show_graph(LeNet5(), ops.ones((2, 1, 32, 32)))
    assert (
        " ".join(capsys.readouterr().out.splitlines()[2].split()) == "conv1 Conv2d (2, 6, 28, 28)"
    )
    show_graph(nn.Identity(), ops.ones(2))
    assert "output" in capsys.readouterr().out
    with pytest.raises(TypeError, match=r"as in show_graph\(net, x\)"):
        show_graph(LeNet5)
