"""Three classic passes. Each takes a graph and gives one that computes the same with less work."""

import math
from typing import Any

import numpy as np

from mslab.graph.ir import Graph, Node, Value


def fold_constants(graph: Graph) -> Graph:
    """What depends on constants alone is computed now, once."""
    nodes: list[Node] = []
    known: dict[Value, Value] = {}
    for node in graph.nodes:
        node = node.reading(known)
        if not node.is_pure or any(value.kind != "constant" for value in node.values):
            nodes.append(node)
            continue
        arrays = [x.array if isinstance(x, Value) else x for x in node.inputs]
        results = node.op.quiet_compute(*arrays, **node.attrs)
        results = results if type(results) is tuple else (results,)
        for output, result in zip(node.outputs, results, strict=True):
            known[output] = Value.like("constant", np.asarray(result))
    return graph.rebuilt(nodes, known)


def share_subexpressions(graph: Graph) -> Graph:
    """The same op on the same inputs is computed once."""
    nodes: list[Node] = []
    same: dict[Value, Value] = {}
    earlier: dict[Any, Node] = {}
    for node in graph.nodes:
        node = node.reading(same)
        if node.op.writes:  # what was computed from state before is no longer what it would be now
            earlier = {k: n for k, n in earlier.items() if all(v.kind != "state" for v in n.values)}
        if node.op.kind == "identity" and all(x.kind != "state" for x in node.values):
            same.update(zip(node.outputs, node.inputs, strict=False))  # autograd alone needed it
            continue
        key = (node.op, _fingerprint(node.inputs), _fingerprint(tuple(node.attrs.items())))
        first = earlier.setdefault(key, node) if node.is_pure else node
        if first is node:
            nodes.append(node)
        else:
            same.update(zip(node.outputs, first.outputs, strict=True))
    return graph.rebuilt(nodes, same)


def _fingerprint(thing: Any) -> Any:
    """Equal only for things that act alike: 1, 1.0 and True do not."""
    if isinstance(thing, tuple | list):
        return (type(thing), *map(_fingerprint, thing))
    if isinstance(thing, Value) and thing.kind == "constant" and math.prod(thing.shape) <= 64:
        return thing.shape, thing.dtype, np.asarray(thing.array).tobytes()
    if thing is None or isinstance(thing, int | float | complex | str | slice | np.dtype):
        return repr(thing)
    return id(thing)


def remove_dead_code(graph: Graph) -> Graph:
    """A node stays only if it has an effect, or something that stays needs its output."""
    needed, nodes = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not node.is_pure or needed.intersection(node.outputs):
            needed.update(node.values)
            nodes.append(node)
    return graph.rebuilt(nodes[::-1], {})
