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

from mslab._base import checks
from mslab._base.files import atomic_write
from mslab._base.notices import say
from mslab.formats.summary import values
from mslab.formats.summary.events import FILE_NAME, LINEAGE_SUFFIX, VERSION, frame, messages
from mslab.formats.summary.graph import Sketch
from mslab.listeners import join, quit_listening
from mslab.nn import Cell
from mslab.ops.summary import KINDS, Inbox, check_value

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
        checks.plain_int("num_process", num_process)
        if max_file_size is not None:
            checks.plain_int("max_file_size", max_file_size, low=0)
        self.__raises = checks.flag("raise_exception", raise_exception)
        self.__exports, self.__limit = wants_npy(export_options), max_file_size
        self.__folder = make_folder("log_dir", log_dir)
        self.__seconds, stem = _claim(self.__folder, file_prefix, file_suffix)
        self.__events = self.__folder / f"{stem}{file_suffix}"
        self.__lineage = self.__folder / f"{stem}{LINEAGE_SUFFIX}"
        self.__files: dict[Path, Any] = {}  # None for one that takes no more
        self._mslab_pool: dict[tuple[str, str], Any] = {}
        self._mslab_inbox, self.__mode, self.__closed = Inbox(), "train", False
        self.__sketch: Sketch | None = None
        self.__has_graph = False
        self.__write(self.__events, messages().Event(wall_time=time.time(), version=VERSION))
        self.__look_for(network)

    def __enter__(self) -> Self:
        if self.__closed:
            raise ValueError("This SummaryRecord is closed. Make a new one.")
        return self

    def __exit__(self, *err: Any) -> None:
        self.close()

    @property
    def log_dir(self) -> str:
        """The path of the summary file."""
        return str(self.__events)

    def set_mode(self, mode: str) -> None:
        """In 'eval' mode the values of summary ops are not recorded; in 'train' mode they are."""
        if mode not in ("train", "eval"):
            raise ValueError(f"mode must be 'train' or 'eval', but got {mode!r}.")
        self.__mode = mode

    def add_value(self, plugin: str, name: str, value: Any) -> None:
        """Keep a value for the next `record`, in place of any other of this plugin and name.

        The plugins 'scalar', 'histogram', 'image' and 'tensor' take a Tensor. 'graph' takes what
        `graph_of` gives, and those for lineage take their messages.
        """
        if plugin in KINDS:
            check_value("add_value", plugin, name, value)
            self._mslab_pool[plugin, name] = value._data.copy(order="K")
        elif plugin not in _MESSAGES:
            known = ", ".join([*KINDS, *_MESSAGES])
            raise ValueError(f"There is no plugin {plugin!r}. Choose from {known}.")
        elif isinstance(value, getattr(messages(), _MESSAGES[plugin][0])):
            self._mslab_pool[plugin, name] = value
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
        checks.plain_int("step", step, -9e18, 9e18)
        _check_cell("train_network", train_network)
        if self.__closed:
            say("This SummaryRecord is closed, so nothing was recorded. Make a new one.")
            return False
        self.__take_graph()
        self.__look_for(train_network)
        pool = (
            self._mslab_inbox.values | self._mslab_pool
            if self.__mode == "train"
            else self._mslab_pool
        )
        self._mslab_pool, self._mslab_inbox.values = {}, {}
        kept = {key: pool[key] for key in pool if not plugin_filter or plugin_filter(key[0])}
        return self.__write_all(step, kept)

    def flush(self) -> None:
        """Nothing is left to do: `record` hands each event to the operating system at once."""

    def close(self) -> None:
        """Close the files. Values that were added but not recorded are dropped."""
        if not self.__closed:
            self.__take_graph()
            self.__stop_looking()
            self.__closed, self._mslab_inbox.wanted = True, ()
            for file in filter(None, self.__files.values()):
                file.close()

    # The graph

    def __look_for(self, network: Cell | None) -> None:
        if network is not None and self.__sketch is None and not self.__has_graph:
            self.__sketch = Sketch(network)
            join(self.__sketch)

    def __take_graph(self) -> None:
        sketch = self.__sketch
        if sketch and sketch.message is not None:
            self.__write_all(0, {("graph", ""): sketch.message})
            self.__stop_looking()
        elif sketch and sketch.needs_ops and not self.__closed:
            say(f"No graph was recorded, since the {type(sketch.cell).__name__} was not called.")
            self.__stop_looking()
        elif sketch:  # it may have run as a finished graph, of whose ops nobody hears
            sketch.needs_ops = True

    def __stop_looking(self) -> None:
        if self.__sketch:
            quit_listening(self.__sketch)
        self.__sketch, self.__has_graph = None, True

    # The files

    def __write_all(self, step: int, pool: dict[tuple[str, str], Any]) -> bool:
        classes, now, worked = messages(), time.time(), True
        event = classes.Event(wall_time=now, step=step)
        for (plugin, name), value in pool.items():
            if plugin in KINDS:
                values.fill(event.summary.value.add(tag=name), plugin, value)
                if plugin == "tensor" and self.__exports:
                    worked &= self.__export(name, step, value)
                continue
            is_graph = plugin == "graph"
            own = (classes.Event if is_graph else classes.LineageEvent)(wall_time=now)
            getattr(own, _MESSAGES[plugin][1]).CopyFrom(value)
            worked &= self.__write(self.__events if is_graph else self.__lineage, own)
        return (not event.HasField("summary") or self.__write(self.__events, event)) and worked

    def __write(self, path: Path, event: Any) -> bool:
        if self.__files.get(path, True) is None:
            return False
        record = frame(event.SerializeToString())
        try:
            if path not in self.__files:
                self.__files[path] = open(path, "ab", 0, opener=_private)  # noqa: SIM115
            file = self.__files[path]
            if self.__limit is not None and file.tell() + len(record) > self.__limit:
                return self.__give_up(path, f"it has reached max_file_size, {self.__limit:,} bytes")
            while record:  # a write may take only a part
                record = record[file.write(record) :]
        except OSError as error:
            self.__give_up(path, str(error), error)
            return False
        return True

    def __export(self, name: str, step: int, array: np.ndarray) -> bool:
        folder = self.__folder / f"export_{self.__seconds}" / "tensor"
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with atomic_write(folder / f"{quote(name, safe='')}_{step}.npy") as file:
                np.save(file, array)
        except OSError as error:
            self.__exports = False
            return self.__give_up(folder, str(error), error)
        return True

    def __give_up(self, path: Path, reason: str, error: OSError | None = None) -> bool:
        """Losing the record of a run is better than losing the run."""
        if file := self.__files.get(path):
            file.close()
        self.__files[path] = None
        if error and self.__raises:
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
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def _private(path: str, flags: int) -> int:
    """As in MindSpore, only its owner may read a file: it holds samples of the data."""
    return os.open(path, flags, 0o600)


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
            (folder / f"{stem}{suffix}").touch(0o600, exist_ok=False)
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
