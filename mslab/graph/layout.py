"""Layout: decide how each value lies in memory, and which nodes need no Python at all.

Each kernel's recipe asks for its inputs in the layout it likes. A `copy` is added only where
producer and consumer disagree, so a batch stays batch-last from the first layer to the last.
Every value lies as it did when it was traced, so sums run in the same order in both modes.
"""

from dataclasses import replace
from typing import Any

from mslab.graph.ir import Graph, Node, Value
from mslab.kernels.block import Block
from mslab.kernels.program import Program, Unsuited, require
from mslab.kernels.twins import Kernel


def choose_layouts(graph: Graph) -> Graph:
    blocks = {value: value.as_traced() for value in graph.inputs}
    jobs = {}
    for node in graph.nodes:
        blocks.update({v: v.as_traced() for v in node.values if v not in blocks})
        program = Program()
        try:
            results = _natively(program, node, [blocks.get(x, x) for x in node.inputs])
            jobs[node] = program.jobs
        except Unsuited:
            results = tuple(map(Value.as_traced, node.outputs))
        blocks.update(zip(node.outputs, results, strict=True))
    blocks.update({v: v.as_traced() for v in graph.outputs if v not in blocks})
    return replace(graph, blocks=blocks, jobs=jobs)


def _natively(program: Program, node: Node, inputs: list[Any]) -> tuple[Block, ...]:
    require(all(isinstance(x, Block) and x.size for x in inputs))
    if node.op.recipe:
        outs = list(map(Value.as_traced, node.outputs))
        require(all(out.size for out in outs))
        result = node.op.recipe(program, outs, *inputs, **node.attrs)
    else:
        require(isinstance(node.op.compute, Kernel))
        result = node.op.compute.plan(program, inputs, node.attrs)
    return result if isinstance(result, tuple) else (result,)
