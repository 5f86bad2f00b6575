"""The forward pass of one real training step, as a list of ops that can be run again.

The doctor experiments on this list and on copies of the weights, so it runs none of the learner's
code a second time. Values are known by numbers, called slots.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mslab.autograd import filled_like
from mslab.dispatch import Op, Step
from mslab.listeners import Listener
from mslab.nested import tensors_in
from mslab.parameter import Parameter
from mslab.source import Line, learners_line
from mslab.tensor import Tensor, wrap

_pass_on = Op("Identity", lambda *arrays: arrays, joint=lambda g, out, *inputs: g)


class Scribe(Listener):
    """Notes where each op of a forward pass came from."""

    def __init__(self) -> None:
        self.steps: list[tuple[Step, Line | None, Any]] = []
        self.cells: dict[Any, None] = {}
        self.fresh: dict[int, tuple[Parameter, Line | None]] = {}  # parameters made on the way
        self.reads: dict[int, Line | None] = {}
        self.caller = learners_line()
        self._inside: list[Any] = [None]

    def _line(self) -> Line | None:
        """Where none of the learner's code runs, the line that made the layer says most."""
        line = learners_line()
        return (
            line
            if line != self.caller
            else getattr(self._inside[-1], "_mslab_made_at", None) or line
        )

    def after(self, step: Step) -> None:
        self.steps.append((step, self._line(), self._inside[-1]))

    def created(self, array: np.ndarray) -> None:
        tensor = sys._getframe(1).f_locals.get("self")  # listeners are told only of the array
        if isinstance(tensor, Parameter):
            self.fresh[id(array)] = tensor, learners_line()

    def read(self, array: np.ndarray) -> None:
        self.reads.setdefault(id(array), self._line())

    def enter(self, cell: Any, args: tuple) -> None:
        self.cells[cell] = None
        self._inside.append(cell)

    def leave(self, cell: Any, output: Any) -> None:
        self._inside.pop()


@dataclass(frozen=True, eq=False)
class Node:
    op: Op
    inputs: tuple[int, ...]
    attrs: dict[str, Any]
    outputs: tuple[int, ...]
    line: Line | None
    cell: Any  # the innermost cell that was running


@dataclass(eq=False)
class Program:
    nodes: list[Node] = field(default_factory=list)
    loss: int = -1
    extras: dict[int, float] = field(default_factory=dict)  # outputs added to it, with a factor
    inputs: list[int] = field(default_factory=list)  # what may differ from step to step
    weights: dict[int, Parameter] = field(default_factory=dict)
    constants: dict[int, Any] = field(default_factory=dict)
    shapes: list[tuple[int, ...]] = field(default_factory=list)
    cells: list[Any] = field(default_factory=list)
    fresh: dict[int, Line | None] = field(default_factory=dict)  # weights made during the pass
    reads: dict[int, Line | None] = field(default_factory=dict)  # values that left for Python

    @classmethod
    def of(
        cls, scribe: Scribe, outputs: list[Tensor], sens: Any, sources: Sequence[Parameter]
    ) -> tuple[Program, list[np.ndarray]]:
        """The program that a scribe heard, and the arrays that were its inputs."""
        program, arrays = cls(cells=list(scribe.cells)), []
        known: list[Tensor] = [*sources, *(each for each, _ in scribe.fresh.values())]
        known += [x for cell in scribe.cells for x in tensors_in(list(vars(cell).values()))]
        parameters = {id(each._data): each for each in known if isinstance(each, Parameter)}
        slots: dict[int, int] = {}

        def new_slot(value: Any) -> int:
            program.shapes.append(np.shape(value))
            slots[id(value)] = len(program.shapes) - 1
            return slots[id(value)]

        def slot_of(value: Any) -> int:
            if id(value) not in slots:
                slot = new_slot(value)
                if id(value) in parameters:
                    program.weights[slot] = parameters[id(value)]
                elif np.ndim(value):
                    program.inputs.append(slot)
                    arrays.append(value)
                else:
                    is_array = isinstance(value, np.ndarray)
                    program.constants[slot] = wrap(value.copy()) if is_array else value
            return slots[id(value)]

        for step, line, cell in scribe.steps:
            op = _pass_on if step.op.name == "CellBackwardHook" else step.op  # the learner's code
            if op.name != "Print":
                given = step.inputs[: len(step.outputs)] if op is _pass_on else step.inputs
                inputs, results = tuple(map(slot_of, given)), tuple(map(new_slot, step.outputs))
                program.nodes.append(Node(op, inputs, _own(step.attrs), results, line, cell))
        program.loss = slot_of(outputs[0]._data)
        seeds = sens if isinstance(sens, tuple | list) else [1] * len(outputs)
        factors = [float(np.mean(getattr(seed, "_data", seed))) for seed in seeds]
        for output, factor in zip(outputs[1:], factors[1:], strict=True):
            if factor and factors[0] and id(output._data) in slots:
                program.extras[slots[id(output._data)]] = factor / factors[0]
        for each in sources:
            slot_of(each._data)
        made = {id(weight._data): line for weight, line in scribe.fresh.values()}
        program.fresh = {slots[i]: line for i, line in made.items() if i in slots}
        program.reads = {slots[i]: line for i, line in scribe.reads.items() if i in slots}
        return program, arrays

    # Running

    def run(
        self, given: dict[int, Tensor], batch: Sequence[np.ndarray], calm: bool = False
    ) -> dict[int, Any]:
        """Every value, by slot. `given` holds the weights, and any value that is to be overruled.

        `calm` switches Dropout off.
        """
        values = self.constants | dict(zip(self.inputs, map(wrap, batch), strict=True)) | given
        for node in self.nodes:
            if node.outputs and node.outputs[0] in given:
                continue
            result = node.op(*[values[slot] for slot in node.inputs], **node.attrs)
            if calm and node.op.name == "DropoutGenMask":
                result = filled_like(result, 1)
            results = result if type(result) is tuple else (result,)
            values.update(zip(node.outputs, results, strict=True))
        return values

    def replacing(self, changes: dict[Node, Op]) -> Program:
        """The same program with other ops, which take no settings, at some nodes."""
        nodes = [replace(n, op=changes[n], attrs={}) if n in changes else n for n in self.nodes]
        return replace(self, nodes=nodes)

    def inserting(self, op: Op, before: Node, position: int) -> Program:
        """The same program, in which one input of a node first passes through `op`."""
        slot, inputs = len(self.shapes), list(before.inputs)
        added = Node(op, (inputs[position],), {}, (slot,), before.line, before.cell)
        shapes = [*self.shapes, self.shapes[inputs[position]]]
        inputs[position], index = slot, self.nodes.index(before)
        nodes = list(self.nodes)
        nodes[index : index + 1] = added, replace(before, inputs=tuple(inputs))
        return replace(self, nodes=nodes, shapes=shapes)

    def ending_with(self, op: Op) -> Program:
        """The same program, in which the loss passes through `op`."""
        slot, shapes = len(self.shapes), [*self.shapes, self.shapes[self.loss]]
        added = Node(op, (self.loss,), {}, (slot,), None, None)
        return replace(self, nodes=[*self.nodes, added], shapes=shapes, loss=slot)

    # What depends on what

    def after(self, slots: Iterable[int]) -> set[int]:
        """These slots, and all that are computed from them."""
        reached = set(slots)
        for node in self.nodes:
            if not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
        return reached

    def before(self, slots: Iterable[int], by_gradient: bool = False) -> set[int]:
        """These slots, and all that they are computed from, or that their gradient reaches."""
        reached = set(slots)
        for node in reversed(self.nodes):
            if not reached.isdisjoint(node.outputs):
                ruled = [x for x, rule in zip(node.inputs, node.op.rules, strict=False) if rule]
                reached.update(ruled if by_gradient and not node.op.joint else node.inputs)
        return reached

    @cached_property
    def maker(self) -> dict[int, Node]:
        return {slot: node for node in self.nodes for slot in node.outputs}

    @cached_property
    def useful(self) -> list[Node]:
        """The nodes that lead to the loss."""
        needed = self.before([self.loss])
        return [node for node in self.nodes if not needed.isdisjoint(node.outputs)]

    @cached_property
    def learned(self) -> set[int]:
        """The values that depend on weights."""
        return self.after(self.weights)

    @cached_property
    def fed(self) -> set[int]:
        """The values that depend on the batch."""
        return self.after(self.inputs)

    @cached_property
    def layers(self) -> dict[int, Node]:
        """For each matrix or filter of weights, in order, the node at which it meets the data."""
        origin = {slot: slot for slot in self.weights if len(self.shapes[slot]) > 1}
        layers: dict[int, Node] = {}
        for node in self.useful:
            for weight in [origin[slot] for slot in node.inputs if slot in origin]:
                if self.fed.isdisjoint(node.inputs):  # only a cast or a transpose so far
                    origin.update(dict.fromkeys(node.outputs, weight))
                else:
                    layers.setdefault(weight, node)
        return layers

    @cached_property
    def features(self) -> list[int]:
        """The inputs that go into the network."""
        meetings = [n for n in self.useful if n.outputs[0] in self.learned & self.fed][:1]
        used = self.before(x for n in [*self.layers.values(), *meetings] for x in n.inputs)
        return [slot for slot in self.inputs if slot in used]

    @cached_property
    def samples(self) -> int:
        return self.shapes[self.features[0]][0] if self.features else 0

    @cached_property
    def label(self) -> int | None:
        """The input that only the loss looks at."""
        needed = self.before([self.loss]).difference(self.features)
        found = (x for x in self.inputs if x in needed and self.shapes[x][0] == self.samples)
        return next(found, None)

    @cached_property
    def prediction(self) -> int | None:
        """The network's output: the first value to meet the labels, or else the last layer's."""
        labelled = self.after([] if self.label is None else [self.label])
        for node in self.useful:
            ours = [x for x in node.inputs if x in self.learned & self.fed and x not in labelled]
            if ours and not labelled.isdisjoint(node.inputs):
                return ours[0]
        return next((node.outputs[0] for node in reversed(self.layers.values())), None)

    def owner(self, slot: int) -> Any:
        """The cell that holds a weight, if one does."""
        weight = self.weights[slot]
        cells = (each for cell in self.cells for _, each in cell.cells_and_names())
        return next((c for c in cells if any(x is weight for x in c._params.values())), None)


def _own(attrs: dict[str, Any]) -> dict[str, Any]:
    """An op with a seed of its own must not draw from the learner's stream: ours takes over."""
    return attrs | {"seed": None} if attrs.get("seed") is not None else copy.copy(attrs)
