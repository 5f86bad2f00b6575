"""Ops that put elements in order, or count them."""

from typing import Any

import numpy as np

from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.dtype import int32, int64
from mslab.ops.arguments import as_axis, as_tensor
from mslab.ops.array.indexing import gather_elements
from mslab.ops.define import method, primitive
from mslab.tensor import Tensor


def _order(x: np.ndarray, *, axis: int, descending: bool) -> np.ndarray:
    """Equal elements keep their order, in either direction."""
    if not descending:
        return np.argsort(x, axis, kind="stable").astype(np.int32)
    backwards = np.argsort(np.flip(x, axis), axis, kind="stable")
    return (x.shape[axis] - 1 - np.flip(backwards, axis)).astype(np.int32)


def _first_seen(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, first, inverse = np.unique(x.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse].astype(np.int64 if x.dtype == "i8" else "i4")


def _count(x: np.ndarray, *weights: np.ndarray, minlength: int) -> np.ndarray:
    if x.dtype.kind not in "iu":
        raise wrong_type(f"bincount counts ints, but got {x.dtype}. Use astype(int32).", x.dtype)
    return np.bincount(x, *weights, minlength=minlength).astype(np.float32)  # type: ignore[misc]


def _search(rows: np.ndarray, values: Any, *, side: Any) -> np.ndarray:
    if rows.ndim == 1:
        return np.searchsorted(rows, values, side)
    return np.stack([_search(*pair, side=side) for pair in zip(rows, values, strict=True)])


_argsort = Op("Sort", _order)
_unique = Op("Unique", _first_seen, dynamic=True)
_bincount = Op("Bincount", _count, None, lambda g, out, x, weights, minlength: g[x], dynamic=True)
_searchsorted = Op("SearchSorted", _search)
_histogram = Op("Histogram", lambda x, **how: np.histogram(x, **how)[0].astype(x.dtype))


def argsort(input: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """The positions that would put `axis` in order."""
    axis = as_axis(axis, as_tensor(input, "sort").ndim)
    return _argsort(input, axis=axis, descending=descending)


def sort(input_x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """`(values, indices)`: the elements in order along `axis`, and where each came from."""
    order = argsort(input_x, axis, descending)
    return gather_elements(input_x, axis, order), order


@method()
def topk(
    input: Tensor, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """`(values, indices)` of the `k` largest (or smallest) elements along `dim`, in order."""
    dim = -1 if dim is None else dim
    order = argsort(input, dim, largest)
    if not 0 <= k <= input.shape[dim]:
        raise ValueError(f"k must be from 0 to {input.shape[dim]}, the axis' size, but got {k}.")
    order = order.narrow(dim, 0, int(k))
    return gather_elements(input, dim, order), order


@method()
def top_k(input_x: Tensor, k: int, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """`(values, indices)` of the `k` largest elements along the last axis, in order."""
    return topk(input_x, k)


def _in_top_k(x1: Tensor, x2: Tensor, *, k: int) -> Tensor:
    """For each row of scores `x1`, whether the class `x2` is among the `k` best."""
    return (x1 > gather_elements(x1, 1, x2.expand_dims(1))).sum(1) < k


@method()
def median(input: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """`(values, indices)` of the middle elements along `axis`: of two, the smaller."""
    index = argsort(input, axis).narrow(axis, (input.shape[axis] - 1) // 2, 1).astype(int64)
    values = gather_elements(input, axis, index)
    return (values, index) if keepdims else (values.squeeze(axis), index.squeeze(axis))


def unique(input: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct values in order of appearance, and each element's position among them."""
    first, positions = _unique(as_tensor(input, "unique"))
    return input.flatten()[first], positions.reshape(input.shape)


@method()
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2... occurs, or the sum of the weights of its occurrences."""
    return _bincount(input, *([] if weights is None else [weights]), minlength=minlength)


@method()
def histc(input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """The counts in `bins` equal bins from `min` to `max`: if both are 0, over the whole range."""
    return _histogram(input, bins=bins, range=(min, max) if min or max else None)


def searchsorted(
    sorted_sequence: Tensor,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go to keep the sequence in order: left of its equals, or right."""
    if right and side == "left":
        raise ValueError("right=True and side='left' say opposite things. Give only one of them.")
    rows = sorted_sequence if sorter is None else gather_elements(sorted_sequence, -1, sorter)
    places = _searchsorted(rows, values, side=side or ("right" if right else "left"))
    return places.astype(int32 if out_int32 else int64)


@method("sort")
def _sort_method(
    self: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, *, dim: Any = None
) -> tuple[Tensor, Tensor]:
    """`(values, indices)`: the elements in order along `axis`. Equal ones keep their order."""
    return sort(self, axis if dim is None else dim, descending)


@method("argsort")
def _argsort_method(
    self: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, *, dim: Any = None
) -> Tensor:
    """The positions that would put `axis` in order."""
    return argsort(self, axis if dim is None else dim, descending)


@method("unique")
def _unique_method(
    self: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """The distinct values; if asked, also each element's position among them, and their counts."""
    values, inverse = unique(self)
    if sorted:
        values, order = sort(values)
        inverse = argsort(order)[inverse]
    extras = [inverse.astype(int64)] if return_inverse else []
    extras += [bincount(inverse.flatten()).astype(int64)] if return_counts else []
    return (values, *extras) if extras else values


Sort = primitive(sort, "Sort", axis=-1, descending=False)
TopK = primitive(top_k, "TopK", sorted=True)
InTopK = primitive(_in_top_k, "InTopK")
Unique = primitive(unique, "Unique")
