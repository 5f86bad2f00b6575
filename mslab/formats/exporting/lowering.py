"""Each of mslab's ops in terms of the few that both file formats have.

Most ops say themselves how they decompose. The rules here are for what only the formats lack. Each
takes the op's inputs and settings, and gives None if the op is already as the formats need it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab import ops
from mslab.dispatch import Op
from mslab.dtype import bool_, float32, int32, int64
from mslab.formats.exporting import picking
from mslab.kernels.window import Window
from mslab.ops.arguments import common_dtype, scaled_dtype
from mslab.ops.nn import kernel_ops
from mslab.tensor import Tensor, wrap

_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "RealDiv", "Pow", "Mod", "Maximum", "Minimum"}
_SCALING = {"Mul", "Div", "Mod"}
_COMPARISONS = {"Equal", "Less", "LessEqual", "Greater", "GreaterEqual"}
_LOGIC = {"LogicalAnd", "LogicalOr", "LogicalNot"}
_ON_FLOATS = {"Div", "Sqrt", "Reciprocal"}


def simpler(op: Op, inputs: list[Any], attrs: dict[str, Any]) -> tuple[Tensor, ...]:
    """The op's first outputs, computed in a simpler way. None of them, if there is no such way."""
    result: Any = _with_one_dtype(op, inputs) if is_built_in(op) else None
    rule = op.decompose or (is_built_in(op) and _RULES.get(op.name))
    if op.kind == "identity":
        result = tuple(inputs)
    elif result is None and rule:
        result = rule(*inputs, **attrs)
    return () if result is None else result if isinstance(result, tuple) else (result,)


def is_built_in(op: Op) -> bool:
    """NumPy's functions can stand in any op, but a function from elsewhere is the learner's."""
    module = getattr(op.compute, "__module__", None) or "numpy"
    return module.partition(".")[0] in ("mslab", "numpy")


def _with_one_dtype(op: Op, inputs: list[Any]) -> Tensor | None:
    """The formats neither take plain numbers nor mix dtypes, and do no arithmetic on bools."""
    if op.name not in {*_ARITHMETIC, *_COMPARISONS, *_LOGIC, *_ON_FLOATS, "Select"}:
        return None
    condition, operands = (inputs[:1], inputs[1:]) if op.name == "Select" else ([], inputs)
    values = [getattr(x, "_data", x) for x in operands]
    dtype = (scaled_dtype if op.name in _SCALING else common_dtype)(*values)
    is_finer = [np.ndim(x) == 0 and getattr(x, "dtype", None) != np.float16 for x in values]
    if op.name in _SCALING and dtype == np.float16 and any(is_finer):  # too small for it, perhaps
        return _as(op(*(_as(x, np.dtype(np.float32)) for x in operands)), dtype)
    if op.name in _LOGIC:
        dtype = np.dtype(bool)
    elif op.name in _ON_FLOATS and dtype.kind != "f":
        dtype = np.dtype(np.float32)
    elif dtype.kind == "b":
        dtype = np.dtype(np.int32)
    given = [_as(x, np.dtype(bool)) for x in condition] + [_as(x, dtype) for x in operands]
    return None if all(a is b for a, b in zip(given, inputs, strict=True)) else op(*given)


def _as(x: Any, dtype: np.dtype) -> Tensor:
    if isinstance(x, Tensor):
        return x.astype(dtype, copy=False)
    return wrap(np.asarray(x).astype(dtype))


def _on_bools(rule: Callable[..., Tensor]) -> Callable[..., Tensor | None]:
    return lambda *xs: rule(*xs) if all(getattr(x, "dtype", 0) is bool_ for x in xs) else None


def _reduction(x: Tensor, axis: tuple[int, ...], keepdims: bool) -> Tensor | None:
    return None if axis else x  # no axes would mean all of them in a file


def _argmax(x: Tensor, axis: int | None, keepdims: bool) -> Tensor | None:
    if axis is None:
        return ops.argmax(x.flatten(), 0)
    if keepdims:
        return ops.argmax(x, axis).expand_dims(axis)
    return ops.argmax(x.astype(int32), axis) if x.dtype is bool_ else None


def _argmin(x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    return ops.argmax(-(x if x.is_floating_point() else x.astype(int64)), axis, keepdims)


def _padded(x: Tensor, window: Window, value: float) -> Tensor:
    top, bottom, left, right = window.padding
    return ops.pad(x, (left, right, top, bottom), value=value) if any(window.padding) else x


def _max_pool(x: Tensor, window: Window) -> Tensor | None:
    bare = Window(window.kernel, window.stride)
    if window == bare:
        return None
    x = _padded(x, window, -math.inf)
    if window.dilation == bare.dilation:
        return kernel_ops.max_pool(x, window=bare)[0]
    taps: Any = window.taps(x)  # type: ignore[arg-type]  # it slices a Tensor as it does an array
    return functools.reduce(ops.maximum, taps)


def _sum_pool(x: Tensor, window: Window, scale: float) -> Tensor | None:
    bare, mean = Window(window.kernel, window.stride), 1 / math.prod(window.kernel)
    if (window, scale) == (bare, mean):
        return None
    return kernel_ops.sum_pool(_padded(x, window, 0), window=bare, scale=mean) * (scale / mean)


_RULES: dict[str, Callable[..., Any]] = {
    "Cast": lambda x, dtype: x if x._data.dtype == dtype else None,
    "BitwiseAnd": _on_bools(ops.logical_and),
    "BitwiseOr": _on_bools(ops.logical_or),
    "BitwiseXor": _on_bools(ops.not_equal),
    **{f"Reduce{name}": _reduction for name in ("Sum", "Mean", "Prod", "Max", "Min")},
    "ReduceAll": lambda x, axis, keepdims: (x != 0).astype(float32).amin(axis, keepdims),
    "ReduceAny": lambda x, axis, keepdims: (x != 0).astype(float32).amax(axis, keepdims),
    "Argmax": _argmax,
    "Argmin": _argmin,
    "MaxPool": _max_pool,
    "AvgPool": _sum_pool,
    **picking.RULES,
}
