"""What a saved notebook keeps of a view once the widget is gone: one picture, and its words."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np

from mslab.debug.monitor.histogram import BINS, HIGHEST, LOWEST
from mslab_widgets.common import raster
from mslab_widgets.common.figure import COLOURS, DASHES, Drawing
from mslab_widgets.common.frontend import WIDGETS
from mslab_widgets.common.typeset import typeset
from mslab_widgets.drawing import Markup, row, tag

Json = dict[str, Any]

_MOST_RUNS, _MOST_COLUMNS, _MOST_CHARTS, _WIDTH = 20, 8, 4, 432
_TINTS = (  # only a browser knows the variable from which graph.css takes them
    ".mslab-box rect { fill: #f0f0f0; stroke: #808080; } "
    ".mslab-box.mslab-learns rect { fill: #e0eef6; stroke: var(--mslab-blue); }"
    ".mslab-toggle { display: none; }"
)


def words(reply: Json) -> str:
    message, rows = _message(reply), _rows(reply)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, each, widths)).rstrip() for each in rows]
    return "\n".join(filter(None, [message, *lines]))


def bundle(reply: Json) -> Json:
    pictures, rows = _pictures(reply), [each[:_MOST_COLUMNS] for each in _rows(reply)]
    if pictures and reply["view"] == "graph":
        return raster.picture(pictures[0], words(reply))
    parts = [tag("p", _message(reply))]
    if not (pictures and reply["view"] in ("histograms", "images")):
        parts.append(table(rows))
    return raster.picture(typeset(tag("div", *parts, row(*pictures))), words(reply))


def table(rows: list[list[str]]) -> Markup:
    """The first row is the heading."""
    lines = (tag("tr", *(tag("td" if n else "th", c) for c in each)) for n, each in enumerate(rows))
    return tag("table", *lines)


def _message(reply: Json) -> str:
    data = reply.get("data", reply)
    if reply.get("runs") == []:
        return f"There are no runs in {reply['folder']} yet. SummaryCollector records them."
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
        rows = [["layer", "kind", "gives"], *data["outline"]]
    elif "ridges" in data:
        rows = [[data["family"], "size at first", f"at step {data['step']}"]]
        pairs = zip(data["first"], data["rows"], strict=True)
        rows += [[now["name"], first["value"], now["value"]] for first, now in pairs]
    elif "pictures" in data:
        rows = [["image", "step"], *([each["tag"], each["step"]] for each in data["pictures"])]
    elif "ops" in data:
        rows = [["op", "phase", "layer", "ms"]]
        rows += [[op["op"], op["phase"], op["layer"], 1e3 * op["seconds"]] for op in data["ops"]]
    elif "charts" in data and reply["runs"]:
        runs = reply["runs"][:_MOST_RUNS]
        keys = _columns(runs)
        rows = [["run", *(key for _, key in keys)]]
        rows += [[run["title"], *(run[part].get(key, "") for part, key in keys)] for run in runs]
        if more := len(reply["runs"]) - len(runs):
            rows.append([f"and {more} more"] + [""] * len(keys))
    return [list(map(_cell, each)) for each in rows]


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
        return [
            tag("figure", tag("figcaption", each["tag"]), tag("img", src=each["url"], width=_WIDTH))
            for each in data["pictures"][:_MOST_CHARTS]
        ]
    return [curves(each) for each in data.get("charts", [])[:_MOST_CHARTS] if each["lines"]]


def curves(chart: Json) -> Markup:
    page, across, down = Drawing(_WIDTH), (56, _WIDTH - 24), (220, 30)
    values = np.concatenate([[0], *(each["smooth"] for each in chart["lines"])])
    values = values[np.isfinite(values)]
    steps, heights = (chart["start"], chart["steps"]), (values.min(), values.max() or 1)
    page.text(0, 14, chart["tag"], bold=True)
    notes = ["smoothed"] * chart["smoothed"] + ["with NaN or infinity"] * bool(chart["warning"])
    page.text(across[1], 14, ", ".join(notes), "end")
    for part in (0, 0.5, 1):
        x, y, step, value = (
            np.interp(part, (0, 1), ends) for ends in (across, down, steps, heights)
        )
        page.line(across, [y, y], alpha=0.25)
        page.text(across[0] - 6, y + 4, f"{value:.3g}", "end")
        page.text(x, down[0] + 16, "step" if part == 0.5 else f"{step:,.0f}", "middle")
    key = 256
    for each in chart["lines"]:
        colour, dash = COLOURS[each["run"] % 4], DASHES[each["run"] % 8]
        finite = np.where(np.isfinite(each["smooth"]), each["smooth"], np.nan)
        x, y = np.interp(each["step"], steps, across), np.interp(finite, heights, down)
        page.line(x, y, colour, 2 if len(x) > 1 else 7, dash=dash)
        page.line([56, 72], [key - 4] * 2, colour, 2, dash=dash)
        for piece in textwrap.wrap(each["name"], 48):
            page.text(78, key, piece)
            key += 16
    return Markup(page.svg())


def _histograms(data: Json) -> str:
    page, across, bottom = (
        Drawing(2 * _WIDTH - 200),
        (170, 2 * _WIDTH - 270),
        28 + 22 * len(data["rows"]),
    )
    page.text(0, 14, f"Size of the {data['family']} at step {data['step']:,}", bold=True)
    for power in range(LOWEST, HIGHEST, 2):
        x = float(np.interp(power, (LOWEST, HIGHEST), across))
        page.line([x, x], [28, bottom], alpha=0.25)
        page.text(x, bottom + 16, f"1e{power}", "middle")
    edges = np.linspace(*across, BINS + 1).repeat(2)
    for number, each in enumerate(data["rows"]):
        base, bars = 50 + 22 * number, each["counts"].repeat(2) / max(each["counts"].max(), 1)
        page.line(edges, base - 19 * np.concatenate([[0], bars, [0]]), COLOURS[0], 0, 0.75)
        page.text(across[0] - 8, base - 6, each["name"][-24:], "end")
        page.text(across[1] + 6, base - 6, each["note"] or f"{float(each['value']):.2g}")
    return page.svg()
