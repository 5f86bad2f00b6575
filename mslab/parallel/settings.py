"""How training is shared among processes: `set_auto_parallel_context`."""

import difflib
from typing import Any

from mslab._base import checks
from mslab.parallel import world

__all__ = [
    "ParallelMode",
    "get_auto_parallel_context",
    "reset_auto_parallel_context",
    "set_auto_parallel_context",
]


class ParallelMode:
    """The ways to share training among devices. mslab has STAND_ALONE and DATA_PARALLEL."""

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"
    MODE_LIST = (STAND_ALONE, DATA_PARALLEL, HYBRID_PARALLEL, SEMI_AUTO_PARALLEL, AUTO_PARALLEL)


_USUAL = {"parallel_mode": "stand_alone", "gradients_mean": False, "parameter_broadcast": False}
# Any other value would cut up the network or the batch.
_FIXED = {
    "full_batch": False,
    "dataset_strategy": "data_parallel",
    "grad_accumulation_step": 1,
    "pipeline_stages": 1,
}
# They tune MindSpore's messages and its search for a strategy, and change no result.
_TUNING = {
    "all_reduce_fusion_config": [],
    "auto_parallel_search_mode": "recursive_programming",
    "comm_fusion": {},
    "enable_alltoall": False,
    "enable_parallel_optimizer": False,
    "force_fp32_communication": False,
    "gradient_fp32_sync": True,
    "loss_repeated_mean": True,
    "parallel_optimizer_config": {},
    "search_mode": "recursive_programming",
}
chosen: dict[str, Any] = {}


def set_auto_parallel_context(**kwargs: Any) -> None:
    """Say how the processes share the training. Call it before making the Model or the step.

    Args:
        parallel_mode: with DATA_PARALLEL, a training step adds up the gradients of all processes.
        gradients_mean: divide that sum by their number, as one larger batch would.
        parameter_broadcast: let all processes start from the weights of rank 0.
        device_num, global_rank: what `get_group_size()` and `get_rank()` give, if you state them.

    >>> mindspore.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    >>> mindspore.get_auto_parallel_context("gradients_mean")
    True
    >>> mindspore.reset_auto_parallel_context()
    """
    if "mirror_mean" in kwargs:  # its name before 1.0
        kwargs["gradients_mean"] = kwargs.pop("mirror_mean")
    for key, value in kwargs.items():
        _check(key, value)
    chosen.update(kwargs)


def _check(key: str, value: Any) -> None:
    get_auto_parallel_context(key)
    if key == "parallel_mode":
        checks.one_of(key, checks.of_type(key, value, str), ParallelMode.MODE_LIST)
        if value not in ParallelMode.MODE_LIST[:2]:
            raise ValueError(
                f"ParallelMode.{value.upper()} cuts a network into parts, which is left out of "
                "mslab. Use ParallelMode.DATA_PARALLEL."
            )
    elif key in _USUAL:
        checks.flag(key, value)
    elif key in ("device_num", "global_rank"):
        checks.plain_int(key, value, low=int(key == "device_num"))
    elif key in _FIXED and value != _FIXED[key]:
        raise ValueError(f"{key}={value!r} is left out of mslab. Leave it at {_FIXED[key]!r}.")


def get_auto_parallel_context(attr_key: str) -> Any:
    """One setting, such as 'parallel_mode' or 'device_num'."""
    known = _USUAL | _FIXED | _TUNING | _place() | chosen
    if attr_key not in known:
        near = difflib.get_close_matches(str(attr_key), known, n=1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise ValueError(f"mslab has no parallel setting called {attr_key!r}.{hint}")
    return known[attr_key]


def reset_auto_parallel_context() -> None:
    """Put all these settings back, so that each process trains alone."""
    chosen.clear()


def _place() -> dict[str, int]:
    here = world.here
    return {"device_num": here.size, "global_rank": here.rank}


def is_data_parallel() -> bool:
    return chosen.get("parallel_mode") == ParallelMode.DATA_PARALLEL


def check_place() -> None:
    """A script that counts on eight processes would read an eighth of its data in each of two."""
    for key, true in _place().items():
        if chosen.get(key, true) != true:
            raise ValueError(
                f"set_auto_parallel_context was given {key}={chosen[key]}, but here it is {true}. "
                "Leave it out, or start as many processes as the script expects: mslab run -n N."
            )
