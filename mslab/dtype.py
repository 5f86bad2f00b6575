"""The element types of tensors."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

_BY_NUMPY: dict[np.dtype, Type] = {}


class Type:
    """A tensor's element type, such as `float32`."""

    def __init__(self, name: str, numpy_type: type) -> None:
        self._name, self._numpy = name, np.dtype(numpy_type)
        _BY_NUMPY[self._numpy] = self

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"mindspore.{self._name.lower()}"

    def __reduce__(self) -> tuple:
        return as_dtype, (self._numpy,)  # a copy of a dtype is the dtype itself


bool_ = Type("Bool", np.bool_)
int8, uint8 = Type("Int8", np.int8), Type("UInt8", np.uint8)
int16, uint16 = Type("Int16", np.int16), Type("UInt16", np.uint16)
int32, uint32 = Type("Int32", np.int32), Type("UInt32", np.uint32)
int64, uint64 = Type("Int64", np.int64), Type("UInt64", np.uint64)
float16 = Type("Float16", np.float16)
float32 = Type("Float32", np.float32)
float64 = Type("Float64", np.float64)
complex64 = Type("Complex64", np.complex64)
complex128 = Type("Complex128", np.complex128)
string = Type("String", np.str_)


def as_dtype(kind: Any) -> Type:
    """The dtype for a dtype, a NumPy type, a Python type or a name."""
    if isinstance(kind, Type):
        return kind
    if kind is builtins.float:
        return float32
    try:
        numpy_type = np.dtype(kind)
        return string if numpy_type.kind in "US" else _BY_NUMPY[numpy_type]
    except (TypeError, KeyError):
        raise TypeError(f"{kind!r} is not a tensor dtype. Use one such as float32.") from None


def as_numpy(kind: Any) -> np.dtype:
    """NumPy's dtype for anything that `as_dtype` takes."""
    return as_dtype(kind)._numpy
