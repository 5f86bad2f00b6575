"""Pictures as HTML and SVG, in the theme's colours. Text always stays text, never markup."""

import html
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from mslab._base.translation import tr
from mslab_widgets.common.chart import Axis, Chart
from mslab_widgets.common.figure import Drawing, width_of
from mslab_widgets.common.raster import address

# Each line of a chart has a dash pattern as well as a colour.
_PENS = [
    ("var(--mslab-blue)", ""),
    ("var(--mslab-orange)", "7 4"),
    ("var(--mslab-text)", "2 4"),
    ("#cc79a7", "10 3 2 3"),
]


class Markup(str):
    """Text that is already HTML, and so is not escaped again."""


def tag(name: str, /, *children: Any, sets: dict[str, Any] | None = None, **looks: Any) -> Markup:
    """An element. `class_` and `stroke_width` mean `class` and `stroke-width`; None is left out.

    A click on an element with `sets` gives those values to a playground's controls.
    """
    looks["data_sets"] = sets and json.dumps(sets)
    attributes = "".join(
        f' {key.strip("_").replace("_", "-")}="{html.escape(_short(value))}"'
        for key, value in looks.items()
        if value is not None
    )
    inside = "".join(c if isinstance(c, Markup) else html.escape(str(c)) for c in children)
    return Markup(f"<{name}{attributes}>{inside}</{name}>")


def _short(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def say(text: str, warning: bool = False) -> Markup:
    """A paragraph, in which backticks mark code."""
    parts = [tag("code", part) if n % 2 else part for n, part in enumerate(text.split("`"))]
    return tag("p", *parts, class_="mslab-alarm" if warning else None)


def row(*parts: Any) -> Markup:
    """Parts side by side. Plain text between them, such as an arrow, is set large."""
    signed = [p if isinstance(p, Markup) else tag("span", p, class_="mslab-sign") for p in parts]
    return tag("div", *signed, class_="mslab-beside")


def titled(title: str, *parts: Any) -> Markup:
    return tag("figure", tag("figcaption", title), *parts)


def table(values: Any, look: Callable[[int, int], dict[str, Any]] = lambda r, c: {}) -> Markup:
    """A matrix of numbers. `look(row, column)` gives a cell's attributes, as `tag` takes them."""
    lines = (
        tag("tr", *(tag("td", number(x), **look(r, c)) for c, x in enumerate(line)))
        for r, line in enumerate(np.atleast_2d(values))
    )
    return tag("table", *lines, class_="mslab-matrix")


def listing(rows: Sequence[Sequence[Any]]) -> Markup:
    """A table of words or parts. The first row is the heading."""
    lines = (tag("tr", *(tag("td" if n else "th", c) for c in each)) for n, each in enumerate(rows))
    return tag("table", *lines)


def number(x: float) -> str:
    return f"{x + 0:.3g}" if abs(x) < 1000 else f"{x:.5g}"  # adding 0 turns -0.0 into 0.0


def tint(x: float, largest: float, most: int = 45) -> str:
    """A style whose background is blue for a positive `x` and orange for a negative one."""
    share = most * min(1.0, abs(x) / (largest or 1))
    colour = f"var(--mslab-{'orange' if x < 0 else 'blue'}) {share:.0f}%"
    return f"background: color-mix(in srgb, {colour}, transparent)"


def png(values: Any, largest: float | None = None) -> str:
    """The address of a heat map, for `img` or an SVG `image`: blue above 0, orange below.

    It is see-through near 0, so it suits a light and a dark page. By default it is strongest at
    the largest value. With `largest`, NaN and infinity are pink.
    """
    values = np.asarray(values, float)[..., None]
    broken, sizes = ~np.isfinite(values), np.abs(np.nan_to_num(values, posinf=0, neginf=0))
    colours = np.where(broken, (214, 39, 150), np.where(values < 0, (214, 112, 0), (30, 136, 210)))
    strength = np.where(broken, largest is not None, sizes / (largest or sizes.max() or 1))
    return address(np.dstack([colours, 255 * strength]))


def heat_map(values: Any, description: str, zoom: int = 6) -> Markup:
    return tag("img", src=png(values), alt=description, width=zoom * np.shape(values)[1])


def canvas(width: int, height: int, description: str, *shapes: Markup) -> Markup:
    """An SVG picture that shrinks on a narrow page."""
    box = f"0 0 {width} {height}"
    return tag("svg", *shapes, viewBox=box, width=width, role="img", aria_label=description)


def label(x: float, y: float, text: Any, anchor: str = "middle") -> Markup:
    return tag("text", text, x=x, y=y, text_anchor=anchor)


def path(points: Iterable[tuple[float, float]], series: int = 0) -> Markup:
    """A line in the colour and the dashes of series 0 to 3. It breaks where a point is NaN."""
    page, (colour, dash) = Drawing(0), _PENS[series % 4]
    x, y = np.reshape(list(points), (-1, 2)).T
    page.line(x, np.where(np.isfinite(x), y, np.nan), colour, 2.2, dash=dash)
    return Markup(page.elements())


def line_chart(
    lines: Mapping[str, Sequence[float]],
    x_name: str,
    x_ticks: Sequence[int],
    y_ticks: Mapping[float, str],
    first: int = 1,
    size: tuple[int, int] = (400, 230),
    log: bool = False,
) -> Markup:
    """Named lines over x = `first`, `first + 1`, ... The ticks fix the axes, so that they hold
    still while a control moves. Values beyond them are small arrows on the edge, and no line.
    With `log`, the values are drawn as their powers of ten, which `y_ticks` then names.
    """
    page, several, key = Drawing(size[0], "var(--mslab-faint)"), len(lines) > 1, 52
    across = Axis(min(x_ticks), max(x_ticks), {at: str(at) for at in x_ticks}, x_name)
    up = Axis(min(y_ticks), max(y_ticks), {at: str(text) for at, text in y_ticks.items()})
    chart = Chart(page, (52, 26 if several else 10, size[0] - 14, size[1] - 38), across, up)
    for (name, values), (colour, dash) in zip(lines.items(), cycle(_PENS)):
        heights = [float(value) for value in values]
        heights = np.log10(np.clip(heights, 1e-99, 1e99)) if log else heights
        chart.line(range(first, first + len(heights)), heights, colour, 2.2, dash=dash)
        if several:
            page.key(key, 13, name, colour, dash)
            key += 58 + width_of(name) * 6 // 7
    return canvas(
        *size,
        tr("{lines} against {axis}", lines=", ".join(lines), axis=x_name),
        Markup(page.elements()),
    )
