"""The optimizers' inner steps."""

from mslab.kernels.native.elementwise import own_stretch
from mslab.kernels.native.kernel import helper, kernel
from mslab.kernels.native.vector import WIDTH, Floats, lanes, sqrt


@helper
def _momentum(weight: Floats, velocity: Floats, grads: Floats, how: tuple, indices: range) -> None:
    rate, momentum, decay, nesterov = how
    for i in indices:
        g = grads[i] + decay * weight[i] if decay else grads[i]
        v = momentum * velocity[i] + g
        velocity[i] = v
        weight[i] -= rate * (g + momentum * v if nesterov else v)


@kernel
def momentum_update(
    task: int, scratch: Floats, weight: Floats, velocity: Floats, g: Floats,
    rate: Floats, momentum: Floats, decay: Floats, nesterov: int, count: int, tasks: int,
) -> None:  # fmt: skip
    start, edge, stop = own_stretch(count, task, tasks)
    how, whole = (rate[0], momentum[0], decay[0], nesterov), range(start, edge, WIDTH)
    _momentum(lanes(weight, WIDTH), lanes(velocity, WIDTH), lanes(g, WIDTH), how, whole)
    _momentum(lanes(weight, 1), lanes(velocity, 1), lanes(g, 1), how, range(edge, stop))


@helper
def _adam(
    weight: Floats, mean: Floats, square: Floats, grads: Floats, how: tuple, indices: range
) -> None:
    rate, mean_pull, square_pull, eps, decay = how
    for i in indices:
        g = grads[i] + decay * weight[i] if decay else grads[i]
        m = mean[i] + mean_pull * (g - mean[i])
        s = square[i] + square_pull * (g * g - square[i])
        mean[i], square[i] = m, s
        weight[i] -= rate * m / (sqrt(s) + eps)


@kernel
def adam_update(
    task: int, scratch: Floats, weight: Floats, mean: Floats, square: Floats, g: Floats,
    rate: Floats, settings: Floats, count: int, tasks: int,
) -> None:  # fmt: skip
    start, edge, stop = own_stretch(count, task, tasks)
    how = (rate[0], settings[0], settings[1], settings[2], settings[3])
    whole, rest = range(start, edge, WIDTH), range(edge, stop)
    _adam(
        lanes(weight, WIDTH), lanes(mean, WIDTH), lanes(square, WIDTH), lanes(g, WIDTH), how, whole
    )
    _adam(lanes(weight, 1), lanes(mean, 1), lanes(square, 1), lanes(g, 1), how, rest)
