"""The names by which `Model(metrics={...})` knows the metrics."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from typing import Any

from mslab.nn.metrics import classes, curves, errors, text
from mslab.nn.metrics.base import Metric

_BY_NAME: dict[str, Callable[..., Any]] = {
    "acc": classes.Accuracy,
    "accuracy": classes.Accuracy,
    "precision": classes.Precision,
    "recall": classes.Recall,
    "F1": classes.F1,
    "topk": classes.TopKCategoricalAccuracy,
    "top_1_accuracy": classes.Top1CategoricalAccuracy,
    "top_5_accuracy": classes.Top5CategoricalAccuracy,
    "confusion_matrix": classes.ConfusionMatrix,
    "loss": errors.Loss,
    "mae": errors.MAE,
    "mse": errors.MSE,
    "dice": errors.Dice,
    "bleu_score": text.BleuScore,
    "perplexity": errors.Perplexity,
    "roc": curves.ROC,
    "auc": curves.auc,
    "cosine_similarity": curves.CosineSimilarity,
}


def names() -> list[str]:
    """Every name that `get_metric_fn` knows."""
    return sorted(_BY_NAME)


def get_metric_fn(name: str, *args: Any, **kwargs: Any) -> Any:
    """A new metric, by its name."""
    if name not in _BY_NAME:
        near = difflib.get_close_matches(str(name).lower(), _BY_NAME, n=1, cutoff=0.5)
        hint = f"Did you mean {near[0]!r}?" if near else f"There are: {', '.join(names())}."
        raise KeyError(f"There is no metric called {name!r}. {hint}")
    return _BY_NAME[name](*args, **kwargs)


def get_metrics(metrics: Any) -> dict[str, Metric] | None:
    """A set of names, or a dict of Metric objects, as such a dict."""
    if isinstance(metrics, set) and all(isinstance(name, str) for name in metrics):
        return {name: get_metric_fn(name) for name in sorted(metrics)}
    if metrics is None or (
        isinstance(metrics, dict)
        and all(isinstance(k, str) and isinstance(v, Metric) for k, v in metrics.items())
    ):
        return metrics
    raise TypeError(
        "metrics must be a set of names, {'accuracy'}, or a dict of Metric objects, "
        f"{{'acc': Accuracy()}}, but got {metrics!r}."
    )
