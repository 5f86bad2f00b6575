"""The dashboard in a notebook: a widget, and below it a picture that outlives the kernel.

Ordinary widget messages wait until the running cell ends. So the page sends its requests over the
kernel's control channel, which has a thread of its own, and they are queued for `Steering`.
"""

import math
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any

import traitlets
from IPython.core.getipython import get_ipython

from mslab._base.translation import tr, tr_later
from mslab.debug import History, TrainingRecorder
from mslab_widgets.common import control_channel
from mslab_widgets.common.frontend import Json
from mslab_widgets.common.view import View
from mslab_widgets.dashboard import frame, saved_picture
from mslab_widgets.dashboard.predictions import predictions, samples_at
from mslab_widgets.dashboard.steering import Steering

_MOST_VIEWS = 16
_SHEETS = ["common/charts.css", "dashboard/dashboard.css", "stepping/stepper.css"]
_PICTURE_EVERY = 10  # seconds at least, so that a restart in mid-run leaves a picture too
_LINE = tr_later("This is a saved picture. For a live dashboard, run the cells up to this one.")
_UNDER_WAY = tr_later("Training had just begun. If you only reloaded the page, it goes on.")


def _cell() -> Any:
    return get_ipython().execution_count  # type: ignore[union-attr]


class LiveView(View):
    """What is `shown` is the current run and what is new in it. The `archive` is everything."""

    archive = traitlets.Unicode("null").tag(sync=True)

    def __init__(
        self, dashboard: TrainingRecorder, tab: str, classes: list[str], paused: bool
    ) -> None:
        self.dashboard, self.tab, self.cell = dashboard, tab, _cell()
        self.classes, self._starts_paused = classes, paused
        self.runs, self.history = dashboard.recent_runs, dashboard.history
        self.steering = Steering(dashboard, self._changed, False, classes)
        self.live, self._serial, self._sent = False, 0, dict[str, int]()
        self._ids: dict[History, int] = {}
        setup: Json = {"tab": tab, "words": frame.chart_words(), "bands": frame.BANDS}
        setup["doctor"] = dashboard._with_doctor
        super().__init__(["dashboard/dashboard.js"], _SHEETS, self._hear, setup=setup)
        control_channel.listen(self.model_id, self._hear_while_busy)
        self.make_room(_MOST_VIEWS)
        self._send_archive()
        self.show({"text/plain": tr(_UNDER_WAY)}, {}, line=tr(_LINE))
        self._drawn, self._next_picture = -math.inf, monotonic() + _PICTURE_EVERY

    def is_in_this_cell(self) -> bool:
        return self.cell == _cell() and self.comm is not None

    def begin(self) -> None:
        self.runs, self.history = self.dashboard.recent_runs, self.dashboard.history
        self.steering = Steering(self.dashboard, self._changed, self._starts_paused, self.classes)
        self.live, self._sent = True, {}
        self.between_steps: Callable[[], None] = self.steering.between_steps
        self.listen: Callable[[], None] = self.steering.serve
        self.refresh()

    def refresh(self) -> None:
        steering, history = self.steering, self.history
        self._serial += 1
        controls = {"paused": steering.paused, "waiting": steering.waiting, "delay": steering.delay}
        news = self._run(history, self._sent)
        self._sent = {kind: max(steps, default=-1) for kind, steps in news["kept"].items()}
        for kind in ("evaluations", "samples"):  # those of this step may yet grow
            self._sent[kind] -= self._sent[kind] == history.loss.steps
        order = [self._id(each) for each in self.runs.values()]
        whole = {"serial": self._serial, "order": order, "runs": [news], "controls": controls}
        self.shown = frame.dumps(whole | {"more": frame.more_runs(self.dashboard)})
        if monotonic() > self._next_picture:
            self._keep_picture()

    def settle(self) -> None:
        """Nothing is running, so say everything."""
        self.live, self.history = False, self.dashboard.history
        self.runs = self.dashboard.recent_runs
        self._send_archive()
        # A loop may come here for each batch of an evaluation, and a picture takes a while.
        events = get_ipython().events  # type: ignore[union-attr]
        if monotonic() > self._drawn + 2:
            self._keep_picture()
        elif self._catch_up not in events.callbacks["post_execute"]:
            events.register("post_execute", self._catch_up)
        self.steering.serve()

    def _catch_up(self) -> None:
        get_ipython().events.unregister("post_execute", self._catch_up)  # type: ignore[union-attr]
        self._keep_picture()

    def _keep_picture(self) -> None:
        began = monotonic()
        self.keep(*saved_picture.outputs(self.dashboard, self.tab, self.classes))
        self._drawn = monotonic()
        self._next_picture = began + max(_PICTURE_EVERY, 100 * (self._drawn - began))

    def _hear(self, request: Json, may_work: bool = True) -> None:
        reply = partial(self.respond, request)
        self.steering.heard = monotonic()
        if request.get("do") == "catch_up":
            self._sent = {}
        elif request.get("do") == "beat":
            pass
        elif self.live:
            self.steering.requests.put((request, reply))
        elif not may_work:
            reply({"trouble": tr("Training is over.")})
        elif self.dashboard._running or self.runs != self.dashboard.recent_runs:
            reply({"trouble": tr("This dashboard has gone on to other runs. Use its newest view.")})
        else:
            reply(*self.steering.answer(request))

    def _hear_while_busy(self, request: Json) -> None:
        self._hear(request, may_work=False)

    def _changed(self) -> None:
        self.refresh() if self.live else self.settle()

    def _id(self, history: History) -> int:
        return self._ids.setdefault(history, max(self._ids.values(), default=0) + 1)

    def _run(self, history: History, sent: dict[str, int], points: int = 500) -> Json:
        run = frame.frame(history, points)
        new = {kind: [k for k in at if k > sent.get(kind, -1)] for kind, at in run["kept"].items()}
        scored = history.evaluations
        return run | {
            "id": self._id(history),
            "snapshots": {k: frame.layers(history.snapshots[k]) for k in new["snapshots"]},
            "evaluations": {k: predictions(scored[k], self.classes) for k in new["evaluations"]},
            "samples": {k: samples_at(history, k) for k in new["samples"]},
        }

    def _send_archive(self) -> None:
        self._serial += 1
        runs = [self._run(each, {}, 2000) for each in self.runs.values()]
        self._ids = {each: self._ids[each] for each in self.runs.values()}
        whole = {"serial": self._serial, "order": [run["id"] for run in runs], "runs": runs}
        whole["more"] = frame.more_runs(self.dashboard)
        self.archive = frame.dumps(whole | {"current": self._ids.get(self.history)})
