"""Two-dimensional convolution and its two gradients."""

import math
from typing import Any

import numpy as np

from mslab.kernels import products, winograd
from mslab.kernels.block import Block, Shape, batch_last
from mslab.kernels.channels import finish
from mslab.kernels.program import Program, require
from mslab.kernels.sums import in_float32, total
from mslab.kernels.twins import require_floats, twin
from mslab.kernels.window import Pair, Window, destinations, sources


def _patches(x: np.ndarray, window: Window, groups: int) -> np.ndarray:
    """Everything under each window as a column: (sample, group, channel and tap, position)."""
    stacked = np.stack(list(window.taps(window.pad(x))), axis=2)
    samples, channels, taps, rows, columns = stacked.shape
    return stacked.reshape(samples, groups, channels // groups * taps, rows * columns)


def _by_group(g: np.ndarray, groups: int) -> np.ndarray:
    samples, channels, rows, columns = g.shape
    return g.reshape(samples, groups, channels // groups, rows * columns)


@twin
@in_float32
def conv2d(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray | None = None,
    *,
    window: Window,
    groups: int,
    relu: bool = False,
) -> np.ndarray:
    """Graph mode fuses a bias and a ReLU that follow into this one kernel."""
    out = weight.reshape(groups, len(weight) // groups, -1) @ _patches(x, window, groups)
    return finish(out.reshape(len(x), len(weight), *window.output_size(x.shape[2:])), bias, relu)


@twin
@in_float32
def conv2d_weight_grad(g: np.ndarray, x: np.ndarray, *, window: Window, groups: int) -> np.ndarray:
    each_sample = _by_group(g, groups) @ _patches(x, window, groups).swapaxes(2, 3)
    return total(each_sample, 0).reshape(g.shape[1], x.shape[1] // groups, *window.kernel)


@twin
@in_float32
def conv2d_input_grad(
    g: np.ndarray, weight: np.ndarray, *, window: Window, groups: int, size: Pair
) -> np.ndarray:
    """`size` is the input's height and width, which a stride leaves open."""
    samples, channels = len(g), weight.shape[1] * groups
    patches = weight.reshape(groups, len(weight) // groups, -1).swapaxes(1, 2) @ _by_group(
        g, groups
    )
    patches = patches.reshape(samples, channels, weight[0, 0].size, *g.shape[2:])
    padded = np.zeros((samples, channels, *window.padded_size(size)), patches.dtype)
    for position, tap in enumerate(window.taps(padded)):
        tap += patches[:, :, position]
    return window.crop(padded)


# The same in native code


def _require_fit(x: Shape, weight: Shape, window: Window, groups: int) -> Shape:
    """The shape of the output, if the shapes of input and weight agree."""
    require(len(x) == 4 and window.fits(x[2:]) and groups > 0 and x[1] % groups == 0)
    require(weight[1:] == (x[1] // groups, *window.kernel) and weight[0] % groups == 0)
    return (x[0], weight[0], *window.output_size(x[2:]))


def _multiply(
    program: Program, out: Block, filters: Block, x: Block, source: np.ndarray, **finish: Any
) -> None:
    """`filters` is (group, row, channel, tap). The inner loop goes through the channels."""
    groups, rows, channels, _ = filters.shape
    if channels >= 16 and out.size >= 512 * groups * rows:  # read so often that a copy pays
        filters = program.arranged(filters, (0, 3, 1, 2))
    products.multiply(
        program, out, filters, x, source, rows=rows, channels=channels, batch=x.shape[0],
        groups=[(groups, filters.strides[0], channels * x.strides[1])],
        a_steps=filters.strides[1:], x_channel=x.strides[1], **finish,
    )  # fmt: skip


@conv2d.planned_by
def _forward(
    program: Program, x: Block, weight: Block, bias: Block | None = None, *,
    window: Window, groups: int, relu: bool = False,
) -> Block:  # fmt: skip
    require_floats(x, weight)
    out = Block.new(_require_fit(x.shape, weight.shape, window, groups), batch_last(4))
    x, weight, rows = program.batch_last(x), program.row_major(weight), weight.shape[0] // groups
    bias = products.checked_bias(program, bias, weight.shape[0])
    if winograd.pays(x, out, window, groups):
        winograd.convolve(program, out, x, weight, window.padding, bias=bias, relu=relu)
        return out
    filters = program.reshaped(weight, (groups, rows, weight.shape[1], math.prod(window.kernel)))
    _multiply(program, out, filters, x, sources(window, x.shape[2:]), bias=bias, relu=relu)
    return out


@conv2d_input_grad.planned_by
def _to_input(
    program: Program, g: Block, weight: Block, *, window: Window, groups: int, size: Pair
) -> Block:
    require_floats(g, weight)
    require(g.ndim == weight.ndim == 4)
    out = Block.new((g.shape[0], weight.shape[1] * groups, *size), batch_last(4))
    require(g.shape == _require_fit(out.shape, weight.shape, window, groups))
    g, weight, channels = program.batch_last(g), program.row_major(weight), g.shape[1] // groups
    if winograd.pays(g, out, window, groups):  # a convolution with the filters turned round
        padding = tuple(2 - each for each in window.padding)
        winograd.convolve(program, out, g, weight.transposed(1, 0, 2, 3), padding, flipped=True)
        return out
    filters = program.reshaped(
        weight, (groups, channels, weight.shape[1], math.prod(window.kernel))
    )
    _multiply(program, out, filters.transposed(0, 2, 1, 3), g, destinations(window, size))
    return out


@conv2d_weight_grad.planned_by
def _to_weight(program: Program, g: Block, x: Block, *, window: Window, groups: int) -> Block:
    require_floats(g, x)
    require(g.ndim == x.ndim == 4 and groups > 0)
    out = Block.new((g.shape[1], x.shape[1] // groups, *window.kernel))
    require(g.shape == _require_fit(x.shape, out.shape, window, groups))
    g, x = program.batch_last(g), program.batch_last(x)
    if winograd.pays_for_weights(x, g, window, groups):
        winograd.weight_gradient(program, out, g, x, window.padding)
        return out
    products.correlate(
        program, out, g, x, sources(window, x.shape[2:]), groups=groups,
        rows=g.shape[1] // groups, channels=out.shape[1], batch=x.shape[0], x_channel=x.strides[1],
    )  # fmt: skip
    return out
