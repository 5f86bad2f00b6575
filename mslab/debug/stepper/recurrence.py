"""A recurrent layer's pass over a sequence, by time and by gate."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from mslab.debug.stepper.formulas import GATES, STATES
from mslab.debug.stepper.recording import Event, Recording
from mslab.debug.stepper.trail import Arithmetic, arithmetic
from mslab.ops.nn.recurrence import recurrent_grad

__all__ = ["Recurrence", "recurrences_in"]


@dataclass(eq=False)
class Recurrence:
    """One layer in one direction. Its arrays are (time, batch, units), in the input's order."""

    op: Event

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

    def arithmetic(self, step: int, sample: int, unit: int) -> Arithmetic:
        """One unit's gates at one step, and the states that they give."""
        return arithmetic(self.op, (0, step + 1 - self.reverse, sample, unit))

    def _by_name(self, states: Any) -> dict[str, np.ndarray]:
        return dict(zip(STATES, states[:, :-1] if self.reverse else states[:, 1:], strict=False))


def recurrences_in(recording: Recording) -> list[Recurrence]:
    """Each pass of a built-in recurrent layer whose numbers were kept."""
    ops = (op for op in recording.ops if op.op and op.op.kind == "recurrent" and op.outputs)
    return [
        Recurrence(op) for op in ops if all(x.array is not None for x in op.tensors + op.outputs)
    ]
