"""Activations: the nonlinearities without which a network could only draw straight lines."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.seed import generator
from mslab.autograd import is_recording, through
from mslab.dispatch import Op
from mslab.kernels import elementwise, reduction
from mslab.kernels.elementwise import Pointwise
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.array.sampling import rand_like
from mslab.ops.define import method, primitive
from mslab.ops.gradient import stop_gradient
from mslab.ops.math.comparison import where
from mslab.ops.nn import kernel_ops
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(x, 0)`, element by element: negative values become zero.

    >>> print(ops.relu(Tensor([-1.0, 0.0, 2.0])))
    [0. 0. 2.]
    """
    if inplace:
        return input.copy_(relu(input))
    return kernel_ops.relu(as_tensor(input, "ReLU"))


@method()
def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`, element by element: squeezes values to between 0 and 1.

    >>> print(ops.sigmoid(Tensor([-100.0, 0.0, 100.0])).round(decimals=3))
    [0.  0.5 1. ]
    """
    return kernel_ops.sigmoid(expect.floats("Sigmoid", input))


@method()
def tanh(input: Tensor) -> Tensor:
    """`(exp(x) - exp(-x)) / (exp(x) + exp(-x))`, element by element: between -1 and 1.

    >>> print(ops.tanh(Tensor([-100.0, 0.0, 100.0])))
    [-1.  0.  1.]
    """
    return kernel_ops.tanh(expect.floats("Tanh", input))


# Softmax


softmax_op = Op(
    "Softmax",
    reduction.softmax,
    lambda g, out, x, axis: out * (g - (g * out).sum(axis, keepdims=True)),
    kind="softmax",
    formula="share",
    doc="Scores become probabilities that add up to 1.",
)
_log_softmax = Op(
    "LogSoftmax",
    reduction.log_softmax,
    lambda g, out, x, axis: g - softmax_op(x, axis=axis) * g.sum(axis, keepdims=True),
    kind="softmax",
    formula="log(share)",
)


def _axis(who: str, x: Tensor, axis: Any) -> int:
    (axis,) = checks.plain_ints(f"{who}.axis", axis, length=1, low=-64)
    if not -expect.floats(who, x).ndim <= axis < x.ndim:
        raise ValueError(f"{who} got axis={axis}, but a tensor of shape {x.shape} has none such.")
    return axis % x.ndim


def softmax(input: Tensor, axis: Any = -1, *, dtype: Any = None) -> Tensor:
    """Turn logits into probabilities that sum to 1 along `axis`. Logits of -inf always get 0.

    The formula is `exp(x) / sum(exp(x))`, and the shape stays.

    >>> print(ops.softmax(Tensor([[1.0, 2.0, 3.0]])).round(decimals=2))
    [[0.09 0.24 0.67]]
    """
    input = input if dtype is None else input.astype(dtype)
    return softmax_op(input, axis=_axis("Softmax", input, axis))


@method("softmax")
def _softmax_method(self: Tensor, axis: Any, dtype: Any = None) -> Tensor:
    """Turn logits into probabilities that sum to 1 along `axis`."""
    return softmax(self, axis, dtype=dtype)


def softmin(x: Tensor, axis: Any = -1, *, dtype: Any = None) -> Tensor:
    """`softmax(-x)`: the smallest logit gets the largest probability."""
    return softmax(-as_tensor(x, "Softmin"), axis, dtype=dtype)


@in_float32
def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """A random class as probabilities, or with `hard` one-hot. Gradients flow through either."""
    if not tau > 0:
        raise ValueError(f"tau must be positive, but got {tau}.")
    noise = -(-rand_like(expect.floats("gumbel_softmax", logits)).log()).log()
    soft = softmax((logits + noise) / tau, dim)
    if not hard:
        return soft
    return (soft == soft.amax(dim, True)).astype(soft.dtype) + (soft - stop_gradient(soft))


def log_softmax(logits: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, exact even where that is next to zero.

    The formula is `x - log(sum(exp(x)))` along `axis`. The shape stays.

    >>> print(ops.log_softmax(Tensor([1.0, 2.0, 3.0])).round(decimals=2))
    [-2.41 -1.41 -0.41]
    """
    return _log_softmax(logits, axis=_axis("LogSoftmax", logits, axis))


def _activation(name: str, value: Pointwise, slope: Pointwise, **facts: Any) -> Op:
    """`slope(g, x)` is the gradient in one pass. Where the slope is constant, that is all."""
    grad: Op = Op(f"{name}Grad", slope, lambda g, out, dy, x, **how: grad(g, x, **how))
    return Op(name, value, lambda g, out, x, **how: grad(g, x, **how), kind="activation", **facts)


# Made of straight pieces: the slope is constant on each, so it has no gradient of its own.


def _clip(x: Tensor, low: float, high: float) -> Tensor:
    return x.maximum(low).minimum(high)


def _heaviside(x: np.ndarray) -> np.ndarray:
    """0 below zero and 1 above. Right on a kink, the slope is the mean of both sides'."""
    return (np.sign(x) + 1) / 2


def _step(x: str) -> str:
    """The same as a formula."""
    return f"(1 if {x} > 0 else 0 if {x} < 0 else {x} + 0.5)"


_beyond_lambd = Pointwise("a * (abs(b) > lambd)", lambda g, x, lambd: g * (abs(x) > lambd))
_leaky_relu = _activation(
    "LeakyReLU",
    Pointwise(
        "x if x > 0 else alpha * x", lambda x, alpha: np.where(x > 0, x, x * x.dtype.type(alpha))
    ),
    Pointwise(
        f"a * (alpha + (1 - alpha) * {_step('b')})",
        lambda g, x, alpha: g * (alpha + (1 - alpha) * _heaviside(x)),
    ),
    decompose=lambda x, alpha: x.where(x > 0, x * (alpha if x.is_floating_point() else int(alpha))),
)
relu6_op = _activation(
    "ReLU6",
    Pointwise("min(max(x, 0), 6)", lambda x: x.clip(0, 6)),
    Pointwise("a * (b > 0) * (b <= 6)", lambda g, x: g * ((x > 0) & (x <= 6))),
    decompose=lambda x: _clip(x, 0, 6),
)
_hardtanh = _activation(
    "Hardtanh",
    Pointwise("min(max(x, low), high)", lambda x, low, high: x.clip(low, high)),
    Pointwise(
        f"a * {_step('b - low')} * {_step('high - b')}",
        lambda g, x, low, high: g * _heaviside(x - low) * _heaviside(high - x),
    ),
    decompose=_clip,
)
_hardsigmoid = _activation(
    "HSigmoid",
    Pointwise("min(max(x / 6 + 0.5, 0), 1)", lambda x: (x / 6 + 0.5).clip(0, 1)),
    Pointwise("a * (abs(b) < 3) / 6", lambda g, x: g * (abs(x) < 3) / 6),
    decompose=lambda x: _clip(x / 6 + 0.5, 0, 1),
)
_hardshrink = _activation(
    "HShrink",
    Pointwise("0 if abs(x) <= lambd else x", lambda x, lambd: np.where(abs(x) <= lambd, 0, x)),
    _beyond_lambd,
    decompose=lambda x, lambd: where(abs(x) <= lambd, 0, x),
)
_softshrink = _activation(
    "SoftShrink",
    Pointwise("x - min(max(x, -lambd), lambd)", lambda x, lambd: x - x.clip(-lambd, lambd)),
    _beyond_lambd,
    decompose=lambda x, lambd: x - _clip(x, -lambd, lambd),
)
_threshold = _activation(
    "Threshold",
    Pointwise("x if x > thr else value", lambda x, thr, value: np.where(x > thr, x, value)),
    Pointwise("a * (b > thr)", lambda g, x, thr, value: g * (x > thr)),
    decompose=lambda x, thr, value: x.where(x > thr, value),
)
_random_slopes = Op(
    "RReLU",
    lambda x, low, high: np.where(x > 0, 1, generator().uniform(low, high, x.shape)).astype(
        x.dtype
    ),
    effect=True,
)


def leaky_relu(input: Tensor, alpha: float = 0.2) -> Tensor:
    """Like ReLU, but negative values are multiplied by `alpha`, so their gradient lives on."""
    return _leaky_relu(as_tensor(input, "LeakyReLU"), alpha=alpha)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with slopes that can be learned: one in all, or one for each channel."""
    expect.like_weight("PReLU", input, weight)
    if weight.shape not in ((1,), input.shape[1:2]):
        raise ValueError(
            f"PReLU has {weight.size} slopes, but its input has shape {input.shape}. Give it one, "
            "or one for each channel."
        )
    above = kernel_ops.relu(input)
    slopes = weight.reshape((-1, *[1] * (input.ndim - 2)) if input.ndim else ())
    return above + (input - above) * slopes


def rrelu(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """`leaky_relu` with a random slope for each value."""
    if lower > upper:
        raise ValueError(f"RReLU's lower={lower} must not exceed upper={upper}.")
    return input * _random_slopes(expect.floats("RReLU", input), low=lower, high=upper)


def relu6(x: Tensor) -> Tensor:
    """ReLU that also stops at 6."""
    return relu6_op(expect.floats("ReLU6", x))


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """Cut values off below `min_val` and above `max_val`."""
    if min_val >= max_val:
        raise ValueError(f"Hardtanh's min_val={min_val} must be less than max_val={max_val}.")
    return _hardtanh(expect.floats("Hardtanh", input), low=min_val, high=max_val)


def hardsigmoid(input: Tensor) -> Tensor:
    """A sigmoid of straight lines: 0 up to -3, 1 from 3 on."""
    return _hardsigmoid(expect.floats("HSigmoid", input))


def hardswish(input: Tensor) -> Tensor:
    """`x * hardsigmoid(x)`."""
    return _hardswish(expect.floats("HSwish", input))


@method()
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Values within `lambd` of zero become zero."""
    return _hardshrink(expect.floats("HShrink", input), lambd=max(lambd, 0))


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each value by `lambd` towards zero, but not past it."""
    if lambd < 0:
        raise ValueError(f"SoftShrink's lambd must not be negative, but got {lambd}.")
    return _softshrink(expect.floats("SoftShrink", input), lambd=lambd)


def threshold(input: Tensor, thr: float, value: float) -> Tensor:
    """Keep what is above `thr`, and replace the rest by `value`."""
    return _threshold(expect.floats("Threshold", input), thr=thr, value=value)


# Curved


def _curved(name: str, value: Pointwise, slope: Pointwise, parts: Any, **facts: Any) -> Op:
    """A second derivative comes from `parts`, the same function in simpler ops."""
    grad = Op(f"{name}Grad", slope)

    def rule(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
        return through(parts, [g], x)[0] if is_recording() else grad(g, x)

    return Op(name, value, rule, kind="activation", decompose=parts, **facts)


def _normal_share(x: np.ndarray) -> np.ndarray:
    """The standard normal distribution function."""
    return np.asarray(np.frompyfunc(math.erfc, 1, 1)(-x * math.sqrt(0.5)), x.dtype) / 2


def _tanh_share(x: np.ndarray) -> np.ndarray:
    """Nearly the same, with (1 + tanh(y)) / 2 written as sigmoid(2 y)."""
    return elementwise.sigmoid.twin(_BEND * x * (1 + 0.044715 * x * x))


def _tanh_gelu_grad(g: np.ndarray, x: np.ndarray) -> np.ndarray:
    share = _tanh_share(x)
    return g * (share + share * (1 - share) * x * _BEND * (1 + 0.134145 * x * x))


_BEND, _PEAK = math.sqrt(8 / math.pi), 1 / math.sqrt(2 * math.pi)
_NORMAL_SHARE = f"(0.5 + 0.5 * erf({{0}} * {math.sqrt(0.5)}))"
_TANH_SHARE = f"sigmoid({{0}} * ({_BEND} + {_BEND * 0.044715} * ({{0}} * {{0}})))"
_gelu = _curved(
    "GELU",
    Pointwise(f"x * {_NORMAL_SHARE.format('x')}", lambda x: x * _normal_share(x)),
    Pointwise(
        f"a * ({_NORMAL_SHARE.format('b')} + b * exp(b * b * -0.5) * {_PEAK})",
        lambda g, x: g * (_normal_share(x) + x * np.exp(x * x * -0.5) * _PEAK),
    ),
    lambda x: x * (0.5 + 0.5 * (x * math.sqrt(0.5)).erf()),
    formula="x * (1 + erf(x / sqrt(2))) / 2",
    doc="Like ReLU, but with a smooth bend.",
)
_tanh_gelu = _curved(
    "GeLU",
    Pointwise(f"x * {_TANH_SHARE.format('x')}", lambda x: x * _tanh_share(x)),
    Pointwise(
        "a * {0} * (1 + (1 - {0}) * b * ({1} + {2} * (b * b)))".format(
            _TANH_SHARE.format("b"), _BEND, _BEND * 0.134145
        ),
        _tanh_gelu_grad,
    ),
    lambda x: x * kernel_ops.sigmoid(_BEND * x * (1 + 0.044715 * x * x)),
    formula="x * (1 + tanh(0.7978845608 * (x + 0.044715 * x ** 3))) / 2",
    doc="Like ReLU, but with a smooth bend.",
)
_silu = _curved(
    "SiLU",
    Pointwise("x * sigmoid(x)", lambda x: x / (1 + np.exp(-x))),
    Pointwise(
        "a * sigmoid(b) * (1 + b * (1 - sigmoid(b)))",
        lambda g, x: g / (1 + np.exp(-x)) * (1 + x / (1 + np.exp(x))),
    ),
    lambda x: x * kernel_ops.sigmoid(x),
    formula="x / (1 + exp(-x))",
)
_hardswish = _curved(
    "HSwish",
    Pointwise("x * min(max(x / 6 + 0.5, 0), 1)", lambda x: x * (x / 6 + 0.5).clip(0, 1)),
    Pointwise(
        "a * (b / 3 + 0.5 if abs(b) <= 3 else b > 3)",
        lambda g, x: g * np.where(abs(x) <= 3, x / 3 + 0.5, x > 3),
    ),
    lambda x: x * _hardsigmoid(x),
)
softplus_op = Op(
    "Softplus",
    Pointwise("softplus(x)", lambda x: np.logaddexp(x, 0)),
    lambda g, out, x: g * kernel_ops.sigmoid(x),
    kind="activation",
    formula="log(1 + exp(x))",
    decompose=kernel_ops.softplus_parts,
)
_expm1_below_zero: Op = Op(
    "Elu",
    Pointwise("expm1(min(x, 0))", lambda x: np.expm1(np.minimum(x, 0))),
    lambda g, out, x: g * (out + 1) * (x <= 0),
    kind="activation",
    formula="exp(min(x, 0)) - 1",
    decompose=lambda x: x.minimum(0).expm1(),
)


def elu(input_x: Tensor, alpha: float = 1.0) -> Tensor:
    """x above zero, and `alpha * (exp(x) - 1)` below."""
    return kernel_ops.relu(expect.floats("ELU", input_x)) + alpha * _expm1_below_zero(input_x)


def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """x above zero, and `alpha * (exp(x / alpha) - 1)` below."""
    if alpha <= 0:
        raise ValueError(f"CELU's alpha must be greater than 0, but got {alpha}.")
    return alpha * elu(expect.floats("CELU", x) / alpha)


def selu(input_x: Tensor) -> Tensor:
    """ELU, scaled so that values keep mean 0 and variance 1 from layer to layer."""
    return 1.0507009873554805 * elu(input_x, 1.6732632423543772)


def silu(input: Tensor) -> Tensor:
    """`x * sigmoid(x)`, also called swish."""
    return _silu(expect.floats("SiLU", input))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the standard normal distribution function of x. 'tanh' is a faster approximation."""
    is_exact = checks.choice("GELU.approximate", approximate, ("none", "tanh")) == "none"
    return (_gelu if is_exact else _tanh_gelu)(expect.floats("GELU", input))


def fast_gelu(x: Tensor) -> Tensor:
    """`x * sigmoid(1.702 * x)`, a rougher GELU."""
    return kernel_ops.sigmoid(1.702 * expect.floats("FastGelu", x)) * x


def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, a rounded ReLU. It is x once `beta * x > threshold`."""
    if beta == 0:
        raise ValueError("softplus divides by beta, which must not be 0.")
    scaled = beta * expect.floats("Softplus", input)
    return input.where(scaled > threshold, softplus_op(scaled) / beta)


def logsigmoid(x: Tensor) -> Tensor:
    """The logarithm of `sigmoid`, exact even where that is next to zero."""
    return -softplus_op(-expect.floats("LogSigmoid", x))


def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return kernel_ops.tanh(softplus_op(expect.floats("Mish", x))) * x


def softsign(x: Tensor) -> Tensor:
    """`x / (1 + |x|)`: like tanh, but slower to flatten."""
    return expect.floats("Softsign", x) / (1 + x.abs())


def tanhshrink(input: Tensor) -> Tensor:
    """`x - tanh(x)`."""
    return expect.floats("Tanhshrink", input) - kernel_ops.tanh(input)


def glu(x: Tensor, axis: int = -1) -> Tensor:
    """Split in two along `axis`, and let the second half gate the first: `a * sigmoid(b)`."""
    axis = _axis("GLU", x, axis)
    if x.shape[axis] % 2:
        raise ValueError(f"GLU halves axis {axis}, but in shape {x.shape} its size is odd.")
    values, gates = x.chunk(2, axis)
    return values * kernel_ops.sigmoid(gates)


def _primitive(name: str, about: Callable[..., Any], call: Any) -> Any:
    """A class for `call`, described as the function `about` is."""
    call.__doc__ = about.__doc__
    return primitive(call, name)


ReLU = _primitive("ReLU", relu, lambda input: relu(input))
ReLU6, PReLU = primitive(relu6, "ReLU6"), primitive(prelu, "PReLU")
Sigmoid, Tanh = primitive(sigmoid, "Sigmoid"), primitive(tanh, "Tanh")
HSigmoid, HSwish = primitive(hardsigmoid, "HSigmoid"), primitive(hardswish, "HSwish")
Mish, Softsign = primitive(mish, "Mish"), primitive(softsign, "Softsign")
SeLU, FastGeLU = primitive(selu, "SeLU"), primitive(fast_gelu, "FastGeLU")
GeLU = _primitive("GeLU", gelu, lambda x: gelu(x, "tanh"))
Softplus = _primitive("Softplus", softplus, lambda x: softplus(x))
Softmax = _primitive("Softmax", softmax, lambda x, *, axis=-1: softmax(x, axis))
LogSoftmax = _primitive("LogSoftmax", log_softmax, lambda x, *, axis=-1: log_softmax(x, axis))
Elu = _primitive("Elu", elu, lambda x, *, alpha=1.0: elu(x, alpha))
CeLU = _primitive("CeLU", celu, lambda x, *, alpha=1.0: celu(x, alpha))
HShrink = _primitive("HShrink", hardshrink, lambda x, *, lambd=0.5: hardshrink(x, lambd))
SoftShrink = _primitive("SoftShrink", softshrink, lambda x, *, lambd=0.5: softshrink(x, lambd))


Softmax.__doc__ = """
`exp(x) / sum(exp(x))` along `axis`: `softmax` as an object. The shape stays.

>>> down_columns = ops.Softmax(axis=0)
>>> print(down_columns(Tensor([[3.0], [3.0]])))
[[0.5]
 [0.5]]
"""
