"""What the image transforms share. An image is an (H, W) or (H, W, C) array, or Pillow's Image."""

from __future__ import annotations

from enum import Enum, IntEnum
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab.dataset.transform import Transform
from mslab.dataset.values import is_pil


class Inter(IntEnum):
    """How to find the value between pixels."""

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(Enum):
    """What to put beyond the edge of an image."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class ImageReadMode(IntEnum):
    """Which channels `read_image` gives: as many as the file needs, one, or three."""

    UNCHANGED = 0
    GRAYSCALE = 1
    COLOR = 2


class OnPixels(Transform):
    """A transform that is written for (H, W, C) arrays, and also takes (H, W) and Images."""

    _mslab_keeps_pil = False  # whether MindSpore gives an Image for an Image, rather than an array
    # How many channels an array may have (0 for no such axis); () for any.
    _mslab_channels: tuple[int, ...] = ()

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        raise NotImplementedError

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        """Overridden where Pillow has a way of its own, with slightly other results."""
        pixels = np.asarray(picture).reshape(picture.height, picture.width, -1)
        return to_pil(self._mslab_pixels(pixels, random))

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        if self._mslab_in_python:
            require_pil(self, value)
        if is_pil(value) and (self._mslab_keeps_pil or self._mslab_in_python):
            return self._mslab_pillow(value, random)
        image = np.asarray(value)
        require_image(self, image.shape)
        channels = image.shape[-1] if image.ndim > 2 else 0
        if self._mslab_channels and channels not in self._mslab_channels:
            allowed = " / ".join(f"(H, W, {n})" if n else "(H, W)" for n in self._mslab_channels)
            raise RuntimeError(
                f"{self._mslab_name} needs an image of shape {allowed}, but got {image.shape}."
            )
        if image.ndim > 3:  # a batch or a video, whose frames all get the same treatment
            seed = random.integers(2**63)
            frames = [
                OnPixels._mslab_one(self, frame, np.random.default_rng(seed)) for frame in image
            ]
            return np.array(frames)
        result = self._mslab_pixels(image.reshape(*image.shape[:2], -1), random)
        return result[..., 0] if image.ndim == 2 and result.shape[2] == 1 else result


class Sometimes(OnPixels):
    """Put this first among a class's bases to apply its transform with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = checks.number("prob", prob, 0, 1)

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        if random.random() < self.prob:
            return super()._mslab_one(value, random)
        return value if self._mslab_keeps_pil or self._mslab_in_python else np.asarray(value)


def require_image(transform: Transform, shape: tuple[int, ...], most_axes: int = 99) -> None:
    if 2 <= len(shape) <= most_axes:
        return
    problem = f"{transform._mslab_name} needs an (H, W) or (H, W, C) image, but got {shape}."
    if len(shape) > 3:
        raise RuntimeError(f"{problem} Put this `map` before `batch`.")
    raise RuntimeError(f"{problem} Check the column's name, and Decode a file's bytes first.")


def require_pil(transform: Transform, value: Any) -> None:
    if not is_pil(value):
        raise TypeError(
            f"{type(transform).__name__} works on Pillow's images, not on arrays. "
            "Put ToPIL() or Decode(to_pil=True) before it, in the same `map`."
        )


def fill_colour(fill_value: Any) -> tuple[int, ...]:
    """(red, green, blue), from three ints or one for all."""
    parts = fill_value if isinstance(fill_value, tuple | list) else (fill_value,) * 3
    return tuple(
        checks.integer("fill_value", x, 0, 255) for x in checks.sequence("fill_value", parts, 3)
    )


def blank(size: tuple[int, ...], fill: tuple[int, ...], image: np.ndarray) -> np.ndarray:
    """An image of one colour, with the channels and dtype of `image`."""
    channels = image.shape[-1]
    filler = (
        fill[0] if len(set(fill)) == 1 and channels <= 3 else (*fill, *[0] * channels)[:channels]
    )
    return np.full((*size, channels), filler, image.dtype)


def to_pil(image: np.ndarray) -> Any:
    from PIL import Image

    return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)


def like(result: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A computed image in the dtype of the original, rounded if that holds integers."""
    if image.dtype.kind in "iu":
        limits = np.iinfo(image.dtype)
        result = np.rint(result).clip(limits.min, limits.max)
    return result.astype(image.dtype)


def size_of(transform: Transform, value: Any) -> tuple[int, int]:
    """(height, width)."""
    if is_pil(value):
        return value.height, value.width
    require_image(transform, value.shape)
    height, width = value.shape if value.ndim == 2 else value.shape[-3:-1]
    return height, width
