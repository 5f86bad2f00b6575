"""One definition gives an op's function, its Tensor method and its Primitive class."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from mslab.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])


def method(*names: str) -> Callable[[F], F]:
    """Also offer the function as a Tensor method: under these names, or else under its own."""

    def attach(function: F) -> F:
        for name in names or (function.__name__,):
            setattr(Tensor, name, function)
        return function

    return attach


class Primitive:
    """An op as an object: settings go to the constructor, tensors to the call."""

    name: str

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"Prim[{self.name}]"


def primitive(function: Callable[..., Any], name: str | None = None) -> Any:
    """Make a Primitive class. The function's keyword-only parameters become its settings."""
    name = name or function.__name__
    settings = inspect.Signature(
        [
            parameter.replace(kind=parameter.POSITIONAL_OR_KEYWORD)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind is parameter.KEYWORD_ONLY
        ]
    )

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            bound = settings.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}{settings}: {error}") from None
        bound.apply_defaults()
        vars(self).update(bound.arguments)

    def __call__(self: Any, *inputs: Any, **named: Any) -> Any:
        return function(*inputs, **named, **{key: vars(self)[key] for key in settings.parameters})

    members = {"__init__": __init__, "__call__": __call__, "__signature__": settings}
    about = {"name": name, "__doc__": function.__doc__, "__module__": "mslab.ops"}
    return type(name, (Primitive,), members | about)
