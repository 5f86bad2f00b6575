"""Each of mslab's ops in terms of the few that both file formats have.

A rule takes the op's inputs and settings. It computes the same with other ops, or gives None if
the op is already as simple as the formats need it.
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
from mslab.kernels.window import Window
from mslab.ops import fast
from mslab.ops.arguments import common_dtype, scaled_dtype
from mslab.ops.loss import TINY
from mslab.tensor import Tensor, wrap
from mslab.train.exporting import picking
from mslab.train.exporting.picking import Constant

__all__ = ["Constant", "simpler"]

_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "RealDiv", "Pow", "Mod", "Maximum", "Minimum"}
_SCALING = {"Mul", "Div", "Mod"}
_COMPARISONS = {"Equal", "Less", "LessEqual", "Greater", "GreaterEqual"}
_LOGIC = {"LogicalAnd", "LogicalOr", "LogicalNot"}
_ON_FLOATS = {"Div", "Sqrt", "Reciprocal"}


def simpler(op: Op, inputs: list[Any], attrs: dict[str, Any]) -> tuple[Tensor, ...]:
    """The op's first outputs, computed in a simpler way. None of them, if there is no such way."""
    result = _with_one_dtype(op, inputs)
    if result is None and op.name in _RULES:
        result = _RULES[op.name](*inputs, **attrs)
    return () if result is None else result if isinstance(result, tuple) else (result,)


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


def _clip(x: Tensor, low: float, high: float) -> Tensor:
    return x.maximum(low).minimum(high)


def _softplus(x: Tensor) -> Tensor:
    return ops.relu(x) + (-abs(x)).exp().log1p()


def _floor_mod(a: Any, b: Any) -> Tensor:
    rest = ops.fmod(a, b)
    return ops.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


def _floor_div(a: Any, b: Any) -> Tensor:
    whole = ops.RealDiv()(a - a % b, b)
    return whole.round() if whole.is_floating_point() else whole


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
        return fast.max_pool(x, window=bare)[0]
    taps: Any = window.taps(x)  # type: ignore[arg-type]  # it slices a Tensor as it does an array
    return functools.reduce(ops.maximum, taps)


def _sum_pool(x: Tensor, window: Window, scale: float) -> Tensor | None:
    bare, mean = Window(window.kernel, window.stride), 1 / math.prod(window.kernel)
    if (window, scale) == (bare, mean):
        return None
    return fast.sum_pool(_padded(x, window, 0), window=bare, scale=mean) * (scale / mean)


def _sparse_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -ops.gather_elements(ops.log_softmax(logits), 1, labels[:, None])[:, 0]


def _label_shares(labels: Tensor, *weight: Tensor, how: tuple) -> tuple[Tensor, ...]:
    _, ignored, mean, dtype = how
    kept = (labels != ignored).astype(dtype)
    safe = ops.where(labels != ignored, labels, 0)
    shares = kept * weight[0][safe] if weight else kept
    total = shares.sum()
    return (safe, shares / total, kept / total, total) if mean else (safe, shares, kept, total)


def _weigh(losses: Tensor, shares: Tensor, add_up: bool = False) -> Tensor:
    weighted = ops.where(shares == 0, 0, losses * shares)
    return weighted.sum() if add_up else weighted


_RULES: dict[str, Callable[..., Any]] = {
    # These matter only to gradients and to memory.
    **dict.fromkeys(
        ["Identity", "StopGradient", "Copy", "Load", "InsertGradientOf"], lambda x, f=None: x
    ),
    "CellBackwardHook": lambda *xs: xs,
    "Cast": lambda x, dtype: x if x._data.dtype == dtype else None,
    "Square": lambda x: x * x,
    "Rsqrt": lambda x: x.sqrt().reciprocal(),
    "Exp2": lambda x: 2.0**x,
    "Expm1": lambda x: x.exp() - 1,
    "Log1p": lambda x: (x + 1).log(),
    "Log2": lambda x: x.log() / math.log(2),
    "Log10": lambda x: x.log() / math.log(10),
    "Erfc": lambda x: 1 - x.erf(),
    "Deg2rad": lambda x: x * (math.pi / 180),
    "Rad2deg": lambda x: x * (180 / math.pi),
    "Hypot": lambda a, b: ops.sqrt(a * a + b * b),
    "LogAddExp": lambda a, b: a + _softplus(b - a),
    "Trunc": lambda x: x.sign() * abs(x).floor() if x.is_floating_point() else x,
    "Round": lambda x, decimals: (x * 10**decimals).round() / 10**decimals if decimals else None,
    "FloorMod": _floor_mod,
    "FloorDiv": _floor_div,
    "TruncateDiv": lambda a, b: ops.RealDiv()(a, b).trunc(),
    "NotEqual": lambda a, b: ~ops.equal(a, b),
    "LogicalXor": lambda a, b: (a != 0) != (b != 0),
    "BitwiseAnd": _on_bools(ops.logical_and),
    "BitwiseOr": _on_bools(ops.logical_or),
    "BitwiseXor": _on_bools(ops.not_equal),
    "IsInf": lambda x: abs(x) == math.inf,
    "IsPosInf": lambda x: x == math.inf,
    "IsNegInf": lambda x: x == -math.inf,
    "IsFinite": lambda x: abs(x) < math.inf,
    # Activations
    "LeakyReLU": lambda x, alpha: ops.where(x > 0, x, x * alpha),
    "ReLU6": lambda x: _clip(x, 0, 6),
    "Hardtanh": _clip,
    "HSigmoid": lambda x: _clip(x / 6 + 0.5, 0, 1),
    "HSwish": lambda x: x * ops.hardsigmoid(x),
    "HShrink": lambda x, gap: ops.where(abs(x) <= gap, 0, x),
    "SoftShrink": lambda x, gap: x - _clip(x, -gap, gap),
    "Threshold": lambda x, at, value: ops.where(x > at, x, value),
    "Elu": lambda x: x.minimum(0).expm1(),
    "Softplus": _softplus,
    # Reductions and windows
    **{f"Reduce{name}": _reduction for name in ("Sum", "Mean", "Prod", "Max", "Min")},
    "ReduceAll": lambda x, axis, keepdims: (x != 0).astype(float32).amin(axis, keepdims),
    "ReduceAny": lambda x, axis, keepdims: (x != 0).astype(float32).amax(axis, keepdims),
    "Argmax": _argmax,
    "Argmin": _argmin,
    "MaxPool": _max_pool,
    "AvgPool": _sum_pool,
    "Resize": lambda x, rows, columns: ((x @ columns.T).mT @ rows.T).mT,
    **picking.RULES,
    # Losses
    "SoftmaxCrossEntropy": _sparse_cross_entropy,
    "SoftmaxCrossEntropyWithLogits": lambda x, labels: -(labels * ops.log_softmax(x)).sum(1),
    "LabelShares": _label_shares,
    "WeighLosses": _weigh,
    "BinaryCrossEntropy": lambda p, y: -y * (p + TINY).log() - (1 - y) * (1 - p + TINY).log(),
    "Surprise": lambda x: _softplus(-x),
    "XLogX": lambda x: ops.where(x > 0, x * x.log(), 0),
}
