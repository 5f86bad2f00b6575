"""Arithmetic on two tensors, with broadcasting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mslab.dispatch import Op, Rule
from mslab.ops.define import method, primitive
from mslab.tensor import Tensor


def _binary(name: str, operator: str, compute: Any, *rules: Rule) -> Callable[..., Tensor]:
    op = Op(name, compute, *rules)
    method(f"__r{operator}__")(lambda input, other: op(other, input))
    return method(f"__{operator}__")(lambda input, other: op(input, other))


add = _binary("Add", "add", np.add, lambda g, out, a, b: g, lambda g, out, a, b: g)
sub = _binary("Sub", "sub", np.subtract, lambda g, out, a, b: g, lambda g, out, a, b: -g)
mul = _binary("Mul", "mul", np.multiply, lambda g, out, a, b: g * b, lambda g, out, a, b: g * a)
div = _binary(
    "Div", "truediv", np.divide, lambda g, out, a, b: g / b, lambda g, out, a, b: -g * out / b
)
Add = primitive(add, "Add")

_neg = Op("Neg", np.negative, lambda g, out, x: -g)
_pow = Op("Pow", np.power, lambda g, out, x, n: g * n * x ** (n - 1))
method("__neg__")(lambda input: _neg(input))
method("__pow__")(lambda input, exponent: _pow(input, exponent))
