"""Layout: decide how each value lies in memory, and which nodes need no Python at all.

Each kernel's recipe asks for its inputs in the layout it likes. A `copy` is added only where
producer and consumer disagree, so a batch stays batch-last from the first layer to the last.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mslab.graph.ir import Graph, Node, Value
from mslab.kernels import channels, elementwise
from mslab.kernels.block import Block, Shape
from mslab.kernels.library import library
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
    else:  # NumPy ops that would otherwise interrupt the native code at every step
        require(node.op.name in _STAND_INS and node.outputs[0].dtype == inputs[0].dtype)
        result = _STAND_INS[node.op.name](program, node.outputs[0].shape, *inputs)
    return result if isinstance(result, tuple) else (result,)


def _reshape(program: Program, shape: Shape, x: Block) -> Block:
    require(x.size and (x.reshaped(shape) or library()))
    block = x.reshaped(shape) or program.row_major(x).reshaped(shape)
    assert block is not None
    return block


def _arithmetic(kernel: Kernel, program: Program, shape: Shape, *inputs: Block) -> Block:
    # Broadcasting makes a copy first, which pays only for small tensors.
    require(all(x.shape == shape for x in inputs) or math.prod(shape) <= 2**14)
    return kernel.plan(program, [x.broadcast(shape) for x in inputs], {})


def _total(is_mean: bool, program: Program, shape: Shape, x: Block) -> Block:
    require(math.prod(shape) == 1 and x.is_dense())
    one_channel = Block(x.memory, (x.size, 1), (1, x.size), x.dtype)
    out = channels.channel_sum.plan(program, [one_channel], {"divisor": x.size if is_mean else 1})
    return out.reshaped(shape)


_STAND_INS: dict[str, Callable[..., Block]] = {
    "Reshape": _reshape,
    "Add": partial(_arithmetic, elementwise.add),
    "Sub": partial(_arithmetic, elementwise.sub),
    "Mul": partial(_arithmetic, elementwise.mul),
    "ReduceSum": partial(_total, False),
    "ReduceMean": partial(_total, True),
}
