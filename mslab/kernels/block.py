"""Arrays as plans: a shape and a layout, in memory that need not exist yet."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

Shape = tuple[int, ...]
_BYTE = np.zeros(1, np.uint8)


@dataclass(eq=False)
class Memory:
    """A run of bytes. If `array` is set, they start at that array's first element."""

    size: int
    array: np.ndarray | None = None


@dataclass(frozen=True)
class Block:
    """Strides and offset count elements. An `order` lists the axes, the outermost first."""

    memory: Memory
    shape: Shape
    strides: Shape
    dtype: np.dtype
    offset: int = 0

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
        block = cls.like(array)
        block.memory.array = array
        return block

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def order(self) -> Shape:
        return tuple(sorted(range(self.ndim), key=lambda axis: -abs(self.strides[axis])))

    @property
    def long_axes(self) -> Shape:
        """The order without the axes of size 1, whose place in it means nothing."""
        return tuple(axis for axis in self.order if self.shape[axis] > 1)

    def is_dense(self, order: Shape | None = None) -> bool:
        """Whether the elements lie without gaps: in this order, or else in any."""
        wanted = _dense_strides(self.shape, order or self.order)
        return all(
            a == b or n == 1 for a, b, n in zip(self.strides, wanted, self.shape, strict=True)
        )

    def seen_as(self, shape: Sequence[int], strides: Sequence[int]) -> Block:
        return Block(self.memory, tuple(shape), tuple(strides), self.dtype, self.offset)

    def transposed(self, *axes: int) -> Block:
        return self.seen_as([self.shape[i] for i in axes], [self.strides[i] for i in axes])

    @property
    def mT(self) -> Block:
        return self.transposed(*range(self.ndim - 2), -1, -2)

    def broadcast(self, shape: Shape) -> Block:
        """Repeated to fill `shape`: a stride of 0 reads the same element again."""
        strides = [0 if n == 1 else step for n, step in zip(self.shape, self.strides, strict=True)]
        return self.seen_as(shape, [0] * (len(shape) - self.ndim) + strides)

    def __getitem__(self, key: tuple) -> Block:
        """A slice. NumPy works it out on a stand-in, whose elements are never touched."""
        whole: Any = np.lib.stride_tricks.as_strided(_BYTE, self.shape, self.strides)
        part = whole[key if ... in key else (*key, ...)]
        offset = self.offset + part.ctypes.data - whole.ctypes.data
        return Block(self.memory, part.shape, part.strides, self.dtype, offset)

    def reshaped(self, shape: Shape) -> Block | None:
        """The same memory in another shape, if its layout allows that without a copy."""
        strides = [0] * len(shape)
        for old, new in regrouped(self.shape, shape):
            if any(self.strides[i] != self.strides[j] * self.shape[j] for i, j in pairwise(old)):
                return None
            step = self.strides[old[-1]]
            for axis in reversed(new):
                strides[axis], step = step, step * shape[axis]
        return self.seen_as(shape, strides)

    def view(self, buffer: np.ndarray) -> np.ndarray:
        """An array with this layout in a buffer of bytes."""
        strides = [step * self.dtype.itemsize for step in self.strides]
        return np.ndarray(
            self.shape, self.dtype, buffer, self.offset * self.dtype.itemsize, strides
        )


def regrouped(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """For a reshape: each shortest run of old axes, with the new axes that take its elements."""
    olds, news = (iter([i for i, size in enumerate(each) if size > 1]) for each in (old, new))
    for first in olds:
        ours, theirs, have, want = [first], [], old[first], 1
        while have != want:
            if want < have:
                theirs.append(next(news))
                want *= new[theirs[-1]]
            else:
                ours.append(next(olds))
                have *= old[ours[-1]]
        yield ours, theirs


def merged_axes(*blocks: Block) -> list[tuple[int, ...]]:
    """For each axis, its size and its stride in each block. Neighbours that act as one are one."""
    axes: list[tuple[int, ...]] = []
    for size, *steps in zip(blocks[0].shape, *[each.strides for each in blocks], strict=True):
        if size > 1:
            joins = axes and axes[-1][1:] == tuple(size * step for step in steps)
            axes.append((size * (axes.pop()[0] if joins else 1), *steps))
    return axes


def offsets(axes: list[tuple[int, ...]], blocks: int) -> np.ndarray:
    """For each position along these axes, in turn: where it lies in each of so many blocks."""
    table = np.zeros((1, blocks), np.int64)
    for size, *steps in axes:
        table = (table[:, None] + np.arange(size)[:, None] * steps).reshape(-1, blocks)
    return table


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
