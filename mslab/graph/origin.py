"""Where an op comes from: the learner's line, the cells around it, and which pass it is part of."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from mslab._base.source import Line, learners_line
from mslab.dispatch import Step
from mslab.listeners import Listener


class Origin(NamedTuple):
    """An op of the backward pass has the line and the cells of the op whose gradient it is."""

    line: Line | None = None
    cells: tuple[Any, ...] = ()  # the outermost first
    is_backward: bool = False


class Locator(Listener):
    """A listener that can tell where each step comes from."""

    def __init__(self, caller: Line | None = None) -> None:
        """`caller` is the line that started it all. By default, that of each outermost call."""
        self.cells: tuple[Any, ...] = ()
        self.undoing: Origin | None = None
        self.caller, self._caller_is_fixed = caller, caller is not None

    def enter(self, cell: Any, args: tuple) -> None:
        if not self.cells and not self._caller_is_fixed:
            self.caller = learners_line()
        self.cells += (cell,)

    def leave(self, cell: Any, output: Any) -> None:
        self.cells = self.cells[:-1]

    def backward(self, step: Step | None) -> None:
        origin = (step.origin or self.here()) if step else None
        self.undoing = Origin(origin.line, origin.cells, True) if origin else None

    def here(self) -> Origin:
        """The origin of an op that runs now, were it part of a forward pass."""
        line = learners_line()
        # Where none of the learner's code runs, the line that made the layer says most.
        if self.cells and line == self.caller:
            line = self.cells[-1]._mslab_made_at or line
        return Origin(line, self.cells)

    def locate(self, step: Step) -> Origin:
        """Also leaves a note on the step, for when its gradient is computed."""
        step.origin = self.undoing or self.here()
        return step.origin


def attribute_of(child: Any, parent: Any) -> str:
    """What `parent` calls a cell below it, such as `layers.0`, or "" if it holds no such cell."""
    for name, each in parent._cells.items():
        if each is child:
            return name
    return next((path for path, each in parent.cells_and_names() if each is child), "")


def layer_name(cells: tuple[Any, ...]) -> str:
    """The innermost cell's path, as in its parameters' names. Without a path, its class."""

    def parts() -> Iterator[str]:
        for parent, child in pairwise(cells):
            if parent._auto_prefix:  # wrappers such as WithLossCell are not
                yield attribute_of(child, parent) or type(child).__name__

    return ".".join(parts()) or (type(cells[-1]).__name__ if cells else "")
