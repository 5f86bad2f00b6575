"""All the runs under one folder."""

from __future__ import annotations

import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mslab.debug.runs.run import PROFILES, Run, holds_a_run

MOST_FOLDERS = 5000
_NO_RUNS_IN = {PROFILES, "__pycache__", "node_modules", "site-packages"}


class Runs(Mapping[str, Run]):
    """Each `Run` at or under `folder`, by its path from there. The folder itself is ".".

    With `read=False` nothing is read until `update` is called. Links and hidden folders are left
    out, so that nothing outside the folder is read.
    """

    def __init__(self, folder: str | os.PathLike[str], *, read: bool = True) -> None:
        self.folder = Path(folder).expanduser().resolve()
        if not self.folder.is_dir():
            fault = "{} is a file, not a folder." if self.folder.exists() else "{} does not exist."
            raise FileNotFoundError(
                f"{fault.format(self.folder)} Name the folder that holds your runs: the "
                "summary_dir that you gave to SummaryCollector, or a folder above it."
            )
        self.problems: list[str] = []
        self.waiting: list[str] = []  # the runs that the last update had no time for
        self._runs: dict[str, Run] = {}
        if read:
            self.update()

    def update(self, *, seconds: float = math.inf, first: Iterable[str] = ()) -> set[str]:
        """Find the runs and read what is new. Returns the names of those that changed or went.

        The runs named in `first` are always read. Of others, after `seconds`, only the lineage is.
        """
        deadline, known = time.monotonic() + seconds, self._runs
        self._runs, self.problems = {}, []
        for name, folder in self._find():
            with suppress(FileNotFoundError):  # deleted just now
                self._runs[name] = known.get(name) or Run(folder, read=False)
        changed, urgent = known.keys() ^ self._runs.keys(), set(first)
        overdue, self.waiting = set(self.waiting), []
        for name in sorted(self._runs, key=lambda name: (name not in urgent, name not in overdue)):
            in_time = name in urgent or time.monotonic() < deadline
            if self._runs[name].update(values=in_time):
                changed.add(name)
            if not in_time and (name in overdue or name not in known):
                self.waiting.append(name)
        return changed

    def _find(self) -> Iterator[tuple[str, Path]]:
        queue, seen = deque([self.folder]), 0
        while queue and (seen := seen + 1) <= MOST_FOLDERS:
            folder = queue.popleft()
            if holds_a_run(folder):
                name = folder.relative_to(self.folder).as_posix()
                yield os.fsencode(name).decode(errors="backslashreplace"), folder
            queue += self._folders_in(folder)
        if queue:
            self.problems.append(
                f"Only the first {MOST_FOLDERS:,} folders were searched. "
                "Name a folder that is closer to your runs."
            )

    def _folders_in(self, folder: Path) -> list[Path]:
        """Those to search. Where runs may be left out, `problems` says so."""
        try:
            with os.scandir(folder) as entries:
                names = sorted(each.name for each in entries if _is_folder(each))
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                self.problems.append(f"{folder} cannot be read: {error.strerror}.")
            return []
        found = [folder / name for name in names if name[0] != "." and name not in _NO_RUNS_IN]
        links = [each for each in found if os.path.realpath(each) != str(each)]  # or junctions
        self.problems += [
            f"{each} is a link, and is left out. To see its runs, name it as the folder."
            for each in links
            if _leads_to_runs(each)
        ]
        return [each for each in found if each not in links]

    def __getitem__(self, name: str) -> Run:
        return self._runs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)


def _is_folder(entry: os.DirEntry) -> bool:
    return (entry.is_symlink() and os.path.isdir(entry)) or entry.is_dir(follow_symlinks=False)


def _leads_to_runs(link: Path) -> bool:
    with suppress(OSError):
        return holds_a_run(link) or any(map(holds_a_run, islice(link.iterdir(), 20)))
    return False
