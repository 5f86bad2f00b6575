"""Metric: a score that is gathered batch by batch."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mslab._base.exports import internal
from mslab.tensor import Tensor


@internal
class Score(np.float64):
    """A NumPy number that prints as `0.98` inside a dict too, not as `np.float64(0.98)`."""

    def __repr__(self) -> str:
        return repr(float(self))


def rearrange_inputs(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a metric's `update`, so that it gets the inputs that `set_indexes` chose."""

    @functools.wraps(func)
    def update(self: Metric, *inputs: Any) -> Any:
        return func(self, *([inputs[i] for i in self.indexes] if self.indexes else inputs))

    return update


class Metric(ABC):
    """Subclass this with `clear`, `update` (once for each batch) and `eval` (the score so far)."""

    _indexes: list[int] | None = None

    @abstractmethod
    def clear(self) -> None:
        """Forget every batch."""

    @abstractmethod
    def update(self, *inputs: Any) -> None:
        """Take in one batch: usually the predictions and the labels."""

    @abstractmethod
    def eval(self) -> Any:
        """The score over all batches since `clear`."""

    def __call__(self, *inputs: Any) -> Any:
        """The score of this one batch."""
        self.clear()
        self.update(*inputs)
        return self.eval()

    @property
    def indexes(self) -> list[int] | None:
        """What `set_indexes` was given."""
        return self._indexes

    def set_indexes(self, indexes: list[int]) -> Self:
        """Choose which inputs `update` uses, and in which order."""
        if not isinstance(indexes, list) or not all(isinstance(i, int) for i in indexes):
            raise ValueError(f"indexes must be a list of ints such as [1, 2], not {indexes!r}.")
        self._indexes = indexes
        return self

    def _convert_data(self, data: Any) -> np.ndarray:
        if not isinstance(data, Tensor | list | np.ndarray):
            raise TypeError(f"A metric takes a Tensor, list or array, not {type(data).__name__}.")
        return data.asnumpy() if isinstance(data, Tensor) else np.asarray(data)


@internal
class Tally(Metric):
    """Most metrics count a few things in each batch, add the counts up, and end with a formula."""

    _mslab_takes: tuple[str, ...] = ("y_pred", "y")
    __totals: list[Any] | None = None

    def clear(self) -> None:
        self.__totals = None

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        if len(inputs) != len(self._mslab_takes):
            takes = ", ".join(self._mslab_takes)
            raise ValueError(
                f"{type(self).__name__} takes ({takes}), but got {len(inputs)} "
                "inputs. Choose among them with Model's eval_indexes, or with set_indexes."
            )
        counts = self._mslab_count(*map(self._convert_data, inputs))
        totals = self.__totals or [np.float64(0)] * len(counts)
        self.__totals = [total + count for total, count in zip(totals, counts, strict=True)]

    def eval(self) -> Any:
        total, count = self._mslab_sums()
        return Score(total / count)

    def _mslab_count(self, *arrays: Any, **_: Any) -> tuple:
        """What to add up. Unless `eval` is overridden: a sum, and what to divide it by."""
        raise NotImplementedError

    def _mslab_sums(self) -> list[Any]:
        if self.__totals is None:
            raise RuntimeError(f"{type(self).__name__} has seen no batch. Call update before eval.")
        return self.__totals
