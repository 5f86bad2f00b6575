"""The dashboard as a picture, which a saved or exported notebook keeps when the widget is gone."""

import math
from collections.abc import Sequence

import numpy as np

from mslab._base.translation import tr
from mslab.debug import History, TrainingRecorder
from mslab.debug.monitor.histogram import LOWEST
from mslab.debug.monitor.history import Snapshot
from mslab_widgets.common import raster
from mslab_widgets.common.chart import Axis, Chart, LayerChart, curve_chart, cut
from mslab_widgets.common.figure import COLOURS, DASHES, GREY, ORANGE, Drawing, fitted, width_of
from mslab_widgets.common.frontend import Json
from mslab_widgets.dashboard import frame
from mslab_widgets.dashboard.predictions import predictions, scale, sheet

WIDTH, PLOT = 920, 192
VIEWS = {
    "overview": ("loss", "gradients"),
    "layers": ("sizes", "updates"),
    "gradients": ("loss", "gradients"),
    "weights": ("loss", "weights"),
    "activations": ("loss", "activations"),
    "metrics": ("metrics", "rate"),
    "predictions": ("loss", "confusion"),
    "samples": ("loss", "samples"),
    "doctor": ("loss", "sizes"),
}


def check_view(view: str) -> str:
    if not isinstance(view, str) or view not in VIEWS:
        raise ValueError(f"view must be one of {', '.join(VIEWS)}, but got {view!r}.")
    return view


def _statuses(dashboard: TrainingRecorder) -> list[str]:
    several = len(dashboard.runs) > 1
    return [f"{name}: " * several + frame.status(run) for name, run in dashboard.runs.items()]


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
    page, runs, history = Drawing(WIDTH), list(dashboard.recent_runs.values()), dashboard.history
    lines = [f"{cut(run.name, 40)}: {frame.status(run)}" for run in runs]
    top = 14
    for number, words in enumerate(lines):
        if len(runs) > 1:
            page.key(2, top, words, COLOURS[number % 4], DASHES[number])
        else:
            page.text(0, top, words.removeprefix("run 1: "))
        top += 17
    if note := frame.more_runs(dashboard):
        page.text(0, top, note)
        top += 17
    for side, chart in enumerate(VIEWS[view]):
        panel = _Panel(page, side * WIDTH / 2, top + 30, runs, history)
        if chart == "confusion" and history.evaluation:
            data = predictions(history.evaluation, classes)
            getattr(panel, chart := data["chart"])(data)
        elif chart == "confusion":
            page.text(panel.left, panel.top + 12, tr("Nothing was evaluated."))
        elif chart == "samples":
            panel.samples()
        elif chart in frame.BANDS:
            panel.dots(chart)
        elif chart == "loss":
            chart = "losses" if len(runs) == 1 and len(history.losses) > 1 else chart
            panel.loss(together=chart == "losses")
        elif chart in ("metrics", "rate"):
            panel.readings(chart)
        else:
            panel.histograms(chart)
        page.text(panel.left, top + 12, tr(frame.WORDS[chart][0]), bold=True)
        page.text(panel.left, panel.bottom + 52, tr(frame.WORDS[chart][1]))
    return page


class _Panel:
    def __init__(
        self, page: Drawing, left: float, top: float, runs: list[History], current: History
    ) -> None:
        self.page, self.runs, self.current = page, runs, current
        self.frames, self.number = [frame.frame(run) for run in runs], runs.index(current)
        self.left, self.right, self.top, self.bottom = left, left + WIDTH / 2 - 28, top, top + PLOT

    def _plot(self, lines: list[dict], log: bool = False, room: float = 0) -> Chart:
        """Curves against the step, with the marks of the current run."""
        last = max(1, *(max(run["step"], run["total"]) for run in self.frames))
        box = self.left + 56, self.top, self.right, self.bottom
        plot = curve_chart(self.page, box, lines, Axis.of_steps(0, last), log, room)
        for row, (step, text) in enumerate(self.current.marks[-12:]):
            self.page.line([plot.x(step)] * 2, [self.top, self.bottom], alpha=0.6, dash="3 3")
            side = "end" if step > last / 2 else "start"
            self.page.text(plot.x(step), self.top + 28 + row % 6 * 13, f" {text} ", side)
        return plot

    def loss(self, together: bool) -> None:
        """Each run's loss, or the several losses of the only run `together`."""
        page, chance = self.page, None if together else self.current.chance
        lines = [run["loss"] | {"run": number} for number, run in enumerate(self.frames)]
        lines = self.frames[0]["losses"] if together else lines
        plot = self._plot(lines, any(run["soars"] for run in self.frames), chance or 0)
        if chance:
            plot.line([0, plot.across.high], [chance] * 2, GREY, dash="2 4")
            page.text(self.right, plot.y(chance) + 13, tr("guessing"), "end")
        for n, line in enumerate(lines * together):
            x, y = self.left + 56 + n % 3 * 130, self.bottom + 54 + n // 3 * 17
            page.key(x, y, fitted(line["name"], 98), COLOURS[n % 4], DASHES[n])
        loss = max(lines, key=lambda line: line["warning"]) if together else lines[self.number]
        if loss["warning"]:
            edges = plot.x(np.append(0, loss["step"]))
            broken = np.concatenate([[0], loss["nan"] + loss["inf"] > 0, [0]])
            for start, end in edges[np.flatnonzero(np.diff(broken))].reshape(-1, 2):
                page.box(start, self.top, max(end, start + 2), self.bottom, ORANGE, 0.25)
            page.text(self.right, self.top - 8, loss["warning"], "end", ORANGE, True)
        self.bottom += together * (math.ceil(len(lines) / 3) * 17 + 4)

    def readings(self, chart: str) -> None:
        lines = [
            {"run": number, "name": name, "step": each["step"], "smooth": each["value"]}
            for number, run in enumerate(self.frames)
            for name, each in (run["metrics"] if chart == "metrics" else [("", run["rate"])])
        ]
        plot = self._plot(lines)
        for line in lines:
            if line["name"] and math.isfinite(value := line["smooth"][-1]):
                at, colour = line["step"][-1], COLOURS[line["run"] % 4]
                plot.line([at], [value], colour, 6)
                self.page.text(plot.x(at), plot.y(value) - 7, cut(line["name"]), "end", colour)

    def _rows(self, run: History, chart: str, which: int = -1) -> list[dict]:
        return frame.layers(([*run.snapshots.values()] or [Snapshot()])[which])[chart]

    def _lay_out(self, chart: str, axis: str) -> LayerChart:
        box = self.left, self.top, self.right - 48, self.bottom
        plot = LayerChart(self.page, box, self._rows(self.current, chart), axis)
        self.bottom = plot.bottom
        return plot

    def histograms(self, chart: str) -> None:
        plot = self._lay_out(chart, tr(frame.SIZE_NAMES[chart]))
        plot.histograms(self._rows(self.current, chart, 0), COLOURS[self.number % 4])
        plot.notes([row["note"] for row in plot.rows])
        note = tr(
            "outline: first step · filled: step {step:,}",
            step=max(self.current.snapshots, default=0),
        )
        self.page.text(self.right, self.top - 8, note, "end")

    def dots(self, chart: str) -> None:
        plot = self._lay_out(chart, tr("root mean square") if chart == "sizes" else tr("ratio"))
        low, high = plot.x(np.log10(frame.BANDS[chart]))
        self.page.box(low, self.top, high, self.bottom, GREY, 0.15)
        middles = {row["name"]: i + 0.5 for i, row in enumerate(plot.rows)}
        for number, run in enumerate(self.runs):
            sizes = {row["name"]: float(row["value"]) for row in self._rows(run, chart)}
            known = [name for name in sizes if name in middles and not math.isnan(sizes[name])]
            powers = np.log10([max(sizes[name], 10.0**LOWEST) for name in known])
            plot.line(powers, [middles[name] for name in known], COLOURS[number % 4], 1.5)
            for power, name in zip(powers, known, strict=True):
                plot.line([power], [middles[name]], COLOURS[number % 4], 8)
        plot.notes([f"{float(row['value']):.2g}".replace("nan", "NaN") for row in plot.rows])

    def confusion(self, data: Json) -> None:
        page, names = self.page, [cut(name, 10) for name in data["classes"]]
        count, left = len(names), self.left + max(80, *(width_of(name) + 8 for name in names))
        wide, high = min((self.right - left) / count, 60), max(PLOT / count, 16)
        self.bottom = self.top + high * count
        for i, (name, row) in enumerate(zip(data["classes"], data["confusion"], strict=True)):
            page.text(left - 6, self.top + (i + 0.5) * high + 4, cut(name, 10), "end")
            page.text(
                left + (i + 0.5) * wide, self.bottom + 16, fitted(name, max(wide, 14)), "middle"
            )
            for j, number in enumerate(row):
                if number:
                    x, y, shade = left + j * wide, self.top + i * high, math.sqrt(number / sum(row))
                    page.box(x, y, x + wide, y + high, COLOURS[i != j], 0.08 + 0.3 * shade)
                    page.text(x + wide / 2, y + high / 2 + 4, str(number), "middle")
        page.text(left, self.bottom + 32, tr("rows: true class · columns: predicted class"))
        page.text(self.right, self.top - 8, data["summary"], "end")

    def scatter(self, data: Json) -> None:
        box, ends = (self.left + 56, self.top, self.right, self.bottom), data["range"]
        plot = Chart(self.page, box, Axis.between(ends, tr("true")), Axis.between(ends))
        plot.line(ends, ends, GREY, dash="4 3")
        for x, y in zip(plot.x(data["true"]), plot.y(data["predicted"]), strict=True):
            self.page.line([x], [y], COLOURS[0], 5, 0.55)
        self.page.text(self.right, self.top - 4, data["summary"], "end")

    def positions(self, data: Json) -> None:
        page, line = self.page, data["line"]
        across = Axis.of_steps(1, len(line["step"]))
        across.name, self.bottom = tr("position"), self.top + PLOT / 2
        curve_chart(
            page, (self.left + 56, self.top, self.right, self.bottom), [line], across, False, 1
        )
        page.text(self.right, self.top - 8, data["summary"], "end")
        for card in data["samples"]:
            x, ys = self.left + 64, self.bottom + 52 + 15 * np.arange(len(card["rows"]))
            for name, y in zip(card["rows"], ys, strict=True):
                page.text(x - 8, y, tr(name), "end")
            for wrong, *tokens in zip(card["wrong"], *card["rows"].values(), strict=True):
                if (x := x + (wide := max(map(width_of, tokens)) + 6)) > self.right:
                    break
                for token, y in zip(tokens, ys, strict=True):
                    bad = bool(wrong and y == ys[-1])
                    page.text(x - wide / 2, y, token, "middle", ORANGE * bad, bad)
            self.bottom = ys[-1] - 28

    def samples(self) -> None:
        """The latest under each name."""
        page, room, y = self.page, self.right - self.left, self.top
        if not self.current.samples:
            page.text(self.left, y + 12, tr("No images or texts were logged."))
        for name, logged in self.current.samples.items():
            step, sample = next(reversed(logged.items()))
            page.text(self.left, y, tr("{name}, at step {step:,}", name=cut(name, 30), step=step))
            if isinstance(sample, str):
                lines = _wrapped(sample, room)
            else:
                pixels, lines = sheet(sample), [scale(sample)]
                zoom = min(room / pixels.shape[1], PLOT / len(pixels))
                page.image(pixels, self.left, y + 6, zoom)
                y += zoom * len(pixels) + 6
            for line in lines:
                page.text(self.left, y := y + 16, line, colour=raster.COLOURS["mslab-text"])
            y += 26
        self.bottom = y - 70


def _wrapped(text: str, room: float, most: int = 8) -> list[str]:
    lines: list[str] = []
    for rest in text.splitlines()[: most + 1]:
        while rest and len(lines) <= most:
            lines.append(line := fitted(rest[:100], room))
            rest = rest[len(line) :]
    return lines if len(lines) <= most else [*lines[:most], "…"]
