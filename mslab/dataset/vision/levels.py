"""Transforms that give each of the 256 levels of brightness a new value."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab.dataset.vision.picture import OnPixels, Sometimes

_LEVELS = np.arange(256)


class _Levels(OnPixels):
    _mslab_channels: tuple[int, ...] = (0, 1, 3)

    def _mslab_table(self, counts: np.ndarray) -> np.ndarray:
        """The new value of each level, given how many pixels of a channel have it."""
        raise NotImplementedError

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        if image.dtype != np.uint8:
            raise RuntimeError(
                f"{self._mslab_name} needs uint8 pixels, not {image.dtype}. Put it before Rescale."
            )
        planes = image.transpose(2, 0, 1)
        tables = [self._mslab_table(np.bincount(plane.ravel(), minlength=256)) for plane in planes]
        return np.array(tables, np.uint8)[np.arange(len(planes)), image]


class Invert(_Levels):
    """The negative: 255 minus each value."""

    _mslab_keeps_pil = True
    _mslab_channels = (3,)

    def _mslab_table(self, counts: np.ndarray) -> np.ndarray:
        return 255 - _LEVELS


class Posterize(_Levels):
    """Keep only the highest `bits` of each value."""

    def __init__(self, bits: int) -> None:
        self.bits = checks.integer("bits", bits, 0, 8)

    def _mslab_table(self, counts: np.ndarray) -> np.ndarray:
        return _LEVELS - _LEVELS % 2 ** (8 - self.bits)


class Solarize(_Levels):
    """Invert the values within `threshold`: (least, most), or from one value upwards."""

    def __init__(self, threshold: float | Sequence[float]) -> None:
        bounds = threshold if isinstance(threshold, Sequence) else (threshold, threshold)
        self.threshold = checks.interval("threshold", bounds, 0, 255)

    def _mslab_table(self, counts: np.ndarray) -> np.ndarray:
        low, high = self.threshold
        within = _LEVELS.clip(low, high if high > low else 255) == _LEVELS
        return np.where(within, 255 - _LEVELS, _LEVELS)


class Equalize(_Levels):
    """Spread the values so that all levels are about equally common."""

    _mslab_keeps_pil = True

    def _mslab_table(self, counts: np.ndarray) -> np.ndarray:
        above = counts.cumsum() - counts[counts.nonzero()[0][0]]
        if not above[-1]:
            return _LEVELS
        return np.rint(above.astype(np.float32) * np.float32(255 / above[-1])).clip(0)

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        return import_module("PIL.ImageOps").equalize(picture)


class AutoContrast(_Levels):
    """Stretch the values to 0..255, apart from `cutoff` percent at each end and `ignore`."""

    _mslab_keeps_pil = True

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        self.cutoff = checks.number("cutoff", cutoff, 0, 50)
        ignored = [] if ignore is None else np.ravel(ignore).tolist()
        self.ignore = [checks.integer("ignore", level, 0, 255) for level in ignored]

    def _mslab_table(self, counts: np.ndarray) -> np.ndarray:
        counts[self.ignore] = 0
        cut = int(counts.sum() * self.cutoff / 100)
        low, high = (counts.cumsum() > cut).argmax(), 255 - (counts[::-1].cumsum() > cut).argmax()
        if high <= low:
            return _LEVELS
        scale = np.float32(255 / (high - low))
        return (_LEVELS.astype(np.float32) * scale - int(low) * scale).clip(0, 255)

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        return import_module("PIL.ImageOps").autocontrast(picture, self.cutoff, self.ignore)


class RandomInvert(Sometimes, Invert):
    """`Invert`, with probability `prob`."""

    _mslab_keeps_pil = False


class RandomEqualize(Sometimes, Equalize):
    """`Equalize`, with probability `prob`."""

    _mslab_keeps_pil = False


class RandomAutoContrast(Sometimes, AutoContrast):
    """`AutoContrast`, with probability `prob`."""

    _mslab_keeps_pil = False

    def __init__(
        self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None, prob: float = 0.5
    ) -> None:
        AutoContrast.__init__(self, cutoff, ignore)
        Sometimes.__init__(self, prob)


class RandomPosterize(OnPixels):
    """`Posterize` to a random number of `bits`, from (least, most)."""

    def __init__(self, bits: int | Sequence[int] = (8, 8)) -> None:
        self.bits = checks.interval("bits", checks.pair("bits", bits), 1, 8)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        bits = random.integers(int(self.bits[0]), int(self.bits[1]) + 1)
        return Posterize(int(bits))._mslab_pixels(image, random)


class RandomSolarize(OnPixels):
    """`Solarize` a random stretch of levels within `threshold`."""

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        self.threshold = checks.interval("threshold", threshold, 0, 255)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        ends = random.integers(int(self.threshold[0]), int(self.threshold[1]) + 1, 2)
        return Solarize(sorted(ends))._mslab_pixels(image, random)
