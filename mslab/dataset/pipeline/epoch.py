"""The randomness of one pass over a pipeline."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.random import Generator


class Epoch:
    """Gives each stage a random stream of its own, so that no stage disturbs another.

    A stream depends only on the seed, the epoch's number and the stage's place in its pipeline.
    """

    def __init__(self, seed: int | None, number: int = 0) -> None:
        self.seed, self.number = seed, number
        self._streams: dict[Hashable, Generator] = {}
        self.for_transforms = self
        self.choices: dict[int, Any] = {}  # what the learner's samplers and generators gave
        self.frozen = False

    def replay(self, augmenting: Epoch) -> Epoch:
        """This epoch from its start: the same rows in the same order, but augmented anew."""
        again = Epoch(self.seed, self.number)
        again.choices, again.frozen = self.choices, True
        again.for_transforms = augmenting.for_transforms
        return again

    def stream(self, owner: Hashable, *place: int) -> Generator:
        key = (owner, *place)
        if key not in self._streams:
            entropy = np.random.SeedSequence(self.seed, spawn_key=(self.number, *place))
            self._streams[key] = np.random.default_rng(entropy)
        return self._streams[key]
