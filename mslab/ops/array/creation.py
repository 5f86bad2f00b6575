"""New tensors: constant, counting, and one-hot."""

from typing import Any

import numpy as np

from mslab._base.facts import wrong_type
from mslab.autograd import filled
from mslab.dtype import as_numpy, float32, int32, int64, strict
from mslab.ops.arguments import as_axis, as_ints, as_tensor
from mslab.ops.define import method, primitive
from mslab.ops.math.comparison import where
from mslab.tensor import Tensor


def full(size: Any, fill_value: Any, *, dtype: Any = None) -> Tensor:
    """A tensor that holds `fill_value` everywhere. It is int64 unless `dtype` says otherwise."""
    shape, dtype = as_ints(size), int64 if dtype is None else dtype
    if min(shape, default=0) < 0:
        raise ValueError(f"A shape cannot hold negative sizes, but got {shape}.")
    if isinstance(fill_value, Tensor):
        return fill_value.astype(dtype).broadcast_to(shape).copy()
    return filled(shape=shape, dtype=as_numpy(strict(dtype)), value=fill_value)


def _checked(dtype: Any, who: str) -> Any:
    if isinstance(dtype, int):
        raise TypeError(f"{who} takes the shape as one argument: {who}((2, 3)), not {who}(2, 3).")
    return float32 if dtype is None else dtype


def zeros(size: Any, dtype: Any = None) -> Tensor:
    """A tensor of zeros in the shape `size`, float32 by default.

    >>> print(ops.zeros((1, 3)))
    [[0. 0. 0.]]
    """
    return full(size, 0, dtype=_checked(dtype, "zeros"))


def ones(shape: Any, dtype: Any = None) -> Tensor:
    """A tensor of ones in this `shape`, float32 by default.

    >>> print(ops.ones((1, 3)))
    [[1. 1. 1.]]
    """
    return full(shape, 1, dtype=_checked(dtype, "ones"))


def fill(type: Any, shape: Any, value: Any) -> Tensor:
    """A tensor of dtype `type` that holds `value` everywhere."""
    return full(shape, value, dtype=type)


def full_like(input: Tensor, fill_value: Any, *, dtype: Any = None) -> Tensor:
    """`fill_value` everywhere, in the shape and dtype of `input`."""
    return full(as_tensor(input, "full_like").shape, fill_value, dtype=dtype or input.dtype)


def zeros_like(input: Tensor, *, dtype: Any = None) -> Tensor:
    """Zeros in the shape and dtype of `input`.

    >>> print(ops.zeros_like(Tensor([[4, 5, 6]])))
    [[0 0 0]]
    """
    return full_like(as_tensor(input, "zeros_like"), 0, dtype=dtype)


def ones_like(input: Tensor, *, dtype: Any = None) -> Tensor:
    """Ones in the shape and dtype of `input`.

    >>> print(ops.ones_like(Tensor([[4.0, 5.0, 6.0]])))
    [[1. 1. 1.]]
    """
    return full_like(as_tensor(input, "ones_like"), 1, dtype=dtype)


def eye(n: int, m: int | None = None, dtype: Any = None) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    return Tensor(np.eye(n, m), dtype or float32)


def _numbers(*values: Any) -> list[Any]:
    return [value.item() if isinstance(value, Tensor | np.generic) else value for value in values]


def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None) -> Tensor:
    """The numbers from `start` up to, but without, `end`. One argument alone is the end.

    They form a vector: of int64, or of float32 if an argument is a float.

    >>> print(ops.arange(4), ops.arange(1, 2, 0.5))
    [0 1 2 3] [1.  1.5]
    """
    limits = _numbers(0, start, step) if end is None else _numbers(start, end, step)
    if limits[2] == 0:
        raise ValueError("The step must not be 0.")
    values = np.arange(*limits)
    return Tensor(values, dtype or (float32 if values.dtype.kind == "f" else int64))


def range(start: Any, end: Any, step: Any, maxlen: int = 1000000) -> Tensor:
    """The numbers from `start` up to, but without, `end`: at most `maxlen` of them."""
    values = arange(start, end, step)
    if values.size > maxlen:
        raise ValueError(f"The range has {values.size} elements, but maxlen is {maxlen}.")
    return values


def linspace(start: Any, end: Any, steps: int) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    dtype = start.dtype if isinstance(start, Tensor) and start.is_floating_point() else float32
    return Tensor(np.linspace(*_numbers(start, end, steps)), dtype)


def logspace(start: Any, end: Any, steps: int, base: int = 10, *, dtype: Any = float32) -> Tensor:
    """`base` raised to `steps` evenly spaced powers from `start` to `end`."""
    return Tensor(float(base) ** np.linspace(*_numbers(start, end, steps)), dtype)


def scalar_to_tensor(input_x: Any, dtype: Any = float32) -> Tensor:
    """A number as a tensor without axes."""
    return full((), input_x, dtype=dtype)


def scalar_to_array(input_x: Any) -> Tensor:
    """A number as an int32 or float32 tensor without axes."""
    return scalar_to_tensor(input_x, int32 if isinstance(input_x, int) else float32)


def tuple_to_array(input_x: tuple) -> Tensor:
    """A tuple of numbers as a vector of int32 or float32."""
    return Tensor(input_x, int32 if isinstance(input_x[0], int) else float32)


def one_hot(
    indices: Tensor, depth: int, on_value: Any = 1, off_value: Any = 0, axis: int = -1
) -> Tensor:
    """A new axis of size `depth`, with `on_value` at each index and `off_value` elsewhere.

    >>> print(ops.one_hot(Tensor([0, 2]), 3))
    [[1 0 0]
     [0 0 1]]
    """
    own = as_tensor(indices, "one_hot")._data.dtype
    if own.kind not in "iu":
        raise wrong_type(
            f"one_hot needs int indices, but got {indices.dtype}. Use astype(int32).", indices.dtype
        )
    if depth < 0:
        raise ValueError(f"depth is the number of classes, but got {depth}.")
    axis = as_axis(axis, indices.ndim + 1)
    classes = arange(depth).reshape(depth, *[1] * (indices.ndim - axis))
    return where(indices.astype(int64).expand_dims(axis) == classes, on_value, off_value)


def sequence_mask(lengths: Tensor, maxlen: int | None = None) -> Tensor:
    """For each length, a row that is true at its first `length` places."""
    return arange(lengths.max() if maxlen is None else maxlen) < lengths.expand_dims(-1)


method("new_zeros")(lambda x, size, dtype=None: zeros(size, dtype or x.dtype))
method("new_ones")(lambda x, size, dtype=None: ones(size, dtype or x.dtype))
method("new_full")(lambda x, size, fill_value, dtype=None: fill(dtype or x.dtype, size, fill_value))
method("fill")(lambda x, value: full_like(x, value))

Zeros = primitive(zeros, "Zeros")
Ones = primitive(ones, "Ones")
ZerosLike = primitive(lambda x: zeros_like(x), "ZerosLike")
OnesLike = primitive(lambda x: ones_like(x), "OnesLike")
Fill = primitive(fill, "Fill")
FillV2 = primitive(lambda shape, value: fill(value.dtype, shape, value), "FillV2")
Eye = primitive(eye, "Eye")
Range = primitive(range, "Range", maxlen=1000000)
LinSpace = primitive(linspace, "LinSpace")
ScalarToTensor = primitive(scalar_to_tensor, "ScalarToTensor")
TupleToArray = primitive(tuple_to_array, "TupleToArray")
OneHot = primitive(one_hot, "OneHot", axis=-1)
