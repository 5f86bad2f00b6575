"""Ops that boil axes down to single numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mslab.dispatch import Op
from mslab.dtype import int32, int64
from mslab.kernels import reduction, sums
from mslab.ops.arguments import as_axes, as_axis, as_tensor
from mslab.ops.array.indexing import gather_elements
from mslab.ops.define import method, primitive
from mslab.ops.gradient import stop_gradient
from mslab.ops.math.comparison import where
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor

_Axes = tuple[int, ...]


def _kept(reduced: Tensor, x: Tensor, axis: _Axes) -> Tensor:
    """A result with its lost axes put back at size 1, so that it broadcasts against `x`."""
    return reduced.reshape([1 if i in axis else size for i, size in enumerate(x.shape)])


def _sum_grad(g: Tensor, out: Tensor, x: Tensor, axis: _Axes, keepdims: bool) -> Tensor:
    return (_kept(g, x, axis) if g.ndim else g).broadcast_to(x.shape)


def _mean_grad(g: Tensor, out: Tensor, x: Tensor, axis: _Axes, keepdims: bool) -> Tensor:
    return _sum_grad(g * (out.size / (x.size or 1)), out, x, axis, keepdims)


def _extreme_grad(g: Tensor, out: Tensor, x: Tensor, axis: _Axes, keepdims: bool) -> Tensor:
    """Elements that tie for the extreme share its gradient equally."""
    winners = (x == _kept(out, x, axis)).astype(x.dtype)
    return _kept(g, x, axis) * winners / _sum(winners, axis=axis, keepdims=True)


def _prod_grad(g: Tensor, out: Tensor, x: Tensor, axis: _Axes, keepdims: bool) -> Tensor:
    """The product of all the other elements, found without dividing by a zero."""
    zero = x == 0
    safe = where(zero, 1, x)
    other_zeros = _sum(zero.astype(int32), axis=axis, keepdims=True) - zero
    others = _prod(safe, axis=axis, keepdims=True) / safe
    return _kept(g, x, axis) * where(other_zeros > 0, 0, others)


@sums.in_float32
def _product(x: np.ndarray, *, axis: _Axes, keepdims: bool) -> np.ndarray:
    return np.prod(x, axis, x.dtype, keepdims=keepdims)


_sum = Op("ReduceSum", reduction.total, _sum_grad, kind="reduction", formula="sum")
_mean = Op("ReduceMean", reduction.average, _mean_grad, kind="reduction", formula="mean")
_prod = Op("ReduceProd", _product, _prod_grad, kind="reduction")
_max = Op("ReduceMax", np.max, _extreme_grad, kind="reduction", formula="max")
_min = Op("ReduceMin", np.min, _extreme_grad, kind="reduction", formula="min")
_all = Op("ReduceAll", np.all, kind="reduction")
_any = Op("ReduceAny", np.any, kind="reduction")
_argmax = Op("Argmax", lambda x, **how: np.argmax(x, **how).astype(np.int64))
_argmin = Op("Argmin", lambda x, **how: np.argmin(x, **how).astype(np.int32))


def _reduce(op: Op, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if type(keepdims) is not bool:
        raise TypeError(f"Whether to keep the axes must be True or False, but got {keepdims!r}.")
    return op(x, axis=as_axes(axis, as_tensor(x, op.name).ndim), keepdims=keepdims)


def _widened(who: str, x: Tensor, dtype: Any) -> Tensor:
    """Sums and products of small ints and bools are int64, unless a dtype is asked for."""
    own = as_tensor(x, who)._data.dtype
    if dtype is None and (own.kind in "bi" or own == np.uint8):
        dtype = int64
    return x if dtype is None else x.astype(dtype, copy=False)


def sum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The sum over `dim`: one axis, several, or by default all.

    The summed axes leave the shape or, with `keepdim`, stay with size 1.

    >>> x = Tensor([[1, 2, 3], [4, 5, 6]])
    >>> print(ops.sum(x), ops.sum(x, 0), ops.sum(x, 1))
    21 [5 7 9] [ 6 15]
    """
    return _reduce(_sum, _widened("sum", input, dtype), dim, keepdim)


def mean(x: Tensor, axis: Any = None, keep_dims: bool = False) -> Tensor:
    """The average over `axis`: one axis, several, or by default all.

    >>> x = Tensor([[1.0, 3.0], [5.0, 7.0]])
    >>> print(ops.mean(x), x.mean(0), x.mean(1, keep_dims=True).shape)
    4.0 [3. 5.] (2, 1)
    """
    return _reduce(_mean, x, axis, keep_dims)


def prod(input: Tensor, axis: Any = None, keep_dims: bool = False, dtype: Any = None) -> Tensor:
    """The product over `axis`."""
    return _reduce(_prod, _widened("prod", input, dtype), axis, keep_dims)


def all(input: Tensor, axis: Any = None, keep_dims: bool = False) -> Tensor:
    """Whether every element along `axis` is true."""
    return _reduce(_all, input, axis, keep_dims)


def any(input: Tensor, axis: Any = None, keep_dims: bool = False) -> Tensor:
    """Whether some element along `axis` is true."""
    return _reduce(_any, input, axis, keep_dims)


def _limited(x: Tensor, initial: Any, mask: Tensor | None, pick: str) -> Tensor:
    """Apply the `initial` and `where` arguments of a maximum or minimum."""
    if mask is not None:
        if initial is None:
            raise ValueError("`where` needs `initial` too: the result if nothing is selected.")
        x = where(mask, x, initial)
    return x if initial is None else getattr(x, pick)(initial).astype(x.dtype)


@method()
def amax(
    input: Tensor,
    axis: Any = None,
    keepdims: bool = False,
    *,
    initial: Any = None,
    where: Any = None,
) -> Tensor:
    """The largest value along `axis`, without its position."""
    return _reduce(_max, _limited(input, initial, where, "maximum"), axis, keepdims)


@method()
def amin(
    input: Tensor,
    axis: Any = None,
    keepdims: bool = False,
    *,
    initial: Any = None,
    where: Any = None,
) -> Tensor:
    """The smallest value along `axis`, without its position."""
    return _reduce(_min, _limited(input, initial, where, "minimum"), axis, keepdims)


def _position(op: Op, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    if axis is None:
        return op(as_tensor(x, op.name), axis=None, keepdims=False)
    return op(x, axis=as_axis(axis, as_tensor(x, op.name).ndim), keepdims=keepdims)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the (first) largest value along `dim`, or in the flattened tensor.

    >>> logits = Tensor([[0.1, 2.0, 0.3], [4.0, 0.5, 0.6]])  # (samples, classes) gives (samples,)
    >>> print(logits.argmax(1))
    [1 0]
    """
    return _position(_argmax, input, dim, keepdim)


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The position of the (first) smallest value along `axis`, or in the flattened tensor."""
    return _position(_argmin, input, axis, keepdims)


def _with_position(op: Op, x: Tensor, axis: int | None, keepdims: bool) -> tuple[Tensor, Tensor]:
    if axis is None or x.ndim == 0:
        return _reduce(_max if op is _argmax else _min, x, None, keepdims), Tensor(0)
    index = _position(op, x, axis, True).astype(int64, copy=False)
    values = gather_elements(x, axis, index)
    return (values, index) if keepdims else (values.squeeze(axis), index.squeeze(axis))


def max(
    input: Tensor,
    axis: Any = None,
    keepdims: bool = False,
    *,
    initial: Any = None,
    where: Any = None,
) -> tuple[Tensor, Tensor]:
    """`(values, indices)` of the largest elements along `axis`. With no axis the index is 0."""
    return _with_position(_argmax, _limited(input, initial, where, "maximum"), axis, keepdims)


def min(
    input: Tensor,
    axis: Any = None,
    keepdims: bool = False,
    *,
    initial: Any = None,
    where: Any = None,
) -> tuple[Tensor, Tensor]:
    """`(values, indices)` of the smallest elements along `axis`. With no axis the index is 0."""
    return _with_position(_argmin, _limited(input, initial, where, "minimum"), axis, keepdims)


@method()
@in_float32
def logsumexp(input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))` over `dim`, without overflow."""
    top = stop_gradient(amax(input, dim, True))
    top = where(top.isfinite(), top, 0)
    result = sum((input - top).exp(), dim, True).log() + top
    return result if keepdim else result.squeeze(dim)


def count_nonzero(x: Tensor, axis: Any = (), keep_dims: bool = False, dtype: Any = int32) -> Tensor:
    """How many elements along `axis` are not zero."""
    return sum(x != 0, axis, keep_dims, dtype=dtype)


@method()
def nansum(input: Tensor, axis: Any = None, keepdims: bool = False, *, dtype: Any = None) -> Tensor:
    """The sum over `axis` of all that is not NaN."""
    return sum(where(input.isnan(), 0, input), axis, keepdims, dtype=dtype)


@method()
def nanmean(
    input: Tensor, axis: Any = None, keepdims: bool = False, *, dtype: Any = None
) -> Tensor:
    """The average over `axis` of all that is not NaN."""
    x = input if dtype is None else input.astype(dtype)
    return _nanmean(x, axis, keepdims)


@in_float32
def _nanmean(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return nansum(x, axis, keepdims) / sum(~x.isnan(), axis, keepdims)


def _reducer(op: Op) -> Any:
    def reduce(x: Tensor, axis: Any = (), *, keep_dims: bool = False) -> Tensor:
        """Reduce over `axis`: one axis, several, or by default all."""
        return _reduce(op, x, axis, keep_dims)

    return primitive(reduce, op.name)


def _as_function(op: Op) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axis: Any = ()) -> Tensor:
        """Reduce over `axis`: one axis, several, or by default all."""
        return _reduce(op, x, axis, False)

    return reduce


@primitive
def ReduceSum(
    x: Tensor, axis: Any = (), *, keep_dims: bool = False, skip_mode: bool = False
) -> Tensor:
    """The sum over `axis`. No axis means all of them, or with `skip_mode` none.

    The summed axes leave the shape or, with `keep_dims`, stay with size 1.

    >>> total = ops.ReduceSum(keep_dims=True)
    >>> print(total(Tensor([[1, 2, 3], [4, 5, 6]]), 0))
    [[5 7 9]]
    """
    return x if skip_mode and axis in ((), []) else _reduce(_sum, x, axis, keep_dims)


ReduceMean, ReduceProd, ReduceMax, ReduceMin = map(_reducer, (_mean, _prod, _max, _min))
ReduceAll, ReduceAny = map(_reducer, (_all, _any))
reduce_sum, reduce_mean, reduce_max, reduce_min = map(_as_function, (_sum, _mean, _max, _min))

Argmax = primitive(
    lambda x, *, axis=-1, output_type=int32: argmax(x, axis).astype(output_type), "Argmax"
)
Argmin = primitive(
    lambda x, *, axis=-1, output_type=int32: argmin(x, axis).astype(output_type), "Argmin"
)
ArgMaxWithValue = primitive(
    lambda x, *, axis=0, keep_dims=False: max(x, axis, keep_dims)[::-1], "ArgMaxWithValue"
)
ArgMinWithValue = primitive(
    lambda x, *, axis=0, keep_dims=False: min(x, axis, keep_dims)[::-1], "ArgMinWithValue"
)
