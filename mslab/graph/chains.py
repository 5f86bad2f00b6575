"""Elementwise ops that feed one another become one expression, which passes over memory once."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mslab.dispatch import Op
from mslab.graph.ir import Graph, Node, Value
from mslab.kernels.block import Block
from mslab.kernels.elementwise import Pointwise
from mslab.kernels.expression import Expression
from mslab.kernels.library import library
from mslab.kernels.program import Program, Unsuited, require
from mslab.kernels.sizes import MOST_OPERANDS

Chain = list[Node]

_FEW = 64  # numbers: joining saves trips to memory, and so few make none


def join_chains(graph: Graph) -> Graph:
    """A chain waits, and grows, until a node that cannot join it needs one of its values."""
    nodes: list[Node] = []
    waiting: dict[Value, Chain] = {}
    users = graph.users()

    def finish(chains: list[Chain]) -> None:
        for chain in chains:
            inputs, outputs = _edges(chain, users)
            nodes.append(_joined(chain, inputs, outputs))
            for node in chain:
                del waiting[node.outputs[0]]

    for node in graph.nodes:
        needed = _distinct([waiting[x] for x in node.values if x in waiting])
        if not _is_pointwise(node):
            finish(needed if node.is_pure else _distinct(list(waiting.values())))
            nodes.append(node)
            continue
        chain = [node]
        for other in needed:
            if _form(other[0]) == _form(node) and _fits(other + chain, users):
                chain = other + chain
            else:
                finish([other])
        waiting.update({each.outputs[0]: chain for each in chain})
    finish(_distinct(list(waiting.values())))
    return graph.rebuilt(nodes, {})


def _distinct(chains: list[Chain]) -> list[Chain]:
    return list({id(chain): chain for chain in chains}.values())


def _is_pointwise(node: Node) -> bool:
    try:
        require(isinstance(node.op.compute, Pointwise))
        inputs = [x.as_traced() if isinstance(x, Value) else x for x in node.inputs]
        node.op.compute.result_dtype(inputs, node.attrs)
    except Unsuited:
        return False
    return True


def _form(node: Node) -> tuple:
    out = node.outputs[0].as_traced()
    return out.shape, out.long_axes


def _edges(chain: Chain, users: dict[Value, list]) -> tuple[list[Value], list[Value]]:
    """What a chain reads from outside, and what is read of it outside."""
    made, members = [node.outputs[0] for node in chain], set(chain)
    inputs = dict.fromkeys(x for node in chain for x in node.values if x not in made)
    return list(inputs), [x for x in made if not members.issuperset(users[x])]


def _fits(chain: Chain, users: dict[Value, list]) -> bool:
    pays = len(chain) <= 24 and math.prod(chain[0].outputs[0].shape) > _FEW
    return pays and sum(map(len, _edges(chain, users))) <= MOST_OPERANDS


def _joined(chain: Chain, inputs: list[Value], outputs: list[Value]) -> Node:
    def compute(*arrays: Any) -> tuple:
        known = dict(zip(inputs, arrays, strict=True))
        for node in chain:
            given = [known[x] if isinstance(x, Value) else x for x in node.inputs]
            known[node.outputs[0]] = np.asarray(node.op.compute(*given, **node.attrs))
        return tuple(known[x] for x in outputs)

    def recipe(program: Program, outs: list[Block], *blocks: Block) -> tuple:
        require(library())
        expression = Expression()
        terms = dict(zip(inputs, map(expression.operand, blocks), strict=True))
        for node in chain:
            given = [
                terms[x] if isinstance(x, Value) else expression.operand(x) for x in node.inputs
            ]
            terms[node.outputs[0]] = expression.formula(node.op.compute.formula, given, node.attrs)
        expression.plan(program, [terms[x] for x in outputs], outs)
        return tuple(outs)

    op = Op("+".join(node.op.name for node in chain), compute, kind="elementwise", recipe=recipe)
    return replace(chain[-1], op=op, inputs=tuple(inputs), attrs={}, outputs=tuple(outputs))
