"""Cross-entropy: the loss for choosing one class among several."""

from typing import Any

import numpy as np

from mslab.dispatch import Op
from mslab.ops import fast
from mslab.ops.define import primitive
from mslab.ops.setting import check_tensors
from mslab.tensor import Tensor

__all__ = [
    "SoftmaxCrossEntropyWithLogits",
    "SparseSoftmaxCrossEntropyWithLogits",
]


def check_scores(loss: str, logits: Tensor, labels: Tensor, flat: bool = True) -> None:
    """`logits` must be floats: a row for each sample, with a score for each class."""
    if not isinstance(logits, Tensor) or not isinstance(labels, Tensor):
        check_tensors(loss, logits=logits, labels=labels)
    if logits._data.dtype.kind != "f":
        raise TypeError(
            f"{loss} needs float logits, but got {logits.dtype}. The network's output comes "
            "first, as it is (no argmax), and the labels second."
        )
    if logits.ndim == 0 or (flat and logits.ndim != 2):
        raise ValueError(
            f"{loss} needs logits of shape (samples, classes), but got {logits.shape}. "
            "Keep the batch axis, and end the network with Flatten and Dense."
        )


def check_class_numbers(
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
        raise TypeError(
            f"{loss} needs class numbers as int32 labels, but they are {labels.dtype}. In a "
            "dataset, use map(transforms.TypeCast(mindspore.int32), 'label'); on a tensor, "
            "labels.astype(mindspore.int32)."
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


def _one_hot_entropy(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifted = logits - logits.max(1, keepdims=True)  # or exp would overflow
    log_softmax = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    return -(labels * log_softmax).sum(1), np.exp(log_softmax) - labels


def _one_hot_entropy_grad(g: Any, out: Any, logits: Tensor, labels: Tensor) -> Any:
    (g_loss, g_slope), slope = g, out[1]
    first = 0 if g_loss is None else g_loss.reshape((-1, 1)) * slope
    if g_slope is None:
        return first
    softmax = slope + labels  # a second derivative: the slope changes as the softmax does
    weighted = g_slope * softmax
    return first + weighted - softmax * weighted.sum(1).reshape((-1, 1))


_one_hot_cross_entropy = Op(
    "SoftmaxCrossEntropyWithLogits", _one_hot_entropy, _one_hot_entropy_grad
)


@primitive
def SoftmaxCrossEntropyWithLogits(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For one-hot labels: each sample's loss, and its gradient `softmax(logits) - labels`."""
    check_scores("SoftmaxCrossEntropyWithLogits", logits, labels)
    check_one_hot("SoftmaxCrossEntropyWithLogits", logits, labels)
    return _one_hot_cross_entropy(logits, labels)


@primitive
def SparseSoftmaxCrossEntropyWithLogits(
    logits: Tensor, labels: Tensor, *, is_grad: bool = False
) -> Tensor:
    """For class numbers: the mean loss, or with `is_grad` its gradient."""
    check_scores("SparseSoftmaxCrossEntropyWithLogits", logits, labels)
    check_class_numbers("SparseSoftmaxCrossEntropyWithLogits", logits, labels)
    losses, slope = fast.sparse_cross_entropy(logits, labels)
    return slope / len(logits) if is_grad else losses.mean()
