"""Ops that rearrange a tensor, or change its dtype, without arithmetic."""

import functools
import math
from typing import Any

import numpy as np

from mslab import dtype as types
from mslab._base import checks
from mslab.dispatch import Op
from mslab.kernels import views
from mslab.kernels.elementwise import LARGE
from mslab.ops.arguments import as_axes, as_axis, as_ints, as_tensor
from mslab.ops.define import method, primitive
from mslab.tensor import Tensor, wrap


def _reshaped(x: np.ndarray, *, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return x.reshape(shape) if x.size < LARGE else views.reshaped(x, shape=shape)
    except ValueError:
        raise ValueError(
            f"A tensor of shape {x.shape} has {x.size} elements, so it cannot take the shape "
            f"{shape}. The sizes must multiply to {x.size}; one of them may be -1."
        ) from None


def _broadcast_to(x: np.ndarray, *, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(x, shape)
    except ValueError:
        raise ValueError(
            f"The shape {x.shape} cannot be broadcast to {shape}: only sizes of 1 can stretch."
        ) from None


_reshape: Op = Op(
    "Reshape",
    _reshaped,
    lambda g, out, x, shape: _reshape(g, shape=x.shape),
    kind="copy",
    doc="The same numbers in another shape.",
    recipe=views.reshape,
)
_broadcast = Op(
    "BroadcastTo", _broadcast_to, lambda g, out, x, shape: g, kind="view", recipe=views.broadcast
)
_cast = Op(
    "Cast",
    lambda x, *, dtype: np.asarray(x).astype(dtype),
    lambda g, out, x, dtype: g,
    kind="copy",
    recipe=views.copy,
)
_copy = Op(
    "Copy",
    np.ndarray.copy,
    lambda g, out, x: g,
    kind="copy",
    decompose=lambda x: x,
    recipe=views.copy,
)
transpose_op: Op = Op(
    "Transpose",
    np.transpose,
    lambda g, out, x, axes: transpose_op(g, axes=tuple(map(axes.index, range(len(axes))))),
    kind="view",
    recipe=views.transpose,
)
_flip: Op = Op(
    "Flip",
    lambda x, *, axis: np.flip(x, axis).copy(),
    lambda g, out, x, axis: _flip(g, axis=axis),
    kind="view",
)
_roll: Op = Op(
    "Roll",
    np.roll,
    lambda g, out, x, shift, axis: _roll(g, shift=tuple(-step for step in shift), axis=axis),
    kind="view",
)


def reshape(input: Tensor, shape: Any) -> Tensor:
    """The same elements in another shape. One size may be -1: whatever is left."""
    return _reshape(as_tensor(input, "reshape"), shape=as_ints(shape))


@method("reshape", "view")
def _reshape_method(self: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    """The same elements in another shape: `x.reshape(2, -1)` or `x.reshape((2, -1))`.

    >>> print(ops.arange(6).reshape(2, -1))  # -1 is whatever size is left
    [[0 1 2]
     [3 4 5]]
    """
    return _reshape(self, shape=as_ints(sizes if shape is None else shape))


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`. By default only the batch axis stays."""
    sizes = as_tensor(input, "flatten").shape
    checks.one_of("order", order, ("C", "F"))
    if len(sizes) < 2 and (start_dim, end_dim) == (1, -1):
        return _reshape(input, shape=(input._data.size,))
    start, end = as_axis(start_dim, len(sizes)), as_axis(end_dim, len(sizes)) + 1
    if start >= end:
        raise ValueError(f"start_dim ({start_dim}) must not come after end_dim ({end_dim}).")
    merged = (*sizes[:start], math.prod(sizes[start:end]), *sizes[end:])
    return _reshape(input.T if order == "F" else input, shape=merged)


@method("flatten", "ravel")
def _flatten_method(
    self: Tensor, start_dim: Any = 0, end_dim: int = -1, *, order: str = "C"
) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`: by default all of them."""
    if isinstance(start_dim, str):
        start_dim, order = 0, start_dim
    return flatten(self, order, start_dim=start_dim, end_dim=end_dim)


@method()
def squeeze(input: Tensor, axis: Any = None) -> Tensor:
    """Drop the axes of size 1: all of them, or those among `axis`."""
    axes = as_axes(axis, as_tensor(input, "squeeze").ndim)
    return reshape(input, [n for i, n in enumerate(input.shape) if n != 1 or i not in axes])


@method()
def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    """Insert an axis of size 1."""
    sizes = as_tensor(input_x, "expand_dims").shape
    axis = as_axis(axis, len(sizes) + 1)
    return _reshape(input_x, shape=(*sizes[:axis], 1, *sizes[axis:]))


@method()
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1."""
    return expand_dims(input, dim)


def transpose(input: Tensor, input_perm: Any) -> Tensor:
    """Reorder the axes: axis `i` of the result is axis `input_perm[i]` of the input.

    >>> images = ops.zeros((8, 28, 32, 3))  # the channels come last
    >>> ops.transpose(images, (0, 3, 1, 2)).shape
    (8, 3, 28, 32)
    """
    ndim = as_tensor(input, "transpose").ndim
    axes = tuple([as_axis(axis, ndim) for axis in as_ints(input_perm)])
    if sorted(axes) != list(range(ndim)):
        raise ValueError(f"The new order must name each of the {ndim} axes once, but is {axes}.")
    return transpose_op(input, axes=axes)


@method("transpose")
def _transpose_method(self: Tensor, *axes: Any, dim0: Any = None, dim1: Any = None) -> Tensor:
    """Swap two axes, reorder all of them, or (given none) reverse their order."""
    axes += tuple(axis for axis in (dim0, dim1) if axis is not None)
    if len(axes) == 2:
        return swapaxes(self, *axes)
    return transpose(self, axes if axes and axes[0] is not None else tuple(range(self.ndim))[::-1])


def permute(input: Tensor, axis: Any) -> Tensor:
    """Reorder the axes, as `transpose` does."""
    return transpose(input, axis)


@method("swapaxes", "swapdims")
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Exchange two axes."""
    order = list(range(as_tensor(input, "swapaxes").ndim))
    a, b = as_axis(axis0, input.ndim), as_axis(axis1, input.ndim)
    return transpose(input, [{a: b, b: a}.get(axis, axis) for axis in order])


@method("moveaxis", "movedim")
def moveaxis(x: Tensor, source: Any, destination: Any) -> Tensor:
    """Move axes to new places. The others keep their order."""
    moved = dict(zip(as_axes(destination, x.ndim), as_axes(source, x.ndim), strict=True))
    others = (axis for axis in range(x.ndim) if axis not in moved.values())
    return transpose(x, [moved[i] if i in moved else next(others) for i in range(x.ndim)])


@method()
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if as_tensor(input, "t").ndim > 2:
        raise ValueError(f"t() is for matrices, but got the shape {input.shape}. Use transpose.")
    return input.T


@method()
def broadcast_to(input: Tensor, shape: Any) -> Tensor:
    """Repeat a tensor along its axes of size 1 until it has `shape`. A -1 keeps a size."""
    sizes, wanted = as_tensor(input, "broadcast_to").shape, as_ints(shape)
    if -1 in wanted:
        sizes = (-1,) * (len(wanted) - len(sizes)) + sizes
        wanted = tuple(old if new == -1 else new for old, new in zip(sizes, wanted, strict=False))
    return _broadcast(input, shape=wanted)


@method()
def flip(input: Tensor, dims: Any) -> Tensor:
    """Reverse the order of the elements along `dims`."""
    return _flip(input, axis=as_axes(dims, as_tensor(input, "flip").ndim))


@method()
def reverse(x: Tensor, axis: Any) -> Tensor:
    """Reverse the order of the elements along `axis`."""
    return flip(x, axis)


@method()
def fliplr(input: Tensor) -> Tensor:
    """Reverse the order of the columns."""
    return flip(input, 1)


@method()
def flipud(input: Tensor) -> Tensor:
    """Reverse the order of the rows."""
    return flip(input, 0)


@method()
def rot90(input: Tensor, k: int = 1, dims: Any = (0, 1)) -> Tensor:
    """Turn by `k` quarter turns, from the first of `dims` towards the second."""
    for _ in range(k % 4):
        input = swapaxes(flip(input, dims[1]), *dims)
    return input


@method()
def roll(input: Tensor, shifts: Any, dims: Any = None) -> Tensor:
    """Shift elements along `dims`. What falls off one end comes back in at the other."""
    return _roll(input, shift=as_ints(shifts), axis=None if dims is None else as_ints(dims))


def cast(input: Any, dtype: Any) -> Tensor:
    """The same values in another dtype."""
    return _cast(input, dtype=types.as_numpy(types.strict(dtype)))


@method("astype", "to")
def _astype(self: Tensor, dtype: Any, copy: bool = True) -> Tensor:
    """The same values in another dtype. Without `copy`, a tensor that has it comes back as is.

    >>> print(Tensor([0, 255], mindspore.uint8).astype(mindspore.float32) / 255)
    [0. 1.]
    """
    if isinstance(dtype, str) and dtype in ("CPU", "Ascend"):
        return self.move_to(dtype)
    if isinstance(dtype, str) and dtype.lower().startswith(("cpu", "cuda", "gpu", "ascend")):
        raise TypeError(f"to() takes a dtype, not {dtype!r}. Tensors need no moving to a device.")
    wanted = types.as_numpy(np.float64 if dtype is float else dtype)
    return self if not copy and wanted == self._data.dtype else _cast(self, dtype=wanted)


@method("copy", "clone", "contiguous")
def deepcopy(input_x: Tensor) -> Tensor:
    """The same values in memory of their own."""
    return _copy(input_x)


def shape(input_x: Tensor) -> tuple[int, ...]:
    """The size of each axis."""
    return as_tensor(input_x, "shape").shape


def rank(input_x: Tensor) -> int:
    """The number of axes."""
    return as_tensor(input_x, "rank").ndim


def size(input_x: Tensor) -> int:
    """The number of elements."""
    return as_tensor(input_x, "size").numel()


def dtype(x: Tensor) -> types.Type:
    """The type of the elements."""
    return as_tensor(x, "dtype").dtype


def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


@method()
def is_floating_point(input: Tensor) -> bool:
    """Whether the elements are floats."""
    return input._data.dtype.kind == "f"


numel, swapdims, movedim, identity, ravel = size, swapaxes, moveaxis, deepcopy, _flatten_method

Tensor.T = property(_transpose_method, doc="The tensor with its axes in reverse order.")
Tensor.mT = property(lambda x: swapaxes(x, -1, -2), doc="The last two axes exchanged.")
method("value")(lambda x: x)
method("is_contiguous")(lambda x: x._data.flags.c_contiguous)
Tensor.data = property(lambda x: wrap(x._data), doc="A tensor on the same memory.")
method("permute")(lambda x, *axis: transpose(x, axis))
method("expand")(lambda x, *size: broadcast_to(x, size))
method("expand_as")(lambda x, other: broadcast_to(x, other.shape))
method("reshape_as", "view_as")(lambda x, other: reshape(x, other.shape))
method("type_as")(lambda x, other: cast(x, other.dtype))
method("type")(lambda x, dtype=None: str(x.dtype) if dtype is None else cast(x, dtype))
for _name in ("half", "float", "double", "short", "int", "long", "bool"):
    method(_name)(functools.partialmethod(cast, getattr(types, _name)))  # type: ignore[type-var]
method("byte")(lambda x: cast(x, types.uint8))

Reshape = primitive(reshape, "Reshape")
Flatten = primitive(lambda x: reshape(x, (shape(x)[0], math.prod(x.shape[1:]))), "Flatten")
Squeeze = primitive(squeeze, "Squeeze", axis=())
ExpandDims = primitive(expand_dims, "ExpandDims")
Transpose = primitive(transpose, "Transpose")
BroadcastTo = primitive(lambda x, *, shape: broadcast_to(x, shape), "BroadcastTo")
ReverseV2 = primitive(lambda x, *, axis: flip(x, axis), "ReverseV2")
Roll = primitive(lambda x, *, shifts, dims=None: roll(x, shifts, dims), "Roll")
Cast = primitive(cast, "Cast")
Identity = primitive(deepcopy, "Identity")
Shape = primitive(shape, "Shape")
TensorShape = primitive(lambda x: Tensor(shape(x), types.int64), "TensorShape")
Rank = primitive(rank, "Rank")
Size = primitive(size, "Size")
DType = primitive(dtype, "DType")


Cast.__doc__ = """
The same values and shape in another dtype. A float loses its fraction to become an int.

>>> print(ops.Cast()(Tensor([1.9, -1.9]), mindspore.int32))
[ 1 -1]
"""
