"""Scalars, smoothed and thinned to what a chart can show, and all of them as CSV."""

import csv
import io
import math
import re
from typing import Any

import numpy as np

from mslab._base.translation import tr
from mslab.debug.runs import Run, Scalars
from mslab.debug.runs.run import LOSS, RATE

Overlay = list[tuple[int, str, Run]]  # each run's colour, its title, and the run

SMOOTHING, MOST_CHARTS = 0.6, 24
_POINTS, _ALL_POINTS = 600, 30_000  # in one line, and in one reply
FEW = 20  # a chart with no longer line is drawn as dots, and not smoothed


def scalars(overlay: Overlay, wish: dict[str, Any], one_chart: bool) -> dict[str, Any]:
    """`wish` may have the `smoothing`, a `filter` or one `tag`, and by tag a `zoom` to steps."""
    tags = sorted({tag for _, _, run in overlay for tag in run.tags()}, key=_order)
    if one_chart:
        shown = [wish["tag"]] if wish.get("tag") in tags else tags[:1]
    else:
        shown = [tag for tag in tags if wish.get("filter", "").casefold() in tag.casefold()]
    left_out, shown = max(len(shown) - MOST_CHARTS, 0), shown[:MOST_CHARTS]
    smoothing = min(max(float(wish.get("smoothing", SMOOTHING)), 0), 0.999)
    points = min(max(_ALL_POINTS // (len(shown) * len(overlay) or 1), 60), _POINTS)
    zooms = wish.get("zoom") or {}
    charts = [_chart(overlay, tag, smoothing, zooms.get(tag), points) for tag in shown]
    return {"tags": tags, "charts": charts, "left_out": left_out, "smoothing": smoothing}


def _chart(overlay: Overlay, tag: str, smoothing: float, zoom: Any, points: int) -> dict[str, Any]:
    """Its lines are smoothed alike or not at all, so that they can be compared."""
    titles = _telling([title for _, title, _ in overlay])
    series, unplaced = {}, False
    for (colour, _, run), title in zip(overlay, titles, strict=True):
        each = run.scalars(tag)
        if tag.endswith("/eval") and each.step.tolist() == [0] and not len(run.scalars().step):
            unplaced = True  # nothing says for how long that network had been trained
        elif len(each.step):
            series[colour, title] = each
    steps = [each.step for each in series.values()]
    start, end = zoom or (min([0, *(s[0] for s in steps)]), max([1, *(s[-1] for s in steps)]))
    gaps = [float(np.median(np.diff(each))) if len(each) > 1 else 1 for each in steps]
    # Each line forgets as much in `unit` steps, or one that is recorded less often would lag more.
    unit = max((gap for gap, each in zip(gaps, steps, strict=True) if len(each) >= FEW), default=0)
    if tag == RATE or not unit:  # a rate has no noise to remove
        smoothing = 0
    lines = [
        {"run": colour, "name": title}
        | line(each, smoothing and max(smoothing ** (gap / unit), 1e-9), start, end, points)
        for ((colour, title), each), gap in zip(series.items(), gaps, strict=True)
    ]
    odd = [title for (_, title), each in series.items() if not np.isfinite(each.value).all()]
    warning = tr("shaded: NaN or infinite")
    if len(overlay) > 1:
        warning = tr("NaN or infinite in: {runs}", runs=", ".join(odd))
    return {
        "tag": tag,
        "lines": lines,
        "start": start,
        "steps": end,
        "smoothed": smoothing > 0,
        "unplaced": unplaced,
        "warning": (warning if len(warning) <= 56 else warning[:55] + "…") if odd else "",
    }


def _telling(titles: list[str]) -> list[str]:
    """Long names, such as a sweep's, without the parts that they all share."""
    parts = [re.split("[/,]", title) for title in titles]
    long = [set(each) for each, title in zip(parts, titles, strict=True) if len(title) > 30]
    if len(long) < 2:
        return titles
    shared = set.intersection(*long)
    short = [",".join(part for part in each if part not in shared) for each in parts]
    return short if all(short) and len(set(short)) == len(short) else titles


def _order(tag: str) -> tuple[bool, bool, str]:
    return tag != LOSS, not tag.endswith("/eval"), tag


def line(series: Scalars, smoothing: float, start: int, end: int, points: int) -> dict[str, Any]:
    """A point stands for its neighbours' extremes, so that a spike of one step survives."""
    span = slice(np.searchsorted(series.step, start), np.searchsorted(series.step, end, "right"))
    step, value = series.step[span], series.value[span]
    if not len(step):
        return {"step": step, "smooth": value}
    firsts = np.arange(0, len(step), math.ceil(len(step) / points))
    lasts = np.append(firsts[1:], len(step)) - 1
    finite = np.where(np.isfinite(value), value, np.nan)
    if not smoothing:
        kept = _outline(finite, firsts)
        found = {"step": step[kept], "smooth": value[kept], "broken": np.isnan(finite[kept])}
        return found | {"dotted": len(series.step) < FEW}
    return {
        "step": step[lasts],
        "exact": len(firsts) == len(step),
        "low": np.fmin.reduceat(finite, firsts),
        "high": np.fmax.reduceat(finite, firsts),
        "smooth": smoothed(series.value[: span.stop], smoothing)[span][lasts],
        "broken": np.logical_or.reduceat(np.isnan(finite), firsts),
        "inf": np.logical_or.reduceat(np.isinf(value), firsts),
    }


def _outline(values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """The places of both ends and, in each group, of its extremes and a NaN."""
    width = firsts[1] if len(firsts) > 1 else len(values)
    groups = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    within = [groups.argmin(1)]  # which is the first NaN, if there is one
    within += [np.nan_to_num(groups, nan=np.inf).argmin(1)]
    within += [np.nan_to_num(groups, nan=-np.inf).argmax(1)]
    return np.unique(np.concatenate([*(firsts + each for each in within), [0, len(values) - 1]]))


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
