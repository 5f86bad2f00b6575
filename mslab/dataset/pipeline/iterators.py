"""Iterators: the end of a pipeline, where arrays become Tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from mslab._base import checks
from mslab.dataset.pipeline.recipe import Row
from mslab.dataset.pipeline.stage import Stage
from mslab.dataset.values import in_c_order, within
from mslab.listeners import active
from mslab.tensor import wrap


class TupleIterator:
    """Gives each row as a list. After the end of one epoch, it starts on the next."""

    def __init__(self, dataset: Stage, owner: Stage, num_epochs: int, output_numpy: bool) -> None:
        owner._mslab_check_single_use()
        self._dataset, self._owner = dataset, owner  # the owner counts the epochs
        self._names = dataset.get_col_names()
        self._num_epochs = -1 if num_epochs == -1 else checks.integer("num_epochs", num_epochs)
        self._epochs_done = 0
        self._output_numpy = checks.flag("output_numpy", output_numpy)
        self._rows: Iterator[Row] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        listeners = active.get()
        for listener in listeners:
            listener.fetching(self._dataset)
        try:
            row = self._next_row()
        finally:
            for listener in listeners:
                listener.fetching(None)
        for listener in listeners:
            listener.fetched(self._dataset, row)
        return row

    def _next_row(self) -> list[Any]:
        if self._rows is None:
            self._rows = self._begin_epoch()
        try:
            row = next(self._rows)
        except BaseException as end:  # after an error or an interrupt too, start afresh
            self._rows = None
            self._epochs_done += isinstance(end, StopIteration)
            raise
        return list(map(_as_array if self._output_numpy else _as_tensor, row))

    def get_next(self) -> Any:
        """The next row, as in MindSpore 1.0. It is empty at the end of an epoch."""
        return next(self, [])

    def _get_next(self) -> Any:
        """What programs of the versions after 1.0 call instead."""
        return self.get_next()

    def get_col_names(self) -> list[str]:
        return list(self._names)

    def _begin_epoch(self) -> Iterator[Row]:
        if self._epochs_done == self._num_epochs:
            raise RuntimeError(
                f"This iterator has given the {self._num_epochs} epoch(s) that it was made for. "
                "Make a new one, or leave `num_epochs` out."
            )
        rows = self._dataset._mslab_rows(self._owner._mslab_next_epoch())
        stages = list(self._dataset._mslab_stages())
        # The learner's own code stays in their thread, with their debugger and random numbers.
        if any(stage._mslab_runs_learners_code for stage in stages):
            return rows
        pays = self._dataset.get_batch_size() > 1 and any(s._mslab_recipe.is_slow() for s in stages)
        return _one_ahead(rows) if pays else rows


class DictIterator(TupleIterator):
    """Gives each row as a dict. After the end of one epoch, it starts on the next."""

    def __next__(self) -> Any:
        return dict(zip(self._names, super().__next__(), strict=True))

    def get_next(self) -> Any:
        """The next row, as in MindSpore 1.0. It is empty at the end of an epoch."""
        return next(self, {})


def _as_tensor(value: Any) -> Any:
    """Every array in a pipeline is a fresh one, so its Tensor needs no copy."""
    if isinstance(value, dict):
        return within(value, _as_tensor)
    return value.view(_Text) if value.dtype.kind in "SU" else wrap(value)


class _Text(np.ndarray):
    """Text stays an array, as in MindSpore 2.10. Earlier programs expect a Tensor's `asnumpy`."""

    def asnumpy(self) -> np.ndarray:
        return np.asarray(self)

    def __repr__(self) -> str:
        return repr(self.asnumpy())


def _as_array(value: Any) -> Any:
    return within(value, in_c_order) if isinstance(value, dict) else in_c_order(value)


def _one_ahead(rows: Iterator[Row]) -> Iterator[Row]:
    """Prepare the next batch while this one is in use.

    Each batch has a thread of its own, so no thread is left waiting if the loop is abandoned.
    """
    from concurrent.futures import ThreadPoolExecutor

    row = next(rows, None)
    while row is not None:
        worker = ThreadPoolExecutor(1, "mslab-dataset")
        following = worker.submit(next, rows, None)
        worker.shutdown(wait=False)
        yield row
        row = following.result()
