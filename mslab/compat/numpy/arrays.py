"""Reshaping, joining and picking."""

from typing import Any

import numpy as np

from mslab import ops
from mslab.compat.numpy.creation import asarray
from mslab.dtype import int32
from mslab.ops.arguments import as_axis, as_ints, as_tensor, common_dtype
from mslab.ops.array.joining import _pad_axes
from mslab.tensor import Tensor

# These need no translation.
squeeze, swapaxes, moveaxis = ops.squeeze, ops.swapaxes, ops.moveaxis
vstack, hstack, dstack, column_stack = ops.vstack, ops.hstack, ops.dstack, ops.column_stack
fliplr, flipud = ops.fliplr, ops.flipud
broadcast_to, array_split = ops.broadcast_to, ops.tensor_split
take, diagonal, trace = Tensor.take, Tensor.diagonal, Tensor.trace  # type: ignore[attr-defined]


def reshape(x: Tensor, new_shape: Any) -> Tensor:
    """The same elements in another shape."""
    return ops.reshape(x, new_shape)


def ravel(x: Tensor) -> Tensor:
    """All elements as a vector."""
    return as_tensor(x, "ravel").flatten()


def expand_dims(a: Tensor, axis: Any) -> Tensor:
    """Insert axes of size 1."""
    ndim = as_tensor(a, "expand_dims").ndim + len(as_ints(axis))
    for place in sorted(as_axis(each, ndim) for each in as_ints(axis)):
        a = a.expand_dims(place)
    return a


def transpose(a: Tensor, axes: Any = None) -> Tensor:
    """Reorder the axes: by default, reverse them."""
    return as_tensor(a, "transpose").transpose(axes)


def atleast_1d(*arys: Tensor) -> Any:
    """Each tensor with at least one axis."""
    results = [x if x.ndim else x[None] for x in arys]
    return results[0] if len(results) == 1 else results


def atleast_2d(*arys: Tensor) -> Any:
    """Each tensor with at least two axes."""
    results = [x if x.ndim > 1 else x.reshape(1, -1) for x in arys]
    return results[0] if len(results) == 1 else results


def _promoted(who: str, arrays: Any) -> list[Tensor]:
    dtype = common_dtype(*[as_tensor(x, who)._data for x in arrays])
    return [x.astype(dtype, copy=False) for x in arrays]


def concatenate(arrays: Any, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they already have, or with None as one vector."""
    parts = _promoted("concatenate", arrays)
    return ops.concat(list(map(ravel, parts))) if axis is None else ops.concat(parts, axis)


def append(arr: Tensor, values: Tensor, axis: int | None = None) -> Tensor:
    """`arr` followed by `values`."""
    return concatenate((arr, values), axis)


def stack(arrays: Any, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return ops.stack(_promoted("stack", arrays), axis)


def split(x: Tensor, indices_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into so many equal pieces, or at the listed positions."""
    if isinstance(indices_or_sections, int):
        return ops.Split(axis, indices_or_sections)(x)
    return ops.tensor_split(x, indices_or_sections, axis)


def vsplit(x: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`split` between rows."""
    return split(x, indices_or_sections, 0)


def hsplit(x: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`split` between columns."""
    return split(x, indices_or_sections, 1 if x.ndim > 1 else 0)


def tile(a: Tensor, reps: Any) -> Tensor:
    """Lay copies of the whole tensor side by side."""
    return ops.tile(a, reps)


def repeat(a: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis` in its place."""
    return ops.repeat_interleave(a, repeats, axis)


def flip(m: Tensor, axis: Any = None) -> Tensor:
    """Reverse the order of the elements along `axis`: by default along all."""
    return ops.flip(m, axis)


def roll(a: Tensor, shift: Any, axis: Any = None) -> Tensor:
    """Shift elements along `axis`, round and round."""
    return ops.roll(a, shift, axis)


def rot90(a: Tensor, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    """Turn by `k` quarter turns."""
    return ops.rot90(a, k, axes)


def tril(m: Any, k: int = 0) -> Tensor:
    """The lower triangle: zeros above the diagonal `k`."""
    return ops.tril(asarray(m), k)


def triu(m: Any, k: int = 0) -> Tensor:
    """The upper triangle: zeros below the diagonal `k`."""
    return ops.triu(asarray(m), k)


def pad(
    arr: Tensor,
    pad_width: Any,
    mode: str = "constant",
    stat_length: Any = None,
    constant_values: Any = 0,
    end_values: Any = 0,
    reflect_type: str = "even",
) -> Tensor:
    """Pad each axis. The modes are "constant", "edge", "wrap", "reflect" and "symmetric"."""
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise ValueError(f"mslab pads with constant, edge, wrap, reflect or symmetric, not {mode}.")
    if reflect_type != "even":  # stat_length and end_values belong to the modes refused above
        raise ValueError(f"mslab pads only with reflect_type='even', not {reflect_type!r}.")
    return _pad_axes(arr, np.broadcast_to(pad_width, (arr.ndim, 2)), mode, constant_values)


def where(condition: Tensor, x: Any = None, y: Any = None) -> Tensor:
    """Elements of `x` where `condition` is true, and of `y` elsewhere."""
    if x is None or y is None:
        raise ValueError("where needs both x and y. For the positions, use argwhere(condition).")
    return ops.where(asarray(condition, bool), asarray(x), asarray(y))


def argwhere(a: Any) -> Tensor:
    """The coordinates of the elements that are not zero, a row for each."""
    return ops.argwhere(asarray(a))


def take_along_axis(arr: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    """One element for each index, which gives its position along `axis`."""
    arr, axis = (ravel(arr), 0) if axis is None else (arr, as_axis(axis, arr.ndim))
    shape = [indices.shape[i] if i == axis else size for i, size in enumerate(arr.shape)]
    return ops.gather_elements(arr, axis, indices.broadcast_to(shape))


def unique(x: Tensor, return_inverse: bool = False) -> Any:
    """The distinct values in order of appearance; if asked, also each element's place in them."""
    values, inverse = ops.unique(ravel(x))
    return (values, inverse) if return_inverse else values


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Tensor:
    """Where each value would go to keep `a` in order."""
    return ops.searchsorted(asarray(a), asarray(v), side=side, sorter=sorter).astype(int32)


def size(a: Tensor, axis: int | None = None) -> int:
    """The number of elements, in all or along one axis."""
    return a.numel() if axis is None else a.shape[axis]
