"""The callback that saves checkpoints while a model trains."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mslab import nn
from mslab.train.callback import Callback, RunContext, check_count
from mslab.train.serialization import (
    check_appended,
    check_path,
    refuse_unsupported,
    save_checkpoint,
)

__all__ = ["CheckpointConfig", "ModelCheckpoint"]

_POLICY = (
    "save_checkpoint_steps",
    "save_checkpoint_seconds",
    "keep_checkpoint_max",
    "keep_checkpoint_per_n_minutes",
)


@dataclass
class CheckpointConfig:
    """When `ModelCheckpoint` saves, what, and how many files it keeps.

    Args:
        save_checkpoint_steps: save every so many steps. If 0 or None, go by the seconds.
        keep_checkpoint_max: keep so many of the newest files. If 0 or None, go by the minutes.
        saved_network: the Cell to save, in place of the network with its optimizer.
        append_info: a list of 'epoch_num', 'step_num' and a dict of further values to save.
        exception_save: if training fails or is interrupted, save `..._breakpoint.ckpt`.
        crc_check: see `save_checkpoint`, also for the other arguments.
    """

    save_checkpoint_steps: int | None = 1
    save_checkpoint_seconds: int | None = 0
    keep_checkpoint_max: int | None = 5
    keep_checkpoint_per_n_minutes: int | None = 0
    integrated_save: bool = True
    async_save: bool | str = False
    saved_network: Any = None
    append_info: list | None = None
    enc_key: bytes | None = None
    enc_mode: str = "AES-GCM"
    exception_save: bool = False
    crc_check: bool = False
    remove_redundancy: bool = False
    format: str = "ckpt"

    def __post_init__(self) -> None:
        refuse_unsupported(
            self.format, enc_key=self.enc_key, remove_redundancy=self.remove_redundancy
        )
        given = [name for name in _POLICY if getattr(self, name) is not None]
        if not sum(check_count(name, getattr(self, name)) for name in given):
            raise ValueError(f"At least one of {', '.join(_POLICY)} must be above 0.")
        if not isinstance(self.saved_network, nn.Cell | None):
            raise TypeError(f"saved_network must be a Cell, but got {self.saved_network!r}.")
        if self.save_checkpoint_steps:
            self.save_checkpoint_seconds = None
        if self.keep_checkpoint_max:
            self.keep_checkpoint_per_n_minutes = None
        elif not self.keep_checkpoint_per_n_minutes:
            self.keep_checkpoint_max = 1
        self.append_dict = _appended(self.append_info) if self.append_info else None

    def get_checkpoint_policy(self) -> dict[str, Any]:
        """The settings that decide when and what to save."""
        return {name: getattr(self, name) for name in (*_POLICY, "saved_network")}


def _appended(append_info: Any) -> dict[str, Any]:
    if not isinstance(append_info, list):
        raise TypeError(f"append_info must be a list such as ['epoch_num'], not {append_info!r}.")
    values = {name: 0 for name in ("epoch_num", "step_num") if name in append_info}
    for item in append_info:
        if not isinstance(item, str):
            values |= check_appended(item)
        elif item not in ("epoch_num", "step_num"):
            raise ValueError(f"append_info knows 'epoch_num' and 'step_num', but got {item!r}.")
    return values


class ModelCheckpoint(Callback):
    """Save `PREFIX-EPOCH_STEP.ckpt` while training, and always after the last step.

    If the folder already has files with this prefix, it becomes `PREFIX_1`, then `PREFIX_2`...
    Only files that this callback wrote are ever deleted. `prefix` and `directory` may also be
    functions of the run's state; such a `prefix` gives the whole name.
    """

    def __init__(
        self,
        prefix: str | Callable[[Any], str] = "CKP",
        directory: str | Callable[[Any], str] | None = None,
        config: CheckpointConfig | None = None,
    ) -> None:
        if not isinstance(config, CheckpointConfig | None):
            raise TypeError(f"config must be a CheckpointConfig, but got {type(config).__name__}.")
        self._config = config or CheckpointConfig()
        self._directory = directory if callable(directory) else _make_folder(directory)
        self._prefix = self._asked_prefix = prefix if callable(prefix) else _check_prefix(prefix)
        self._written: dict[str, float] = {}  # each file, oldest first, with its time
        self._args: Any = None
        self._saved_step, self._saved_time = 0, time.monotonic()
        self._claim_prefix()

    @property
    def latest_ckpt_file_name(self) -> str:
        """The path of the newest checkpoint, or '' before the first."""
        return next(reversed(self._written), "")

    def step_end(self, run_context: RunContext) -> None:
        args, config = run_context.original_args(), self._config
        if args is not self._args:
            if "train_network" not in args or args.get("mode") == "eval":
                return
            self._args, self._saved_step = args, 0  # each run counts its steps anew
        if config.save_checkpoint_steps:
            due = args["cur_step_num"] >= self._saved_step + config.save_checkpoint_steps
        else:
            seconds = config.save_checkpoint_seconds
            due = seconds and time.monotonic() - self._saved_time > seconds
        if due:
            self._save_and_prune(args)

    def end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self._args and args.cur_step_num != self._saved_step:
            self._save_and_prune(args)

    def __exit__(self, *err: Any) -> None:
        args, self._args = self._args, None
        if any(err) and self._config.exception_save and args is not None:
            self._save(args, "_breakpoint.ckpt")

    def _save_and_prune(self, args: Any) -> None:
        path, now = self._save(args, ".ckpt"), time.monotonic()
        self._saved_step, self._saved_time = args.cur_step_num, now
        self._written.pop(path, None)
        if self._config.keep_checkpoint_max:
            surplus = [*self._written, path][: -self._config.keep_checkpoint_max]
        else:
            since = now - 60 * (self._config.keep_checkpoint_per_n_minutes or 0)
            surplus = [each for each, when in self._written.items() if when > since][1:]
        self._written[path] = now
        for each in surplus:
            del self._written[each]
            with suppress(OSError):  # moved away, or open in another program
                os.remove(each)

    def _save(self, args: Any, ending: str) -> str:
        config, directory = self._config, self._directory
        folder = _make_folder(directory(args) if callable(directory) else directory)
        if not self._written:
            self._claim_prefix()  # another run may have taken it since this callback was made
        if callable(self._prefix):
            name = _check_prefix(self._prefix(args))
        else:
            step_in_epoch = (args.cur_step_num - 1) % args.batch_num + 1
            name = f"{self._prefix}-{args.cur_epoch_num}_{step_in_epoch}"
        appended = dict(config.append_dict or {})
        for key in appended.keys() & {"epoch_num", "step_num"}:
            appended[key] += args[f"cur_{key}"]
        network = args.train_network if config.saved_network is None else config.saved_network
        path = os.path.join(folder, name + ending)
        save_checkpoint(network, path, append_dict=appended, crc_check=config.crc_check)
        return path

    def _claim_prefix(self) -> None:
        if callable(self._asked_prefix) or callable(self._directory):
            return
        pattern = re.compile(re.escape(self._asked_prefix) + r"(?:_(\d+))?-.*\.ckpt")
        matches = map(pattern.fullmatch, os.listdir(self._directory))
        runs = [int(match[1] or 0) for match in matches if match]
        if runs:
            self._prefix = f"{self._asked_prefix}_{max(runs) + 1}"


def _check_prefix(prefix: Any) -> str:
    if not isinstance(prefix, str) or "/" in prefix or os.sep in prefix:
        raise ValueError(f"prefix begins a file's name, but got {prefix!r}. Use directory= too.")
    return prefix


def _make_folder(directory: Any) -> str:
    folder = os.path.realpath("." if directory is None else check_path("directory", directory))
    os.makedirs(folder, exist_ok=True)
    return folder
