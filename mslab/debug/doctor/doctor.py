"""Doctor: the callback and context manager that learners use."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Self

from mslab._base.translation import tr
from mslab.debug.doctor.examination import examine
from mslab.debug.doctor.findings import Finding, Report, Trial
from mslab.debug.doctor.listener import watching
from mslab.debug.doctor.watcher import Watcher
from mslab.train.callback import Callback

__all__ = ["Doctor"]


class Doctor(Callback):
    """Watches training, and afterwards says what went wrong, where, and how to mend it.

    Pass it as a callback, `model.train(1, data, callbacks=[Doctor()])`, or put any code under
    `with Doctor():`. It never changes the result.

    Args:
        verbose: at the end, try each fix that can be tried and print the report. With False
            nothing is examined until you ask for `report`.
    """

    def __init__(self, verbose: bool = True) -> None:
        if not isinstance(verbose, bool):
            raise TypeError(
                f"Doctor takes verbose=True or False, but got {type(verbose).__name__}. It finds "
                "the network by itself: pass it in callbacks=[...], or write `with Doctor():`."
            )
        self.verbose = verbose
        self._watcher, self._stack, self._depth = Watcher(), ExitStack(), 0
        self._report: Report | None = None

    def __enter__(self) -> Self:
        self._depth += 1
        if self._depth == 1:
            self._watcher.begin()
            self._stack.enter_context(watching(self._watcher))
        return self

    def __exit__(self, *error: Any) -> None:
        self._depth -= 1
        if self._depth:
            return
        self._stack.close()
        self._watcher.end()
        self._report = None
        # After an error, only a finding is worth a word. After Ctrl-C, the learner wants out.
        if self.verbose and error[0] is not KeyboardInterrupt:
            report = self.report
            for finding in report.findings:
                self._try_quietly(finding, report)
            if report.findings or error[0] in (None, SystemExit):
                print(report, flush=True)

    def examine(self, experiments: bool = True) -> Report:
        """Examine all that was seen so far. This may be called between two steps.

        To tell causes apart, a poor run is tried again on copies, which takes a second or so.
        `experiments=False` leaves that out, and with it the findings that need such proof.
        """
        return examine(self._watcher, experiments)

    @property
    def report(self) -> Report:
        """The result of `examine`, which is kept once training is over."""
        if self._depth or self._report is None:
            self._report = self.examine()
        return self._report

    @property
    def findings(self) -> list[Finding]:
        """The report's findings, root causes first."""
        return self.report.findings

    def try_fix(self, finding: Finding | None = None) -> Trial:
        """Train copies with and without the fix of a finding, by default the first one."""
        if finding is None and not self.findings:
            raise ValueError("The doctor found no problems, so there is no fix to try.")
        return (finding or self.findings[0]).try_fix()

    @staticmethod
    def _try_quietly(finding: Finding, report: Report) -> None:
        try:
            if finding.can_try:
                finding.try_fix()
        except Exception as error:
            report.notes.append(
                tr(
                    "A fix could not be tried ({name}: {error}).",
                    name=type(error).__name__,
                    error=error,
                )
            )
