"""The reductions as Tensor methods, which take MindSpore's keywords and PyTorch's alike."""

from collections.abc import Callable
from typing import Any

from mslab.ops.define import method
from mslab.ops.math.reduction import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    count_nonzero,
    max,
    mean,
    min,
    prod,
    sum,
)
from mslab.tensor import Tensor


@method("sum")
def _sum_method(
    self: Tensor,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    *,
    dim: Any = None,
    keepdim: bool = False,
) -> Tensor:
    """The sum over `axis` (or `dim`): one axis, several, or by default all.

    >>> x = Tensor([[1, 2, 3], [4, 5, 6]])
    >>> print(x.sum(), x.sum(0), x.sum(1, keepdims=True).shape)
    21 [5 7 9] (2, 1)
    """
    if isinstance(dtype, bool):  # x.sum(1, True)
        dtype, keepdims = None, dtype
    total = sum(self, dim if axis is None else axis, keepdims or keepdim, dtype=dtype)
    return total if initial is None else total + initial


def _keep_dims_method(function: Callable[..., Tensor]) -> None:
    def reduce(
        self: Tensor,
        axis: Any = None,
        keep_dims: bool = False,
        dtype: Any = None,
        *,
        dim: Any = None,
        keepdim: bool = False,
    ) -> Tensor:
        x = self if dtype is None else self.astype(dtype)
        result = function(x, dim if axis is None else axis, keep_dims or keepdim)
        return result if dtype is None else result.astype(dtype)

    reduce.__doc__, reduce.__qualname__ = function.__doc__, f"Tensor.{function.__name__}"
    method(function.__name__)(reduce)


def _position_method(function: Callable[..., Tensor]) -> None:
    def find(
        self: Tensor,
        axis: Any = None,
        keepdims: bool = False,
        *,
        dim: Any = None,
        keepdim: bool = False,
    ) -> Tensor:
        return function(self, dim if axis is None else axis, keepdims or keepdim)

    find.__doc__, find.__qualname__ = function.__doc__, f"Tensor.{function.__name__}"
    method(function.__name__)(find)


def _extreme_method(paired: Callable[..., Any], alone: Callable[..., Tensor]) -> None:
    def extreme(
        self: Tensor,
        dim: Any = None,
        keepdim: bool = False,
        *,
        axis: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
        return_indices: bool = False,
    ) -> Any:
        """With `axis=`, or no axis, the extreme values. With `dim`, `(values, indices)`."""
        both = return_indices or isinstance(dim, int)
        axis, where = axis if dim is None else dim, None if where is True else where
        function = paired if both or isinstance(axis, int) else alone
        result = function(self, axis, keepdims or keepdim, initial=initial, where=where)
        return result[0] if function is paired and not both else result

    extreme.__qualname__ = f"Tensor.{paired.__name__}"
    method(paired.__name__)(extreme)


for _function in (mean, prod, all, any):
    _keep_dims_method(_function)
_position_method(argmax)
_position_method(argmin)
_extreme_method(max, amax)
_extreme_method(min, amin)
method("count_nonzero")(count_nonzero)
method("argmax_with_value")(lambda x, axis=0, keep_dims=False: max(x, axis, keep_dims))
method("argmin_with_value")(lambda x, axis=0, keep_dims=False: min(x, axis, keep_dims))
