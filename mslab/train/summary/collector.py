"""SummaryCollector: the callback that decides what of a run is recorded, and when."""

from __future__ import annotations

import math
import os
import re
import weakref
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mslab.nested import tensors_in
from mslab.notices import say
from mslab.ops.setting import check_setting
from mslab.ops.summary import KINDS
from mslab.train.callback import Callback, RunContext, check_count, loss_of, number_in
from mslab.train.parts import coming_rate, parts_of
from mslab.train.summary import lineage
from mslab.train.summary.record import SummaryRecord, make_folder, wants_npy

__all__ = ["SummaryCollector"]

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
        collect_freq: record the first step, and then every so many. If you leave it out,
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
        self._freq = check_count("collect_freq", collect_freq, least=1)
        check_count("num_process", num_process, least=1)
        limits = {"collect_tensor_freq": collect_tensor_freq, "max_file_size": max_file_size}
        for name, value in limits.items():
            if value is not None:
                check_count(name, value, least=1)
        self._wanted, self._pattern = _choices(collect_specified_data, keep_default_action)
        self._custom = lineage.of_custom(custom_lineage_data)
        self._tensor_freq = collect_tensor_freq
        wants_npy(export_options)
        self._options: Any = {"max_file_size": max_file_size, "export_options": export_options}
        self._folder = make_folder("summary_dir", summary_dir)
        self._record: Any = None
        self._training: Any = None  # the state of the run, while it lasts
        self._trained: Any = lambda: None  # a weak reference to the last run's training network
        self._optimizer: Any = None
        self._step = self._epochs = self._depth = 0

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *err: Any) -> None:
        self._depth -= 1
        if self._training is not None and self._depth <= self._training_depth:
            self._end_training()  # an error or an interrupt: keep what there is
        if self._training is None:
            self._close()

    def begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if sum(isinstance(each, SummaryCollector) for each in args.list_callback) > 1:
            raise ValueError("There is more than one SummaryCollector among the callbacks.")
        if args.mode == "train":
            self._begin_training(args)

    def epoch_begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self._training and not args.cur_step_num and args.cur_epoch_num > 1:
            self._epochs = args.cur_epoch_num - 1  # a resumed run starts late
            self._step = self._epochs * args.batch_num

    def step_begin(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is not self._training:
            return
        step, first = self._step + 1, args["cur_step_num"] == 1
        self._due = first or not step % self._freq
        self._looking = first or not step % self._look_gap
        tensors = ("tensor",) if first or not step % self._tensor_gap else ()
        self._record._inbox.wanted = (_SMALL_KINDS if self._due else ()) + tensors
        if self._due:
            self._rate = coming_rate(self._optimizer)

    def step_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is not self._training:
            return
        self._step += 1
        record = self._record
        if self._due and "collect_metric" in self._wanted:
            self._add_numbers({"loss": _loss(args), "learning_rate": self._rate}, "auto")
        if self._looking:
            self._look(args)
        if args["cur_step_num"] == 1:
            self._first_rate = self._rate
            self._add_training_lineage(args)
        if record._inbox.wanted:
            record.record(self._step)
        record._inbox.wanted, self._looking = (), False  # an evaluation's ops are not recorded

    def epoch_end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self._training and (results := args.get("eval_results")) is not None:
            self._evaluated(args.metrics, results, args.valid_dataset)  # under `fit`

    def end(self, run_context: RunContext) -> None:
        args = run_context.original_args()
        if args is self._training:
            self._end_training()
        elif args.mode == "eval" and "eval_results" not in args:
            self._evaluated(args.metrics, args.metrics, args.valid_dataset)

    def _begin_training(self, args: Any) -> None:
        self._close()
        if self._trained() is not args.train_network:  # the same model again goes on counting
            self._step = self._epochs = 0
            self._trained = weakref.ref(args.train_network)
        network, self._optimizer, _ = parts_of(args.network, args.optimizer)
        self._open(network if "collect_graph" in self._wanted else None)
        self._training, self._training_depth = args, self._depth - 1
        self._looking, self._rate, self._first_rate = False, None, None
        self._plan(args.epoch_num * args.batch_num)
        weights = self._optimizer.parameters if self._optimizer else args.network.trainable_params()
        pattern = self._pattern
        self._weights = {i: w for i, w in enumerate(weights) if pattern and pattern.match(w.name)}
        if pattern and pattern.pattern and not self._weights:
            names = ", ".join(each.name for each in weights[:4])
            say(f"histogram_regular matches the start of no parameter's name, such as {names}.")
        if self._weights and self._optimizer is not None:
            self._optimizer._mslab_observers += (self._observe,)
        if "collect_dataset_graph" in self._wanted:
            self._record.add_value("dataset_graph", "", lineage.of_pipeline(args.train_dataset))

    def _plan(self, steps: int) -> None:
        def rounded(gap: float) -> int:
            return math.ceil(gap / self._freq) * self._freq

        gap = min(steps / _LOOKS, max(_WIDEST_GAP, steps / _MOST_LOOKS))
        self._look_gap = rounded(gap) if self._freq is _TEN else self._freq
        self._tensor_gap = self._tensor_freq or rounded(steps / _TENSORS)

    def _end_training(self) -> None:
        args, optimizer, self._training = self._training, self._optimizer, None
        if optimizer is not None:
            optimizer._mslab_observers = tuple(
                o for o in optimizer._mslab_observers if o != self._observe
            )
        self._optimizer, self._weights = None, {}
        if "net_outputs" in args:
            self._add_training_lineage(args)
            self._epochs += math.ceil(args.cur_step_num / args.batch_num)
        # An interrupted step may have left the half of its values.
        self._record.record(self._step, plugin_filter=lambda plugin: plugin not in KINDS)
        self._close()

    def _observe(self, gradients: Sequence[np.ndarray]) -> None:
        if self._looking:
            for position, weight in self._weights.items():
                gradient = gradients[position].copy(order="K")
                self._record._pool["histogram", f"{weight.name}/gradient"] = gradient

    def _look(self, args: Any) -> None:
        pool = self._record._pool  # `record` follows at once, so these need no copies
        for weight in self._weights.values():
            pool["histogram", f"{weight.name}/auto"] = weight._data
        batch = tensors_in(args.train_dataset_element)[:1]
        if batch and "collect_input_data" in self._wanted:
            kind, samples = _samples(batch[0]._data)
            if kind == "image" or (kind and args["cur_step_num"] == 1):
                pool[kind, "input_data/auto"] = samples

    def _add_numbers(self, values: dict[str, Any], suffix: str) -> None:
        for name, value in values.items():
            if (number := number_in(value)) is not None:
                self._record._pool["scalar", f"{name}/{suffix}"] = np.float64(number)

    def _add_training_lineage(self, args: Any) -> None:
        if "collect_train_lineage" in self._wanted:
            # While it runs, the epochs that are planned. Afterwards, those that were begun.
            done = math.ceil(args.cur_step_num / args.batch_num)
            epochs = self._epochs + (done if self._training is None else args.epoch_num)
            message = lineage.of_training(args, epochs, self._first_rate, _loss(args))
            self._record.add_value("train_lineage", "", message)

    def _evaluated(self, metrics: dict[str, Any], results: dict[str, Any], dataset: Any) -> None:
        if self._record is None:
            self._open(None)
        if "collect_metric" in self._wanted:
            self._add_numbers(
                {str(k).replace("eval_loss", "loss"): results[k] for k in results}, "eval"
            )
        if "collect_eval_lineage" in self._wanted:
            self._record.add_value("eval_lineage", "", lineage.of_evaluation(metrics, dataset))
        self._record.record(self._step)

    def _open(self, network: Any) -> None:
        self._record = SummaryRecord(self._folder, network=network, **self._options)
        self._record._inbox.wanted = ()
        if self._custom.user_info:
            self._record.add_value("custom_lineage_data", "", self._custom)

    def _close(self) -> None:
        if self._record is not None:
            self._record.close()
        self._record = None


def _choices(given: Any, keep_default: bool) -> tuple[set[str], re.Pattern[str] | None]:
    """The switches that are on, and which parameters get histograms."""
    if given is not None and not isinstance(given, dict):
        raise TypeError(f"collect_specified_data must be a dict, but got {type(given).__name__}.")
    check_setting("keep_default_action", keep_default, bool)
    usual: dict[str, Any] = dict.fromkeys(_SWITCHES, True) | {"histogram_regular": None}
    chosen = (usual if keep_default else {}) | (given or {})
    if chosen.pop("collect_landscape", None):
        raise NotImplementedError("Loss landscapes are left out of mslab: drop collect_landscape.")
    if unknown := chosen.keys() - usual.keys():
        raise ValueError(
            f"collect_specified_data has no key {unknown.pop()!r}. It has {', '.join(usual)}."
        )
    wanted = {name for name in _SWITCHES if check_setting(name, chosen.get(name, False), bool)}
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


def _loss(args: Any) -> float | None:
    outputs = args["net_outputs"]
    return (
        None if isinstance(outputs, tuple | list) and not outputs else number_in(loss_of(outputs))
    )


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
