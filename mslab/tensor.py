"""Tensor: a handle on a NumPy array.

This file holds only what a tensor is. What it can do (`+`, `reshape`, `sum`...) is defined in
`ops/`, where each op attaches its own method.
"""

from __future__ import annotations

import difflib
import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mslab._base.printing import describe
from mslab.dtype import Type, as_dtype, as_numpy, strict, string
from mslab.listeners import active

_FOR_LISTS = {np.dtype(np.float64): np.float32, np.dtype(np.int32): np.int64}

_GRADIENTS = "Ask for gradients with value_and_grad(function, None, net.trainable_params())."
_PYTORCH_HABITS = {
    "backward": _GRADIENTS,
    "grad": _GRADIENTS,
    "grad_fn": _GRADIENTS,
    "requires_grad": "Wrap a tensor in Parameter(...) to train it.",
    "requires_grad_": "Wrap a tensor in Parameter(...) to train it.",
    "detach": "Use ops.stop_gradient(x), or x.asnumpy() for the values.",
    "cuda": "Tensors need no moving to a device: leave the call out.",
    "cpu": "Tensors need no moving to a device: leave the call out.",
}


class _Size(int):
    """An element count that can also be called: `x.size` today, `x.size()` in MindSpore 1.0."""

    def __call__(self, *axis: Any, **named: Any) -> int:
        if given := (*axis, *named.values()):
            raise TypeError(
                f"size counts all elements, and takes no axis. Write x.shape[{given[0]}]."
            )
        return int(self)


class Tensor:
    """An n-dimensional array of numbers of one dtype.

    Python floats become float32 and Python ints int64. A NumPy array is copied and keeps its dtype.

    >>> x = Tensor([[1.0, 2.0, 3.0]])
    >>> x.shape, x.dtype
    ((1, 3), mindspore.float32)
    >>> print(x * 2)
    [[2. 4. 6.]]
    """

    _data: np.ndarray
    _window: tuple[Tensor, Any] | None = None  # for the result of `x[key]`: x and the key

    def __init__(
        self,
        input_data: Any = None,
        dtype: Any = None,
        shape: Any = None,
        init: Any = None,
        const_arg: bool = False,
        device: str | None = None,
    ) -> None:
        if input_data is not None and (shape is not None or init is not None):
            raise ValueError("Give a Tensor either its data, or a shape and an init: not both.")
        dtype = None if dtype is None else strict(dtype)
        if isinstance(input_data, Tensor):
            self._data = input_data.astype(dtype or input_data.dtype)._data
        elif _starts_with_tensor(input_data):
            self._data = _stacked(input_data, dtype)._data
        else:
            blank = input_data is None and (shape is not None or init is not None)
            self._data = _initial(shape, dtype, init) if blank else _to_array(input_data, dtype)
            for listener in active.get():
                listener.created(self._data)

    @staticmethod
    def from_numpy(array: np.ndarray) -> Tensor:
        """A tensor that shares its memory with `array`.

        >>> array = np.zeros(2, np.float32)
        >>> x = Tensor.from_numpy(array)
        >>> array[0] = 7
        >>> print(x)
        [7. 0.]
        """
        if not isinstance(array, np.ndarray):
            raise TypeError(f"from_numpy takes a NumPy array, but got {type(array).__name__}.")
        as_dtype(array.dtype)
        tensor = wrap(array.view(np.ndarray))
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

    @property
    def itemsize(self) -> int:
        """The bytes that one element takes."""
        return self._data.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes that all elements take."""
        return self._data.nbytes

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis, when laid out row by row."""
        return tuple(self.itemsize * math.prod(self.shape[i + 1 :]) for i in range(self.ndim))

    @property
    def device(self) -> str:
        return "CPU"

    def dim(self) -> int:
        """The number of axes."""
        return self._data.ndim

    def numel(self) -> int:
        """The number of elements."""
        return self._data.size

    ndimension, nelement = dim, numel

    def _read(self) -> np.ndarray:
        """The array, for Python to look at. Every way out of a tensor leads through here."""
        for listener in active.get():
            listener.read(self._data)
        return self._data

    def asnumpy(self) -> np.ndarray:
        """The values as a NumPy array, which shares the tensor's memory where it can."""
        array = self._read()
        return np.asarray(array, order="C").view() if array.flags.writeable else array.copy()

    numpy = asnumpy

    def tolist(self) -> Any:
        """The values as nested Python lists."""
        return self._read().tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self._data.size != 1:
            raise ValueError(
                f"A tensor of shape {self.shape} is not one number. "
                "Pick an element, or reduce it first with sum(), mean(), any() or all()."
            )
        return self._read().item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.asnumpy(), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self._data.dtype.kind not in "biu" or self._data.size != 1:
            raise TypeError(
                f"An index is one int, not a {self.dtype} tensor of shape {self.shape}."
            )
        return int(self)

    def __len__(self) -> int:
        if not self._data.ndim:
            raise TypeError("A tensor without axes has no length. item() gives its value.")
        return len(self._data)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(self.equal(value).any())

    def __hash__(self) -> int:
        return id(self)

    def __str__(self) -> str:
        return str(self._read())

    def __repr__(self) -> str:
        return describe(self._read(), self.dtype)

    def __format__(self, spec: str) -> str:
        if spec:
            raise TypeError(f"A Tensor takes no format. Use its value: f'{{x.item():{spec}}}'.")
        return str(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_data": self._read(), "_window": None}

    def __getattr__(self, name: str) -> Any:
        """Reached only when there is no such attribute."""
        kind = type(self).__name__
        raise AttributeError(f"A {kind} has no attribute {name!r}.{_advice(name)}", name=None)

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
        __setitem__: ClassVar[Callable[..., None]]
        __floordiv__: ClassVar[_Operator]
        __mod__: ClassVar[_Operator]
        __and__: ClassVar[_Operator]
        __or__: ClassVar[_Operator]
        __invert__: ClassVar[_Operator]
        __abs__: ClassVar[_Operator]
        __eq__: ClassVar[Callable[..., Any]]
        __ne__: ClassVar[Callable[..., Any]]
        T: Any
        mT: Any
        data: Any


def wrap(array: np.ndarray) -> Tensor:
    """A tensor around this very array: no copy, no checks."""
    tensor = object.__new__(Tensor)
    tensor._data = array
    return tensor


def tensor(
    input_data: Any = None,
    dtype: Any = None,
    shape: Any = None,
    init: Any = None,
    const_arg: bool = False,
    device: str | None = None,
) -> Tensor:
    """Make a Tensor: the same as calling the class."""
    return Tensor(input_data, dtype, shape, init, const_arg, device)


@functools.lru_cache(maxsize=256)  # libraries probe with hasattr all the time
def _advice(missing: str) -> str:
    if missing in _PYTORCH_HABITS:
        return f" That is PyTorch's way. {_PYTORCH_HABITS[missing]}"
    if missing == "set_data":  # older MindSpore allowed `weight.data.set_data(x)`
        return " Only a Parameter has it: write weight.set_data(x), without .data."
    close = [] if missing.startswith("_") else difflib.get_close_matches(missing, dir(Tensor), 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _to_array(data: Any, dtype: Any) -> np.ndarray:
    from_numpy = isinstance(data, np.ndarray | np.generic)
    if not from_numpy and not isinstance(data, int | float | complex | list | tuple):
        raise TypeError(
            f"A Tensor is made from a number, a list or a NumPy array, not {type(data).__name__}."
        )
    try:
        array = np.asarray(data)
    except ValueError:
        raise TypeError("The rows of a Tensor must all have the same length.") from None
    if array.dtype.kind not in ("biufcUS" if from_numpy else "biufc"):
        raise TypeError("A Tensor holds only numbers, but this data has other things in it.")
    if dtype is None:
        dtype = (
            array.dtype.newbyteorder("=")
            if from_numpy
            else _FOR_LISTS.get(array.dtype, array.dtype)
        )
    text = array.dtype.kind in "US" and as_dtype(dtype) is string
    with np.errstate(all="ignore"):
        return array.astype(array.dtype if text else as_numpy(dtype), order="C")


def _initial(shape: Any, dtype: Any, init: Any) -> np.ndarray:
    if shape is None or dtype is None:
        raise ValueError("A Tensor without data needs both a shape and a dtype.")
    if init is None and isinstance(shape, tuple | list):
        shape = [size or 0 for size in shape]  # None is a size left open, for `Cell.set_inputs`
    array = np.zeros(shape, as_numpy(dtype))
    if init is not None:
        if not callable(init):
            raise TypeError(f"init must be an initializer such as One(), but got {init!r}.")
        init(array)
    return array


def _starts_with_tensor(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, Tensor)


def _stacked(items: Any, dtype: Any) -> Tensor:
    """A list of tensors is joined by ops, so that a compiled graph follows their values."""
    rows = [Tensor(item, dtype) for item in items]
    if len({row.shape for row in rows}) > 1:
        raise TypeError("The rows of a Tensor must all have the same length.")
    common = np.result_type(*[row._data for row in rows])
    dtype = dtype or _FOR_LISTS.get(common, common)
    return rows[0]._stack_with(rows[1:], dtype)
