"""Dropout: switch off random values in training, so that the network cannot rely on any one."""

from __future__ import annotations

from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab._base.seed import generator
from mslab.dispatch import Op
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.define import Primitive, primitive
from mslab.tensor import Tensor


def _draw_mask(*, shape: tuple[int, ...], dtype: np.dtype, keep: float, seed: Any) -> np.ndarray:
    """0 where a value is dropped. The rest grow by 1 / keep, so that the mean stays."""
    stream = generator() if seed is None else np.random.default_rng(seed)
    return (stream.random(shape, np.float32) < keep) * dtype.type(1 / keep if keep else 0)


dropout_mask = Op("DropoutGenMask", _draw_mask, effect=True)


@internal
def probability(name: str, value: Any, never: float | None = None) -> float:
    """A number from 0 to 1, other than `never`."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} must be a float, but got {value!r}.")
    if checks.number(name, value, 0, 1) == never:
        raise ValueError(f"{name} must not be {never}, which would drop everything.")
    return value


def dropout(input: Tensor, p: float = 0.5, training: bool = True, seed: Any = None) -> Tensor:
    """Set each value to 0 with probability `p`. Unlike `nn.Dropout`, it is on by default."""
    keep = 1 - probability("dropout.p", p)
    if not checks.flag("dropout.training", training):
        return input
    array = expect.floats("Dropout", input)._data
    return input * dropout_mask(shape=array.shape, dtype=array.dtype, keep=keep, seed=seed)


def _channel_mask(who: str, x: Tensor, keep: float, axes: tuple[str, ...]) -> Tensor:
    expect.layout(who, expect.floats(who, x), axes)
    whole = len(axes) - 1 - axes.index("channels")
    shape = x.shape[:-whole] + (1,) * whole
    return dropout_mask(shape=shape, dtype=x._data.dtype, keep=keep, seed=None)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Drop whole channels of (batch, channels, length) or (channels, length)."""
    keep = 1 - probability("dropout1d.p", p)
    axes = expect.SIGNALS[1:] if as_tensor(input, "Dropout1d").ndim == 2 else expect.SIGNALS
    return input * _channel_mask("Dropout1d", input, keep, axes) if training else input


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Drop whole channels of (batch, channels, height, width)."""
    keep = 1 - probability("dropout2d.p", p)
    return input * _channel_mask("Dropout2d", input, keep, expect.IMAGES) if training else input


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Drop whole channels of (batch, channels, depth, height, width)."""
    keep = 1 - probability("dropout3d.p", p)
    return input * _channel_mask("Dropout3d", input, keep, expect.VOLUMES) if training else input


def _channel_dropout(who: str, axes: tuple[str, ...]) -> Any:
    def run(x: Tensor, *, keep_prob: float = 0.5) -> tuple[Tensor, Tensor]:
        """Keep each channel with probability `keep_prob`. Gives the result, and what was kept."""
        mask = _channel_mask(who, x, probability(f"{who}.keep_prob", keep_prob), axes)
        return x * mask, (mask > 0).broadcast_to(x.shape)

    return primitive(run, who)


Dropout2D = _channel_dropout("Dropout2D", expect.IMAGES)
Dropout3D = _channel_dropout("Dropout3D", expect.VOLUMES)


class Dropout(Primitive):
    """Keep each value with probability `keep_prob`. Gives the result, and 1 where it kept one."""

    name = "Dropout"

    def __init__(self, keep_prob: float = 0.5, Seed0: int = 0, Seed1: int = 0) -> None:
        self.keep_prob = probability("Dropout.keep_prob", keep_prob, never=0)
        self._mslab_stream = np.random.default_rng([Seed0, Seed1]) if Seed0 or Seed1 else None

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        array = expect.floats("Dropout", x)._data
        mask = dropout_mask(
            shape=array.shape, dtype=array.dtype, keep=self.keep_prob, seed=self._mslab_stream
        )
        return x * mask, (mask > 0).astype(x.dtype)
