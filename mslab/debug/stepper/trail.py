"""Where one element of an output came from: back through the ops of an event, to its inputs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mslab.debug.stepper.formulas import ELEMENTWISE, Element, Working, derivation_for
from mslab.debug.stepper.recording import Event, RecordedTensor
from mslab.ops.nn.linear import embedding_op

__all__ = ["Arithmetic", "arithmetic"]

_MOST_LINES = 24


@dataclass
class Arithmetic:
    """How one element was computed.

    Attributes:
        lines: the arithmetic, in order. It is empty if the element was only moved or copied.
        sources: for each input and parameter that contributed, the flat indices that did.
        windows: for convolution and pooling, each channel's numbers under the window.
        factors: for the last product of matrices, the row and the column that were multiplied.
        unexplained: the ops at which the trail was not followed further.
    """

    lines: list[Working] = field(default_factory=list)
    sources: dict[RecordedTensor, np.ndarray] = field(default_factory=dict)
    windows: list[dict[str, Any]] = field(default_factory=list)
    factors: list[np.ndarray] = field(default_factory=list)
    unexplained: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(f"{line.title}: {line.text} = {line.result:.4g}" for line in self.lines)


def arithmetic(event: Event, index: Any, *, output: int = 0, digits: int = 4) -> Arithmetic:
    """Write out how an event of a recording computed `event.outputs[output][index]`."""
    if event.mirrors or event.kind == "parameter" or not 0 <= output < len(event.outputs):
        raise ValueError(f"{event} has no output {output} that a forward op computed.")
    value, index = event.outputs[output], np.atleast_1d(index).astype(int)
    if len(index) != len(value.shape) or not all((index < value.shape) & (-index <= value.shape)):
        raise IndexError(f"{tuple(index.tolist())} is no element of the shape {value.shape}.")
    flat = np.ravel_multi_index(tuple(index), value.shape, mode="wrap") if value.shape else 0
    trail = _Trail(event, digits)
    trail.follow(value, np.array([flat]))
    return trail.found


class _Trail:
    def __init__(self, event: Event, digits: int) -> None:
        self.event, self.digits, self.found = event, digits, Arithmetic()
        self.inside, self.seen = set(event.walk()), set[tuple[RecordedTensor, bytes]]()
        self.room = _MOST_LINES

    def follow(self, value: RecordedTensor, indices: np.ndarray) -> None:
        indices, op = np.unique(indices), value.made_by
        if not indices.size or (value, indices.tobytes()) in self.seen:
            return
        self.seen.add((value, indices.tobytes()))
        if (
            op is None
            or op.op is None
            or value in self.event.tensors
            or (op.parent and op not in self.inside)
        ):
            known = self.found.sources.get(value, indices)
            self.found.sources[value] = np.union1d(known, indices)
        elif len(self.seen) > 8 * _MOST_LINES or any(x.array is None for x in (*op.tensors, value)):
            self.give_up(op)
        elif op.op.kind in ("identity", "copy"):
            self.follow(op.inputs[op.outputs.index(value)], indices)
        elif op.op is embedding_op and len(indices) > 1:  # the table may be too large to number
            table, ids = op.tensors
            rows, columns = np.divmod(indices, table.shape[1])
            self.follow(ids, rows)
            self.follow(table, np.ravel(op.inputs[1].array)[rows] * table.shape[1] + columns)
        elif op.op.kind in ("view", "lookup", "join") and op.op is not embedding_op:
            self.follow_move(op, indices)
        elif len(indices) > 1 and op.op.kind in ELEMENTWISE:  # too many: they only light up
            for each in op.tensors:
                numbers = np.arange(each.size).reshape(each.shape)
                self.follow(each, np.broadcast_to(numbers, value.shape).flat[indices])
        elif (
            len(indices) == 1
            and value is op.outputs[0]
            and self.room
            and (derive := derivation_for(op.op))
        ):
            self.write(op, derive, tuple(map(int, np.unravel_index(indices[0], value.shape))))
        else:
            self.give_up(op)

    def write(self, op: Event, derive: Any, index: tuple[int, ...]) -> None:
        self.room -= 1
        with np.errstate(all="ignore"):
            derivation = derive(Element(op, index, self.digits))
        self.found.windows = self.found.windows or derivation.windows
        self.found.factors = self.found.factors or derivation.factors
        for operand in derivation.operands:
            self.follow(*operand)
        self.found.lines += derivation.lines

    def follow_move(self, op: Event, indices: np.ndarray) -> None:
        """Run the op again on numbered elements, and see which numbers land there. 0 is padding."""
        assert op.op
        moved = op.tensors if op.op.kind == "join" else op.tensors[:1]
        starts = np.cumsum([1, *(each.size for each in moved)])
        numbered = [
            np.arange(start, start + x.size, dtype=np.int32).reshape(x.shape)
            for start, x in zip(starts, moved, strict=False)
        ]
        landed = op.moving(numbered, padding=0).flat[indices]
        for start, each in zip(starts, moved, strict=False):
            self.follow(each, landed[(landed >= start) & (landed < start + each.size)] - start)

    def give_up(self, op: Event) -> None:
        if op.name not in self.found.unexplained:
            self.found.unexplained.append(op.name)
