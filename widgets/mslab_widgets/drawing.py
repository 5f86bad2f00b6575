"""Pictures as HTML and SVG, in the theme's colours. Text always stays text, never markup."""

import base64
import html
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np

# Each line of a chart has a dash pattern as well as a colour.
_DASHES = ["none", "7 4", "2 4", "10 3 2 3"]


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


def number(x: float) -> str:
    return f"{x + 0:.3g}" if abs(x) < 1000 else f"{x:.5g}"  # adding 0 turns -0.0 into 0.0


def tint(x: float, largest: float, most: int = 45) -> str:
    """A style whose background is blue for a positive `x` and orange for a negative one."""
    share = most * min(1.0, abs(x) / (largest or 1))
    colour = f"var(--mslab-{'orange' if x < 0 else 'blue'}) {share:.0f}%"
    return f"background: color-mix(in srgb, {colour}, transparent)"


def png(values: Any) -> str:
    """The address of a heat map, for `img` or an SVG `image`: blue above 0, orange below.

    It is see-through near 0, so it suits a light and a dark page.
    """
    from PIL import Image

    values = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0)[..., None]
    colours = np.where(values < 0, (214, 112, 0), (30, 136, 210))
    strength = 255 * np.abs(values) / (np.abs(values).max() or 1)
    file = io.BytesIO()
    Image.fromarray(np.dstack([colours, strength]).astype(np.uint8)).save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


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
    kind, dashes = f"mslab-series mslab-series-{series % 4}", _DASHES[series % 4]
    parts = (part for finite, part in groupby(points, lambda p: math.isfinite(sum(p))) if finite)
    places = (" ".join(f"{x:.1f},{y:.1f}" for x, y in part) for part in parts)
    lines = (tag("polyline", points=p, class_=kind, stroke_dasharray=dashes) for p in places)
    return Markup("".join(lines))


def line_chart(
    lines: Mapping[str, Sequence[float]],
    x_name: str,
    x_ticks: Sequence[int],
    y_ticks: Mapping[float, str],
    first: int = 1,
    size: tuple[int, int] = (400, 230),
) -> Markup:
    """Named lines over x = `first`, `first + 1`, ... The ticks fix the axes, so that they hold
    still while a control moves. Values beyond them are small arrows on the edge, and no line.
    """
    left, right, top, bottom = 52, size[0] - 14, 26 if len(lines) > 1 else 10, size[1] - 38

    def x(value: float) -> float:
        return float(np.interp(value, (min(x_ticks), max(x_ticks)), (left, right)))

    def y(value: float) -> float:
        return bottom + (value - min(y_ticks)) / (max(y_ticks) - min(y_ticks) or 1) * (top - bottom)

    shapes = [label((left + right) / 2, size[1] - 4, x_name)]
    shapes += [label(x(tick), bottom + 17, tick) for tick in x_ticks]
    for tick, text in y_ticks.items():
        shapes.append(tag("path", d=f"M{left},{y(tick):.1f}H{right}", class_="mslab-rule"))
        shapes.append(label(left - 7, y(tick) + 4, text, "end"))
    at = left
    for n, (name, values) in enumerate(lines.items()):
        points = [(x(i), y(float(value))) for i, value in enumerate(values, first)]
        shapes += [path(_between(points, top, bottom), n), _arrows(points, top, bottom, n)]
        if len(lines) > 1:
            shapes += [path([(at, 9), (at + 22, 9)], n), label(at + 27, 13, name, "start")]
            at += 58 + 6 * len(name)
    return canvas(*size, f"{', '.join(lines)} against {x_name}", *shapes)


Points = list[tuple[float, float]]


def _between(points: Points, top: float, bottom: float) -> Iterator[tuple[float, float]]:
    """The line, cut off where it crosses an edge."""
    for (x, y), (next_x, next_y) in pairwise([*points, (math.nan, math.nan)]):
        yield x, y if top <= y <= bottom else math.nan
        for edge in (top, bottom) if y < next_y else (bottom, top):
            if math.isfinite(y + next_y) and (y - edge) * (next_y - edge) < 0:
                yield x + (next_x - x) * (edge - y) / (next_y - y), edge


def _arrows(points: Points, top: float, bottom: float, series: int) -> Markup:
    beyond = {x // 12: (x, top if y < top else bottom) for x, y in points if y < top or y > bottom}
    marks = "".join(
        f"M{x - 3:.1f},{y}l3,{-5 if y == top else 5}L{x + 3:.1f},{y}" for x, y in beyond.values()
    )
    kind = f"mslab-series mslab-series-{series % 4}"
    return tag("path", d=marks, class_=kind, style="stroke-width: 1.2") if marks else Markup()
