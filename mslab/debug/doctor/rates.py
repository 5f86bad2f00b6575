"""The learning rates that an optimizer really applied, whoever set them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import numpy as np

from mslab import nn
from mslab.listeners import Listener, only
from mslab.tensor import Tensor


class Rates:
    """Each change is kept as its step and, for each group, a number or a schedule."""

    def __init__(self, optimizer: nn.Optimizer) -> None:
        self.optimizer, self.first = optimizer, int(optimizer.global_step._data[0])
        self.changes: list[tuple[int, list[Any]]] = []
        self.note(0)

    def note(self, step: int) -> None:
        held = self.optimizer.learning_rate
        groups = held if self.optimizer.is_group_lr else [held]
        now = [each._data.item(0) if isinstance(each, Tensor) else each for each in groups]
        if not self.changes or now != self.changes[-1][1]:
            self.changes = self.changes[::2] if len(self.changes) > 2000 else self.changes
            self.changes.append((step, now))

    def at(self, steps: Iterable[int]) -> np.ndarray:
        """A row for each of these steps, counted from 0, and a column for each group."""
        last, rows = max(int(self.optimizer.global_step._data[0]) - 1, self.first), []
        with only((Listener(),)):  # a listener keeps a schedule from being compiled
            for step in steps:
                groups = self.changes[bisect_right(self.changes, step, key=lambda x: x[0]) - 1][1]
                count = Tensor(np.array([min(self.first + step, last)], np.int32))
                rates = {x: x if type(x) is float else x(count).item() for x in set(groups)}
                rows.append([rates[each] for each in groups])
        return np.array(rows)
