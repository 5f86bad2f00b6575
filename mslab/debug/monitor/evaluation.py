"""What a classifier got right and wrong in one evaluation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

SHOWN, MOST_CLASSES, LARGEST_SIDE, LONGEST_ROW = 8, 1000, 64, 4096


class Prediction(NamedTuple):
    """One sample. `confidence` is the probability of `predicted`; a large image is shrunk."""

    input: np.ndarray | None
    label: int
    predicted: int
    confidence: float
    loss: float


class Evaluation:
    """`confusion[label, predicted]` counts samples. `mistakes` are those with the highest loss."""

    def __init__(self) -> None:
        self.confusion = np.zeros((0, 0), np.int32)
        self.samples: list[Prediction] = []
        self.mistakes: list[Prediction] = []

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / max(self.confusion.sum(), 1))

    @np.errstate(all="ignore")
    def add(self, inputs: np.ndarray | None, scores: np.ndarray, labels: np.ndarray) -> bool:
        """Count one batch. False if it is not one class for each sample, which is left out."""
        task = _as_classes(scores, labels)
        if task is None or len(self.confusion) not in (0, task[0].shape[1]):
            return False
        (chances, labels), rows = task, np.arange(len(scores))
        if not self.confusion.size:
            self.confusion = np.zeros((chances.shape[1],) * 2, np.int32)
        predicted, losses = chances.argmax(1), -np.log(chances[rows, labels])
        np.add.at(self.confusion, (labels, predicted), 1)
        given = inputs if inputs is not None and inputs.shape[:1] == rows.shape else None

        def prediction(i: int) -> Prediction:
            picture, sure = None if given is None else _small(given[i]), chances[i, predicted[i]]
            return Prediction(picture, int(labels[i]), int(predicted[i]), float(sure), losses[i])

        self.samples += map(prediction, rows[: SHOWN - len(self.samples)])
        mildest = self.mistakes[-1].loss if len(self.mistakes) == SHOWN else -1
        wrong = np.flatnonzero((predicted != labels) & (losses > mildest))
        worst = map(prediction, wrong[np.argsort(-losses[wrong])[:SHOWN]])
        self.mistakes = sorted([*self.mistakes, *worst], key=lambda each: -each.loss)[:SHOWN]
        return True


def _as_classes(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Each class's probability and each sample's class, from logits or from probabilities."""
    if scores.ndim not in (1, 2) or not scores.size or scores.shape[:1] != labels.shape[:1]:
        return None
    scores = scores.reshape(len(scores), -1).astype(np.float64)
    labels = labels.reshape(len(labels), -1)
    in_range = scores.min() >= 0 and scores.max() <= 1
    if scores.shape[1] == 1:  # yes or no
        other = 1 - scores if in_range else np.zeros_like(scores)
        scores = np.hstack([other, scores])
    elif labels.shape == scores.shape and np.allclose(labels.sum(1), 1) and labels.min() >= 0:
        labels = labels.argmax(1)[:, None]
    classes = scores.shape[1]
    if labels.shape[1] != 1 or classes > MOST_CLASSES or labels.dtype.kind not in "iufb":
        return None
    whole = labels[:, 0].astype(np.intp)
    if (whole != labels[:, 0]).any() or whole.min() < 0 or whole.max() >= classes:
        return None
    if not (in_range and np.abs(scores.sum(1) - 1).max() < 1e-3):
        scores = np.exp(scores - scores.max(1, keepdims=True))
        scores /= scores.sum(1, keepdims=True)
    return scores, whole


def _small(sample: np.ndarray) -> np.ndarray:
    if sample.ndim in (2, 3):
        return sample[
            tuple(slice(None, None, n // (LARGEST_SIDE + 1) + 1) for n in sample.shape)
        ].copy()
    return sample.ravel()[:LONGEST_ROW].copy()
