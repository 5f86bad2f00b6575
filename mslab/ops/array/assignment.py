"""Changing a tensor: `assign`, `x[key] = value` and the methods that end in `_`.

`x += 1` is not among them. As in MindSpore it means `x = x + 1`, even for a Parameter; it is the
cell that turns `self.count = ...` into a change of its parameter.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base.facts import wrong_type
from mslab.autograd import is_recording
from mslab.dispatch import Op
from mslab.listeners import active, ops_are_needed
from mslab.ops.arguments import as_tensor
from mslab.ops.array.keys import join_key, split_key
from mslab.ops.define import method, primitive
from mslab.tensor import Tensor, wrap


def _write(x: np.ndarray, value: Any, *indices: np.ndarray, key: tuple = ()) -> np.ndarray:
    place = join_key(key, indices)
    try:
        x[place] = value
    except ValueError:
        raise ValueError(
            f"A value of shape {np.shape(value)} does not fit a place of shape {x[place].shape}."
        ) from None
    return x


def _last_writes(*indices: np.ndarray, key: tuple, shape: tuple) -> np.ndarray:
    """Of several writes to one place only the last counts. This is true for those that count."""
    marks, place = np.zeros(shape, int), join_key(key, indices)
    serial = np.arange(marks[place].size).reshape(marks[place].shape)
    marks[place] = serial
    return marks[place] == serial


def _replace_grads(g: Tensor, out: Tensor, x: Tensor, value: Any, *at: Tensor, key: tuple) -> Any:
    g_value = g[join_key(key, at)]
    if any(index._data.dtype.kind != "b" for index in at):
        g_value = g_value * _survived(*at, key=key, shape=x.shape)
    return _replace(g, 0, *at, key=key), g_value


_assign = Op("Assign", _write, writes=(0,))
_survived = Op("LastWrites", _last_writes)
_replace: Op = Op(
    "IndexPut", lambda x, *rest, key: _write(x.copy(), *rest, key=key), joint=_replace_grads
)


def _operand(value: Any) -> Any:
    return Tensor(value) if isinstance(value, list | tuple | np.ndarray) else value


def _check_fit(variable: Tensor, value: Tensor) -> None:
    if variable.shape != value.shape and not variable.size == value.size == 1:
        raise ValueError(f"The variable has shape {variable.shape}, but the value {value.shape}.")
    if value.is_floating_point() and variable._data.dtype.kind in "biu":
        raise wrong_type(
            f"The variable holds {variable.dtype}, so it cannot take {value.dtype}.",
            variable.dtype,
            value.dtype,
        )


def assign(variable: Tensor, value: Any) -> Tensor:
    """Overwrite a parameter, in place, with a `value` of its shape. Gives the new values.

    >>> w = Parameter(Tensor([1.0, 2.0]), name="w")
    >>> print(ops.assign(w, w * 10), w.value())
    [10. 20.] [10. 20.]
    """
    if isinstance(value, Tensor):
        _check_fit(as_tensor(variable, "assign"), value)
    if not as_tensor(variable, "assign")._data.flags.writeable:
        variable._data = variable.copy()._data
    _assign(variable, value)
    return wrap(variable._data)  # a plain tensor, which prints its values


def assign_add(variable: Tensor, value: Any) -> Tensor:
    """Add `value` to a parameter, in place."""
    return assign(variable, variable + value)


def assign_sub(variable: Tensor, value: Any) -> Tensor:
    """Subtract `value` from a parameter, in place."""
    return assign(variable, variable - value)


def _may_overwrite(x: Tensor) -> bool:
    if not ops_are_needed():
        return True
    asked = () if is_recording() or x._window else active.get()
    return any(listener.writes_in_place(x._data) for listener in asked)


@method("__setitem__")
def _setitem(x: Tensor, key: Any, value: Any) -> None:
    parts, indices = split_key(key)
    if type(x) is not Tensor or (x._data.flags.writeable and _may_overwrite(x)):
        _assign(x, _operand(value), *indices, key=parts)
        return
    # A tape may still need the old values, so the tensor moves on to a changed copy. A Parameter
    # (above) cannot: optimizers and graphs know it by its array.
    x._data = _replace(x, _operand(value), *indices, key=parts)._data
    if x._window:
        whole, place = x._window
        whole[place] = x


def _in_place(name: str) -> Callable[..., Tensor]:
    def change(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        result = getattr(self, name)(*args, **kwargs)
        if result.is_floating_point() and not self.is_floating_point():
            raise TypeError(
                f"{name}_ gives floats, which a {self.dtype} tensor cannot hold. "
                f"Write x = x.{name}(...)."
            )
        self[...] = result
        return self

    change.__doc__ = f"Like `{name}`, but changes this tensor and returns it."
    return change


for _name in ("add", "sub", "mul", "div", "clamp", "exp", "log", "floor", "fill", "masked_fill"):
    method(f"{_name}_")(_in_place(_name))


@method("copy_")
def _copy_from(self: Tensor, src: Tensor) -> Tensor:
    """Take on the values of `src`, in place."""
    self[...] = src
    return self


@method("assign_value")
def _assign_value(self: Tensor, value: Tensor) -> Tensor:
    """Become a copy of `value`. Earlier views keep the old values."""
    self._data, self._window = as_tensor(value, "assign_value").copy()._data, None
    return self


@method("set_dtype")
def _set_dtype(self: Tensor, dtype: Any) -> Any:
    """Convert this tensor itself to `dtype`."""
    if dtype is not self.dtype:
        self._data, self._window = self.astype(dtype)._data, None
    return self.dtype


method("zero_")(lambda x: x.fill_(0))

Assign = primitive(assign, "Assign")
AssignAdd = primitive(assign_add, "AssignAdd")
AssignSub = primitive(assign_sub, "AssignSub")
