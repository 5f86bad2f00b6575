"""Metrics for how far numbers are from their targets."""

from __future__ import annotations

import numpy as np

from mslab.nn.metrics.base import Score, Tally


def _difference(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if predictions.size != labels.size:
        raise ValueError(
            f"Each prediction needs one label, but the shapes are {predictions.shape} and "
            f"{labels.shape}."
        )
    return predictions.astype(np.float64) - labels.reshape(predictions.shape)


class MAE(Tally):
    """The mean absolute error of a sample, summed over its outputs."""

    def _mslab_count(self, predictions: np.ndarray, labels: np.ndarray) -> tuple:
        return np.abs(_difference(predictions, labels)).sum(), len(labels)


class MSE(Tally):
    """The mean squared error of a sample, summed over its outputs."""

    def _mslab_count(self, predictions: np.ndarray, labels: np.ndarray) -> tuple:
        return np.square(_difference(predictions, labels)).sum(), len(labels)


class Loss(Tally):
    """The mean of the batches' losses."""

    _mslab_takes = ("loss",)

    def _mslab_count(self, loss: np.ndarray) -> tuple:
        if loss.ndim > 1:
            raise ValueError(
                f"Loss takes a number, or one for each sample, not shape {loss.shape}."
            )
        return loss.mean(dtype=np.float64), 1


class Dice(Tally):
    """The overlap of two masks: twice their product, over the sum of their squares."""

    def __init__(self, smooth: float = 1e-5) -> None:
        if not smooth > 0:
            raise ValueError(f"smooth must be above 0, but got {smooth}.")
        self.smooth = smooth

    def _mslab_count(self, predictions: np.ndarray, labels: np.ndarray) -> tuple:
        if predictions.shape != labels.shape:
            raise ValueError(f"The masks differ in shape: {predictions.shape} and {labels.shape}.")
        a, b = predictions.astype(np.float64), labels.astype(np.float64)
        return 2 * np.vdot(a, b) / (np.vdot(a, a) + np.vdot(b, b) + self.smooth), len(labels)


class Perplexity(Tally):
    """Among how many words a model hesitates, from the probability that it gave each right one."""

    def __init__(self, ignore_label: int | None = None) -> None:
        self.ignore_label = ignore_label

    def _mslab_count(self, probabilities: np.ndarray, labels: np.ndarray) -> tuple:
        rows, labels = probabilities.reshape(-1, probabilities.shape[-1]), labels.reshape(-1)
        if len(rows) != len(labels):
            raise RuntimeError(f"Perplexity got {len(rows)} predictions and {len(labels)} labels.")
        counted = np.flatnonzero(labels != self.ignore_label)
        given = rows[counted, labels[counted].astype(np.int64)]
        return -np.log(np.maximum(given.astype(np.float64), 1e-10)).sum(), len(counted)

    def eval(self) -> Score:
        return Score(np.exp(super().eval()))
