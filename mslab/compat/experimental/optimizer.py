"""The base of the optimizers that have `param_groups`."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mslab import nn, ops
from mslab._base import checks
from mslab.dtype import float32, int32
from mslab.nn.optim.groups import as_list, as_rate
from mslab.nn.optim.optimizer import Gradients, checked, count_step
from mslab.ops.define import bind_settings
from mslab.parameter import Parameter, ParameterTuple
from mslab.tensor import Tensor

# The interval of each setting that is one number or several.
_WITHIN = {"betas": "[0, 1)", "rho": "[0, 1]"} | dict.fromkeys(
    "alpha dampening eps etas initial_accumulator_value lambd lr_decay momentum momentum_decay "  # noqa: SIM905
    "step_sizes t0 weight_decay".split(),
    "[0, inf)",
)


class _Group(dict):
    """A group's settings. `group["lr"] = 0.1` goes into the Parameter that graphs read."""

    __slots__ = ("_mslab_assigned",)

    def __setitem__(self, key: str, value: Any) -> None:
        if key != "lr" or key not in self:
            return super().__setitem__(key, value)
        ops.assign(self.get(key), value)  # type: ignore[arg-type]
        self._mslab_assigned = value if isinstance(value, int | float) else None

    def __getitem__(self, key: str) -> Any:
        """A number that was assigned comes back as that number, until the rate changes again."""
        value, assigned = super().__getitem__(key), getattr(self, "_mslab_assigned", None)
        still = key == "lr" and assigned is not None and value.item() == np.float32(assigned)
        return assigned if still else value

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value


class Optimizer(nn.Optimizer):
    """An optimizer whose settings are in `param_groups`. `optimizer(gradients)` makes one step.

    Args:
        params: Parameters, or groups of them: dicts with the key `params`, and settings.
        defaults: the settings, `lr` among them, of the groups that do not have their own.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(cls)  # here `lr` is no slip

    def __init__(self, params: Iterable, defaults: dict[str, Any]) -> None:
        nn.Cell.__init__(self, auto_prefix=False)
        self.defaults, self.state = defaults, defaultdict[Any, dict](dict)
        self.param_groups: list[dict[str, Any]] = []
        self.lrs: list[Any] = []
        self.group_start_id, self.parameters = [0], ParameterTuple(())
        self.hyper_map, self.map_ = ops.HyperMap(), ops.Map()
        self.is_group, self.dynamic_lr, self.loss_scale = True, False, 1.0
        # As in MindSpore, neither this count nor the rates are in a checkpoint.
        vars(self)["global_step"] = Parameter(Tensor([0], int32), "global_step")
        listed = as_list(params)
        for group in listed if isinstance(listed[0], dict) else [{"params": listed}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Train more parameters, with settings of their own."""
        weights = param_group["params"]
        weights = [weights] if isinstance(weights, Parameter) else list(weights)
        settings = {"params": weights} | self.defaults | param_group | {"params": weights}
        if twice := {*weights} & {*self.parameters}:
            raise ValueError(f"{twice.pop().name} is in two groups. Keep it in one.")
        for key in settings.keys() & _WITHIN.keys():
            for value in np.ravel(settings[key]).tolist():
                checks.plain_number(key, value, _WITHIN[key])
        rate = as_rate(settings["lr"], f"learning_rate_group_{len(self.lrs)}")
        if not isinstance(rate, Parameter):
            raise TypeError("lr is one number here. To change it over time, use lr_scheduler.")
        self.parameters = ParameterTuple((*self.parameters, *weights))
        self.param_groups.append(_Group(settings | {"lr": rate}))
        self.lrs.append(rate)
        self.group_start_id.append(len(self.parameters))
        # What the tools, and the callbacks that steer, read of any optimizer.
        self.is_group_lr = len(self.lrs) > 1
        each = tuple(group.get("lr") for group in self.param_groups for _ in group["params"])
        vars(self)["learning_rate"] = each if self.is_group_lr else rate

    def _decay_weight(self, weight_decay: float, params: Any, gradients: Gradients) -> Gradients:
        pairs = zip(gradients, params, strict=True)
        return tuple(g + weight_decay * w for g, w in pairs) if weight_decay else gradients

    def __repr__(self) -> str:
        lines = [f"{self.cls_name} ("]
        for number, group in enumerate(self.param_groups):
            shown = {**group, "lr": self.lrs[number].value()}
            lines.append(f"Parameter Group {number}")
            lines += [f"    {key}: {shown[key]}" for key in sorted(shown.keys() - {"params"})]
        return "\n".join([*lines, ")"])


class _ByRule(Optimizer):
    _mslab_rule: Callable[..., Any]
    _mslab_states: tuple[str, ...]
    _mslab_settings: tuple[str, ...]
    _mslab_counter: tuple[str, Any] | None
    __signature__: inspect.Signature

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        defaults = bind_settings(self.cls_name, self.__signature__, args, kwargs)
        if defaults.get("nesterov") and (defaults["dampening"] or not defaults["momentum"]):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening.")
        super().__init__(defaults.pop("params"), defaults)
        if self._mslab_counter:
            name, start = self._mslab_counter
            count = Tensor(start, float32 if isinstance(start, list) else int32)
            setattr(self, name, Parameter(count, name))

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        group = self.param_groups[-1]
        for name in self._mslab_states:
            start = {"stat": 1, "accum": group.get("initial_accumulator_value", 0)}.get(name, 0)
            new = ParameterTuple(group["params"]).clone(name, start)
            if name.startswith("own_"):  # MindSpore's checkpoints lack these
                vars(self)[name] = (*vars(self).get(name, ()), *new)
            else:
                setattr(self, name, ParameterTuple((*vars(self).get(name, ()), *new)))

    def construct(self, gradients: Gradients) -> bool:
        gradients = checked(self, tuple(gradients) if type(gradients) is list else gradients)
        count_step(self.global_step)
        step = self.global_step
        if self._mslab_counter:
            name, start = self._mslab_counter
            step = ops.assign_add(getattr(self, name), 1) - np.ravel(start).item()
        states = [getattr(self, name) for name in self._mslab_states]
        for group, rate, first in zip(self.param_groups, self.lrs, self.group_start_id):  # noqa: B905
            settings = {key: group[key] for key in self._mslab_settings}
            decay = 0 if "weight_decay" in settings else group.get("weight_decay")
            for i, weight in enumerate(group["params"], first):
                g = -gradients[i] if group.get("maximize") else gradients[i]
                g = g + decay * weight if decay else g
                self._mslab_rule(weight, *[each[i] for each in states], g, rate, step, **settings)
        return True


def optimizer(
    name: str, rule: Any, counter: tuple[str, Any] | None, signature: Callable[..., Any]
) -> Any:
    """Make an optimizer class from `rule(w, *state, g, lr, step, **settings)`.

    Args:
        rule: its parameters name the state, and the settings that it wants. Unless it asks for
            `weight_decay`, that has been added to `g`.
        counter: the name and the first value of the step count in checkpoints, if they have one.
        signature: a function with the constructor's parameters.
    """
    parameters = inspect.signature(rule).parameters
    names = list(parameters)
    members = {
        "_mslab_rule": staticmethod(rule),
        "_mslab_states": tuple(names[1 : names.index("g")]),
        "_mslab_settings": tuple(k for k, p in parameters.items() if p.kind is p.KEYWORD_ONLY),
        "_mslab_counter": counter,
        "__signature__": inspect.signature(signature),
    }
    return type(
        name, (_ByRule,), members | {"__doc__": rule.__doc__, "__module__": rule.__module__}
    )
