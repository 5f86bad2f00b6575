"""What goes into a checkpoint, and under which names."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mslab import nn
from mslab.parameter import Parameter
from mslab.tensor import Tensor


def arrays_of(
    save_obj: Any, appended: Any, choice_func: Callable[[str], bool] | None = None
) -> dict[str, np.ndarray | str]:
    """What a checkpoint is to hold, by name."""
    named = [(name, x) for name, x in _named(save_obj) if not choice_func or choice_func(name)]
    if isinstance(save_obj, nn.Cell):
        names = numbered([name for name, _ in named])
        named = [(name, x) for name, (_, x) in zip(names, named, strict=True)]
    values: dict[str, Any] = {}
    for name, value in [*named, *check_appended(appended).items()]:
        if values.setdefault(name, value) is not value:
            raise ValueError(
                f"Two values are called {name!r}, and a checkpoint could keep only one. Rename "
                "one of them, or save each network to a file of its own."
            )
    if not values:
        raise ValueError("There are no parameters to save. Are the layers in a plain list?")
    return {name: _plain(name, value) for name, value in values.items()}


def numbered(names: list[str]) -> list[str]:
    """Parameters of one name become `w#1`, `w#2`... but the last, which MindSpore would keep."""
    total, seen, found = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        found.append(name if seen[name] == total[name] else f"{name}#{seen[name]}")
    return found


def _named(save_obj: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(save_obj, nn.Cell):
        save_obj = list(save_obj.get_parameters())
    if isinstance(save_obj, dict):
        return save_obj.items()
    if isinstance(save_obj, list) and all(isinstance(x, Parameter) for x in save_obj):
        return [(parameter.name, parameter) for parameter in save_obj]
    if isinstance(save_obj, list) and all(
        isinstance(x, dict) and {"name", "data"} <= x.keys() for x in save_obj
    ):
        return [(each["name"], each["data"]) for each in save_obj]
    raise TypeError(
        "save_checkpoint takes the network (a Cell), a dict, or a list of Parameters or of "
        f"{{'name': ..., 'data': ...}}, but got {type(save_obj).__name__}."
    )


def _plain(name: Any, value: Any) -> np.ndarray | str:
    if not isinstance(name, str) or not isinstance(value, Tensor | np.ndarray | str | int | float):
        raise TypeError(
            f"A checkpoint holds tensors by name, not {name!r}: {type(value).__name__}."
        )
    if isinstance(value, str | np.ndarray):
        return value
    return (value if isinstance(value, Tensor) else Tensor(value)).asnumpy()


def check_appended(values: Any) -> dict[str, Any]:
    """What may be saved beside the parameters."""
    if not isinstance(values, dict):
        raise TypeError(f"append_dict must be a dict, but got {type(values).__name__}.")
    for name, value in values.items():
        if not isinstance(name, str) or not isinstance(value, int | float | str | Tensor):
            raise TypeError(
                "Only an int, float, bool, str or Tensor can be appended to a checkpoint, under a "
                f"str, but {name!r} is a {type(value).__name__}."
            )
    return values
