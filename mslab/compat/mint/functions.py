"""`mint`. Beside `ops` it says `dim` for `axis`, counts in int64, and gives spreads over n - 1."""

import builtins
from typing import Any

import numpy as np

from mslab import context, ops
from mslab._base import checks
from mslab.compat import rare
from mslab.compat.mint import functional
from mslab.compat.mint.table import cast, each, floats, publish
from mslab.dtype import complex64, int64
from mslab.ops.arguments import along, as_axis, as_ints, as_tensor
from mslab.ops.array.scattering import _scattered
from mslab.tensor import Tensor

_AS_IN_OPS = """abs add addmm bitwise_and bitwise_or bitwise_xor broadcast_to clamp clip
    cross div divide dstack einsum eq exp2 eye flip floor_divide fmod full_like ge greater
    greater_equal gt histc hstack imag inverse isclose isfinite isinf isneginf le lerp less
    less_equal logaddexp logical_and logical_not logical_or logical_xor lt masked_select matmul
    maximum minimum mm mul nan_to_num ne neg negative nonzero not_equal ones_like outer pow real
    reciprocal remainder reshape roll round searchsorted sign square sub swapaxes t tile
    tril triu trunc unbind unsqueeze xlogy zeros_like arange argmax"""
_OF_FLOATS = """acos acosh arccos arccosh arcsinh arctan arctanh asin asinh atan atanh cos cosh erf
    erfc exp expm1 log log10 log1p log2 rsqrt sigmoid sin sinh tan tanh"""


def _long(pair: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return pair[0], cast(pair[1], int64)


def _wide(x: Tensor, dtype: Any) -> Tensor:
    """Totals of ints are int64."""
    return cast(x, dtype or (int64 if x._data.dtype.kind in "biu" else None))


def _on(device: str | None, dtype: Any) -> Any:
    """The dtype, once the device is known to be one of MindSpore's."""
    if device is not None:
        context.check_device({"npu": "Ascend", "cpu": "CPU"}.get(device, device))
    return dtype


def _extreme(paired: Any, alone: Any, pairwise: Any) -> Any:
    def adapter(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
        if isinstance(dim, Tensor) or other is not None:
            return pairwise(input, dim if other is None else other)
        return alone(input, None, keepdim) if dim is None else _long(paired(input, dim, keepdim))

    return adapter


def _spread(function: Any) -> Any:
    return lambda input, dim=None, *, correction=1, keepdim=False: function(
        input, dim, correction, keepdim
    )


def _kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """`(values, indices)` of the `k`-th smallest elements along `dim`."""
    both = _long(ops.topk(input, checks.plain_int("k", k), dim, largest=False))
    last = [x.narrow(dim, k - 1, 1) for x in both]
    return tuple(x if keepdim else x.squeeze(dim) for x in last)


def _index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    """A copy, with `alpha` times the slices of `source` added to the slices that `index` names."""
    return _scattered(input, along(as_axis(dim, input.ndim), index), source * alpha, "add")


def _fitting(src: Any, index: Tensor) -> Any:
    """What is scattered may be larger than its index."""
    return src[tuple(map(slice, index.shape))] if isinstance(src, Tensor) and src.ndim else src


def _diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The diagonal of a matrix, or a matrix with this vector as its diagonal."""
    if as_tensor(input, "diag").ndim == 2:
        return ops.diagonal(input, diagonal)
    above, below = builtins.max(diagonal, 0), builtins.max(-diagonal, 0)
    return ops.pad(ops.diag(input), (above, below, below, above))


def _dot(input: Tensor, other: Tensor) -> Tensor:
    """The inner product of two vectors."""
    if as_tensor(input, "dot").ndim != 1 or other.shape != input.shape:
        raise ValueError(f"dot takes two equal vectors, not {input.shape} and {other.shape}.")
    return input @ other


def _norm(
    input: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """The `p`-norm of all that lies along `dim`, taken as one vector; or the nuclear norm."""
    if p == "nuc":
        return ops.norm(input, p, dim, keepdim, dtype=dtype)
    return ops.vector_norm(input, 2 if p == "fro" else p, dim, keepdim, dtype=dtype)


def _unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values, or slices along `dim`, in order; if asked, positions and counts too."""
    if dim is None:
        return input.unique(True, return_inverse, return_counts)
    found = np.unique(input.asnumpy(), True, True, True, dim)
    first, inverse, counts = (Tensor(x.ravel(), int64) for x in found[1:])
    extras = [inverse] * return_inverse + [counts] * return_counts
    return (ops.gather(input, first, dim), *extras) if extras else ops.gather(input, first, dim)


def _repeat_interleave(
    input: Tensor, repeats: Any, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each slice along `dim` in its place: 1 2 becomes 1 1 2 2."""
    result = ops.repeat_interleave(input, repeats, dim)
    if output_size not in (None, result.shape[dim or 0]):
        raise ValueError(f"output_size is {output_size}, but the result is {result.shape}.")
    return result


def _randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Any = None,
    dtype: Any = None,
    device: str | None = None,
) -> Tensor:
    """Ints from `low` up to, but without, `high`. `low` may be left out."""
    if size is None or high is None:
        low, high, size = 0, low, high if size is None else size
    return ops.randint(low, high, size, generator, dtype=_on(device, dtype))


def _sampler(function: Any) -> Any:
    return lambda *size, generator=None, dtype=None, device=None: function(
        *size, dtype=_on(device, dtype), seed=generator
    )


def _triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    """`(x, A)`, where `A @ x` is `b` if only one triangle of `A` counts."""
    used = A.triu(int(unitriangular)) if upper else A.tril(-int(unitriangular))
    used = used + ops.eye(A.shape[-1], dtype=A.dtype) * unitriangular
    return (used.mT if transpose else used).inverse() @ b, A


# fmt: off
publish(globals(), borrowed=_AS_IN_OPS, adapters={
    **each(_OF_FLOATS, lambda f: lambda input: f(floats(input))),
    **each("atan2 arctan2", lambda f: lambda input, other: f(floats(input), floats(other))),
    **each("ceil floor", lambda f: lambda input: f(input) if input.is_floating_point() else input),
    **each("addcdiv addcmul", lambda f: lambda input, tensor1, tensor2, *, value=1: (
        f(input, tensor1, tensor2, value))),
    **{name: getattr(rare, name) for name in (
        "addbmm", "addmv", "erfinv", "float_power", "gcd", "logaddexp2", "sinc",
        "unique_consecutive")},
    "arcsin": lambda x: ops.asin(floats(x)),
    **each("frac sqrt", lambda f: lambda input: f(input)),
    "fix": ops.trunc,
    "bitwise_not": lambda input: ops.invert(input),
    "isnan": lambda tensor: ops.isnan(tensor),
    "allclose": Tensor.allclose,  # type: ignore[attr-defined]
    "equal": lambda input, other: input.shape == other.shape and bool((input == other).all()),
    "item": lambda input: input.item(),
    "polar": lambda abs, angle: abs * (angle.astype(complex64) * 1j).exp(),
    "softmax": lambda input, dim, *, dtype=None: ops.softmax(cast(input, dtype), dim),
    "npu_gelu": ops.gelu,
    "where": lambda condition, input=None, other=None: (
        ops.nonzero(condition, as_tuple=True) if input is None and other is None
        else ops.where(condition, input, other)),

    # Reductions
    **each("all any", lambda f: lambda input, dim=None, keepdim=False: f(input, dim, keepdim)),
    "argmin": lambda input, dim=None, keepdim=False: ops.argmin(input, dim, keepdim).long(),
    **each("amax amin", lambda f: lambda input, dim=(), keepdim=False: f(input, dim, keepdim)),
    **each("sum prod nansum", lambda f: lambda input, dim=None, keepdim=False, *, dtype=None: (
        f(x := _wide(input, dtype), dim, keepdim, dtype=x.dtype))),
    **each("cumsum cumprod", lambda f: lambda input, dim, dtype=None: f(_wide(input, dtype), dim)),
    **each("cummax cummin", lambda f: lambda input, dim: _long(f(input, dim))),
    **each("std var std_mean var_mean", _spread),
    "max": _extreme(ops.max, ops.amax, ops.maximum),
    "min": _extreme(ops.min, ops.amin, ops.minimum),
    "mean": lambda input, dim=None, keepdim=False, *, dtype=None: (
        ops.mean(cast(input, dtype), dim, keepdim)),
    "median": lambda input, dim=None, keepdim=False: (
        ops.median(input.flatten())[0] if dim is None else ops.median(input, dim, keepdim)),
    "logsumexp": lambda input, dim, keepdim=False: ops.logsumexp(floats(input), dim, keepdim),
    "count_nonzero": lambda input, dim=None: ops.count_nonzero(input, dim, dtype=int64),
    "bincount": lambda input, weights=None, minlength=0: (
        cast(ops.bincount(input, weights, minlength), int64 if weights is None else None)),
    "trace": lambda input: ops.trace(_wide(input, None)),
    "norm": _norm,
    "diff": lambda input, n=1, dim=-1, prepend=None, append=None: (
        ops.diff(input, n, dim, prepend, append)),

    # Order
    "argsort": lambda input, dim=-1, descending=False, stable=False: (
        ops.argsort(input, dim, descending).long()),
    "sort": lambda input, dim=-1, descending=False, stable=False: (
        _long(ops.sort(input, dim, descending))),
    "topk": lambda input, k, dim=-1, largest=True, sorted=True: (
        _long(ops.topk(input, k, dim, largest))),
    "kthvalue": _kthvalue,
    "unique": _unique,

    # Products
    "bmm": lambda input, mat2: ops.bmm(input, mat2),
    "baddbmm": lambda input, batch1, batch2, *, beta=1, alpha=1: (
        ops.baddbmm(input, batch1, batch2, beta, alpha)),
    "addr_": lambda input, vec1, vec2, beta=1, alpha=1: (
        input.copy_(beta * input + alpha * ops.outer(vec1, vec2))),
    "mv": lambda input, vec: ops.mv(input, vec),
    "dot": _dot,
    "vdot": lambda input, other: (
        _dot(input.real() - input.imag() * 1j if input._data.dtype.kind == "c" else input, other)),
    "cdist": lambda x1, x2, p=2.0, compute_mode="use_mm_for_euclid_dist_if_necessary": (
        ops.cdist(x1, x2, p)),  # the modes are ways to one result
    "triangular_solve": _triangular_solve,
    "conv2d": functional.conv2d,  # type: ignore[attr-defined]
    "conv_tbc": lambda input, weight, bias, pad=0: (
        ops.conv1d(input.permute(1, 2, 0), weight.T, bias, 1, "pad", pad).permute(2, 0, 1)),

    # Shapes and parts
    **each("cat concat stack", lambda f: lambda tensors, dim=0: f(tensors, dim)),
    "chunk": lambda input, chunks, dim=0: ops.chunk(input, chunks, dim),
    "split": lambda tensor, split_size_or_sections, dim=0: (
        ops.split(tensor, split_size_or_sections, dim)),
    "clone": lambda input: ops.deepcopy(input),
    "flatten": lambda input, start_dim=0, end_dim=-1: input.flatten(start_dim, end_dim),
    "ravel": lambda input: input.flatten(),
    "squeeze": lambda input, dim=None: ops.squeeze(input, dim),
    "permute": lambda input, dims: ops.permute(input, dims),
    "transpose": lambda input, dim0, dim1: ops.swapaxes(input, dim0, dim1),
    "meshgrid": lambda *tensors, indexing=None: ops.meshgrid(
        *(tensors[0] if isinstance(tensors[0], tuple | list) else tensors),
        indexing=indexing or "ij"),
    "repeat_interleave": _repeat_interleave,
    "diag": _diag,
    "narrow": lambda input, dim, start, length: ops.narrow(input, dim, start, length),
    "select": lambda input, dim, index: input[along(as_axis(dim, input.ndim), index)],
    "gather": lambda input, dim, index: ops.gather_elements(input, dim, index),
    "take": lambda input, index: ops.gather(input.flatten(), index, 0),
    "index_select": lambda input, dim, index: ops.index_select(input, dim, index),
    "index_add": _index_add,
    "scatter": lambda input, dim, index, src: ops.scatter(input, dim, index, _fitting(src, index)),
    "scatter_add": lambda input, dim, index, src: (
        ops.tensor_scatter_elements(input, index, _fitting(src, index), dim, "add")),

    # New tensors
    **each("zeros ones", lambda f: lambda size, *, dtype=None: f(size, dtype)),
    "empty": lambda *size, dtype=None, device=None, pin_memory=False: (
        ops.zeros(as_ints(size), _on(device, dtype))),
    "empty_like": lambda input, *, dtype=None, device=None, pin_memory=False: (
        ops.zeros_like(input, dtype=_on(device, dtype))),
    "full": lambda size, fill_value, *, dtype=None: (
        ops.full(size, fill_value, dtype=dtype or Tensor(fill_value).dtype)),
    "linspace": lambda start, end, steps, *, dtype=None: (
        cast(ops.linspace(start, end, steps), dtype)),
    **each("rand randn", _sampler),
    **each("rand_like randn_like", lambda f: lambda input, *, dtype=None, device=None: (
        f(input, dtype=_on(device, dtype or input.dtype)))),
    "randint": _randint,
    "randint_like": lambda input, low=0, high=None, *, dtype=None, device=None: (
        _randint(low, high, input.shape, dtype=dtype or input.dtype, device=device)),
    "randperm": lambda n, *, generator=None, dtype=int64: (
        ops.shuffle(ops.arange(n, dtype=dtype), generator)),
    "normal": lambda mean=0.0, std=1.0, size=None, generator=None: (
        ops.normal(size or (), mean, std, generator)),
    "bernoulli": lambda input, *, generator=None: ops.bernoulli(input, input, generator),
    "multinomial": lambda input, num_samples, replacement=False, *, generator=None: (
        ops.multinomial(input, num_samples, replacement, generator).long()),
})
# fmt: on
