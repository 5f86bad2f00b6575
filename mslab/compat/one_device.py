"""Many programs import these at the top and use them only on a cluster. Using one says why not."""

from functools import partial
from typing import Any, NoReturn


class ParallelMode:
    """The ways to share training among devices. mslab has only STAND_ALONE."""

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"


class ReduceOp:
    """The ways to combine the values of several devices."""

    SUM, MAX, MIN, PROD, AVG = "sum", "max", "min", "prod", "avg"


_ALONE = {
    "parallel_mode": ParallelMode.STAND_ALONE,
    "device_num": 1,
    "global_rank": 0,
    "gradients_mean": False,
}


def _left_out(*args: Any, **kwargs: Any) -> NoReturn:
    """Refuse: training on several devices is left out of mslab."""
    raise RuntimeError(
        "Training on several devices is left out of mslab. Take the program's branch for one "
        "device, or remove this call."
    )


init = release = get_rank = get_group_size = get_local_rank = DistributedGradReducer = _left_out
auto_parallel_context = _left_out


def set_auto_parallel_context(**kwargs: Any) -> None:
    """Accept the settings of a single device, and refuse any other."""
    if any(key not in _ALONE or _ALONE[key] != value for key, value in kwargs.items()):
        _left_out()


def get_auto_parallel_context(attr_key: str) -> Any:
    """One setting of a single device, such as 'parallel_mode' or 'device_num'."""
    return _ALONE[attr_key] if attr_key in _ALONE else _left_out()


def reset_auto_parallel_context() -> None:
    """Go back to a single device, which mslab never leaves."""


# Training steps that were copied from MindSpore's own source ask these.
_get_parallel_mode = partial(get_auto_parallel_context, "parallel_mode")
_get_device_num = partial(get_auto_parallel_context, "device_num")
_get_gradients_mean = _get_mirror_mean = partial(get_auto_parallel_context, "gradients_mean")
