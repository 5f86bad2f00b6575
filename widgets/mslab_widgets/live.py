"""The dashboard in a notebook: a widget, and below it a picture that outlives the kernel.

Ordinary widget messages wait until the running cell ends. So the page sends its requests over the
kernel's control channel, which has a thread of its own, and they are queued for `Steering`.
"""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING, Any

import anywidget
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display

from mslab.debug import History
from mslab_widgets import still
from mslab_widgets.frame import BANDS, WORDS, Frame, dumps, frame, layers, predictions
from mslab_widgets.frontend import script, styles
from mslab_widgets.steering import Json, Steering

if TYPE_CHECKING:
    from mslab_widgets.dashboard import Dashboard

MESSAGE = "mslab_dashboard_request"
_MOST_VIEWS = 16  # past it the oldest closes, and its picture shows instead
_views: dict[str, LiveView] = {}


class _Widget(anywidget.AnyWidget):
    _esm = script("dashboard.js")
    _css = styles("charts.css", "dashboard.css", "stepper.css")
    setup: Any = traitlets.Dict().tag(sync=True)
    # A frame is the current run and what is new in it. The archive is everything.
    frame = traitlets.Unicode("null").tag(sync=True)
    archive = traitlets.Unicode("null").tag(sync=True)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": "The dashboard"}, metadata


def _on_control(_stream: Any, _ident: Any, message: Json) -> None:
    if view := _views.get(message["content"].get("view")):
        view.receive(message["content"], may_work=False)


def _listen_on_control_channel(kernel: Any) -> None:
    handlers = getattr(kernel, "control_handlers", {})
    if MESSAGE not in handlers and (publish := getattr(kernel, "_publish_status", None)):
        # The kernel says "idle" after each message, which the page would show during the cell.
        def publish_status(status: str, channel: str, *rest: Any, **more: Any) -> None:
            if channel != "control" or kernel.get_parent(channel).get("msg_type") != MESSAGE:
                publish(status, channel, *rest, **more)

        kernel._publish_status = publish_status
    handlers[MESSAGE] = _on_control


def _cell() -> Any:
    return get_ipython().execution_count  # type: ignore[union-attr]


class LiveView:
    def __init__(self, dashboard: Dashboard, tab: str) -> None:
        self.dashboard, self.tab, self.cell = dashboard, tab, _cell()
        self.runs, self.history = dict(dashboard.runs), dashboard.history
        self.steering = Steering(dashboard, self._changed, False)
        self.live, self._serial, self._sent = False, 0, dict[str, int]()
        self._ids: dict[History, int] = {}
        _listen_on_control_channel(get_ipython().kernel)  # type: ignore[union-attr]
        self.key = f"{id(self):x}-{monotonic()}"
        setup = {"view": self.key, "tab": tab, "words": WORDS, "bands": BANDS, "message": MESSAGE}
        self.widget = _Widget(setup=setup | {"doctor": dashboard._with_doctor})
        self.widget.on_msg(lambda _widget, request, _buffers: self.receive(request))
        _views[self.key] = self
        if len(_views) > _MOST_VIEWS:
            _views.pop(next(iter(_views))).widget.close()
        self._send_archive()
        display(self.widget)
        self.picture = display(still.PLACEHOLDER, raw=True, display_id=True)

    def is_in_this_cell(self) -> bool:
        return self.cell == _cell() and self.key in _views

    def begin(self) -> None:
        self.runs, self.history = dict(self.dashboard.runs), self.dashboard.history
        self.steering = Steering(self.dashboard, self._changed, self.dashboard._starts_paused)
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
        self._sent["evaluations"] -= history.loss.steps in history.evaluations  # it may yet grow
        order = [self._id(each) for each in self.runs.values()]
        whole = {"serial": self._serial, "order": order, "runs": [news], "controls": controls}
        self.widget.frame = dumps(whole)

    def settle(self) -> None:
        """Nothing is running, so say everything."""
        self.live, self.history = False, self.dashboard.history
        self.runs = dict(self.dashboard.runs)
        self._send_archive()
        self.picture.update(still.bundle(self.dashboard, self.tab), raw=True)
        self.steering.serve()

    def receive(self, request: Json, may_work: bool = True) -> None:
        def reply(answer: Json, buffers: list[bytes]) -> None:
            self.widget.send(answer | {"ticket": request.get("ticket")}, buffers)

        self.steering.heard = monotonic()
        if request.get("do") == "catch_up":
            self._sent = {}
        elif request.get("do") == "beat":
            pass
        elif self.live:
            self.steering.requests.put((request, reply))
        elif not may_work:
            reply({"trouble": "Training is over."}, [])
        elif self.dashboard._running or self.runs != self.dashboard.runs:
            reply({"trouble": "This dashboard has gone on to other runs. Use its newest view."}, [])
        else:
            reply(*self.steering.answer(request))

    def _changed(self) -> None:
        self.refresh() if self.live else self.settle()

    def _id(self, history: History) -> int:
        return self._ids.setdefault(history, max(self._ids.values(), default=0) + 1)

    def _run(self, history: History, sent: dict[str, int], points: int = 500) -> Frame:
        snapshots = [(k, v) for k, v in history.snapshots.items() if k > sent.get("snapshots", -1)]
        scored = [(k, v) for k, v in history.evaluations.items() if k > sent.get("evaluations", -1)]
        return frame(history, points) | {
            "id": self._id(history),
            "snapshots": {step: layers(each) for step, each in snapshots},
            "evaluations": {k: predictions(v, self.dashboard._classes) for k, v in scored},
        }

    def _send_archive(self) -> None:
        self._serial += 1
        runs = [self._run(each, {}, 2000) for each in self.runs.values()]
        self._ids = {each: self._ids[each] for each in self.runs.values()}
        whole = {"serial": self._serial, "order": [run["id"] for run in runs], "runs": runs}
        self.widget.archive = dumps(whole | {"current": self._ids.get(self.history)})
