"""What happens between `cell(x)` and `cell.construct(x)`."""

from __future__ import annotations

import inspect
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from mslab import context, dispatch
from mslab.autograd import Tape, identity, is_recording
from mslab.dispatch import Op, Step
from mslab.graph.compiled import Compiled
from mslab.listeners import active, muting, ops_are_needed
from mslab.nested import map_leaves, tensors_in
from mslab.nn.hooks import run_hooked
from mslab.ops.gradient import Forward
from mslab.ops.precision import computing_in
from mslab.tensor import Tensor, wrap


def call(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """Run a cell in the current mode, and tell the listeners."""
    graphs, listeners, output = compiled(cell), active.get(), None
    if not listeners:
        return graphs(*args, **kwargs) if graphs else _run(cell, args, kwargs)
    for listener in listeners:
        listener.calling(cell, args, kwargs)
    try:
        output = graphs(*args, **kwargs) if graphs else _told(cell, *args, **kwargs)
        return output
    finally:
        for listener in listeners:
            listener.called(cell, args, output)


def compiled(cell: Any) -> Compiled | None:
    """The cell as a graph, if that is how a call would run it now."""
    if context.settings["mode"] != context.GRAPH_MODE or ops_are_needed() or cell.requires_grad:
        return None
    if cell._mslab_compiled is None:
        cell._mslab_compiled = Compiled(partial(_told, cell), type(cell).__name__)
    return cell._mslab_compiled


def _told(cell: Any, /, *args: Any, **kwargs: Any) -> Any:
    listeners = active.get()
    for listener in listeners:
        listener.enter(cell, args)
    output = _run(cell, args, kwargs)
    for listener in listeners:
        listener.leave(cell, output)
    return output


def _run(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    if is_recording():
        if hasattr(type(cell), "bprop") or "bprop" in vars(cell):
            return _with_own_gradient(cell, args, kwargs)
    elif cell.requires_grad:
        return _keeping_the_tape(cell, args, kwargs)
    return _in_own_dtype(cell, args, kwargs)


def _in_own_dtype(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    if cell._mslab_float_type is None:
        return forward(cell, args, kwargs)
    with computing_in(cell._mslab_float_type):
        return forward(cell, *map_leaves(partial(cast, cell), (args, kwargs)))


def forward(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """`construct`, between the hooks."""
    if cell._mslab_hooks:
        return run_hooked(cell, args, kwargs)
    return cell.construct(*args, **kwargs)


def cast(cell: Any, value: Any) -> Any:
    """An input or a weight, in the dtype that the cell's `to_float` asked for."""
    wanted = cell._mslab_float_type
    if wanted is None or value is None or value._data.dtype.kind != "f":
        return value
    return value if value.dtype is wanted else value.astype(wanted)


def _with_own_gradient(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """Hide `construct` from the tapes, and give them a single step whose rule is `bprop`."""
    with muting(Tape):
        output = map_leaves(identity, _in_own_dtype(cell, args, kwargs))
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
    for position, (arg, g) in enumerate(zip(args, given, strict=True)):
        count = len(tensors_in(arg))
        if isinstance(arg, Tensor) and isinstance(g, Tensor) and g.shape != arg.shape:
            _check_broadcast(cell, position, g.shape, arg.shape)
        grads += (tensors_in(g) or [None] * count)[:count]  # type: ignore[list-item]
    return grads + [by_weight.get(weight) for weight in weights]


def _check_broadcast(cell: Any, position: int, given: tuple, wanted: tuple) -> None:
    """A larger gradient is summed, as after broadcasting. A smaller one is a mistake."""
    pairs = zip(given[::-1], wanted[::-1], strict=False)
    if math.prod(given) < math.prod(wanted) or not all(m == n or 1 in (m, n) for m, n in pairs):
        name = [*inspect.signature(cell.bprop).parameters, *[""] * position][position]
        raise ValueError(
            f"{type(cell).__name__}.bprop returned the shape {given} for input {position} "
            f"({name}), whose shape is {wanted}. A gradient has the shape of its input."
        )


@dataclass
class KeptForward:
    """The last forward pass of a cell with `set_grad()`, for a gradient that follows at once."""

    forward: Forward
    inputs: Any  # held, so that the ids among the circumstances stay theirs
    circumstances: tuple

    def take(self, cell: Any, args: tuple, kwargs: dict[str, Any]) -> Forward | None:
        """The kept pass, once, if running the cell again would be the same work."""
        cell._mslab_kept_forward = None
        return self.forward if self.circumstances == _circumstances(cell, args, kwargs) else None


def _circumstances(cell: Any, args: tuple, kwargs: dict[str, Any]) -> tuple:
    inputs = repr(map_leaves(lambda tensor: [id(tensor._data)], (args, kwargs)))
    modes = [each.training for _, each in cell.cells_and_names()]
    return inputs, modes, dispatch.changes[0], active.get()


def _keeping_the_tape(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    arrays = [tensor._data for tensor in tensors_in((args, kwargs))]
    taped = Forward.run(lambda *a, **k: _run(cell, a, k), args, kwargs)
    cell._mslab_kept_forward = KeptForward(taped, arrays, _circumstances(cell, args, kwargs))
    return map_leaves(lambda each: wrap(each._data), taped.output)
