"""Running a network on trial: its weights, statistics and random streams are put back after."""

from __future__ import annotations

import io
import random
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

import numpy as np

from mslab._base import seed
from mslab.dispatch import Step
from mslab.listeners import Listener, keeping_to_itself, only
from mslab.nested import tensors_in
from mslab.ops.array.sampling import _seeded


@contextmanager
def on_trial(*listeners: Listener, quiet: bool = True) -> Iterator[Undo]:
    """Run a block that only these listeners hear, and undo it. `quiet` drops what it prints."""
    with Undo() as undo, only((undo, *listeners)), ExitStack() as stack:
        if quiet:
            stack.enter_context(redirect_stdout(io.StringIO()))
        yield undo


class Undo(Listener, ExitStack):
    """Listens to a run. Its `with` block ends by restoring tensors, cells and random streams."""

    def __init__(self) -> None:
        super().__init__()
        self._saved: dict[int, Any] = {}  # holding an object keeps its id
        self._cells: dict[int, Any] = {}
        self.callback(vars(seed).update, _seed=seed.get_seed(), _generator=seed.generator())
        self.callback(np.random.set_state, np.random.get_state())
        self.callback(random.setstate, random.getstate())
        self.save(seed.generator())
        self.enter_context(keeping_to_itself())

    def keep(self, owner: Any, name: str) -> None:
        """Put this attribute back at the end."""
        self.callback(setattr, owner, name, getattr(owner, name))

    def save(self, value: Any) -> None:
        """Put the contents of a container, an array or a random stream back at the end."""
        if id(value) in self._saved:
            return
        self._saved[id(value)] = value
        if isinstance(value, dict):
            self.callback(_restore_dict, value, dict(value))
        elif isinstance(value, set | list | deque):
            self.callback(value.update if isinstance(value, set) else value.extend, list(value))
            self.callback(value.clear)  # callbacks run last to first
        elif isinstance(value, np.ndarray):
            self.callback(np.copyto, value, value.copy())
        elif isinstance(value, np.random.Generator):
            self.keep(value.bit_generator, "state")
        elif isinstance(value, np.random.RandomState):
            self.callback(value.set_state, value.get_state())
        elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            self.callback(value.setstate, value.getstate())

    def before(self, step: Step) -> None:
        for position in step.op.writes:
            self.save(step.inputs[position])
        own = step.attrs.get("seed") if step.op.effect else None
        self.save(_seeded(own, seed.generator()) if isinstance(own, int) else own)

    def replacing(self, parameter: Any, array: np.ndarray) -> None:
        self.keep(parameter, "_data")

    def enter(self, cell: Any, args: tuple) -> None:
        for _, each in cell.cells_and_names() if id(cell) not in self._cells else ():
            if id(each) not in self._cells:
                self._save_cell(each)

    def _save_cell(self, cell: Any) -> None:
        self._cells[id(cell)] = cell
        self.keep(cell, "_mslab_kept_forward")
        self.keep(cell, "_mslab_worked")
        for value in (vars(cell), *vars(cell).values()):
            if not isinstance(value, np.ndarray):  # it may be huge, and no op writes to it
                self.save(value)
        for tensor in tensors_in(vars(cell)):  # `x[0] = 1` moves a tensor on to another array
            self.keep(tensor, "_data")


def _restore_dict(now: dict, old: dict) -> None:
    """Without emptying it if that can be helped: it may be a running module's variables."""
    for key in now.keys() - old.keys():
        del now[key]
    if list(now) != list(old):
        now.clear()
    for key, value in old.items():
        if key not in now or now[key] is not value:
            now[key] = value
