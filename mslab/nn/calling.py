"""What happens between `cell(x)` and `cell.construct(x)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mslab.autograd import Tape, identity, is_recording
from mslab.dispatch import Op, Step
from mslab.listeners import Listener, active, muting
from mslab.nested import map_leaves, tensors_in
from mslab.ops.gradient import Forward
from mslab.tensor import Tensor, wrap


def call(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """Run a cell in the current mode, and tell the listeners."""
    listeners = active.get()
    for listener in listeners:
        listener.enter(cell, args)
    output = _run(cell, args, kwargs)
    for listener in listeners:
        listener.leave(cell, output)
    return output


def _run(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    if is_recording():
        if hasattr(cell, "bprop"):
            return _with_own_gradient(cell, args, kwargs)
    elif cell.requires_grad:
        return _keeping_the_tape(cell, args, kwargs)
    return cell._forward(*args, **kwargs)


def _with_own_gradient(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """Hide `construct` from the tapes, and give them a single step whose rule is `bprop`."""
    with muting(Tape):
        output = map_leaves(identity, cell._forward(*args, **kwargs))
    inputs, weights = tensors_in(args), list(cell.trainable_params())
    outputs = [wrap(each._data) for each in tensors_in(output)]
    saved_args, saved_output = map_leaves(lambda each: wrap(each._data), (args, output))

    def rule(arriving: tuple, *_: Any) -> list[Tensor | None]:
        grads = iter(
            [out * 0 if g is None else g for g, out in zip(arriving, outputs, strict=True)]
        )
        given = cell.bprop(
            *saved_args, saved_output, map_leaves(lambda _: next(grads), saved_output)
        )
        return _bprop_gradients(cell, given, saved_args, weights)

    op = Op(f"{type(cell).__name__}.bprop", cell.construct, joint=rule)
    step = Step(op, [x._data for x in inputs + weights], {}, [x._data for x in outputs], True)
    for listener in active.get():
        if isinstance(listener, Tape):
            listener.after(step)
    return output


def _bprop_gradients(cell: Any, given: Any, args: tuple, weights: list) -> list[Tensor | None]:
    """`bprop` returns one gradient per input, or `(those, {parameter: gradient})`."""
    by_weight: dict = {}
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict):
        given, by_weight = given
    given = given if isinstance(given, tuple) else (given,)
    if len(given) != len(args):
        raise RuntimeError(
            f"{type(cell).__name__}.bprop must return one gradient for each of construct's "
            f"{len(args)} inputs, but it returned {len(given)}."
        )
    grads: list[Tensor | None] = []
    for arg, g in zip(args, given, strict=True):
        count = len(tensors_in(arg))
        grads += (tensors_in(g) or [None] * count)[:count]  # type: ignore[list-item]
    return grads + [by_weight.get(weight) for weight in weights]


@dataclass
class KeptForward:
    """The last forward pass of a cell with `set_grad()`, for a gradient that follows at once."""

    forward: Forward | None
    arrays: list
    listeners: tuple[Listener, ...]

    def take(self, args: tuple, kwargs: dict[str, Any]) -> Forward | None:
        """The kept pass, once, if it was made from these very inputs."""
        forward, self.forward = self.forward, None
        same = [id(x._data) for x in tensors_in(args)] == list(map(id, self.arrays))
        return forward if same and not kwargs and self.listeners == active.get() else None


def _keeping_the_tape(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    forward = Forward.run(lambda *a, **k: _run(cell, a, k), args, kwargs)
    arrays = [x._data for x in tensors_in(args)]
    vars(cell)["_kept_forward"] = KeptForward(forward, arrays, active.get())
    return map_leaves(lambda each: wrap(each._data), forward.output)
