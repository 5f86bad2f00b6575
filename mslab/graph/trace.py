"""Tracing: run a function as PyNative mode would, and note its ops, their cells and their lines.

All that a tool wants to know about a call, it reads from a Tracer. Some also listen for what they
cannot allow: Graph mode (`capture`) and export do.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mslab._base.source import Line, learners_line
from mslab.dispatch import Step
from mslab.graph.ir import CellCall, Graph, Node, Value
from mslab.graph.origin import Locator
from mslab.nested import tensors_in
from mslab.parameter import Parameter


class Tracer(Locator):
    """Turns the steps it hears into nodes, and their arrays into values."""

    def __init__(self) -> None:
        super().__init__(learners_line())
        self.nodes: list[Node] = []
        self.calls: list[CellCall] = []  # in the order in which they began
        self.call: CellCall | None = None  # the innermost that is under way
        self.arrays: dict[Value, np.ndarray] = {}  # holding an array keeps its id
        self.reads: dict[Value, Line | None] = {}  # the values that left for Python
        self.made: dict[Parameter, Line | None] = {}  # the parameters that were made on the way
        self.values: dict[int, Value] = {}  # by the id of their array
        self._call_of: dict[int, CellCall | None] = {}  # by the id of a step
        self._undone: Step | None = None

    def add(self, kind: str, array: np.ndarray, name: str = "") -> Value:
        value = Value.like(kind, array.copy() if kind == "constant" else array, name)
        self.values[id(array)], self.arrays[value] = value, array
        return value

    def value_of(self, array: np.ndarray) -> Value:
        return self.values.get(id(array)) or self.found(array)

    def found(self, array: np.ndarray) -> Value:
        """The value of an array that was there before the call."""
        return self.add("state", array)

    def values_in(self, nest: Any) -> tuple[Value, ...]:
        return tuple(self.value_of(tensor._data) for tensor in tensors_in(nest))

    def graph(self, inputs: tuple[Value, ...], output: Any) -> Graph:
        return Graph(inputs, tuple(self.nodes), self.values_in(output))

    # Listening

    def created(self, array: np.ndarray) -> None:
        self.add("constant", array)

    def new_parameter(self, parameter: Parameter) -> None:
        self.made[parameter] = learners_line()

    def read(self, array: np.ndarray) -> None:
        self.reads.setdefault(self.value_of(array), self.here().line)

    def enter(self, cell: Any, args: tuple) -> None:
        super().enter(cell, args)
        self.call = CellCall(cell, self.call)
        self.calls.append(self.call)

    def leave(self, cell: Any, output: Any) -> None:
        super().leave(cell, output)
        self.call = self.call and self.call.caller

    def backward(self, step: Step | None) -> None:
        super().backward(step)
        self._undone = step

    def after(self, step: Step) -> None:
        self.nodes.append(self.node_of(step))

    def node_of(self, step: Step) -> Node:
        inputs = tuple(self.value_of(x) if isinstance(x, np.ndarray) else x for x in step.inputs)
        outputs = tuple(self.add("result", array) for array in step.outputs)
        call = self._call_of[id(step)] = self._call_of.get(id(self._undone), self.call)
        return Node(step.op, inputs, step.attrs, outputs, *self.locate(step), call)
