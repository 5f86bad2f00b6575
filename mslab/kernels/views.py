"""Ops that only rearrange numbers. In a graph, most of them cost nothing.

A recipe takes the program, blocks like the op's traced outputs, and the op's inputs and attrs.
"""

from typing import Any

import numpy as np

from mslab.kernels.block import Block, Shape
from mslab.kernels.elementwise import LARGE
from mslab.kernels.expression import compute
from mslab.kernels.library import library
from mslab.kernels.program import Program, require
from mslab.kernels.twins import twin


def transpose(program: Program, outs: list[Block], x: Block, *, axes: Shape) -> Block:
    return x.transposed(*axes)


def broadcast(program: Program, outs: list[Block], x: Block, *, shape: Shape) -> Block:
    return x.broadcast(outs[0].shape)


def reshape(program: Program, outs: list[Block], x: Block, *, shape: Shape) -> Block:
    if view := x.reshaped(outs[0].shape):
        return view
    target = outs[0].reshaped(x.shape)
    require(target)
    copy(program, [target], x)
    return outs[0]


def copy(program: Program, outs: list[Any], x: Block, **_: Any) -> Block:
    require(library())
    return program.copy(x, outs[0])


def concat(program: Program, outs: list[Block], *parts: Block, axis: int) -> Block:
    start = 0
    for part in parts:
        place = slice(start, start := start + part.shape[axis])
        copy(program, [outs[0][(*[slice(None)] * axis, place)]], part)
    return outs[0]


@twin
def reshaped(x: np.ndarray, *, shape: Shape) -> np.ndarray:
    """Where NumPy would have to copy, native code does that without turning the layout round."""
    return x.reshape(shape)


@reshaped.planned_by
def _reshaped(program: Program, x: Block, *, shape: Shape) -> Block:
    shape = np.broadcast_to(0, x.size).reshape(shape).shape  # a -1 is filled in
    require(not x.reshaped(shape))
    return program.reshaped(x, shape)


def as_slices(key: tuple) -> tuple:
    """A key as NumPy takes it. In an op's attrs, a slice is a tuple, which can be hashed."""
    return tuple(slice(*part) if type(part) is tuple else part for part in key)


def index(program: Program, outs: list[Block], x: Block, *indices: Block, key: tuple) -> Block:
    require(not indices)
    return x[as_slices(key)]


@twin
def sum_of_slices(*parts: np.ndarray, keys: tuple, shape: Shape, order: Shape) -> np.ndarray:
    """Zeros of `shape`, lying in `order`, with each part added at its key."""
    out = np.zeros([shape[axis] for axis in order], parts[0].dtype).transpose(np.argsort(order))
    for part, key in zip(parts, keys, strict=True):
        out[as_slices(key)] += part
    return out


@sum_of_slices.planned_by
def _sum_of_slices(
    program: Program, *parts: Block, keys: tuple, shape: Shape, order: Shape
) -> Block:
    out, covered = Block.new(shape, order), np.zeros(shape, bool)
    require(all(x.dtype == out.dtype for x in parts))
    require(len(parts) <= 8 or out.size >= LARGE * len(parts))  # or NumPy is quicker
    for key in keys:
        covered[as_slices(key)] = True
    is_split = sum(part.size for part in parts) == out.size and covered.all()
    if not is_split:
        compute(program, "0", out=out)
    for part, key in zip(parts, keys, strict=True):
        place = out[as_slices(key)]
        require(part.shape == place.shape)
        compute(program, "a + b", 0 if is_split else place, part, out=place)
    return out
