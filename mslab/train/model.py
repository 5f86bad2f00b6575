"""Model: the training loop, written once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from mslab import nn
from mslab._base import checks
from mslab._base.facts import wrong_type
from mslab.nn.calling import compiled
from mslab.nn.metrics import Loss, get_metrics
from mslab.parallel import settings
from mslab.tensor import Tensor
from mslab.train import amp, together
from mslab.train.callback import MOMENTS, Callback, Hooks, RunArgs, RunContext, as_list
from mslab.train.dataset_helper import DatasetHelper
from mslab.train.monitors import TimeMonitor


class Model:
    """A network with its loss, optimizer and metrics, ready to train, evaluate and predict.

    Args:
        network: a Cell. Without `loss_fn` it must compute the loss itself, and without
            `optimizer` it must also update its own weights, as a TrainOneStepCell does.
        metrics: a set of names such as `{"accuracy"}`, or a dict from names to Metric objects.
        eval_network: the Cell that `eval` runs, in place of the network with its loss.
        eval_indexes: where that Cell's outputs hold `[loss, prediction, label]`. If None, each
            metric is given all of the outputs.
        amp_level, boost_level, kwargs: see `amp.build_train_network`.

    >>> from mindspore.train import Model
    >>> x = np.array([[1], [2]], np.float32)
    >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    >>> model.train(20, data)  # it learns y = 2x
    >>> round(model.predict(Tensor([[3.0]])).item(), 2)
    6.0
    """

    def __init__(
        self,
        network: Any,
        loss_fn: Any = None,
        optimizer: Any = None,
        metrics: Any = None,
        eval_network: Any = None,
        eval_indexes: list[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        **kwargs: Any,
    ) -> None:
        _check_parts(network, loss_fn, optimizer)
        if optimizer is None and (kwargs or amp_level != "O0"):
            names = ", ".join(kwargs) or "amp_level"
            raise ValueError(f"Model got {names}, which it cannot use without an optimizer.")
        self._network, self._loss_fn, self._optimizer = network, loss_fn, optimizer
        self._amp_level, self._boost_level, self.__amp_options = amp_level, boost_level, kwargs
        # For subclasses whose `_build_train_network` began as a copy of MindSpore's.
        self._loss_scale_manager = kwargs.get("loss_scale_manager")
        self._loss_scale_manager_set = "loss_scale_manager" in kwargs
        self._keep_bn_fp32 = kwargs.get("keep_batchnorm_fp32")
        self._parallel_mode = settings.get_auto_parallel_context("parallel_mode")
        self._backbone_is_train, self.__trained_steps = False, 0
        with together.no_broadcast_yet():
            self._train_network = self._build_train_network()
        self._build_eval_network(metrics, eval_network, eval_indexes)

    def _build_train_network(self) -> Any:
        """The Cell that makes one step from one batch. Override this to train in your own way."""
        if self._optimizer is not None:
            return amp.build_train_network(
                self._network,
                self._optimizer,
                self._loss_fn,
                level=self._amp_level,
                boost_level=self._boost_level,
                **self.__amp_options,
            )
        if self._loss_fn is not None:
            return nn.WithLossCell(self._network, self._loss_fn)
        return self._network

    def _build_eval_network(self, metrics: Any, eval_network: Any, eval_indexes: Any) -> None:
        self._metric_fns = get_metrics(metrics) or {}
        if self._metric_fns and eval_network is None:
            if self._loss_fn is None:
                raise ValueError("With metrics, Model also needs a loss_fn or an eval_network.")
            eval_network, eval_indexes = nn.WithEvalCell(self._network, self._loss_fn), [0, 1, 2]
        if eval_indexes is not None and (type(eval_indexes) is not list or len(eval_indexes) != 3):
            raise ValueError(
                "eval_indexes must list three positions, those of the loss, the prediction and "
                f"the label, but got {eval_indexes!r}."
            )
        self._eval_network, self._eval_indexes = eval_network, eval_indexes

    @property
    def train_network(self) -> Any:
        """The Cell that `train` calls for each batch."""
        return self._train_network

    @property
    def eval_network(self) -> Any:
        """The Cell that `eval` calls for each batch."""
        return self._eval_network

    @property
    def predict_network(self) -> Any:
        """The Cell that `predict` calls."""
        return self._network

    def train(
        self,
        epoch: int,
        train_dataset: Any,
        callbacks: Any = None,
        dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Make one step for each batch of the dataset, `epoch` times over.

        Args:
            callbacks: a Callback, or a list of them.
            dataset_sink_mode: with True, an epoch is `sink_size` steps (-1: the whole dataset).
            initial_epoch: the number of epochs already done, when resuming.

        >>> from mindspore.train import Model
        >>> x = np.array([[1], [2]], np.float32)
        >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
        >>> model.train(1, data)  # one step: 0 - 0.1 * (-10)
        >>> net.weight.item()
        1.0
        """
        epochs = _epochs(epoch, initial_epoch)
        batches = DatasetHelper(train_dataset, dataset_sink_mode, sink_size)
        self._train(epochs, batches, as_list(callbacks))

    def fit(
        self,
        epoch: int,
        train_dataset: Any,
        valid_dataset: Any = None,
        valid_frequency: int | list[int] = 1,
        callbacks: Any = None,
        dataset_sink_mode: bool = False,
        valid_dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """`train`, and evaluate on `valid_dataset` at the end of an epoch.

        `valid_frequency` is every how many epochs to do so, or a list of those epochs.

        >>> from mindspore.train import History, Model
        >>> x = np.array([[1], [2]], np.float32)
        >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1), {"mae"})
        >>> history = History()
        >>> model.fit(2, data, valid_dataset=data, callbacks=history)
        >>> [float(error) for error in history.history["mae"]]
        [1.5, 0.75]
        """
        epochs, callbacks = _epochs(epoch, initial_epoch), as_list(callbacks)
        batches = DatasetHelper(train_dataset, dataset_sink_mode, sink_size)
        _refuse_old_hooks(callbacks)
        if valid_dataset is None:
            return self._train(epochs, batches, callbacks)
        self.__check_metrics()
        if not isinstance(valid_frequency, list):
            every = checks.plain_int("valid_frequency", valid_frequency)
            valid_frequency = [number for number in epochs if number % every == 0]
        valid = DatasetHelper(valid_dataset, valid_dataset_sink_mode)
        self._train(epochs, batches, callbacks, valid, valid_frequency)

    def _train(
        self,
        epochs: range,
        batches: DatasetHelper,
        callbacks: list[Callback],
        valid: DatasetHelper | None = None,
        valid_epochs: Iterable[int] = (),
    ) -> None:
        args = self.__run_args("train", batches, callbacks)
        args.update(
            train_network=self._train_network,
            train_dataset=batches._mslab_dataset,
            train_dataset_element=None,
            loss_fn=self._loss_fn,
            optimizer=self._optimizer,
            epoch_num=len(epochs),
        )
        if valid is not None:
            args.update(valid_dataset=valid._mslab_dataset)
        self.__trained_steps = max(self.__trained_steps, (epochs.start - 1) * args.batch_num)
        run = RunContext(args)
        together.begin(args)
        with _entered(callbacks) as callbacks:
            hooks = Hooks(callbacks, "train", run)
            self.__set_mode(self._train_network, True)
            hooks.call("begin")
            for args["cur_epoch_num"] in epochs:
                hooks.call("epoch_begin")
                self.__train_epoch(batches, hooks)
                if valid is not None and args.cur_epoch_num in valid_epochs:
                    self.__validate(valid, callbacks, args)
                hooks.call("epoch_end")
                args.pop("metrics", None)
                args.pop("eval_results", None)
                if together.stops(run):
                    break
            hooks.call("end")

    def __train_epoch(self, batches: DatasetHelper, hooks: Hooks) -> None:
        network, run = self._train_network, hooks.context
        args, before, after = run.original_args(), hooks.at["step_begin"], hooks.at["step_end"]
        step = network if before or after or not batches._mslab_can_sink() else _sunk(network)
        is_shared = args.device_number > 1
        for batch in batches:
            if len(batch) != 2 and self._loss_fn is not None:
                raise _not_data_and_label(batch)
            args["cur_step_num"] += 1
            args["train_dataset_element"] = batch
            for hook in before:
                hook(run)
            if not self._backbone_is_train:  # a callback has called `eval` or `predict`
                self.__set_mode(network, True)
            args["net_outputs"] = step(*batch)
            self.__trained_steps += 1
            for hook in after:
                hook(run)
            if together.stops(run) if is_shared else run._stop_requested:
                break

    def __validate(self, batches: DatasetHelper, callbacks: list[Callback], args: RunArgs) -> None:
        """Evaluate within `fit`, and leave the results for the hooks at the epoch's end."""
        watching = [each for each in callbacks if type(each) is TimeMonitor or not _built_in(each)]
        inner = RunArgs(args | self.__run_args("eval", batches, callbacks))
        self.__evaluate(batches, watching, inner, eval_loss=Loss())
        args.update(metrics=inner.metrics, eval_results=inner.eval_results)

    def eval(
        self, valid_dataset: Any, callbacks: Any = None, dataset_sink_mode: bool = False
    ) -> dict[str, Any]:
        """Run the network over a dataset without training it, and return each metric by name.

        >>> from mindspore.train import Model
        >>> x = np.array([[1], [2]], np.float32)
        >>> data = ds.NumpySlicesDataset((x, 2 * x), shuffle=False).batch(2)
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1), {"mae"})
        >>> float(model.eval(data)["mae"])  # the errors are 2 and 4
        3.0
        """
        self.__check_metrics()
        batches, callbacks = DatasetHelper(valid_dataset, dataset_sink_mode), as_list(callbacks)
        args = self.__run_args("eval", batches, callbacks)
        with _entered(callbacks) as callbacks:
            return self.__evaluate(batches, callbacks, args)

    def __evaluate(
        self, batches: DatasetHelper, callbacks: list, args: RunArgs, eval_loss: Loss | None = None
    ) -> dict[str, Any]:
        args.update(eval_network=self._eval_network, valid_dataset=batches._mslab_dataset)
        hooks = Hooks(callbacks, "eval", RunContext(args))
        metrics = list(self._metric_fns.values())
        if eval_loss is not None and self._eval_indexes:
            metrics.append(eval_loss)
        for metric in metrics:
            metric.clear()
        hooks.call("begin")
        self.__set_mode(self._eval_network, False)
        hooks.call("epoch_begin")
        for batch in batches:
            args["cur_step_num"] += 1
            args["eval_dataset_element"] = batch
            hooks.call("step_begin")
            args["net_outputs"] = outputs = self._eval_network(*batch)
            hooks.call("step_end")
            self.__update(metrics, outputs)
            if hooks.context.get_stop_requested():
                break
        hooks.call("epoch_end")
        args.metrics = {name: metric.eval() for name, metric in self._metric_fns.items()}
        if eval_loss is not None:
            extra = {"eval_loss": eval_loss.eval()} if self._eval_indexes else {}
            args.eval_results = args.metrics | extra
        hooks.call("end")
        return args.metrics

    def __update(self, metrics: list, outputs: Any) -> None:
        outputs = outputs if isinstance(outputs, tuple | list) else (outputs,)
        if self._eval_indexes is None:
            for metric in metrics:
                metric.update(*outputs)
            return
        if max(self._eval_indexes) >= len(outputs):
            raise ValueError(
                f"eval_indexes is {self._eval_indexes}, but eval_network has {len(outputs)} "
                "outputs. It should return the loss, the prediction and the label."
            )
        loss, prediction, label = (outputs[index] for index in self._eval_indexes)
        for metric in metrics:
            metric.update(*((loss,) if isinstance(metric, Loss) else (prediction, label)))

    def predict(self, *predict_data: Any, backend: str | None = None, config: Any = None) -> Any:
        """The network's output for one batch of tensors, with Dropout and its like switched off.

        `backend` and `config` choose an engine on other devices.

        >>> from mindspore.train import Model
        >>> Model(nn.Dense(4, 3)).predict(ops.ones((8, 4))).shape
        (8, 3)
        """
        if backend not in (None, "lite"):
            raise ValueError(f"backend must be None or 'lite', but got {backend!r}.")
        for item in predict_data:
            if not isinstance(item, Tensor | int | float | str | None):
                raise wrong_type(
                    f"predict takes Tensors, but got {type(item).__name__}. Wrap an array as "
                    "Tensor(array), and give a dataset one batch at a time.",
                    type(item),
                )
            if isinstance(item, Tensor) and item.size == 0:
                raise ValueError(f"predict got an empty tensor, of shape {item.shape}.")
        self.__set_mode(self._network, False)
        return self._network(*predict_data)

    def __set_mode(self, network: Any, training: bool) -> None:
        network.set_train(training)
        self._backbone_is_train = training

    def __run_args(self, mode: str, batches: DatasetHelper, callbacks: list[Callback]) -> RunArgs:
        return RunArgs(
            mode=mode,
            network=self._network,
            batch_num=batches.sink_size(),
            cur_step_num=0,
            trained_steps=self.__trained_steps,  # before this run, so an evaluation has its place
            list_callback=callbacks,
            dataset_sink_mode=False,  # as on any CPU: the hooks fire at every step
            parallel_mode=self._parallel_mode,
            device_number=together.count(self._parallel_mode),
        )

    def __check_metrics(self) -> None:
        if not self._metric_fns:
            raise ValueError("There is nothing to evaluate. Give Model metrics={'accuracy'}.")


@contextmanager
def _entered(callbacks: list[Callback]) -> Iterator[list[Callback]]:
    """Enter each callback, so that its `__exit__` runs however the run ends."""
    with ExitStack() as stack:
        targets = [(stack.enter_context(each), each) for each in callbacks]
        yield [target if isinstance(target, Callback) else each for target, each in targets]


def _built_in(callback: Callback) -> bool:
    return type(callback).__module__.startswith("mslab.train.") and not any(
        name.startswith("on_eval_") for name in vars(callback)
    )


def _sunk(network: Any) -> Any:
    """With no callback between the steps, batches can go straight into the graph."""
    graphs = type(network).__call__ is nn.Cell.__call__ and compiled(network)
    return graphs.unattended() if graphs else network


def _epochs(epoch: Any, initial_epoch: Any) -> range:
    if hasattr(epoch, "create_tuple_iterator"):
        raise TypeError("The number of epochs comes first: model.train(1, dataset).")
    if checks.plain_int("initial_epoch", initial_epoch, low=0) >= checks.plain_int("epoch", epoch):
        raise ValueError(
            f"initial_epoch is {initial_epoch} and epoch is {epoch}, which leaves nothing to do. "
            "epoch counts from the very start, not from initial_epoch."
        )
    return range(initial_epoch + 1, epoch + 1)


def _check_parts(network: Any, loss_fn: Any, optimizer: Any) -> None:
    for name, part in {"network": network, "loss_fn": loss_fn, "optimizer": optimizer}.items():
        if isinstance(part, type):
            raise TypeError(f"{name} is the class {part.__name__}. Make one: {part.__name__}(...).")
    if not isinstance(network, nn.Cell):
        raise TypeError(f"network must be a Cell, but got {type(network).__name__}.")
    if isinstance(loss_fn, nn.Optimizer):
        raise TypeError("loss_fn got an optimizer. The order is Model(network, loss, optimizer).")


def _refuse_old_hooks(callbacks: list[Callback]) -> None:
    for each in callbacks:
        old = [name for name in MOMENTS if name in vars(type(each))]
        if old and not _built_in(each):
            raise ValueError(
                f"fit both trains and evaluates, so {type(each).__name__}.{old[0]} is ambiguous. "
                f"Rename it on_train_{old[0]} or on_eval_{old[0]}."
            )


def _not_data_and_label(batch: Any) -> ValueError:
    return ValueError(
        f"With a loss_fn, the dataset must have two columns, data and label, but it has "
        f"{len(batch)}. Choose two with dataset.project([...]), or compute the loss in the network."
    )
