"""Whether the run went at the right pace: copies train with other rates, or for longer."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mslab._base.translation import sentences, tr
from mslab.debug.doctor import origins, replica
from mslab.debug.doctor.case import ENOUGH_STEPS, Case, far_better, finding
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.replica import Outcome, Setup


class Pace(NamedTuple):
    left: float  # of the chance level
    setup: Setup
    outcome: Outcome


def _pace(case: Case, setup: Setup) -> Pace:
    """Copies are compared after no more steps than the real run had."""
    outcome = case.train(setup)
    left = case.left(case.score(outcome, setup, early=True).loss)
    return Pace(math.inf if outcome.broke else left, setup, outcome)


def _best(case: Case, setups: Iterable[Setup], falling: bool) -> Pace | None:
    """Try one rate after another, for as long as that pays."""
    best = None
    for pace in (_pace(case, setup) for setup in setups):
        if best and (best.left < 0.9 if falling else pace.left > 1.5) and not pace.left < best.left:
            break
        best = pace if best is None or pace.left < best.left else best
        if best.left < 0.1 or (falling and case.learnt and best.left > _as_written(case)):
            break
    return best


def _as_written(case: Case) -> float:
    return case.left(case.score(case.as_written, case.setup, early=True).loss)


def _beats_the_run(case: Case, left: float) -> bool:
    """Both the real run, and the copy that repeats it."""
    return far_better(left, case.left(case.last_loss)) and far_better(left, _as_written(case))


def outpaces(case: Case, setup: Setup) -> Outcome | None:
    """A copy's training, if it gets far further than the run did in as many steps."""
    pace = _pace(case, setup)
    return pace.outcome if _beats_the_run(case, pace.left) else None


def _highest_rate(case: Case) -> float:
    """One beyond this is never advised: it could only make up for some other fault."""
    return (
        0.101 if any(x.cls_name.startswith(("Adam", "RMS")) for x in case.run.optimizers) else 1.01
    )


def _moved(case: Case) -> float:
    """How far the weights have moved, for their size."""
    slots = list(case.program.layers or case.program.weights)
    distance = replica.norm(case.end[slot] - case.run.start[slot] for slot in slots)
    return distance / (replica.norm(case.run.start[slot] for slot in slots) or 1)


def _was_set(case: Case) -> bool:
    """Whether someone changed the rate during the run, as a schedule does not."""
    return any(len(rates.changes) > 1 for rates in case.run.rates.values())


def _rate_finding(case: Case, pace: Pace) -> Finding:
    rate, first, better = case.setup.rate, case.setup.curve[0], pace.setup.rate
    history = tr("It is {rate:.3g}.", rate=rate)
    if better < rate:
        kind, title = "rate_too_high", tr("The learning rate is too high")
        why = tr(
            "The weights have moved {moved:.3g} times their own size: steps overshoot.",
            moved=_moved(case),
        )
        fix = tr("Lower the learning rate to about {better:.2g}.", better=better)
        if _was_set(case) and rate > first:
            history = tr(
                "It began at {first:.3g}, and was raised to {rate:.3g} while training ran.",
                first=first,
                rate=rate,
            )
            fix = tr(
                "Train again, and keep the learning rate at about {better:.2g} or below.",
                better=better,
            )
    else:
        kind, title = "rate_too_low", tr("The learning rate is too low")
        why = tr("The weights have moved by only {moved:.2%} of their size.", moved=_moved(case))
        fix = tr("Raise the learning rate to about {better:.2g}.", better=better)
    written_is_wrong = not math.isclose(better, first) and (better < rate) == (better < first)
    return finding(
        kind,
        title,
        sentences(history, case.course, why),
        fix,
        case.optimizer_lines("learning_rate", 1) if written_is_wrong else case.rate_lines(),
        trial=case.trial(
            tr("Set the rate to {better:.2g}", better=better), pace.setup, pace.outcome
        ),
        rate=rate,
        better_rate=better,
    )


def rate_too_high(case: Case) -> Iterator[Finding]:
    setup, real = case.setup, case.left(case.last_loss)
    overshoots = case.broke or case.run.peak > 2 * case.first_loss or _moved(case) > 1
    if not case.poor or not overshoots or not 0 < setup.rate < math.inf:
        return
    skipped = max(math.ceil(math.log10(setup.rate / _highest_rate(case))), 1)
    powers = range(skipped, skipped + 6)
    if _was_set(case) and setup.rate > 2 * setup.curve[0] > 0:  # begin with the rate as written
        setup, powers = setup.at(np.minimum(setup.curve, setup.curve[0])), range(4)
    if best := _best(case, (setup.faster(0.1**n) for n in powers), falling=True):
        calmed = real > 10 and best.left < max(1.5, case.left(case.first_loss))
        if calmed or _beats_the_run(case, best.left):
            found = _rate_finding(case, best)
            yield from [found] if found.try_fix().helped else []


def _collapsed(setup: Setup) -> bool:
    """Whether the rate spent most of the run far below its peak."""
    after_peak = setup.curve[setup.curve.argmax() :]
    return bool(np.sum(after_peak < setup.rate / 20) > 0.6 * len(setup.curve))


def rate_decayed(case: Case) -> Iterator[Finding]:
    setup = case.setup
    if case.broke or not _collapsed(setup):
        return
    kept = setup.at(np.maximum.accumulate(setup.curve))
    if not (outcome := outpaces(case, kept)):
        return
    peak = int(setup.curve.argmax())
    place = peak + int(np.argmax(setup.curve[peak:] < setup.rate / 20))
    step, lines = place * max(case.steps, replica.STEPS) // replica.STEPS + 1, case.rate_lines()
    for schedule in (each.learning_rate for each in case.run.optimizers if not _was_set(case)):
        if hasattr(schedule, "decay_steps"):
            lines[:0] = origins.setting(
                schedule._mslab_made_at, schedule.cls_name, "decay_steps", 2
            )
    yield finding(
        "rate_decayed",
        tr("The learning rate is gone too early"),
        tr(
            "It fell from {rate:.3g} to {curve:.2g} by step {step} of {steps}, and ended at "
            "{curve2:.2g}. {course}",
            rate=setup.rate,
            curve=setup.curve[place],
            step=step,
            steps=case.steps,
            curve2=setup.curve[-1],
            course=case.course,
        ),
        tr(
            "Keep the rate near {rate:.2g} for longer: it was lowered while training ran.",
            rate=setup.rate,
        )
        if _was_set(case)
        else tr(
            "Let the rate fall more slowly. A schedule counts batches, not epochs, in "
            "decay_steps too: multiply a number of epochs by dataset.get_dataset_size()."
        ),
        lines,
        trial=case.trial(tr("Kept the rate at {rate:.2g}", rate=setup.rate), kept, outcome),
        rate=setup.rate,
        last_rate=setup.curve[-1],
        step=step,
    )


def rate_too_low(case: Case) -> Iterator[Finding]:
    setup = case.setup
    if not case.poor or case.broke or not setup.rates or _collapsed(setup):
        return
    began = case.left(replica.score(case.program, case.run.start, case.batches).loss)
    real = case.left(case.loss_at_end)
    most = _highest_rate(case)
    setup = setup if setup.rate else setup.at(1e-4)
    faster = (setup.faster(10**n) for n in range(1, 8) if setup.rate * 10**n < most)
    if real < 0.7 * began or not (best := _best(case, faster, falling=False)):
        return
    found = _rate_finding(case, best)
    if far_better(best.left, real) and found.try_fix().helped:
        worse_than_guessing = real > 1 and case.steps >= replica.STEPS
        from_scratch = began > 0.75  # a trained network is often given a low rate on purpose
        if worse_than_guessing or (from_scratch and began - real < 0.1 * (began - best.left)):
            yield found
        else:
            case.slow = True
            case.notes.append(
                tr("It learns, but could do so faster. {verdict}", verdict=found.try_fix().verdict)
            )


def rate_of_zero(case: Case) -> Iterator[Finding]:
    """A fact, even if no other rate is found to work."""
    if case.run.rates and not case.setup.rate and case.steps >= ENOUGH_STEPS // 4:
        yield next(rate_too_low(case), None) or finding(
            "rate_too_low",
            tr("The learning rate is 0"),
            tr("It was 0 in all {steps} steps, so no weight has moved.", steps=case.steps),
            tr("Give the optimizer a learning rate above 0."),
            case.rate_lines(),
            rate=0,
        )


def unlike_its_copy(case: Case) -> str | None:
    """If a copy learns where the real run did not, copies can say nothing about more training."""
    rose = case.last_loss > 1.5 * max(case.first_loss, case.chance)
    if case.broke or not (rose or (case.steps < replica.STEPS and case.left(case.last_loss) > 0.9)):
        return None
    copied = case.score(case.as_written, case.setup, early=True).loss
    if not copied < (case.first_loss if rose else 0.6 * min(case.last_loss, case.chance)):
        return None
    return tr(
        "{course} A copy that only followed the gradient got to {copied:.3g}, so look "
        "at what else your step does: the sign of the update, changes to the gradients, "
        "and whatever sets the weights or the rate.",
        course=case.course,
        copied=copied,
    )


def short_run(case: Case) -> str | None:
    """Some optimizers need dozens of steps to get going, and a short run ends before that."""
    if case.broke or case.steps >= replica.STEPS or case.left(case.last_loss) < 0.7:
        return None
    later = case.score(case.as_written, case.setup).loss
    if not later < 0.7 * min(case.last_loss, case.chance):
        return None
    return tr(
        "{course} The run was only short: with nothing changed, a copy got to "
        "{later:.3g} in {count} steps. Train on.",
        course=case.course,
        later=later,
        count=len(case.as_written.losses),
    )
