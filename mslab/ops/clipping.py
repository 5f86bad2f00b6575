"""Keeping values, and above all gradients, within bounds."""

from typing import Any

from mslab.nested import map_leaves, tensors_in
from mslab.ops.arguments import as_tensor
from mslab.ops.comparison import where
from mslab.ops.define import method
from mslab.ops.joining import stack
from mslab.ops.statistics import norm
from mslab.tensor import Tensor

__all__ = ["clamp", "clip", "clip_by_global_norm", "clip_by_norm", "clip_by_value"]


def _tensors(x: Any, who: str) -> list[Tensor]:
    for each in x if isinstance(x, tuple | list) else [x]:
        as_tensor(each, who)
    return tensors_in(x)


@method("clamp", "clip")
def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Raise what is below `min` to it, and lower what is above `max`."""
    if min is None and max is None:
        raise ValueError("Give at least one of the two limits.")
    x = as_tensor(input, "clamp")
    x = x if min is None else where(x < min, min, x)
    return x if max is None else where(x > max, max, x)


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    """`clamp` a tensor, or each in a tuple or list. The dtypes stay as they are."""
    _tensors(x, "clip_by_value")
    return map_leaves(lambda t: clamp(t, clip_value_min, clip_value_max).astype(t.dtype, False), x)


def clip_by_norm(
    x: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Any:
    """Scale tensors down together, so that the norm of all their elements is at most `max_norm`."""
    total = norm(
        stack([norm(t.flatten(), norm_type) for t in _tensors(x, "clip_by_norm")]), norm_type
    )
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"The norm is {total}, so these tensors cannot be scaled to {max_norm}.")
    scale = clamp(max_norm / (total + 1e-6), max=1.0)
    scaled = tuple(t * scale for t in tensors_in(x))
    return scaled[0] if isinstance(x, Tensor) else scaled


def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    """Scale gradients down together, so that their joint length is at most `clip_norm`."""
    if use_norm is not None:
        raise ValueError("use_norm must be None: the norm is always computed from the tensors.")
    if not clip_norm > 0:
        raise ValueError(f"clip_norm must be positive, but got {clip_norm}.")
    squares = [t.float().square().sum() for t in _tensors(x, "clip_by_global_norm")]
    scale = clip_norm / clamp(stack(squares).sum().sqrt(), clip_norm)
    return map_leaves(lambda t: (t * scale).astype(t.dtype, False), x)


clip = clamp
