"""Answers to the viewer's requests, the same for the stand-alone page and the notebook.

A request holds all that the page has chosen: the `view`, the `chosen` runs to overlay, the one
`run` that other views show, and the view's own `wish`. So nothing is remembered about any page.
"""

import hashlib
import itertools
import json
import math
import os
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base.retelling import retold
from mslab.debug.runs import Run, Runs
from mslab_widgets.common.frontend import Json
from mslab_widgets.insight import curves, panels

VIEWS = ("runs", "scalars", "histograms", "images", "graph", "profile")
STYLES = ("common/charts.css", "insight/insight.css", "insight/graph.css")
CHOSEN_AT_FIRST = 4
_PATIENCE = 0.3  # seconds of reading before a reply goes out with what there is


class Site:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.runs = Runs(folder, read=False)
        self._rows: dict[str, Json] = {}
        self._version = ""

    def read_all(self) -> None:
        self._note(self.runs.update())

    def answer(self, request: Json) -> Json:
        return guarded(lambda: self._answer(request))

    def _answer(self, request: Json) -> Json:
        view, wish = request.get("view", "runs"), request.get("wish", {})
        if view not in VIEWS:
            raise ValueError(f"There is no view {view!r}.")
        self._note(self.runs.update(seconds=_PATIENCE))
        names = sorted(self.runs, key=lambda name: -self._rows[name]["began"])
        chosen = request.get("chosen")
        if chosen is None:
            chosen = names[:CHOSEN_AT_FIRST][::-1]
        chosen = [name if name in self.runs else None for name in chosen]  # a place is a colour
        one = request.get("run")
        if one not in self.runs:
            one = next((name for name in names if panels.has(self.runs[name], view)), None)
            one = one or next(iter(names), None)
        self._note({name for name in (*chosen, one) if name and self.runs[name].update()})
        overlay = [(n, self._title(name), self.runs[name]) for n, name in enumerate(chosen) if name]
        if "download" in request:
            if view == "profile":
                return panels.trace_file(self.runs[one or ""])
            return curves.csv_file(overlay, request["download"])
        reply = {
            "view": view,
            "folder": self.runs.folder.name or str(self.runs.folder),
            "path": self.runs.folder.as_posix(),
            "runs": [
                self._rows[name] | {"problems": [*map(retold, self.runs[name].problems)]}
                for name in names
            ],
            "problems": [*map(retold, self.runs.problems)],
            "waiting": len(self.runs.waiting),
            "chosen": chosen,
            "run": one,
        }
        stamp = hashlib.sha256(to_json([reply, wish, self._version]).encode()).hexdigest()
        if stamp == request.get("seen"):
            return {"same": True}
        if view in ("runs", "scalars"):
            data = guarded(lambda: curves.scalars(overlay, wish, one_chart=view == "runs"))
        else:
            data = guarded(lambda: self._panel(view, one, wish, overlay)) if one else {}
        return reply | {"stamp": stamp, "data": data}

    def _panel(self, view: str, name: str, wish: Json, overlay: curves.Overlay) -> Json:
        run = self.runs[name]
        if wish.get("run", name) != name:  # the cells or the step that were chosen are another's
            wish = wish | {"open": None, "nth": None, "step": None}
        data = panels.PANELS[view](run, wish)
        if view == "histograms":
            taken = {colour: each for colour, _, each in overlay}
            spare = next(n for n in itertools.count() if n not in taken)
            colour = next((n for n, each in taken.items() if each is run), spare)
            first = (colour, self._title(name), run)
            data |= {"colour": colour, "sizes": panels.sizes([first, *overlay], data)}
        return data

    def _title(self, name: str) -> str:
        return self.runs.folder.name or name if name == "." else name

    def _note(self, changed: set[str]) -> None:
        for name in changed:
            self._version = uuid.uuid4().hex
            self._rows.pop(name, None)
            if name in self.runs:
                self._rows[name] = _row(self.runs[name], name, self._title(name))


def _row(run: Run, name: str, title: str) -> Json:
    def cells(values: Json) -> Json:
        odd = {k: v for k, v in values.items() if isinstance(v, float) and not math.isfinite(v)}
        return values | {k: "NaN" if math.isnan(v) else str(v) for k, v in odd.items()}

    found: Json = {"name": name, "title": title}
    found |= {"settings": cells(run.hyperparameters), "results": cells(run.results)}
    return found | {"measured": run.earlier_results, "began": run.began, "step": run.last_step}


def guarded(work: Callable[[], Json]) -> Json:
    """The page is waiting, so whatever goes wrong becomes a message for it."""
    try:
        return work()
    except Exception as error:
        plain, message = type(error) is ValueError, retold(str(error))
        return {"trouble": message if plain else f"{type(error).__name__}: {message}"}


def to_json(reply: Any) -> str:
    """JSON has no NaN or infinity, so they become null."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if isinstance(value, np.ndarray | np.generic):
            return np.where(np.isfinite(value), value, np.array(None)).tolist()
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(reply), separators=(",", ":"))
