"""The stages that choose, order and combine rows, without changing their values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise, repeat
from numbers import Integral
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dataset import config
from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.pipeline.recipe import Recipe, Row
from mslab.dataset.pipeline.stage import Stage


class Shuffling(Stage):
    _mslab_shuffles = True

    def __init__(self, parent: Stage, buffer_size: int) -> None:
        super().__init__(parent)
        self.buffer_size = buffer_size

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        random, items = epoch.stream(self, self._mslab_depth), super()._mslab_items(epoch)
        buffer = list(islice(items, self.buffer_size))
        draws = iter(lambda: random.integers(self.buffer_size, size=1024).tolist(), None)
        for item, slot in zip(items, chain.from_iterable(draws), strict=False):
            yield buffer[slot]
            buffer[slot] = item
        yield from map(buffer.__getitem__, random.permutation(len(buffer)).tolist())


class Repeating(Stage):
    def __init__(self, parent: Stage, count: int) -> None:
        super().__init__(parent)
        self.count, self._mslab_may_be_endless = count, count == -1

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        return chain.from_iterable(self.__passes(epoch))

    def __passes(self, epoch: Epoch) -> Iterator[Iterable[Any]]:
        for _ in repeat(None) if self.count == -1 else range(self.count):
            items = super()._mslab_items(epoch)
            first = list(islice(items, 1))
            if not first:
                return  # or an endless repeat of nothing would hang
            yield from (first, items)

    def _mslab_count(self) -> int:
        return super()._mslab_count() * abs(self.count)

    def get_repeat_count(self) -> int:
        return self.count


class Slicing(Stage):
    def __init__(self, parent: Stage, start: int, stop: int | None) -> None:
        super().__init__(parent)
        self.start, self.stop = start, stop

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        return islice(super()._mslab_items(epoch), self.start, self.stop)

    def _mslab_count(self) -> int:
        if self.stop is None:
            return max(super()._mslab_count() - self.start, 0)
        if any(stage._mslab_may_be_endless for stage in self._mslab_stages()):
            return self._mslab_count_by_reading()
        return min(super()._mslab_count(), self.stop)


class Projecting(Stage):
    def __init__(self, parent: Stage, old: list[str], new: list[str]) -> None:
        super().__init__(parent)
        columns = [parent._mslab_recipe.columns[name] for name in old]
        self._mslab_recipe = parent._mslab_recipe._replace(
            columns=dict(zip(distinct(new), columns, strict=True))
        )


class Filtering(Stage):
    _mslab_runs_learners_code = True

    def __init__(self, parent: Stage, predicate: Callable[..., Any], columns: Any) -> None:
        super().__init__(parent)
        if not callable(predicate):
            raise TypeError(f"`predicate` must be a function, but got {predicate!r:.60}.")
        names = parent.get_col_names()
        inputs = names if columns is None else parent._mslab_find("input_columns", columns)
        self.predicate, self.__places = predicate, [names.index(name) for name in inputs]
        self._mslab_recipe = Recipe.of_rows(names)

    def _mslab_items(self, epoch: Epoch) -> Iterator[Row]:
        for row in self._mslab_parents[0]._mslab_rows(epoch):
            if self.predicate(*[row[place] for place in self.__places]):
                yield row

    def _mslab_count(self) -> int:
        return self._mslab_count_by_reading()


class Waiting(Stage):
    """A row is read only when it is asked for, so after each update. Nothing needs to block."""

    _mslab_runs_learners_code = True  # which keeps the iterator from reading ahead

    def __init__(self, parent: Stage, name: str, callback: Callable[[Any], Any] | None) -> None:
        super().__init__(parent)
        if name in conditions(parent):
            raise RuntimeError(f"This pipeline already waits for {name!r}. Choose another name.")
        self.condition_name, self.callback = name, callback


def conditions(dataset: Stage) -> dict[str, Waiting]:
    return {s.condition_name: s for s in dataset._mslab_stages() if isinstance(s, Waiting)}


class Concatenating(Stage):
    def __init__(self, *parents: Stage) -> None:
        super().__init__(*parents)
        names = parents[0].get_col_names()
        for parent in parents:
            if parent.get_col_names() != names:
                raise RuntimeError(
                    f"To be concatenated, datasets need the same columns, but one has {names} and "
                    f"another {parent.get_col_names()}. Use `rename` or `project` first."
                )
        self._mslab_recipe = Recipe.of_rows(names)

    def _mslab_items(self, epoch: Epoch) -> Iterator[Row]:
        return chain.from_iterable(parent._mslab_rows(epoch) for parent in self._mslab_parents)

    def _mslab_count(self) -> int:
        return sum(parent._mslab_length() for parent in self._mslab_parents)


class Zipping(Stage):
    def __init__(self, *parents: Stage) -> None:
        super().__init__(*parents)
        names = [name for parent in parents for name in parent.get_col_names()]
        self._mslab_recipe = Recipe.of_rows(distinct(names))

    def _mslab_items(self, epoch: Epoch) -> Iterator[Row]:
        rows = zip(*(parent._mslab_rows(epoch) for parent in self._mslab_parents), strict=False)
        return (sum(parts, ()) for parts in rows)

    def _mslab_count(self) -> int:
        return min(parent._mslab_length() for parent in self._mslab_parents)


class Part(Stage):
    """One result of `split`: the rows at some places of its parent."""

    def __init__(self, parent: Stage, places: range | np.ndarray, order: Epoch) -> None:
        super().__init__(parent)
        self.__places, self.__order = places, order

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        # If the parent shuffled differently each time, test rows would leak into training.
        items = super()._mslab_items(self.__order.replay(epoch))
        places = self.__places
        if any(stage._mslab_shuffles for stage in self._mslab_stages()):
            places = epoch.stream(self, self._mslab_depth).permutation(places)
        if isinstance(places, range):
            return islice(items, places.start, places.stop)
        everything = list(islice(items, self._mslab_parents[0]._mslab_length()))
        return map(everything.__getitem__, places.data)

    def _mslab_count(self) -> int:
        return len(self.__places)


def split(
    dataset: Stage, total: int, sizes: Sequence[float], randomize: bool
) -> tuple[list[Any], Epoch]:
    """The places of each part's rows, and the epoch whose order those places refer to."""
    random = Epoch(config.seeding().seed).stream(dataset, 0)
    fixed, order = Epoch(int(random.integers(2**63))), random.permutation(total)
    bounds = pairwise(accumulate(_part_sizes(sizes, total), initial=0))
    return [order[a:b] if randomize else range(a, b) for a, b in bounds], fixed


def _part_sizes(sizes: Sequence[Any], total: int) -> list[int]:
    if all(isinstance(size, Integral) for size in checks.sequence("sizes", sizes)):
        counts = [checks.integer("sizes", size) for size in sizes]
        if sum(counts) != total:
            raise RuntimeError(f"`sizes` add up to {sum(counts)}, but there are {total} rows.")
        return counts
    if abs(sum(checks.number("sizes", size, 0, 1) for size in sizes) - 1) > 1e-5:
        raise ValueError(f"Fractions must add up to 1, but {sizes} add up to {sum(sizes):g}.")
    counts = [round(size * total) for size in sizes]
    if 0 in counts:
        raise RuntimeError(f"A share of {min(sizes)} of {total} rows is not even one row.")
    # After rounding, missing rows go to the first part; extra ones leave the first that has them.
    extra = sum(counts) - total
    part = next((part for part, count in enumerate(counts) if count > extra), None)
    if part is None:
        raise RuntimeError(f"{total} rows are too few to be split into {sizes}.")
    counts[part] -= extra
    return counts


def distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise RuntimeError(f"Two columns would share a name: {names}. Use `rename` first.")
    return names
