"""Losses for answers with many parts: masks, sets of classes and sequences."""

from __future__ import annotations

from typing import Any

from mslab import ops
from mslab.nn.layers.activation import get_activation
from mslab.nn.losses.basic import DiceLoss, LossBase
from mslab.ops.arguments import check_tensors
from mslab.ops.nn.reducing import reduce_loss
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor

_LOG_ZERO = -1e30  # the log of probability 0, but with gradients that stay numbers


class MultiClassDiceLoss(LossBase):
    """The mean `DiceLoss` over the classes on axis 1. `ignore_indiex` is MindSpore's spelling."""

    def __init__(
        self,
        weights: Tensor | None = None,
        ignore_indiex: int | None = None,
        activation: Any = "softmax",
    ) -> None:
        super().__init__()
        self.dice, self.weights, self.ignore_indiex = DiceLoss(), weights, ignore_indiex
        self.activation = get_activation(activation) if isinstance(activation, str) else activation

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        check_tensors(self.cls_name, logits=logits, label=label)
        if logits.shape != label.shape or label.ndim < 2:
            raise ValueError(
                f"{self.cls_name} needs (batch, classes, ...) twice, but got {logits.shape} and "
                f"{label.shape}."
            )
        scores = logits if self.activation is None else self.activation(logits)
        losses = [
            self.dice(scores[:, i], label[:, i]) * (1 if self.weights is None else self.weights[i])
            for i in range(label.shape[1])
            if i != self.ignore_indiex
        ]
        return ops.addn(losses) / label.shape[1]


class MultilabelMarginLoss(LossBase):
    """Each right class should lead each other one by 1. A row lists them up to its first -1."""

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        check_tensors(self.cls_name, x=x, target=target)
        if x.shape != target.shape or x.ndim not in (1, 2):
            raise ValueError(
                f"{self.cls_name} needs (batch, classes) twice, not {x.shape} and {target.shape}."
            )
        listed = (target < 0).int().cumsum(-1) == 0
        classes = ops.where(listed, target, 0)
        wrong = ~((classes[..., None] == ops.arange(x.shape[-1])) & listed[..., None]).any(-2)
        hinge = (1 - x.gather_elements(-1, classes)[..., None] + x[..., None, :]).clamp(min=0)
        losses = (hinge * (listed[..., None] & wrong[..., None, :])).sum(-2).mean(-1)
        return reduce_loss(losses, self.reduction)


class CTCLoss(LossBase):
    """Minus the log of the probability of all alignments of a target, with repeats and blanks.

    It takes log-probabilities (time, batch, classes), padded targets (batch, length), and how many
    of each count in each sample. 'mean' first divides each loss by its target's length.
    """

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    @in_float32
    def construct(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any
    ) -> Tensor:
        check_tensors(self.cls_name, log_probs=log_probs, targets=targets)
        steps, lengths = (Tensor(n).reshape((-1, 1)) for n in (input_lengths, target_lengths))
        if log_probs.ndim == 2:
            return self.construct(
                log_probs[:, None], targets.reshape((1, -1)), steps, lengths
            ).sum()
        if (log_probs.ndim, targets.ndim) != (3, 2) or log_probs.shape[1] != len(targets):
            raise ValueError(
                f"{self.cls_name} needs (time, batch, classes) and (batch, length), but got "
                f"{log_probs.shape} and {targets.shape}."
            )
        # The forward algorithm, over the extended target: blank, label, blank, label, ..., blank.
        position = ops.arange(2 * targets.shape[1] + 1)
        labels = ops.pad(targets, (0, 1))[:, position // 2]
        extended = ops.where((position % 2 == 1) & (position < 2 * lengths), labels, self.blank)
        may_skip = (extended != self.blank) & (extended != _shifted(extended, 2, self.blank))
        log_alpha = (
            ops.where(position == 0, 0.0, _LOG_ZERO).astype(log_probs.dtype).tile((len(targets), 1))
        )
        for time, row in enumerate(log_probs):
            paths = (
                log_alpha,
                _shifted(log_alpha, 1),
                ops.where(may_skip, _shifted(log_alpha, 2), _LOG_ZERO),
            )
            moved = ops.logsumexp(ops.stack(paths), 0) + row.gather_elements(1, extended)
            log_alpha = ops.where(time < steps, moved, log_alpha)
        at_end = (position == 2 * lengths) | (position == 2 * lengths - 1)
        losses = -ops.logsumexp(ops.where(at_end, log_alpha, _LOG_ZERO), 1)
        losses = ops.where(
            losses > -_LOG_ZERO / 2, 0.0 if self.zero_infinity else float("inf"), losses
        )
        if self.reduction == "mean":
            losses = losses / lengths[:, 0].clamp(min=1)
        return reduce_loss(losses, self.reduction)


def _shifted(x: Tensor, places: int, filling: float = _LOG_ZERO) -> Tensor:
    return ops.pad(x, (places, 0), value=filling)[:, :-places]
