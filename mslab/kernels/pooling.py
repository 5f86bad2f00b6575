"""Pooling by maximum and by sum, and their gradients."""

import numpy as np

from mslab.kernels.window import Pair, Window


def max_pool(x: np.ndarray, *, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Each window's maximum, and which position held it: the first, if several do."""
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    stacked = np.stack(list(window.taps(window.pad(x, lowest))))
    return stacked.max(0), stacked.argmax(0).astype(np.int32)


def max_pool_grad(g: np.ndarray, which: np.ndarray, *, window: Window, size: Pair) -> np.ndarray:
    padded = np.zeros((*g.shape[:2], *window.padded_size(size)), g.dtype)
    for position, tap in enumerate(window.taps(padded)):
        tap += np.where(which == position, g, 0)
    return window.crop(padded)


def pool_pick(x: np.ndarray, which: np.ndarray, *, window: Window) -> np.ndarray:
    """The element at position `which` of each window."""
    return np.take_along_axis(np.stack(list(window.taps(window.pad(x)))), which[None], 0)[0]


def sum_pool(x: np.ndarray, *, window: Window, scale: float) -> np.ndarray:
    """Each window's sum, times `scale`."""
    return np.sum(list(window.taps(window.pad(x))), axis=0) * scale


def sum_pool_grad(g: np.ndarray, *, window: Window, scale: float, size: Pair) -> np.ndarray:
    padded = np.zeros((*g.shape[:2], *window.padded_size(size)), g.dtype)
    for tap in window.taps(padded):
        tap += g * scale
    return window.crop(padded)
