"""Stage: what each link of a pipeline defines, and what it can ask of those before it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, Self

from mslab._base.facts import StageNote
from mslab._base.source import Line, learners_calls, learners_line
from mslab.dataset import config
from mslab.dataset.pipeline.epoch import Epoch
from mslab.dataset.pipeline.recipe import Recipe, Row
from mslab.dataset.values import name_list


class Stage:
    """It passes items on from its parents. Left as it is, it changes nothing."""

    _mslab_recipe: Recipe  # how to turn this stage's items into rows
    _mslab_runs_learners_code = False
    _mslab_may_be_endless = False
    _mslab_shuffles = False

    def __init__(self, *parents: Stage) -> None:
        self._mslab_parents: tuple[Stage, ...] = parents
        self._mslab_depth: int = 1 + max((parent._mslab_depth for parent in parents), default=0)
        self._mslab_made_at, self._mslab_made_by = learners_line(), learners_calls(1)
        self._mslab_consumers: list[Line | None] = []  # where later stages were built on this one
        self._mslab_size: int | None = None
        self.__seeding, self.__epochs_begun = config.seeding(), 0
        if parents:
            self._mslab_recipe = parents[0]._mslab_recipe

    def get_col_names(self) -> list[str]:
        return list(self._mslab_recipe.columns)

    def get_batch_size(self) -> int:
        """Rows in a batch: 1 without `batch`, and -1 if a function decides."""
        return self._mslab_parents[0].get_batch_size() if self._mslab_parents else 1

    def get_repeat_count(self) -> int:
        return self._mslab_parents[0].get_repeat_count() if self._mslab_parents else 1

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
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

    def _mslab_next_epoch(self) -> Epoch:
        if self.__seeding is not config.seeding():
            self.__seeding, self.__epochs_begun = config.seeding(), 0
        self.__epochs_begun += 1
        return Epoch(self.__seeding.seed, self.__epochs_begun - 1)

    def _mslab_stages(self) -> Iterator[Stage]:
        """This stage and all that lead to it, last first."""
        yield self
        for parent in self._mslab_parents:
            yield from parent._mslab_stages()

    def _mslab_find(self, argument: str, value: Any) -> list[str]:
        """The column names in `value`, all of which this dataset must have."""
        names = name_list(argument, value)
        for name in names:
            if name not in self._mslab_recipe.columns:
                raise RuntimeError(f"There is no column {name!r}, only {self.get_col_names()}.")
        return names

    def _mslab_blame(self, error: Exception) -> None:
        """Stages run long after they are written down, so say which one failed."""
        if line := self._mslab_made_at:
            StageNote.add(error, line, f"In the pipeline stage at {line}: {line.text}")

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
