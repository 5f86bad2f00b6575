"""Parameter: a tensor that training changes."""

from __future__ import annotations

from typing import Any

from mslab.tensor import Tensor


class Parameter(Tensor):
    """A named tensor that belongs to a cell, and that an optimizer updates in place."""

    def __init__(
        self, default_input: Any, name: str | None = None, requires_grad: bool = True
    ) -> None:
        self._data = Tensor(default_input)._data.copy(order="C")
        self.name, self.requires_grad = name or "Parameter", requires_grad


class ParameterTuple(tuple):
    """A tuple of parameters."""
