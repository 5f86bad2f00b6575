"""Methods that programs call for MindSpore's compiler or its devices. None changes a result."""

from collections.abc import Callable
from typing import Any

from mslab import context
from mslab.nn import Cell, Optimizer
from mslab.ops import Primitive
from mslab.tensor import Tensor


class _Default:
    """Like a property, but an object may assign a value of its own to the name."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else self.compute(instance)


def _itself(self: Any, *args: Any, **kwargs: Any) -> Any:
    """Accepted. Elsewhere it prepares for a compiler or a device, with the same results."""
    return self


def _nothing(self: Any, *args: Any, **kwargs: Any) -> None:
    """Accepted. Elsewhere it prepares for a compiler or a device, with the same results."""


def _set_inputs(self: Cell, *inputs: Any, **kwargs: Any) -> None:
    """Note the shapes to expect. Graph mode here compiles for each shape when it comes."""
    vars(self)["_expected_inputs"] = (*inputs, *kwargs.values())


def _get_inputs(self: Cell) -> tuple | None:
    """What `set_inputs` was given."""
    return vars(self).get("_expected_inputs")


def _compile_and_run(self: Cell, *args: Any, **kwargs: Any) -> Any:
    """The same as calling the cell."""
    return self(*args, **kwargs)


def _move_to(self: Tensor, to: str, blocking: bool = True) -> Tensor:
    """The tensor itself, since every device is the CPU here."""
    context.check_device(to)
    return self


def _set_target(self: Optimizer, target: str) -> None:
    context.check_device(target)


METHODS: dict[type, dict[str, Any]] = {
    Cell: {
        "compile": _nothing,
        "compile_and_run": _compile_and_run,
        "get_inputs": _get_inputs,
        "recompute": _nothing,
        "set_broadcast_flag": _itself,
        "set_inputs": _set_inputs,
        "set_jit_config": _nothing,
        "update_cell_prefix": _nothing,
    },
    # Optimizers that were copied from MindSpore's own source ask these of their base class.
    Optimizer: {
        "_grad_sparse_indices_deduplicate": lambda self, gradients: gradients,
        "_is_dynamic_lr_or_weight_decay": lambda self: self.dynamic_lr or self.dynamic_weight_decay,
        "_set_base_target": _set_target,
        "exec_weight_decay": _Default(lambda self: any(self.decay_flags)),
        "need_scale": _Default(lambda self: self.loss_scale != 1),
        "reciprocal_scale": _Default(lambda self: Tensor(1 / self.loss_scale)),
        "optim_filter": _Default(lambda self: (True,) * len(self.parameters)),
        "target": property(lambda self: "CPU", _set_target),
        "use_parallel": False,
    },
    Primitive: {"recompute": _itself, "shard": _itself},
    # An initializer's values exist at once. MindSpore draws them when one of these is called.
    Tensor: {"has_init": False, "init_data": _itself, "move_to": _move_to, "to_tensor": _itself},
}


def install() -> None:
    for kind, members in METHODS.items():
        for name, member in members.items():
            setattr(kind, name, member)
