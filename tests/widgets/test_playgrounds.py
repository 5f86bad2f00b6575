"""The Python side of the playgrounds, read back from the markup that they draw."""

from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes

import mslab as ms
from mslab_widgets import play_convolution, play_slicing
from mslab_widgets.drawing import line_chart, say, tag
from mslab_widgets.playground import depth, filtering
from mslab_widgets.playground.controls import Grid, Playground, Slider, Text
from mslab_widgets.playground.filtering import draw_convolution
from mslab_widgets.playground.shapes import draw_broadcasting, draw_slicing

SHAPES = array_shapes(min_dims=0, max_dims=3, max_side=3)


def page(draw, **texts):
    playground = Playground(draw, {name: Text(name, text) for name, text in texts.items()}, {})
    return ElementTree.fromstring(playground.picture(playground.values()))


def words(node):
    return "".join(node.itertext())


def numbers(node, title, cells="td"):
    (figure,) = [each for each in node.iter("figure") if each[0].text.startswith(title)]
    return [float(cell.text) for cell in figure.iterfind(f".//{cells}")]


def test_text_stays_text():
    nasty = '"><script>alert(1)</script>'
    node = page(lambda text: tag("div", say(f"`{text}`"), text, title=text), text=nasty)
    assert node.find(".//script") is None
    assert words(node) == 2 * nasty and node[0].get("title") == nasty


def test_an_error_is_drawn_instead_of_raised():
    assert words(page(lambda text: 1 / len(text), text="")).startswith("ZeroDivisionError")


def test_controls_read_what_the_page_sends():
    assert repr(Slider("rate", 0.5, [0.5, 1.0]).read(1)) == "1.0"
    grid = Grid("kernel", [[0, 0]])
    assert grid.read([["0,5", " -2"], ["", 3]]).tolist() == [[0.5, -2], [0, 3]]
    for typed in ("-", "nan", "1e30"):
        with pytest.raises(ValueError, match="takes a number"):
            grid.read([[typed]])


def test_a_chart_draws_no_line_where_it_has_no_room_or_no_value():
    values = [0, 0.5, 1e9, 1e9, 0.5, np.nan, 0.5, 0.5, np.inf]
    chart = ElementTree.fromstring(line_chart({"y": values}, "x", [1, 9], {0: "0", 1: "1"}))
    lines = [each.get("d").split() for each in chart.findall("path[@stroke-width='2.2']")]
    heights = [[(192 - float(point.split(",")[1])) / 182 for point in line] for line in lines]
    assert heights == [[0, 0.5, 1], [1, 0.5], [0.5, 0.5]]
    assert len(chart.findall("path[@stroke-width='1.2']")) == 3  # an arrow for each one beyond


def test_outside_a_notebook_the_words_are_printed(capsys):
    play_slicing()
    assert "the result has shape (2, 2)" in capsys.readouterr().out


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SHAPES, SHAPES)
def test_broadcasting_agrees_with_numpy(a, b):
    node = page(draw_broadcasting, a=str(a), b=str(b))
    x, y = (np.arange(1, np.prod(shape) + 1).reshape(shape) for shape in (a, b))
    try:
        total = 10 * x + y
    except ValueError:
        assert "fails" in words(node) and node.findall(".//td[@class='mslab-marked']")
        return
    assert f"has shape {total.shape}" in words(node)
    assert numbers(node, "a + b") == total.ravel().tolist()
    assert numbers(node, "b ", "td[@style]") == y.ravel().tolist()  # the rest are copies


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("3x4", "shape (3, 4)"),
        ("[3 4]", "shape (3, 4)"),
        ("\uff08\uff13\uff0c\uff14\uff09", "shape (3, 4)"),
        ("(32, 3, 28, 4)", "too many numbers to draw"),
        ("(99999, 99999, 4)", "smaller shapes"),
        ("(-3, 4)", "whole numbers"),
        ("(2.5, 4)", "whole numbers"),
        ("(0, 4)", "whole numbers"),
    ],
)
def test_shapes_are_read_as_people_type_them(typed, said):
    assert said in words(page(draw_broadcasting, a=typed, b="4"))


@pytest.mark.parametrize(
    "index", ["0", "1, 2, 3", ":, 1:2", "..., -1", "0, ::-1, ::3", "None, 1", "[1, 1], 0", "5:"]
)
def test_slicing_agrees_with_numpy(index):
    wanted = eval(f"np.arange(24).reshape(2, 3, 4)[{index}]")
    for typed in (index, f" x[{index}]"):
        node = page(draw_slicing, index=typed)
        assert f"result has shape {wanted.shape}" in words(node)
        assert numbers(node, "result") == wanted.ravel().tolist()
        marked = {int(cell.text) for cell in node.findall(".//td[@class='mslab-marked']")}
        assert marked == set(wanted.ravel())


@pytest.mark.parametrize(
    "typed", ["", "x[0", "x[0][1]", "x[print(1)]", "x[2]", "0, 0, 0, 0", "::0"]
)
def test_a_bad_slice_gets_a_message_and_is_not_run(typed, capsys):
    assert page(draw_slicing, index=typed)[0].get("class") == "mslab-alarm"
    assert not capsys.readouterr().out


@pytest.mark.parametrize("pad_mode", ["valid", "same"])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("place", [(0, 0), (1, 2)])
def test_the_marked_window_makes_the_marked_output(pad_mode, stride, place):
    rng = np.random.default_rng(0)
    pixels, kernel = (rng.integers(-4, 9, size).astype(np.float32) for size in [(6, 7), (3, 3)])
    parts = draw_convolution(pixels, kernel, pad_mode, stride, *place)
    node = ElementTree.fromstring(tag("div", *parts))
    window = numbers(node, "image", "td[@class='mslab-marked']")
    assert window == numbers(node, "window")
    assert numbers(node, "output", "td[@class='mslab-marked']") == [window @ kernel.ravel()]


@pytest.mark.parametrize("shape", [(3, 3), (6, 7)])
@pytest.mark.parametrize("pad_mode", ["valid", "same"])
@pytest.mark.parametrize("stride", [1, 2])
def test_the_boxes_offer_the_cells_of_the_output_and_no_other(shape, pad_mode, stride, monkeypatch):
    made = []
    monkeypatch.setattr(filtering, "play", lambda *given, **c: made.append((given[0], c, {})))
    play_convolution(np.ones(shape))
    playground = Playground(*made[0])
    assert "row" in words(
        ElementTree.fromstring(playground.fit(playground.values())["picture"])[-1]
    )
    wanted = {"pad_mode": pad_mode, "stride": stride, "down": 9, "across": 9}
    fitted = playground.fit(playground.values() | wanted)
    rows, columns = fitted["counts"].values()
    said = words(ElementTree.fromstring(playground.picture(fitted["values"])))
    assert (fitted["values"]["down"], fitted["values"]["across"]) == (rows - 1, columns - 1)
    assert f"output ({rows}, {columns})" in said
    assert f"row {rows - 1}, column {columns - 1}." in said


def test_a_large_image_is_refused():
    with pytest.raises(ValueError, match="Take a slice"):
        play_convolution(np.zeros((28, 28)))


def test_depth_agrees_with_a_backward_pass_in_numpy():
    layers, x, arriving = depth._network("Normal(0.3)")
    weights, outputs = [layer.weight.asnumpy() for layer in layers[:3]], [x.asnumpy()]
    for weight in weights:
        outputs.append(np.tanh(outputs[-1] @ weight.T))
    gradient, gradients, of_weights = arriving.asnumpy(), [], []
    for n in (2, 1, 0):
        inner = gradient * (1 - outputs[n + 1] ** 2)
        gradients.insert(0, gradient)
        of_weights.insert(0, inner.T @ outputs[n])
        gradient = inner @ weights[n]
    sizes = [
        [np.sqrt(np.mean(a**2)) for a in each] for each in (outputs[1:], gradients, of_weights)
    ]
    np.testing.assert_allclose(depth.measure("Normal(0.3)", "Tanh", 3), sizes, rtol=1e-3)


@pytest.mark.parametrize(
    ("init", "activation", "said"),
    [
        ('"normal"', "ReLU", ["vanish", "vanish"]),
        ("Normal(0.3)", "ReLU", ["explode", "explode"]),
        ('"he_normal"', "ReLU", []),
        ('"xavier_uniform"', "Tanh", []),
        ('"he_normal"', "Sigmoid", ["vanish"]),
        ('"zeros"', "ReLU", ["all 0", "all 0", "copies"]),
        ('"ones"', "ReLU", ["too large", "", "copies"]),
    ],
)
def test_what_twenty_layers_do(init, activation, said):
    ms.set_seed(0)
    depth._network.cache_clear()
    node = ElementTree.fromstring(tag("div", *depth.draw_depth(init, activation, 20)))
    alarms = [words(each) for each in node.findall("p[@class='mslab-alarm']")]
    assert all(word in alarm for word, alarm in zip(said, alarms, strict=True))
