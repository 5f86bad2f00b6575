"""Cutting a dataset's batches into epochs."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mslab.train.callback import check_count

__all__ = ["DatasetHelper"]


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
        if not isinstance(dataset_sink_mode, bool):
            raise TypeError(f"dataset_sink_mode must be True or False, not {dataset_sink_mode!r}.")
        if sink_size != -1:
            check_count("sink_size, unless it is -1,", sink_size, least=1)
        self._dataset, self._size = dataset, dataset.get_dataset_size()
        if self._size == 0:
            raise ValueError(
                "The dataset has no batches. Check that its folder holds the data files, and that "
                "batch(..., drop_remainder=True) is not larger than the whole dataset."
            )
        self._steps = sink_size if dataset_sink_mode and sink_size != -1 else self._size
        self._stream: Iterator[Any] | None = None
        self._sink_mode = dataset_sink_mode

    def _can_sink(self) -> bool:
        """Whether sinking was asked for, and the batches come without running any of your code."""
        stages = getattr(self._dataset, "_stages", None) if self._sink_mode else None
        return bool(stages and not any(stage._runs_learners_code for stage in stages()))

    def __iter__(self) -> Iterator[Any]:
        if self._steps == self._size:
            return iter(self._dataset.create_tuple_iterator(num_epochs=1))
        self._stream = self._stream or self._round_and_round()
        return islice(self._stream, self._steps)

    def _round_and_round(self) -> Iterator[Any]:
        batch: Any = ()
        while batch is not None:  # a pass that gives nothing would spin for ever
            batch = None
            for batch in self._dataset.create_tuple_iterator(num_epochs=1):
                yield batch

    def sink_size(self) -> int:
        """The number of steps in an epoch."""
        return self._steps
