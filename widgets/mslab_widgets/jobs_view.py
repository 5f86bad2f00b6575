"""Training jobs as a widget. A thread keeps it up to date, also while a cell runs."""

import math
import threading
from contextlib import suppress
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from mslab.cloud import jobs, keys
from mslab.cloud.jobs import checks, log, records
from mslab.debug.curve import Curve
from mslab_widgets.drawing import tag
from mslab_widgets.frontend import script, styles

Json = dict[str, Any]

_ROWS, _LOG_CHARACTERS, _POINTS = 200, 20_000, 500
_MOST_VIEWS = 6  # past it the oldest closes, and its still shows instead
_NEEDED = {"code_dir": "code folder", "boot_file": "boot file", "train_url": "train URL"}


class _Watch:
    """The end of one job's log, and the losses in all of it."""

    def __init__(self, job: jobs.Job) -> None:
        self.key, self._path = (job.id, job.submitted), records.folder(job) / records.LOG
        self._read, self._tail = 0, b""
        self._losses, self._curve = log.Losses(), Curve(smoothing=0.9)

    def view(self) -> Json:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._read)
            new = file.read()
            self._read += len(new)
            self._tail = (self._tail + new)[-_LOG_CHARACTERS:]
            self._losses.read(new.decode(errors="replace"))
        text = log.plain(self._tail.decode(errors="replace"))
        if self._read > len(self._tail):
            text = f"(For the start: mslab job logs {self.key[0]})\n" + text.partition("\n")[2]
        return {"log": text, "loss": self._loss()}

    def _loss(self) -> Json:
        for value in self._losses.values[self._curve.steps :]:
            self._curve.append(value)
        points, gap = self._curve.points(_POINTS), self._losses.gap
        if not len(points):
            return {"lines": [], "empty": "No LossMonitor has printed a loss."}
        line: Json = {"step": (points["step"] * gap).tolist()}
        for name in ("low", "high", "smooth"):
            line[name] = [x if math.isfinite(x) else None for x in points[name].tolist()]
        if gap > 1 and len(points) == self._curve.steps:  # a few readings, not each step
            line = {"step": line["step"], "smooth": line["low"], "dotted": True}
        return {"lines": [line], "steps": line["step"][-1]}


def _row(job: jobs.Job) -> Json:
    return {
        "id": job.id,
        "state": job.state,
        "reason": job.reason if job.state == "failed" else "",
        "finished": job.finished,
        "time": records.duration(job),
        "script": records.command(job),
        "train_url": job.train_url,
    }


class JobsView(anywidget.AnyWidget):
    _esm = script("jobs.js")
    _css = styles("charts.css", "dashboard.css", "jobs.css")
    form: Any = traitlets.Dict().tag(sync=True)
    rows: Any = traitlets.List().tag(sync=True)
    detail: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, form: Json) -> None:
        self._chosen: str | None = None  # until one is chosen, the newest shows
        self._watch: _Watch | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()
        super().__init__(form=form)
        self.refresh()
        self.on_msg(lambda _view, request, _buffers: _in_background(self._answer, request))
        _in_background(self._keep_fresh)

    def _keep_fresh(self) -> None:
        while not self._closed.wait(0.7):
            with suppress(OSError):
                self.refresh()

    def refresh(self) -> None:
        with self._lock:
            found = [records.read(each) for each in records.ids()[-_ROWS:][::-1]]
            self.rows = [_row(job) for job in found]
            if not found:
                self.detail = {}
                return
            job = next((job for job in found if job.id == self._chosen), found[0])
            if not self._watch or self._watch.key != (job.id, job.submitted):
                self._watch = _Watch(job)
            self.detail = {"id": job.id} | self._watch.view()

    def _answer(self, request: Json) -> None:
        problem = ""
        try:
            if request["do"] == "submit":
                self._chosen = _submit(request["form"])
            elif request["do"] == "resubmit":
                self._chosen = jobs.resubmit(request["id"])
            elif request["do"] == "cancel":
                jobs.cancel(request["id"])
            else:
                self._chosen = request["id"]
            self.refresh()
        except Exception as error:  # the page waits for an answer, whatever it is
            problem = keys.hide(str(error))
        self.send({"ticket": request["ticket"], "problem": problem})

    def close(self) -> None:
        self._closed.set()
        super().close()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": "Training jobs"}, metadata


def _in_background(function: Any, *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _submit(form: dict[str, str]) -> str:
    settings: Json = {name: text.strip() or None for name, text in form.items()}
    for name, label in _NEEDED.items():
        if not settings[name]:
            raise ValueError(f"Fill in the {label}.")
    settings["hyperparameters"] = checks.pairs(form["hyperparameters"].splitlines())
    return jobs.submit(**settings)


_open: list[JobsView] = []


def show(form: Json) -> None:
    """Display the widget, and below it the still, which the widget hides while it lives."""
    _open.append(view := JobsView(form))
    if len(_open) > _MOST_VIEWS:
        _open.pop(0).close()
    lines = [f"{row['id']:8} {row['state']:10} {row['script']}" for row in view.rows[:10]]
    text = "\n".join(["The jobs when this cell ran:", *(lines or ["none"])])
    display(view)
    display(
        {"text/html": tag("pre", text, class_="mslab-jobs-still"), "text/plain": text}, raw=True
    )
