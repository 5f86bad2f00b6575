"""Functions of one number, applied to every element. Each line gives a value and its gradient."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab.dispatch import Op, Rule
from mslab.dtype import as_dtype
from mslab.kernels.elementwise import LARGE, Pointwise
from mslab.ops.arguments import as_tensor, on_floats
from mslab.ops.define import method, primitive, unary
from mslab.ops.math.comparison import where
from mslab.tensor import Tensor

_Pair = tuple[Callable[..., Tensor], Any]


def _exact(
    names: str, compute: Any, rule: Rule | None = None, native: int | None = None, **facts: Any
) -> _Pair:
    """An op's function and class. `names` holds the name of the class, then those of methods.

    With `native`, a kernel follows the formula for tensors of that size or more.
    """
    name, _, aliases = names.partition(" ")
    facts.setdefault("formula", f"{name.lower()}(x)")
    if native is not None:
        compute = Pointwise(facts["formula"], compute, native)
    op = Op(name, compute, rule, **facts)
    return unary(op, f"{name.lower()} {aliases}", f"`{name.lower()}(input)`"), primitive(op)


def _real(names: str, compute: Any, rule: Rule | None = None, **facts: Any) -> _Pair:
    """The same for a function that, as in MindSpore, takes only floats."""

    def checked(x: np.ndarray) -> np.ndarray:
        if x.dtype.kind not in "fc":
            who, got = names.split()[0].lower(), as_dtype(x.dtype)
            raise TypeError(f"{who} needs floats, but got {got}. Convert first: x.float().")
        return compute(x)

    return _exact(names, checked, rule, **facts)


def _logarithm(base: int, compute: Any) -> Callable[..., Tensor]:
    unit = math.log(base)
    facts = {"decompose": lambda x: x.log() / unit}
    return _real(f"Log{base}", compute, lambda g, y, x: g / (x * unit), **facts)[0]


def _scaling(name: str, compute: Any, factor: float) -> Callable[..., Tensor]:
    return _real(name, compute, lambda g, y, x: g * factor, decompose=lambda x: x * factor)[0]


def _one_by_one(function: Callable[[float], float]) -> Callable[[np.ndarray], np.ndarray]:
    """For the functions that Python has and NumPy lacks."""
    return lambda x: np.asarray(np.frompyfunc(function, 1, 1)(x), x.dtype)


# In each rule, g is the gradient that arrives, y the output and x the input.
neg, Neg = _exact("Neg negative __neg__", np.negative, lambda g, y, x: -g, LARGE, formula="-x")
abs, Abs = _exact("Abs absolute __abs__", np.abs, lambda g, y, x: g * x.sign(), LARGE)
square, Square = _exact(
    "Square",
    np.square,
    lambda g, y, x: g * x * 2,
    LARGE,
    formula="x ** 2",
    decompose=lambda x: x * x,
)
sign, Sign = _exact("Sign", np.sign)
floor, Floor = _real("Floor", np.floor)
ceil, Ceil = _real("Ceil", np.ceil)
trunc, Trunc = _exact(
    "Trunc", np.trunc, decompose=lambda x: x.sign() * abs(x).floor() if x.is_floating_point() else x
)

reciprocal, Reciprocal = _exact(
    "Reciprocal", on_floats(np.reciprocal), lambda g, y, x: -g * y * y, LARGE, formula="1 / x"
)
sqrt, Sqrt = _exact(
    "Sqrt",
    on_floats(np.sqrt),
    lambda g, y, x: g / (2 * y),
    LARGE,
    remedy="Keep its input above 0, as in sqrt(x + 1e-7).",
)
rsqrt, Rsqrt = _real(
    "Rsqrt",
    lambda x: 1 / np.sqrt(x),
    lambda g, y, x: -0.5 * g * y * y * y,
    native=LARGE,
    formula="1 / sqrt(x)",
    decompose=lambda x: x.sqrt().reciprocal(),
    remedy="Keep its input above 0, as in rsqrt(x + 1e-7).",
)
exp, Exp = _real(
    "Exp",
    np.exp,
    lambda g, y, x: g * y,
    remedy="Keep its input below 88: subtract the largest value first, or use softmax.",
)
exp2 = _exact(
    "Exp2",
    on_floats(np.exp2),
    lambda g, y, x: g * y * math.log(2),
    formula="2 ** x",
    decompose=lambda x: 2.0**x,
)[0]
expm1, Expm1 = _real(
    "Expm1", np.expm1, lambda g, y, x: g * (y + 1), decompose=lambda x: x.exp() - 1
)
log, Log = _real(
    "Log",
    np.log,
    lambda g, y, x: g / x,
    remedy="Keep its input above 0, as in log(x + 1e-7), or use log_softmax or a built-in loss.",
)
log1p, Log1p = _real(
    "Log1p", np.log1p, lambda g, y, x: g / (x + 1), decompose=lambda x: (x + 1).log()
)
log2, log10 = _logarithm(2, np.log2), _logarithm(10, np.log10)

sin, Sin = _real("Sin", np.sin, lambda g, y, x: g * x.cos())
cos, Cos = _real("Cos", np.cos, lambda g, y, x: -g * x.sin())
tan, Tan = _real("Tan", np.tan, lambda g, y, x: g * (1 + y * y))
sinh, Sinh = _real("Sinh", np.sinh, lambda g, y, x: g * x.cosh())
cosh, Cosh = _real("Cosh", np.cosh, lambda g, y, x: g * x.sinh())
asin, Asin = _real("Asin arcsin", np.arcsin, lambda g, y, x: g / y.cos())
acos, ACos = _real("ACos arccos", np.arccos, lambda g, y, x: -g / y.sin())
atan, Atan = _real("Atan arctan", np.arctan, lambda g, y, x: g / (1 + x * x))
asinh, Asinh = _real("Asinh arcsinh", np.arcsinh, lambda g, y, x: g / y.cosh())
acosh, Acosh = _real("Acosh arccosh", np.arccosh, lambda g, y, x: g / y.sinh())
atanh, Atanh = _real("Atanh arctanh", np.arctanh, lambda g, y, x: g / (1 - x * x))
deg2rad = _scaling("Deg2rad", np.deg2rad, math.pi / 180)
rad2deg = _scaling("Rad2deg", np.rad2deg, 180 / math.pi)

erf, Erf = _real("Erf", _one_by_one(math.erf), lambda g, y, x: g * _erf_derivative(x), native=0)
erfc, Erfc = _real(
    "Erfc",
    _one_by_one(math.erfc),
    lambda g, y, x: -g * _erf_derivative(x),
    decompose=lambda x: 1 - x.erf(),
)

real, Real = _exact("Real", np.real, lambda g, y, x: g)
imag, Imag = _exact("Imag", np.imag)


def _round_parts(x: Tensor, decimals: int) -> Tensor | None:
    return (x * 10**decimals).round() / 10**decimals if decimals else None


_round = Op("Round", np.round, decompose=_round_parts)


def _erf_derivative(x: Tensor) -> Tensor:
    return (-x * x).exp() * (2 / math.sqrt(math.pi))


@method()
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round each element, and keep the shape and dtype. A half goes to the even neighbour.

    >>> print(ops.round(Tensor([0.5, 1.5, 2.7])))
    [0. 2. 3.]
    """
    return _round(as_tensor(input, "round"), decimals=decimals)


@method()
def frac(x: Tensor) -> Tensor:
    """What follows the decimal point, with the sign of `x`."""
    return x - trunc(x)


@method()
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of the sigmoid. With `eps`, the input is first kept that far from 0 and 1."""
    p = input if eps is None else input.clamp(eps, 1 - eps)
    return log(p / (1 - p))


@method()
def nan_to_num(
    input: Tensor, nan: Any = None, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN (by default with 0) and infinities (by default with the extreme floats)."""
    if as_tensor(input, "nan_to_num")._data.dtype.kind != "f":
        return input
    largest = float(np.finfo(input._data.dtype).max)
    x = where(input == math.inf, largest if posinf is None else posinf, input)
    x = where(input == -math.inf, -largest if neginf is None else neginf, x)
    return where(input.isnan(), nan or 0, x)


negative, absolute, inv, tensor_exp = neg, abs, reciprocal, exp
arcsin, arccos, arctan, arcsinh, arccosh, arctanh = asin, acos, atan, asinh, acosh, atanh
method("__pos__")(lambda x: x)
method("__round__")(lambda x, ndigits=0: round(x, decimals=ndigits))
Round = primitive(lambda x: round(x), "Round")
Rint = primitive(lambda x: round(x), "Rint")
Inv = primitive(reciprocal, "Inv")


exp.__doc__ = """
`e ** input`, element by element. It takes floats, and overflows float32 above 88.

>>> print(ops.exp(Tensor([0.0, 1.0])))
[1. 2.71828...]
"""
sqrt.__doc__ = """
The square root, element by element. That of a negative number is NaN.

>>> print(ops.sqrt(Tensor([4.0, 9.0, -1.0])))
[ 2.  3. nan]
"""
log.__doc__ = """
The natural logarithm, element by element. That of 0 is -inf, and that of a negative number NaN.

>>> print(ops.log(Tensor([1.0, 10.0])).round(decimals=2))
[0.  2.3]
"""
square.__doc__ = """
`input ** 2`, element by element.

>>> print(ops.square(Tensor([-2.0, 3.0])))
[4. 9.]
"""
sin.__doc__ = """
The sine of angles in radians, element by element.

>>> print(ops.sin(Tensor([0.0, np.pi / 6, np.pi / 2])).round(decimals=2))
[0.  0.5 1. ]
"""
cos.__doc__ = """
The cosine of angles in radians, element by element.

>>> print(ops.cos(Tensor([0.0, np.pi / 3, np.pi])).round(decimals=2))
[ 1.   0.5 -1. ]
"""
