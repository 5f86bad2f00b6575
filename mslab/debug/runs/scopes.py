"""Mending the scopes in a graph that MindSpore wrote.

It files every use of a shared primitive, such as the one behind `+`, under the cell that used it
first. Taken at its word, the addition of each residual block would lie in the first block. So an op
that repeats an earlier one's kind and scope is placed by its neighbours instead.
"""

from mslab.debug.runs.graph import GraphOp

Scope = tuple[str, ...]


def mend_scopes(ops: list[GraphOp]) -> None:
    first_use: dict[tuple[str, Scope], GraphOp] = {}
    for op in ops:
        first_use.setdefault((op.op, op.scope), op)
    doubtful = [op for op in ops if first_use[op.op, op.scope] is not op and not op.parameters]
    before, after = _neighbours(ops, {op.name for op in doubtful})
    # A cell with no weights and no cells inside, such as a ReLU, may really be called again.
    larger = {op.scope[:depth] for op in ops for depth in range(len(op.scope))}
    larger |= {op.scope for op in ops if op.parameters}
    for op in doubtful:
        if op.name not in before:
            continue
        source, user = before[op.name], after.get(op.name, before[op.name])
        nearby = _within(source, op.scope[:-1]) or _within(user, op.scope[:-1])
        if op.scope in larger or not nearby:
            # If the first use followed an op of its own cell, this one is likely to as well.
            model = before.get(first_use[op.op, op.scope].name)
            guide = source if model and _within(model, op.scope) else user
            op.scope = max(_around(source, user), _of_class(guide.scope, op.scope), key=len)


def _neighbours(
    ops: list[GraphOp], doubtful: set[str]
) -> tuple[dict[str, GraphOp], dict[str, GraphOp]]:
    """By an op's name: its newest source, and the first op of a sure scope that it leads to."""
    place = {op.name: number for number, op in enumerate(ops)}
    before = {op.name: ops[max(place[name] for name in op.inputs)] for op in ops if op.inputs}
    after: dict[str, GraphOp] = {}
    for op in reversed(ops):
        if sure := after.get(op.name) if op.name in doubtful else op:
            after |= dict.fromkeys(op.inputs, sure)
    return before, after


def _within(op: GraphOp, scope: Scope) -> bool:
    return op.scope[: len(scope)] == scope


def _around(source: GraphOp, user: GraphOp) -> Scope:
    """The innermost cell that holds both, unless they are two calls of one layer."""
    shared = source.scope
    while not _within(user, shared):
        shared = shared[:-1]
    twice = source.op == user.op or bool(source.parameters and user.parameters)
    return shared[:-1] if twice and source.scope == user.scope else shared


def _of_class(scope: Scope, model: Scope) -> Scope:
    """The innermost cell of `scope` that has the class of `model`."""
    while scope and model and scope[-1].rpartition("-")[2] != model[-1].rpartition("-")[2]:
        scope = scope[:-1]
    return scope if model else ()
