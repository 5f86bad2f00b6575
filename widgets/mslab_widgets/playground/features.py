"""A playground about a trained network's filters: the pieces of images that they answer to."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mslab import Tensor, float32, nn
from mslab._base.translation import tr
from mslab.debug.doctor.listener import unwatched
from mslab_widgets.common.raster import address
from mslab_widgets.drawing import Markup, canvas, png, say, tag, titled
from mslab_widgets.playground.controls import Choice, Position
from mslab_widgets.playground.show import play

_MOST_IMAGES, _SHOWN, _TILE, _GAP = 500, 8, 84, 6


class Layer(NamedTuple):
    maps: np.ndarray  # (images, channels, rows, columns)
    field: int
    jump: int


def play_features(layers: Mapping[str, tuple[nn.Cell, int, int]], images: Any) -> None:
    """Choose a layer and a channel, and see where in the first 500 `images` it answers most.

    Each of `layers` is the network up to that layer, the width of its receptive field, and the
    pixels between neighbouring outputs. Convolutions must pad by half their size on every side.
    """
    images = np.asarray(images)[:_MOST_IMAGES]
    if images.ndim != 4 or images.shape[1] != 1 or not len(images):
        raise ValueError(
            f"Give grey images of shape (count, 1, height, width), and not {images.shape}."
        )
    seen = {name: Layer(_maps(cell, images), *rest) for name, (cell, *rest) in layers.items()}
    grey = 255.0 * (images[:, 0] - images.min()) / (np.ptp(images) or 1)
    play(
        partial(draw_features, seen, grey),
        layer=Choice(tr("layer"), next(iter(seen)), list(seen)),
        channel=Position(tr("channel"), 0, lambda values: seen[values["layer"]].maps.shape[1]),
    )


@unwatched()
def _maps(cell: nn.Cell, images: np.ndarray) -> np.ndarray:
    """In evaluation mode, so that looking leaves BatchNorm's averages alone."""
    modes = [(each, each.training) for _, each in cell.cells_and_names()]
    try:
        maps = cell.set_train(False)(Tensor(images, float32)).asnumpy()
    finally:
        for each, training in modes:
            each.set_train(training)
    if maps.ndim != 4:
        raise ValueError(f"Choose layers before Flatten. One of these gives shape {maps.shape}.")
    return maps


def draw_features(
    seen: Mapping[str, Layer], grey: np.ndarray, layer: str, channel: int
) -> list[Markup]:
    maps, field, jump = seen[layer]
    maps = maps[:, channel]
    peaks = maps.max(axis=(1, 2))
    if not peaks.max() > 0:
        return [say(tr("This channel answers to none of these images."), warning=True)]
    best = np.argsort(-peaks)[:_SHOWN]
    framed = [_framed(grey[n], maps[n], field, jump) for n in best]
    answers = [png(maps[n], peaks.max()) for n in best]
    return [
        _strip(
            tr("The strongest answers, each with its receptive field"), list(map(address, framed))
        ),
        _strip(tr("The channel's whole map for these images: the bluer, the stronger"), answers),
        say(
            tr(
                "Each number of this map depends on at most {field} by {field} pixels. The "
                "strongest answer among {count} images is `{max:.2f}`.",
                field=field,
                count=len(maps),
                max=peaks.max(),
            )
        ),
    ]


def _framed(image: np.ndarray, answers: np.ndarray, field: int, jump: int) -> np.ndarray:
    """The image in colour, tinted orange outside the field of its strongest answer."""
    middle = jump * np.array(np.unravel_index(answers.argmax(), answers.shape))
    inside = (np.abs(np.indices(image.shape) - middle[:, None, None]) <= field // 2).all(axis=0)
    return np.where(inside[..., None], image[..., None], image[..., None] / 4 + (150, 85, 20))


def _strip(title: str, pictures: list[str]) -> Markup:
    tiles = (
        tag("image", href=picture, x=n * (_TILE + _GAP), width=_TILE, height=_TILE)
        for n, picture in enumerate(pictures)
    )
    sharp = tag("g", *tiles, style="image-rendering: pixelated")
    return titled(title, canvas(_SHOWN * (_TILE + _GAP), _TILE, title, sharp))
