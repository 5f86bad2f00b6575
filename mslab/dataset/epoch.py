"""The randomness of one pass over a pipeline."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from numpy.random import Generator


class Epoch:
    """Gives each stage a random stream of its own, so that no stage disturbs another.

    A stream depends only on the seed, the epoch's number and the stage's place in its pipeline.
    """

    def __init__(self, seed: int | None, number: int = 0) -> None:
        self.seed, self.number = seed, number
        self._streams: dict[Hashable, Generator] = {}
        self.for_transforms = self  # `split` freezes the order of rows, but not their augmentation

    def stream(self, owner: Hashable, *place: int) -> Generator:
        key = (owner, *place)
        if key not in self._streams:
            entropy = np.random.SeedSequence(self.seed, spawn_key=(self.number, *place))
            self._streams[key] = np.random.default_rng(entropy)
        return self._streams[key]
