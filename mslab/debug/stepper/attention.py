"""Attention, known by its ops: a product, weights that add up to 1, and a product with those."""

from __future__ import annotations

import functools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mslab.debug.stepper.formulas import ELEMENTWISE, contraction
from mslab.debug.stepper.recording import Event, RecordedTensor, Recording
from mslab.debug.stepper.trail import Arithmetic, arithmetic

__all__ = ["Attention", "attention_in"]

_PASSING = (*ELEMENTWISE, "identity", "copy", "view")  # scaling, masking, dropout, reshaping
_MOST_OPS = 12  # between the weights and either product
_HIDING = -1e3  # masks also use -1e4 or -1e9 for minus infinity


@dataclass(eq=False)
class Attention:
    """One use of attention. `ops` lead from the product of queries and keys to the weights."""

    ops: list[Event]

    @property
    def weights(self) -> RecordedTensor:
        """Of shape (..., queries, keys)."""
        return self.ops[-1].outputs[0]

    @functools.cached_property
    def hidden(self) -> np.ndarray:
        """For each weight, whether a mask has made it 0."""
        alike = [
            op.outputs[0].array for op in self.ops if op.outputs[0].shape == self.weights.shape
        ]
        lowest = np.minimum.reduce([each for each in alike if each is not None])
        return (self.weights.array == 0) & (lowest < _HIDING)

    def arithmetic(self, index: tuple[int, ...]) -> Arithmetic:
        """How one weight arose. The `factors` are its query and its key."""
        whole = _is_softmax(self.ops[-1])  # one op, whose trail would go along the entire row
        ops = self.ops[:-1] if whole else self.ops
        scoring = Event(
            "function", "", inputs=ops[0].tensors, outputs=ops[-1].outputs, children=ops
        )
        found = arithmetic(scoring, index)
        found.lines += arithmetic(self.ops[-1], index).lines if whole else []
        terms, result = contraction(ops[0]) or ((), "")
        if result[-2] not in terms[0]:
            found.factors.reverse()
        return found


def attention_in(recording: Recording) -> list[Attention]:
    """Each use of dot-product attention in the forward pass, be it built in or written by hand."""
    data, users = set(recording.inputs), defaultdict(list)
    for op in recording.ops:
        data.update(op.outputs if data.intersection(op.tensors) else ())
        for value in op.tensors:
            users[value].append(op)

    def multiplies_data(op: Event) -> bool:
        return bool(contraction(op)) and len(op.tensors) == 2 and data.issuperset(op.tensors)

    def from_product(op: Event, room: int) -> list[Event] | None:
        if multiplies_data(op):
            return [op]
        for x in op.tensors if room and (_passes(op) or room == _MOST_OPS) else ():
            same = x.made_by and x in data and x.size == op.outputs[0].size
            if x.made_by and same and (before := from_product(x.made_by, room - 1)):
                return [*before, op]
        return None

    def feeds_product(op: Event, room: int) -> bool:
        return any(
            multiplies_data(user) or (room > 0 and _passes(user) and feeds_product(user, room - 1))
            for user in users[op.outputs[0]]
        )

    ends = (op for op in recording.ops if _gives_shares(op) and feeds_product(op, _MOST_OPS // 2))
    return [Attention(ops) for end in ends if (ops := from_product(end, _MOST_OPS))]


def _passes(op: Event) -> bool:
    return bool(op.op and op.op.kind in _PASSING and op.outputs)


def _is_softmax(op: Event) -> bool:
    return bool(op.op and op.op.kind == "softmax")


def _gives_shares(op: Event) -> bool:
    """A softmax, or a division that amounts to one: `powers / powers.sum(-1, keepdims=True)`."""
    shares = op.outputs[0].array if op.outputs else None
    if shares is None or shares.ndim < 2 or not shares.size or op.op is None:
        return False
    if op.op.formula == "a / b":
        return bool(shares.min() >= 0 and np.allclose(shares.sum(-1), 1, atol=1e-3))
    return op.op.formula == "share"
