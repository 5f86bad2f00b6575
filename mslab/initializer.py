"""Initializers: the values that a parameter starts from."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.seed import generator
from mslab.dtype import float32
from mslab.tensor import Tensor

__all__ = [
    "Constant", "Dirac", "HeNormal", "HeUniform", "Identity", "Initializer", "Normal", "One",
    "Orthogonal", "Sparse", "TruncatedNormal", "Uniform", "VarianceScaling", "XavierNormal",
    "XavierUniform", "Zero", "initializer",
]  # fmt: skip


class Initializer:
    """A way to fill an array. For your own, subclass this and write `_initialize(self, arr)`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: np.ndarray) -> None:
        raise NotImplementedError(
            f"{type(self).__name__} needs a method _initialize(self, arr) that fills the array, "
            "for example with arr[...] = values."
        )

    def __call__(self, arr: np.ndarray) -> None:
        self._initialize(arr)

    def __repr__(self) -> str:
        settings = [f"{key}={value!r}" for key, value in vars(self).items() if key[0] != "_"]
        return f"{type(self).__name__}({', '.join(settings)})"


class Constant(Initializer):
    """The same value everywhere.

    >>> from mindspore.common.initializer import Constant, initializer
    >>> w = initializer(Constant(0.5), (1, 3))
    >>> print(w)
    [[0.5 0.5 0.5]]
    """

    def __init__(self, value: Any) -> None:
        self.value = value

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.value


class Zero(Initializer):
    """All zeros: fine for biases, but weights that start equal never learn to differ.

    >>> from mindspore.common.initializer import Zero, initializer
    >>> w = initializer(Zero(), (1, 3))
    >>> print(w)
    [[0. 0. 0.]]
    """

    def _initialize(self, arr: np.ndarray) -> None:
        arr.fill(0)


class One(Initializer):
    """All ones.

    >>> from mindspore.common.initializer import One, initializer
    >>> w = initializer(One(), (1, 3))
    >>> print(w)
    [[1. 1. 1.]]
    """

    def _initialize(self, arr: np.ndarray) -> None:
        arr.fill(1)


class Uniform(Initializer):
    """The uniform distribution on [-scale, scale]. Its standard deviation is `scale / sqrt(3)`.

    >>> from mindspore.common.initializer import Uniform, initializer
    >>> w = initializer(Uniform(0.5), (300, 200))
    >>> print(f"{float(w.min()):.2f} to {float(w.max()):.2f}")
    -0.50 to 0.50
    """

    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.scale * generator().uniform(-1, 1, arr.shape)


class Normal(Initializer):
    """The normal distribution. Note that `sigma`, its standard deviation, comes first.

    >>> from mindspore.common.initializer import Normal, initializer
    >>> w = initializer(Normal(0.2), (300, 200))
    >>> print(f"{float(w.std()):.2f}")
    0.20
    """

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        self.sigma, self.mean = sigma, mean

    def _initialize(self, arr: np.ndarray) -> None:
        if self.sigma < 0:
            raise ValueError(f"sigma is a width and must not be negative, but got {self.sigma}.")
        arr[...] = generator().normal(self.mean, self.sigma, arr.shape)


class TruncatedNormal(Normal):
    """The normal distribution, cut off at the values `a` and `b` (not at so many sigmas).

    >>> from mindspore.common.initializer import TruncatedNormal, initializer
    >>> w = initializer(TruncatedNormal(1.0, a=-0.5, b=0.5), (100, 100))
    >>> print(f"{float(w.min()):.2f} to {float(w.max()):.2f}")
    -0.50 to 0.50
    """

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _initialize(self, arr: np.ndarray) -> None:
        super()._initialize(arr)
        outside = (arr < self.a) | (arr > self.b)
        if not outside.any():
            return
        # Draw those again, this time as quantiles of the part of the curve that is allowed.
        curve = NormalDist(self.mean, self.sigma)
        low, high = curve.cdf(self.a), curve.cdf(self.b)
        if high - low < 1e-12:
            raise ValueError(f"{self} has next to no values between a and b. Move them apart.")
        quantiles = generator().uniform(low, high, outside.sum()).clip(1e-300, 1 - 1e-16)
        arr[outside] = [curve.inv_cdf(quantile) for quantile in quantiles]


def _assignment(arr: np.ndarray, num: Any) -> np.ndarray:
    """Programs import this, like the next three, for initializers of their own."""
    arr[...] = num
    return arr


def _calculate_fan_in_and_fan_out(shape: Sequence[int]) -> tuple[int, int]:
    """How many inputs feed each output of a layer, and how many outputs each input feeds."""
    if len(shape) < 2:
        raise ValueError(
            f"This initializer is for weights, which have two axes or more, but the shape is "
            f"{tuple(shape)}. For a bias use 'zeros', Uniform or Normal."
        )
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _calculate_correct_fan(shape: Sequence[int], mode: str) -> int:
    fans = dict(zip(("fan_in", "fan_out"), _calculate_fan_in_and_fan_out(shape), strict=True))
    return _choose("mode", mode.lower(), fans)


def _calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much larger weights must be to make up for what the activation takes away."""
    slope = 0.01 if param is None else param
    linear = [f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)]
    gains = {"relu": 2**0.5, "leaky_relu": (2 / (1 + slope**2)) ** 0.5, "tanh": 5 / 3}
    gains |= dict.fromkeys(["sigmoid", "linear", *linear], 1)
    return _choose("nonlinearity", nonlinearity, gains)


def _choose(setting: str, choice: str, table: dict[str, Any]) -> Any:
    return table[checks.one_of(setting, choice, table)]


class XavierNormal(Initializer):
    """Normal, with variance `gain**2 * 2 / (fan_in + fan_out)`. Suits tanh and sigmoid."""

    def __init__(self, gain: float = 1) -> None:
        self.gain = gain

    def _mslab_sigma(self, shape: tuple[int, ...]) -> float:
        return self.gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(shape)))

    def _initialize(self, arr: np.ndarray) -> None:
        Normal(self._mslab_sigma(arr.shape))(arr)


class XavierUniform(XavierNormal):
    """Uniform, with variance `gain**2 * 2 / (fan_in + fan_out)`. Suits tanh and sigmoid.

    A weight (outputs, inputs, ...) has `fan_in = inputs * k` and `fan_out = outputs * k`, where k
    is the size of a filter, or 1.

    >>> from mindspore.common.initializer import XavierUniform, initializer
    >>> w = initializer(XavierUniform(), (120, 80))
    >>> print(f"{float(w.std()):.2f}")
    0.10
    """

    def _initialize(self, arr: np.ndarray) -> None:
        Uniform(math.sqrt(3) * self._mslab_sigma(arr.shape))(arr)


class HeNormal(Initializer):
    """Normal, with variance `2 / fan_in` by default. Suits ReLU.

    For a weight (outputs, inputs, ...), fan_in is `inputs` times the size of a filter, if any.

    >>> from mindspore.common.initializer import HeNormal, initializer
    >>> w = initializer(HeNormal(), (300, 50))
    >>> print(f"{float(w.std()):.2f}")
    0.20
    """

    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity

    def _mslab_sigma(self, shape: tuple[int, ...]) -> float:
        gain = _calculate_gain(self.nonlinearity, self.negative_slope)
        return gain / math.sqrt(_calculate_correct_fan(shape, self.mode))

    def _initialize(self, arr: np.ndarray) -> None:
        Normal(self._mslab_sigma(arr.shape))(arr)


class HeUniform(HeNormal):
    """Uniform, with variance `2 / fan_in` by default. Suits ReLU.

    For a weight (outputs, inputs, ...), fan_in is `inputs` times the size of a filter, if any.

    >>> from mindspore.common.initializer import HeUniform, initializer
    >>> w = initializer(HeUniform(), (300, 50))
    >>> print(f"{float(w.std()):.2f}")
    0.20
    """

    def _initialize(self, arr: np.ndarray) -> None:
        Uniform(math.sqrt(3) * self._mslab_sigma(arr.shape))(arr)


class VarianceScaling(Initializer):
    """Variance `scale / n`, where n is the fan that `mode` names: fan_in, fan_out or fan_avg."""

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal"
    ) -> None:
        if scale <= 0:
            raise ValueError(f"scale must be greater than 0, but got {scale}.")
        self.scale, self.mode, self.distribution = scale, mode, distribution
        self.__for_shape((1, 1))  # a misspelt choice is refused now, not at first use

    def __for_shape(self, shape: tuple[int, ...]) -> Initializer:
        fan_in, fan_out = _calculate_fan_in_and_fan_out(shape)
        fans = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}
        sigma = math.sqrt(self.scale / _choose("mode", self.mode, fans))
        wider = sigma / 0.87962566  # a cut at two sigmas leaves this share of the spread
        kinds = {
            "truncated_normal": TruncatedNormal(wider, 0, -2 * wider, 2 * wider),
            "untruncated_normal": Normal(sigma),
            "uniform": Uniform(math.sqrt(3) * sigma),
        }
        return _choose("distribution", self.distribution, kinds)

    def _initialize(self, arr: np.ndarray) -> None:
        self.__for_shape(arr.shape)(arr)


def _need_axes(who: Initializer, arr: np.ndarray, fewest: int, most: int) -> None:
    if most == 2 != arr.ndim:
        raise ValueError(f"{who} fills matrices, but the shape is {arr.shape}.")
    if not fewest <= arr.ndim <= most:
        raise ValueError(f"{who} needs {fewest} to {most} axes, but the shape is {arr.shape}.")


class Identity(Initializer):
    """The identity matrix: a Dense layer starts by passing its input on."""

    def _initialize(self, arr: np.ndarray) -> None:
        _need_axes(self, arr, 2, 2)
        arr[...] = np.eye(*arr.shape)


class Dirac(Initializer):
    """A single 1 in the middle of each filter: a convolution starts by passing its input on."""

    def __init__(self, groups: int = 1) -> None:
        self.groups = groups

    def _initialize(self, arr: np.ndarray) -> None:
        _need_axes(self, arr, 3, 5)
        if len(arr) % self.groups:
            raise ValueError(f"{len(arr)} filters cannot form {self.groups} equal groups.")
        one_group = np.eye(len(arr) // self.groups, arr.shape[1])
        arr.fill(0)
        arr[:, :, *(size // 2 for size in arr.shape[2:])] = np.tile(one_group, (self.groups, 1))


class Orthogonal(Initializer):
    """Random rows (or columns, if those are fewer) at right angles, each of length `gain`."""

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def _initialize(self, arr: np.ndarray) -> None:
        _need_axes(self, arr, 2, 8)
        rows, columns = len(arr), arr[0].size
        q, r = np.linalg.qr(generator().normal(size=(max(rows, columns), min(rows, columns))))
        q *= self.gain * np.sign(np.diag(r))  # QR alone would favour some signs
        arr[...] = (q.T if rows < columns else q).reshape(arr.shape)


class Sparse(Initializer):
    """Normal, with the share `sparsity` of each column set to zero."""

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        self.sparsity, self.sigma = sparsity, sigma

    def _initialize(self, arr: np.ndarray) -> None:
        _need_axes(self, arr, 2, 2)
        Normal(self.sigma)(arr)
        for column in arr.T:
            column[generator().permutation(len(arr))[: math.ceil(self.sparsity * len(arr))]] = 0


_BY_NAME: dict[str, type[Initializer]] = {
    "zeros": Zero, "ones": One, "normal": Normal, "uniform": Uniform,
    "truncatednormal": TruncatedNormal, "xavier_normal": XavierNormal,
    "xavier_uniform": XavierUniform, "he_normal": HeNormal, "he_uniform": HeUniform,
    "identity": Identity, "dirac": Dirac, "orthogonal": Orthogonal,
    "variancescaling": VarianceScaling,
}  # fmt: skip
_BY_NAME |= {kind.__name__.lower(): kind for kind in _BY_NAME.values()}


def initializer(init: Any, shape: Any = None, dtype: Any = float32) -> Tensor:
    """A tensor of `shape`, filled by `init`: an Initializer, its name, a number or a Tensor.

    >>> from mindspore.common.initializer import Normal, initializer
    >>> print(initializer("ones", (1, 3)), initializer(Normal(0.02), (10, 784)).shape)
    [[1. 1. 1.]] (10, 784)
    """
    if not isinstance(init, Tensor | numbers.Number | str | Initializer):
        fix = f"{init.__name__}()" if isinstance(init, type) else "Tensor(values)"
        raise TypeError(
            "An initializer is a name such as 'normal', an object such as Normal(0.02), a number "
            f"or a Tensor, but got {type(init).__name__}. Write {fix}."
        )
    shape = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if isinstance(init, Tensor):
        if shape != init.shape and shape != (None,):
            raise ValueError(f"The initial Tensor must have shape {shape}, but has {init.shape}.")
        return init
    if not all(isinstance(size, int) and size > 0 for size in shape):
        raise ValueError(f"An initializer needs a shape of positive ints, but got {shape}.")
    if isinstance(init, str):
        init = _choose("init", init.lower(), _BY_NAME)()
    elif isinstance(init, numbers.Number):
        init = Constant(init)
    return Tensor(dtype=dtype, shape=shape, init=init)
