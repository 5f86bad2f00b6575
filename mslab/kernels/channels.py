"""Work done channel by channel (along axis 1): biases and batch normalisation."""

from typing import Any

import numpy as np

from mslab.kernels.block import Block, batch_last
from mslab.kernels.expression import compute
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.sums import average, total
from mslab.kernels.twins import require_floats, twin


def _per_channel(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    return values.reshape(-1, *[1] * (x.ndim - 2))


def _other_axes(x: np.ndarray) -> tuple[int, ...]:
    return (0, *range(2, x.ndim))


@twin
def bias_add(x: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return x + _per_channel(bias, x)


def finish(x: np.ndarray, bias: np.ndarray | None, relu: bool) -> np.ndarray:
    """What a fused kernel does last."""
    x = x if bias is None else x + _per_channel(bias, x)
    return np.where(x > 0, x, 0) if relu else x


@twin
def channel_sum(x: np.ndarray, *, divisor: int = 1) -> np.ndarray:
    sums = total(x, _other_axes(x))
    return sums if divisor == 1 else sums / divisor


@twin
def batch_norm(
    x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, *, eps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Normalise by the batch's own statistics. Also gives that mean and (biased) variance."""
    mean = average(x, _other_axes(x))
    centred = x - _per_channel(mean, x)
    variance = average(centred * centred, _other_axes(x))
    scale = gamma / np.sqrt(variance + eps)
    return centred * _per_channel(scale, x) + _per_channel(beta, x), mean, variance


@twin
def batch_norm_infer(x: np.ndarray, *numbers: np.ndarray, eps: float) -> np.ndarray:
    """Normalise by a mean and variance that are given."""
    gamma, beta, mean, variance = (_per_channel(each, x) for each in numbers)
    return ((x - mean) * (gamma / np.sqrt(variance + eps)) + beta).astype(x.dtype, copy=False)


@twin
def batch_norm_grad(
    g: np.ndarray,
    x: np.ndarray,
    gamma: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    *,
    eps: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of x, gamma and beta."""
    spread = _per_channel(np.sqrt(variance + eps), x)
    normal = (x - _per_channel(mean, x)) / spread
    d_gamma, d_beta = total(g * normal, _other_axes(x)), total(g, _other_axes(x))
    shared = (_per_channel(d_beta, x) + normal * _per_channel(d_gamma, x)) / (x.size / x.shape[1])
    return (g - shared) * _per_channel(gamma, x) / spread, d_gamma, d_beta


# The same in native code


def _add_job(program: Program, kernel: str, inputs: dict[str, Block], **more: Any) -> None:
    """The inputs called x and g hold every sample. The others hold a number for each channel."""
    require_floats(*inputs.values())
    x = inputs["x"]
    for name, block in inputs.items():
        require(block.shape == (x.shape if name in ("x", "g") else x.shape[1:2]))
    channels, arranged = x.shape[1], {name: program.batch_last(b) for name, b in inputs.items()}
    tasks = task_count(vectors(x.size) * 4 * len(inputs) + 20 * channels, channels)
    sizes = {"channels": channels, "length": x.size // channels, "tasks": tasks}
    program.add(kernel, tasks, **arranged, **sizes, **more)


def _results(x: Block) -> tuple[Block, Block, Block]:
    """One like x, and two with a number for each channel."""
    require(x.ndim >= 2)
    return Block.new(x.shape, batch_last(x.ndim)), Block.new(x.shape[1:2]), Block.new(x.shape[1:2])


@bias_add.planned_by
def _bias_add(program: Program, x: Block, bias: Block) -> Block:
    out = _results(x)[0]
    _add_job(program, "bias_add", {"x": x, "bias": bias}, out=out)
    return out


@channel_sum.planned_by
def _channel_sum(program: Program, x: Block, *, divisor: int = 1) -> Block:
    out = _results(x)[1]
    _add_job(program, "channel_sum", {"x": x}, out=out, divisor=divisor)
    return out


@batch_norm.planned_by
def _batch_norm(program: Program, x: Block, gamma: Block, beta: Block, *, eps: float) -> tuple:
    out, mean, variance = _results(x)
    inputs = {"x": x, "gamma": gamma, "beta": beta}
    _add_job(program, "batch_norm", inputs, eps=float(eps), out=out, mean=mean, variance=variance)
    return out, mean, variance


@batch_norm_infer.planned_by
def _batch_norm_infer(program: Program, x: Block, *numbers: Block, eps: float) -> Block:
    require_floats(x, *numbers)
    require(all(each.shape == x.shape[1:2] for each in numbers))
    gamma, beta, mean, variance = (each[(..., *[None] * (x.ndim - 2))] for each in numbers)
    scale = compute(program, "a / sqrt(b + eps)", gamma, variance, eps=eps)
    return compute(program, "(a - b) * c + d", x, mean, scale, beta)


@batch_norm_grad.planned_by
def _batch_norm_grad(program: Program, *blocks: Block, eps: float) -> tuple:
    inputs = dict(zip(("g", "x", "gamma", "mean", "variance"), blocks, strict=True))
    out, d_gamma, d_beta = _results(inputs["x"])
    _add_job(
        program, "batch_norm_grad", inputs, eps=float(eps), out=out, d_gamma=d_gamma, d_beta=d_beta
    )
    return out, d_gamma, d_beta
