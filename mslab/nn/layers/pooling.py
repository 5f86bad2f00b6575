"""Pooling layers."""

from __future__ import annotations

from typing import Any

from mslab._base import checks
from mslab.nested import map_leaves
from mslab.nn.cell import Cell
from mslab.nn.layers.define import layer
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.nn import resizing
from mslab.ops.nn.pooling import avg_pool, max_pool
from mslab.ops.nn.sliding import as_row, from_row, one_row, sliding
from mslab.tensor import Tensor


class _Pool(Cell):
    _mslab_axes = 2  # that the window slides along

    def __init__(
        self,
        kernel_size: Any,
        stride: Any,
        pad_mode: str,
        padding: Any,
        dilation: Any,
        ceil_mode: bool,
        data_format: str,
    ) -> None:
        super().__init__()
        who, axes = self.cls_name, max(self._mslab_axes, 2)
        expect.channels_first(who, data_format, axes)
        if self._mslab_axes == 1:
            kernel_size = one_row(who, "kernel_size", kernel_size)
            stride, dilation = one_row(who, "stride", stride), one_row(who, "dilation", dilation)
            padding = one_row(who, "padding", padding, rows=0)
        self._mslab_sliding = sliding(
            who, kernel_size, stride, pad_mode, padding, dilation, ceil_mode, axes
        )
        self.kernel_size, self.stride, self.pad_mode = kernel_size, stride, pad_mode.upper()

    def _mslab_pool(self, images: Tensor) -> Any:
        raise NotImplementedError

    def construct(self, x: Tensor) -> Any:
        if as_tensor(x, self.cls_name).ndim == self._mslab_axes + 1:  # no batch axis
            batch = _Pool.construct(self, x.reshape((1, *x.shape)))
            return map_leaves(lambda each: each.reshape(each.shape[1:]), batch)
        if self._mslab_axes == 1:
            return map_leaves(from_row, self._mslab_pool(as_row(self.cls_name, x)))
        return self._mslab_pool(x)

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, dilation, ceil_mode, data_format)
        self.return_indices = return_indices
        if self.pad_mode != "PAD" and (dilation != 1 or return_indices or ceil_mode):
            raise ValueError(
                f"{self.cls_name} takes dilation, return_indices and ceil_mode only with "
                "pad_mode='pad'."
            )

    def _mslab_pool(self, images: Tensor) -> Any:
        return max_pool(images, self._mslab_sliding, self.return_indices)


class MaxPool2d(_MaxPool):
    """The largest value in each window of (batch, channels, height, width).

    Args:
        stride: how far the window moves. To halve an image write `MaxPool2d(2, 2)`.
        pad_mode: 'valid', 'same' or 'pad', as in `Conv2d`. The settings after it need 'pad'.
        return_indices: also give each largest value's index in the flattened image.
        ceil_mode: keep a last window that sticks out over the edge.

    The channels stay, and 'valid' gives `(height - kernel_size) // stride + 1` rows.

    >>> print(nn.MaxPool2d(2, 2)(Tensor([[[[1.0, 2.0, 0.0, 0.0], [3.0, 4.0, 9.0, 0.0]]]])))
    [[[[4. 9.]]]]
    """


class MaxPool1d(_MaxPool):
    """The largest value in each window of (batch, channels, length). See `MaxPool2d`."""

    _mslab_axes = 1


class MaxPool3d(_MaxPool):
    """The largest value in each window of (batch, channels, depth, height, width)."""

    _mslab_axes = 3

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode, "NCDHW"
        )


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, 1, ceil_mode, data_format)
        if divisor_override is not None:
            checks.plain_int(f"{self.cls_name}.divisor_override", divisor_override)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def _mslab_pool(self, images: Tensor) -> Tensor:
        return avg_pool(images, self._mslab_sliding, self.count_include_pad, self.divisor_override)


class AvgPool2d(_AvgPool):
    """The mean of each window of (batch, channels, height, width). See `MaxPool2d`.

    Args:
        count_include_pad: count the zeros of `padding`. Those that 'same' adds never count.
        divisor_override: divide each window's sum by this, not by its count.

    >>> print(nn.AvgPool2d(2, 2)(Tensor([[[[1.0, 2.0, 0.0, 0.0], [3.0, 4.0, 6.0, 0.0]]]])))
    [[[[2.5 1.5]]]]
    """


class AvgPool1d(_AvgPool):
    """The mean of each window of (batch, channels, length). See `AvgPool2d`."""

    _mslab_axes = 1


class AvgPool3d(_AvgPool):
    """The mean of each window of (batch, channels, depth, height, width). See `AvgPool2d`."""

    _mslab_axes = 3

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(
            kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad, divisor_override,
            "NCDHW",
        )  # fmt: skip


AdaptiveAvgPool1d = layer("AdaptiveAvgPool1d", resizing.adaptive_avg_pool1d)
AdaptiveAvgPool2d = layer("AdaptiveAvgPool2d", resizing.adaptive_avg_pool2d)
AdaptiveAvgPool3d = layer("AdaptiveAvgPool3d", resizing.adaptive_avg_pool3d)
AdaptiveMaxPool1d = layer("AdaptiveMaxPool1d", resizing.adaptive_max_pool1d)
AdaptiveMaxPool2d = layer("AdaptiveMaxPool2d", resizing.adaptive_max_pool2d)
AdaptiveMaxPool3d = layer("AdaptiveMaxPool3d", resizing.adaptive_max_pool3d)
