"""A playground about inference: draw a digit, and a network of your own reads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mslab._base.translation import sentences, tr, tr_later
from mslab_widgets.drawing import Markup, canvas, heat_map, label, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Control
from mslab_widgets.playground.show import play

_PAD = 224  # the side of the pad, in the units of its points
_SIDE, _BOX, _PEN = 28, 20, 2.4  # MNIST's pictures, the box that its digits fill, a typical stroke
_FINE, _MOST_POINTS = 8, 20_000
_AS_MNIST, _AS_DRAWN = tr_later("centred and scaled, as in MNIST"), tr_later("left as you drew it")
_SEVEN = [[[60, 55], [110, 52], [160, 50], [128, 115], [102, 185]]]
_EXAMPLES = {
    tr_later("Clear"): [],
    tr_later("A 7"): _SEVEN,
    tr_later("A small 4 in a corner"): [[[36, 14], [16, 56], [64, 56]], [[54, 20], [50, 88]]],
    tr_later("Not a digit"): [[[50, 50], [175, 175]], [[175, 50], [50, 175]]],
}


@dataclass
class Sketch(Control):
    """A pad to draw on. The drawing function gets an array of (x, y) points for each stroke."""

    files = "sketch/sketch"

    def read(self, value: Any) -> list[np.ndarray]:
        if sum(map(len, value)) > _MOST_POINTS:
            raise ValueError("That is more ink than a digit needs. Press Clear, and draw again.")
        return [np.clip(np.array(stroke, float), 0, _PAD) for stroke in value if len(stroke)]

    def describe(self, value: Any) -> str:
        return ""  # the picture shows it


def play_drawing(read: Callable[[np.ndarray], Any]) -> None:
    """Draw a digit, and see what `read` makes of it.

    `read` gets an image as `MnistDataset` gives it, uint8 of shape (28, 28, 1), and returns
    the ten digits' probabilities.
    """
    play(
        partial(draw_reading, read),
        {name: {"strokes": strokes} for name, strokes in _EXAMPLES.items()},
        strokes=Sketch(tr("Draw here"), _SEVEN),
        placing=Choice(tr("The drawing is"), _AS_MNIST, [_AS_MNIST, _AS_DRAWN]),
    )


def _inked(strokes: Sequence[np.ndarray]) -> np.ndarray:
    """Strokes in units of pixels, drawn large and then shrunk, which gives them soft edges."""
    from PIL import Image, ImageDraw

    picture = Image.new("L", (_SIDE * _FINE, _SIDE * _FINE))
    pen, radius = ImageDraw.Draw(picture), _PEN * _FINE / 2
    for stroke in strokes:
        points = [(x, y) for x, y in (stroke * _FINE).tolist()]
        pen.line(points, 255, round(2 * radius))
        for x, y in points:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), 255)
    return np.array(picture.reduce(_FINE))


def like_mnist(strokes: Sequence[np.ndarray]) -> np.ndarray:
    """An image in which the drawing fills a box of 20 pixels, with its centre of mass mid-way.

    The points are scaled before they are inked, so a small drawing gets no thicker strokes.
    """
    points = np.concatenate(strokes)
    low, high = points.min(axis=0), points.max(axis=0)
    scale = (_BOX - _PEN) / max((high - low).max(), 1)
    boxed = [(stroke - (low + high) / 2) * scale + _SIDE / 2 for stroke in strokes]
    ink = _inked(boxed).astype(float)
    mass = np.array([ink.sum(axis=0), ink.sum(axis=1)]) @ np.arange(_SIDE) / ink.sum()
    return _inked([stroke + _SIDE / 2 - mass for stroke in boxed])


def draw_reading(read: Callable, strokes: list[np.ndarray], placing: str) -> list[Markup]:
    if placing == _AS_MNIST and strokes:
        image = like_mnist(strokes)
    else:
        image = _inked([stroke * _SIDE / _PAD for stroke in strokes])
    chances, text = np.zeros(10), tr("Draw one digit with the mouse, a pen or a finger.")
    if strokes:
        chances = _probabilities(read(image[..., None].copy()))
        text = tr(
            "It reads `{digit}`, with a probability of {chance:.0%}.",
            digit=chances.argmax(),
            chance=chances.max(),
        )
    seen = heat_map(image, tr("The drawing as 28 by 28 pixels"), zoom=6)
    return [
        row(titled(tr("What it gets"), seen), titled(tr("What it answers"), _bars(chances))),
        say(text),
    ]


def _probabilities(answer: Any) -> np.ndarray:
    values = np.ravel(answer.asnumpy() if hasattr(answer, "asnumpy") else answer).astype(float)
    if values.size != 10:
        raise ValueError(f"Your function should return 10 probabilities, but gave {values.size}.")
    if not (values.min() >= 0 and abs(values.sum() - 1) < 0.01):
        raise ValueError(
            "Your function should return probabilities, which add up to 1. Apply `ops.softmax` to "
            "the scores. If they are NaN, train the network again."
        )
    return values


def _bars(chances: np.ndarray) -> Markup:
    shapes = []
    for digit, chance in enumerate(chances.tolist()):
        x, height = 16 + 30 * digit, 1 + 130 * chance
        top = 150 - height
        shapes += [
            tag("rect", x=x - 11, y=top, width=22, height=height, fill="var(--mslab-blue)"),
            label(x, top - 5, f"{chance:.0%}" if chance >= 0.01 else ""),
            label(x, 166, digit),
        ]
    return canvas(304, 168, tr("The probability of each digit"), *shapes)
