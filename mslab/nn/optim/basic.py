"""The three optimizers that most programs use: Momentum, SGD and Adam."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dispatch import Op
from mslab.dtype import float32
from mslab.nn.optim.optimizer import (
    Gradients,
    Optimizer,
    count_step,
    each_rate,
    new_state,
    prepared,
    prepared_for_kernel,
)
from mslab.ops.nn import kernel_ops, update
from mslab.parameter import Parameter
from mslab.tensor import Tensor


class Momentum(Optimizer):
    """Gradient descent that gathers speed: `v = momentum * v + g`, then `w -= learning_rate * v`.

    With `use_nesterov` it looks one step ahead. See `Optimizer` for the other arguments.

    Call it with a tuple that has one gradient for each parameter, in the shape of that parameter.

    >>> w = Parameter(Tensor([1.0]), name="w")
    >>> optimizer = nn.Momentum([w], learning_rate=0.25, momentum=0.5)
    >>> for _ in range(2):  # v is 1, and then 1.5
    ...     _ = optimizer((Tensor([1.0]),))
    >>> print(w.value())
    [0.375]
    """

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any,
        momentum: float,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        checks.plain_float("momentum", momentum, "[0, inf)")
        self.use_nesterov = checks.flag("use_nesterov", use_nesterov)
        self.momentum = Parameter(Tensor(momentum, float32), name="momentum")
        self.moments = new_state(self, "moments")
        # For subclasses written for MindSpore, which apply the rule themselves.
        self.params, self.opt = self.parameters, update.ApplyMomentum(use_nesterov)

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, decays = prepared_for_kernel(self, gradients)
        rates, momentum, nesterov = each_rate(self), self.momentum, self.use_nesterov
        count_step(self.global_step)
        each = zip(self.parameters, self.moments, gradients, rates, decays, strict=True)
        for weight, v, g, rate, decay in each:
            kernel_ops.momentum_update(weight, v, g, rate, momentum, decay=decay, nesterov=nesterov)
        return (True,) * len(gradients)


def _begin_sgd_step(step: np.ndarray, momentum: np.ndarray, *fresh: np.ndarray) -> tuple[()]:
    """Count the step. MindSpore's checkpoints mark with ones a velocity that is not yet in use."""
    for marks in fresh if momentum.item() else ():
        if marks.size and marks.item(0):
            marks.fill(0)
    step[0] += 1
    return ()


@functools.cache
def _sgd_step_counter(parameters: int) -> Op:
    return Op("BeginSGDStep", _begin_sgd_step, writes=(0, *range(2, 2 + parameters)))


class SGD(Optimizer):
    """Stochastic gradient descent: `w -= learning_rate * g`.

    With `momentum` it follows `v = momentum * v + (1 - dampening) * g` in place of `g`, and with
    `nesterov` it looks one step ahead. See `Optimizer` for the other arguments.

    Call it with a tuple that has one gradient for each parameter, in the shape of that parameter.

    >>> w = Parameter(Tensor([1.0]), name="w")
    >>> optimizer = nn.SGD([w], learning_rate=0.25)
    >>> _ = optimizer((Tensor([2.0]),))
    >>> print(w.value())
    [0.5]
    """

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        momentum = checks.plain_number("momentum", momentum, "[0, inf)")
        self.dampening = checks.plain_number("dampening", dampening, "[0, inf)")
        self.nesterov = checks.flag("nesterov", nesterov)
        if nesterov and (dampening or not momentum):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening.")
        if self.dynamic_weight_decay:
            raise TypeError("SGD's weight_decay must be a number. For a schedule, use Momentum.")
        self.momentum = Parameter(Tensor(momentum, float32), name="momentum")
        self.accum, self.stat = new_state(self, "accum"), new_state(self, "stat", 1.0)

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        if self.dampening:
            return self.__dampened(gradients)
        gradients, decays = prepared_for_kernel(self, gradients)
        rates, momentum, nesterov = each_rate(self), self.momentum, self.nesterov
        _sgd_step_counter(len(gradients))(self.global_step, momentum, *self.stat)
        each = zip(self.parameters, self.accum, gradients, rates, decays, strict=True)
        for weight, v, g, rate, decay in each:
            kernel_ops.momentum_update(weight, v, g, rate, momentum, decay=decay, nesterov=nesterov)
        return (True,) * len(gradients)

    def __dampened(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, rates = prepared(self, gradients), each_rate(self)
        count_step(self.global_step)
        rule = update.SGD(self.dampening)
        each = zip(self.parameters, gradients, rates, self.accum, self.stat, strict=True)
        for weight, g, rate, v, fresh in each:
            rule(weight, g, rate, v, self.momentum, fresh)
        return (True,) * len(gradients)


def _bias_corrected_rates(
    step: np.ndarray, power1: np.ndarray, power2: np.ndarray, *rates: np.ndarray, betas: tuple
) -> tuple[np.ndarray, ...]:
    """Count the step. Both moments start at 0, and the bias correction makes up for that."""
    step[0] += 1
    power1[...], power2[...] = power1.item() * betas[0], power2.item() * betas[1]
    correction = math.sqrt(1 - power2.item()) / (1 - power1.item())
    return tuple([np.array(rate.item() * correction, np.float32) for rate in rates])


_begin_adam_step = Op("AdamRate", _bias_corrected_rates, writes=(0, 1, 2))


@internal
def check_betas(beta1: float, beta2: float, eps: float) -> tuple[float, float, float]:
    """The settings of Adam and its relatives, rounded to float32 as MindSpore keeps them."""
    checks.plain_floats("(0, 1)", beta1=beta1, beta2=beta2)
    checks.plain_float("eps", eps, "(0, inf)")
    return float(np.float32(beta1)), float(np.float32(beta2)), eps


class Adam(Optimizer):
    """Gives each weight a step size of its own: `w -= learning_rate * m / (sqrt(v) + eps)`.

    The moments `m` and `v` are bias-corrected moving averages of the gradient and of its square,
    which decay by `beta1` and `beta2`. `use_amsgrad` divides by the largest `v` so far, and
    `use_nesterov` looks one step ahead. See `Optimizer` for the other arguments.

    Call it with a tuple that has one gradient for each parameter, in the shape of that parameter.

    >>> w = Parameter(Tensor([1.0]), name="w")
    >>> optimizer = nn.Adam([w], learning_rate=0.1)
    >>> _ = optimizer((Tensor([500.0]),))  # the step is the rate, however large the gradient
    >>> print(w.value().round(decimals=3))
    [0.9]
    """

    _mslab_first_power: Any = 1.0

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
        **kwargs: bool,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        for word in kwargs.keys() - {"use_lazy", "use_offload"}:  # for sparse gradients and NPUs
            raise KeyError(f"Adam has no argument {word}. See help(nn.Adam).")
        self.beta1, self.beta2, self.eps = check_betas(beta1, beta2, eps)
        for name, value in {"use_locking": use_locking, **kwargs}.items():
            checks.flag(name, value)
        self.use_nesterov = checks.flag("use_nesterov", use_nesterov)
        self.use_amsgrad = checks.flag("use_amsgrad", use_amsgrad)
        self.beta1_power = Parameter(Tensor(self._mslab_first_power, float32), name="beta1_power")
        self.beta2_power = Parameter(Tensor(self._mslab_first_power, float32), name="beta2_power")
        self.moment1, self.moment2 = new_state(self, "moment1"), new_state(self, "moment2")
        if use_amsgrad:
            self.vhat = new_state(self, "vhat")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, decays = prepared_for_kernel(self, gradients)
        beta1, beta2, eps = self.beta1, self.beta2, self.eps
        state = self.global_step, self.beta1_power, self.beta2_power
        if self.is_group_lr:
            rates = _begin_adam_step(*state, *self.get_lr(), betas=(beta1, beta2))
        else:
            rates = _begin_adam_step(*state, self.get_lr(), betas=(beta1, beta2)) * len(gradients)
        apply: Any = kernel_ops.adam_update
        moments = [self.moment1, self.moment2]
        if self.use_amsgrad or self.use_nesterov:
            apply = functools.partial(update.adam_variant, nesterov=self.use_nesterov)
            moments.append(self.vhat if self.use_amsgrad else self.moment2)
        for *inputs, decay in zip(self.parameters, *moments, gradients, rates, decays, strict=True):
            apply(*inputs, beta1=beta1, beta2=beta2, eps=eps, decay=decay)
        return (True,) * len(gradients)


class LazyAdam(Adam):
    """Adam that skips the rows missing from a sparse gradient. On dense ones, it is Adam."""

    _mslab_first_power = (1.0,)  # the shape in MindSpore's checkpoints
