"""Checks on arguments. Each returns the value in the one form that the code works with.

A wrong type is a TypeError, and a wrong value a ValueError. `name` is what the user typed: an
argument such as "momentum", or one with its owner, such as "Dense.in_channels".
"""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")


def of_type(name: str, value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, but got {value!r:.60}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, but got {value!r:.60}.")
    return value


def one_of(name: str, value: T, allowed: Collection[Any]) -> T:
    """One of the `allowed` values, exactly as it is written there."""
    if value not in allowed:
        listed = ", ".join(map(repr, allowed))
        raise ValueError(f"{name} must be one of {listed}, but got {value!r:.60}.")
    return value


def choice(name: str, value: Any, allowed: Collection[str]) -> str:
    """One of the `allowed` words, in either letter case."""
    if not isinstance(value, str) or value.lower() not in allowed:
        error = ValueError if isinstance(value, str) else TypeError
        words = ", ".join(map(repr, allowed))
        raise error(f"{name} must be one of {words}, but got {value!r:.60}.")
    return value.lower()


def integer(name: str, value: Any, low: float = 1, high: float = math.inf) -> int:
    """A whole number from `low` to `high`, Python's or NumPy's."""
    return plain_int(name, int(value) if _is_whole(value) else value, low, high)


def plain_int(name: str, value: Any, low: float = 1, high: float = math.inf) -> int:
    """The same where MindSpore takes only Python's own int, as it does in `nn` and `train`."""
    if isinstance(value, bool) or not isinstance(value, int):
        computed = isinstance(value, Real) and not isinstance(value, bool)
        fix = " Divide with //, or use int(...)." if computed else ""
        raise TypeError(f"{name} must be an int, but got {value!r:.60}.{fix}")
    _between(name, value, low, high)
    return value


def plain_ints(name: str, value: Any, length: int = 2, low: int = 1) -> Any:
    """A tuple of `length` ints. A single one stands for all."""
    values = tuple(value) if isinstance(value, tuple | list) else (value,)
    if len(values) not in (1, length):
        raise ValueError(f"{name} must be one int or {length} of them, but got {value}.")
    return tuple([plain_int(name, each, low) for each in values]) * (length // len(values))


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Any real number from `low` to `high`."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but got {value!r:.60}.")
    _between(name, value, low, high)
    return float(value)


def plain_float(name: str, value: Any, within: str | None = None) -> float:
    """A float, where MindSpore refuses an int. `within` is an interval, written like "[0, 1)"."""
    if not isinstance(value, float):
        fix = f" Write {float(value)}." if type(value) is int else ""
        raise TypeError(f"{name} must be a float, but got {value!r:.60}.{fix}")
    if within:
        low, high = map(float, within[1:-1].split(","))
        above = value >= low if within[0] == "[" else value > low
        below = value <= high if within[-1] == "]" else value < high
        if not (above and below):
            raise ValueError(f"{name} must lie in {within}, but got {value}.")
    return value


def plain_floats(within: str | None = None, **values: Any) -> None:
    """Check several floats, given by name, against one interval."""
    for name, value in values.items():
        plain_float(name, value, within)


def plain_number(name: str, value: Any, within: str | None = None) -> float:
    """A float that may also be written as an int."""
    return plain_float(name, float(value) if type(value) is int else value, within)


def sequence(name: str, value: Any, *lengths: int) -> Sequence[Any]:
    """A list or tuple, of one of these `lengths` if any are given."""
    if not isinstance(value, list | tuple):
        alone = isinstance(value, int | float) and (not lengths or 1 in lengths)
        fix = f" A tuple of one needs a comma: ({value},)." if alone else ""
        raise TypeError(f"{name} must be a list or tuple, but got {value!r:.60}.{fix}")
    if len(lengths) == 1 and len(value) != lengths[0]:
        raise ValueError(f"{name} must hold {lengths[0]} values, but got {value!r:.60}.")
    if lengths and len(value) not in lengths:
        raise ValueError(f"The length of {name} must be one of {lengths}, but got {value!r:.60}.")
    return value


def pair(name: str, value: Any, low: int = 1) -> tuple[int, int]:
    """(height, width), from two ints or one for both."""
    first, second = (value, value) if isinstance(value, Integral) else sequence(name, value, 2)
    return integer(name, first, low), integer(name, second, low)


def interval(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """(smallest, largest), both from `low` to `high`."""
    start, end = (number(name, bound, low, high) for bound in sequence(name, value, 2))
    if start > end:
        raise ValueError(f"{name} must be (smallest, largest), but got {value}.")
    return start, end


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _between(name: str, value: Any, low: float, high: float) -> None:
    if low <= value <= high:
        return
    if high == math.inf:
        raise ValueError(f"{name} must be at least {low}, but got {value}.")
    raise ValueError(f"{name} must be between {low} and {high}, but got {value}.")
