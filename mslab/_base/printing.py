"""The `repr` of a tensor, laid out as MindSpore lays it out. (`str` is NumPy's.)"""

from collections.abc import Callable
from typing import Any

import numpy as np

_EDGE = 3  # a long axis shows only this many entries at each end
_LONGEST_VECTOR = 1000


def describe(array: np.ndarray, dtype: object) -> str:
    """`Tensor(shape=[2], dtype=Int64, value= [1, 2])`."""
    gap = "\n" if array.ndim > 1 else " "
    head = f"shape={list(array.shape)}, dtype={dtype}"
    return f"Tensor({head}, value={gap}{_values(array) if array.size else ''})"


def _values(array: np.ndarray) -> str:
    if array.ndim == 0:
        return _short(array.item())
    limit = 2 * _EDGE if array.ndim > 1 else _LONGEST_VECTOR
    cut = [size > limit for size in array.shape]
    for axis in np.flatnonzero(cut):
        array = array.take(np.r_[:_EDGE, -_EDGE:0], axis)
    show = _formatter(array)
    if array.ndim == 1 and not cut[0]:
        return _vector([show(x) for x in array.tolist()], 24 if array.dtype.kind in "iu" else 12)
    return _block(array.tolist(), cut, show, 1)


def _short(value: Any) -> str:
    if isinstance(value, complex):
        return f"{value.real:g}{value.imag:+g}j"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _formatter(array: np.ndarray) -> Callable[[Any], str]:
    """How to show one element so that the columns line up."""
    if array.dtype.kind == "f":
        return ("{:11.4e}" if array.dtype == np.float16 else "{:15.8e}").format
    if array.dtype.kind in "biu":
        width = 5 if array.dtype.kind == "b" else max(len(str(x)) for x in array.flat)
        return lambda value: str(value).rjust(width)
    return repr if array.dtype.kind in "US" else _short


def _vector(texts: list[str], per_line: int) -> str:
    lines = [", ".join(texts[i : i + per_line]) for i in range(0, len(texts), per_line)]
    ending = "\n " if len(texts) % per_line == 0 else ""
    return "[" + ", \n ".join(lines) + ending + "]"


def _block(items: list, cut: list[bool], show: Callable[[Any], str], depth: int) -> str:
    if len(cut) == 1:
        texts, comma, dots = [show(item) for item in items], ", ", " ... "
    else:
        texts = [_block(item, cut[1:], show, depth + 1) for item in items]
        new_line = "\n" + " " * depth
        comma, dots = f",{new_line}", f",{new_line}...{new_line}"
    halves = [texts[:_EDGE], texts[_EDGE:]] if cut[0] else [texts]
    return "[" + dots.join(comma.join(half) for half in halves) + "]"
