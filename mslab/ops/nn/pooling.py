"""Pooling: one number, the largest or the mean, for each window of each channel."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dispatch import Op
from mslab.kernels.window import Pair, Window
from mslab.ops import expect
from mslab.ops.define import primitive
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.sliding import (
    Sliding,
    as_row,
    depth_and_plane,
    from_row,
    in_two_passes,
    one_row,
    sliding,
    spatial,
)
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor


def _flat_positions(argmax: np.ndarray, *, window: Window, size: Pair) -> np.ndarray:
    """From a position in each window to one in the flattened image."""
    down, across = np.divmod(argmax.astype(np.int64), window.kernel[1])
    rows, columns = np.indices(argmax.shape[2:])
    rows = rows * window.stride[0] + down * window.dilation[0] - window.padding[0]
    columns = columns * window.stride[1] + across * window.dilation[1] - window.padding[2]
    return rows * size[1] + columns


_positions = Op("MaxPoolIndices", _flat_positions)


def _window(x: Tensor, how: Sliding, error: type[Exception] = ValueError) -> Window:
    expect.layout(how.who, expect.floats(how.who, x), how.layout)
    padding = how.window.padding
    if any(each >= how.dilated_size[side // 2] for side, each in enumerate(padding)):
        raise ValueError(
            f"{how.who}'s padding {padding} leaves windows of size {how.dilated_size} with nothing "
            "but padding in them. Pad by half the kernel_size at most."
        )
    return how.over(x.shape[2:], error)


def _parts(how: Sliding) -> list[Sliding]:
    """A 3-D pooling as two 2-D ones: a largest value or a sum can be found an axis at a time."""
    return [how._replace(window=window) for window in depth_and_plane(how.window)]


@internal
def max_pool(x: Tensor, how: Sliding, return_indices: bool = False) -> Any:
    """Each window's largest value, and if asked for, its index in the flattened image."""
    window = _window(x, how)
    if x.ndim == 5:
        down, across = _parts(how)
        return in_two_passes(
            x,
            lambda planes: max_pool(planes, across, return_indices),
            lambda columns: max_pool(columns, down, return_indices),
        )
    output, argmax = kernel_ops.max_pool(x, window=window)
    if return_indices:
        return output, _positions(argmax, window=window, size=x.shape[2:])
    return output


@internal
def tile_means(x: Tensor, kernel: Pair) -> Tensor:
    """The means of windows that cover the images exactly, with neither gaps nor overlaps."""
    if math.prod(kernel) <= 1024:
        return kernel_ops.sum_pool(x, window=Window(kernel, kernel), scale=1 / math.prod(kernel))
    # Sliding visits a window's pixels one by one, which for so many is slow and loses digits.
    rows, columns = x.shape[2] // kernel[0], x.shape[3] // kernel[1]
    return x.reshape((*x.shape[:2], rows, kernel[0], columns, kernel[1])).mean((3, 5))


@internal
@in_float32
def avg_pool(x: Tensor, how: Sliding, count_padding: bool = True, divisor: Any = None) -> Tensor:
    """Each window's mean. Padding that the layer added by itself counts only in 3-D."""
    window = _window(x, how, RuntimeError)
    if x.ndim == 5:
        if how.pad_mode == "same":
            how = how._replace(window=window, pad_mode="pad")
        down, across = _parts(how)
        return in_two_passes(
            x,
            lambda planes: avg_pool(planes, across, count_padding, divisor),
            lambda columns: avg_pool(columns, down, count_padding, divisor and 1),
        )
    if not divisor and window.kernel == x.shape[2:] and not any(window.padding):
        return tile_means(x, window.kernel)
    counted = how.window if count_padding else Window(window.kernel)
    if divisor or window.padding == counted.padding:
        divisor = checks.plain_int(
            f"{how.who}.divisor_override", divisor or math.prod(window.kernel)
        )
        return kernel_ops.sum_pool(x, window=window, scale=1 / divisor)
    # Windows at the edge hold fewer values: pool an image of ones to count them.
    ones = Tensor(np.ones((1, 1, *counted.padded_size(x.shape[2:]))), x.dtype)
    rest: Any = tuple(a - b for a, b in zip(window.padding, counted.padding, strict=True))
    counts = kernel_ops.sum_pool(ones, window=window._replace(padding=rest), scale=1.0)
    return kernel_ops.sum_pool(x, window=window, scale=1.0) / counts


def max_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    """Each window's largest value. Unlike `nn.MaxPool2d`'s, the stride defaults to the kernel.

    So with a kernel of k, (N, C, H, W) gives (N, C, H // k, W // k).

    >>> print(ops.max_pool2d(Tensor([[[[1.0, 2.0, 0.0, 0.0], [3.0, 4.0, 9.0, 0.0]]]]), 2))
    [[[[4. 9.]]]]
    """
    stride = kernel_size if stride is None else stride
    how = sliding("max_pool2d", kernel_size, stride, "pad", padding, dilation, ceil_mode)
    return max_pool(x, how, return_indices)


def avg_pool2d(
    input_x: Tensor,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    """Each window's mean, over (batch, channels, height, width)."""
    how = sliding("avg_pool2d", kernel_size, stride, "pad", padding, 1, ceil_mode)
    return avg_pool(input_x, how, count_include_pad, divisor_override)


def avg_pool1d(
    input_x: Tensor,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Each window's mean, over (batch, channels, length)."""
    who = "avg_pool1d"
    kernel_size, stride = one_row(who, "kernel_size", kernel_size), one_row(who, "stride", stride)
    padding = one_row(who, "padding", padding, rows=0)
    how = sliding(who, kernel_size, stride, "pad", padding, 1, ceil_mode)
    return from_row(avg_pool(as_row(who, input_x), how, count_include_pad))


def max_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` for (batch, channels, depth, height, width)."""
    stride = kernel_size if stride is None else stride
    how = sliding("max_pool3d", kernel_size, stride, "pad", padding, dilation, ceil_mode, axes=3)
    return max_pool(x, how, return_indices)


def avg_pool3d(
    input_x: Tensor,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    """Each window's mean, over (batch, channels, depth, height, width)."""
    how = sliding("avg_pool3d", kernel_size, stride, "pad", padding, 1, ceil_mode, axes=3)
    return avg_pool(input_x, how, count_include_pad, divisor_override)


def _max_pool3d(
    x: Tensor,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "VALID",
    pad_list: Any = 0,
    ceil_mode: bool | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    """Each window's largest value, in volumes."""
    expect.channels_first("MaxPool3D", data_format, axes=3)
    settings = spatial(kernel_size), spatial(strides), pad_mode, pad_list, 1, bool(ceil_mode)
    return max_pool(x, sliding("MaxPool3D", *settings, axes=3))


def _avg_pool3d(
    x: Tensor,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    data_format: str = "NCDHW",
) -> Tensor:
    """Each window's mean, in volumes."""
    expect.channels_first("AvgPool3D", data_format, axes=3)
    settings = spatial(kernel_size), spatial(strides), pad_mode, pad, 1, ceil_mode
    return avg_pool(x, sliding("AvgPool3D", *settings, axes=3), count_include_pad, divisor_override)


def _pool_primitive(who: str, pool: Any, default: str, about: str) -> Any:
    def run(
        x: Tensor,
        *,
        kernel_size: Any = 1,
        strides: Any = 1,
        pad_mode: str = default,
        data_format: str = "NCHW",
    ) -> Tensor:
        expect.channels_first(who, data_format)
        pad_mode = checks.choice(f"{who}.pad_mode", pad_mode, ("same", "valid"))
        return pool(x, sliding(who, kernel_size, strides, pad_mode))

    run.__doc__ = about
    return primitive(run, who)


MaxPool = _pool_primitive("MaxPool", max_pool, "valid", "Each window's largest value.")
AvgPool = _pool_primitive("AvgPool", avg_pool, "VALID", "Each window's mean, padding left out.")
MaxPool3D = primitive(_max_pool3d, "MaxPool3D")
AvgPool3D = primitive(_avg_pool3d, "AvgPool3D")
