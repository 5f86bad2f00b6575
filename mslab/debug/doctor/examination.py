"""The order of the checks, and the folding of symptoms under their cause."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from mslab._base.translation import tr
from mslab.debug.doctor import (
    dependence,
    learning,
    masks,
    objective,
    pace,
    replica,
    scoring,
    targets,
    usage,
    values,
    wiring,
)  # fmt: skip
from mslab.debug.doctor.case import ENOUGH_STEPS, Case, Clock, OutOfTime, far_better
from mslab.debug.doctor.findings import TOPICS, VERDICTS, Finding, Report
from mslab.debug.doctor.watcher import Watcher

Check = Callable[[Any], Iterable[Finding]]

_WIRING = (
    wiring.made_anew,
    wiring.not_optimized,
    values.constant_inputs,
    wiring.broadcast,
    wiring.softmax_twice,
    wiring.sorted_batches,
)
_WIRING_OF_A_PLAYER = (wiring.made_anew, wiring.not_optimized, wiring.softmax_twice)
_PROBES = (masks.inverted, dependence.samples_mixed, dependence.sees_the_future, dependence.padding)
_SUSPICIONS = (
    targets.output_range,
    objective.outputs_summed,
    objective.wrong_sign,
    objective.terms_at_odds,
    targets.labels_misaligned,
    learning.symmetric_start,
    learning.unscaled_inputs,
    targets.unscaled_targets,
    pace.rate_of_zero,
)
_SYMPTOMS = (values.saturated_units, values.dead_units, values.constant_output)
_SECOND_FAULTS = (targets.unscaled_targets, pace.rate_too_high, pace.rate_too_low)

# Idle units count as a symptom of whatever else is found. Other causes are listed.
_UNITS = ("saturated_units", "dead_units", "constant_output")
_CAUSED_BY = {
    "no_gradient": {"parameters_made_anew", "parameters_not_optimized"},
    "softmax_axis": {"softmax_twice"},
    "nan": {
        "outputs_summed", "loss_has_wrong_sign", "symmetric_start", "unscaled_inputs",
        "unscaled_targets", "exploding_gradients", "loss_not_averaged", "rate_too_high",
        "mask_inverted",
    },
}  # fmt: skip
_RANK = list(TOPICS).index


class Diagnosis(NamedTuple):
    steps: int
    findings: list[Finding]
    notes: list[str]
    state: str


def examine(watcher: Watcher, experiments: bool) -> Report:
    runs = [run for run in watcher.runs if run in watcher.touched and run.steps]
    report, clock = Report(), Clock(max((run.seconds for run in runs), default=0))
    states: list[str] = []
    with replica.apart():
        found = _run(usage.checkpoints, watcher, report.notes)
        for run in (each for each in runs if each.batches):
            case = Case(run, watcher, clock)
            known = run.diagnosis if run.diagnosis and run.diagnosis.steps == run.steps else None
            if known is None:
                findings = _fold(_diagnose(case, experiments))
                known = Diagnosis(run.steps, findings, case.notes, _state(case, findings))
                run.diagnosis = known if experiments else None
            found, states = found + known.findings, [*states, known.state]
            report.notes += known.notes
            # These figures are only as good as the training that they come from.
            if experiments and not case.opponents and all(x.withdrawn for x in known.findings):
                modes = _run(scoring.modes_disagree, case, report.notes)
                found += modes or _run(scoring.scores, case, report.notes)
        found += _run(usage.training_mode_on, watcher, report.notes)
    clock.stop()
    # A network that is trained twice has its faults twice.
    found = list({(f.kind, f.line): f for f in found}.values())
    # A fault in either player of a game may be why the other wins.
    report.findings = [each for each in found if each.kind != "player_wins"] or found
    report.findings.sort(key=lambda each: (each.withdrawn, _RANK(each.kind)))
    report.state = max(states, key=list(VERDICTS).index, default="unseen")
    if report.state == "early":  # a short first stage is no matter if the last one has learnt
        report.state = states[-1]
    report.notes += [
        tr("The doctor lost track of a step ({why}).", why=why) for why in watcher.failures
    ]
    if watcher.forgotten:
        report.notes.append(
            tr("Only the last {count} trainings were examined.", count=len(watcher.runs))
        )
    if not runs and not report.findings:
        report.notes.append(
            tr("No training step was seen: no gradient of a Parameter was computed.")
        )
    report.notes = list(dict.fromkeys(report.notes))
    return report


def _run(check: Callable[[Any], Any], subject: Any, notes: list[str]) -> list[Any]:
    """A check that fails says so, and the others go on."""
    try:
        return list(check(subject))
    except OutOfTime:
        notes.append(tr("The time for trials ran out, so not every explanation was tried."))
    except Exception as error:
        name = check.__name__.strip("_").replace("_", " ")
        notes.append(
            tr(
                "Could not check for {name} ({name2}: {error}).",
                name=name,
                name2=type(error).__name__,
                error=error,
            )
        )
    return []


def _each(case: Case, *checks: Check) -> list[Finding]:
    return [each for check in checks for each in _run(check, case, case.notes)]


def _diagnose(case: Case, experiments: bool) -> list[Finding]:
    causes = _each(case, *(_WIRING_OF_A_PLAYER if case.opponents else _WIRING))
    nans, cut_off = _each(case, values.first_nan), _each(case, wiring.no_gradient)
    others = cut_off + _each(case, usage.training_mode_off, usage.optimizer_made_anew)
    if not experiments:
        return causes + nans + others
    if case.opponents:
        return _diagnose_a_player(case, causes) + nans + others
    symptoms = nans + _each(case, *_SYMPTOMS)
    if any(each.kind == "constant_inputs" for each in causes):  # no trial could succeed
        return causes + symptoms + others
    causes += next(filter(None, (_each(case, probe) for probe in _PROBES)), [])
    causes += _each(case, *_SUSPICIONS)
    if not causes and (note := objective.no_floor(case)):
        case.notes.append(note)

    def other_causes(case: Case) -> list[Finding]:
        return _both_scales(case, causes) or _explain(case, causes, symptoms)

    if case.poor and not any(each.numbers["cut"] for each in cut_off):
        more = _each(case, other_causes)
        causes = [each for each in causes if each.kind not in [x.kind for x in more]] + more
    # Healthy networks have idle units too. New first weights are advised only if they cure.
    if not causes:
        idle = [each for each in symptoms if each.can_try and not (case.learnt or case.slow)]
        case.notes += [
            tr("{title}, but no trial shows that to be the cause.", title=x.title) for x in idle
        ]
        symptoms = [each for each in symptoms if not each.can_try]
    return causes + [each for each in symptoms if each not in causes] + others


def _diagnose_a_player(case: Case, causes: list[Finding]) -> list[Finding]:
    """A copy would play against an opponent that stands still, so nothing is tried."""
    found = causes + _each(case, targets.output_range)
    for each in found:
        each._attempt = None
    case.notes.append(
        tr(
            "These networks train against each other, so their losses do not show how well "
            "they learn, and no fix is tried on a copy. Look at what they make."
        )
    )
    return found + _each(case, objective.player_wins)


def _both_scales(case: Case, causes: list[Finding]) -> list[Finding]:
    """A table in its own units needs its inputs and its targets scaled, not a tiny rate."""
    inputs = [each for each in case.doubts if each.kind == "unscaled_inputs"]
    if inputs and any(each.kind == "unscaled_targets" for each in causes + case.doubts):
        second = _second_fault(case, inputs[0])
        return second and [inputs[0], *second]
    return []


def _explain(case: Case, causes: list[Finding], symptoms: list[Finding]) -> list[Finding]:
    """What else is wrong with a poor run, if the causes that are known do not account for it."""
    tried = [each for each in causes if each.can_try]
    if len(tried) < len(causes) or any(map(case.cures, tried)):
        return []
    if tried and (second := _second_fault(case, tried[0])):
        return second
    if any(each.try_fix().helped for each in tried):
        return []
    found = _experiment(case, symptoms)
    best = case.left(found[0].try_fix().loss_after if found else case.last_loss)
    # Two faults can hide each other: the fix of either does little without the other's.
    for doubt in case.doubts if best > 0.5 and not case.slow else ():
        second = _second_fault(case, doubt)
        if second and far_better(case.left(doubt.try_fix().loss_after), best):
            return [doubt, *second]
    return found


def _second_fault(case: Case, first: Finding) -> list[Finding]:
    """Examine the copy that has the first fix. That fix is then judged with the second."""
    trial = first.try_fix()
    setup, outcome, one_judge = case.tried[trial]
    sequel = case.sequel(setup, outcome)
    for second in (found for check in _SECOND_FAULTS for found in _each(sequel, check)):
        both, outcome, _ = sequel.tried[second.try_fix()]
        both = replace(both, judge=both.judge or setup.judge)
        change = tr("{first}. {second}", first=trial.change, second=second.try_fix().change)
        first.trial = case.trial(change, both, outcome, one_judge, trial.decisive)
        second.evidence = tr(
            "This was measured on a copy with the other fix. {evidence}", evidence=second.evidence
        )
        return [second]
    return []


def _experiment(case: Case, symptoms: list[Finding]) -> list[Finding]:
    """Try one explanation after another for a poor run, and keep the first that holds."""
    by_kind = {each.kind: each for each in symptoms}
    nan = by_kind.get("nan")
    grew = case.run.peak > 3 * case.first_loss > 0
    if nan and not grew and nan.numbers.get("largest_input", 1e9) < 1e6:
        return []  # ordinary numbers led to it, so it is that op's fault
    units = [by_kind[kind] for kind in ("saturated_units", "dead_units") if kind in by_kind]
    for each in units:
        if each.numbers["share_at_start"] >= 0.75 * each.numbers["share"] and case.cures(each):
            return [each]
    if "constant_output" in by_kind and values.starts_constant(case):
        return []
    if found := _each(case, pace.rate_decayed):
        return found
    if _is_noted(case, learning.slow_start(case), slow=True):
        return []
    for check in (learning.exploding, learning.vanishing, usage.too_much_dropout):
        if found := _each(case, check):
            return found
    if found := _each(case, pace.rate_too_high):
        return _each(case, objective.not_averaged) or found
    if _is_noted(case, pace.unlike_its_copy(case)) or _is_noted(case, pace.short_run(case), True):
        return []
    return (_each(case, pace.rate_too_low) or [each for each in units if case.proved(each)])[:1]


def _is_noted(case: Case, note: str | None, slow: bool = False) -> bool:
    if note:
        case.notes.append(note)
        case.slow = slow
    return bool(note)


def _state(case: Case, findings: list[Finding]) -> str:
    """What to say of a run in which nothing was found."""
    if case.slow and case.left(case.last_loss) > 0.7:
        return "early"
    if case.learnt or (case.opponents and not case.broke):
        return "well"
    if case.steps < ENOUGH_STEPS and not case.poor:
        return "early"
    if all(each.withdrawn for each in findings):
        moves = targets.random_moves(case)
        case.notes.append(
            tr(
                "{course} No fault was proved in the wiring, the scale of the data, the first "
                "weights or the learning rate. Still open: do the labels belong to their "
                "inputs, and can a network of this kind and size express the answer?",
                course=case.course,
            )
        )
        case.notes += [
            tr(
                "Does the random change at {mslab_made_at} leave each label true?",
                mslab_made_at=x._mslab_made_at,
            )
            for x in moves
        ]
    return "open"


def _fold(findings: list[Finding]) -> list[Finding]:
    roots: list[Finding] = []
    for each in findings:
        above = [
            root
            for root in roots
            if each.kind in _UNITS or root.kind in _CAUSED_BY.get(each.kind, ())
        ]
        (above[0].symptoms if above else roots).append(each)
    return roots
