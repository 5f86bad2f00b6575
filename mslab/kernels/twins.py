"""Pairing a plain NumPy function, the twin, with a recipe that does the same in native code.

    @twin
    def relu(x): return np.maximum(x, 0)

    @relu.planned_by
    def _(program, x): ...  # adds jobs to the program, and returns the block of the result

The twin defines the result. It also does the work for other dtypes than float32, for empty
arrays, and with NUMBA_DISABLE_JIT=1. A recipe checks every size on which its kernel relies, and
leaves whatever does not fit to the twin, where NumPy raises an ordinary error.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mslab.kernels.block import Block
from mslab.kernels.buffers import borrow
from mslab.kernels.library import library
from mslab.kernels.program import Program, Table, Unsuited, require

_MOST_PLANS = 2048  # kept for each kernel


class Kernel:
    """Called like its twin."""

    is_quiet = True  # it gives no warnings about NaN and overflow

    def __init__(self, function: Callable[..., Any]) -> None:
        self.twin = np.errstate(all="ignore")(function)
        self._recipe: Callable[..., Any] | None = None
        self.check: Callable[..., None] | None = None
        self._plans: dict[tuple, Callable[..., Any] | None] = {}
        functools.update_wrapper(self, function)

    def planned_by(self, recipe: Callable[..., Any]) -> Callable[..., Any]:
        self._recipe = recipe
        return recipe

    def checked_by(self, check: Callable[..., None]) -> Callable[..., None]:
        """`check(*arrays)` raises for values of the last array that native code must never see."""
        self.check = check
        return check

    def plan(self, program: Program, blocks: Sequence[Block], attrs: dict[str, Any]) -> Any:
        """Add this kernel's jobs to `program` and give its result's blocks, or raise Unsuited."""
        require(all(0 < block.size < 2**31 for block in blocks) and library())
        assert self._recipe is not None
        return self._recipe(program, *blocks, **attrs)

    def __call__(self, *arrays: Any, **attrs: Any) -> Any:
        run = self.runner(arrays, attrs)
        if run is None:
            return self.twin(*arrays, **attrs)
        if self.check:
            self.check(*arrays)
        return run(arrays)

    def runner(self, arrays: Sequence[Any], attrs: dict[str, Any]) -> Callable[..., Any] | None:
        """The native code for arrays like these, if there is any."""
        try:
            key = (*[(x.shape, x.strides, x.dtype, x.flags.num) for x in arrays], *attrs.items())
            return self._plans[key]
        except AttributeError:  # a plain number among the arrays
            return None
        except KeyError:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            return self._plans.setdefault(key, self._prepare(arrays, attrs))

    def _prepare(self, arrays: Sequence[Any], attrs: dict[str, Any]) -> Callable[..., Any] | None:
        program, inputs = Program(), [Block.like(x) for x in arrays]
        try:
            require(all(type(x) is np.ndarray and x.flags.aligned for x in arrays))
            result = self.plan(program, inputs, attrs)
            require(result != () or all(x.flags.writeable for x in arrays))  # it works in place
        except Unsuited:
            return None
        return _runner(program, inputs, result)


twin = Kernel


def _runner(program: Program, inputs: list[Block], result: Any) -> Callable[..., Any]:
    """A function that finds memory for the results, and runs the program on some arrays."""
    several = isinstance(result, tuple)
    outputs = list(result) if several else [result]
    named = [block.memory for block in inputs + outputs]
    others = list(dict.fromkeys(m for job in program.jobs for m in job.memories if m not in named))
    temporary = [memory for memory in others if memory.array is None]
    constant = [memory for memory in others if memory.array is not None]
    table = Table(program.jobs, named + temporary + constant)
    constants: list[Any] = [memory.array for memory in constant]
    blocks = outputs + [Block.new((memory.size,), dtype=np.uint8) for memory in temporary]
    layouts = [
        (b.memory.size, b.shape, b.dtype, tuple(step * b.dtype.itemsize for step in b.strides))
        for b in blocks
    ]

    def run(arrays: Sequence[np.ndarray]) -> Any:
        fresh = [
            np.ndarray(shape, dtype, *borrow(size), strides)
            for size, shape, dtype, strides in layouts
        ]
        table.run((*arrays, *fresh, *constants))
        return tuple(fresh[: len(outputs)]) if several else fresh[0]

    return run


def require_floats(*blocks: Block) -> None:
    require(all(block.dtype == np.float32 for block in blocks))
