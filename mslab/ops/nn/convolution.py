"""Convolution: small filters that slide over an image."""

from __future__ import annotations

from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.kernels.window import destinations, sources
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.array.indexing import gather
from mslab.ops.array.joining import pad
from mslab.ops.define import primitive
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.linear import bias_add
from mslab.ops.nn.sliding import (
    Sliding,
    as_row,
    depth_and_plane,
    from_row,
    one_row,
    sliding,
    spatial,
)
from mslab.tensor import Tensor


@internal
def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, how: Sliding, groups: int) -> Tensor:
    """Slide each filter of `weight`, (outputs, inputs / groups, height, width), over `x`."""
    _check(x, weight, how, groups)
    expect.channels(how.who, x, weight.shape[1] * groups, "in_channels", RuntimeError)
    window = how.over(x.shape[2:])
    if x.ndim == 4:
        output = kernel_ops.conv2d(x, weight, window=window, groups=groups)
    else:
        depth, plane = depth_and_plane(window)
        seen = sources(depth, (x.shape[2], 1))
        filters = weight.reshape((len(weight), -1, *plane.kernel))
        images = kernel_ops.conv2d(_as_images(x, seen), filters, window=plane, groups=groups)
        output = _as_volumes(images, len(seen))
    return output if bias is None else bias_add(output, bias)


@internal
def convolve_transposed(
    x: Tensor, weight: Tensor, how: Sliding, groups: int, size: tuple[int, ...] | None = None
) -> Tensor:
    """A transposed convolution: each input pixel paints a filter onto an image of `size`."""
    _check(x, weight, how, groups)
    expect.channels(how.who, x, weight.shape[0], "in_channels", RuntimeError)
    size = size or tuple(_transposed_size(how, *each) for each in enumerate(x.shape[2:]))
    window = how.over(size)
    if window.output_size(size) != x.shape[2:]:
        raise ValueError(
            f"{how.who} cannot make {size} from {x.shape[2:]}: a convolution with these settings "
            f"turns {size} into {window.output_size(size)}."
        )
    return kernel_ops.conv2d_input_grad(x, weight, window=window, groups=groups, size=size)


@internal
def convolve_volumes_transposed(
    x: Tensor, weight: Tensor, how: Sliding, groups: int, output_padding: Any
) -> Tensor:
    """The same in 3-D, where `output_padding` gives back some of what the padding cuts off."""
    _check(x, weight, how, groups)
    expect.channels(how.who, x, weight.shape[0], "in_channels", RuntimeError)
    extra = checked_output_padding(how, output_padding)
    size = tuple(_transposed_size(how, axis, x.shape[2 + axis]) + extra[axis] for axis in range(3))
    for axis, (more, stride) in enumerate(zip(extra, how.window.stride, strict=True)):
        if more >= stride:  # room for further windows, which paint nothing
            x = pad(x, (0, 0) * (2 - axis) + (0, more // stride))
    depth, plane = depth_and_plane(how.over(size))
    painters = destinations(depth, (size[0], 1))
    filters = weight.swapaxes(1, 2).reshape((-1, weight.shape[1], *plane.kernel))
    flat = how._replace(window=plane, pad_mode="pad")
    images = convolve_transposed(_as_images(x, painters), filters, flat, groups, size[1:])
    return _as_volumes(images, size[0])


@internal
def checked_output_padding(how: Sliding, output_padding: Any) -> Any:
    stride, dilation = how.window.stride, how.window.dilation
    extra = checks.plain_ints(f"{how.who}.output_padding", output_padding, len(stride), low=0)
    limits = map(max, stride, dilation) if how.pad_mode == "pad" else [1] * len(stride)
    if any(size >= limit for size, limit in zip(extra, limits, strict=True)):
        raise ValueError(
            f"output_padding={output_padding} needs pad_mode='pad', and a greater stride or "
            "dilation."
        )
    return extra


def _as_images(x: Tensor, planes: np.ndarray) -> Tensor:
    """An image for each row of `planes`, with the volume's planes of those numbers as channels.

    So a 3-D convolution becomes a 2-D one. The number -1 stands for a plane of zeros.
    """
    _, channels, depth, height, width = x.shape
    if planes.min() < 0:
        x, planes = pad(x, (0, 0, 0, 0, 0, 1)), np.where(planes < 0, depth, planes)
    seen = gather(x, Tensor(planes), 2).swapaxes(1, 2)
    return seen.reshape((-1, channels * planes.shape[1], height, width))


def _as_volumes(images: Tensor, depth: int) -> Tensor:
    return images.reshape((-1, depth, *images.shape[1:])).swapaxes(1, 2)


def _transposed_size(how: Sliding, axis: int, length: int) -> int:
    stride = how.window.stride[axis]
    overhang = how.dilated_size[axis] - stride - sum(how.window.padding[2 * axis : 2 * axis + 2])
    return length * stride + {"same": 0, "valid": max(overhang, 0), "pad": overhang}[how.pad_mode]


def _check(x: Tensor, weight: Tensor, how: Sliding, groups: int) -> None:
    expect.layout(how.who, expect.floats(how.who, x, wide=False), how.layout)
    expect.like_weight(how.who, x, weight)
    shape = weight.shape
    if shape[2:] != how.window.kernel or shape[0] % groups or 0 in shape:
        raise ValueError(
            f"{how.who} needs filters of size {how.window.kernel} that form {groups} equal "
            f"groups, but the weight has shape {shape}."
        )


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve images with filters (outputs, inputs / groups, height, width). See `nn.Conv2d`.

    Each output is the sum of a window times a filter. With the defaults, images (N, inputs, H, W)
    and k by k filters give (N, outputs, H - k + 1, W - k + 1).

    >>> edge = Tensor([[[[-1.0, 1.0]]]])
    >>> print(ops.conv2d(Tensor([[[[0.0, 0.0, 5.0, 5.0]]]]), edge))
    [[[[0. 5. 0.]]]]
    """
    filters = ("outputs", "inputs", "height", "width")
    expect.layout("conv2d.weight", as_tensor(weight, "conv2d"), filters)
    how = sliding("conv2d", weight.shape[2:], stride, pad_mode, padding, dilation)
    return convolve(input, weight, bias, how, checks.plain_int("conv2d.groups", groups))


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve (batch, channels, length) with filters (outputs, inputs / groups, length)."""
    who = "conv1d"
    stride, dilation = one_row(who, "stride", stride), one_row(who, "dilation", dilation)
    x, weight = as_row(who, input), as_row("conv1d.weight", weight)
    padding = one_row(who, "padding", padding, rows=0)
    how = sliding(who, weight.shape[2:], stride, pad_mode, padding, dilation)
    return from_row(convolve(x, weight, bias, how, checks.plain_int(f"{who}.groups", groups)))


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve volumes with filters (outputs, inputs / groups, depth, height, width)."""
    how = sliding("conv3d", _kernel("conv3d", weight), stride, pad_mode, padding, dilation, axes=3)
    return convolve(input, weight, bias, how, checks.plain_int("conv3d.groups", groups))


def conv3d_transpose(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    output_padding: Any = 0,
) -> Tensor:
    """A transposed `conv3d`, with filters (inputs, outputs / group, depth, height, width)."""
    who = "conv3d_transpose"
    how = sliding(who, _kernel(who, weight), stride, pad_mode, padding, dilation, axes=3)
    groups = checks.plain_int(f"{who}.group", group)
    return convolve_volumes_transposed(inputs, weight, how, groups, output_padding)


def _kernel(who: str, weight: Tensor) -> tuple[int, ...]:
    expect.layout(f"{who}.weight", as_tensor(weight, who), ("filters", *expect.VOLUMES[1:]))
    return weight.shape[2:]


def _settings(
    who: str, weight: Tensor, out_channel: int, mode: int, data_format: str, axes: int = 2
) -> None:
    expect.channels_first(who, data_format, axes)
    if mode != 1:
        raise ValueError(f"{who} has only mode=1, but got mode={mode}.")
    if as_tensor(weight, who).shape[:1] != (out_channel,):
        raise ValueError(f"{who} has out_channel={out_channel}, but the weight is {weight.shape}.")


def _conv2d(
    x: Tensor,
    weight: Tensor,
    *,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """Convolution, called with the images and the weight. See `nn.Conv2d`."""
    _settings("Conv2D", weight, out_channel, mode, data_format)
    how = sliding("Conv2D", kernel_size, spatial(stride), pad_mode, pad, spatial(dilation))
    return convolve(x, weight, None, how, checks.plain_int("Conv2D.group", group))


def _conv2d_transpose(
    dout: Tensor,
    weight: Tensor,
    input_size: tuple[int, ...],
    *,
    out_channel: int,
    kernel_size: Any,
    pad_mode: str = "valid",
    pad: Any = 0,
    pad_list: Any = None,
    mode: int = 1,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """A transposed convolution, called with the images, the weight and the result's shape."""
    who = "Conv2DTranspose"
    _settings(who, weight, out_channel, mode, data_format)
    if pad_list is not None:
        pad_mode, pad = "pad", pad_list
    how = sliding(who, kernel_size, spatial(stride), pad_mode, pad, spatial(dilation))
    shape = checks.plain_ints(f"{who}.input_size", input_size, length=4)
    output = convolve_transposed(
        dout, weight, how, checks.plain_int(f"{who}.group", group), shape[2:]
    )
    if output.shape != shape:
        raise ValueError(f"{who} makes {output.shape} from these inputs, not {shape}.")
    return output


def _conv3d(
    x: Tensor,
    weight: Tensor,
    *,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCDHW",
) -> Tensor:
    """Convolution, called with the volumes and the weight. See `nn.Conv3d`."""
    who = "Conv3D"
    _settings(who, weight, out_channel, mode, data_format, axes=3)
    how = sliding(who, kernel_size, spatial(stride), pad_mode, pad, spatial(dilation), axes=3)
    return convolve(x, weight, None, how, checks.plain_int(f"{who}.group", group))


def _conv3d_transpose(
    dout: Tensor,
    weight: Tensor,
    *,
    in_channel: int,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    output_padding: Any = 0,
    data_format: str = "NCDHW",
) -> Tensor:
    """A transposed convolution, called with the volumes and the weight. See `nn.Conv3d`."""
    who, groups = "Conv3DTranspose", checks.plain_int("Conv3DTranspose.group", group)
    if as_tensor(weight, who).shape[:2] != (in_channel, out_channel // groups):
        raise ValueError(
            f"{who} has in_channel={in_channel}, out_channel={out_channel} and group={group}, but "
            f"the weight is {weight.shape}."
        )
    _settings(who, weight, in_channel, mode, data_format, axes=3)
    how = sliding(who, kernel_size, spatial(stride), pad_mode, pad, spatial(dilation), axes=3)
    return convolve_volumes_transposed(dout, weight, how, groups, output_padding)


Conv3D = primitive(_conv3d, "Conv3D")
Conv3DTranspose = primitive(_conv3d_transpose, "Conv3DTranspose")
Conv2D = primitive(_conv2d, "Conv2D")
Conv2DTranspose = primitive(_conv2d_transpose, "Conv2DTranspose")
