"""Arithmetic, comparisons, reductions and products."""

import functools
from collections.abc import Callable
from typing import Any

from mslab import ops
from mslab.compat.numpy.creation import asarray
from mslab.dtype import float32, int32
from mslab.ops.arguments import as_tensor, common_dtype
from mslab.ops.define import description
from mslab.ops.math import statistics
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor


def _unary(function: Callable[..., Tensor], to_float: bool = False) -> Callable[..., Tensor]:
    def apply(x: Any, dtype: Any = None) -> Tensor:
        x = asarray(x)
        return asarray(
            function(x.float() if to_float and x._data.dtype.kind in "biu" else x), dtype
        )

    apply.__name__, apply.__doc__ = function.__name__, description(function)
    return apply


def _real(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return _unary(function, to_float=True)


def _binary(function: Any) -> Callable[..., Tensor]:
    def apply(x1: Any, x2: Any, dtype: Any = None) -> Tensor:
        return asarray(function(x1, x2), dtype)

    apply.__name__, apply.__doc__ = function.__name__, description(function)
    return apply


def _promoted(function: Any) -> Callable[..., Tensor]:
    """Unlike in `x1 * x2`, a tensor without axes widens the other one here."""

    @functools.wraps(function)
    def apply(x1: Any, x2: Any) -> Tensor:
        if isinstance(x1, Tensor) and isinstance(x2, Tensor):
            dtype = common_dtype(x1._data, x2._data)
            x1, x2 = x1.astype(dtype, copy=False), x2.astype(dtype, copy=False)
        return function(x1, x2)

    return apply


absolute, negative, sign, square = map(_unary, (ops.abs, ops.neg, ops.sign, ops.square))
sqrt, reciprocal, exp, exp2 = map(_real, (ops.sqrt, ops.reciprocal, ops.exp, ops.exp2))
expm1, log, log1p, log2, log10 = map(_real, (ops.expm1, ops.log, ops.log1p, ops.log2, ops.log10))
floor, ceil, trunc, rint = map(_real, (ops.floor, ops.ceil, ops.trunc, ops.round))
sin, cos, tan, sinh, cosh = map(_real, (ops.sin, ops.cos, ops.tan, ops.sinh, ops.cosh))
arcsin, arccos, arctan, tanh = map(_real, (ops.asin, ops.acos, ops.atan, ops.tanh))
arcsinh, arccosh, arctanh = map(_real, (ops.asinh, ops.acosh, ops.atanh))
deg2rad, rad2deg, logical_not = _real(ops.deg2rad), _real(ops.rad2deg), _unary(ops.logical_not)
isnan, isinf, isfinite, invert = map(_unary, (ops.isnan, ops.isinf, ops.isfinite, ops.invert))

add, subtract = map(_binary, (ops.add, ops.sub))
multiply, divide = map(_binary, map(_promoted, (ops.mul, ops.div)))
power, floor_divide, remainder, fmod = map(
    _binary, (ops.pow, ops.floor_div, ops.remainder, ops.fmod)
)
maximum, minimum, hypot, arctan2 = map(_binary, (ops.maximum, ops.minimum, ops.hypot, ops.atan2))
equal, not_equal, less, greater = map(_binary, (ops.eq, ops.ne, ops.lt, ops.gt))
less_equal, greater_equal, logaddexp, matmul = map(
    _binary, (ops.le, ops.ge, ops.logaddexp, ops.matmul)
)
logical_and, logical_or, logical_xor = map(
    _binary, (ops.logical_and, ops.logical_or, ops.logical_xor)
)
bitwise_and, bitwise_or, bitwise_xor = map(
    _binary, (ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor)
)

abs = fabs = absolute
fix, radians, true_divide, mod = trunc, deg2rad, divide, remainder
isclose, inner, diff = ops.isclose, ops.inner, statistics.diff


def around(a: Tensor, decimals: int = 0) -> Tensor:
    """Round each element. A half goes to the even neighbour."""
    return ops.round(a, decimals=decimals)


def clip(x: Tensor, xmin: Any, xmax: Any, dtype: Any = None) -> Tensor:
    """Keep each element between two limits, of which one may be None."""
    return asarray(ops.clamp(x, xmin, xmax), dtype)


def sum(
    a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False, initial: Any = None
) -> Tensor:
    """The sum over `axis`: by default over all."""
    return asarray(asarray(a, dtype).sum(axis, None, keepdims, initial), dtype)


def mean(a: Tensor, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Tensor:
    """The average over `axis`: by default over all."""
    return asarray(ops.mean(a, axis, keepdims), dtype)


def var(input: Tensor, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The variance over `axis`. It divides by the count less `ddof`."""
    return as_tensor(input, "var").var(axis, ddof, keepdims)


def std(input: Tensor, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The standard deviation: the square root of `var`."""
    return as_tensor(input, "std").std(axis, ddof, keepdims)


@in_float32
def average(x: Tensor, axis: Any = None, weights: Any = None, returned: bool = False) -> Any:
    """The weighted average over `axis`; with `returned`, also the sum of the weights."""
    weights = ops.ones_like(x * 1.0) if weights is None else weights
    if weights.shape != x.shape:
        if not isinstance(axis, int) or weights.shape != (x.shape[axis],):
            raise ValueError(f"Weights {weights.shape} fit neither {x.shape} nor its axis {axis}.")
        weights = weights.broadcast_to(x.moveaxis(axis, -1).shape).moveaxis(-1, axis)
    total = weights.sum(axis)
    result = (x * weights).sum(axis) / total
    return (result, total) if returned else result


def amax(
    a: Tensor, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    """The largest value along `axis`."""
    return as_tensor(a, "amax").max(axis=axis, keepdims=keepdims, initial=initial, where=where)


def amin(
    a: Tensor, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    """The smallest value along `axis`."""
    return as_tensor(a, "amin").min(axis=axis, keepdims=keepdims, initial=initial, where=where)


def ptp(x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The largest value less the smallest."""
    return x.ptp(axis, keepdims)


def argmax(a: Any, axis: int | None = None) -> Tensor:
    """The position of the largest value along `axis`, or in the flattened tensor."""
    return ops.argmax(asarray(a), axis)


def argmin(a: Any, axis: int | None = None) -> Tensor:
    """The position of the smallest value along `axis`, or in the flattened tensor."""
    return ops.argmin(asarray(a), axis)


def count_nonzero(x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    """How many elements along `axis` are not zero."""
    return ops.count_nonzero(x, axis, keepdims, int32)


def bincount(x: Any, weights: Any = None, minlength: int = 0, length: int | None = None) -> Tensor:
    """How often each of 0, 1, 2... occurs, up to `length`. Negative numbers count as 0."""
    weights = None if weights is None else asarray(weights)
    return ops.bincount(asarray(x).clamp(0), weights, length or minlength)[:length]


def nansum(a: Tensor, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """The sum over `axis` of all that is not NaN."""
    return asarray(ops.nansum(a, axis, keepdims), dtype)


def nanmean(a: Tensor, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """The average over `axis` of all that is not NaN."""
    return asarray(ops.nanmean(a, axis, keepdims), dtype)


def cumsum(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    """The running total along `axis`, or through the flattened tensor."""
    return asarray(a, dtype).cumsum(axis)


def cumprod(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    """The running product along `axis`, or through the flattened tensor."""
    return ops.cumprod(asarray(a.flatten() if axis is None else a, dtype), axis or 0)


def norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The length of a vector or, over two axes, a matrix norm."""
    return ops.norm(x if x.is_floating_point() else x.astype(float32), ord, axis, keepdims)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Multiply and sum over the last axis of `a` and the last but one (or only one) of `b`."""
    if not as_tensor(a, "dot").ndim or not as_tensor(b, "dot").ndim:
        return a * b
    return tensordot(a, b, (-1, -2 if b.ndim > 1 else 0))


def tensordot(a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    """Multiply and sum over pairs of axes: two lists of them, or the last n with the first n."""
    dtype = common_dtype(a._data, b._data)
    return ops.tensor_dot(a.astype(dtype, copy=False), b.astype(dtype, copy=False), axes)


def outer(a: Tensor, b: Tensor) -> Tensor:
    """The matrix of all products of an element of `a` with one of `b`."""
    return ops.outer(a.flatten(), b.flatten())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Tensor:
    """Whether two tensors have the same shape and the same elements."""
    a, b = asarray(a1), asarray(a2)
    return ops.isclose(a, b, 0, 0, equal_nan).all() if a.shape == b.shape else Tensor(False)


max, min, round = amax, amin, around
