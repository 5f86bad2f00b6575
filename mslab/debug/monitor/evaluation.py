"""What a network got right and wrong in one evaluation: classes, sequences or numbers."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mslab.debug.monitor.pictures import LARGEST_SIDE

SHOWN, MOST_CLASSES, LONGEST_ROW, MOST_POINTS = 8, 1000, 4096, 500


class Prediction(NamedTuple):
    """One sample. `confidence` is the probability of a predicted class; a large image is shrunk."""

    input: np.ndarray | None
    label: Any  # a class, a row of classes, or a number
    predicted: Any
    confidence: float
    loss: float


class Evaluation:
    """The first `samples`, and the `mistakes` with the highest loss."""

    def __init__(self) -> None:
        self.samples: list[Prediction] = []
        self.mistakes: list[Prediction] = []

    @property
    def metrics(self) -> dict[str, float]:
        raise NotImplementedError

    def add(self, inputs: np.ndarray | None, outputs: np.ndarray, labels: np.ndarray) -> bool:
        """Count one batch. False if it is of another kind of task, and so is left out."""
        raise NotImplementedError

    def _keep(self, inputs: np.ndarray | None, wrong: np.ndarray, *columns: np.ndarray) -> None:
        """`columns` are the other fields of `Prediction`, with a row for each sample."""
        given = inputs if inputs is not None and inputs.shape[:1] == wrong.shape else None

        def prediction(i: int) -> Prediction:
            fields: list = [each[i].tolist() for each in columns]
            return Prediction(None if given is None else _small(given[i]), *fields)

        self.samples += map(prediction, range(len(wrong))[: SHOWN - len(self.samples)])
        losses, mildest = columns[-1], self.mistakes[-1].loss if self.mistakes[SHOWN - 1 :] else -1
        worse = np.flatnonzero(wrong & (losses > mildest))
        worst = map(prediction, worse[np.argsort(-losses[worse])[:SHOWN]])
        self.mistakes = sorted([*self.mistakes, *worst], key=lambda each: -each.loss)[:SHOWN]


class Classification(Evaluation):
    """One class for each sample. `confusion[label, predicted]` counts samples."""

    def __init__(self) -> None:
        super().__init__()
        self.confusion = np.zeros((0, 0), np.int32)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / max(self.confusion.sum(), 1))

    @property
    def metrics(self) -> dict[str, float]:
        return {"accuracy": self.accuracy}

    @np.errstate(all="ignore")
    def add(self, inputs: np.ndarray | None, outputs: np.ndarray, labels: np.ndarray) -> bool:
        task = _as_classes(outputs, labels)
        if task is None or len(self.confusion) not in (0, task[0].shape[1]):
            return False
        (chances, labels), rows = task, np.arange(len(outputs))
        if not self.confusion.size:
            self.confusion = np.zeros((chances.shape[1],) * 2, np.int32)
        predicted, losses = chances.argmax(1), -np.log(chances[rows, labels])
        np.add.at(self.confusion, (labels, predicted), 1)
        self._keep(inputs, predicted != labels, labels, predicted, chances[rows, predicted], losses)
        return True


class Sequences(Evaluation):
    """A class at each position. So many were `right` there, of so many `counted`.

    A negative label is padding. A sequence's loss is the share of it that is wrong.
    """

    def __init__(self) -> None:
        super().__init__()
        self.right, self.counted = np.zeros((2, 0), np.int64)
        self.continues = True  # whether each label is the next input, so both are the same tokens

    @property
    def accuracy(self) -> float:
        return float(self.right.sum() / max(self.counted.sum(), 1))

    @property
    def metrics(self) -> dict[str, float]:
        return {"accuracy": self.accuracy}

    def add(self, inputs: np.ndarray | None, outputs: np.ndarray, labels: np.ndarray) -> bool:
        if (task := _as_sequences(inputs, outputs, labels)) is None:
            return False
        predicted, labels = task
        counted, length = labels >= 0, labels.shape[1]
        wrong, longer = counted & (predicted != labels), (0, max(length - len(self.right), 0))
        self.right, self.counted = np.pad(self.right, longer), np.pad(self.counted, longer)
        self.right[:length] += (predicted == labels).sum(0)
        self.counted[:length] += counted.sum(0)
        tokens = inputs if inputs is not None and inputs.shape == labels.shape else None
        follows = tokens is not None and (tokens[:, 1:] == labels[:, :-1])[counted[:, :-1]].all()
        self.continues &= bool(follows)
        shares, start = wrong.sum(1) / np.maximum(counted.sum(1), 1), np.s_[:, :LARGEST_SIDE]
        columns = labels[start], predicted[start], np.full(len(labels), math.nan), shares
        self._keep(None if tokens is None else tokens[start], shares > 0, *columns)
        return True


class Regression(Evaluation):
    """Numbers. `points` are a fair sample of the pairs (label, output), and a loss is a distance.

    Samples are kept only where each has one number.
    """

    def __init__(self) -> None:
        super().__init__()
        self.points, self._lots = np.zeros((0, 2)), np.zeros(0)
        self._random = np.random.default_rng(0)
        self._count, self._origin, self._sums = 0, np.zeros(0), np.zeros((3, 1))

    @property
    def error(self) -> float:
        """The root mean square."""
        return math.sqrt(self._sums[0].mean() / self._count)

    @property
    def spread(self) -> float:
        """The error of always answering with the labels' mean."""
        _, mean, square = self._sums / self._count
        return math.sqrt(np.maximum(square - mean**2, 0).mean())

    @property
    def metrics(self) -> dict[str, float]:
        return {"rmse": self.error}

    @np.errstate(all="ignore")
    def add(self, inputs: np.ndarray | None, outputs: np.ndarray, labels: np.ndarray) -> bool:
        alike = labels.shape[:1] == outputs.shape[:1] != () and labels.size == outputs.size > 0
        if not alike or labels.dtype.kind not in "fiu" or outputs.dtype.kind != "f":
            return False
        labels, outputs = (each.reshape(len(each), -1).astype(float) for each in (labels, outputs))
        if not self._count:
            if np.isin(labels, (0, 1)).all():  # several questions of yes or no
                return False
            self._origin = labels[0]  # sums of squares lose their digits far from 0
        if labels.shape[1] != len(self._origin):
            return False
        errors, moved = np.abs(outputs - labels), labels - self._origin
        self._sums = self._sums + np.array([errors**2, moved, moved**2]).sum(1)
        self._count += len(labels)
        lots = np.append(self._lots, self._random.random(labels.size))
        drawn = np.argpartition(lots, min(MOST_POINTS, len(lots) - 1))[:MOST_POINTS]
        pairs = np.vstack([self.points, np.column_stack([labels.ravel(), outputs.ravel()])])
        self.points, self._lots = pairs[drawn], lots[drawn]
        if labels.shape[1] == 1:
            columns = labels[:, 0], outputs[:, 0], np.full(len(labels), math.nan), errors[:, 0]
            self._keep(inputs, errors[:, 0] > 0, *columns)
        return True


def evaluate(so_far: Evaluation | None, *batch: Any) -> Evaluation | None:
    """Count a batch, in a new evaluation of the kind that fits if it is the first."""
    kinds = [so_far] if so_far else (kind() for kind in (Sequences, Classification, Regression))
    return next((each for each in kinds if each.add(*batch)), None)


def class_axis(scores: np.ndarray, labels: np.ndarray) -> int:
    """The last, as in (batch, time, classes), unless the labels fit only axis 1."""
    if labels.shape == scores.shape:  # one-hot
        return -1 if np.allclose(labels.sum(-1), 1, atol=1e-3) else 1
    return -1 if labels.size * scores.shape[-1] == scores.size else 1


def _as_sequences(
    inputs: np.ndarray | None, scores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The predicted and the true classes as (batch, time), also if they came flattened."""
    if scores.ndim not in (2, 3) or labels.dtype.kind not in "iu" or not scores.size:
        return None
    axis, shape = class_axis(scores, labels), labels.shape
    if labels.ndim == 1 and scores.ndim == 3:
        shape = tuple(np.delete(scores.shape, axis))
    elif labels.ndim == 1 and inputs is not None:
        shape = inputs.shape[:2]
    if len(shape) != 2 or shape[1] < 2 or not 1 < scores.shape[axis] > labels.max(initial=0):
        return None
    if not labels.size == math.prod(shape) == scores.size // scores.shape[axis]:
        return None
    return scores.argmax(axis).reshape(shape), labels.reshape(shape)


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
