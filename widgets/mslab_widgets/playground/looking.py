"""A playground of class activation maps, on photos of which a part can be covered up."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from mslab._base.translation import tr, tr_later
from mslab_widgets.common.raster import address
from mslab_widgets.drawing import Markup, canvas, png, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.show import play

Votes = Callable[[np.ndarray], Any]
_SIDE, _MOST_MAPS, _GREY = 180, 3, 128
_COVERS = {
    tr_later("nothing"): 0,
    tr_later("a small patch"): 0.15,
    tr_later("a large patch"): 0.3,
}  # its reach, in sides
_PLACES = range(10)  # the patch's middle, in tenths of a side


def play_class_maps(photos: Any, votes: Votes, names: Sequence[str]) -> None:
    """See where a network finds its evidence, and hide some of it.

    `photos` is uint8 (count, height, width, 3). `votes` takes such an array, and gives
    (count, rows, columns, classes): numbers whose mean over the places is each class's score.
    """
    photos = np.asarray(photos)
    if photos.ndim != 4 or photos.shape[-1] != 3 or photos.dtype != np.uint8 or not len(photos):
        raise ValueError(
            "The photos must be uint8 with the shape (count, height, width, 3), as they were "
            f"before any scaling, but are {photos.dtype} with the shape {photos.shape}."
        )
    play(
        partial(draw_class_maps, photos, votes, names),
        photo=Slider(tr("photo"), 0, range(len(photos))),
        cover=Choice(tr("cover"), "nothing", list(_COVERS)),
        down=Slider(tr("down"), 4, _PLACES),
        across=Slider(tr("across"), 4, _PLACES),
    )


def draw_class_maps(
    photos: np.ndarray,
    votes: Votes,
    names: Sequence[str],
    photo: int,
    cover: str,
    down: int,
    across: int,
) -> list[Markup]:
    seen = _covered(photos[photo], _COVERS[cover], down, across)
    maps = np.asarray(votes(seen[None]), float)[0]
    if maps.ndim != 3 or maps.shape[-1] != len(names):
        raise ValueError(
            f"Each photo's votes need the shape (rows, columns, {len(names)}), with one number "
            f"for each name, but have the shape {maps.shape}."
        )
    maps = maps - maps.mean(axis=-1, keepdims=True)  # what all classes get decides nothing
    scores = maps.mean(axis=(0, 1))
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    likeliest, grey = np.argsort(-scores)[:_MOST_MAPS], _image(address(100 + seen.mean(-1) * 0.6))

    def map_of(label: int) -> Markup:
        heat = _image(png(maps[..., label], 1.2 * np.abs(maps).max()))
        picture = canvas(_SIDE, _SIDE, tr("The votes for {names}", names=names[label]), grey, heat)
        return titled(f"{names[label]}: {chances[label]:.0%}", picture)

    clickable = canvas(
        _SIDE, _SIDE, tr("Photo {number}", number=photo), _image(address(seen)), *_targets(cover)
    )
    return [
        row(titled(tr("click to cover a part"), clickable), *map(map_of, likeliest)),
        say(
            tr(
                "The answer is “{names}”. Blue is for a class, and orange against it.",
                names=names[likeliest[0]],
            )
        ),
    ]


def _covered(photo: np.ndarray, reach: float, down: int, across: int) -> np.ndarray:
    rows, columns = (
        np.abs((np.arange(size) + 0.5) / size - (place + 0.5) / len(_PLACES)) < reach
        for size, place in zip(photo.shape, (down, across), strict=False)
    )
    return np.where(np.outer(rows, columns)[..., None], np.uint8(_GREY), photo)


def _image(source: str) -> Markup:
    return tag("image", href=source, width=_SIDE, height=_SIDE, preserveAspectRatio="none")


def _targets(cover: str) -> list[Markup]:
    """Unseen squares, a click on which moves the patch there."""
    side, cover = _SIDE / len(_PLACES), cover if _COVERS[cover] else list(_COVERS)[-1]
    square = partial(tag, "rect", width=side, height=side, fill_opacity=0)
    return [
        square(x=c * side, y=r * side, sets={"cover": cover, "down": r, "across": c})
        for r in _PLACES
        for c in _PLACES
    ]
