"""The playgrounds about training, pipelines and inference, against NumPy and real digits."""

import base64
import gzip
import io
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import mslab_datasets
from mslab_widgets import sketch
from mslab_widgets.drawing import tag
from mslab_widgets.playground import boundary, race, stages

SURFACES = {
    "narrow valley": lambda a, b: (a - 2) ** 2 / 10 + 5 * b * b,
    "bent valley": lambda a, b: (a - 2) ** 2 / 10 + (b - 0.3 * (a * a - 4)) ** 2,
}
SEVEN, RING = [[[60, 55], [160, 50], [102, 185]]], np.linspace(0, 2 * np.pi, 30)


def parsed(parts):
    return ElementTree.fromstring(tag("div", *parts))


def words(parts):
    return " ".join("".join(each.itertext()) for each in parsed(parts).iter("p"))


def pixels(address):
    """A heat map, from -255 for orange to 255 for blue."""
    image = np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))), int)
    return np.where(image[..., 2] > image[..., 0], 1, -1) * image[..., 3]


@pytest.fixture(scope="module")
def mnist():
    def read(kind, header):
        (path,) = Path(mslab_datasets.mnist(), "test").glob(f"*{kind}*.gz")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    return read("images", 16).reshape(-1, 28, 28).astype(int), read("labels", 8)


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("name", ["SGD", "Momentum", "Adam"])
def test_the_racers_follow_the_textbook_rules(name, surface):
    loss, w, mean, square, track = SURFACES[surface], np.array([-2.5, 1.25]), 0, 0, []
    for step in range(1, 41):
        track.append([*w, loss(*w)])
        slope = np.array([loss(*(w + nudge)) - loss(*(w - nudge)) for nudge in 1e-5 * np.eye(2)])
        slope /= 2e-5
        mean, square = 0.9 * mean + slope, 0.999 * square + 0.001 * slope**2
        adam = 0.1 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
        w = w - 0.03 * {"SGD": slope, "Momentum": mean, "Adam": adam}[name]
    np.testing.assert_allclose(race.descend(name, surface, 0.03, -2.5, 1.25)[:40], track, atol=1e-3)


def test_the_races_go_as_their_buttons_say():
    def track(example, name, **changes):
        return race.descend(name, **race._EXAMPLES[example] | changes)

    assert (np.diff(np.sign(track("SGD zigzags", "SGD")[:20, 1])) != 0).all()
    one_notch_more = race._EXAMPLES["SGD zigzags"] | {"rate": 0.21}
    assert "SGD has diverged" in words(race.draw_race(step=100, **one_notch_more))
    assert track("A dip on the way", "SGD")[-1, 0] < 0
    assert track("A dip on the way", "Momentum")[-1, 2] < 0.01
    assert track("Momentum overshoots", "Momentum")[:, 0].max() > 3
    assert track("Momentum overshoots", "SGD")[:, 0].max() < 2.001


def test_a_click_on_the_map_starts_the_race_there():
    node = parsed(race.draw_race("round bowl", 0.1, 0, -1.0, 0.5))
    square = node.find(""".//rect[@data-sets='{"w1": -1.0, "w2": 0.5}']""")
    middle = [float(square.get(axis)) + float(square.get("width")) / 2 for axis in "xy"]
    runner = node.find(".//circle")
    assert [float(runner.get(axis)) for axis in ("cx", "cy")] == pytest.approx(middle, abs=0.1)


def test_the_boundary_is_that_of_a_training_in_numpy():
    run = boundary.Training("moons", 4, "Tanh", "SGD", 0.3)
    values = [each.asnumpy().astype(float) for each in run.net.trainable_params()]
    layers = list(zip(values[::2], values[1::2], strict=True))
    x, truth = run.batch[0].asnumpy(), np.eye(2)[run.batch[1].asnumpy()]

    def forward(x):
        inputs = [x]
        for weight, bias in layers[:2]:
            inputs.append(np.tanh(inputs[-1] @ weight.T + bias))
        positive = np.exp(inputs[-1] @ layers[2][0].T + layers[2][1])
        return inputs, positive / positive.sum(axis=1, keepdims=True)

    for _ in range(20):
        inputs, chances = forward(x)
        gradient = (chances - truth) / len(x)
        for (weight, bias), before in zip(layers[::-1], inputs[::-1], strict=True):
            passed = gradient @ weight * (1 - before**2)
            weight -= 0.3 * gradient.T @ before
            bias -= 0.3 * gradient.sum(axis=0)
            gradient = passed

    boundary.draw_boundary("moons", 4, "Tanh", "SGD", 0.3, 40)  # the slider also goes back
    parts = boundary.draw_boundary("moons", 4, "Tanh", "SGD", 0.3, 20)
    of_truth = (forward(x)[1] * truth).sum(axis=1)
    assert f"is {-np.log(of_truth).mean():.3f}, and {(of_truth > 0.5).sum()} of 160" in words(parts)
    drawn = pixels(parsed(parts).find(".//image").get("href"))
    down, across = (np.indices(drawn.shape) + 0.5) / len(drawn) * 4 - 2
    leaning = forward(np.stack([across.ravel(), -down.ravel()], axis=1))[1] @ [1, -1]
    np.testing.assert_allclose(drawn.ravel(), 255 * leaning / abs(leaning).max(), atol=2)


@pytest.mark.parametrize(
    ("shape", "units", "activation", "solved"),
    [("moons", 8, "ReLU", True), ("moons", 8, "none", False), ("spirals", 16, "ReLU", True)],
)
def test_only_a_bent_boundary_parts_the_classes(shape, units, activation, solved):
    said = words(boundary.draw_boundary(shape, units, activation, "Adam", 0.01, 400))
    assert ("160 of 160" in said) == solved


def shown(*names, epoch=1):
    """For each stage, its rows or batches, as lists of (label, pixels)."""
    node = parsed(stages.draw_stages(epoch, **dict(zip("abcd", names, strict=False))))
    return [
        [[(int(each.get("alt")), pixels(each.get("src"))) for each in row] for row in figure[1]]
        for figure in node.iter("figure")
    ]


def labels(stage):
    return [[label for label, _ in row] for row in stage]


def test_stages_do_what_lists_do(mnist):
    loaded, negative, repeated, batched = shown("map: negative", "repeat(2)", "batch(3, True)")
    twice = [*range(8)] * 2
    assert labels(repeated) == [[n] for n in twice]
    assert labels(batched) == [twice[n : n + 3] for n in range(0, 15, 3)]
    for digit, ((_, before),), ((_, after),) in zip(range(8), loaded, negative, strict=True):
        image = mnist[0][mnist[1] == digit][0]
        np.testing.assert_allclose(before, image, atol=3)
        np.testing.assert_allclose(after, 255 - image, atol=1)


def test_shuffling_late_keeps_the_batches_whole():
    epochs = [labels(shown("batch(3)", "shuffle(16)", epoch=n)[-1]) for n in range(1, 11)]
    assert all(sorted(each) == [[0, 1, 2], [3, 4, 5], [6, 7]] for each in epochs)
    assert len({str(each) for each in epochs}) > 1


def test_each_stage_shows_the_very_rows_that_the_next_one_gets():
    _, mixed, turned, batched, repeated = shown(*stages._EXAMPLES["The usual order"])
    assert labels(mixed) == labels(turned) and labels(batched) == labels(repeated)[:3]
    rows, twice = ([each for row in stage for each in row] for stage in (turned, repeated))
    np.testing.assert_array_equal([a for _, a in rows], [a for _, a in twice[:8]])
    again = dict(twice[8:])
    assert any((image != again[label]).any() for label, image in rows)


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["batch(3)", "batch(3, True)"], "batches of batches"),
        (["batch(3)", "map: random turn"], "before `batch`"),
        (["repeat(2)"] * 3, "only 2 stages"),
    ],
)
def test_a_pipeline_that_cannot_be_drawn_says_why(names, said):
    with pytest.raises(ValueError, match=said):
        shown(*names)


def measures(image):
    """The centre of mass, the longer side of the box, and the amount of ink."""
    centre = (np.indices(image.shape) * image).sum(axis=(1, 2)) / image.sum()
    return *centre, np.ptp(np.argwhere(image), axis=0).max() + 1, image.sum()


@pytest.mark.parametrize(
    ("digit", "strokes"),
    [
        (7, SEVEN),
        (7, np.array(SEVEN) / 4 + 150),
        (1, [[[30, 20], [30, 90]]]),
        (0, [np.stack([100 + 50 * np.cos(RING), 110 + 70 * np.sin(RING)], axis=1)]),
    ],
)
def test_a_drawing_passes_for_a_real_digit(digit, strokes, mnist):
    images, truth = mnist
    image = sketch.like_mnist([np.array(each, float) for each in strokes]).astype(int)
    real = np.array([measures(each) for each in images[truth == digit]])
    *centre, side, ink = measures(image)
    assert centre == pytest.approx(real[:, :2].mean(axis=0), abs=0.3)
    assert abs(side - np.median(real[:, 2])) <= 1 and real[:, 3].min() < ink < real[:, 3].max()
    assert truth[((images - image) ** 2).sum(axis=(1, 2)).argmin()] == digit


def reading(read, strokes, placing=sketch._AS_MNIST):
    return words(sketch.draw_reading(read, sketch.Sketch("", []).read(strokes), placing))


def test_the_reader_gets_an_image_like_mnists_and_is_quoted():
    got = []

    def read(image):
        got.append(image)
        return [0.1, 0, 0, 0.6, 0.3, 0, 0, 0, 0, 0]

    assert "Draw one digit" in reading(read, []) and not got
    assert "reads 3, with a probability of 60%" in reading(read, [[[180, 44]]], sketch._AS_DRAWN)
    assert (got[0].shape, got[0].dtype) == ((28, 28, 1), np.uint8)
    assert measures(got[0][..., 0].astype(int))[:2] == pytest.approx((5, 22), abs=0.2)


@pytest.mark.parametrize(
    ("answer", "strokes", "said"),
    [
        (7, SEVEN, "10 probabilities, but gave 1"),
        (np.arange(10), SEVEN, "softmax"),
        (np.full(10, np.nan), SEVEN, "train the network again"),
        (np.eye(10)[0], [[[1, 1]] * 20_001], "Press Clear"),
    ],
)
def test_what_cannot_be_read_says_why(answer, strokes, said):
    with pytest.raises(ValueError, match=said):
        reading(lambda _: answer, strokes)
