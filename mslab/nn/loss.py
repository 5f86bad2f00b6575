"""Losses: cells that turn outputs and labels into the number that training makes small."""

import numpy as np

from mslab.nn.cell import Cell
from mslab.ops import entropy, fast
from mslab.ops.setting import check_reduction, check_setting, check_tensors, reduce_loss
from mslab.tensor import Tensor

__all__ = ["CrossEntropyLoss", "LossBase", "MSELoss", "SoftmaxCrossEntropyWithLogits"]


class LossBase(Cell):
    """The base of all losses."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = check_reduction(reduction)

    def get_loss(self, x: Tensor) -> Tensor:
        return reduce_loss(x, self.reduction)


class MSELoss(LossBase):
    """The squared difference between prediction and target."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        check_tensors("MSELoss", logits=logits, labels=labels)
        return self.get_loss((logits - labels) ** 2)


class SoftmaxCrossEntropyWithLogits(LossBase):
    """Softmax and cross-entropy in one."""

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = check_setting("sparse", sparse, bool)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        if not self.sparse:
            return self.get_loss(entropy.SoftmaxCrossEntropyWithLogits()(logits, labels)[0])
        entropy.check_scores("SoftmaxCrossEntropyWithLogits", logits, labels)
        entropy.check_class_numbers("SoftmaxCrossEntropyWithLogits", logits, labels)
        return self.get_loss(fast.sparse_cross_entropy(logits, labels)[0])


class CrossEntropyLoss(LossBase):
    """Softmax and cross-entropy in one."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        entropy.check_scores("CrossEntropyLoss", logits, labels)
        entropy.check_class_numbers("CrossEntropyLoss", logits, labels, (np.int32,))
        return self.get_loss(fast.sparse_cross_entropy(logits, labels)[0])
