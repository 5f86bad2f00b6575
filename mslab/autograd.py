"""Reverse-mode differentiation: note each op on a tape, then walk the tape backwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab.dispatch import Op, Step
from mslab.listeners import Listener, active
from mslab.tensor import Tensor, wrap

# The same values under a new identity, so that `f(x, x)` can tell its two inputs apart.
identity = Op("Identity", lambda x: x, lambda g, out, x: g, kind="identity")
detach = Op("StopGradient", lambda x: x, kind="identity")
snapshot = Op("Snapshot", np.copy, lambda g, out, x: g, kind="copy", decompose=lambda x: x)
filled = Op("Fill", lambda *, shape, dtype, value: np.full(shape, value, dtype))


class Tape(Listener):
    """The ops that ran, in order."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        # For a step that overwrote arrays which earlier steps had used: their old values, by id.
        self.overwritten: dict[Step, dict[int, Tensor]] = {}
        self._first: dict[int, Tensor] = {}  # for an array that a parameter moved to: its first one

    def before(self, step: Step) -> None:
        for position in step.op.writes:
            array = step.inputs[position]
            if any(x is array for s in self.steps for x in (*s.inputs, *s.outputs)):
                self.overwritten.setdefault(step, {})[id(array)] = snapshot(wrap(array))

    def after(self, step: Step) -> None:
        self.steps.append(step)

    def replacing(self, parameter: Tensor, array: np.ndarray) -> None:
        """A parameter's gradient is the sum over its uses, before and after `set_data`."""
        if array.shape == parameter.shape:
            self._first[id(array)] = self._first.get(id(parameter._data), wrap(parameter._data))
            self.steps.append(Step(identity, [parameter._data], {}, [array]))

    def gradients(
        self, outputs: Sequence[Tensor], seeds: Sequence[Tensor], sources: Sequence[Tensor]
    ) -> list[Tensor]:
        """The gradient of each source, given the gradient (`seeds`) of each output."""
        sources = [self._first.get(id(source._data), source) for source in sources]
        wanted, listeners = self._downstream_of(sources), active.get()
        grads: dict[int, Tensor] = {}
        old_values: dict[int, Tensor] = {}
        for output, seed in zip(outputs, seeds, strict=True):
            _accumulate(grads, output._data, seed)
        for step in reversed(self.steps):
            arriving = [grads.get(id(output)) for output in step.outputs]
            if any(g is not None for g in arriving):
                for listener in listeners:
                    listener.backward(step)
                leaving = _chain_rule(step, arriving, wanted, old_values)
                for value, g in zip(step.inputs, leaving, strict=False):
                    if g is not None and id(value) in wanted:
                        share = _accumulate(grads, value, g)
                        for listener in listeners:
                            listener.gradient(value, share._data, grads[id(value)]._data)
            old_values.update(self.overwritten.get(step, ()))
        for listener in listeners:
            listener.backward(None)
        return [grads[id(s._data)] if id(s._data) in grads else filled_like(s, 0) for s in sources]

    def _downstream_of(self, sources: Sequence[Tensor]) -> set[int]:
        """The values that depend on a source. No other value needs a gradient."""
        reached = {id(source._data) for source in sources}
        for step in self.steps:
            if (step.op.rules or step.op.joint) and not reached.isdisjoint(map(id, step.inputs)):
                reached.update([id(x) for x in step.outputs if x.dtype.kind in "fc"])
        return reached


def _chain_rule(
    step: Step, arriving: list[Tensor | None], wanted: set[int], old_values: dict[int, Tensor]
) -> Sequence[Tensor | None]:
    """Turn the gradients of a step's outputs into those of its inputs."""
    if wanted.isdisjoint(map(id, step.inputs)):
        return ()

    def as_it_was(value: Any) -> Any:
        if id(value) in old_values:
            return old_values[id(value)]
        return wrap(value) if type(value) is np.ndarray else value

    inputs = [as_it_was(value) for value in step.inputs]
    if step.several:
        g, out = tuple(arriving), tuple(map(as_it_was, step.outputs))
    else:
        g, out = arriving[0], as_it_was(step.outputs[0])  # type: ignore[assignment]
    if step.op.joint:
        return step.op.joint(g, out, *inputs, **step.attrs)
    return [
        rule(g, out, *inputs, **step.attrs) if rule and id(value) in wanted else None
        for rule, value in zip(step.op.rules, step.inputs, strict=False)
    ]


def _accumulate(grads: dict[int, Tensor], value: np.ndarray, g: Tensor) -> Tensor:
    """A value that was used twice gets the sum of both gradients. Gives the share it added."""
    if g._data.shape != value.shape:
        g = _unbroadcast(g, value.shape)
    if g._data.dtype != value.dtype:
        g = g.astype(value.dtype)
    grads[id(value)] = grads[id(value)] + g if id(value) in grads else g
    return g


def _unbroadcast(g: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Broadcasting uses a value many times over, so its gradient is a sum over those axes."""
    full = np.broadcast_shapes(g.shape, shape)
    if g.shape != full:
        g = g.broadcast_to(full)
    padded = (1,) * (len(full) - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != full[axis])
    return (g.sum(axes) if axes else g).reshape(shape)


def filled_like(tensor: Tensor, value: float) -> Tensor:
    """A constant with the shape and dtype of `tensor`."""
    return filled(shape=tensor.shape, dtype=tensor._data.dtype, value=value)


def is_recording() -> bool:
    """Whether a tape is listening. Inside a gradient rule: a second derivative is being taken."""
    return any(isinstance(listener, Tape) for listener in active.get())
