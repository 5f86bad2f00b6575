"""Refusing a job that cannot work, before it is queued."""

import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from mslab._base import checks
from mslab.cloud import keys
from mslab.cloud.locations import Location
from mslab.parallel import launch

MOST_IN_A_SWEEP = 1000
MOST_CHARACTERS = 20_000  # of all hyperparameters; Windows takes 32,767 in a command
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def hyperparameters(given: Mapping[str, Any] | None) -> dict[str, str]:
    """Names and values as the script will get them: as text."""
    if not isinstance(given, Mapping | None):
        raise TypeError('Hyperparameters are a dict such as {"lr": 0.01}.')
    found = {_name(name): _text(name, value) for name, value in (given or {}).items()}
    whole = " ".join(f"{name}={value}" for name, value in found.items())
    if len(whole) > MOST_CHARACTERS:
        raise ValueError(
            f"The hyperparameters are longer than {MOST_CHARACTERS:,} characters. "
            "Put them into a file in the code folder."
        )
    if keys.hide(whole) != whole:
        raise ValueError(
            "A hyperparameter holds one of the store's keys, and would be kept in the job's "
            "record. Leave it out: the job finds the keys where mslab does."
        )
    return found


def _name(name: str) -> str:
    bare = str(name).strip().lstrip("-")
    if not re.fullmatch(r"[^\W\d][\w.-]*", bare):
        raise ValueError(
            f"{keys.hide(repr(name))} cannot name a hyperparameter. Use letters, digits, _, . "
            "and -, as in batch_size."
        )
    if bare in ("data_url", "train_url"):
        raise ValueError(f"{bare} is a setting of the job, not a hyperparameter. Give it as that.")
    return bare


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str | numbers.Real | os.PathLike):
        raise TypeError(
            f"The hyperparameter {name} must be text or a number, not a {type(value).__name__}. "
            "To try several values, submit a sweep."
        )
    if "\0" in str(value):
        raise ValueError(f"The hyperparameter {name} holds a NUL, which no argument can.")
    return str(value)


def pairs(lines: Iterable[str]) -> dict[str, str]:
    """Hyperparameters as people type them: one `name=value` each."""
    found: dict[str, str] = {}
    for line in filter(str.strip, lines):
        name, sign, value = re.split("([=\uff1d]|$)", line, maxsplit=1)
        if not sign:
            raise ValueError(
                f"Write a hyperparameter as name=value, such as lr=0.01, not {keys.hide(line)!r}."
            )
        if _name(name) in found:
            raise ValueError(f"The hyperparameter {_name(name)} is given twice.")
        found[_name(name)] = value.strip()
    return found


def combinations(grid: Mapping[str, Iterable]) -> dict[str, dict[str, str]]:
    """Each combination of the grid's values, under a name that any disk takes for a folder."""
    example = 'A grid gives each hyperparameter a list of values, such as {"lr": [0.1, 0.01]}.'
    if not isinstance(grid, Mapping) or not all(
        isinstance(values, Iterable) and not isinstance(values, str) for values in grid.values()
    ):
        raise TypeError(example)
    columns = [list(dict.fromkeys(_text(name, each) for each in grid[name])) for name in grid]
    count = math.prod(map(len, columns))
    if not grid or not count:
        raise ValueError(example)
    if count > MOST_IN_A_SWEEP:
        raise ValueError(
            f"This grid makes {count:,} jobs. A sweep has {MOST_IN_A_SWEEP:,} at most."
        )
    found: dict[str, dict[str, str]] = {}
    taken: set[str] = set()
    for values in product(*columns):
        chosen = hyperparameters(dict(zip(grid, values, strict=True)))
        parts = (name + "=" + re.sub(r"[^\w.-]", "_", value) for name, value in chosen.items())
        name = ",".join(parts).encode()[:120].decode(errors="ignore").rstrip(".")
        if name.lower() in taken:
            name += f"~{len(found) + 1}"
        taken.add(name.lower())
        found[name] = chosen
    return found


def seconds(limit: float | str | None) -> float | None:
    """A time limit, from seconds or from text such as `90s`, `10m` or `1.5h`."""
    if limit is None:
        return None
    found = re.fullmatch(r"(\d*\.?\d+)\s*(s|m|min|h|d|)", str(limit).strip().lower())
    if not found or not float(found[1]):
        raise ValueError(f"A time limit is above 0, such as 90s, 10m or 2h, but got {limit!r}.")
    return float(found[1]) * _UNITS[found[2]]


def processes(count: int, is_here: bool) -> int:
    if checks.plain_int("processes", count, high=launch.MOST_PROCESSES) > 1 and is_here:
        launch.mpiexec()  # which says how to install it
    return count


def output_folder(place: Location) -> None:
    entry = place.entry()  # which finds wrong keys and a missing bucket
    if entry and not entry.is_folder:
        raise NotADirectoryError(f"The train URL must be a folder, but {place.url} is a file.")
    if not place.remote:
        place.make_folder()
