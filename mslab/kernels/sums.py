"""Adding many numbers up without losing them.

A float32 holds 7 digits and a float16 only 3, so a running total soon grows too large to feel the
next term: in float16, 2048 + 1 is 2048. Every long sum is therefore kept in a wider dtype, and
rounded once at the end.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

_FEW = 256  # terms that a float32 can add one by one, and still be right to 5 digits
# Native kernels that keep one float32 total leave longer sums than this to others.
MOST_NATIVE_TERMS = 2**14
_HALF, _SINGLE = np.dtype(np.float16), np.dtype(np.float32)


def accumulator(dtype: np.dtype, terms: int) -> np.dtype:
    """The dtype in which to keep a total of so many terms."""
    if dtype.kind not in "fc":
        return dtype
    return np.promote_types(dtype, _SINGLE if terms <= _FEW else np.float64)


def total(x: np.ndarray, axis: int | tuple[int, ...], keepdims: bool = False) -> np.ndarray:
    """The sum over `axis`, in the dtype of `x`."""
    return _wide_total(x, axis, keepdims).astype(x.dtype, copy=False)


def average(x: np.ndarray, axis: tuple[int, ...], keepdims: bool = False) -> np.ndarray:
    """The average over `axis`, even where the sum would not fit the dtype of `x`."""
    sums = (
        _wide_total(x, axis, keepdims) if x.dtype.kind in "fc" else x.sum(axis, keepdims=keepdims)
    )
    return (sums / math.prod([x.shape[i] for i in axis])).astype(x.dtype, copy=False)


def _wide_total(x: np.ndarray, axis: int | tuple[int, ...], keepdims: Any) -> np.ndarray:
    axes = axis if isinstance(axis, tuple) else (axis,)
    terms = math.prod([x.shape[i] for i in axes])
    if x.dtype == _SINGLE and (terms <= _FEW or _side_by_side(x, axes)):
        return np.add.reduce(x, axes, keepdims=keepdims)
    return np.add.reduce(x, axes, accumulator(x.dtype, terms), keepdims=keepdims)


def _side_by_side(x: np.ndarray, axes: tuple[int, ...]) -> bool:
    """NumPy adds neighbours in memory in pairs, then pairs of pairs, and so loses little."""
    return x.flags.c_contiguous and min(axes) == x.ndim - len(axes)


def running_total(x: np.ndarray, *, axis: int) -> np.ndarray:
    """At each place along `axis`, the sum so far."""
    wide = accumulator(x.dtype, x.shape[axis] if x.ndim else 1)
    return np.cumsum(x, axis, wide).astype(x.dtype, copy=False).reshape(x.shape)


def added_at(x: np.ndarray, place: tuple, values: Any) -> np.ndarray:
    """A copy of `x` with `values` added to `x[place]`, as often as `place` names an element."""
    indices = [part for part in place if isinstance(part, np.ndarray) and part.dtype.kind != "b"]
    result = x.astype(accumulator(x.dtype, np.broadcast(0, *indices).size))
    if result.dtype != x.dtype:  # NumPy is slow at adding one dtype to another
        values = np.asarray(values).astype(result.dtype)
    np.add.at(result, place, values)
    return result.astype(x.dtype, copy=False)


def in_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function of arrays work on float16 in float32, and round only its results."""

    def converted(value: Any, old: np.dtype, new: np.dtype) -> Any:
        if isinstance(value, tuple):
            return tuple([converted(each, old, new) for each in value])
        return value.astype(new) if getattr(value, "dtype", None) == old else value

    @functools.wraps(function)
    def compute(*arrays: Any, **attrs: Any) -> Any:
        if getattr(arrays[0], "dtype", None) != _HALF:
            return function(*arrays, **attrs)
        return converted(function(*converted(arrays, _HALF, _SINGLE), **attrs), _SINGLE, _HALF)

    return compute
