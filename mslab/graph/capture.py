"""Tracing for Graph mode: the graph of a call, and whether it can stand in for the function."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mslab import context
from mslab.dispatch import Step
from mslab.graph.comparable import PLAIN
from mslab.graph.ir import Graph, Node, Value
from mslab.graph.purity import Obstacle, Purity
from mslab.graph.trace import Tracer
from mslab.graph.watch import Watch
from mslab.listeners import listening
from mslab.nested import tensors_in
from mslab.parameter import ParameterTuple
from mslab.tensor import Tensor, wrap


class GraphTracer(Tracer):
    """Also notes the first thing that a graph cannot do."""

    def __init__(self, purity: Purity) -> None:
        super().__init__()
        self.purity = purity
        self._fixed: set[Value] = set()  # constants, and what comes from nothing else
        self._views: dict[Value, Value] = {}  # of state: a graph copies where NumPy only looks
        self._stale: set[Value] = set()
        self._results: dict[Value, weakref.ref] = {}
        self.replaced: dict[Tensor, None] = {}  # the parameters that `set_data` gave new memory

    def add(self, kind: str, array: np.ndarray, name: str = "") -> Value:
        if array.dtype.kind in "US" or not array.flags.aligned:
            self.purity.refuse("uses a tensor that is not made of plain numbers")
        value = super().add(kind, array, name)
        if kind == "result":  # the graph needs none of its numbers, so its memory may serve again
            del self.arrays[value]
            self._results[value] = weakref.ref(array, partial(self.values.pop, id(array)))
        return value

    def found(self, array: np.ndarray) -> Value:
        tensor = self.purity.watch.tensors.get(id(array))
        if tensor is None:
            self.purity.refuse("uses a tensor that may be another one at the next call")
        value = self.add("state", array, getattr(tensor, "name", "tensor"))
        value.tensor = tensor
        return value

    def value_of(self, array: np.ndarray) -> Value:
        value = super().value_of(array)
        if value in self._stale:
            self.purity.refuse(f"uses a view of {self._views[value].name} after changing it")
        return value

    def created(self, array: np.ndarray) -> None:
        self._fixed.add(self.add("constant", array))

    def read(self, array: np.ndarray) -> None:
        if self.purity.is_on and self.value_of(array) not in self._fixed:
            self.purity.refuse("reads a tensor's value")

    def replacing(self, parameter: Tensor, array: np.ndarray) -> None:
        self.replaced[parameter] = None

    def writes_in_place(self, array: np.ndarray) -> bool:
        """A graph writes to a copy, which a view would not see. So then there is no graph."""
        alive = [*self.values.values()]
        others = [self._results[x]() if x in self._results else self.arrays[x] for x in alive]
        return any(x is not array and np.may_share_memory(x, array) for x in others)

    def before(self, step: Step) -> None:
        if tensors_in(step.attrs):
            self.purity.refuse(f"gives {step.op.name} a tensor where it reads a plain number")
        self.purity.pause()  # what happens inside an op is the op's business

    def after(self, step: Step) -> None:
        node = self.node_of(step)
        if node.is_pure and self._fixed.issuperset(node.values):
            self._fixed.update(node.outputs)
        elif step.op.dynamic:
            self.purity.refuse(f"uses {step.op.name}, whose shape depends on a tensor's values")
        self._follow_changes(step, node)
        self.nodes.append(node)
        self.purity.resume()

    def _follow_changes(self, step: Step, node: Node) -> None:
        for position in step.op.writes:
            if node.inputs[position].kind != "state":
                self.purity.refuse("changes in place a tensor that the same call has computed")
            self._stale.update(
                view
                for view, state in self._views.items()
                if np.may_share_memory(state.array, step.inputs[position])
            )
        for value, array in zip(node.inputs, step.inputs, strict=True):
            state = isinstance(value, Value) and self._views.get(value, value)
            for output, result in zip(node.outputs, step.outputs, strict=True):
                if state and state.kind == "state" and np.may_share_memory(result, array):
                    self._views[output] = state


@dataclass
class Capture:
    graph: Graph
    result: Any  # what the function returned, with Values in the place of computed tensors
    replaced: list[Tensor]  # the parameters that take the graph's last outputs as their values
    watch: Watch
    obstacle: Obstacle | None


def is_input(tensor: Any) -> bool:
    """Other tensors among the arguments are state: Parameters, and any with attributes added."""
    return type(tensor) is Tensor and vars(tensor).keys() <= _USUAL


_USUAL = {"_data", "_window"}


def capture(
    function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]
) -> tuple[Any, Capture]:
    """Call the function, and give its output with what was captured."""
    # Each input gets a new identity: next time it may not be the global `x` that it is now.
    given = (args, kwargs)
    stand_ins: dict[int, Tensor] = {}

    def stand_in(x: Any) -> Any:
        return stand_ins.setdefault(id(x), wrap(x._data.view())) if is_input(x) else x

    def identities() -> str:
        return repr(map_all(lambda x: id(x._data) if id(x) in own else id(x), copies))

    copies = map_all(stand_in, given)
    handles = list(stand_ins.values())
    own = set(map(id, handles))
    before = identities()
    purity = Purity(Watch((function, copies, context.settings), ignoring=handles))
    tracer = GraphTracer(purity)
    inputs = tuple(tracer.add("input", tensor._data) for tensor in handles)
    with listening(tracer), purity:
        output = function(*copies[0], **copies[1])
    if identities() != before:
        purity.refuse("changes one of its arguments", purity.first_line)
        _hand_back(given, copies)
    outputs: list[Value] = []
    state = set(purity.watch.tensors.values())

    def placeholder(leaf: Any) -> Any:
        if isinstance(leaf, Tensor) and leaf not in state:
            outputs.append(tracer.value_of(leaf._data))
            return outputs[-1]
        if not isinstance(leaf, (Tensor, *PLAIN)):
            purity.refuse(f"returns a {type(leaf).__name__}", purity.first_line)
        return leaf

    result = map_all(placeholder, output)
    replaced = [each for each in tracer.replaced if each in state]
    outputs += [tracer.value_of(each._data) for each in replaced]
    for address, tensor in purity.watch.tensors.items():
        if id(tensor._data) != address and tensor not in tracer.replaced:
            purity.refuse("changes a tensor that is not a Parameter", purity.first_line)
    graph = Graph(inputs, tuple(tracer.nodes), tuple(outputs))
    watch = purity.watch if purity.changed else purity.lasting_watch()
    return output, Capture(graph, result, replaced, watch, purity.obstacle)


def is_sequence(value: Any) -> bool:
    """Whether its items are all there is to it. Another subclass counts as an object."""
    is_named = isinstance(value, tuple) and hasattr(value, "_make")
    return is_named or type(value) in (tuple, list, ParameterTuple)


def map_all(function: Callable[[Any], Any], value: Any) -> Any:
    """The same containers, with `function` applied to whatever they hold."""
    if type(value) in (dict, OrderedDict):
        return type(value)((key, map_all(function, item)) for key, item in value.items())
    if is_sequence(value):
        return getattr(value, "_make", type(value))(map_all(function, item) for item in value)
    return function(value)


def _hand_back(original: Any, copy: Any) -> None:
    """The function changed our copies of its arguments, and meant to change the caller's."""
    if original is copy:
        return
    if isinstance(original, Tensor):
        if (original.shape, original.dtype) != (copy.shape, copy.dtype):
            original._data = copy._data
        elif not np.may_share_memory(original._data, copy._data):
            original[...] = copy
    elif isinstance(original, tuple):
        for pair in zip(original, copy, strict=True):
            _hand_back(*pair)
    elif isinstance(original, list):
        original[:] = copy
    elif isinstance(original, dict):
        original.clear()
        original.update(copy)
