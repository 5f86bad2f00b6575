"""A training run as words and numbers ready to draw.

The live view and the saved picture both draw a frame, so they always say the same.
"""

import base64
import json
import math
from typing import Any

import numpy as np

from mslab._base.retelling import retold
from mslab._base.translation import listed, tr, tr_later
from mslab.debug import History, TrainingRecorder
from mslab.debug.monitor.curve import Curve
from mslab.debug.monitor.histogram import Histogram
from mslab.debug.monitor.history import KINDS, Snapshot
from mslab_widgets.common.frontend import Json

POINTS = 500  # a chart is about this many pixels wide

# For each chart: its title, and what healthy looks like, in words that pass no verdict on the run.
WORDS = {
    "loss": (tr_later("Loss"), tr_later("The thick line should fall, then level off.")),
    "losses": (
        tr_later("Losses"),
        tr_later("Rivals, as in a GAN, or the parts of one loss need not all fall."),
    ),
    "gradients": (
        tr_later("Gradients, layer by layer"),
        tr_later("Every layer should have some near the middle."),
    ),
    "weights": (
        tr_later("Weights, layer by layer"),
        tr_later("Each should be a broad hill, not one spike."),
    ),
    "activations": (
        tr_later("Activations, layer by layer"),
        tr_later("They should be spread out, and of like size in all layers."),
    ),
    "sizes": (
        tr_later("Size of the gradients"),
        tr_later("The dots should lie in the band, one below the other."),
    ),
    "updates": (
        tr_later("Update ÷ weight"),
        tr_later("The dots should lie in the band, near a thousandth."),
    ),
    "metrics": (
        tr_later("Validation"),
        tr_later("Accuracy should rise and loss fall, and neither turn back."),
    ),
    "rate": (tr_later("Learning rate"), tr_later("It should be steady, or fall towards the end.")),
    "confusion": (
        tr_later("Confusion matrix"),
        tr_later("Nearly everything should lie on the diagonal."),
    ),
    "positions": (
        tr_later("Share right, by position"),
        tr_later("Early positions have the least to go on."),
    ),
    "scatter": (
        tr_later("Predicted against true"),
        tr_later("The dots should lie along the diagonal."),
    ),
    "samples": (tr_later("Samples"), ""),
}
SIZE_NAMES = {
    "gradients": tr_later("size of the gradient"),
    "weights": tr_later("size of the weight"),
    "activations": tr_later("size of the activation"),
}
_ENDINGS = {
    "finished": tr_later("finished after {time}"),
    "stopped": tr_later("stopped after {time}"),
    "interrupted": tr_later("interrupted after {time}"),
    "failed": tr_later("failed after {time}"),
}
BANDS = {"sizes": (1e-5, 1.0), "updates": (1e-4, 1e-2)}


def chart_words() -> dict[str, list[str]]:
    return {chart: [tr(text) for text in texts] for chart, texts in WORDS.items()}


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
        "notes": [retold(note) for note in history.notes],
    }


def _curve(curve: Curve, most: int) -> Json:
    points = curve.points(most)
    kinds = {"NaN": points["nan"].sum(), tr("infinite"): points["inf"].sum()}
    seen = listed((kind for kind, count in kinds.items() if count), "or")
    columns = {name: points[name] for name in ("step", "low", "high", "smooth", "nan", "inf")}
    return columns | {"warning": seen and tr("shaded: the loss was {kind}", kind=seen)}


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
        return tr("Starting…")
    parts = (
        [tr("epoch {epoch} of {total}", epoch=history.epoch, total=history.total_epochs)]
        if history.epoch
        else []
    )
    if history.state != "evaluated":
        text = tr_later("step {step:,} of {total:,}") if total else tr_later("step {step:,}")
        parts.append(tr(text, step=loss.steps, total=total))
    if loss.steps:
        parts.append(loss_text(history))
    for name, readings in list(history.metrics.items())[:1]:
        parts.append(f"{name} {next(reversed(readings.values())):.3g}")
    if history.state == "evaluated":
        parts.insert(0, tr("evaluated"))
    elif history.state != "training":
        parts.insert(0, tr(_ENDINGS[history.state], time=_duration(history.seconds)))
    elif history.seconds_left is not None:
        parts.append(tr("{time} left", time=_duration(history.seconds_left)))
    line = " · ".join(parts)
    return line[0].upper() + line[1:]


def more_runs(recorder: TrainingRecorder) -> str:
    shown, total = len(recorder.recent_runs), len(recorder.runs)
    return (
        tr("These are the latest {shown} of {total} runs.", shown=shown, total=total)
        if shown < total
        else ""
    )


def loss_text(history: History) -> str:
    def text(name: str, loss: Curve) -> str:
        if math.isfinite(loss.last):
            return tr("smoothed {name} {value:.3g}", name=name, value=loss.smooth)
        return f"{name} NaN" if math.isnan(loss.last) else tr("{name} infinite", name=name)

    return " · ".join(
        text(*each) for each in (history.losses or {tr("loss"): history.loss}).items()
    )


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return (
            tr("{seconds:.1f} s", seconds=seconds)
            if seconds < 9.95
            else tr("{seconds:.0f} s", seconds=seconds)
        )
    minutes, rest = divmod(round(seconds), 60)
    return (
        tr("{minutes} min {seconds} s", minutes=minutes, seconds=rest)
        if minutes < 60
        else tr("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)
    )


def layers(snapshot: Snapshot) -> Json:
    rows = {kind: [_row(*each) for each in getattr(snapshot, kind).items()] for kind in KINDS}
    rows["sizes"] = [_dot(name, each.rms) for name, each in snapshot.gradients.items()]
    rows["updates"] = [_dot(*each) for each in snapshot.updates.items()]
    return rows


def _dot(name: str, value: float) -> Json:
    return {"name": _name(name), "value": value if math.isfinite(value) else str(value)}


def _name(layer: str) -> str:
    return tr("layer {layer}", layer=layer) if layer.isdigit() else layer


def _row(name: str, now: Histogram) -> Json:
    count, kind = (now.nan, "NaN") if now.nan else (now.inf, "inf")
    count, kind = (count, kind) if count else (now.zero, "zero")
    total = now.total or 1
    percent = min(max(round(100 * count / total), 1), 100 if count == total else 99)
    note = tr("{percent}% zero", percent=percent) if kind == "zero" else f"{percent}% {kind}"
    return _dot(name, now.rms) | {
        "counts": now.counts.astype("<f4"),
        "signed": now.signed.astype("<f4"),
        "reach": now.reach,
        "total": total,
        "note": note if count else "",
        "warning": kind != "zero" or percent == 100,
    }


def dumps(data: Any) -> str:
    """JSON in which arrays travel as bytes, which is quick and keeps their NaNs."""
    return json.dumps(data, default=_packed, separators=(",", ":"))


def _packed(array: np.ndarray) -> Json:
    kind = array.dtype.str[1:] if array.dtype.str in ("<f4", "|u1") else "f8"
    return {"kind": kind, "bytes": base64.b64encode(array.astype(f"<{kind}").tobytes()).decode()}
