"""Lines, areas, images and words on a page, written as SVG, PNG or PDF."""

import html
import io
import os
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from mslab._base.files import atomic_write
from mslab_datasets.font import FALLBACKS, lend_to_matplotlib
from mslab_widgets.common.raster import NOT_XML, address, to_png

GREY, ORANGE = "#555555", "#cf6a00"  # on white paper, whatever the theme
COLOURS = ("#2185c5", ORANGE, "#009e73", "#c4619a")
DASHES = ("", "", "", "", "6 3", "6 3", "6 3", "6 3")
_MARGIN = 8


def width_of(text: str) -> int:
    """About so many pixels. A Chinese character is as wide as it is high."""
    return sum(12 if unicodedata.east_asian_width(each) in "WF" else 7 for each in text)


def fitted(text: str, room: float) -> str:
    """The start of a text, as far as it fits."""
    return next(
        (text[:n] for n in range(2, len(text) + 1)[::-1] if width_of(text[:n]) <= room), text[:1]
    )


class Drawing:
    """Coordinates are pixels from the top left. What is given no colour is drawn in `ink`."""

    def __init__(self, width: int, ink: str = GREY) -> None:
        self.width, self.height, self.ink = width, 0.0, ink
        self._shapes: list[tuple[np.ndarray, str, float, float, str]] = []
        self._images: list[tuple[np.ndarray, float, float, float, float]] = []
        self._words: list[tuple[float, float, str, str, str, bool]] = []

    def line(
        self, x: Any, y: Any, colour: str = "", width: float = 1, alpha: float = 1, dash: str = ""
    ) -> None:
        """It breaks where `y` is NaN. With a width of 0, it is the outline of a filled area."""
        points = np.column_stack([x, y]).astype(float)
        for part in np.split(points, np.flatnonzero(np.diff(np.isfinite(points[:, 1]))) + 1):
            if len(part) and np.isfinite(part).all():
                dotted = part[[0, 0]] if len(part) == 1 else part
                self._shapes.append((dotted, colour or self.ink, width, alpha, dash))

    def box(self, x: float, y: float, to_x: float, to_y: float, colour: str, alpha: float) -> None:
        self.line([x, to_x, to_x, x], [y, y, to_y, to_y], colour, 0, alpha)

    def image(self, pixels: np.ndarray, x: float, y: float, zoom: float) -> None:
        self._images.append((pixels, x, y, zoom * pixels.shape[1], zoom * pixels.shape[0]))

    def text(
        self,
        x: float,
        y: float,
        words: str,
        anchor: str = "start",
        colour: str = "",
        bold: bool = False,
    ) -> None:
        self._words.append((x, y, NOT_XML.sub(" ", words), anchor, colour or self.ink, bold))
        self.height = max(self.height, y + 8)

    def key(self, x: float, y: float, words: str, colour: str, dash: str) -> None:
        """An entry of a legend: a piece of the line, and its name."""
        self.line([x, x + 22], [y - 4] * 2, colour, 2.2, dash=dash)
        self.text(x + 28, y, words)

    def elements(self) -> str:
        """The inside of an SVG picture."""
        parts = [
            f'<image href="{address(pixels)}" x="{x}" y="{y}" width="{width}" height="{height}" '
            'image-rendering="optimizeSpeed"/>'
            for pixels, x, y, width, height in self._images
        ]
        for points, colour, width, alpha, dash in self._shapes:
            path = ("%.1f,%.1f " * len(points)) % tuple(points.ravel().tolist())
            pen = f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round"'
            pen += f' stroke-dasharray="{dash}"' * bool(dash)
            paint = pen if width else f'fill="{colour}"'
            parts.append(f'<path d="M{path}" {paint} opacity="{alpha:.2g}"/>')
        for x, y, words, anchor, colour, bold in self._words:
            style = f'text-anchor="{anchor}" fill="{colour}"' + ' font-weight="bold"' * bold
            parts.append(f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape(words)}</text>')
        return "".join(parts)

    def svg(self) -> str:
        width, height = self.width + 2 * _MARGIN, round(self.height) + 2 * _MARGIN
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" style="background: white" '
            f'font-family="system-ui, sans-serif, {FALLBACKS}" font-size="12" '
            'stroke-linecap="round">'
            f"{self.elements()}</svg>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        kind = path.suffix.lower()[1:]
        if kind not in ("svg", "png", "pdf"):
            raise ValueError(f"The file's name must end in .svg, .png or .pdf, but is {path.name}.")
        if not path.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {path.parent} to save {path.name} in.")
        svg = self.svg()
        content = self._pdf() if kind == "pdf" else to_png(svg) if kind == "png" else svg.encode()
        with atomic_write(path) as file:
            file.write(content)

    def _pdf(self) -> bytes:
        from matplotlib import style
        from matplotlib.figure import Figure

        file = io.BytesIO()
        with style.context("default"):
            lend_to_matplotlib()
            figure = Figure(figsize=(self.width / 72, self.height / 72))
            axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
            axes.set_axis_off()
            for pixels, x, y, wide, high in self._images:
                place = x, x + wide, y + high, y
                axes.imshow(pixels, extent=place, aspect="auto", interpolation="none")
            for points, colour, width, alpha, dash in self._shapes:
                if not width:
                    axes.fill(*points.T, color=colour, alpha=alpha, linewidth=0)
                    continue
                pen: Any = {"color": colour, "alpha": alpha, "linestyle": "--" if dash else "-"}
                dot = "o" if (points == points[0]).all() else None
                axes.plot(*points.T, linewidth=width, marker=dot, markersize=width, **pen)
            sides = {"start": "left", "middle": "center", "end": "right"}
            for x, y, words, anchor, colour, bold in self._words:
                font: Any = {"size": 11, "color": colour, "weight": "bold" if bold else "normal"}
                axes.text(x, y, words, ha=sides[anchor], parse_math=False, **font)
            figure.savefig(file, format="pdf")
        return file.getvalue()
