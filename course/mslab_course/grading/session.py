"""Running one submission's job. This is the function that a cluster's workers call."""

import threading

from mslab._base.translation import (
    sentences,
    speaking,
    tr,
    tr_later,
)
from mslab_course.grading import sandbox
from mslab_course.grading.job import GradingJob, Instruction, Mark, Outcome
from mslab_course.grading.kernel import Kernel, started
from mslab_course.grading.watch import Stopped
from mslab_course.grading.wording import told


def examine(job: GradingJob, halt: threading.Event | None = None) -> Outcome:
    """Whatever stops a kernel is left out of the next one, which goes on with the other tasks."""
    with speaking(job.language):
        return _examined(job, halt or threading.Event())


def _examined(job: GradingJob, halt: threading.Event) -> Outcome:
    outcome = Outcome(containment=sandbox.CONTAINED if job.contain else sandbox.UNCONTAINED)
    keys = [step.serves[0] for step in job.steps if step.judges]
    faults: dict[str, list[str]] = {key: [] for key in keys}
    steps = list(job.steps)
    for _ in range(1 + sum(key.startswith("exercise") for key in keys)):
        steps = [step for step in steps if not step.serves or set(step.serves) - set(outcome.marks)]
        if not steps:
            break
        with started(job, halt) as kernel:
            for step in steps:
                try:
                    _take(step, kernel, outcome, faults)
                except Stopped as reason:
                    _note(step, str(reason), outcome, faults)
                    steps.remove(step)
                    break
    for key in keys:
        mark = outcome.marks.setdefault(
            key, Mark("stopped", tr("Your code was stopped too often."))
        )
        if faults[key] and mark.status != "right":
            said = "\n\n".join(list(dict.fromkeys(faults[key]))[:3])
            if mark.status == "unattempted":  # it was, but never came to be defined
                mark.status, mark.message, mark.reason = "error", "", None
            mark.message = f"{mark.message}\n\n{said}".strip()
    outcome.concerns = list(dict.fromkeys(outcome.concerns))
    return outcome


def _take(
    step: Instruction, kernel: Kernel, outcome: Outcome, faults: dict[str, list[str]]
) -> None:
    if not step.request:
        if (error := kernel.run(step.code)) and not step.may_raise:
            outcome.errors.append((step.code[:1000], error))
            for key in step.serves:
                said = tr("`{code}` raised `{error}`", code=_opening(step.code), error=error)
                faults[key].append(said)
        return
    if step.judges:  # a slow run-up must not leave the check without time
        outcome.seconds = max(outcome.seconds, kernel.watch.reset())
    reply = kernel.examine(step.request)
    if changed := reply["tampered"][:5]:
        outcome.concerns.append(
            tr_later("Its code replaced {names}. That was undone.").format(names=", ".join(changed))
        )
    if step.judges:
        outcome.marks[step.serves[0]] = Mark(**reply["mark"])
        outcome.seconds = max(outcome.seconds, kernel.watch.reset())


def _note(step: Instruction, reason: str, outcome: Outcome, faults: dict[str, list[str]]) -> None:
    if step.judges:
        outcome.marks[step.serves[0]] = Mark("stopped", told(reason))
        outcome.concerns.append(f"{step.request['name']}: {reason}")
        return
    said = f"`{_opening(step.code)}`: {reason}" if step.code else reason
    outcome.errors.append((step.code[:1000], reason))
    outcome.concerns.append(said)
    for key in step.serves:
        faults[key].append(sentences(told(said), tr("It was left out.")))


def _opening(code: str) -> str:
    return code.strip().partition("\n")[0][:80].replace("`", "'")
