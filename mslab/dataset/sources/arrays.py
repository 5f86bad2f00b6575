"""Where a pipeline starts: arrays, or the learner's own code."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.notices import say_once
from mslab.dataset import config
from mslab.dataset.pipeline.batching import stack
from mslab.dataset.pipeline.dataset import Dataset, Names
from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.pipeline.recipe import Column, Recipe, Row
from mslab.dataset.sources.samplers import (
    RandomSampler,
    Sampler,
    SubsetRandomSampler,
    choose_sampler,
    numbers_in,
)
from mslab.dataset.values import as_array, as_values, is_iterable, name_list, runs_once
from mslab.dtype import as_numpy


class SourceDataset(Dataset):
    """A source whose rows can be read in any order. Its items are row numbers."""

    def __init__(self, recipe: Recipe, rows: int, sampler: Sampler) -> None:
        super().__init__()
        self._mslab_recipe, self.__rows_stored = recipe, rows
        self._mslab_use(sampler)

    def _mslab_use(self, sampler: Sampler) -> None:
        self._mslab_sampler, self._mslab_size = sampler, None
        self.__order: list[int] | None = None
        self._mslab_shuffles = isinstance(sampler, RandomSampler | SubsetRandomSampler)
        self._mslab_runs_learners_code |= type(sampler)._mslab_draw is Sampler._mslab_draw

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        sampler, random = self._mslab_sampler, epoch.stream(self, self._mslab_depth)
        chosen = sampler._mslab_choose(self.__rows_stored, self._mslab_column, random, epoch)
        return iter(chosen.data)  # plain ints, without a list of them all

    def _mslab_column(self, name: str) -> np.ndarray:
        """Every row's value in one column, for a sampler that chooses by class."""
        column = self._mslab_recipe.columns.get(name)
        if column is None or not isinstance(column.origin, np.ndarray):
            raise RuntimeError(f"PKSampler needs a source in memory or in files, with a {name!r}.")
        return column.origin

    def _mslab_item_at(self, index: int) -> Any:
        """The row number that comes at this place in the first epoch."""
        if self.__order is None:
            self.__order = list(self._mslab_items(Epoch(config.seeding().seed)))
        return self.__order[checks.integer("index", index, 0)]

    def _mslab_count(self) -> int:
        return self._mslab_count_by_reading()


class MappableDataset(SourceDataset):
    """A source that takes a sampler of your choice."""

    @property
    def sampler(self) -> Any:
        return self._mslab_sampler

    @sampler.setter
    def sampler(self, new_sampler: Any) -> None:
        self.use_sampler(new_sampler)

    def use_sampler(self, new_sampler: Any) -> None:
        """Let another sampler choose the rows."""
        self._mslab_use(choose_sampler(None, None, new_sampler, None, None))

    def add_sampler(self, new_sampler: Sampler) -> None:
        """Let another sampler choose among the rows that the present one chooses."""
        new_sampler.add_child(self.sampler)
        self.use_sampler(new_sampler)


def in_memory(columns: Mapping[str, Any]) -> tuple[Recipe, int]:
    """The recipe for columns with one row each per item, and the number of rows.

    A list's values stay apart: in one array, every text would be padded to the longest.
    """
    arrays = {
        name: np.fromiter(x, object, len(x)) if isinstance(x, list) else np.ascontiguousarray(x)
        for name, x in columns.items()
    }
    recipe = Recipe({name: Column(array) for name, array in arrays.items()})
    return recipe, len(next(iter(columns.values())))


class NumpySlicesDataset(MappableDataset):
    """Rows sliced from an array or list, or from a tuple or dict with one for each column.

    The rows are shuffled unless `shuffle=False`. Arrays are read in place, not copied.

    Row `i` holds `column[i]` of each column, so arrays (N, 2) and (N,) give rows of (2,) and ().

    >>> points, labels = np.array([[0, 1], [2, 3]]), np.array([7, 8])
    >>> for x, y in ds.NumpySlicesDataset((points, labels), ["x", "y"], shuffle=False):
    ...     print(x, y)
    [0 1] 7
    [2 3] 8
    """

    def __init__(
        self,
        data: Any,
        column_names: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        if isinstance(data, dict):
            names, columns = list(data), list(data.values())
        else:
            columns = list(data) if isinstance(data, tuple) else [data]
            names = [f"column_{place}" for place in range(len(columns))]
        for place, column in enumerate(columns):
            # Such as a pandas Series. MindSpore is strict only about a tuple's first column.
            listed = (place > 0 or isinstance(data, dict)) and hasattr(column, "__len__")
            if not listed and not isinstance(column, list | np.ndarray):
                raise TypeError(
                    f"Each column must be a NumPy array or a list, not a {type(column).__name__}. "
                    "Convert a Tensor with `.asnumpy()`, and anything else with `np.array(...)`."
                )
        lengths = [len(column) for column in columns]
        if len(set(lengths)) != 1 or lengths[0] == 0:
            raise ValueError(
                f"All columns need the same number of rows, not 0, but have {lengths}."
            )
        names = name_list("column_names", names if column_names is None else column_names)
        if len(names) != len(columns):
            raise ValueError(
                f"There are {len(names)} names for {len(columns)} column(s). "
                "Give several columns as a tuple, (x, y): a list is one column."
            )
        chooser = choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id)
        arrays = dict(zip(names, map(_regular, columns), strict=True))
        super().__init__(*in_memory(arrays), chooser)

    def __getitem__(self, index: int) -> Row:
        """The row at this place."""
        row = self._mslab_item_at(index)
        return tuple(column.origin[row] for column in self._mslab_recipe.columns.values())


def _regular(column: Any) -> Any:
    """One array for the column, or a list if its rows hold text or differ in shape."""
    if _holds_text(column):
        return list(column)
    try:
        array = np.asarray(column)
    except ValueError:
        return list(column)
    if array.dtype == object:
        return list(column)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _holds_text(values: Any) -> bool:
    """Whether a list has text in it, at any depth."""
    if not isinstance(values, list | tuple):
        return False
    kinds = set(map(type, values))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        return True
    return any(issubclass(kind, list | tuple | np.ndarray) for kind in kinds) and any(
        x.dtype.kind in "SU" if isinstance(x, np.ndarray) else _holds_text(x) for x in values
    )


class GeneratorDataset(MappableDataset):
    """Rows from your own code: a generator function, an iterable, or anything indexable.

    Each row is a tuple, or another iterable, with one value for each name. A source with
    `__getitem__` and `__len__` is shuffled unless `shuffle=False`; the others keep their order.
    """

    _mslab_runs_learners_code = True

    def __init__(
        self,
        source: Any,
        column_names: Names | None = None,
        column_types: Sequence[Any] | None = None,
        schema: None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[..., Any] | None = None,
    ) -> None:
        if schema is not None or column_names is None:
            raise ValueError("Name the columns in `column_names`. mslab reads no `schema`.")
        if isinstance(source, type) and hasattr(source, "__getitem__"):
            raise TypeError(f"`source` is a class. Make an object of it: {source.__name__}(...).")
        if isinstance(source, zip):  # as in MindSpore, where it is therefore shuffled
            source = list(source)
        self.source, self.column_names = source, name_list("column_names", column_names)
        self.__types = column_types and [as_numpy(kind) for kind in column_types]
        self.__batch_sampler, self.__collate = batch_sampler, collate_fn
        self.__indexable = hasattr(source, "__getitem__") and hasattr(source, "__len__")
        if not (callable(source) or is_iterable(source)):
            raise TypeError(f"`source` must be callable, iterable or indexable: {source!r:.60}.")
        if not self.__indexable and any(
            x is not None for x in (sampler, num_shards, batch_sampler)
        ):
            raise ValueError("Samplers and shards need a source with `__getitem__` and `__len__`.")
        replaced = (num_samples, shuffle, sampler, num_shards)
        if batch_sampler is not None and any(argument is not None for argument in replaced):
            raise ValueError("`batch_sampler` replaces num_samples, shuffle, sampler and shards.")
        if batch_sampler is None and collate_fn is not None:
            raise ValueError("`collate_fn` needs a `batch_sampler`.")
        fetch: Any = self.__fetch if batch_sampler is None else self.__fetch_batch
        super().__init__(
            Recipe.of_rows(self.column_names, fetch if self.__indexable else None),
            len(source) if self.__indexable else 0,
            choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id),
        )
        self._mslab_shuffles &= self.__indexable
        self._mslab_may_be_endless = not hasattr(source, "__len__")
        if runs_once(source):
            self.source = _Replay(map(self.__as_row, source))
        if shuffle and not self.__indexable:
            say_once(
                "shuffle=True has no effect on a source without `__getitem__` and `__len__`. "
                "Add `.shuffle(buffer_size)` to the dataset instead."
            )

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        if self.__indexable and self.__batch_sampler is None:
            return super()._mslab_items(epoch)
        if not epoch.frozen:
            return self.__own_order()
        # The learner's code may shuffle, so the parts of a split share one reading of it.
        key = id(self._mslab_sampler)
        if key not in epoch.choices:
            epoch.choices[key] = _Replay(self.__own_order())
        return map(copy.deepcopy, epoch.choices[key])

    def __getitem__(self, index: int) -> Any:
        """What the source gives for the row at this place."""
        if not self.__indexable or self.__batch_sampler is not None:
            raise RuntimeError(
                "Indexing needs a source with `__getitem__`, and no `batch_sampler`."
            )
        return self.source[self._mslab_item_at(index)]

    def __own_order(self) -> Iterator[Any]:
        if self.__batch_sampler is not None:
            return numbers_in(self.__batch_sampler)
        rows = self.source
        if callable(rows) and not isinstance(rows, Iterable):
            rows = rows()
        return map(self.__as_row, islice(rows, self.sampler.num_samples or None))

    def _mslab_count(self) -> int:
        if self.__indexable or self._mslab_may_be_endless:
            return self._mslab_count_by_reading()
        return min(len(self.source), self.sampler.num_samples or len(self.source))

    def __fetch(self, index: int) -> Row:
        return self.__as_row(self.source[index])

    def __fetch_batch(self, indices: Sequence[int]) -> Row:
        if self.__collate is not None:
            return self.__as_row(self.__collate([self.source[index] for index in indices]))
        columns = map(list, zip(*map(self.__fetch, indices), strict=True))
        return tuple(map(stack, self.column_names, columns))

    def __as_row(self, given: Any) -> Row:
        row = tuple([as_array(value) for value in as_values(given)])
        if len(row) != len(self.column_names):
            error = RuntimeError(
                f"The source gave {len(row)} value(s) for the columns {self.column_names}. "
                "Give a tuple with one value for each."
            )
        elif self.__types and [value.dtype for value in row] != self.__types:
            kinds = [str(value.dtype) for value in row]
            error = RuntimeError(f"The source gave {kinds}. `column_types` says otherwise.")
        else:
            return row
        self._mslab_blame(error)
        raise error


class PaddedDataset(GeneratorDataset):
    """Rows given as dicts, for adding to another dataset until its size suits."""

    def __init__(self, padded_samples: list[dict[str, Any]]) -> None:
        if not checks.sequence("padded_samples", padded_samples):
            raise ValueError("`padded_samples` needs at least one row.")
        names = list(checks.of_type("padded_samples[0]", padded_samples[0], dict))
        super().__init__([[row[n] for n in names] for row in padded_samples], names, shuffle=False)


class _Replay:
    """Keeps the rows of a generator object, which cannot start again, for later epochs."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self.rows, self.broken = rows, False
        self.kept: list[Row] = []

    def __iter__(self) -> Iterator[Row]:
        for place in count():
            if place == len(self.kept):
                if self.broken:  # going on would silently give only part of the data
                    raise RuntimeError(
                        "An error or an interrupt stopped this dataset's generator for good. Make "
                        "the dataset anew, best from the generator function itself, without `()`."
                    )
                self.broken = True  # it stays so if the next line raises
                self.kept.extend(islice(self.rows, 1))
                self.broken = False
            if place == len(self.kept):
                return
            yield self.kept[place]
