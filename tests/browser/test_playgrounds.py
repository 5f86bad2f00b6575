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


def test_each_answers_to_its_controls(lab):
    page = lab.page
    lab.new_notebook(*CELLS)
    lab.run()
    live = page.locator(".mslab-playground")
    expect(live).to_have_count(len(CELLS))
    shapes, slices, convolution, depth, film, race, boundary, pipeline, sketch = live.all()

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

    assert not page.locator(".jp-RenderedImage:visible").count()
    assert all("image/png" in cell.outputs[1].data for cell in lab.save("scratch.ipynb").cells)
