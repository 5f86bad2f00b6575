"""Transforms that change colours and sharpness."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.transform import Transform
from mslab.dataset.values import is_pil
from mslab.dataset.vision.picture import OnPixels, Sometimes, like

Range = float | Sequence[float]


class _Enhance(OnPixels):
    """Blend with a dull version of the image: a factor of 0 gives that, 1 the image, 2 more."""

    _mslab_channels: tuple[int, ...] = (3,)
    _mslab_keeps_pil = True
    _mslab_pillows_name: str
    _mslab_factor: float

    def _mslab_dull(self, image: np.ndarray) -> Any:
        raise NotImplementedError

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        factor = np.float32(self._mslab_factor)
        return like(image * float(factor) + self._mslab_dull(image) * float(1 - factor), image)

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        enhancer = getattr(import_module("PIL.ImageEnhance"), self._mslab_pillows_name)
        return enhancer(picture).enhance(self._mslab_factor)


class AdjustBrightness(_Enhance):
    """0 gives black, 1 the same image, and more a brighter one."""

    _mslab_channels, _mslab_pillows_name = (), "Brightness"

    def __init__(self, brightness_factor: float) -> None:
        self._mslab_factor = checks.number("brightness_factor", brightness_factor, 0)

    def _mslab_dull(self, image: np.ndarray) -> Any:
        return 0


class AdjustContrast(_Enhance):
    """0 gives plain grey, 1 the same image, and more a harder one."""

    _mslab_pillows_name = "Contrast"

    def __init__(self, contrast_factor: float) -> None:
        self._mslab_factor = checks.number("contrast_factor", contrast_factor, 0)

    def _mslab_dull(self, image: np.ndarray) -> Any:
        mean = grey(image).mean()
        return mean if image.dtype.kind == "f" else int(mean + 0.5)


class AdjustSaturation(_Enhance):
    """0 gives shades of grey, 1 the same image, and more a more colourful one."""

    _mslab_pillows_name = "Color"

    def __init__(self, saturation_factor: float) -> None:
        self._mslab_factor = checks.number("saturation_factor", saturation_factor, 0)

    def _mslab_dull(self, image: np.ndarray) -> Any:
        return grey(image)


class AdjustSharpness(_Enhance):
    """0 gives a blurred image, 1 the same, and more a sharper one."""

    _mslab_channels, _mslab_keeps_pil, _mslab_pillows_name = (), False, "Sharpness"

    def __init__(self, sharpness_factor: float) -> None:
        self._mslab_factor = checks.number("sharpness_factor", sharpness_factor, 0)

    def _mslab_dull(self, image: np.ndarray) -> Any:
        around = _smooth(_smooth(image, np.ones(3), 0), np.ones(3), 1)
        blurred = image.copy()
        blurred[1:-1, 1:-1] = like((around + 4.0 * image) / 13, image)[1:-1, 1:-1]
        return blurred


class RandomAdjustSharpness(Sometimes, AdjustSharpness):
    """`AdjustSharpness(degree)`, with probability `prob`."""

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        AdjustSharpness.__init__(self, degree)
        Sometimes.__init__(self, prob)


class AdjustHue(OnPixels):
    """Turn the colour wheel by a fraction of a circle, from -0.5 to 0.5."""

    _mslab_keeps_pil = True
    _mslab_channels = (3,)

    def __init__(self, hue_factor: float) -> None:
        self._mslab_factor = checks.number("hue_factor", hue_factor, -0.5, 0.5)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        hsv = _to_hsv(image.astype(np.float64))
        if image.dtype == np.uint8:  # OpenCV keeps hue and saturation in bytes too
            hue = np.floor(hsv[..., 0] * 256 + 0.5) + int(self._mslab_factor * 255)
            hsv[..., 0] = hue % 256 / 255
            hsv[..., 1] = np.floor(hsv[..., 1] * 255 + 0.5) / 255
        else:
            hsv[..., 0] += self._mslab_factor
        return like(_to_rgb(hsv), image)

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        if picture.mode != "RGB":
            return picture
        hue, *others = picture.convert("HSV").split()
        hue = hue.point(lambda value: (value + int(self._mslab_factor * 255)) % 256)
        return import_module("PIL.Image").merge("HSV", (hue, *others)).convert("RGB")


class AdjustGamma(OnPixels):
    """Compute `gain * image ** gamma`, on a scale from 0 to 1."""

    _mslab_keeps_pil = True
    _mslab_channels = (0, 1, 3)

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma, self.gain = checks.number("gamma", gamma, 0), checks.number("gain", gain)

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        if image.dtype.kind == "f":
            return like((self.gain * image**self.gamma).clip(0, 1), image)
        return like(np.floor(255.999 * self.gain * (image / 255) ** self.gamma), image)


class RandomColorAdjust(Transform):
    """Change four things in a random order. Each takes (least, most), or how far it may stray."""

    def __init__(
        self,
        brightness: Range = (1, 1),
        contrast: Range = (1, 1),
        saturation: Range = (1, 1),
        hue: Range = (0, 0),
    ) -> None:
        self.brightness = _around("brightness", brightness, 1, 0, np.inf)
        self.contrast = _around("contrast", contrast, 1, 0, np.inf)
        self.saturation = _around("saturation", saturation, 1, 0, np.inf)
        self.hue = _around("hue", hue, 0, -0.5, 0.5)

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        if not is_pil(value) and (value.ndim < 3 or value.shape[-1] != 3):
            raise RuntimeError(
                f"{self._mslab_name} needs an image of shape (H, W, 3), but got {value.shape}."
            )
        changes: list[tuple[Any, tuple[float, float], int]] = [
            (AdjustBrightness, self.brightness, 1),
            (AdjustContrast, self.contrast, 1),
            (AdjustSaturation, self.saturation, 1),
            (AdjustHue, self.hue, 0),
        ]
        for place in random.permutation(4):
            kind, bounds, neutral = changes[place]
            if bounds != (neutral, neutral):
                value = kind(random.uniform(*bounds))._mslab_one(value, random)
        return value


class _RandomDegree(Transform):
    _mslab_kind: Any

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        self.degrees = checks.interval("degrees", degrees, 0)

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        change = self._mslab_kind(random.uniform(*self.degrees))
        apply = change._mslab_pillow if is_pil(value) else change._mslab_one
        return apply(value, random)


class RandomColor(_RandomDegree):
    """`AdjustSaturation` by a random factor within `degrees`."""

    _mslab_kind = AdjustSaturation


class RandomSharpness(_RandomDegree):
    """`AdjustSharpness` by a random factor within `degrees`."""

    _mslab_kind = AdjustSharpness


class Grayscale(OnPixels):
    """Turn Pillow's image into shades of grey, in 1 channel or 3 equal ones."""

    _mslab_in_python = True

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = checks.one_of("num_output_channels", num_output_channels, (1, 3))

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        return picture.convert("L").convert("L" if self.num_output_channels == 1 else "RGB")


class RandomGrayscale(Sometimes):
    """With probability `prob`, turn Pillow's image into shades of grey. Its channels stay."""

    _mslab_in_python = True

    def __init__(self, prob: float = 0.1) -> None:
        super().__init__(prob)

    def _mslab_pillow(self, picture: Any, random: Generator) -> Any:
        return picture.convert("L").convert(picture.mode)


class GaussianBlur(OnPixels):
    """Blur with a bell curve of an odd `kernel_size` and a width `sigma`, each as (x, y) or one."""

    def __init__(self, kernel_size: int | Sequence[int], sigma: Range | None = None) -> None:
        self.kernel_size = checks.pair("kernel_size", kernel_size)
        if not all(size % 2 for size in self.kernel_size):
            raise ValueError(f"`kernel_size` must be odd, but got {kernel_size}.")
        sigmas = sigma if isinstance(sigma, Sequence) else (sigma or 0,) * 2
        self.sigma = [checks.number("sigma", x, 0) for x in checks.sequence("sigma", sigmas, 2)]

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        blurred = image
        for axis, size, sigma in zip((1, 0), self.kernel_size, self.sigma, strict=True):
            distance = (np.arange(size) - size // 2) / (sigma or size * 0.15 + 0.35)
            bell = np.exp(-0.5 * distance**2)
            blurred = _smooth(blurred, bell / bell.sum(), axis)
        return like(blurred, image)


class RgbToHsv(Transform):
    """Turn RGB between 0 and 1 into hue, saturation and value. The default layout is CHW."""

    _mslab_in_python = True

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = checks.flag("is_hwc", is_hwc)

    def _mslab_convert(self, image: np.ndarray) -> np.ndarray:
        return _to_hsv(image)

    def _mslab_one(self, value: Any, random: Generator) -> np.ndarray:
        axis = -1 if self.is_hwc else -3
        if not isinstance(value, np.ndarray) or value.ndim < 3 or value.shape[axis] != 3:
            layout = "(H, W, 3)" if self.is_hwc else "(3, H, W)"
            raise TypeError(f"{type(self).__name__} needs a {layout} array: {np.shape(value)}.")
        converted = self._mslab_convert(np.moveaxis(value, axis, -1).astype(float))
        return np.moveaxis(converted, -1, axis)


class HsvToRgb(RgbToHsv):
    """The reverse of `RgbToHsv`."""

    def _mslab_convert(self, image: np.ndarray) -> np.ndarray:
        return _to_rgb(image)


@internal
def grey(image: np.ndarray) -> np.ndarray:
    """Brightness as the eye sees it, (H, W, 1). The weights are 0.299, 0.587 and 0.114."""
    return like(image @ np.array([[9798], [19235], [3735]]) / 2**15, image)


def _to_hsv(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    value, spread = rgb.max(-1), np.ptp(rgb, axis=-1)
    sixths = [green - blue, blue - red + 2 * spread, red - green + 4 * spread]
    hue = np.choose(rgb.argmax(-1), sixths) / np.where(spread, 6 * spread, 1) % 1
    return np.stack([hue, spread / np.where(value, value, 1), value], -1)


def _to_rgb(hsv: np.ndarray) -> np.ndarray:
    hue, saturation, value = np.split(hsv, 3, -1)
    sixth = (hue * 6 + np.array([5, 3, 1])) % 6
    return value * (1 - saturation * np.minimum(sixth, 4 - sixth).clip(0, 1))


def _smooth(image: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
    """A weighted sum of each pixel's neighbours along one axis, mirrored at the edges."""
    places = np.pad(np.arange(image.shape[axis]), len(weights) // 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(image.take(places, axis), len(weights), axis)
    return windows @ weights


def _around(name: str, value: Any, neutral: float, low: float, high: float) -> tuple[float, float]:
    if isinstance(value, Real):
        reach = checks.number(name, value, 0)
        value = (max(neutral - reach, low), neutral + reach)
    return checks.interval(name, value, low, high)
