"""A layer without parameters is a function with some of its arguments fixed."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from mslab.nn.cell import Cell
from mslab.ops.define import bind_settings, description
from mslab.tensor import Tensor


def layer(name: str, function: Callable[..., Any]) -> Any:
    """Make a Cell class. The function's parameters after the first become its settings."""
    everything = list(inspect.signature(function).parameters.values())
    settings = inspect.Signature([p for p in everything[1:] if p.kind is not p.KEYWORD_ONLY])

    def __init__(self: Cell, *args: Any, **kwargs: Any) -> None:
        Cell.__init__(self)
        if args and isinstance(args[0], Tensor) and args[0].ndim:
            raise TypeError(f"{name}() takes settings. Tensors come second: {name}()(x).")
        vars(self).update(bind_settings(name, settings, args, kwargs))

    def construct(self: Cell, x: Any) -> Any:
        return function(x, *[getattr(self, key) for key in settings.parameters])

    members = {"__init__": __init__, "construct": construct, "__signature__": settings}
    about = {"__doc__": description(function), "__module__": "mslab.nn"}
    return type(name, (Cell,), members | about)
