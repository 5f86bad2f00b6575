"""A training run as words and numbers ready to draw.

The live view and the saved picture both draw a frame, so they always say the same.
"""

import base64
import json
import math
from typing import Any

import numpy as np

from mslab.debug import History, TrainingRecorder
from mslab.debug.monitor.curve import Curve
from mslab.debug.monitor.histogram import Histogram
from mslab.debug.monitor.history import KINDS, Snapshot
from mslab_widgets.common.frontend import Json

POINTS = 500  # a chart is about this many pixels wide

# For each chart: its title, and what healthy looks like, in words that pass no verdict on the run.
WORDS = {
    "loss": ("Loss", "The thick line should fall, then level off."),
    "losses": ("Losses", "Rivals, as in a GAN, or the parts of one loss need not all fall."),
    "gradients": ("Gradients, layer by layer", "Every layer should have some near the middle."),
    "weights": ("Weights, layer by layer", "Each should be a broad hill, not one spike."),
    "activations": (
        "Activations, layer by layer",
        "They should be spread out, and of like size in all layers.",
    ),
    "sizes": ("Size of the gradients", "The dots should lie in the band, one below the other."),
    "updates": ("Update ÷ weight", "The dots should lie in the band, near a thousandth."),
    "metrics": ("Validation", "Accuracy should rise and loss fall, and neither turn back."),
    "rate": ("Learning rate", "It should be steady, or fall towards the end."),
    "confusion": ("Confusion matrix", "Nearly everything should lie on the diagonal."),
    "positions": ("Share right, by position", "Early positions have the least to go on."),
    "scatter": ("Predicted against true", "The dots should lie along the diagonal."),
    "samples": ("Samples", ""),
}
BANDS = {"sizes": (1e-5, 1.0), "updates": (1e-4, 1e-2)}


def frame(history: History, points: int = POINTS) -> Json:
    """A run without its snapshots, evaluations and samples, of which it lists the steps."""
    loss = _curve(history.loss, points)
    kept = {"snapshots": list(history.snapshots), "evaluations": list(history.evaluations)}
    return {
        "name": history.name,
        "state": history.state,
        "step": history.loss.steps,
        # The axis leaves room for the planned steps only while they may still come.
        "total": history.total_steps if history.state == "training" else history.loss.steps,
        "status": status(history),
        "loss": loss,
        "losses": [
            _curve(each, points) | {"name": name, "run": number}
            for number, (name, each) in enumerate(history.losses.items())
        ],
        "soars": soars(loss["low"], loss["high"]),
        "chance": history.chance,
        "marks": history.marks,
        "rate": _stairs(history, points // 2),
        "metrics": [[name, _readings(each)] for name, each in history.metrics.items()],
        "kept": kept | {"samples": sorted(set().union(*history.samples.values()))},
        "report": history.report and history.report.to_dict(),
        "notes": history.notes,
    }


def _curve(curve: Curve, most: int) -> Json:
    points = curve.points(most)
    kinds = {"NaN": points["nan"].sum(), "infinite": points["inf"].sum()}
    seen = " or ".join(kind for kind, count in kinds.items() if count)
    columns = {name: points[name] for name in ("step", "low", "high", "smooth", "nan", "inf")}
    return columns | {"warning": seen and f"shaded: the loss was {seen}"}


def soars(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the loss rose so far that only a logarithmic axis still shows the rest."""
    low, high = low[np.isfinite(low)], high[np.isfinite(high)]
    return bool(len(low) and low.min() >= 0 and high.max() > 20 * high[0] > 0)


def _readings(by_step: dict[int, float]) -> Json:
    return {"step": np.fromiter(by_step, float), "value": np.fromiter(by_step.values(), float)}


def _stairs(history: History, stretches: int) -> Json:
    """A level stretch from k to k + 1 for the rate that step k + 1 took, and the rate to come."""
    rates = _readings(history.rates.outline(stretches))
    taken = rates["step"] < history.loss.steps
    return {
        "step": np.add.outer(rates["step"][taken], [0, 1]).ravel(),
        "value": rates["value"][taken].repeat(2),
        "coming": _finite(history.rates.get(history.loss.steps)),
    }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def status(history: History) -> str:
    loss, total = history.loss, history.total_steps
    if history.state == "training" and not loss.steps:
        return "Starting…"
    parts = [f"epoch {history.epoch} of {history.total_epochs}"] if history.epoch else []
    if history.state != "evaluated":
        parts.append(f"step {loss.steps:,}" + (f" of {total:,}" if total else ""))
    if loss.steps:
        parts.append(loss_text(history))
    for name, readings in list(history.metrics.items())[:1]:
        parts.append(f"{name} {next(reversed(readings.values())):.3g}")
    if history.state == "evaluated":
        parts.insert(0, history.state)
    elif history.state != "training":
        parts.insert(0, f"{history.state} after {_duration(history.seconds)}")
    elif history.seconds_left is not None:
        parts.append(f"{_duration(history.seconds_left)} left")
    line = " · ".join(parts)
    return line[0].upper() + line[1:]


def more_runs(recorder: TrainingRecorder) -> str:
    shown, total = len(recorder.recent_runs), len(recorder.runs)
    return f"These are the latest {shown} of {total} runs." if shown < total else ""


def loss_text(history: History) -> str:
    def text(name: str, loss: Curve) -> str:
        if math.isfinite(loss.last):
            return f"smoothed {name} {loss.smooth:.3g}"
        return f"{name} NaN" if math.isnan(loss.last) else f"{name} infinite"

    return " · ".join(text(*each) for each in (history.losses or {"loss": history.loss}).items())


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def layers(snapshot: Snapshot) -> Json:
    rows = {kind: [_row(*each) for each in getattr(snapshot, kind).items()] for kind in KINDS}
    rows["sizes"] = [_dot(name, each.rms) for name, each in snapshot.gradients.items()]
    rows["updates"] = [_dot(*each) for each in snapshot.updates.items()]
    return rows


def _dot(name: str, value: float) -> Json:
    return {"name": _name(name), "value": value if math.isfinite(value) else str(value)}


def _name(layer: str) -> str:
    return f"layer {layer}" if layer.isdigit() else layer


def _row(name: str, now: Histogram) -> Json:
    count, kind = (now.nan, "NaN") if now.nan else (now.inf, "inf")
    count, kind = (count, kind) if count else (now.zero, "zero")
    total = now.total or 1
    percent = min(max(round(100 * count / total), 1), 100 if count == total else 99)
    return _dot(name, now.rms) | {
        "counts": now.counts.astype("<f4"),
        "signed": now.signed.astype("<f4"),
        "reach": now.reach,
        "total": total,
        "note": f"{percent}% {kind}" if count else "",
        "warning": kind != "zero" or percent == 100,
    }


def dumps(data: Any) -> str:
    """JSON in which arrays travel as bytes, which is quick and keeps their NaNs."""
    return json.dumps(data, default=_packed, separators=(",", ":"))


def _packed(array: np.ndarray) -> Json:
    kind = array.dtype.str[1:] if array.dtype.str in ("<f4", "|u1") else "f8"
    return {"kind": kind, "bytes": base64.b64encode(array.astype(f"<{kind}").tobytes()).decode()}
