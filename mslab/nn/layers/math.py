"""Mathematical functions as layers: norms, moments, products, ranges and triangles."""

from __future__ import annotations

from typing import Any

from mslab import ops
from mslab.dtype import int32
from mslab.nn.cell import Cell
from mslab.nn.layers.define import layer
from mslab.ops.precision import widened
from mslab.tensor import Tensor


def _norm(x: Tensor, axis: Any = (), keep_dims: bool = False) -> Tensor:
    """The square root of the sum of squares over `axis`."""
    return ops.vector_norm(x, 2, axis, keep_dims)


def _moments(x: Tensor, axis: Any = None, keep_dims: bool | None = None) -> tuple[Tensor, Tensor]:
    """The mean and the variance over `axis`."""
    return x.mean(axis, bool(keep_dims)), x.var(axis, 0, bool(keep_dims))


def _log_sum_exp(x: Tensor, axis: Any, keep_dims: bool = False) -> Tensor:
    """`log(sum(exp(x)))` over `axis`, without overflow."""
    return ops.logsumexp(x, axis, keep_dims)


Norm = layer("Norm", _norm)
Moments = layer("Moments", _moments)
ReduceLogSumExp = layer("ReduceLogSumExp", _log_sum_exp)


class ClipByNorm(Cell):
    """Scale `x` down so that its length over `axis`, by default all, is at most `clip_norm`."""

    def __init__(self, axis: Any = None) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        x, clip_norm = widened(x), widened(clip_norm)
        squares = x.square().sum(self.axis, keepdims=True)
        return x * clip_norm / squares.maximum(clip_norm.square()).sqrt()


class MatMul(Cell):
    """`x1 @ x2`, either of them transposed first."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1, self.transpose_x2 = transpose_x1, transpose_x2

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        x1 = x1.mT if self.transpose_x1 and x1.ndim > 1 else x1
        return x1 @ (x2.mT if self.transpose_x2 and x2.ndim > 1 else x2)


class Range(Cell):
    """The numbers from `start` up to `limit`, `delta` apart. Without a limit, from 0 to `start`."""

    def __init__(self, start: float, limit: float | None = None, delta: float = 1) -> None:
        super().__init__()
        values = ops.arange(0, start, delta) if limit is None else ops.arange(start, limit, delta)
        self.values = values if values.is_floating_point() else values.astype(int32)

    def construct(self) -> Tensor:
        return self.values


class Tril(Cell):
    """The lower triangle: zeros above the diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return ops.tril(x, k)


class Triu(Cell):
    """The upper triangle: zeros below the diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return ops.triu(x, k)
