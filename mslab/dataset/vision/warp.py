"""Transforms that rotate, shear and tilt. Each is a matrix from old pixel positions to new ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab.dataset.vision.picture import Inter, OnPixels, Sometimes, blank, fill_colour, like
from mslab.dataset.vision.resize import Size, cubic_weight

Range = float | Sequence[float]


class _Warp(OnPixels):
    _mslab_resample = property(attrgetter("resample"))
    _mslab_fill = property(attrgetter("fill_value"))

    def __init__(self, resample: Inter, fill_value: Size) -> None:
        self.resample, self.fill_value = _interpolation(resample), fill_colour(fill_value)

    def _mslab_filter(self) -> int:
        """Pillow's number for the interpolation, which but for AREA is MindSpore's too."""
        return int(Inter.LINEAR if self._mslab_resample == Inter.AREA else self._mslab_resample)

    def _mslab_warp(self, image: np.ndarray, matrix: np.ndarray, size: Any = None) -> np.ndarray:
        """Look up where each new pixel came from, and interpolate there."""
        size = size or image.shape[:2]
        rows, columns = np.indices(size)
        x, y, w = np.tensordot(np.linalg.inv(matrix), [columns, rows, np.ones(size)], 1)
        # A frame of the fill colour stands for everything outside the image.
        framed = blank((image.shape[0] + 2, image.shape[1] + 2), self._mslab_fill, image)
        framed[1:-1, 1:-1] = image
        result = np.zeros((*size, image.shape[2]))
        across = self.__taps(x / w, image.shape[1])
        for row, row_weight in self.__taps(y / w, image.shape[0]):
            for column, column_weight in across:
                result += framed[row, column] * (row_weight * column_weight)[..., None]
        return like(result + 1e-9 * (image.dtype.kind != "f"), image)  # OpenCV rounds halves up

    def __taps(self, position: np.ndarray, length: int) -> list[tuple[np.ndarray, np.ndarray]]:
        steps = 1 if self._mslab_resample == Inter.NEAREST else 32  # OpenCV's parts of a pixel
        position = np.floor(position * steps + 0.5 + steps / 2048) / steps
        reach = {Inter.NEAREST: [0], Inter.CUBIC: [-1, 0, 1, 2]}.get(self._mslab_resample, [0, 1])
        taps = []
        for offset in reach:
            pixel = np.floor(position) + offset
            distance = np.abs(pixel - position)
            weight = cubic_weight(distance) if self._mslab_resample == Inter.CUBIC else 1 - distance
            taps.append((pixel.clip(-1, length).astype(np.intp) + 1, weight))
        return taps


class RandomRotation(_Warp):
    """Turn anticlockwise by a random angle: within ±`degrees`, or from a (least, most) pair.

    An (H, W, C) image keeps its shape, unless `expand` makes room for its corners. What was outside
    it gets `fill_value`.

    >>> vision.RandomRotation((90, 90))(np.array([[1, 2], [3, 4]], np.uint8)).tolist()
    [[2, 4], [1, 3]]
    """

    _mslab_keeps_pil = True

    def __init__(
        self,
        degrees: Range,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Size = 0,
    ) -> None:
        self.degrees = _range("degrees", degrees)
        super().__init__(resample, fill_value)
        self.expand = checks.flag("expand", expand)
        self._mslab_center = center and checks.sequence("center", center, 2)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        size = np.array(image.shape[1::-1])  # as (x, y), like all that a matrix acts on
        linear = _linear(-random.uniform(*self.degrees), 1, 0, 0)
        matrix = _about(self._mslab_center or (size - 1) / 2, linear)
        if self.expand:
            needed = np.abs(linear) @ size
            matrix[:2, 2] += (needed - size) / 2
            size = np.rint(needed).astype(int)
        return self._mslab_warp(image, matrix, size[::-1].tolist())

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        fill = self._mslab_fill if picture.mode in ("RGB", "RGBA") else self._mslab_fill[0]
        angle = random.uniform(*self.degrees)
        return picture.rotate(
            angle, self._mslab_filter(), self.expand, self._mslab_center, fillcolor=fill
        )


class Rotate(RandomRotation):
    """Turn anticlockwise by `degrees`. With `expand`, the image grows to keep its corners."""

    _mslab_keeps_pil = False

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Size = 0,
    ) -> None:
        super().__init__((degrees, degrees), resample, expand, center, fill_value)


class RandomAffine(_Warp):
    """Turn clockwise, shift (by fractions of the size), scale and shear, by random amounts.

    An (H, W, C) image keeps its shape. What was outside it gets `fill_value`.

    Args:
        degrees, shear: angles within plus or minus this, or from a (least, most) pair.
        translate: (x, y) for up to that far either way, or (x least, x most, y least, y most).
        scale: (least, most).

    >>> to_the_right = vision.RandomAffine(0, translate=(0.25, 0.25, 0, 0))
    >>> to_the_right(np.array([[1, 2, 3, 4]], np.uint8)).tolist()
    [[0, 1, 2, 3]]
    """

    _mslab_keeps_pil = True

    def __init__(
        self,
        degrees: Range,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Range | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        self.degrees = _range("degrees", degrees)
        moves = checks.sequence("translate", translate or (0, 0), 2, 4)
        self.translate = (
            [(-abs(move), abs(move)) for move in moves]
            if len(moves) == 2
            else [moves[:2], moves[2:]]
        )
        self.translate = [checks.interval("translate", move, -1, 1) for move in self.translate]
        self._mslab_scale = checks.interval("scale", scale or (1, 1), 1e-9)
        both = isinstance(shear, Sequence) and len(shear) == 4
        shears: Any = (shear[:2], shear[2:]) if both else (shear or 0, 0)  # type: ignore[index]
        self.shear = [_range("shear", angles) for angles in shears]
        super().__init__(resample, fill_value)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        ranges = (self.degrees, self._mslab_scale, *self.shear, *self.translate)
        *shape, right, down = (random.uniform(*bounds) for bounds in ranges)
        size = np.array(image.shape[1::-1])
        matrix = _about((size - 1) / 2, _linear(*shape))
        matrix[:2, 2] += size * (right, down)
        return self._mslab_warp(image, matrix)


class Affine(RandomAffine):
    """Turn clockwise, shift by (x, y) fractions of the size, scale, and shear by (x, y) degrees."""

    _mslab_keeps_pil = False

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: Range,
        resample: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        right, down = checks.sequence("translate", translate, 2)
        x, y = checks.sequence("shear", shear, 2) if isinstance(shear, Sequence) else (shear, 0)
        moves = (right, right, down, down)
        super().__init__((degrees,) * 2, moves, (scale,) * 2, (x, x, y, y), resample, fill_value)


class _Tilt(_Warp):
    _mslab_resample = property(attrgetter("interpolation"))
    _mslab_fill: Any = (0, 0, 0)

    def __init__(self, interpolation: Inter) -> None:
        self.interpolation = _interpolation(interpolation)


class Perspective(_Tilt):
    """Tilt the image so that four (x, y) `start_points` land on the `end_points`."""

    _mslab_keeps_pil = True

    def __init__(
        self,
        start_points: Sequence[Sequence[int]],
        end_points: Sequence[Sequence[int]],
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        self.start_points = checks.sequence("start_points", start_points, 4)
        self.end_points = checks.sequence("end_points", end_points, 4)
        super().__init__(interpolation)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        return self._mslab_warp(image, _through(self.start_points, self.end_points))

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        from PIL.Image import Transform

        backwards = _through(self.end_points, self.start_points).ravel()[:8].tolist()
        return picture.transform(
            picture.size, Transform.PERSPECTIVE, backwards, self._mslab_filter()
        )


class RandomPerspective(Sometimes, _Tilt):
    """With probability `prob`, tilt Pillow's image by pulling its corners towards the middle."""

    _mslab_in_python = True

    def __init__(
        self, distortion_scale: float = 0.5, prob: float = 0.5, interpolation: Inter = Inter.BICUBIC
    ) -> None:
        self.distortion_scale = checks.number("distortion_scale", distortion_scale, 0, 1)
        Sometimes.__init__(self, prob)
        _Tilt.__init__(self, interpolation)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        sides = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        size = np.array(image.shape[1::-1]) - 1
        inwards = (0.5 - sides) * size * random.uniform(0, self.distortion_scale, (4, 2))
        return self._mslab_warp(image, _through(sides * size, sides * size + inwards))


def _interpolation(how: Inter) -> Inter:
    if checks.of_type("resample", how, Inter) in (Inter.ANTIALIAS, Inter.PILCUBIC):
        raise ValueError(f"Inter.{how.name} is only for resizing. Use Inter.BICUBIC.")
    return how


def _range(name: str, value: Any) -> tuple[float, float]:
    if isinstance(value, Real):
        value = (-checks.number(name, value, 0), value)
    return checks.interval(name, value)


def _linear(degrees: float, scale: float, shear_x: float, shear_y: float) -> np.ndarray:
    angle = math.radians(degrees)
    slant_x, slant_y = np.tan(np.radians([shear_x, shear_y])).tolist()
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return scale * turn @ [[1, 0], [-slant_y, 1]] @ [[1, -slant_x], [0, 1]]


def _about(centre: Any, linear: np.ndarray) -> np.ndarray:
    """The 3 x 3 matrix that does `linear` and leaves `centre` where it is."""
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = linear, centre - linear @ centre
    return matrix


def _through(starts: Any, ends: Any) -> np.ndarray:
    """The 3 x 3 matrix that takes four points to four others."""
    equations = []
    for (x, y), (u, v) in zip(starts, ends, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    return np.append(np.linalg.solve(equations, np.ravel(ends)), 1).reshape(3, 3)
