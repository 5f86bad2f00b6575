"""Transforms for any column, and ways to combine transforms."""

from __future__ import annotations

import operator as _operator
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.random import Generator

from mslab._base import checks
from mslab.dataset.transform import (
    Batchwise,
    Pointwise,
    Splitting,
    Transform,
    apply_all,
    callables,
    is_built_in,
)
from mslab.dataset.values import is_pil
from mslab.dtype import as_numpy, bool_

__all__ = [
    "Compose",
    "Concatenate",
    "Duplicate",
    "Fill",
    "Mask",
    "OneHot",
    "PadEnd",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "Relational",
    "Slice",
    "TypeCast",
    "Unique",
]

Relational = IntEnum("Relational", "EQ NE GT GE LT LE", start=0)
_Values = tuple[Any, ...]


class TypeCast(Pointwise):
    """Convert to another dtype, such as `int32` for labels.

    >>> transforms.TypeCast(mindspore.int32)(np.array([1.9, -1.9]))
    array([ 1, -1], dtype=int32)
    """

    def __init__(self, data_type: Any) -> None:
        if data_type is None:
            raise TypeError("TypeCast needs a dtype, such as int32, but got None.")
        self.data_type = np.dtype(float) if data_type is float else as_numpy(data_type)

    def _mslab_many(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.data_type, copy=False)


class OneHot(Batchwise):
    """Turn a label into `num_classes` zeros with a one at its place, softened by the rate.

    y[k] = (1 - smoothing_rate) * (k == label) + smoothing_rate / num_classes

    >>> transforms.OneHot(4)(2).tolist()
    [0, 0, 1, 0]
    """

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = checks.integer("num_classes", num_classes)
        self.smoothing_rate = checks.number("smoothing_rate", smoothing_rate, 0, 1)

    def _mslab_many(self, labels: np.ndarray) -> np.ndarray:
        if labels.dtype.kind not in "iu":
            raise RuntimeError(
                f"{self._mslab_name} needs integer labels, not {labels.dtype}. Use TypeCast first."
            )
        if labels.size and not 0 <= labels.min() <= labels.max() < self.num_classes:
            wrong = labels.min() if labels.min() < 0 else labels.max()
            raise RuntimeError(
                f"{self._mslab_name} needs labels from 0 to {self.num_classes - 1}, but got "
                f"{wrong}."
            )
        labels = labels.reshape(len(labels), *(size for size in labels.shape[1:] if size != 1))
        hot = labels[..., None] == np.arange(self.num_classes)
        if self.smoothing_rate:
            return hot * (1 - self.smoothing_rate) + self.smoothing_rate / self.num_classes
        return hot.astype(labels.dtype)


class Fill(Batchwise):
    """Replace every element by `fill_value`."""

    def __init__(self, fill_value: Any) -> None:
        self.fill_value = fill_value

    def _mslab_many(self, values: np.ndarray) -> np.ndarray:
        return np.full(values.shape, self.fill_value, _room_for(self.fill_value, values))


class Mask(Batchwise):
    """Compare each element with `constant`, by an operator such as `Relational.EQ`."""

    def __init__(self, operator: Relational, constant: Any, dtype: Any = bool_) -> None:
        self.operator = checks.of_type("operator", operator, Relational)
        self.constant, self.dtype = constant, as_numpy(dtype)

    def _mslab_many(self, values: np.ndarray) -> np.ndarray:
        compare = getattr(_operator, self.operator.name.lower())
        return np.asarray(compare(values, self.constant), self.dtype)


class Slice(Transform):
    """Keep part of each axis, given as an int, a list of ints, a slice, or None for all."""

    def __init__(self, *slices: Any) -> None:
        self._mslab_slices = slices

    def _mslab_one(self, value: Any, random: Generator) -> np.ndarray:
        value = np.asarray(value)
        try:
            for axis, part in enumerate(self._mslab_slices):
                if part is not None and part is not Ellipsis:
                    value = value.take(np.arange(value.shape[axis])[part].reshape(-1), axis)
        except IndexError:
            raise RuntimeError(
                f"{self._mslab_name} cannot take {self._mslab_slices} from the shape {value.shape}."
            ) from None
        return value


class PadEnd(Transform):
    """Fill up, or cut off, the end of each axis to reach `pad_shape`. None leaves an axis."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Any = None) -> None:
        self.pad_shape, self.pad_value = checks.sequence("pad_shape", pad_shape), pad_value

    def _mslab_one(self, value: Any, random: Generator) -> np.ndarray:
        return pad_end(np.asarray(value), self.pad_shape, self.pad_value)


class Concatenate(Transform):
    """Join one-dimensional columns into one, between `prepend` and `append`."""

    _mslab_joint = True

    def __init__(self, axis: int = 0, prepend: Any = None, append: Any = None) -> None:
        checks.integer("axis", axis, -1, 0)
        self.prepend, self.append = prepend, append

    def _mslab_row(self, values: _Values, random: Generator) -> _Values:
        parts = [part for part in (self.prepend, *values, self.append) if part is not None]
        if any(np.ndim(part) != 1 for part in parts):
            raise RuntimeError(
                f"{self._mslab_name} joins vectors, but got the shapes "
                f"{[np.shape(p) for p in parts]}."
            )
        return (np.concatenate(parts),)


class Duplicate(Splitting):
    """Make two columns of one."""

    def _mslab_one(self, value: Any, random: Generator) -> _Values:
        return value, value.copy()


class Unique(Splitting):
    """Give three columns: the distinct values, each element's place among them, their counts."""

    def _mslab_one(self, value: Any, random: Generator) -> _Values:
        distinct, first, places, counts = np.unique(np.ravel(value), True, True, True)
        order = first.argsort()  # as they first appear, not sorted
        places = order.argsort()[places].astype(np.int32)
        return distinct[order], places, counts[order].astype(np.int32)


class Compose(Transform):
    """Apply transforms or functions one after the other.

    Called directly, it returns a tuple if Pillow is involved, as in MindSpore.
    """

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = callables("transforms", checks.sequence("transforms", transforms))
        self._mslab_joint = any(
            not is_built_in(part) or part._mslab_joint for part in self.transforms
        )

    def _mslab_chosen(self, random: Generator) -> list[Any]:
        return self.transforms

    def _mslab_keeps_tuple(self, values: _Values) -> bool:
        in_python = any(getattr(part, "_mslab_in_python", False) for part in self.transforms)
        return type(self) is Compose and (in_python or is_pil(values[0]))

    def _mslab_row(self, values: _Values, random: Generator) -> _Values:
        return apply_all(self._mslab_chosen(random), values, random)

    def _mslab_one(self, value: Any, random: Generator) -> Any:
        return self._mslab_row((value,), random)[0]


class RandomApply(Compose):
    """Apply all the transforms with probability `prob`, and otherwise none."""

    def __init__(self, transforms: Sequence[Callable[..., Any]], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = checks.number("prob", prob, 0, 1)

    def _mslab_chosen(self, random: Generator) -> list[Any]:
        return self.transforms if random.random() < self.prob else []


class RandomChoice(Compose):
    """Apply one of the transforms, chosen at random."""

    def _mslab_chosen(self, random: Generator) -> list[Any]:
        return [self.transforms[random.integers(len(self.transforms))]]


class RandomOrder(Compose):
    """Apply all the transforms, in a random order."""

    def _mslab_chosen(self, random: Generator) -> list[Any]:
        return [self.transforms[place] for place in random.permutation(len(self.transforms))]


def pad_end(value: np.ndarray, shape: Sequence[int | None], filler: Any) -> np.ndarray:
    if len(shape) != value.ndim:
        raise RuntimeError(f"A value of shape {value.shape} cannot be padded to {list(shape)}.")
    sizes = [new or old for new, old in zip(shape, value.shape, strict=True)]
    padded = np.zeros(sizes, _room_for(filler, value))
    if filler is not None:
        padded[...] = filler
    shared = tuple(slice(size) for size in map(min, sizes, value.shape))
    padded[shared] = value[shared]
    return padded


def _room_for(filler: Any, values: np.ndarray) -> np.dtype:
    """The dtype of `values`, widened if the filler is a longer text."""
    return np.result_type(values, np.array(filler)) if isinstance(filler, str) else values.dtype
