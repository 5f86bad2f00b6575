"""The optimizers' inner steps. They change the weight and its state in place.

Values that may change between steps, such as the rate, come as arrays with one element.
"""

import numpy as np


def momentum_update(
    weight: np.ndarray,
    velocity: np.ndarray,
    g: np.ndarray,
    rate: np.ndarray,
    momentum: np.ndarray,
    *,
    decay: float,
    nesterov: bool,
) -> tuple[()]:
    g = g + decay * weight if decay else g
    velocity[...] = momentum * velocity + g
    weight -= rate * (g + momentum * velocity if nesterov else velocity)
    return ()


def adam_update(
    weight: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    g: np.ndarray,
    rate: np.ndarray,
    *,
    beta1: float,
    beta2: float,
    eps: float,
    decay: float,
) -> tuple[()]:
    """`rate` already includes the correction for the averages' start at zero."""
    g = g + decay * weight if decay else g
    mean += (1 - beta1) * (g - mean)
    square += (1 - beta2) * (g * g - square)
    weight -= rate * mean / (np.sqrt(square) + eps)
    return ()
