"""Parameter: a tensor that training changes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.facts import wrong_type
from mslab._base.source import learners_line
from mslab.autograd import detach, snapshot
from mslab.dispatch import Op, changes
from mslab.dtype import int32
from mslab.initializer import initializer
from mslab.kernels.buffers import aligned_copy
from mslab.listeners import active
from mslab.tensor import Tensor

__all__ = ["Parameter", "ParameterTuple"]

UNNAMED = "Parameter#"  # how a name begins until a cell gives the parameter a real one
_serial = itertools.count()

_set_data = Op("SetData", lambda x, *, dtype: aligned_copy(x.astype(dtype, copy=False)))


class Parameter(Tensor):
    """A named tensor that belongs to a cell, and that an optimizer updates in place.

    Args:
        default_input: the first values, which are copied: a Tensor, an array, a list or a number.
        name: its name in checkpoints. A cell names it after the attribute that holds it.
        requires_grad: False leaves it out of `trainable_params()`.

    The other arguments only matter with several devices.

    >>> w = Parameter(ops.zeros((2, 3)), name="w")
    >>> w
    Parameter (name=w, shape=(2, 3), dtype=Float32, requires_grad=True)
    >>> print((w + 1).sum())
    6.0
    """

    def __init__(
        self,
        default_input: Any,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
        storage_format: str = "",
        device: str | None = None,
    ) -> None:
        if isinstance(default_input, bool):
            raise ValueError("A Parameter cannot start from a bool. Write Tensor(True) instead.")
        if not isinstance(default_input, Tensor | np.ndarray | list | int | float):
            raise TypeError(
                "A Parameter starts from a Tensor, an array, a list or a number, but got "
                f"{type(default_input).__name__}. To draw values, use initializer(init, shape)."
            )
        if not isinstance(name, str | None):
            raise ValueError(f"A Parameter's name must be a str, but got {name!r}.")
        values = default_input._read() if isinstance(default_input, Tensor) else default_input
        super().__init__(values, int32 if isinstance(values, int) else None)
        self._data = aligned_copy(self._data)
        self.name = (name or "").strip() or f"{UNNAMED}{next(_serial)}"
        self.requires_grad = requires_grad
        self.layerwise_parallel, self.parallel_optimizer = layerwise_parallel, parallel_optimizer
        for listener in active.get():
            listener.new_parameter(self)

    @property
    def requires_grad(self) -> bool:
        """Set this to False before making the optimizer, to freeze the parameter."""
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self._requires_grad = checks.flag("requires_grad", value)
        self._frozen_at = None if value else learners_line()  # for an optimizer's error

    @property
    def data(self) -> Tensor:
        """A plain tensor on the same memory, cut off from gradients. Assigning is `set_data`."""
        return detach(self)

    @data.setter
    def data(self, values: Any) -> None:
        self.set_data(values)

    def value(self) -> Tensor:
        """The present values, as a plain tensor."""
        return snapshot(self)

    def set_data(self, data: Tensor | float, slice_shape: bool = False) -> Parameter:
        """Move to a copy of `data`, in the same dtype. Earlier views keep the old values.

        >>> w = Parameter(ops.zeros((2,)), name="w")
        >>> print(w.set_data(Tensor([1, 2])).value())
        [1. 2.]
        """
        if not isinstance(data, Tensor | int | float):
            raise wrong_type(
                f"set_data takes a Tensor or a number, but got {type(data).__name__}. "
                "Wrap it: Tensor(values).",
                type(data),
            )
        if isinstance(data, float) and self._data.dtype.kind in "iu":
            raise TypeError(f"{self.name} holds {self.dtype}, so it cannot take the float {data}.")
        data = data if isinstance(data, Tensor) else Tensor(data, self.dtype)
        array = _set_data(data, dtype=self._data.dtype)._data
        for listener in active.get():
            listener.replacing(self, array)
        self._data = array
        changes[0] += 1
        return self

    def assign_value(self, value: Tensor) -> Parameter:
        """The same as `set_data`."""
        return self.set_data(value)

    def clone(self, init: Any = "same") -> Parameter:
        """A new parameter with this one's name and shape, filled by `init` or with these values."""
        same = isinstance(init, str) and init == "same"
        values = self if same else initializer(init, self.shape, self.dtype)
        return Parameter(values, self.name, self.requires_grad)

    def copy(self) -> Parameter:
        """A new parameter with the same name and values."""
        return self.clone()

    def init_data(self, layout: Any = None, set_sliced: bool = False) -> Parameter:
        """The parameter itself: here its values exist from the start."""
        return self

    def __deepcopy__(self, memo: dict) -> Parameter:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return Parameter, (self._read(), self.name, self.requires_grad)

    def __repr__(self) -> str:
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self.requires_grad})"
        )

    __str__ = __repr__


class ParameterTuple(tuple[Parameter, ...]):
    """A tuple of parameters with distinct names. A cell that holds one owns its parameters."""

    def __new__(cls, iterable: Iterable[Parameter]) -> ParameterTuple:
        parameters = tuple(iterable)
        for each in parameters:
            if not isinstance(each, Parameter):
                raise TypeError(
                    f"A ParameterTuple holds only Parameters, but got {type(each).__name__}. "
                    "Build it from net.trainable_params()."
                )
        check_names(parameters)
        return super().__new__(cls, parameters)

    def clone(self, prefix: str, init: Any = "same") -> ParameterTuple:
        """A clone of each parameter, named `prefix.name`: how optimizers make their state."""
        clones = [each.clone(init) for each in self]
        for each in clones:
            each.name = f"{prefix}.{each.name}"
        return ParameterTuple(clones)


def check_names(parameters: Iterable[Parameter]) -> None:
    """Checkpoints know a parameter by its name, so no two may share one."""
    by_name: dict[str, Parameter] = {}
    for each in parameters:
        if by_name.setdefault(each.name, each) is not each:
            raise ValueError(
                f"Two different parameters are called {each.name!r}. Give each its own name, or "
                "name a whole network's after their places: net.update_parameters_name('net.')."
            )
