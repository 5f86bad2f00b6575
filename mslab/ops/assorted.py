"""Less common ops that well-known networks and course labs still use."""

from typing import Any, NoReturn

import numpy as np

from mslab.dispatch import Op
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.arithmetic import addn
from mslab.ops.array.joining import _pad_axes
from mslab.ops.array.sampling import rand_like
from mslab.ops.define import method, primitive
from mslab.ops.gradient import stop_gradient
from mslab.ops.math.statistics import vector_norm
from mslab.ops.nn.activation import softmax
from mslab.ops.nn.resizing import ResizeBilinearV2
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor


@in_float32
def lrn(
    x: Tensor,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """AlexNet's normalisation: `x / (bias + alpha * sum of squares of nearby channels) ** beta`."""
    if norm_region != "ACROSS_CHANNELS":
        raise ValueError(f"norm_region can only be 'ACROSS_CHANNELS', but got {norm_region!r}.")
    expect.layout("LRN", expect.floats("LRN", x), expect.IMAGES)
    widths = [(0, 0), (depth_radius, depth_radius), (0, 0), (0, 0)]
    squares = _pad_axes(x.square(), widths, "constant", 0)
    nearby = addn([squares[:, i : i + x.shape[1]] for i in range(2 * depth_radius + 1)])
    return x / (bias + alpha * nearby) ** beta


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Deal the channels of `groups` groups out in turn, so that the next layer mixes them."""
    if as_tensor(x, "channel_shuffle").ndim < 3 or groups < 1 or x.shape[1] % groups:
        raise ValueError(f"The channels of shape {x.shape} do not form {groups} equal groups.")
    return x.reshape((len(x), groups, -1, *x.shape[2:])).swapaxes(1, 2).reshape(x.shape)


@in_float32
def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """A random class as probabilities, or with `hard` one-hot. Gradients flow through either."""
    if not tau > 0:
        raise ValueError(f"tau must be positive, but got {tau}.")
    noise = -(-rand_like(expect.floats("gumbel_softmax", logits)).log()).log()
    soft = softmax((logits + noise) / tau, dim)
    if not hard:
        return soft
    return (soft == soft.amax(dim, True)).astype(soft.dtype) + (soft - stop_gradient(soft))


@method()
@in_float32
def cov(
    input: Tensor, *, correction: int = 1, fweights: Any = None, aweights: Any = None
) -> Tensor:
    """The covariance of each two rows. A row is a variable, and a column an observation."""
    if fweights is not None or aweights is not None:
        raise NotImplementedError("mslab's cov takes neither fweights nor aweights.")
    if as_tensor(input, "cov").ndim not in (1, 2):
        raise ValueError(f"cov takes a vector or a matrix, but got shape {input.shape}.")
    rows = input.reshape((-1, input.shape[-1])) * 1.0
    centred = rows - rows.mean(1, True)
    return (centred @ centred.T / max(rows.shape[1] - correction, 0)).squeeze()


def _no_gradient(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("mslab has no gradient of svd. Wrap its input in stop_gradient.")


def _decompose(x: np.ndarray, *, full: bool) -> tuple[np.ndarray, ...]:
    u, s, vh = np.linalg.svd(x, full)
    return s, u, vh.swapaxes(-1, -2)


_svd = Op("Svd", _decompose, _no_gradient)


@method()
def svd(input: Tensor, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """The singular values `s`, or with `compute_uv` (s, u, v), where `u * s @ v.T` is `input`."""
    parts = _svd(expect.floats("svd", input), full=full_matrices)
    return parts if compute_uv else parts[0]


@primitive
def Svd(input: Tensor, *, full_matrices: bool = False, compute_uv: bool = True) -> tuple:
    """(s, u, v) as from `svd`. They are all there, whatever `compute_uv` says."""
    return svd(input, full_matrices)


def _lp_norm(input: Tensor, axis: Any, p: int, keep_dims: bool, epsilon: float) -> Tensor:
    """The p-norm over `axis`, and at least `epsilon`."""
    return vector_norm(as_tensor(input, "LpNorm"), p, axis, keep_dims).maximum(epsilon)


@primitive
def EqualCount(x: Tensor, y: Tensor) -> Tensor:
    """How many elements are equal, as a vector of one element."""
    return (as_tensor(x, "EqualCount") == y).sum().astype(x.dtype).reshape((1,))


@primitive
def ResizeBilinear(
    x: Tensor, *, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """`ResizeBilinearV2` as MindSpore 1.x has it, with the size as a setting."""
    return ResizeBilinearV2(align_corners, half_pixel_centers)(x, size)


LRN = primitive(
    lrn, "LRN", depth_radius=5, bias=1.0, alpha=1.0, beta=0.5, norm_region="ACROSS_CHANNELS"
)
LpNorm = primitive(_lp_norm, "LpNorm", axis=(), p=2, keep_dims=False, epsilon=1e-12)
