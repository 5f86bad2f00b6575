"""Training against evaluation: the same network in both modes, and on both sets of samples."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mslab._base.source import Line
from mslab._base.translation import sentences, tr
from mslab.debug.doctor import origins, samples
from mslab.debug.doctor.case import ENOUGH_STEPS, Case, finding, spread
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.replica import Score, score
from mslab.debug.doctor.watcher import Batch, Scored, fingerprints

# Scoring the training set is no fault, unless the learner's line takes it for something else.
_CALLED_UNSEEN = r"(?i)\.fit\(|(?<![a-z])(test|val|valid|validation)(?![a-z]|\w*\()"


def _far_worse(case: Case, bad: Score, good: Score) -> bool:
    fewer = good.accuracy is None or (bad.accuracy or 0) < good.accuracy - 0.05
    return fewer and not bad.loss < max(1.3 * good.loss, good.loss + 0.05 * case.chance)


def _figure(result: Score) -> str:
    if result.accuracy is None:
        return tr("a loss of {loss:.3g}", loss=result.loss)
    return tr(
        "a loss of {loss:.3g} and an accuracy of {accuracy:.3f}",
        loss=result.loss,
        accuracy=result.accuracy,
    )


def modes_disagree(case: Case) -> Iterator[Finding]:
    if not case.modal_calls or case.steps < ENOUGH_STEPS or case.broke:
        return
    trained, evaluated = (score(x, case.end, case.batches) for x in (case.program, case.evaluated))
    if not _far_worse(case, evaluated, trained) or case.left(evaluated.loss - trained.loss) < 0.2:
        return
    alone = {x: case.program.recalling(x, case.at_start, training=False) for x in case.modal_calls}
    cell = max(alone, key=lambda x: score(alone[x], case.end, case.batches[:2]).loss).cell
    fix = tr(
        "Does it scale its output alike in both modes? Dropout must divide by the share it keeps."
    )
    if hasattr(cell, "moving_mean"):
        fix = tr("Are the batches very small, or unlike each other? Is its momentum near 0.9?")
        if (stale := (1 - cell.momentum) ** case.steps) > 0.05:
            fix = tr(
                "Its moving averages still hold {stale:.0%} of their first values. Lower its "
                "momentum, which is the share of the old average that stays, or train for "
                "longer.",
                stale=stale,
            )
    yield finding(
        "modes_disagree",
        tr("The network is worse in evaluation mode"),
        tr(
            "On the same training batches it has {figure} as in training, but {figure2} as "
            "in evaluation. Most of that comes through {cell_name}.",
            figure=_figure(trained),
            figure2=_figure(evaluated),
            cell_name=case.cell_name(cell),
        ),
        fix,
        [cell._mslab_made_at],
        training_loss=trained.loss,
        evaluation_loss=evaluated.loss,
    )


class Exam:
    """Samples on which the network was scored, as columns of the training step."""

    def __init__(self, case: Case, scored: Scored) -> None:
        self.case, self.scored, program = case, scored, case.program
        given = next(
            x.inputs for call, x in program.passages.items() if call.cell is scored.network
        )
        slots = [*map(program.source, given), program.label]
        self.columns: samples.Values = {}
        for slot, parts in zip(
            slots, zip(*((*x, y) for x, y in scored.calls), strict=False), strict=False
        ):
            size = int(np.prod(slot.shape[1:])) if slot and slot in program.inputs else -1
            if slot and all(x is not None and x.ndim and x.size == len(x) * size for x in parts):
                self.columns[slot] = np.concatenate([x.reshape(-1, *slot.shape[1:]) for x in parts])
        self.inputs: Any = self.columns.get(program.features[0])
        self.labelled = self.columns.keys() >= {*program.inputs} - program.fixed

    def batches(self, inputs: np.ndarray | None = None) -> list[Batch]:
        program, rows = self.case.program, np.random.default_rng(0).permutation(len(self.inputs))
        columns = self.columns | {program.features[0]: self.inputs if inputs is None else inputs}
        return samples.rebatched(program, self.case.batches[0], columns, rows)

    def score(self, inputs: np.ndarray | None = None) -> Score:
        return score(self.case.evaluated, self.case.end, self.batches(inputs)[:8])

    @property
    def seen(self) -> float:
        """The share of the samples that it also trained on."""
        inputs = self.inputs.astype(self.case.program.features[0].dtype)
        return float(np.mean([each in self.case.run.prints for each in fingerprints(inputs)]))

    def lines(self) -> list[Line]:
        """Where the samples were prepared, leaving out what the training set shares."""
        shared = {stage._mslab_made_at for stage in self.case.stages()}
        stages = self.scored.dataset._mslab_stages() if self.scored.dataset else ()
        own = [x._mslab_made_at for x in stages if hasattr(x, "operations")]
        found = [*own, *(x for line in self.scored.lines[:1] for x in origins.scored(line))]
        return [line for line in found if line not in shared]


def _was_continued(case: Case) -> bool:
    """A network that is trained further, as in fine-tuning, may be scored on the coming task."""
    runs, ends = case.watcher.runs, [case.end[slot] for slot in case.program.layers]
    starts = [x for run in runs[runs.index(case.run) + 1 :] for x in run.start.values()]
    return any(np.array_equal(start, end) for start in starts for end in ends)


def scores(case: Case) -> Iterator[Finding]:
    """The first reason for which the learner's figures may mislead."""
    program = case.program
    if case.broke or case.steps < ENOUGH_STEPS or not case.run.scored or not program.features:
        return
    if case.batch_axis or not case.learnt or not case.chance > 0 or _was_continued(case):
        return
    exams = [Exam(case, each) for each in case.run.scored.values()]
    exams = [each for each in exams if each.inputs is not None and len(each.inputs) >= 20]
    unseen = [each for each in exams if each.seen < 0.1]
    checks = [*map(_prepared_differently, unseen), *map(_leaked, [] if unseen else exams)]
    if labelled := [each for each in unseen if each.labelled]:
        # If it does well on any unseen set, the others are harder or of another kind.
        checks.append(_overfitting(min(labelled, key=lambda each: each.score().loss)))
    yield from next(filter(None, map(list, checks)), [])


def _leaked(exam: Exam) -> Iterator[Finding]:
    lines = [*exam.scored.lines]
    named = any(re.search(_CALLED_UNSEEN, line.text.partition("#")[0]) for line in lines)
    if named and len(np.unique(exam.inputs)) > 50:  # rows of a few values are equal by chance
        yield finding(
            "scored_on_training_rows",
            tr("The network is scored on samples that it trained on"),
            tr(
                "Of {count:,} scored samples, {seen:.0%} are also in the training batches. Such "
                "a score says little about new data.",
                count=len(exam.inputs),
                seen=exam.seen,
            ),
            tr(
                "Split the data once, before any shuffling or repeating, and train on one part "
                "only."
            ),
            exam.lines(),
            share=exam.seen,
        )


def _preparations(ours: np.ndarray, theirs: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The scored inputs, had they been prepared like `ours`, in each way that may be missing."""
    axes: Any = {2: 0, 4: (0, 2, 3)}.get(ours.ndim) if ours.shape[1] < 64 else None
    mean, spread_, their_mean, their_spread = (
        f(x, axes, keepdims=True) for x in (ours, theirs) for f in (np.mean, np.std)
    )
    standard = (theirs - their_mean) / np.where(their_spread > 0, their_spread, 1)
    yield tr("With the training inputs' mean and spread"), standard * spread_ + mean
    if ours[0].size >= 64:
        yield tr("With light and dark swapped"), mean - standard * spread_
    if ours.ndim == 4 and ours.shape[1] == 3:
        yield tr("With the colour channels in the opposite order"), theirs[:, ::-1]
        mixed = theirs.reshape(len(theirs), *ours.shape[2:], 3)
        yield tr("With the channels moved first, not reshaped"), mixed.transpose(0, 3, 1, 2)


def _prepared_differently(exam: Exam) -> Iterator[Finding]:
    case, theirs = exam.case, exam.inputs
    ours = case.column(case.program.features[0])
    if ours.dtype.kind != "f" or ours.ndim < 2:
        return
    evidence = tr(
        "In training they have a mean of {mean:.3g} and a spread of {std:.3g}, and in "
        "scoring {mean2:.3g} and {std2:.3g}.",
        mean=ours.mean(),
        std=ours.std(),
        mean2=theirs.mean(),
        std2=theirs.std(),
    )
    fix = tr("Prepare the scored inputs with the same steps and numbers as the training inputs.")
    if exam.labelled:
        if not _far_worse(
            case, plain := exam.score(), score(case.evaluated, case.end, case.batches)
        ):
            return
        tried = {way: exam.score(inputs) for way, inputs in _preparations(ours, theirs)}
        way = min(tried, key=lambda way: tried[way].loss)
        if not _far_worse(case, plain, tried[way]) or case.left(tried[way].loss) > 0.9:
            return
        evidence = sentences(
            evidence,
            tr(
                "They score {figure}. {way}, they score {figure2}.",
                figure=_figure(plain),
                way=way,
                figure2=_figure(tried[way]),
            ),
        )
    elif _is_rescaled(ours, theirs):
        evidence = sentences(evidence, tr("Apart from that, their values are distributed alike."))
        fix = tr("Is a step that scales the training inputs missing here, or applied twice?")
    else:
        return
    title = tr("The scored inputs are prepared differently")
    yield finding("prepared_differently", title, evidence, fix, exam.lines())


def _is_rescaled(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Without labels, only this can be told. With few features it may be a grid for a plot."""
    a, b = (np.quantile(x, np.linspace(0.02, 0.98, 25)) for x in (ours, theirs))
    moved = (
        abs(ours.mean() - theirs.mean()) > ours.std() or not 0.6 < theirs.std() / ours.std() < 1.7
    )
    return bool(ours[0].size > 3 and moved and np.corrcoef(a, b)[0, 1] > 0.99)


def _overfitting(exam: Exam) -> Iterator[Finding]:
    case, program = exam.case, exam.case.program
    fitted, batches = score(program, case.end, case.batches), spread(exam.batches(), 12)
    if case.left(fitted.loss) > 0.5:
        return
    now = score(program, case.end, batches)
    if not now.loss > max(2 * fitted.loss, fitted.loss + 0.15 * case.chance):
        return
    curve = {step: score(program, x, batches[:6]).loss for step, x in case.run.snapshots.items()}
    step, last = min(curve, key=curve.__getitem__), score(program, case.end, batches[:6]).loss
    rose = last - curve[step] > max(0.2 * curve[step], 0.08 * case.chance)
    misses = (fitted.accuracy or 0) - (now.accuracy or 0) > 0.2
    if not (rose or misses or case.left(now.loss - fitted.loss) > 0.5):
        return
    evidence = tr(
        "It has {figure} on the training data, but {figure2} on {count:,} samples that "
        "it was scored on.",
        figure=_figure(fitted),
        figure2=_figure(now),
        count=len({*fingerprints(exam.inputs)}),
    )
    fix = tr("Use more data, a smaller network, Dropout or weight_decay.")
    if case.left(curve[step]) > 0.97:
        evidence = sentences(evidence, tr("On those it was never better than guessing."))
        fix = tr(
            "Are they of the same task, with the classes numbered alike? If so: {fix}", fix=fix
        )
    elif rose and step:
        evidence = sentences(
            evidence,
            tr(
                "There the loss was lowest, {curve:.3g}, near step {step}.",
                curve=curve[step],
                step=step,
            ),
        )
        fix = tr("Stop near step {step} (EarlyStopping). {fix}", step=step, fix=fix)
    yield finding(
        "overfitting",
        tr("The network overfits"),
        evidence,
        fix,
        [case.run.site.line, *exam.scored.lines[:1]],
        training_loss=fitted.loss,
        validation_loss=now.loss,
        best_step=step,
    )
