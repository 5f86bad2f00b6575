"""The key in `x[key]`, taken apart for an op: tensors become inputs, the rest a plain attr."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab.tensor import Tensor

TENSOR = "tensor"  # marks the place of an index tensor


def split_key(key: Any) -> tuple[tuple, list[Tensor]]:
    """A hashable key, in which slices are tuples, and the index tensors that it leaves out."""
    parts: list[Any] = []
    indices = []
    for part in key if type(key) is tuple else (key,):
        if isinstance(part, slice):
            ends = (part.start, part.stop, part.step)
            parts.append(tuple([end if end is None else operator.index(end) for end in ends]))
        elif part is None or part is ... or type(part) is int:
            parts.append(part)
        elif isinstance(part, int | np.integer) and not isinstance(part, bool):
            parts.append(int(part))
        else:
            parts.append(TENSOR)
            indices.append(_index_tensor(part))
    return tuple(parts), indices


def join_key(parts: tuple, indices: Sequence[Any]) -> tuple:
    """The key as NumPy takes it. The final `...` makes even one element a view, not a copy."""
    arrays = iter(indices)
    key = [slice(*p) if type(p) is tuple else next(arrays) if p == TENSOR else p for p in parts]
    return tuple(key) if ... in parts else (*key, ...)


def _index_tensor(part: Any) -> Tensor:
    if isinstance(part, list | tuple | range):
        part = Tensor(list(part)) if part else Tensor(np.zeros(0, np.int64))
    elif isinstance(part, bool | np.ndarray):
        part = Tensor(part)
    if not isinstance(part, Tensor) or part._data.dtype.kind not in "biu":
        got = f"Tensor(dtype={part.dtype})" if isinstance(part, Tensor) else repr(part)
        raise IndexError(f"An index is made of ints, slices, bools, None and ..., but got {got}.")
    return part
