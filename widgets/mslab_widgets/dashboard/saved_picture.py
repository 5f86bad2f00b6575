"""The dashboard as a picture, which a saved or exported notebook keeps when the widget is gone."""

import math
from collections.abc import Sequence

import numpy as np

from mslab.debug import History, TrainingRecorder
from mslab.debug.monitor.histogram import LOWEST
from mslab.debug.monitor.history import Snapshot
from mslab_widgets.common import raster
from mslab_widgets.common.chart import Axis, Chart, LayerChart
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


def check_view(view: str) -> str:
    if not isinstance(view, str) or view not in VIEWS:
        raise ValueError(f"view must be one of {', '.join(VIEWS)}, but got {view!r}.")
    return view


def _statuses(dashboard: TrainingRecorder) -> list[str]:
    several = len(dashboard.runs) > 1
    return [f"{name}: " * several + status(run) for name, run in dashboard.runs.items()]


def summary(dashboard: TrainingRecorder) -> str:
    report = dashboard.history.report
    return "\n".join(_statuses(dashboard) + [str(report)] * bool(report))


def outputs(dashboard: TrainingRecorder, view: str, classes: Sequence[str]) -> list[dict[str, str]]:
    """The picture, and the doctor's words."""
    picture = raster.picture(
        drawing(dashboard, view, classes).svg(), "\n".join(_statuses(dashboard))
    )
    return [picture, {"text/plain": str(dashboard.history.report or "")}]


def drawing(dashboard: TrainingRecorder, view: str, classes: Sequence[str] = ()) -> Drawing:
    page, runs, top = Drawing(WIDTH), list(dashboard.recent_runs.values()), 14
    for number, run in enumerate(runs):
        words = f"{_cut(run.name, 40)}: " * (len(runs) > 1 or run.name != "run 1") + status(run)
        if len(runs) > 1:
            page.key(2, top, words, COLOURS[number % 4], DASHES[number])
        else:
            page.text(0, top, words)
        top += 17
    if more := more_runs(dashboard):
        page.text(0, top, more)
        top += 17
    for side, chart in enumerate(VIEWS[view]):
        panel = _Panel(page, side * WIDTH / 2, top + 30, runs, dashboard.history)
        page.text(panel.left, top + 12, WORDS[chart][0], bold=True)
        if chart == "confusion":
            panel.confusion(classes)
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
            else:
                named = run["metrics"] if chart == "metrics" else [("", run["rate"])]
                lines += [(number, each["step"], each["value"], 2, 1, name) for name, each in named]
        chance = self.current.chance if chart == "loss" else None
        values = np.concatenate([[chance or 0], *(line[2] for line in lines)])
        up = Axis.around(values, log=chart == "loss" and any(run["soars"] for run in frames))
        steps = Axis.of_steps(0, max(1, *(max(run["step"], run["total"]) for run in frames)))
        plot = Chart(page, (self.left + 56, self.top, self.right, self.bottom), steps, up)
        for number, at, value, width, alpha, name in lines:
            colour = COLOURS[number % 4]
            plot.line(at, value, colour, width, alpha, DASHES[number])
            if name and math.isfinite(value[-1]):
                plot.line(at[-1:], value[-1:], colour, 6)
                page.text(plot.x(at[-1]), plot.y(value[-1]) - 7, _cut(name), "end", colour)
        if chance:
            plot.line([0, steps.high], [chance] * 2, GREY, dash="2 4")
            page.text(self.right, plot.y(chance) + 13, "guessing", "end")
        run = frames[self.runs.index(self.current)]
        for row, (step, text) in enumerate(run["marks"][-12:]):
            page.line([plot.x(step)] * 2, [self.top, self.bottom], alpha=0.6, dash="3 3")
            side = "end" if step > steps.high / 2 else "start"
            page.text(plot.x(step), self.top + 28 + row % 6 * 13, f" {text} ", side)
        if chart == "loss" and run["loss"]["warning"]:
            edges = plot.x(np.append(0, run["loss"]["step"]))
            broken = np.concatenate([[0], run["loss"]["nan"] + run["loss"]["inf"] > 0, [0]])
            for start, end in edges[np.flatnonzero(np.diff(broken))].reshape(-1, 2):
                page.box(start, self.top, max(end, start + 2), self.bottom, ORANGE, 0.25)
            page.text(self.right, self.top - 8, run["loss"]["warning"], "end", ORANGE, True)

    def _rows(self, run: History, chart: str, which: int = -1) -> list[dict]:
        return layers([*run.snapshots.values()][which] if run.snapshots else Snapshot())[chart]

    def _lay_out(self, rows: list[dict], axis: str) -> LayerChart:
        names = [_cut(row["name"]) for row in rows]
        left = self.left + 7 * max([4, *map(len, names)]) + 8
        self.bottom = self.top + max(PLOT, 18 * len(rows))
        return LayerChart(self.page, (left, self.top, self.right - 48, self.bottom), names, axis)

    def histograms(self, chart: str) -> None:
        rows, colour = self._rows(self.current, chart), COLOURS[self.runs.index(self.current) % 4]
        first = {row["name"]: row for row in self._rows(self.current, chart, 0)}
        plot = self._lay_out(rows, f"size of the {chart[:-1]}")
        for i, row in enumerate(rows):
            plot.histogram(i, row["counts"], colour, 0, 0.75)
            plot.histogram(i, first.get(row["name"], row)["counts"])
            plot.note(i, row["note"], ORANGE if row["warning"] else GREY)
        note = f"outline: first step · filled: step {max(self.current.snapshots, default=0):,}"
        self.page.text(self.right, self.top - 8, note, "end")

    def dots(self, chart: str) -> None:
        rows = self._rows(self.current, chart)
        plot = self._lay_out(rows, "root mean square" if chart == "sizes" else "ratio")
        low, high = plot.x(np.log10(BANDS[chart]))
        self.page.box(low, self.top, high, self.bottom, GREY, 0.15)
        middles = {row["name"]: i + 0.5 for i, row in enumerate(rows)}
        for number, run in enumerate(self.runs):
            sizes = {row["name"]: float(row["value"]) for row in self._rows(run, chart)}
            known = [name for name in sizes if name in middles and not math.isnan(sizes[name])]
            powers = np.log10([max(sizes[name], 10.0**LOWEST) for name in known])
            plot.line(powers, [middles[name] for name in known], COLOURS[number % 4], 1.5)
            for power, name in zip(powers, known, strict=True):
                plot.line([power], [middles[name]], COLOURS[number % 4], 8)
        for i, row in enumerate(rows):
            plot.note(i, f"{float(row['value']):.2g}".replace("nan", "NaN"))

    def confusion(self, classes: Sequence[str]) -> None:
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
                if number:
                    x, y, shade = left + j * wide, self.top + i * high, math.sqrt(number / sum(row))
                    page.box(x, y, x + wide, y + high, COLOURS[i != j], 0.08 + 0.3 * shade)
                    page.text(x + wide / 2, y + high / 2 + 4, str(number), "middle")
        page.text(left, self.bottom + 32, "rows: true class · columns: predicted class")
        page.text(self.right, self.top - 8, data["summary"], "end")
