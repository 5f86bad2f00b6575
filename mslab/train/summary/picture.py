"""The graph of one call of a cell, as the message that a summary file holds."""

from __future__ import annotations

import contextlib
import io
import itertools
import re
from typing import Any

import numpy as np

from mslab.dispatch import Step
from mslab.graph.ir import brief
from mslab.graph.origin import Locator, attribute_of
from mslab.listeners import only
from mslab.nested import map_leaves, tensors_in
from mslab.nn import Cell
from mslab.source import Line
from mslab.tensor import wrap
from mslab.train.summary.format import DTYPES, STRING, TENSOR, TUPLE, encodable, messages
from mslab.train.undo import Undo

__all__ = ["graph_of"]

# They only give a value a new identity, or show it to a callback.
_PLUMBING = {"Identity", "Observe", "ReportStep"}


def graph_of(cell: Cell, *inputs: Any) -> Any:
    """The ops of `cell(*inputs)` as a `Graph` message. The call leaves no trace in the cell."""
    if not isinstance(cell, Cell):
        raise TypeError(f"graph_of takes a Cell and its inputs, but got {type(cell).__name__}.")
    sketch = Sketch(cell)
    handles = map_leaves(lambda tensor: wrap(tensor._data.view()), inputs)
    with Undo() as undo, only((undo, sketch)), contextlib.redirect_stdout(io.StringIO()):
        cell(*handles)
    return sketch.graph


class Sketch(Locator):
    """Listens until it has heard the ops of one whole call of a cell. Then `graph` is set."""

    needs_ops = False

    def __init__(self, cell: Cell) -> None:
        super().__init__()
        self.cell = cell
        self.graph: Any = None
        self._drawing: _Drawing | None = None

    def enter(self, cell: Any, args: tuple) -> None:
        if cell is self.cell and self.graph is None:  # afresh, if an earlier call raised an error
            self._drawing, self.cells = _Drawing(cell, args), ()
        elif self._drawing:
            self._drawing.open_scope(attribute_of(cell, self.cells[-1]) or "cell", cell)
        if self._drawing:
            super().enter(cell, args)

    def leave(self, cell: Any, output: Any) -> None:
        if self._drawing:
            super().leave(cell, output)
            self._drawing.scopes.pop()
            if not self.cells:
                self.graph, self._drawing = self._drawing.finished(output), None
                self.needs_ops = False

    def backward(self, step: Step | None) -> None:
        if self._drawing:
            self._drawing.undoing = step

    def after(self, step: Step) -> None:
        if self._drawing:
            self._drawing.add(step, self.here().line)


class _Drawing:
    def __init__(self, cell: Cell, args: tuple) -> None:
        self.graph = messages().Graph(name=type(cell).__name__)
        self.scopes, self._taken = ["Default"], set[str]()
        self.undoing: Step | None = None
        self._places: dict[Step, tuple[str, Line | None]] = {}  # holding a step keeps its ids
        self._names: dict[int, str] = {}  # by the id of the array
        self._read: set[int] = set()
        self._results: list[tuple[Any, list[np.ndarray]]] = []
        self._weights = {id(each._data): each.name for each in cell.get_parameters()}
        self._inputs = [each._data for each in tensors_in(args)]
        for number, array in enumerate(self._inputs):
            self._declare(f"input{number}", array)

    def open_scope(self, attribute: str, cell: Cell) -> None:
        """A cell that is called again gets another scope, or the picture would have a loop."""
        labels = (f"{attribute}_{n}" if n > 1 else attribute for n in itertools.count(1))
        scopes = (f"{self.scopes[-1]}/{_plain(label)}-{type(cell).__name__}" for label in labels)
        self.scopes.append(next(scope for scope in scopes if scope not in self._taken))
        self._taken.add(self.scopes[-1])

    def add(self, step: Step, line: Line | None) -> None:
        scope = self.scopes[-1]
        if self.undoing:
            scope, line = self._places.get(self.undoing, (scope, line))
            scope = f"Gradients/{scope}"
        self._places[step] = scope, line
        if step.op.name in _PLUMBING:
            for given, result in zip(step.inputs, step.outputs, strict=False):
                self._names[id(result)] = self._name(given)
            return
        name, op = str(len(self.graph.node) + 1), step.op.name
        node = self.graph.node.add(
            name=name, op_type=op, scope=scope, full_name=f"{scope}/{op}-op{name}"
        )
        for each in step.inputs:
            node.input.add(name=self._name(each))
        texts = {key: brief(value) for key, value in step.attrs.items()}
        texts |= {"source_file": line.file, "source_text": line.text} if line else {}
        for key, text in texts.items():
            node.attribute.add(name=key, value={"dtype": STRING, "str_val": encodable(text)})
        if line:
            number = {"dtype": DTYPES["int64"], "int_val": line.number}
            node.attribute.add(name="source_line", value=number)
        self._names.update({id(each): name for each in step.outputs})
        self._results.append((node, step.outputs))

    def finished(self, output: Any) -> Any:
        for tensor in tensors_in(output):
            _describe(self.graph.outputs.add(name=self._name(tensor._data)).type, tensor._data)
        for node, arrays in self._results:
            # Max pooling and its like also give notes for their gradient, which are no results.
            used = [each for each in arrays if id(each) in self._read] or arrays[:1]
            if len(used) == 1:
                _describe(node.output_type, used[0])
            else:
                node.output_type.data_type = TUPLE
                for each in used:
                    _describe(node.output_type.sequence_type.elem_types.add(), each)
        return self.graph

    def _declare(self, name: str, array: np.ndarray) -> None:
        self._names[id(array)] = _plain(name)
        _describe(self.graph.parameters.add(name=_plain(name)).type, array)

    def _name(self, value: Any) -> str:
        """That of the node or parameter that gives this value, or else of a new constant."""
        self._read.add(id(value))
        if id(value) in self._weights and id(value) not in self._names:
            self._declare(self._weights[id(value)], value)
        if id(value) in self._names:
            return self._names[id(value)]
        constant = self.graph.const_vals.add(key=f"cst{len(self.graph.const_vals) + 1}")
        if isinstance(value, np.ndarray):
            self._names[id(value)] = constant.key
            constant.value.dtype = TENSOR
            constant.value.tensor_val.dims.extend(value.shape)
            constant.value.tensor_val.data_type = DTYPES.get(value.dtype.name, STRING)
        elif isinstance(value, complex):
            constant.value.dtype, constant.value.str_val = STRING, str(value)
        else:
            constant.value.dtype, constant.value.double_val = DTYPES["float64"], value
        return constant.key


def _describe(message: Any, array: np.ndarray) -> None:
    message.data_type = TENSOR
    message.tensor_type.elem_type = DTYPES.get(array.dtype.name, STRING)
    for size in array.shape:
        message.tensor_type.shape.dim.add(size=size)


def _plain(name: str) -> str:
    """A slash would begin a scope, and MindInsight refuses the other three."""
    return re.sub(r'[/<>"]', "_", name)
