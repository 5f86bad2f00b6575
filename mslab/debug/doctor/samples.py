"""What the kept batches are made of: rows to hold out, sequences and their padding."""

from __future__ import annotations

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mslab.debug.doctor import replica
from mslab.debug.doctor.program import StepProgram
from mslab.debug.doctor.watcher import Batch, WatchedRun, fingerprints
from mslab.graph.ir import Value

Values = dict[Value, np.ndarray]


def fixed_inputs(run: WatchedRun) -> frozenset[Value]:
    """The inputs that are no data: they never change, and are no column of a batch."""
    inputs, columns = run.program.inputs, zip(*run.batches, strict=True)
    pairs = zip(inputs, columns, strict=True)
    varying = [x for x, kept in pairs if any(not np.array_equal(a, kept[0]) for a in kept[1:])]
    passed = [x for x, place in zip(inputs, run.site.places, strict=True) if type(place) is int]
    sizes = {slot.shape[0] for slot in varying or passed[:1] or inputs[:1]}
    others = (slot for slot in inputs if slot not in varying)
    return frozenset(x for x in others if x.shape[0] not in sizes or (varying and x not in passed))


def are_rows(program: StepProgram) -> bool:
    """Whether each input has a row for each sample, and none links them as a graph's edges do."""
    shapes, count = [x.shape for x in program.inputs if x not in program.fixed], program.samples
    linked = len(program.features) > 1 and (count, count) in [x.shape for x in program.features]
    return count > 0 and not linked and all(shape[0] == count for shape in shapes)


def rebatched(program: StepProgram, like: Batch, columns: Values, rows: Any) -> list[Batch]:
    """These rows of the columns, as full batches. Other inputs are those of the batch `like`."""
    pairs = list(zip(program.inputs, like, strict=True))
    chosen = np.resize(rows, (max(len(rows) // program.samples, 1), program.samples))
    return [
        tuple(columns[x][each].astype(a.dtype) if x in columns else a for x, a in pairs)
        for each in chosen
    ]


def columns_of(program: StepProgram, batches: list[Batch]) -> Values:
    pairs = zip(program.inputs, zip(*batches, strict=True), strict=True)
    return {x: np.concatenate(column) for x, column in pairs if x not in program.fixed}


def split(
    program: StepProgram, batches: list[Batch], by_row: bool
) -> tuple[list[Batch], list[Batch]]:
    """Batches for a copy to train on, and up to a fifth of the data to judge it on.

    A sample that came again in a later epoch goes to the same side.
    """
    if not program.features:
        return batches, []
    main = program.features[0]
    if not by_row:
        prints = [fingerprints(batch[program.inputs.index(main)][None])[0] for batch in batches]
        held = [*dict.fromkeys(prints)][4::5]
        sides = [
            [b for b, x in zip(batches, prints, strict=True) if (x in held) is side]
            for side in (False, True)
        ]
        return sides[0], sides[1]
    columns = columns_of(program, batches)
    prints = fingerprints(columns[main])
    distinct, first = np.unique(prints, return_index=True)
    # Of a table of words, or of XOR, each row has to be learnt by itself.
    if len(distinct) < 60 or (main.dtype.kind != "f" and columns[main][0].size < 3):
        return batches, []
    count = min(len(distinct) // 5, 12 * max(program.samples, 32))
    chosen = np.random.default_rng(0).permutation(len(distinct))[:count]
    rest = np.flatnonzero(~np.isin(prints, distinct[chosen]))
    parts = (rebatched(program, batches[0], columns, rows) for rows in (rest, first[chosen]))
    return next(parts), next(parts)


def series(program: StepProgram) -> list[Value]:
    """The values that may be sequences: inputs, and whatever an Embedding looks up."""
    looked_up = [node.inputs[1] for node in program.layers.values() if node.op.kind == "lookup"]
    found = dict.fromkeys([*program.features, *looked_up])
    return [x for x in found if len(x.shape) in (2, 3) and x not in program.learned]


class Sequence(NamedTuple):
    """An input whose element `t + shift` is the target at position `t`."""

    slot: Value
    time: int  # its axis
    shift: int
    swapped: bool  # the loss has the first two axes the other way round

    def arrange(self, array: np.ndarray) -> np.ndarray:
        """Targets or predictions, as (time, batch, rest)."""
        sizes = self.slot.shape[:2][:: -1 if self.swapped else 1]
        return array.reshape(*sizes, -1).swapaxes(0, int(self.swapped != bool(self.time)))

    def own(self, array: np.ndarray) -> np.ndarray:
        """The same for the input."""
        return self._replace(swapped=False).arrange(array)


def predicted_sequence(program: StepProgram, passes: list[Values]) -> Sequence | None:
    """If the targets are the inputs themselves, a step later or not: which input, and how."""
    ways = product((1, 0, -1, 2, 3), series(program), (1, 0), (False, True))
    for shift, slot, time, swapped in ways if program.target else ():
        found = Sequence(slot, time, shift, swapped)
        shares = [_matches(program, found, values) for values in passes[:2]]
        # The end of a sentence is a target, but need not be an input.
        if min(shares) > (0.7 if shift == 1 else 0.99):
            unmoved = _matches(program, found._replace(shift=0), passes[0])
            if not shift or unmoved < min(shares) - 0.2:
                return found
    return None


def _matches(program: StepProgram, way: Sequence, values: Values) -> float:
    assert program.target
    x, y = (replica.classes_of(values[s], s.shape) for s in (way.slot, program.target))
    if x.size != y.size or x.ndim < 2 or way.slot.shape[way.time] < abs(way.shift) + 2:
        return 0
    length = way.slot.shape[way.time]
    inside = slice(max(-way.shift, 0), length - max(way.shift, 0))
    kept = way.arrange(replica.counted(program, values, y.size))
    x, y = np.roll(way.own(x), -way.shift, 0), way.arrange(y)
    telling = (kept & (y != commonest(y)))[inside]  # padding matches itself at any shift
    return float((x == y)[inside][telling].mean()) if telling.sum() >= 8 else 0


def commonest(array: np.ndarray) -> Any:
    values, counts = np.unique(array, return_counts=True)
    return values[counts.argmax()]


class Padding(NamedTuple):
    """An input of shape (batch, time) or (batch, time, features) whose rows are filled up."""

    slot: Value
    value: Any
    in_front: bool
    share: float

    def real(self, array: np.ndarray) -> np.ndarray:
        return (array != self.value).reshape(*array.shape[:2], -1).any(2)

    def moved(self, array: np.ndarray, in_front: bool) -> np.ndarray:
        order = np.argsort(self.real(array) == in_front, 1, kind="stable")
        return array[np.arange(len(array))[:, None], order]


def padding(program: StepProgram, passes: list[Values]) -> Padding | None:
    for slot, in_front in product(series(program), (False, True)):
        array = np.concatenate([values[slot] for values in passes])
        found = Padding(slot, commonest(array[:, 0 if in_front else -1]), in_front, 0)
        real, sequential = found.real(array), array.ndim == 3 or array.dtype.kind in "iu"
        at_one_end = (found.moved(array, in_front) == array).reshape(len(array), -1).all(1)
        if sequential and at_one_end.mean() > 0.95 and 0 < real.mean() < 0.9:
            return found._replace(share=1 - real.mean())
    return None
