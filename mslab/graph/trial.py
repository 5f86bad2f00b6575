"""Running a network on trial: its weights, statistics and random streams are put back after."""

from __future__ import annotations

import copy
import io
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

import numpy as np

from mslab._base import seed
from mslab.dispatch import Step
from mslab.listeners import Listener, only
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
        self._saved: dict[int, Any] = {}
        self.callback(vars(seed).update, _seed=seed.get_seed(), _generator=seed.generator())
        self.callback(np.random.set_state, np.random.get_state())
        self.callback(random.setstate, random.getstate())
        self._save_stream(seed.generator())

    def before(self, step: Step) -> None:
        for position in step.op.writes:
            array = step.inputs[position]
            if self._is_new(array):
                self.callback(np.copyto, array, array.copy())
        own = step.attrs.get("seed") if step.op.effect else None
        if own is not None:
            self._save_stream(_seeded(own, seed.generator()) if isinstance(own, int) else own)

    def replacing(self, parameter: Any, array: np.ndarray) -> None:
        self.callback(setattr, parameter, "_data", parameter._data)

    def enter(self, cell: Any, args: tuple) -> None:
        if id(cell) not in self._saved:
            for _, each in cell.cells_and_names():
                self._save_attributes(each)

    def _save_attributes(self, cell: Any) -> None:
        if not self._is_new(cell):
            return
        for value in (vars(cell), *vars(cell).values()):
            if isinstance(value, dict | set):
                self._save_contents(value, value.update)
            elif isinstance(value, list):
                self._save_contents(value, value.extend)
            elif isinstance(value, np.random.Generator):
                self._save_stream(value)
        for tensor in tensors_in(vars(cell)):  # `x[0] = 1` moves a tensor on to another array
            self.callback(setattr, tensor, "_data", tensor._data)

    def _save_contents(self, container: Any, refill: Callable[[Any], None]) -> None:
        if self._is_new(container):
            self.callback(refill, copy.copy(container))
            self.callback(container.clear)  # callbacks run last to first

    def _save_stream(self, stream: np.random.Generator) -> None:
        if self._is_new(stream):
            self.callback(setattr, stream.bit_generator, "state", stream.bit_generator.state)

    def _is_new(self, thing: Any) -> bool:
        new = id(thing) not in self._saved
        self._saved[id(thing)] = thing
        return new
