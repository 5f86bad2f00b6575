"""Running a finished graph: a few calls into native code, with NumPy for the nodes in between."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mslab import dispatch
from mslab._base.facts import GraphNote
from mslab.graph.fusion import fuse
from mslab.graph.ir import Graph, Node, Value
from mslab.graph.layout import choose_layouts
from mslab.graph.passes import fold_constants, remove_dead_code, share_subexpressions
from mslab.graph.reuse import reuse_buffers
from mslab.kernels.block import Memory
from mslab.kernels.buffers import side_by_side
from mslab.kernels.program import KernelCall, Table
from mslab.listeners import active, listening_for

Timed = tuple[Node, list[str]]  # a node, and the names of its native kernels
Native = tuple[Table, list[Memory]]  # jobs for one call into native code, and what they touch

PASSES = {
    "constant folding": fold_constants,
    "common subexpressions": share_subexpressions,
    "dead code": remove_dead_code,
    "fusion": fuse,
    "layout": choose_layouts,
    "buffer reuse": reuse_buffers,
}


def optimise(graph: Graph) -> dict[str, Graph]:
    """The graph as traced, and after each pass."""
    stages = {"traced": graph}
    for name, improve in PASSES.items():
        stages[name] = graph = improve(graph)
    return stages


class Plan:
    """A graph with its buffers. They are the same at every run, so one thread runs it at a time."""

    def __init__(self, graph: Graph) -> None:
        self.lock, self._graph = threading.Lock(), graph
        sizes: dict[int, int] = {}
        for memory, number in graph.buffers.items():
            sizes[number] = max(memory.size, sizes.get(number, 0))
        self._buffers = dict(zip(sizes, side_by_side(list(sizes.values())), strict=True))
        self._inputs = [self._array(value) for value in graph.inputs]
        self._state = [value for value in graph.blocks if value.tensor is not None]
        self._changed = {node.inputs[i] for node in graph.nodes for i in node.op.writes}
        self._parts: list[Node | Native] = []
        waiting: list[KernelCall] = []
        touched: set[int] = set()  # by those jobs
        for node in graph.nodes:
            if self._python_part(node):
                if node.op.effect or touched & self._touched_in_python(node):
                    self._add_jobs(waiting)  # otherwise the node goes first, and splits nothing
                    touched.clear()
                self._parts.append(node)
            for job in graph.jobs.get(node, ()):
                waiting.append(job)
                touched.update(map(self._place, job.memories))
        self._add_jobs(waiting)
        self._bind()

    def _bind(self) -> None:
        """Give each part of the work the arrays that it reads and writes."""
        self._outputs = [self._array(value) for value in self._graph.outputs]
        self._written = {_owner(value.array) for value in self._changed}
        self._steps: list[tuple[Any, Node | None]] = [
            (self._python_part(x), x) if isinstance(x, Node) else (self._native_part(x), None)
            for x in self._parts
        ]
        vars(self).pop("_node_by_node", None)

    def follow_state(self) -> None:
        """`set_data` gives a parameter new memory, which needs no new plan."""
        if moved := [value for value in self._state if value.tensor._data is not value.array]:
            for value in moved:
                value.array = self._graph.blocks[value].memory.array = value.tensor._data
            self._bind()

    def would_change(self, inputs: Iterable[np.ndarray]) -> bool:
        """Whether an input is a view of a weight that we update, which our copy would miss."""
        return not self._written.isdisjoint(map(_owner, inputs))

    def run(self, inputs: Iterable[np.ndarray]) -> list[np.ndarray]:
        for place, array in zip(self._inputs, inputs, strict=True):
            place[...] = array
        dispatch.changes[0] += bool(self._written)
        listeners, ticks = active.get() and listening_for("ran"), list[float]()
        steps, nodes = self._node_by_node if listeners else (self._steps, ())
        with np.errstate(all="ignore"):
            for step, node in steps:
                if listeners:
                    ticks.append(perf_counter())
                try:
                    step()
                except Exception as error:
                    if node and node.line:  # the traceback cannot show it: that code is not running
                        text = f"In the graph, from {node.line}:  {node.line.text}"
                        GraphNote.add(error, node.line, text)
                    raise
        for listener in listeners:
            listener.ran(nodes, [*ticks, perf_counter()])
        return [array.copy(order="K") for array in self._outputs]  # the caller may keep them

    @cached_property
    def _node_by_node(self) -> tuple[list[tuple[Callable[[], Any], Node]], list[Timed]]:
        """The same work with no two nodes in one call, so that each can be timed."""
        steps: list[tuple[Callable[[], Any], Node]] = []
        for node in self._graph.nodes:
            if in_python := self._python_part(node):
                steps.append((in_python, node))
            if jobs := self._graph.jobs.get(node):
                steps.append((self._native_part(_native(jobs)), node))
        jobs_of = self._graph.jobs.get
        return steps, [(node, [job.kernel for job in jobs_of(node, ())]) for _, node in steps]

    def _home(self, memory: Memory) -> np.ndarray:
        return self._buffers[self._graph.buffers[memory]] if memory.array is None else memory.array

    def _array(self, value: Any) -> Any:
        if not isinstance(value, Value):
            return value
        if value.array is not None:
            return value.array
        block = self._graph.blocks[value]
        if block.memory.array is None:
            return block.view(self._home(block.memory))
        skip, *strides = (step * block.dtype.itemsize for step in (block.offset, *block.strides))
        return as_strided(as_strided(block.memory.array, [2], [skip])[1:], block.shape, strides)

    def _place(self, memory: Memory) -> int:
        """The same for any two memories that might overlap."""
        return self._graph.buffers[memory] if memory.array is None else _owner(memory.array)

    def _touched_in_python(self, node: Node) -> set[int]:
        values = node.values[-1:] if node in self._graph.jobs else [*node.values, *node.outputs]
        return {self._place(self._graph.blocks[value].memory) for value in values}

    def _add_jobs(self, jobs: list[KernelCall]) -> None:
        if jobs:
            self._parts.append(_native(jobs))
            jobs.clear()

    def _native_part(self, native: Native) -> Callable[[], Any]:
        table, memories = native
        return partial(table.run, tuple(map(self._home, memories)))

    def _python_part(self, node: Node) -> Callable[[], Any] | None:
        """All of a NumPy node; of a native node, the check on its values if it has one."""
        inputs = map(self._array, node.inputs)
        if node in self._graph.jobs:
            check = getattr(node.op.compute, "check", None)
            return check and partial(check, *inputs)
        compute = partial(node.op.compute, *inputs, **node.attrs)
        return partial(_store, compute, [self._array(value) for value in node.outputs])


def _native(jobs: list[KernelCall]) -> Native:
    memories = list(dict.fromkeys(memory for job in jobs for memory in job.memories))
    return Table(jobs, memories), memories


def _owner(array: np.ndarray) -> int:
    return id(array if array.base is None else array.base)


def _store(compute: Callable[[], Any], places: list[np.ndarray]) -> None:
    results = compute()
    for place, result in zip(
        places, results if type(results) is tuple else (results,), strict=True
    ):
        place[...] = result
