"""exp, log and their kin on vectors. The C library's take one number at a time."""

import math

from mslab.kernels.native.kernel import helper
from mslab.kernels.native.vector import Numbers, exponent, magnitude, power_of_two, where

_LN2, _SQRT2, _TWO_BY_ROOT_PI = math.log(2), math.sqrt(2), 2 / math.sqrt(math.pi)
_LN2_HEAD = 355 / 512  # few bits, so that multiplying by it is exact
_ROUNDER = 1.5 * 2**23  # a float32 this large has no bits left for a fraction


@helper
def split_exp(x: Numbers) -> tuple[Numbers, Numbers]:
    """`(scale, rest)` with exp(x) = scale * (1 + rest), where scale is a power of two."""
    x = where(x < -88.0, -88.0, where(x > 88.7, 88.7, x))
    n = (x * (1 / _LN2) + _ROUNDER) - _ROUNDER
    r = (x - n * _LN2_HEAD) - n * (_LN2 - _LN2_HEAD)
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
    return power_of_two(n), r + r * r * (1 / 2 + r * (1 / 6 + r * tail))


@helper
def exp(x: Numbers) -> Numbers:
    scale, rest = split_exp(x)
    return scale * (1 + rest)


@helper
def log(x: Numbers) -> Numbers:
    """For x of 1 or more, or 0: a power of two, and a series for the factor that is left."""
    n = exponent(x * _SQRT2)
    return where(x == 0, -math.inf, n * _LN2 + _log1p(x / power_of_two(n) - 1))


@helper
def _log1p(x: Numbers) -> Numbers:
    """log(1 + x) for x from -0.5 to 1."""
    s = x / (x + 2)
    s2 = s * s
    tail = 1 / 9 + s2 * (1 / 11 + s2 * (1 / 13))
    return 2 * s * (1 + s2 * (1 / 3 + s2 * (1 / 5 + s2 * (1 / 7 + s2 * tail))))


@helper
def expm1(x: Numbers) -> Numbers:
    """exp(x) - 1, without losing the digits of a small x."""
    scale, rest = split_exp(x)
    return scale * rest + (scale - 1)


@helper
def softplus(x: Numbers) -> Numbers:
    return where(x > 0, x, 0) + _log1p(exp(0 - magnitude(x)))


@helper
def sigmoid(x: Numbers) -> Numbers:
    return 1 / (1 + exp(0 - x))


@helper
def tanh(x: Numbers) -> Numbers:
    grown = expm1(2 * where(magnitude(x) > 10, 10, magnitude(x)))
    return where(x < 0, -1, 1) * grown / (grown + 2)


@helper
def erf(x: Numbers) -> Numbers:
    """Taylor's series near 0. Further out, formula 7.1.26 of Abramowitz and Stegun."""
    x2, t = x * x, 1 / (1 + 0.3275911 * magnitude(x))
    tail = 1 / 216 + x2 * (-1 / 1320 + x2 * (1 / 9360 + x2 * (-1 / 75600)))
    near = x * (1 + x2 * (-1 / 3 + x2 * (1 / 10 + x2 * (-1 / 42 + x2 * tail)))) * _TWO_BY_ROOT_PI
    tail = 1.421413741 + t * (-1.453152027 + t * 1.061405429)
    far = 1 - t * (0.254829592 + t * (-0.284496736 + t * tail)) * exp(0 - x2)
    return where(x2 < 0.6, near, where(x < 0, 0 - far, far))
