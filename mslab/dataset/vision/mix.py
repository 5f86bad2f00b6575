"""Augmentations that blank out part of an image, or mix several images or transforms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab.dataset.transform import Transform
from mslab.dataset.transforms import Compose
from mslab.dataset.vision.crop import cut, random_box
from mslab.dataset.vision.picture import OnPixels, require_image

ImageBatchFormat = IntEnum("ImageBatchFormat", "NHWC NCHW", start=0)


class Erase(OnPixels):
    """Fill a box with `value`: one number, or one for each channel."""

    _mslab_channels = (3,)

    def __init__(
        self, top: int, left: int, height: int, width: int, value: Any = 0.0, inplace: bool = False
    ) -> None:
        self._mslab_corner = checks.pair("top and left", (top, left), 0)
        self._mslab_size, self.value = checks.pair("height and width", (height, width)), value

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        (top, left), (height, width), image = self._mslab_corner, self._mslab_size, image.copy()
        cut(self, image, (top, left, height, width))  # fails if the box sticks out
        image[top : top + height, left : left + width] = self.value
        return image


class CutOut(Transform):
    """Blacken `num_patches` squares of side `length` at random places."""

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = checks.integer("length", length)
        self.num_patches = checks.integer("num_patches", num_patches)
        self.is_hwc = checks.flag("is_hwc", is_hwc)

    def _mslab_one(self, value: Any, random: Generator) -> np.ndarray:
        image = np.array(value)
        require_image(self, image.shape, most_axes=3)
        plane = image if self.is_hwc or image.ndim == 2 else image.transpose(1, 2, 0)
        if self.length > min(plane.shape[:2]):
            raise RuntimeError(
                f"{self._mslab_name} is too long for a {plane.shape[:2]} image. Check `is_hwc`."
            )
        for _ in range(self.num_patches):
            plane[_around_a_pixel(plane.shape[:2], (self.length, self.length), random)] = 0
        return image


class RandomErasing(Transform):
    """With probability `prob`, fill a random box of a CHW image with `value`, or "random" noise."""

    _mslab_in_python = True

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob = checks.number("prob", prob, 0, 1)
        self.scale = checks.interval("scale", scale, 0)
        self.ratio = checks.interval("ratio", ratio, 1e-9)
        if isinstance(value, str) and value != "random":
            raise ValueError(f"`value` must be a number, three numbers or 'random', not {value!r}.")
        self._mslab_in_place = checks.flag("inplace", inplace)
        self.value, self.max_attempts = value, checks.integer("max_attempts", max_attempts)

    def _mslab_one(self, value: Any, random: Generator) -> np.ndarray:
        if not isinstance(value, np.ndarray) or value.ndim != 3:
            raise TypeError("RandomErasing needs a (C, H, W) array, so it comes after ToTensor.")
        _, height, width = value.shape
        box = random_box(height, width, self.scale, self.ratio, self.max_attempts, random)
        if box is None or random.random() >= self.prob:
            return value
        image = value if self._mslab_in_place else value.copy()
        patch = image[:, box[0] : box[0] + box[2], box[1] : box[1] + box[3]]
        noise = isinstance(self.value, str)
        patch[...] = (
            random.normal(size=patch.shape) if noise else np.reshape(self.value, (-1, 1, 1))
        )
        return image


class UniformAugment(Compose):
    """Draw `num_ops` of the transforms, and apply each with a chance of one in two."""

    def __init__(self, transforms: Sequence[Callable[..., Any]], num_ops: int = 2) -> None:
        super().__init__(transforms)
        self.num_ops = checks.integer("num_ops", num_ops, 1, len(transforms))

    def _mslab_chosen(self, random: Generator) -> list[Any]:
        drawn = random.permutation(len(self.transforms))[: self.num_ops]
        return [self.transforms[place] for place in drawn if random.random() < 0.5]


class MixUpBatch(Transform):
    """After `batch`: blend each image, and its one-hot label, with another of the batch."""

    _mslab_joint = True

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = checks.number("alpha", alpha, 1e-9)

    def _mslab_row(self, values: tuple[Any, ...], random: Generator) -> tuple[Any, ...]:
        if len(values) != 2 or values[0].ndim != 4 or values[1].ndim < 2:
            raise RuntimeError(
                f"{self._mslab_name} needs two columns: a batch of images and their one-hot labels."
            )
        images, labels = values
        partners = random.permutation(len(images))
        mixed, kept = self._mslab_mix(images, images[partners], random)
        kept = kept.reshape(-1, *[1] * (labels.ndim - 1))
        return mixed, (kept * labels + (1 - kept) * labels[partners]).astype(np.float32)

    def _mslab_mix(
        self, images: Any, others: Any, random: Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mixed images, and how much of each is still the original."""
        kept = random.beta(self.alpha, self.alpha)
        return (kept * images + (1 - kept) * others).astype(images.dtype), np.array(kept)


class CutMixBatch(MixUpBatch):
    """After `batch`: paste a box of another image into each, and mix the one-hot labels too."""

    def __init__(
        self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0
    ) -> None:
        super().__init__(alpha)
        self._mslab_format = checks.of_type(
            "image_batch_format", image_batch_format, ImageBatchFormat
        )
        self.prob = checks.number("prob", prob, 0, 1)

    def _mslab_mix(
        self, images: Any, others: Any, random: Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        mixed, kept = images.copy(), np.ones(len(images))
        axes = (0, 2, 3, 1) if self._mslab_format == ImageBatchFormat.NCHW else (0, 1, 2, 3)
        targets, sources = mixed.transpose(axes), others.transpose(axes)
        size = targets.shape[1:3]
        for row in np.flatnonzero(random.random(len(images)) < self.prob):
            side = math.sqrt(1 - random.beta(self.alpha, self.alpha))
            box = _around_a_pixel(size, [int(side * length) for length in size], random)
            targets[row][box] = sources[row][box]
            kept[row] -= sources[row][box].size / sources[row].size
        return mixed, kept


def _around_a_pixel(
    size: Sequence[int], box: Sequence[int], random: Generator
) -> tuple[slice, ...]:
    """A box around a random pixel. What would stick out of the image is left off."""
    starts = [
        int(random.integers(whole)) - part // 2 for whole, part in zip(size, box, strict=True)
    ]
    return tuple(slice(max(at, 0), at + part) for at, part in zip(starts, box, strict=True))


class MixUp(Transform):
    """Blend each image of a batch, and its one-hot label, with the next one of the batch.

    Without `is_single`, it blends them with what it gave for the batch before.
    """

    _mslab_joint = _mslab_in_python = True

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        self.batch_size = checks.integer("batch_size", batch_size)
        self.alpha, self.is_single = checks.number("alpha", alpha, 1e-9), is_single
        self.__last: tuple[Any, ...] = ()

    def _mslab_row(self, values: tuple[Any, ...], random: Generator) -> tuple[Any, ...]:
        if [(x.ndim, *x.shape[:1]) for x in values] != [(4, self.batch_size), (2, self.batch_size)]:
            shapes = [x.shape for x in values]
            raise RuntimeError(
                f"{self._mslab_name} takes {self.batch_size} images and one-hot labels, not "
                f"{shapes}."
            )
        others = [np.roll(x, -1, 0) for x in values] if self.is_single else self.__last or values
        share = random.beta(self.alpha, self.alpha, self.batch_size)
        pairs = zip(values, others, strict=True)
        self.__last = tuple((share * x.T + (1 - share) * y.T).T for x, y in pairs)
        return tuple(x.copy() for x in self.__last)
