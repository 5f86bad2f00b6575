"""Augmentations that draw other augmentations, and their strength, at random."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab.dataset.transforms import Compose, RandomApply, RandomChoice
from mslab.dataset.vision.colour import (
    AdjustBrightness,
    AdjustContrast,
    AdjustSaturation,
    AdjustSharpness,
)
from mslab.dataset.vision.levels import AutoContrast, Equalize, Invert, Posterize, Solarize
from mslab.dataset.vision.picture import Inter, OnPixels, fill_colour
from mslab.dataset.vision.resize import Size
from mslab.dataset.vision.warp import Affine, Rotate

_SIGNED = {"ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"}
_SIGNED |= {"Brightness", "Color", "Contrast", "Sharpness"}
_PLAIN = {"Identity": (0, 0), "AutoContrast": (0, 0), "Equalize": (0, 0)}


def _strengths(shear: float, move: float, turn: float, tint: float, bits: int) -> dict[str, Any]:
    """For each operation, its argument at the weakest and at the strongest."""
    return {
        **dict.fromkeys(["ShearX", "ShearY"], (0, shear)),
        **dict.fromkeys(["TranslateX", "TranslateY"], (0, move)),
        **dict.fromkeys(["Brightness", "Color", "Contrast", "Sharpness"], (0, tint)),
        **{"Rotate": (0, turn), "Posterize": (8, bits), "Solarize": (255, 0), **_PLAIN},
    }


class RandomSelectSubpolicy(RandomChoice):
    """Choose one list of (transform, probability) pairs, and go through it."""

    def __init__(self, policy: Sequence[Sequence[tuple[Callable[..., Any], float]]]) -> None:
        self.policy = checks.sequence("policy", policy)
        lists = [checks.sequence("policy[i]", pairs) for pairs in policy]
        lists = [[checks.sequence("policy[i][j]", pair, 2) for pair in pairs] for pairs in lists]
        super().__init__([Compose([RandomApply([op], p) for op, p in pairs]) for pairs in lists])


class _Policy(OnPixels):
    _mslab_channels = (3,)
    _mslab_strengths: ClassVar = _strengths(shear=0.3, move=150 / 331, turn=30, tint=0.9, bits=4)

    def __init__(self, bins: int, interpolation: Inter, fill_value: Size) -> None:
        self.num_magnitude_bins = checks.integer("num_magnitude_bins", bins, 2)
        self.interpolation = checks.of_type("interpolation", interpolation, Inter)
        self.fill_value = fill_colour(fill_value)

    def _mslab_draw(self, random: Generator) -> Iterator[tuple[str, int]]:
        """The operations for one image, each with its magnitude."""
        raise NotImplementedError

    def _mslab_shift(self, amount: float, length: int) -> float:
        """Whole pixels, as a fraction of the image."""
        return int(amount * length) / length

    def _mslab_pixels(self, image: np.ndarray, random: Generator) -> np.ndarray:
        for name, magnitude in self._mslab_draw(random):
            weakest, strongest = self._mslab_strengths[name]
            amount = np.linspace(weakest, strongest, self.num_magnitude_bins)[magnitude]
            if name in _SIGNED and random.random() < 0.5:
                amount = -amount
            if name != "Identity":
                operation = self.__make(name, float(amount), *image.shape[:2])
                image = operation._mslab_one(image, random)
        return image

    def __make(self, name: str, amount: float, height: int, width: int) -> Any:
        how = (self.interpolation, self.fill_value)
        makers: dict[str, Callable[[], Any]] = {
            "ShearX": lambda: Affine(0, (0, 0), 1, (math.degrees(amount), 0), *how),
            "ShearY": lambda: Affine(0, (0, 0), 1, (0, math.degrees(amount)), *how),
            "TranslateX": lambda: Affine(0, (self._mslab_shift(amount, width), 0), 1, 0, *how),
            "TranslateY": lambda: Affine(0, (0, self._mslab_shift(amount, height)), 1, 0, *how),
            "Rotate": lambda: Rotate(amount, how[0], fill_value=how[1]),
            "Brightness": lambda: AdjustBrightness(1 + amount),
            "Color": lambda: AdjustSaturation(1 + amount),
            "Contrast": lambda: AdjustContrast(1 + amount),
            "Sharpness": lambda: AdjustSharpness(1 + amount),
            "Posterize": lambda: Posterize(round(amount)),
            "Solarize": lambda: Solarize(math.ceil(amount)),
            "AutoContrast": AutoContrast,
            "Equalize": Equalize,
            "Invert": Invert,
        }
        return makers[name]()


class RandAugment(_Policy):
    """Apply `num_ops` of 14 operations to an RGB image, all at one `magnitude`."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill_value)
        self.num_ops = checks.integer("num_ops", num_ops, 0)
        self.magnitude = checks.integer("magnitude", magnitude, 0, num_magnitude_bins - 1)

    def _mslab_draw(self, random: Generator) -> Iterator[tuple[str, int]]:
        for name in random.choice(list(self._mslab_strengths), self.num_ops):
            yield name, self.magnitude


class TrivialAugmentWide(_Policy):
    """Apply one of 14 operations to an RGB image, at a random magnitude."""

    _mslab_strengths: ClassVar = _strengths(shear=0.99, move=32, turn=135, tint=0.99, bits=2)

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill_value)

    def _mslab_shift(self, amount: float, length: int) -> float:
        return float(np.clip(int(amount) / length, -1, 1))  # here the amount is in pixels

    def _mslab_draw(self, random: Generator) -> Iterator[tuple[str, int]]:
        name = random.choice(list(self._mslab_strengths))
        yield name, int(random.integers(self.num_magnitude_bins))


class AutoAugmentPolicy(Enum):
    """The data set for which a policy was learned."""

    IMAGENET, CIFAR10, SVHN = "imagenet", "cifar10", "svhn"


# The policies of Cubuk et al. (2019). A pair of steps ends in a comma. A step is an operation, its
# probability in tenths, and its magnitude.
_LEARNED = {
    "imagenet": """Posterize 4 8 Rotate 6 9, Solarize 6 5 AutoContrast 6 0,
        Equalize 8 0 Equalize 6 0, Posterize 6 7 Posterize 6 6, Equalize 4 0 Solarize 2 4,
        Equalize 4 0 Rotate 8 8, Solarize 6 3 Equalize 6 0, Posterize 8 5 Equalize 10 0,
        Rotate 2 3 Solarize 6 8, Equalize 6 0 Posterize 4 6, Rotate 8 8 Color 4 0,
        Rotate 4 9 Equalize 6 0, Equalize 0 0 Equalize 8 0, Invert 6 0 Equalize 10 0,
        Color 6 4 Contrast 10 8, Rotate 8 8 Color 10 2, Color 8 8 Solarize 8 7,
        Sharpness 4 7 Invert 6 0, ShearX 6 5 Equalize 10 0, Color 4 0 Equalize 6 0,
        Equalize 4 0 Solarize 2 4, Solarize 6 5 AutoContrast 6 0, Invert 6 0 Equalize 10 0,
        Color 6 4 Contrast 10 8, Equalize 8 0 Equalize 6 0""",
    "cifar10": """Invert 1 0 Contrast 2 6, Rotate 7 2 TranslateX 3 9, Sharpness 8 1 Sharpness 9 3,
        ShearY 5 8 TranslateY 7 9, AutoContrast 5 0 Equalize 9 0, ShearY 2 7 Posterize 3 7,
        Color 4 3 Brightness 6 7, Sharpness 3 9 Brightness 7 9, Equalize 6 0 Equalize 5 0,
        Contrast 6 7 Sharpness 6 5, Color 7 7 TranslateX 5 8, Equalize 3 0 AutoContrast 4 0,
        TranslateY 4 3 Sharpness 2 6, Brightness 9 6 Color 2 8, Solarize 5 2 Invert 0 0,
        Equalize 2 0 AutoContrast 6 0, Equalize 2 0 Equalize 6 0, Color 9 9 Equalize 6 0,
        AutoContrast 8 0 Solarize 2 8, Brightness 1 3 Color 7 0, Solarize 4 5 AutoContrast 9 0,
        TranslateY 9 9 TranslateY 7 9, AutoContrast 9 0 Solarize 8 3, Equalize 8 0 Invert 1 0,
        TranslateY 7 9 AutoContrast 9 0""",
    "svhn": """ShearX 9 4 Invert 2 0, ShearY 9 8 Invert 7 0, Equalize 6 0 Solarize 6 6,
        Invert 9 0 Equalize 6 0, Equalize 6 0 Rotate 9 3, ShearX 9 4 AutoContrast 8 0,
        ShearY 9 8 Invert 4 0, ShearY 9 5 Solarize 2 6, Invert 9 0 AutoContrast 8 0,
        Equalize 6 0 Rotate 9 3, ShearX 9 4 Solarize 3 3, ShearY 8 8 Invert 7 0,
        Equalize 9 0 TranslateY 6 6, Invert 9 0 Equalize 6 0, Contrast 3 3 Rotate 8 4,
        Invert 8 0 TranslateY 0 2, ShearY 7 6 Solarize 4 8, Invert 6 0 Rotate 8 4,
        ShearY 3 7 TranslateX 9 3, ShearX 1 6 Invert 6 0, Solarize 7 2 TranslateY 6 7,
        ShearY 8 4 Invert 8 0, ShearX 7 9 TranslateY 8 3, ShearY 8 5 AutoContrast 7 0,
        ShearX 7 2 Invert 1 0""",
}


class AutoAugment(_Policy):
    """Apply to an RGB image one of 25 pairs of operations that were learned on a data set."""

    _mslab_strengths: ClassVar = {**_Policy._mslab_strengths, "Invert": (0, 0)}

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(10, interpolation, fill_value)
        self.policy = checks.of_type("policy", policy, AutoAugmentPolicy)

    def _mslab_draw(self, random: Generator) -> Iterator[tuple[str, int]]:
        words = random.choice(_LEARNED[self.policy.value].split(",")).split()
        for name, tenths, magnitude in (words[:3], words[3:]):
            if random.random() < int(tenths) / 10:
                yield name, int(magnitude)
