"""What the image transforms share. An image is an (H, W) or (H, W, C) array, or Pillow's Image."""

from __future__ import annotations

from enum import Enum, IntEnum
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab.dataset import checks
from mslab.dataset.base import Transform, is_pil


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


class OnPixels(Transform):
    """A transform that is written for (H, W, C) arrays, and returns the kind of image it got."""

    def _pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        raise NotImplementedError

    def _one(self, value: Any, random: Generator) -> Any:
        image = np.asarray(value)
        require_image(self, image.shape)
        if image.ndim > 3:  # a batch or a video, whose frames all get the same treatment
            seed = random.integers(2**63)
            return np.array([self._one(frame, np.random.default_rng(seed)) for frame in image])
        result = self._pixels(image.reshape(*image.shape[:2], -1), random)
        if image.ndim == 2 and result.shape[2] == 1:
            result = result[..., 0]
        return to_pil(result) if is_pil(value) else result


class Sometimes(Transform):
    """Put this first among a class's bases to apply its transform with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = checks.number("prob", prob, 0, 1)

    def _one(self, value: Any, random: Generator) -> Any:
        return super()._one(value, random) if random.random() < self.prob else value


def require_image(transform: Transform, shape: tuple[int, ...], most_axes: int = 99) -> None:
    if not 2 <= len(shape) <= most_axes:
        advice = "Check the column's name, and Decode a file's bytes first"
        if len(shape) > 3:
            advice = "Put this `map` before `batch`"
        raise transform._error(f"needs an (H, W) or (H, W, C) image, but got {shape}. {advice}")


def to_pil(image: np.ndarray) -> Any:
    from PIL import Image

    return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)


def like(result: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A computed image in the dtype of the original, rounded if that holds integers."""
    if image.dtype.kind in "iu":
        limits = np.iinfo(image.dtype)
        result = np.rint(result).clip(limits.min, limits.max)
    return result.astype(image.dtype)
