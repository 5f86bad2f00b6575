"""What the doctor has to say, as plain data."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mslab._base.source import Line

__all__ = ["Finding", "Report", "Trial"]

CHAPTERS = {
    1: "Tensors",
    2: "Initializers",
    4: "Cells",
    5: "Losses, optimizers and wrappers",
    6: "The data pipeline",
    7: "Model and callbacks",
    8: "Saving and inference",
    10: "Looking at gradients",
    11: "Finding a broken operator",
}
# Each kind of finding, with the chapter of the course that explains it. A kind ranks above those
# that it can cause.
LESSONS = {
    "checkpoint_not_loaded": 8,
    "parameters_made_anew": 4,
    "parameters_not_optimized": 4,
    "constant_inputs": 6,
    "outputs_summed": 5,
    "loss_has_wrong_sign": 5,
    "loss_broadcasts": 1,
    "softmax_twice": 5,
    "sorted_batches": 6,
    "symmetric_start": 2,
    "unscaled_inputs": 6,
    "exploding_gradients": 10,
    "vanishing_gradients": 10,
    "too_much_dropout": 7,
    "loss_not_averaged": 5,
    "rate_too_high": 5,
    "rate_too_low": 5,
    "optimizer_made_anew": 5,
    "nan": 10,
    "saturated_units": 2,
    "dead_units": 2,
    "constant_output": 11,
    "no_gradient": 10,
    "training_mode_on": 7,
    "training_mode_off": 7,
    "overfitting": 7,
}


@dataclass(frozen=True, eq=False)
class Trial:
    """Two copies of the network, trained from the learner's start: as written, and with a fix.

    `before` and `after` hold the loss of each step, and end early at a NaN. The other figures are
    measured afterwards, on the same training batches and with the same loss for both copies.
    """

    change: str
    before: np.ndarray
    after: np.ndarray
    loss_before: float
    loss_after: float
    accuracy_before: float | None
    accuracy_after: float | None
    decisive: bool = True  # False if the fault is certain, however the copies do

    @property
    def steps(self) -> int:
        return max(len(self.before), len(self.after))

    @property
    def helped(self) -> bool:
        if not math.isfinite(self.loss_before):
            return math.isfinite(self.loss_after)
        return self.loss_after < self.loss_before - 0.1 * abs(self.loss_before)

    @property
    def verdict(self) -> str:
        figures = f"loss {self.loss_before:.3g} without the fix, {self.loss_after:.3g} with it"
        if self.accuracy_before is not None and self.accuracy_after is not None:
            figures += (
                f"; accuracy {self.accuracy_before:.3f} without, {self.accuracy_after:.3f} with"
            )
        if self.helped:
            ending = "The fix helped."
        elif self.decisive:
            ending = "The fix did not help, so it is withdrawn."
        else:
            ending = "That is no clear gain, but the finding stands. With more weights moving, "
            ending += "the learning rate may have to be lower."
        return f"{self.change}, for {self.steps} steps on a copy: {figures}. {ending}"

    def to_dict(self) -> dict[str, Any]:
        return _plain(vars(self) | {"helped": self.helped, "verdict": self.verdict})


@dataclass(eq=False)
class Finding:
    """One thing that is wrong.

    Attributes:
        kind: a fixed name, such as "rate_too_high".
        evidence: what was measured, in a sentence or two. `numbers` holds the same by name.
        line: the learner's line to change, if there is one. `related` lines lead to it.
        symptoms: findings that follow from this one.
        trial: the result of `try_fix`, once that has run.
    """

    kind: str
    title: str
    evidence: str
    fix: str
    line: Line | None = None
    related: tuple[Line, ...] = ()
    numbers: dict[str, float] = field(default_factory=dict)
    symptoms: list[Finding] = field(default_factory=list)
    trial: Trial | None = None
    _attempt: Callable[[], Trial] | None = field(default=None, repr=False)

    @property
    def lesson(self) -> str:
        """The chapter of the course that explains it."""
        number = LESSONS[self.kind]
        return f"Chapter {number}, {CHAPTERS[number]}"

    @property
    def can_try(self) -> bool:
        """Whether the doctor can apply the fix to a copy by itself."""
        return self.trial is not None or self._attempt is not None

    @property
    def withdrawn(self) -> bool:
        """Whether the fix was tried and did not help, and the finding rested on that."""
        return self.trial is not None and self.trial.decisive and not self.trial.helped

    def try_fix(self) -> Trial:
        """Train one copy with the fix and one without. The learner's own model is not touched."""
        if self.trial is None:
            if self._attempt is None:
                raise ValueError(f"The doctor cannot apply this fix by itself: {self.fix}")
            self.trial = self._attempt()
        return self.trial

    def to_dict(self) -> dict[str, Any]:
        """The same for `json.dumps`. NaN and the infinities become "nan", "inf" and "-inf"."""
        public = {key: value for key, value in vars(self).items() if key[0] != "_"}
        derived = {"lesson": self.lesson, "can_try": self.can_try, "withdrawn": self.withdrawn}
        return _plain(public | derived)

    def __str__(self) -> str:
        rows = [self.title]
        if self.line:
            rows.append(f"   {self.line}:  {self.line.text}".rstrip())
        rows += [f"     see also {line}:  {line.text}".rstrip() for line in self.related]
        parts = [("Evidence", self.evidence)]
        parts += [("Symptom", f"{each.title}. {each.evidence}") for each in self.symptoms]
        parts.append(("Fix (withdrawn)" if self.withdrawn else "Fix", self.fix))
        parts += [("Tried", self.trial.verdict)] if self.trial else []
        parts.append(("Lesson", self.lesson))
        return "\n".join(rows + [_paragraph(f"{name}: {text}") for name, text in parts])


@dataclass
class Report:
    """The findings, root causes first. `notes` say what was ruled out or could not be examined."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return _plain(vars(self))

    def let_go(self) -> None:
        """Free the weights and batches that further trials would need."""
        for finding in self.findings:
            for each in (finding, *finding.symptoms):
                each._attempt = None

    def __str__(self) -> str:
        count = len(self.findings)
        rows = [f"Doctor: {count or 'no'} problem{'s' * (count != 1)} found"]
        rows += [f"\n{number}. {each}" for number, each in enumerate(self.findings, 1)]
        rows += [""] if self.findings and self.notes else []
        return "\n".join(rows + [_paragraph(f"Note: {note}") for note in self.notes])


def _paragraph(text: str) -> str:
    return textwrap.fill(
        text, 100, initial_indent="   ", subsequent_indent="     ", break_on_hyphens=False
    )


def _plain(value: Any) -> Any:
    if isinstance(value, Finding | Trial):
        return value.to_dict()
    if isinstance(value, Line):
        return {"file": value.file, "number": value.number, "text": value.text}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
