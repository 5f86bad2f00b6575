"""Layers that pad, resize or rearrange their input, and learn nothing."""

from __future__ import annotations

from typing import Any

from mslab import ops
from mslab._base import checks
from mslab.dtype import Type, float32
from mslab.nn.cell import Cell
from mslab.nn.layers.define import layer
from mslab.ops import expect
from mslab.ops.arguments import as_axis, as_tensor
from mslab.ops.nn.sliding import sliding
from mslab.tensor import Tensor


def _pad(x: Tensor, paddings: tuple, mode: str = "CONSTANT") -> Tensor:
    """Add (before, after) to each axis: zeros, or a mirror image ('REFLECT' or 'SYMMETRIC')."""
    if checks.choice("Pad.mode", mode, ("constant", "reflect", "symmetric")) == "constant":
        return ops.Pad(paddings)(x)
    return ops.MirrorPad(mode)(x, Tensor(paddings))


def _padding_layer(name: str, axes: int, mode: str, filling: str) -> Any:
    def sides(padding: Any) -> tuple[int, ...]:
        return (padding,) * 2 * axes if isinstance(padding, int) else padding

    def pad(x: Tensor, padding: Any) -> Tensor:
        return ops.pad(x, sides(padding), mode)

    def pad_with(x: Tensor, padding: Any, value: float) -> Tensor:
        return ops.pad(x, sides(padding), mode, value)

    function: Any = pad_with if name.startswith("Constant") else pad
    order = ", ".join(("left, right", "top, bottom", "front, back")[:axes])
    function.__doc__ = f"Pad with {filling}. `padding` is one int or ({order})."
    return layer(name, function)


def _unflatten(x: Tensor, axis: int, unflattened_size: tuple[int, ...]) -> Tensor:
    """Split one axis into several, of `unflattened_size`: the reverse of Flatten."""
    axis = as_axis(axis, as_tensor(x, "Unflatten").ndim)
    return x.reshape((*x.shape[:axis], *unflattened_size, *x.shape[axis + 1 :]))


def _one_hot(
    indices: Tensor,
    axis: int = -1,
    depth: int = 1,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: Type = float32,
) -> Tensor:
    """Turn each index into `depth` values: `on_value` at that index, `off_value` elsewhere."""
    return ops.one_hot(indices, depth, Tensor(on_value, dtype), Tensor(off_value, dtype), axis)


def _central_crop(image: Tensor, central_fraction: float) -> Tensor:
    """Keep the middle of (C, H, W) or (N, C, H, W): at least this fraction of either side."""
    checks.plain_float("CentralCrop.central_fraction", central_fraction, "(0, 1]")
    if as_tensor(image, "CentralCrop").ndim != 3:
        expect.layout("CentralCrop", image, expect.IMAGES)
    height, width = image.shape[-2:]
    top, left = (int((side - side * central_fraction) / 2) for side in (height, width))
    return image[..., top : height - top, left : width - left]


def _unfold(x: Tensor, ksizes: Any, strides: Any, rates: Any, padding: str = "valid") -> Tensor:
    """Lay each window out along the channels, pixel after pixel.

    `ksizes`, `strides` and `rates` (the dilation) are each (1, rows, columns, 1).
    """
    for name, value in {"ksizes": ksizes, "strides": strides, "rates": rates}.items():
        if not isinstance(value, tuple | list) or len(value) != 4 or tuple(value[::3]) != (1, 1):
            raise ValueError(f"Unfold.{name} must be (1, rows, columns, 1), but got {value!r}.")
    mode = checks.choice("Unfold.padding", padding, ("valid", "same"))
    expect.layout("Unfold", as_tensor(x, "Unfold"), expect.IMAGES)
    window = sliding("Unfold", ksizes[1:3], strides[1:3], mode, 0, rates[1:3]).over(x.shape[2:])
    rows, columns = (
        [slice(i * gap, i * gap + count * step, step) for i in range(k)]
        for k, gap, count, step in zip(
            window.kernel,
            window.dilation,
            window.output_size(x.shape[2:]),
            window.stride,
            strict=True,
        )
    )
    padded = ops.pad(x, (*window.padding[2:], *window.padding[:2]))
    return ops.concat([padded[..., row, column] for row in rows for column in columns], 1)


Pad = layer("Pad", _pad)
ZeroPad2d = _padding_layer("ZeroPad2d", 2, "constant", "zeros")
ConstantPad1d = _padding_layer("ConstantPad1d", 1, "constant", "`value`")
ConstantPad2d = _padding_layer("ConstantPad2d", 2, "constant", "`value`")
ConstantPad3d = _padding_layer("ConstantPad3d", 3, "constant", "`value`")
ReflectionPad1d = _padding_layer("ReflectionPad1d", 1, "reflect", "a mirror image")
ReflectionPad2d = _padding_layer("ReflectionPad2d", 2, "reflect", "a mirror image")
ReflectionPad3d = _padding_layer("ReflectionPad3d", 3, "reflect", "a mirror image")
ReplicationPad1d = _padding_layer("ReplicationPad1d", 1, "replicate", "copies of the edge")
ReplicationPad2d = _padding_layer("ReplicationPad2d", 2, "replicate", "copies of the edge")
ReplicationPad3d = _padding_layer("ReplicationPad3d", 3, "replicate", "copies of the edge")
Unflatten = layer("Unflatten", _unflatten)
CentralCrop = layer("CentralCrop", _central_crop)
Unfold = layer("Unfold", _unfold)
OneHot = layer("OneHot", _one_hot)
Upsample = layer("Upsample", ops.interpolate)
PixelShuffle = layer("PixelShuffle", ops.pixel_shuffle)
ChannelShuffle = layer("ChannelShuffle", ops.channel_shuffle)


class ResizeBilinear(Cell):
    """Resize images to `size`, or by a whole `scale_factor`. Only MindSpore 1.x has it."""

    def __init__(self, half_pixel_centers: bool = False) -> None:
        super().__init__()
        self.half_pixel_centers = half_pixel_centers

    def construct(
        self, x: Tensor, size: Any = None, scale_factor: Any = None, align_corners: bool = False
    ) -> Tensor:
        if (size is None) == (scale_factor is None):
            raise ValueError("Give ResizeBilinear either a size or a scale_factor.")
        size = size or [side * scale_factor for side in x.shape[2:]]
        return ops.ResizeBilinearV2(align_corners, self.half_pixel_centers)(x, tuple(size))
