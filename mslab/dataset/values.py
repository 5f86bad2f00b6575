"""Columns: their names, and the values in them."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mslab.tensor import Tensor

Values = np.ndarray | list[Any]  # one column of many rows: stacked, or a list if shapes differ


def unstack(values: Values) -> list[Any]:
    if isinstance(values, list):
        return values
    return [values[row, ...] for row in range(len(values))]  # `...` keeps a scalar an array


def in_c_order(value: Any) -> Any:
    """The kernels lay a batch out in their own way, which libraries like OpenCV would refuse."""
    return np.asarray(value, order="C") if isinstance(value, np.ndarray) else value


def runs_once(iterable: Any) -> bool:
    """Whether this is a generator, `zip` or `map` object or the like, which cannot start again."""
    return isinstance(iterable, Iterator) and type(iterable).__module__ in ("builtins", "itertools")


def is_iterable(value: Any) -> bool:
    """Python's `for` also goes through an object that has only `__getitem__`."""
    return isinstance(value, Iterable) or hasattr(value, "__getitem__")


def as_values(given: Any) -> tuple[Any, ...]:
    """The values in a row: anything iterable holds them, unless it is a value itself."""
    is_value = isinstance(given, np.ndarray | np.generic | Tensor | str | bytes | dict)
    return (given,) if is_value or not is_iterable(given) else tuple(given)


def within(value: Any, convert: Callable[[np.ndarray], Any]) -> Any:
    """Convert the numbers, texts and arrays in a dict column, at any depth, and keep the rest."""
    if isinstance(value, dict):
        return {key: within(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [within(item, convert) for item in value]
        return items if isinstance(value, list) else tuple(items)
    is_array = isinstance(value, int | float | str | np.ndarray | np.generic)
    return convert(as_array(value)) if is_array else value


def is_pil(value: Any) -> bool:
    pil = sys.modules.get("PIL.Image")  # if nobody has imported Pillow, this is none of its images
    return pil is not None and isinstance(value, pil.Image)


def as_array(value: Any) -> Any:
    """A fresh array of a value that the learner's code gave. A dict passes as it is."""
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, bytes):  # not NumPy's own type for bytes, which drops zeros at the end
        return np.frombuffer(value, np.uint8).copy()
    array = np.array(value.asnumpy() if isinstance(value, Tensor) else value)
    if value is None:
        raise RuntimeError(
            "A dataset holds arrays, numbers and text, but was given None. Is a `return` missing?"
        )
    if array.dtype == object:
        raise RuntimeError(
            f"A dataset holds arrays, numbers and text, but was given {value!r:.60}."
        )
    return array


def name_list(name: str, value: Any) -> list[str]:
    """Column names, from a list of them or a single one."""
    found = [value] if isinstance(value, str) else value
    if not isinstance(found, list | tuple) or not all(isinstance(item, str) for item in found):
        raise TypeError(f"`{name}` must be a column's name or a list of names, not {value!r:.60}.")
    if not found or "" in found or len(set(found)) < len(found):
        raise ValueError(f"`{name}` needs names that are not empty and all differ, not {value}.")
    return list(found)
