"""Putting tensors together and taking them apart: concat, split, tile and pad."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.kernels import views
from mslab.ops.arguments import along, as_axis, as_ints, as_tensor
from mslab.ops.array.indexing import gather
from mslab.ops.array.shape import expand_dims
from mslab.ops.define import method, primitive
from mslab.ops.gradient import stop_gradient
from mslab.ops.precision import will_match
from mslab.tensor import Tensor


def _cut(x: Tensor, ends: Sequence[int], axis: int) -> tuple[Tensor, ...]:
    return tuple(x[along(axis, slice(*pair))] for pair in itertools.pairwise([0, *ends]))


def _concat_grads(g: Tensor, out: Tensor, *parts: Tensor, axis: int) -> tuple[Tensor, ...]:
    return _cut(g, list(itertools.accumulate(part.shape[axis] for part in parts)), axis)


def _pad_grad(g: Tensor, out: Tensor, x: Tensor, widths: Any, value: float) -> Tensor:
    return g[tuple(slice(w[0], w[0] + n) for w, n in zip(widths, x.shape, strict=True))]


_concat = Op(
    "Concat",
    lambda *xs, axis: np.concatenate(xs, axis),
    joint=_concat_grads,
    kind="join",
    recipe=views.concat,
)
_pad = Op(
    "Pad",
    lambda x, *, widths, value: np.pad(x, widths, constant_values=value),
    _pad_grad,
    kind="view",
)


def _several(tensors: Any, who: str) -> list[Tensor]:
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"{who} takes its tensors in one tuple or list: {who}((a, b)).")
    if not tensors:
        raise ValueError(f"{who} needs at least one tensor.")
    return [as_tensor(each, who) for each in tensors]


def concat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they already have.

    The other axes must agree: along axis 0, (a, n) and (b, n) give (a + b, n).

    >>> print(ops.concat((Tensor([[1, 2]]), Tensor([[3]])), axis=1))
    [[1 2 3]]
    """
    shapes = [each.shape for each in _several(tensors, "concat")]
    axis = as_axis(axis, len(shapes[0]))
    if () in shapes or len({(len(s), s[:axis], s[axis + 1 :]) for s in shapes}) > 1:
        raise ValueError(
            f"To be joined, tensors must have axis {axis} and agree in all their other axes, "
            f"but the shapes are {shapes}."
        )
    if not will_match(*tensors):
        raise RuntimeError(f"concat needs one dtype, but got {[str(x.dtype) for x in tensors]}.")
    return _concat(*tensors, axis=axis)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    k tensors of shape (n,) give (k, n), or with `axis=1` (n, k).

    >>> print(ops.stack((Tensor([1, 2, 3]), Tensor([4, 5, 6]))))
    [[1 2 3]
     [4 5 6]]
    """
    shapes = [each.shape for each in _several(tensors, "stack")]
    if not will_match(*tensors):
        raise wrong_type(
            f"stack needs one dtype, but got {[str(x.dtype) for x in tensors]}.",
            *[x.dtype for x in tensors],
        )
    if len(set(shapes)) > 1:
        raise ValueError(f"stack needs tensors of one shape, but got {shapes}.")
    return concat([expand_dims(each, axis) for each in tensors], axis)


@method()
def _stack_with(first: Tensor, rest: list[Tensor], dtype: Any) -> Tensor:
    """What `Tensor([first, *rest])` does. It makes new data, so no gradient flows back."""
    return stop_gradient(stack([row.astype(dtype, copy=False) for row in (first, *rest)]))


def _at_least(x: Tensor, ndim: int) -> Tensor:
    return x.reshape((1,) * (ndim - x.ndim) + x.shape)


def vstack(inputs: Sequence[Tensor]) -> Tensor:
    """Join tensors as rows, one below the other."""
    return concat([_at_least(x, 2) for x in _several(inputs, "vstack")])


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side."""
    parts = [_at_least(x, 1) for x in _several(tensors, "hstack")]
    return concat(parts, 0 if parts[0].ndim == 1 else 1)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side, taking each vector as a column."""
    parts = _several(tensors, "column_stack")
    return concat([x.reshape(-1, 1) if x.ndim < 2 else x for x in parts], 1)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their third axis."""
    parts = _several(tensors, "dstack")
    return concat([_at_least(x, 2)[..., None] if x.ndim < 3 else x for x in parts], 2)


def split(tensor: Tensor, split_size_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of one size (the last may be smaller), or of the listed sizes."""
    axis, sizes = as_axis(axis, as_tensor(tensor, "split").ndim), split_size_or_sections
    total = tensor.shape[axis]
    if not isinstance(sizes, tuple | list):
        if sizes <= 0:
            raise ValueError(f"The size of a piece must be positive, but got {sizes}.")
        return _cut(tensor, range(sizes, max(total, 1) + sizes, sizes), axis)
    if sum(sizes) != total or min(sizes) < 0:
        raise ValueError(f"The sizes {sizes} must add up to {total}, the size of axis {axis}.")
    return _cut(tensor, list(itertools.accumulate(sizes)), axis)


def chunk(input: Tensor, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` pieces, all of one size but the last.

    >>> [piece.tolist() for piece in ops.chunk(Tensor([1, 2, 3, 4, 5]), 3)]
    [[1, 2], [3, 4], [5]]
    """
    if chunks <= 0:
        raise ValueError(f"chunks must be positive, but got {chunks}.")
    return split(input, -(-input.shape[as_axis(axis, input.ndim)] // chunks) or 1, axis)


@method()
def tensor_split(input: Tensor, indices_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into so many pieces of nearly one size, or at the listed positions."""
    axis = as_axis(axis, input.ndim)
    total = input.shape[axis]
    if isinstance(indices_or_sections, tuple | list):
        return _cut(input, [*indices_or_sections, total], axis)
    return split(input, [len(p) for p in np.array_split(range(total), indices_or_sections)], axis)


@method()
def vsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` between rows."""
    return tensor_split(input, indices_or_sections, 0)


@method()
def hsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` between columns."""
    return tensor_split(input, indices_or_sections, 1)


def _split_evenly(x: Tensor, *, axis: int = 0, output_num: int = 1) -> tuple[Tensor, ...]:
    """Cut into `output_num` pieces of one size."""
    if output_num <= 0 or x.shape[as_axis(axis, x.ndim)] % output_num:
        raise ValueError(f"Axis {axis} of shape {x.shape} does not split into {output_num}.")
    return tensor_split(x, output_num, axis)


def unstack(input_x: Tensor, axis: int = 0) -> tuple[Tensor, ...]:
    """All the slices along `axis`: the reverse of `stack`."""
    axis = as_axis(axis, as_tensor(input_x, "unstack").ndim)
    return tuple(input_x[along(axis, i)] for i in range(input_x.shape[axis]))


@method()
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """All the slices along `dim`: the reverse of `stack`."""
    return unstack(input, dim)


def _unstack_counted(x: Tensor, *, axis: int = 0, num: int | None = None) -> tuple[Tensor, ...]:
    """All the slices along `axis`, of which there must be `num` if that is given."""
    slices = unstack(x, axis)
    if num not in (None, len(slices)):
        raise ValueError(f"num is {num}, but axis {axis} has {len(slices)} slices.")
    return slices


@method()
def tile(input: Tensor, dims: Any) -> Tensor:
    """Lay copies of the whole tensor side by side: `dims[i]` of them along axis `i`."""
    counts = as_ints(dims)
    sizes = (1,) * (len(counts) - as_tensor(input, "tile").ndim) + input.shape
    pairs = list(zip((1,) * (len(sizes) - len(counts)) + counts, sizes, strict=True))
    spaced = input.reshape([n for size in sizes for n in (1, size)])
    copies = spaced.broadcast_to([n for pair in pairs for n in pair])
    return copies.reshape([count * size for count, size in pairs])


def repeat_interleave(input: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis` in its place: 1 2 becomes 1 1 2 2."""
    x, axis = (input.flatten(), 0) if axis is None else (input, as_axis(axis, input.ndim))
    return gather(x, Tensor(np.arange(x.shape[axis]).repeat(as_ints(repeats))), axis)


def repeat_elements(x: Tensor, rep: int, axis: int = 0) -> Tensor:
    """Repeat each slice along `axis` in its place, `rep` times."""
    return repeat_interleave(x, rep, axis)


def meshgrid(*inputs: Tensor, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Coordinate grids from vectors. With "xy" the first runs along rows, with "ij" down them."""
    checks.one_of("indexing", indexing, ("xy", "ij"))
    axes = list(range(len(inputs)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [as_tensor(inputs[axis], "meshgrid").size for axis in axes]
    return tuple(
        x.reshape(-1, *[1] * (len(axes) - 1 - axis)).broadcast_to(shape)
        for x, axis in zip(inputs, axes, strict=True)
    )


def _pad_axes(x: Tensor, widths: Any, mode: str = "constant", value: float = 0) -> Tensor:
    """Pad by one `(before, after)` pair for each axis. The modes are those of `np.pad`."""
    widths = tuple(as_ints(pair) for pair in widths)
    if len(widths) != as_tensor(x, "Pad").ndim or any(len(w) != 2 or min(w) < 0 for w in widths):
        raise ValueError(
            f"A tensor of shape {x.shape} needs {x.ndim} pairs (before, after) of paddings that "
            f"are not negative, but got {widths}."
        )
    if mode == "constant":
        return _pad(x, widths=widths, value=value)
    for axis, pair in enumerate(widths):
        if any(pair):
            sources = np.pad(np.arange(x.shape[axis]), pair, mode)  # type: ignore[call-overload]
            x = gather(x, Tensor(sources), axis)
    return x


def pad(input_x: Tensor, padding: Any, mode: str = "constant", value: Any = None) -> Tensor:
    """Pad the last axes. `padding` is (left, right, top, bottom, ...); a negative entry crops."""
    modes = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    flat, ndim = as_ints(padding), as_tensor(input_x, "pad").ndim
    checks.one_of("mode", mode, modes)
    if value is not None and mode != "constant":
        raise ValueError(f"value is only for the mode 'constant', but the mode is {mode!r}.")
    if len(flat) % 2 or len(flat) > 2 * ndim:
        raise ValueError(f"padding needs two numbers for each of up to {ndim} axes: got {flat}.")
    pairs = np.array(flat + (0,) * (2 * ndim - len(flat)), int).reshape(-1, 2)[::-1]
    if (pairs < 0).any():
        input_x = input_x[tuple(slice(-a, b or None) for a, b in np.minimum(pairs, 0))]
    return _pad_axes(input_x, np.maximum(pairs, 0), modes[mode], value or 0)


def _mirror_pad(x: Tensor, paddings: Tensor, *, mode: str = "REFLECT") -> Tensor:
    """Pad with a mirror image, which repeats the edge ("SYMMETRIC") or does not ("REFLECT")."""
    checks.one_of("mode", mode, ("REFLECT", "SYMMETRIC"))
    return _pad_axes(x, paddings.tolist(), mode.lower())


cat, row_stack = concat, vstack
method("split")(lambda x, split_size, axis=0, *, dim=0: split(x, split_size, axis or dim))
method("chunk")(lambda x, chunks, axis=0, *, dim=0: chunk(x, chunks, axis or dim))
method("repeat_interleave")(lambda x, repeats, dim=None: repeat_interleave(x, repeats, dim))


@method("repeat")
def _repeat_method(self: Tensor, *repeats: Any, axis: int | None = None) -> Tensor:
    """Tile the tensor: `x.repeat(2, 1)`. With `axis`, repeat each slice in its place."""
    if axis is not None:
        return repeat_interleave(self, repeats, axis)
    if len(as_ints(repeats)) < self.ndim:
        raise ValueError(f"repeat needs a count for each of the {self.ndim} axes: got {repeats}.")
    return tile(self, repeats)


Concat = primitive(concat, "Concat", axis=0)
Stack = primitive(stack, "Stack", axis=0)
Split = primitive(_split_evenly, "Split")
Unstack = primitive(_unstack_counted, "Unstack")
Tile = primitive(tile, "Tile")
Meshgrid = primitive(lambda xs, *, indexing="xy": meshgrid(*xs, indexing=indexing), "Meshgrid")
Pad = primitive(lambda x, *, paddings: _pad_axes(x, paddings), "Pad")
MirrorPad = primitive(_mirror_pad, "MirrorPad")


Concat.__doc__ = """
`concat` as an object, with the axis as a setting: (n, a) and (n, b) give (n, a + b) here.

>>> side_by_side = ops.Concat(axis=1)
>>> side_by_side((ops.ones((2, 3)), ops.ones((2, 4)))).shape
(2, 7)
"""
