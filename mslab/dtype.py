"""The element types of tensors."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

__all__ = [
    "Type", "bfloat16", "bool", "bool_", "byte", "cdouble", "cfloat", "complex64", "complex128",
    "double", "dtype_to_nptype", "dtype_to_pytype", "float", "float16", "float32", "float64",
    "float_", "get_py_obj_dtype", "half", "int", "int8", "int16", "int32", "int64", "int_", "intc",
    "intp", "long", "pytype_to_dtype", "short", "single", "string", "ubyte", "uint", "uint8",
    "uint16", "uint32", "uint64", "uintc", "uintp", "ushort",
]  # fmt: skip

_BY_NUMPY: dict[np.dtype, Type] = {}


class Type:
    """A tensor's element type, such as `float32`."""

    def __init__(self, name: str, numpy_type: type) -> None:
        self._name, self._numpy = name, np.dtype(numpy_type)
        self.itemsize = self._numpy.itemsize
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

# Other names for the same types. From here on, Python's own int and float need `builtins.`.
bool, byte, ubyte, short, ushort = bool_, int8, uint8, int16, uint16
int, intc, uintc, long, intp, int_ = int32, int32, uint32, int64, int64, int64
uint, uintp = uint64, uint64
half, float, single, double, float_ = float16, float32, float32, float64, float64
cfloat, cdouble = complex64, complex128

int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
float_type = (float16, float32, float64)
complex_type = (complex64, complex128)
number_type = (*int_type, *uint_type, *float_type, *complex_type)


class _Unavailable:
    """A dtype that can be named, as in `if dtype == bfloat16`, but that no tensor can have."""

    def __repr__(self) -> str:
        return "mindspore.bfloat16"


bfloat16 = _Unavailable()


def as_dtype(kind: Any) -> Type:
    """The dtype for a dtype, a NumPy type, a Python type or a name."""
    if isinstance(kind, Type):
        return kind
    if kind is builtins.float:
        return float32
    if kind is bfloat16 or (isinstance(kind, str) and kind == "bfloat16"):
        raise TypeError("mslab has no bfloat16, because NumPy has none. Use float16 or float32.")
    try:
        numpy_type = np.dtype(object if kind is None else kind)
        return string if numpy_type.kind in "US" else _BY_NUMPY[numpy_type]
    except (TypeError, KeyError):
        raise TypeError(f"{kind!r} is not a tensor dtype. Use one such as float32.") from None


def strict(dtype: Any) -> Type:
    """`dtype` itself, for the places where MindSpore takes no NumPy type and no name."""
    if not isinstance(dtype, Type):
        raise TypeError(f"Give the dtype as {as_dtype(dtype)!r}, not as {dtype!r}.")
    return dtype


def as_numpy(kind: Any) -> np.dtype:
    """NumPy's dtype for anything that `as_dtype` takes."""
    return as_dtype(kind)._numpy


def dtype_to_nptype(type_: Type) -> type:
    """The NumPy type for a dtype: `np.float32` for `float32`."""
    return as_numpy(type_).type


def dtype_to_pytype(type_: Type) -> type:
    """The Python type for a dtype: `float` for `float32`."""
    return type(np.zeros((), as_numpy(type_)).item())


def pytype_to_dtype(obj: Any) -> Type:
    """The dtype for a Python or NumPy type. Python's own numbers have 64 bits."""
    return float64 if obj is builtins.float else as_dtype(obj)


def get_py_obj_dtype(obj: Any) -> Type:
    """The dtype of a tensor, an array or a number."""
    return pytype_to_dtype(getattr(obj, "dtype", type(obj)))
