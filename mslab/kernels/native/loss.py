"""Softmax cross-entropy. A class's scores for neighbouring samples lie side by side."""

from mslab.kernels.native.functions import exp, log
from mslab.kernels.native.kernel import helper, kernel
from mslab.kernels.native.vector import WIDTH, Floats, Ints, filled, lanes, where


@helper
def _softmax(logits: Floats, slope: Floats, loss: Floats, classes: int, batch: int, n: int) -> None:
    """`loss` comes in holding the score of the right class."""
    top, powers = logits[n], filled(logits, 0)
    for c in range(1, classes):
        top = where(logits[c * batch + n] > top, logits[c * batch + n], top)
    for c in range(classes):
        slope[c * batch + n] = exp(logits[c * batch + n] - top)
        powers += slope[c * batch + n]
    for c in range(classes):
        slope[c * batch + n] /= powers
    loss[n] = log(powers) - (loss[n] - top)


@kernel
def cross_entropy(
    task: int, scratch: Floats, logits: Floats, labels: Ints, loss: Floats, slope: Floats,
    classes: int, batch: int, label_step: int,
) -> None:  # fmt: skip
    """The labels have been checked. Of an int64 label, this reads the lower half."""
    for n in range(batch):
        loss[n] = logits[labels[n * label_step] * batch + n]
    edge = batch - batch % WIDTH
    for n in range(0, edge, WIDTH):
        _softmax(lanes(logits, WIDTH), lanes(slope, WIDTH), lanes(loss, WIDTH), classes, batch, n)
    for n in range(edge, batch):
        _softmax(lanes(logits, 1), lanes(slope, 1), lanes(loss, 1), classes, batch, n)
    for n in range(batch):
        slope[labels[n * label_step] * batch + n] -= 1
