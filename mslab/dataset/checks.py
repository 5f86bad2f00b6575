"""Checks on arguments. Each returns the value in the one form that the code works with."""

import math
import os
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")


def of_type(name: str, value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"`{name}` must be of type {kind.__name__}, but got {value!r:.60}.")
    return value


def integer(name: str, value: Any, low: float = 1, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"`{name}` must be an int, but got {value!r:.60}.")
    return int(number(name, value, low, high))


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"`{name}` must be a number, but got {value!r:.60}.")
    if not low <= float(value) <= high:
        allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise ValueError(f"`{name}` must be {allowed}, but got {value}.")
    return float(value)


def sequence(name: str, value: Any, *lengths: int) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        alone = isinstance(value, int | float) and (not lengths or 1 in lengths)
        fix = f" A tuple of one needs a comma: ({value},)." if alone else ""
        raise TypeError(f"`{name}` must be a list or tuple, but got {value!r:.60}.{fix}")
    if lengths and len(value) not in lengths:
        allowed = " or ".join(map(str, lengths))
        raise ValueError(f"`{name}` must hold {allowed} values, but got {value!r:.60}.")
    return value


def pair(name: str, value: Any, low: int = 1) -> tuple[int, int]:
    """(height, width), from two ints or one for both."""
    first, second = (value, value) if isinstance(value, Integral) else sequence(name, value, 2)
    return integer(name, first, low), integer(name, second, low)


def interval(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    start, end = (number(name, bound, low, high) for bound in sequence(name, value, 2))
    if start > end:
        raise ValueError(f"`{name}` must be (smallest, largest), but got {value}.")
    return start, end


def no_broken_links(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Of a folder's entries, one that does not exist is a link to data that is missing."""
    for path in paths:
        if not os.path.exists(path):
            raise RuntimeError(
                f"'{path}' is a link to '{os.path.realpath(path)}', which cannot be reached. "
                "Mend the link, or delete it."
            )


def names(name: str, value: Any) -> list[str]:
    """Column names, from a list of them or a single one."""
    found = [value] if isinstance(value, str) else value
    if not isinstance(found, list | tuple) or not all(isinstance(item, str) for item in found):
        raise TypeError(f"`{name}` must be a column's name or a list of names, not {value!r:.60}.")
    if not found or "" in found or len(set(found)) < len(found):
        raise ValueError(f"`{name}` needs names that are not empty and all differ, not {value}.")
    return list(found)
