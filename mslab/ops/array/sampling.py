"""Random tensors. They repeat from run to run after `set_seed`, or with a `seed` of their own."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base.seed import generator
from mslab.dispatch import Op
from mslab.dtype import as_numpy, float32, int32, int64
from mslab.ops.arguments import as_ints, as_tensor, broadcast_shape
from mslab.ops.define import Primitive, method, primitive
from mslab.tensor import Tensor

_Stream = np.random.Generator


@functools.lru_cache(maxsize=1024)
def _seeded(seed: int, main_stream: _Stream) -> _Stream:
    """Calls with one seed continue one stream, which starts again when `set_seed` is called."""
    return np.random.default_rng(seed)


def _random(name: str, draw: Callable[..., Any]) -> Callable[..., Tensor]:
    """The op for `draw(stream, *parameters, shape)`."""

    def compute(*parameters: Any, shape: tuple[int, ...], dtype: np.dtype, seed: Any) -> Any:
        stream = _seeded(seed, generator()) if isinstance(seed, int) else seed or generator()
        return np.asarray(draw(stream, *parameters, shape)).astype(dtype, copy=False)

    op = Op(name, compute, effect=True)

    def sample(shape: Any, dtype: Any, seed: Any, *parameters: Any) -> Tensor:
        if not isinstance(seed, int | _Stream | None) or isinstance(seed, bool):
            raise TypeError(f"seed must be an int, but got {seed!r}.")
        if isinstance(seed, int) and seed < 0:
            raise ValueError(f"seed must not be negative, but got {seed}.")
        return op(*parameters, shape=as_ints(shape), dtype=as_numpy(dtype), seed=seed)

    return sample


def _draw_ints(stream: _Stream, low: Any, high: Any, shape: tuple) -> np.ndarray:
    if np.any(low >= high):
        raise ValueError(f"The lower limit ({low}) must be less than the upper one ({high}).")
    return stream.integers(low, high, shape)


def _draw_bernoulli(stream: _Stream, p: Any, shape: tuple) -> np.ndarray:
    if not np.all((p >= 0) & (p <= 1)):
        raise ValueError("A probability must lie between 0 and 1.")
    return stream.random(shape) < p


def _draw_classes(stream: _Stream, weights: np.ndarray, replace: bool, shape: tuple) -> np.ndarray:
    rows = np.atleast_2d(weights).astype(np.float64)
    if not (np.isfinite(rows).all() and (rows >= 0).all() and rows.any(1).all()):
        raise ValueError("Weights must be finite and not negative, and no row may be all zero.")
    draws = [stream.choice(len(row), shape[-1], replace, row / row.sum()) for row in rows]
    return np.reshape(draws, shape)


def _draw_truncated(stream: _Stream, shape: tuple) -> np.ndarray:
    values = stream.standard_normal(shape)
    while (outside := np.abs(values) > 2).any():
        values[outside] = stream.standard_normal(outside.sum())
    return values


_unit = _random("UniformReal", lambda stream, shape: stream.random(shape, np.float32))
_normal = _random("StandardNormal", _Stream.standard_normal)
_truncated = _random("TruncatedNormal", _draw_truncated)
_ints = _random("UniformInt", _draw_ints)
_laplace = _random("StandardLaplace", _Stream.laplace)
_gamma = _random("Gamma", _Stream.gamma)
_poisson = _random("Poisson", _Stream.poisson)
_bernoulli = _random("Bernoulli", _draw_bernoulli)
_classes = _random("Multinomial", _draw_classes)
_order = _random("Randperm", lambda stream, shape: stream.permutation(*shape))


def _float(dtype: Any) -> Any:
    if as_numpy(dtype or float32).kind != "f":
        raise ValueError(f"dtype must be a float type, but got {dtype}. For ints, use randint.")
    return dtype or float32


def _broadcast(shape: Any, *parameters: Any) -> tuple[int, ...]:
    return broadcast_shape(as_ints(shape), *[getattr(each, "shape", ()) for each in parameters])


def rand(*size: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    """Numbers from the uniform distribution on [0, 1), in the shape `size`.

    >>> x = ops.rand(2, 3)
    >>> print(x.shape, x.min() >= 0, x.max() < 1)
    (2, 3) True True
    """
    values = _unit(size, _float(dtype), seed)
    # float16 would round the very largest of them up to 1.
    return values.minimum(1 - 2**-11) if values.itemsize == 2 else values


def randn(*size: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    """Normally distributed numbers with mean 0 and standard deviation 1, in the shape `size`.

    >>> x = ops.randn(100, 1000)
    >>> print(x.shape, f"{float(x.std()):.1f}")
    (100, 1000) 1.0
    """
    return _normal(size, _float(dtype), seed)


def randint(low: int, high: int, size: Any, seed: Any = None, *, dtype: Any = None) -> Tensor:
    """Ints from `low` up to, but without, `high`."""
    if not isinstance(low, int) or not isinstance(high, int):
        raise TypeError(f"low and high must be ints, but got {low!r} and {high!r}.")
    return _ints(size, dtype or int64, seed, low, high)


def rand_like(input: Tensor, seed: Any = None, *, dtype: Any = None) -> Tensor:
    """`rand` in the shape and dtype of `input`.

    >>> x = ops.rand_like(ops.zeros((2, 3)))  # uniform, from 0 up to 1
    >>> print(x.shape, x.min() >= 0, x.max() < 1)
    (2, 3) True True
    """
    return rand(input.shape, dtype=dtype or input.dtype, seed=seed)


def randn_like(input: Tensor, seed: Any = None, *, dtype: Any = None) -> Tensor:
    """`randn` in the shape of `input`.

    >>> noise = ops.randn_like(ops.zeros((100, 100)))  # normal, with mean 0 and deviation 1
    >>> print(noise.shape, abs(noise.mean()) < 0.1, abs(noise.std() - 1) < 0.1)
    (100, 100) True True
    """
    return randn(input.shape, dtype=dtype, seed=seed)


def randint_like(
    input: Tensor, low: int, high: int, seed: Any = None, *, dtype: Any = None
) -> Tensor:
    """`randint` in the shape and dtype of `input`."""
    return randint(low, high, input.shape, seed, dtype=dtype or input.dtype)


def randperm(n: int, seed: int = 0, offset: int = 0, dtype: Any = int64) -> Tensor:
    """The numbers below `n` in random order. A seed of 0 or -1 means: none of its own."""
    own = np.random.default_rng([seed, offset]) if seed > 0 else None
    return _order(n, dtype, own)


def standard_normal(shape: Any, seed: Any = None) -> Tensor:
    """Normally distributed numbers, with mean 0 and standard deviation 1."""
    return _normal(shape, float32, seed)


def normal(shape: Any, mean: Any, stddev: Any, seed: Any = None) -> Tensor:
    """Normally distributed numbers. `mean` and `stddev` may be tensors, which broadcast."""
    return standard_normal(_broadcast(shape, mean, stddev), seed) * stddev + mean


def uniform(
    shape: Any, minval: Tensor, maxval: Tensor, seed: Any = None, dtype: Any = float32
) -> Tensor:
    """Numbers spread evenly from `minval` up to, but without, `maxval`. Both are tensors."""
    low, high = as_tensor(minval, "uniform"), as_tensor(maxval, "uniform")
    if dtype not in (float32, int32) or not low.dtype == high.dtype == dtype:
        raise TypeError(
            "minval, maxval and dtype must be all Float32 or all Int32, "
            f"but got {low.dtype}, {high.dtype} and {dtype}."
        )
    if dtype is int32:
        return _ints(shape, dtype, seed, low, high)
    return _unit(_broadcast(shape, low, high), dtype, seed) * (high - low) + low


def standard_laplace(shape: Any, seed: Any = None) -> Tensor:
    """Numbers from the Laplace distribution with mean 0 and scale 1."""
    return _laplace(shape, float32, seed, 0, 1)


def laplace(shape: Any, mean: Any, lambda_param: Any, seed: Any = None) -> Tensor:
    """Numbers from the Laplace distribution with the scale `lambda_param`."""
    return standard_laplace(_broadcast(shape, mean, lambda_param), seed) * lambda_param + mean


def gamma(shape: Any, alpha: Any, beta: Any, seed: Any = None) -> Tensor:
    """Numbers from the gamma distribution with the shape `alpha` and the scale `beta`."""
    return _gamma(_broadcast(shape, alpha, beta), float32, seed, alpha, beta)


def random_gamma(shape: Any, alpha: Tensor, seed: Any = None) -> Tensor:
    """`shape` draws from the gamma distribution for each element of `alpha`."""
    return _gamma(as_ints(shape) + alpha.shape, alpha.dtype, seed, alpha, 1)


def poisson(shape: Any, mean: Any, seed: Any = None) -> Tensor:
    """Counts from the Poisson distribution."""
    return _poisson(_broadcast(shape, mean), int32, seed, mean)


def random_poisson(shape: Any, rate: Tensor, seed: Any = None, dtype: Any = float32) -> Tensor:
    """`shape` draws from the Poisson distribution for each element of `rate`."""
    return _poisson(as_ints(shape) + rate.shape, dtype, seed, rate)


@method()
def bernoulli(input: Tensor, p: Any = 0.5, seed: Any = None) -> Tensor:
    """Ones with probability `p`, else zeros, in the shape and dtype of `input`."""
    return _bernoulli(input.shape, input.dtype, None if seed == -1 else seed, p)


@method()
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = True, seed: Any = None
) -> Tensor:
    """For each row of weights, positions drawn in proportion to those weights."""
    if as_tensor(input, "multinomial").ndim not in (1, 2):
        raise ValueError(f"The weights must be a vector or a matrix, but are {input.shape}.")
    return _classes((*input.shape[:-1], num_samples), int32, seed, input, replacement)


@method()
def random_categorical(
    logits: Tensor, num_sample: int, seed: int = 0, dtype: Any = int64
) -> Tensor:
    """For each row of logits, classes drawn with the probabilities of its softmax."""
    weights = (logits - logits.amax(-1, True)).exp()
    return multinomial(weights, num_sample, seed=seed or None).astype(dtype)


def shuffle(x: Tensor, seed: Any = None) -> Tensor:
    """The rows of `x` in random order."""
    return x[_order(len(x), int64, seed)]


@method("uniform_")
def _fill_uniform(self: Tensor, from_: float = 0, to: float = 1) -> Tensor:
    """Fill this tensor with numbers spread evenly over [from_, to)."""
    return self.copy_(rand_like(self) * (to - from_) + from_)


@method("normal_")
def _fill_normal(self: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    """Fill this tensor with normally distributed numbers."""
    return self.copy_(normal(self.shape, mean, std))


class _Sampler(Primitive):
    """A random op. Given a seed other than 0, it keeps a stream of its own."""

    def __init__(self, seed: int = 0, seed2: int = 0) -> None:
        self.seed, self.seed2 = seed, seed2
        self._mslab_stream = np.random.default_rng([seed, seed2]) if seed or seed2 else None


class StandardNormal(_Sampler):
    """Normally distributed numbers, with mean 0 and standard deviation 1."""

    def __call__(self, shape: Any) -> Tensor:
        return standard_normal(shape, self._mslab_stream)


class StandardLaplace(_Sampler):
    """Numbers from the Laplace distribution with mean 0 and scale 1."""

    def __call__(self, shape: Any) -> Tensor:
        return standard_laplace(shape, self._mslab_stream)


class UniformReal(_Sampler):
    """Numbers spread evenly over [0, 1)."""

    def __call__(self, shape: Any) -> Tensor:
        return rand(shape, seed=self._mslab_stream)


class UniformInt(_Sampler):
    """Ints from `minval` up to, but without, `maxval`."""

    def __call__(self, shape: Any, minval: Tensor, maxval: Tensor) -> Tensor:
        return uniform(shape, minval, maxval, self._mslab_stream, int32)


class Gamma(_Sampler):
    """Numbers from the gamma distribution with the shape `alpha` and the scale `beta`."""

    def __call__(self, shape: Any, alpha: Tensor, beta: Tensor) -> Tensor:
        return gamma(shape, alpha, beta, self._mslab_stream)


class Poisson(_Sampler):
    """Counts from the Poisson distribution."""

    def __call__(self, shape: Any, mean: Tensor) -> Tensor:
        return poisson(shape, mean, self._mslab_stream)


class RandomShuffle(_Sampler):
    """The rows of a tensor in random order."""

    def __call__(self, x: Tensor) -> Tensor:
        return shuffle(x, self._mslab_stream)


class Multinomial(_Sampler):
    """For each row of weights, positions drawn in proportion to those weights."""

    def __init__(self, seed: int = 0, seed2: int = 0, dtype: Any = int32) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, x: Tensor, num_samples: int) -> Tensor:
        return multinomial(x, num_samples, seed=self._mslab_stream).astype(self.dtype)


class TruncatedNormal(_Sampler):
    """Standard normal numbers, drawn again until they lie between -2 and 2."""

    def __init__(self, dtype: Any = float32, seed: int = 0, seed2: int = 0) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, shape: Any) -> Tensor:
        return _truncated(shape, self.dtype, self._mslab_stream)


RandomCategorical = primitive(random_categorical, "RandomCategorical", dtype=int64)
