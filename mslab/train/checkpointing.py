"""The callback that saves checkpoints while a model trains."""

from __future__ import annotations

import os
import time
import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mslab import nn
from mslab._base import checks
from mslab.formats.arguments import check_path, checkpoint_format, refuse_unsupported
from mslab.formats.checkpoint_contents import arrays_of, check_appended
from mslab.parallel import claims
from mslab.train.callback import Callback, RunContext
from mslab.train.run_files import RunFiles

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
        crc_check, format: see `save_checkpoint`, also for the other arguments.

    >>> from mindspore.train import CheckpointConfig, ModelCheckpoint
    >>> config = CheckpointConfig(save_checkpoint_steps=100, keep_checkpoint_max=3)
    >>> saver = ModelCheckpoint("net", "run", config)  # every 100 steps; the newest 3 stay
    >>> config.keep_checkpoint_max
    3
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
        refuse_unsupported(enc_key=self.enc_key, remove_redundancy=self.remove_redundancy)
        checkpoint_format(self.format)
        given = [name for name in _POLICY if getattr(self, name) is not None]
        if not sum(checks.plain_int(name, getattr(self, name), low=0) for name in given):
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

    Each run gets a prefix of its own: if this one is taken, `PREFIX_1`, then `PREFIX_2`...
    No other run's file is ever replaced or deleted. `prefix` and `directory` may also be
    functions of the run's state; such a `prefix` gives the whole name.

    >>> import os
    >>> from mindspore.train import Model, ModelCheckpoint
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> model.train(2, data, callbacks=ModelCheckpoint("line", "run"))
    >>> sorted(os.listdir("run"))
    ['line-1_1.ckpt', 'line-2_1.ckpt']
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
        self._prefix = prefix if callable(prefix) else _check_prefix(prefix)
        self.__files, self.__latest = RunFiles(), ""
        self.__args: Any = None
        self.__network: Any = None
        self.__saved_step, self.__saved_time = 0, time.monotonic()
        self.__left_at: tuple[Any, int] | None = None  # the network as the last `train` left it
        self.__goes_on = False  # whether this `train` starts from there, and so is the same run

    @property
    def latest_ckpt_file_name(self) -> str:
        """The path of the newest checkpoint, or '' before the first."""
        return self.__latest

    def begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if self.__left_at and _is_training(args):
            self.__goes_on = self.__left_at == _fingerprint(args["train_network"])

    def step_end(self, run_context: RunContext) -> None:
        args, config = run_context.original_args(), self._config
        if not _is_training(args):
            return
        is_other = args["train_network"] is not self.__network
        if is_other and not self.__goes_on:
            self.__files = RunFiles()
        if is_other or args is not self.__args:  # each `train` counts its steps anew
            self.__args, self.__network = args, args["train_network"]
            self.__saved_step, self.__goes_on = 0, False
        if config.save_checkpoint_steps:
            due = args["cur_step_num"] >= self.__saved_step + config.save_checkpoint_steps
        else:
            seconds = config.save_checkpoint_seconds
            due = seconds and time.monotonic() - self.__saved_time > seconds
        if due:
            self.__save_and_prune(args)

    def end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self.__args and args.cur_step_num != self.__saved_step:
            self.__save_and_prune(args)

    def __exit__(self, *err: Any) -> None:
        args = self.__args
        self.__args, self.__network, self.__goes_on = None, None, False
        if args is not None:
            self.__left_at = _fingerprint(args.train_network)
            if any(err) and self._config.exception_save:
                self.__files.spare(self.__save(args, "_breakpoint"))

    def __save_and_prune(self, args: Any) -> None:
        self.__latest = self.__save(args)
        self.__saved_step, self.__saved_time = args.cur_step_num, time.monotonic()
        if self._config.keep_checkpoint_max:
            self.__files.keep_newest(self._config.keep_checkpoint_max)
        else:
            self.__files.keep_one_in(60 * (self._config.keep_checkpoint_per_n_minutes or 0))

    def __save(self, args: Any, mark: str = "") -> str:
        config, directory, prefix = self._config, self._directory, self._prefix
        ending, write = f"{mark}.{config.format}", checkpoint_format(config.format).write
        folder = _make_folder(directory(args) if callable(directory) else directory)
        if callable(prefix):
            prefix = _check_prefix(prefix(args))
        else:
            step_in_epoch = (args.cur_step_num - 1) % args.batch_num + 1
            ending = f"-{args.cur_epoch_num}_{step_in_epoch}{ending}"
        prefix = claims.own_name(folder, prefix)
        appended = dict(config.append_dict or {})
        for key in appended.keys() & {"epoch_num", "step_num"}:
            appended[key] += args[f"cur_{key}"]
        network = args.train_network if config.saved_network is None else config.saved_network
        arrays = arrays_of(network, appended)
        return self.__files.add(
            folder, prefix, ending, lambda file: write(file, arrays, config.crc_check)
        )


def _is_training(args: Any) -> bool:
    return "train_network" in args and args.get("mode") != "eval"


def _fingerprint(network: Any) -> tuple[Any, int]:
    """Equal only for the same network with the same weights and optimizer's state."""
    checksum = 0
    for parameter in network.get_parameters():
        checksum = zlib.crc32(parameter.asnumpy().tobytes(), checksum)
    return weakref.ref(network), checksum


def _check_prefix(prefix: Any) -> str:
    if not isinstance(prefix, str) or "/" in prefix or os.sep in prefix:
        raise ValueError(f"prefix begins a file's name, but got {prefix!r}. Use directory= too.")
    return prefix


def _make_folder(directory: Any) -> str:
    folder = os.path.realpath("." if directory is None else check_path("directory", directory))
    os.makedirs(folder, exist_ok=True)
    return folder
