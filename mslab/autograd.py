"""Reverse-mode differentiation: note each op on a tape, then walk the tape backwards."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mslab.dispatch import Op, Step
from mslab.listeners import Listener, active, listening, listening_for
from mslab.tensor import Tensor, wrap

# The same values under a new identity, so that `f(x, x)` can tell its two inputs apart.
identity = Op("Identity", lambda x: x, lambda g, out, x: g, kind="identity")
detach = Op("StopGradient", lambda x: x, kind="identity")
snapshot = Op("Snapshot", np.copy, lambda g, out, x: g, kind="copy", decompose=lambda x: x)
filled = Op("Fill", lambda *, shape, dtype, value: np.full(shape, value, dtype))


class SliceGradient(NamedTuple):
    """What a rule gives for a gradient that is zero but for `g` at `key`.

    A loop takes one slice for each step of a sequence. `join(x, slices)` makes one gradient of
    them all, where a whole tensor for each would make the work grow as the length squared.
    """

    g: Tensor
    key: tuple
    join: Callable[[np.ndarray, list[SliceGradient]], Tensor]


class Gradients(dict[int, Tensor]):
    """The gradient that has arrived so far at each array, by the array's id."""

    def __init__(self) -> None:
        self.slices: dict[int, list[SliceGradient]] = defaultdict(list)  # not yet added

    def of(self, value: np.ndarray) -> Tensor | None:
        if slices := self.slices.pop(id(value), None):
            _accumulate(self, value, slices[0].join(value, slices))
        return self.get(id(value))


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
        grads, kept = Gradients(), {id(source._data) for source in sources}
        watchers = listening_for("gradient")
        old_values: dict[int, Tensor] = {}
        for output, seed in zip(outputs, seeds, strict=True):
            _accumulate(grads, output._data, seed)
        for step in reversed(self.steps):
            arriving = [grads.of(output) for output in step.outputs]
            if any(g is not None for g in arriving):
                for listener in listeners:
                    listener.backward(step)
                leaving = _chain_rule(step, arriving, wanted, old_values)
                for value, g in zip(step.inputs, leaving, strict=False):
                    if g is None or id(value) not in wanted:
                        continue
                    if isinstance(g, SliceGradient) and not watchers:
                        grads.slices[id(value)].append(g)
                        continue
                    share = _accumulate(grads, value, g)
                    for listener in watchers:
                        listener.gradient(value, share._data, grads[id(value)]._data)
                for done in map(id, step.outputs):
                    if done not in kept:  # its memory can serve again
                        grads.pop(done, None)
            old_values.update(self.overwritten.get(step, ()))
        found = [grads.of(source._data) for source in sources]
        for listener in listeners:
            listener.backward(None)
        return [filled_like(s, 0) if g is None else g for s, g in zip(sources, found, strict=True)]

    def _downstream_of(self, sources: Sequence[Tensor]) -> set[int]:
        """The values that depend on a source. No other value needs a gradient."""
        reached = {id(source._data) for source in sources}
        for step in self.steps:
            if (step.op.rules or step.op.joint) and not reached.isdisjoint(map(id, step.inputs)):
                reached.update([id(x) for x in step.outputs if x.dtype.kind in "fc"])
        return reached


def _chain_rule(
    step: Step, arriving: list[Tensor | None], wanted: set[int], old_values: dict[int, Tensor]
) -> Sequence[Tensor | SliceGradient | None]:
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


def _accumulate(grads: Gradients, value: np.ndarray, g: Tensor | SliceGradient) -> Tensor:
    """A value that was used twice gets the sum of both gradients. Gives the share it added."""
    if isinstance(g, SliceGradient):
        g = g.join(value, [g])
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


def through(parts: Callable[..., Any], gs: Sequence[Any], *inputs: Tensor) -> list[Tensor]:
    """A large op's gradients, taken through the same function in simpler ops.

    That is slower than a kernel, but can itself be differentiated.
    """
    sources = [identity(x) for x in inputs]
    with listening(tape := Tape()):
        outputs = parts(*sources)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    pairs = [pair for pair in zip(outputs, gs, strict=False) if pair[1] is not None]
    return tape.gradients([out for out, _ in pairs], [g for _, g in pairs], sources)
