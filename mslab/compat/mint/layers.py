"""`mint.nn`. As in MindSpore these are not subclasses of their namesakes in `nn`.

Their weights have PyTorch's names: `weight` and `bias` for `gamma` and `beta`, `running_mean`...
"""

import inspect
from typing import Any

from mslab import nn, ops
from mslab._base import checks
from mslab.compat.mint import functional
from mslab.compat.mint.table import publish
from mslab.dtype import float32, int64
from mslab.initializer import Normal, initializer
from mslab.nn.calling import cast
from mslab.nn.layers.basic import weight_and_bias
from mslab.nn.layers.define import layer
from mslab.nn.layers.reshaping import _padding_layer
from mslab.ops import expect
from mslab.ops.arguments import as_ints
from mslab.ops.define import bind_settings, description
from mslab.ops.nn.regularization import probability
from mslab.parameter import Parameter
from mslab.tensor import Tensor

F: Any = functional


def _filled(name: str, shape: Any, value: float, dtype: Any, trained: bool = True) -> Parameter:
    return Parameter(ops.full(shape, value, dtype=dtype or float32), name, trained)


def _shown(cell: nn.Cell, names: str) -> str:
    return ", ".join(f"{name}={getattr(cell, name)}" for name in names.split())


class _Conv(nn.Cell):
    """Filters that slide. `padding` is a number, 'same' or 'valid'. See `nn.Conv2d`."""

    _mslab_axes, _mslab_transposed = 2, False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: Any = None,
    ) -> None:
        super().__init__()
        who, axes = self.cls_name, self._mslab_axes
        self.in_channels = checks.plain_int(f"{who}.in_channels", in_channels)
        self.out_channels = checks.plain_int(f"{who}.out_channels", out_channels)
        self.groups = checks.plain_int(f"{who}.groups", groups)
        self.kernel_size = checks.plain_ints(f"{who}.kernel_size", kernel_size, axes)
        self.stride = checks.plain_ints(f"{who}.stride", stride, axes)
        self.dilation = checks.plain_ints(f"{who}.dilation", dilation, axes)
        self.padding: Any = padding
        if padding not in ("same", "valid"):
            self.padding = checks.plain_ints(f"{who}.padding", padding, axes, low=0)
        if padding == "same" and set(self.stride) != {1}:
            raise ValueError(f"padding='same' needs a stride of 1, but got {stride}.")
        modes = ["zeros"] + ["reflect", "replicate", "circular"] * (not self._mslab_transposed)
        self.padding_mode = checks.one_of(f"{who}.padding_mode", padding_mode, modes)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{who}'s groups={groups} must divide both in_channels={in_channels} and "
                f"out_channels={out_channels}."
            )
        first, second = (in_channels, out_channels)[:: 1 if self._mslab_transposed else -1]
        shape, biases = (first, second // groups, *self.kernel_size), out_channels * bool(bias)
        self.weight, self.bias = weight_and_bias(shape, biases, None, None, dtype or float32)

    def construct(self, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            spans = [d * (k - 1) for k, d in zip(self.kernel_size, self.dilation, strict=True)]
            totals = spans if padding == "same" else [2 * side for side in padding]
            sides = [side for n in reversed(totals) for side in (n // 2, n - n // 2)]
            input, padding = ops.pad(input, sides, self.padding_mode), 0
        weights = cast(self, self.weight), cast(self, self.bias)
        convolve = getattr(F, f"conv{self._mslab_axes}d")
        return convolve(input, *weights, self.stride, padding, self.dilation, self.groups)

    def extend_repr(self) -> str:
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"{_shown(self, 'kernel_size stride padding dilation groups')}, "
            f"bias={self.bias is not None}"
        )


class ConvTranspose2d(_Conv):
    """A transposed convolution, which makes images `stride` times larger."""

    _mslab_transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        dtype: Any = None,
    ) -> None:
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation
        super().__init__(*sizes, groups, bias, padding_mode, dtype)
        self.output_padding = checks.plain_ints("output_padding", output_padding, low=0)

    def construct(self, input: Tensor, output_size: Any = None) -> Tensor:
        extra = self.output_padding
        if output_size is not None:
            settings = self.stride, self.kernel_size, self.dilation, self.padding
            each = zip(output_size[-2:], input.shape[-2:], *settings, strict=True)
            extra = [new - (n - 1) * s - d * (k - 1) - 1 + 2 * p for new, n, s, k, d, p in each]
        how = self.stride, self.padding, extra, self.groups, self.dilation
        return F.conv_transpose2d(input, cast(self, self.weight), cast(self, self.bias), *how)


class _BatchNorm(nn.Cell):
    """Give each channel mean 0 and variance 1. `momentum` is the share of the new statistics."""

    _mslab_axes = 2
    _mslab_is_modal = property(lambda self: self.track_running_stats)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        size = self.num_features = checks.plain_int(f"{self.cls_name}.num_features", num_features)
        self.eps, self.momentum, self.affine = eps, momentum, affine
        tracks = self.track_running_stats = track_running_stats
        self.weight = _filled("weight", size, 1, dtype) if affine else None
        self.bias = _filled("bias", size, 0, dtype) if affine else None
        self.running_mean = _filled("running_mean", size, 0, dtype, False) if tracks else None
        self.running_var = _filled("running_var", size, 1, dtype, False) if tracks else None
        count = _filled("num_batches_tracked", (), 0, int64, False)
        self.num_batches_tracked: Any = count if tracks else None

    def construct(self, input: Tensor) -> Tensor:
        if (self._mslab_axes, input.ndim) != (1, 2):
            layouts = expect.SIGNALS, expect.IMAGES, expect.VOLUMES
            expect.layout(self.cls_name, input, layouts[self._mslab_axes - 1])
        share = self.momentum
        if self.training and self.track_running_stats:
            count = ops.assign_add(self.num_batches_tracked, 1)
            share = 1 / int(count) if share is None else share  # None: a plain average
        weights = self.running_mean, self.running_var, self.weight, self.bias
        training = self.training or not self.track_running_stats
        return F.batch_norm(input, *weights, training, share or 0.0, self.eps)

    def extend_repr(self) -> str:
        return _shown(self, "num_features eps momentum affine track_running_stats")


class GroupNorm(nn.Cell):
    """Normalise each sample's channels in `num_groups` groups. See `nn.GroupNorm`."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if num_channels % checks.plain_int("GroupNorm.num_groups", num_groups):
            raise ValueError(f"num_groups={num_groups} must divide num_channels={num_channels}.")
        self.add_flags(num_groups=num_groups, num_channels=num_channels, eps=eps, affine=affine)
        self.weight = _filled("weight", num_channels, 1, dtype, affine)
        self.bias = _filled("bias", num_channels, 0, dtype, affine)

    def construct(self, input: Tensor) -> Tensor:
        return ops.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extend_repr(self) -> str:
        return _shown(self, "num_groups num_channels eps affine")


class LayerNorm(nn.Cell):
    """Normalise each sample over its last axes, which have `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        shape = self.normalized_shape = as_ints(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self.weight = _filled("weight", shape, 1, dtype) if elementwise_affine else None
        self.bias = _filled("bias", shape, 0, dtype) if elementwise_affine and bias else None

    def construct(self, input: Tensor) -> Tensor:
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extend_repr(self) -> str:
        return _shown(self, "normalized_shape eps elementwise_affine")


class Embedding(nn.Cell):
    """A learned vector for each id, drawn from N(0, 1). The row `padding_idx` stays at 0."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        checks.one_of("Embedding.sparse", sparse, [False])
        shape = self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx, self.max_norm = padding_idx, max_norm
        self.norm_type, self.scale_grad_by_freq = norm_type, scale_grad_by_freq
        if _weight is None:
            _weight = initializer(Normal(1.0), shape, dtype or float32)
            if padding_idx is not None:
                _weight[padding_idx] = 0
        if _weight.shape != shape:
            raise ValueError(f"_weight must have the shape {shape}, but has {_weight.shape}.")
        self.weight = Parameter(_weight, "weight", not _freeze)

    def construct(self, input: Tensor) -> Tensor:
        settings = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        return cast(self, ops.embedding(input, self.weight, *settings))

    def extend_repr(self) -> str:
        return _shown(self, "num_embeddings embedding_dim padding_idx")


class PReLU(nn.Cell):
    """A leaky ReLU that learns its slopes: one in all, or one for each channel."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25, dtype: Any = None) -> None:
        super().__init__()
        self.weight = _filled("weight", num_parameters, init, dtype)

    def construct(self, input: Tensor) -> Tensor:
        return ops.prelu(input, cast(self, self.weight))


class _Dropout(nn.Cell):
    """In training, drop with probability `p`, and scale up the rest. In evaluation, do nothing."""

    _mslab_axes = 0
    _mslab_is_modal = property(lambda self: self.p > 0)

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = probability(f"{self.cls_name}.p", p), inplace

    def construct(self, input: Tensor) -> Tensor:
        drop = F.dropout2d if self._mslab_axes else F.dropout
        return drop(input, self.p, True, self.inplace) if self.training and self.p else input

    def extend_repr(self) -> str:
        return f"p={self.p}"


class MaxUnpool2d(nn.Cell):
    """Put the maxima that `MaxPool2d` found back at their indices, among zeros."""

    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding

    def construct(self, input: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        settings = self.kernel_size, self.stride, self.padding
        return F.max_unpool2d(input, indices, *settings, output_size)


def _with_axes(base: type, name: str, axes: int) -> type:
    return type(name, (base,), {"_mslab_axes": axes, "__doc__": base.__doc__})


def _loss(name: str, function: Any) -> type:
    """A loss whose settings are those of the function's parameters that have a default."""
    parameters = inspect.signature(function).parameters.values()
    settings = inspect.Signature([p for p in parameters if p.default is not p.empty])

    def __init__(self: nn.LossBase, *args: Any, **kwargs: Any) -> None:
        given = bind_settings(name, settings, args, kwargs)
        nn.LossBase.__init__(self, given["reduction"].replace("batchmean", "mean"))
        vars(self).update(given)

    def construct(self: nn.LossBase, *inputs: Tensor, **named: Tensor) -> Tensor:
        return function(*inputs, **named, **{key: vars(self)[key] for key in settings.parameters})

    members = {"__init__": __init__, "construct": construct, "__signature__": settings}
    return type(name, (nn.LossBase,), members | {"__doc__": description(function)})


# Each of these layers is the function of its name, in small letters and with underscores.
_OF_FUNCTIONS = """AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d
    AdaptiveMaxPool2d AvgPool1d AvgPool2d AvgPool3d ELU Fold GELU GLU Hardshrink Hardsigmoid
    Hardswish Hardtanh LogSigmoid LogSoftmax Mish PixelShuffle ReLU6 SELU SiLU Softmax Softshrink
    Threshold Unfold"""
_FUNCTIONS = {name.replace("_", ""): getattr(F, name) for name in F.__all__ if name[-1] != "_"}
_OF_OTHERS = {
    "MaxPool2d": lambda x, kernel_size=1, stride=None, padding=0, dilation=1, return_indices=False,
        ceil_mode=False: (
            F.max_pool2d(x, kernel_size, stride, padding, dilation, ceil_mode, return_indices)),
    "Upsample": F.interpolate,
    "UpsamplingNearest2d": lambda x, size=None, scale_factor=None: (
        F.interpolate(x, size, scale_factor)),
    "UpsamplingBilinear2d": lambda x, size=None, scale_factor=None: (
        F.interpolate(x, size, scale_factor, "bilinear", True)),
}  # fmt: skip
_LOSSES = {
    "BCELoss": F.binary_cross_entropy,
    "BCEWithLogitsLoss": F.binary_cross_entropy_with_logits,
    "CosineEmbeddingLoss": F.cosine_embedding_loss,
    "CrossEntropyLoss": F.cross_entropy,
    "KLDivLoss": F.kl_div,
    "L1Loss": F.l1_loss,
    "MSELoss": F.mse_loss,
    "NLLLoss": F.nll_loss,
    "SmoothL1Loss": F.smooth_l1_loss,
    "SoftMarginLoss": F.soft_margin_loss,
}
_PADDINGS = {
    "Constant": ("constant", "`value`"),
    "Zero": ("constant", "zeros"),
    "Reflection": ("reflect", "a mirror image"),
    "Replication": ("replicate", "copies of the edge"),
}

_own = [ConvTranspose2d, Embedding, GroupNorm, LayerNorm, MaxUnpool2d, PReLU]
_own += [_with_axes(_Dropout, "Dropout", 0), _with_axes(_Dropout, "Dropout2d", 2)]
_own += [layer(name, _FUNCTIONS[name.lower()]) for name in _OF_FUNCTIONS.split()]
_own += [layer(*row) for row in _OF_OTHERS.items()] + [_loss(*row) for row in _LOSSES.items()]
for _n in (1, 2, 3):
    _own += [_with_axes(_Conv, f"Conv{_n}d", _n), _with_axes(_BatchNorm, f"BatchNorm{_n}d", _n)]
    _own += [_padding_layer(f"{name}Pad{_n}d", _n, *how) for name, how in _PADDINGS.items()]
for _kind in _own:
    _kind.__module__ = __name__  # where pickle looks for it
_shared = [nn.Cell, nn.Flatten, nn.Identity, nn.Linear, nn.ReLU, nn.Sigmoid, nn.Tanh]
publish(globals(), {kind.__name__: kind for kind in (*_own, *_shared)})
