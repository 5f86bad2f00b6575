"""Arithmetic on two tensors, with broadcasting."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.kernels.elementwise import LARGE, Pointwise
from mslab.ops.arguments import promoting
from mslab.ops.define import binary, method, primitive, python_operator
from mslab.ops.math.comparison import where
from mslab.ops.nn.kernel_ops import softplus_parts
from mslab.tensor import Tensor


def _power(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind == "i" and np.any(b < 0):  # NumPy refuses these
        return np.float_power(a, b).astype(a.dtype)
    return a * a * a if np.ndim(b) == 0 and b == 3 else a**b  # NumPy's cube is 50 times slower


def _power_grad_base(g: Tensor, out: Tensor, a: Any, b: Any) -> Tensor:
    # a ** 0 is flat, even where a ** -1 is infinite.
    return g * b * a ** (b - 1 + (b == 0))


def _power_grad_exponent(g: Tensor, out: Tensor, a: Any, b: Any) -> Tensor:
    return g * out * where(a > 0, a, 1).astype(out.dtype).log()


def _real_div(a: Any, b: Any) -> Any:
    return a / b if np.result_type(a, b).kind in "fc" else (a - np.fmod(a, b)) // b


def _extremum_grad(g: Tensor, wins: Any, ties: Any) -> Tensor:
    """The winner of a comparison takes the gradient. A tie splits it."""
    return where(ties, g / 2, where(wins, g, 0))


def _floor_mod_parts(a: Any, b: Any) -> Tensor:
    rest = _mod(a, b)
    return where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


def _floor_div_parts(a: Any, b: Any) -> Tensor:
    whole = _exact_div(a - a % b, b)
    return whole.round() if whole.is_floating_point() else whole


_plus = Pointwise("a + b", promoting(np.add), LARGE)
_minus = Pointwise("a - b", promoting(np.subtract), LARGE)
_times = Pointwise("a * b", promoting(np.multiply, scales=True), LARGE)
_over = Pointwise("a / b", promoting(np.divide, to_float=True, scales=True), LARGE)
_raised = Pointwise("a ** b", promoting(_power), math.inf)
_divide_rules = (lambda g, out, a, b: g / b, lambda g, out, a, b: -g * out / b)

_add = Op("Add", _plus, lambda g, out, a, b: g, lambda g, out, a, b: g)
_sub = Op("Sub", _minus, lambda g, out, a, b: g, lambda g, out, a, b: -g)
_mul = Op("Mul", _times, lambda g, out, a, b: g * b, lambda g, out, a, b: g * a)
_div = Op("Div", _over, *_divide_rules)
_exact_div = Op("RealDiv", Pointwise("a / b", promoting(_real_div), LARGE), *_divide_rules)
_pow = Op("Pow", _raised, _power_grad_base, _power_grad_exponent)
_div.remedy = "Keep the divisor away from 0, as in x / (y + 1e-7)."
_pow.remedy = "Keep the base above 0, as in (x + 1e-7) ** 0.5."
_floor_div = Op(
    "FloorDiv", promoting(np.floor_divide), formula="a // b", decompose=_floor_div_parts
)
_floor_mod = Op(
    "FloorMod",
    promoting(np.mod),
    lambda g, out, a, b: g,
    lambda g, out, a, b: -g * (a // b),
    formula="a % b",
    decompose=_floor_mod_parts,
)
_truncate_div = Op(
    "TruncateDiv",
    promoting(lambda a, b: np.trunc(_real_div(a, b))),
    decompose=lambda a, b: _exact_div(a, b).trunc(),
)
_mod = Op(
    "Mod",
    promoting(np.fmod, scales=True),
    lambda g, out, a, b: g,
    lambda g, out, a, b: -g * _truncate_div(a, b),
)
_maximum = Op(
    "Maximum",
    Pointwise("max(a, b) if b == b else b", promoting(np.maximum), LARGE),
    lambda g, out, a, b: _extremum_grad(g, a > b, a == b),
    lambda g, out, a, b: _extremum_grad(g, b > a, a == b),
    formula="max(a, b)",
)
_minimum = Op(
    "Minimum",
    Pointwise("min(a, b) if b == b else b", promoting(np.minimum), LARGE),
    lambda g, out, a, b: _extremum_grad(g, a < b, a == b),
    lambda g, out, a, b: _extremum_grad(g, b < a, a == b),
    formula="min(a, b)",
)
_atan2 = Op(
    "Atan2",
    promoting(np.arctan2, to_float=True),
    lambda g, out, y, x: g * x / (x * x + y * y),
    lambda g, out, y, x: -g * y / (x * x + y * y),
)
_log_add_exp = Op(
    "LogAddExp",
    promoting(np.logaddexp, to_float=True),
    lambda g, out, a, b: g * (a - out).exp(),
    lambda g, out, a, b: g * (b - out).exp(),
    formula="log(exp(a) + exp(b))",
    decompose=lambda a, b: a + softplus_parts(b - a),
)
_hypot = Op(
    "Hypot",
    promoting(np.hypot, to_float=True),
    lambda g, out, a, b: g * a / out,
    lambda g, out, a, b: g * b / out,
    formula="sqrt(a * a + b * b)",
    decompose=lambda a, b: (a * a + b * b).sqrt(),
)

python_operator("add", _add)
python_operator("sub", _sub)
python_operator("mul", _mul)
python_operator("truediv", _div)
python_operator("pow", _pow)
python_operator("floordiv", _floor_div)
python_operator("mod", _floor_mod)

mul = multiply = tensor_mul = binary(_mul, "mul multiply", "`input * other`")
true_divide = binary(_div, "true_divide", "`input / other`")
floor_divide = floor_div = binary(_floor_div, "floor_divide", "`input // other`")
remainder = floor_mod = binary(_floor_mod, "remainder", "The remainder, with the sign of `other`")
fmod = binary(_mod, "fmod", "The remainder, with the sign of `input`")
truncate_div = binary(_truncate_div, "truncate_div", "The quotient, rounded towards zero")
atan2 = arctan2 = binary(_atan2, "atan2 arctan2", "The angle of the point (other, input)")
logaddexp = binary(_log_add_exp, "logaddexp", "`log(exp(input) + exp(other))` without overflow")
hypot = binary(_hypot, "hypot", "`sqrt(input ** 2 + other ** 2)`")


@method()
def add(input: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """`input + alpha * other`, element by element. The two shapes broadcast.

    >>> print(ops.add(Tensor([[1, 2], [3, 4]]), Tensor([10, 20])))
    [[11 22]
     [13 24]]
    """
    return _add(input, other if alpha == 1 else other * alpha)


@method("sub", "subtract")
def sub(input: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """`input - alpha * other`, element by element."""
    return _sub(input, other if alpha == 1 else other * alpha)


@method("div", "divide")
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """`input / other`, element by element. `rounding_mode` may be "floor" or "trunc"."""
    ways = {None: _div, "floor": _floor_div, "trunc": _truncate_div}
    checks.one_of("rounding_mode", rounding_mode, ways)
    return ways[rounding_mode](input, other)


@method()
def pow(input: Any, exponent: Any) -> Tensor:
    """`input ** exponent`, element by element."""
    return _pow(input, exponent)


@method()
def maximum(input: Any, other: Any) -> Tensor:
    """The larger of the two, element by element. The two shapes broadcast.

    >>> print(ops.maximum(Tensor([1, 5, 3]), Tensor([4, 2, 3])))
    [4 5 3]
    """
    return _maximum(input, other)


@method()
def minimum(input: Any, other: Any) -> Tensor:
    """The smaller of the two, element by element. The two shapes broadcast.

    >>> print(ops.minimum(Tensor([1, 5, 3]), Tensor([4, 2, 3])))
    [1 2 3]
    """
    return _minimum(input, other)


def addn(x: Sequence[Tensor]) -> Tensor:
    """The sum of several tensors of one shape."""
    if not isinstance(x, tuple | list):
        raise wrong_type(
            f"addn takes a list or tuple of Tensors, but got {type(x).__name__}.", type(x)
        )
    if len({each.shape for each in x}) != 1:
        raise ValueError(f"addn needs tensors of one shape, but got {[each.shape for each in x]}.")
    return functools.reduce(_add, x)


@method()
def lerp(input: Tensor, end: Tensor, weight: Any) -> Tensor:
    """The point that lies a fraction `weight` of the way from `input` to `end`."""
    return input + weight * (end - input)


@method()
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Any = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    return input + value * tensor1 * tensor2


@method()
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Any = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    return input + value * tensor1 / tensor2


@method()
def xlogy(input: Any, other: Tensor) -> Tensor:
    """`input * log(other)`, and 0 where `input` is 0."""
    return input * where((input == 0) & ~other.log().isfinite(), 1, other).log()


@method()
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """The step function: 0 below zero, 1 above, and `values` at zero."""
    return where(input == 0, values, input > 0)


def _div_no_nan(x: Tensor, y: Tensor) -> Tensor:
    """`x / y`, and 0 where `y` is 0."""
    return where(y == 0, 0, x / where(y == 0, 1, y))


subtract = tensor_sub = sub
divide = tensor_div = div
tensor_add, tensor_pow, tensor_mod, tensor_floordiv = add, pow, remainder, floor_divide

Add = primitive(_add)
TensorAdd = Add
Sub = primitive(_sub)
Mul = primitive(_mul)
Div = primitive(_div)
RealDiv = primitive(_exact_div)
DivNoNan = primitive(_div_no_nan, "DivNoNan")
Pow = primitive(_pow)
FloorDiv = primitive(_floor_div)
FloorMod = primitive(_floor_mod)
Mod = primitive(_mod)
TruncateDiv = primitive(_truncate_div)
TruncateMod = primitive(_mod, "TruncateMod")
Maximum = primitive(_maximum)
Minimum = primitive(_minimum)
Atan2 = primitive(_atan2)
AddN = primitive(addn, "AddN")
Lerp = primitive(lerp, "Lerp")
Xlogy = primitive(xlogy, "Xlogy")
SquaredDifference = primitive(lambda x, y: (x - y) ** 2, "SquaredDifference")


Add.__doc__ = """
`x + y` as an object: make it first, then call it. The two shapes broadcast.

>>> add = ops.Add()
>>> print(add(Tensor([1, 2]), Tensor([10, 20])))
[11 22]
"""
