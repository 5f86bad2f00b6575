"""Losses for numbers and yes-or-no answers. Cross-entropy and margins have their own files.

`reduction` is 'mean' or 'sum' over all elements, or 'none' to keep each element's loss.
"""

import math
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.dtype import float32
from mslab.ops.arguments import check_tensors
from mslab.ops.define import primitive
from mslab.ops.gradient import stop_gradient
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.entropy import weigh
from mslab.ops.nn.reducing import reduce_loss
from mslab.ops.precision import in_float32, will_match
from mslab.tensor import Tensor


@internal
def difference(loss: str, input: Tensor, target: Tensor) -> Tensor:
    """`input - target`, which broadcasts."""
    check_tensors(loss, prediction=input, target=target)
    if input.shape != target.shape and not _broadcast_together(input.shape, target.shape):
        raise ValueError(_shapes_differ(loss, input, target))
    return input - target


def _broadcast_together(a: tuple, b: tuple) -> bool:
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))


def _shapes_differ(loss: str, input: Tensor, target: Tensor) -> str:
    fix = "Give the last layer as many outputs as each sample has targets."
    if input.size == target.size:
        fix = f"Use target.reshape({input.shape})."
    return (
        f"{loss} compares element by element, but the prediction has shape {input.shape} and the "
        f"target {target.shape}. {fix}"
    )


def _check_alike(loss: str, input: Tensor, target: Tensor, any_floats: bool = False) -> None:
    """Most losses neither broadcast nor convert. Some take floats of two different widths."""
    check_tensors(loss, prediction=input, target=target)
    if input.shape != target.shape:
        raise ValueError(_shapes_differ(loss, input, target))
    floats = input._data.dtype.kind == target._data.dtype.kind == "f"
    if not floats or not (any_floats or will_match(input, target)):
        raise wrong_type(
            f"{loss} needs floats of one dtype, but the prediction is {input.dtype} and the "
            f"target {target.dtype}. Use astype(mindspore.float32).",
            input.dtype,
            target.dtype,
        )


def _weighted(losses: Tensor, weight: Tensor | None, name: str = "weight") -> Tensor:
    if weight is None:
        return losses
    if not isinstance(weight, Tensor):
        raise wrong_type(
            f"{name} must be a Tensor, not {type(weight).__name__}. Wrap it in one.", type(weight)
        )
    if not _broadcast_together(losses.shape, weight.shape):
        raise ValueError(f"{name} has shape {weight.shape}, but the target has {losses.shape}.")
    return losses * weight.astype(losses.dtype)


# Predicting numbers


@in_float32
def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The squared error."""
    squares = difference("MSELoss", input, target).square()
    floats = squares._data.dtype.kind == "f"
    return reduce_loss(squares if floats else squares.astype(float32), reduction)


@in_float32
def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The absolute error."""
    return reduce_loss(difference("L1Loss", input, target).abs(), reduction)


@in_float32
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Half the squared error up to an error of `delta`, and a straight line beyond."""
    delta = checks.plain_number("delta", delta, "(0, inf)")
    error = difference("HuberLoss", input, target).abs()
    near = error.clamp(max=delta)
    return reduce_loss(near * (error - 0.5 * near), reduction)


@in_float32
def smooth_l1_loss(
    input: Tensor, target: Tensor, beta: float = 1.0, reduction: str = "none"
) -> Tensor:
    """The absolute error, with its corner rounded off within `beta` of 0."""
    _check_alike("SmoothL1Loss", input, target, any_floats=True)
    if not checks.plain_number("beta", beta, "[0, inf)"):
        return l1_loss(input, target, reduction)
    return huber_loss(input, target, reduction, beta) / beta


@in_float32
def gaussian_nll_loss(
    x: Tensor,
    target: Tensor,
    var: Tensor,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """How unlikely `target` is under a normal distribution with mean `x` and variance `var`."""
    check_tensors("GaussianNLLLoss", var=var)
    squares = difference("GaussianNLLLoss", x, target).square()
    var = var.reshape((*var.shape, 1)) if var.shape == x.shape[:-1] else var
    var = var.clamp(min=checks.plain_float("eps", eps, "(0, inf)"))
    constant = math.log(2 * math.pi) if checks.flag("full", full) else 0.0
    return reduce_loss(0.5 * (var.log() + squares / var + constant), reduction)


# Predicting probabilities

TINY = 1e-12  # keeps the logarithm finite at a probability of exactly 0 or 1


def _binary_entropy(p: np.ndarray, y: np.ndarray) -> np.ndarray:
    outside = p[(p < 0) | (p > 1)]
    if outside.size:
        raise RuntimeError(
            f"BCELoss needs probabilities from 0 to 1, but got {outside[0]:g}. End the network "
            "with nn.Sigmoid, or use BCEWithLogitsLoss."
        )
    wide = p.astype(np.float64)
    return -(y * np.log(wide + TINY) + (1 - y) * np.log(1 - wide + TINY)).astype(p.dtype)


_bce = Op(
    "BinaryCrossEntropy",
    _binary_entropy,
    lambda g, out, p, y: g * (p - y) / (p * (1 - p)).clamp(min=TINY),
    lambda g, out, p, y: g * ((1 - p + TINY).log() - (p + TINY).log()),
    decompose=lambda p, y: -y * (p + TINY).log() - (1 - y) * (1 - p + TINY).log(),
)
# -log(sigmoid(x)), without the overflow of computing it that way.
neg_log_sigmoid = Op(
    "NegLogSigmoid",
    lambda x: np.logaddexp(0, -x),
    lambda g, out, x: -g * kernel_ops.sigmoid(-x),
    formula="-log(sigmoid(x))",
    decompose=lambda x: kernel_ops.softplus_parts(-x),
)
_x_log_x = Op(
    "XLogX",
    lambda x: np.where(x > 0, x * np.log(x), 0),
    decompose=lambda x: (x * x.log()).where(x > 0, 0),
)


@in_float32
def binary_cross_entropy(
    logits: Tensor, labels: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """`-(y log p + (1 - y) log(1 - p))`. Despite their name, `logits` are the probabilities p."""
    _check_alike("BCELoss", logits, labels)
    return reduce_loss(_weighted(_bce(logits, labels), weight), reduction)


def _with_logits(x: Tensor, y: Tensor, pos_weight: Tensor | None = None) -> Tensor:
    return _weighted(y * neg_log_sigmoid(x), pos_weight, "pos_weight") + (1 - y) * neg_log_sigmoid(
        -x
    )


@in_float32
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Sigmoid and `binary_cross_entropy` in one. `pos_weight` weighs the targets that are 1."""
    _check_alike("BCEWithLogitsLoss", input, target, any_floats=_fits_float32(input, target))
    return reduce_loss(_weighted(_with_logits(input, target, pos_weight), weight), reduction)


def _fits_float32(*tensors: Any) -> bool:
    return all(isinstance(each, Tensor) and each._data.itemsize <= 4 for each in tensors)


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over each sample's classes first."""
    check_tensors("MultiLabelSoftMarginLoss", input=input, target=target)
    return reduce_loss(_weighted(_with_logits(input, target), weight).mean(-1), reduction)


def soft_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """`log(1 + exp(-target * input))`, for targets of 1 and -1."""
    _check_alike("SoftMarginLoss", input, target)
    return reduce_loss(neg_log_sigmoid(target * input), reduction)


@in_float32
def kl_div(logits: Tensor, labels: Tensor, reduction: str = "mean") -> Tensor:
    """`labels * (log(labels) - logits)`, where `logits` are log-probabilities.

    Only the reduction 'batchmean', the sum over the batch size, is the KL divergence itself.
    No gradient flows into `labels`.
    """
    _check_alike("KLDivLoss", logits, labels)
    losses = _x_log_x(labels) - weigh(logits, stop_gradient(labels).clamp(min=0))
    return (
        losses.sum() / len(logits) if reduction == "batchmean" else reduce_loss(losses, reduction)
    )


# The same as primitives, whose settings go to the constructor


@primitive
def SmoothL1Loss(
    logits: Tensor, labels: Tensor, *, beta: float = 1.0, reduction: str = "none"
) -> Tensor:
    """See `smooth_l1_loss`."""
    return smooth_l1_loss(logits, labels, beta, reduction)


@primitive
def SigmoidCrossEntropyWithLogits(logits: Tensor, label: Tensor) -> Tensor:
    """Each element's `binary_cross_entropy_with_logits`."""
    _check_alike("SigmoidCrossEntropyWithLogits", logits, label)
    return _with_logits(logits, label)


@primitive
def SoftMarginLoss(logits: Tensor, labels: Tensor, *, reduction: str = "mean") -> Tensor:
    """See `soft_margin_loss`."""
    return soft_margin_loss(logits, labels, reduction)


@primitive
@in_float32
def L2Loss(input_x: Tensor) -> Tensor:
    """Half the sum of the squares: the penalty behind weight decay."""
    return input_x.square().sum() / 2


BinaryCrossEntropy = primitive(binary_cross_entropy, "BinaryCrossEntropy", reduction="mean")
BCEWithLogitsLoss = primitive(
    binary_cross_entropy_with_logits, "BCEWithLogitsLoss", reduction="mean"
)
KLDivLoss = primitive(kl_div, "KLDivLoss", reduction="mean")
