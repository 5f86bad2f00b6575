"""The source that reads MindRecord files."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab.dataset.pipeline.recipe import Recipe, Row
from mslab.dataset.sources.arrays import MappableDataset
from mslab.dataset.sources.samplers import RandomSampler, Shuffle, choose_sampler
from mslab.dataset.values import name_list


class MindDataset(MappableDataset):
    """Rows of MindRecord files: those in a list, or one file and its sibling shards.

    The columns are in alphabetical order, or in that of `columns_list`.
    Bytes come as an array with one item, which `Decode` takes, and `tobytes()` gives whole.
    `num_padded` copies of the dict `padded_sample` follow, to give all shards as many rows.
    """

    def __init__(
        self,
        dataset_files: Any,
        columns_list: list[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: Any = None,
        padded_sample: dict[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: Any = None,
    ) -> None:
        from mslab.formats.mindrecord.shards import open_shards  # SQLite is slow to import

        self.dataset_files, self.__shards = dataset_files, open_shards(dataset_files)
        self.__fields = fields = self.__shards[0].schema.fields
        self.columns_list = name_list("columns_list", columns_list or list(fields))
        if missing := [name for name in self.columns_list if name not in fields]:
            raise RuntimeError(f"There is no column {missing[0]!r}, only {list(fields)}.")
        self.__starts = list(accumulate(map(len, self.__shards), initial=0))
        self.__filler, extra = padded_sample or {}, checks.integer("num_padded", num_padded or 0, 0)
        if (padded_sample is None) != (num_padded is None) and (padded_sample or extra):
            raise RuntimeError("Give both `padded_sample` and `num_padded`, or neither.")
        if extra and (missing := [name for name in self.columns_list if name not in self.__filler]):
            raise ValueError(f"`padded_sample` has no value for the column {missing[0]!r}.")
        by_file = shuffle in (Shuffle.FILES, Shuffle.INFILE)
        chooser = choose_sampler(
            num_samples, not by_file and shuffle, sampler, num_shards, shard_id
        )
        if by_file:
            starts = [*self.__starts, self.__starts[-1] + extra]
            chooser.add_child(_ByFile(starts, shuffle, shared=(num_shards or 1) > 1))
        recipe = Recipe.of_rows(self.columns_list, self.__fetch)
        super().__init__(recipe, self.__starts[-1] + extra, chooser)

    def __getitem__(self, index: int) -> list[Any]:
        """The row at this place."""
        return list(self.__fetch(self._mslab_item_at(index)))

    def __stored(self, number: int) -> dict[str, Any]:
        shard = bisect_right(self.__starts, number) - 1
        if shard == len(self.__shards):
            return self.__filler
        return self.__shards[shard].row(number - self.__starts[shard])

    def __fetch(self, number: int) -> Row:
        row = self.__stored(number)
        return tuple([_typed(row[name], self.__fields[name]) for name in self.columns_list])

    def _mslab_column(self, name: str) -> np.ndarray:
        checks.one_of("class_column", name, self.__shards[0].schema.scalars)
        return np.array([self.__stored(number)[name] for number in range(self.__starts[-1])])


def _typed(value: Any, field: dict[str, Any]) -> np.ndarray:
    if field["type"] == "bytes":
        return np.array([value], bytes)
    return np.array(value, str if field["type"] == "string" else field["type"])


class _ByFile(RandomSampler):
    """Shuffles only the order of the files, or only the rows within each."""

    def __init__(self, starts: list[int], how: Shuffle, shared: bool) -> None:
        super().__init__()
        self.starts, self.how, self.shared = starts, how, shared

    def _mslab_draw(self, size: int, random: Generator) -> np.ndarray:
        if self.shared:  # all who share the rows out must find one order, or they would overlap
            random = np.random.default_rng(0)
        files = [np.arange(start, stop) for start, stop in pairwise(self.starts)]
        for rows in [files] if self.how is Shuffle.FILES else files:
            random.shuffle(rows)
        return np.concatenate(files)
