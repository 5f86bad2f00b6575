"""Convolution layers."""

from __future__ import annotations

from typing import Any

from mslab._base import checks
from mslab.dtype import Type, float32
from mslab.nn.calling import cast
from mslab.nn.cell import Cell
from mslab.nn.layers.basic import weight_and_bias
from mslab.ops import expect
from mslab.ops.array.joining import pad
from mslab.ops.nn.convolution import (
    checked_output_padding,
    convolve,
    convolve_transposed,
    convolve_volumes_transposed,
)
from mslab.ops.nn.linear import bias_add
from mslab.ops.nn.sliding import as_row, from_row, one_row, sliding
from mslab.tensor import Tensor


class _Conv(Cell):
    _mslab_axes = 2  # that the filters slide along
    _mslab_transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCHW",
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        who, axes = self.cls_name, self._mslab_axes
        if isinstance(padding, tuple | list) and len(padding) != 2 * axes:
            sides = ", ".join(("front", "back", "top", "bottom", "left", "right")[-2 * axes :])
            raise ValueError(f"{who}'s padding is one int or ({sides}), but got {padding}.")
        self._mslab_sliding = sliding(
            who, kernel_size, stride, pad_mode, padding, dilation, axes=axes
        )
        self.kernel_size, self.stride, _, self.dilation = self._mslab_sliding.window
        self.pad_mode, self.padding = pad_mode, padding
        self.in_channels = checks.plain_int(f"{who}.in_channels", in_channels)
        self.out_channels = checks.plain_int(f"{who}.out_channels", out_channels)
        self.group = checks.plain_int(f"{who}.group", group)
        self.has_bias = checks.flag(f"{who}.has_bias", has_bias)
        self.data_format = expect.channels_first(who, data_format, axes)
        if in_channels % group or out_channels % group:
            raise ValueError(
                f"{who}'s group={group} must divide both in_channels={in_channels} and "
                f"out_channels={out_channels}."
            )
        first, second = (in_channels, out_channels)[:: 1 if self._mslab_transposed else -1]
        shape = (first, second // group, *self.kernel_size)
        self.weight_init, self.bias_init = weight_init, bias_init
        self.weight, self.bias = weight_and_bias(
            shape, out_channels * has_bias, weight_init, bias_init, dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        weight, bias = cast(self, self.weight), cast(self, self.bias)
        return convolve(x, weight, bias, self._mslab_sliding, self.group)

    def extend_repr(self) -> str:
        shown = "kernel_size stride pad_mode padding dilation group has_bias weight_init bias_init"
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in shown.split())
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"{settings}, format={self.data_format}"
        )


class Conv2d(_Conv):
    """Filters that slide over images of shape (batch, in_channels, height, width).

    Args:
        out_channels: the number of filters. Each gives one channel of the output.
        kernel_size: a filter's size. This, `stride` and `dilation` are an int or (rows, columns).
        stride: how far the filters move at each step.
        pad_mode: 'same' adds zeros so that the output has ceil(size / stride) rows and columns,
            'valid' adds none, and 'pad' adds `padding`: an int or (top, bottom, left, right).
        dilation: the distance between the pixels that a filter looks at.
        group: split the channels into this many groups, each with filters of its own.
        weight_init, bias_init: see `initializer`. By default uniform within 1 / sqrt(fan_in).

    Each output is the sum of a window times a filter. The output is (batch, out_channels, rows,
    columns), where 'valid' gives `rows = (height - kernel_size) // stride + 1`.

    >>> conv = nn.Conv2d(1, 6, 5, pad_mode="valid")
    >>> conv(ops.zeros((8, 1, 32, 32))).shape, conv.weight.shape
    ((8, 6, 28, 28), (6, 1, 5, 5))
    """


class Conv2dTranspose(_Conv):
    """A transposed convolution, which makes images `stride` times larger. See `Conv2d`.

    `output_padding` adds rows and columns of zeros at the bottom and the right.
    """

    _mslab_transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Type = float32,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, pad_mode, padding, dilation, group,
            has_bias, weight_init, bias_init, dtype=dtype,
        )  # fmt: skip
        self.output_padding = checked_output_padding(self._mslab_sliding, output_padding)

    def construct(self, x: Tensor) -> Tensor:
        x = convolve_transposed(x, cast(self, self.weight), self._mslab_sliding, self.group)
        x = bias_add(x, cast(self, self.bias)) if self.has_bias else x
        rows, columns = self.output_padding
        return pad(x, (0, columns, 0, rows)) if rows or columns else x


class _Conv1d(_Conv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        pad_mode: str = "same",
        padding: int = 0,
        dilation: int = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Type = float32,
    ) -> None:
        who = self.cls_name
        if isinstance(weight_init, Tensor):
            weight_init = as_row(f"{who}.weight_init", weight_init)
        super().__init__(
            in_channels, out_channels, one_row(who, "kernel_size", kernel_size),
            one_row(who, "stride", stride), pad_mode, (0, 0, padding, padding),
            one_row(who, "dilation", dilation), group, has_bias, weight_init, bias_init,
            dtype=dtype,
        )  # fmt: skip

    def construct(self, x: Tensor) -> Tensor:
        return from_row(super().construct(as_row(self.cls_name, x)))


class Conv1d(_Conv1d):
    """Filters that slide along (batch, in_channels, length). The settings are `Conv2d`'s.

    It gives (batch, out_channels, new length). A filter of two ones adds up neighbours:

    >>> layer = nn.Conv1d(1, 1, 2, pad_mode="valid", weight_init="ones")
    >>> print(layer(Tensor([[[1.0, 2.0, 3.0, 4.0]]])))
    [[[3. 5. 7.]]]
    """


class Conv1dTranspose(_Conv1d):
    """A transposed `Conv1d`, which makes its input `stride` times longer."""

    _mslab_transposed = True

    def construct(self, x: Tensor) -> Tensor:
        x = as_row(self.cls_name, x)
        x = convolve_transposed(x, cast(self, self.weight), self._mslab_sliding, self.group)
        return from_row(bias_add(x, cast(self, self.bias)) if self.has_bias else x)


class Conv3d(_Conv):
    """Filters that slide through (batch, in_channels, depth, height, width), such as a video.

    The settings are `Conv2d`'s, with the depth first: `padding` is an int or (front, back, top,
    bottom, left, right).

    >>> nn.Conv3d(1, 6, 3, stride=(1, 2, 2))(ops.zeros((8, 1, 4, 32, 32))).shape
    (8, 6, 4, 16, 16)
    """

    _mslab_axes = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCDHW",
        dtype: Type = float32,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, pad_mode, padding, dilation, group,
            has_bias, weight_init, bias_init, data_format, dtype,
        )  # fmt: skip


class Conv3dTranspose(_Conv):
    """A transposed `Conv3d`, which makes volumes `stride` times larger.

    `output_padding` lengthens each axis at its end, by what the padding had cut off there.
    """

    _mslab_axes, _mslab_transposed = 3, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        output_padding: Any = 0,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCDHW",
        dtype: Type = float32,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, pad_mode, padding, dilation, group,
            has_bias, weight_init, bias_init, data_format, dtype,
        )  # fmt: skip
        self.output_padding = checked_output_padding(self._mslab_sliding, output_padding)

    def construct(self, x: Tensor) -> Tensor:
        weight, how = cast(self, self.weight), self._mslab_sliding
        x = convolve_volumes_transposed(x, weight, how, self.group, self.output_padding)
        return bias_add(x, cast(self, self.bias)) if self.has_bias else x
