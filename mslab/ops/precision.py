"""Formulas on float16, which ends at 65504: the square of 256 is already infinite."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from mslab.dispatch import Step
from mslab.dtype import Type, float16, float32
from mslab.listeners import Listener, active, only
from mslab.nested import map_leaves, tensors_in
from mslab.tensor import Tensor, wrap

F = TypeVar("F", bound=Callable[..., Any])


def widened(x: Tensor) -> Tensor:
    """A float16 tensor as float32, and any other as it is."""
    return x.astype(float32) if x.dtype is float16 else x


def _narrowed(x: Tensor) -> Tensor:
    return x.astype(float16) if x.dtype is float32 else x


def _only_halves(args: tuple, kwargs: dict[str, Any]) -> bool:
    for arg in args:  # the usual case must be quick
        if isinstance(arg, Tensor) and arg._data.dtype.char == "f":
            return False
    dtypes = {x._data.dtype for x in tensors_in((args, kwargs))}
    return {dtype for dtype in dtypes if dtype.kind in "fc"} == {np.dtype(np.float16)}


def in_float32(formula: F) -> F:
    """Work out a formula of float16 tensors in float32, and round only its results."""

    @functools.wraps(formula)
    def compute(*args: Any, **kwargs: Any) -> Any:
        if not _only_halves(args, kwargs):
            return formula(*args, **kwargs)
        args, kwargs = map_leaves(widened, (args, kwargs))
        return map_leaves(_narrowed, formula(*args, **kwargs))

    return compute  # type: ignore[return-value]


class _Casting(Listener):
    """Where floats of two dtypes meet in an op, both take this one, and not the wider."""

    def __init__(self, dtype: Type) -> None:
        self.dtype = dtype

    def before(self, step: Step) -> None:
        floats = {i: x for i, x in enumerate(step.inputs) if _is_floats(x)}
        if len({x.dtype for x in floats.values()}) > 1 and not step.op.writes:
            for i, x in floats.items():
                step.inputs[i] = wrap(x).astype(self.dtype, copy=False)._data


def _is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def computing_in(dtype: Type) -> AbstractContextManager:
    """Run a block as `Cell.to_float` asks. The other listeners hear each op after its casts."""
    return only((_Casting(dtype), *[each for each in active.get() if type(each) is not _Casting]))


def will_match(*tensors: Tensor) -> bool:
    """Whether these tensors have one dtype, or `to_float` is about to give them one."""
    if len({x._data.dtype for x in tensors}) <= 1:
        return True
    casting = any(type(each) is _Casting for each in active.get())
    return casting and all(_is_floats(x._data) for x in tensors)
