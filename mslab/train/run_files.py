"""The checkpoints of one training run, in folders that other runs may write to as well."""

import os
import re
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from mslab._base.files import atomic_write, put_in_place


class RunFiles:
    """It replaces or deletes a file only if it wrote that file, and nobody has since."""

    def __init__(self) -> None:
        self._prefixes: dict[tuple[str, str], str] = {}  # by folder and by the prefix asked for
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._times: dict[str, float] = {}  # of the files that may be pruned, oldest first

    def add(self, folder: str, prefix: str, ending: str, write: Callable[[BinaryIO], None]) -> str:
        """Write `PREFIX + ending`, or `PREFIX_1 + ending` and so on if that is another run's."""
        draft, key = Path(folder, f".{uuid.uuid4().hex[:12]}.part"), (folder, prefix)
        try:
            with atomic_write(draft) as file:
                write(file)
            stamp, number = _stamp(draft), 0
            while True:
                if key not in self._prefixes:
                    number = max(number, _first_free(folder, prefix, ending))
                    self._prefixes[key] = f"{prefix}_{number}" if number else prefix
                path = os.path.join(folder, self._prefixes[key] + ending)
                if self._move(draft, path):
                    break
                del self._prefixes[key]
                number += 1
        finally:
            draft.unlink(missing_ok=True)
        self.spare(path)
        self._stamps[path], self._times[path] = stamp, time.monotonic()
        return path

    def spare(self, path: str) -> None:
        """Never prune this file."""
        self._times.pop(path, None)

    def keep_newest(self, count: int) -> None:
        self._delete(list(self._times)[:-count])

    def keep_one_in(self, seconds: float) -> None:
        """Of the files of the last seconds, keep the first and the newest."""
        since = time.monotonic() - seconds
        self._delete([path for path, when in self._times.items() if when > since][1:-1])

    def _delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(OSError):  # open in another program, so it goes at the next save
                if self._owns(path):
                    os.remove(path)
                del self._times[path], self._stamps[path]

    def _owns(self, path: str) -> bool:
        with suppress(OSError):
            return self._stamps.get(path) == _stamp(path)
        return False

    def _move(self, draft: Path, path: str) -> bool:
        if not self._owns(path):
            try:
                os.link(draft, path)  # unlike a rename, it fails if the name has just been taken
                return True
            except OSError:  # or if the disk has no hard links
                if os.path.lexists(path):
                    return False
        put_in_place(draft, Path(path))
        return True


def _stamp(path: str | Path) -> tuple[int, ...]:
    found = os.lstat(path)
    return found.st_ino, found.st_size, found.st_mtime_ns


def _first_free(folder: str, prefix: str, ending: str) -> int:
    """The number after those that the prefix has in the folder."""
    if not ending.startswith("-"):  # the prefix is the whole name, so each number is tried in turn
        return 0
    pattern = re.compile(rf"{re.escape(prefix)}(?:_(\d+))?-.*{re.escape(Path(ending).suffix)}")
    matches = map(pattern.fullmatch, os.listdir(folder))
    return max((int(match[1] or 0) + 1 for match in matches if match), default=0)
