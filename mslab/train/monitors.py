"""Callbacks that watch a run and report on it."""

from __future__ import annotations

import math
import os
import time
from typing import Any
from weakref import WeakKeyDictionary

from mslab._base import checks
from mslab.parallel.world import here
from mslab.tensor import Tensor
from mslab.train.callback import Callback, RunContext, loss_of


class _JobSteps:
    """LossMonitor's lines count steps anew in each epoch. In a job's log, a note after the first
    line of each run gives what its chart needs to count them through, for each network apart."""

    def __init__(self) -> None:
        self._training = self._noted = None
        self._numbers: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # of the networks
        self._totals: dict[int, int] = {}  # the steps of each so far
        self._before = self._number = 0

    def count(self, args: Any) -> None:
        if args.get("mode") != "eval":
            if args is not self._training:  # which may resume at a later epoch
                skipped = (args.get("cur_epoch_num", 1) - 1) * args["batch_num"]
                network = args.get("network", self)  # a loop of the user's own may name none
                self._number = self._numbers.setdefault(network, len(self._totals) + 1)
                self._training, self._before = args, max(self._totals.get(self._number, 0), skipped)
            self._totals[self._number] = self._before + args["cur_step_num"]

    def note(self, args: Any) -> str:
        if args is self._noted:
            return ""
        self._noted = args
        if args.get("mode") == "eval":
            return "[mslab] mode: eval\n"
        total, which = self._totals[self._number], f", network: {self._number}" * (self._number > 1)
        return f"[mslab] total_step: {total}, steps_per_epoch: {args['batch_num']}{which}\n"


_job_steps = _JobSteps() if "MA_JOB_DIR" in os.environ else None


class LossMonitor(Callback):
    """Print the loss every `per_print_times` steps (0: never). Stop if it is NaN or infinite.

    >>> from mindspore.train import LossMonitor, Model
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> model.train(2, data, callbacks=LossMonitor())
    epoch: 1 step: 1, loss is 10.0
    epoch: 2 step: 1, loss is 2.5
    """

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = checks.plain_int("per_print_times", per_print_times, low=0)

    def step_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        loss, step = loss_of(args["net_outputs"]), args["cur_step_num"]
        if _job_steps:
            _job_steps.count(args)
        broken = isinstance(loss, float) and not math.isfinite(loss)
        if not broken and (not self._per_print_times or step % self._per_print_times):
            return
        place = f"epoch: {args.get('cur_epoch_num', 1)} step: {(step - 1) % args['batch_num'] + 1}"
        if broken:
            raise ValueError(
                f"At {place} the loss is {loss}, so training cannot go on. Lower the learning "
                "rate, scale the inputs to about 1, and check the data for NaN. Then build the "
                "network again, as its weights may be spoilt."
            )
        first = args["net_outputs"]
        if isinstance(first, tuple | list) and isinstance(first[0], Tensor):
            loss = first[0]  # one of several outputs prints as the tensor that it is
        note = _job_steps.note(args) if _job_steps and not here.rank else ""
        whose = f" (rank {here.rank})" * (here.size > 1)
        print(f"{place}, loss is {loss!s}{whose}\n{note}", end="", flush=True)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args.get("metrics"):
            print(f"Eval result: epoch {args.cur_epoch_num}, metrics: {args.metrics}")


class TimeMonitor(Callback):
    """Print how long each epoch took.

    Args:
        data_size: steps in an epoch, used only if the run does not know.
        data_time: also print how long a step waits for its batch.

    >>> from mindspore.train import Model, TimeMonitor
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> model.train(1, data, callbacks=TimeMonitor())
    Train epoch time: ... ms, per step time: ... ms
    """

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size, self.data_time = data_size, data_time
        self.__started: dict[str, float] = {}  # by kind of run: `fit` evaluates inside an epoch
        self.__waited = self.__idle_since = 0.0

    def epoch_begin(self, run_context: RunContext) -> None:
        mode = run_context.original_args().get("mode", "")
        self.__started[mode] = self.__idle_since = time.perf_counter()
        if mode == "train":
            self.__waited = 0.0

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self.__waited += time.perf_counter() - self.__idle_since

    def on_train_step_end(self, run_context: RunContext) -> None:
        self.__idle_since = time.perf_counter()

    def epoch_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        mode, steps = args.get("mode", ""), args.get("batch_num") or self.data_size or 1
        ms = 1000 * (time.perf_counter() - self.__started[mode])
        line = f"{mode.title()} epoch time: {ms:.3f} ms, per step time: {ms / steps:.3f} ms"
        if self.data_time and mode == "train":
            line += f" (data time: {1000 * self.__waited / steps:.3f} ms)"
        print(line, flush=True)


class History(Callback):
    """Keep each epoch's last loss, and under `fit` its metrics, as lists in `history`."""

    def __init__(self) -> None:
        self.history: dict[str, list] = {}
        self.epoch: Any = None

    def begin(self, run_context: RunContext) -> None:
        self.epoch = {"epoch": []}

    def epoch_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        self.epoch["epoch"].append(args.get("cur_epoch_num", 1))
        values = {"net_output": loss_of(args.net_outputs), **args.get("metrics", {})}
        for name, value in values.items():
            self.history.setdefault(name, []).append(value)
