"""What a saved notebook keeps of a view once the widget is gone: one picture, and its words."""

import textwrap
from typing import Any

import numpy as np

from mslab._base.columns import padded, width, wrapped
from mslab._base.translation import tr
from mslab_widgets.common import raster
from mslab_widgets.common.chart import Axis, LayerChart, curve_chart
from mslab_widgets.common.figure import COLOURS, DASHES, Drawing
from mslab_widgets.common.frontend import WIDGETS, Json
from mslab_widgets.common.typeset import saved_picture
from mslab_widgets.drawing import Markup, listing, row, tag, titled

_MOST_RUNS, _MOST_COLUMNS, _MOST_CHARTS, _WIDTH = 20, 8, 4, 432
_TINTS = (  # only a browser knows the variable from which graph.css takes them
    ".mslab-box rect { fill: #f0f0f0; stroke: #808080; } "
    ".mslab-box.mslab-learns rect { fill: #e0eef6; stroke: var(--mslab-blue); }"
    ".mslab-toggle { display: none; }"
)


def words(reply: Json) -> str:
    message, rows = _message(reply), _rows(reply)
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(padded, each, widths)).rstrip() for each in rows]
    return "\n".join(filter(None, [message, *lines]))


def bundle(reply: Json) -> Json:
    pictures, rows = _pictures(reply), [each[:_MOST_COLUMNS] for each in _rows(reply)]
    if pictures and reply["view"] == "graph":
        return raster.picture(pictures[0], words(reply))
    parts = [tag("p", _message(reply))]
    if not (pictures and reply["view"] in ("histograms", "images")):
        parts.append(listing(rows))
    return saved_picture([*parts, row(*pictures)], words(reply))


def _message(reply: Json) -> str:
    data = reply.get("data", reply)
    if reply.get("runs") == []:
        return tr(
            "There are no runs in {folder} yet. SummaryCollector records them.",
            folder=reply["folder"],
        )
    problems = [
        f"{run['title']}: {each}" for run in reply.get("runs", ()) for each in run["problems"]
    ]
    said = [data[key] for key in ("trouble", "empty", "verdict") if key in data]
    return "\n".join(said + [*reply.get("problems", ()), *problems][:_MOST_RUNS])


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _rows(reply: Json) -> list[list[str]]:
    """A table with its heading, or nothing."""
    data, rows = reply.get("data", {}), []
    if "outline" in data:
        rows = [[tr("layer"), tr("kind"), tr("gives")], *data["outline"]]
    elif "ridges" in data:
        rows = [[tr(data["family"]), tr("size at first"), tr("at step {step}", step=data["step"])]]
        pairs = zip(data["first"], data["rows"], strict=True)
        rows += [[now["name"], first["value"], now["value"]] for first, now in pairs]
    elif "pictures" in data:
        rows = [
            [tr("image"), tr("step")],
            *([each["tag"], each["step"]] for each in data["pictures"]),
        ]
    elif "ops" in data:
        rows = [[tr("op"), tr("phase"), tr("layer"), "ms"]]
        rows += [
            [op["op"], tr(op["phase"]), op["layer"], 1e3 * op["seconds"]] for op in data["ops"]
        ]
    elif "charts" in data and reply["runs"]:
        runs = reply["runs"][:_MOST_RUNS]
        keys = _columns(runs)
        rows = [[tr("run"), *(key for _, key in keys)]]
        rows += [[run["title"], *(_entry(run, *each) for each in keys)] for run in runs]
        if more := len(reply["runs"]) - len(runs):
            rows.append([tr("and {count} more", count=more)] + [""] * len(keys))
    return [list(map(_cell, each)) for each in rows]


def _entry(run: Json, part: str, key: str) -> str:
    text, step = _cell(run[part].get(key, "")), run["measured"].get(key)
    return (
        tr("{value} at step {step:,}", value=text, step=step)
        if part == "results" and step is not None
        else text
    )


def _columns(runs: list[Json]) -> list[tuple[str, str]]:
    """The first settings that differ, then the results, then the other settings."""
    settings, results = (
        list(dict.fromkeys((part, key) for run in runs for key in run[part]))
        for part in ("settings", "results")
    )
    differing = [(p, key) for p, key in settings if len({run[p].get(key) for run in runs}) > 1]
    return list(dict.fromkeys(differing[:4] + results + settings))


def _pictures(reply: Json) -> list[Markup]:
    data = reply.get("data", {})
    if "svg" in data:
        style = tag("style", (WIDGETS / "insight/graph.css").read_text(encoding="utf-8"), _TINTS)
        size = {"width": data["width"], "height": data["height"]}
        return [tag("svg", style, data["svg"], xmlns="http://www.w3.org/2000/svg", **size)]
    if "ridges" in data:
        return [Markup(_histograms(data))]
    if "pictures" in data:
        shown = data["pictures"][:_MOST_CHARTS]
        return [titled(each["tag"], tag("img", src=each["url"], width=_WIDTH)) for each in shown]
    return [curves(each) for each in data.get("charts", [])[:_MOST_CHARTS] if each["lines"]]


def curves(data: Json) -> Markup:
    page, right, key = Drawing(_WIDTH), _WIDTH - 24, 274
    page.text(0, 14, data["tag"], bold=True)
    page.text(right, 14, tr("smoothed") * data["smoothed"], "end")
    steps = Axis.of_steps(data["start"], data["steps"])
    curve_chart(page, (56, 30, right, 220), data["lines"], steps, data.get("log", False))
    for each in data["lines"]:
        page.key(56, key, "", COLOURS[each["run"] % 4], DASHES[each["run"] % 8])
        name = each["name"]
        if np.any(each.get("broken", False)):
            name = tr("{name} (with NaN or infinity)", name=name)
        for piece in [part for line in wrapped(name, 48) for part in textwrap.wrap(line, 48)]:
            page.text(84, key, piece)
            key += 16
    return Markup(page.svg())


def _histograms(data: Json) -> str:
    page, rows = Drawing(664), data["rows"]
    page.text(
        0,
        14,
        tr("Size of the {family} at step {step:,}", family=tr(data["family"]), step=data["step"]),
        bold=True,
    )
    chart = LayerChart(page, (0, 28, 594, 28 + 22 * len(rows)), rows, tr("outline: first step"))
    chart.histograms(data["first"], COLOURS[0])
    chart.notes([each["note"] or f"{float(each['value']):.2g}" for each in rows])
    return page.svg()
