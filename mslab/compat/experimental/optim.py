"""`experimental.optim`. It uses the rules of `nn`, except where PyTorch's differ."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab.compat.experimental.optimizer import Optimizer, optimizer
from mslab.dispatch import Op
from mslab.nn.optim.adaptive import _Rprop
from mslab.ops.nn import kernel_ops, update

__all__ = ["ASGD", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "Optimizer"]
__all__ += ["RAdam", "RMSprop", "Rprop"]

Array = Any


def in_numpy(rule: Callable[..., None]) -> Callable[..., None]:
    """A rule on arrays, which changes all that comes before `g`. `lr` and `step` are numbers."""

    def compute(*arrays: Array, **settings: Any) -> tuple[()]:
        rule(*arrays[:-2], arrays[-2].item(), arrays[-1].item(), **settings)
        return ()

    changed = range(list(inspect.signature(rule).parameters).index("g"))
    op = Op(f"{rule.__name__.title().replace('_', '')}Step", compute, writes=tuple(changed))

    @functools.wraps(rule)
    def apply(*inputs: Any, **settings: Any) -> None:
        op(*inputs, **{k: tuple(v) if type(v) is list else v for k, v in settings.items()})

    return apply


def moments(m: Array, v: Array, g: Array, step: float, betas: tuple) -> tuple[float, float]:
    """Update the averages of the gradient and its square. Gives what corrects their start at 0."""
    m += (1 - betas[0]) * (g - m)
    v += (1 - betas[1]) * (g * g - v)
    return 1 - betas[0] ** step, 1 - betas[1] ** step


def adam_direction(m: Array, v: Array, top: Array, g: Array, step: float, *settings: Any) -> Array:
    betas, eps, amsgrad = settings
    first, second = moments(m, v, g, step, betas)
    v = np.maximum(top, v, out=top) if amsgrad else v
    return m / first / (np.sqrt(v / second) + eps)


# In each rule, all is an array or a tensor up to `g`. The types are left out to keep them short.
# mypy: disable-error-code="no-untyped-def"


def _sgd(w, accum, stat, g, lr, step, *, momentum, dampening, nesterov):
    """Stochastic gradient descent. See `nn.SGD`."""
    update.SGD(dampening, 0.0, nesterov)(w, g, lr, accum, momentum, stat)


def _adam(w, exp_avg, exp_avg_sq, max_exp_avg_sq, g, lr, step, *, betas, eps, amsgrad):
    """Gives each weight a step size of its own. See `nn.Adam`."""
    rate = _corrected(lr, step, betas=tuple(betas))
    how = {"beta1": betas[0], "beta2": betas[1], "eps": eps, "decay": 0.0}
    if amsgrad:
        update.adam_variant(w, exp_avg, exp_avg_sq, max_exp_avg_sq, g, rate, nesterov=False, **how)
    else:
        kernel_ops.adam_update(w, exp_avg, exp_avg_sq, g, rate, **how)


_corrected = Op(
    "CorrectedRate",
    lambda lr, t, *, betas: lr * math.sqrt(1 - betas[1] ** t.item()) / (1 - betas[0] ** t.item()),
)


@in_numpy
def _adamw(w, exp_avg, exp_avg_sq, max_exp_avg_sq, g, lr, step, *, betas, eps, amsgrad, weight_decay):  # fmt: skip  # noqa: E501
    """Adam in which weight decay shrinks the weight itself, not by way of its gradient."""
    direction = adam_direction(exp_avg, exp_avg_sq, max_exp_avg_sq, g, step, betas, eps, amsgrad)
    w -= lr * (direction + weight_decay * w)


@in_numpy
def _adamax(w, exp_avg, exp_inf, g, lr, step, *, betas, eps):
    """Adam that divides by the largest recent gradient."""
    exp_avg += (1 - betas[0]) * (g - exp_avg)
    np.maximum(betas[1] * exp_inf, abs(g) + eps, out=exp_inf)
    w -= lr / (1 - betas[0] ** step) * exp_avg / exp_inf


@in_numpy
def _nadam(w, exp_avg, exp_avg_sq, own_product, g, lr, step, *, betas, eps, momentum_decay):
    """Adam that looks one step ahead, with a momentum that grows."""
    second = moments(exp_avg, exp_avg_sq, g, step, betas)[1]
    now, then = (betas[0] * (1 - 0.96 ** (t * momentum_decay) / 2) for t in (step, step + 1))
    own_product[...] = now if step == 1 else own_product * now
    blend = (1 - now) / (1 - own_product) * g + then / (1 - own_product * then) * exp_avg
    w -= lr * blend / (np.sqrt(exp_avg_sq / second) + eps)


@in_numpy
def _radam(w, exp_avg, exp_avg_sq, g, lr, step, *, betas, eps):
    """Adam that is plain momentum until it has seen enough gradients to trust their variance."""
    first, second = moments(exp_avg, exp_avg_sq, g, step, betas)
    most = 2 / (1 - betas[1]) - 1
    seen, scale = most - 2 * step * (1 - second) / second, 1.0
    if seen > 5:
        trust = (seen - 4) * (seen - 2) * most / ((most - 4) * (most - 2) * seen)
        scale = math.sqrt(trust * second) / (np.sqrt(exp_avg_sq) + eps)
    w -= lr * exp_avg / first * scale


def _adadelta(w, accum, accum_update, g, lr, step, *, rho, eps):
    """Scales each gradient by the size of recent steps. See `nn.Adadelta`."""
    update.ApplyAdadelta()(w, accum, accum_update, lr, rho, eps, g)


@in_numpy
def _adagrad(w, accum, g, lr, step, *, lr_decay, eps):
    """Divides each step by the root of the sum of all squared gradients so far."""
    accum += g * g
    w -= lr / (1 + (step - 1) * lr_decay) * g / (np.sqrt(accum) + eps)


@in_numpy
def _rmsprop(w, mean_grad, mean_square, moment, g, lr, step, *, alpha, eps, momentum, centered):
    """Divides each step by the root of a running average of squared gradients."""
    mean_square += (1 - alpha) * (g * g - mean_square)
    if centered:
        mean_grad += (1 - alpha) * (g - mean_grad)
    g = g / (np.sqrt(mean_square - mean_grad**2) + eps)
    if momentum:
        g = moment[...] = momentum * moment + g
    w -= lr * g


@in_numpy
def _asgd(w, ax, own_rate, g, lr, step, *, lambd, alpha, t0):
    """SGD with a falling rate that keeps, in `ax`, the average of each weight from step `t0` on."""
    rate = np.where(own_rate > 0, own_rate, lr)
    w -= rate * (lambd * w + g)
    ax += (w - ax) / max(1, step - 1 - t0)
    own_rate[...] = lr / (1 + lambd * lr * step) ** alpha


def _rprop(w, prev, step_size, g, lr, step, *, etas, step_sizes):
    """Follows only the gradient's sign, with a step size for each weight. See `nn.Rprop`."""
    _Rprop(w, prev, step_size, g, lr, etas=tuple(etas), limits=tuple(step_sizes))


# fmt: off
_T, _STEP, BETAS = ("step_t", 0), ("state_step", 0), (0.9, 0.999)
SGD = optimizer("SGD", _sgd, None, lambda params, lr, momentum=0, dampening=0, weight_decay=0.0,
    nesterov=False, *, maximize=False: ...)
Adam = optimizer("Adam", _adam, _STEP, lambda params, lr=1e-3, betas=BETAS, eps=1e-8,
    weight_decay=0.0, amsgrad=False, *, maximize=False: ...)
AdamW = optimizer("AdamW", _adamw, _STEP, lambda params, lr=1e-3, betas=BETAS, eps=1e-8,
    weight_decay=0.01, amsgrad=False, *, maximize=False: ...)
Adamax = optimizer("Adamax", _adamax, _T, lambda params, lr=2e-3, betas=BETAS, eps=1e-8,
    weight_decay=0.0, *, maximize=False: ...)
NAdam = optimizer("NAdam", _nadam, _T, lambda params, lr=2e-3, betas=BETAS, eps=1e-8,
    weight_decay=0.0, momentum_decay=4e-3: ...)
RAdam = optimizer("RAdam", _radam, _T, lambda params, lr=1e-3, betas=BETAS, eps=1e-8,
    weight_decay=0.0: ...)
Adadelta = optimizer("Adadelta", _adadelta, None, lambda params, lr=1.0, rho=0.9, eps=1e-6,
    weight_decay=0.0, *, maximize=False: ...)
Adagrad = optimizer("Adagrad", _adagrad, _T, lambda params, lr=0.01, lr_decay=0.0,
    weight_decay=0.0, initial_accumulator_value=0.0, eps=1e-10, *, maximize=False: ...)
RMSprop = optimizer("RMSprop", _rmsprop, None, lambda params, lr=0.01, alpha=0.99, eps=1e-8,
    weight_decay=0.0, momentum=0.0, centered=False, maximize=False: ...)
ASGD = optimizer("ASGD", _asgd, _T, lambda params, lr=0.01, lambd=1e-4, alpha=0.75, t0=1e6,
    weight_decay=0.0, maximize=False: ...)
Rprop = optimizer("Rprop", _rprop, _T, lambda params, lr=0.01, etas=(0.5, 1.2),
    step_sizes=(1e-6, 50), *, maximize=False: ...)
# fmt: on
