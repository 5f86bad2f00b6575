"""Transforms that mirror, pad and cut an image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.transform import Splitting, Transform
from mslab.dataset.values import Values, is_pil
from mslab.dataset.vision.convert import Decode
from mslab.dataset.vision.picture import (
    Border,
    Inter,
    OnPixels,
    Sometimes,
    blank,
    fill_colour,
    require_pil,
    size_of,
    to_pil,
)
from mslab.dataset.vision.resize import Resize, Size

Box = tuple[int, int, int, int]  # top, left, height, width


class HorizontalFlip(OnPixels):
    """Mirror left and right."""

    _mslab_axis = -2

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        return np.flip(image, self._mslab_axis).copy()


class VerticalFlip(HorizontalFlip):
    """Mirror top and bottom."""

    _mslab_axis = -3


class RandomHorizontalFlip(Sometimes, HorizontalFlip):
    """Mirror left and right, with probability `prob`.

    The image is (H, W) or (H, W, C), and keeps its shape.

    >>> vision.RandomHorizontalFlip(prob=1)(np.array([[1, 2, 3]], np.uint8)).tolist()
    [[3, 2, 1]]
    """

    _mslab_keeps_pil = True

    def _mslab_block(self, values: np.ndarray, random: Generator) -> Values:
        if values.ndim != 4:
            return super()._mslab_block(values, random)
        chosen, images = random.random(len(values)) < self.prob, values.copy()
        for channel in np.moveaxis(images, 3, 0):  # NumPy is slow on a last axis of 3
            channel[chosen] = np.flip(channel[chosen], self._mslab_axis + 1)
        return images


class RandomVerticalFlip(RandomHorizontalFlip):
    """Mirror top and bottom, with probability `prob`."""

    _mslab_axis = -3


class Pad(OnPixels):
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom)."""

    _mslab_keeps_pil = True

    def __init__(
        self, padding: Size, fill_value: Size = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        alone = isinstance(padding, Integral)
        given = (padding,) if alone else checks.sequence("padding", padding, 2, 4)
        self.padding = tuple(checks.integer("padding", x, 0) for x in (tuple(given) * 4)[:4])
        self.fill_value = fill_colour(fill_value)
        self.padding_mode = checks.of_type("padding_mode", padding_mode, Border)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        return self._mslab_pad(image, *self.padding)

    def _mslab_pad(
        self, image: np.ndarray, left: int, top: int, right: int, bottom: int
    ) -> np.ndarray:
        if not (left or top or right or bottom):
            return image
        if self.padding_mode != Border.CONSTANT:
            mode: Any = self.padding_mode.value
            widths = [(0, 0)] * (image.ndim - 3) + [(top, bottom), (left, right), (0, 0)]
            return np.pad(image, widths, mode)
        *count, height, width, _ = image.shape
        size = (*count, top + height + bottom, left + width + right)
        padded = blank(size, self.fill_value, image)
        padded[..., top : top + height, left : left + width, :] = image
        return padded


class PadToSize(Pad):
    """Pad to `size`, with the image in the middle, or `offset` (top, left) from the corner."""

    _mslab_keeps_pil = False

    def __init__(
        self,
        size: Size,
        offset: Size | None = None,
        fill_value: Size = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.fill_value = fill_colour(fill_value)
        self.padding_mode = checks.of_type("padding_mode", padding_mode, Border)
        self.size = checks.pair("size", size)
        self.offset = None if offset is None else checks.pair("offset", offset, 0)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        rows, columns = self.size[0] - image.shape[0], self.size[1] - image.shape[1]
        top, left = self.offset or (rows // 2, columns // 2)
        if not (0 <= top <= rows and 0 <= left <= columns):
            raise RuntimeError(
                f"{self._mslab_name} cannot fit an image of shape {image.shape} into {self.size}."
            )
        return self._mslab_pad(image, left, top, columns - left, rows - top)


@internal
def cut(transform: Transform, image: np.ndarray, box: Box) -> np.ndarray:
    top, left, height, width = box
    if top + height > image.shape[0] or left + width > image.shape[1]:
        raise RuntimeError(
            f"{transform._mslab_name} cannot cut {height} x {width} pixels at {(top, left)} from "
            f"an image of shape {image.shape}. It needs (H, W, C), so it comes before HWC2CHW."
        )
    return image[top : top + height, left : left + width].copy()


class Crop(OnPixels):
    """Cut out `size` (height, width), with its top left corner at `coordinates` (y, x)."""

    def __init__(self, coordinates: Sequence[int], size: Size) -> None:
        self.coordinates = checks.pair("coordinates", coordinates, 0)
        self.size = checks.pair("size", size)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        return cut(self, image, (*self.coordinates, *self.size))


class CenterCrop(OnPixels):
    """Cut `size` out of the middle. A smaller image is padded with black."""

    _mslab_keeps_pil = True

    def __init__(self, size: Size) -> None:
        self.size = checks.pair("size", size)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        rows, columns = (max(self.size[axis] - image.shape[axis], 0) for axis in (0, 1))
        if rows or columns:
            border = Pad(((columns + 1) // 2, (rows + 1) // 2, columns // 2, rows // 2))
            image = border._mslab_pixels(image, random)
        top, left = ((image.shape[axis] - self.size[axis]) // 2 for axis in (0, 1))
        return cut(self, image, (top, left, *self.size))

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        height, width = self.size
        top, left = round((picture.height - height) / 2), round((picture.width - width) / 2)
        return picture.crop((left, top, left + width, top + height))


class RandomCrop(Pad):
    """Add `padding` as `Pad` does, and then cut out `size` at a random place."""

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill_value: Size = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size = checks.pair("size", size)
        super().__init__(padding or 0, fill_value, padding_mode)
        self.pad_if_needed = checks.flag("pad_if_needed", pad_if_needed)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        return self.__cut(self.__framed(image), random)

    def _mslab_block(self, values: np.ndarray, random: Generator) -> Values:
        if values.ndim != 4:
            return super()._mslab_block(values, random)
        return np.array([self.__cut(image, random) for image in self.__framed(values)])

    def __framed(self, image: np.ndarray) -> np.ndarray:
        image = self._mslab_pad(image, *self.padding)
        if not self.pad_if_needed:
            return image
        rows, columns = (max(self.size[axis] - image.shape[axis - 3], 0) for axis in (0, 1))
        return self._mslab_pad(image, columns, rows, columns, rows)

    def __cut(self, image: np.ndarray, random: Generator) -> np.ndarray:
        height, width = self.size
        top, left = _place(image.shape[0] - height, random), _place(image.shape[1] - width, random)
        return cut(self, image, (top, left, height, width))


class FiveCrop(Splitting):
    """Five crops of Pillow's image: the four corners, top first, and the middle."""

    _mslab_in_python = True

    def __init__(self, size: Size) -> None:
        self.size = checks.pair("size", size)

    def _mslab_one(self, value: Any, random: Generator) -> list[Any]:
        require_pil(self, value)
        bottom, right = max(value.height - self.size[0], 0), max(value.width - self.size[1], 0)
        boxes = [(top, left, *self.size) for top in (0, bottom) for left in (0, right)]
        corners = [to_pil(cut(self, np.asarray(value), box)) for box in boxes]
        return [*corners, CenterCrop(self.size)._mslab_one(value, random)]


class TenCrop(FiveCrop):
    """The crops of `FiveCrop`, and then those of the mirrored image."""

    def __init__(self, size: Size, use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.use_vertical_flip = checks.flag("use_vertical_flip", use_vertical_flip)

    def _mslab_one(self, value: Any, random: Generator) -> list[Any]:
        flip = RandomVerticalFlip(1) if self.use_vertical_flip else RandomHorizontalFlip(1)
        mirrored = flip._mslab_one(value, random)
        return super()._mslab_one(value, random) + super()._mslab_one(mirrored, random)


class ResizedCrop(Transform):
    """Cut out a box and resize it."""

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        size: Size,
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        self._mslab_crop = Crop((top, left), (height, width))
        self._mslab_resize = Resize(checks.pair("size", size), interpolation)

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        return self._mslab_resize._mslab_one(self._mslab_crop._mslab_one(value, random), random)


class RandomResizedCrop(Transform):
    """Cut out a random box, of a `scale` of the area and a width-to-height `ratio`; resize it."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self._mslab_resize = Resize(checks.pair("size", size), interpolation)
        self.scale = checks.interval("scale", scale, 0)
        self.ratio = checks.interval("ratio", ratio, 1e-9)
        self.max_attempts = checks.integer("max_attempts", max_attempts)

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        height, width = size_of(self, value)
        box = random_box(height, width, self.scale, self.ratio, self.max_attempts, random)
        if box is None:  # the largest box of an allowed ratio, in the middle
            rows = max(min(height, round(width / self.ratio[0])), 1)
            columns = max(min(width, round(height * self.ratio[1])), 1)
            box = ((height - rows) // 2, (width - columns) // 2, rows, columns)
        part = Crop(box[:2], box[2:])._mslab_one(value, random)
        return self._mslab_resize._mslab_one(to_pil(part) if is_pil(value) else part, random)


class RandomCropDecodeResize(RandomResizedCrop):
    """`Decode`, and then `RandomResizedCrop`."""

    _mslab_slow = True

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        return super()._mslab_one(Decode()._mslab_one(value, random), random)


class RandomResize(Transform):
    """`Resize`, with a way of interpolating that is chosen at random."""

    def __init__(self, size: Size) -> None:
        self.size = Resize(size)._mslab_size

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        ways = (Inter.NEAREST, Inter.LINEAR, Inter.CUBIC, Inter.AREA)
        return Resize(self.size, ways[random.integers(4)])._mslab_one(np.asarray(value), random)


@internal
def random_box(
    height: int,
    width: int,
    scale: tuple[float, float],
    ratio: tuple[float, float],
    attempts: int,
    random: Generator,
) -> Box | None:
    for _ in range(attempts):
        area = height * width * random.uniform(*scale)
        aspect = math.exp(random.uniform(math.log(ratio[0]), math.log(ratio[1])))
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            return _place(height - rows, random), _place(width - columns, random), rows, columns
    return None


def _place(room: int, random: Generator) -> int:
    return int(random.random() * (max(room, 0) + 1))
