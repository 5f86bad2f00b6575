"""Metrics that look at all samples at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from mslab._base import checks
from mslab.nn.metrics.base import Metric, Score, rearrange_inputs


class _Collector(Metric):
    """Keeps every batch until `eval`."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.__batches: list[list[np.ndarray]] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        self.__batches.append([self._convert_data(each).copy() for each in inputs])

    def _mslab_joined(self) -> list[np.ndarray]:
        if not self.__batches:
            raise RuntimeError(f"{type(self).__name__} has seen no batch. Call update before eval.")
        return [np.concatenate(column) for column in zip(*self.__batches, strict=True)]


class ROC(_Collector):
    """The false and true positive rates at each threshold: `(fpr, tpr, thresholds)`.

    With one score for each sample, `pos_label` (1 if None) is the positive class. With
    `class_num` scores for each, the three results are lists, one curve for each class.
    """

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        super().__init__()
        self.class_num, self.pos_label = class_num, pos_label

    def eval(self) -> tuple:
        scores, labels = self._mslab_joined()
        if scores.shape == labels.shape and self.class_num in (None, 1):
            positive = 1 if self.pos_label is None else self.pos_label
            return _curve(scores.ravel(), labels.ravel() == positive)
        if scores.shape[1:2] != (self.class_num,) or self.pos_label is not None:
            raise ValueError(
                f"ROC got scores of shape {scores.shape} and labels of shape {labels.shape}. For "
                "several classes, give their number as class_num, and no pos_label."
            )
        curves = [_curve(scores[:, c].ravel(), labels.ravel() == c) for c in range(scores.shape[1])]
        return tuple(map(list, zip(*curves, strict=True)))


def _curve(scores: np.ndarray, positive: np.ndarray) -> tuple:
    if positive.all() or not positive.any():
        raise ValueError("A ROC curve needs both positive and negative samples of each class.")
    order = np.argsort(-scores, kind="stable")
    scores, positive = scores[order], positive[order]
    last_of_ties = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
    false, true = (np.append(0, x.cumsum()[last_of_ties]) for x in (~positive, positive))
    return false / false[-1], true / true[-1], np.append(scores[:1] + 1, scores[last_of_ties])


def auc(x: np.ndarray, y: np.ndarray, reorder: bool = False) -> Score:
    """The area under the curve through the points (x, y). `reorder` sorts them by x first."""
    if not isinstance(x, np.ndarray) or not isinstance(y, np.ndarray):
        raise TypeError("auc takes two NumPy arrays, such as the first two results of ROC.")
    x, y = x.ravel(), y.ravel()
    if len(x) != len(y) or len(x) < 2:
        raise ValueError(f"auc needs two or more points, but got {len(x)} x and {len(y)} y.")
    if reorder:
        order = np.lexsort((y, x))
        x, y = x[order], y[order]
    falls, rises = (x[1:] < x[:-1]).any(), (x[1:] > x[:-1]).any()
    if falls and rises:
        raise ValueError("x must only rise or only fall. Sort the points with reorder=True.")
    return Score(np.trapezoid(y[::-1], x[::-1]) if falls else np.trapezoid(y, x))


class CosineSimilarity(_Collector):
    """How alike each pair of rows is, as a square table.

    Args:
        similarity: 'cosine', or 'dot' for the plain product.
        reduction: 'none', or the 'sum' or 'mean' of each row of the table.
        zero_diagonal: give each row 0 against itself.
    """

    def __init__(
        self, similarity: str = "cosine", reduction: str = "none", zero_diagonal: bool = True
    ) -> None:
        checks.one_of("similarity", similarity, ("cosine", "dot"))
        checks.one_of("reduction", reduction, ("none", "sum", "mean"))
        super().__init__()
        self.similarity, self.reduction, self.zero_diagonal = similarity, reduction, zero_diagonal

    def eval(self) -> np.ndarray:
        rows = self._mslab_joined()[0]
        if self.similarity == "cosine":
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        table = rows @ rows.T
        if self.zero_diagonal:
            np.fill_diagonal(table, 0)
        return table if self.reduction == "none" else getattr(table, self.reduction)(-1)
