"""The network in training, and the ways of looking at it that leave no trace."""

from __future__ import annotations

import inspect
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mslab import nn
from mslab.debug.errors.sandbox import Abandoned, sandbox, swap
from mslab.debug.monitor.evaluation import class_axis
from mslab.debug.monitor.histogram import Histogram, root_mean_square
from mslab.debug.monitor.history import Snapshot
from mslab.debug.stepper.recorder import record
from mslab.debug.stepper.recording import Recording
from mslab.dispatch import Step
from mslab.listeners import Listener
from mslab.nested import map_leaves, tensors_in
from mslab.nn.optim.schedule import LearningRateSchedule
from mslab.tensor import Tensor, wrap
from mslab.train.callback import loss_of
from mslab.train.parts import coming_rate, parts_of, rates_of

CROSS_ENTROPIES = (nn.SoftmaxCrossEntropyWithLogits, nn.CrossEntropyLoss, nn.NLLLoss)
_NO_REHEARSAL = (
    "To look inside, the network would have to run once more. It is left alone, since it does "
    "what cannot be undone, such as using a file or an iterator."
)


class Probe:
    """Measures a network in training. It, its optimizer and its loss may lie inside a wrapper."""

    def __init__(self, network: Any, optimizer: Any = None, loss_fn: Any = None) -> None:
        network, self.optimizer, self.loss_fn = parts_of(network, optimizer, loss_fn)
        self.network = network
        # In the order of the gradients.
        self.trained = list(
            self.optimizer.parameters if self.optimizer else network.trainable_params()
        )
        known = dict.fromkeys(map(id, self.trained))
        every = [w for w in network.get_parameters() if id(w) in known] if network else []
        self.layers: dict[str, list[int]] = {_layer(weight): [] for weight in every}
        for position, weight in enumerate(self.trained):
            self.layers.setdefault(_layer(weight), []).append(position)
        self.chance: float | None = None
        self._tried_guessing = False
        self.trouble: str | None = None
        # Any step may turn out to be the last, so each leaves what a look at it needs.
        self._before, self._after = self._copies(), self._copies()
        self._gradients = self._copies()
        self._modes: list[tuple[nn.Cell, bool]] = []
        self._shares: list[float] = []

    def _copies(self) -> list[np.ndarray]:
        return [weight._data.copy(order="K") for weight in self.trained]

    def by_layer(self, arrays: Sequence[np.ndarray]) -> dict[str, Histogram]:
        return {name: Histogram.of(arrays[i] for i in at) for name, at in self.layers.items()}

    def keep_gradients(self, gradients: Sequence[np.ndarray]) -> None:
        for kept, gradient in zip(self._gradients, gradients, strict=True):
            kept[...] = gradient

    def keep_weights(self) -> None:
        """A step has ended."""
        self._before, self._after = self._after, self._before
        for kept, weight in zip(self._after, self.trained, strict=True):
            kept[...] = weight._data

    def let_go(self) -> None:
        self._before = self._after = self._gradients = []

    def keep_modes(self) -> None:
        """An evaluation may switch the cells over before the last step is looked at."""
        cells = self.network.cells_and_names() if self.network is not None else ()
        self._modes = [(cell, cell.training) for _, cell in cells]

    @np.errstate(all="ignore")
    def snapshot(self, batch: Sequence[Any], with_gradients: bool) -> Snapshot:
        """The step that ended last."""
        weights, updates = self.by_layer(self._before), {}
        for name, at in self.layers.items():
            moved = root_mean_square([self._after[i] - self._before[i] for i in at])
            updates[name] = float(np.divide(moved, weights[name].rms)) if moved else 0.0
        scale = getattr(self.optimizer, "loss_scale", 1.0)
        unscaled = self._gradients if scale == 1 else [each / scale for each in self._gradients]
        gradients = self.by_layer(unscaled) if with_gradients else {}
        return Snapshot(gradients, weights, self._activations(batch), updates)

    def _activations(self, batch: Sequence[Any]) -> dict[str, Histogram]:
        """Run the step's forward pass again, with the weights that it had."""
        if not batch or self.network is None or self.trouble:
            return {}
        layers, (inputs, label) = _LayerOutputs(), self._split(batch)
        try:
            with sandbox(layers) as undo:
                for weight, before in zip(self.trained, self._before, strict=True):
                    swap(undo, weight, "_data", before)
                for cell, training in self._modes:
                    swap(undo, cell, "training", training)
                    swap(undo, cell, "_mslab_hooks", [])  # the learner's hooks may be keeping count
                output = self.network(*inputs)
            if label is not None and self.chance is None:
                layers.enter(self.loss_fn, (output, label))
                if layers.chance is None and not self._tried_guessing:
                    layers.chance = self._loss_of_equal_scores(output, label)
        except Abandoned:
            self.trouble = _NO_REHEARSAL
            return {}
        except Exception as error:
            self.trouble = f"No activations were recorded ({type(error).__name__}: {error})."
            return {}
        self.chance = layers.chance if self.chance is None else self.chance
        return {name: Histogram.of([_unmasked(x)]) for name, x in layers.outputs.items()}

    def _loss_of_equal_scores(self, scores: Any, label: Any) -> float | None:
        """Guessing, for a loss of the learner's own that takes a softmax, however it reshapes."""
        self._tried_guessing, kinds = True, _Kinds()
        if self.loss_fn is None or not isinstance(scores, Tensor):
            return None
        with suppress(Exception, Abandoned), sandbox(kinds):
            loss = float(loss_of(self.loss_fn(wrap(np.zeros_like(scores._data)), label)))
            return loss if "softmax" in kinds.seen and 0 < loss < math.inf else None
        return None

    def record(self, batch: Sequence[Any]) -> Recording:
        """The forward and backward pass on a batch, for the stepper."""
        inputs, label = self._split(batch)
        loss = None if label is None else self.loss_fn
        try:
            with sandbox():
                return record(self.network, *inputs, loss=loss, label=label)
        except Abandoned:
            raise RuntimeError(_NO_REHEARSAL) from None

    def _split(self, batch: Sequence[Any]) -> tuple[Sequence[Any], Any]:
        """The network's inputs and the loss's label, as handles that the network may rebind."""
        batch = map_leaves(lambda tensor: wrap(tensor._data.view()), tuple(batch))
        if self.loss_fn is not None and len(batch) > 1:
            return batch[:-1], batch[-1]
        try:
            inspect.signature(self.network.construct).bind(*batch)
        except TypeError:
            return batch[:-1], None
        return batch, None

    # The learning rate

    @property
    def rate(self) -> float | None:
        """That of the coming step; of the first group, if there are several."""
        return coming_rate(self.optimizer)

    def set_rate(self, rate: float) -> None:
        """Groups keep their proportions, and a schedule its shape."""
        now, optimizer = self.rate, self.optimizer
        if now is None:
            raise ValueError("There is no learning rate to change: no optimizer was given.")
        if not optimizer.dynamic_lr:
            rates = rates_of(optimizer)
            if now:  # or else the proportions are those from before the rate was set to 0
                self._shares = [float(each) / now for each in rates]
            for each, share in zip(rates, self._shares or [1] * len(rates), strict=True):
                each.set_data(Tensor(np.full(each.shape, share * rate), each.dtype))
        elif not now or not rate:
            raise ValueError("A schedule is changed by a factor, so not from 0 or to 0.")
        elif optimizer.is_group_lr:
            scaled: list[nn.Cell] = [_scaled(each, rate / now) for each in optimizer.learning_rate]
            optimizer.learning_rate = nn.CellList(scaled, auto_prefix=False)
        else:
            optimizer.learning_rate = _scaled(optimizer.learning_rate, rate / now)


def _unmasked(output: np.ndarray) -> np.ndarray:
    """Minus infinity among finite numbers is a mask's, and no sign of trouble."""
    hidden = output == -np.inf
    is_mask = hidden.any() and not hidden.all() and (hidden | np.isfinite(output)).all()
    return output[~hidden] if is_mask else output


def _layer(weight: Any) -> str:
    """`conv1.weight` and `conv1.bias` are `conv1`."""
    return weight.name.rpartition(".")[0] or weight.name


class _Scaled(LearningRateSchedule):
    def __init__(self, schedule: nn.Cell, factor: float) -> None:
        super().__init__()
        self._auto_prefix = False  # a checkpoint must find the same names
        self.schedule, self.factor = schedule, factor

    def construct(self, global_step: Tensor) -> Tensor:
        return self.schedule(global_step) * self.factor


def _scaled(schedule: Any, factor: float) -> _Scaled:
    if isinstance(schedule, _Scaled):
        return _Scaled(schedule.schedule, schedule.factor * factor)
    return _Scaled(schedule, factor)


class _Kinds(Listener):
    def __init__(self) -> None:
        self.seen: set[str] = set()

    def after(self, step: Step) -> None:
        self.seen.add(step.op.kind)


class _LayerOutputs(Listener):
    """Keeps each layer's output, after the activation function if one comes next."""

    def __init__(self) -> None:
        self.outputs: dict[str, np.ndarray] = {}
        self.chance: float | None = None
        self._waiting: dict[int, tuple[str, np.ndarray]] = {}

    def enter(self, cell: Any, args: tuple) -> None:
        if isinstance(cell, nn.LossBase) and len(args) == 2:
            self.chance = _chance(cell, *args)

    def leave(self, cell: Any, output: Any) -> None:
        own, tensors = tensors_in(cell._params), tensors_in(output)
        if own and tensors:
            name = _layer(own[0])
            self.outputs[name] = array = tensors[0]._data
            self._waiting[id(array)] = name, array

    def after(self, step: Step) -> None:
        layer = self._waiting.get(id(step.inputs[0])) if step.inputs else None
        if layer and step.op.kind == "activation":
            self.outputs[layer[0]] = step.outputs[0]


def _chance(loss: Any, scores: Any, label: Any) -> float | None:
    """The loss of a network that ignores its input."""
    if not isinstance(scores, Tensor) or getattr(loss, "reduction", "mean") == "sum":
        return None
    if isinstance(loss, CROSS_ENTROPIES) and scores.ndim > 1 and isinstance(label, Tensor):
        return math.log(scores.shape[class_axis(scores._data, label._data)])
    if isinstance(loss, nn.BCELoss | nn.BCEWithLogitsLoss):
        return math.log(2)
    if isinstance(loss, nn.MSELoss) and isinstance(label, Tensor) and label.ndim:
        return float(label._data.var(0).mean()) if len(label) >= 8 else None
    return None
