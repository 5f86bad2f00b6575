"""A graph: the ops that one call ran, and the values that flowed between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from mslab._base.source import Line
from mslab.dispatch import Op
from mslab.kernels.block import Block, Memory, Shape, batch_last, row_major
from mslab.kernels.program import KernelCall


@dataclass(eq=False)
class Value:
    """State is a tensor that outlives the call, such as a weight. It is read anew at each run."""

    kind: Literal["input", "state", "constant", "result"]
    shape: Shape
    dtype: np.dtype
    order: Shape  # the layout it had when it was traced
    array: np.ndarray | None = None  # of state and constants
    name: str = ""
    tensor: Any = None  # of state: the holder of the array, which `set_data` may give another

    @classmethod
    def like(cls, kind: Any, array: np.ndarray, name: str = "") -> Value:
        order = tuple(sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])))
        kept = array if kind in ("state", "constant") else None
        return cls(kind, array.shape, array.dtype, order, kept, name)

    def as_traced(self) -> Block:
        """Its own array if it has one, or else new memory in the layout that it had."""
        if self.array is not None:
            return Block.of(self.array)
        return Block.new(self.shape, self.order, self.dtype)


@dataclass(frozen=True, eq=False)
class CellCall:
    """One call of a cell. A cell that is called twice has two."""

    cell: Any
    caller: CellCall | None


@dataclass(frozen=True, eq=False)
class Node:
    op: Op
    inputs: tuple[Any, ...]  # Values and Python numbers
    attrs: dict[str, Any]
    outputs: tuple[Value, ...]
    line: Line | None = None
    cells: tuple[Any, ...] = ()  # those around the op, the outermost first
    is_backward: bool = False
    call: CellCall | None = None

    @property
    def cell(self) -> Any:
        """The innermost cell around the op."""
        return self.cells[-1] if self.cells else None

    @property
    def is_pure(self) -> bool:
        """It does nothing but compute its outputs."""
        return not self.op.effect and not self.op.writes

    @property
    def values(self) -> list[Value]:
        return [each for each in self.inputs if isinstance(each, Value)]

    def reading(self, substitutes: dict[Value, Value]) -> Node:
        if not any(value in substitutes for value in self.values):
            return self
        inputs = [substitutes.get(x, x) if isinstance(x, Value) else x for x in self.inputs]
        return replace(self, inputs=tuple(inputs))


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Passes never change a graph: each returns a new one, so that all stages can be shown."""

    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]
    # From the layout pass: where each value lies, and the jobs of each node that runs natively.
    blocks: dict[Value, Block] = field(default_factory=dict)
    jobs: dict[Node, list[KernelCall]] = field(default_factory=dict)
    # From the last pass: the number of the buffer that each memory uses.
    buffers: dict[Memory, int] = field(default_factory=dict)

    def rebuilt(self, nodes: list[Node], substitutes: dict[Value, Value]) -> Graph:
        outputs = tuple(substitutes.get(value, value) for value in self.outputs)
        return Graph(self.inputs, tuple(nodes), outputs)

    def users(self) -> dict[Value, list[Node | None]]:
        """The nodes that read each value. None stands for the caller."""
        users: dict[Value, list[Node | None]] = defaultdict(list)
        for node in self.nodes:
            for value in node.values:
                users[value].append(node)
        for value in self.outputs:
            users[value].append(None)
        return users

    def __repr__(self) -> str:
        return "\n".join(_Listing(self).lines())


class _Listing:
    """A graph as text, a line for each node."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        made = [*graph.inputs, *(value for node in graph.nodes for value in node.outputs)]
        self.numbers = {value: number for number, value in enumerate(made)}

    def lines(self) -> Iterator[str]:
        yield f"graph({', '.join(map(self.declared, self.graph.inputs))}):"
        for node in self.graph.nodes:
            settings = [f"{key}={brief(value)}" for key, value in node.attrs.items()]
            call = f"{node.op.name}({', '.join([*map(self.named, node.inputs), *settings])})"
            results = ", ".join(map(self.declared, node.outputs))
            origin = f"  # {node.line}  {node.line.text}" if node.line else ""
            yield f"  {results}{' = ' if results else ''}{call}{self.route(node)}{origin}"
        yield f"  return {', '.join(map(self.named, self.graph.outputs))}"

    def named(self, value: Any) -> str:
        if not isinstance(value, Value):
            return repr(value)
        if value.kind == "constant" and value.array is not None:
            return (
                f"const({value.array.item():g})"
                if value.array.size == 1
                else f"const{list(value.shape)}"
            )
        return f"%{self.numbers[value]}" if value in self.numbers else value.name

    def declared(self, value: Value) -> str:
        text = f"{self.named(value)}: {value.dtype}{list(value.shape)}"
        block = self.graph.blocks.get(value)
        if block and not block.is_dense(row_major(block.ndim)):
            text += " batch-last" if block.is_dense(batch_last(block.ndim)) else " strided"
        if block and block.memory in self.graph.buffers:
            text += f" in buffer {self.graph.buffers[block.memory]}"
        return text

    def route(self, node: Node) -> str:
        if node not in self.graph.jobs:
            return " [NumPy]" if self.graph.blocks else ""
        return f" [{', '.join(job.kernel for job in self.graph.jobs[node]) or 'no work'}]"


def brief(setting: Any) -> str:
    """An op's setting as a short text."""
    if hasattr(setting, "_field_defaults"):  # a Window: leave out what is as usual
        usual = setting._field_defaults
        return " ".join(f"{k}{v}" for k, v in setting._asdict().items() if usual.get(k) != v)
    text = " ".join(str(setting).split())
    return text if len(text) <= 40 else f"{text[:37]}..."
