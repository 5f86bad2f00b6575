"""Metrics for choosing among classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from mslab._base import checks
from mslab.nn.metrics.base import Score, Tally


class _ClassTally(Tally):
    """Takes scores of shape (batch, classes, ...), and labels as class numbers or one-hot rows.

    With `eval_type='multilabel'`, both hold a 0 or a 1 for each class.
    """

    def __init__(self, eval_type: str = "classification") -> None:
        if eval_type not in ("classification", "multilabel"):
            raise TypeError(f"eval_type is 'classification' or 'multilabel', not {eval_type!r}.")
        self._mslab_multilabel = eval_type == "multilabel"
        self.clear()

    def clear(self) -> None:
        super().clear()
        self.__classes: int | None = None

    def _mslab_rows(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row of scores for each sample, and its class (or, if multilabel, its row)."""
        name = type(self).__name__
        if not self._mslab_multilabel and labels.ndim == scores.ndim and _is_one_hot(labels):
            labels = labels.argmax(1)
        expected = scores.shape if self._mslab_multilabel else scores.shape[:1] + scores.shape[2:]
        if scores.ndim < 2 or labels.shape != expected:
            raise ValueError(
                f"{name} takes scores of shape (batch, classes) and labels to match, but got "
                f"{scores.shape} and {labels.shape}. Give it the network's output before argmax, "
                f"and labels of shape {expected}."
            )
        if self.__classes not in (None, scores.shape[1]):
            raise ValueError(f"{name} had {self.__classes} classes, and now {scores.shape[1]}.")
        self.__classes = scores.shape[1]
        if not self._mslab_multilabel:
            return _class_last(scores), labels.reshape(-1)
        if not (_is_binary(scores) and _is_binary(labels)):
            raise ValueError(f"Multilabel {name} takes only 0s and 1s. Round the scores first.")
        return _class_last(scores), _class_last(labels)


def _is_binary(array: np.ndarray) -> bool:
    return bool(((array == 0) | (array == 1)).all())


def _is_one_hot(labels: np.ndarray) -> bool:
    return labels.ndim > 1 and _is_binary(labels) and bool((labels.sum(1) == 1).all())


def _class_last(array: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, 1, -1).reshape(-1, array.shape[1])


def _class_numbers(labels: np.ndarray, classes: int) -> np.ndarray:
    if labels.size and not 0 <= labels.min() <= labels.max() < classes:
        raise ValueError(
            f"{classes} classes are numbered 0 to {classes - 1}, but got numbers from "
            f"{labels.min()} to {labels.max()}."
        )
    return labels.astype(np.int64).reshape(-1)


def _share(part: Any, whole: Any) -> np.ndarray:
    """part / whole, where 0 / 0 is 0."""
    return part / np.where(whole == 0, 1, whole)


class Accuracy(_ClassTally):
    """The share of samples whose highest score is the right class (multilabel: all are right)."""

    def _mslab_count(self, scores: np.ndarray, labels: np.ndarray) -> tuple:
        scores, labels = self._mslab_rows(scores, labels)
        right = (scores == labels).all(1) if self._mslab_multilabel else scores.argmax(1) == labels
        return right.sum(), len(right)


class TopKCategoricalAccuracy(_ClassTally):
    """The share of samples whose class is among the `k` highest scores."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = checks.plain_int("k", k)

    def _mslab_count(self, scores: np.ndarray, labels: np.ndarray) -> tuple:
        scores, labels = self._mslab_rows(scores, _without_spare_axis(labels))
        best = np.argsort(-scores, axis=1, kind="stable")[:, : self.k]
        return (best == labels[:, None]).sum(), len(labels)


def _without_spare_axis(labels: np.ndarray) -> np.ndarray:
    return labels[:, 0] if labels.shape[1:] == (1,) else labels


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    """The share of samples whose class has the highest score."""

    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    """The share of samples whose class is among the five highest scores."""

    def __init__(self) -> None:
        super().__init__(5)


class _Hits(_ClassTally):
    """Counts, for each class, how often it was chosen rightly, chosen at all, and true."""

    def clear(self) -> None:
        super().clear()
        self.__by_sample: list[np.ndarray] = []

    def _mslab_count(self, scores: np.ndarray, labels: np.ndarray) -> tuple:
        chosen, true = self._mslab_rows(scores, labels)
        if self._mslab_multilabel:  # MindSpore then scores each sample, not each class
            self.__by_sample.append(np.stack([chosen * true, chosen, true]).sum(2, dtype=float))
            return (len(true),)
        classes = chosen.shape[1]
        chosen, true = chosen.argmax(1), _class_numbers(true, classes)
        return tuple(
            np.bincount(x, minlength=classes) for x in (true[chosen == true], chosen, true)
        )

    def eval(self, average: bool = False) -> Any:
        """One score for each class, or with `average` their mean."""
        sums = self._mslab_sums()
        scores = self._mslab_formula(
            *(np.hstack(self.__by_sample) if self._mslab_multilabel else sums)
        )
        return Score(scores.mean()) if average else scores

    def _mslab_formula(self, hits: Any, chosen: Any, true: Any) -> np.ndarray:
        raise NotImplementedError


class Precision(_Hits):
    """Of the samples given to a class, the share that belongs to it."""

    def _mslab_formula(self, hits: Any, chosen: Any, true: Any) -> np.ndarray:
        return _share(hits, chosen)


class Recall(_Hits):
    """Of the samples that belong to a class, the share that was given to it."""

    def _mslab_formula(self, hits: Any, chosen: Any, true: Any) -> np.ndarray:
        return _share(hits, true)


class Fbeta(_Hits):
    """The harmonic mean of precision and recall, with recall counting `beta` times as much."""

    def __init__(self, beta: float) -> None:
        if not beta > 0:
            raise ValueError(f"beta must be above 0, but got {beta}.")
        super().__init__()
        self.beta = beta

    def _mslab_count(self, scores: np.ndarray, labels: np.ndarray) -> tuple:
        return super()._mslab_count(scores, _without_spare_axis(labels))

    def _mslab_formula(self, hits: Any, chosen: Any, true: Any) -> np.ndarray:
        return _share((1 + self.beta**2) * hits, self.beta**2 * true + chosen)


class F1(Fbeta):
    """The harmonic mean of precision and recall."""

    def __init__(self) -> None:
        super().__init__(1.0)


class ConfusionMatrix(Tally):
    """A table of how often each true class (row) was given each class (column).

    Args:
        normalize: make each row ('target'), each column ('prediction') or 'all' add up to 1.
        threshold: if each prediction is one probability, from here up it means class 1.
    """

    def __init__(
        self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5
    ) -> None:
        checks.of_type("num_classes", num_classes, int)
        checks.one_of("normalize", normalize, ("no_norm", "target", "prediction", "all"))
        self.num_classes, self.normalize, self.threshold = num_classes, normalize, threshold

    def _mslab_count(self, chosen: np.ndarray, true: np.ndarray) -> tuple:
        if chosen.ndim == true.ndim + 1:
            chosen = chosen.argmax(1)
        elif chosen.dtype.kind == "f":
            chosen = chosen >= self.threshold
        if chosen.shape != true.shape:
            raise ValueError(f"Predictions of shape {chosen.shape} do not fit labels {true.shape}.")
        size = self.num_classes
        cells = _class_numbers(true, size) * size + _class_numbers(chosen, size)
        return (np.bincount(cells, minlength=size * size).reshape(size, size),)

    def eval(self) -> np.ndarray:
        (table,) = self._mslab_sums()
        if self.normalize == "no_norm":
            return table
        axis = {"target": 1, "prediction": 0, "all": None}[self.normalize]
        return _share(table, table.sum(axis, keepdims=True))
