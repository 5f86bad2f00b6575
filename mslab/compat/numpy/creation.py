"""New tensors, from data or from a recipe."""

from typing import Any

import numpy as np

from mslab import ops
from mslab.dtype import Type, as_dtype, as_numpy, float32, int32
from mslab.ops.arguments import as_tensor
from mslab.tensor import Tensor

_NARROWER = {np.dtype(np.float64): float32, np.dtype(np.int64): int32}


def _dtype(dtype: Any, default: Any = None) -> Any:
    """Here Python's own types, and their names, mean 32 bits."""
    if dtype is None:
        return default
    return {int: int32, "int": int32, "float": float32}.get(dtype) or as_dtype(dtype)


def asarray(a: Any, dtype: Any = None) -> Tensor:
    """A tensor as it is, or one made from a number or a list."""
    if isinstance(a, Tensor):
        return a.astype(_dtype(dtype, a.dtype), copy=False)
    tensor = Tensor(a, _dtype(dtype))
    return tensor if dtype else tensor.astype(_NARROWER.get(as_numpy(tensor.dtype), tensor.dtype))


def array(obj: Any, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """A tensor made from a number, a list or another tensor, with at least `ndmin` axes."""
    x = asarray(obj, dtype)
    x = x.reshape((1,) * (ndmin - x.ndim) + x.shape) if ndmin > x.ndim else x
    return x.copy() if copy else x


def asfarray(a: Any, dtype: Any = float32) -> Tensor:
    """Like `asarray`, but always of floats."""
    return asarray(a, dtype if as_numpy(dtype).kind == "f" else float32)


def copy(a: Any) -> Tensor:
    """The same values in memory of their own."""
    return array(a)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """A tensor that holds `fill_value` everywhere."""
    value = asarray(fill_value, dtype)
    return ops.full(shape, value, dtype=value.dtype)


def zeros(shape: Any, dtype: Any = float32) -> Tensor:
    """A tensor of zeros."""
    return ops.zeros(shape, _dtype(dtype))


def ones(shape: Any, dtype: Any = float32) -> Tensor:
    """A tensor of ones."""
    return ops.ones(shape, _dtype(dtype))


def full_like(a: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    """`fill_value` everywhere, in the shape and dtype of `a`."""
    a = asarray(a)
    return full(a.shape if shape is None else shape, fill_value, dtype or a.dtype)


def zeros_like(a: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    """Zeros in the shape and dtype of `a`."""
    return full_like(a, 0, dtype, shape)


def ones_like(a: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    """Ones in the shape and dtype of `a`."""
    return full_like(a, 1, dtype, shape)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Tensor:
    """The numbers from `start` up to, but without, `stop`. One argument alone is the stop."""
    values = ops.arange(start, stop, 1 if step is None else step, dtype=_dtype(dtype))
    return values if dtype or values.is_floating_point() else values.astype(int32)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`; with `retstep`, also their spacing."""
    start, stop = np.asarray(start, float), np.asarray(stop, float)
    values, step = np.linspace(start, stop, num, endpoint, retstep=True, axis=axis)
    result = Tensor(values, _dtype(dtype, float32))
    return (result, Tensor(step, float32)) if retstep else result


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    """`base` raised to `num` evenly spaced powers from `start` to `stop`."""
    return asarray(base ** linspace(start, stop, num, endpoint, axis=axis), dtype)


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float32) -> Tensor:
    """A matrix with ones on its diagonal `k` and zeros elsewhere."""
    return Tensor(np.eye(N, M, k), _dtype(dtype))


def identity(n: int, dtype: Any = float32) -> Tensor:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float32) -> Tensor:
    """A matrix with ones on and below its diagonal `k`."""
    return Tensor(np.tri(N, M, k), _dtype(dtype))


def diag(v: Tensor, k: int = 0) -> Tensor:
    """The diagonal `k` of a matrix, or the matrix that has a vector as that diagonal."""
    if as_tensor(v, "diag").ndim not in (1, 2):
        raise ValueError(f"diag takes a vector or a matrix, but got the shape {v.shape}.")
    if v.ndim == 2:
        return ops.diagonal(v, k)
    above, below = max(k, 0), max(-k, 0)
    return ops.pad(ops.diag(v), (above, below, below, above))


def meshgrid(*xi: Tensor, sparse: bool = False, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Coordinate grids from vectors. `sparse` ones keep only the axis along which they vary."""
    grids = ops.meshgrid(*xi, indexing=indexing)
    if not sparse:
        return grids
    shapes = np.meshgrid(*[range(x.size) for x in xi], sparse=True, indexing=indexing)  # type: ignore[call-overload]
    return tuple(x.reshape(like.shape) for x, like in zip(xi, shapes, strict=True))


def rand(*shape: Any, dtype: Type = float32) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    return ops.rand(*shape, dtype=_dtype(dtype))


def randn(*shape: Any, dtype: Type = float32) -> Tensor:
    """Normally distributed numbers, with mean 0 and standard deviation 1."""
    return ops.randn(*shape, dtype=_dtype(dtype))


def randint(minval: int, maxval: Any = None, shape: Any = None, dtype: Any = int32) -> Tensor:
    """Ints from `minval` up to, but without, `maxval`. One limit alone is the upper one."""
    low, high = (0, minval) if maxval is None else (minval, maxval)
    return ops.randint(low, high, (1,) if shape is None else shape, dtype=_dtype(dtype))


empty, empty_like = zeros, zeros_like
