"""Picking elements out of a tensor: `x[key]`, slices and the gather family."""

import builtins
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.facts import wrong_type
from mslab.autograd import SliceGradient
from mslab.dispatch import Op
from mslab.kernels import sums, views
from mslab.kernels.block import Block
from mslab.ops.arguments import along, as_axis, as_ints, as_tensor
from mslab.ops.array.keys import TENSOR, join_key, split_key
from mslab.ops.define import method, primitive
from mslab.ops.math.comparison import where
from mslab.tensor import Tensor


def _pick(x: np.ndarray, *indices: np.ndarray, key: tuple) -> np.ndarray:
    try:
        return x[join_key(key, indices)]
    except IndexError as error:
        raise IndexError(f"{error} (the tensor has shape {x.shape})") from None


def _scatter_add(g: np.ndarray, *indices: np.ndarray, key: tuple, shape: tuple) -> np.ndarray:
    """Zeros with `g` added where it was picked from. One element may be picked many times."""
    return sums.added_at(np.zeros(shape, g.dtype), join_key(key, indices), g)


def _pick_grad(g: Tensor, out: Tensor, x: Tensor, *indices: Tensor, key: tuple) -> Any:
    return (
        _index_grad(g, *indices, key=key, shape=x.shape)
        if indices
        else SliceGradient(g, key, _join)
    )


def _join(x: np.ndarray, slices: list[SliceGradient]) -> Tensor:
    parts, keys, _ = zip(*slices, strict=True)
    return _slices_grad(*parts, keys=keys, shape=x.shape, order=Block.like(x).order)


def _pick_with(x: Tensor, *indices: Tensor, key: tuple) -> Tensor:
    masked = any(index._data.dtype.kind == "b" for index in indices)
    return (_mask if masked else _index)(x, *indices, key=key)


def _take(x: np.ndarray, indices: np.ndarray, *, axis: int) -> np.ndarray:
    if indices.dtype.kind not in "iu":
        raise wrong_type(
            f"Indices must be ints, but are {indices.dtype}. Use astype(int32).", indices.dtype
        )
    try:
        return np.take(x, indices, axis)
    except IndexError:
        raise RuntimeError(
            f"The indices run from {indices.min()} to {indices.max()}, but axis {axis} of a tensor "
            f"of shape {x.shape} has only the positions 0 to {x.shape[axis] - 1}."
        ) from None


_index = Op("Index", _pick, _pick_grad, kind="view", recipe=views.index)
_mask = Op("IndexByMask", _pick, _pick_grad, dynamic=True, kind="view")
_index_grad = Op(
    "IndexGrad",
    _scatter_add,
    lambda g, out, dy, *indices, key, shape: _pick_with(g, *indices, key=key),
)
_slices_grad = Op(
    "SliceGrad",
    views.sum_of_slices,
    joint=lambda g, out, *parts, keys, **_: [_index(g, key=key) for key in keys],
)
_gather = Op(
    "Gather",
    _take,
    lambda g, out, x, i, axis: _index_grad(
        g, i, key=(*[(None,) * 3] * axis, TENSOR), shape=x.shape
    ),
    kind="lookup",
)
_nonzero = Op("NonZero", lambda x: np.argwhere(x).astype(np.int64), dynamic=True)


@method("__getitem__")
def _getitem(x: Tensor, key: Any) -> Tensor:
    if type(key) is int and not x.ndim:
        raise TypeError("A tensor without axes cannot be indexed. item() gives its value.")
    if isinstance(key, Tensor) and key._data.dtype.kind in "iu" and x.ndim:
        return _gather(x, key, axis=0)
    parts, indices = split_key(key)
    result = _pick_with(x, *indices, key=parts)
    if not indices:
        result._window = (x, key)  # so that `x[0][1] = 5` changes x
    return result


def _positions(shape: Sequence[int]) -> list[Any]:
    """For each axis, the numbers 0, 1, 2... laid along it."""
    return list(np.indices(shape, sparse=True))


def gather(input_params: Tensor, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    """The slices at `input_indices` along `axis`. The first `batch_dims` axes are paired up."""
    x, indices = as_tensor(input_params, "gather"), as_tensor(input_indices, "gather")
    axis = as_axis(axis, x.ndim)
    if not batch_dims:
        return _gather(x, indices, axis=axis)
    batch_dims %= indices.ndim + (batch_dims > 0)
    if batch_dims > axis or x.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(
            f"The first {batch_dims} axes must lie before axis {axis} and be alike in both "
            f"tensors, but the shapes are {x.shape} and {indices.shape}."
        )
    inner = indices.shape[batch_dims:]
    spread = indices.reshape(*x.shape[:batch_dims], *[1] * (axis - batch_dims), *inner)
    return x[(*_positions((*x.shape[:axis], *inner))[:axis], spread)]


@method()
def gather_elements(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """One element for each entry of `index`, which gives its position along `dim`."""
    if as_tensor(index, "gather_elements").ndim != input.ndim:
        raise ValueError(f"index needs {input.ndim} axes like the input, but is {index.shape}.")
    key = _positions(index.shape)
    key[as_axis(dim, input.ndim)] = index
    return input[tuple(key)]


@method()
def gather_nd(input_x: Tensor, indices: Tensor) -> Tensor:
    """The elements or slices whose coordinates lie along the last axis of `indices`."""
    return input_x[as_tensor(indices, "gather_nd").unbind(-1)]


@method()
def index_select(input: Tensor, axis: int, index: Tensor) -> Tensor:
    """The slices along `axis` that the vector `index` names."""
    if as_tensor(index, "index_select").ndim != 1:
        raise ValueError(f"index must be a vector, but has shape {index.shape}.")
    return gather(input, index, axis)


@method("take")
def _take_method(self: Tensor, indices: Tensor, axis: Any = None, mode: str = "clip") -> Tensor:
    """The slices at `indices`. Past the end, `mode` is to "clip", "wrap" or "raise"."""
    x, axis = (self.flatten(), 0) if axis is None else (self, as_axis(axis, self.ndim))
    checks.one_of("mode", mode, ("clip", "wrap", "raise"))
    if mode != "raise":
        count = x.shape[axis]
        indices = indices % count if mode == "wrap" else indices.clamp(-count, count - 1)
    return gather(x, indices, axis)


@method()
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements where `mask` is true."""
    values = where(mask, input, input)  # broadcasts, and checks the mask
    return values[mask.broadcast_to(values.shape)]


@method()
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The coordinates of the elements that are not zero: a row each, or a vector per axis."""
    rows = _nonzero(as_tensor(input, "nonzero"))
    return rows.unbind(1) if as_tuple else rows


@method()
def argwhere(input: Tensor) -> Tensor:
    """The coordinates of the elements that are not zero, a row for each."""
    return nonzero(input)


@method()
def narrow(input: Tensor, axis: int, start: int, length: int) -> Tensor:
    """`length` slices along `axis`, from `start` on."""
    axis = as_axis(axis, input.ndim)
    size = input.shape[axis]
    start = operator.index(start + size if start < 0 else start)
    if not 0 <= start <= start + length <= size:
        raise ValueError(f"{length} slices from {start} on do not fit an axis of size {size}.")
    return input[along(axis, builtins.slice(start, start + length))]


def slice(input_x: Tensor, begin: Any, size: Any) -> Tensor:
    """The block of shape `size` whose corner is at `begin`. A size of -1 means: to the end."""
    begin, size = as_ints(begin), as_ints(size)
    if not len(begin) == len(size) == input_x.ndim:
        raise ValueError(f"begin and size need {input_x.ndim} numbers each: got {begin}, {size}.")
    for axis, (start, length) in enumerate(zip(begin, size, strict=True)):
        rest = input_x.shape[axis] - start
        input_x = narrow(input_x, axis, start, rest if length == -1 else length)
    return input_x


def strided_slice(
    input_x: Tensor,
    begin: Any,
    end: Any,
    strides: Any,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """`input_x[begin[0]:end[0]:strides[0], ...]`. Bit `i` of a mask changes entry `i` of that key.

    The masks leave out the begin, leave out the end, or put `...`, `None` or the begin alone there.
    """
    begin, end, strides = as_ints(begin), as_ints(end), as_ints(strides)
    if not len(begin) == len(end) == len(strides):
        raise ValueError(f"begin, end and strides differ in length: {begin}, {end}, {strides}.")
    key: list[Any] = []
    for i, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << i
        if ellipsis_mask & bit:
            key.append(...)
        elif new_axis_mask & bit:
            key.append(None)
        elif shrink_axis_mask & bit:
            key.append(start)
        else:
            ends = (None if begin_mask & bit else start, None if end_mask & bit else stop)
            key.append(builtins.slice(*ends, step))
    return as_tensor(input_x, "strided_slice")[tuple(key)]


@method("gather")
def _gather_method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`x.gather(indices, axis)` takes slices; `x.gather(dim, index)` takes single elements."""
    by_element = "index" in kwargs or (args and isinstance(args[0], int))
    return (gather_elements if by_element else gather)(self, *args, **kwargs)


@method("select")
def _select_method(self: Tensor, condition: Any, y: Any) -> Tensor:
    """`x.select(condition, y)` chooses as `where` does; `x.select(axis, i)` takes one slice."""
    if isinstance(condition, int):
        return self[along(as_axis(condition, self.ndim), y)]
    return where(condition, self, y)


gather_d, tensor_slice = gather_elements, slice
Gather = primitive(gather, "Gather", batch_dims=0)
GatherV2 = Gather
GatherD = primitive(gather_elements, "GatherD")
GatherNd = primitive(gather_nd, "GatherNd")
MaskedSelect = primitive(masked_select, "MaskedSelect")
NonZero = primitive(argwhere, "NonZero")
Slice = primitive(slice, "Slice")
StridedSlice = primitive(
    strided_slice,
    "StridedSlice",
    begin_mask=0,
    end_mask=0,
    ellipsis_mask=0,
    new_axis_mask=0,
    shrink_axis_mask=0,
)
