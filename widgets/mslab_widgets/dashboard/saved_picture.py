"""The dashboard as a picture, which a saved or exported notebook keeps when the widget is gone."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mslab.debug import History
from mslab.debug.monitor.histogram import BINS, HIGHEST, LOWEST
from mslab.debug.monitor.history import Snapshot
from mslab_widgets.common import raster
from mslab_widgets.common.figure import COLOURS, DASHES, GREY, ORANGE, Drawing
from mslab_widgets.dashboard.frame import (
    BANDS,
    WORDS,
    frame,
    layers,
    more_runs,
    predictions,
    status,
)

if TYPE_CHECKING:
    from mslab_widgets.dashboard.callback import Dashboard

WIDTH, PLOT, LONGEST_LABEL = 920, 192, 18
VIEWS = {
    "overview": ("loss", "gradients"),
    "layers": ("sizes", "updates"),
    "gradients": ("loss", "gradients"),
    "weights": ("loss", "weights"),
    "activations": ("loss", "activations"),
    "metrics": ("metrics", "rate"),
    "predictions": ("loss", "confusion"),
    "doctor": ("loss", "sizes"),
}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def check_view(view: str) -> str:
    if not isinstance(view, str) or view not in VIEWS:
        raise ValueError(f"view must be one of {', '.join(VIEWS)}, but got {view!r}.")
    return view


def _statuses(dashboard: Dashboard) -> list[str]:
    several = len(dashboard.runs) > 1
    return [f"{name}: " * several + status(run) for name, run in dashboard.runs.items()]


def summary(dashboard: Dashboard) -> str:
    report = dashboard.history.report
    return "\n".join(_statuses(dashboard) + [str(report)] * bool(report))


def outputs(dashboard: Dashboard, view: str) -> list[dict[str, str]]:
    """The picture, and the doctor's words."""
    picture = raster.picture(drawing(dashboard, view).svg(), "\n".join(_statuses(dashboard)))
    return [picture, {"text/plain": str(dashboard.history.report or "")}]


def drawing(dashboard: Dashboard, view: str) -> Drawing:
    page, runs, top = Drawing(WIDTH), list(dashboard.recent_runs.values()), 14
    for number, run in enumerate(runs):
        if len(runs) > 1:
            page.line([2, 18], [top - 4] * 2, COLOURS[number % 4], 2.5, dash=DASHES[number])
        named = len(runs) > 1 or run.name != "run 1"
        page.text(24 * (len(runs) > 1), top, f"{_cut(run.name, 40)}: " * named + status(run))
        top += 17
    if more := more_runs(dashboard):
        page.text(0, top, more)
        top += 17
    for side, chart in enumerate(VIEWS[view]):
        panel = _Panel(page, side * WIDTH / 2, top + 30, runs, dashboard.history)
        page.text(panel.left, top + 12, WORDS[chart][0], bold=True)
        if chart == "confusion":
            panel.confusion(dashboard._classes)
        elif chart in BANDS:
            panel.dots(chart)
        elif chart in ("loss", "metrics", "rate"):
            panel.curves(chart)
        else:
            panel.histograms(chart)
        page.text(side * WIDTH / 2, panel.bottom + 52, WORDS[chart][1])
    return page


def _cut(name: str, most: int = LONGEST_LABEL) -> str:
    return name if len(name) <= most else "…" + name[1 - most :]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[Any], Any]:
    return lambda value: start + (value - low) / (high - low or 1) * (end - start)


def _ticks(low: float, high: float, finest: float = 0) -> np.ndarray:
    rough = max((high - low) / 6, finest) or 1
    power = 10.0 ** math.floor(math.log10(rough))
    gap = power * next(factor for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    return np.arange(math.ceil(low / gap), math.floor(high / gap) + 1) * gap


class _Panel:
    def __init__(
        self, page: Drawing, left: float, top: float, runs: list[History], current: History
    ) -> None:
        self.page, self.runs, self.current = page, runs, current
        self.left, self.right, self.top, self.bottom = left, left + WIDTH / 2 - 28, top, top + PLOT

    def curves(self, chart: str) -> None:
        page, lines = self.page, list[tuple]()  # (run, steps, values, width, alpha, label)
        frames = [frame(run) for run in self.runs]
        for number, run in enumerate(frames):
            if chart == "loss":
                loss = run["loss"]
                raw = np.column_stack([loss["high"], loss["low"]]).ravel()
                lines.append((number, loss["step"].repeat(2), raw, 1, 0.32, ""))
                lines.append((number, loss["step"], loss["smooth"], 2.5, 1, ""))
            for name, each in {"metrics": run["metrics"], "rate": [("", run["rate"])]}.get(
                chart, ()
            ):
                lines.append((number, each["step"], each["value"], 2, 1, name))
        chance = self.current.chance if chart == "loss" else None
        values = np.concatenate([[0.0, chance or 0], *(line[2] for line in lines)])
        log = chart == "loss" and any(run["soars"] for run in frames)
        y, levels = self._value_axis(values[np.isfinite(values)], log)
        steps = max(1, *(max(run["step"], run["total"]) for run in frames))
        left = self.left + 56
        x = _scale(0, steps, left, self.right)
        for tick in levels:
            page.line([left, self.right], [y(tick)] * 2, alpha=0.25)
            page.text(left - 6, y(tick) + 4, f"{tick:.4g}", "end")
        for tick in _ticks(0, steps, 1):
            page.text(x(tick), self.bottom + 16, f"{tick:,.0f}", "middle")
        page.text((left + self.right) / 2, self.bottom + 32, "step", "middle")
        for number, at, value, width, alpha, name in lines:
            colour = COLOURS[number % 4]
            page.line(x(at), y(value), colour, width, alpha, DASHES[number])
            if name and math.isfinite(value[-1]):
                page.line([x(at[-1])], [y(value[-1])], colour, 6)
                page.text(x(at[-1]), y(value[-1]) - 7, _cut(name), "end", colour)
        if chance:
            page.line([left, self.right], [y(chance)] * 2, dash="2 4")
            page.text(self.right, y(chance) + 13, "guessing", "end")
        run = frames[self.runs.index(self.current)]
        for row, (step, text) in enumerate(run["marks"][-12:]):
            page.line([x(step)] * 2, [self.top, self.bottom], alpha=0.6, dash="3 3")
            side = "end" if step > steps / 2 else "start"
            page.text(x(step), self.top + 28 + row % 6 * 13, f" {text} ", side)
        if chart == "loss" and run["loss"]["warning"]:
            edges = x(np.append(0, run["loss"]["step"]))
            broken = np.concatenate([[0], run["loss"]["nan"] + run["loss"]["inf"] > 0, [0]])
            for start, end in edges[np.flatnonzero(np.diff(broken))].reshape(-1, 2):
                page.box(start, self.top, max(end, start + 2), self.bottom, ORANGE, 0.25)
            page.text(self.right, self.top - 8, run["loss"]["warning"], "end", ORANGE, True)

    def _value_axis(self, values: np.ndarray, log: bool) -> tuple[Callable[[Any], Any], np.ndarray]:
        """The vertical scale, and its ticks."""
        if not log:
            low, high = values.min(), values.max() or float(not values.min())
            return _scale(low, high, self.bottom, self.top), _ticks(low, high)
        powers = np.log10(values[values > 0])
        low, high = math.floor(powers.min()), math.ceil(powers.max())
        y = _scale(low, high, self.bottom, self.top)
        return lambda value: y(np.log10(np.maximum(value, 10.0**low))), 10 ** _ticks(low, high, 1)

    def _rows(self, run: History, chart: str, which: int = -1) -> list[dict]:
        return layers([*run.snapshots.values()][which] if run.snapshots else Snapshot())[chart]

    def _lay_out(self, rows: list[dict], axis: str) -> tuple[Callable[[Any], Any], float]:
        """A row for each layer, on the shared axis of sizes. Gives its scale and their height."""
        page, height = self.page, max(PLOT / (len(rows) or 1), 18)
        left = self.left + 7 * max([4] + [len(_cut(row["name"])) for row in rows]) + 8
        self.bottom, self.right = self.top + height * (len(rows) or 1), self.right - 48
        x = _scale(LOWEST, HIGHEST, left, self.right)
        for power in range(LOWEST, HIGHEST, 2):
            page.line([x(power)] * 2, [self.top, self.bottom], alpha=0.25)
            page.text(x(power), self.bottom + 16, "10" + str(power).translate(_RAISED), "middle")
        page.text((left + self.right) / 2, self.bottom + 32, axis, "middle")
        for i, row in enumerate(rows):
            page.text(left - 8, self.top + (i + 0.5) * height + 4, _cut(row["name"]), "end")
        return x, height

    def histograms(self, chart: str) -> None:
        page, rows = self.page, self._rows(self.current, chart)
        first = {row["name"]: row for row in self._rows(self.current, chart, 0)}
        x, height = self._lay_out(rows, f"size of the {chart[:-1]}")
        edges = x(np.linspace(LOWEST, HIGHEST, BINS + 1)).repeat(2)
        colour = COLOURS[self.runs.index(self.current) % 4]
        for i, row in enumerate(rows):
            base = self.top + (i + 1) * height
            for each, pen in (
                (row, (colour, 0, 0.75)),
                (first.get(row["name"], row), (GREY, 1, 1)),
            ):
                bars = each["counts"].repeat(2) / max(each["counts"].max(), 1) * height * 0.85
                page.line(edges, base - np.concatenate([[0], bars, [0]]), *pen)
            warning = row["warning"]
            page.text(self.right + 6, base - 4, row["note"], "start", ORANGE if warning else GREY)
        note = f"outline: first step · filled: step {max(self.current.snapshots, default=0):,}"
        page.text(self.right + 48, self.top - 8, note, "end")

    def dots(self, chart: str) -> None:
        page, rows = self.page, self._rows(self.current, chart)
        x, height = self._lay_out(rows, "root mean square" if chart == "sizes" else "ratio")
        low, high = np.log10(BANDS[chart])
        page.box(x(low), self.top, x(high), self.bottom, GREY, 0.15)
        heights = {row["name"]: self.top + (i + 0.5) * height for i, row in enumerate(rows)}
        for number, run in enumerate(self.runs):
            shared = [row for row in self._rows(run, chart) if row["name"] in heights]
            sizes = np.array([float(row["value"]) for row in shared]).clip(
                10.0**LOWEST, 10**HIGHEST
            )
            at, y = x(np.log10(sizes)), [heights[row["name"]] for row in shared]
            page.line(at[np.isfinite(at)], np.array(y)[np.isfinite(at)], COLOURS[number % 4], 1.5)
            for across, down in zip(at, y, strict=True):
                page.line([across], [down], COLOURS[number % 4], 8)
        for row in rows:
            text = f"{float(row['value']):.2g}".replace("nan", "NaN")
            page.text(self.right + 6, heights[row["name"]] + 4, text)

    def confusion(self, classes: list[str]) -> None:
        if self.current.evaluation is None:
            return self.page.text(self.left, self.top + 12, "No classifier was evaluated.")
        page, data = self.page, predictions(self.current.evaluation, classes)
        count, left = len(data["classes"]), self.left + 80
        wide, high = min((self.right - left) / count, 60), max(PLOT / count, 16)
        self.bottom = self.top + high * count
        for i, (name, row) in enumerate(zip(data["classes"], data["confusion"], strict=True)):
            page.text(left - 6, self.top + (i + 0.5) * high + 4, _cut(name, 10), "end")
            page.text(left + (i + 0.5) * wide, self.bottom + 16, name[: int(wide / 7)], "middle")
            for j, number in enumerate(row):
                x, y, shade = (
                    left + j * wide,
                    self.top + i * high,
                    math.sqrt(number / (sum(row) or 1)),
                )
                if number:
                    page.box(x, y, x + wide, y + high, COLOURS[i != j], 0.08 + 0.3 * shade)
                    page.text(x + wide / 2, y + high / 2 + 4, str(number), "middle")
        page.text(left, self.bottom + 32, "rows: true class · columns: predicted class")
        page.text(self.right, self.top - 8, data["summary"], "end")
