"""The callback that shows a training run while it happens."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, ClassVar

from mslab._base.translation import tr
from mslab.debug import History, TrainingRecorder, Trial
from mslab.train.callback import RunContext
from mslab_widgets.common.frontend import in_notebook
from mslab_widgets.dashboard import saved_picture
from mslab_widgets.dashboard.frame import loss_text

if in_notebook():  # now, so that the first run does not wait for it
    import mslab_widgets.dashboard.live  # noqa: F401


class Dashboard(TrainingRecorder):
    """Show training while it runs, steer it, and have a doctor say what went wrong.

    Use it as `model.train(epochs, dataset, callbacks=[Dashboard()])`, or `watch` a loop of your
    own. Runs that share a dashboard are drawn over each other. Outside a notebook it is a progress
    bar. The numbers stay in `history` and `runs`.

    Args:
        name: the name of the first run; `named` gives the next one its name.
        view: the tab that opens first and is kept as a picture: "overview", "layers", "gradients",
            "weights", "activations", "metrics", "predictions", "samples" or "doctor".
        classes: a name for each class, or for each token of a sequence.
        paused: wait after the first step.
        every: look at the layers every so many steps, not as often as is cheap.
        doctor: False leaves the doctor out.
    """

    _latest: ClassVar[Dashboard | None] = None

    def __init__(
        self,
        name: str | None = None,
        *,
        view: str = "overview",
        classes: Sequence[Any] | None = None,
        paused: bool = False,
        every: int | None = None,
        doctor: bool = True,
    ) -> None:
        super().__init__(name, every=every, doctor=doctor)
        if isinstance(classes, str):
            raise TypeError("classes is a list of names, such as ['cat', 'dog'], not one string.")
        self._tab, self._starts_paused = saved_picture.check_view(view), paused
        self._classes = [] if classes is None else [str(each) for each in classes]
        self._view: Any = None

    @staticmethod
    def latest() -> Dashboard:
        """The dashboard that was used last, for when it has no name or its output is gone."""
        if Dashboard._latest is None:
            raise RuntimeError("No dashboard has followed a run since Python started.")
        return Dashboard._latest

    def show(self, view: str | None = None) -> None:
        """Display the runs so far once more, here, at the tab `view`."""
        view = saved_picture.check_view(view or self._tab)
        if not self.runs or self._running:
            raise RuntimeError("There is no finished run to show. Train with this dashboard first.")
        if in_notebook():
            self._open(view, anew=True).settle()
        else:
            print(saved_picture.summary(self))

    def save(self, path: str | os.PathLike[str], view: str | None = None) -> None:
        """Write the charts of one tab to an .svg, .png or .pdf file."""
        if not self.runs:
            raise RuntimeError("There is no run to draw. Train with this dashboard first.")
        view = saved_picture.check_view(view or self._tab)
        saved_picture.drawing(self, view, self._classes).save(path)

    def try_fix(self) -> Trial:
        """Train copies with and without the fix of the doctor's first finding."""
        if self.history.report is None or not self.history.report.findings:
            raise ValueError("The doctor has found no problem, so there is no fix to try.")
        trial = self.history.report.findings[0].try_fix()
        if in_notebook() and not self._running:
            self._open("doctor").settle()
        return trial

    def _ipython_display_(self) -> None:
        if not self.runs or self._running:
            return print(tr("A dashboard with no run to show."))
        self.show()

    def _open(self, tab: str, anew: bool = False) -> Any:
        """Runs in one cell share a view."""
        from mslab_widgets.dashboard.live import LiveView

        if anew or not (isinstance(self._view, LiveView) and self._view.is_in_this_cell()):
            self._view = LiveView(self, tab, self._classes, self._starts_paused)
        return self._view

    def show_begin(self) -> None:
        Dashboard._latest, self._view = self, self._view if in_notebook() else None
        self._view = self._open(self._tab) if in_notebook() else _TerminalView(self.history)
        self._view.begin()

    def show_progress(self) -> None:
        self._view.refresh()

    def between_steps(self) -> None:
        self._view.between_steps()

    def on_eval_step_end(self, run_context: RunContext) -> None:
        super().on_eval_step_end(run_context)
        if self._running:
            self._view.listen()

    def show_end(self) -> None:
        if self._view is not None:
            self._view.settle()

    def show_evaluation(self) -> None:
        if in_notebook():
            history = self.history
            tab = (
                "predictions" if history.evaluation else "samples" if history.samples else "metrics"
            )
            self._open(tab).settle()


class _TerminalView:
    def __init__(self, history: History) -> None:
        from tqdm import tqdm

        self.history = history
        total = history.total_steps or None
        self.bar = tqdm(total=total, unit=tr("step"), dynamic_ncols=True, miniters=1)

    def between_steps(self) -> None:
        """A terminal has no controls."""

    begin = listen = between_steps

    def refresh(self) -> None:
        history, bar = self.history, self.bar
        if history.epoch:
            bar.set_description(
                tr("epoch {epoch}/{total}", epoch=history.epoch, total=history.total_epochs),
                refresh=False,
            )
        if history.loss.steps:
            metrics = [f"{k} {[*v.values()][-1]:.3g}" for k, v in history.metrics.items()]
            bar.set_postfix_str(", ".join([loss_text(history), *metrics]), refresh=False)
        bar.update(history.loss.steps - bar.n)

    def settle(self) -> None:
        self.refresh()
        self.bar.close()
        report = self.history.report
        if report and (report.findings or self.history.state != "failed"):
            print(report, flush=True)
