"""A mask that hides what it was meant to keep."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mslab._base.translation import tr
from mslab.debug.doctor.case import Case, finding, lines_of, plain_op
from mslab.debug.doctor.findings import Finding

_HIDDEN = -1e4  # a softmax gives such a score no weight


def inverted(case: Case) -> Iterator[Finding]:
    """Some row of a softmax is hidden altogether, and with the opposite mask none is."""
    program = case.program
    for softmax in program.useful:
        node = program.maker.get(softmax.inputs[0]) if softmax.op.kind == "softmax" else None
        if node is None or node.op.name != "Select" or node.inputs[0] in program.learned:
            continue
        hidden, axis = case.at_start[node.outputs[0]] <= _HIDDEN, softmax.attrs.get("axis", -1)
        if not hidden.all(axis).any() or not hidden.any(axis).all():
            continue
        # A copy that sees the next token scores well, so there the mended program judges both.
        predicts = bool(case.sequence and case.sequence.shift > 0)
        if not (_hides_the_past(hidden) if predicts else case.poor):
            continue
        mended, opposite = program, plain_op(np.logical_not, lambda g, out, x: None)
        for each in program.useful:  # every layer that this line masks
            if each.op is node.op and each.line == node.line:
                mended = mended.inserting(opposite, each, 0)
        found = finding(
            "mask_inverted",
            tr("The mask is the wrong way round"),
            tr(
                "It hides {mean:.0%} of the scores, and in some rows all of them, so the "
                "softmax has nothing to choose from. The opposite mask leaves something in "
                "every row.",
                mean=hidden.mean(),
            ),
            tr("Use the opposite mask. masked_fill hides the places where the mask is True."),
            lines_of(node, setting=False),
            attempt=case.attempt(tr("Used the opposite mask"), predicts, program=mended),
            hidden=hidden.mean(),
        )
        if case.cures(found):
            yield found
        return


def _hides_the_past(hidden: np.ndarray) -> bool:
    """Whether it is the exact opposite of a causal mask."""
    size = hidden.shape[-1]
    return hidden.shape[-2:] == (size, size) and bool((hidden == np.tri(size)).all())
