"""What depends on what: change one part of the input, and see which values follow.

The first op at which a change spreads too far is the culprit. A fix is named only if the same
probe finds nothing in the mended program.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mslab._base.translation import tr
from mslab.debug.doctor import pace, replica, samples
from mslab.debug.doctor.case import Case, finding, layer_around, lines_of, plain_op, rms
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.program import StepProgram
from mslab.graph.ir import Node, Value

Probe = Callable[[StepProgram], Node | None]  # gives the culprit


class Mend(NamedTuple):
    program: StepProgram
    change: str
    fix: str
    lines: list[Any]
    kind: str = ""  # of finding, if it is not the probe's own


def _following(
    case: Case, program: StepProgram, slot: Value, axis: int, place: Any
) -> dict[Value, np.ndarray]:
    """For each value, which of its elements change when one place along an axis of `slot` does."""
    batch, weights = case.batches[0], case.run.start if case.broke else case.end
    plain = case.values(weights, batch, program)
    changed, random = np.array(plain[slot]), np.random.default_rng(0)
    part = np.moveaxis(changed, axis, 0)
    part[place] = random.choice(changed.ravel(), part[place].shape)
    other = case.values(weights | {slot: changed}, batch, program)
    found = {}
    for value in program.after([slot]):
        old, new = (
            np.nan_to_num(x[value].astype(float), posinf=0, neginf=0) for x in (plain, other)
        )
        distance = np.abs(new - old)  # rounding, as after subtracting a maximum, is no dependence
        found[value] = distance > max(1e-4 * distance.max(initial=0), 1e-5 * rms(old))
    return found


def _mends(case: Case, program: StepProgram, node: Node, causal: bool) -> Iterator[Mend]:
    """What might keep a change from spreading at this node."""
    call, shape = layer_around(node), node.outputs[0].shape
    inner = [cell for _, cell in call.cell.cells_and_names()] if call else []
    for old in {cell.batch_first for cell in inner if hasattr(cell, "batch_first") and not causal}:
        assert call
        fix = (
            tr("Make the layer with batch_first=False: its input has time on the first axis.")
            if old
            else tr(
                "Make the layer with batch_first=True. Without that, it takes the first axis "
                "for time, and reads across the samples."
            )
        )
        # A stack of Transformer layers takes its settings from the layer that it was given.
        model = case.lines_like(r"Transformer\w+Layer\(") if hasattr(call.cell, "layers") else []
        with suppress(ValueError):  # a state or a mask fits only the old order
            mended = program.recalling(call, case.at_start, batch_first=not old)
            yield Mend(
                mended, tr("Set batch_first={value}", value=not old), fix, [*model, *lines_of(node)]
            )
    if node.op.kind != "softmax" or "axis" not in node.attrs:
        return
    if causal and shape[-2:] == shape[-1:] * 2:
        later = np.triu(np.full(shape[-2:], -1e9, node.outputs[0].dtype), 1)
        yield Mend(
            program.inserting(plain_op(lambda x: x + later, lambda g, out, x: g), node, 0),
            tr("Hid the later positions, and scored both copies so"),
            tr(
                "Hide the later positions from attention, with a mask that is True above the "
                "diagonal: ops.triu(ops.ones((n, n)), 1).bool(). Built-in layers take it as "
                "src_mask, tgt_mask or attn_mask. By hand, set those scores to -inf before the "
                "softmax."
            ),
            lines_of(node, setting=False),
        )
    for axis in [each for each in reversed(range(len(shape))) if shape[each] > 1][:1]:
        yield Mend(
            program.editing(node, attrs=node.attrs | {"axis": axis}),
            tr("Took the softmax over axis {axis}", axis=axis),
            tr(
                "Take the softmax over axis {axis}. It is now over axis {attrs} of {shape}.",
                axis=axis,
                attrs=node.attrs["axis"],
                shape=shape,
            ),
            lines_of(node),
            "softmax_axis",
        )


def _mended(case: Case, probe: Probe, node: Node, causal: bool = False) -> Mend | None:
    """The first culprit's mend, with a program in which each later culprit has the same."""
    for first in _mends(case, case.evaluated, node, causal):
        mend: Mend | None = first
        mended, culprit = [node], None
        with suppress(ValueError):  # the ops that follow do not fit
            while mend and (culprit := probe(mend.program)) and len(mended) < 24:
                if culprit.outputs[0] in [each.outputs[0] for each in mended]:
                    break
                mended.append(culprit)
                options = _mends(case, mend.program, culprit, causal)
                mend = next((x for x in options if x.change == first.change), None)
            if mend and culprit is None:
                return first._replace(program=mend.program)
    return None


def _with_mend(
    case: Case, kind: str, title: str, evidence: str, mend: Mend, decisive: bool = False
) -> Finding:
    # The probes ran with BatchNorm as in evaluation, and so it cannot be trained.
    attempt = (
        None
        if case.modal_calls
        else case.attempt(mend.change, not decisive, decisive, program=mend.program)
    )
    return finding(mend.kind or kind, title, evidence, mend.fix, mend.lines, attempt=attempt)


def _name(case: Case, node: Node) -> str:
    call = layer_around(node)
    return case.cell_name(call.cell) if call else tr("the op {name}", name=node.op.name)


def samples_mixed(case: Case) -> Iterator[Finding]:
    answer, axis = case.program.prediction, case.batch_axis
    slot = next(iter(case.program.features), None)
    if answer is None or slot is None or len(slot.shape) < 2 or slot.shape[axis or 0] < 2:
        return

    def probe(program: StepProgram) -> Node | None:
        one, two = (_following(case, program, slot, axis or 0, place) for place in (0, 1))
        both = {each for each in one if (one[each] & two[each]).any()} & program.before([answer])
        return next(n for n in program.nodes if both & {*n.outputs}) if answer in both else None

    if (axis is None and not case.poor) or not (node := probe(case.evaluated)):
        return
    evidence = tr(
        "When one sample of a batch is changed, the answers for others change too. They "
        "first meet in {name}.",
        name=_name(case, node),
    )
    title = tr("The samples of a batch influence each other")
    if mend := _mended(case, probe, node):
        # If nothing tells that these are samples, and not the steps of one series, a trial must.
        call = layer_around(node)
        given = case.program.passages[call].inputs[0].shape[:2] if call else ()
        unclear = axis is None or 1 in given
        found = _with_mend(case, "samples_mixed", title, evidence, mend, unclear)
        if not unclear or (found.can_try and case.cures(found)):
            yield found
            for second in sees_the_future(case.about(mend.program)):
                found._attempt = None  # the copy would do well by copying
                yield second
    elif axis is not None and hasattr(getattr(layer_around(node), "cell", None), "batch_first"):
        fix = tr("Does a reshape before this layer stand where the axes should be swapped?")
        yield finding("samples_mixed", title, evidence, fix, lines_of(node, setting=False))
    elif axis is not None and not case.learnt:  # graph networks and contrastive losses mean to
        case.notes.append(tr("{evidence} Is that meant?", evidence=evidence))


def sees_the_future(case: Case) -> Iterator[Finding]:
    """Where the targets are the input itself, each answer must come from earlier positions."""
    sequence, answer = case.sequence, case.program.prediction
    if sequence is None or answer is None or sequence.shift < 0:
        return
    slot, length = sequence.slot, sequence.slot.shape[sequence.time]

    def probe(program: StepProgram) -> Node | None:
        # From the middle on, since the last places may be padding that nothing reads.
        start = length // 2
        moved = _following(case, program, slot, sequence.time, slice(start, None))
        if answer not in moved or not sequence.arrange(moved[answer])[:start].any():
            return None
        needed = program.before([answer])
        nodes = [n for n in program.nodes if n.outputs and n.outputs[0] in needed & moved.keys()]
        early = (n for n in nodes if _too_early(n, moved[n.outputs[0]], length, start))
        return next(early, nodes[-1])

    node = probe(case.evaluated)
    if not sequence.shift:
        if node is None and slot.dtype.kind in "iu":  # otherwise it may be an autoencoder
            yield finding(
                "targets_not_shifted",
                tr("The targets are the inputs themselves"),
                tr(
                    "At each position the target is the token that the network has just been "
                    "given, so it only learns to copy. {course}",
                    course=case.course,
                ),
                tr(
                    "To predict the next token, shift by one: the inputs are text[:, :-1], and the "
                    "targets text[:, 1:]."
                ),
                case.data_lines(case.program.label or case.program.features[0]),
            )
        return
    if node is None:
        return
    title = tr("The network sees what it is to predict")
    evidence = tr(
        "The targets are later elements of the input. When those are changed, the "
        "answers at earlier positions change too, first through {name}. So it can copy "
        "them, which it cannot do when it writes.",
        name=_name(case, node),
    )
    if mend := _mended(case, probe, node, causal=True):
        yield _with_mend(case, "sees_the_future", title, evidence, mend)
        return
    fix = tr("Can this step be made to read only earlier positions?")
    if getattr(getattr(layer_around(node), "cell", None), "bidirectional", False):
        fix = tr(
            "Read in one direction only: bidirectional=False, and halve the next layer's inputs."
        )
    elif node.op.kind == "convolution":
        fix = tr('Pad only in front, by dilation * (kernel_size - 1), and use pad_mode="valid".')
    yield finding("sees_the_future", title, evidence, fix, lines_of(node))


def _too_early(node: Node, moved: np.ndarray, length: int, start: int) -> bool:
    """Whether a value has a time axis, and none on which the first places stayed as they were."""
    axes = [axis for axis, size in enumerate(moved.shape) if size == length]
    if moved.shape[-2:] == (length, length):  # scores for all pairs are harmless until the softmax
        axes = [-2] * (node.op.kind in ("softmax", "convolution"))
    return bool(axes) and all(np.moveaxis(moved, axis, 0)[:start].any() for axis in axes)


def padding(case: Case) -> Iterator[Finding]:
    program, answer = case.program, case.program.prediction
    pad = samples.padding(program, case.at_end) if case.batch_axis == 0 else None
    if pad is None or answer is None or program.target is None or case.broke:
        return
    if np.prod(program.target.shape) == np.prod(pad.slot.shape[:2]):
        yield from _padding_in_loss(case, pad)
    elif case.poor and (share := _heard(case, pad, answer)) > 0.05:
        evidence = tr(
            "{share:.0%} of the input is padding. When noise is added to the input, "
            "{share2:.0%} of the change in the answer comes from there.",
            share=pad.share,
            share2=share,
        )
        layers = [n for n in program.layers.values() if hasattr(n.cell, "hidden_size")]
        movable = layers and not pad.in_front and pad.slot in program.inputs
        setup = movable and case.setup.changing(pad.slot, lambda x: pad.moved(x, in_front=True))
        if setup and (outcome := pace.outpaces(case, setup)):
            states = program.after(layers[-1].outputs)
            later = (n for n in program.useful if n.outputs[0] in states)
            yield finding(
                "listens_to_padding",
                tr("The network listens to the padding"),
                tr(
                    "{evidence} {course} With the padding in front, a copy learnt far faster.",
                    evidence=evidence,
                    course=case.course,
                ),
                tr(
                    "Use the state at each sample's last real step: pass the lengths as seq_length "
                    "and take the final state. Or put the padding in front."
                ),
                [next(n.line for n in later if n.cell is not layers[-1].cell), layers[-1].line],
                trial=case.trial(tr("Put the padding in front"), setup, outcome, decisive=False),
                padding=pad.share,
            )
        elif case.left(case.last_loss) > 0.5:
            case.notes.append(tr("{evidence} Is a mask or seq_length missing?", evidence=evidence))


def _heard(case: Case, pad: samples.Padding, answer: Value) -> float:
    """The share that the padding has in what the answer depends on."""
    plain, random = case.at_end[0], np.random.default_rng(0)
    lookups = [n for n in case.program.layers.values() if n.op.kind == "lookup"]
    slot = next((n.outputs[0] for n in lookups if n.inputs[1] is pad.slot), pad.slot)
    real = pad.real(plain[pad.slot])[..., None]
    noise = random.normal(0, rms(plain[slot]) / 10, plain[slot].shape).astype(slot.dtype)
    noisy = (case.end | {slot: plain[slot] + noise * where} for where in (~real, real))
    there, here = (rms(case.values(x, case.batches[0])[answer] - plain[answer]) for x in noisy)
    return there / (there + here or 1)


def _padding_in_loss(case: Case, pad: samples.Padding) -> Iterator[Finding]:
    program = case.program
    assert program.prediction and program.target
    real = pad.real(case.column(pad.slot)).ravel()
    scores, labels = case.column(program.prediction), case.column(program.target).ravel()
    counted = np.concatenate(
        [replica.counted(program, x, len(real) // len(case.at_end)) for x in case.at_end]
    )
    if labels.dtype.kind not in "iu" or scores.shape[-1] * len(real) != scores.size:
        return
    hits = scores.argmax(-1).ravel() == labels
    if counted[~real].all() and hits.mean() > hits[real].mean() + 0.15:
        yield finding(
            "padding_in_loss",
            tr("The loss counts the padding"),
            tr(
                "{share:.0%} of the targets belong to padding, which is easy to predict. The "
                "accuracy is {mean:.3f} with them, and {mean2:.3f} without.",
                share=pad.share,
                mean=hits.mean(),
                mean2=hits[real].mean(),
            ),
            tr(
                "Give the padding a label that no real target has, and pass that to the loss as "
                "ignore_index. Leave it out of the accuracy too."
            ),
            lines_of(program.meetings[0][0]),
            padding=pad.share,
        )
