"""For losses, optimizers and schedules: checks on settings, and the `reduction` setting."""

from typing import Any

from mslab.dtype import float32
from mslab.tensor import Tensor

_KINDS = {float: "a float", int: "an int", bool: "True or False"}


def check_setting(name: str, value: Any, kind: type, interval: str | None = None) -> Any:
    """Return `value` if it is of this `kind` and lies in `interval`, written like "[0, 1)"."""
    if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
        fix = f" Write {float(value)}." if kind is float and type(value) is int else ""
        raise TypeError(f"{name} must be {_KINDS[kind]}, but got {value!r}.{fix}")
    if interval and not _lies_in(value, interval):
        raise ValueError(f"{name} must lie in {interval}, but got {value}.")
    return value


def check_number(name: str, value: Any, interval: str | None = None) -> float:
    """The same for a float setting that may also be written as an int."""
    return check_setting(name, float(value) if type(value) is int else value, float, interval)


def check_settings(kind: type, interval: str | None = None, **settings: Any) -> None:
    """Check several settings, given by name, against one rule."""
    for name, value in settings.items():
        check_setting(name, value, kind, interval)


def _lies_in(value: Any, interval: str) -> bool:
    low, high = map(float, interval[1:-1].split(","))
    above = value >= low if interval[0] == "[" else value > low
    return above and (value <= high if interval[-1] == "]" else value < high)


def check_reduction(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}.")
    return reduction


def reduce_loss(losses: Tensor, reduction: str) -> Tensor:
    """The mean or the sum of all losses, or with 'none' the losses themselves."""
    if check_reduction(reduction) == "none":
        return losses
    if losses._data.dtype.kind != "f":
        return reduce_loss(losses.astype(float32), reduction).astype(losses.dtype)
    return losses.mean() if reduction == "mean" else losses.sum()
