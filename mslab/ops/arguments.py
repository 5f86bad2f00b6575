"""Checks and conversions that many ops share: axes, shapes and the dtype of a mixed result."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base.facts import wrong_type
from mslab.dtype import as_dtype
from mslab.tensor import Tensor

_FLOAT32 = np.dtype(np.float32)
_DTYPE_OF_KIND = {"b": np.dtype(bool), "i": np.dtype(np.int64), "f": _FLOAT32, "c": np.dtype("F")}
_RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def as_tensor(value: Any, who: str) -> Tensor:
    """`value` itself, once it is known to be a tensor."""
    if isinstance(value, Tensor):
        return value
    fix = "Wrap it: Tensor(x), or for a layer Tensor(x, float32)."
    if isinstance(value, np.ndarray):
        raise wrong_type(f"{who} takes a Tensor, but got a NumPy array. {fix}", np.ndarray)
    if isinstance(value, tuple | list) and value and isinstance(value[0], Tensor):
        raise TypeError(
            f"{who} takes a Tensor, but got a {type(value).__name__} of {len(value)} tensors. "
            "Pick the one you mean, such as x[0]."
        )
    if callable(value):
        fix = "Call it, and pass on its result: layer(x)."
    elif value is None:
        fix = "Does every construct end with a return?"
    raise wrong_type(f"{who} takes a Tensor, but got {type(value).__name__}. {fix}", type(value))


def check_tensors(user: str, **inputs: Any) -> None:
    """The same for several inputs, each of which the message names."""
    for name, value in inputs.items():
        if not isinstance(value, Tensor):
            fix = {
                tuple: "If the network returns several things, pick out the one to compare.",
                type(None): "Does construct end with a return?",
            }.get(type(value), f"Wrap it: Tensor({name}).")
            raise wrong_type(
                f"{user} needs {name} as a Tensor, not {type(value).__name__}. {fix}", type(value)
            )


def as_axis(axis: Any, ndim: int) -> int:
    """An axis counted from the front. A scalar is treated as if it had one axis."""
    if type(axis) is not int:
        if isinstance(axis, bool) or not hasattr(axis, "__index__"):
            raise TypeError(f"An axis must be an int, but got {axis!r}.")
        axis = operator.index(axis)
    count = ndim or 1
    if not -count <= axis < count:
        raise ValueError(f"The axis must be from {-count} to {count - 1} here, but got {axis}.")
    return axis % count


def as_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """One axis or several, as a tuple. None and () mean all of them."""
    if axis is None:
        return tuple(range(ndim))
    if isinstance(axis, Tensor):
        axis = axis.tolist()
    if not isinstance(axis, tuple | list):
        axis = (axis,)
    axes = tuple([as_axis(each, ndim) for each in axis])
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"Each axis may be named only once, but got {axis}.")
    return axes if axes and ndim else tuple(range(ndim))


def as_ints(sizes: Any) -> tuple[int, ...]:
    """A shape or a list of axes, given as `3`, `(2, 3)` or (from `*args`) `((2, 3),)`."""
    if type(sizes) is tuple and len(sizes) == 1:
        sizes = sizes[0]
    if type(sizes) is not tuple and isinstance(sizes, Tensor | np.ndarray):
        sizes = sizes.tolist()
    try:
        return tuple(map(operator.index, sizes if isinstance(sizes, tuple | list) else (sizes,)))
    except TypeError:
        raise TypeError(f"Expected whole numbers, such as (2, 3), but got {sizes!r}.") from None


def along(axis: int, index: Any) -> tuple:
    """The key that applies `index` to one axis and leaves the others whole."""
    return (slice(None),) * axis + (index,)


def common_dtype(*values: Any) -> np.dtype:
    """The dtype in which arrays and Python numbers meet.

    Unlike in NumPy, an int never widens a float, and a Python float makes an int a float32.
    """
    dtypes = [value.dtype for value in values if isinstance(value, np.ndarray)]
    result = functools.reduce(_wider, dtypes) if dtypes else np.dtype(bool)
    for value in values:
        if not isinstance(value, np.ndarray):
            kind = np.dtype(type(value)).kind if isinstance(value, bool | float | complex) else "i"
            if _RANK[kind] > _RANK[result.kind]:
                result = _wider(result, _DTYPE_OF_KIND[kind])
    return result


def _wider(a: np.dtype, b: np.dtype) -> np.dtype:
    if a == b:
        return a
    if "b" not in (a.kind, b.kind) and any(d.kind == "u" and d.itemsize > 1 for d in (a, b)):
        raise wrong_type(
            f"{as_dtype(a)} and {as_dtype(b)} tensors cannot be combined. "
            "Convert the unsigned one first, for example with x.astype(mindspore.int32).",
            as_dtype(a),
            as_dtype(b),
        )
    low, high = sorted((a, b), key=lambda dtype: _RANK[dtype.kind])
    return high if _RANK[low.kind] < 2 <= _RANK[high.kind] else np.promote_types(a, b)


def promote(*values: Any, to_float: bool = False) -> list[np.ndarray]:
    """The values as arrays of their common dtype."""
    dtype = common_dtype(*values)
    if to_float and dtype.kind not in "fc":
        dtype = _FLOAT32
    return [np.asarray(value).astype(dtype, copy=False) for value in values]


def scaled_dtype(a: Any, b: Any) -> np.dtype:
    """The dtype of `a * b`. A tensor without axes does not widen one that has some."""
    for factor, x in ((a, b), (b, a)):
        arrays = isinstance(factor, np.ndarray) and isinstance(x, np.ndarray)
        if arrays and x.ndim > factor.ndim == 0 and _RANK[factor.dtype.kind] <= _RANK[x.dtype.kind]:
            return x.dtype
    return common_dtype(a, b)


def promoting(
    function: Callable[..., Any], to_float: bool = False, scales: bool = False
) -> Callable[..., Any]:
    """A NumPy function of two arrays, under MindSpore's rules for mixed dtypes.

    With `scales`, the rules are those for products and quotients.
    """

    def mixed(a: Any, b: Any) -> Any:
        if not scales:
            return function(*promote(a, b, to_float=to_float))
        dtype = scaled_dtype(a, b)
        dtype = _FLOAT32 if to_float and dtype.kind not in "fc" else dtype
        # A factor such as 1 / 100000 is too small for float16, though the product may not be.
        wide = _FLOAT32 if dtype == np.float16 else dtype
        operands = [np.asarray(value).astype(wide, copy=False) for value in (a, b)]
        return function(*operands).astype(dtype, copy=False)

    def compute(a: Any, b: Any) -> Any:
        # NumPy already agrees for the usual case: floats with their like or with a plain number.
        x, y = (a, b) if type(a) is np.ndarray else (b, a)
        usual = (
            type(x) is np.ndarray
            and x.dtype.char in "fd"
            and (y.dtype is x.dtype if type(y) is np.ndarray else type(y) in (float, int))
        )
        try:
            return function(a, b) if usual else mixed(a, b)
        except ValueError:
            broadcast_shape(np.shape(a), np.shape(b))
            raise

    return compute


def on_floats(function: Callable[..., Any]) -> Callable[..., Any]:
    """A NumPy function of one array, for which ints and bools become float32."""
    return lambda x: function(x if x.dtype.kind in "fc" else x.astype(_FLOAT32))


def broadcast_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which all of `shapes` can be stretched."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"The shapes {', '.join(map(str, shapes[:-1]))} and {shapes[-1]} cannot be broadcast "
            "together. Counted from the last axis, their sizes must be equal or 1."
        ) from None
