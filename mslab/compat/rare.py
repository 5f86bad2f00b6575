"""Names of `ops` that few programs use. They are loaded when one is asked for."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from mslab import ops
from mslab._base import checks
from mslab.dispatch import Op
from mslab.dtype import float64, int64
from mslab.ops import expect
from mslab.ops.arguments import as_tensor, promoting
from mslab.ops.nn.sliding import sliding
from mslab.tensor import Tensor


class Generator(np.random.Generator):
    """A random stream of its own, for the `generator=` of the functions in `mint`."""

    def __init__(self) -> None:
        super().__init__(np.random.PCG64(0))
        self._seed = 0

    def manual_seed(self, seed: int) -> "Generator":
        """Start the stream of this seed."""
        self.bit_generator.state, self._seed = np.random.PCG64(seed).state, seed
        return self

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed


def _patches(who: str, size: Any, kernel: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    """Where each window's pixels lie in the flattened padded image, and that padding."""
    window = sliding(who, kernel, stride, "pad", padding, dilation).over(size)
    rows, columns = (
        np.add.outer(np.arange(k) * gap, np.arange(count) * step)
        for k, gap, count, step in zip(
            window.kernel, window.dilation, window.output_size(size), window.stride, strict=True
        )
    )
    places = rows[:, None, :, None] * window.padded_size(size)[1] + columns[:, None]
    return Tensor(places.reshape(math.prod(window.kernel), -1)), window.padding[::2]


def unfold(
    input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """Each window as a column: (N, C, H, W) gives (N, C * a window's pixels, windows)."""
    if as_tensor(input, "unfold").ndim != 3:
        expect.layout("unfold", input, expect.IMAGES)
    places, (top, left) = _patches(
        "unfold", input.shape[-2:], kernel_size, dilation, padding, stride
    )
    pixels = ops.pad(input, (left, left, top, top)).flatten(-2)
    return ops.gather(pixels, places, -1).flatten(-3, -2)


def fold(
    input: Tensor,
    output_size: Any,
    kernel_size: Any,
    dilation: Any = 1,
    padding: Any = 0,
    stride: Any = 1,
) -> Tensor:
    """Put `unfold`'s columns back into images of `output_size`. What overlaps is added up."""
    size = output_size.tolist() if isinstance(output_size, Tensor) else output_size
    height, width = checks.plain_ints("fold.output_size", size)
    places, (top, left) = _patches("fold", (height, width), kernel_size, dilation, padding, stride)
    pixels, windows = places.shape
    if input.ndim not in (2, 3) or input.shape[-1] != windows or input.shape[-2] % pixels:
        raise ValueError(
            f"fold needs (batch, channels * {pixels}, {windows}) here, but got {input.shape}."
        )
    padded = height + 2 * top, width + 2 * left
    by_place = input.reshape(-1, pixels * windows).T
    sums = ops.unsorted_segment_sum(by_place, places.flatten(), math.prod(padded))
    images = sums.T.reshape(*input.shape[:-2], -1, *padded)
    return images[..., top : top + height, left : left + width]


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    output_size: Any = None,
) -> Tensor:
    """Zeros, with the maxima `x` back at the `indices` that `max_pool2d` found them at."""
    settings = kernel_size, stride or kernel_size, padding
    pairs = [checks.plain_ints("max_unpool2d", each, low=0) for each in settings]
    before = [(n - 1) * s + k - 2 * p for n, k, s, p in zip(x.shape[-2:], *pairs, strict=True)]
    size = output_size[-2:] if output_size else before
    blank = ops.zeros((*x.shape[:-2], math.prod(size)), x.dtype)
    flat = ops.scatter(blank, -1, indices.flatten(-2), x.flatten(-2))
    return flat.reshape(*x.shape[:-2], *size)


def _pixel_position(at: Tensor, size: int, padding_mode: str, align_corners: Any) -> Tensor:
    """From -1 and 1, the image's edges or its outer pixels' centres, to a position in pixels."""
    if padding_mode == "reflection":
        at = abs((at - 1) % 4 - 2) - 1
    at = (at + 1) / 2 * (size - 1) if align_corners else ((at + 1) * size - 1) / 2
    return at if padding_mode == "zeros" else at.clamp(0, size - 1)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read images at the points (x, y) of `grid`, (N, H, W, 2). Each runs from -1 to 1."""
    expect.layout("grid_sample", as_tensor(input, "grid_sample"), expect.IMAGES)
    checks.one_of("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    height, width = input.shape[2:]
    x = _pixel_position(grid[..., 0], width, padding_mode, align_corners)
    y = _pixel_position(grid[..., 1], height, padding_mode, align_corners)

    def read(row: Tensor, column: Tensor) -> Tensor:
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        places = ops.where(inside, row.long() * width + column.long(), 0)
        return ops.gather(input.flatten(2), places, 2, 1) * inside.unsqueeze(1)

    if checks.one_of("mode", mode, ("bilinear", "nearest")) == "nearest":
        return read(y.round(), x.round())
    top, left = y.floor(), x.floor()
    down, across = (y - top).unsqueeze(1), (x - left).unsqueeze(1)
    upper, lower = (read(row, left).lerp(read(row, left + 1), across) for row in (top, top + 1))
    return upper.lerp(lower, down)


def _inverse_error_function(x: float) -> float:
    if -1 < x < 1:
        return math.copysign(NormalDist().inv_cdf((1 - abs(x)) / 2), x) / math.sqrt(2)
    return x * math.inf if abs(x) == 1 else math.nan


def _no_gradient(*_: Any, **__: Any) -> Tensor:
    raise NotImplementedError("mslab has no gradient of qr.")


_erfinv = Op(
    "Erfinv",
    lambda x: np.vectorize(_inverse_error_function, [x.dtype])(x),
    lambda g, y, x: g * (y * y).exp() * (math.sqrt(math.pi) / 2),
    formula="erfinv(x)",
)
_gcd = Op("Gcd", promoting(np.gcd), formula="gcd(a, b)")
qr = Op("Qr", lambda x, *, mode: tuple(np.linalg.qr(x, mode)), _no_gradient)


def erfinv(input: Tensor) -> Tensor:
    """The inverse of `erf`."""
    return _erfinv(input * 1.0)


def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor, element by element."""
    return _gcd(input, other)


def sinc(input: Tensor) -> Tensor:
    """`sin(pi * x) / (pi * x)`, and 1 at 0."""
    angle = ops.where(input == 0, 1, input) * math.pi
    return ops.where(input == 0, 1, angle.sin() / angle)


def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without overflow."""
    return ops.logaddexp(input * math.log(2), other * math.log(2)) / math.log(2)


def float_power(input: Any, exponent: Any) -> Tensor:
    """`pow` in float64."""
    return ops.pow(ops.cast(input, float64), exponent)


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`beta * input + alpha * (mat @ vec)`."""
    return ops.addmm(input, mat, vec, beta=beta, alpha=alpha)


def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    """`beta * input`, plus `alpha` times the sum of a batch of matrix products."""
    return beta * input + alpha * ops.bmm(batch1, batch2).sum(0)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    """One of each run of equal values; if asked, also each one's run, and the runs' lengths."""
    rows = input.flatten() if dim is None else input.moveaxis(dim, 0)
    differs = (rows[1:] != rows[:-1]).unsqueeze(-1).flatten(1).any(1)
    starts = ops.pad(differs, (1, 0), value=True)[: len(rows)]
    values, runs = rows[starts].moveaxis(0, dim or 0), starts.cumsum(0, int64) - 1
    extras = [runs.reshape(input.shape if dim is None else -1)] if return_inverse else []
    extras += [runs.bincount().long()] if return_counts else []
    return (values, *extras) if extras else values
