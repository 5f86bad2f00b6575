"""Two-dimensional convolution and its two gradients."""

import numpy as np

from mslab.kernels.window import Pair, Window


def _patches(x: np.ndarray, window: Window, groups: int) -> np.ndarray:
    """Everything under each window as a column: (sample, group, channel and tap, position)."""
    stacked = np.stack(list(window.taps(window.pad(x))), axis=2)
    samples, channels, taps, rows, columns = stacked.shape
    return stacked.reshape(samples, groups, channels // groups * taps, rows * columns)


def _by_group(g: np.ndarray, groups: int) -> np.ndarray:
    samples, channels, rows, columns = g.shape
    return g.reshape(samples, groups, channels // groups, rows * columns)


def conv2d(x: np.ndarray, weight: np.ndarray, *, window: Window, groups: int) -> np.ndarray:
    out = weight.reshape(groups, len(weight) // groups, -1) @ _patches(x, window, groups)
    return out.reshape(len(x), len(weight), *window.output_size(x.shape[2:]))


def conv2d_weight_grad(g: np.ndarray, x: np.ndarray, *, window: Window, groups: int) -> np.ndarray:
    each_sample = _by_group(g, groups) @ _patches(x, window, groups).swapaxes(2, 3)
    return each_sample.sum(0).reshape(g.shape[1], x.shape[1] // groups, *window.kernel)


def conv2d_input_grad(
    g: np.ndarray, weight: np.ndarray, *, window: Window, groups: int, size: Pair
) -> np.ndarray:
    """`size` is the input's height and width, which a stride leaves open."""
    samples, channels = len(g), weight.shape[1] * groups
    patches = weight.reshape(groups, len(weight) // groups, -1).swapaxes(1, 2) @ _by_group(
        g, groups
    )
    patches = patches.reshape(samples, channels, weight[0, 0].size, *g.shape[2:])
    padded = np.zeros((samples, channels, *window.padded_size(size)), patches.dtype)
    for position, tap in enumerate(window.taps(padded)):
        tap += patches[:, :, position]
    return window.crop(padded)
