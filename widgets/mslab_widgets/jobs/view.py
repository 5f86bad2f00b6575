"""Training jobs as a widget. A thread keeps it up to date, also while a cell runs."""

import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import traitlets

from mslab._base.retelling import retold
from mslab._base.translation import tr, tr_later
from mslab.cloud import jobs, keys
from mslab.cloud.jobs import checks, log, records
from mslab.cloud.jobs.losses import Losses
from mslab.debug.runs import Scalars
from mslab_widgets.common import control_channel
from mslab_widgets.common.frontend import Json
from mslab_widgets.common.typeset import saved_picture
from mslab_widgets.common.view import View
from mslab_widgets.dashboard.frame import soars
from mslab_widgets.drawing import listing, tag
from mslab_widgets.insight import curves
from mslab_widgets.insight.saved_picture import curves as draw_curves
from mslab_widgets.insight.site import to_json

_ROWS, _KEPT_ROWS, _LOG_CHARACTERS, _POINTS, _MOST_LINES = 200, 10, 20_000, 500, 8
_MOST_VIEWS = 6
_SHEETS = ["common/charts.css", "jobs/jobs.css"]
_NEEDED = {
    "code_dir": tr_later("Fill in the code folder."),
    "boot_file": tr_later("Fill in the boot file."),
    "train_url": tr_later("Fill in the train URL."),
}
_ESTIMATED = tr_later("estimated steps: the log gives no epoch's length")


class _LogTail:
    """The end of one job's log, and the losses in all of it."""

    def __init__(self, job: jobs.Job) -> None:
        self.key, self._path = (job.id, job.submitted), records.folder(job) / records.LOG
        self.size, self._tail, self._losses = 0, b"", Losses()
        self.chart = self._chart()

    def view(self) -> Json:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self.size)
            if new := file.read():
                self.size += len(new)
                self._tail = (self._tail + new)[-_LOG_CHARACTERS:]
                self._losses.read(new.decode(errors="replace"))
                self.chart = self._chart()
        text = log.plain(self._tail.decode(errors="replace"))
        if self.size > len(self._tail):
            hint = tr("(For the start: mslab job logs {job})", job=self.key[0])
            text = hint + "\n" + text.partition("\n")[2]
        return {"log": text, "loss": json.loads(to_json(self.chart))}

    def _chart(self) -> Json:
        found = {n: self._losses.curve(n) for n in self._losses.networks[-_MOST_LINES:]}
        if not found:
            return {"lines": [], "empty": tr("No LossMonitor has printed a loss.")}
        steps, losses, certain = zip(*found.values(), strict=True)
        smoothed = all(len(each) >= curves.FEW and (np.diff(each) == 1).all() for each in steps)
        lines = []
        for run, (number, (step, loss, _)) in enumerate(found.items()):
            name = tr("network {number}", number=number) * (len(found) > 1)
            line = curves.line(Scalars(step, loss, step), 0.9 * smoothed, 0, step[-1], _POINTS)
            lines.append(line | {"run": run, "name": name, "tag": name})
        return {
            "lines": lines,
            "steps": max(each[-1] for each in steps),
            "smoothed": smoothed,
            "log": any(soars(each, each) for each in losses),
            "warning": "" if all(certain) else tr(_ESTIMATED),
        }


def _rows(found: list[jobs.Job]) -> list[Json]:
    """`varied` has the arguments that tell a job from the others of its sweep, or its script."""
    groups: dict[Any, list[set]] = defaultdict(list)
    for job in found:
        for key in (job._runner, job.boot_file):
            groups[key].append(set(job.hyperparameters.items()))
    shared = {key: set.intersection(*group) for key, group in groups.items()}
    peers = (job._runner if len(groups[job._runner]) > 1 else job.boot_file for job in found)
    return [_row(job, shared[key]) for job, key in zip(found, peers, strict=True)]


def _row(job: jobs.Job, shared: set[tuple[str, str]]) -> Json:
    pairs = job.hyperparameters.items()
    return {
        "id": job.id,
        "state": job.state,
        "reason": retold(job.reason) if job.state == "failed" else "",
        "finished": job.finished,
        "time": records.duration(job),
        "script": job.boot_file,
        "varied": [records.argument(*pair) for pair in pairs if pair not in shared],
        "shared": [records.argument(*pair) for pair in pairs if pair in shared],
        "train_url": job.train_url,
    }


def _saved_picture(rows: list[Json], tail: _LogTail | None) -> Json:
    """Jobs outlive the kernel, so this claims of none that it is still running."""
    moment = time.strftime("%Y-%m-%d %H:%M")
    table = [[tr("Job"), tr("State"), tr("Script")]]
    for row in rows[:_KEPT_ROWS]:
        command = " ".join([row["script"], *row["varied"], *row["shared"]])[:300]
        state = tr(row["state"]) if row["finished"] else tr("not finished by then")
        table.append([row["id"], state, command])
    title = (
        tr("The newest jobs at {moment}:", moment=moment)
        if rows
        else tr("There were no jobs at {moment}.", moment=moment)
    )
    parts = [tag("p", title), listing(table if rows else [])]
    if tail and tail.chart["lines"]:
        lines = [e | {"name": f"{tail.key[0]} {e['name']}"} for e in tail.chart["lines"]]
        name = tr("Loss, at estimated steps") if tail.chart["warning"] else tr("Loss")
        chart = tail.chart | {"tag": name, "start": 0, "lines": lines, "warning": ""}
        parts.append(draw_curves(chart))
    words = "\n".join([title, *map("  ".join, table[1:])])
    return saved_picture(parts, words)


class JobsView(View):
    rows: Any = traitlets.List().tag(sync=True)
    older = traitlets.Int().tag(sync=True)
    detail: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, form: Json) -> None:
        self._chosen: str | None = None  # until one is chosen, the newest shows
        self._log: _LogTail | None = None
        self._over: set[str] = set()  # the finished jobs, which need not be read again once old
        self._kept: Any = None  # what the saved picture was drawn from
        self._lock, self._closed = threading.Lock(), threading.Event()
        super().__init__(["jobs/jobs.js"], _SHEETS, self._begin_answer, setup=form)
        self.refresh()
        control_channel.listen(self.model_id, self.receive)

    def start(self) -> None:
        self.make_room(_MOST_VIEWS)
        self._kept = self._facts()
        self.show(
            _saved_picture(self.rows, self._log),
            line=tr(
                "Jobs go on without the notebook. Run this cell again to see how they are now."
            ),
        )
        threading.Thread(target=self._keep_fresh, daemon=True).start()

    def _keep_fresh(self) -> None:
        while not self._closed.wait(0.7):
            with suppress(OSError), self._lock:
                self.refresh()
                if self._kept != self._facts():
                    self._kept = self._facts()
                    self.keep(_saved_picture(self.rows, self._log))

    def _facts(self) -> Any:
        """They change when a job ends, or the log has doubled: a picture takes a while."""
        states = [(row["id"], row["finished"]) for row in self.rows[:_KEPT_ROWS]]
        tail, ended = self._log, self.detail.get("id") in self._over
        return states, tail and (tail.key, tail.size if ended else tail.size.bit_length())

    def refresh(self) -> None:
        """Show the newest jobs, and all that have not finished."""
        every = records.ids()[::-1]
        newest = set(every[:_ROWS])
        found = [records.read(each) for each in every if each in newest or each not in self._over]
        self._over |= {job.id for job in found if job.finished}
        self._over -= {job.id for job in found if not job.finished}  # a number given out again
        found = [job for job in found if job.id in newest or not job.finished]
        self.rows, self.older = _rows(found), len(every) - len(found)
        if not found:
            self._log, self.detail = None, {}
            return
        job = next((job for job in found if job.id == self._chosen), found[0])
        if not self._log or self._log.key != (job.id, job.submitted):
            self._log = _LogTail(job)
        self.detail = {"id": job.id} | self._log.view()

    def _begin_answer(self, request: Json) -> None:
        threading.Thread(target=self._carry_out, args=[request], daemon=True).start()

    def _carry_out(self, request: Json) -> None:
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
            with self._lock:
                self.refresh()
        except Exception as error:  # the page waits for an answer, whatever it is
            problem = retold(keys.hide(str(error)))
        self.respond(request, {"problem": problem})

    def close(self) -> None:
        self._closed.set()
        super().close()


def _submit(form: dict[str, str]) -> str:
    settings: Json = {name: text.strip() or None for name, text in form.items()}
    for name, request in _NEEDED.items():
        if not settings[name]:
            raise ValueError(tr(request))
    settings["hyperparameters"] = checks.pairs(form["hyperparameters"].splitlines())
    return jobs.submit(**settings)
