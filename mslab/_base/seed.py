"""The random stream behind initializers, Dropout and the random ops."""

import random

import numpy as np

_seed: int | None = None
_generator = np.random.default_rng()


def set_seed(seed: int) -> None:
    """Make weights, random ops, shuffling, `random` and `np.random` repeat from run to run.

    >>> mindspore.set_seed(1)
    >>> first = ops.rand(3).tolist()
    >>> mindspore.set_seed(1)
    >>> ops.rand(3).tolist() == first
    True
    """
    global _seed, _generator
    if isinstance(seed, bool) or not isinstance(seed, int):
        raise TypeError(f"The seed must be an int, but got {type(seed).__name__}.")
    if seed < 0:
        raise ValueError(f"The seed must not be negative, but got {seed}.")
    _seed, _generator = seed, np.random.default_rng(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)


def get_seed() -> int | None:
    """The seed last given to `set_seed`, or None."""
    return _seed


def generator() -> np.random.Generator:
    """The current stream. Ask for it at each draw: `set_seed` replaces it."""
    return _generator
