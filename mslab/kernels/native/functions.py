"""exp and log on vectors. The C library's take one number at a time."""

import math

from mslab.kernels.native.kernel import helper
from mslab.kernels.native.vector import Numbers, exponent, power_of_two, where

_LN2, _SQRT2 = math.log(2), math.sqrt(2)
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
    """For x of 1 or more: a power of two, and a series for the factor near 1 that is left."""
    n = exponent(x * _SQRT2)
    near_one = x / power_of_two(n)
    s = (near_one - 1) / (near_one + 1)
    s2 = s * s
    return n * _LN2 + 2 * s * (1 + s2 * (1 / 3 + s2 * (1 / 5 + s2 * (1 / 7 + s2 * (1 / 9)))))
