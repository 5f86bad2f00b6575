"""One definition gives an op's function, its Tensor method and its Primitive class."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from mslab.dtype import as_dtype
from mslab.ops.arguments import as_tensor, common_dtype
from mslab.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])
REQUIRED = inspect.Parameter.empty  # in place of the default of a setting that has none


def method(*names: str) -> Callable[[F], F]:
    """Also offer the function as a Tensor method: under these names, or else under its own."""

    def attach(function: F) -> F:
        for name in names or (function.__name__,):
            setattr(Tensor, name, function)
        return function

    return attach


def _publish(function: F, names: str, doc: str) -> F:
    function.__name__ = function.__qualname__ = names.split()[0]
    function.__doc__, function.__module__ = f"{doc}, element by element.", "mslab.ops"
    return method(*names.split())(function)


def unary(op: Callable[..., Tensor], names: str, doc: str) -> Callable[..., Tensor]:
    """An op on one tensor as a function, and as a method under each of `names`."""
    who = names.split()[0]

    def function(input: Tensor) -> Tensor:
        return op(as_tensor(input, who))

    return _publish(function, names, doc)


def binary(op: Callable[..., Tensor], names: str, doc: str) -> Callable[..., Tensor]:
    """An op on two tensors or numbers as a function, and as a method under each of `names`."""

    def function(input: Any, other: Any) -> Tensor:
        return op(input, other)

    return _publish(function, names, doc)


def python_operator(name: str, op: Callable[..., Tensor]) -> None:
    """Offer an op as a Python operator, with the tensor on either side. Lists count as tensors."""
    method(f"__{name}__")(
        lambda x, y: op(x, _list_operand(x, y) if type(y) in (list, tuple) else y)
    )
    method(f"__r{name}__")(
        lambda x, y: op(_list_operand(x, y) if type(y) in (list, tuple) else y, x)
    )


def _list_operand(x: Tensor, numbers: Any) -> Tensor:
    """A list as a tensor. Like a single number, it takes the dtype of `x` if it is of that kind."""
    own = Tensor(numbers)
    dtype = common_dtype(x._data, own._data.dtype.type(0).item())
    return Tensor(numbers, as_dtype(dtype))


class Primitive:
    """An op as an object: settings go to the constructor, tensors to the call."""

    name: str
    __call__: Callable[..., Any]

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def add_prim_attr(self, name: str, value: Any) -> Primitive:
        """Set one setting."""
        setattr(self, name, value)
        return self

    def set_device(self, device_target: str) -> Primitive:
        """Accepted, but every op runs on the CPU."""
        return self

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in vars(self).items() if key[0] != "_")
        return f"Prim[{self.name}]<{settings}>" if settings else f"Prim[{self.name}]"


def bind_settings(name: str, settings: inspect.Signature, args: tuple, kwargs: dict) -> dict:
    """The arguments of a constructor by name, defaults included."""
    try:
        bound = settings.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{name}{settings}: {error}") from None
    bound.apply_defaults()
    return bound.arguments


def description(function: Any) -> str:
    """A docstring without its example, for a class or function that is called in another way."""
    return (function.__doc__ or "").partition(">>>")[0].rstrip()


def primitive(function: Any, name: str | None = None, **defaults: Any) -> Any:
    """Make a Primitive class from a function or an Op.

    Its settings are the parameters named in `defaults`, or else the keyword-only ones.
    """
    name = name or getattr(function, "name", None) or function.__name__
    if not defaults and inspect.isfunction(function):
        parameters = inspect.signature(function).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    either_way = inspect.Parameter.POSITIONAL_OR_KEYWORD
    settings = inspect.Signature(
        [inspect.Parameter(key, either_way, default=value) for key, value in defaults.items()]
    )

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        if args and isinstance(args[0], Tensor):
            raise TypeError(f"{name}{settings} takes settings. Tensors come second: {name}()(x).")
        vars(self).update(bind_settings(name, settings, args, kwargs))

    def __call__(self: Any, *inputs: Any, **named: Any) -> Any:
        for key in defaults:
            if key in named:
                raise TypeError(f"{key} is a setting. Give it earlier: {name}({key}=...)(x).")
            named[key] = getattr(self, key)
        return function(*inputs, **named)

    doc = None
    if inspect.isfunction(function):  # an example is its own only if it was written as the class
        doc = function.__doc__ if function.__name__ == name else description(function)
    members = {"__init__": __init__, "__call__": __call__, "__signature__": settings}
    about = {"__doc__": doc or f"The {name} op.", "__module__": "mslab.ops"}
    return type(name, (Primitive,), members | about)
