"""Many Tensor methods have two signatures in MindSpore: its older one, and PyTorch's.

`ops/` defines one of them. These tables add the other, and leave all further methods untouched.
"""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab import ops
from mslab.dispatch import Op
from mslab.dtype import Type, as_numpy
from mslab.ops.array.assignment import _in_place
from mslab.tensor import Tensor

_bitcast = Op("Bitcast", lambda x, *, dtype: np.asarray(x, order="C").view(dtype))


def _mint(name: str, home: str = "mint") -> Callable[..., Any]:
    """A function of `mint`, or a rare one of `ops`. It is loaded at its first call."""
    find = functools.cache(lambda: pkgutil.resolve_name(f"mslab.{home}:{name}"))

    def method(*args: Any, **kwargs: Any) -> Any:
        return find()(*args, **kwargs)

    method.__name__, method.__doc__ = name, f"See `{home}.{name}`."
    return method


def _view(self: Tensor, *sizes: Any, shape: Any = None, dtype: Any = None) -> Tensor:
    """The same elements in another shape or, given a dtype, the same bytes read as that."""
    if dtype is None and not (sizes and type(sizes[0]) is Type):
        return ops.reshape(self, sizes if shape is None else shape)
    return _bitcast(self, dtype=as_numpy(dtype or sizes[0]))


def _to(x: Tensor, *args: Any, non_blocking: bool = False, copy: bool = False, **named: Any) -> Any:
    """A device, a dtype or a tensor that has both; then, as flags, `non_blocking` and `copy`."""
    if unknown := named.keys() - {"device", "dtype", "other"}:
        raise TypeError(f"Tensor.to() got an unexpected keyword argument {unknown.pop()!r}")
    for target in (*args, *named.values()):
        if not isinstance(target, bool | None):
            x = x.astype(target.dtype if isinstance(target, Tensor) else target)
    return x


def _scatter(
    x: Tensor, dim: int, index: Tensor, src: Any = None, reduce: Any = None, *, value: Any = None
) -> Tensor:
    src = value if src is None else src
    if reduce == "multiply":
        raise NotImplementedError("mslab's scatter takes reduce='add', but not 'multiply'.")
    if reduce not in (None, "none", "add"):
        raise ValueError(f"reduce must be 'add' or 'multiply', but got {reduce!r}.")
    return _mint_scatter[reduce == "add"](x, dim, index, src)


def _first(kind: Any) -> Callable[..., bool]:
    return lambda x, first=None, *rest: isinstance(first, kind)


_mint_scatter = _mint("scatter"), _mint("scatter_add")

# Other words for the same parameters: for each method, the word and what `ops/` calls it.
WORDS = {
    "expand_as": "x=other",
    "index_select": "dim=axis",
    "isclose": "x2=other",
    "logical_and": "y=other",
    "logical_or": "y=other",
    "matmul": "tensor2=other",
    "nansum": "dim=axis keepdim=keepdims",
    "narrow": "dim=axis",
    "remainder": "divisor=other",
    "scatter": "axis=dim",
    "select": "dim=condition index=y",
    "sub": "y=other",
    "tile": "reps=dims",
}

# Other meanings: the keywords that ask for one, a test of the positional arguments that does
# too, and the function.
# fmt: off
SECOND: dict[str, tuple[str, Any, Callable[..., Any]]] = {
    "broadcast_to": ("", lambda x, *sizes: len(sizes) > 1, lambda x, *sizes: x.expand(sizes)),
    "copy_": ("non_blocking", lambda *args: len(args) > 2, lambda x, src, non_blocking: (
        x.copy_(src))),
    "count_nonzero": ("dim", None, _mint("count_nonzero")),
    "diag": ("diagonal", _first(int), _mint("diag")),
    "dot": ("", lambda x, *rest: x.ndim == 1, _mint("dot")),
    "index_add": ("dim index source alpha", _first(int), _mint("index_add")),
    "median": ("dim keepdim", None, lambda x, dim=-1, keepdim=False: ops.median(x, dim, keepdim)),
    "repeat": ("repeats", None, lambda x, repeats, **axis: x.repeat(repeats, **axis)),
    "repeat_interleave": ("output_size", None, _mint("repeat_interleave")),
    "round": ("", _first(int), lambda x, decimals: ops.round(x, decimals=decimals)),
    "scatter": ("reduce value", lambda *args: len(args) > 4, _scatter),
    "scatter_add": ("indices updates", _first(Tensor), lambda x, indices, updates: (
        ops.tensor_scatter_add(x, indices, updates))),
    "take": ("index", None, _mint("take")),
    "to": ("device other non_blocking", lambda x, *args: len(args) > 1 or _first(Tensor)(x, *args),
        _to),
    "unique": ("dim", lambda *args: len(args) > 4, _mint("unique")),
}

# The commonest take both signatures at once, which costs no further call.
BOTH: dict[str, Callable[..., Any]] = {
    "permute": lambda x, *order, dims=None, axis=None: (
        ops.transpose(x, order or dims or axis or ())),
    "split": lambda x, split_size=None, axis=0, *, dim=0, split_size_or_sections=None: ops.split(
        x, split_size_or_sections if split_size is None else split_size, axis or dim),
    "squeeze": lambda x, *axes, axis=None, dim=None: ops.squeeze(
        x, (axes if len(axes) > 1 else axes[0]) if axes else dim if axis is None else axis),
    "unsqueeze": lambda x, dim=None, *, axis=None: ops.expand_dims(x, axis if dim is None else dim),
    "view": _view,
    "where": lambda x, condition, y=None, *, other=None: (
        ops.where(condition, x, other if y is None else y)),
}
# fmt: on

# Methods that only `mint` has a function for, and further ones that change the tensor itself.
FROM_MINT = "addbmm addmv bitwise_not erfinv float_power gcd kthvalue logaddexp2 sinc"
IN_PLACE = "floor_divide index_add index_fill masked_scatter remainder scatter scatter_add sigmoid"


def _reworded(method: Any, words: dict[str, str]) -> Any:
    @functools.wraps(method)
    def either(*args: Any, **kwargs: Any) -> Any:
        if not kwargs:
            return method(*args)
        own = {words.get(word, word): value for word, value in kwargs.items()}
        return method(*args, **(own if len(own) == len(kwargs) else kwargs))

    return either


def _overloaded(method: Any, words: set[str], asks: Any, second: Any) -> Any:
    @functools.wraps(method)
    def either(*args: Any, **kwargs: Any) -> Any:
        if (kwargs and not words.isdisjoint(kwargs)) or (asks and asks(*args)):
            return second(*args, **kwargs)
        return method(*args, **kwargs)

    return either


def install() -> None:
    for name, (keywords, *rest) in SECOND.items():
        setattr(Tensor, name, _overloaded(getattr(Tensor, name), set(keywords.split()), *rest))
    for name, pairs in WORDS.items():
        words = dict(pair.split("=") for pair in pairs.split())
        setattr(Tensor, name, _reworded(getattr(Tensor, name), words))
    for name, method in BOTH.items():
        method.__doc__ = method.__doc__ or getattr(Tensor, name).__doc__
        method.__name__, method.__qualname__ = name, f"Tensor.{name}"
        setattr(Tensor, name, method)
    for name in FROM_MINT.split():
        setattr(Tensor, name, _mint(name))
    for name in ("fold", "unfold", "unique_consecutive"):
        setattr(Tensor, name, _mint(name, "ops"))
    for name in IN_PLACE.split():
        setattr(Tensor, f"{name}_", _in_place(name))
