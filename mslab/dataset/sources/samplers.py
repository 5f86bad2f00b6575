"""Samplers choose which rows of a source are read, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.values import is_iterable, runs_once


class Shuffle(Enum):
    """How much to shuffle. The data is in memory here, so all but FALSE shuffle every row."""

    FALSE, ADAPTIVE, GLOBAL, PARTIAL = "false", "adaptive", "global", "partial"
    FILES, INFILE = "files", "infile"


def _shuffles(shuffle: Any) -> bool:
    if shuffle in (Shuffle.FILES, Shuffle.INFILE):
        raise ValueError(f"mslab has no `shuffle={shuffle}`. Use Shuffle.GLOBAL or False.")
    if isinstance(shuffle, Shuffle):
        return shuffle is not Shuffle.FALSE
    return checks.flag("shuffle", shuffle)


class Sampler:
    """For a sampler of your own, yield row numbers below `self.dataset_size` from `__iter__`."""

    num_samples: int | None = None
    dataset_size = 0
    child_sampler: Sampler | None = None
    _mslab_column: Callable[[str], np.ndarray]  # the values of the rows on offer

    def __init__(self, num_samples: int | None = None) -> None:
        if num_samples is not None:
            self.num_samples = checks.integer("num_samples", num_samples, 0)

    def __iter__(self) -> Iterator[int]:
        raise NotImplementedError(f"{type(self).__name__} has no `__iter__` to yield row numbers.")

    def add_child(self, sampler: Sampler) -> None:
        """Choose among the rows that `sampler` has chosen."""
        self.child_sampler = sampler

    def get_child(self) -> Sampler | None:
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        return self.num_samples

    def reset(self) -> None:
        """Called between two passes over the rows. Override it to choose others each time."""

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        self.dataset_size = size
        given = islice(numbers_in(self), self.num_samples or None)
        return np.fromiter((row for each in given for row in _listed(each)), np.int64)

    def _mslab_choose(
        self, size: int, column: Callable[[str], np.ndarray], random: Generator, epoch: Epoch
    ) -> np.ndarray:
        """The row numbers for one pass over a source with `size` rows."""
        among = None
        if self.child_sampler is not None:
            among = self.child_sampler._mslab_choose(size, column, random, epoch)
            size = len(among)
        self._mslab_column = column if among is None else lambda name: column(name)[among]
        if type(self)._mslab_draw is Sampler._mslab_draw:
            chosen = _ask(self, size, random, epoch)
        else:
            chosen = self._mslab_draw(size, random)[: self.num_samples or None]
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < size:
            wrong = chosen[(chosen < 0) | (chosen >= size)][0]
            raise RuntimeError(f"The sampler asks for row {wrong}, but rows are 0 to {size - 1}.")
        return chosen if among is None else among[chosen]


@internal
def numbers_in(sampler: Any) -> Iterator[Any]:
    """With a `__len__`, the learner's sampler need not say where it ends."""
    counted = hasattr(sampler, "__len__") and not (
        isinstance(sampler, Sampler) and sampler.num_samples
    )
    return islice(sampler, len(sampler) if counted else None)


def _listed(numbers: Any) -> Any:
    return [numbers] if isinstance(numbers, int) or np.ndim(numbers) == 0 else numbers


def _ask(sampler: Sampler, size: int, random: Generator, epoch: Epoch) -> np.ndarray:
    """What the learner's own sampler chooses. No seed of ours can make it repeat itself."""
    key = id(sampler)
    if epoch.frozen and key in epoch.choices:
        return epoch.choices[key]
    if epoch.number > 0 or key in epoch.choices:
        sampler.reset()
    epoch.choices[key] = sampler._mslab_draw(size, random)
    return epoch.choices[key]


class SequentialSampler(Sampler):
    """Rows in their own order, from `start_index` on."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = checks.integer("start_index", start_index or 0, 0)

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        if self.start_index >= max(size, 1):
            raise RuntimeError(f"`start_index` is {self.start_index}, but there are {size} rows.")
        return np.arange(self.start_index, size)


class RandomSampler(Sampler):
    """Rows in a new random order each epoch. With `replacement`, a row may come more than once."""

    def __init__(
        self,
        replacement: bool = False,
        num_samples: int | None = None,
        shuffle: Shuffle = Shuffle.GLOBAL,
    ) -> None:
        super().__init__(num_samples)
        if not _shuffles(checks.of_type("shuffle", shuffle, Shuffle)):
            raise TypeError("A RandomSampler always shuffles. Use a SequentialSampler instead.")
        self.replacement = checks.flag("replacement", replacement)

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        return random.integers(size, size=size) if self.replacement else random.permutation(size)


class SubsetSampler(Sampler):
    """The rows with these numbers, in this order."""

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        numbers = islice(indices, num_samples or None) if is_iterable(indices) else [indices]
        self.indices = [checks.integer("indices", index, -np.inf) for index in numbers]

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        return np.array(self.indices, np.int64)


class SubsetRandomSampler(SubsetSampler):
    """The rows with these numbers, in a new random order each epoch."""

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        return random.permutation(super()._mslab_draw(size, random))


class WeightedRandomSampler(Sampler):
    """Row `i` comes with a chance in proportion to `weights[i]`."""

    def __init__(
        self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.weights = np.array([checks.number("weights", weight, 0) for weight in weights])
        self.replacement = checks.flag("replacement", replacement)
        if not self.weights.any():
            raise ValueError("At least one of the `weights` must be above 0.")

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        if len(self.weights) > size:
            raise RuntimeError(f"There are {len(self.weights)} weights for only {size} rows.")
        count = size if self.replacement else np.count_nonzero(self.weights)
        chances = self.weights / self.weights.sum()
        return random.choice(len(chances), count, self.replacement, chances)


class PKSampler(Sampler):
    """`num_val` random rows of each class. `shuffle` mixes the order of the classes."""

    def __init__(
        self,
        num_val: int,
        num_class: None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        if num_class is not None:
            raise NotImplementedError("PKSampler takes no `num_class`, in MindSpore either.")
        self.class_column = checks.of_type("class_column", class_column, str)
        self.num_val = checks.integer("num_val", num_val)
        self.shuffle = checks.flag("shuffle", shuffle)

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        labels = self._mslab_column(self.class_column)
        classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        if self.shuffle:
            random.shuffle(classes)
        chosen = [np.resize(random.permutation(rows), self.num_val) for rows in classes]
        return np.concatenate(chosen)


class DistributedSampler(Sampler):
    """Every `num_shards`-th row, from row `shard_id` on. All shards are of one length."""

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: Any = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        if checks.integer("offset", offset, -1) != -1:
            raise NotImplementedError(
                "mslab has no `offset`. All shards get the same number of rows."
            )
        self.num_shards = checks.integer("num_shards", num_shards)
        self.shard_id = checks.integer("shard_id", shard_id, 0, num_shards - 1)
        self.shuffle = _shuffles(shuffle)

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        places = (np.arange(0, size, self.num_shards) + self.shard_id) % max(size, 1)
        if not self.shuffle:
            return places
        # All shards must deal the rows out alike, even without a seed, or they would overlap.
        return random.permutation(np.random.default_rng(0).permutation(size)[places])


class _Listed(Sampler):
    """Any iterable of row numbers, read anew each epoch."""

    def __init__(self, numbers: Iterable[int], num_samples: int | None) -> None:
        super().__init__(num_samples)
        self.numbers = list(islice(numbers, num_samples or None)) if runs_once(numbers) else numbers

    def __iter__(self) -> Iterator[int]:
        return numbers_in(self.numbers)


@internal
def choose_sampler(
    num_samples: int | None, shuffle: Any, sampler: Any, num_shards: Any, shard_id: Any
) -> Sampler:
    """The sampler that a source's arguments describe."""
    if sampler is not None:
        own_count = isinstance(sampler, Sampler) and num_samples is not None
        if own_count or (shuffle, num_shards, shard_id) != (None, None, None):
            raise ValueError(
                "A `sampler` decides which rows come in what order, so leave out `shuffle`, "
                "`num_samples`, `num_shards` and `shard_id`."
            )
        if isinstance(sampler, Sampler):
            return sampler
        return _Listed(sampler if is_iterable(sampler) else [sampler], num_samples)
    shuffle = shuffle is None or _shuffles(shuffle)
    if (num_shards is None) != (shard_id is None):
        raise RuntimeError("Give both `num_shards` and `shard_id`, or neither.")
    if num_shards is not None:
        return DistributedSampler(num_shards, shard_id, shuffle, num_samples)
    return RandomSampler(False, num_samples) if shuffle else SequentialSampler(0, num_samples)
