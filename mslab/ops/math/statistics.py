"""Running totals, spreads and norms, built from simpler ops."""

import math
from typing import Any

import numpy as np

from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.dtype import int32
from mslab.kernels import sums
from mslab.ops.arguments import along, as_axes, as_axis, as_tensor
from mslab.ops.array.creation import arange, full_like
from mslab.ops.array.joining import concat
from mslab.ops.define import method, primitive
from mslab.ops.math.comparison import where
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor

_cumsum: Op = Op(
    "CumSum",
    sums.running_total,
    lambda g, out, x, axis: _cumsum(g.flip(axis), axis=axis).flip(axis),
)
_cummax = Op("Cummax", np.maximum.accumulate)
_cummin = Op("Cummin", np.minimum.accumulate)


def _singular_values_grad(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    left, _, right = _svd(x)
    return (left * g.expand_dims(-2)) @ right


def _svd_grad(g: Any, out: Any, x: Tensor) -> Tensor:
    raise NotImplementedError("mslab has no second derivative of the spectral and nuclear norms.")


_svd = Op("ThinSvd", lambda x: tuple(np.linalg.svd(x, full_matrices=False)), _svd_grad)
_singular_values = Op("SingularValues", np.linalg.svdvals, _singular_values_grad)


def _shifted(x: Tensor, axis: int, steps: int, filler: int) -> Tensor:
    """`x` moved along `axis`, with `filler` in the places left empty."""
    empty = full_like(x[along(axis, slice(steps))], filler)
    return concat((empty, x[along(axis, slice(-steps))]), axis)


def cumsum(x: Tensor, axis: int, dtype: Any = None) -> Tensor:
    """The running total along `axis`."""
    axis = as_axis(axis, as_tensor(x, "cumsum").ndim)
    return _cumsum(x if dtype is None else x.astype(dtype), axis=axis)


@method("cumsum")
def _cumsum_method(self: Tensor, axis: Any = None, dtype: Any = None, *, dim: Any = None) -> Tensor:
    """The running total along `axis` (or `dim`), or through the flattened tensor."""
    axis = dim if axis is None else axis
    if dtype is None and not self.is_floating_point() and self.itemsize < 4:
        dtype = int32
    return cumsum(self.flatten(), 0, dtype) if axis is None else cumsum(self, axis, dtype)


@method()
def cumprod(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """The running product along `dim`."""
    axis = as_axis(dim, as_tensor(input, "cumprod").ndim)
    return _running_product(input.astype(dtype or input.dtype), axis)


@in_float32
def _running_product(x: Tensor, axis: int) -> Tensor:
    reach = 1
    while x.ndim and reach < x.shape[axis]:  # each round doubles the factors that an entry holds
        x, reach = x * _shifted(x, axis, reach, 1), reach * 2
    return x


def _running_extreme(x: Tensor, axis: int, accumulate: Op) -> tuple[Tensor, Tensor]:
    axis = as_axis(axis, x.ndim)
    positions = arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1))
    indices = _cummax(where(x == accumulate(x, axis=axis), positions, 0), axis=axis)
    return x.gather_elements(axis, indices), indices


@method()
def cummax(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """`(values, indices)` of the largest element so far, along `axis`."""
    return _running_extreme(input, axis, _cummax)


@method()
def cummin(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """`(values, indices)` of the smallest element so far, along `axis`."""
    values, indices = _running_extreme(input, axis, _cummin)
    return values, indices.astype(int32)


def _running(name: str, function: Any, neutral: int) -> Any:
    def run(x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
        """A running result: `exclusive` leaves out each entry itself, `reverse` runs backwards."""
        axis = as_axis(axis, x.ndim)
        x = x.flip(axis) if reverse else x
        x = function(_shifted(x, axis, 1, neutral) if exclusive else x, axis)
        return x.flip(axis) if reverse else x

    return primitive(run, name)


@method()
def diff(x: Tensor, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    """The differences between neighbours along `axis`, taken `n` times."""
    axis = as_axis(axis, x.ndim)
    x = concat([part for part in (prepend, x, append) if part is not None], axis)
    for _ in range(n):
        x = x[along(axis, slice(1, None))] - x[along(axis, slice(-1))]
    return x


def _as_floats(x: Tensor) -> Tensor:
    return x if x._data.dtype.kind in "fc" else x.float()


@in_float32
def var(input: Tensor, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The variance over `axis`. It divides by the count less `ddof`."""
    if not as_tensor(input, "var").is_floating_point():
        raise wrong_type(
            f"A spread needs floats, but got {input.dtype}. Convert first: x.float().", input.dtype
        )
    count = math.prod(input.shape[i] for i in as_axes(axis, input.ndim))
    squares = (input - input.mean(axis, True)).square()
    return squares.mean(axis, keepdims) * (count / (count - ddof) if count > ddof else math.nan)


@in_float32
def std(input: Tensor, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The standard deviation over `axis`. It divides by the count less `ddof`."""
    return var(input, axis, ddof, keepdims).sqrt()


def var_mean(input: Tensor, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> tuple:
    """`(variance, mean)` over `axis`."""
    return var(input, axis, ddof, keepdims), input.mean(axis, keepdims)


def std_mean(input: Tensor, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> tuple:
    """`(standard deviation, mean)` over `axis`."""
    return std(input, axis, ddof, keepdims), input.mean(axis, keepdims)


@method("var")
def _var_method(
    self: Tensor,
    axis: Any = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    dim: Any = None,
    correction: int = 0,
    keepdim: bool = False,
) -> Tensor:
    """The variance over `axis` (or `dim`). It divides by n less `ddof` (or `correction`)."""
    return var(
        _as_floats(self), dim if axis is None else axis, ddof or correction, keepdims or keepdim
    )


@method("std")
@in_float32
def _std_method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """The standard deviation: the square root of `var`, whose arguments it takes."""
    return self.var(*args, **kwargs).sqrt()


@method()
@in_float32
def cov(
    input: Tensor, *, correction: int = 1, fweights: Any = None, aweights: Any = None
) -> Tensor:
    """The covariance of each two rows. A row is a variable, and a column an observation."""
    if fweights is not None or aweights is not None:
        raise NotImplementedError("mslab's cov takes neither fweights nor aweights.")
    if as_tensor(input, "cov").ndim not in (1, 2):
        raise ValueError(f"cov takes a vector or a matrix, but got shape {input.shape}.")
    rows = input.reshape((-1, input.shape[-1])) * 1.0
    centred = rows - rows.mean(1, True)
    return (centred @ centred.T / max(rows.shape[1] - correction, 0)).squeeze()


@method()
def aminmax(input: Tensor, *, axis: Any = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """`(smallest, largest)` along `axis`."""
    return input.amin(axis, keepdims), input.amax(axis, keepdims)


@in_float32
def _vector_norm(x: Tensor, p: Any, axes: tuple[int, ...]) -> Tensor:
    if isinstance(p, str):
        raise TypeError(f"ord={p!r} is for matrices. The norm of a vector takes a number.")
    if p == 0:
        return (x != 0).sum(axes, x.dtype, True)
    if math.isinf(p):
        return x.abs().amax(axes, True) if p > 0 else x.abs().amin(axes, True)
    total = (x.abs() ** p).sum(axes, keepdims=True)
    # The root is infinitely steep at 0, so a zero vector is led around it.
    return (
        where(total == 0, 0, where(total == 0, 1, total) ** (1 / p)) if p > 0 else total ** (1 / p)
    )


@in_float32
def _matrix_norm(x: Tensor, ord: Any, axes: tuple[int, ...]) -> Tensor:
    if ord in (2, -2, "nuc"):
        values = _singular_values(x.moveaxis(axes, (-2, -1)))
        sizes = values.sum(-1, keepdims=True) if ord == "nuc" else values
        sizes = sizes.expand_dims(-1).moveaxis((-2, -1), axes)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = _vector_norm(x, 1, axes[:1] if abs(ord) == 1 else axes[1:])
    else:
        raise ValueError(f"A matrix has the norms 'fro', 'nuc', ±1, ±2 and ±inf, but not {ord!r}.")
    return sizes.amax(axes, True) if ord == "nuc" or ord > 0 else sizes.amin(axes, True)


@method()
def norm(
    A: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """The length of a vector or, over two axes, a matrix norm. `ord` is as in NumPy."""
    x = _as_floats(as_tensor(A, "norm") if dtype is None else A.astype(dtype))
    axes = as_axes(dim, x.ndim)
    if ord is None or (ord == "fro" and len(axes) == 2):
        result = _vector_norm(x, 2, axes)
    else:
        result = (_matrix_norm if len(axes) == 2 else _vector_norm)(x, ord, axes)
    return result if keepdim else result.squeeze(axes)


def vector_norm(
    x: Tensor, ord: float = 2, axis: Any = None, keepdims: bool = False, *, dtype: Any = None
) -> Tensor:
    """The `ord`-norm over `axis`, however many axes that names."""
    axes = as_axes(axis, x.ndim)
    result = _vector_norm(_as_floats(x if dtype is None else x.astype(dtype)), ord, axes)
    return result if keepdims else result.squeeze(axes)


def _lp_norm(input: Tensor, axis: Any, p: int, keep_dims: bool, epsilon: float) -> Tensor:
    """The p-norm over `axis`, and at least `epsilon`."""
    return vector_norm(as_tensor(input, "LpNorm"), p, axis, keep_dims).maximum(epsilon)


@in_float32
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The distance between two tensors: the `p`-norm of their difference."""
    return norm((input - other).flatten(), p)


@in_float32
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """The distance from each row of `x1` to each row of `x2`."""
    return norm(x1.expand_dims(-2) - x2.expand_dims(-3), p, -1)


@in_float32
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors that lie along `dim`."""
    return (x1 * x2).sum(dim) / (norm(x1, 2, dim) * norm(x2, 2, dim)).clamp(eps)


method("ptp")(lambda x, axis=None, keepdims=False: x.amax(axis, keepdims) - x.amin(axis, keepdims))

CumSum = _running("CumSum", cumsum, 0)
CumProd = _running("CumProd", cumprod, 1)
LpNorm = primitive(_lp_norm, "LpNorm", axis=(), p=2, keep_dims=False, epsilon=1e-12)
