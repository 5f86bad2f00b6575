"""Ops that steer a program rather than compute: printing, ordering, and mapping over tuples."""

import functools
from collections.abc import Callable
from typing import Any

from mslab import dtype as types
from mslab._base import checks
from mslab._base.printing import describe
from mslab.dispatch import Op
from mslab.dtype import as_dtype
from mslab.nested import map_leaves, tensors_in
from mslab.ops.define import Primitive, primitive
from mslab.ops.gradient import stop_gradient
from mslab.tensor import Tensor


class _Slot:
    """The place of a tensor among the things to print."""

    def __init__(self, text: str = "") -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def _show(*arrays: Any, layout: tuple) -> tuple:
    texts = (_Slot(describe(array, as_dtype(array.dtype))) for array in arrays)
    for item in map_leaves(lambda _: next(texts), layout, _Slot):
        print(item)
    return ()


_print = Op("Print", _show, effect=True, kind="report")


def print_(*input_x: Any) -> None:
    """Print tensors and text, a line for each. It also prints at every run of a compiled graph."""
    _print(*tensors_in(input_x), layout=map_leaves(lambda _: _Slot(), input_x))


def depend(value: Any, expr: Any) -> Any:
    """`value`, once `expr` has been computed. Here ops always run in the order written.

    >>> count = Parameter(Tensor(0), name="count")
    >>> print(ops.depend(Tensor(0.5), ops.assign_add(count, 1)), count.value())
    0.5 1
    """
    return value


def _control_depend(src: Any, dst: Any, *, depend_mode: int = 0) -> bool:
    """Make `src` run before `dst`. Here ops always run in the order written."""
    checks.one_of("depend_mode", depend_mode, (0, 1))
    return True


def partial(func: Callable[..., Any], *args: Any) -> Callable[..., Any]:
    """`func` with its first arguments already filled in."""
    return functools.partial(func, *args)


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Mark a function of constants. Tracing runs all plain Python once, so it stays as it is."""

    def mark(function: Callable[..., Any]) -> Any:
        return function if get_instance else primitive(lambda *a: function(*a), name or "constexpr")

    return mark if fn is None else mark(fn)


_KINDS: dict[Any, Any] = {
    "Tensor": Tensor,
    "Number": (int, float),
    "Int": int,
    "Float": float,
    "Bool": bool,
    "String": str,
    "Tuple": tuple,
    "List": list,
    "Dictionary": dict,
    "Function": Callable,
    "None": type(None),
    "Slice": slice,
    "Ellipsis": type(...),
    # No value is of these sparse kinds, but optimizers written for MindSpore register them.
    "RowTensor": (),
    "COOTensor": (),
    "CSRTensor": (),
}


class MultitypeFuncGraph:
    """A function with one body for each combination of argument types."""

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: list[tuple[tuple[str, ...], Callable[..., Any]]] = []

    def register(self, *type_names: Any) -> Callable[..., Any]:
        """Decorate the body for these types: `@f.register("Number", "Tensor")`."""
        names = tuple(map(str, type_names))
        if unknown := [name for name in names if name not in _KINDS]:
            raise RuntimeError(f"{unknown[0]!r} is not a type name. Choose from {list(_KINDS)}.")

        def add(function: Callable[..., Any]) -> Callable[..., Any]:
            self.entries.append((names, function))
            return function

        return add

    def __call__(self, *args: Any) -> Any:
        for names, function in self.entries:
            kinds = [_KINDS[name] for name in names]
            if len(kinds) == len(args) and all(map(isinstance, args, kinds)):
                return function(*args)
        if len(self.entries) == 1:  # MindSpore does not check the types of an only body
            return self.entries[0][1](*args)
        raise ValueError(
            f"{self.name} has no body for {[type(arg).__name__ for arg in args]}. "
            f"It has bodies for {[names for names, _ in self.entries]}."
        )


class Map(Primitive):
    """Apply a function to the matching items of sequences: `Map()(f, xs, ys)`, `Map(f)(xs, ys)`."""

    def __init__(self, ops: Callable[..., Any] | None = None, reverse: bool = False) -> None:
        self.ops, self.reverse = ops, reverse

    def __call__(self, *args: Any) -> Any:
        return self._each(*args) if self.ops is None else self._each(self.ops, *args)

    def _each(self, function: Callable[..., Any], *sequences: Any) -> Any:
        if len(set(lengths := [len(each) for each in sequences])) > 1:
            raise ValueError(f"{self.name} needs sequences of one length, but got {lengths}.")
        order = -1 if self.reverse else 1
        rows = list(zip(*sequences, strict=True))[::order]
        return tuple([self._item(function, *row) for row in rows][::order])

    def _item(self, function: Callable[..., Any], *items: Any) -> Any:
        return function(*items)


class HyperMap(Map):
    """Like `Map`, but it goes down into nested tuples and lists."""

    def _each(self, function: Callable[..., Any], *values: Any) -> Any:
        if not isinstance(values[0], tuple | list):
            return function(*values)
        return super()._each(function, *values)

    _item = _each


def typeof(value: Any) -> types.Type:
    """The dtype of a tensor or of a Python number."""
    return value.dtype if isinstance(value, Tensor) else types.pytype_to_dtype(type(value))


def make_tuple(*items: Any) -> tuple:
    """The arguments as a tuple."""
    return items


def tuple_len(items: tuple) -> int:
    """`len(items)`."""
    return len(items)


def scalar_cast(input_x: Any, input_y: types.Type) -> Any:
    """A number as the Python type that matches a dtype."""
    return types.dtype_to_pytype(input_y)(input_x)


def mixed_precision_cast(dst_dtype: types.Type, x: Any) -> Any:
    """Convert each float tensor in `x`, however nested, and leave everything else as it is."""
    return map_leaves(lambda t: t.astype(dst_dtype) if t.is_floating_point() else t, x)


def _backward_hook(x: Any, *, hook_fn: Callable[[tuple], Any], cell_id: str = "") -> Any:
    """Pass `x` through. On the way back `hook_fn` sees `(gradient,)`, and may replace it."""

    def show(gradient: Tensor) -> Tensor:
        return next(iter(tensors_in(hook_fn((gradient,)))), gradient)

    return _gradient_hook(x, f=show)


def _gradient_hook(x: Any, *, f: Callable[[Tensor], Tensor]) -> Any:
    """Pass `x` through, and on the way back replace its gradient `g` with `f(g)`."""
    return map_leaves(lambda tensor: _hook(tensor, f=f), x)


_hook = Op("InsertGradientOf", lambda x, *, f: x, lambda g, out, x, f: f(g), kind="identity")

Print = primitive(print_, "Print")
Depend = primitive(depend, "Depend")
ControlDepend = primitive(_control_depend, "ControlDepend")
control_depend = ControlDepend()
Partial = primitive(partial, "Partial")
ScalarCast = primitive(scalar_cast, "ScalarCast")
StopGradient = primitive(stop_gradient, "StopGradient")
InsertGradientOf = primitive(_gradient_hook, "InsertGradientOf")
HookBackward = primitive(_backward_hook, "HookBackward")


Print.__doc__ = """
Print tensors and text, a line for each: unlike `print`, at every run of a compiled graph.

>>> ops.Print()("hidden:", Tensor([1, 2]))
hidden:
Tensor(shape=[2], dtype=Int64, value= [1, 2])
"""
