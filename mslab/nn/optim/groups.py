"""From what an optimizer is given to each parameter's own learning rate and weight decay."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dispatch import Op
from mslab.nn.cell import Cell
from mslab.nn.optim.schedule import LearningRateSchedule
from mslab.parameter import Parameter
from mslab.tensor import Tensor

_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


@dataclass
class Member:
    """One parameter, and how it is trained."""

    weight: Parameter
    rate: Parameter | Cell
    decay: float | Cell
    centralize: bool = False


def _rate_of_step(rates: np.ndarray, step: np.ndarray) -> Any:
    if rates.ndim and step.item() >= len(rates):
        raise RuntimeError(
            f"This is step {step.item() + 1}, but the list of learning rates has only "
            f"{len(rates)}. It needs one rate per step, not per epoch: make it "
            "epochs * dataset.get_dataset_size() long."
        )
    return rates[step.item() if rates.ndim else ()]


_look_up = Op("ListedRate", _rate_of_step)


class StoredRate(LearningRateSchedule):
    """A parameter as a schedule. It holds a rate for each step, or one for all."""

    def __init__(self, rates: Parameter) -> None:
        super().__init__()
        name, self.learning_rate = rates.name, rates
        rates.name = name

    def construct(self, global_step: Tensor) -> Tensor:
        return _look_up(self.learning_rate, global_step)


def as_rate(rate: Any, name: str) -> Parameter | Cell:
    """A fixed rate becomes a parameter, which can be saved and changed. Any other is a schedule."""
    if isinstance(rate, LearningRateSchedule):
        return rate
    if isinstance(rate, int | float):
        rate = checks.plain_number("learning_rate", rate, "[0, inf)")
    elif isinstance(rate, Tensor):
        rate = rate.asnumpy()
    elif isinstance(rate, Iterable) and not isinstance(rate, str | Cell):
        rate = list(rate)
    else:
        raise TypeError(
            "learning_rate must be a Python float, a Tensor, a list with one rate per step, or a "
            f"LearningRateSchedule, but got {type(rate).__name__}."
        )
    rates = np.array(rate, np.float32)
    if rates.ndim > 1 or not rates.size:
        raise ValueError(f"learning_rate must hold one rate per step, but has shape {rates.shape}.")
    stored = Parameter(Tensor(rates), name)
    return StoredRate(stored) if rates.ndim else stored


def as_decay(decay: Any) -> float | Cell:
    if isinstance(decay, Cell):
        return decay
    return checks.plain_number("weight_decay", decay, "[0, inf)")


def as_list(params: Any) -> list:
    """The parameters, or the groups of them, that an optimizer was given."""
    advice = "Pass net.trainable_params()."
    if params is not None and (not isinstance(params, Iterable) or isinstance(params, Cell)):
        raise TypeError(f"An optimizer takes Parameters, not a {type(params).__name__}. {advice}")
    listed = [] if params is None else list(params)
    if not listed:
        raise ValueError(
            f"The optimizer got no parameters. {advice} If that is empty, the layers are frozen, "
            "or are kept in a plain list, which hides them: use nn.CellList or nn.SequentialCell."
        )
    kind = dict if isinstance(listed[0], dict) else Parameter
    for item in listed:
        if not isinstance(item, kind):
            raise TypeError(
                "An optimizer takes a list of Parameters, or a list of groups such as "
                f"{{'params': [...], 'lr': 0.1}}, but this one holds a {type(item).__name__}. "
                + advice
            )
    return listed


def members_of(groups: list[dict], rate: Parameter | Cell, decay: float | Cell) -> list[Member]:
    """The parameters of all groups. What a group does not set, it takes from the optimizer."""
    members: dict[int, Member] = {}
    order: list = []
    for number, group in enumerate(groups):
        _check_keys(group)
        if "order_params" in group:
            order = list(group["order_params"])
            continue
        settings = (
            as_rate(group["lr"], f"learning_rate_group_{number}") if "lr" in group else rate,
            as_decay(group.get("weight_decay", decay)),
            checks.flag("grad_centralization", group.get("grad_centralization", False)),
        )
        for weight in as_list(group["params"]):
            if id(weight) in members:
                raise RuntimeError(f"{weight.name} is in two groups. Keep it in one.")
            members[id(weight)] = Member(weight, *settings)
    if order and sorted(map(id, order)) != sorted(members):
        raise ValueError("order_params must list exactly the parameters of the other groups.")
    return [members[id(weight)] for weight in order] or list(members.values())


def _check_keys(group: dict) -> None:
    for key in group:
        if key not in _KEYS:
            raise KeyError(f"A parameter group has no key {key}. Use {', '.join(_KEYS)}.")
    if "order_params" in group and len(group) > 1:
        raise ValueError("order_params must be the only key of its group.")
    if "order_params" not in group and "params" not in group:
        raise KeyError("A parameter group must list its parameters under the key params.")
