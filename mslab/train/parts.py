"""Finding the network, the loss and the optimizer in whatever a Model was given."""

from __future__ import annotations

from typing import Any

from mslab import nn
from mslab.listeners import Listener, only
from mslab.tensor import Tensor


def parts_of(network: Any, optimizer: Any = None, loss_fn: Any = None) -> tuple[Any, Any, Any]:
    """(network, optimizer, loss_fn), any of which may be found inside a wrapper."""
    inner = [cell for _, cell in network.cells_and_names() if isinstance(cell, nn.Optimizer)]
    if inner:  # a whole training step: the network is the part that holds the weights
        parts = [cell for cell in network.cells() if cell not in inner]
        network = max(parts, key=lambda cell: len(cell.trainable_params()), default=None)
    if type(network) is nn.WithLossCell:
        network, loss_fn = network._backbone, network._loss_fn
    return network, optimizer or next(iter(inner), None), loss_fn


def rates_of(optimizer: Any) -> list[Any]:
    """The Parameters or schedules that hold its learning rates, once each."""
    rates = getattr(optimizer, "learning_rate", ())
    listed = rates if isinstance(rates, tuple | nn.CellList) else [rates]
    return list({id(each): each for each in listed}.values())


def coming_rate(optimizer: Any, done: Tensor | None = None) -> float | None:
    """The learning rate of the coming step; of the first group, if there are several.

    A schedule is asked about the step after `done` others: by default, those of the optimizer.
    """
    first = next(iter(rates_of(optimizer)), None)
    if isinstance(first, nn.Cell):
        try:
            with only((Listener(),)):  # a listener keeps it from being compiled
                first = first.construct(optimizer.global_step if done is None else done)
        except RuntimeError:  # a list of rates that has run out
            return None
    return float(first._data.flat[0]) if isinstance(first, Tensor) else None
