"""The playgrounds of the first chapters under a learner's hand, in real JupyterLab."""

import math

from browser.conftest import expect

# Answers with the label of the most similar real digit.
NEAREST = """
import mslab_datasets
from mslab.dataset import MnistDataset
data = MnistDataset(mslab_datasets.mnist() / "test", shuffle=False).batch(1000)
images, labels = next(data.create_tuple_iterator(output_numpy=True))
def nearest(image):
    return np.eye(10)[labels[((images - image.astype(int)) ** 2).sum(axis=(1, 2, 3)).argmin()]]
"""
POINT = """
from mslab_widgets.playground import Point
spot = Point("spot", (1, 0), reach=2)
def draw(at):
    return [spot.plane(at, "A plane"), say(f"Python got {at[0]:.1f} and {at[1]:.1f}.")]
play(draw, {"Corner": {"at": [-2, -2]}}, at=spot)
"""
CELLS = [
    "import numpy as np\nfrom mslab_widgets import *\nplay_broadcasting()",
    "play_slicing()",
    "play_convolution(np.arange(36).reshape(6, 6))",
    "play_initializers()",
    "from mslab_widgets.drawing import say\nfrom mslab_widgets.playground import Slider, play\n"
    "play(lambda n: say(f'frame {n}'), n=Slider('n', 0, range(4), playable=True))",
    "play_optimizers()",
    "play_boundary()",
    "play_pipeline()",
    NEAREST + "play_drawing(nearest)",
    POINT,
]


def draw(pad, points):
    """One stroke of the mouse through points that are given as shares of the pad's side."""
    pad.scroll_into_view_if_needed()
    box, mouse = pad.bounding_box(), pad.page.mouse
    for n, (x, y) in enumerate(points):
        mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if n == 0:
            mouse.down()
    mouse.up()


def check_drawing(sketch):
    pad, ink = sketch.locator(".mslab-pad"), sketch.locator(".mslab-ink")
    expect(sketch).to_contain_text("It reads 7")
    turns = [n * math.pi / 8 for n in range(17)]
    draw(pad, [(0.5 + 0.25 * math.cos(t), 0.5 + 0.35 * math.sin(t)) for t in turns])
    expect(sketch).to_contain_text("It reads 0")
    ring = ink.get_attribute("d")
    assert ring.count("M") == 1  # the example has made way
    start = [int(each) for each in ring[1 : ring.index("L")].split(",")]
    assert math.dist(start, (0.75 * 224, 0.5 * 224)) < 3  # the ink is under the pointer
    pad.hover()
    assert ink.get_attribute("d") == ring  # a lifted pen leaves no ink

    sketch.get_by_role("button", name="Clear").click()
    expect(sketch).to_contain_text("Draw one digit")
    draw(pad, [(0.2, 0.5), (0.2, 0.3), (0.2, -0.05)])  # the hand slips off the pad
    expect(sketch).to_contain_text("It reads 1")
    assert ink.get_attribute("d").endswith(",0")

    pad.press("Delete")
    expect(sketch).to_contain_text("Draw one digit")
    for key in ["Space", *["ArrowDown"] * 5, "Space"]:
        pad.press(key)
    expect(sketch).to_contain_text("It reads 1")


def check_dragging(playground):
    mouse, keyboard = playground.page.mouse, playground.page.keyboard
    playground.scroll_into_view_if_needed()
    box = playground.get_by_role("img").bounding_box()

    def go(across, down, words):
        mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        expect(playground).to_contain_text(words)

    go(0.75, 0.5, "got 1.0 and 0.0")
    mouse.down()
    go(0.25, 0.125, "got -1.0 and 1.5")
    go(1.2, 0.75, "got 2.0 and -1.0")  # the drag outlives its first picture, and stops at the edge
    mouse.up()
    go(0.5, 0.5, "got 2.0 and -1.0")  # a hand that has let go moves nothing
    for key in ["ArrowLeft", "ArrowLeft", "ArrowUp"]:
        keyboard.press(key)
    expect(playground).to_contain_text("got 1.8 and -0.9")

    playground.get_by_role("button", name="Corner").click()
    expect(playground).to_contain_text("got -2.0 and -2.0")
    expect(playground.locator(".mslab-handle")).to_have_attribute("cy", "320")
    expect(playground.locator(".mslab-point")).to_have_text("(-2.00, -2.00)")


def test_each_answers_to_its_controls(lab):
    page = lab.page
    lab.new_notebook(*CELLS)
    lab.run()
    live = page.locator(".mslab-playground")
    expect(live).to_have_count(len(CELLS))
    shapes, slices, convolution, depth, film, race, boundary, pipeline, sketch, point = live.all()

    shapes.get_by_role("button", name="one number for each row?").click()
    expect(shapes.locator(".mslab-alarm")).to_contain_text("4 meets 3")
    shapes.get_by_label("shape of b").fill("")
    page.keyboard.type("3 x 1")  # letters that are the notebook's shortcuts too
    expect(shapes).to_contain_text("a + b has shape (3, 4)")

    slices.get_by_label("slice").fill("x[1, :, -1]")
    expect(slices.locator(".mslab-marked")).to_have_text(["15", "19", "23"])

    convolution.get_by_role("button", name="copy").click()
    convolution.get_by_label("kernel 0, 0").fill("10")
    convolution.locator("td[data-sets]").nth(1).click()
    expect(convolution).to_contain_text("add up to 18, which is the output at row 0, column 1")
    convolution.locator("[data-name=down] select").select_option("3")
    convolution.get_by_label("stride").select_option("2")  # which leaves two rows
    expect(convolution).to_contain_text("the output at row 1, column 1")
    expect(convolution.locator("[data-name=down] select")).to_have_value("1")
    expect(convolution.locator("[data-name=down] select").locator("option")).to_have_count(2)

    expect(depth).to_contain_text("they vanish")
    depth.get_by_label("weight_init").select_option('"he_normal"')
    depth.get_by_role("slider").press("ArrowUp")
    expect(depth).to_contain_text("activations of layer 9")
    expect(depth.locator(".mslab-alarm")).to_have_count(0)

    film.get_by_role("button", name="Play").press("x")  # the notebook's key to cut a cell
    film.get_by_role("button", name="Play").press("Enter")
    expect(film).to_contain_text("frame 3")
    expect(film.get_by_role("button")).to_have_text("Play")

    race.get_by_role("button", name="SGD zigzags").click()
    race.get_by_role("slider", name="learning rate").press("ArrowUp")
    expect(race).to_contain_text("SGD has diverged")
    race.locator("""[data-sets='{"w1": 2.0, "w2": 0.0}']""").click()
    expect(race).to_contain_text("SGD: the loss is 0.")

    boundary.get_by_role("slider", name="step").press("Home")
    expect(boundary).to_contain_text("After 0 steps")

    pipeline.get_by_role("button", name="Repeat first").click()
    expect(pipeline).to_contain_text("repeat(2) → 16 rows")
    expect(pipeline.locator(".mslab-batch")).to_have_count(6)

    check_drawing(sketch)
    check_dragging(point)

    assert not page.locator(".jp-RenderedImage:visible").count()
    assert all("image/png" in cell.outputs[1].data for cell in lab.save("scratch.ipynb").cells)
