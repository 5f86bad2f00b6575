"""The sliding window that convolution and pooling share."""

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
