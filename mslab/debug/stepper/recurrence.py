"""A recurrent layer's pass over a sequence, by time and by gate."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mslab import nn
from mslab.debug.stepper.formulas import GATES, STATES
from mslab.debug.stepper.recording import Event, RecordedTensor, Recording
from mslab.debug.stepper.tokens import Tokens
from mslab.debug.stepper.trail import Arithmetic, arithmetic
from mslab.ops.nn.recurrence import recurrent_grad

__all__ = ["Loop", "Recurrence", "recurrences_in"]

_CELLS = (nn.RNNCell, nn.GRUCell, nn.LSTMCell)
_MOST_OPS = 12  # between two calls of a cell in a loop


@dataclass(eq=False)
class Recurrence:
    """One layer in one direction. Its arrays are (time, batch, units), in the input's order."""

    op: Event

    @property
    def events(self) -> list[Event]:
        return [self.op]

    @property
    def reverse(self) -> bool:
        return self.op.settings["reverse"]

    @property
    def gates(self) -> dict[str, np.ndarray]:
        """By name. A plain RNN has none."""
        gates: Any = self.op.outputs[1].array
        names = GATES.get(self.op.settings["kind"], ())
        return dict(zip(names, np.split(gates, 4, 2) if names else (), strict=False))

    @property
    def states(self) -> dict[str, np.ndarray]:
        """By name, each after its step."""
        return self._by_name(self.op.outputs[0].array)

    @functools.cached_property
    def gradients(self) -> dict[str, np.ndarray]:
        """The whole gradient of each state: what it was given, and what came back through time."""
        x, valid, _, w_ih, w_hh, _, _ = (each.array for each in self.op.tensors)
        given, outputs = self.op.outputs[0].grad, (each.array for each in self.op.outputs)
        if given is None or given.array is None:
            return {}
        arrays = given.array, x, valid, w_ih, w_hh, *outputs
        return self._by_name(recurrent_grad.quiet_compute(*arrays, **self.op.settings)[1])

    def read(self, tokens: Tokens, sample: int) -> list[str]:
        """The token at each step, or an empty text."""
        x = self.op.tensors[0]
        starts = (np.arange(x.shape[0]) * x.shape[1] + sample) * x.shape[2]
        return [*map(tokens.token, tokens.samples_at(x, starts), tokens.steps_at(x, starts))]

    def arithmetic(self, step: int, sample: int, unit: int) -> Arithmetic:
        """One unit's gates at one step, and the states that they give."""
        return arithmetic(self.op, (0, step + 1 - self.reverse, sample, unit))

    def _by_name(self, states: Any) -> dict[str, np.ndarray]:
        return dict(zip(STATES, states[:, :-1] if self.reverse else states[:, 1:], strict=False))


@dataclass(eq=False)
class Loop:
    """The same for a cell that a loop calls at each step. Its outputs are the states."""

    calls: list[Event]
    reverse = False

    @property
    def events(self) -> list[Event]:
        return self.calls

    @property
    def gates(self) -> dict[str, np.ndarray]:
        return {}  # the stepper goes through each call's own ops

    @property
    def states(self) -> dict[str, np.ndarray]:
        return self._stacked(lambda value: value)

    @property
    def gradients(self) -> dict[str, np.ndarray]:
        return self._stacked(lambda value: value.grad)

    def read(self, tokens: Tokens, sample: int) -> list[str]:
        outputs = (call.outputs[0] for call in self.calls)
        steps = (tokens.steps_at(x, np.array([sample * x.shape[1]]))[0] for x in outputs)
        return [tokens.token(sample, step) for step in steps]

    def _stacked(self, part: Callable[[RecordedTensor], Any]) -> dict[str, np.ndarray]:
        names = STATES if isinstance(self.calls[0].cell, _CELLS) else ("output",)
        found = {}
        for name, *values in zip(names, *(call.outputs for call in self.calls), strict=False):
            arrays = [kept.array if (kept := part(x)) else np.zeros(x.shape) for x in values]
            if any(map(part, values)) and all(each is not None for each in arrays):
                found[name] = np.stack(arrays)
        return found


def recurrences_in(recording: Recording) -> list[Recurrence | Loop]:
    """Each pass of a recurrent layer whose numbers were kept, and each loop that does the same."""
    ops = (op for op in recording.ops if op.op and op.op.kind == "recurrent" and op.outputs)
    kept = [op for op in ops if all(x.array is not None for x in op.tensors + op.outputs)]
    repeated = defaultdict(list)
    for call in recording.calls:
        if call.outputs and len(call.outputs[0].shape) == 2 and call.outputs[0].size:
            line = call.place and call.place.span
            repeated[call.cell, call.parent, line, call.outputs[0].shape].append(call)
    loops = [
        calls
        for (cell, *_), calls in repeated.items()
        if len(calls) > 2 and any(True for _ in cell.get_parameters()) and _feeds(*calls[1:3])
    ]
    return [*map(Recurrence, kept), *map(Loop, loops)]


def _feeds(earlier: Event, later: Event) -> bool:
    """Whether what one call gave is used, a few ops on, by the next."""
    values = set(later.tensors)
    for _ in range(_MOST_OPS):
        if values.intersection(earlier.outputs):
            return True
        values = {x for value in values if value.made_by for x in value.made_by.tensors}
    return False
