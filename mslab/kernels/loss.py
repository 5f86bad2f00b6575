"""Softmax and cross-entropy in one, which is both faster and safer than one after the other."""

import numpy as np

from mslab.kernels import sums
from mslab.kernels.block import Block
from mslab.kernels.expression import compute
from mslab.kernels.program import Program, require
from mslab.kernels.reduction import as_int32, shifted_exp
from mslab.kernels.twins import twin


@twin
@sums.in_float32
def sparse_cross_entropy(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's loss, and that loss's gradient: the softmax, less 1 at the label."""
    _check_labels(logits, labels)
    samples = np.arange(len(labels))
    shifted = logits - logits.max(1, keepdims=True)
    powers = np.exp(shifted)
    total = sums.total(powers, 1, keepdims=True)
    slope = powers / total
    slope[samples, labels] -= 1
    return np.log(total[:, 0]) - shifted[samples, labels], slope


@sparse_cross_entropy.checked_by
def _check_labels(logits: np.ndarray, labels: np.ndarray) -> None:
    classes, values = logits.shape[1], labels.tolist()  # a list this short is quicker than NumPy
    if values and not 0 <= min(values) <= max(values) < classes:
        wrong = next(label for label in values if not 0 <= label < classes)
        raise ValueError(
            f"A label is {wrong}, but the network has {classes} outputs, so labels must lie in "
            f"0 to {classes - 1}. Give the last layer one output per class, and count from 0."
        )


def plus_one_at(slope: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The softmax again, from the gradient that `sparse_cross_entropy` gave."""
    return slope + (np.arange(slope.shape[1]) == labels[:, None])


# The same in native code


@sparse_cross_entropy.planned_by
def _plan(program: Program, logits: Block, labels: Block) -> tuple[Block, Block]:
    require(logits.ndim == 2 and labels.shape == logits.shape[:1])
    logits, top, exps, exp_sum = shifted_exp(program, program.batch_last(logits), 1)
    slope, loss = compute(program, "a / b", exps, exp_sum, out=exps), Block.new(labels.shape)
    program.add(
        "cross_entropy", 1, logits=logits, top=top, exp_sum=exp_sum, labels=labels, loss=loss,
        slope=slope, batch=logits.shape[0], label_step=as_int32(labels)[1],
    )  # fmt: skip
    return loss, slope
