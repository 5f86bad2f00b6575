"""Work that is put off until it can be done for a whole batch.

What flows through a pipeline is not rows but *items*, most often just row numbers. Beside them,
each stage has a *recipe* that says how to turn items into rows. `shuffle` thus moves only numbers,
`map` only adds a step to the recipe, and `batch` follows the recipe for 32 items at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.transform import Batchwise, Pointwise, Transform
from mslab.dataset.values import Values, as_array, in_c_order, unstack
from mslab.kernels import images

Row = tuple[Any, ...]


class MapStage(Protocol):
    """What a recipe needs of the `map` stage that asked for a transform."""

    _mslab_depth: int

    def __hash__(self) -> int: ...

    def _mslab_blame(self, error: Exception) -> None: ...


class MapStep(NamedTuple):
    transform: Transform
    stage: MapStage


class Column(NamedTuple):
    origin: Any  # an array with a row for each item, or the column's place in the fetched row
    steps: tuple[MapStep, ...] = ()


class Recipe(NamedTuple):
    columns: dict[str, Column]
    fetch: Callable[[Any], Row] | None = None  # item -> row; not needed if items are rows already

    @staticmethod
    def of_rows(names: Sequence[str], fetch: Callable[[Any], Row] | None = None) -> Recipe:
        return Recipe({name: Column(place) for place, name in enumerate(names)}, fetch)

    def then(self, name: str, steps: Sequence[MapStep]) -> Recipe:
        origin, earlier = self.columns[name]
        return self._replace(columns={**self.columns, name: Column(origin, (*earlier, *steps))})

    def follower(self, epoch: Epoch) -> Callable[[list[Any]], list[Values]]:
        """A function from some items to their finished columns."""
        plans = [(origin, _plan(steps, epoch)) for origin, steps in self.columns.values()]
        in_memory, fetch = self._in_memory(), self.fetch

        def follow(items: list[Any]) -> list[Values]:
            if in_memory:
                numbers = np.fromiter(items, np.intp, len(items))
                return [_run(plan, _gather(origin, numbers)) for origin, plan in plans]
            rows = list(map(fetch, items)) if fetch else items
            return [_run(plan, [row[place] for row in rows]) for place, plan in plans]

        return follow

    def rows(self, items: Iterator[Any], epoch: Epoch) -> Iterator[Row]:
        """The finished rows, one by one."""
        if self._in_memory() or any(column.steps for column in self.columns.values()):
            return self._rows_in_blocks(items, epoch)
        places = [column.origin for column in self.columns.values()]
        rows = map(self.fetch, items) if self.fetch else items
        return (tuple([row[place] for place in places]) for row in rows)

    def _rows_in_blocks(self, items: Iterator[Any], epoch: Epoch) -> Iterator[Row]:
        follow = self.follower(epoch)
        # The learner's own code never runs ahead of the row that was asked for.
        size = 32 if self._in_memory() and not self.is_slow() else 1
        while block := list(islice(items, size)):
            columns = [map(in_c_order, unstack(values)) for values in follow(block)]
            yield from zip(*columns, strict=True)

    def is_slow(self) -> bool:
        return any(
            step.transform._mslab_slow for _, steps in self.columns.values() for step in steps
        )

    def _in_memory(self) -> bool:
        return not isinstance(next(iter(self.columns.values())).origin, int)


def _gather(column: np.ndarray, numbers: np.ndarray) -> Values:
    """Some rows of a column. Each text gets an array of its own length."""
    if column.dtype.kind not in "OSUT":
        return column.take(numbers, 0)
    rows = (column[number] for number in numbers)
    if column.dtype != object and column.ndim > 1:
        return [np.array(row.tolist()) for row in rows]
    return [np.array(row) if isinstance(row, str | bytes) else as_array(row) for row in rows]


class _Table(Batchwise):
    """Pointwise transforms in a row. Bytes have only 256 values, so all results fit a table."""

    def __init__(self) -> None:
        self.parts: list[tuple[Pointwise, MapStage]] = []
        self.layout = "HWC"
        self.tables: dict[int, np.ndarray | None] = {}  # by the number of channels

    def add(self, transform: Transform, stage: MapStage) -> bool:
        if not isinstance(transform, Pointwise):
            return False
        if transform._mslab_needs not in (None, self.layout):
            return False
        self.parts.append((transform, stage))
        self.layout = transform._mslab_gives or self.layout
        return True

    def _mslab_many(self, values: np.ndarray) -> np.ndarray:
        if values.ndim == 4 and values.dtype == np.uint8 and values.shape[3] <= 4 and values.size:
            channels = values.shape[3]
            if channels not in self.tables:
                self.tables[channels] = self.__tabulate(values)
            if (table := self.tables[channels]) is not None:
                result = images.look_up(values, table)
                return result if self.layout == "CHW" else result.transpose(0, 2, 3, 1)
        return self.__in_turn(values)

    def __in_turn(self, values: np.ndarray) -> np.ndarray:
        for transform, stage in self.parts:
            try:
                values = transform._mslab_many(values)
            except Exception as error:
                stage._mslab_blame(error)
                raise
        return values

    def __tabulate(self, values: np.ndarray) -> np.ndarray | None:
        self.__in_turn(values[:1])  # so that an error speaks of a real image
        every_byte = np.arange(256, dtype=np.uint8).repeat(values.shape[3]).reshape(1, 1, 256, -1)
        results = self.__in_turn(every_byte)[0]
        table = results[:, 0] if self.layout == "CHW" else results[0].T
        return np.ascontiguousarray(table) if table.dtype == np.float32 else None


_Plan = list[tuple[Transform, MapStage, np.random.Generator]]


def _plan(steps: Sequence[MapStep], epoch: Epoch) -> _Plan:
    """The steps, each with its random stream, and with neighbours fused where they can be."""
    plan: _Plan = []
    for place, (transform, stage) in enumerate(steps):
        if plan and isinstance(plan[-1][0], _Table) and plan[-1][0].add(transform, stage):
            continue
        table = _Table()
        random = epoch.for_transforms.stream(stage, stage._mslab_depth, place + 1)
        plan.append((table if table.add(transform, stage) else transform, stage, random))
    return plan


def _run(plan: _Plan, given: Values) -> Values:
    values = given
    for transform, stage, random in plan:
        try:
            if isinstance(values, list) and not _alike(values):
                values = [transform._mslab_one(value, random) for value in values]
            else:
                values = transform._mslab_block(np.asarray(values), random)
        except Exception as error:
            stage._mslab_blame(error)
            if plan[0][0]._mslab_takes_path:
                _name_the_file(plan, given, error)
            raise
    return values


def _name_the_file(plan: _Plan, paths: Values, error: Exception) -> None:
    """One picture in a thousand may be broken, so try them one by one."""
    if len(paths) == 1:
        error.args = (f"{error} It came from '{paths[0]}'.",)
        return
    for row in range(len(paths)):
        try:
            _run(plan, paths[row : row + 1])
        except Exception as named:
            raise named from None


def _alike(values: list[Any]) -> bool:
    first = values[0]
    return all(
        isinstance(value, np.ndarray) and value.shape == first.shape and value.dtype == first.dtype
        for value in values
    )
