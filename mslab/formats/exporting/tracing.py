"""Running a network once, to get the graph that is to be exported."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mslab import nn
from mslab._base.notices import say
from mslab._base.source import Line
from mslab.dispatch import Step
from mslab.formats.exporting.lowering import is_built_in, simpler
from mslab.formats.exporting.picking import Constant
from mslab.graph.ir import Graph, Node, Value
from mslab.graph.passes import remove_dead_code, share_subexpressions
from mslab.graph.trace import Tracer
from mslab.graph.trial import Undo, on_trial
from mslab.tensor import Tensor, wrap

OPEN = -1  # a size that the file leaves to its user


def cannot(problem: str, line: Line | None, advice: str) -> RuntimeError:
    place = f"\n  {line}:  {line.text}\n" if line else " "
    return RuntimeError(f"The network cannot be exported. {problem}{place}{advice}")


def unknown(node: Node, format: str = "ONNX / MindIR") -> RuntimeError:
    what = f"It uses {node.op.name}, which mslab cannot write to {format}."
    advice = "Write it with other ops, or apply it to the exported network's output."
    return cannot(what, node.line, advice)


def fixed_batch(node: Node) -> RuntimeError:
    what = f"It uses {node.op.name} in a way that depends on the batch size."
    return cannot(what, node.line, "Export it for one batch size, with no None in the shape.")


class _Tracer(Tracer):
    """Stops at what a file cannot hold, and puts simpler ops in the place of others."""

    def __init__(self) -> None:
        super().__init__()
        self._varying: set[Value] = set()  # the inputs, and all that comes from them

    def add(self, kind: str, array: np.ndarray, name: str = "") -> Value:
        value = super().add(kind, array, name)
        if kind == "input":
            self._varying.add(value)
        return value

    def found(self, array: np.ndarray) -> Value:
        return self.add("constant", array)

    @property
    def line(self) -> Line | None:
        return self.here().line

    def read(self, array: np.ndarray) -> None:
        if self.value_of(array) in self._varying:
            advice = (
                "The file would repeat what the example led to, whatever its input. "
                "Choose with ops.where, and look at values outside construct."
            )
            raise cannot("It reads a tensor's value.", self.line, advice)

    def replacing(self, parameter: Any, array: np.ndarray) -> None:
        raise self._cannot_change("set_data")

    def _cannot_change(self, name: str) -> Exception:
        advice = "A file only predicts. Export the network itself, not its training step."
        return cannot(f"It uses {name}, which changes a tensor.", self.line, advice)

    def before(self, step: Step) -> None:
        op = step.op
        if op.writes:
            raise self._cannot_change(op.name)
        if op.effect and op.kind != "report":
            advice = "Do that only `if self.training`, or pass the numbers in as an input."
            raise cannot(f"It uses {op.name}, which draws random numbers.", self.line, advice)

    def after(self, step: Step) -> None:
        node = self.node_of(step)
        if step.op.effect:
            say(f"{step.op.name} at {node.line} is left out of the exported file.")
            return
        if all(value.kind == "constant" for value in node.values):
            for array in step.outputs:  # then so are its outputs
                self.add("constant", array)
            return
        if self._varying.intersection(node.values):
            self._varying.update(node.outputs)
        if step.op.dynamic:
            what = f"It uses {step.op.name}, whose shape depends on a tensor's values."
            raise cannot(what, node.line, "Multiply by a mask, or use ops.where.")
        self.nodes.append(node)
        # The simpler ops are heard in their turn. If they stand in for this one, it is dead code.
        results = simpler(step.op, list(map(self._operand, step.inputs)), step.attrs)
        if len(results) < len(step.outputs) and not is_built_in(step.op):
            raise unknown(node)  # it may share a name with ours, but not its meaning
        for result, array in zip(results, step.outputs, strict=False):
            self.values[id(array)] = self.value_of(result.astype(array.dtype, copy=False)._data)

    def _operand(self, x: Any) -> Any:
        if not isinstance(x, np.ndarray):
            return x
        return Constant.around(x) if self.value_of(x).kind == "constant" else wrap(x)


def _make_ready(net: nn.Cell, undo: Undo) -> None:
    """Switch to evaluation, and give each parameter a name of its own, until the trial ends."""
    for _, cell in net.cells_and_names():
        undo.callback(setattr, cell, "_mslab_called", cell._mslab_called)
    for parameter in net.get_parameters():
        undo.callback(setattr, parameter, "name", parameter.name)
    net.set_train(False).add_flags_recursive(requires_grad=False)
    net.check_names_and_refresh_name()


def _trace(net: Callable[..., Any], examples: Sequence[Any]) -> tuple[Graph, Any]:
    tracer = _Tracer()
    arguments = [wrap(x._data.copy()) if isinstance(x, Tensor) else x for x in examples]
    inputs = tuple(tracer.add("input", x._data) for x in arguments if isinstance(x, Tensor))
    with on_trial(tracer, quiet=False) as undo:
        if isinstance(net, nn.Cell):
            undo.enter(net, ())
            _make_ready(net, undo)
            for parameter in net.get_parameters():
                tracer.add("state", parameter._data, parameter.name)
        output = net(*arguments)
    nesting = _nesting(output)
    return share_subexpressions(remove_dead_code(tracer.graph(inputs, output))), nesting


def _nesting(output: Any) -> Any:
    """The tuples around the outputs, with None for each tensor."""
    if isinstance(output, Tensor):
        return None
    if isinstance(output, tuple | list) and output:
        return tuple(map(_nesting, output))
    raise TypeError(
        f"An exported network returns a Tensor or a tuple of them, but got {output!r:.60}."
    )


def trace(
    net: Callable[..., Any], examples: Sequence[Any], open_batch: set[int]
) -> tuple[Graph, Any]:
    """The graph, and how its outputs are nested. The inputs in `open_batch` take any batch size."""
    if not open_batch:
        return _trace(net, examples)

    def with_batch(size: int) -> list[Any]:
        return [
            wrap(np.zeros((size, *x.shape[1:]), x._data.dtype)) if place in open_batch else x
            for place, x in enumerate(examples)
        ]

    (graph, nesting), (other, _) = _trace(net, with_batch(2)), _trace(net, with_batch(3))
    return _opened(graph, other), nesting


def _opened(graph: Graph, other: Graph) -> Graph:
    """Two traces for different batches must be one graph. Sizes in which they differ are open."""
    twins: dict[Value, Value] = {}

    def pair(values: Sequence[Value], others: Sequence[Value]) -> bool:
        twins.update(zip(values, others, strict=True))
        return all(len(a.shape) == len(b.shape) for a, b in zip(values, others, strict=True))

    def alike(values: Sequence[Any], others: Sequence[Any]) -> bool:
        return len(values) == len(others) and all(
            twins.get(a) is b or (a.kind == b.kind != "result" and _same_array(a, b))
            for a, b in zip(values, others, strict=True)
        )

    pair(graph.inputs, other.inputs)
    for a, b in zip(graph.nodes, other.nodes, strict=False):
        if any(not isinstance(x, Value) for x in a.inputs):
            raise unknown(a)
        settings = [replace(n, attrs=n.attrs | {"shape": None}).attrs for n in (a, b)]
        same = a.op is b.op and alike(a.inputs, b.inputs) and settings[0] == settings[1]
        if not same or not pair(a.outputs, b.outputs):
            raise fixed_batch(a)
    if len(graph.nodes) != len(other.nodes) or not alike(graph.outputs, other.outputs):
        raise cannot("It gives a result that is fixed by the batch size.", None, "Name one size.")
    for value, twin in twins.items():
        sizes = zip(value.shape, twin.shape, strict=True)
        value.shape = tuple(m if m == n else OPEN for m, n in sizes)
    for node in graph.nodes:
        before, after = node.inputs[0].shape, node.outputs[0].shape
        if (node.op.name == "Reshape" and after.count(OPEN) > 1) or (
            node.op.name == "BroadcastTo" and after.count(OPEN) > before.count(OPEN)
        ):
            raise fixed_batch(node)
    return graph


def _same_array(a: Value, b: Value) -> bool:
    return (
        a.array is not None
        and b.array is not None
        and (a.shape == b.shape and a.array.tobytes() == b.array.tobytes())
    )
