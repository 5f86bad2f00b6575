"""Playgrounds about networks that make things: a latent space, and the two players of a GAN."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mslab import Tensor, float32
from mslab._base.translation import tr, tr_later
from mslab_widgets.common.raster import address
from mslab_widgets.drawing import Markup, canvas, png, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.point import Point
from mslab_widgets.playground.show import play

_CLASS_COLOURS = (
    "1f77b4", "ff7f0e", "2ca02c", "d62728", "9467bd",
    "a9746e", "e377c2", "8c8c8c", "bcbd22", "17becf",
)  # fmt: skip
_MOST_DOTS, _TILES = 1000, 13
Film = Mapping[int, tuple[np.ndarray, np.ndarray]]


def as_points(values: Any, name: str) -> np.ndarray:
    points = np.asarray(values, np.float32)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(f"The {name} must have the shape (n, 2), but have {points.shape}.")
    return points


def dots(plane: Point, points: np.ndarray, colour: str, size: float = 3.5) -> Markup:
    """One element for all of them, since a line of no length with round ends is a dot."""
    inside = points[(np.abs(points) <= plane.reach).all(axis=1)][:_MOST_DOTS]
    marks = "".join("M{:.1f},{:.1f}h0".format(*plane.place(each)) for each in inside.tolist())
    return tag("path", d=marks, stroke=colour, stroke_width=size, stroke_linecap="round")


def mosaic(pictures: np.ndarray, columns: int) -> str:
    """The address of flat, square pictures from 0 (black) to 1 (white), laid out in rows."""
    side = round(pictures.shape[-1] ** 0.5)
    if pictures.ndim != 2 or side * side != pictures.shape[1]:
        raise ValueError(f"Each picture must be a flat square, but the shape is {pictures.shape}.")
    tiles = np.nan_to_num(pictures).clip(0, 1).reshape(-1, columns, side, side)
    return address(np.rint(255 * tiles.swapaxes(1, 2).reshape(-1, columns * side)))


class LatentSpace:
    """The plane of a decoder's codes, with the codes of real pictures or with what it decodes."""

    def __init__(
        self, decoder: Callable[[Tensor], Tensor], codes: Any, labels: Any, names: Sequence[str]
    ) -> None:
        self.decoder, self.names = decoder, names
        self.codes, self.labels = as_points(codes, "codes"), np.asarray(labels)
        if self.labels.shape != (len(self.codes),) or not np.isfinite(self.codes).all():
            raise ValueError("The codes must be finite, and each must have one label.")
        reach = max(3.0, float(np.ceil(np.percentile(np.abs(self.codes), 99))))
        self.middles = {
            names[n]: np.median(self.codes[self.labels == n], axis=0).round(2).tolist()
            for n in np.unique(self.labels)
        }
        self.point = Point(tr("latent code"), next(iter(self.middles.values())), reach, side=400)
        self.maps = {
            tr_later("real pictures' codes"): self._scattered(),
            tr_later("decoded pictures"): self._tiled(),
        }

    def _decode(self, codes: np.ndarray) -> np.ndarray:
        return self.decoder(Tensor(codes, float32)).asnumpy()

    def _scattered(self) -> list[Markup]:
        codes, labels = self.codes[:_MOST_DOTS], self.labels[:_MOST_DOTS]
        shapes = [
            dots(self.point, codes[labels == n], f"#{_CLASS_COLOURS[n % 10]}b0")
            for n in np.unique(labels)
        ]
        middle = self.point.side / 2
        ring = "fill: none; stroke: var(--mslab-text); stroke-dasharray: 4 3"
        radius = 2 * middle / self.point.reach
        shapes.append(tag("circle", cx=middle, cy=middle, r=radius, style=ring))
        halo = "fill: var(--mslab-text); stroke: var(--jp-layout-color0); paint-order: stroke"
        taken: list[tuple[float, float]] = []
        for name in sorted(self.middles, key=lambda name: -self.middles[name][1]):
            x, y = self.point.place(self.middles[name])
            # Above the handle, when it is there, but below the names that came before.
            y = max([y - 12, *(v + 13 for u, v in taken if abs(u - x) < 50)])
            taken.append((x, y))
            shapes.append(
                tag("text", name, x=x, y=y, text_anchor="middle", stroke_width=3, style=halo)
            )
        return shapes

    def _tiled(self) -> list[Markup]:
        across = ((np.arange(_TILES) + 0.5) / _TILES * 2 - 1) * self.point.reach
        codes = np.stack(np.meshgrid(across, -across), axis=-1).reshape(-1, 2)
        return [tag("image", href=mosaic(self._decode(codes), _TILES), width=self.point.side)]

    def draw(self, code: np.ndarray, behind: str) -> list[Markup]:
        reach, made = self.point.reach, mosaic(self._decode(code[None]), 1)
        plane = self.point.plane(code, tr("The latent space"), *self.maps[behind])
        picture = tag("img", src=made, alt=tr("The decoded picture"), width=224)
        distances = np.linalg.norm(self.codes - code, axis=1)
        nearest = self.names[self.labels[distances.argmin()]]
        return [
            row(
                titled(
                    tr("The latent space, from {value:g} to {reach:g}", value=-reach, reach=reach),
                    plane,
                ),
                titled(tr("What the decoder makes of it"), picture),
            ),
            say(
                tr(
                    "The nearest code of a real picture ({nearest}) is {min:.2f} away.",
                    nearest=nearest,
                    min=distances.min(),
                )
            ),
        ]


def play_latent_space(
    decoder: Callable[[Tensor], Tensor], codes: Any, labels: Any, names: Sequence[str]
) -> None:
    """Drag a code of two numbers, and see the picture that `decoder` makes of it.

    The decoder gives flat, square pictures from 0 to 1. `codes` are those of real pictures, of
    which the first 1,000 are drawn, and their `labels` index `names`.
    """
    space = LatentSpace(decoder, codes, labels, names)
    play(
        space.draw,
        {name: {"code": middle} for name, middle in space.middles.items()},
        code=space.point,
        behind=Choice(tr("show"), next(iter(space.maps)), list(space.maps)),
    )


def draw_duel(films: Mapping[str, Film], real: np.ndarray, reach: float, step: int) -> Markup:
    plane, scenes = Point("", [0, 0], reach), []
    for name, film in films.items():
        made, belief = as_points(film[step][0], "generated points"), np.asarray(film[step][1])
        verdict = png(2 * belief[::-1] - 1)  # a picture's first row is its top
        scene = canvas(
            plane.side,
            plane.side,
            tr("Real and generated points, on the discriminator's verdict"),
            tag("image", href=verdict, width=plane.side, opacity=0.45),
            dots(plane, real, "var(--mslab-blue)", 2.5),
            dots(plane, made, "var(--mslab-text)"),
        )
        notes = [
            say(
                tr(
                    "Its verdicts range from {min:.2f} to {max:.2f}.",
                    min=belief.min(),
                    max=belief.max(),
                )
            )
        ]
        if lost := int((~(np.abs(made) <= reach).all(axis=1)).sum()):
            notes.append(say(tr("Generated points outside the picture: {lost}.", lost=lost)))
        scenes.append(titled(name, scene, *notes))
    return row(*scenes)


def play_duel(films: Mapping[str, Film], real: Any, reach: float) -> None:
    """Play GANs on points side by side, on a square from -`reach` to `reach`.

    A film gives, for a step, the generated points and the discriminator's probability of "real"
    on a grid over the square, whose first row is at the bottom.
    """
    steps = sorted(set.intersection(*map(set, films.values()))) if films else []
    if not steps:
        raise ValueError("The films must have at least one step in common.")
    points = as_points(real, "real points")
    key = say(
        tr(
            "Small blue dots are real, and the larger dots are generated. The discriminator "
            "leans to “real” where the ground is blue, and to “fake” where it is orange."
        )
    )
    play(
        lambda step: [draw_duel(films, points, reach, step), key],
        step=Slider(tr("step"), steps[-1], steps, playable=True),
    )
