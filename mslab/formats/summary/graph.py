"""The graph of one call of a cell, as the message that a summary file holds."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np

from mslab.autograd import identity
from mslab.dispatch import Step
from mslab.formats.summary.events import DTYPES, STRING, TENSOR, TUPLE, encodable, messages
from mslab.graph.ir import CellCall, Graph, Node, Value, brief
from mslab.graph.origin import attribute_of
from mslab.graph.trace import Tracer
from mslab.graph.trial import on_trial
from mslab.nested import map_leaves, tensors_in
from mslab.nn import Cell
from mslab.tensor import wrap


def graph_of(cell: Cell, *inputs: Any) -> Any:
    """The ops of `cell(*inputs)` as a `Graph` message. The call leaves no trace in the cell."""
    if not isinstance(cell, Cell):
        raise TypeError(f"graph_of takes a Cell and its inputs, but got {type(cell).__name__}.")
    sketch = Sketch(cell)
    handles = map_leaves(lambda tensor: wrap(tensor._data.view()), inputs)
    with on_trial(sketch):
        cell(*handles)
    return sketch.message


class Sketch(Tracer):
    """Listens until it has heard the ops of one whole call of a cell. Then `message` is set."""

    needs_ops = False

    def __init__(self, cell: Cell) -> None:
        super().__init__()
        self.cell = cell
        self.message: Any = None
        self._inputs: tuple[Value, ...] = ()

    def enter(self, cell: Any, args: tuple) -> None:
        if cell is self.cell and self.message is None:
            Tracer.__init__(self)  # afresh, if an earlier call raised an error
            self._inputs = tuple(self.add("input", x._data) for x in tensors_in(args))
            for each in cell.get_parameters():
                self.add("state", each._data, each.name)
        elif not self.call:
            return
        super().enter(cell, args)

    def leave(self, cell: Any, output: Any) -> None:
        if self.call:
            super().leave(cell, output)
            if not self.call:
                self.message = _Drawing(self.graph(self._inputs, output), self.calls).message
                self.needs_ops = False
                Tracer.__init__(self)  # let go of the arrays

    def after(self, step: Step) -> None:
        if self.call:
            super().after(step)

    def created(self, array: np.ndarray) -> None:
        """It may listen for long, and need not keep the tensors that are made meanwhile."""

    read = created


class _Drawing:
    def __init__(self, graph: Graph, calls: list[CellCall]) -> None:
        self.message = messages().Graph(name=type(calls[0].cell).__name__)
        self._scopes, self._users = _scopes(calls), graph.users()
        self._names: dict[Value, str] = {}
        for number, value in enumerate(graph.inputs):
            self._declare(f"input{number}", value)
        for node in graph.nodes:
            if node.op is identity or node.op.kind == "plumbing":
                self._names.update(zip(node.outputs, map(self._name, node.inputs), strict=False))
            else:
                self._add(node)
        for value in graph.outputs:
            _describe(self.message.outputs.add(name=self._name(value)).type, value)

    def _add(self, node: Node) -> None:
        scope = "Gradients/" * node.is_backward + self._scopes[node.call]
        name, op, line = str(len(self.message.node) + 1), node.op.name, node.line
        drawn = self.message.node.add(
            name=name, op_type=op, scope=scope, full_name=f"{scope}/{op}-op{name}"
        )
        for each in node.inputs:
            drawn.input.add(name=self._name(each))
        texts = {key: brief(value) for key, value in node.attrs.items()}
        texts |= {"source_file": line.file, "source_text": line.text} if line else {}
        for key, text in texts.items():
            drawn.attribute.add(name=key, value={"dtype": STRING, "str_val": encodable(text)})
        if line:
            number = {"dtype": DTYPES["int64"], "int_val": line.number}
            drawn.attribute.add(name="source_line", value=number)
        self._names.update(dict.fromkeys(node.outputs, name))
        # Max pooling and its like also give notes for their gradient, which are no results.
        used = [each for each in node.outputs if each in self._users] or node.outputs[:1]
        if len(used) == 1:
            _describe(drawn.output_type, used[0])
        else:
            drawn.output_type.data_type = TUPLE
            for each in used:
                _describe(drawn.output_type.sequence_type.elem_types.add(), each)

    def _declare(self, name: str, value: Value) -> None:
        self._names[value] = _plain(name)
        _describe(self.message.parameters.add(name=_plain(name)).type, value)

    def _name(self, value: Any) -> str:
        """That of the node or parameter that gives this value, or else of a new constant."""
        if isinstance(value, Value) and value.name and value not in self._names:
            self._declare(value.name, value)
        if isinstance(value, Value) and value in self._names:
            return self._names[value]
        constant = self.message.const_vals.add(key=f"cst{len(self.message.const_vals) + 1}")
        if isinstance(value, Value):
            self._names[value] = constant.key
            constant.value.dtype = TENSOR
            constant.value.tensor_val.dims.extend(value.shape)
            constant.value.tensor_val.data_type = DTYPES.get(value.dtype.name, STRING)
        elif isinstance(value, complex):
            constant.value.dtype, constant.value.str_val = STRING, str(value)
        else:
            constant.value.dtype, constant.value.double_val = DTYPES["float64"], value
        return constant.key


def _scopes(calls: list[CellCall]) -> dict[CellCall | None, str]:
    """A cell that is called again gets another scope, or the picture would have a loop."""
    scopes: dict[CellCall | None, str] = {}
    times = Counter[str]()
    for call in calls:
        if call.caller is None:
            scopes[call] = "Default"
            continue
        label = _plain(attribute_of(call.cell, call.caller.cell) or "cell")
        path = f"{scopes[call.caller]}/{label}"
        times[path] += 1
        again = f"_{times[path]}" if times[path] > 1 else ""
        scopes[call] = f"{path}{again}-{type(call.cell).__name__}"
    return scopes


def _describe(message: Any, value: Value) -> None:
    message.data_type = TENSOR
    message.tensor_type.elem_type = DTYPES.get(value.dtype.name, STRING)
    for size in value.shape:
        message.tensor_type.shape.dim.add(size=size)


def _plain(name: str) -> str:
    """A slash would begin a scope, and MindInsight refuses the other three."""
    return re.sub(r'[/<>"]', "_", name)
