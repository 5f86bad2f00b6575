"""The stage behind `map`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.pipeline.recipe import MapStep, Recipe, Row
from mslab.dataset.pipeline.stage import Stage
from mslab.dataset.pipeline.stages import distinct
from mslab.dataset.transform import Batchwise, apply_all, callables, is_built_in
from mslab.dataset.transforms import Compose
from mslab.dataset.values import as_array, name_list


class Rewrite:
    """Which columns a function reads, and where in the row its results go."""

    def __init__(self, parent: Stage, inputs: Any, outputs: Any) -> None:
        old = parent.get_col_names()
        self.inputs = parent._mslab_find("input_columns", inputs)
        self.outputs = self.inputs if outputs is None else name_list("output_columns", outputs)
        self.read = [old.index(name) for name in self.inputs]
        results = range(len(old), len(old) + len(self.outputs))  # places in `row + results`
        if len(self.inputs) == len(self.outputs):
            replaced = dict(zip(self.read, results, strict=True))
            self._order = [replaced.get(place, place) for place in range(len(old))]
        else:
            self._order = [*results, *(i for i in range(len(old)) if i not in self.read)]
        self.names = distinct([(old + self.outputs)[place] for place in self._order])

    def merge(self, row: Sequence[Any], results: Sequence[Any]) -> Row:
        if len(results) != len(self.outputs):
            raise RuntimeError(
                f"The function returned {len(results)} value(s) for the columns {self.outputs}. "
                "Return one for each, in a tuple, or name the results in `output_columns`."
            )
        both = (*row, *results)
        return tuple([both[place] for place in self._order])


class Mapping(Stage):
    """Built-in transforms only join the recipe. The learner's functions run here, row by row."""

    def __init__(self, parent: Stage, operations: Any, inputs: Any, outputs: Any) -> None:
        super().__init__(parent)
        self.operations = _flatten(callables("operations", operations))
        self.__rewrite = rewrite = Rewrite(parent, inputs or parent.get_col_names()[0], outputs)
        self.input_columns, self.output_columns = rewrite.inputs, rewrite.outputs
        self.__now = list(self.operations)
        self.__before = parent._mslab_recipe
        if len(rewrite.inputs) == 1:  # transforms at the start can wait for a block of rows
            leading = []
            while self.__now and is_built_in(self.__now[0]) and not self.__now[0]._mslab_joint:
                leading.append(self.__now.pop(0))
            if not self.__now and not all(isinstance(step, Batchwise) for step in leading):
                leading.append(_Arrays())
            steps = [MapStep(transform, self) for transform in leading]
            self.__before = self.__before.then(rewrite.inputs[0], steps)
        self._mslab_runs_learners_code = bool(self.__now) or len(rewrite.inputs) != len(
            rewrite.outputs
        )
        if self._mslab_runs_learners_code:
            self._mslab_recipe = Recipe.of_rows(rewrite.names)
        else:
            columns = zip(rewrite.names, self.__before.columns.values(), strict=True)
            self._mslab_recipe = self.__before._replace(columns=dict(columns))

    def _mslab_items(self, epoch: Epoch) -> Iterator[Any]:
        items = super()._mslab_items(epoch)
        return self.__mapped(items, epoch) if self._mslab_runs_learners_code else items

    def __mapped(self, items: Iterator[Any], epoch: Epoch) -> Iterator[Row]:
        random = epoch.for_transforms.stream(self, self._mslab_depth, 0)
        for row in self.__before.rows(items, epoch):
            try:
                values = apply_all(self.__now, tuple([row[i] for i in self.__rewrite.read]), random)
                row = self.__rewrite.merge(row, [as_array(value) for value in values])
            except Exception as error:
                self._mslab_blame(error)
                raise
            yield row


class _Arrays(Batchwise):
    """Pillow's images live only within one `map`: at its end they become arrays."""

    def _mslab_many(self, values: Any) -> Any:
        return values

    def _mslab_one(self, value: Any, random: Any) -> Any:
        return as_array(value)


def _flatten(operations: list[Any]) -> list[Any]:
    nested = (_flatten(op.transforms) if type(op) is Compose else [op] for op in operations)
    return [operation for group in nested for operation in group]
