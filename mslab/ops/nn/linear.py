"""The ops behind Dense and Embedding."""

from __future__ import annotations

import math

import numpy as np

from mslab.dispatch import Op
from mslab.kernels import reduction
from mslab.ops import expect
from mslab.ops.define import primitive
from mslab.ops.gradient import stop_gradient
from mslab.ops.nn import kernel_ops
from mslab.tensor import Tensor


def bias_add(input_x: Tensor, bias: Tensor) -> Tensor:
    """Add one number to each channel (axis 1)."""
    expect.like_weight("BiasAdd", input_x, bias)
    shape = input_x._data.shape
    if len(shape) < 2 or bias._data.shape != shape[1:2]:
        raise ValueError(
            f"BiasAdd takes (batch, channels, ...) and one bias for each channel, but the input "
            f"has shape {shape} and the bias {bias.shape}."
        )
    return kernel_ops.bias_add(input_x, bias)


def _bias_add(input_x: Tensor, bias: Tensor, *, data_format: str = "NCHW") -> Tensor:
    """Add one number to each channel (axis 1)."""
    expect.channels_first("BiasAdd", data_format)
    return bias_add(input_x, bias)


def dense(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias` along the last axis. The weight is (outputs, inputs).

    >>> weight = Tensor([[1.0, 1.0], [3.0, 0.0]])
    >>> print(ops.dense(Tensor([[1.0, 4.0]]), weight, Tensor([0.5, 0.5])))
    [[5.5 3.5]]
    """
    expect.like_weight("Dense", input, weight)
    shape = input._data.shape
    if weight._data.ndim != 2 or shape[-1:] != weight._data.shape[1:]:
        raise ValueError(_why_dense_fails(shape, weight.shape))
    if len(shape) != 2:
        rows = dense(input.reshape((math.prod(shape[:-1]), shape[-1])), weight, bias)
        return rows.reshape((*shape[:-1], weight.shape[0]))
    output = kernel_ops.matmul(input, weight, transpose_a=False, transpose_b=True)
    return output if bias is None else bias_add(output, bias)


def _why_dense_fails(shape: tuple[int, ...], weight: tuple[int, ...]) -> str:
    if len(weight) != 2:
        return f"Dense needs a weight of shape (outputs, inputs), but got {weight}."
    wanted = weight[1]
    if len(shape) > 2 and math.prod(shape[1:]) == wanted:
        fix = "Put nn.Flatten() before it."
    elif len(shape) > 3:
        fix = f"Put nn.Flatten() before it, and set in_channels={math.prod(shape[1:])}."
    elif wanted == 1 and len(shape) < 2:
        fix = "Give each sample a row of its own: x.reshape(-1, 1)."
    elif len(shape) < 2:
        fix = "Give it one row for each sample: (batch, in_channels)."
    else:
        fix = (
            f"Set in_channels={shape[-1]}, or change the layers before it. After Flatten the size "
            "is channels * height * width, which each Conv2d's pad_mode (by default 'same') and "
            "each pooling's stride (by default 1) decide."
        )
    return (
        f"Dense has in_channels={wanted} and takes that many values on the last axis, but its "
        f"input has shape {shape}. {fix}"
    )


BiasAdd, Dense = primitive(_bias_add, "BiasAdd"), primitive(dense, "Dense")


def _rows(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    wrong = ids[(ids < 0) | (ids >= len(table))]
    if wrong.size:
        raise RuntimeError(
            f"Embedding has vocab_size={len(table)}, so ids must lie in 0 to {len(table) - 1}, but "
            f"one is {wrong[0]}. Make vocab_size greater than the largest id."
        )
    return table.take(ids, 0)


embedding_op: Op = Op(
    "Embedding",
    _rows,
    lambda g, out, x, ids: _embedding_grad_op(g, ids, shape=x.shape),
    kind="lookup",
)
_embedding_grad_op: Op = Op(
    "EmbeddingGrad", reduction.sum_by_row, lambda g, out, dy, ids, shape: embedding_op(g, ids)
)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """The row of `weight` for each id in `input`. The row `padding_idx` gets no gradient.

    `max_norm` and `scale_grad_by_freq` are refused.
    """
    if max_norm is not None or scale_grad_by_freq:
        raise NotImplementedError(
            "mslab's embedding takes neither max_norm nor scale_grad_by_freq."
        )
    rows = embedding_op(weight, input)
    if padding_idx is None:
        return rows
    if not -len(weight) <= padding_idx < len(weight):
        raise ValueError(f"padding_idx is {padding_idx}, but there are {len(weight)} rows.")
    return stop_gradient(rows).where((input == padding_idx % len(weight))[..., None], rows)
