"""Cutting a dataset's batches into epochs."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mslab._base import checks


class DatasetHelper:
    """Each loop over it gives one epoch of batches, each a list of tensors.

    Args:
        dataset_sink_mode: whether `sink_size` counts.
        sink_size: steps in an epoch, or -1 for one pass over the dataset. The next epoch goes on
            where this one ended.
        epoch_num: lets other devices plan ahead. Here you may loop as often as you like.
    """

    def __init__(
        self, dataset: Any, dataset_sink_mode: bool = True, sink_size: int = -1, epoch_num: int = 1
    ) -> None:
        if not hasattr(dataset, "create_tuple_iterator"):
            fix = "Arrays become one with NumpySlicesDataset((x, y)).batch(32)."
            if dataset is None:
                fix = "Does the function that makes it end with a return?"
            elif inspect.isroutine(dataset):
                fix = f"Call it: {dataset.__name__}(...)."
            raise TypeError(f"Expected a dataset, but got {type(dataset).__name__}. {fix}")
        checks.flag("dataset_sink_mode", dataset_sink_mode)
        if sink_size != -1:
            checks.plain_int("sink_size", sink_size)
        self._mslab_dataset, self.__size = dataset, dataset.get_dataset_size()
        if self.__size == 0:
            raise ValueError(
                "The dataset has no batches. Check that its folder holds the data files, and that "
                "batch(..., drop_remainder=True) is not larger than the whole dataset."
            )
        self.__steps = sink_size if dataset_sink_mode and sink_size != -1 else self.__size
        self.__stream: Iterator[Any] | None = None
        self.__sink_mode = dataset_sink_mode

    def _mslab_can_sink(self) -> bool:
        """Whether sinking was asked for, and the batches come without running any of your code."""
        stages = getattr(self._mslab_dataset, "_mslab_stages", None) if self.__sink_mode else None
        return bool(stages and not any(stage._mslab_runs_learners_code for stage in stages()))

    def __iter__(self) -> Iterator[Any]:
        if self.__steps == self.__size:
            return iter(self._mslab_dataset.create_tuple_iterator(num_epochs=1))
        self.__stream = self.__stream or self.__round_and_round()
        return islice(self.__stream, self.__steps)

    def __round_and_round(self) -> Iterator[Any]:
        batch: Any = ()
        while batch is not None:  # a pass that gives nothing would spin for ever
            batch = None
            for batch in self._mslab_dataset.create_tuple_iterator(num_epochs=1):
                yield batch

    def sink_size(self) -> int:
        """The number of steps in an epoch."""
        return self.__steps
