"""Transform: the class behind all in `transforms` and `vision`, and how they are applied."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab.dataset import config
from mslab.dataset.values import Values, as_array, in_c_order, is_pil, unstack


class Transform:
    """A built-in transform. Give it to `map`, or call it on one value to see what it does."""

    _mslab_joint = False  # takes or gives several columns, through `_mslab_row`
    _mslab_in_place = False  # called directly, it changes the very array that it is given
    _mslab_slow = False  # worth running ahead of the training step
    _mslab_takes_path = False  # its input names a file, which errors should name too
    _mslab_in_python = False  # only in Python in MindSpore, which changes what `Compose` returns

    def __call__(self, *values: Any) -> Any:
        if not self._mslab_in_place:
            values = tuple(value if is_pil(value) else as_array(value) for value in values)
        results = tuple(map(in_c_order, self._mslab_row(values, config.seeding().stream)))
        return results[0] if len(results) == 1 and not self._mslab_keeps_tuple(values) else results

    def _mslab_keeps_tuple(self, values: tuple[Any, ...]) -> bool:
        return False

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        raise NotImplementedError

    def _mslab_block(self, values: np.ndarray, random: Generator) -> Values:
        """`_mslab_one` for each of the stacked `values`. Overridden only to be faster."""
        return [self._mslab_one(value, random) for value in unstack(values)]

    def _mslab_row(self, values: tuple[Any, ...], random: Generator) -> tuple[Any, ...]:
        if len(values) != 1:
            raise RuntimeError(
                f"{self._mslab_name} works on one column, but got {len(values)}. Map each on its "
                "own."
            )
        return (self._mslab_one(values[0], random),)

    @property
    def _mslab_name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in settings(self).items())
        return f"{type(self).__name__}({', '.join(shown)})"


class Splitting(Transform):
    """A transform that makes several columns of one: `_mslab_one` gives a value for each."""

    _mslab_joint = True

    def _mslab_row(self, values: tuple[Any, ...], random: Generator) -> tuple[Any, ...]:
        return tuple(super()._mslab_row(values, random)[0])


class Batchwise(Transform):
    """A transform that handles many rows, stacked along a first axis, in one NumPy call."""

    def _mslab_many(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _mslab_block(self, values: np.ndarray, random: Generator) -> Values:
        return self._mslab_many(values)

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        return self._mslab_many(np.asarray(value)[None])[0, ...]


class Pointwise(Batchwise):
    """A transform whose every result depends only on one value and on its channel."""

    _mslab_needs: str | None = None  # "HWC" or "CHW", if it matters where the channels are
    _mslab_gives: str | None = None  # "CHW", if it moves them


def settings(transform: Any) -> dict[str, Any]:
    """What a transform was made with, by name."""
    named = getattr(transform, "__dict__", {}).items()
    plain = {name.removeprefix("_mslab_"): value for name, value in named}
    return {name: value for name, value in plain.items() if not name.startswith("_")}


def callables(name: str, operations: Any) -> list[Any]:
    """A list of transforms or functions, from a list of them or a single one."""
    found = list(operations) if isinstance(operations, list | tuple) else [operations]
    if not found:
        raise ValueError(f"`{name}` is empty. Give at least one transform or function.")
    for operation in found:
        if isinstance(operation, type) and issubclass(operation, Transform):
            raise ValueError(f"Write {operation.__name__}(...), not just the name of the class.")
        if not callable(operation):
            raise TypeError(f"`{name}` must be transforms or functions, not {operation!r:.60}.")
    return found


def apply_all(
    operations: Iterable[Any], values: tuple[Any, ...], random: Generator
) -> tuple[Any, ...]:
    """Pass one row's values through transforms and functions, one after the other."""
    for operation in operations:
        if is_built_in(operation):
            values = tuple(value if is_pil(value) else np.asarray(value) for value in values)
            values = operation._mslab_row(values, random)
        else:
            result = operation(*map(in_c_order, values))
            values = result if isinstance(result, tuple) else (result,)
    return values


def is_built_in(operation: Any) -> bool:
    """A subclass with a `__call__` of its own counts as the learner's function."""
    return type(operation).__call__ is Transform.__call__
