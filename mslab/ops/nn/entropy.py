"""Cross-entropy: the loss for choosing one class among several."""

import math
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.kernels import sums
from mslab.ops.arguments import check_tensors
from mslab.ops.array.scattering import unsorted_segment_sum
from mslab.ops.define import primitive
from mslab.ops.gradient import stop_gradient
from mslab.ops.math.comparison import where
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.activation import log_softmax
from mslab.ops.nn.reducing import check_reduction, reduce_loss
from mslab.ops.precision import in_float32, widened
from mslab.tensor import Tensor


@internal
def check_logits(
    loss: str, logits: Tensor, labels: Tensor, flat: bool = True, float64: bool = False
) -> None:
    """`logits` must be floats: a row for each sample, with a logit for each class."""
    if not isinstance(logits, Tensor) or not isinstance(labels, Tensor):
        check_tensors(loss, logits=logits, labels=labels)
    if logits._data.dtype.kind != "f":
        raise wrong_type(
            f"{loss} needs float logits, but got {logits.dtype}. The network's output comes "
            "first, as it is (no argmax), and the labels second.",
            logits.dtype,
        )
    if logits._data.itemsize == 8 and not float64:
        raise TypeError(f"{loss} does not take Float64. Use logits.astype(mindspore.float32).")
    if logits.ndim == 0 or (flat and logits.ndim != 2):
        raise ValueError(
            f"{loss} needs logits of shape (samples, classes), but got {logits.shape}. "
            "Keep the batch axis, and end the network with Flatten and Dense."
        )


@internal
def check_class_indices(
    loss: str, logits: Tensor, labels: Tensor, dtypes: tuple = (np.int32, np.int64)
) -> None:
    if labels._data.dtype in dtypes and labels.shape == _without_classes(logits):
        return
    if labels.shape == logits.shape and logits.size > len(logits):
        error = ValueError if labels._data.dtype in dtypes else TypeError
        raise error(
            f"{loss} needs one class number per sample, but the labels have the shape of the "
            f"logits, {labels.shape}, as one-hot labels do. Use labels.argmax(1), or use "
            "SoftmaxCrossEntropyWithLogits(sparse=False)."
        )
    if labels._data.dtype not in dtypes:
        raise wrong_type(
            f"{loss} needs class numbers as int32 labels, but they are {labels.dtype}. In a "
            "dataset, use map(transforms.TypeCast(mindspore.int32), 'label'); on a tensor, "
            "labels.astype(mindspore.int32).",
            labels.dtype,
        )
    squeezable = labels.size == logits.size // max(_classes(logits), 1)
    raise ValueError(
        f"{loss} got logits of shape {logits.shape}, so the labels must have shape "
        f"{_without_classes(logits)}, but they have {labels.shape}. "
        + (
            f"Use labels.reshape({_without_classes(logits)})."
            if squeezable
            else "Check that no reshape in the network changes the number of samples."
        )
    )


@internal
def check_one_hot(loss: str, logits: Tensor, labels: Tensor) -> None:
    if labels._data.dtype != logits._data.dtype or labels.shape != logits.shape:
        numbers = labels.shape in ((len(logits),), (len(logits), 1))
        raise (ValueError if labels.dtype == logits.dtype else TypeError)(
            f"{loss} needs one-hot labels like the logits, {logits.dtype} of shape {logits.shape}, "
            f"but got {labels.dtype} of shape {labels.shape}. "
            + (
                "For class numbers, use nn.SoftmaxCrossEntropyWithLogits(sparse=True)."
                if numbers
                else "Give each sample a row of floats with one entry per class."
            )
        )


def _classes(logits: Tensor) -> int:
    return logits.shape[_class_axis(logits)]


def _class_axis(logits: Tensor) -> int:
    return min(logits.ndim - 1, 1)


def _without_classes(logits: Tensor) -> tuple[int, ...]:
    shape = logits.shape
    return (shape[0], *shape[2:]) if len(shape) > 1 else ()


@sums.in_float32
def _one_hot_values(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifted = logits - logits.max(1, keepdims=True)  # or exp would overflow
    log_softmax = shifted - np.log(sums.total(np.exp(shifted), 1, keepdims=True))
    return -sums.total(labels * log_softmax, 1), np.exp(log_softmax) - labels


def _at_the_label(logits: Tensor, labels: Tensor) -> Tensor:
    return -log_softmax(logits).gather_elements(1, labels[:, None])[:, 0]


kernel_ops.sparse_cross_entropy.decompose = _at_the_label
_one_hot_cross_entropy = Op(
    "SoftmaxCrossEntropyWithLogits",
    _one_hot_values,
    kernel_ops.cross_entropy_grad,
    kind="softmax",
    decompose=lambda x, labels: -(labels * log_softmax(x)).sum(1),
)


@primitive
def SoftmaxCrossEntropyWithLogits(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For one-hot labels: each sample's loss, and its gradient `softmax(logits) - labels`."""
    check_logits("SoftmaxCrossEntropyWithLogits", logits, labels, float64=True)
    check_one_hot("SoftmaxCrossEntropyWithLogits", logits, labels)
    return _one_hot_cross_entropy(logits, labels)


@primitive
def SparseSoftmaxCrossEntropyWithLogits(
    logits: Tensor, labels: Tensor, *, is_grad: bool = False
) -> Tensor:
    """For class numbers: the mean loss, or with `is_grad` its gradient."""
    check_logits("SparseSoftmaxCrossEntropyWithLogits", logits, labels)
    check_class_indices("SparseSoftmaxCrossEntropyWithLogits", logits, labels)
    losses, gradient = kernel_ops.sparse_cross_entropy(logits, labels)
    return gradient / len(logits) if is_grad else losses.mean()


def _sample_weights(labels: np.ndarray, *weight: np.ndarray, how: tuple) -> tuple:
    """Labels that are safe to look up, how much each sample counts, and the sum of that."""
    classes, ignore_index, mean, dtype = how
    kept = labels != ignore_index
    safe = labels * kept
    if safe.size and (safe.min() < 0 or safe.max() >= classes):
        raise RuntimeError(
            f"A label is {safe[(safe < 0) | (safe >= classes)][0]}, but the network has {classes} "
            f"outputs, so labels must lie in 0 to {classes - 1}. Give the last layer one output "
            "per class, and count from 0. To leave samples out, use ignore_index."
        )
    weights = kept * weight[0][safe] if weight else kept
    total = weights.sum(dtype=np.float64)
    scale = (1 / total if total else 0) if mean else 1
    return safe, (weights * scale).astype(dtype), (kept * scale).astype(dtype), dtype.type(total)


def _class_weight_grad(g: Any, out: Any, labels: Tensor, weight: Tensor, how: tuple) -> Tensor:
    """For class weights that are learned. In a mean, what one sample gains the others lose."""
    (safe, weights, kept, _), (_, _, mean, _) = out, how
    g_weights, g_kept = (0 if each is None else each for each in g[1:3])
    lost = (g_weights * weights + g_kept * kept).sum() if mean else 0
    return unsorted_segment_sum((g_weights - lost) * kept, safe, len(weight))


def _sample_weights_parts(labels: Tensor, *weight: Tensor, how: tuple) -> tuple[Tensor, ...]:
    _, ignored, mean, dtype = how
    kept = (labels != ignored).astype(dtype)
    safe = labels.where(labels != ignored, 0)
    weights = kept * weight[0][safe] if weight else kept
    total = weights.sum()
    return (safe, weights / total, kept / total, total) if mean else (safe, weights, kept, total)


_sample_weights_op = Op(
    "SampleWeights", _sample_weights, None, _class_weight_grad, decompose=_sample_weights_parts
)


def _weigh(losses: np.ndarray, weights: np.ndarray, *, add_up: str | None = None) -> Any:
    """A product in which a sample of weight 0 counts as 0, even if its loss is infinite.

    The mean of no samples is NaN. Its gradient is 0 all the same, so training can go on.
    """
    if add_up == "mean" and not np.count_nonzero(weights):
        return losses.dtype.type(np.nan)
    weighted = np.where(weights == 0, 0, losses * weights)
    return weighted.sum() if add_up else weighted


def _weigh_parts(losses: Tensor, weights: Tensor, add_up: str | None = None) -> Tensor:
    weighted = where(weights == 0, 0, losses * weights)
    return weighted.sum() if add_up else weighted


weigh = Op(
    "WeighLosses",
    _weigh,
    lambda g, out, losses, weights, **how: g * weights,
    lambda g, out, losses, weights, **how: g * losses.where(losses.isfinite(), 0),
    kind="weighting",
    decompose=_weigh_parts,
)


def _check_options(
    loss: str, logits: Tensor, weight: Any, ignore_index: int, smoothing: float
) -> None:
    checks.plain_int("ignore_index", ignore_index, low=-math.inf)
    checks.plain_float("label_smoothing", smoothing, "[0, 1]")
    if weight is not None:
        check_tensors(loss, weight=weight)
        if weight.shape != (_classes(logits),):
            raise ValueError(
                f"weight needs one entry for each of the {_classes(logits)} classes, but has "
                f"shape {weight.shape}."
            )


def _rows(x: Tensor) -> Tensor:
    """One row per sample. In an image of shape (N, classes, H, W), each pixel is a sample."""
    if x.ndim > 2:
        x = x.permute(0, *range(2, x.ndim), 1)
    return x if x.ndim == 2 else x.reshape((-1, x.shape[-1]))


@in_float32
def _by_class_index(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
    softmax: bool,
) -> tuple[Tensor, Tensor]:
    """The loss and the samples' total weight. Without `softmax`, logits are log-probabilities."""
    loss, shape = "cross_entropy" if softmax else "NLLLoss", _without_classes(logits)
    if labels.shape == (*shape[:1], 1, *shape[1:]):
        labels = labels.reshape(shape)
    check_class_indices(loss, logits, labels)
    _check_options(loss, logits, weight, ignore_index, smoothing)
    logits = logits if weight is None else widened(logits)
    rows, labels = _rows(logits), labels if labels.ndim == 1 else labels.reshape((-1,))
    how = rows.shape[1], ignore_index, check_reduction(reduction) == "mean", rows._data.dtype
    labels, weights, kept, total = _sample_weights_op(
        labels, *[] if weight is None else [weight], how=how
    )
    if softmax:
        losses = kernel_ops.sparse_cross_entropy(rows, labels)[0]
    else:
        losses = -rows[Tensor(np.arange(len(rows))), labels]
    add_up = None if reduction == "none" else reduction
    losses = weigh(losses, weights, add_up=add_up)
    if smoothing:  # this part of the target is spread evenly over all classes
        log_p = log_softmax(rows, 1) if softmax else rows
        uniform = -(log_p if weight is None else log_p * weight).mean(1)
        losses = (1 - smoothing) * losses + smoothing * weigh(uniform, kept, add_up=add_up)
    return losses if add_up else losses.reshape(shape), total


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Softmax over axis 1 of `input`, then minus the log of the right class's probability.

    Args:
        target: class numbers, or float probabilities in the shape of `input`.
        weight: how much each class counts.
        ignore_index: samples with this class number are left out.
        label_smoothing: the share of the target that is spread evenly over all classes.
    """
    check_logits("cross_entropy", input, target, flat=False, float64=True)
    if target._data.dtype.kind != "f":
        options = weight, ignore_index, reduction, label_smoothing
        return _by_class_index(input, target, *options, softmax=True)[0]
    if target.shape != input.shape:
        raise ValueError(
            f"Float labels are probabilities, which need the shape of the logits, {input.shape}, "
            f"not {target.shape}. If they are class numbers, use labels.astype(mindspore.int32)."
        )
    _check_options("cross_entropy", input, weight, ignore_index, label_smoothing)
    wanted = _rows(target)
    if label_smoothing:
        wanted = (1 - label_smoothing) * wanted + label_smoothing / _classes(input)
    terms = log_softmax(_rows(input), 1) * (wanted if weight is None else wanted * weight)
    return reduce_loss(-terms.sum(1).reshape(_without_classes(input)), reduction)


def nll_loss(
    inputs: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`cross_entropy` for class numbers, where `inputs` are log-probabilities already."""
    check_logits("NLLLoss", inputs, target, flat=False, float64=True)
    options = weight, ignore_index, reduction, label_smoothing
    return _by_class_index(inputs, target, *options, softmax=False)[0]


@primitive
def NLLLoss(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor,
    *,
    reduction: str = "mean",
    ignore_index: int = -100,
) -> tuple[Tensor, Tensor]:
    """`nll_loss`, and beside it the total weight of the samples. `weight` gets no gradient."""
    check_logits("NLLLoss", logits, labels)
    weight = stop_gradient(weight)
    return _by_class_index(logits, labels, weight, ignore_index, reduction, 0.0, softmax=False)
