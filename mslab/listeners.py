"""Who is told about each operation: the autograd tape, the graph tracer, and their like."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(slots=True, eq=False)
class Step:
    """One call of an op, as listeners see it: arrays (or Python numbers) in, arrays out."""

    op: Any
    inputs: list[Any]
    attrs: dict[str, Any]
    outputs: Any = ()
    several: bool = False
    origin: Any = None  # a listener's note of where the step came from, such as a source line


class Listener:
    """Override the events that interest you, and run code under `with listening(...)`."""

    # A graph tells nobody of its ops, so none runs while a listener needs to hear them all.
    needs_ops = True

    # Ops and values

    def before(self, step: Step) -> None:
        """An op is about to run: `step.outputs` is still empty."""

    def after(self, step: Step) -> None:
        """An op has run."""

    def created(self, array: np.ndarray) -> None:
        """A tensor was built from Python or NumPy data, not by an op."""

    def new_parameter(self, parameter: Any) -> None:
        """A Parameter was made."""

    def read(self, array: np.ndarray) -> None:
        """A tensor's value left for Python: `asnumpy`, `item`, `if`, `print`..."""

    def replacing(self, parameter: Any, array: np.ndarray) -> None:
        """`set_data` is about to move a parameter to this array. Its old one stays as it is."""

    # Gradients

    def differentiating(self, function: Any) -> Listener | None:
        """A function is about to run on a tape. A listener that you return hears just that pass."""

    def writes_in_place(self, array: np.ndarray) -> bool:
        """Whether `x[key] = value` must change this very array, and not go to a copy of it."""
        return False

    def backward(self, step: Step | None) -> None:
        """The ops that follow compute the gradient of this earlier step. None ends that."""

    def gradient(self, array: np.ndarray, share: np.ndarray, total: np.ndarray) -> None:
        """That earlier step gave one of its inputs a share of its gradient: `total` so far."""

    def differentiated(
        self, forward: Any, output: Any, sens: Any, sources: Any, gradients: Any
    ) -> None:
        """A `Forward` pass was walked back from `output`, and gave the gradients of `sources`.

        An op that you call here becomes part of any graph, and so reports each of its runs.
        """

    # Cells

    def calling(self, cell: Any, args: tuple, kwargs: dict[str, Any]) -> None:
        """A cell was called. It will be entered, unless a finished graph runs in its place."""

    def enter(self, cell: Any, args: tuple) -> None:
        """The cell's own code is about to run."""

    def leave(self, cell: Any, output: Any) -> None:
        """That code returned."""

    def called(self, cell: Any, args: tuple, output: Any) -> None:
        """The call is over, whatever ran. After an exception, `output` is None."""

    def switched(self, cell: Any) -> None:
        """`set_train` has switched a cell to training or to evaluation."""

    # Data and graphs

    def fetching(self, dataset: Any) -> None:
        """A loop begins to wait for a row of this dataset. None ends the wait."""

    def fetched(self, dataset: Any, row: list[Any]) -> None:
        """The loop is about to get this row."""

    def compiling(self, begins: bool) -> None:
        """Tracing a function or planning its graph begins, or ends."""

    def ran(self, nodes: Sequence[Any], ticks: list[float]) -> None:
        """A graph has run. Node `i` took from `ticks[i]` to `ticks[i + 1]` on `perf_counter`.

        To be timed, a graph runs node by node, which is slower. Only this event makes it do so.
        """


# A context variable gives each thread its own listeners, so two threads can train at once.
active: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
# Whether a tool is running the network on trial, which other processes must not notice.
trying: ContextVar[bool] = ContextVar("trying", default=False)


@contextmanager
def only(listeners: tuple[Listener, ...]) -> Iterator[None]:
    """Run a block with exactly these listeners."""
    token = active.set(listeners)
    try:
        yield
    finally:
        active.reset(token)


@contextmanager
def keeping_to_itself() -> Iterator[None]:
    """Run a block in which collectives exchange nothing with other processes."""
    token = trying.set(True)
    try:
        yield
    finally:
        trying.reset(token)


def listening(listener: Listener) -> Any:
    """Run a block with one more listener."""
    return only((*active.get(), listener))


def join(listener: Listener) -> None:
    """Listen from now on, where no `with` block fits."""
    active.set((*active.get(), listener))


def quit_listening(listener: Listener) -> None:
    active.set(tuple(each for each in active.get() if each is not listener))


def ops_are_needed() -> bool:
    """Whether anyone needs to hear each op."""
    for listener in active.get():  # noqa: SIM110 (a generator would slow every call of a cell)
        if listener.needs_ops:
            return True
    return False


def listening_for(event: str) -> list[Listener]:
    """The listeners that override an event. Ask this where the event has a price."""
    ignoring = getattr(Listener, event)
    return [each for each in active.get() if getattr(type(each), event) is not ignoring]


def muting(kind: type) -> Any:
    """Run a block without the listeners of one kind."""
    return only(tuple(each for each in active.get() if not isinstance(each, kind)))
