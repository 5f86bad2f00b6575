"""The listener that times ops. Each moment from its first event to its last goes to one account."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np

from mslab._base.translation import tr_later
from mslab.dispatch import Step
from mslab.graph.origin import Locator, Origin
from mslab.nn import Optimizer

Account = tuple[str, Origin, tuple[str, ...]]  # an op's name, its origin, its native kernels

PYTHON, COMPILE, DATA = "Python", tr_later("Compile"), tr_later("Waiting for data")
MOST_EVENTS = 20_000
# Inside a cell, a shorter pause is the cost of calling the next op. A longer one is other code.
_PAUSE = 1e-4
_NOWHERE = Origin()


class Stopwatch(Locator):
    needs_ops = False

    def __init__(self) -> None:
        super().__init__()
        self.events: list[tuple[Account, float, float]] = []
        self.steps: list[tuple[float, float, float]] = []  # start, end, seconds of waiting
        self.datasets: dict[Any, float] = defaultdict(float)  # the wait for each
        self.graphs: dict[int, _GraphTimes] = {}
        self._accounts: dict[Account, list] = defaultdict(lambda: [0, 0.0])  # calls and seconds
        self._last = 0.0  # all before this moment is accounted for; 0 before the first event
        self._busy = 0  # ops in a pipeline or in a trace count as part of that
        self._dataset: Any = None
        self._step_start = self._step_wait = self._updated_at = 0.0
        self._step_has_work = False
        self._updated: set[Any] = set()
        self._traced: list[Any] = []  # the optimizers that ran in the current trace

    def accounts(self) -> dict[Account, tuple[int, float]]:
        """The calls and seconds of each."""
        totals = {account: tuple(row) for account, row in self._accounts.items()}
        for graph in self.graphs.values():
            for account, calls, seconds in graph.totals():
                before = totals.get(account, (0, 0.0))
                totals[account] = before[0] + calls, before[1] + seconds
        return totals

    def pause(self) -> None:
        """The time until the next event is nobody's."""
        if self._updated or not self._updated_at:  # a stray op after the training is no step
            self.end_step()
        self._last = self._step_start = self._step_wait = self._updated_at = 0.0
        self._step_has_work = False

    # What the listener hears

    def enter(self, cell: Any, args: tuple) -> None:
        if not self._busy:
            self._catch_up(perf_counter())
            if cell in self.cells:  # its last call raised an error, and so never left
                self.cells, self.undoing = self.cells[: self.cells.index(cell)], None
            super().enter(cell, args)
            self._work()

    def leave(self, cell: Any, output: Any) -> None:
        if not self._busy:
            self._catch_up(perf_counter())
            super().leave(cell, output)
            if isinstance(cell, Optimizer):
                self._update(cell)
        elif isinstance(cell, Optimizer):
            self._traced.append(cell)

    def before(self, step: Step) -> None:
        if not self._busy:
            self._catch_up(perf_counter())

    def after(self, step: Step) -> None:
        if not self._busy:
            self._charge((step.op.name, self.locate(step), ()), perf_counter())
            self._step_has_work = bool(self._step_start)

    def backward(self, step: Step | None) -> None:
        if not self._busy:
            super().backward(step)

    def fetching(self, dataset: Any) -> None:
        now = perf_counter()
        self._busy += 1 if dataset is not None else -1
        if dataset is not None and self._busy == 1:
            self.cells, self.undoing, self._dataset = (), None, dataset
            self._catch_up(now)
            self.end_step()
            self._step_start = self._step_start or now
        elif dataset is None and not self._busy:
            self._step_wait += now - self._last
            self.datasets[self._dataset] += now - self._last
            self._charge((DATA, _NOWHERE, ()), now)

    def compiling(self, begins: bool) -> None:
        self._busy += 1 if begins else -1
        if begins and self._busy == 1:
            self._catch_up(perf_counter())
            self._work()
        elif not self._busy:
            self._charge((COMPILE, _NOWHERE, ()), perf_counter())
            while self._traced:
                self._update(self._traced.pop())

    def ran(self, nodes: Sequence[Any], ticks: list[float]) -> None:
        if self._busy:
            return
        if id(nodes) not in self.graphs:
            self.graphs[id(nodes)] = _GraphTimes(nodes)
        graph = self.graphs[id(nodes)]
        self._last = self._last or ticks[0]
        self._work()
        self._charge((PYTHON, _NOWHERE, ()), ticks[0])
        graph.add(ticks)
        if len(self.events) < MOST_EVENTS:
            self.events += zip(graph.accounts, ticks, ticks[1:], strict=False)
        self._last = ticks[-1]
        for optimizer in graph.optimizers:
            self._update(optimizer)

    # Accounts

    def _catch_up(self, now: float) -> None:
        if not self._last:
            self._last = now
        elif now - self._last > _PAUSE or not (self.cells or self.undoing):
            self._charge((PYTHON, self.undoing or Origin(None, self.cells), ()), now)

    def _charge(self, account: Account, now: float) -> None:
        row, last = self._accounts[account], self._last or now
        row[0] += 1
        row[1] += now - last
        if len(self.events) < MOST_EVENTS:
            self.events.append((account, last, now))
        self._last = now

    # Steps: one begins with the wait for a batch, or else where an optimizer's last update ended.

    def _work(self) -> None:
        self._step_start, self._step_has_work = self._step_start or self._last, True

    def _update(self, optimizer: Any) -> None:
        if optimizer in self._updated:
            self.end_step(self._updated_at)
            self._step_has_work = True
        self._updated.add(optimizer)
        self._updated_at = self._last

    def end_step(self, end: float | None = None) -> None:
        if self._step_has_work:
            self.steps.append((self._step_start, end or self._last, self._step_wait))
            self._step_start, self._step_wait = end or self._last, 0.0
            self._step_has_work = False
            self._updated.clear()


class _GraphTimes:
    """Adds up the runs of one graph, many at a time, so that a run pays next to nothing."""

    def __init__(self, nodes: Sequence[Any]) -> None:
        self.nodes = nodes  # holding them keeps their id
        self.accounts: list[Account] = [
            (node.op.name, Origin(node.line, node.cells, node.is_backward), tuple(kernels))
            for node, kernels in nodes
        ]
        self.optimizers = {c for node, _ in nodes for c in node.cells if isinstance(c, Optimizer)}
        self._runs, self._seconds, self._waiting = 0, np.zeros(len(nodes)), list[list[float]]()

    def add(self, ticks: list[float]) -> None:
        self._waiting.append(ticks)
        if len(self._waiting) >= 256:
            self._fold()

    def _fold(self) -> None:
        if self._waiting:
            self._seconds += np.diff(self._waiting).sum(0)
            self._runs += len(self._waiting)
            self._waiting.clear()

    def totals(self) -> list[tuple[Account, int, float]]:
        self._fold()
        # A node that checks its values in Python first is timed in two parts, but is one call.
        new = [not i or node is not self.nodes[i - 1][0] for i, (node, _) in enumerate(self.nodes)]
        calls = [self._runs * each for each in new]
        return list(zip(self.accounts, calls, self._seconds.tolist(), strict=True))
