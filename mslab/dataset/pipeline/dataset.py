"""Dataset: one stage of a pipeline, and the methods that add the next stage."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from mslab._base.source import Line, learners_line
from mslab.dataset import checks, config
from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.pipeline.iterators import DictIterator, TupleIterator
from mslab.dataset.pipeline.recipe import Recipe, Row

Names = str | Sequence[str]
_BLAME = "In the pipeline stage at"


class Dataset:
    """Rows with named columns. A method such as `batch` returns a new dataset, so keep its result.

    Nothing is computed until you iterate: `for image, label in dataset`.
    """

    _mslab_recipe: Recipe  # how to turn this stage's items into rows
    _mslab_runs_learners_code = False
    _mslab_may_be_endless = False
    _mslab_shuffles = False

    def __init__(self, *parents: Dataset) -> None:
        self._mslab_parents = parents
        self._mslab_depth: int = 1 + max((parent._mslab_depth for parent in parents), default=0)
        self._mslab_made_at = learners_line()
        self._mslab_consumers: list[Line | None] = []  # where later stages were built on this one
        self._mslab_size: int | None = None
        self.__seeding, self.__epochs_begun = config.seeding(), 0
        if parents:
            self._mslab_recipe = parents[0]._mslab_recipe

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
        """
        mapped = _link(mapping.MapDataset(self, operations, input_columns, output_columns))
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
        """
        batched = _link(
            batching.BatchDataset(
                self, batch_size, drop_remainder, per_batch_map, input_columns, output_columns,
                pad_info,
            )
        )  # fmt: skip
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

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draw each row at random from a buffer of the next `buffer_size` rows."""
        return _link(stages.ShuffleDataset(self, checks.integer("buffer_size", buffer_size, 2)))

    def repeat(self, count: int | None = None) -> Dataset:
        """Go through the rows `count` times; without end if `count` is None or -1."""
        endless = count is None or count == -1
        return _link(stages.RepeatDataset(self, -1 if endless else checks.integer("count", count)))

    def take(self, count: int = -1) -> Dataset:
        """The first `count` rows; all of them for -1."""
        stop = None if count == -1 else checks.integer("count", count)
        return _link(stages.SliceDataset(self, 0, stop))

    def skip(self, count: int) -> Dataset:
        """All but the first `count` rows."""
        return _link(stages.SliceDataset(self, checks.integer("count", count, 0), None))

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """The rows for which `predicate(*input_columns)` is true. The default is all columns."""
        return _link(stages.FilterDataset(self, predicate, input_columns))

    def project(self, columns: Names) -> Dataset:
        """Only these columns, in this order."""
        kept = self._mslab_find("columns", columns)
        return _link(stages.ColumnsDataset(self, kept, kept))

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """The same rows, with other names for some columns."""
        old = self._mslab_find("input_columns", input_columns)
        new = checks.names("output_columns", output_columns)
        if len(old) != len(new):
            raise ValueError(f"Give one new name for each of {old}, not {new}.")
        names = [new[old.index(name)] if name in old else name for name in self.get_col_names()]
        return _link(stages.ColumnsDataset(self, self.get_col_names(), names))

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """This dataset's rows, and then those of `datasets`. `a + b` does the same."""
        return _link(stages.ConcatDataset(self, *_datasets(datasets)))

    __add__ = concat

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """This dataset's columns beside those of `datasets`, for as long as all have rows."""
        return _link(stages.ZipDataset(self, *_datasets(datasets)))

    def flat_map(self, func: Callable[..., Dataset]) -> Dataset:
        """The rows of all the datasets that `func(*row)` returns."""
        parts = [func(*row) for row in self.create_tuple_iterator(output_numpy=True)]
        return _link(stages.ConcatDataset(*_datasets(parts)))

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`apply_func(self)`, for use in a chain of methods."""
        return checks.of_type("apply_func(dataset)", apply_func(self), Dataset)

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Parts that share no row, with `sizes` as numbers of rows or as fractions of 1."""
        return stages.split(self, sizes, checks.of_type("randomize", randomize, bool))

    # Reading

    def create_tuple_iterator(
        self,
        columns: Names | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        """Rows as lists of Tensors, or of arrays with `output_numpy`. Each loop is one epoch."""
        dataset = self
        if columns is not None:
            kept = self._mslab_find("columns", columns)
            dataset = stages.ColumnsDataset(self, kept, kept)
        return TupleIterator(dataset, self, num_epochs, output_numpy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Rows as dicts of Tensors, or of arrays with `output_numpy`. Each loop is one epoch."""
        return DictIterator(self, self, num_epochs, output_numpy)

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def get_dataset_size(self) -> int:
        """The number of rows, which after `batch` is the number of batches."""
        self._mslab_check_single_use()
        return self._mslab_length()

    __len__ = get_dataset_size

    def __bool__(self) -> bool:
        return True  # or `if dataset:` would count the rows

    def get_col_names(self) -> list[str]:
        return list(self._mslab_recipe.columns)

    def get_batch_size(self) -> int:
        """Rows in a batch: 1 without `batch`, and -1 if a function decides."""
        return self._mslab_parents[0].get_batch_size() if self._mslab_parents else 1

    def get_repeat_count(self) -> int:
        return self._mslab_parents[0].get_repeat_count() if self._mslab_parents else 1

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

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Not available: it writes MindRecord files."""
        raise NotImplementedError("MindRecord files are left out of mslab. Use `np.savez`.")

    def __deepcopy__(self, memo: dict[int, Any]) -> Dataset:
        """A pipeline that can be built on separately. The data itself is shared."""
        twin = copy.copy(self)
        twin._mslab_parents, twin._mslab_consumers = copy.deepcopy(self._mslab_parents, memo), []
        return twin

    # What a stage defines

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        return self._mslab_parents[0]._mslab_items(epoch)

    def _mslab_count(self) -> int:
        return self._mslab_parents[0]._mslab_length()

    # What a stage can use

    def _mslab_rows(self, epoch: Epoch) -> Iterator[Row]:
        return self._mslab_recipe.rows(self._mslab_items(epoch), epoch)

    def _mslab_length(self) -> int:
        if self._mslab_size is None:
            self._mslab_size = self._mslab_count()
        return self._mslab_size

    def _mslab_count_by_reading(self) -> int:
        return sum(1 for _ in self._mslab_items(Epoch(config.seeding().seed)))

    def __peek(self, count: int) -> list[Row]:
        """The first rows. Looking at them does not change the order of later epochs."""
        return list(islice(self._mslab_rows(Epoch(config.seeding().seed)), count))

    def _mslab_next_epoch(self) -> Epoch:
        if self.__seeding is not config.seeding():
            self.__seeding, self.__epochs_begun = config.seeding(), 0
        self.__epochs_begun += 1
        return Epoch(self.__seeding.seed, self.__epochs_begun - 1)

    def _mslab_stages(self) -> Iterator[Dataset]:
        """This stage and all that lead to it, last first."""
        yield self
        for parent in self._mslab_parents:
            yield from parent._mslab_stages()

    def _mslab_find(self, argument: str, value: Any) -> list[str]:
        """The column names in `value`, all of which this dataset must have."""
        names = checks.names(argument, value)
        for name in names:
            if name not in self._mslab_recipe.columns:
                raise RuntimeError(f"There is no column {name!r}, only {self.get_col_names()}.")
        return names

    def _mslab_blame(self, error: Exception) -> None:
        """Stages run long after they are written down, so say which one failed."""
        if self._mslab_made_at and not any(
            _BLAME in note for note in getattr(error, "__notes__", ())
        ):
            error.add_note(f"{_BLAME} {self._mslab_made_at}: {self._mslab_made_at.text}")

    def _mslab_check_single_use(self) -> None:
        for stage in self._mslab_stages():
            if stage is not self and len(stage._mslab_consumers) > 1:
                uses = "".join(
                    f"\n    {line}: {line.text}" for line in stage._mslab_consumers if line
                )
                raise ValueError(
                    f"One dataset was built on more than once, which MindSpore refuses:{uses}\n"
                    "Running a notebook cell twice does that, and so does a call whose result "
                    "is not kept. Make the dataset anew for each pipeline, best in a function."
                )


def _link(stage: Dataset) -> Dataset:
    for parent in stage._mslab_parents:
        parent._mslab_consumers.append(stage._mslab_made_at)
    return stage


def _datasets(value: Any) -> list[Dataset]:
    found = value if isinstance(value, list | tuple) else [value]
    if not found:
        raise ValueError("Expected at least one dataset, but got none.")
    return [checks.of_type("datasets", dataset, Dataset) for dataset in found]


# Last, because the stages are Datasets themselves.
from mslab.dataset.pipeline import batching, mapping, stages  # noqa: E402
