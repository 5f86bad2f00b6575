"""Optimizers' update rules as primitives. Each changes a weight and its state in place.

The rules are written in NumPy, with MindSpore's names: `var` is the weight and `lr` the rate.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base.exports import internal
from mslab.dispatch import Op
from mslab.ops.define import primitive
from mslab.tensor import Tensor, wrap

Array = Any  # a NumPy array, or for a setting such as `lr` also a Python number


@internal
def in_place(*changed: str) -> Callable[[Callable[..., None]], Op]:
    """Make an Op of a NumPy function that changes the inputs named here, and returns nothing."""

    def define(rule: Callable[..., None]) -> Op:
        def compute(*arrays: Array, **settings: Any) -> tuple[()]:
            rule(*arrays, **settings)
            return ()

        writes = tuple(map(list(inspect.signature(rule).parameters).index, changed))
        return Op(f"{rule.__name__.strip('_')}Rule", compute, writes=writes)

    return define


def _primitive(*changed: str, returns: int = 1) -> Callable[[Callable[..., None]], Any]:
    """The same as a Primitive class, which checks its inputs and returns the first few of them."""

    def define(rule: Callable[..., None]) -> Any:
        op, signature = in_place(*changed)(rule), inspect.signature(rule)
        names = [p.name for p in signature.parameters.values() if p.kind is not p.KEYWORD_ONLY]

        @functools.wraps(rule)
        def apply(*inputs: Any, **settings: Any) -> Any:
            if len(inputs) != len(names):
                bound = signature.bind(*inputs, **settings)
                inputs, settings = bound.args, bound.kwargs
            _check(rule.__name__, dict(zip(names, inputs, strict=True)), changed)
            op(*inputs, **settings)
            results = tuple([wrap(each._data) for each in inputs[:returns]])
            return results[0] if returns == 1 else results

        return primitive(apply)

    return define


def _check(rule: str, inputs: dict[str, Any], changed: tuple[str, ...]) -> None:
    weight = inputs[changed[0]]
    for name, value in inputs.items():
        if name not in changed and name not in ("grad", "gradient", "delta"):
            if isinstance(value, Tensor) and value.size != 1:
                raise ValueError(f"{rule}: {name} must be one number, but has shape {value.shape}.")
        elif not isinstance(value, Tensor) or value._data.dtype.kind != "f":
            got = value.dtype if isinstance(value, Tensor) else type(value).__name__
            raise TypeError(f"{rule}: {name} must be a Tensor of floats, but got {got}.")
        elif value.shape != weight.shape:
            raise ValueError(
                f"{rule}: {changed[0]} has shape {weight.shape}, but {name} has {value.shape}. "
                f"The inputs are, in order: {', '.join(inputs)}."
            )


def _scalar(number: Array) -> float:
    """A setting as a Python number, so that it changes neither a shape nor a dtype."""
    return np.asarray(number).item()


def _update_average(average: Array, towards: Array, decay: Array) -> None:
    """One step of an exponential moving average, which keeps the share `decay` of its old value."""
    average += (1 - _scalar(decay)) * (towards - average)


@_primitive("var")
def ApplyGradientDescent(var: Array, alpha: Array, delta: Array) -> None:
    """`var -= alpha * delta`."""
    var -= _scalar(alpha) * delta


@_primitive("variable", "accumulation")
def ApplyMomentum(
    variable: Array,
    accumulation: Array,
    learning_rate: Array,
    gradient: Array,
    momentum: Array,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
    gradient_scale: float = 1.0,
) -> None:
    """`accumulation = momentum * accumulation + gradient`, and a step along it."""
    gradient, momentum = gradient * gradient_scale, _scalar(momentum)
    accumulation[...] = momentum * accumulation + gradient
    direction = gradient + momentum * accumulation if use_nesterov else accumulation
    variable -= _scalar(learning_rate) * direction


@_primitive("parameters", "accum", "stat")
def SGD(
    parameters: Array,
    gradient: Array,
    learning_rate: Array,
    accum: Array,
    momentum: Array,
    stat: Array,
    *,
    dampening: float = 0.0,
    weight_decay: float = 0.0,
    nesterov: bool = False,
) -> None:
    """One step of `nn.SGD`. Where `stat` is above 0, the velocity `accum` starts afresh."""
    g, momentum = gradient + weight_decay * parameters, _scalar(momentum)
    if momentum > 0:
        accum[...] = np.where(stat > 0, g, momentum * accum + (1 - dampening) * g)
        stat[...] = 0
        g = g + momentum * accum if nesterov else accum
    parameters -= _scalar(learning_rate) * g


@_primitive("var", "m", "v", returns=3)
def Adam(
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    gradient: Array,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> None:
    """One step of `nn.Adam`. At step t, `beta1_power` is `beta1 ** t`."""
    rate = _scalar(lr * np.sqrt(1 - beta2_power) / np.subtract(1, beta1_power))
    settings = {
        "beta1": _scalar(beta1),
        "beta2": _scalar(beta2),
        "eps": _scalar(epsilon),
        "decay": 0.0,
    }
    adam_variant.compute(var, m, v, v, gradient, rate, nesterov=use_nesterov, **settings)


@internal
@in_place("var", "m", "v", "max_v")
def adam_variant(
    var: Array,
    m: Array,
    v: Array,
    max_v: Array,
    g: Array,
    lr: Array,
    *,
    beta1: float,
    beta2: float,
    eps: float,
    decay: float,
    nesterov: bool,
) -> None:
    """Adam with Nesterov momentum, or as AMSGrad. For no AMSGrad, pass `v` as its `max_v`."""
    g = g + decay * var if decay else g
    _update_average(m, g, beta1)
    _update_average(v, g * g, beta2)
    np.maximum(max_v, v, out=max_v)
    direction = beta1 * m + (1 - beta1) * g if nesterov else m
    var -= _scalar(lr) * direction / (np.sqrt(max_v) + eps)


@_primitive("var", "m", "v", returns=3)
def AdamWeightDecay(
    var: Array,
    m: Array,
    v: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    decay: Array,
    gradient: Array,
    *,
    use_locking: bool = False,
) -> None:
    """One step of `nn.AdamWeightDecay`."""
    _update_average(m, gradient, beta1)
    _update_average(v, gradient * gradient, beta2)
    var -= _scalar(lr) * (m / (np.sqrt(v) + _scalar(epsilon)) + _scalar(decay) * var)


@_primitive("var", "m", "v", returns=3)
def ApplyAdaMax(
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> None:
    """One step of `nn.AdaMax`."""
    _update_average(m, grad, beta1)
    np.maximum(_scalar(beta2) * v, np.abs(grad), out=v)
    var -= _scalar(np.divide(lr, 1 - beta1_power)) * m / (v + _scalar(epsilon))


@_primitive("var", "accum", returns=2)
def ApplyAdagrad(
    var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool = True
) -> None:
    """`accum += grad ** 2`, then `var -= lr * grad / sqrt(accum)`."""
    if update_slots:
        accum += grad * grad
    var -= _scalar(lr) * grad / np.sqrt(accum)


@_primitive("var", "accum", returns=2)
def ApplyProximalAdagrad(
    var: Array,
    accum: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    grad: Array,
    *,
    use_locking: bool = False,
) -> None:
    """One step of `nn.ProximalAdagrad`."""
    accum += grad * grad
    rate = _scalar(lr) / np.sqrt(accum)
    var[...] = _soft_threshold(var - rate * grad, rate * _scalar(l1)) / (1 + rate * _scalar(l2))


def _soft_threshold(x: Array, by: Array) -> Array:
    """Move towards 0, but not past it: this is what an L1 penalty does."""
    return np.sign(x) * np.maximum(np.abs(x) - by, 0)


@_primitive("var", "accum", "accum_update", returns=3)
def ApplyAdadelta(
    var: Array,
    accum: Array,
    accum_update: Array,
    lr: Array,
    rho: Array,
    epsilon: Array,
    grad: Array,
) -> None:
    """One step of `nn.Adadelta`."""
    _update_average(accum, grad * grad, rho)
    step = np.sqrt((accum_update + _scalar(epsilon)) / (accum + _scalar(epsilon))) * grad
    _update_average(accum_update, step * step, rho)
    var -= _scalar(lr) * step


@_primitive("var", "mean_square", "moment")
def ApplyRMSProp(
    var: Array,
    mean_square: Array,
    moment: Array,
    learning_rate: Array,
    grad: Array,
    decay: Array,
    momentum: Array,
    epsilon: Array,
    *,
    use_locking: bool = False,
) -> None:
    """One step of `nn.RMSProp`."""
    _update_average(mean_square, grad * grad, decay)
    step = _scalar(learning_rate) * grad / np.sqrt(mean_square + _scalar(epsilon))
    moment[...] = _scalar(momentum) * moment + step
    var -= moment


@_primitive("var", "mean_gradient", "mean_square", "moment")
def ApplyCenteredRMSProp(
    var: Array,
    mean_gradient: Array,
    mean_square: Array,
    moment: Array,
    grad: Array,
    learning_rate: Array,
    decay: Array,
    momentum: Array,
    epsilon: Array,
    *,
    use_locking: bool = False,
) -> None:
    """One step of `nn.RMSProp(centered=True)`, which divides by the gradient's deviation."""
    _update_average(mean_gradient, grad, decay)
    _update_average(mean_square, grad * grad, decay)
    variance = mean_square - mean_gradient**2 + _scalar(epsilon)
    step = _scalar(momentum) * moment + _scalar(learning_rate) * grad / np.sqrt(variance)
    lost = variance <= 0  # to rounding, when the gradient has long been the same
    moment[...] = np.where(lost, moment, step)
    var -= np.where(lost, 0, step)


@_primitive("var", "accum", "linear")
def ApplyFtrl(
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    lr_power: Array,
    *,
    use_locking: bool = False,
) -> None:
    """One step of `nn.FTRL`."""
    before = accum ** -_scalar(lr_power) / _scalar(lr)
    accum += grad * grad
    after = accum ** -_scalar(lr_power) / _scalar(lr)
    linear += grad - (after - before) * var
    pull = _soft_threshold(linear, _scalar(l1))
    var[...] = np.where(pull == 0, 0, -pull / (after + 2 * _scalar(l2)))
