"""`mint.optim`. Beside `experimental.optim`, it has other names in checkpoints."""

from mslab.compat.experimental import optim
from mslab.compat.experimental.optim import adam_direction, in_numpy
from mslab.compat.experimental.optimizer import optimizer

__all__ = ["SGD", "Adam", "AdamW", "FusedAdamW"]

# mypy: disable-error-code="no-untyped-def"


@in_numpy
def _mint_sgd(w, momentum_buf, g, lr, step, *, momentum, dampening, nesterov):
    """Stochastic gradient descent. See `nn.SGD`."""
    if momentum:
        momentum_buf[...] = g if step == 1 else momentum * momentum_buf + (1 - dampening) * g
        g = g + momentum * momentum_buf if nesterov else momentum_buf
    w -= lr * g


@in_numpy
def _mint_adam(w, exp_avg, exp_avg_sq, own_top, g, lr, step, *, betas, eps, amsgrad):
    """Gives each weight a step size of its own. Unlike in `nn.Adam`, `eps` is added last."""
    w -= lr * adam_direction(exp_avg, exp_avg_sq, own_top, g, step, betas, eps, amsgrad)


def _mint_adamw(w, exp_avg, exp_avg_sq, own_top, g, lr, step, *, betas, eps, amsgrad, weight_decay):
    """Adam in which weight decay shrinks the weight itself, not by way of its gradient."""
    how = {"betas": betas, "eps": eps, "amsgrad": amsgrad, "weight_decay": weight_decay}
    optim._adamw(w, exp_avg, exp_avg_sq, own_top, g, lr, step, **how)


SGD = optimizer("SGD", _mint_sgd, ("step_t", 0), optim.SGD)
Adam = optimizer("Adam", _mint_adam, ("state_step", [0]), optim.Adam)
AdamW = FusedAdamW = optimizer("AdamW", _mint_adamw, ("state_step", [-1]), optim.AdamW)
