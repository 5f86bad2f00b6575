"""Tensors inside tuples, lists and dicts."""

from collections.abc import Callable
from typing import Any

from mslab.tensor import Tensor


def tensors_in(value: Any) -> list[Tensor]:
    """Every tensor in `value`, in order."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def map_leaves(function: Callable[[Any], Any], value: Any, leaf: type = Tensor) -> Any:
    """The same structure, with `function` applied to each tensor (or other kind of `leaf`)."""
    if isinstance(value, leaf):
        return function(value)
    if isinstance(value, dict):
        return {key: map_leaves(function, item, leaf) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_leaves(function, item, leaf) for item in value]
        if isinstance(value, list):
            return items
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return value
