"""Metrics: scores for people to read, as a loss is a score for the optimizer."""

from mslab.nn.metrics.base import *
from mslab.nn.metrics.by_name import *
from mslab.nn.metrics.classes import *
from mslab.nn.metrics.curves import *
from mslab.nn.metrics.errors import *
from mslab.nn.metrics.text import *

__all__ = [
    "F1",
    "MAE",
    "MSE",
    "ROC",
    "Accuracy",
    "BleuScore",
    "ConfusionMatrix",
    "CosineSimilarity",
    "Dice",
    "Fbeta",
    "Loss",
    "Metric",
    "Perplexity",
    "Precision",
    "Recall",
    "Top1CategoricalAccuracy",
    "Top5CategoricalAccuracy",
    "TopKCategoricalAccuracy",
    "auc",
    "get_metric_fn",
    "get_metrics",
    "names",
    "rearrange_inputs",
]  # fmt: skip
