"""Comparisons, logic, and choosing between two tensors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab.dispatch import Op
from mslab.kernels.elementwise import Pointwise
from mslab.ops.arguments import as_tensor, broadcast_shape, promote, promoting
from mslab.ops.define import binary, method, primitive, python_operator, unary
from mslab.tensor import Tensor


def _pairwise(
    name: str, compute: Any, names: str, doc: str, **facts: Any
) -> tuple[Callable[..., Tensor], Any]:
    compute, formula = promoting(compute), facts.get("formula")
    op = Op(name, Pointwise(formula, compute, math.inf) if formula else compute, **facts)
    return binary(op, names, doc), primitive(op)


def _test(
    name: str, compute: Any, names: str, doc: str, **facts: Any
) -> tuple[Callable[..., Tensor], Any]:
    op = Op(name, compute, **facts)
    return unary(op, names, doc), primitive(op)


equal, Equal = _pairwise("Equal", np.equal, "equal eq", "`input == other`", formula="a == b")
not_equal, NotEqual = _pairwise(
    "NotEqual",
    np.not_equal,
    "not_equal ne",
    "`input != other`",
    formula="a != b",
    decompose=lambda a, b: ~equal(a, b),
)
less, Less = _pairwise("Less", np.less, "less lt __lt__", "`input < other`", formula="a < b")
greater, Greater = _pairwise(
    "Greater", np.greater, "greater gt __gt__", "`input > other`", formula="a > b"
)
less_equal, LessEqual = _pairwise(
    "LessEqual", np.less_equal, "less_equal le __le__", "`input <= other`", formula="a <= b"
)
greater_equal, GreaterEqual = _pairwise(
    "GreaterEqual",
    np.greater_equal,
    "greater_equal ge __ge__",
    "`input >= other`",
    formula="a >= b",
)
eq, ne, lt, gt, le, ge = equal, not_equal, less, greater, less_equal, greater_equal
tensor_lt, tensor_gt, tensor_le, tensor_ge = lt, gt, le, ge

logical_and, LogicalAnd = _pairwise("LogicalAnd", np.logical_and, "logical_and", "Both are true")
logical_or, LogicalOr = _pairwise("LogicalOr", np.logical_or, "logical_or", "Either is true")
logical_xor, LogicalXor = _pairwise(
    "LogicalXor",
    np.logical_xor,
    "logical_xor",
    "Just one is true",
    decompose=lambda a, b: (a != 0) != (b != 0),
)
logical_not, LogicalNot = _test("LogicalNot", np.logical_not, "logical_not", "The opposite")
bitwise_and, BitwiseAnd = _pairwise("BitwiseAnd", np.bitwise_and, "bitwise_and", "`input & other`")
bitwise_or, BitwiseOr = _pairwise("BitwiseOr", np.bitwise_or, "bitwise_or", "`input | other`")
bitwise_xor, BitwiseXor = _pairwise("BitwiseXor", np.bitwise_xor, "bitwise_xor", "`input ^ other`")
invert, Invert = _test("Invert", np.invert, "invert", "Every bit flipped")

isnan, IsNan = _test("IsNan", np.isnan, "isnan", "Whether it is NaN")
isinf, IsInf = _test(
    "IsInf", np.isinf, "isinf", "Whether it is infinite", decompose=lambda x: abs(x) == np.inf
)
isfinite, IsFinite = _test(
    "IsFinite",
    np.isfinite,
    "isfinite",
    "Whether it is an ordinary number",
    decompose=lambda x: abs(x) < np.inf,
)

isposinf = unary(
    Op("IsPosInf", np.isposinf, decompose=lambda x: x == np.inf),
    "isposinf",
    "Whether it is plus infinity",
)
isneginf = unary(
    Op("IsNegInf", np.isneginf, decompose=lambda x: x == -np.inf),
    "isneginf",
    "Whether it is minus infinity",
)

python_operator("and", bitwise_and)
python_operator("or", bitwise_or)
python_operator("xor", bitwise_xor)
method("__invert__")(logical_not)

# As in MindSpore, `x == None` and `x == [1, 2]` are plainly False.
_COMPARABLE = (Tensor, int, float, np.number, np.bool_)
method("__eq__")(lambda x, other: isinstance(other, _COMPARABLE) and equal(x, other))
method("__ne__")(lambda x, other: not isinstance(other, _COMPARABLE) or not_equal(x, other))


def _choose(condition: Any, a: Any, b: Any) -> np.ndarray:
    if np.result_type(condition) != np.bool_:
        raise TypeError("The condition must be a Bool tensor. Make one by comparing: x > 0.")
    try:
        a, b = promote(a, b)
        return np.where(condition, a, b)
    except ValueError:
        broadcast_shape(np.shape(condition), np.shape(a), np.shape(b))
        raise


_select: Op = Op(
    "Select",
    Pointwise("b if a else c", _choose, 2**12),
    None,
    lambda g, out, condition, a, b: _select(condition, g, 0),
    lambda g, out, condition, a, b: _select(condition, 0, g),
)
_close = Op("IsClose", np.isclose)


def where(condition: Any, input: Any, other: Any) -> Tensor:
    """Elements of `input` where `condition` is true, and of `other` elsewhere.

    The three shapes broadcast, and `input` and `other` may be numbers.

    >>> x = Tensor([-2, 0, 3])
    >>> print(ops.where(x > 0, x, 0))
    [0 0 3]
    """
    return _select(condition, input, other)


@method()
def masked_fill(input_x: Tensor, mask: Tensor, value: Any) -> Tensor:
    """A copy that holds `value` wherever `mask` is true."""
    filled = _select(mask, value, as_tensor(input_x, "masked_fill"))
    return filled.astype(input_x.dtype, copy=False)


@method()
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `|input - other| <= atol + rtol * |other|`, element by element."""
    return _close(input, other, rtol=rtol, atol=atol, equal_nan=equal_nan)


@method("allclose")
def _allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds for every element."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@primitive
def EqualCount(x: Tensor, y: Tensor) -> Tensor:
    """How many elements are equal, as a vector of one element."""
    return (as_tensor(x, "EqualCount") == y).sum().astype(x.dtype).reshape((1,))


select = where
method("where")(lambda x, condition, y: where(condition, x, y))
Select = primitive(_select)
MaskedFill = primitive(masked_fill, "MaskedFill")
IsClose = primitive(isclose, "IsClose", rtol=1e-5, atol=1e-8, equal_nan=False)


logical_or.__doc__ = """
Whether at least one of the two is true, element by element. The shapes broadcast.

>>> print(ops.logical_or(Tensor([True, False, False]), Tensor([True, True, False])))
[ True  True False]
"""
