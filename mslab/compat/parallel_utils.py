"""MindSpore's private helpers, which training steps that were copied from its source ask."""

from functools import partial
from typing import Any

from mslab.parallel import settings
from mslab.parallel.settings import ParallelMode, get_auto_parallel_context  # noqa: F401

_get_parallel_mode = partial(get_auto_parallel_context, "parallel_mode")
_get_global_rank = partial(get_auto_parallel_context, "global_rank")
_get_parameter_broadcast = partial(get_auto_parallel_context, "parameter_broadcast")
_get_gradients_mean = _get_mirror_mean = partial(get_auto_parallel_context, "gradients_mean")


def _get_device_num() -> int:
    return get_auto_parallel_context("device_num") if settings.is_data_parallel() else 1


class auto_parallel_context:
    """The settings of `set_auto_parallel_context` as an object."""

    get_parallel_mode = staticmethod(_get_parallel_mode)
    get_gradients_mean = staticmethod(_get_gradients_mean)
    get_device_num = staticmethod(partial(get_auto_parallel_context, "device_num"))

    def get_device_num_is_set(self) -> bool:
        return "device_num" in settings.chosen

    def set_all_reduce_fusion_split_indices(self, indices: Any, group: str = "") -> None:
        settings.set_auto_parallel_context(all_reduce_fusion_config=indices)
