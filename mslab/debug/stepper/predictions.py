"""What a network's output says at each position of a sequence: its likeliest tokens or classes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mslab.debug.stepper.recording import RecordedTensor
from mslab.debug.stepper.tokens import Tokens

__all__ = ["Prediction", "likeliest"]


class Prediction(NamedTuple):
    """`best` and `label` pair an id with its probability. `token` is the one that was just read."""

    token: str
    best: list[tuple[int, float]]
    label: tuple[int, float] | None


def class_axis(tokens: Tokens, output: RecordedTensor, classes: int | None = None) -> int | None:
    """The axis with a score for each token of the vocabulary, or for each of so many classes."""
    if output.dtype.kind != "f" or len(output.shape) not in (2, 3) or not tokens.reaches(output):
        return None
    sizes, time = tokens.sizes if classes is None else {classes}, tokens.time_axes(output)
    axes = (len(output.shape) - 1, 1)
    return next((axis for axis in axes if output.shape[axis] in sizes and axis not in time), None)


def likeliest(
    tokens: Tokens, sample: int = 0, count: int = 5, classes: int | None = None
) -> list[Prediction]:
    """For each position of one sample, the `count` best scores of the recording's first output."""
    output = next(iter(tokens.recording.outputs), None)
    axis = class_axis(tokens, output, classes) if output else None
    if not output or axis is None or output.array is None:
        return []
    starts: Any = np.arange(output.size, dtype=np.int32).reshape(output.shape).take(0, axis)
    rows, labels = np.moveaxis(output.array, axis, -1), _labels(tokens, starts)
    steps, found = tokens.steps_at(output, starts), []
    for index in map(tuple, np.argwhere(tokens.samples_at(output, starts) == sample)):
        shares, label = _probabilities(rows[index]), int(labels[index])
        best = [(int(i), float(shares[i])) for i in np.argsort(-shares, kind="stable")[:count]]
        right = (label, float(shares[label])) if 0 <= label < len(shares) else None
        found.append(Prediction(tokens.token(sample, steps[index]), best, right))
    return found


def _labels(tokens: Tokens, starts: np.ndarray) -> np.ndarray:
    """The label for each row of scores, or -1."""
    label = tokens.recording.label
    if (
        not label
        or label.array is None
        or label.dtype.kind not in "iu"
        or label.size != starts.size
    ):
        return np.full(starts.shape, -1)
    swapped = label.shape != starts.shape and label.shape == starts.shape[::-1]
    return label.array.T if swapped else label.array.reshape(starts.shape)


@np.errstate(all="ignore")
def _probabilities(scores: np.ndarray) -> np.ndarray:
    """The softmax, unless the network has taken it already."""
    scores = scores.astype(np.float64)
    if scores.min() >= 0 and abs(scores.sum() - 1) < 1e-3:
        return scores
    powers = np.exp(scores - scores.max())
    return powers / powers.sum()
