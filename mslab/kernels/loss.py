"""Softmax and cross-entropy in one, which is both faster and safer than one after the other."""

import numpy as np


def sparse_cross_entropy(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's loss, and that loss's gradient: the softmax, less 1 at the label."""
    classes, samples = logits.shape[1], np.arange(len(labels))
    wrong = labels[(labels < 0) | (labels >= classes)]
    if wrong.size:
        raise ValueError(
            f"A label is {wrong[0]}, but the network has {classes} outputs, so labels must lie in "
            f"0 to {classes - 1}. Give the last layer one output per class, and count from 0."
        )
    shifted = logits - logits.max(1, keepdims=True)
    powers = np.exp(shifted)
    total = powers.sum(1, keepdims=True)
    slope = powers / total
    slope[samples, labels] -= 1
    return np.log(total[:, 0]) - shifted[samples, labels], slope


def plus_one_at(slope: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The softmax again, from the gradient that `sparse_cross_entropy` gave."""
    return slope + (np.arange(slope.shape[1]) == labels[:, None])
