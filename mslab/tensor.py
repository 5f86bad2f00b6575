"""Tensor: a handle on a NumPy array.

This file holds only what a tensor is. What it can do (`+`, `reshape`, `sum`...) is defined in
`ops/`, where each op attaches its own method.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mslab.dtype import Type, as_dtype, as_numpy
from mslab.listeners import active


class _Size(int):
    """An element count that can also be called: `x.size` today, `x.size()` in MindSpore 1.0."""

    def __call__(self) -> int:
        return int(self)


class Tensor:
    """An n-dimensional array of numbers of one dtype.

    Python floats become float32 and Python ints int64. A NumPy array is copied and keeps its dtype.
    """

    _data: np.ndarray

    def __init__(
        self, input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None
    ) -> None:
        if isinstance(input_data, Tensor):
            self._data = input_data.astype(dtype or input_data.dtype).copy()._data
            return
        if init is not None:
            self._data = np.zeros(shape, as_numpy(dtype))
            init(self._data)
        else:
            self._data = _to_array(input_data, dtype)
        for listener in active.get():
            listener.created(self._data)

    @staticmethod
    def from_numpy(array: np.ndarray) -> Tensor:
        """A tensor that shares its memory with `array`."""
        as_dtype(array.dtype)
        tensor = wrap(array.view())
        for listener in active.get():
            listener.created(tensor._data)
        return tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> int:
        return _Size(self._data.size)

    @property
    def dtype(self) -> Type:
        return as_dtype(self._data.dtype)

    def _read(self) -> np.ndarray:
        """The array, for Python to look at. Every way out of a tensor leads through here."""
        for listener in active.get():
            listener.read(self._data)
        return self._data

    def asnumpy(self) -> np.ndarray:
        """The values as a NumPy array, which shares the tensor's memory where it can."""
        return np.asarray(self._read(), order="C").view()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self._read().item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.asnumpy(), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self._read())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __len__(self) -> int:
        return len(self._data)

    def __hash__(self) -> int:
        return id(self)

    def __str__(self) -> str:
        return str(self._read())

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value= {self})"

    if TYPE_CHECKING:  # attached by `ops/`
        _Operator = Callable[..., "Tensor"]
        __add__: ClassVar[_Operator]
        __radd__: ClassVar[_Operator]
        __sub__: ClassVar[_Operator]
        __rsub__: ClassVar[_Operator]
        __mul__: ClassVar[_Operator]
        __rmul__: ClassVar[_Operator]
        __truediv__: ClassVar[_Operator]
        __rtruediv__: ClassVar[_Operator]
        __pow__: ClassVar[_Operator]
        __rpow__: ClassVar[_Operator]
        __matmul__: ClassVar[_Operator]
        __neg__: ClassVar[_Operator]
        __lt__: ClassVar[_Operator]
        __le__: ClassVar[_Operator]
        __gt__: ClassVar[_Operator]
        __ge__: ClassVar[_Operator]
        __getitem__: ClassVar[_Operator]

        def __getattr__(self, name: str) -> Any: ...


def wrap(array: np.ndarray) -> Tensor:
    """A tensor around this very array: no copy, no checks."""
    tensor = object.__new__(Tensor)
    tensor._data = array
    return tensor


def _to_array(data: Any, dtype: Any) -> np.ndarray:
    array = np.array(data, None if dtype is None else as_numpy(dtype), order="C")
    if (
        dtype is None
        and array.dtype == np.float64
        and not isinstance(data, np.ndarray | np.generic)
    ):
        return array.astype(np.float32)
    as_dtype(array.dtype)
    return array
