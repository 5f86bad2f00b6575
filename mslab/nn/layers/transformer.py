"""The Transformer: attention and feed-forward sublayers, each with a residual connection."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from mslab import ops
from mslab.dtype import Type, float32
from mslab.initializer import initializer
from mslab.nn.cell import Cell
from mslab.nn.layers.attention import MultiheadAttention
from mslab.nn.layers.basic import Dense, Dropout
from mslab.nn.layers.container import CellList
from mslab.nn.layers.normalization import LayerNorm
from mslab.tensor import Tensor

Mask = Tensor | None


class _Layer(Cell):
    _mslab_attentions: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        if not callable(activation) and activation not in ("relu", "gelu"):
            raise ValueError(f"activation is 'relu', 'gelu' or a layer, but got {activation!r}.")
        self._mslab_settings = (
            d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first,
            norm_first, dtype,
        )  # fmt: skip
        for name in self._mslab_attentions:
            made = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)
            setattr(self, name, made)
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        for block in range(1, len(self._mslab_attentions) + 2):
            setattr(
                self, f"norm{block}", LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
            )
            setattr(self, f"dropout{block}", Dropout(p=dropout))
        self.activation = activation if callable(activation) else getattr(ops, activation)
        self.norm_first = norm_first

    def _mslab_residual(
        self, number: int, x: Tensor, sublayer: Callable[[Tensor], Tensor]
    ) -> Tensor:
        norm, dropout = getattr(self, f"norm{number}"), getattr(self, f"dropout{number}")
        return x + dropout(sublayer(norm(x))) if self.norm_first else norm(x + dropout(sublayer(x)))

    def _mslab_feed_forward(self, x: Tensor) -> Tensor:
        return self.dense2(self.dropout(self.activation(self.dense1(x))))


class TransformerEncoderLayer(_Layer):
    """Self-attention, then a feed-forward network of two dense layers."""

    _mslab_attentions = ("self_attn",)

    def construct(
        self, src: Tensor, src_mask: Mask = None, src_key_padding_mask: Mask = None
    ) -> Tensor:
        masks = (src_key_padding_mask, False, src_mask)
        x = self._mslab_residual(1, src, lambda x: self.self_attn(x, x, x, *masks)[0])
        return self._mslab_residual(2, x, self._mslab_feed_forward)


class TransformerDecoderLayer(_Layer):
    """Self-attention, cross-attention to the encoder's `memory`, then a feed-forward network."""

    _mslab_attentions = ("self_attn", "multihead_attn")

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
    ) -> Tensor:
        self_masks = (tgt_key_padding_mask, False, tgt_mask)
        cross = (memory, memory, memory_key_padding_mask, False, memory_mask)
        x = self._mslab_residual(1, tgt, lambda x: self.self_attn(x, x, x, *self_masks)[0])
        x = self._mslab_residual(2, x, lambda x: self.multihead_attn(x, *cross)[0])
        return self._mslab_residual(3, x, self._mslab_feed_forward)


class _Stack(Cell):
    def __init__(self, kind: type[_Layer], layer: _Layer, count: int, norm: Cell | None) -> None:
        super().__init__()
        self.layers = CellList([kind(*layer._mslab_settings) for _ in range(count)])
        for each in list(self.layers)[1:]:  # as in MindSpore, all start with the same weights
            each.load_state_dict(self.layers[0].state_dict())
        self.num_layers, self.norm = count, norm

    def _mslab_run_layers(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """`num_layers` new layers with the settings of `encoder_layer`, and then `norm`."""

    def __init__(self, encoder_layer: _Layer, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(TransformerEncoderLayer, encoder_layer, num_layers, norm)

    def construct(self, src: Tensor, *masks: Mask, **named_masks: Mask) -> Tensor:
        return self._mslab_run_layers(src, *masks, **named_masks)


class TransformerDecoder(_Stack):
    """`num_layers` new layers with the settings of `decoder_layer`, and then `norm`."""

    def __init__(self, decoder_layer: _Layer, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(TransformerDecoderLayer, decoder_layer, num_layers, norm)

    def construct(self, tgt: Tensor, memory: Tensor, *masks: Mask, **named_masks: Mask) -> Tensor:
        return self._mslab_run_layers(tgt, memory, *masks, **named_masks)


class Transformer(Cell):
    """An encoder for the source sequence, and a decoder that makes the target from its output."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Type = float32,
    ) -> None:
        super().__init__()

        def stack(kind: Any, layer: Any, count: int) -> Cell:
            sizes = (d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps)
            norm = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
            return kind(layer(*sizes, batch_first, norm_first, dtype), count, norm)

        self.encoder = custom_encoder or stack(
            TransformerEncoder, TransformerEncoderLayer, num_encoder_layers
        )
        self.decoder = custom_decoder or stack(
            TransformerDecoder, TransformerDecoderLayer, num_decoder_layers
        )
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        for each in self.get_parameters():
            if each.ndim > 1:
                each.set_data(initializer("xavier_uniform", each.shape, each.dtype))

    def construct(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
    ) -> Tensor:
        memory = self.encoder(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask)
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )
