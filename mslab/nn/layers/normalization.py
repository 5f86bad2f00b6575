"""Normalisation layers."""

from __future__ import annotations

from typing import Any

from mslab._base import checks
from mslab.dtype import Type, float32
from mslab.initializer import initializer
from mslab.nn.cell import Cell
from mslab.nn.layers.define import layer
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.array.joining import cat
from mslab.ops.collective import AllReduce
from mslab.ops.nn import normalization
from mslab.ops.nn.normalization import batch_norm, group_norm, standardize, update_running_stats
from mslab.ops.precision import widened
from mslab.parallel.world import here
from mslab.parameter import Parameter
from mslab.tensor import Tensor


class _BatchNorm(Cell):
    _mslab_layouts: tuple[tuple[str, ...], ...] = (expect.IMAGES,)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        size = self.num_features = checks.plain_int(f"{self.cls_name}.num_features", num_features)
        expect.channels_first(self.cls_name, data_format)
        if not 0 <= momentum <= 1:
            raise ValueError(f"momentum is a share, from 0 to 1, but got {momentum}.")
        if not isinstance(use_batch_statistics, bool | None):
            raise ValueError(f"use_batch_statistics is a bool or None, not {use_batch_statistics}.")
        self.eps, self.use_batch_statistics = eps, use_batch_statistics
        self.momentum = 1 - momentum  # the share of the new values, as `ops.batch_norm` takes it
        self.moving_mean = Parameter(initializer(moving_mean_init, size, dtype), "mean", False)
        self.moving_variance = Parameter(
            initializer(moving_var_init, size, dtype), "variance", False
        )
        self.gamma = Parameter(initializer(gamma_init, size, dtype), "gamma", affine)
        self.beta = Parameter(initializer(beta_init, size, dtype), "beta", affine)

    def _mslab_check(self, x: Tensor) -> None:
        if as_tensor(x, self.cls_name).ndim != len(self._mslab_layouts[-1]):
            expect.layout(self.cls_name, x, self._mslab_layouts[0])

    def construct(self, x: Tensor) -> Tensor:
        self._mslab_check(x)
        training = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        moving = self.moving_mean, self.moving_variance
        return batch_norm(x, *moving, self.gamma, self.beta, training, self.momentum, self.eps)

    def extend_repr(self) -> str:
        return self._mslab_describe(1 - self.momentum)

    def _mslab_describe(self, momentum: float) -> str:
        return (
            f"num_features={self.num_features}, eps={self.eps}, momentum={momentum}, "
            f"gamma={self.gamma}, beta={self.beta}, moving_mean={self.moving_mean}, "
            f"moving_variance={self.moving_variance}"
        )


class BatchNorm2d(_BatchNorm):
    """Give each channel mean 0 and variance 1, then scale it by `gamma` and shift it by `beta`.

    Training uses each batch's own statistics, and keeps moving averages of them for evaluation.

    Args:
        num_features: the number of channels of (batch, channels, height, width).
        momentum: the share of the old moving averages that stays at each step.
        affine: whether `gamma` and `beta` are trained.
        use_batch_statistics: True or False to use one kind of statistics in both modes.

    The formula is `gamma * (x - mean) / sqrt(variance + eps) + beta`. The shape stays.

    >>> layer = nn.BatchNorm2d(1).set_train()
    >>> print(layer(Tensor([[[[2.0, 6.0]]]])).round(decimals=2))  # mean 4, variance 4
    [[[[-1.  1.]]]]
    >>> print(layer.moving_mean.value().round(decimals=2))  # 0.9 * 0 + 0.1 * 4
    [0.4]
    """


class BatchNorm1d(_BatchNorm):
    """`BatchNorm2d` for (batch, channels) or (batch, channels, length).

    >>> layer = nn.BatchNorm1d(2).set_train()  # each column is normalised by itself
    >>> print(layer(Tensor([[1.0, 50.0], [3.0, 10.0]])).round(decimals=2))
    [[-1.  1.]
     [ 1. -1.]]
    """

    _mslab_layouts = (("batch", "channels"), expect.SIGNALS)


class SyncBatchNorm(_BatchNorm):
    """`BatchNorm1d` or `BatchNorm2d` with the statistics of all processes' batches together.

    That costs two exchanges in the forward pass and two in the backward pass.

    In a single process it is the ordinary layer:

    >>> layer = nn.SyncBatchNorm(1).set_train()
    >>> print(layer(Tensor([[2.0], [6.0]])).round(decimals=2))
    [[-1.]
     [ 1.]]
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: None = None,
        dtype: Type = float32,
    ) -> None:
        if process_groups is not None:
            raise ValueError("mslab has only the group of all processes. Leave process_groups out.")
        starts = gamma_init, beta_init, moving_mean_init, moving_var_init
        super().__init__(
            num_features, eps, momentum, affine, *starts, use_batch_statistics, dtype=dtype
        )

    def _mslab_check(self, x: Tensor) -> None:
        if not 2 <= as_tensor(x, self.cls_name).ndim <= 4:
            expect.layout(self.cls_name, x, expect.IMAGES)

    def construct(self, x: Tensor) -> Tensor:
        training = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        self._mslab_check(x)
        if not training or here.size == 1 or x.shape[1] != self.num_features:
            return super().construct(x)  # which also explains the wrong number of channels
        wide, axes, total = widened(x), (0, *range(2, x.ndim)), AllReduce()
        shape = (-1,) + (1,) * (x.ndim - 2)
        own_count = Tensor([x.size // self.num_features], wide.dtype)
        sums = total(cat([wide.sum(axes), own_count]))  # the batches may differ in size
        count = sums[-1]
        mean = sums[:-1] / count
        centred = wide - mean.reshape(shape)
        variance = total((centred * centred).sum(axes)) / count
        unbiased = variance * count / (count - 1).clamp(min=1)
        moving = self.moving_mean, self.moving_variance
        update_running_stats(*moving, mean, unbiased, momentum=1 - self.momentum, bessel=1.0)
        scale = self.gamma * (variance + self.eps).rsqrt()
        return (centred * scale.reshape(shape) + self.beta.reshape(shape)).astype(x.dtype)


class BatchNorm3d(Cell):
    """`BatchNorm2d` for (batch, channels, depth, height, width). Its parameters are in `bn2d`."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        self.bn2d = BatchNorm2d(
            num_features, eps, momentum, affine, gamma_init, beta_init, moving_mean_init,
            moving_var_init, use_batch_statistics, dtype=dtype,
        )  # fmt: skip

    def construct(self, x: Tensor) -> Tensor:
        expect.layout(self.cls_name, as_tensor(x, self.cls_name), expect.VOLUMES)
        batch, channels, depth, height, width = x.shape
        return self.bn2d(x.reshape((batch, channels, depth * height, width))).reshape(x.shape)


class _InstanceNorm(_BatchNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Type = float32,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, gamma_init, beta_init, dtype=dtype)
        self.momentum = momentum

    def construct(self, x: Tensor) -> Tensor:
        self._mslab_check(x)
        expect.channels(self.cls_name, x, self.num_features, "num_features")
        if self.training and len(x):
            _, mean, variance = standardize(widened(expect.floats(self.cls_name, x)), 2, self.eps)
            pixels = x.size // (len(x) * self.num_features)
            update_running_stats(
                self.moving_mean, self.moving_variance,
                mean.mean(0).reshape((-1,)), variance.mean(0).reshape((-1,)),
                momentum=1 - self.momentum, bessel=pixels / max(pixels - 1, 1),
            )  # fmt: skip
        return group_norm(x, self.num_features, self.gamma, self.beta, self.eps)

    def extend_repr(self) -> str:
        return self._mslab_describe(self.momentum)


class InstanceNorm2d(_InstanceNorm):
    """Normalise each channel of each image by its own statistics, in evaluation too.

    The moving averages only record them. Here `momentum` is the share of the new values.
    """


class InstanceNorm1d(_InstanceNorm):
    """`InstanceNorm2d` for (batch, channels, length)."""

    _mslab_layouts = (expect.SIGNALS,)


class InstanceNorm3d(_InstanceNorm):
    """`InstanceNorm2d` for (batch, channels, depth, height, width)."""

    _mslab_layouts = (expect.VOLUMES,)


class GroupNorm(Cell):
    """Normalise each sample's channels in `num_groups` groups. The batch size does not matter.

    Each group becomes `(x - mean) / sqrt(variance + eps)`, and then each channel is scaled by
    `gamma` and shifted by `beta`. The shape (batch, num_channels, ...) stays.

    >>> x = Tensor([[[1.0, 3.0], [10.0, 50.0]]])
    >>> print(nn.GroupNorm(2, 2)(x).round(decimals=2))
    [[[-1.  1.]
      [-1.  1.]]]
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        self.num_groups = checks.plain_int("GroupNorm.num_groups", num_groups)
        self.num_channels = checks.plain_int("GroupNorm.num_channels", num_channels)
        if num_channels % num_groups:
            raise ValueError(f"num_groups={num_groups} must divide num_channels={num_channels}.")
        self.eps, self.affine = eps, checks.flag("GroupNorm.affine", affine)
        self.gamma = Parameter(initializer(gamma_init, num_channels, dtype), "gamma", affine)
        self.beta = Parameter(initializer(beta_init, num_channels, dtype), "beta", affine)

    def construct(self, x: Tensor) -> Tensor:
        return group_norm(x, self.num_groups, self.gamma, self.beta, self.eps)

    def extend_repr(self) -> str:
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"


class LayerNorm(Cell):
    """Normalise each sample over its axes from `begin_norm_axis` on.

    `gamma` and `beta` have `normalized_shape`: the input's shape from `begin_params_axis` on.

    The formula is `gamma * (x - mean) / sqrt(variance + epsilon) + beta`. The shape stays.

    >>> layer = nn.LayerNorm((2,))  # each row is normalised by itself
    >>> print(layer(Tensor([[1.0, 3.0], [50.0, 10.0]])).round(decimals=2))
    [[-1.  1.]
     [ 1. -1.]]
    """

    def __init__(
        self,
        normalized_shape: tuple[int, ...] | list[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        epsilon: float = 1e-7,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        if not isinstance(normalized_shape, tuple | list):
            raise TypeError(f"LayerNorm takes a shape. Write LayerNorm(({normalized_shape},)).")
        if not normalized_shape:
            raise ValueError("LayerNorm's normalized_shape needs at least one axis.")
        self.normalized_shape, self.epsilon = normalized_shape, epsilon
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.gamma = Parameter(initializer(gamma_init, normalized_shape, dtype), "gamma")
        self.beta = Parameter(initializer(beta_init, normalized_shape, dtype), "beta")
        self.layer_norm = normalization.LayerNorm(begin_norm_axis, begin_params_axis, epsilon)

    def construct(self, input_x: Tensor) -> Tensor:
        return self.layer_norm(input_x, self.gamma, self.beta)[0]

    def extend_repr(self) -> str:
        return (
            f"normalized_shape={self.normalized_shape}, begin_norm_axis={self.begin_norm_axis}, "
            f"begin_params_axis={self.begin_params_axis}, gamma={self.gamma}, beta={self.beta}"
        )


LRN = layer("LRN", normalization.lrn)
