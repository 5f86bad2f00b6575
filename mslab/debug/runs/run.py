"""One run: the summary files, lineage files and profiles of one folder."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mslab.debug.runs.events import KINDS, EventFile
from mslab.debug.runs.graph import Graph
from mslab.debug.runs.graph_reader import plain_graph
from mslab.debug.runs.lineage import LineageFile, as_typed
from mslab.debug.runs.profile import read_profile
from mslab.debug.runs.records import text
from mslab.debug.runs.values import Buckets, buckets_of, tensor_of
from mslab.formats.summary.events import FILE_NAME, LINEAGE_SUFFIX

LOSS, RATE, PROFILES = "loss/auto", "learning_rate/auto", "profiler"
_PROFILE_NAME = re.compile(r"profile\.(\d+)\.json$")


class Scalars(NamedTuple):
    """Three arrays of one length, by rising step. `time` is Unix time."""

    step: np.ndarray
    value: np.ndarray
    time: np.ndarray


class Run:
    """What was recorded in `folder`. A folder that holds nothing yet is an empty run.

    With `read=False` nothing is read until `update` is called. Links are not followed.
    """

    def __init__(self, folder: str | os.PathLike[str], *, read: bool = True) -> None:
        self.folder = Path(folder).absolute()
        if not self.folder.is_dir():
            raise FileNotFoundError(f"There is no folder {self.folder} to read a run from.")
        self._files: dict[Path, EventFile | LineageFile] = {}
        self._profiles: list[Path] = []
        self._unreadable: dict[Path, str] = {}
        self._kept: dict[tuple[str, str], list[tuple[EventFile, np.ndarray]]] = {}
        if read:
            self.update()

    def update(self, *, values: bool = True) -> bool:
        """Read what is new, and say if there was any. `values=False` reads only the lineage."""
        before = self._state()
        self._profiles = numbered(self.folder / PROFILES, _PROFILE_NAME)
        self._unreadable, files = {}, {}
        for path in numbered(self.folder, FILE_NAME):
            kind = LineageFile if path.name.endswith(LINEAGE_SUFFIX) else EventFile
            file = self._files.get(path) or kind(path)
            try:
                if (values or kind is LineageFile) and file.is_behind():
                    file = kind(path) if file.was_replaced() else file
                    file.read()
            except OSError as error:
                self._unreadable[path] = f"{path.name} cannot be read: {error.strerror}."
            files[path] = file
        self._files = files
        if changed := self._state() != before:
            self._kept.clear()
        return changed

    def tags(self, kind: str = "scalar") -> list[str]:
        """The tags of one kind: scalar, histogram, image or tensor."""
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, but got {kind!r}.")
        seen = (tag for file in self._events[::-1] for each, tag in file.parts if each == kind)
        return [tag for tag in dict.fromkeys(seen) if self._entries(kind, tag)]

    def steps(self, kind: str, tag: str) -> np.ndarray:
        """The steps at which `tag` was recorded."""
        return self._column(kind, tag, "step")

    def scalars(self, tag: str = LOSS) -> Scalars:
        """Every value of `tag`. A tag that has not been recorded gives empty arrays."""
        return Scalars(*(self._column("scalar", tag, name) for name in Scalars._fields))

    def histogram(self, tag: str, step: int | None = None) -> Buckets:
        """The histogram at `step`, or the last one."""
        return buckets_of(self._value("histogram", tag, step))

    def image(self, tag: str, step: int | None = None) -> bytes:
        """The picture at `step`, or the last one, as the bytes of a PNG file."""
        return self._value("image", tag, step).encoded_image

    def tensor(self, tag: str, step: int | None = None) -> np.ndarray:
        """The tensor at `step`, or the last one."""
        return tensor_of(self._value("tensor", tag, step))

    def graph(self) -> Graph | None:
        """The newest graph, if one was recorded."""
        for file in self._events[::-1]:
            if file.graph:
                return plain_graph(file.event_at(*file.graph).graph_def)
        return None

    def profile(self) -> dict[str, Any] | None:
        """The newest profile, with its Chrome trace's events as `timeline`, if one was recorded."""
        return read_profile(self._profiles[-1]) if self._profiles else None

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """Those of the newest training, and its `custom_lineage_data`.

        A training that was resumed is still the same one, with the rate at which it began.
        """
        found: dict[str, Any] = {}
        resumed = {_second(file) for file in self._trainings if _losses(file)["step"][0] > 1}
        for file in self._lineage:
            if _second(file) in resumed:
                first_rate = {key: found[key] for key in found.keys() & {"learning_rate"}}
                found |= file.settings | first_rate | file.custom
            else:
                found = (file.settings or found) | file.custom
        return found

    @property
    def results(self) -> dict[str, float]:
        """The last loss, each evaluation metric, and the last value of every other scalar."""
        last = {tag: self._entries("scalar", tag)[-1][1][-1] for tag in self.tags() if tag != RATE}
        found: dict[str, float] = {}
        told = {}  # by the lineage, which knows the last loss even if the curve ends before it
        for file in self._lineage:
            if file.settings:
                found = {} if file.loss is None else {LOSS: file.loss}
                told = dict.fromkeys(found, file.time)
            found |= {f"{name}/eval": value for name, value in file.metrics.items()}
        for tag, entry in last.items():
            if entry["time"] >= told.get(tag, -math.inf):
                found[tag] = as_typed(entry["value"])
        names = Counter(map(_result, found))
        return {tag if names[_result(tag)] > 1 else _result(tag): found[tag] for tag in found}

    @property
    def earlier_results(self) -> dict[str, int]:
        """The step of each evaluation among the `results` that came before training ended."""
        steps = {
            tag: int(self.scalars(tag).step[-1]) for tag in self.tags() if tag.endswith("/eval")
        }
        results, last = (self.results, self.last_step) if steps else ({}, 0)
        return {
            tag if tag in results else _result(tag): at for tag, at in steps.items() if at < last
        }

    @property
    def last_step(self) -> int:
        keys = {key for file in self._events for key in file.parts}
        ends = [entries["step"][-1] for key in keys for _, entries in self._entries(*key)]
        return int(max([*ends, *map(self._end_of, self._trainings[-1:])], default=0))

    @property
    def began(self) -> int:
        """The Unix time at which the newest training began, or else the first file."""
        paths = [each.path for each in self._lineage if each.settings][-1:]
        paths += [*self._files, *self._profiles]
        found = paths and (FILE_NAME.search(paths[0].name) or _PROFILE_NAME.search(paths[0].name))
        return int(found[1]) if found else 0

    @property
    def problems(self) -> list[str]:
        """A sentence for each file that is damaged or cut off, and for steps that are hidden."""
        found = [each for file in self._files.values() for each in file.problems()]
        tags = self.tags() if len(self._events) > 1 else []
        if any(self._has_hidden(tag) for tag in tags if not tag.endswith("/eval")):
            found.append(
                "This folder was trained into more than once, and the newest training hides "
                "the steps that it repeats. Give each run a summary_dir of its own."
            )
        return found + list(self._unreadable.values())

    @property
    def _events(self) -> list[EventFile]:
        return [file for file in self._files.values() if isinstance(file, EventFile)]

    @property
    def _lineage(self) -> list[LineageFile]:
        return [file for file in self._files.values() if isinstance(file, LineageFile)]

    @property
    def _trainings(self) -> list[EventFile]:
        return [file for file in self._events if len(_losses(file))]

    def _end_of(self, training: EventFile) -> int:
        """Its last step. A loss that only the lineage has is that of the end of the last epoch."""
        losses = _losses(training)
        gaps = np.concatenate([np.diff(_losses(each)["step"]) for each in self._trainings])
        last, gap = losses["step"][-1], gaps.max() if len(gaps) else math.inf
        for file in self._lineage:
            if _second(file) == _second(training) and file.loss != as_typed(losses["value"][-1]):
                end = file.settings.get("epochs", 0) * file.settings.get("steps_per_epoch", 0)
                if file.time >= losses["time"][-1] and 0 < end - last <= gap:
                    return end
        return int(last)

    def _placed(self, file: EventFile, kind: str, tag: str) -> np.ndarray:
        """A script that only evaluates cannot know the step. It is that of the training before."""
        entries = file.entries(kind, tag)
        if tag.endswith("/eval") and entries["step"].tolist() == [0]:
            for training in [f for f in self._trainings if _second(f) < _second(file)][-1:]:
                entries = entries.copy()
                entries["step"] = self._end_of(training)
        return entries

    def _state(self) -> Any:
        read = [(each.path, each.size, each.changed) for each in self._files.values()]
        return read, self._profiles

    def _entries(self, kind: str, tag: str) -> list[tuple[EventFile, np.ndarray]]:
        """A file that goes back to an earlier step replaces what older files say from there on.

        A new training also replaces an old one's other tags, but not a SummaryRecord's beside it.
        """
        if (kind, tag) not in self._kept:
            kept, repeated, retrained = [], math.inf, math.inf
            for file in self._events[::-1]:
                entries, losses = self._placed(file, kind, tag), _losses(file)
                of_training = len(losses) or tag.endswith("/eval")
                cut = min(repeated, retrained) if of_training else repeated
                if count := np.count_nonzero(entries["step"] < cut):
                    kept.append((file, entries[:count]))
                repeated = min([repeated, *entries["step"][:1]])
                if len(losses):  # with a training that is replaced whole goes its step 0
                    retrained = min(retrained, losses["step"][0]) if retrained > 1 else 0
            self._kept[kind, tag] = kept[::-1]
        return self._kept[kind, tag]

    def _has_hidden(self, tag: str) -> bool:
        written = sum(len(file.entries("scalar", tag)) for file in self._events)
        return written > sum(len(entries) for _, entries in self._entries("scalar", tag))

    def _column(self, kind: str, tag: str, name: str) -> np.ndarray:
        parts = [entries[name] for _, entries in self._entries(kind, tag)]
        return np.concatenate(parts) if parts else np.empty(0, int if name == "step" else float)

    def _value(self, kind: str, tag: str, step: int | None) -> Any:
        for file, entries in self._entries(kind, tag)[::-1]:
            for entry in entries[-1:] if step is None else entries[entries["step"] == step]:
                values = file.event_at(int(entry["start"]), int(entry["end"])).summary.value
                found = [v for v in values if text(v.tag) == tag and v.HasField(kind)]
                return getattr(found[-1], kind)
        lack = f"There is no {kind} {tag!r}."
        if step is not None:
            lack = f"There is no {kind} {tag!r} at step {step}."
        raise LookupError(
            f"{lack} See run.tags({kind!r}) and run.steps({kind!r}, tag) for those that there are."
        )


def _losses(file: EventFile) -> np.ndarray:
    return file.entries("scalar", LOSS)


def _second(file: EventFile | LineageFile) -> int:
    """A summary file and its lineage file have the same number."""
    return int(FILE_NAME.findall(file.path.name)[0])


def _result(tag: str) -> str:
    return tag if tag == "loss/eval" else tag.removesuffix("/auto").removesuffix("/eval")


def numbered(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    """The files whose names hold a time, the oldest first."""
    if folder.is_symlink() and folder.name == PROFILES:
        return []
    try:
        with os.scandir(folder) as entries:
            names = [each.name for each in entries if each.is_file(follow_symlinks=False)]
    except OSError:
        return []
    found = [(int(at[1]), name) for name in names if (at := pattern.search(name))]
    return [folder / name for _, name in sorted(found) if not name.startswith(".")]


def holds_a_run(folder: Path) -> bool:
    return bool(numbered(folder, FILE_NAME) or numbered(folder / PROFILES, _PROFILE_NAME))
