"""The one chart in Python, for playgrounds and saved pictures. curve.js is its live twin.

Matplotlib would take a second to import and too long for each frame of a playground, and it knows
none of the theme's colours.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from mslab._base.translation import tr
from mslab.debug.monitor.histogram import HIGHEST, LOWEST
from mslab_widgets.common.figure import COLOURS, DASHES, ORANGE, Drawing, width_of

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def powers_of_ten(*powers: int) -> dict[float, str]:
    """The ticks of an axis of powers."""
    return {n: f"{10.0**n:g}" if -5 < n < 4 else "10" + str(n).translate(_RAISED) for n in powers}


def cut(name: str, most: int = 18) -> str:
    """The end of a name, if it is too long to show."""
    return name if len(name) <= most else "…" + name[1 - most :]


@dataclass
class Axis:
    """From `low` to `high`, with a text at each of the `ticks`."""

    low: float
    high: float
    ticks: Mapping[float, str] = field(default_factory=dict)
    name: str = ""
    log: bool = False

    @classmethod
    def of_steps(cls, first: float, last: float) -> "Axis":
        return cls(first, last, {at: f"{at:,.0f}" for at in _round(first, last, 1)}, tr("step"))

    @classmethod
    def between(cls, ends: list[float], name: str = "") -> "Axis":
        low, high = ends
        return cls(low, high, {at: f"{at:.6g}" for at in _round(low, high)}, name)

    @classmethod
    def around(cls, values: np.ndarray, log: bool = False) -> "Axis":
        """An axis with room for all finite `values` and, unless it is logarithmic, for 0."""
        values = values[np.isfinite(values)]
        if log:
            powers = np.log10(values[values > 0])
            low, high = math.floor(powers.min()), math.ceil(powers.max())
            ends, ticks = (10.0**low, 10.0**high), 10 ** _round(low, high, 1)
        else:
            ends = (values.min(initial=0), values.max(initial=0)) if values.any() else (0, 1)
            ticks = _round(*ends)
        return cls(*ends, {at: f"{at:.4g}" for at in ticks}, log=log)

    def share(self, values: Any) -> Any:
        """How far along the axis `values` lie, from 0 to 1. Zero is at the foot of a log axis."""
        values, low, high = np.asarray(values, float), self.low, self.high
        if self.log:
            values, low, high = map(np.log10, (np.maximum(values, low), low, high))
        return (values - low) / (high - low or 1)


def _round(low: float, high: float, finest: float = 0) -> np.ndarray:
    """At most seven round numbers between `low` and `high`."""
    rough = max((high - low) / 6, finest) or 1
    power = 10.0 ** math.floor(math.log10(rough))
    gap = power * next(factor for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    return np.arange(math.ceil(low / gap), math.floor(high / gap) + 1) * gap


class Chart:
    """Two axes on `page`, in the box (left, top, right, bottom). `x` and `y` give pixels."""

    def __init__(self, page: Drawing, box: tuple[float, ...], across: Axis, up: Axis) -> None:
        self.page, self.across, self.up = page, across, up
        self.left, self.top, self.right, self.bottom = box
        for at, text in up.ticks.items():
            page.line([self.left, self.right], [self.y(at)] * 2, alpha=0.25)
            page.text(self.left - 7, self.y(at) + 4, text, "end")
        for at, text in across.ticks.items():
            if not up.ticks:  # rules run one way only
                page.line([self.x(at)] * 2, [self.top, self.bottom], alpha=0.25)
            page.text(self.x(at), self.bottom + 17, text, "middle")
        page.text((self.left + self.right) / 2, self.bottom + 34, across.name, "middle")

    def x(self, values: Any) -> Any:
        return self.left + self.across.share(values).clip(0, 1) * (self.right - self.left)

    def y(self, values: Any) -> Any:
        return self.bottom + self.up.share(values) * (self.top - self.bottom)

    def line(self, at: Any, values: Any, colour: str, *pen: Any, **named: Any) -> None:
        """It breaks at NaN. Values beyond the axis are small arrows on the edge, and no line."""
        x, y = self.x(at), self.y(values)
        beyond = (y < self.top) | (y > self.bottom)
        arrows = {a // 12: (a, b) for a, b in zip(x[beyond], y[beyond], strict=True)}
        if arrows:
            x, y = np.transpose([*self._inside(x.tolist(), y.tolist())])
        self.page.line(x, y, colour, *pen, **named)
        for a, b in arrows.values():
            edge, tip = (self.top, -5) if b < self.top else (self.bottom, 5)
            self.page.line([a - 3, a, a + 3], [edge, edge + tip, edge], colour, 1.2)

    def _inside(self, xs: list[float], ys: list[float]) -> Iterator[tuple[float, float]]:
        """The line, cut off where it crosses an edge."""
        for (x, y), (next_x, next_y) in pairwise([*zip(xs, ys, strict=True), (math.nan, math.nan)]):
            yield x, y if self.top <= y <= self.bottom else math.nan
            for edge in (self.top, self.bottom) if y < next_y else (self.bottom, self.top):
                if math.isfinite(y + next_y) and (y - edge) * (next_y - edge) < 0:
                    yield x + (next_x - x) * (edge - y) / (next_y - y), edge


def curve_chart(
    page: Drawing,
    box: tuple[float, ...],
    lines: list[dict],
    steps: Axis,
    log: bool,
    room: float = 0,
) -> Chart:
    """`lines` as curve.js takes them, on an axis that also has `room` for that value."""
    pale = [np.column_stack([e.get("high", ()), e.get("low", ())]).ravel() for e in lines]
    values = np.concatenate([[room], *pale, *(each["smooth"] for each in lines)])
    chart = Chart(page, box, steps, Axis.around(values, log))
    for line, raw in zip(lines, pale, strict=True):
        at, colour, dash = line["step"], COLOURS[line["run"] % 4], DASHES[line["run"] % 8]
        if len(raw):
            chart.line(at.repeat(2), raw, colour, 1, 0.32, dash)
        chart.line(at, line["smooth"], colour, 2.5 if len(at) > 1 else 7, 1, dash)
    return chart


class LayerChart(Chart):
    """A row for each layer in `rows`, on an axis of sizes: of their powers of ten."""

    def __init__(self, page: Drawing, box: tuple[float, ...], rows: list[dict], title: str) -> None:
        """The names take room from the box's left, and many rows make it taller."""
        names, (left, top, right, bottom) = [cut(row["name"], 24) for row in rows], box
        box = (
            left + max([28, *map(width_of, names)]) + 8,
            top,
            right,
            max(bottom, top + 18 * len(rows)),
        )
        powers = range(LOWEST, HIGHEST, 2)
        ticks: dict[float, str] = {n: "10" + str(n).translate(_RAISED) for n in powers}
        super().__init__(page, box, Axis(LOWEST, HIGHEST, ticks, title), Axis(len(rows) or 1, 0))
        self.rows = rows
        for row, name in enumerate(names):
            page.text(self.left - 8, self.y(row + 0.5) + 4, name, "end")

    def histograms(self, first: list[dict], colour: str) -> None:
        """The rows filled, and those of the `first` step in outline."""
        then = {row["name"]: row for row in first}
        for i, row in enumerate(self.rows):
            for each, ink, width, alpha in [
                (row, colour, 0, 0.75),
                (then.get(row["name"], row), "", 1, 1),
            ]:
                counts = each["counts"]
                edges = np.linspace(self.left, self.right, len(counts) + 1).repeat(2)
                bars = np.pad(counts.repeat(2), 1) / max(counts.max(), 1)
                self.page.line(edges, self.y(i + 1 - 0.85 * bars), ink, width, alpha)

    def notes(self, texts: list[str]) -> None:
        for i, (row, text) in enumerate(zip(self.rows, texts, strict=True)):
            colour = ORANGE if row.get("warning") else ""
            self.page.text(self.right + 6, self.y(i + 0.5) + 4, text, colour=colour)
