"""Convolution: small filters that slide over an image."""

from __future__ import annotations

from typing import Any

from mslab._base import checks
from mslab._base.exports import internal
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.define import primitive
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.linear import bias_add
from mslab.ops.nn.sliding import Sliding, as_row, from_row, one_row, sliding
from mslab.tensor import Tensor


@internal
def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, how: Sliding, groups: int) -> Tensor:
    """Slide each filter of `weight`, (outputs, inputs / groups, height, width), over `x`."""
    _check(x, weight, how, groups)
    expect.channels(how.who, x, weight.shape[1] * groups, "in_channels", RuntimeError)
    output = kernel_ops.conv2d(x, weight, window=how.over(x.shape[2:]), groups=groups)
    return output if bias is None else bias_add(output, bias)


@internal
def convolve_transposed(
    x: Tensor, weight: Tensor, how: Sliding, groups: int, size: tuple[int, ...] | None = None
) -> Tensor:
    """A transposed convolution: each input pixel paints a filter onto an image of `size`."""
    _check(x, weight, how, groups)
    expect.channels(how.who, x, weight.shape[0], "in_channels", RuntimeError)
    size = size or tuple(_transposed_size(how, axis, x.shape[2 + axis]) for axis in (0, 1))
    window = how.over(size)
    if window.output_size(size) != x.shape[2:]:
        raise ValueError(
            f"{how.who} cannot make {size} from {x.shape[2:]}: a convolution with these settings "
            f"turns {size} into {window.output_size(size)}."
        )
    return kernel_ops.conv2d_input_grad(x, weight, window=window, groups=groups, size=size)


def _transposed_size(how: Sliding, axis: int, length: int) -> int:
    stride = how.window.stride[axis]
    overhang = how.dilated_size[axis] - stride - sum(how.window.padding[2 * axis : 2 * axis + 2])
    return length * stride + {"same": 0, "valid": max(overhang, 0), "pad": overhang}[how.pad_mode]


def _check(x: Tensor, weight: Tensor, how: Sliding, groups: int) -> None:
    expect.layout(how.who, expect.floats(how.who, x, wide=False), expect.IMAGES)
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


def _settings(who: str, weight: Tensor, out_channel: int, mode: int, data_format: str) -> None:
    expect.channels_first(who, data_format)
    if mode != 1:
        raise ValueError(f"{who} has only mode=1, but got mode={mode}.")
    if as_tensor(weight, who).shape[:1] != (out_channel,):
        raise ValueError(f"{who} has out_channel={out_channel}, but the weight is {weight.shape}.")


def _last_two(setting: Any) -> Any:
    """A primitive may also be given a setting for all four axes."""
    four = isinstance(setting, tuple | list) and len(setting) == 4 and tuple(setting[:2]) == (1, 1)
    return setting[2:] if four else setting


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
    how = sliding("Conv2D", kernel_size, _last_two(stride), pad_mode, pad, _last_two(dilation))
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
    how = sliding(who, kernel_size, _last_two(stride), pad_mode, pad, _last_two(dilation))
    shape = checks.plain_ints(f"{who}.input_size", input_size, length=4)
    output = convolve_transposed(
        dout, weight, how, checks.plain_int(f"{who}.group", group), shape[2:]
    )
    if output.shape != shape:
        raise ValueError(f"{who} makes {output.shape} from these inputs, not {shape}.")
    return output


Conv2D = primitive(_conv2d, "Conv2D")
Conv2DTranspose = primitive(_conv2d_transpose, "Conv2DTranspose")
