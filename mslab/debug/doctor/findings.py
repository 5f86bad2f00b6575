"""What the doctor has to say, as plain data."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

import numpy as np

from mslab._base import columns
from mslab._base.source import Line
from mslab._base.translation import sentences, tr, tr_later

__all__ = ["Finding", "Report", "Trial"]

# Each kind of finding, with its topic. A kind ranks above those that it can cause.
TOPICS = {
    "checkpoint_not_loaded": "checkpoints",
    "parameters_made_anew": "cells",
    "parameters_not_optimized": "cells",
    "constant_inputs": "data",
    "outputs_summed": "losses_and_optimizers",
    "loss_has_wrong_sign": "losses_and_optimizers",
    "loss_broadcasts": "tensors",
    "softmax_twice": "losses_and_optimizers",
    "softmax_axis": "tensors",
    "mask_inverted": "attention",
    "samples_mixed": "tensors",
    "sees_the_future": "attention",
    "targets_not_shifted": "language_models",
    "output_range": "losses_and_optimizers",
    "term_drowned": "generative_models",
    "listens_to_padding": "sequences",
    "labels_misaligned": "data",
    "sorted_batches": "data",
    "symmetric_start": "initializers",
    "unscaled_inputs": "data",
    "unscaled_targets": "regression",
    "exploding_gradients": "gradients",
    "vanishing_gradients": "gradients",
    "too_much_dropout": "generalisation",
    "loss_not_averaged": "losses_and_optimizers",
    "rate_decayed": "generalisation",
    "player_wins": "generative_models",
    "rate_too_high": "losses_and_optimizers",
    "rate_too_low": "losses_and_optimizers",
    "optimizer_made_anew": "losses_and_optimizers",
    "nan": "gradients",
    "saturated_units": "initializers",
    "dead_units": "initializers",
    "constant_output": "operators",
    "no_gradient": "gradients",
    "training_mode_on": "training_and_scoring",
    "training_mode_off": "training_and_scoring",
    "modes_disagree": "training_and_scoring",
    "prepared_differently": "data",
    "scored_on_training_rows": "data",
    "padding_in_loss": "sequences",
    "overfitting": "generalisation",
}

VERDICTS = {
    "well": tr_later("Doctor: no problems found"),
    "early": tr_later("Doctor: the network has not learnt yet"),
    "open": tr_later("Doctor: the network did not learn well, and the cause is still open"),
    "unseen": tr_later("Doctor: no training was seen"),
}


@dataclass(frozen=True, eq=False)
class Trial:
    """Two copies of the network, trained from the learner's start: as written, and with a fix.

    `before` and `after` hold the loss of each step, and end early at a NaN. The other figures are
    measured afterwards with the same loss for both copies, on samples that neither trained on.
    """

    change: str
    before: np.ndarray
    after: np.ndarray
    loss_before: float
    loss_after: float
    accuracy_before: float | None
    accuracy_after: float | None
    decisive: bool = True  # False if the fault is certain, however the copies do
    unseen: bool = True  # False if there were too few distinct samples to keep some aside
    chance: float = math.inf  # the loss of ignoring the input

    @property
    def steps(self) -> int:
        return max(len(self.before), len(self.after))

    @property
    def helped(self) -> bool:
        """More right answers count most. A lower loss counts if the copy has learnt something."""
        gain = (self.accuracy_after or 0) - (self.accuracy_before or 0)
        before, after = self.loss_before, self.loss_after
        if not math.isfinite(after) or gain < -0.03:
            return False
        lower = not math.isfinite(before) or after < before - 0.1 * abs(before)
        return gain > 0.15 or (lower and after < self.chance)

    @property
    def verdict(self) -> str:
        figures = (
            tr(
                "{0.change}, for {0.steps} steps on a copy: loss {0.loss_before:.3g} without "
                "the fix, {0.loss_after:.3g} with it."
            )
            if self.accuracy_before is None or self.accuracy_after is None
            else tr(
                "{0.change}, for {0.steps} steps on a copy: loss {0.loss_before:.3g} without "
                "the fix, {0.loss_after:.3g} with it; accuracy {0.accuracy_before:.3f} without, "
                "{0.accuracy_after:.3f} with."
            )
        ).format(self)
        if not self.unseen:
            figures = sentences(
                figures,
                tr("These figures are of its training data: there was too little to spare."),
            )
        if self.helped:
            return tr("{figures} The fix helped.", figures=figures)
        if self.decisive:
            return tr("{figures} The fix did not help, so it is withdrawn.", figures=figures)
        return tr(
            "{figures} That is no clear gain, but the finding does not rest on one.",
            figures=figures,
        )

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
    def topic(self) -> str:
        """A fixed name for what one has to understand here, such as "initializers"."""
        return TOPICS[self.kind]

    @property
    def lesson(self) -> str:
        """Where an installed course explains the topic, or "" without one."""
        return next((lesson_on(self.topic) for lesson_on in _courses()), "")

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
        derived = {key: getattr(self, key) for key in ("topic", "lesson", "can_try", "withdrawn")}
        return _plain(public | derived)

    def __str__(self) -> str:
        rows = [self.title]
        if self.line:
            rows.append(f"   {self.line}:  {self.line.text}".rstrip())
        rows += [
            tr("     see also {line}:  {line2}", line=line, line2=line.text).rstrip()
            for line in self.related
        ]
        parts = [tr("Evidence: {text}", text=self.evidence)]
        for each in self.symptoms:
            parts.append(tr("Symptom: {title}. {text}", title=each.title, text=each.evidence))
        fix = tr("Fix (withdrawn): {text}") if self.withdrawn else tr("Fix: {text}")
        parts.append(fix.format(text=self.fix))
        parts += [tr("Tried: {text}", text=self.trial.verdict)] if self.trial else []
        parts += [tr("Lesson: {text}", text=self.lesson)] if self.lesson else []
        return "\n".join([*rows, *map(_paragraph, parts)])


@dataclass
class Report:
    """The findings, root causes first. `notes` say what was ruled out or could not be examined."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    state: str = "well"  # or "early", "open" or "unseen": what to say if there is no finding

    @property
    def verdict(self) -> str:
        """The report in one line."""
        count = sum(not each.withdrawn for each in self.findings)
        few = {0: tr(VERDICTS[self.state]), 1: tr("Doctor: 1 problem found")}
        return few.get(count, tr("Doctor: {count} problems found", count=count))

    def to_dict(self) -> dict[str, Any]:
        return _plain(vars(self) | {"verdict": self.verdict})

    def let_go(self) -> None:
        """Free the weights and batches that further trials would need."""
        for finding in self.findings:
            for each in (finding, *finding.symptoms):
                each._attempt = None

    def __str__(self) -> str:
        rows = [self.verdict]
        rows += [f"\n{number}. {each}" for number, each in enumerate(self.findings, 1)]
        rows += [""] if self.findings and self.notes else []
        return "\n".join(rows + [_paragraph(tr("Note: {text}", text=x)) for x in self.notes])


@functools.cache
def _courses() -> list[Callable[[str], str]]:
    """The framework knows no course. One announces itself with an entry point."""
    return [course.load() for course in entry_points(group="mslab.lessons")]


def _paragraph(text: str) -> str:
    return "\n".join(columns.wrapped(text, 100, "   ", "     "))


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
