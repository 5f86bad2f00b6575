"""Scalars, smoothed and thinned to what a chart can show, and all of them as CSV."""

from __future__ import annotations

import csv
import io
import math
import re
from typing import Any

import numpy as np

from mslab.debug.runs import Run, Scalars
from mslab.debug.runs.run import LOSS

Overlay = list[tuple[int, str, Run]]  # each run's colour, its title, and the run

SMOOTHING, MOST_CHARTS = 0.6, 24
_POINTS, _ALL_POINTS = 600, 30_000  # in one line, and in one reply
_FEW = 20  # fewer readings are drawn as dots, and not smoothed


def scalars(overlay: Overlay, wish: dict[str, Any], one_chart: bool) -> dict[str, Any]:
    """`wish` may have the `smoothing`, the steps to `zoom` to, and a `filter` or one `tag`."""
    tags = sorted({tag for _, _, run in overlay for tag in run.tags()}, key=_order)
    if one_chart:
        shown = [wish["tag"]] if wish.get("tag") in tags else tags[:1]
    else:
        shown = [tag for tag in tags if wish.get("filter", "").casefold() in tag.casefold()]
    left_out, shown = max(len(shown) - MOST_CHARTS, 0), shown[:MOST_CHARTS]
    smoothing = min(max(float(wish.get("smoothing", SMOOTHING)), 0), 0.999)
    points = min(max(_ALL_POINTS // (len(shown) * len(overlay) or 1), 60), _POINTS)
    charts = []
    for tag in shown:
        series = [(colour, title, run.scalars(tag)) for colour, title, run in overlay]
        series = [each for each in series if len(each[2].step)]
        whole = min(0, *(s.step[0] for *_, s in series)), max(1, *(s.step[-1] for *_, s in series))
        start, end = wish.get("zoom") or whole
        lines = [
            {"run": colour, "name": title} | line(each, smoothing, start, end, points)
            for colour, title, each in series
        ]
        odd = any(not np.isfinite(each.value).all() for *_, each in series)
        warning = "shaded: NaN or infinite" * odd
        charts.append(
            {"tag": tag, "lines": lines, "start": start, "steps": end, "warning": warning}
        )
    return {"tags": tags, "charts": charts, "left_out": left_out, "smoothing": smoothing}


def _order(tag: str) -> tuple[bool, bool, str]:
    return tag != LOSS, not tag.endswith("/eval"), tag


def line(series: Scalars, smoothing: float, start: int, end: int, points: int) -> dict[str, Any]:
    """A point stands for its neighbours' extremes, so that a spike of one step survives."""
    span = slice(np.searchsorted(series.step, start), np.searchsorted(series.step, end, "right"))
    step, value = series.step[span], series.value[span]
    if len(series.step) < _FEW or not len(step):
        return {"step": step, "smooth": value, "dotted": True}
    smooth = smoothed(series.value[: span.stop], smoothing)[span]
    firsts = np.arange(0, len(step), math.ceil(len(step) / points))
    lasts = np.append(firsts[1:], len(step)) - 1
    finite = np.where(np.isfinite(value), value, np.nan)
    return {
        "step": step[lasts],
        "exact": len(firsts) == len(step),
        "low": np.fmin.reduceat(finite, firsts),
        "high": np.fmax.reduceat(finite, firsts),
        "smooth": smooth[lasts],
        "broken": np.logical_or.reduceat(np.isnan(finite), firsts),
        "inf": np.logical_or.reduceat(np.isinf(value), firsts),
    }


def smoothed(values: np.ndarray, smoothing: float) -> np.ndarray:
    """The dashboard's moving average, in which each older value counts `smoothing` times less."""
    finite, result = np.isfinite(values), np.full(len(values), np.nan)
    kept = values[finite].astype(float)
    if smoothing >= 0.01:
        # total[i] = smoothing * total[i - 1] + kept[i] is a running sum once the terms are scaled.
        # It goes by blocks, in which the scale stays within a float's range.
        fading = smoothing ** np.arange(1, min(int(-400 / math.log(smoothing)), len(kept)) + 2)
        total = 0.0
        for at in range(0, len(kept), len(fading)):
            block = kept[at : at + len(fading)]
            block[:] = (total + np.cumsum(block / fading[: len(block)])) * fading[: len(block)]
            total = block[-1]
        kept *= 1 - smoothing
        kept[: len(fading)] /= 1 - fading[: len(kept)]  # or the first would be pulled towards zero
    result[finite] = kept
    return result


def csv_file(overlay: Overlay, tag: str) -> dict[str, str]:
    """Every point of `tag`, unsmoothed."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["run", "step", "wall_time", "value"])
    for _, title, run in overlay:
        series = run.scalars(tag)
        name = "'" + title if title.lstrip()[:1] in "=+-@" else title  # no spreadsheet formula
        rows = zip(series.step.tolist(), series.time.tolist(), series.value, strict=True)
        writer.writerows((name, step, f"{time:.3f}", str(value)) for step, time, value in rows)
    # The byte order mark tells Excel that it is UTF-8.
    return {"name": re.sub(r"[^\w.-]+", "_", tag) + ".csv", "text": "\ufeff" + file.getvalue()}
