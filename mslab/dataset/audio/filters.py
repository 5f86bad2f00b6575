"""Filters for sound. Time is the last axis, and results are kept within -1 to 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dataset.transform import Transform


class LFilter(Transform):
    """Solve a[0] y[t] + a[1] y[t-1] + ... = b[0] x[t] + b[1] x[t-1] + ... for y."""

    def __init__(
        self, a_coeffs: Sequence[float], b_coeffs: Sequence[float], clamp: bool = True
    ) -> None:
        self.a_coeffs = checks.sequence("a_coeffs", a_coeffs)
        self.b_coeffs = checks.sequence("b_coeffs", b_coeffs, len(a_coeffs))
        self.clamp = checks.flag("clamp", clamp)
        if not a_coeffs or a_coeffs[0] == 0:
            raise ValueError("The filter divides by its first `a` coefficient, which cannot be 0.")

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        if value.dtype.kind != "f" or value.ndim == 0:
            raise RuntimeError(
                f"{self._mslab_name} needs an array of floats, not {value.dtype} {value.shape}."
            )
        result = np.apply_along_axis(self.__filter, -1, value).astype(value.dtype)
        return result.clip(-1, 1) if self.clamp else result

    def __filter(self, x: np.ndarray) -> list[float]:
        first, *feedback = self.a_coeffs
        y = np.convolve(x, self.b_coeffs)[: len(x)].tolist()
        for t in range(len(y)):
            y[t] = (y[t] - sum(a * y[t - lag] for lag, a in enumerate(feedback[:t], 1))) / first
        return y


class Biquad(LFilter):
    """The filter that looks two steps back."""

    def __init__(self, b0: float, b1: float, b2: float, a0: float, a1: float, a2: float) -> None:
        super().__init__((a0, a1, a2), (b0, b1, b2))


def _terms(sample_rate: int, frequency: float, quality: float) -> tuple[float, float]:
    """cos(w) and alpha, in which the Audio EQ Cookbook writes all its filters."""
    w = 2 * math.pi * frequency / checks.integer("sample_rate", sample_rate)
    return math.cos(w), math.sin(w) / (2 * checks.number("Q", quality, 1e-9, 1))


def _shelf(cos: float, alpha: float, gain: float, side: int) -> list[float]:
    """The coefficients that lift the low (`side` 1) or high (-1) frequencies by `gain` decibels."""
    lift = 10 ** (gain / 40)
    slope, coefficients = 2 * math.sqrt(lift) * alpha, []
    for scale, sign in ((lift, side), (1, -side)):
        ends = lift + 1 - sign * (lift - 1) * cos
        middle = 2 * (sign * (lift - 1) - (lift + 1) * cos)
        coefficients += [scale * (ends + slope), scale * middle, scale * (ends - slope)]
    return coefficients


class BassBiquad(Biquad):
    """Make what is below `central_freq` louder by `gain` decibels."""

    def __init__(
        self, sample_rate: int, gain: float, central_freq: float = 100.0, Q: float = 0.707
    ) -> None:
        super().__init__(*_shelf(*_terms(sample_rate, central_freq, Q), gain, 1))


class TrebleBiquad(Biquad):
    """Make what is above `central_freq` louder by `gain` decibels."""

    def __init__(
        self, sample_rate: int, gain: float, central_freq: float = 3000, Q: float = 0.707
    ) -> None:
        super().__init__(*_shelf(*_terms(sample_rate, central_freq, Q), gain, -1))


class LowpassBiquad(Biquad):
    """Keep what is below `cutoff_freq`."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = _terms(sample_rate, cutoff_freq, Q)
        super().__init__((1 - cos) / 2, 1 - cos, (1 - cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)


class HighpassBiquad(Biquad):
    """Keep what is above `cutoff_freq`."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = _terms(sample_rate, cutoff_freq, Q)
        super().__init__((1 + cos) / 2, -1 - cos, (1 + cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)
