"""Faults in what is minimised: the gradient is right, but of something else than was meant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mslab import nn
from mslab.debug.doctor import origins, replica
from mslab.debug.doctor.case import ENOUGH_STEPS, Case, finding, plain_op
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.learning import cures
from mslab.debug.doctor.program import StepProgram
from mslab.debug.doctor.watcher import Weights

_negated = plain_op(np.negative, lambda g, out, x: -g)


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
        "The gradient is not of the loss alone",
        f"Besides the loss, the function returns a value of shape {slot.shape}. The "
        f"gradient is of the sum of all outputs, so training drives that down too. {case.course}",
        "Pass has_aux=True to value_and_grad or grad. With TrainOneStepCell or GradOperation, "
        "return only the loss, or the other outputs through ops.stop_gradient.",
        origins.derivative(case.run.site.line),
        attempt=case.attempt("Took the gradient of the loss", program=replace(program, extras={})),
        outputs=1 + len(program.extras),
    )
    if found.try_fix().helped if scores else cures(case, found):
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
    if not ended > 0.9 * began or case.has_an_opponent:
        return
    setup = replace(case.setup, program=program.ending_with(_negated))
    outcome = case.train(setup)
    trial = case.trial("Changed the sign of the loss", setup, outcome, one_judge=True)
    if trial.helped and _error(case, outcome.weights) < 0.7 * min(began, ended):
        yield finding(
            "loss_has_wrong_sign",
            "The loss has the wrong sign",
            f"It fell from {case.first_loss:.3g} to {case.run.course.latest[-1]:.3g}, but the "
            "predictions came no closer to the labels. An optimizer makes the loss small, and this "
            "one is smallest for wrong answers.",
            "Change the sign of the loss. The built-in losses need no minus; a log-probability of "
            "your own needs one.",
            [program.maker[program.loss].line],
            trial=trial,
            first_loss=case.first_loss,
            last_loss=case.run.course.latest[-1],
        )


def no_floor(case: Case) -> str | None:
    """Some losses do fall far below 0, so this is only worth a note."""
    last = case.run.course.latest[-1]
    if case.steps < ENOUGH_STEPS or not last < -30 * max(abs(case.first_loss), 1):
        return None
    return (
        f"The loss fell from {case.first_loss:.3g} to {last:.3g}. If it is not meant to go below "
        "0, check its sign, that it is the function's first output, and that NLLLoss gets the "
        "result of log_softmax."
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
        "The loss is not averaged over the batch",
        f"It has {count:,} values, and the gradient is of their sum: {count:,} times that of the "
        f"mean, so the steps overshoot. {case.course}",
        'Give the loss reduction="mean", or return loss.mean().',
        [node.cell._mslab_made_at if isinstance(node.cell, nn.LossBase) else None, node.line],
        attempt=case.attempt("Took the mean of the loss", program=_averaged(program, count)),
        values=count,
    )
    if cures(case, found):
        yield found


def _averaged(program: StepProgram, count: int) -> StepProgram:
    """The values stay, so that both copies are scored alike. Only their gradient shrinks."""
    return program.ending_with(plain_op(np.copy, lambda g, out, x: g / count))
