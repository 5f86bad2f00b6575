"""Biases and batch normalisation. Each channel is one run of `length` numbers."""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import WIDTH, Floats, filled, lanes, sqrt, total

_LONG = 4 * WIDTH  # four sums at once, as each addition must wait for the one before
_RUN = 4096  # summed apart, so that a long sum keeps its small digits


@helper
def _sum(x: Floats, length: int) -> float:
    edge, result = length - length % _LONG, 0.0
    for start in range(0, edge, _RUN):
        sums = filled(_LONG, 0)
        for i in range(start, min(start + _RUN, edge), _LONG):
            sums += lanes(x, _LONG)[i]
        result += total(sums)
    for i in range(edge, length):
        result += x[i]
    return result


@helper
def _sum_of_products(a: Floats, a_shift: float, b: Floats, b_shift: float, length: int) -> float:
    edge, result = length - length % _LONG, 0.0
    for start in range(0, edge, _RUN):
        sums = filled(_LONG, 0)
        for i in range(start, min(start + _RUN, edge), _LONG):
            sums += (lanes(a, _LONG)[i] - a_shift) * (lanes(b, _LONG)[i] - b_shift)
        result += total(sums)
    for i in range(edge, length):
        result += (a[i] - a_shift) * (b[i] - b_shift)
    return result


@helper
def _rescale(
    x: Floats, out: Floats, length: int, centre: float, scale: float, shift: float
) -> None:
    edge = length - length % WIDTH
    for i in range(0, edge, WIDTH):
        lanes(out, WIDTH)[i] = (lanes(x, WIDTH)[i] - centre) * scale + shift
    for i in range(edge, length):
        out[i] = (x[i] - centre) * scale + shift


@helper
def _spread(variance: float, eps: float) -> float:
    return total(sqrt(filled(1, variance + eps)))


@kernel
def bias_add(
    task: int, scratch: Floats, x: Floats, bias: Floats, out: Floats,
    channels: int, length: int, tasks: int,
) -> None:  # fmt: skip
    first, last = share(channels, task, tasks)
    for c in range(first, last):
        _rescale(x + c * length, out + c * length, length, 0.0, 1.0, bias[c])


@kernel
def channel_sum(
    task: int, scratch: Floats, x: Floats, out: Floats, divisor: int,
    channels: int, length: int, tasks: int,
) -> None:  # fmt: skip
    first, last = share(channels, task, tasks)
    for c in range(first, last):
        out[c] = _sum(x + c * length, length) / divisor


@kernel
def batch_norm(
    task: int, scratch: Floats, x: Floats, gamma: Floats, beta: Floats, eps: Floats,
    out: Floats, mean: Floats, variance: Floats, channels: int, length: int, tasks: int,
) -> None:  # fmt: skip
    first, last = share(channels, task, tasks)
    for c in range(first, last):
        run = x + c * length
        mean[c] = _sum(run, length) / length
        variance[c] = _sum_of_products(run, mean[c], run, mean[c], length) / length
        scale = gamma[c] / _spread(variance[c], eps[0])
        _rescale(run, out + c * length, length, mean[c], scale, beta[c])


@kernel
def batch_norm_grad(
    task: int, scratch: Floats, g: Floats, x: Floats, gamma: Floats, mean: Floats, variance: Floats,
    eps: Floats, out: Floats, d_gamma: Floats, d_beta: Floats,
    channels: int, length: int, tasks: int,
) -> None:  # fmt: skip
    first, last = share(channels, task, tasks)
    edge = length - length % WIDTH
    for c in range(first, last):
        dy, run, dx = g + c * length, x + c * length, out + c * length
        spread, centre = _spread(variance[c], eps[0]), mean[c]
        d_beta[c] = _sum(dy, length)
        d_gamma[c] = _sum_of_products(dy, 0.0, run, centre, length) / spread
        scale, shift, tilt = gamma[c] / spread, d_beta[c] / length, d_gamma[c] / length / spread
        for i in range(0, edge, WIDTH):
            away = lanes(run, WIDTH)[i] - centre
            lanes(dx, WIDTH)[i] = (lanes(dy, WIDTH)[i] - shift - away * tilt) * scale
        for i in range(edge, length):
            dx[i] = (dy[i] - shift - (run[i] - centre) * tilt) * scale
