"""SummaryRecord: values go in by name, and come out as events in the files of a run."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from mslab._base import checks
from mslab._base.notices import say
from mslab.formats.summary.events import messages
from mslab.formats.summary.graph import Sketch
from mslab.formats.summary.writer import MESSAGES, Writer, check_affixes
from mslab.listeners import join, quit_listening
from mslab.nn import Cell
from mslab.ops.summary import KINDS, Inbox, check_value
from mslab.parallel import claims


class SummaryRecord:
    """Records a loop of your own: `add_value` as often as you like, then `record(step)`.

    `record` also takes the newest value of each summary op. Use it in a `with` block.

    Args:
        num_process: tunes MindSpore's writers. Here the caller writes.
        network: the cell whose graph is recorded, from its next call.
        max_file_size: the bytes after which a file takes no more.
        raise_exception: whether a full disk raises an error, or only prints a notice.
        export_options: with `{"tensor_format": "npy"}`, tensors are also saved as NumPy files.

    >>> with mindspore.SummaryRecord("runs/mine") as summary:
    ...     summary.add_value("scalar", "loss", Tensor(0.5))
    ...     summary.record(step=1)
    True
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
        check_affixes(file_prefix, file_suffix)
        _check_cell("network", network)
        checks.plain_int("num_process", num_process)
        if max_file_size is not None:
            checks.plain_int("max_file_size", max_file_size, low=0)
        options = (max_file_size, checks.flag("raise_exception", raise_exception))
        exports, folder = wants_npy(export_options), make_folder("log_dir", log_dir)
        folder = make_folder("log_dir", claims.own_folder(folder))
        self.__writer = Writer(folder, file_prefix, file_suffix, *options, exports)
        self._mslab_pool: dict[tuple[str, str], Any] = {}
        self._mslab_inbox, self.__mode, self.__closed = Inbox(), "train", False
        self.__sketch: Sketch | None = None
        self.__has_graph = False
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
        return str(self.__writer.events)

    def set_mode(self, mode: str) -> None:
        """In 'eval' mode the values of summary ops are not recorded; in 'train' mode they are."""
        self.__mode = checks.one_of("mode", mode, ("train", "eval"))

    def add_value(self, plugin: str, name: str, value: Any) -> None:
        """Keep a value for the next `record`, in place of any other of this plugin and name.

        The plugins 'scalar', 'histogram', 'image' and 'tensor' take a Tensor. 'graph' takes what
        `graph_of` gives, and those for lineage take their messages.
        """
        if plugin in KINDS:
            check_value("add_value", plugin, name, value)
            self._mslab_pool[plugin, name] = value._data.copy(order="K")
        elif plugin not in MESSAGES:
            known = ", ".join([*KINDS, *MESSAGES])
            raise ValueError(f"There is no plugin {plugin!r}. Choose from {known}.")
        elif isinstance(value, getattr(messages(), MESSAGES[plugin][0])):
            self._mslab_pool[plugin, name] = value
        else:
            raise TypeError(
                f"The plugin {plugin!r} takes a {MESSAGES[plugin][0]} message, but got "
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
        pool = (self._mslab_inbox.values if self.__mode == "train" else {}) | self._mslab_pool
        self._mslab_pool, self._mslab_inbox.values = {}, {}
        kept = {key: pool[key] for key in pool if not plugin_filter or plugin_filter(key[0])}
        return self.__writer.write(step, kept)

    def flush(self) -> None:
        """Nothing is left to do: `record` hands each event to the operating system at once."""

    def close(self) -> None:
        """Close the files. Values that were added but not recorded are dropped."""
        if not self.__closed:
            self.__take_graph()
            self.__stop_looking()
            self.__closed, self._mslab_inbox.wanted = True, ()
            self.__writer.close()

    # The graph

    def __look_for(self, network: Cell | None) -> None:
        if network is not None and self.__sketch is None and not self.__has_graph:
            self.__sketch = Sketch(network)
            join(self.__sketch)

    def __take_graph(self) -> None:
        sketch = self.__sketch
        if sketch and sketch.message is not None:
            self.__writer.write(0, {("graph", ""): sketch.message})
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


def make_folder(argument: str, path: Any) -> Path:
    """The folder as an absolute path, so that a later `chdir` does not move the run."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path).strip():
        raise TypeError(f"{argument} must be the path of a folder, but got {path!r:.60}.")
    folder = Path(path).expanduser().absolute()
    if folder.is_file():
        raise NotADirectoryError(f"{argument} must be a folder, but {folder} is a file.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def wants_npy(options: Any) -> bool:
    if options is not None:
        checks.of_type("export_options", options, dict)
    if options not in (None, {}, {"tensor_format": None}, {"tensor_format": "npy"}):
        raise ValueError(
            f"export_options can only be {{'tensor_format': 'npy'}}, but got {options!r:.80}."
        )
    return bool(options and options["tensor_format"])


def _check_cell(name: str, cell: Any) -> None:
    if cell is not None and not isinstance(cell, Cell):
        raise TypeError(f"{name} must be a Cell, but got {type(cell).__name__}.")
