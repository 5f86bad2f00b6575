"""Transforms that change how an image is stored: its format, range of values and order of axes."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.sources.idx import what_else
from mslab.dataset.transform import Pointwise, Transform
from mslab.dataset.transforms import TypeCast
from mslab.dataset.values import is_pil
from mslab.dataset.vision.picture import ImageReadMode, require_image, to_pil
from mslab.dtype import as_numpy

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_BITS, _COLOUR_SPACE, _WHITE_IS_ZERO = 258, 262, 0  # two of TIFF's tags, and a value of the second


class Rescale(Pointwise):
    """Compute `image * rescale + shift`, in float32.

    The shape stays.

    >>> vision.Rescale(1 / 255, 0)(np.array([[0, 51, 255]], np.uint8)).round(3)
    array([[0. , 0.2, 1. ]], dtype=float32)
    """

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale, self.shift = checks.number("rescale", rescale), checks.number("shift", shift)

    def _mslab_many(self, images: np.ndarray) -> np.ndarray:
        # float64 in between rounds only once, as MindSpore's fused multiply-add does.
        scaled = np.multiply(images, np.float32(self.rescale), dtype=np.float64)
        return (scaled + np.float32(self.shift)).astype(np.float32)


class Normalize(Pointwise):
    """Compute `(image - mean) / std` for each channel, in float32. It does not divide by 255.

    The image is (H, W, C), or (C, H, W) with `is_hwc=False`. `mean` and `std` hold C values each,
    or one for all channels.

    >>> pixel = np.array([[[0.5, 0.5]]])  # (1, 1, 2)
    >>> vision.Normalize(mean=[0.5, 0.0], std=[1.0, 0.25])(pixel).tolist()
    [[[0.0, 2.0]]]
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self.mean = [checks.number("mean", x, 0, 255) for x in checks.sequence("mean", mean)]
        self.std = [checks.number("std", x, 0, 255) for x in checks.sequence("std", std, len(mean))]
        if 0 in self.std:
            raise ValueError(f"`std` must be above 0, but got {std}.")
        self.is_hwc = checks.flag("is_hwc", is_hwc)

    @property
    def _mslab_needs(self) -> str:  # type: ignore[override]
        return "HWC" if self.is_hwc else "CHW"

    def _mslab_many(self, images: np.ndarray) -> np.ndarray:
        require_image(self, images.shape[1:])
        channels = 1 if images.ndim == 3 else images.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channels):
            raise RuntimeError(
                f"{self._mslab_name} has {len(self.mean)} means, but an {self._mslab_needs} image "
                f"of shape {images.shape[1:]} has {channels} channel(s). If the channels are at "
                f"the other end, pass is_hwc={not self.is_hwc}."
            )
        shape = (-1,) if self.is_hwc else (-1, 1, 1)
        mean, std = (np.array(x, np.float32).reshape(shape) for x in (self.mean, self.std))
        return (images.astype(np.float32, copy=False) - mean) / std


class NormalizePad(Transform):
    """`Normalize`, and then one more channel of zeros, which some devices compute faster."""

    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        dtype: str = "float32",
        is_hwc: bool = True,
    ) -> None:
        checks.one_of("dtype", dtype, ("float32", "float16"))
        self._mslab_normalize, self.dtype = Normalize(mean, std, is_hwc), dtype

    def _mslab_one(self, image: Any, random: Generator) -> np.ndarray:
        image, axis = self._mslab_normalize(image), -1 if self._mslab_normalize.is_hwc else 0
        image = np.expand_dims(image, axis) if image.ndim == 2 else image
        return np.insert(image, image.shape[axis], 0, axis).astype(self.dtype)


class LinearTransformation(Transform):
    """Flatten the image, subtract `mean_vector`, multiply by the matrix and restore the shape."""

    _mslab_in_python = True

    def __init__(self, transformation_matrix: np.ndarray, mean_vector: np.ndarray) -> None:
        self.__matrix = checks.of_type("transformation_matrix", transformation_matrix, np.ndarray)
        self.__mean = checks.of_type("mean_vector", mean_vector, np.ndarray)
        if self.__matrix.shape != self.__mean.shape * 2:
            raise ValueError(
                f"The matrix must be (n, n) and the mean (n,), not {self.__matrix.shape} and "
                f"{self.__mean.shape}."
            )

    def _mslab_one(self, image: Any, random: Generator) -> np.ndarray:
        if np.size(image) != self.__mean.size:
            raise RuntimeError(
                f"{self._mslab_name} takes {self.__mean.size} values, but got {np.shape(image)}."
            )
        return ((np.ravel(image) - self.__mean) @ self.__matrix).reshape(np.shape(image))


class HWC2CHW(Pointwise):
    """Move the channels to the front, where Conv2d expects them: (H, W, C) becomes (C, H, W).

    >>> vision.HWC2CHW()(np.zeros((28, 32, 3))).shape
    (3, 28, 32)
    """

    _mslab_needs, _mslab_gives = "HWC", "CHW"

    def _mslab_many(self, images: np.ndarray) -> np.ndarray:
        require_image(self, images.shape[1:], most_axes=3)
        return images if images.ndim == 3 else np.ascontiguousarray(images.transpose(0, 3, 1, 2))


class ToTensor(HWC2CHW):
    """Divide by 255 and move the channels to the front. The result is still a NumPy array."""

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = as_numpy(output_type)

    def _mslab_many(self, images: np.ndarray) -> np.ndarray:
        images = super()._mslab_many(images[..., None] if images.ndim == 3 else images)
        kind: Any = np.float64 if self.output_type == np.float64 else np.float32
        return (images.astype(kind) * kind(1 / 255)).astype(self.output_type, copy=False)


class ToType(TypeCast):
    """Convert to another dtype: the same as `transforms.TypeCast`."""


class Decode(Transform):
    """Turn the bytes of a picture file into (H, W, 3) RGB pixels, or into Pillow's Image."""

    _mslab_slow = True

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = checks.flag("to_pil", to_pil)

    @property
    def _mslab_in_python(self) -> bool:  # type: ignore[override]
        return self.to_pil

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        if is_pil(value) or value.ndim > 1:
            raise RuntimeError(
                f"{self._mslab_name} needs a file's bytes, but this image is decoded already."
            )
        picture = _open_picture(value)
        if picture.mode == "F" or (picture.mode == "I" and picture.format == "TIFF"):
            raise RuntimeError(
                "The picture holds floats, or signed or 32-bit integers, so nothing says which "
                "value is white. Save it with 8 bits, or read it in a function of your own, with "
                "np.array(PIL.Image.open(...))."
            )
        try:
            picture = _in_rgb(picture, self.to_pil)
        except (OSError, SyntaxError, ValueError) as error:
            raise RuntimeError(f"The picture is cut short or damaged ({error}).") from None
        return picture if self.to_pil else np.array(picture)


class ToPIL(Transform):
    """Turn a uint8 array into Pillow's Image, for the transforms that follow in the same `map`."""

    _mslab_in_python = True

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        if is_pil(value):
            return value
        require_image(self, value.shape, most_axes=3)
        if value.ndim == 3 and (value.shape[2] > 4 or value.dtype != np.uint8):
            raise TypeError(f"ToPIL needs a uint8 (H, W, C) image: {value.dtype} {value.shape}.")
        return to_pil(value)


class ToNumpy(Transform):
    """Turn Pillow's Image into an array."""

    _mslab_in_python = True

    def _mslab_one(self, value: Any, random: Generator) -> np.ndarray:
        return np.array(value)


def read_file(filename: str) -> np.ndarray:
    """The bytes of a file, as uint8."""
    path = Path(checks.of_type("filename", filename, str))
    if not path.is_file():
        raise RuntimeError(f"There is no file '{path}', seen from {Path.cwd()}.")
    return np.fromfile(path, np.uint8)


def read_image(filename: str, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """The uint8 pixels of a picture file: (H, W, 3) for colours, or (H, W, 1) for grey."""
    checks.of_type("mode", mode, ImageReadMode)
    data = read_file(filename)
    try:
        pixels = Decode()(data)
    except RuntimeError as error:
        raise RuntimeError(f"'{filename}': {error}") from None
    is_grey = _open_picture(data).mode in ("1", "L", "I", "I;16", "I;16B")
    if mode == ImageReadMode.GRAYSCALE or (mode == ImageReadMode.UNCHANGED and is_grey):
        return np.array(to_pil(pixels).convert("L"))[..., None]
    return pixels


def _in_rgb(picture: Any, as_pillow_would: bool) -> Any:
    """Eight bits for each of three colours. MindSpore decodes with OpenCV, or else with Pillow."""
    tags = getattr(picture, "tag_v2", {})  # only a TIFF has them
    if picture.mode.startswith("I"):  # deep grey, which `convert` would clip to white
        values = np.asarray(picture)
        if not as_pillow_would or values.max() > 255:
            values = values >> tags.get(_BITS, (16,))[0] - 8
        levels = values.astype(np.uint8)
        picture = to_pil(255 - levels if tags.get(_COLOUR_SPACE) == _WHITE_IS_ZERO else levels)
    elif tags and picture.mode == "RGBA" and not as_pillow_would:  # OpenCV lays it on black
        return to_pil(np.asarray(picture.convert("RGBa"))[..., :3])
    return picture.convert("RGB")


@internal
def is_picture(path: Path) -> bool:
    """Whether a file begins as a picture does, whatever it is called."""
    from PIL import Image

    with suppress(OSError, SyntaxError, ValueError), Image.open(path, formats=_FORMATS):
        return True
    return False


def _open_picture(data: np.ndarray) -> Any:
    """Pillow's Image for the bytes of a file. Only its header has been read so far."""
    from PIL import Image

    # `Dataset.save` widens a file's uint8 bytes to int32.
    content = (data.astype(np.uint8) if data.dtype == np.int32 else data).tobytes()
    try:
        return Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise RuntimeError(f"The picture is too large. {error}") from None
    except (OSError, SyntaxError, ValueError):
        if content.startswith((b"II*\0", b"MM\0*")):
            raise RuntimeError(
                "The TIFF is damaged, or holds floats or many channels. Save it as a PNG, or read "
                "it in a function of your own."
            ) from None
        cause = what_else(content[:500]) or "It is not a JPEG, PNG, BMP, GIF, TIFF or WebP picture."
        raise RuntimeError(f"The file cannot be decoded. {cause}") from None
