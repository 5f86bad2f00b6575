"""Resizing. As in MindSpore, arrays are resized in the way of OpenCV, and Images by Pillow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.transform import Batchwise
from mslab.dataset.values import is_pil
from mslab.dataset.vision.picture import Inter, like, require_image, to_pil
from mslab.kernels import images as kernels

Size = int | Sequence[int]


class Resize(Batchwise):
    """Resize to (height, width). A single int sets the shorter side and keeps the proportions.

    (H, W, C) becomes (height, width, C).

    >>> image = np.zeros((20, 40, 3), np.uint8)
    >>> vision.Resize((32, 32))(image).shape, vision.Resize(10)(image).shape
    ((32, 32, 3), (10, 20, 3))
    """

    def __init__(self, size: Size, interpolation: Inter = Inter.LINEAR) -> None:
        if isinstance(size, list | tuple) and len(size) == 1:
            size = size[0]
        self._mslab_size = checks.integer("size", size) if isinstance(size, Integral) else size
        self.__pair = checks.pair("size", size)
        self.interpolation = checks.of_type("interpolation", interpolation, Inter)

    def __target(self, height: int, width: int) -> tuple[int, int]:
        if not isinstance(self._mslab_size, int):
            return self.__pair
        shorter = min(height, width)
        return self._mslab_size * height // shorter, self._mslab_size * width // shorter

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        if not is_pil(value):
            return super()._mslab_one(value, random)
        if self.interpolation > Inter.CUBIC:
            raise TypeError(f"Inter.{self.interpolation.name} is only for arrays. Use Inter.CUBIC.")
        size = self.__target(value.height, value.width)
        return value.resize(size[::-1], int(self.interpolation))  # Pillow has the same numbers

    def _mslab_many(self, images: np.ndarray) -> np.ndarray:
        if images.ndim != 4:
            require_image(self, images.shape[1:])
            if images.ndim == 3:
                return self._mslab_many(images[..., None])[..., 0]
            frames = self._mslab_many(images.reshape(-1, *images.shape[-3:]))
            return frames.reshape(*images.shape[:-3], *frames.shape[1:])
        if images.size == 0:
            raise RuntimeError(
                f"{self._mslab_name} got an image without pixels, of shape {images.shape[1:]}."
            )
        _, height, width, _ = images.shape
        size, how = self.__target(height, width), self.interpolation
        if size == (height, width):
            return images
        if how == Inter.LINEAR and images.dtype == np.uint8:
            return kernels.resize_bilinear(images, size=size)
        if how == Inter.ANTIALIAS:
            raise TypeError("Inter.ANTIALIAS is only for Pillow's images. Use Inter.AREA.")
        if how == Inter.PILCUBIC:
            if images.shape[3] != 3 or images.dtype != np.uint8:
                raise RuntimeError(
                    f"{self._mslab_name} needs uint8 RGB images for Inter.PILCUBIC. Use "
                    "Inter.CUBIC."
                )
            return np.array([to_pil(x).resize(size[::-1], int(Inter.CUBIC)) for x in images])
        shrinks = size[0] <= height and size[1] <= width
        mixed = _mix(images, 2, *_taps(width, size[1], how, shrinks))
        return like(_mix(mixed, 1, *_taps(height, size[0], how, shrinks)), images)


def _mix(images: np.ndarray, axis: int, pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each new pixel along `axis` is a weighted sum of a few old ones."""
    weights = weights.reshape(*weights.shape, *[1] * (3 - axis))
    terms = (images.take(at, axis) * weight for at, weight in zip(pixels, weights, strict=True))
    return sum(terms, np.zeros(()))


@lru_cache(maxsize=256)
def _taps(old: int, new: int, how: Inter, shrinks: bool) -> tuple[np.ndarray, np.ndarray]:
    """The old pixels that make up each new one, and their weights; both (taps, new)."""
    scale = 1 / (new / old)
    start = np.arange(new) * scale  # where each new pixel's left edge lies among the old ones
    if how == Inter.NEAREST:
        pixels, weights = np.floor(start)[None], np.ones((1, new))
    elif how == Inter.AREA and shrinks:  # by how much of each old pixel the new one covers
        pixels = np.floor(start) + np.arange(int(scale) + 2)[:, None]
        covered = np.minimum(pixels + 1, start + scale) - np.maximum(pixels, start)
        weights = covered.clip(0) / scale
    elif how == Inter.AREA:
        pixels = np.floor(start) + np.arange(2)[:, None]
        share = (np.arange(new) + 1 - pixels[1] * (new / old)).astype(np.float32).clip(0) % 1
        weights = np.array([1 - share, share])
    else:
        centre = start + scale / 2 - 0.5
        reach = np.arange(2) if how == Inter.LINEAR else np.arange(-1, 3)
        pixels = np.floor(centre) + reach[:, None]
        distance = np.abs(pixels - centre)
        weights = 1 - distance if how == Inter.LINEAR else cubic_weight(distance)
    return pixels.clip(0, old - 1).astype(np.intp), weights


@internal
def cubic_weight(x: np.ndarray) -> np.ndarray:
    """Keys' cubic curve with a = -0.75, for distances up to 2."""
    return np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
