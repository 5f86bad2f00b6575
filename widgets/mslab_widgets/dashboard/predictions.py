"""What the network made, as words and pictures ready to draw: predictions and logged samples."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mslab._base.translation import tr, tr_later
from mslab.debug import History
from mslab.debug.monitor.evaluation import (
    Classification,
    Evaluation,
    Prediction,
    Regression,
    Sequences,
)
from mslab.debug.monitor.pictures import Pictures, pictures
from mslab_widgets.common.frontend import Json
from mslab_widgets.common.raster import address

LARGEST_MATRIX, MOST_SEQUENCES, SHEET_COLUMNS = 20, 2, 8
Naming = Callable[[int], str]


def predictions(evaluation: Evaluation, classes: Sequence[str]) -> Json:
    """`chart` names the chart that suits the task."""

    def name(number: int) -> str:
        return classes[number] if 0 <= number < len(classes) else str(number)

    if isinstance(evaluation, Sequences):
        return _positions(evaluation, name)
    if isinstance(evaluation, Regression):
        return _scatter(evaluation)
    assert isinstance(evaluation, Classification)
    return _confusion(evaluation, name)


def _cards(evaluation: Evaluation, card: Callable[[Prediction], Json], most: int = 8) -> Json:
    shelves = {"samples": evaluation.samples, "mistakes": evaluation.mistakes}
    return {title: [card(each) for each in shelf[:most]] for title, shelf in shelves.items()}


def _confusion(evaluation: Classification, name: Naming) -> Json:
    def card(each: Prediction) -> Json:
        sure = f"{each.confidence:.0%}" if math.isfinite(each.confidence) else "NaN"
        words = {"label": name(each.label), "predicted": name(each.predicted), "sure": sure}
        return words | {"right": each.label == each.predicted} | _input(each.input)

    counts = evaluation.confusion
    errors = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:LARGEST_MATRIX])
    summary = tr("{right:,} of {total:,} right", right=counts.trace(), total=counts.sum())
    if len(shown) < len(counts):
        summary = tr(
            "{summary}; the {count} most confused classes", summary=summary, count=len(shown)
        )
    return _cards(evaluation, card) | {
        "chart": "confusion",
        "summary": summary,
        "classes": [name(number) for number in shown],
        "confusion": counts[np.ix_(shown, shown)].tolist(),
    }


def _positions(evaluation: Sequences, name: Naming) -> Json:
    def token(number: int) -> str:
        return name(number).replace(" ", "␣").replace("\n", "↵")

    def card(each: Prediction) -> Json:
        """Rows of tokens, without the padding. The names of tags are not those of the inputs."""
        at = [i for i, label in enumerate(each.label) if label >= 0]
        rows = {}
        if each.input is not None and each.input.dtype.kind in "iu":
            rows[tr_later("input")] = [
                (token if evaluation.continues else str)(each.input[i]) for i in at
            ]
        rows[tr_later("true")] = [token(each.label[i]) for i in at]
        rows[tr_later("predicted")] = [token(each.predicted[i]) for i in at]
        return {"rows": rows, "wrong": [each.label[i] != each.predicted[i] for i in at]}

    right, counted = evaluation.right, evaluation.counted
    shares = np.where(counted, right / np.maximum(counted, 1), np.nan)
    return _cards(evaluation, card, MOST_SEQUENCES) | {
        "chart": "positions",
        "summary": tr(
            "{right:,} of {total:,} tokens right", right=right.sum(), total=counted.sum()
        ),
        "line": {"step": np.arange(len(shares)) + 1.0, "smooth": shares, "run": 0},
    }


def _scatter(evaluation: Regression) -> Json:
    def number(value: float) -> str:
        return (f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}").replace("nan", "NaN")

    def card(each: Prediction) -> Json:
        words = {"label": number(each.label), "predicted": number(each.predicted)}
        return words | _input(each.input)

    points = evaluation.points[np.isfinite(evaluation.points).all(1)]
    error, spread = number(evaluation.error), number(evaluation.spread)
    return _cards(evaluation, card) | {
        "chart": "scatter",
        "summary": tr(
            "root mean square error {error}; guessing gives {spread}", error=error, spread=spread
        ),
        "true": points[:, 0],
        "predicted": points[:, 1],
        "range": [points.min(), points.max()] if points.size and np.ptp(points) else [0, 1],
    }


def _input(values: np.ndarray | None) -> Json:
    """An image as rows of RGB bytes; anything else as its first numbers."""
    if values is None or values.dtype.kind not in "fiub":
        return {"text": ""}
    if found := pictures(values[None]):
        return {"shape": found.pixels.shape[1:], "pixels": found.pixels[0]}
    numbers = [f"{each:.2g}" for each in values.ravel()[:3].astype(float)]
    return {"text": " ".join(numbers) + " …" * (values.size > 3)}


def samples_at(history: History, step: int) -> Json:
    """What was logged at one step, by name."""
    logged = {name: each[step] for name, each in history.samples.items() if step in each}
    return {
        name: {"text": x} if isinstance(x, str) else {"url": address(sheet(x)), "note": scale(x)}
        for name, x in logged.items()
    }


def sheet(images: Pictures) -> np.ndarray:
    """The images in rows, as RGBA, with see-through gaps."""
    count, height, width, _ = images.pixels.shape
    columns = min(count, SHEET_COLUMNS)
    tiles = np.zeros((math.ceil(count / columns) * columns, height + 1, width + 1, 4), np.uint8)
    tiles[:count, :-1, :-1, :3], tiles[:count, :-1, :-1, 3] = images.pixels, 255
    rows = tiles.reshape(-1, columns, *tiles.shape[1:]).swapaxes(1, 2)
    return rows.reshape(-1, columns * (width + 1), 4)[:-1, :-1]


def scale(images: Pictures) -> str:
    words = tr("Black is {low:.3g}, and white {high:.3g}.", low=images.low, high=images.high)
    return tr("Some values are NaN or infinite. They are black.") if images.broken else words
