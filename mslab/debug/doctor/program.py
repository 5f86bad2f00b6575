"""The forward pass of one real training step, as a list of ops that can be run again.

The doctor experiments on this list and on copies of the weights, so it runs none of the learner's
code a second time. A slot is a value of the trace: a place for an array, whichever batch runs.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mslab._base.source import Line
from mslab.autograd import filled_like
from mslab.dispatch import Op
from mslab.graph.ir import Node, Value
from mslab.graph.trace import Tracer
from mslab.nested import tensors_in
from mslab.ops.nn.regularization import dropout_mask
from mslab.parameter import Parameter
from mslab.tensor import Tensor, wrap

_pass_on = Op("PassOn", lambda *arrays: arrays, joint=lambda g, out, *inputs: g, kind="identity")


@dataclass(eq=False)
class StepProgram:
    nodes: list[Node]
    loss: Value
    extras: dict[Value, float] = field(default_factory=dict)  # outputs added to it, with a factor
    inputs: list[Value] = field(default_factory=list)  # what may differ from step to step
    weights: dict[Value, Parameter] = field(default_factory=dict)
    constants: dict[Value, Any] = field(default_factory=dict)
    cells: list[Any] = field(default_factory=list)
    fresh: dict[Value, Line | None] = field(default_factory=dict)  # weights made during the pass
    reads: dict[Value, Line | None] = field(default_factory=dict)  # values that left for Python

    @classmethod
    def of(
        cls, tracer: Tracer, outputs: list[Tensor], sens: Any, sources: Sequence[Parameter]
    ) -> StepProgram:
        """The program that a tracer heard."""
        loss, *others = tracer.values_in(outputs)
        program = cls([], loss, cells=list(dict.fromkeys(call.cell for call in tracer.calls)))
        for node in tracer.nodes:
            if node.op.kind == "identity" and node.op.joint:  # a hook: it runs the learner's code
                node = replace(node, op=_pass_on, inputs=node.inputs[: len(node.outputs)])
            if node.op.kind != "report":
                inputs = tuple(x if isinstance(x, Value) else program._add(x) for x in node.inputs)
                program.nodes.append(replace(node, inputs=inputs, attrs=_own(node.attrs)))
        program._sort_out(tracer, sources)
        seeds = sens if isinstance(sens, tuple | list) else [1] * len(outputs)
        first, *factors = [float(np.mean(getattr(seed, "_data", seed))) for seed in seeds]
        known = {*program.inputs, *program.weights, *program.constants}
        known.update(value for node in program.nodes for value in node.outputs)
        for value, factor in zip(others, factors, strict=True):
            if factor and first and value in known:
                program.extras[value] = factor / first
        program.fresh = {x: tracer.made[w] for x, w in program.weights.items() if w in tracer.made}
        program.reads = {value: line for value, line in tracer.reads.items() if value in known}
        return program

    def _add(self, number: Any) -> Value:
        value = Value.like("constant", np.asarray(number))
        self.constants[value] = number
        return value

    def _sort_out(self, tracer: Tracer, sources: Sequence[Parameter]) -> None:
        """Each value that no op has made is a weight, an input or a constant."""
        held = [x for cell in self.cells for x in tensors_in(list(vars(cell).values()))]
        weights = {
            id(x._data): x for x in (*sources, *tracer.made, *held) if isinstance(x, Parameter)
        }
        settled = {*self.constants, *(value for node in self.nodes for value in node.outputs)}
        used = [value for node in self.nodes for value in node.inputs]
        for value in dict.fromkeys([*used, self.loss, *tracer.values_in(sources)]):
            if value not in settled:
                array, value.array = tracer.arrays[value], None  # a program outlives its batch
                if id(array) in weights:
                    self.weights[value] = weights[id(array)]
                elif array.ndim:
                    self.inputs.append(value)
                else:
                    self.constants[value] = wrap(array.copy())

    # Running

    def run(
        self, given: dict[Value, Tensor], batch: Sequence[np.ndarray], calm: bool = False
    ) -> dict[Value, Any]:
        """Every value, by slot. `given` holds the weights, and any value that is to be overruled.

        `calm` switches Dropout off.
        """
        values = self.constants | dict(zip(self.inputs, map(wrap, batch), strict=True)) | given
        for node in self.nodes:
            if node.outputs and node.outputs[0] in given:
                continue
            result = node.op(*[values[slot] for slot in node.inputs], **node.attrs)
            if calm and node.op is dropout_mask:
                result = filled_like(result, 1)
            results = result if type(result) is tuple else (result,)
            values.update(zip(node.outputs, results, strict=True))
        return values

    def replacing(self, changes: dict[Node, Op]) -> StepProgram:
        """The same program with other ops, which take no settings, at some nodes."""
        nodes = [replace(n, op=changes[n], attrs={}) if n in changes else n for n in self.nodes]
        return replace(self, nodes=nodes)

    def inserting(self, op: Op, before: Node, position: int) -> StepProgram:
        """The same program, in which one input of a node first passes through `op`."""
        inputs, index = list(before.inputs), self.nodes.index(before)
        old, inputs[position] = inputs[position], replace(inputs[position])
        added = replace(before, op=op, inputs=(old,), attrs={}, outputs=(inputs[position],))
        nodes = list(self.nodes)
        nodes[index : index + 1] = added, replace(before, inputs=tuple(inputs))
        return replace(self, nodes=nodes)

    def ending_with(self, op: Op) -> StepProgram:
        """The same program, in which the loss passes through `op`."""
        loss = replace(self.loss)
        return replace(self, nodes=[*self.nodes, Node(op, (self.loss,), {}, (loss,))], loss=loss)

    # What depends on what

    def after(self, slots: Iterable[Value]) -> set[Value]:
        """These slots, and all that are computed from them."""
        reached = set(slots)
        for node in self.nodes:
            if not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
        return reached

    def before(self, slots: Iterable[Value], by_gradient: bool = False) -> set[Value]:
        """These slots, and all that they are computed from, or that their gradient reaches."""
        reached = set(slots)
        for node in reversed(self.nodes):
            if not reached.isdisjoint(node.outputs):
                ruled = [x for x, rule in zip(node.inputs, node.op.rules, strict=False) if rule]
                reached.update(ruled if by_gradient and not node.op.joint else node.inputs)
        return reached

    @cached_property
    def maker(self) -> dict[Value, Node]:
        return {slot: node for node in self.nodes for slot in node.outputs}

    @cached_property
    def useful(self) -> list[Node]:
        """The nodes that lead to the loss."""
        needed = self.before([self.loss])
        return [node for node in self.nodes if not needed.isdisjoint(node.outputs)]

    @cached_property
    def learned(self) -> set[Value]:
        """The values that depend on weights."""
        return self.after(self.weights)

    @cached_property
    def fed(self) -> set[Value]:
        """The values that depend on the batch."""
        return self.after(self.inputs)

    @cached_property
    def layers(self) -> dict[Value, Node]:
        """For each matrix or filter of weights, in order, the node at which it meets the data."""
        origin = {slot: slot for slot in self.weights if len(slot.shape) > 1}
        layers: dict[Value, Node] = {}
        for node in self.useful:
            for weight in [origin[slot] for slot in node.inputs if slot in origin]:
                if self.fed.isdisjoint(node.inputs):  # only a cast or a transpose so far
                    origin.update(dict.fromkeys(node.outputs, weight))
                else:
                    layers.setdefault(weight, node)
        return layers

    @cached_property
    def features(self) -> list[Value]:
        """The inputs that go into the network."""
        meetings = [n for n in self.useful if n.outputs[0] in self.learned & self.fed][:1]
        used = self.before(x for n in [*self.layers.values(), *meetings] for x in n.inputs)
        return [slot for slot in self.inputs if slot in used]

    @cached_property
    def samples(self) -> int:
        return self.features[0].shape[0] if self.features else 0

    @cached_property
    def label(self) -> Value | None:
        """The input that only the loss looks at."""
        needed = self.before([self.loss]).difference(self.features)
        found = (x for x in self.inputs if x in needed and x.shape[0] == self.samples)
        return next(found, None)

    @cached_property
    def prediction(self) -> Value | None:
        """The network's output: the first value to meet the labels, or else the last layer's."""
        labelled = self.after([] if self.label is None else [self.label])
        for node in self.useful:
            ours = [x for x in node.inputs if x in self.learned & self.fed and x not in labelled]
            if ours and not labelled.isdisjoint(node.inputs):
                return ours[0]
        return next((node.outputs[0] for node in reversed(self.layers.values())), None)

    def owner(self, slot: Value) -> Any:
        """The cell that holds a weight, if one does."""
        weight = self.weights[slot]
        cells = (each for cell in self.cells for _, each in cell.cells_and_names())
        return next((c for c in cells if any(x is weight for x in c._params.values())), None)


def _own(attrs: dict[str, Any]) -> dict[str, Any]:
    """An op with a seed of its own must not draw from the learner's stream: ours takes over."""
    return attrs | {"seed": None} if attrs.get("seed") is not None else copy.copy(attrs)
