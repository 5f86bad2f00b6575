"""The forward pass of one real training step, as a list of ops that can be run again.

The doctor experiments on this list and on copies of the weights, so it runs none of the learner's
code a second time. A slot is a value of the trace: a place for an array, whichever batch runs.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mslab._base.source import Line
from mslab.autograd import filled_like
from mslab.dispatch import Op
from mslab.graph.ir import CellCall, Node, Value
from mslab.graph.trace import Tracer
from mslab.graph.trial import on_trial
from mslab.listeners import keeping_to_itself
from mslab.nested import map_leaves, tensors_in
from mslab.ops.nn.regularization import dropout_mask
from mslab.parameter import Parameter
from mslab.tensor import Tensor, wrap

_pass_on = Op("PassOn", lambda *arrays: arrays, joint=lambda g, out, *inputs: g, kind="identity")


class Passage(NamedTuple):
    """What one call of a cell got and gave, with slots in place of tensors."""

    args: tuple
    kwargs: dict[str, Any]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]


class StepTracer(Tracer):
    def __init__(self, function: Any = None) -> None:
        super().__init__()
        self.function = function
        self.passages: dict[CellCall, Passage] = {}
        self._given: Any = (), {}

    def calling(self, cell: Any, args: tuple, kwargs: dict[str, Any]) -> None:
        self._given = args, kwargs

    def enter(self, cell: Any, args: tuple) -> None:
        super().enter(cell, args)
        args, kwargs = map_leaves(lambda tensor: self.value_of(tensor._data), self._given)
        self.passages[self.calls[-1]] = Passage(args, kwargs, self.values_in(self._given), ())
        self._given = (), {}

    def leave(self, cell: Any, output: Any) -> None:
        if call := self.call:
            self.passages[call] = self.passages[call]._replace(outputs=self.values_in(output))
        super().leave(cell, output)


@dataclass(eq=False)
class StepProgram:
    _mslab_parts = ("constants",)  # all that Graph mode need know of it, since it never changes

    nodes: list[Node]
    loss: Value
    extras: dict[Value, float] = field(default_factory=dict)  # outputs added to it, with a factor
    inputs: list[Value] = field(default_factory=list)  # what may differ from step to step
    weights: dict[Value, Parameter] = field(default_factory=dict)
    constants: dict[Value, Any] = field(default_factory=dict)
    cells: list[Any] = field(default_factory=list)
    fresh: dict[Value, Line | None] = field(default_factory=dict)  # weights made during the pass
    reads: dict[Value, Line | None] = field(default_factory=dict)  # values that left for Python
    passages: dict[CellCall, Passage] = field(default_factory=dict)
    fixed: frozenset[Value] = frozenset()  # inputs that are no data, such as a causal mask

    @classmethod
    def of(
        cls, tracer: StepTracer, outputs: list[Tensor], sens: Any, sources: Sequence[Parameter]
    ) -> StepProgram:
        """The program that a tracer heard."""
        loss, *others = tracer.values_in(outputs)
        program = cls([], loss, cells=list(dict.fromkeys(call.cell for call in tracer.calls)))
        program.nodes, program.passages = program._adopt(tracer.nodes), tracer.passages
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

    def _adopt(self, heard: list[Node]) -> list[Node]:
        nodes = []
        for node in heard:
            if node.op.kind == "identity" and node.op.joint:  # a hook: it runs the learner's code
                node = replace(node, op=_pass_on, inputs=node.inputs[: len(node.outputs)])
            if node.op.kind != "report":
                inputs = tuple(x if isinstance(x, Value) else self._add(x) for x in node.inputs)
                nodes.append(replace(node, inputs=inputs, attrs=_own(node.attrs)))
        return nodes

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

    @keeping_to_itself()
    def run(
        self, given: dict[Value, Tensor], batch: Sequence[np.ndarray], calm: bool = False
    ) -> dict[Value, Any]:
        """Every value, by slot. `given` holds the weights, and any value that is to be overruled.

        `calm` switches Dropout off.
        """
        values = self.constants | dict(zip(self.inputs, map(wrap, batch), strict=True)) | given
        for node in self.nodes:
            if len(node.outputs) == 1 and node.outputs[0] in given:
                continue
            result = node.op(*[values[slot] for slot in node.inputs], **node.attrs)
            if calm and node.op is dropout_mask:
                result = filled_like(result, 1)
            results = result if type(result) is tuple else (result,)
            for slot, each in zip(node.outputs, results, strict=True):
                values.setdefault(slot, each)
        return values

    def replacing(self, changes: dict[Node, Op]) -> StepProgram:
        """The same program with other ops, which take no settings, at some nodes."""
        nodes = [replace(n, op=changes[n], attrs={}) if n in changes else n for n in self.nodes]
        return replace(self, nodes=nodes)

    def editing(self, node: Node, **changes: Any) -> StepProgram:
        """The same program, in which one node has another op, other inputs or other settings."""
        return replace(self, nodes=[replace(n, **changes) if n is node else n for n in self.nodes])

    def recalling(
        self, call: CellCall, values: dict[Value, np.ndarray], **settings: Any
    ) -> StepProgram:
        """The same program, had this cell and those in it had other settings, such as `training`.

        The cell is traced once more, on trial.
        """
        passage, tracer = self.passages[call], Tracer()
        tensors = {slot: wrap(np.array(values[slot])) for slot in passage.inputs}
        args, kwargs = map_leaves(tensors.get, passage[:2], Value)
        tracer.values = {id(x._data): slot for slot, x in (tensors | self.weights).items()}
        with on_trial(tracer) as undo:
            undo.enter(call.cell, args)
            for _, cell in call.cell.cells_and_names():
                vars(cell).update({k: v for k, v in settings.items() if hasattr(cell, k)})
            outputs = tracer.values_in(call.cell(*args, **kwargs))
        program = replace(self, constants=dict(self.constants))
        old = [node for node in self.nodes if call in calls_around(node)]
        where: Any = {"line": old[0].line, "cells": (call.cell,), "call": call}
        new = [*program._adopt(tracer.nodes), Node(_pass_on, outputs, {}, passage.outputs)]
        for slot, array in tracer.arrays.items():
            if slot.kind != "result":
                program.constants[slot] = wrap(array.copy())
        start = self.nodes.index(old[0])
        new = [replace(node, **where) for node in new]
        program.nodes = [*self.nodes[:start], *new, *self.nodes[start + len(old) :]]
        return program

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
        return self.after({*self.inputs} - self.fixed)

    @cached_property
    def layers(self) -> dict[Value, Node]:
        """For each matrix or filter of weights, in order, the node at which it meets the data."""
        origin = {slot: slot for slot in self.weights if len(slot.shape) > 1}
        layers: dict[Value, Node] = {}
        for node in self.useful:
            for weight in [origin[slot] for slot in node.inputs if slot in origin]:
                if self.fed.isdisjoint(node.inputs):  # only a cast or a transpose so far
                    origin.update(dict.fromkeys(node.outputs, weight))
                elif node.op.kind not in ("elementwise", "normalization", "join"):
                    layers.setdefault(weight, node)
        return layers

    @cached_property
    def features(self) -> list[Value]:
        """The inputs that go into the network."""
        computed = self.learned & self.fed
        first = [node for node in self.useful if node.outputs[0] in computed][:1]
        used = self.before(x for n in [*self.layers.values(), *first] for x in n.inputs) & self.fed
        main = self.before([x for n in first for x in n.inputs if x in self.fed][:1])
        return sorted((x for x in self.inputs if x in used), key=lambda slot: slot not in main)

    @cached_property
    def samples(self) -> int:
        return self.features[0].shape[0] if self.features else 0

    @cached_property
    def label(self) -> Value | None:
        """The input that only the loss looks at."""
        needed = self.before([self.loss]).difference(self.features, self.fixed)
        found = [slot for slot in self.inputs if slot in needed]
        return min(found, key=lambda slot: slot.shape[0] != self.samples, default=None)

    @cached_property
    def meetings(self) -> list[tuple[Node, Value, Value]]:
        """Where the network's answer is compared with the right one: the node, and the two."""
        last = [slot for node in [*self.layers.values()][-1:] for slot in node.outputs]
        right = (self.after([self.label]) if self.label else self.fed) - self.learned
        answers = self.fed & (self.learned if self.label else self.after(last))
        found = []
        for node in self.useful:
            ours, theirs = ([x for x in node.inputs if x in side] for side in (answers, right))
            if ours and theirs:
                found.append((node, ours[0], theirs[0]))
                answers = answers - self.after(node.outputs)
        return found

    @cached_property
    def prediction(self) -> Value | None:
        """The network's output: what the loss compares with the target, or the last layer's."""
        if not self.meetings:
            return next((node.outputs[0] for node in reversed(self.layers.values())), None)
        first = self.meetings[0][1]
        # A loss may use it twice, as in y * log(p) + (1 - y) * log(1 - p).
        shared = self.before([first]) & self.after([self.last_layer(first) or first])
        for _, answer, _ in self.meetings:
            shared = shared & self.before([answer]) or shared
        return next((slot for slot in reversed(self.maker) if slot in shared), first)

    @cached_property
    def target(self) -> Value | None:
        """The right answers, as the loss gets them. There may be no label, as in an autoencoder."""
        return self.meetings[0][2] if self.meetings else None

    @cached_property
    def counted(self) -> list[Value]:
        """The masks and weights by which each sample's loss is multiplied."""
        if self.target is None:
            return []
        losses, data = self.after(self.meetings[0][0].outputs), self.fed - self.learned
        products = [n for n in self.useful if n.op.kind == "weighting" or n.op.name == "Mul"]
        return [x for n in products if losses & {*n.inputs} for x in n.inputs if x in data]

    def last_layer(self, slot: Value) -> Value | None:
        """The output of the last layer that leads to a value."""
        earlier = self.before([slot])
        outputs = (node.outputs[0] for node in reversed(self.layers.values()))
        return next((each for each in outputs if each in earlier), None)

    def source(self, slot: Value) -> Value:
        """The value of which this one is only a reshaped or converted copy, or else itself."""
        node = self.maker.get(slot)
        copied = node and node.op.kind in ("identity", "copy") and len(node.inputs) == 1
        return self.source(node.inputs[0]) if node and copied else slot

    def owner(self, slot: Value) -> Any:
        """The cell that holds a weight, if one does."""
        weight = self.weights[slot]
        cells = (each for cell in self.cells for _, each in cell.cells_and_names())
        return next((c for c in cells if any(x is weight for x in c._params.values())), None)


def calls_around(node: Node) -> list[CellCall]:
    """The calls of cells during which a node ran, the outermost first."""
    calls: list[CellCall] = []
    call = node.call
    while call:
        calls.insert(0, call)
        call = call.caller
    return calls


def _own(attrs: dict[str, Any]) -> dict[str, Any]:
    """An op with a seed of its own must not draw from the learner's stream: ours takes over."""
    return attrs | {"seed": None} if attrs.get("seed") is not None else copy.copy(attrs)
