"""Losses that ask for a margin: between classes, between ranks or between distances."""

from collections.abc import Callable
from typing import Any

from mslab import ops
from mslab.nn.losses.basic import LossBase
from mslab.ops.nn.margin import triplet_losses
from mslab.tensor import Tensor


class HingeEmbeddingLoss(LossBase):
    """For distances: each counts where its label is 1, and what it lacks to `margin` where -1."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class _OfPairs(LossBase):
    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin


class MarginRankingLoss(_OfPairs):
    """`input1` should lead by `margin` where the target is 1, and `input2` where it is -1."""

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return ops.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(_OfPairs):
    """Two rows' cosine should be 1 where the label is 1, and below `margin` where it is -1."""

    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:
        return ops.cosine_embedding_loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class MultiMarginLoss(LossBase):
    """A support vector machine's loss: the right class should lead each other one by `margin`."""

    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.p, self.margin, self.weight = p, margin, weight

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = weight if self.weight is None else self.weight
        return ops.multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class TripletMarginLoss(LossBase):
    """`x` should be nearer to `positive` than to `negative`: see `ops.triplet_margin_loss`."""

    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        margin: float | Tensor = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps, self.margin = p, swap, eps, margin

    def construct(
        self, x: Tensor, positive: Tensor, negative: Tensor, margin: Any = None
    ) -> Tensor:
        options = self.margin if margin is None else margin, self.p, self.eps, self.swap
        return ops.triplet_margin_loss(x, positive, negative, *options, self.reduction)


class TripletMarginWithDistanceLoss(LossBase):
    """`TripletMarginLoss` with your own `distance_function(a, b)`, or else the Euclidean one."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        swap: bool = False,
        reduction: str = "mean",
        margin: float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.distance_function, self.swap, self.margin = distance_function, swap, margin

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        distance = self.distance_function or (lambda a, b: ops.norm(a - b, dim=1))
        return self.get_loss(
            triplet_losses(distance, x, positive, negative, self.margin, self.swap)
        )
