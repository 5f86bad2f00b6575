"""Work done channel by channel (along axis 1): biases and batch normalisation."""

import numpy as np


def _per_channel(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    return values.reshape(-1, *[1] * (x.ndim - 2))


def _other_axes(x: np.ndarray) -> tuple[int, ...]:
    return (0, *range(2, x.ndim))


def bias_add(x: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return x + _per_channel(bias, x)


def channel_sum(x: np.ndarray) -> np.ndarray:
    return x.sum(_other_axes(x))


def batch_norm(
    x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, *, eps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Normalise by the batch's own statistics. Also gives that mean and (biased) variance."""
    mean, variance = x.mean(_other_axes(x)), x.var(_other_axes(x))
    scale = gamma / np.sqrt(variance + eps)
    out = (x - _per_channel(mean, x)) * _per_channel(scale, x) + _per_channel(beta, x)
    return out, mean, variance


def batch_norm_grad(
    g: np.ndarray,
    x: np.ndarray,
    gamma: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    *,
    eps: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of x, gamma and beta."""
    spread = _per_channel(np.sqrt(variance + eps), x)
    normal = (x - _per_channel(mean, x)) / spread
    d_gamma, d_beta = (g * normal).sum(_other_axes(x)), g.sum(_other_axes(x))
    shared = (_per_channel(d_beta, x) + normal * _per_channel(d_gamma, x)) / (x.size / x.shape[1])
    return (g - shared) * _per_channel(gamma, x) / spread, d_gamma, d_beta
