"""The stage behind `batch`."""

from __future__ import annotations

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
                    lists = [[as_array(value) for value in result] for result in results]
                    columns = self.__rewrite.merge(columns, lists)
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
        shape, filler = self.__padding[name] or (None, None)
        largest = np.max([np.shape(value) for value in values], axis=0).astype(int).tolist()
        wanted = [size or most for size, most in zip(shape or largest, largest, strict=True)]
        return [pad_end(value, wanted, filler) for value in unstack(values)]

    def _mslab_count(self) -> int:
        if callable(self.batch_size):
            return sum(1 for _ in self.__groups(Epoch(config.seeding().seed)))
        full, rest = divmod(super()._mslab_count(), self.batch_size)
        return int(full) + (rest > 0 and not self.drop_remainder)

    def get_batch_size(self) -> int:
        return -1 if callable(self.batch_size) else self.batch_size


def stack(name: str, values: Values) -> Any:
    """The values of column `name` as one array, whose first axis counts the rows."""
    if isinstance(values, np.ndarray):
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
