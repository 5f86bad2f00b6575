"""SummaryCollector: the callback that decides what of a run is recorded, and when."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mslab._base import checks
from mslab._base.notices import say
from mslab.nested import tensors_in
from mslab.ops.summary import KINDS
from mslab.tensor import Tensor
from mslab.train.callback import Callback, RunContext, loss_of, number_in
from mslab.train.parts import coming_rate, parts_of
from mslab.train.summary import lineage, progress
from mslab.train.summary.record import SummaryRecord, make_folder, wants_npy

_SWITCHES = (
    "collect_metric",
    "collect_graph",
    "collect_train_lineage",
    "collect_eval_lineage",
    "collect_input_data",
    "collect_dataset_graph",
)
_LOOKS, _MOST_LOOKS, _WIDEST_GAP = 10, 200, 200  # for histograms and inputs, by default
_TENSORS = 20  # steps of a run at which TensorSummary is recorded, by default
_SAMPLES, _SAMPLE_VALUES = 16, 2**18  # at most, of the inputs
_SMALL_KINDS = tuple(kind for kind in KINDS if kind != "tensor")


class _NotGiven(int):
    """A default that can be told from the same number given by the caller."""


_TEN = _NotGiven(10)


class SummaryCollector(Callback):
    """Records a run in a folder, for `mslab insight` to show.

    It keeps the loss, the learning rate, metrics, hyperparameters, the graph, sample inputs,
    histograms of weights and gradients, and the values of the network's summary ops.

    Args:
        collect_freq: record the first step, every so many, and the last. If you leave it out,
            histograms and inputs, which cost more, are recorded only about 10 times in a short run.
        num_process: tunes MindSpore's writers. Here the training thread writes.
        collect_specified_data: a dict. False for `collect_metric`, `collect_graph`,
            `collect_input_data`, `collect_dataset_graph`, `collect_train_lineage` or
            `collect_eval_lineage` leaves that out. `histogram_regular` is a regular expression
            for the start of the names of the parameters that get histograms; None means all.
        keep_default_action: with False, only what `collect_specified_data` names is recorded.
        custom_lineage_data: hyperparameters of your own, such as `{"dropout": 0.5}`.
        collect_tensor_freq: `collect_freq` for TensorSummary. By default, about 20 times in a run.
        max_file_size, export_options: see SummaryRecord.

    >>> from pathlib import Path
    >>> from mindspore.train import Model, SummaryCollector
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> model.train(2, data, callbacks=SummaryCollector("runs/line"))
    >>> len(list(Path("runs/line").glob("events.*")))  # the values, and how the run was set up
    2
    """

    def __init__(
        self,
        summary_dir: str | os.PathLike[str],
        collect_freq: int = _TEN,
        num_process: int = 32,
        collect_specified_data: dict[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: dict[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: dict[str, str | None] | None = None,
    ) -> None:
        self.__freq = checks.plain_int("collect_freq", collect_freq)
        checks.plain_int("num_process", num_process)
        limits = {"collect_tensor_freq": collect_tensor_freq, "max_file_size": max_file_size}
        for name, value in limits.items():
            if value is not None:
                checks.plain_int(name, value)
        self.__wanted, self.__pattern = _choices(collect_specified_data, keep_default_action)
        self.__custom = lineage.of_custom(custom_lineage_data)
        self.__tensor_freq = collect_tensor_freq
        wants_npy(export_options)
        self.__options: Any = {"max_file_size": max_file_size, "export_options": export_options}
        self.__folder = make_folder("summary_dir", summary_dir)
        self.__record: Any = None
        self.__training: Any = None  # the state of the run, while it lasts
        self.__optimizer: Any = None
        self.__depth, self.__loss_is_kept = 0, False

    def __enter__(self) -> Self:
        self.__depth += 1
        return self

    def __exit__(self, *err: Any) -> None:
        self.__depth -= 1
        if self.__training is not None and self.__depth <= self.__training_depth:
            self.__end_training()  # an error or an interrupt: keep what there is
        if self.__training is None:
            self.__close()

    def begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if sum(isinstance(each, SummaryCollector) for each in args.list_callback) > 1:
            raise ValueError("There is more than one SummaryCollector among the callbacks.")
        if args.mode == "train":
            self.__begin_training(args)

    def epoch_begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self.__training and not args.cur_step_num and args.cur_epoch_num > 1:
            self.__done.epochs = args.cur_epoch_num - 1  # a resumed run starts late
            self.__done.step = self.__done.epochs * args.batch_num

    def step_begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is not self.__training:
            return
        step, first = self.__done.step + 1, args["cur_step_num"] == 1
        self.__due = first or args["cur_step_num"] == self.__planned or not step % self.__freq
        self.__looking = first or not step % self.__look_gap
        tensors = ("tensor",) if first or not step % self.__tensor_gap else ()
        self.__record._mslab_inbox.wanted = (_SMALL_KINDS if self.__due else ()) + tensors
        if self.__due:
            self.__rate = coming_rate(self.__optimizer)
        if first and self.__done.first_rate is None:  # a resumed schedule has decayed since
            self.__done.first_rate = coming_rate(self.__optimizer, Tensor(np.zeros(1, np.int32)))

    def step_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is not self.__training:
            return
        self.__done.step += 1
        self.__outputs, self.__loss_is_kept = args["net_outputs"], self.__due
        record = self.__record
        if self.__due and "collect_metric" in self.__wanted:
            self.__add_numbers(
                {"loss": _loss(args["net_outputs"]), "learning_rate": self.__rate}, "auto"
            )
        if self.__looking:
            self.__look(args)
        if args["cur_step_num"] == 1:
            self.__add_training_lineage(args)
        if record._mslab_inbox.wanted:
            record.record(self.__done.step)
        record._mslab_inbox.wanted = ()  # an evaluation's ops are not recorded
        self.__looking = False

    def epoch_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self.__training and (results := args.get("eval_results")) is not None:
            self.__evaluated(args, results)  # under `fit`

    def end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self.__training:
            self.__end_training()
        elif args.mode == "eval" and "eval_results" not in args:
            self.__evaluated(args, args.metrics)

    def __begin_training(self, args: Any) -> None:
        self.__close()
        network, self.__optimizer, _ = parts_of(args.network, args.optimizer)
        self.__done = progress.of_training(args, self.__folder)
        self.__open(network if "collect_graph" in self.__wanted else None)
        self.__training, self.__training_depth = args, self.__depth - 1
        self.__looking, self.__rate, self.__outputs = False, None, None
        self.__plan(args.epoch_num * args.batch_num)
        weights = (
            self.__optimizer.parameters if self.__optimizer else args.network.trainable_params()
        )
        pattern = self.__pattern
        self.__weights = {i: w for i, w in enumerate(weights) if pattern and pattern.match(w.name)}
        if pattern and pattern.pattern and not self.__weights:
            names = ", ".join(each.name for each in weights[:4])
            say(f"histogram_regular matches the start of no parameter's name, such as {names}.")
        if self.__weights and self.__optimizer is not None:
            self.__optimizer._mslab_observers += (self.__observe,)
        if "collect_dataset_graph" in self.__wanted:
            self.__record.add_value("dataset_graph", "", lineage.of_pipeline(args.train_dataset))

    def __plan(self, steps: int) -> None:
        def rounded(gap: float) -> int:
            return math.ceil(gap / self.__freq) * self.__freq

        self.__planned = steps
        gap = min(steps / _LOOKS, max(_WIDEST_GAP, steps / _MOST_LOOKS))
        self.__look_gap = rounded(gap) if self.__freq is _TEN else self.__freq
        self.__tensor_gap = self.__tensor_freq or rounded(steps / _TENSORS)

    def __end_training(self) -> None:
        args, optimizer, self.__training = self.__training, self.__optimizer, None
        if optimizer is not None:
            optimizer._mslab_observers = tuple(
                o for o in optimizer._mslab_observers if o != self.__observe
            )
        self.__optimizer, self.__weights = None, {}
        # An interrupted step may have left the half of its values.
        self.__record.record(self.__done.step, plugin_filter=lambda plugin: plugin not in KINDS)
        if "net_outputs" in args:
            self.__record_last_step(args)
        self.__close()

    def __record_last_step(self, args: Any) -> None:
        """A run that is stopped early, too, ends with its last loss."""
        unseen = args.net_outputs is not self.__outputs  # an earlier callback raised, as at a NaN
        self.__done.step += unseen
        if "collect_metric" in self.__wanted and (unseen or not self.__loss_is_kept):
            self.__add_numbers({"loss": _loss(args.net_outputs)}, "auto")
        self.__add_training_lineage(args)
        self.__record.record(self.__done.step)
        self.__done.epochs += math.ceil(args.cur_step_num / args.batch_num)

    def __observe(self, gradients: Sequence[np.ndarray]) -> None:
        if self.__looking:
            for position, weight in self.__weights.items():
                gradient = gradients[position].copy(order="K")
                self.__record._mslab_pool["histogram", f"{weight.name}/gradient"] = gradient

    def __look(self, args: Any) -> None:
        pool = self.__record._mslab_pool  # `record` follows at once, so these need no copies
        for weight in self.__weights.values():
            pool["histogram", f"{weight.name}/auto"] = weight._data
        batch = tensors_in(args.train_dataset_element)[:1]
        if batch and "collect_input_data" in self.__wanted:
            kind, samples = _samples(batch[0]._data)
            if kind == "image" or (kind and args["cur_step_num"] == 1):
                pool[kind, "input_data/auto"] = samples

    def __add_numbers(self, values: dict[str, Any], suffix: str) -> None:
        for name, value in values.items():
            if (number := number_in(value)) is not None:
                self.__record._mslab_pool["scalar", f"{name}/{suffix}"] = np.float64(number)

    def __add_training_lineage(self, args: Any) -> None:
        if "collect_train_lineage" in self.__wanted:
            # While it runs, the epochs that are planned. Afterwards, those that were begun.
            done = math.ceil(args.cur_step_num / args.batch_num)
            epochs = self.__done.epochs + (done if self.__training is None else args.epoch_num)
            message = lineage.of_training(
                args, epochs, self.__done.first_rate, _loss(args.net_outputs)
            )
            self.__record.add_value("train_lineage", "", message)

    def __evaluated(self, args: Any, results: dict[str, Any]) -> None:
        if self.__record is None:
            self.__open(None)
        if "collect_metric" in self.__wanted:
            named = {"loss" if name == "eval_loss" else name: results[name] for name in results}
            self.__add_numbers(named, "eval")
        if "collect_eval_lineage" in self.__wanted:
            message = lineage.of_evaluation(args.metrics, args.valid_dataset)
            self.__record.add_value("eval_lineage", "", message)
        self.__record.record(progress.steps_trained(args, self.__folder))

    def __open(self, network: Any) -> None:
        self.__record = SummaryRecord(self.__folder, network=network, **self.__options)
        self.__record._mslab_inbox.wanted = ()
        if self.__custom.user_info:
            self.__record.add_value("custom_lineage_data", "", self.__custom)

    def __close(self) -> None:
        if self.__record is not None:
            self.__record.close()
        self.__record = None


def _choices(given: Any, keep_default: bool) -> tuple[set[str], re.Pattern[str] | None]:
    """The switches that are on, and which parameters get histograms."""
    if given is not None and not isinstance(given, dict):
        raise TypeError(f"collect_specified_data must be a dict, but got {type(given).__name__}.")
    checks.flag("keep_default_action", keep_default)
    usual: dict[str, Any] = dict.fromkeys(_SWITCHES, True) | {"histogram_regular": None}
    chosen = (usual if keep_default else {}) | (given or {})
    if chosen.pop("collect_landscape", None):
        raise NotImplementedError("Loss landscapes are left out of mslab: drop collect_landscape.")
    if unknown := chosen.keys() - usual.keys():
        raise ValueError(
            f"collect_specified_data has no key {unknown.pop()!r}. It has {', '.join(usual)}."
        )
    wanted = {name for name in _SWITCHES if checks.flag(name, chosen.get(name, False))}
    if "histogram_regular" not in chosen:
        return wanted, None
    regular = chosen["histogram_regular"]
    if not isinstance(regular, str | None):
        raise TypeError(f"histogram_regular must be a string or None, but got {regular!r:.60}.")
    try:
        return wanted, re.compile(regular or "")
    except re.error as error:
        raise ValueError(
            f"histogram_regular is no regular expression ({error}). Write, for example, "
            "'conv1|fc' for the names that start so, or '.*bias' for all biases."
        ) from None


def _loss(outputs: Any) -> float | None:
    is_empty = isinstance(outputs, tuple | list) and not outputs
    return None if is_empty else number_in(loss_of(outputs))


def _samples(batch: np.ndarray) -> tuple[str | None, np.ndarray]:
    """The first samples, and their kind: an image (N, C, H, W) if they look like pictures."""
    if not batch.ndim or not batch.size or batch.dtype.kind not in "fiub":
        return None, batch
    first = batch[: min(_SAMPLES, max(1, _SAMPLE_VALUES // (batch.size // len(batch))))]
    if first.ndim == 4 and first.shape[1] in (1, 3):
        return "image", first
    if first.ndim == 4 and first.shape[3] in (1, 3):
        return "image", first.transpose(0, 3, 1, 2)
    return "tensor" if first.size <= _SAMPLE_VALUES else None, first
