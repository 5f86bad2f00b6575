"""Layout: decide how each value lies in memory, and which nodes need no Python at all.

Each kernel's recipe asks for its inputs in the layout it likes. A `copy` is added only where
producer and consumer disagree, so a batch stays batch-last from the first layer to the last.
"""

from dataclasses import replace

from mslab.graph.ir import Graph, Node, Value
from mslab.kernels.block import Block
from mslab.kernels.program import Program, Unsuited, require
from mslab.kernels.twins import Kernel


def choose_layouts(graph: Graph) -> Graph:
    blocks = {value: _as_traced(value) for value in graph.inputs}
    jobs = {}
    for node in graph.nodes:
        blocks.update({v: _as_traced(v) for v in node.values if v not in blocks})
        program = Program()
        try:
            require(len(node.values) == len(node.inputs))
            results = _natively(program, node, [blocks[value] for value in node.inputs])
            jobs[node] = program.jobs
        except Unsuited:
            results = tuple(map(_as_traced, node.outputs))
        blocks.update(zip(node.outputs, results, strict=True))
    blocks.update({v: _as_traced(v) for v in graph.outputs if v not in blocks})
    return replace(graph, blocks=blocks, jobs=jobs)


def _as_traced(value: Value) -> Block:
    if value.array is not None:
        return Block.of(value.array)
    return Block.new(value.shape, value.order, value.dtype)


def _natively(program: Program, node: Node, inputs: list[Block]) -> tuple[Block, ...]:
    if isinstance(node.op.compute, Kernel):
        result = node.op.compute.plan(program, inputs, node.attrs)
    elif node.op.recipe and node.outputs[0].dtype == inputs[0].dtype:
        result = node.op.recipe(program, node.outputs[0].shape, *inputs)
    else:
        raise Unsuited
    return result if isinstance(result, tuple) else (result,)
