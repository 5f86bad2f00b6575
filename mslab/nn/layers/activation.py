"""Activations as layers. `ops/nn/activation.py` has their arithmetic."""

from __future__ import annotations

from typing import Any

from mslab._base import checks
from mslab.dtype import float32
from mslab.nn.cell import Cell
from mslab.nn.layers.define import layer
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.nn import activation
from mslab.parameter import Parameter
from mslab.tensor import Tensor


class ReLU(Cell):
    """`max(x, 0)`, element by element: negative values become zero.

    >>> print(nn.ReLU()(Tensor([-1.0, 0.0, 2.0])))
    [0. 0. 2.]
    """

    def __init__(self) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return activation.relu(input)


class PReLU(Cell):
    """LeakyReLU that learns its slope `w`: one in all, or one for each of `channel` channels.

    The formula is `x if x > 0 else w * x`. The shape stays, and its channels are axis 1.

    >>> print(nn.PReLU(w=0.25)(Tensor([[-4.0, 2.0]])))
    [[-1.  2.]]
    """

    def __init__(self, channel: int = 1, w: Any = 0.25) -> None:
        super().__init__()
        checks.plain_int("PReLU.channel", channel)
        slopes = Tensor(w if isinstance(w, Tensor | list) else [w] * channel, float32)
        if slopes.shape != (channel,):
            raise ValueError(f"PReLU has channel={channel}, but w has shape {slopes.shape}.")
        self.w = Parameter(slopes, "a")

    def construct(self, x: Tensor) -> Tensor:
        return activation.prelu(x, self.w.astype(expect.floats("PReLU", x).dtype))


def _gelu(x: Tensor, approximate: bool = True) -> Tensor:
    """x times the standard normal distribution function of x, by default approximated by tanh."""
    return activation.gelu(x, "tanh" if checks.flag("GELU.approximate", approximate) else "none")


def _softmax2d(x: Tensor) -> Tensor:
    """Softmax across the channels, at each pixel."""
    if as_tensor(x, "Softmax2d").ndim != 3:
        expect.layout("Softmax2d", x, expect.IMAGES)
    return activation.softmax(x, -3)


def _threshold(x: Tensor, threshold: float, value: float) -> Tensor:
    """Keep what is above `threshold`, and replace the rest by `value`."""
    return activation.threshold(x, threshold, value)


CELU = layer("CELU", activation.celu)
ELU = layer("ELU", activation.elu)
FastGelu = layer("FastGelu", activation.fast_gelu)
GELU = layer("GELU", _gelu)
GLU = layer("GLU", activation.glu)
Hardtanh = layer("Hardtanh", activation.hardtanh)
HShrink = layer("HShrink", activation.hardshrink)
HSigmoid = layer("HSigmoid", activation.hardsigmoid)
HSwish = layer("HSwish", activation.hardswish)
LeakyReLU = layer("LeakyReLU", activation.leaky_relu)
LogSigmoid = layer("LogSigmoid", activation.logsigmoid)
LogSoftmax = layer("LogSoftmax", activation.log_softmax)
Mish = layer("Mish", activation.mish)
ReLU6 = layer("ReLU6", activation.relu6)
RReLU = layer("RReLU", activation.rrelu)
SeLU = layer("SeLU", activation.selu)
Sigmoid = layer("Sigmoid", activation.sigmoid)
SiLU = layer("SiLU", activation.silu)
Softmax = layer("Softmax", activation.softmax)
Softmax2d = layer("Softmax2d", _softmax2d)
Softmin = layer("Softmin", activation.softmin)
SoftShrink = layer("SoftShrink", activation.softshrink)
Softsign = layer("Softsign", activation.softsign)
Tanh = layer("Tanh", activation.tanh)
Tanhshrink = layer("Tanhshrink", activation.tanhshrink)
Threshold = layer("Threshold", _threshold)

_BY_NAME = {
    kind.__name__.lower(): kind
    for kind in (
        ELU, GELU, Hardtanh, HShrink, HSigmoid, HSwish, LeakyReLU, LogSigmoid, LogSoftmax, Mish,
        PReLU, ReLU, ReLU6, RReLU, Sigmoid, SiLU, Softmax, Softmax2d, Softmin, SoftShrink,
        Softsign, Tanh, Tanhshrink,
    )
} | {"fast_gelu": FastGelu}  # fmt: skip


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    """A new activation layer from its name, such as 'relu'. `prim_name` is who asks, for errors.

    >>> nn.get_activation("relu")
    ReLU()
    """
    if name is not None and name not in _BY_NAME:
        raise KeyError(f"{prim_name or 'nn'} knows the activations {list(_BY_NAME)}, not {name!r}.")
    return None if name is None else _BY_NAME[name]()


Sigmoid.__doc__ = """
`1 / (1 + exp(-x))`, element by element: squeezes values to between 0 and 1.

>>> print(nn.Sigmoid()(Tensor([-2.0, 0.0, 2.0])).round(decimals=2))
[0.12 0.5  0.88]
"""
Softmax.__doc__ = """
`exp(x) / sum(exp(x))` along `axis`: logits become probabilities. The shape stays.

>>> print(nn.Softmax()(Tensor([[1.0, 2.0, 3.0]])).round(decimals=2))
[[0.09 0.24 0.67]]
"""


LeakyReLU.__doc__ = """
`x if x > 0 else alpha * x`, element by element: unlike ReLU's, its gradient is never 0.

>>> print(nn.LeakyReLU(0.25)(Tensor([-4.0, 2.0])))
[-1.  2.]
"""
GELU.__doc__ = """
A smooth ReLU: x times the chance that a standard normal number is below x, element by element.

By default that chance is approximated with tanh. `approximate=False` computes it exactly.

>>> print(nn.GELU()(Tensor([-1.0, 0.0, 1.0])).round(decimals=2))
[-0.16  0.    0.84]
"""
Tanh.__doc__ = """
`(exp(x) - exp(-x)) / (exp(x) + exp(-x))`, element by element: between -1 and 1.

>>> print(nn.Tanh()(Tensor([-1.0, 0.0, 1.0])).round(decimals=2))
[-0.76  0.    0.76]
"""
