"""Losses that ask for a margin: between classes, between ranks or between distances."""

import math
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.ops.arguments import check_tensors
from mslab.ops.math.statistics import vector_norm
from mslab.ops.nn.activation import relu
from mslab.ops.nn.entropy import check_class_indices, check_logits, nll_loss
from mslab.ops.nn.loss import _check_alike, difference
from mslab.ops.nn.reducing import reduce_loss
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor


def hinge_embedding_loss(
    inputs: Tensor, targets: Tensor, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    """For distances: each counts where its target is 1, and what it lacks to `margin` where -1."""
    _check_alike("HingeEmbeddingLoss", inputs, targets, any_floats=True)
    hinge = (checks.plain_number("margin", margin) - inputs).maximum(0)
    return reduce_loss(inputs * (targets > 0) + hinge * (targets < 0), reduction)


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """`input1` should lead by `margin` where the target is 1, and `input2` where it is -1."""
    lead = difference("MarginRankingLoss", input1, input2) * target
    return reduce_loss((checks.plain_float("margin", margin) - lead).clamp(min=0), reduction)


@in_float32
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Two rows' cosine should be 1 where the target is 1, and below `margin` where it is -1."""
    margin = checks.plain_number("margin", margin, "[-1, 1]")
    check_tensors("CosineEmbeddingLoss", input1=input1, input2=input2, target=target)
    squares = input1.square().sum(1) * input2.square().sum(1)
    # A row of zeros has no direction: its cosine is 0, and it gets no gradient.
    cosine = (input1 * input2).sum(1) / squares.where(squares != 0, math.inf).sqrt()
    if target.shape != cosine.shape:
        raise ValueError(f"target needs shape {cosine.shape}, one per row, not {target.shape}.")
    excess = (cosine - margin).clamp(min=0)
    return reduce_loss((1 - cosine) * (target == 1) + excess * (target == -1), reduction)


@in_float32
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A support vector machine's loss: the right class should lead each other one by `margin`."""
    check_logits("MultiMarginLoss", input, target, float64=True)
    check_class_indices("MultiMarginLoss", input, target)
    checks.plain_int("p", p, 1, 2)
    true_logit = -nll_loss(input, target, reduction="none").reshape((-1, 1))
    others = Tensor(np.arange(input.shape[1])) != target.reshape((-1, 1))
    losses = (relu(checks.plain_number("margin", margin) - true_logit + input) ** p * others).mean(
        1
    )
    return reduce_loss(losses if weight is None else losses * weight[target], reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float | Tensor = 1.0,
    p: int = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Each anchor should be nearer, by `margin` in the p-norm, to its positive than its negative.

    With `swap`, the positive must keep that far from the negative too.
    """

    def distance(a: Tensor, b: Tensor) -> Tensor:
        return vector_norm(difference("TripletMarginLoss", a, b) + eps, p, 1)

    return reduce_loss(
        triplet_losses(distance, anchor, positive, negative, margin, swap), reduction
    )


@internal
def triplet_losses(
    distance: Any, anchor: Tensor, positive: Tensor, negative: Tensor, margin: Any, swap: bool
) -> Tensor:
    negative_distance = distance(anchor, negative)
    negative_distance = (
        negative_distance.minimum(distance(positive, negative)) if swap else negative_distance
    )
    return (distance(anchor, positive) - negative_distance + margin).clamp(min=0)
