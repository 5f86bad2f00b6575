"""Attention and Transformers: values, gradients and the names of their parameters."""

import numpy as np

from oracle.cases.layers import filled
from oracle.table import Table, ms, sample, with_gradients

nn, Tensor = ms.nn, ms.Tensor
table = Table()

QUERY, KEY, VALUE = sample(3, 2, 4), sample(2, 2, 4), sample(2, 2, 4, seed=1)
HIDDEN = np.array([[False, True], [False, False]])
LATER = np.triu(np.ones((3, 3), bool), 1)


def add(name, make, *arrays, **inputs):
    def run():
        cell = filled(make())
        named = {k: Tensor(v) if isinstance(v, np.ndarray) else v for k, v in inputs.items()}
        result = with_gradients(lambda *xs: cell(*xs, **named), *arrays)
        return result, [(p.name, p.shape) for p in cell.get_parameters()]

    table.add(name, run, tolerance=2e-4)


def heads(**settings):
    return lambda: nn.MultiheadAttention(4, 2, **settings)


add("plain", heads(), QUERY, KEY, VALUE)
add("no bias or weights", heads(has_bias=False), QUERY, KEY, VALUE, need_weights=False)
add("each head", heads(batch_first=True), KEY[:, :1], KEY, VALUE, average_attn_weights=False)
add("no batch", heads(), QUERY[:, 0], KEY[0], VALUE[0], key_padding_mask=HIDDEN[0])
add("other sizes", heads(kdim=3, vdim=1), QUERY, KEY[..., :3], VALUE[..., :1])
add("padding", heads(), QUERY, KEY, VALUE, key_padding_mask=HIDDEN)
add("a mask for each head", heads(), QUERY, KEY, VALUE, attn_mask=sample(4, 3, 2))
add(
    "more keys",
    heads(add_bias_kv=True, add_zero_attn=True),
    QUERY,
    KEY,
    VALUE,
    attn_mask=sample(3, 2),
)
add("encoder layer", lambda: nn.TransformerEncoderLayer(4, 2, 3), QUERY, src_mask=LATER)
add(
    "decoder layer",
    lambda: nn.TransformerDecoderLayer(4, 2, 3, activation="gelu", norm_first=True),
    QUERY,
    KEY,
    memory_key_padding_mask=HIDDEN,
)
add(
    "whole",
    lambda: nn.Transformer(4, 2, 2, 1, 3),
    KEY,
    QUERY,
    tgt_mask=LATER,
    src_key_padding_mask=HIDDEN,
)
table.add("uneven heads", lambda: nn.MultiheadAttention(4, 3), raises=True)


@table.case
def a_stack_starts_alike():
    first, second = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 3), 2).layers
    return np.array_equal(first.dense1.weight.asnumpy(), second.dense1.weight.asnumpy())
