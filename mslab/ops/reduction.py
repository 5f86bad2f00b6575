"""Ops that boil axes down to single numbers."""

from typing import Any

import numpy as np

from mslab.dispatch import Op
from mslab.ops.define import method
from mslab.tensor import Tensor


def _spread(g: Tensor, out: Tensor, x: Tensor, axis: tuple[int, ...], keepdims: bool) -> Tensor:
    kept = [1 if i in axis else size for i, size in enumerate(x.shape)]
    return g.reshape(kept).broadcast_to(x.shape)


_sum = Op("ReduceSum", np.sum, _spread)
_mean = Op(
    "ReduceMean", np.mean, lambda g, out, x, **a: _spread(g * (out.size / x.size), out, x, **a)
)


def _axes(x: Tensor, axis: Any) -> tuple[int, ...]:
    return tuple(int(i) % x.ndim for i in (range(x.ndim) if axis is None else np.atleast_1d(axis)))


method("sum")(lambda x, axis=None, keepdims=False: _sum(x, axis=_axes(x, axis), keepdims=keepdims))
method("mean")(
    lambda x, axis=None, keep_dims=False: _mean(x, axis=_axes(x, axis), keepdims=keep_dims)
)
