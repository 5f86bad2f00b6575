"""Making images a chosen size: interpolation, and pooling that adapts its windows.

Each output row is a weighted sum of input rows, and likewise for columns. So resizing is a product
with one small matrix on either side, and the modes differ only in these matrices.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dispatch import Op
from mslab.kernels import sums
from mslab.kernels.window import Pair
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.array.indexing import gather_elements
from mslab.ops.define import REQUIRED, primitive
from mslab.ops.nn.pooling import tile_means
from mslab.ops.nn.sliding import as_row, from_row, in_two_passes, one_row
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor


def _resize_grad(g: Tensor, out: Tensor, x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return _interpolate(g, rows.T, columns.T)


@sums.in_float32
def _weighted_sums(x: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    result = rows @ x @ columns.T
    if np.isfinite(result).all():
        return result
    # 0 * NaN and 0 * inf are NaN, which would spread over the whole image. They are added apart.
    result = rows @ np.where(np.isfinite(x), x, 0) @ columns.T
    for value, found in ((np.nan, np.isnan(x)), (np.inf, x == np.inf), (-np.inf, x == -np.inf)):
        reach = rows @ found @ columns.T
        result[reach != 0] += value * reach[reach != 0]  # cubic weights can be negative
    return result


_interpolate = Op(
    "Resize",
    _weighted_sums,
    _resize_grad,
    decompose=lambda x, rows, columns: ((x @ columns.T).mT @ rows.T).mT,
)
_nearest = Op(
    "ResizeNearestNeighbor",
    lambda x, rows, columns: x.take(rows.argmax(1), -2).take(columns.argmax(1), -1),
    _resize_grad,
)


def _spans(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each of `new` windows that cover `old` positions starts and stops, as columns."""
    index = np.arange(new)[:, None]
    return index * old // new, -(-(index + 1) * old // new)


def _weights(old: int, new: int, mode: str, align_corners: bool, half_pixel: bool) -> np.ndarray:
    """How much of each old position (across) goes into each new one (down)."""
    there, index = np.arange(old), np.arange(new)[:, None]
    if mode == "area":
        start, stop = _spans(old, new)
        return ((start <= there) & (there < stop)) / (stop - start)
    if align_corners:  # the first and last pixels of both line up
        place = index * (old - 1) / max(new - 1, 1)
    else:
        place = (index + half_pixel / 2) * old / new - half_pixel / 2
    if mode == "nearest":
        return there == np.floor(place + 0.5 * (align_corners or half_pixel)).clip(0, old - 1)
    if mode == "bicubic":  # MindSpore's own, which looks the curve up in a table
        place = np.round(place * 1024) / 1024
        if half_pixel:  # a gentler curve, and what lies outside does not count
            weights = _cubic(abs(there - place), -0.5)
            return weights / weights.sum(1, keepdims=True)
    if mode.endswith("cubic"):  # the edge is repeated, as in PyTorch
        around = np.arange(-2, old + 2)
        return _cubic(abs(around - place), -0.75) @ (around.clip(0, old - 1)[:, None] == there)
    return np.maximum(1 - abs(there - place.clip(0, old - 1)), 0)


def _cubic(d: np.ndarray, a: float) -> np.ndarray:
    """The weight at distance `d`: 1 at 0, 0 at 1 with a slope of `a`, and nothing from 2 on."""
    return (d - 1) * np.where(d < 1, (a + 2) * d**2 - d - 1, a * np.minimum(d - 2, 0) ** 2)


@in_float32
def _resize(
    x: Tensor, size: Pair, mode: str, align_corners: bool = False, half_pixel: bool = True
) -> Any:
    if align_corners and half_pixel:
        raise ValueError("align_corners and half_pixel_centers cannot both be True.")
    rows, columns = (
        Tensor(_weights(old, new, mode, align_corners, half_pixel), x.dtype)
        for old, new in zip(x.shape[-2:], size, strict=True)
    )
    return (_nearest if mode == "nearest" else _interpolate)(x, rows, columns)


def _images(who: str, x: Tensor, output_size: Any, axes: int = 2) -> Any:
    """Check images, with or without a batch axis. None in `output_size` keeps the present size."""
    if expect.floats(who, x).ndim != axes + 1:
        expect.layout(who, x, expect.VOLUMES if axes == 3 else expect.IMAGES)
    if 0 in x.shape[-axes:]:
        raise ValueError(f"{who} cannot pool images without pixels, but the shape is {x.shape}.")
    if isinstance(output_size, tuple | list) and len(output_size) == axes:
        pairs = zip(x.shape[-axes:], output_size, strict=True)
        output_size = [old if new is None else new for old, new in pairs]
    return checks.plain_ints(f"{who}.output_size", output_size, axes)


def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """Average over windows that are sized to give `output_size`. 1 gives each channel's mean."""
    rows, columns = _images("AdaptiveAvgPool2d", input, output_size)
    height, width = input.shape[-2:]
    if input.ndim == 3 or height % rows or width % columns:
        return _resize(input, (rows, columns), "area")
    return tile_means(input, (height // rows, width // columns))


@internal
def window_places(old: tuple[int, ...], new: Pair) -> np.ndarray:
    """For each adaptive window, the positions that it covers in the flattened image."""
    # Narrow windows repeat their last position, so that all are equally wide.
    rows, columns = (
        np.minimum(start + np.arange((stop - start).max()), stop - 1)
        for start, stop in map(_spans, old, new)
    )
    return (rows[:, None, :, None] * old[1] + columns[:, None]).reshape(math.prod(new), -1)


def _window_argmax(x: np.ndarray, *, size: Pair) -> np.ndarray:
    places = window_places(x.shape[-2:], size)
    best = x.reshape(*x.shape[:-2], math.prod(x.shape[-2:]))[..., places].argmax(-1)
    return places[np.arange(len(places)), best].astype(np.int64)


_adaptive_argmax = Op("AdaptiveMaxPoolIndices", _window_argmax)


def adaptive_max_pool2d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """The largest values in windows that are sized to give `output_size`."""
    size = _images("AdaptiveMaxPool2d", input, output_size)
    indices, shape = _adaptive_argmax(input, size=size), (*input.shape[:-2], *size)
    pixels = input.reshape((*input.shape[:-2], math.prod(input.shape[-2:])))
    output = gather_elements(pixels, -1, indices).reshape(shape)
    return (output, indices.reshape(shape)) if return_indices else output


def adaptive_avg_pool1d(input: Tensor, output_size: int) -> Tensor:
    """Average (batch, channels, length) down to a length of `output_size`."""
    who = "AdaptiveAvgPool1d"
    size = one_row(who, "output_size", output_size)
    return from_row(adaptive_avg_pool2d(as_row(who, input), size))


def adaptive_max_pool1d(input: Tensor, output_size: int) -> Tensor:
    """The largest values in `output_size` windows along (batch, channels, length)."""
    who = "AdaptiveMaxPool1d"
    size = one_row(who, "output_size", output_size)
    return from_row(adaptive_max_pool2d(as_row(who, input), size))


def _volumes(resize: Any, x: Tensor, size: tuple[int, ...], *settings: Any) -> Any:
    """Bring volumes to `size` with a function that does so for images."""
    return in_two_passes(
        x,
        lambda planes: resize(planes, size[1:], *settings),
        lambda columns: resize(columns, (size[0], columns.shape[3]), *settings),
    )


def adaptive_avg_pool3d(input: Tensor, output_size: Any) -> Tensor:
    """Average volumes over windows that are sized to give `output_size`."""
    return _volumes(adaptive_avg_pool2d, input, _images("AdaptiveAvgPool3d", input, output_size, 3))


def adaptive_max_pool3d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """The largest values in windows of a volume that are sized to give `output_size`."""
    size = _images("AdaptiveMaxPool3d", input, output_size, 3)
    found = _volumes(adaptive_max_pool2d, input, size, return_indices)
    return (found[0], found[1].int()) if return_indices else found


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize images, volumes or (batch, channels, length) to `size`.

    Args:
        scale_factor: a float in place of `size`. It needs `recompute_scale_factor=True`.
        mode: 'nearest', 'nearest-exact', 'area', 'bicubic', or by the axes 'linear', 'bilinear',
            'trilinear'.
        align_corners: for the linear and cubic modes, line up the centres of the corner pixels.
    """
    who = "interpolate"
    smooth = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
    mode = checks.choice(f"{who}.mode", mode, ("nearest", "nearest-exact", "area", *smooth))
    axes = smooth.get(mode, as_tensor(input, who).ndim - 2)
    signals = axes == 1
    images = as_row(who, input) if signals else input
    expect.layout(who, images, expect.VOLUMES if axes == 3 else expect.IMAGES)
    if not (mode.startswith("nearest") and images._data.dtype == np.uint8):
        expect.floats(who, images)
    if align_corners is not None and mode not in smooth:
        raise ValueError(f"align_corners is for the linear and cubic modes, not for mode={mode!r}.")
    if (size is None) == (scale_factor is None) or (recompute_scale_factor and size is not None):
        raise ValueError("Give either size, or scale_factor and recompute_scale_factor=True.")
    if size is None:
        size = _scaled(input.shape[2:], scale_factor, recompute_scale_factor or mode == "area")
    size = one_row(who, "size", size) if signals else checks.plain_ints(f"{who}.size", size, axes)
    half_pixel = mode != "nearest" and not align_corners
    settings = mode.removesuffix("-exact"), bool(align_corners), half_pixel
    if axes == 3:
        return _volumes(_resize, input, size, *settings)
    output = _resize(images, size, *settings)
    return from_row(output) if signals else output


def _scaled(size: tuple[int, ...], factor: Any, allowed: bool) -> list[int]:
    factors = factor if isinstance(factor, tuple | list) else [factor] * len(size)
    if not all(isinstance(each, float) for each in factors):
        raise TypeError(f"scale_factor must be a float, such as 2.0, but got {factor!r}.")
    if len(factors) != len(size):
        raise ValueError(f"scale_factor needs one float for each of {size}, but got {factor}.")
    whole = all((old * each).is_integer() for old, each in zip(size, factors, strict=True))
    if not allowed and not (len(size) == 3 and whole):  # only volumes may do without
        raise ValueError("scale_factor needs recompute_scale_factor=True. Add it, or give size.")
    return [math.floor(old * each) for old, each in zip(size, factors, strict=True)]


upsample = interpolate


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Trade channels for pixels: (..., c * r * r, h, w) becomes (..., c, h * r, w * r)."""
    r = checks.plain_int("PixelShuffle.upscale_factor", upscale_factor)
    if as_tensor(input, "PixelShuffle").ndim < 3 or input.shape[-3] % (r * r):
        raise ValueError(f"PixelShuffle needs a multiple of {r * r} channels, not {input.shape}.")
    *outer, channels, height, width = input.shape
    blocks = input.reshape((math.prod(outer) * channels // (r * r), r, r, height, width))
    shape = (*outer, channels // (r * r), height * r, width * r)
    return blocks.permute(0, 3, 1, 4, 2).reshape(shape)


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Deal the channels of `groups` groups out in turn, so that the next layer mixes them."""
    if as_tensor(x, "channel_shuffle").ndim < 3 or groups < 1 or x.shape[1] % groups:
        raise ValueError(f"The channels of shape {x.shape} do not form {groups} equal groups.")
    return x.reshape((len(x), groups, -1, *x.shape[2:])).swapaxes(1, 2).reshape(x.shape)


def _resize_bilinear(
    x: Tensor, size: Any, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Resize images to `size` by blending the four nearest pixels."""
    expect.layout("ResizeBilinearV2", expect.floats("ResizeBilinearV2", x), expect.IMAGES)
    size = checks.plain_ints("ResizeBilinearV2.size", size)
    return _resize(x, size, "linear", align_corners, half_pixel_centers)


def _resize_nearest(
    x: Tensor, *, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Resize images to `size` by copying the nearest pixel."""
    who = "ResizeNearestNeighbor"
    expect.layout(who, as_tensor(x, who), expect.IMAGES)
    size = checks.plain_ints(f"{who}.size", size)
    return _resize(x, size, "nearest", align_corners, half_pixel_centers)


def _adaptive_max(input: Tensor, *, output_size: Any) -> tuple[Tensor, Tensor]:
    """The largest values in windows that are sized to give `output_size`, and their indices."""
    return adaptive_max_pool2d(input, output_size, return_indices=True)


AdaptiveAvgPool2D = primitive(adaptive_avg_pool2d, "AdaptiveAvgPool2D", output_size=REQUIRED)
AdaptiveAvgPool3D = primitive(adaptive_avg_pool3d, "AdaptiveAvgPool3D", output_size=REQUIRED)
AdaptiveMaxPool2D = primitive(_adaptive_max, "AdaptiveMaxPool2D")
ResizeBilinearV2 = primitive(_resize_bilinear, "ResizeBilinearV2")
ResizeBilinear = primitive(  # MindSpore 1.x has the size as a setting
    _resize_bilinear, "ResizeBilinear", size=REQUIRED, align_corners=False, half_pixel_centers=False
)
ResizeNearestNeighbor = primitive(_resize_nearest, "ResizeNearestNeighbor")
