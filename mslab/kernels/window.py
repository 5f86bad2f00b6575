"""The sliding window that convolution and pooling share."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

Pair = tuple[int, int]


class Window(NamedTuple):
    """A window's size, step and gaps as (rows, columns), and padding (top, bottom, left, right)."""

    kernel: Pair
    stride: Pair = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    dilation: Pair = (1, 1)

    def padded_size(self, size: tuple[int, ...]) -> Pair:
        top, bottom, left, right = self.padding
        return top + size[0] + bottom, left + size[1] + right

    def output_size(self, size: tuple[int, ...]) -> Pair:
        """How many times the window fits into an image of `size`, down and across."""
        rows, columns = (
            (length - (kernel - 1) * gap - 1) // step + 1
            for length, kernel, step, gap in zip(
                self.padded_size(size), self.kernel, self.stride, self.dilation, strict=True
            )
        )
        return rows, columns

    def fits(self, size: tuple[int, ...]) -> bool:
        sound = min(*self.kernel, *self.stride, *self.dilation) > 0 and min(self.padding) >= 0
        return sound and len(size) == 2 and min(*size, *self.output_size(size)) > 0

    def pad(self, x: np.ndarray, value: float = 0) -> np.ndarray:
        top, bottom, left, right = self.padding
        return np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=value)

    def crop(self, padded: np.ndarray) -> np.ndarray:
        top, bottom, left, right = self.padding
        return padded[:, :, top : padded.shape[2] - bottom, left : padded.shape[3] - right]

    def taps(self, padded: np.ndarray) -> Iterator[np.ndarray]:
        """For each position in the window, row by row: a view of what it sees as it slides."""
        rows, columns = self._replace(padding=(0, 0, 0, 0)).output_size(padded.shape[2:])
        for i, j in np.ndindex(*self.kernel):
            corner = padded[:, :, i * self.dilation[0] :, j * self.dilation[1] :]
            yield corner[:, :, :: self.stride[0], :: self.stride[1]][:, :, :rows, :columns]


@functools.lru_cache(maxsize=64)
def sources(window: Window, size: Pair) -> np.ndarray:
    """For each output pixel and each tap, the number of the input pixel it sees. Padding is -1."""
    numbers = np.arange(size[0] * size[1], dtype=np.int32).reshape(1, 1, *size)
    return np.stack([tap.ravel() for tap in window.taps(window.pad(numbers, -1))], axis=1)


@functools.lru_cache(maxsize=64)
def destinations(window: Window, size: Pair) -> np.ndarray:
    """The other way round: for each input pixel and tap, the output pixel that saw it, or -1."""
    forward = sources(window, size)
    table = np.full((size[0] * size[1], forward.shape[1]), -1, np.int32)
    pixels, taps = np.nonzero(forward >= 0)
    table[forward[pixels, taps], taps] = pixels
    return table
