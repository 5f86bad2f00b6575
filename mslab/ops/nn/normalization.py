"""Normalisation: shift and scale values to mean 0 and variance 1, then by gamma and beta.

The kinds differ only in which values share a mean and a variance.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.autograd import is_recording, through
from mslab.dispatch import Op
from mslab.dtype import float16
from mslab.kernels import channels, reduction
from mslab.kernels.elementwise import Pointwise
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.arithmetic import addn
from mslab.ops.array.joining import _pad_axes
from mslab.ops.define import primitive
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.kernel_ops import per_channel
from mslab.ops.precision import in_float32, widened
from mslab.tensor import Tensor


def _update_running(
    running_mean: np.ndarray,
    running_var: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    *,
    momentum: float,
    bessel: float,
) -> tuple[()]:
    """`momentum` is the share of the old values that stays."""
    running_mean[...] = momentum * running_mean + (1 - momentum) * mean
    running_var[...] = momentum * running_var + (1 - momentum) * bessel * variance
    return ()


def _normalize_grads(
    g: Tensor, out: Tensor, x: Tensor, gamma: Tensor, _: Tensor, mean: Any, var: Any, eps: float
) -> tuple[Tensor, ...]:
    scale = (var + eps) ** -0.5
    d_gamma = kernel_ops.channel_sum(g * (x - per_channel(mean, x))) * scale
    return g * per_channel(gamma * scale, x), d_gamma, kernel_ops.channel_sum(g)


update_running_stats = Op("UpdateRunningStats", _update_running, writes=(0, 1))
batch_norm_infer = Op(
    "BatchNormInfer",
    channels.batch_norm_infer,
    joint=_normalize_grads,
    kind="normalization",
    doc="Each channel is shifted and scaled.",
)


def _check_channels(who: str, x: Tensor, setting: str, *each_channel: Any) -> None:
    if x.ndim < 2:
        expect.layout(who, x, ("batch", "channels"))
    for values in each_channel:
        if as_tensor(values, who).shape != x.shape[1:2]:
            expect.channels(who, x, int(values.size), setting)
            raise ValueError(f"{who} needs one value per channel, not shape {values.shape}.")


def _batch_norm(
    x: Tensor, params: tuple[Tensor, ...], training: bool, momentum: float, eps: float
) -> tuple[Tensor, ...]:
    """`params` is gamma, beta and the running statistics. Also gives the statistics it used."""
    _check_channels("BatchNorm", expect.floats("BatchNorm", x, wide=False), "num_features", *params)
    gamma, beta, running_mean, running_var = params
    for values in params:
        expect.like_weight("BatchNorm", gamma if x.dtype is float16 else x, values)
    if x.dtype is float16:  # squares would overflow
        wide = (widened(gamma), widened(beta), running_mean, running_var)
        output, *used = _by_channel(widened(x), wide, training, momentum, eps)
        return output.astype(float16), *[_like(each, gamma) for each in used]
    return _by_channel(x, params, training, momentum, eps)


def _by_channel(
    x: Tensor, params: tuple[Tensor, ...], training: bool, momentum: float, eps: float
) -> tuple[Tensor, ...]:
    gamma, beta, running_mean, running_var = params
    if not training or not x._data.size:
        return batch_norm_infer(x, *params, eps=eps), running_mean, running_var
    output, mean, variance = kernel_ops.batch_norm(x, gamma, beta, eps=eps)
    n = x._data.size // x.shape[1]
    bessel = n / max(n - 1, 1)  # Bessel's correction, which makes the variance unbiased
    update_running_stats(
        running_mean, running_var, mean, variance, momentum=momentum, bessel=bessel
    )
    return output, mean, variance


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel by the running statistics or, in training, by the batch's own.

    Training also moves the running statistics. Here `momentum` is the share of the new values.
    """
    params = (weight, bias, running_mean, running_var)
    return _batch_norm(input_x, params, training, 1 - momentum, eps)[0]


def _batch_norm_primitive(
    input_x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    data_format: str = "NCHW",
) -> tuple[Tensor, ...]:
    """`batch_norm` with five outputs: the result, then the mean and variance used, twice."""
    expect.channels_first("BatchNorm", data_format)
    params = (scale, bias, mean, variance)
    output, *used = _batch_norm(input_x, params, is_training, 1 - momentum, epsilon)
    return output, *used, *used


def _standardize_parts(x: Tensor, axis: tuple[int, ...], eps: float) -> tuple[Tensor, ...]:
    mean = x.mean(axis, keep_dims=True)
    centred = x - mean
    variance = (centred * centred).mean(axis, keep_dims=True)
    return centred * (variance + eps) ** -0.5, mean, variance


def _standardize_grad(gs: Any, outs: Any, x: Tensor, axis: tuple[int, ...], eps: float) -> Tensor:
    """Shifting or stretching all of x changes nothing, so those two parts of g are taken out."""
    (g, *others), (y, _, variance) = gs, outs
    if is_recording() or any(each is not None for each in others):
        return through(lambda x: _standardize_parts(x, axis, eps), gs, x)[0]
    shift, stretch = g.mean(axis, keep_dims=True), (g * y).mean(axis, keep_dims=True)
    return _standardize_slope(g, shift, y, stretch, (variance + eps).rsqrt())


_standardize = Op(
    "Standardize",
    reduction.standardize,
    _standardize_grad,
    kind="normalization",
    doc="Each group of numbers is shifted and scaled to mean 0 and variance 1.",
    decompose=_standardize_parts,
)
_standardize_slope = Op(
    "StandardizeGrad",
    Pointwise("(a - b - c * d) * e", lambda a, b, c, d, e: (a - b - c * d) * e),
    kind="other",
)


@internal
@in_float32
def standardize(x: Tensor, first_axis: int, eps: float) -> tuple[Tensor, ...]:
    """Mean 0 and variance 1 over the axes from `first_axis` on. Also gives the old two."""
    return _standardize(x, axis=tuple(range(first_axis, x.ndim)), eps=eps)


def _check_last_axes(x: Tensor, shape: tuple[int, ...], first_axis: int) -> None:
    if x.shape[first_axis:] != shape:
        raise ValueError(
            f"LayerNorm has normalized_shape={shape}, but from axis {first_axis} on, its input "
            f"{x.shape} has {x.shape[first_axis:]}. Make the two agree."
        )


def _layer_norm(
    input_x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> tuple[Tensor, ...]:
    """Normalise each sample from `begin_norm_axis` on. Gives the result, mean and variance."""
    expect.floats("LayerNorm", input_x)
    for axis in (begin_norm_axis, begin_params_axis):
        if not -input_x.ndim <= axis < input_x.ndim:
            raise ValueError(f"LayerNorm cannot begin at axis {axis} of shape {input_x.shape}.")
    for values in (gamma, beta):
        _check_last_axes(input_x, as_tensor(values, "LayerNorm").shape, begin_params_axis)
    normalized, mean, variance = standardize(input_x, begin_norm_axis % input_x.ndim, epsilon)
    return normalized * _like(gamma, normalized) + _like(beta, normalized), mean, variance


def _like(values: Tensor, x: Tensor) -> Tensor:
    return values if values.dtype is x.dtype else values.astype(x.dtype)


def layer_norm(
    input: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over its last axes, which have `normalized_shape`."""
    shape = (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
    _check_last_axes(expect.floats("layer_norm", input), shape, -len(shape))
    output = standardize(input, input.ndim - len(shape), eps)[0]
    output = output if weight is None else output * _like(weight, output)
    return output if bias is None else output + _like(bias, output)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample's channels, in `num_groups` groups of neighbours."""
    params = [values for values in (weight, bias) if values is not None]
    _check_channels("GroupNorm", expect.floats("GroupNorm", input), "num_channels", *params)
    if input.shape[1] % checks.plain_int("GroupNorm.num_groups", num_groups):
        raise ValueError(f"{input.shape[1]} channels cannot form {num_groups} equal groups.")
    groups = input.reshape((len(input), num_groups, math.prod(input.shape[1:]) // num_groups))
    output = standardize(groups, 2, eps)[0].reshape(input.shape)
    output = output if weight is None else output * per_channel(_like(weight, input), input)
    return output if bias is None else kernel_ops.bias_add(output, _like(bias, input))


@in_float32
def _l2_normalize(x: Tensor, *, axis: Any = 0, epsilon: float = 1e-4) -> Tensor:
    """Divide by the length along `axis`. A squared length below `epsilon` counts as `epsilon`."""
    squares = (expect.floats("L2Normalize", x) * x).sum(axis, keepdims=True)
    return x * (kernel_ops.relu(squares - epsilon) + epsilon) ** -0.5


@in_float32
def lrn(
    x: Tensor,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """Local response normalization: `x / (bias + alpha * sum(nearby channels ** 2)) ** beta`."""
    checks.one_of("norm_region", norm_region, ["ACROSS_CHANNELS"])
    expect.layout("LRN", expect.floats("LRN", x), expect.IMAGES)
    widths = [(0, 0), (depth_radius, depth_radius), (0, 0), (0, 0)]
    squares = _pad_axes(x.square(), widths, "constant", 0)
    nearby = addn([squares[:, i : i + x.shape[1]] for i in range(2 * depth_radius + 1)])
    return x / (bias + alpha * nearby) ** beta


BatchNorm = primitive(_batch_norm_primitive, "BatchNorm")
LayerNorm = primitive(_layer_norm, "LayerNorm")
L2Normalize = primitive(_l2_normalize, "L2Normalize")
LRN = primitive(
    lrn, "LRN", depth_radius=5, bias=1.0, alpha=1.0, beta=0.5, norm_region="ACROSS_CHANNELS"
)
