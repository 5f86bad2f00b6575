"""Dense, Flatten, Dropout and Embedding."""

from __future__ import annotations

import math
from typing import Any

from mslab._base import checks
from mslab._base.exports import internal
from mslab._base.facts import wrong_type
from mslab.dtype import Type, float32
from mslab.initializer import Uniform, initializer
from mslab.nn.calling import cast
from mslab.nn.cell import Cell
from mslab.nn.layers.activation import get_activation
from mslab.ops.arguments import as_tensor
from mslab.ops.define import Primitive
from mslab.ops.nn.linear import dense, embedding_op
from mslab.ops.nn.regularization import dropout, dropout1d, dropout2d, dropout3d, probability
from mslab.parameter import Parameter
from mslab.tensor import Tensor


@internal
def weight_and_bias(
    shape: tuple[int, ...], biases: int, weight_init: Any, bias_init: Any, dtype: Type
) -> tuple[Any, Any]:
    """A layer's new parameters. The more inputs an output adds up, the smaller they start."""
    default = Uniform(1 / math.sqrt(math.prod(shape[1:])))
    weight = initializer(default if weight_init is None else weight_init, shape, dtype)
    if not biases:
        return Parameter(weight, "weight"), None
    bias = initializer(default if bias_init is None else bias_init, biases, dtype)
    return Parameter(weight, "weight"), Parameter(bias, "bias")


class Dense(Cell):
    """A fully connected layer: `activation(x @ weight.T + bias)`.

    Args:
        in_channels: the size of the input's last axis.
        out_channels: the size of the output's. The weight is (out_channels, in_channels).
        weight_init, bias_init: see `initializer`. By default uniform within 1 / sqrt(in_channels).
        activation: None, a name such as 'relu', or a layer.

    It turns (..., in_channels) into (..., out_channels).

    >>> layer = nn.Dense(3, 2, weight_init="ones", bias_init=0.5)
    >>> print(layer(Tensor([[1.0, 2.0, 3.0]])))
    [[6.5 6.5]]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        who = self.cls_name
        self.in_channels = checks.plain_int(f"{who}.in_channels", in_channels)
        self.out_channels = checks.plain_int(f"{who}.out_channels", out_channels)
        self.has_bias = checks.flag(f"{who}.has_bias", has_bias)
        self.weight, self.bias = weight_and_bias(
            (out_channels, in_channels), out_channels * has_bias, weight_init, bias_init, dtype
        )
        if not isinstance(activation, str | Cell | Primitive | None):
            raise TypeError(
                f"{who}'s activation is a name such as 'relu' or a layer such as nn.ReLU(), but "
                f"got {activation!r}."
            )
        self.activation: Any = (
            get_activation(activation, who) if isinstance(activation, str) else activation
        )

    def construct(self, x: Tensor) -> Tensor:
        x = dense(x, cast(self, self.weight), cast(self, self.bias))
        return x if self.activation is None else self.activation(x)

    def extend_repr(self) -> str:
        text = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        text += ", has_bias=True" * self.has_bias
        return text if self.activation is None else f"{text}, activation={self.activation}"


class Linear(Dense):
    """`Dense` with PyTorch's arguments."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Type | None = None,
    ) -> None:
        dtype = dtype or float32
        super().__init__(in_features, out_features, weight_init, bias_init, bias, dtype=dtype)
        self.in_features, self.out_features = in_features, out_features

    def extend_repr(self) -> str:
        return super().extend_repr().replace("channels", "features")


class Flatten(Cell):
    """Join the axes from `start_dim` to `end_dim`. By default each sample becomes one row.

    >>> nn.Flatten()(ops.zeros((8, 3, 5, 5))).shape  # (N, C, H, W) gives (N, C * H * W)
    (8, 75)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        if isinstance(start_dim, Tensor) and start_dim.ndim:
            raise TypeError("Flatten() takes settings. Tensors come second: Flatten()(x).")
        self.start_dim, self.end_dim = start_dim, end_dim

    def construct(self, x: Tensor) -> Tensor:
        shape = as_tensor(x, "Flatten").shape or (1,)
        start, end, axes = self.start_dim, self.end_dim, len(shape)
        if not (-axes <= start < axes and -axes <= end < axes and start % axes <= end % axes):
            raise ValueError(
                f"Flatten joins axes {start} to {end}, which a tensor of shape {x.shape} does not "
                "have. Axis 0 is the batch: a single sample needs x.expand_dims(0)."
            )
        end = end % axes + 1
        return x.reshape((*shape[:start], math.prod(shape[start:end]), *shape[end:]))


class Identity(Cell):
    """Passes its input on: a stand-in for a layer that is left out, whatever its arguments.

    >>> print(nn.Identity()(Tensor([-1.0, 2.0])))
    [-1.  2.]
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, input: Any) -> Any:
        return input


class Dropout(Cell):
    """In training, set random values to zero and scale up the rest. In evaluation, do nothing.

    `Dropout(p=0.2)` drops a fifth. Beware: so does `Dropout(0.8)`, since the first argument is
    the older `keep_prob`. The output has the input's dtype, whatever `dtype` says.

    What is kept is divided by `1 - p`, so that the mean stays, as does the shape.

    >>> dropout, x = nn.Dropout(p=0.5), ops.ones((100,))
    >>> print(dropout.set_train(True)(x).unique(), dropout.set_train(False)(x).unique())
    [0. 2.] [1.]
    """

    def __init__(
        self, keep_prob: float = 0.5, p: float | None = None, dtype: Type = float32
    ) -> None:
        super().__init__()
        if p is None:
            probability("Dropout.keep_prob", keep_prob, never=0)
        else:
            probability("Dropout.p", p, never=1)
        self.keep_prob, self.p = keep_prob, p

    def construct(self, x: Tensor) -> Tensor:
        p = 1 - self.keep_prob if self.p is None else self.p
        return dropout(x, p) if self.training and p else x

    def extend_repr(self) -> str:
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class _ChannelDropout(Cell):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = probability(f"{self.cls_name}.p", p)

    def extend_repr(self) -> str:
        return f"p={self.p}"


class Dropout1d(_ChannelDropout):
    """In training, drop each channel of (batch, channels, length) whole, with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return dropout1d(x, self.p) if self.training else x


class Dropout2d(_ChannelDropout):
    """In training, drop each channel of each image whole, with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return dropout2d(x, self.p) if self.training else x


class Dropout3d(_ChannelDropout):
    """In training, drop each channel of each volume whole, with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return dropout3d(x, self.p) if self.training else x


class Embedding(Cell):
    """A table with one learned vector for each id, such as a word's number.

    Args:
        vocab_size: the number of rows. Ids lie in 0 to `vocab_size - 1`.
        embedding_size: the length of each vector.
        use_one_hot: another way to the same result, which only matters on other devices.
        embedding_table: how the table starts. See `initializer`.
        dtype: that of the one-hot vectors, so it does not matter here either.
        padding_idx: a row that starts as zeros.

    It turns ids of any shape into (..., embedding_size).

    >>> table = Tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    >>> print(nn.Embedding(3, 2, embedding_table=table)(Tensor([2, 0])))
    [[5. 6.]
     [1. 2.]]
    """

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Any = "normal",
        dtype: Type = float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        self.vocab_size = checks.plain_int("Embedding.vocab_size", vocab_size)
        self.embedding_size = checks.plain_int("Embedding.embedding_size", embedding_size)
        self.use_one_hot = checks.flag("Embedding.use_one_hot", use_one_hot)
        self.dtype, self.padding_idx = dtype, padding_idx
        table = initializer(embedding_table, (vocab_size, embedding_size)).asnumpy().copy()
        if padding_idx is not None:
            if checks.plain_int("Embedding.padding_idx", padding_idx, low=0) >= vocab_size:
                raise ValueError(
                    f"padding_idx={padding_idx} must be below vocab_size={vocab_size}."
                )
            table[padding_idx] = 0
        self.embedding_table = Parameter(table)

    def construct(self, ids: Tensor) -> Tensor:
        if as_tensor(ids, "Embedding")._data.dtype.name not in ("int32", "int64"):
            raise wrong_type(
                f"Embedding takes ids as Int32 or Int64, but got {ids.dtype}. "
                "Convert them: ids.astype(int32).",
                ids.dtype,
            )
        return cast(self, embedding_op(self.embedding_table, ids))

    def extend_repr(self) -> str:
        shown = "vocab_size embedding_size use_one_hot embedding_table dtype padding_idx"
        return ", ".join(f"{name}={getattr(self, name)}" for name in shown.split())
