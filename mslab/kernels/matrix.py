"""The product of two matrices."""

import numpy as np


def matmul(a: np.ndarray, b: np.ndarray, *, transpose_a: bool, transpose_b: bool) -> np.ndarray:
    return (a.T if transpose_a else a) @ (b.T if transpose_b else b)
