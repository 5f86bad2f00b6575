"""Arrays as plans: a shape and a layout, in memory that need not exist yet."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

Shape = tuple[int, ...]


@dataclass(eq=False)
class Memory:
    """A run of bytes. If `array` is set, they start at that array's first element."""

    size: int
    array: np.ndarray | None = None


@dataclass(frozen=True)
class Block:
    """Strides count elements. An `order` lists the axes from the outermost to the innermost."""

    memory: Memory
    shape: Shape
    strides: Shape
    dtype: np.dtype

    @classmethod
    def new(cls, shape: Shape, order: Shape | None = None, dtype: object = np.float32) -> Block:
        kind = np.dtype(dtype)  # type: ignore[call-overload]
        memory = Memory(math.prod(shape) * kind.itemsize)
        return cls(memory, shape, _dense_strides(shape, order or row_major(len(shape))), kind)

    @classmethod
    def like(cls, array: np.ndarray) -> Block:
        """The layout of this array, in memory that is still to be named."""
        strides = tuple(step // array.itemsize for step in array.strides)
        return cls(Memory(array.nbytes), array.shape, strides, array.dtype)

    @classmethod
    def of(cls, array: np.ndarray) -> Block:
        """This very array."""
        return replace(cls.like(array), memory=Memory(array.nbytes, array))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def order(self) -> Shape:
        return tuple(sorted(range(self.ndim), key=lambda axis: -abs(self.strides[axis])))

    def is_dense(self, order: Shape | None = None) -> bool:
        """Whether the elements lie without gaps: in this order, or else in any."""
        wanted = _dense_strides(self.shape, order or self.order)
        return all(
            a == b or n == 1 for a, b, n in zip(self.strides, wanted, self.shape, strict=True)
        )

    def transposed(self, *axes: int) -> Block:
        shape, strides = ([each[axis] for axis in axes] for each in (self.shape, self.strides))
        return replace(self, shape=tuple(shape), strides=tuple(strides))

    def broadcast(self, shape: Shape) -> Block:
        """Repeated to fill `shape`: a stride of 0 reads the same element again."""
        strides = [0 if n == 1 else step for n, step in zip(self.shape, self.strides, strict=True)]
        return replace(self, shape=shape, strides=(*[0] * (len(shape) - self.ndim), *strides))

    def reshaped(self, shape: Shape) -> Block | None:
        """The same memory in another shape, if its layout allows that without a copy."""
        if self.is_dense(row_major(self.ndim)):
            return replace(self, shape=shape, strides=_dense_strides(shape, row_major(len(shape))))
        if self.is_dense(batch_last(self.ndim)) and shape[0] == self.shape[0]:
            return replace(self, shape=shape, strides=_dense_strides(shape, batch_last(len(shape))))
        return None

    def view(self, buffer: np.ndarray, offset: int = 0) -> np.ndarray:
        """An array with this layout in a buffer of bytes."""
        strides = [step * self.dtype.itemsize for step in self.strides]
        return np.ndarray(self.shape, self.dtype, buffer, offset, strides)


def row_major(ndim: int) -> Shape:
    return tuple(range(ndim))


def batch_last(ndim: int) -> Shape:
    """The layout that the kernels like: each value's samples lie side by side."""
    return (*range(1, ndim), 0) if ndim else ()


def _dense_strides(shape: Shape, order: Shape) -> Shape:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * shape[axis]
    return tuple(strides)
