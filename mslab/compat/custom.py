"""`ops.Custom`: an op of the user's own, from a function on NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mslab.autograd import filled_like
from mslab.dispatch import Op
from mslab.dtype import as_dtype, as_numpy
from mslab.ops.define import Primitive


class Custom(Primitive):
    """Make an op of `func`, which takes arrays and gives an array or a tuple of them.

    Args:
        out_shape: what `func` must give: a shape, or a function of the inputs' shapes.
        out_dtype: likewise, a dtype or a function of the inputs' dtypes.
        bprop: `bprop(*inputs, out, dout)` gives the inputs' gradients, as a tuple of tensors.
        reg_info: accepted. It tells MindSpore's compiler which layouts a device takes.
    """

    def __init__(
        self,
        func: Callable[..., Any],
        out_shape: Any = None,
        out_dtype: Any = None,
        func_type: str = "pyfunc",
        bprop: Callable[..., Any] | None = None,
        reg_info: Any = None,
    ) -> None:
        if func_type != "pyfunc":
            raise NotImplementedError(
                f"mslab's Custom runs Python functions (func_type='pyfunc'), not {func_type!r}."
            )
        if not callable(func) or out_shape is None or out_dtype is None:
            raise TypeError("Custom needs a function, its out_shape and its out_dtype.")
        self.func, self.out_shape, self.out_dtype, self.bprop = func, out_shape, out_dtype, bprop

    def __call__(self, *inputs: Any) -> Any:
        return _custom(*inputs, of=self)


def _compute(*inputs: Any, of: Custom) -> Any:
    arrays, shapes, dtypes = [np.asarray(x) for x in inputs], of.out_shape, of.out_dtype
    shapes = shapes(*[list(x.shape) for x in arrays]) if callable(shapes) else shapes
    dtypes = dtypes(*[as_dtype(x.dtype) for x in arrays]) if callable(dtypes) else dtypes
    result = of.func(*[x.copy() if isinstance(x, np.ndarray) else x for x in inputs])
    if not isinstance(dtypes, tuple | list):
        return _as_declared(result, shapes, dtypes)
    if not isinstance(result, tuple | list) or not len(result) == len(shapes) == len(dtypes):
        raise ValueError("Custom's function, out_shape and out_dtype differ in their outputs.")
    return tuple(map(_as_declared, result, shapes, dtypes))


def _as_declared(result: Any, shape: Any, dtype: Any) -> np.ndarray:
    """MindSpore would copy the bytes unseen, so a mistake is better found here."""
    array, shape = np.array(result), tuple(shape)
    if array.dtype != as_numpy(dtype) or array.size != np.prod(shape):
        raise ValueError(
            f"Custom's function gave {array.dtype} in the shape {array.shape}, but out_dtype and "
            f"out_shape say {as_numpy(dtype)} in the shape {shape}."
        )
    return array.reshape(shape)


def _gradients(g: Any, out: Any, *inputs: Any, of: Custom) -> Any:
    if of.bprop is None:
        raise RuntimeError("This Custom op has no gradient. Give it one: Custom(..., bprop=...).")
    if isinstance(g, tuple):
        g = tuple(filled_like(y, 0) if dy is None else dy for dy, y in zip(g, out, strict=True))
    gradients = of.bprop(*inputs, out, g)
    if not isinstance(gradients, tuple | list) or len(gradients) != len(inputs):
        raise TypeError(f"bprop must give a tuple of {len(inputs)} gradients, one for each input.")
    return gradients


# The function may print, count or draw numbers, so a graph must make each call.
_custom = Op("Custom", _compute, joint=_gradients, effect=True)
