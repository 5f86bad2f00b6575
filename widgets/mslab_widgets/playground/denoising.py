"""Playgrounds about diffusion: data dissolves into noise, and a sampler brings it back."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from mslab import Tensor, float32
from mslab._base.translation import tr
from mslab_widgets.drawing import Markup, canvas, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.generating import dots, mosaic
from mslab_widgets.playground.point import Point
from mslab_widgets.playground.show import play

_PLANE = Point("", [0, 0], reach=3)
_LEVELS, _COLUMNS, _MOST_PICTURES = 40, 10, 60
Sampler = Callable[[int], Iterable[tuple[Any, Any]]]


def scene(title: str, batch: Any, colour: str = "blue", columns: int = _COLUMNS) -> Markup:
    """Rows of two numbers as points, and longer ones as square pictures from -1 to 1."""
    values = np.asarray(batch, np.float32)
    if values.ndim != 2 or not len(values):
        raise ValueError(f"A batch has a row for each example, but the shape is {values.shape}.")
    if values.shape[1] == 2:
        cloud = dots(_PLANE, values, f"var(--mslab-{colour})")
        return titled(title, canvas(_PLANE.side, _PLANE.side, title, cloud))
    columns = max(1, min(columns, len(values), _MOST_PICTURES))
    shown = values[: min(_MOST_PICTURES, len(values)) // columns * columns]
    pictures = mosaic((shown + 1) / 2, columns)
    return titled(title, tag("img", src=pictures, alt=title, width=40 * columns))


def noising(mix: Callable[..., Tensor], *batches: Any) -> Callable[[float], Markup]:
    rng = np.random.default_rng(0)  # the same noise at every level, so that the points glide
    pairs = [
        (Tensor(each, float32), Tensor(rng.normal(size=np.shape(each)), float32))
        for each in batches
    ]

    def draw(t: float) -> Markup:
        mixed = (mix(x, noise, Tensor(np.full((len(x), 1), t), float32)) for x, noise in pairs)
        return row(*(scene(tr("At t = {t:g}", t=t), each) for each in mixed))

    return draw


def play_noising(mix: Callable[..., Tensor], *batches: Any) -> None:
    """Play `mix(clean, noise, t)` from t = 0 to 1, on batches of points or flat, square pictures.

    At most 1,000 points and 60 pictures are drawn.
    """
    levels = [n / _LEVELS for n in range(_LEVELS + 1)]
    play(noising(mix, *batches), t=Slider(tr("noise level t"), 0.1, levels, playable=True))


def sampling(sampler: Sampler, columns: int) -> Callable[[int, int], list[Markup]]:
    @cache
    def film(steps: int) -> list[tuple[Any, Any]]:
        frames = list(sampler(steps))
        if len(frames) != steps + 1:
            raise ValueError(f"The sampler must give {steps + 1} pairs, but gave {len(frames)}.")
        return frames

    def draw(steps: int, way: int) -> list[Markup]:
        done = way * steps // 100
        x, guess = film(steps)[done]
        return [
            row(scene("x", x, "blue", columns), scene(tr("The guess"), guess, "orange", columns)),
            say(
                tr(
                    "After step {done} of {steps}, the noise level is `t = {value:.3g}`.",
                    done=done,
                    steps=steps,
                    value=1 - done / steps,
                )
            ),
        ]

    return draw


def play_sampling(sampler: Sampler, columns: int = _COLUMNS) -> None:
    """Play noise turning into points or pictures.

    `sampler(steps)` gives a pair of x and the guess at the clean data, at the start and after each
    step. Pictures are laid out in whole rows of `columns`, at most 60 of them.
    """
    play(
        sampling(sampler, columns),
        steps=Choice(tr("steps"), _LEVELS, [1, 2, 5, 10, _LEVELS]),
        way=Slider(tr("way gone, in %"), 70, range(0, 101, 2), playable=True),
    )
