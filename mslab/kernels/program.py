"""A program is a list of jobs for the native kernels, planned from shapes and layouts alone.

A new network therefore costs no compilation, only a little planning. PyNative mode runs one small
program for each op. Graph mode strings them together.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from mslab.kernels import machine, sizes, threads
from mslab.kernels.block import (
    Block,
    Memory,
    Shape,
    batch_last,
    merged_axes,
    offsets,
    regrouped,
    row_major,
)
from mslab.kernels.library import library

_CYCLES_PER_TASK = 16_000  # less is not worth handing to another core
_MOST_TASKS = 32


class Unsuited(Exception):
    """The native kernel does not cover these inputs, so its twin must do the work."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuited


def task_count(cycles: float, most: int = _MOST_TASKS) -> int:
    """Into how many tasks to cut a job. It depends on the job alone, never on the threads."""
    count = int(max(1, min(cycles // _CYCLES_PER_TASK, most, _MOST_TASKS)))
    return count - count % 2 or 1


def vectors(numbers: int) -> float:
    return numbers / machine.processor().width


@dataclass
class KernelCall:
    kernel: str
    tasks: int
    arguments: dict[str, Block | int]

    @property
    def memories(self) -> list[Memory]:
        return [each.memory for each in self.arguments.values() if isinstance(each, Block)]


class Program:
    def __init__(self) -> None:
        self.jobs: list[KernelCall] = []

    def add(self, kernel: str, tasks: int, /, **arguments: Any) -> None:
        """An argument is a block, an int, or a constant: an array or a float."""
        for name, value in arguments.items():
            if isinstance(value, float | np.ndarray):
                constant = np.array([value], np.float32) if isinstance(value, float) else value
                arguments[name] = Block.of(np.ascontiguousarray(constant))
        self.jobs.append(KernelCall(kernel, tasks, arguments))

    def arranged(self, block: Block, order: Shape) -> Block:
        """The same values, lying densely in this order. They are copied only if need be."""
        out = Block.new(block.shape, order, block.dtype)
        if block.is_dense(order):
            return block.seen_as(block.shape, out.strides)
        return self.copy(block, out)

    def batch_last(self, block: Block) -> Block:
        return self.arranged(block, batch_last(block.ndim))

    def row_major(self, block: Block) -> Block:
        return self.arranged(block, row_major(block.ndim))

    def reshaped(self, block: Block, shape: Shape) -> Block:
        """If that takes a copy, the axis along which neighbours lie stays the innermost."""
        if view := block.reshaped(shape):
            return view
        runs = [old for old, _ in regrouped(block.shape, shape)]
        runs.sort(key=lambda run: -min(abs(block.strides[axis]) or block.size for axis in run))
        ones = [axis for axis, size in enumerate(block.shape) if size == 1]
        return self.reshaped(self.arranged(block, (*ones, *chain(*runs))), shape)

    def copy(self, x: Block, out: Block) -> Block:
        require(x.dtype == out.dtype and x.dtype.itemsize == 4)
        axes = merged_axes(x.transposed(*out.order), out.transposed(*out.order))
        *others, (columns, x_column, _) = axes if axes and axes[-1][2] == 1 else [*axes, (1, 0, 1)]
        # Rows along which x is contiguous let the kernel turn whole squares round.
        *others, (rows, x_row, out_row) = sorted([(1, 0, 0), *others], key=lambda a: a[1] == 1)
        starts = offsets(others, 2)
        tasks = task_count(x.size / 2, len(starts) * -(-rows // 8))
        self.add(
            "copy", tasks, x=x, out=out, starts=starts, planes=len(starts), rows=rows,
            columns=columns, x_row=x_row, x_column=x_column, out_row=out_row, tasks=tasks,
        )  # fmt: skip
        return out


class Table:
    """Jobs as rows of numbers, which native code runs without coming back to Python."""

    def __init__(self, jobs: Sequence[KernelCall], memories: Sequence[Memory]) -> None:
        """`run` will be given an array for each of `memories`, in their order."""
        compiled, slots = library(), {memory: slot for slot, memory in enumerate(memories)}
        assert compiled is not None
        self._rows: Any = np.zeros((len(jobs), sizes.ROW // 2, 2), np.int64)
        self._rows[:, :, 0] = -1
        for row, job in zip(self._rows, jobs, strict=True):
            names = compiled.parameters[job.kernel][2:]
            assert set(names) == set(job.arguments), f"{job.kernel} takes {names}"
            words: list[Any] = [
                compiled.addresses[job.kernel],
                job.tasks,
                *map(job.arguments.get, names),
            ]
            row[: len(words)] = [
                (slots[x.memory], x.offset * x.dtype.itemsize) if isinstance(x, Block) else (-1, x)
                for x in words
            ]
        self._address, self._count = self._rows.ctypes.data, len(jobs)
        self._shared = any(job.tasks > 1 for job in jobs)

    def run(self, arrays: tuple[np.ndarray, ...]) -> None:
        threads.team().run(self._address, self._count, arrays, self._shared)
