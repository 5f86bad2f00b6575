"""Work that is put off until it can be done for a whole batch.

What flows through a pipeline is not rows but *items*, most often just row numbers. Beside them,
each stage has a *recipe* that says how to turn items into rows. `shuffle` thus moves only numbers,
`map` only adds a step to the recipe, and `batch` follows the recipe for 32 items at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mslab.dataset.base import Batchwise, Pointwise, Transform
from mslab.dataset.epoch import Epoch
from mslab.kernels import images

if TYPE_CHECKING:
    from mslab.dataset.pipeline import Dataset

Row = tuple[Any, ...]
Values = np.ndarray | list[Any]  # one column of many rows: stacked, or a list if shapes differ


class Step(NamedTuple):
    transform: Transform
    stage: Dataset  # the `map` that asked for it


class Column(NamedTuple):
    origin: np.ndarray | int  # an array with a row for each item, or a place in the fetched row
    steps: tuple[Step, ...] = ()


class Recipe(NamedTuple):
    columns: dict[str, Column]
    fetch: Callable[[Any], Row] | None = None  # item -> row; not needed if items are rows already

    @staticmethod
    def of_rows(names: Sequence[str], fetch: Callable[[Any], Row] | None = None) -> Recipe:
        return Recipe({name: Column(place) for place, name in enumerate(names)}, fetch)

    def then(self, name: str, steps: Sequence[Step]) -> Recipe:
        origin, earlier = self.columns[name]
        return self._replace(columns={**self.columns, name: Column(origin, (*earlier, *steps))})

    def follower(self, epoch: Epoch) -> Callable[[list[Any]], list[Values]]:
        """A function from some items to their finished columns."""
        plans = [(origin, _plan(steps, epoch)) for origin, steps in self.columns.values()]
        in_memory, fetch = self._in_memory(), self.fetch

        def follow(items: list[Any]) -> list[Values]:
            keys: Any = np.array(items) if in_memory else items
            if fetch:
                keys = [fetch(item) for item in items]
            columns = []
            for origin, plan in plans:
                values = origin.take(keys, 0) if in_memory else [row[origin] for row in keys]
                columns.append(_run(plan, values))
            return columns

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
            yield from zip(*map(unstack, follow(block)), strict=True)

    def is_slow(self) -> bool:
        return any(step.transform._slow for _, steps in self.columns.values() for step in steps)

    def _in_memory(self) -> bool:
        return not isinstance(next(iter(self.columns.values())).origin, int)


class _Table(Batchwise):
    """Pointwise transforms in a row. Bytes have only 256 values, so all results fit a table."""

    def __init__(self) -> None:
        self.parts: list[Pointwise] = []
        self.layout = "HWC"
        self.tables: dict[int, np.ndarray | None] = {}

    def add(self, transform: Transform) -> bool:
        if not isinstance(transform, Pointwise) or transform._needs not in (None, self.layout):
            return False
        self.parts.append(transform)
        self.layout = transform._gives or self.layout
        return True

    def _many(self, values: np.ndarray) -> np.ndarray:
        if values.ndim == 4 and values.dtype == np.uint8 and values.shape[3] <= 4:
            channels = values.shape[3]
            if channels not in self.tables:
                self.tables[channels] = self._tabulate(values)
            if (table := self.tables[channels]) is not None:
                result = images.look_up(values, table)
                return result if self.layout == "CHW" else result.transpose(0, 2, 3, 1)
        return self._in_turn(values)

    def _in_turn(self, values: np.ndarray) -> np.ndarray:
        for part in self.parts:
            values = part._many(values)
        return values

    def _tabulate(self, values: np.ndarray) -> np.ndarray | None:
        self._in_turn(values[:1])  # so that an error speaks of a real image
        every_byte = np.arange(256, dtype=np.uint8).repeat(values.shape[3]).reshape(1, 1, 256, -1)
        results = self._in_turn(every_byte)[0]
        table = results[:, 0] if self.layout == "CHW" else results[0].T
        return np.ascontiguousarray(table) if table.dtype == np.float32 else None

    def _one(self, value: Any, random: np.random.Generator) -> Any:
        if isinstance(value, np.ndarray):
            return super()._one(value, random)
        for part in self.parts:
            value = part._one(value, random)
        return value


_Plan = list[tuple[Any, "Dataset", np.random.Generator]]


def _plan(steps: Sequence[Step], epoch: Epoch) -> _Plan:
    """The steps, each with its random stream, and with neighbours fused where they can be."""
    plan: _Plan = []
    for place, (transform, stage) in enumerate(steps):
        if plan and isinstance(plan[-1][0], _Table) and plan[-1][0].add(transform):
            continue
        table = _Table()
        random = epoch.for_transforms.stream(stage, stage._depth, place + 1)
        plan.append((table if table.add(transform) else transform, stage, random))
    return plan


def _run(plan: _Plan, values: Values) -> Values:
    for transform, stage, random in plan:
        try:
            batchwise = isinstance(transform, Batchwise)
            if batchwise and isinstance(values, list) and _alike(values):
                values = np.array(values)
            if batchwise and isinstance(values, np.ndarray):
                values = transform._many(values)
            else:
                values = [transform._one(value, random) for value in unstack(values)]
        except Exception as error:
            stage._blame(error)
            raise
    return values


def _alike(values: list[Any]) -> bool:
    first = values[0]
    return all(
        isinstance(value, np.ndarray) and value.shape == first.shape and value.dtype == first.dtype
        for value in values
    )


def unstack(values: Values) -> list[Any]:
    if isinstance(values, list):
        return values
    return [values[row, ...] for row in range(len(values))]  # `...` keeps a scalar an array
