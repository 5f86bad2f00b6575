"""Whether the network can give the answers that are asked of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from mslab._base.translation import tr
from mslab.autograd import identity
from mslab.debug.doctor import samples
from mslab.debug.doctor.case import Case, finding, lines_of, plain_op, rms
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.program import StepProgram
from mslab.graph.ir import Value
from mslab.ops.nn.loss import neg_log_sigmoid


def _imitated(case: Case) -> tuple[Value, np.ndarray] | None:
    """For a generator: what it hands to the judge, and all that the judge learns from."""
    program = case.program
    for other in (each for each in case.opponents if case.run.uses(each)):
        theirs = [x for x in program.layers if id(program.weights[x]) in other.site.key]
        if theirs and program.last_layer(next(iter(_given(program, theirs[0])), program.loss)):
            judge, weight = Case(other, case.watcher, case.clock), program.weights[theirs[0]]
            same = [x for x, each in judge.program.weights.items() if each is weight]
            seen = [judge.column(x).ravel() for slot in same for x in _given(judge.program, slot)]
            if seen and _given(program, theirs[0]):
                return _given(program, theirs[0])[0], np.concatenate(seen)
    return None


def _given(program: StepProgram, weight: Value) -> list[Value]:
    """What the layer with this weight gets in each of its calls."""
    owner = program.owner(weight)
    return [x.inputs[0] for call, x in program.passages.items() if call.cell is owner and x.inputs]


def _reach(case: Case, answer: Value, last: Value) -> tuple[float, float]:
    """The least and the greatest answer, when the last layer has huge weights of either sign."""
    program, random = case.program, np.random.default_rng(0)
    stretch = program.after([last]) & program.before([answer])
    used = [x for slot in stretch for x in program.maker[slot].inputs]
    slots = program.before(x for x in used if x not in program.fed) & program.weights.keys()
    huge = {
        x: random.normal(0, 1e8, x.shape).astype(x.dtype) for x in program.weights if x in slots
    }
    signs = (huge, {slot: -each for slot, each in huge.items()})
    answers = np.array([case.values(case.run.start | x, case.batches[0])[answer] for x in signs])
    return float(answers.min()), float(answers.max())


def output_range(case: Case) -> Iterator[Finding]:
    program, is_gan = case.program, bool(case.opponents)
    if is_gan and (pair := _imitated(case)):
        (answer, wanted), by_logits = pair, False
    elif program.meetings and not is_gan:
        node, answer, target = program.meetings[0]
        by_logits = program.maker[answer].op is neg_log_sigmoid
        if not by_logits and node.op.name not in ("Sub", "BinaryCrossEntropy"):
            return
        wanted = case.column(target)
    else:
        return
    if (last := program.last_layer(answer)) is None:
        return
    low, high = (0.0, 1.0) if by_logits else _reach(case, answer, last)
    missed = wanted - np.clip(wanted, low, high)
    if not rms(missed) > 0.25 * wanted.std() > 0 or not low < high:
        return
    stretch = program.after([last]) & program.before([answer])
    bends = [n for n in program.useful if n.op.kind in ("activation", "softmax")]
    bend = next((n for n in reversed(bends) if n.outputs[0] in stretch and not by_logits), None)
    removable = bend is not None and (is_gan or program.meetings[0][0].op.name == "Sub")
    span = (
        tr("from {low:.2g} to {high:.2g}", low=low, high=high)
        if high < 1e4
        else tr("of {low:.2g} and more", low=low)
    )
    more: dict[str, Any] = {"lowest": low, "highest": high}
    if bend and removable:
        fix = tr(
            "Remove the {name} at the end, or scale the targets into its range.", name=bend.op.name
        )
        lines, mended = lines_of(bend), program.replacing({bend: identity})
        more["attempt"] = case.attempt(
            tr("Removed the {name}", name=bend.op.name), False, False, program=mended
        )
    else:
        fix = tr("Scale the targets into that range.")
        lines = [*case.scaling_lines(program.label or program.features[0])]
    yield finding(
        "output_range",
        tr("The network cannot reach its targets"),
        tr(
            "Whatever its last layer learns, it gives only values {span}. The values that "
            "it should match run from {min:.3g} to {max:.3g}.",
            span=span,
            min=wanted.min(),
            max=wanted.max(),
        ),
        fix,
        lines,
        **more,
    )


def unscaled_targets(case: Case) -> Iterator[Finding]:
    program = case.program
    if not case.poor or program.label is None or not program.meetings:
        return
    node, answer, target = program.meetings[0]
    wanted = case.column(target)
    if (
        node.op.name != "Sub"
        or not (rms(wanted) > 20 or rms(wanted) < 0.01)
        or not wanted.std() > 0
    ):
        return
    axis = 0 if wanted.ndim == 2 and wanted.std(0).all() else None
    centre, scale = (x.astype(answer.dtype) for x in (wanted.mean(axis), wanted.std(axis)))
    to_standard = plain_op(lambda y: (y - centre) / scale, lambda g, out, y: g)
    and_back = plain_op(lambda y: y * scale + centre, lambda g, out, y: g)
    found = finding(
        "unscaled_targets",
        tr("The targets are not scaled"),
        tr(
            "They run from {min:.3g} to {max:.3g}. First weights and learning rates are "
            "made for answers of about 1. {course}",
            min=wanted.min(),
            max=wanted.max(),
            course=case.course,
        ),
        tr(
            "Train on (y - y.mean()) / y.std(), and turn predictions back with * y.std() + "
            "y.mean()."
        ),
        case.data_lines(program.label),
        attempt=case.attempt(
            tr("Standardised the targets, and turned the predictions back"),
            program=program.inserting(to_standard, node, node.inputs.index(target)),
            judge=program.inserting(and_back, node, node.inputs.index(answer)),
        ),
        typical_size=rms(wanted),
    )
    yield from case.proved(found)


def random_moves(case: Case) -> list[Any]:
    """The stages of the pipeline that flip, turn or crop at random."""
    moves = ("Flip", "Crop", "Rotation", "Affine", "Perspective")
    names = {x: [type(op).__name__ for op in getattr(x, "operations", ())] for x in case.stages()}
    drawn = {stage: " ".join(x for x in names[stage] if "Random" in x) for stage in names}
    return [stage for stage in reversed(drawn) if any(move in drawn[stage] for move in moves)]


def labels_misaligned(case: Case) -> Iterator[Finding]:
    """Where the target is a picture too, it should fit its input best as it lies."""
    program = case.program
    if program.label is None or not program.features or not samples.are_rows(program):
        return
    size = program.features[0].shape[-2:]
    if len(program.features[0].shape) != 4 or program.label.shape[1:][-2:] != size:
        return
    x, y = (
        _outline(case.column(slot)[:128], size) for slot in (program.features[0], program.label)
    )
    ways, stages = [y[:, ::-1], y[:, :, ::-1], y[:, ::-1, ::-1]], random_moves(case)
    if stages:  # without them, a target that lies elsewhere may be the very task
        steps = [(a * size[0] // 8, b * size[1] // 8) for a in range(-2, 3) for b in range(-2, 3)]
        ways += [np.roll(y, step, (1, 2)) for step in steps]
    as_it_lies, *moved = (np.abs((x * each).mean((1, 2))) for each in (y, *ways))
    share = float(np.mean(np.max(moved, 0) > np.maximum(as_it_lies + 0.3, 0.5)))
    if share > 0.2 and (stages or np.mean(as_it_lies > 0.5) > 0.2):
        yield finding(
            "labels_misaligned",
            tr("Inputs and targets do not line up"),
            tr(
                "In {share:.0%} of {count} samples, the target fits its input far better once "
                "it is flipped or shifted.",
                share=share,
                count=len(x),
            ),
            tr(
                "Move each input and its target together: draw the random flip or crop once, in "
                "one function that gets both."
            ),
            [stage._mslab_made_at for stage in stages] or case.lines_like(r"flip|::-1"),
            share=share,
        )


def _outline(pictures: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """One channel for each picture, with a mean of 0 and a size of 1."""
    flat = pictures.reshape(len(pictures), -1, *size).mean(1)
    return (flat - flat.mean((1, 2), keepdims=True)) / (flat.std((1, 2), keepdims=True) + 1e-9)
