"""Ops that rearrange a tensor, or change its dtype, without arithmetic."""

from typing import Any

import numpy as np

from mslab.dispatch import Op
from mslab.dtype import as_numpy
from mslab.ops.define import method
from mslab.tensor import Tensor

_reshape = Op(
    "Reshape", lambda x, *, shape: x.reshape(shape), lambda g, out, x, shape: g.reshape(x.shape)
)
_broadcast = Op("BroadcastTo", np.broadcast_to, lambda g, out, x, shape: g)
_cast = Op("Cast", lambda x, *, dtype: x.astype(dtype), lambda g, out, x, dtype: g)
_copy = Op("Copy", np.copy, lambda g, out, x: g)


@method()
def reshape(input: Tensor, shape: Any) -> Tensor:
    """The same elements in another shape. One size may be -1: whatever is left."""
    return _reshape(input, shape=tuple(shape))


@method()
def broadcast_to(input: Tensor, shape: Any) -> Tensor:
    """Repeat a tensor along its axes of size 1 until it has `shape`."""
    return _broadcast(input, shape=tuple(shape))


@method("astype")
def cast(input: Tensor, dtype: Any) -> Tensor:
    """The same values in another dtype."""
    return _cast(input, dtype=as_numpy(dtype))


method("copy")(lambda input: _copy(input))
