"""Keeping values, and above all gradients, within bounds."""

from collections.abc import Callable
from typing import Any

from mslab.ops.arguments import as_tensor
from mslab.ops.arithmetic import addn
from mslab.ops.array.joining import stack
from mslab.ops.define import method
from mslab.ops.math.comparison import where
from mslab.ops.math.statistics import norm
from mslab.ops.precision import widened
from mslab.tensor import Tensor


def _tensors(x: Any, who: str) -> list[Tensor]:
    return [as_tensor(each, who) for each in (x if isinstance(x, tuple | list) else [x])]


def _each(function: Callable[[Tensor], Tensor], x: Any, who: str) -> Any:
    """A tensor for a tensor, and a tuple for a tuple or list."""
    results = tuple(map(function, _tensors(x, who)))
    return results[0] if isinstance(x, Tensor) else results


@method("clamp", "clip")
def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Raise what is below `min` to it, and lower what is above `max`."""
    if min is None and max is None:
        raise ValueError("Give at least one of the two limits.")
    x = as_tensor(input, "clamp")
    x = x if min is None else where(x < min, min, x)
    return x if max is None else where(x > max, max, x)


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    """Keep a tensor, or each in a tuple, between two limits. The dtypes stay as they are.

    Each element becomes `min(max(x, clip_value_min), clip_value_max)`.

    >>> print(ops.clip_by_value(Tensor([-3.0, 0.5, 8.0]), -1.0, 1.0))
    [-1.   0.5  1. ]
    """
    if clip_value_min is None and clip_value_max is None:
        raise ValueError("Give at least one of clip_value_min and clip_value_max.")

    def clipped(tensor: Tensor) -> Tensor:
        result = tensor if clip_value_min is None else tensor.maximum(clip_value_min)
        result = result if clip_value_max is None else result.minimum(clip_value_max)
        return result.astype(tensor.dtype, copy=False)

    return _each(clipped, x, "clip_by_value")


def clip_by_norm(
    x: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Any:
    """Scale tensors down together, so that the norm of all their elements is at most `max_norm`."""
    norms = [norm(widened(t).flatten(), norm_type) for t in _tensors(x, "clip_by_norm")]
    total = norm(stack(norms), norm_type)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"The norm is {total}, so these tensors cannot be scaled to {max_norm}.")
    scale = clamp(max_norm / (total + 1e-6), max=1.0)
    return _each(lambda t: t * scale, x, "clip_by_norm")


def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    """Scale gradients down together, so that their joint norm is at most `clip_norm`.

    Each is multiplied by `clip_norm / max(norm, clip_norm)` and keeps its shape. `norm` is the
    root of the sum of the squares of all their elements: 10 in this example.

    >>> print(*ops.clip_by_global_norm((Tensor([6.0]), Tensor([0.0, 8.0])), 5.0))
    [3.] [0. 4.]
    """
    if use_norm is not None:
        raise ValueError("use_norm must be None: the norm is always computed from the tensors.")
    if not clip_norm > 0:
        raise ValueError(f"clip_norm must be positive, but got {clip_norm}.")
    # The squares of float16 gradients would soon overflow.
    tensors = [t.float() if t.itemsize < 4 else t for t in _tensors(x, "clip_by_global_norm")]
    length = addn([t.square().sum() for t in tensors]).sqrt()
    scale = clip_norm / clamp(length, clip_norm)
    return _each(lambda t: (t * scale).astype(t.dtype, copy=False), x, "clip_by_global_norm")


clip = clamp
