"""Indexing in terms of the three kinds that both file formats have: Slice, Gather and GatherD."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab import ops
from mslab.dispatch import Op
from mslab.dtype import bool_, int64
from mslab.ops.array.keys import TENSOR, join_key
from mslab.ops.nn.resizing import window_places
from mslab.tensor import Tensor, wrap

_WHOLE = (None, None, None)


class Constant(Tensor):
    """A tensor whose values are the same at every run, so that a rule may look at them."""

    @classmethod
    def around(cls, array: np.ndarray) -> Constant:
        tensor = object.__new__(cls)
        tensor._data = array
        return tensor


def _cut(x: np.ndarray, *, cuts: tuple[tuple[int, int, int, int], ...]) -> np.ndarray:
    """Each cut is an axis, a start, a stop and a positive step."""
    by_axis = {axis: slice(*ends) for axis, *ends in cuts}
    return x[tuple(by_axis.get(axis, slice(None)) for axis in range(x.ndim))]


_slice = Op("Slice", _cut)
_gather_elements = Op("GatherD", np.take_along_axis)


def _take(x: Tensor, places: Any, axis: int) -> Tensor:
    return ops.gather(x, wrap(np.asarray(places, np.int64)), axis)


def _from_the_front(index: Tensor, size: int) -> Tensor:
    index = index.astype(int64, copy=False)
    return ops.where(index < 0, index + size, index)


def _index(x: Tensor, *indices: Tensor, key: tuple) -> Tensor | None:
    if any(index.dtype is bool_ for index in indices):
        return None
    given = len(key) - key.count(None) - key.count(...)
    at = key.index(...) if ... in key else len(key)
    parts = [*key[:at], *[_WHOLE] * (x.ndim - given), *key[at + 1 :]]
    shape = x._data[join_key(key, [index._data for index in indices])].shape
    picks, cuts, remaining = {}, [], iter(indices)
    for axis, part in enumerate(part for part in parts if part is not None):
        size = x.shape[axis]
        if part == TENSOR:
            picks[axis] = next(remaining)
        elif isinstance(part, int):
            cuts.append((axis, part % size, part % size + 1, 1))
        elif part != _WHOLE:
            places = range(size)[slice(*part)]
            if places.step > 0:
                cuts.append((axis, places.start, places.stop, places.step))
            else:
                x = _take(x, places, axis)
    x = _slice(x, cuts=tuple(cuts)) if cuts else x
    if picks:
        # NumPy puts the picked axes first, unless the tensors and ints stand side by side.
        places_in_key = [i for i, part in enumerate(key) if part == TENSOR or type(part) is int]
        x = _pick(x, picks, in_place=np.ptp(places_in_key) < len(places_in_key))
    return x if x.shape == shape else x.reshape(shape)


def _pick(x: Tensor, picks: dict[int, Tensor], in_place: bool) -> Tensor:
    """Index the axes in `picks` together, each by its tensor."""
    grid = np.indices(x.shape, sparse=True)
    chosen = [
        axis
        for axis, index in picks.items()
        if not (isinstance(index, Constant) and np.array_equal(index._data, grid[axis]))
    ]
    if len(picks) == x.ndim and len(chosen) == 1:  # as `gather_elements` writes it
        axis, index = chosen[0], picks[chosen[0]]
        if index.ndim == x.ndim and all(index.shape[i] == x.shape[i] for i in picks if i != axis):
            return _gather_elements(x, _from_the_front(index, x.shape[axis]), axis=axis)
    first, others = min(picks) if in_place else 0, [i for i in range(x.ndim) if i not in picks]
    flat: Any = None
    for axis, index in picks.items():
        index = _from_the_front(index, x.shape[axis])
        flat = index if flat is None else flat * x.shape[axis] + index
    order = [*others[:first], *picks, *others[first:]]
    x = x if order == sorted(order) else ops.transpose(x, order)
    x = x.flatten(first, first + len(picks) - 1) if len(picks) > 1 else x
    return ops.gather(x, flat, first)


def _index_put(x: Tensor, value: Any, *indices: Tensor, key: tuple) -> Tensor | None:
    value = value if isinstance(value, Tensor) else Tensor(value, x.dtype)
    if all(isinstance(index, Constant) for index in indices):
        sources = np.full(x.shape, -1)
        place = join_key(key, [index._data for index in indices])
        sources[place] = np.arange(value.size).reshape(value.shape)
        return ops.where(wrap(sources >= 0), _take(value.flatten(), sources.clip(0), 0), x)
    if key == (TENSOR,) and indices[0].dtype is bool_ and not value.ndim:
        mask = indices[0]
        return ops.where(mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim)), value, x)
    return None


def _flip(x: Tensor, axis: tuple[int, ...]) -> Tensor:
    for each in axis:
        x = _take(x, range(x.shape[each])[::-1], each)
    return x


def _roll(x: Tensor, shift: tuple[int, ...], axis: tuple[int, ...] | None) -> Tensor:
    if axis is None:
        return _roll(x.flatten(), shift, (0,)).reshape(x.shape)
    for steps, each in np.broadcast(shift, axis):
        x = _take(x, np.roll(range(x.shape[each]), steps), int(each))
    return x


def _nearest(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return _take(_take(x, rows._data.argmax(1), -2), columns._data.argmax(1), -1)


def _where_largest(x: Tensor, size: tuple[int, int]) -> Tensor:
    places = window_places(x.shape[-2:], size)
    best = ops.argmax(_take(x.flatten(-2), places, -1), -1)
    starts = np.arange(math.prod(size)) * places.shape[1]
    return ops.gather(Tensor(places.ravel(), int64), best + wrap(starts), 0)


RULES: dict[str, Callable[..., Any]] = {
    "Index": _index,
    "IndexPut": _index_put,
    "Flip": _flip,
    "Roll": _roll,
    "ResizeNearestNeighbor": _nearest,
    "AdaptiveMaxPoolIndices": _where_largest,
}
