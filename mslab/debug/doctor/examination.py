"""The order of the checks, and the folding of symptoms under their cause."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from mslab.debug.doctor import learning, objective, replica, usage, values, wiring
from mslab.debug.doctor.case import Case
from mslab.debug.doctor.findings import TOPICS, Finding, Report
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
_SYMPTOMS = (values.first_nan, values.saturated_units, values.dead_units, values.constant_output)

_UNITS = {"saturated_units", "dead_units", "constant_output"}
_CAN_CAUSE = {
    "parameters_made_anew": {"no_gradient"},
    "parameters_not_optimized": {"no_gradient"},
    "constant_inputs": _UNITS,
    "outputs_summed": _UNITS | {"nan"},
    "loss_has_wrong_sign": _UNITS | {"nan"},
    "loss_broadcasts": _UNITS,
    "softmax_twice": _UNITS,
    "sorted_batches": _UNITS,
    "symmetric_start": _UNITS | {"nan"},
    "unscaled_inputs": _UNITS | {"nan"},
    "exploding_gradients": _UNITS | {"nan"},
    "vanishing_gradients": _UNITS,
    "too_much_dropout": _UNITS,
    "loss_not_averaged": _UNITS | {"nan"},
    "rate_too_high": _UNITS | {"nan"},
    "nan": _UNITS,
    "saturated_units": _UNITS,
    "dead_units": _UNITS,
}


def examine(watcher: Watcher, experiments: bool) -> Report:
    report = Report()
    runs = [run for run in watcher.runs if run in watcher.touched and run.steps]
    with replica.apart():
        found = _run(usage.checkpoints, watcher, report)
        for run in runs:
            if run.batches:
                found += _fold(_diagnose(Case(run, watcher, report.notes), experiments, report))
        found += _run(usage.training_mode_on, watcher, report)
    # A network that is trained twice has its faults twice.
    report.findings = list({(f.kind, f.line): f for f in found}.values())
    report.findings.sort(key=lambda each: (each.withdrawn, list(TOPICS).index(each.kind)))
    report.notes += [f"The doctor lost track of a step ({why})." for why in watcher.failures]
    if watcher.forgotten:
        report.notes.append(f"Only the last {len(watcher.runs)} trainings were examined.")
    if not runs and not report.findings:
        report.notes.append("No training step was seen: no gradient of a Parameter was computed.")
    report.notes = list(dict.fromkeys(report.notes))
    return report


def _run(check: Check, subject: Any, report: Report) -> list[Finding]:
    """A check that fails says so, and the others go on."""
    try:
        return list(check(subject))
    except Exception as error:
        name = check.__name__.strip("_").replace("_", " ")
        report.notes.append(f"Could not check for {name} ({type(error).__name__}: {error}).")
        return []


def _diagnose(case: Case, experiments: bool, report: Report) -> list[Finding]:
    def run(*checks: Check) -> list[Finding]:
        return [each for check in checks for each in _run(check, case, report)]

    causes, symptoms, cut_off = run(*_WIRING), run(*_SYMPTOMS), run(wiring.no_gradient)
    others = cut_off + run(usage.training_mode_off, usage.optimizer_made_anew)
    if not experiments:
        return causes + [each for each in symptoms if each.kind == "nan"] + others
    if any(each.kind == "constant_inputs" for each in causes):  # no trial could succeed
        return causes + symptoms + others
    causes += run(objective.outputs_summed, objective.wrong_sign)
    if not causes and (note := objective.no_floor(case)):
        case.notes.append(note)
    causes += run(learning.symmetric_start, learning.unscaled_inputs)
    if not any(each.numbers["cut"] for each in cut_off):

        def other_causes(case: Case) -> list[Finding]:
            explained = not case.poor or any(each.try_fix().helped for each in causes)
            return [] if explained else _experiment(case, symptoms, run)

        causes = run(other_causes) + causes
    # Healthy networks have idle units too. Alone, they count only if nothing was learnt.
    if not causes and (case.slow or (symptoms and case.left(case.last_loss) < 0.95)):
        symptoms = [each for each in symptoms if not each.can_try]
    return (
        causes + [each for each in symptoms if each not in causes] + others + run(usage.overfitting)
    )


def _experiment(
    case: Case, symptoms: list[Finding], run: Callable[..., list[Finding]]
) -> list[Finding]:
    """Try one explanation after another for a poor run, and keep the first that holds."""
    if case.has_an_opponent:
        case.notes.append("Networks that train against each other get no trials of their rates.")
        return []
    by_kind = {each.kind: each for each in symptoms}
    nan = by_kind.get("nan")
    grew = case.run.peak > 3 * case.first_loss > 0
    if nan and not grew and nan.numbers.get("largest_input", 1e9) < 1e6:
        return []  # ordinary numbers led to it, so it is that op's fault
    units = [by_kind[kind] for kind in ("saturated_units", "dead_units") if kind in by_kind]
    for each in units:
        from_the_start = each.numbers["share_at_start"] >= 0.75 * each.numbers["share"]
        if from_the_start and learning.cures(case, each):
            return [each]
    if "constant_output" in by_kind and values.starts_constant(case):
        return []
    if note := learning.slow_start(case):
        case.slow = True
        case.notes.append(note)
        return []
    for check in (learning.exploding, learning.vanishing, usage.too_much_dropout):
        if found := run(check):
            return found
    if found := run(learning.rate_too_high):
        return run(objective.not_averaged) or found
    if note := learning.unlike_its_copy(case):
        case.notes.append(note)
        return []
    if note := learning.short_run(case):
        case.slow = True
        case.notes.append(note)
        return []
    found = run(learning.rate_too_low) or [each for each in units if learning.cures(case, each)]
    found = found or run(learning.vanishing_at_a_low_rate)
    stuck = case.last_loss > 0.95 * max(case.chance, case.first_loss)
    if stuck and not found and not symptoms:
        case.notes.append(
            f"{case.course} No trial on a copy explains why it learnt so little. Do the labels "
            "belong to their inputs, and can a network of this kind and size express the answer?"
        )
    return found[:1]


def _fold(findings: list[Finding]) -> list[Finding]:
    roots: list[Finding] = []
    for each in findings:
        cause = next((root for root in roots if each.kind in _CAN_CAUSE.get(root.kind, ())), None)
        (cause.symptoms if cause else roots).append(each)
    return roots
