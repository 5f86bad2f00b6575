"""More optimizers. Most adapt the step to each weight's past gradients, each in its own way."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dtype import float32
from mslab.nn.optim.basic import check_betas
from mslab.nn.optim.optimizer import (
    Gradients,
    Optimizer,
    checked,
    count_step,
    each_decay,
    each_rate,
    new_state,
    prepared,
)
from mslab.ops import assign
from mslab.ops.nn import update
from mslab.parameter import Parameter, ParameterTuple
from mslab.tensor import Tensor


class _ByRule(Optimizer):
    """An optimizer that only has to say how parameter number `i` moves."""

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, rates = prepared(self, gradients), each_rate(self)
        self._mslab_begin_step()
        for i, each in enumerate(zip(self.parameters, gradients, rates, strict=True)):
            self._mslab_update(i, *each)
        return (True,) * len(gradients)

    def _mslab_begin_step(self) -> None:
        count_step(self.global_step)

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        raise NotImplementedError


class Adagrad(_ByRule):
    """Divides each step by the root of the sum of all squared gradients so far.

    That sum starts at `accum`, and stays there if `update_slots` is False.
    """

    def __init__(
        self,
        params: Iterable,
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.accum = new_state(self, "accum", checks.plain_float("accum", accum, "[0, inf)"))
        self.opt = update.ApplyAdagrad(checks.flag("update_slots", update_slots))

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        self.opt(weight, self.accum[i], rate, g)


class ProximalAdagrad(_ByRule):
    """Adagrad with the penalties `l1` and `l2`. The first sets small weights to exactly 0."""

    def __init__(
        self,
        params: Iterable,
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        checks.plain_floats("[0, inf)", accum=accum, l1=l1, l2=l2)
        self.accum, self.l1, self.l2 = new_state(self, "accum", accum), l1, l2
        self.opt = update.ApplyProximalAdagrad(use_locking)

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        self.opt(weight, self.accum[i], rate, self.l1, self.l2, g)


class Adadelta(_ByRule):
    """Scales each gradient by the size of recent steps over that of recent gradients.

    Both running averages keep the share `rho` of their old values.
    """

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho = checks.plain_float("rho", rho, "[0, 1]")
        self.epsilon = checks.plain_float("epsilon", epsilon, "[0, inf)")
        self.accum, self.accum_update = new_state(self, "accum"), new_state(self, "accum_update")
        self.opt = update.ApplyAdadelta()

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        self.opt(weight, self.accum[i], self.accum_update[i], rate, self.rho, self.epsilon, g)


class RMSProp(_ByRule):
    """Divides each step by the root of a running average of squared gradients.

    The average starts at 1 and keeps the share `decay` of its old value. With `centered`, the
    gradient's variance takes its place.
    """

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        checks.plain_floats("[0, inf)", decay=decay, momentum=momentum)
        self.decay, self.momentum = decay, momentum
        self.epsilon = checks.plain_float("epsilon", epsilon, "(0, inf)")
        self.centered = checks.flag("centered", centered)
        if centered:
            self.mg = new_state(self, "mean_grad")
        self.ms, self.moment = new_state(self, "mean_square", 1.0), new_state(self, "moment")
        self.opt = (update.ApplyCenteredRMSProp if centered else update.ApplyRMSProp)(use_locking)

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        settings = self.decay, self.momentum, self.epsilon
        if self.centered:
            self.opt(weight, self.mg[i], self.ms[i], self.moment[i], g, rate, *settings)
        else:
            self.opt(weight, self.ms[i], self.moment[i], rate, g, *settings)


class AdaMax(_ByRule):
    """Adam that divides by the largest recent gradient, not by a root mean square."""

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = check_betas(beta1, beta2, eps)
        self.beta1_power = Parameter(Tensor([1.0], float32), name="beta1_power")
        self.moment1, self.moment2 = new_state(self, "moment1"), new_state(self, "moment2")
        self.opt = update.ApplyAdaMax()

    def _mslab_begin_step(self) -> None:
        super()._mslab_begin_step()
        assign(self.beta1_power, self.beta1_power * self.beta1)

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        state = self.moment1[i], self.moment2[i], self.beta1_power
        self.opt(weight, *state, rate, self.beta1, self.beta2, self.eps, g)


class _DecoupledDecay(Optimizer):
    """Relatives of Adam in which weight decay shrinks the weight itself, not via its gradient."""

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients = self.gradients_centralization(checked(self, gradients))
        each = zip(each_rate(self), each_decay(self), self.decay_flags, strict=True)
        count_step(self.global_step)
        for i, (rate, decay, flag) in enumerate(each):
            state = self.parameters[i], self.moments1[i], self.moments2[i]
            settings = rate, self.beta1, self.beta2, self.eps, decay if flag else 0.0
            self._mslab_update(*state, *settings, gradients[i])
        return (True,) * len(gradients)


class AdamWeightDecay(_DecoupledDecay):
    """`w -= learning_rate * (m / (sqrt(v) + eps) + weight_decay * w)`, with Adam's `m` and `v`.

    Unlike Adam, it has no bias correction, so its first steps are larger.

    >>> w = Parameter(Tensor([1.0]), name="w")
    >>> optimizer = nn.AdamWeightDecay([w], learning_rate=0.1, weight_decay=0.5)
    >>> _ = optimizer((Tensor([10.0]),))  # m is 1 and v is 0.1, so 1 - 0.1 * (3.16 + 0.5)
    >>> print(w.value().round(decimals=3))
    [0.634]
    """

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = check_betas(beta1, beta2, eps)
        self.moments1, self.moments2 = new_state(self, "adam_m"), new_state(self, "adam_v")
        self._mslab_update = update.AdamWeightDecay()


@update.in_place("w", "m", "v")
def _Lamb(w: Any, m: Any, v: Any, *others: Any) -> None:
    rate, beta1, beta2, eps, decay, g, step = others
    m += (1 - beta1) * (g - m)
    v += (1 - beta2) * (g * g - v)
    t = step.item()
    direction = m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + eps) + decay * w
    size, length = (float(np.linalg.norm(x.astype(np.float64))) for x in (w, direction))
    w -= rate * (size / length if size and length else 1) * direction


class Lamb(_DecoupledDecay):
    """Adam's direction, but each parameter moves by the share `learning_rate` of its own norm."""

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = check_betas(beta1, beta2, eps)
        self.moments1, self.moments2 = new_state(self, "lamb_m"), new_state(self, "lamb_v")

    def _mslab_update(self, *inputs: Any) -> None:
        _Lamb(*inputs, self.global_step)


class FTRL(_ByRule):
    """Follow the regularised leader: an Adagrad whose penalty `l1` sets many weights to exactly 0.

    Steps shrink with the sum of squared gradients, from `initial_accum`, to the power `lr_power`.
    """

    def __init__(
        self,
        params: Iterable,
        initial_accum: float = 0.1,
        learning_rate: float = 0.001,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        if self.dynamic_lr or self.is_group_lr:
            raise ValueError("FTRL takes one fixed learning rate: no list, schedule or group lr.")
        checks.plain_float("learning_rate", learning_rate, "(0, inf)")
        checks.plain_floats("[0, inf)", initial_accum=initial_accum, l1=l1, l2=l2)
        self.l1, self.l2 = l1, l2
        self.lr_power = checks.plain_float("lr_power", lr_power, "(-inf, 0]")
        self.moments = new_state(self, "moments", initial_accum)
        self.linear = new_state(self, "linear")
        self.opt = update.ApplyFtrl(use_locking)

    @staticmethod
    def _mslab_skips_decay(name: str) -> bool:
        return False

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        self.opt(weight, self.moments[i], self.linear[i], g, rate, self.l1, self.l2, self.lr_power)


@update.in_place("w", "average", "mu", "eta")
def _ASGD(w: Any, average: Any, mu: Any, eta: Any, *others: Any, settings: tuple) -> None:
    (g, rate, step), (lambd, alpha, t0) = others, settings
    t = step.item()
    if t == 1:
        eta[...] = rate
    w[...] = w * (1 - lambd * eta) - eta * g
    average[...] = w if mu == 1 else average + mu * (w - average)
    eta[...], mu[...] = rate / (1 + lambd * rate * t) ** alpha, 1 / max(1, t - t0)


class ASGD(_ByRule):
    """SGD that keeps, in `ax`, the average of each weight from step `t0` on.

    The rate falls like `1 / (1 + lambd * learning_rate * step) ** alpha`.
    """

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 0.1,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        checks.plain_floats(lambd=lambd, alpha=alpha, t0=t0)
        self.lambd, self.alpha, self.t0 = lambd, alpha, t0
        self.mu = ParameterTuple(Parameter(Tensor(1.0), f"mu_{w.name}") for w in self.parameters)
        self.eta = ParameterTuple(Parameter(Tensor(0.0), f"eta_{w.name}") for w in self.parameters)
        self.ax = new_state(self, "ax_")

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        state, settings = (self.ax[i], self.mu[i], self.eta[i]), (self.lambd, self.alpha, self.t0)
        _ASGD(weight, *state, g, rate, self.global_step, settings=settings)


@update.in_place("w", "last", "size")
def _Rprop(w: Any, last: Any, size: Any, g: Any, rate: Any, *, etas: tuple, limits: tuple) -> None:
    agreement = g * last
    factor = np.select([agreement < 0, agreement > 0], etas, 1)
    size[...] = np.clip((size if size.any() else rate) * factor, *limits)
    last[...] = np.where(agreement < 0, 0, g)  # after overshooting, wait for one step
    w -= np.sign(last) * size


class Rprop(_ByRule):
    """Follows only the gradient's sign, with a step size for each weight.

    A size starts at `learning_rate`. It is multiplied by `etas[0]` when the sign flips and by
    `etas[1]` when it holds, within the limits `step_sizes`.
    """

    def __init__(
        self,
        params: Iterable,
        learning_rate: Any = 0.1,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        for name, pair in {"etas": etas, "step_sizes": step_sizes}.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                error = ValueError if isinstance(pair, tuple) else TypeError
                raise error(f"{name} must be a tuple of two floats, but got {pair!r}.")
        checks.plain_float("etas[0]", etas[0], "(0, 1)")
        checks.plain_float("etas[1]", etas[1], "(1, inf)")
        checks.plain_float("step_sizes[0]", step_sizes[0])
        checks.plain_float("step_sizes[1]", step_sizes[1], f"[{step_sizes[0]}, inf]")
        self.etas, self.step_sizes = etas, step_sizes
        self.prev, self.step_size = new_state(self, "prev"), new_state(self, "step_size")

    def _mslab_update(self, i: int, weight: Parameter, g: Tensor, rate: Tensor) -> None:
        state = self.prev[i], self.step_size[i]
        _Rprop(weight, *state, g, rate, etas=self.etas, limits=self.step_sizes)
