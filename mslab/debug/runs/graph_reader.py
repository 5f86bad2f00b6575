"""Reading a graph's message, and leaving out the nodes that only keep the compiler's books."""

from __future__ import annotations

import re
from typing import Any

from mslab.debug.runs.graph import GRADIENTS, INPUT, OUTPUT, Graph, GraphOp, Shape
from mslab.debug.runs.records import text
from mslab.debug.runs.scopes import mend_scopes
from mslab.formats.summary.events import CONTROL_EDGE, DTYPES, TENSOR

_DTYPE_NAMES = {number: name for name, number in DTYPES.items()}
# MindSpore's nodes that compute nothing, and how many of their inputs they hand on.
_HANDS_ON = {"Load": 1, "Depend": 1, "TupleGetItem": 1, "MakeTuple": None, "UpdateState": 0}
_NO_SETTINGS = ("source_", "input_names", "output_names", "side_effect_")
_COMPILED_NAME = re.compile(r"([^_]+)_construct(_\d+)*$")  # as MindSpore names a graph


def plain_graph(message: Any) -> Graph:
    compiled = _COMPILED_NAME.search(text(message.name))
    reader = _Reader(message, by_mindspore=bool(compiled))
    for number, node in enumerate(message.node, 1):
        if node.name:
            reader.add(node)
        else:
            reader.add_call(str(number))
    for number, output in enumerate(message.outputs):
        if (op := reader.connect(GraphOp(f"output {number}", OUTPUT), [text(output.name)])).inputs:
            op.shapes, op.dtype = _described(output.type)
            reader.ops[op.name] = op
    ops = list(reader.ops.values())
    if not compiled:
        return Graph(text(message.name), ops)
    mend_scopes([op for op in ops if not op.training and op.op != OUTPUT])
    backbones = (s.partition("-")[2] for op in ops for s in op.scope if s.startswith("_backbone-"))
    return Graph(next(backbones, compiled[1]), ops)


class _Reader:
    def __init__(self, message: Any, by_mindspore: bool) -> None:
        self.by_mindspore = by_mindspore
        self.ops: dict[str, GraphOp] = {}
        self.weights: dict[str, Shape] = {}
        self.constants = {text(each.key): _written(each.value) for each in message.const_vals}
        self.stands_for: dict[str, list[str]] = {}
        loaded = {each.name for n in message.node if n.op_type == "Load" for each in n.input}
        for parameter in message.parameters:  # the call's own tensors come first
            name, (shapes, dtype) = text(parameter.name), _described(parameter.type)
            looks_given = by_mindspore and "." not in name and name not in loaded
            if re.fullmatch(r"inputs?\d+", name) or (looks_given and not self.weights):
                self.ops[name] = GraphOp(name, INPUT, shapes=shapes, dtype=dtype)
            else:
                self.weights[name] = shapes[0] if shapes else ()

    def add(self, node: Any) -> None:
        name, kind = text(node.name), text(node.op_type)
        inputs = [text(each.name) for each in node.input if each.type != CONTROL_EDGE]
        shapes, dtype = _described(node.output_type)
        if self.by_mindspore and kind in _HANDS_ON:
            self.stands_for[name] = self._resolved(inputs[: _HANDS_ON[kind]])
            whole = self.ops.get(inputs[0]) if kind == "TupleGetItem" and inputs else None
            if whole and not any(whole.shapes):  # MindSpore gives a tuple's parts no shapes
                whole.shapes, whole.dtype = shapes, dtype
            return
        if name in self.ops:
            raise ValueError(f"The graph is damaged: two of its nodes are called {name!r}.")
        op = self.connect(GraphOp(name, kind, shapes=shapes, dtype=dtype), inputs)
        self._place(op, text(node.scope).split("/"))
        found = {text(each.name): _written(each.value) for each in node.attribute}
        op.settings = {k: v for k, v in found.items() if v and not k.startswith(_NO_SETTINGS)}
        if (line := found.get("source_line", "")).isdecimal():
            op.source = found.get("source_file", ""), int(line), found.get("source_text", "")
        self.ops[name] = op

    def add_call(self, name: str) -> None:
        """MindSpore leaves the node empty that calls another graph, such as a branch of an `if`."""
        last = next(reversed(self.ops.values()), GraphOp("", ""))
        chosen_by = [last.name] if last.op in ("Switch", "SwitchLayer", "Partial") else []
        self.ops[name] = GraphOp(name, "Call", last.scope, chosen_by, training=last.training)

    def connect(self, op: GraphOp, inputs: list[str]) -> GraphOp:
        for name in self._resolved(inputs):
            if name in self.ops:
                op.inputs.append(name)
                op.training |= self.ops[name].training
            elif name in self.weights:
                op.parameters[name] = self.weights[name]
            elif self.constants.get(name):
                op.constants.append(self.constants[name])
        return op

    def _resolved(self, names: list[str]) -> list[str]:
        return list(dict.fromkeys(n for name in names for n in self.stands_for.get(name, [name])))

    def _place(self, op: GraphOp, scope: list[str]) -> None:
        op.scope = tuple(filter(None, scope[1:]))
        # MindSpore files the gradients of all cells of a class under one of them, so the backward
        # pass is not split by cell.
        if scope[0] == "Gradients":
            op.scope, op.training = (GRADIENTS,), True
        elif op.scope and op.scope[0].startswith("optimizer-"):
            op.training = True


def _described(message: Any) -> tuple[list[Shape], str]:
    """The shapes in a `Type`, and the dtype of the first."""
    parts = message.sequence_type.elem_types or [message]
    tensors = [each.tensor_type for each in parts if each.data_type == TENSOR]
    shapes = [tuple(dim.size for dim in each.shape.dim) for each in tensors]
    return shapes, _DTYPE_NAMES.get(tensors[0].elem_type, "") if tensors else ""


def _written(setting: Any) -> str:
    """A `Setting` as text, or "" if it is nothing that a reader would want to see."""
    if setting.values:
        return f"({', '.join(map(_written, setting.values))})"
    if setting.HasField("tensor_val"):
        return f"a tensor of shape {tuple(setting.tensor_val.dims)}"
    if setting.HasField("str_val"):
        return text(setting.str_val) if setting.dtype else ""  # without one, a marker of order
    for name in ("bool_val", "int_val", "uint_val", "float_val", "double_val"):
        if setting.HasField(name):
            value = getattr(setting, name)
            return f"{value:.6g}" if isinstance(value, float) else str(value)
    return ""
