"""SummaryRecord: values go in by name, and come out as events in the files of a run."""

from __future__ import annotations

import os
import re
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np

from mslab.files import atomic_write
from mslab.listeners import join, quit_listening
from mslab.nn import Cell
from mslab.notices import say
from mslab.ops.setting import check_setting
from mslab.ops.summary import KINDS, Inbox, check_value
from mslab.train.callback import check_count
from mslab.train.summary import values
from mslab.train.summary.format import FILE_NAME, LINEAGE_SUFFIX, VERSION, frame, messages
from mslab.train.summary.picture import Sketch

__all__ = ["SummaryRecord"]

# For each plugin that takes a message: the message's class, and its field in the event.
_MESSAGES = {
    "graph": ("Graph", "graph_def"),
    "train_lineage": ("TrainLineage", "train_lineage"),
    "eval_lineage": ("EvaluationLineage", "evaluation_lineage"),
    "dataset_graph": ("DatasetGraph", "dataset_graph"),
    "custom_lineage_data": ("UserDefinedInfo", "user_defined_info"),
}


class SummaryRecord:
    """Records a loop of your own: `add_value` as often as you like, then `record(step)`.

    `record` also takes the newest value of each summary op. Use it in a `with` block.

    Args:
        num_process: tunes MindSpore's writers. Here the caller writes.
        network: the cell whose graph is recorded, from its next call.
        max_file_size: the bytes after which a file takes no more.
        raise_exception: whether a full disk raises an error, or only prints a notice.
        export_options: with `{"tensor_format": "npy"}`, tensors are also saved as NumPy files.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: Cell | None = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: dict[str, str | None] | None = None,
    ) -> None:
        _check_affixes(file_prefix, file_suffix)
        _check_cell("network", network)
        check_count("num_process", num_process, least=1)
        if max_file_size is not None:
            check_count("max_file_size", max_file_size)
        self._raises = check_setting("raise_exception", raise_exception, bool)
        self._exports, self._limit = wants_npy(export_options), max_file_size
        self._folder = make_folder("log_dir", log_dir)
        self._seconds, stem = _claim(self._folder, file_prefix, file_suffix)
        self._events = self._folder / f"{stem}{file_suffix}"
        self._lineage = self._folder / f"{stem}{LINEAGE_SUFFIX}"
        self._files: dict[Path, Any] = {}  # None for one that takes no more
        self._pool: dict[tuple[str, str], Any] = {}
        self._inbox, self._mode, self._closed = Inbox(), "train", False
        self._sketch: Sketch | None = None
        self._has_graph = False
        self._write(self._events, messages().Event(wall_time=time.time(), version=VERSION))
        self._look_for(network)

    def __enter__(self) -> Self:
        if self._closed:
            raise ValueError("This SummaryRecord is closed. Make a new one.")
        return self

    def __exit__(self, *err: Any) -> None:
        self.close()

    @property
    def log_dir(self) -> str:
        """The path of the summary file."""
        return str(self._events)

    def set_mode(self, mode: str) -> None:
        """In 'eval' mode the values of summary ops are not recorded; in 'train' mode they are."""
        if mode not in ("train", "eval"):
            raise ValueError(f"mode must be 'train' or 'eval', but got {mode!r}.")
        self._mode = mode

    def add_value(self, plugin: str, name: str, value: Any) -> None:
        """Keep a value for the next `record`, in place of any other of this plugin and name.

        The plugins 'scalar', 'histogram', 'image' and 'tensor' take a Tensor. 'graph' takes what
        `graph_of` gives, and those for lineage take their messages.
        """
        if plugin in KINDS:
            check_value("add_value", plugin, name, value)
            self._pool[plugin, name] = value._data.copy(order="K")
        elif plugin not in _MESSAGES:
            known = ", ".join([*KINDS, *_MESSAGES])
            raise ValueError(f"There is no plugin {plugin!r}. Choose from {known}.")
        elif isinstance(value, getattr(messages(), _MESSAGES[plugin][0])):
            self._pool[plugin, name] = value
        else:
            raise TypeError(
                f"The plugin {plugin!r} takes a {_MESSAGES[plugin][0]} message, but got "
                f"{type(value).__name__}."
            )

    def record(
        self,
        step: int,
        train_network: Cell | None = None,
        plugin_filter: Callable[[str], bool] | None = None,
    ) -> bool:
        """Write what was added, as of this step, and say whether that worked.

        Args:
            train_network: as `network`, if that was not given.
            plugin_filter: tells which plugins to write. The values of the others are dropped.
        """
        check_setting("step", step, int, "[-9e18, 9e18]")
        _check_cell("train_network", train_network)
        if self._closed:
            say("This SummaryRecord is closed, so nothing was recorded. Make a new one.")
            return False
        self._take_graph()
        self._look_for(train_network)
        pool = self._inbox.values | self._pool if self._mode == "train" else self._pool
        self._pool, self._inbox.values = {}, {}
        kept = {key: pool[key] for key in pool if not plugin_filter or plugin_filter(key[0])}
        return self._write_all(step, kept)

    def flush(self) -> None:
        """Nothing is left to do: `record` hands each event to the operating system at once."""

    def close(self) -> None:
        """Close the files. Values that were added but not recorded are dropped."""
        if not self._closed:
            self._take_graph()
            self._stop_looking()
            self._closed, self._inbox.wanted = True, ()
            for file in filter(None, self._files.values()):
                file.close()

    # The graph

    def _look_for(self, network: Cell | None) -> None:
        if network is not None and self._sketch is None and not self._has_graph:
            self._sketch = Sketch(network)
            join(self._sketch)

    def _take_graph(self) -> None:
        sketch = self._sketch
        if sketch and sketch.graph is not None:
            self._write_all(0, {("graph", ""): sketch.graph})
            self._stop_looking()
        elif sketch and sketch.needs_ops and not self._closed:
            say(f"No graph was recorded, since the {type(sketch.cell).__name__} was not called.")
            self._stop_looking()
        elif sketch:  # it may have run as a finished graph, of whose ops nobody hears
            sketch.needs_ops = True

    def _stop_looking(self) -> None:
        if self._sketch:
            quit_listening(self._sketch)
        self._sketch, self._has_graph = None, True

    # The files

    def _write_all(self, step: int, pool: dict[tuple[str, str], Any]) -> bool:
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
            getattr(own, _MESSAGES[plugin][1]).CopyFrom(value)
            worked &= self._write(self._events if is_graph else self._lineage, own)
        return (not event.HasField("summary") or self._write(self._events, event)) and worked

    def _write(self, path: Path, event: Any) -> bool:
        if self._files.get(path, True) is None:
            return False
        record = frame(event.SerializeToString())
        try:
            if path not in self._files:
                self._files[path] = open(path, "ab", buffering=0)  # noqa: SIM115
            file = self._files[path]
            if self._limit is not None and file.tell() + len(record) > self._limit:
                return self._give_up(path, f"it has reached max_file_size, {self._limit:,} bytes")
            while record:  # a write may take only a part
                record = record[file.write(record) :]
        except OSError as error:
            self._give_up(path, str(error), error)
            return False
        return True

    def _export(self, name: str, step: int, array: np.ndarray) -> bool:
        folder = self._folder / f"export_{self._seconds}" / "tensor"
        try:
            folder.mkdir(parents=True, exist_ok=True)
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
        say(f"Nothing more is written to {path}: {reason}.")
        return False


def make_folder(argument: str, path: Any) -> Path:
    """The folder as an absolute path, so that a later `chdir` does not move the run."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path).strip():
        raise TypeError(f"{argument} must be the path of a folder, but got {path!r:.60}.")
    folder = Path(path).expanduser().absolute()
    if folder.is_file():
        raise NotADirectoryError(f"{argument} must be a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def wants_npy(options: Any) -> bool:
    if options is not None and not isinstance(options, dict):
        raise TypeError(f"export_options must be a dict, but got {type(options).__name__}.")
    if options not in (None, {}, {"tensor_format": None}, {"tensor_format": "npy"}):
        raise ValueError(
            f"export_options can only be {{'tensor_format': 'npy'}}, but got {options!r:.80}."
        )
    return bool(options and options["tensor_format"])


def _claim(folder: Path, prefix: str, suffix: str) -> tuple[int, str]:
    """Create a summary file that sorts after all others here, even those of the same second."""
    taken = [int(found[1]) for name in os.listdir(folder) if (found := FILE_NAME.search(name))]
    seconds = max(int(time.time()), max(taken, default=0) + 1)
    host = re.sub(r"[^\w.-]", "_", socket.gethostname())
    while True:
        stem = f"{prefix}.out.events.summary.{seconds}.0.{host}"
        try:
            (folder / f"{stem}{suffix}").touch(exist_ok=False)
        except FileExistsError:
            seconds += 1
        else:
            return seconds, stem


def _check_affixes(prefix: Any, suffix: Any) -> None:
    for name, text in {"file_prefix": prefix, "file_suffix": suffix}.items():
        if not isinstance(text, str):
            raise TypeError(f"{name} must be a string, but got {type(text).__name__}.")
        if not re.fullmatch(r"\w[\w.-]*", text):
            raise ValueError(f"{name} may hold letters, digits, _, . and -, but got {text!r}.")
    if suffix.endswith(LINEAGE_SUFFIX):
        raise ValueError(f"{LINEAGE_SUFFIX!r} marks another file. Choose another file_suffix.")


def _check_cell(name: str, cell: Any) -> None:
    if cell is not None and not isinstance(cell, Cell):
        raise TypeError(f"{name} must be a Cell, but got {type(cell).__name__}.")
