"""The stage behind `batch`."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dataset import config
from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.pipeline.mapping import Rewrite
from mslab.dataset.pipeline.recipe import Recipe, Row
from mslab.dataset.pipeline.stage import Stage
from mslab.dataset.transforms import pad_end
from mslab.dataset.values import Values, as_array, in_c_order, unstack


@dataclass
class BatchInfo:
    """Tells a `per_batch_map` or `batch_size` function where it is. Both count from 0."""

    _batch: int
    _epoch: int

    def get_batch_num(self) -> int:
        return self._batch

    def get_epoch_num(self) -> int:
        return self._epoch


class Batching(Stage):
    def __init__(
        self,
        parent: Stage,
        batch_size: Any,
        drop_remainder: bool,
        per_batch_map: Callable[..., Any] | None,
        inputs: Any,
        outputs: Any,
        pad_info: dict[str, Any] | None,
    ) -> None:
        super().__init__(parent)
        names = parent.get_col_names()
        self.batch_size: Any = batch_size
        if not callable(batch_size):
            self.batch_size = checks.integer("batch_size", batch_size)
        self.drop_remainder = checks.flag("drop_remainder", drop_remainder)
        self.per_batch_map, self.__padding = per_batch_map, pad_info
        self._mslab_runs_learners_code = callable(batch_size) or per_batch_map is not None
        if per_batch_map is not None:
            self.__rewrite = Rewrite(parent, inputs or names, outputs)
            names = self.__rewrite.names
        elif inputs or outputs:
            raise ValueError("`input_columns` and `output_columns` need a `per_batch_map`.")
        self._mslab_recipe = Recipe.of_rows(names)
        if pad_info:
            self._mslab_find("pad_info", list(pad_info))
        elif pad_info is not None:
            self.__padding = dict.fromkeys(names)

    def _mslab_items(self, epoch: Epoch) -> Iterator[Row]:
        follow, names = self._mslab_parents[0]._mslab_recipe.follower(epoch), self.get_col_names()
        for number, group in enumerate(self.__groups(epoch)):
            columns: Any = follow(group)
            try:
                if self.per_batch_map:
                    lists = [unstack(in_c_order(columns[place])) for place in self.__rewrite.read]
                    results = self.per_batch_map(*lists, BatchInfo(number, epoch.number))
                    results = results if isinstance(results, tuple) else (results,)
                    columns = self.__rewrite.merge(columns, list(map(_as_column, results)))
                if self.__padding:
                    columns = list(map(self._mslab_pad, names, columns))
                batch = tuple(map(stack, names, columns))
            except Exception as error:
                self._mslab_blame(error)
                raise
            yield batch

    def __groups(self, epoch: Epoch) -> Iterator[list[Any]]:
        items, size, number = super()._mslab_items(epoch), self.batch_size, 0
        while True:
            if callable(self.batch_size):
                size = self.batch_size(BatchInfo(number, epoch.number))
                size, number = checks.integer("batch_size(info)", size), number + 1
            group = list(islice(items, size))
            if not group or (self.drop_remainder and len(group) < size):
                return
            yield group

    def _mslab_pad(self, name: str, values: Values) -> Values:
        if not self.__padding or name not in self.__padding:
            return values
        return _padded(values, *self.__padding[name] or (None, None))

    def _mslab_count(self) -> int:
        if callable(self.batch_size):
            return sum(1 for _ in self.__groups(Epoch(config.seeding().seed)))
        full, rest = divmod(super()._mslab_count(), self.batch_size)
        return int(full) + (rest > 0 and not self.drop_remainder)

    def get_batch_size(self) -> int:
        return -1 if callable(self.batch_size) else self.batch_size


class Bucketing(Stage):
    """Each row waits in the bucket for its length, until that holds a batch."""

    _mslab_runs_learners_code = True

    def __init__(
        self,
        parent: Stage,
        columns: Any,
        boundaries: list[int],
        sizes: list[int],
        length: Callable[..., int] | None,
        pad_info: dict[str, Any] | None,
        to_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        super().__init__(parent)
        names = parent.get_col_names()
        self._mslab_recipe = Recipe.of_rows(names)
        self.__read = [names.index(name) for name in self._mslab_find("column_names", columns)]
        if length is None and len(self.__read) > 1:
            raise ValueError("For several columns, give an `element_length_function`.")
        bounds = checks.sequence("bucket_boundaries", boundaries)
        self.__bounds = [checks.integer("bucket_boundaries", bound) for bound in bounds]
        if not bounds or self.__bounds != sorted(set(bounds)):
            raise ValueError(f"`bucket_boundaries` must be rising lengths, but got {bounds}.")
        counts = checks.sequence("bucket_batch_sizes", sizes, len(bounds) + 1)
        self.__sizes = [checks.integer("bucket_batch_sizes", size) for size in counts]
        self.__length = length or len
        self.__padding = pad_info or dict.fromkeys(names)
        self._mslab_find("pad_info", list(self.__padding))
        self.__to_boundary = checks.flag("pad_to_bucket_boundary", to_boundary)
        self.drop_remainder = checks.flag("drop_remainder", drop_remainder)

    def _mslab_items(self, epoch: Epoch) -> Iterator[Row]:
        buckets: list[list[Row]] = [[] for _ in self.__sizes]
        for row in self._mslab_parents[0]._mslab_rows(epoch):
            length = np.asarray(self.__length(*[row[place] for place in self.__read])).item()
            number = bisect_right(self.__bounds, length)
            buckets[number].append(row)
            if len(buckets[number]) == self.__sizes[number]:
                yield self.__batch(number, buckets[number])
                buckets[number] = []
        if not self.drop_remainder:
            yield from (self.__batch(number, rows) for number, rows in enumerate(buckets) if rows)

    def __batch(self, bucket: int, rows: list[Row]) -> Row:
        columns: dict[str, Any] = dict(
            zip(self.get_col_names(), zip(*rows, strict=True), strict=True)
        )
        for name, padding in self.__padding.items():
            shape, filler = padding or (None, None)
            if self.__to_boundary and shape and None in shape:
                if bucket == len(self.__bounds):
                    raise RuntimeError(
                        f"A row has a length of {self.__bounds[-1]} or more, so there is no "
                        "boundary to pad it to. Add a larger one, or cut the rows first."
                    )
                shape = [size or self.__bounds[bucket] - 1 for size in shape]
            columns[name] = _padded(list(columns[name]), shape, filler)
        return tuple(stack(name, list(values)) for name, values in columns.items())

    def _mslab_count(self) -> int:
        return self._mslab_count_by_reading()


def _padded(values: Values, shape: Any, filler: Any) -> Values:
    """All values in one shape. Where `shape` has None, it is that of the largest."""
    largest = np.max([np.shape(value) for value in values], axis=0).astype(int).tolist()
    wanted = [size or most for size, most in zip(shape or largest, largest, strict=True)]
    return [pad_end(value, wanted, filler) for value in unstack(values)] if wanted else values


def _as_column(result: Any) -> Any:
    """What a `per_batch_map` gave for one column: its rows, or the finished batch."""
    return [as_array(value) for value in result] if isinstance(result, list) else as_array(result)


def stack(name: str, values: Values) -> Any:
    """The values of column `name` as one array, whose first axis counts the rows."""
    if isinstance(values, np.ndarray | dict):
        return values
    first = values[0]
    if isinstance(first, dict):
        return {key: stack(key, [as_array(value[key]) for value in values]) for key in first}
    for value in values:
        if value.shape != first.shape:
            raise RuntimeError(
                f"The rows of a batch need one shape, but column {name!r} has both {first.shape} "
                f"and {value.shape}. Resize, crop or pad them in a `map` before `batch`."
            )
    return np.array(values)
