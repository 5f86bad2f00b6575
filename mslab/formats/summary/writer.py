"""The summary files of one run: their names, and writing events to them."""

import os
import re
import socket
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from mslab._base import checks
from mslab._base.files import atomic_write
from mslab._base.notices import say
from mslab.formats.summary import values
from mslab.formats.summary.events import FILE_NAME, LINEAGE_SUFFIX, VERSION, frame, messages
from mslab.ops.summary import KINDS

# For each plugin that takes a message: the message's class, and its field in the event.
MESSAGES = {
    "graph": ("Graph", "graph_def"),
    "train_lineage": ("TrainLineage", "train_lineage"),
    "eval_lineage": ("EvaluationLineage", "evaluation_lineage"),
    "dataset_graph": ("DatasetGraph", "dataset_graph"),
    "custom_lineage_data": ("UserDefinedInfo", "user_defined_info"),
}


class Writer:
    """A file of events, one of lineage, and with `exports` a NumPy file for each tensor.

    A file takes `limit` bytes at most. A full disk is a notice, or with `raises` an error.
    """

    def __init__(
        self, folder: Path, prefix: str, suffix: str, limit: int | None, raises: bool, exports: bool
    ) -> None:
        self._folder, self._limit, self._raises, self._exports = folder, limit, raises, exports
        self._seconds, stem = _claim(folder, prefix, suffix)
        self.events, self._lineage = folder / f"{stem}{suffix}", folder / f"{stem}{LINEAGE_SUFFIX}"
        self._files: dict[Path, Any] = {}  # None for one that takes no more
        self._write(self.events, messages().Event(wall_time=time.time(), version=VERSION))

    def close(self) -> None:
        for file in filter(None, self._files.values()):
            file.close()

    def write(self, step: int, pool: dict[tuple[str, str], Any]) -> bool:
        """Write values, given by plugin and name, and say whether that worked."""
        classes, now, worked = messages(), time.time(), True
        event = classes.Event(wall_time=now, step=step)
        for (plugin, name), value in pool.items():
            if plugin in KINDS:
                values.fill(event.summary.value.add(tag=name), plugin, value)
                if plugin == "tensor" and self._exports:
                    worked &= self._export(name, step, value)
                continue
            is_graph = plugin == "graph"
            own = (classes.Event if is_graph else classes.LineageEvent)(wall_time=now)
            getattr(own, MESSAGES[plugin][1]).CopyFrom(value)
            worked &= self._write(self.events if is_graph else self._lineage, own)
        return (not event.HasField("summary") or self._write(self.events, event)) and worked

    def _write(self, path: Path, event: Any) -> bool:
        if self._files.get(path, True) is None:
            return False
        record = frame(event.SerializeToString())
        try:
            if path not in self._files:
                self._files[path] = open(path, "ab", 0, opener=_private)  # noqa: SIM115
            file = self._files[path]
            if self._limit is not None and file.tell() + len(record) > self._limit:
                return self._give_up(path, f"It has reached max_file_size, {self._limit:,} bytes.")
            while record:  # a write may take only a part
                record = record[file.write(record) :]
        except OSError as error:
            self._give_up(path, str(error), error)
            return False
        return True

    def _export(self, name: str, step: int, array: np.ndarray) -> bool:
        folder = self._folder / f"export_{self._seconds}" / "tensor"
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with atomic_write(folder / f"{quote(name, safe='')}_{step}.npy") as file:
                np.save(file, array)
        except OSError as error:
            self._exports = False
            return self._give_up(folder, str(error), error)
        return True

    def _give_up(self, path: Path, reason: str, error: OSError | None = None) -> bool:
        """Losing the record of a run is better than losing the run."""
        if file := self._files.get(path):
            file.close()
        self._files[path] = None
        if error and self._raises:
            raise error
        say(f"Nothing more is written to {path}. {reason}")
        return False


def _private(path: str, flags: int) -> int:
    """As in MindSpore, only its owner may read a file: it holds samples of the data."""
    return os.open(path, flags, 0o600)


def _claim(folder: Path, prefix: str, suffix: str) -> tuple[int, str]:
    """Create a summary file that sorts after all others here, even those of the same second."""
    taken = [int(found[1]) for name in os.listdir(folder) if (found := FILE_NAME.search(name))]
    seconds = max(int(time.time()), max(taken, default=0) + 1)
    host = re.sub(r"[^\w.-]", "_", socket.gethostname())
    while True:
        stem = f"{prefix}.out.events.summary.{seconds}.0.{host}"
        try:
            (folder / f"{stem}{suffix}").touch(0o600, exist_ok=False)
        except FileExistsError:
            seconds += 1
        else:
            return seconds, stem


def check_affixes(prefix: Any, suffix: Any) -> None:
    for name, text in {"file_prefix": prefix, "file_suffix": suffix}.items():
        if not re.fullmatch(r"\w[\w.-]*", checks.of_type(name, text, str)):
            raise ValueError(f"{name} may hold letters, digits, _, . and -, but got {text!r}.")
    if suffix.endswith(LINEAGE_SUFFIX):
        raise ValueError(f"{LINEAGE_SUFFIX!r} marks another file. Choose another file_suffix.")
