"""One moment of a training run, as words and numbers ready to draw.

The live view and the still picture both draw a frame, so they always say the same.
"""

import math
from typing import Any

import numpy as np

from mslab.debug import History
from mslab.debug.histogram import BINS, BINS_PER_DECADE, HIGHEST, LOWEST, Histogram

Frame = dict[str, Any]

POINTS = 500  # a chart is about this many pixels wide
LONGEST_LABEL = 18
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_TICKS = [
    [(power - LOWEST) * BINS_PER_DECADE, "10" + str(power).translate(_RAISED)]
    for power in range(LOWEST, HIGHEST, 2)
]


def frame(history: History) -> Frame:
    return {
        "step": history.loss.steps,
        "status": status(history),
        "loss": _loss(history),
        "gradients": _gradients(history),
    }


def status(history: History) -> str:
    loss = history.loss
    if history.state == "training" and not loss.steps:
        return "Starting…"
    parts = [
        f"epoch {history.epoch} of {history.total_epochs}",
        f"step {loss.steps:,} of {history.total_steps:,}",
    ]
    if loss.steps:
        parts.append(loss_text(history))
    if history.state != "training":
        parts.insert(0, f"{history.state} after {_duration(history.seconds)}")
    elif history.seconds_left is not None:
        parts.append(f"{_duration(history.seconds_left)} left")
    line = " · ".join(parts)
    return line[0].upper() + line[1:]


def loss_text(history: History) -> str:
    loss = history.loss
    if math.isfinite(loss.last):
        return f"smoothed loss {loss.smooth:.3g}"
    return "loss NaN" if math.isnan(loss.last) else "loss infinite"


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _loss(history: History) -> Frame:
    points = history.loss.points(POINTS)
    kinds = {"NaN (not a number)": points["nan"].sum(), "infinite": points["inf"].sum()}
    seen = " or ".join(kind for kind, count in kinds.items() if count)
    # JSON has no NaN, so a gap in a line travels as None.
    lines = {
        name: np.where(np.isfinite(points[name]), points[name], np.array(None)).tolist()
        for name in ("low", "high", "smooth")
    }
    return lines | {
        "title": "Loss",
        "caption": "Healthy: the thick line falls, then levels off.",
        "steps": max(history.total_steps, history.loss.steps, 1),
        "step": points["step"].tolist(),
        "broken": (points["nan"] + points["inf"] > 0).tolist(),
        "warning": seen and f"shaded: the loss was {seen}",
    }


def _gradients(history: History) -> Frame:
    snapshots = list(history.gradients.values()) or [{}]
    return {
        "title": "Gradients, layer by layer",
        "caption": "Healthy: every layer has some near the middle.",
        "axis": "size of the gradient",
        "bins": BINS,
        "ticks": _TICKS,
        "rows": [_row(name, now, snapshots[0][name]) for name, now in snapshots[-1].items()],
    }


def _row(name: str, now: Histogram, first: Histogram) -> Frame:
    count, kind = (
        (now.nan, "NaN") if now.nan else (now.inf, "inf") if now.inf else (now.zero, "zero")
    )
    percent = min(max(round(100 * count / (now.total or 1)), 1), 100 if count == now.total else 99)
    label = f"layer {name}" if name.isdigit() else name
    return {
        "name": name,
        "label": label if len(label) <= LONGEST_LABEL else "…" + label[1 - LONGEST_LABEL :],
        "now": _heights(now),
        "first": _heights(first),
        "note": f"{percent}% {kind}" if count else "",
        "warning": kind != "zero" or percent == 100,
    }


def _heights(histogram: Histogram) -> list[float]:
    return (histogram.counts / max(histogram.counts.max(), 1)).round(2).tolist()
