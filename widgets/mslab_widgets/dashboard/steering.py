"""The dashboard's controls. Requests come from any thread, and are carried out between steps."""

import queue
from collections.abc import Callable, Sequence
from time import monotonic, perf_counter
from typing import Any

from mslab._base.retelling import retold
from mslab._base.translation import tr
from mslab.debug import TrainingRecorder
from mslab_widgets.common.frontend import Json
from mslab_widgets.stepping.requests import Stepping

Reply = Callable[[Json, list[bytes]], None]

PATIENCE = 10.0  # seconds: with no word from a page for so long, training goes on by itself
PING = 1.0


class Steering:
    """`changed` is called when the page needs to hear of something, at least every `PING`."""

    def __init__(
        self,
        dashboard: TrainingRecorder,
        changed: Callable[[], None],
        paused: bool,
        classes: Sequence[str] = (),
    ) -> None:
        self.dashboard, self.changed, self.classes = dashboard, changed, classes
        self.paused, self.delay, self.waiting = paused, 0.0, False
        self.requests: queue.SimpleQueue[tuple[Json, Reply]] = queue.SimpleQueue()
        self.heard = monotonic()
        self._steps_allowed = 0
        self._stepping: Stepping | None = None

    def between_steps(self) -> None:
        if not (self.paused or self.delay) and self.requests.empty():
            return
        self.serve()
        dashboard, history = self.dashboard, self.dashboard.history
        if (self.paused or self.delay) and history.loss.steps != history.total_steps:
            dashboard._look()  # so that all views show this very step
            start = perf_counter()
            try:
                self._wait()
            finally:
                dashboard._clock += perf_counter() - start
                self.waiting, self._stepping = False, None

    def _wait(self) -> None:
        since = told = monotonic()
        self.heard = max(self.heard, since - PATIENCE / 2)  # the step itself may have been long
        while not self.dashboard._stopping:
            now = monotonic()
            if self._steps_allowed:
                self._steps_allowed -= 1
                return
            if not self.paused and now >= since + self.delay:
                return
            if not self.waiting or now > told + PING:
                self.waiting, told = True, now
                self.changed()
            if now > self.heard + PATIENCE:
                self.paused, self.delay = False, 0.0
                self.dashboard.history.mark(tr("resumed: no page"))
            self.serve(0.02)

    def serve(self, patience: float = 0.0) -> None:
        """Carry out the requests that have come."""
        while True:
            try:
                request, reply = self.requests.get(bool(patience), patience or None)
            except queue.Empty:
                return
            reply(*self.answer(request))
            self.heard, patience = monotonic(), 0.0

    def answer(self, request: Json) -> tuple[Json, list[bytes]]:
        try:
            if request["do"] == "stepper":
                return self._step_through(request.get("ask", {}))
            self._carry_out(request["do"], request.get("value"))
        except Exception as error:  # the page is waiting, and training must go on
            return {"trouble": retold(str(error)) or type(error).__name__}, []
        self.changed()
        return {}, []

    def _carry_out(self, action: str, value: Any) -> None:
        dashboard, history = self.dashboard, self.dashboard.history
        if action == "try_fix":
            finding = dashboard.runs[value["run"]].report.findings[value["number"]]  # type: ignore[union-attr]
            finding.try_fix()
        elif action == "examine":
            history.report = dashboard._doctor.examine()
        elif not dashboard._running:
            raise RuntimeError("Training is over.")
        elif action in ("pause", "step"):
            if not self.paused:
                history.mark(tr("paused"))
            self._steps_allowed += self.paused and action == "step"
            self.paused = True
        elif action == "resume":
            self.paused, self._steps_allowed = False, 0
        elif action == "stop":
            dashboard.stop()
        elif action == "rate":
            dashboard.set_rate(value)
        elif action == "delay" and 0 <= value <= 10:
            self.delay = float(value)
            history.mark(tr("slow motion") if value else tr("full speed"))
        else:
            raise ValueError(f"There is no control {action!r} that takes {value!r}.")

    def _step_through(self, request: Json) -> tuple[Json, list[bytes]]:
        dashboard = self.dashboard
        if not (self.paused and self.waiting):
            raise RuntimeError("Pause first: the stepper shows the batch of the paused step.")
        if not dashboard._batch:
            raise RuntimeError("The stepper needs the batch: call dashboard.step(loss, x, y).")
        if self._stepping is None:
            recording = dashboard._probe.record(dashboard._batch)
            try:
                self._stepping = Stepping(recording, self.classes or None)
            except ValueError:  # the output is not a score for each class
                self._stepping = Stepping(recording)
        return self._stepping.answer(request)
