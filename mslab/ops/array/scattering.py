"""The reverse of gathering: sending values to the places that indices name.

The `tensor_scatter_*` functions return a changed copy. The `scatter_*` ones change a Parameter.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dispatch import Op
from mslab.kernels import sums
from mslab.ops.arguments import along, as_axis, as_tensor
from mslab.ops.array.assignment import assign
from mslab.ops.array.creation import zeros
from mslab.ops.array.keys import join_key, split_key
from mslab.ops.define import method, primitive
from mslab.tensor import Tensor


def _combine(x: np.ndarray, updates: Any, *at: np.ndarray, key: tuple, how: np.ufunc) -> np.ndarray:
    if how is np.add:
        return sums.added_at(x, join_key(key, at), updates)
    result = x.copy()
    how.at(result, join_key(key, at), updates)  # a place that is named twice is changed twice
    return result


_scatter_add = Op(
    "ScatterAdd",
    _combine,
    lambda g, *_, **__: g,
    lambda g, out, x, updates, *at, key, how: g[join_key(key, at)],
)
_scatter_other = Op("Scatter", _combine)
_COMBINATIONS = {"mul": np.multiply, "div": np.divide, "max": np.maximum, "min": np.minimum}


def _scattered(x: Tensor, place: Any, updates: Any, how: str) -> Tensor:
    """A copy of `x` in which `x[place]` is combined with `updates`."""
    if how == "update":
        result = as_tensor(x, "scatter").copy()
        result[place] = updates
        return result
    key, indices = split_key(place)
    if how in ("add", "sub"):
        return _scatter_add(x, updates if how == "add" else -updates, *indices, key=key, how=np.add)
    return _scatter_other(x, updates, *indices, key=key, how=_COMBINATIONS[how])


def _family(name: str, place: Callable[[Tensor], Any], how: str, doc: str) -> tuple[Any, Any]:
    in_place = not name.startswith("tensor")

    def function(
        input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
    ) -> Tensor:
        result = _scattered(input_x, place(as_tensor(indices, name)), updates, how)
        return assign(input_x, result) if in_place else result

    function.__name__ = function.__qualname__ = f"{name}_{how}"
    function.__doc__ = f"Apply `updates` with '{how}' to {doc}."
    return function, primitive(
        function, function.__name__.title().replace("_", ""), use_locking=how == "update"
    )


def _rows(how: str) -> tuple[Any, Any]:
    return _family("scatter", lambda rows: rows, how, "these rows of a Parameter, in place")


def _points(how: str) -> tuple[Any, Any]:
    return _family("scatter_nd", _coordinates, how, "these coordinates of a Parameter, in place")


def _copied(how: str) -> tuple[Any, Any]:
    return _family("tensor_scatter", _coordinates, how, "these coordinates of a copy")


def _coordinates(indices: Tensor) -> tuple[Tensor, ...]:
    return indices.unbind(-1)


scatter_update, ScatterUpdate = _rows("update")
scatter_add, ScatterAdd = _rows("add")
ScatterSub = _rows("sub")[1]
scatter_mul, ScatterMul = _rows("mul")
scatter_div, ScatterDiv = _rows("div")
scatter_max, ScatterMax = _rows("max")
scatter_min, ScatterMin = _rows("min")
scatter_nd_update, ScatterNdUpdate = _points("update")
scatter_nd_add, ScatterNdAdd = _points("add")
scatter_nd_sub, ScatterNdSub = _points("sub")
tensor_scatter_update, TensorScatterUpdate = _copied("update")
tensor_scatter_add, TensorScatterAdd = _copied("add")
tensor_scatter_sub, TensorScatterSub = _copied("sub")


def scatter_nd(indices: Tensor, updates: Tensor, shape: Any) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates in the last axis of `indices`."""
    blank = zeros(shape, as_tensor(updates, "scatter_nd").dtype)
    expected = indices.shape[:-1] + blank.shape[indices.shape[-1] :]
    if updates.shape != expected:
        raise ValueError(f"For these indices, updates must be {expected}, but is {updates.shape}.")
    return tensor_scatter_add(blank, indices, updates)


def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Any, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """A copy in which each update goes (or is added) to the position along `axis` in `indices`."""
    checks.one_of("reduction", reduction, ("none", "add"))
    if as_tensor(indices, "scatter").ndim != input_x.ndim:
        raise ValueError(f"The index needs {input_x.ndim} axes, but has shape {indices.shape}.")
    place: list[Any] = list(np.indices(indices.shape, sparse=True))
    place[as_axis(axis, input_x.ndim)] = indices
    return _scattered(input_x, tuple(place), updates, "add" if reduction == "add" else "update")


def scatter(input: Tensor, axis: int, index: Tensor, src: Any) -> Tensor:
    """A copy in which each element of `src` goes to the position along `axis` in `index`."""
    return tensor_scatter_elements(input, index, src, axis)


@method()
def index_add(
    x: Tensor,
    indices: Tensor,
    y: Tensor,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Tensor:
    """Add the slices of `y` to these slices of the Parameter `x`, in place."""
    return assign(x, _scattered(x, along(as_axis(axis, x.ndim), indices), y, "add"))


@method()
def index_fill(x: Tensor, axis: int, index: Tensor, value: Any) -> Tensor:
    """A copy in which these slices along `axis` hold `value`."""
    return _scattered(x, along(as_axis(axis, x.ndim), index), value, "update")


def unsorted_segment_sum(input_x: Tensor, segment_ids: Tensor, num_segments: int) -> Tensor:
    """Row `i` is the sum of the slices whose id is `i`. Slices with a negative id are left out."""
    shape = (int(num_segments), *input_x.shape[segment_ids.ndim :])
    counted = (segment_ids >= 0).reshape(segment_ids.shape + (1,) * (len(shape) - 1))
    return _scattered(
        zeros(shape, input_x.dtype), segment_ids.clamp(0), input_x.where(counted, 0), "add"
    )


@method("index_put")
def _index_put(self: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Tensor:
    """A copy with `values` put, or added, at the places that the index tensors name."""
    return _scattered(self, tuple(indices), values, "add" if accumulate else "update")


@method("masked_scatter")
def _masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """A copy in which the places where `mask` is true take the elements of `source` in turn."""
    mask = mask.broadcast_to(self.shape)
    turn = (mask.cumsum() - 1).reshape(self.shape).clamp(0)
    return source.flatten()[turn].where(mask, self)


method("scatter")(lambda x, dim, index, src: scatter(x, dim, index, src))
method("scatter_")(lambda x, dim, index, src: x.copy_(scatter(x, dim, index, src)))
method("scatter_add")(lambda x, dim, index, src: tensor_scatter_elements(x, index, src, dim, "add"))

ScatterNd = primitive(scatter_nd, "ScatterNd")
UnsortedSegmentSum = primitive(unsorted_segment_sum, "UnsortedSegmentSum")
