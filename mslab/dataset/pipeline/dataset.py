"""Dataset: a stage of a pipeline, with the methods that add the next stage or read this one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dataset import config
from mslab.dataset.pipeline import batching, mapping, stages
from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.pipeline.iterators import DictIterator, TupleIterator
from mslab.dataset.pipeline.recipe import Row
from mslab.dataset.pipeline.stage import Stage
from mslab.dataset.values import name_list

Names = str | Sequence[str]


class Dataset(Stage):
    """Rows with named columns. A method such as `batch` returns a new dataset, so keep its result.

    Nothing is computed until you iterate: `for image, label in dataset`.
    """

    _mslab_parents: tuple[Dataset, ...]

    # Adding a stage

    def map(
        self,
        operations: Any,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        *,
        column_order: Names | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
        cache: Any = None,
        offload: bool | None = None,
    ) -> Dataset:
        """Apply a transform, a function or a list of them to each row's `input_columns`.

        The default is the first column. A function gets NumPy arrays.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> [x.tolist() for (x,) in numbers.map(lambda x: 10 * x)]
        [10, 20, 30, 40, 50]
        """
        mapped = _link(MapDataset(self, operations, input_columns, output_columns))
        return mapped.project(column_order) if column_order else mapped

    def batch(
        self,
        batch_size: int | Callable[..., int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        *,
        column_order: Names | None = None,
        pad_info: dict[str, Any] | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
    ) -> Dataset:
        """Stack every `batch_size` rows. A shorter last batch is kept unless `drop_remainder`.

        `per_batch_map(*columns, batch_info)` may first change the lists of values.

        A column of shape S becomes (batch_size, *S).

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> [x.tolist() for (x,) in numbers.batch(2)]
        [[1, 2], [3, 4], [5]]
        """
        rewriting = (per_batch_map, input_columns, output_columns)
        batched = _link(BatchDataset(self, batch_size, drop_remainder, *rewriting, pad_info))
        return batched.project(column_order) if column_order else batched

    def padded_batch(
        self,
        batch_size: int | Callable[..., int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: dict[str, Any] | None = None,
    ) -> Dataset:
        """Batch rows of different sizes. `pad_info` is {column: (shape, value)}, or {} for all."""
        return self.batch(batch_size, drop_remainder, pad_info=pad_info)

    def bucket_batch_by_length(
        self,
        column_names: Names,
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: dict[str, Any] | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """`padded_batch` for rows of similar length, so that little padding is needed.

        The boundaries [10, 20] make three buckets: below 10, below 20, and the rest.
        """
        buckets = (column_names, bucket_boundaries, bucket_batch_sizes, element_length_function)
        ending = (pad_info, pad_to_bucket_boundary, drop_remainder)
        return _link(BucketBatchByLengthDataset(self, *buckets, *ending))

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draw each row at random from a buffer of the next `buffer_size` rows.

        A small buffer mixes only neighbours: here the first row is always 1 or 2.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> first, *others = [x.item() for (x,) in numbers.shuffle(2)]
        >>> first in (1, 2), sorted([first, *others])
        (True, [1, 2, 3, 4, 5])
        """
        return _link(ShuffleDataset(self, checks.integer("buffer_size", buffer_size, 2)))

    def repeat(self, count: int | None = None) -> Dataset:
        """Go through the rows `count` times; without end if `count` is None or -1.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> [x.tolist() for (x,) in numbers.repeat(2)]
        [1, 2, 3, 4, 5, 1, 2, 3, 4, 5]
        """
        endless = count is None or count == -1
        return _link(RepeatDataset(self, -1 if endless else checks.integer("count", count)))

    def take(self, count: int = -1) -> Dataset:
        """The first `count` rows; all of them for -1.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> [x.tolist() for (x,) in numbers.take(2)]
        [1, 2]
        """
        stop = None if count == -1 else checks.integer("count", count)
        return _link(SliceDataset(self, 0, stop))

    def skip(self, count: int) -> Dataset:
        """All but the first `count` rows.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> [x.tolist() for (x,) in numbers.skip(2)]
        [3, 4, 5]
        """
        return _link(SliceDataset(self, checks.integer("count", count, 0), None))

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """The rows for which `predicate(*input_columns)` is true. The default is all columns.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> [x.tolist() for (x,) in numbers.filter(lambda x: x > 3)]
        [4, 5]
        """
        return _link(FilterDataset(self, predicate, input_columns))

    def project(self, columns: Names) -> Dataset:
        """Only these columns, in this order."""
        kept = self._mslab_find("columns", columns)
        return _link(ColumnsDataset(self, kept, kept))

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """The same rows, with other names for some columns."""
        old = self._mslab_find("input_columns", input_columns)
        new = name_list("output_columns", output_columns)
        if len(old) != len(new):
            raise ValueError(f"Give one new name for each of {old}, not {new}.")
        names = [new[old.index(name)] if name in old else name for name in self.get_col_names()]
        return _link(ColumnsDataset(self, self.get_col_names(), names))

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """This dataset's rows, and then those of `datasets`. `a + b` does the same."""
        return _link(ConcatDataset(self, *_datasets(datasets)))

    __add__ = concat

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """This dataset's columns beside those of `datasets`, for as long as all have rows."""
        return _link(ZipDataset(self, *_datasets(datasets)))

    def flat_map(self, func: Callable[..., Dataset]) -> Dataset:
        """The rows of all the datasets that `func(*row)` returns."""
        parts = [func(*row) for row in self.create_tuple_iterator(output_numpy=True)]
        return _link(ConcatDataset(*_datasets(parts)))

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`apply_func(self)`, for use in a chain of methods."""
        return checks.of_type("apply_func(dataset)", apply_func(self), Dataset)

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Parts that share no row, with `sizes` as numbers of rows or as fractions of 1.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> train, test = numbers.split([0.8, 0.2])
        >>> len(train), len(test)
        (4, 1)
        """
        checks.flag("randomize", randomize)
        parts, order = stages.split(self, self.get_dataset_size(), sizes, randomize)
        return tuple(PartDataset(copy.deepcopy(self), places, order) for places in parts)

    def sync_wait(
        self, condition_name: str, num_batch: int = 1, callback: Callable[[Any], Any] | None = None
    ) -> Dataset:
        """Let `sync_update` call `callback` between batches, to adjust the stages that follow.

        `num_batch` is how far the pipeline may run ahead of the loop. Here it never does.
        """
        checks.integer("num_batch", num_batch)
        return _link(SyncWaitDataset(self, condition_name, callback))

    def sync_update(
        self, condition_name: str, num_batch: int | None = None, data: Any = None
    ) -> None:
        """Give `data` to the callback of the `sync_wait` with this name."""
        waiting = stages.conditions(self).get(condition_name)
        if waiting is None:
            raise RuntimeError(f"This pipeline has no `sync_wait` called {condition_name!r}.")
        if waiting.callback is not None:
            waiting.callback(data)

    # Reading

    def create_tuple_iterator(
        self,
        columns: Names | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        """Rows as lists of Tensors, or of arrays with `output_numpy`. Each loop is one epoch.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> next(numbers.batch(2).create_tuple_iterator(output_numpy=True))
        [array([1, 2])]
        """
        dataset = self
        if columns is not None:
            kept = self._mslab_find("columns", columns)
            dataset = ColumnsDataset(self, kept, kept)
        return TupleIterator(dataset, self, num_epochs, output_numpy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Rows as dicts of Tensors, or of arrays with `output_numpy`. Each loop is one epoch.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> next(numbers.batch(2).create_dict_iterator(output_numpy=True))
        {'x': array([1, 2])}
        """
        return DictIterator(self, self, num_epochs, output_numpy)

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def get_dataset_size(self) -> int:
        """The number of rows, which after `batch` is the number of batches.

        >>> numbers = ds.NumpySlicesDataset([1, 2, 3, 4, 5], "x", shuffle=False)
        >>> numbers.batch(2).get_dataset_size()
        3
        """
        self._mslab_check_single_use()
        return self._mslab_length()

    __len__ = get_dataset_size

    def __bool__(self) -> bool:
        return True  # or `if dataset:` would count the rows

    def num_classes(self) -> int | None:
        """The number of classes of an image folder, and None for other sources."""
        return self._mslab_parents[0].num_classes() if self._mslab_parents else None

    def get_class_indexing(self) -> dict[str, int]:
        """The label of each class of an image folder."""
        return self._mslab_parents[0].get_class_indexing() if self._mslab_parents else {}

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """Each column's shape in the first row. With `estimate`, sizes that vary are None."""
        rows = self.__peek(10 if estimate else 1)
        return [
            [
                sizes[0] if len(set(sizes)) == 1 else None
                for sizes in zip(*map(np.shape, column), strict=False)
            ]
            for column in zip(*rows, strict=True)
        ]

    def output_types(self) -> list[np.dtype]:
        """Each column's NumPy dtype. That of text has no length."""
        found = [np.asarray(value).dtype for row in self.__peek(1) for value in row]
        return [np.dtype(each.kind) if each.kind in "SU" else each for each in found]

    def reset(self) -> None:
        """There is nothing to reset: every new iterator starts at the beginning."""

    def save(self, file_name: Any, num_files: int = 1, file_type: str = "mindrecord") -> None:
        """Write one epoch's rows as MindRecord files, which `MindDataset` reads."""
        from mslab.dataset.pipeline.saving import save

        checks.one_of("file_type", file_type, ["mindrecord"])
        save(self.create_dict_iterator(1, output_numpy=True), file_name, num_files)

    def __peek(self, count: int) -> list[Row]:
        """The first rows. Looking at them does not change the order of later epochs."""
        return list(islice(self._mslab_rows(Epoch(config.seeding().seed)), count))


# Each stage's work is in a class that knows nothing of Dataset. Here it gains Dataset's methods.


class MapDataset(mapping.Mapping, Dataset):
    """What `map` returns."""


class BatchDataset(batching.Batching, Dataset):
    """What `batch` returns."""


class BucketBatchByLengthDataset(batching.Bucketing, Dataset):
    """What `bucket_batch_by_length` returns."""


class SyncWaitDataset(stages.Waiting, Dataset):
    """What `sync_wait` returns."""


class ShuffleDataset(stages.Shuffling, Dataset):
    """What `shuffle` returns."""


class RepeatDataset(stages.Repeating, Dataset):
    """What `repeat` returns."""


class SliceDataset(stages.Slicing, Dataset):
    """What `take` and `skip` return."""


class ColumnsDataset(stages.Projecting, Dataset):
    """What `project` and `rename` return."""


class FilterDataset(stages.Filtering, Dataset):
    """What `filter` returns."""


class ConcatDataset(stages.Concatenating, Dataset):
    """What `concat` returns."""


class ZipDataset(stages.Zipping, Dataset):
    """What `zip` returns."""


class PartDataset(stages.Part, Dataset):
    """What `split` returns several of."""


def _link(stage: Dataset) -> Dataset:
    for parent in stage._mslab_parents:
        parent._mslab_consumers.append(stage._mslab_made_at)
    return stage


def _datasets(value: Any) -> list[Dataset]:
    found = value if isinstance(value, list | tuple) else [value]
    if not found:
        raise ValueError("Expected at least one dataset, but got none.")
    return [checks.of_type("datasets", dataset, Dataset) for dataset in found]
