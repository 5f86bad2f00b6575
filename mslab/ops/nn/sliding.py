"""From a layer's settings to the window that slides over one particular input."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from mslab._base import checks
from mslab._base.retelling import clause
from mslab.kernels.window import Pair, Window
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.array.indexing import gather_elements
from mslab.tensor import Tensor


class Sliding(NamedTuple):
    """The checked settings of a convolution or a pooling. Make one with `sliding`."""

    who: str
    window: Window
    pad_mode: str
    ceil_mode: bool

    def over(self, size: tuple[int, ...], error: type[Exception] = ValueError) -> Window:
        """The window, with the padding that an input of this size needs."""
        window = _fit(self, size)
        if window is None:
            sides = clause(
                f"depth, height and width {size}" if len(size) == 3 else f"height and width {size}"
            )
            raise error(
                f"{self.who}'s window spans {self.dilated_size}, which does not fit into an "
                f"input of {sides}. Each pooling and each unpadded convolution "
                "shrinks the image: use a smaller kernel_size, pad_mode='same', fewer layers or "
                "larger images."
            )
        return window

    @property
    def layout(self) -> tuple[str, ...]:
        """The axes of the inputs that it slides over."""
        return expect.VOLUMES if len(self.window.kernel) == 3 else expect.IMAGES

    @property
    def dilated_size(self) -> tuple[int, ...]:
        """The rows and columns that the window spans, gaps included."""
        window = self.window
        return tuple((k - 1) * d + 1 for k, d in zip(window.kernel, window.dilation, strict=True))


def sliding(
    who: str,
    kernel_size: Any,
    stride: Any,
    pad_mode: str,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    axes: int = 2,
) -> Sliding:
    """Check the settings. `padding` is one int, (rows, columns) or (top, bottom, left, right).

    With three `axes`, each setting begins with the depth.
    """
    if isinstance(pad_mode, int):
        raise TypeError(
            f"{who} got {pad_mode} as pad_mode, which comes before padding. "
            f"Write pad_mode='pad', padding={pad_mode}."
        )
    pad_mode = checks.choice(f"{who}.pad_mode", pad_mode, ("same", "valid", "pad"))
    if isinstance(padding, tuple | list) and len(padding) == axes:
        padding = tuple(each for each in padding for _ in range(2))
    window = Window(
        checks.plain_ints(f"{who}.kernel_size", kernel_size, axes),
        checks.plain_ints(f"{who}.stride", stride, axes),
        checks.plain_ints(f"{who}.padding", padding, 2 * axes, low=0),
        checks.plain_ints(f"{who}.dilation", dilation, axes),
    )
    if pad_mode != "pad" and any(window.padding):
        raise ValueError(
            f"{who} got padding={padding}, but pad_mode={pad_mode!r} chooses the padding itself. "
            "Add pad_mode='pad'."
        )
    return Sliding(who, window, pad_mode, checks.flag(f"{who}.ceil_mode", ceil_mode))


@lru_cache(maxsize=512)
def _fit(how: Sliding, size: Pair) -> Window | None:
    padding: Any = ()
    for axis, (length, span) in enumerate(zip(size, how.dilated_size, strict=True)):
        stride = how.window.stride[axis]
        before, after = how.window.padding[2 * axis : 2 * axis + 2]
        if how.pad_mode == "same":  # ceil(length / step) positions; odd padding goes to the end
            total = max((length - 1) // stride * stride + span - length, 0)
            before, after = total // 2, total - total // 2
        elif how.ceil_mode:  # keep a last window that sticks out, if it starts inside the image
            extra = -(before + length + after - span) % stride
            after += extra if after + extra < span else 0
        if length < 1 or before + length + after < span:
            return None
        padding += (before, after)
    return how.window._replace(padding=padding)


def spatial(setting: Any) -> Any:
    """A primitive's setting may begin with a 1 for the batch and a 1 for the channels."""
    whole = isinstance(setting, tuple | list) and len(setting) > 3 and tuple(setting[:2]) == (1, 1)
    return setting[2:] if whole else setting


def depth_and_plane(window: Any) -> tuple[Window, Window]:
    """A 3-D window as two that the 2-D kernels know: down a column of depths, and over a plane."""
    kernel, stride, padding, dilation = window
    front, back = padding[:2]
    depth = Window((kernel[0], 1), (stride[0], 1), (front, back, 0, 0), (dilation[0], 1))
    return depth, Window(kernel[1:], stride[1:], padding[2:], dilation[1:])


def in_two_passes(x: Tensor, over_planes: Callable, down_depths: Callable) -> Any:
    """Pool or resize volumes with two functions of images: each plane, then each column of depths.

    If these also give the indices of the values that they chose, so does this.
    """
    *outer, depth, height, width = x.shape
    channels = math.prod(outer[1:])
    first = over_planes(x.reshape((outer[0], channels * depth, height, width)))
    planes, in_plane = first if isinstance(first, tuple) else (first, None)
    pixels = planes.shape[2] * planes.shape[3]
    columns = (outer[0], channels, depth, pixels)
    second = down_depths(planes.reshape(columns))
    output, in_columns = second if isinstance(second, tuple) else (second, None)
    shape = (*outer, output.shape[2], *planes.shape[2:])
    if in_plane is None or in_columns is None:
        return output.reshape(shape)
    plane = in_columns // pixels
    indices = plane * (height * width) + gather_elements(in_plane.reshape(columns), 2, plane)
    return output.reshape(shape), indices.reshape(shape)


def one_row(who: str, name: str, value: Any, rows: int = 1) -> Pair:
    """A setting of a 1-D layer, for the 2-D one that does its work on images of one row."""
    return rows, checks.plain_ints(f"{who}.{name}", value, length=1, low=rows)[0]


def as_row(who: str, x: Tensor) -> Tensor:
    """(batch, channels, length) as images of one row."""
    expect.layout(who, as_tensor(x, who), expect.SIGNALS)
    return x.reshape((*x.shape[:2], 1, x.shape[2]))


def from_row(x: Tensor) -> Tensor:
    return x.reshape((*x.shape[:-2], x.shape[-1]))
