"""What all optimizers share: the parameters, the learning rate, weight decay and the step count."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from mslab import ops
from mslab._base import checks
from mslab._base.exports import internal
from mslab.dispatch import Op
from mslab.dtype import float32, int32
from mslab.nested import tensors_in
from mslab.nn.cell import Cell
from mslab.nn.layers.container import CellList
from mslab.nn.optim.groups import Member, StoredRate, as_decay, as_list, as_rate, members_of
from mslab.parameter import Parameter, ParameterTuple
from mslab.tensor import Tensor

Gradients = Sequence[Tensor]

_HOW_TO_GET_GRADIENTS = (
    "Get one per parameter, in order, with "
    "loss, grads = value_and_grad(fn, None, optimizer.parameters)(*inputs)."
)
_PYTORCH_KEYWORDS = {"lr": "Write learning_rate.", "betas": "Write beta1 and beta2."}
_PYTORCH_ATTRIBUTES = {
    "step": "One step is a call: optimizer(grads).",
    "param_groups": "Read the rate with get_lr(), and change it with learning_rate.set_data(...).",
}


def _add_one(step: np.ndarray) -> tuple[()]:
    step[0] += 1
    return ()


def _show(*gradients: np.ndarray, observers: tuple[Callable, ...]) -> tuple[()]:
    for observer in observers:
        observer(gradients)
    return ()


count_step = Op("CountStep", _add_one, writes=(0,))
_observe = Op("Observe", _show, effect=True, kind="plumbing")


class Optimizer(Cell):
    """The base of all optimizers. `optimizer(gradients)` makes one step.

    To write your own, define `construct(self, gradients)` and change `self.parameters` in it, with
    the help of `get_lr`, `decay_weight` and `scale_grad`.

    Args:
        learning_rate: a number, a list with one rate per step, or a `LearningRateSchedule`.
        parameters: the Parameters to train, or groups of them: dicts with the key `params`, and
            any of `lr`, `weight_decay` and `grad_centralization`.
        weight_decay: how strongly weights are pulled towards 0; a number, or a Cell that computes
            it from the step. Without groups, names that contain `gamma` or `beta` are spared.
        loss_scale: the factor by which the gradients arrive too large.
    """

    # Each is called at every step with the gradients' arrays, which it must not keep.
    _mslab_observers: tuple[Callable[[Sequence[np.ndarray]], None], ...] = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        built_in = cls.__init__.__module__.startswith("mslab.")
        for word, advice in _PYTORCH_KEYWORDS.items():
            if built_in and word in kwargs:
                # MindSpore's Adam takes **kwargs, and refuses those it does not know by KeyError.
                error = KeyError if inspect.getfullargspec(cls.__init__).varkw else TypeError
                raise error(f"{cls.__name__} has no argument {word}. {advice}")
        return super().__new__(cls)

    def __init__(
        self,
        learning_rate: Any,
        parameters: Iterable,
        weight_decay: float | Cell = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(auto_prefix=False)
        listed = as_list(parameters)
        rate, decay = as_rate(learning_rate, "learning_rate"), as_decay(weight_decay)
        self.is_group = isinstance(listed[0], dict)
        self.is_group_lr = self.is_group and any("lr" in group for group in listed)
        if self.is_group:
            members = members_of(listed, rate, decay)
        else:
            members = [
                Member(w, rate, 0.0 if self._mslab_skips_decay(w.name) else decay) for w in listed
            ]

        self.loss_scale = checks.plain_number("loss_scale", loss_scale, "(0, inf)")
        self.global_step = Parameter(Tensor([0], int32), name="global_step")
        self.global_step_increase_tensor = Tensor([1], int32)
        self.__keep_rates([member.rate for member in members])
        self.parameters = ParameterTuple(member.weight for member in members)
        self.__keep_decays([member.decay for member in members], decay)
        self.grad_centralization_flags = tuple(member.centralize for member in members)
        # MindSpore's base class has these, so subclasses written for it may use them.
        self._parameters, self.param_length = self.parameters, len(members)
        self.assignadd = ops.AssignAdd()
        self.hyper_map = self.hyper_map_reverse = ops.HyperMap()
        self.map_ = self.map_reverse = ops.Map()

    @staticmethod
    def _mslab_skips_decay(name: str) -> bool:
        """Normalisation layers' scales and shifts are not decayed."""
        return "gamma" in name or "beta" in name

    def __keep_rates(self, rates: list) -> None:
        self.dynamic_lr = any(isinstance(rate, Cell) for rate in rates)
        self.learning_rate: Any
        if not self.is_group_lr:
            self.learning_rate = rates[0]
        elif self.dynamic_lr:
            cells = [rate if isinstance(rate, Cell) else StoredRate(rate) for rate in rates]
            self.learning_rate = CellList(cells, auto_prefix=False)
        else:
            self.learning_rate = ParameterTuple(rates)

    def __keep_decays(self, decays: list, default: float | Cell) -> None:
        def scaled(decay: float | Cell) -> Any:
            return decay if isinstance(decay, Cell) else Tensor(decay * self.loss_scale, float32)

        self._mslab_decays = tuple(decays)
        self.decay_flags = tuple(decay != 0.0 for decay in decays)
        self.dynamic_weight_decay = any(isinstance(decay, Cell) for decay in decays)
        self.weight_decay = tuple(map(scaled, decays)) if self.is_group else scaled(default)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._mslab_observers:
            # A learner's optimizer may take more than the gradients, or take them by keyword.
            gradients = tensors_in((args, kwargs))[: len(self.parameters)]
            if [g.shape for g in gradients] == [weight.shape for weight in self.parameters]:
                _observe(*gradients, observers=self._mslab_observers)
        return super().__call__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _PYTORCH_ATTRIBUTES and name not in dir(self):
            raise AttributeError(
                f"{type(self).__name__} has no {name}. {_PYTORCH_ATTRIBUTES[name]}"
            )
        return super().__getattr__(name)

    def get_lr(self) -> Any:
        """This step's learning rate; a tuple with one per parameter if groups have their own."""
        if not self.dynamic_lr:
            return self.learning_rate
        if self.is_group_lr:
            return tuple(rate(self.global_step).reshape(()) for rate in self.learning_rate)
        return self.learning_rate(self.global_step).reshape(())

    def get_lr_parameter(self, param: Parameter | list[Parameter]) -> Any:
        """What holds the learning rate of a parameter, or of each one in a list."""
        if isinstance(param, list):
            return [self.get_lr_parameter(each) for each in param]
        if not isinstance(param, Parameter):
            raise TypeError(f"param must be a Parameter or a list, not {type(param).__name__}.")
        for index, weight in enumerate(self.parameters):
            if weight is param:
                rate = self.learning_rate[index] if self.is_group_lr else self.learning_rate
                return rate.learning_rate if isinstance(rate, StoredRate) else rate
        raise ValueError(f"{param.name} is not among the parameters of this optimizer.")

    def get_weight_decay(self) -> Any:
        """This step's weight decay, times `loss_scale`; with groups, one per parameter."""

        def now(decay: Any) -> Tensor:
            return decay(self.global_step) * self.loss_scale if isinstance(decay, Cell) else decay

        return tuple(map(now, self.weight_decay)) if self.is_group else now(self.weight_decay)

    def decay_weight(self, gradients: Gradients) -> Gradients:
        """Add `weight_decay * weight` to each gradient."""
        if not any(self.decay_flags):
            return gradients
        each = zip(gradients, self.parameters, each_decay(self), self.decay_flags, strict=True)
        return tuple(g + w * decay.astype(w.dtype) if flag else g for g, w, decay, flag in each)

    def gradients_centralization(self, gradients: Gradients) -> Gradients:
        """In groups that ask for it, give the gradient of each output channel a mean of 0."""
        return tuple(
            g - g.mean(tuple(range(1, g.ndim)), True) if flag and g.ndim > 1 else g
            for g, flag in zip(gradients, self.grad_centralization_flags, strict=True)
        )

    def scale_grad(self, gradients: Gradients) -> Gradients:
        """Divide each gradient by `loss_scale`."""
        if self.loss_scale == 1.0:
            return gradients
        return tuple(g * (1 / self.loss_scale) for g in gradients)

    def flatten_gradients(self, gradients: Gradients) -> Gradients:
        """The gradients as they are: parameters are never fused into one block here."""
        return gradients


@internal
def each_rate(optimizer: Optimizer) -> Sequence[Tensor]:
    rate = optimizer.get_lr()
    return rate if optimizer.is_group_lr else (rate,) * len(optimizer.parameters)


@internal
def each_decay(optimizer: Optimizer) -> Sequence[Tensor]:
    decay = optimizer.get_weight_decay()
    return decay if optimizer.is_group else (decay,) * len(optimizer.parameters)


@internal
def prepared(optimizer: Optimizer, gradients: Gradients) -> Gradients:
    """The gradients as an update rule wants them."""
    gradients = optimizer.decay_weight(checked(optimizer, gradients))
    return optimizer.scale_grad(optimizer.gradients_centralization(gradients))


@internal
def prepared_for_kernel(
    optimizer: Optimizer, gradients: Gradients
) -> tuple[Gradients, Sequence[float]]:
    """The same, but a fixed weight decay is left to the kernel, which adds it for free."""
    if optimizer.dynamic_weight_decay or any(optimizer.grad_centralization_flags):
        return prepared(optimizer, gradients), (0.0,) * len(optimizer.parameters)
    return optimizer.scale_grad(checked(optimizer, gradients)), optimizer._mslab_decays


@internal
def checked(optimizer: Optimizer, gradients: Any) -> Gradients:
    """The gradients, if there is one for each parameter, with its shape and its dtype."""
    if not isinstance(gradients, tuple):
        raise RuntimeError(
            f"An optimizer takes a tuple of gradients, not a {type(gradients).__name__}. "
            + ("Write tuple(grads)." if isinstance(gradients, list) else _HOW_TO_GET_GRADIENTS)
        )
    if len(gradients) != len(optimizer.parameters):
        raise RuntimeError(
            f"The optimizer has {len(optimizer.parameters)} parameters, but got {len(gradients)} "
            f"gradients. {_HOW_TO_GET_GRADIENTS}"
        )
    return tuple(map(_fitted, gradients, optimizer.parameters))


@internal
def new_state(optimizer: Optimizer, prefix: str, start: float = 0.0) -> ParameterTuple:
    """For each parameter, a tensor of its shape in which the optimizer remembers something."""
    return ParameterTuple(
        Parameter(Tensor(np.full(w.shape, start), w.dtype), f"{prefix}.{w.name}", w.requires_grad)
        for w in optimizer.parameters
    )


def _fitted(g: Any, weight: Parameter) -> Tensor:
    if not isinstance(g, Tensor):
        raise TypeError(
            f"The gradient of {weight.name} must be a Tensor, not a {type(g).__name__}. "
            + _HOW_TO_GET_GRADIENTS
        )
    given, needed = g._data, weight._data
    if given.shape != needed.shape:
        raise ValueError(
            f"{weight.name} has shape {weight.shape}, but its gradient has {g.shape}. "
            + _HOW_TO_GET_GRADIENTS
        )
    if needed.dtype.kind != "f":
        raise TypeError(f"{weight.name} is {weight.dtype}, but only floats can be trained.")
    if given.dtype == needed.dtype:
        return g
    if given.dtype.kind in "fc" and given.itemsize > needed.itemsize:
        raise TypeError(
            f"{weight.name} is {weight.dtype}, but its gradient is {g.dtype}. "
            f"Convert it with astype({weight.dtype!r})."
        )
    return g.astype(weight.dtype)
