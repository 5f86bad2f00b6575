"""Attention: how one position of a sequence looks at the others.

A sequence is (length, batch, features), or with `batch_first` (batch, length, features).
"""

from __future__ import annotations

import math
from typing import Any

from mslab import ops
from mslab._base import checks
from mslab.dtype import Type, bool_, float32
from mslab.initializer import initializer
from mslab.nn.calling import cast
from mslab.nn.cell import Cell
from mslab.nn.layers.basic import Dense
from mslab.ops.arguments import as_tensor
from mslab.parameter import Parameter
from mslab.tensor import Tensor


class MultiheadAttention(Cell):
    """Each query gets an average of the values, weighted by how well their keys match it.

    It returns (output, weights). In a mask, True hides a key, and floats are added to its score.

    Args:
        embed_dim: the features of a query and of the output, shared out among `num_heads`.
        dropout: the probability of dropping a weight in training.
        add_bias_kv, add_zero_attn: append one more key and value, learned or of zeros.
        kdim, vdim: the features of the keys and values, if not `embed_dim`.

    Sequences are (length, batch, features), or with `batch_first` (batch, length, features).
    The output has the query's shape, and the weights are (batch, queries, keys).

    >>> attention = nn.MultiheadAttention(8, num_heads=2, batch_first=True)
    >>> query, keys = ops.ones((1, 1, 8)), ops.ones((1, 4, 8))
    >>> output, weights = attention(query, keys, keys)
    >>> output.shape
    (1, 1, 8)
    >>> print(weights.round(decimals=2))  # equal keys get equal shares
    [[[0.25 0.25 0.25 0.25]]]
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        if embed_dim % checks.plain_int(f"{self.cls_name}.num_heads", num_heads):
            raise ValueError(f"embed_dim={embed_dim} must be a multiple of num_heads={num_heads}.")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first

        def new(wanted: bool, init: str, *shape: int) -> Any:
            return Parameter(initializer(init, shape, dtype or float32)) if wanted else None

        packed = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = new(packed, "xavier_uniform", 3 * embed_dim, embed_dim)
        self.q_proj_weight = new(not packed, "xavier_uniform", embed_dim, embed_dim)
        self.k_proj_weight = new(not packed, "xavier_uniform", embed_dim, self.kdim)
        self.v_proj_weight = new(not packed, "xavier_uniform", embed_dim, self.vdim)
        self.in_proj_bias = new(has_bias, "zeros", 3 * embed_dim)
        self.out_proj = Dense(embed_dim, embed_dim, has_bias=has_bias, dtype=dtype or float32)
        self.bias_k = new(add_bias_kv, "xavier_normal", 1, 1, embed_dim)
        self.bias_v = new(add_bias_kv, "xavier_normal", 1, 1, embed_dim)

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:
        q, k, v = self.__project(query, key, value)
        batch, keys = k.shape[:2]
        q, k, v = map(
            self.__split_heads, (q, self.__extend(k, self.bias_k), self.__extend(v, self.bias_v))
        )
        scores = q @ k.swapaxes(2, 3) / math.sqrt(self.head_dim)
        length = q.shape[2]
        if attn_mask is not None:
            allowed = {
                (length, keys): (length, keys),
                (batch * self.num_heads, length, keys): (batch, -1, length, keys),
            }
            scores = _masked(scores, "attn_mask", attn_mask, allowed)
        if key_padding_mask is not None:
            allowed = {(batch, keys) if query.ndim == 3 else (keys,): (batch, 1, 1, keys)}
            scores = _masked(scores, "key_padding_mask", key_padding_mask, allowed)
        weights = ops.softmax(scores, -1)
        if self.training and self.dropout:
            weights = ops.dropout(weights, self.dropout)
        output = self.out_proj((weights @ v).swapaxes(1, 2).reshape((batch, length, -1)))
        weights = weights.mean(1) if average_attn_weights else weights
        if query.ndim == 2:
            output, weights = output[0], weights[0]
        elif not self.batch_first:
            output = output.swapaxes(0, 1)
        return (output, weights) if need_weights else (output,)

    def __project(self, *inputs: Tensor) -> list[Tensor]:
        """The queries, keys and values, each as (batch, length, embed_dim)."""
        shapes = [as_tensor(x, self.cls_name).shape for x in inputs]
        if {len(shape) for shape in shapes} not in ({2}, {3}) or shapes[1][:-1] != shapes[2][:-1]:
            raise ValueError(
                f"{self.cls_name} takes sequences with the same 2 or 3 axes, and a value for each "
                f"key, but query, key and value have shapes {shapes}."
            )
        rows = [x[None] if x.ndim == 2 else x.swapaxes(0, 1 - self.batch_first) for x in inputs]
        weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        weights = weights if self.in_proj_weight is None else self.in_proj_weight.chunk(3)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return [
            ops.dense(x, cast(self, w), cast(self, b))
            for x, w, b in zip(rows, weights, biases, strict=True)
        ]

    def __extend(self, x: Tensor, learned: Tensor | None) -> Tensor:
        if learned is not None:
            x = ops.concat((x, cast(self, learned).tile((len(x), 1, 1))), 1)
        return ops.pad(x, (0, 0, 0, 1)) if self.add_zero_attn else x

    def __split_heads(self, x: Tensor) -> Tensor:
        """(batch, length, embed_dim) as (batch, heads, length, head_dim)."""
        return x.reshape((*x.shape[:2], self.num_heads, self.head_dim)).swapaxes(1, 2)


def _masked(scores: Tensor, name: str, mask: Tensor, allowed: dict[Any, Any]) -> Tensor:
    """`allowed` has each shape that the mask may have, and its form beside the scores."""
    if mask.shape not in allowed or not (mask.dtype is bool_ or mask.is_floating_point()):
        raise ValueError(
            f"{name} takes bools or floats in one of the shapes {list(allowed)}, but got "
            f"{mask.dtype} of shape {mask.shape}."
        )
    bias = ops.where(mask, -math.inf, 0.0) if mask.dtype is bool_ else mask
    bias = bias.astype(scores.dtype).reshape(allowed[mask.shape])
    return scores + ops.pad(bias, (0, scores.shape[-1] - mask.shape[-1]))
