"""Faults in what is minimised: the gradient is right, but of something else than was meant."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mslab import nn
from mslab._base.translation import tr
from mslab.debug.doctor import origins, replica
from mslab.debug.doctor.case import ENOUGH_STEPS, Case, far_better, finding, plain_op
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.program import StepProgram
from mslab.debug.doctor.watcher import Weights
from mslab.dispatch import Op
from mslab.graph.ir import Node, Value

_SCALES = ("Mul", "Div")


def outputs_summed(case: Case) -> Iterator[Finding]:
    program = case.program
    extras = [x for x in program.extras if program.before([x], True) & program.weights.keys()]
    if not extras or program.prediction is None:
        return
    # Several losses may rightly be summed. A value inside the network is no loss.
    inside = program.before([program.prediction]) & program.fed
    scores = [slot for slot in extras if slot in inside]
    rose = case.last_loss > 1.5 * max(case.first_loss, case.chance) > 0
    if not scores and not rose:
        return
    slot = (scores or extras)[0]
    found = finding(
        "outputs_summed",
        tr("The gradient is not of the loss alone"),
        tr(
            "Besides the loss, the function returns a value of shape {shape}. The gradient "
            "is of the sum of all outputs, so training drives that down too. {course}",
            shape=slot.shape,
            course=case.course,
        ),
        tr(
            "Pass has_aux=True to value_and_grad or grad. With TrainOneStepCell or "
            "GradOperation, return only the loss, or the other outputs through "
            "ops.stop_gradient."
        ),
        origins.derivative(case.run.site.line),
        attempt=case.attempt(
            tr("Took the gradient of the loss"), program=replace(program, extras={})
        ),
        outputs=1 + len(program.extras),
    )
    if found.try_fix().helped if scores else case.cures(found):
        yield found


def _error(case: Case, weights: Weights) -> float:
    """How far the predictions are from the labels, by a measure that is not the learner's loss."""
    program, errors = case.program, []
    assert program.prediction is not None and program.label is not None
    accuracy = replica.score(program, weights, case.batches).accuracy
    if accuracy is not None:
        return 1 - accuracy
    for batch in case.batches:
        values = case.values(weights, batch)
        answers, labels = values[program.prediction], values[program.label]
        if answers.size != labels.size:
            return np.nan
        if np.isin(labels, (0, 1)).all() and not 0 <= answers.min() <= answers.max() <= 1:
            answers = answers > 0  # scores for yes or no
        errors.append(np.square(answers.ravel().astype(np.float64) - labels.ravel()).mean())
    return float(np.mean(errors))


def wrong_sign(case: Case) -> Iterator[Finding]:
    """A loss may rightly be negative. It may not fall while the predictions stay bad."""
    program = case.program
    fell = case.loss_at_end < min(case.first_loss, 0) or case.run.course.latest[-1] == -np.inf
    if not fell or program.label is None or program.prediction is None:
        return
    # With rewards or weights for each sample, the labels need not be the right answers.
    others = program.before([program.loss]) & {*program.inputs} - {*program.features, program.label}
    if any(slot.shape[0] == program.samples for slot in others):
        return
    began, ended = _error(case, case.run.start), _error(case, case.end)
    if not ended > 0.9 * began:
        return
    setup = replace(case.setup, program=program.ending_with(_times(-1)))
    outcome = case.train(setup)
    trial = case.trial(tr("Changed the sign of the loss"), setup, outcome, one_judge=True)
    if trial.helped and _error(case, outcome.weights) < 0.7 * min(began, ended):
        yield finding(
            "loss_has_wrong_sign",
            tr("The loss has the wrong sign"),
            tr(
                "It fell from {first_loss:.3g} to {latest:.3g}, but the predictions came no "
                "closer to the labels. An optimizer makes the loss small, and this one is "
                "smallest for wrong answers.",
                first_loss=case.first_loss,
                latest=case.run.course.latest[-1],
            ),
            tr(
                "Change the sign of the loss. The built-in losses need no minus; a "
                "log-probability of your own needs one."
            ),
            [program.maker[program.loss].line],
            trial=trial,
            first_loss=case.first_loss,
            last_loss=case.run.course.latest[-1],
        )


def terms_at_odds(case: Case) -> list[Finding]:
    """Less weight also tames a term of the wrong sign, so the sign is asked about first."""
    return [*_wrong_sign_of_a_term(case)] or [*term_drowned(case)]


def _wrong_sign_of_a_term(case: Case) -> Iterator[Finding]:
    """A term runs away below 0. With its other sign it does not, and the answers get better."""
    program = case.program
    terms = [*_terms(program, program.loss)]
    fits = [term for _, term in terms if replace(program, loss=term).target]
    for node, term in [each for each in terms if fits and each[1] not in fits]:
        sign = -1 if node.op.name == "Sub" and node.inputs[1] is term else 1
        began, ended = (sign * float(x[term].mean()) for x in (case.at_start, case.at_end[-1]))
        fit = case.about(replace(program, loss=fits[0]))
        ran_away = ended < -10 * abs(began) and not fit.loss_at_end < 0.8 * fit.chance
        if not (ran_away or case.run.course.plunged):
            continue
        mended = program.inserting(_times(-1), node, node.inputs.index(term))
        setup = replace(case.setup, program=mended, judge=fit.program)
        outcome = case.train(setup)
        trial = case.trial(tr("Changed the sign of this term"), setup, outcome, one_judge=True)
        if trial.helped and trial.loss_after < fit.first_loss and min(outcome.losses) >= 0:
            yield finding(
                "loss_has_wrong_sign",
                tr("One term of the loss has the wrong sign"),
                tr(
                    "Training drives this term far below 0, at the cost of the answers. With the "
                    "other sign, the loss stays above 0. The trial's figures are of the term that "
                    "compares answers and targets."
                ),
                tr("Change the sign of this term, so that it is smallest where you want it to be."),
                [program.maker[term].line, node.line],
                trial=trial,
                first_loss=case.first_loss,
                last_loss=case.run.course.lowest,
            )
            return


def no_floor(case: Case) -> str | None:
    """Some losses do fall far below 0, so this is only worth a note."""
    last = case.run.course.latest[-1]
    if case.steps < ENOUGH_STEPS or not last < -30 * max(abs(case.first_loss), 1):
        return None
    return tr(
        "The loss fell from {first_loss:.3g} to {last:.3g}. If it is not meant to go "
        "below 0, check its sign, that it is the function's first output, and that "
        "NLLLoss gets the result of log_softmax.",
        first_loss=case.first_loss,
        last=last,
    )


def not_averaged(case: Case) -> Iterator[Finding]:
    """One reason for steps that overshoot."""
    program = case.program
    count = int(np.prod(program.loss.shape))
    if count < 2:
        return
    node = program.maker[program.loss]
    found = finding(
        "loss_not_averaged",
        tr("The loss is not averaged over the batch"),
        tr(
            "It has {count:,} values, and the gradient is of their sum: {count:,} times "
            "that of the mean, so the steps overshoot. {course}",
            count=count,
            course=case.course,
        ),
        tr('Give the loss reduction="mean", or return loss.mean().'),
        [node.cell._mslab_made_at if isinstance(node.cell, nn.LossBase) else None, node.line],
        attempt=case.attempt(tr("Took the mean of the loss"), program=_averaged(program, count)),
        values=count,
    )
    if case.cures(found):
        yield found


def _averaged(program: StepProgram, count: int) -> StepProgram:
    """The values stay, so that both copies are scored alike. Only their gradient shrinks."""
    return program.ending_with(plain_op(np.copy, lambda g, out, x: g / count))


def _terms(program: StepProgram, slot: Value) -> Iterator[tuple[Node, Value]]:
    """The summands of a loss, each with the node that adds it."""
    node = program.maker.get(slot)
    if node is None or len(slot.shape) > 1:
        return
    parts = [each for each in node.inputs if each in program.learned]
    if node.op.name in ("Add", "Sub") and len(parts) == 2:
        for part in parts:
            yield from [*_terms(program, part)] or [(node, part)]
    elif len(parts) == 1 and (node.op.kind in ("reduction", "copy") or node.op.name in _SCALES):
        yield from _terms(program, parts[0])


def term_drowned(case: Case) -> Iterator[Finding]:
    """One term stays at its chance level, and falls when the others are turned down."""
    program = case.program
    terms = [] if case.broke or case.steps < ENOUGH_STEPS else [*_terms(program, program.loss)]
    alone = {term: replace(program, loss=term) for _, term in terms}
    goals = [(each.prediction, each.label) for each in alone.values()]
    for (node, term), goal in zip(terms, goals, strict=True):
        # Terms with the same answers and labels, such as the two halves of BCE, belong together.
        if alone[term].target is None or goals.count(goal) > 1:
            continue
        part = case.about(alone[term])
        if not 0.8 < (left := part.left(part.loss_at_end)) < math.inf:
            continue
        others = [each for each in alone if each is not term]
        for change, fix, lines, mended in _reweighings(program, node, term, others):
            setup = replace(case.setup, program=mended, judge=alone[term])
            trial = case.trial(change, setup, one_judge=True)
            if far_better(part.left(trial.loss_after), min(left, part.left(trial.loss_before))):
                yield finding(
                    "term_drowned",
                    tr("One term of the loss drowns another"),
                    tr(
                        "The term that compares answers and targets is {loss_at_end:.3g}, and "
                        "ignoring the input gives {chance:.3g}. It falls once the rest of the loss "
                        "weighs less. The trial's figures are of this term alone.",
                        loss_at_end=part.loss_at_end,
                        chance=part.chance,
                    ),
                    fix,
                    lines,
                    trial=trial,
                    term=part.loss_at_end,
                    chance=part.chance,
                )
                return


def _reweighings(
    program: StepProgram, node: Node, term: Value, others: list[Value]
) -> Iterator[tuple[str, str, list, StepProgram]]:
    """Ways to give a term more say: the change, the advice, its lines, and the program."""
    made, position = program.maker[term], node.inputs.index(term)
    count = math.prod(made.inputs[0].shape) // program.samples
    if made.op.name == "ReduceMean" and count > 1 and program.fed.issuperset(others):
        yield (
            tr("Summed the term over a sample's {count} values", count=count),
            tr(
                "This term is averaged over each sample's {count} values. Sum it over them, and "
                "average only over the batch.",
                count=count,
            ),
            [made.line, node.line],
            program.inserting(_times(count), node, position),
        )
    for factor in (100, 10_000):
        yield (
            tr("Divided the other terms by {factor}", factor=factor),
            tr("Give the other terms less weight: divide them by about {factor}.", factor=factor),
            [node.line, *(program.maker[each].line for each in others)],
            program.inserting(_times(factor), node, position).ending_with(_times(1 / factor)),
        )


def _times(factor: float) -> Op:
    return plain_op(lambda x: x * factor, lambda g, out, x: g * factor)


def player_wins(case: Case) -> Iterator[Finding]:
    """In a game that goes well, neither loss gets far from where it began."""
    ours = case.run.course
    for other in case.opponents if case.steps >= 100 and 0 <= ours.recent < ours.first / 20 else ():
        theirs, loser = other.course, Case(other, case.watcher, case.clock)
        if not theirs.recent > theirs.first + abs(theirs.first) / 2:
            continue
        fast, slow = case.setup.rate, loser.setup.rate
        yield finding(
            "player_wins",
            tr("One of the two networks wins outright"),
            tr(
                "Its loss fell from {first:.3g} to {recent:.3g}, while its opponent's rose from "
                "{first2:.3g} to {recent2:.3g}. The winner's learning rate is {fast:.3g}, and "
                "the loser's {slow:.3g}.",
                first=ours.first,
                recent=ours.recent,
                first2=theirs.first,
                recent2=theirs.recent,
                fast=fast,
                slow=slow,
            ),
            tr("Is the winner's rate too high, or the loser's too low? Try rates of the same size.")
            if fast > 3 * slow
            else tr(
                "Does the winner get more steps, or an easy clue such as real samples of "
                "another scale? Does the loser's loss use the right labels?"
            ),
            [*loser.rate_lines()[:1], *case.rate_lines()[:1]]
            if fast > 3 * slow
            else [other.site.line],
            winner=ours.recent,
            loser=theirs.recent,
        )
