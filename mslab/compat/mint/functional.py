"""`mint.nn.functional`. Beside `ops`, padding is a number, and a pooling's stride its kernel."""

import math
from collections.abc import Callable
from typing import Any

from mslab import ops
from mslab._base import checks
from mslab.compat import rare
from mslab.compat.mint.table import cast, each, floats, publish
from mslab.dtype import float32
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.nn.convolution import convolve_transposed
from mslab.ops.nn.reducing import reduce_loss
from mslab.ops.nn.resizing import _resize
from mslab.ops.nn.sliding import as_row, from_row, one_row, sliding
from mslab.tensor import Tensor

_AS_IN_OPS = """adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool2d cosine_embedding_loss
    cross_entropy embedding gelu group_norm hardshrink hardsigmoid hardswish l1_loss layer_norm
    mse_loss pixel_shuffle prelu relu soft_margin_loss softplus softshrink"""


def _batched(axes: int, function: Callable[..., Any], x: Tensor, *settings: Any) -> Any:
    """Call a function of batches, on one or on a single sample with so many spatial `axes`."""
    if as_tensor(x, function.__name__).ndim != axes + 1:
        return function(x, *settings)
    result = function(x.unsqueeze(0), *settings)
    return tuple(part[0] for part in result) if isinstance(result, tuple) else result[0]


def _into(x: Tensor, inplace: bool, result: Tensor) -> Tensor:
    return x.copy_(result) if inplace else result


def _convolution(axes: int) -> Any:
    def adapter(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        if padding == "same" and set(checks.plain_ints("stride", stride, axes)) != {1}:
            raise ValueError(f"padding='same' needs a stride of 1, but got {stride}.")
        how = (padding, 0) if isinstance(padding, str) else ("pad", padding)
        function = getattr(ops, f"conv{axes}d")
        return _batched(axes, function, input, weight, bias, stride, *how, dilation, groups)

    return adapter


def _conv_transpose2d(
    x: Tensor, weight: Tensor, bias: Any, how: Any, output_padding: Any, groups: int
) -> Tensor:
    extra = checks.plain_ints("output_padding", output_padding, low=0)
    window = how.window
    each_axis = x.shape[2:], window.stride, how.dilated_size, window.padding[::2], extra
    size = [(n - 1) * s + k - 2 * p + e for n, s, k, p, e in zip(*each_axis, strict=False)]
    output = convolve_transposed(x, weight, how, groups, tuple(size))
    return output if bias is None else ops.bias_add(output, bias)


def _average(axes: int) -> Any:
    function = getattr(ops, f"avg_pool{axes}d")
    return lambda input, kernel_size, stride=None, padding=0, ceil_mode=False, \
        count_include_pad=True, divisor_override=None: _batched(
            axes, function, input, kernel_size, stride or kernel_size, padding, ceil_mode,
            count_include_pad, divisor_override or 0)  # fmt: skip


def _adaptive_max_pool1d(x: Tensor, output_size: Any, return_indices: bool) -> Any:
    who = "adaptive_max_pool1d"
    both = ops.adaptive_max_pool2d(as_row(who, x), one_row(who, "output_size", output_size), True)
    return tuple(map(from_row, both)) if return_indices else from_row(both[0])


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`ops.batch_norm`, where the weights may be None, and in training the statistics too."""
    if not training and (running_mean is None or running_var is None):
        raise ValueError("Outside training, batch_norm needs running_mean and running_var.")
    given = zip((running_mean, running_var, weight, bias), (0, 1, 1, 0), strict=True)
    mean, var, weight, bias = (
        ops.full(input.shape[1:2], n, dtype=float32) if x is None else x for x, n in given
    )
    return ops.batch_norm(input, mean, var, weight, bias, training, momentum, eps)


def _to_size(x: Tensor, size: Any, scale_factor: Any, mode: str, corners: bool | None) -> Tensor:
    if mode != "bicubic" or size is None or scale_factor is not None:
        return ops.interpolate(x, size, scale_factor, mode, corners)
    # Here `ops` has another curve than PyTorch.
    expect.layout("interpolate", expect.floats("interpolate", x), expect.IMAGES)
    size = checks.plain_ints("interpolate.size", size)
    return _resize(x, size, "cubic", bool(corners), not corners)


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize to `size`, or by `scale_factor`. See `ops.interpolate`."""
    if scale_factor is None or size is not None:
        return _to_size(input, size, scale_factor, mode, align_corners)
    old = input.shape[2:]
    factors = scale_factor if isinstance(scale_factor, tuple | list) else [scale_factor] * len(old)
    new = [n * factor for n, factor in zip(old, factors, strict=True)]
    whole = [math.floor(n) for n in new]
    if whole == new or recompute_scale_factor or align_corners or mode == "area":
        return _to_size(input, whole, None, mode, align_corners)
    if input.ndim != 4 or mode not in ("nearest", "bilinear"):
        raise NotImplementedError(
            f"scale_factor={scale_factor} gives no whole size from {old}. With mode={mode!r}, "
            "mslab then needs recompute_scale_factor=True, or a size."
        )
    # The pixels lie as in an image of the fractional size, whose last part is cut off.
    size = new[0], new[1]
    output = _resize(expect.floats("interpolate", input), size, mode, False, mode == "bilinear")
    return output[..., : whole[0], : whole[1]]


def _kl_div(
    input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """`target * (log(target) - input)`. With `log_target`, the target is a logarithm too."""
    if log_target:
        losses = target.exp() * (target - input)
    else:
        losses = target * (ops.where(target == 0, 1, target).log() - input)
    batch = reduction == "batchmean"
    return losses.sum() / len(input) if batch else reduce_loss(losses, reduction)


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Rows of zeros with a 1 at each index. By default the largest index is the last class."""
    count = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return ops.one_hot(tensor, count).astype(tensor.dtype)


def _over_classes(function: Any) -> Any:
    """Without `dim`, axis 1 holds the classes, unless the input looks like a single sample."""
    return lambda input, dim=None, dtype=None: function(
        cast(input, dtype), int(input.ndim not in (0, 1, 3)) if dim is None else dim
    )


# fmt: off
publish(globals(), borrowed=_AS_IN_OPS, adapters={
    **each("mish selu logsigmoid", lambda f: lambda input: f(input)),
    **each("sigmoid tanh", lambda f: lambda input: f(floats(input))),
    **each("relu6 silu", lambda f: lambda input, inplace=False: _into(input, inplace, f(input))),
    **each("softmax log_softmax", _over_classes),
    "elu": lambda input, alpha=1.0, inplace=False: _into(input, inplace, ops.elu(input, alpha)),
    "hardtanh": lambda input, min_val=-1.0, max_val=1.0, inplace=False: (
        _into(input, inplace, ops.hardtanh(input, min_val, max_val))),
    "threshold": lambda input, threshold, value, inplace=False: (
        _into(input, inplace, ops.threshold(input, threshold, value))),
    "relu_": lambda input: ops.relu(input, inplace=True),
    "sigmoid_": lambda input: input.copy_(ops.sigmoid(input)),
    "elu_": lambda input, alpha=1.0: input.copy_(ops.elu(input, alpha)),
    "hardtanh_": lambda input, min_val=-1, max_val=1: (
        input.copy_(ops.hardtanh(input, min_val, max_val))),
    "threshold_": lambda input, threshold, value: (
        input.copy_(ops.threshold(input, threshold, value))),
    "leaky_relu": lambda input, negative_slope=0.01: ops.leaky_relu(input, negative_slope),
    "glu": lambda input, dim=-1: ops.glu(input, dim),
    **each("dropout dropout2d", lambda f: lambda input, p=0.5, training=True, inplace=False: (
        _into(input, inplace, f(input, p, training)))),

    "linear": lambda input, weight, bias=None: ops.dense(input, weight, bias),
    **{f"conv{axes}d": _convolution(axes) for axes in (1, 2, 3)},
    "conv_transpose2d": lambda input, weight, bias=None, stride=1, padding=0, output_padding=0,
        groups=1, dilation=1: _batched(
            2, _conv_transpose2d, input, weight, bias,
            sliding("conv_transpose2d", weight.shape[2:], stride, "pad", padding, dilation),
            output_padding, groups),
    "avg_pool1d": lambda input, kernel_size, stride=None, padding=0, ceil_mode=False,
        count_include_pad=True: _batched(
            1, ops.avg_pool1d, input, kernel_size, stride or kernel_size, padding, ceil_mode,
            count_include_pad),
    "avg_pool2d": _average(2),
    "avg_pool3d": _average(3),
    "max_pool2d": lambda input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False,
        return_indices=False: _batched(
            2, ops.max_pool2d, input, kernel_size, stride, padding, dilation, return_indices,
            ceil_mode),
    "max_unpool2d": lambda input, indices, kernel_size, stride=None, padding=0, output_size=None: (
        rare.max_unpool2d(input, indices, kernel_size, stride, padding, output_size)),
    "adaptive_avg_pool1d": lambda input, output_size: (
        _batched(1, ops.adaptive_avg_pool1d, input, output_size)),
    "adaptive_max_pool1d": lambda input, output_size, return_indices=False: (
        _batched(1, _adaptive_max_pool1d, input, output_size, return_indices)),
    "batch_norm": batch_norm,
    "normalize": lambda input, p=2.0, dim=1, eps=1e-12: (
        input / ops.vector_norm(input, p, dim, True).clamp(eps)),

    "flatten": lambda input, start_dim=0, end_dim=-1: input.flatten(start_dim, end_dim),
    "pad": lambda input, pad, mode="constant", value=None: ops.pad(input, pad, mode, value or None),
    "fold": rare.fold,
    "unfold": rare.unfold,
    "interpolate": interpolate,
    "upsample": lambda input, size=None, scale_factor=None, mode="nearest", align_corners=None: (
        interpolate(input, size, scale_factor, mode, align_corners)),
    "grid_sample": rare.grid_sample,
    "one_hot": _one_hot,

    "binary_cross_entropy": lambda input, target, weight=None, reduction="mean": (
        ops.binary_cross_entropy(input, target, weight, reduction)),
    "binary_cross_entropy_with_logits": lambda input, target, weight=None, reduction="mean",
        pos_weight=None: (
            ops.binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)),
    "nll_loss": lambda input, target, weight=None, ignore_index=-100, reduction="mean": (
        ops.nll_loss(input, target, weight, ignore_index, reduction)),
    "smooth_l1_loss": lambda input, target, reduction="mean", beta=1.0: (
        ops.smooth_l1_loss(input, target, beta, reduction)),
    "kl_div": _kl_div,
})
# fmt: on
