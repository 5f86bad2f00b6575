"""What MindSpore's profiler takes as options. Only the schedule and the handler act on a CPU."""

from __future__ import annotations

import os
from collections.abc import Callable
from enum import Enum
from typing import Any

from mslab._base import checks
from mslab._base.notices import say


def _enum(name: str, members: str) -> Any:
    return Enum(name, {each: each for each in members.split()}, module=__name__)


ProfilerActivity = _enum("ProfilerActivity", "CPU GPU NPU")
ProfilerLevel = _enum("ProfilerLevel", "LevelNone Level0 Level1 Level2")
ExportType = _enum("ExportType", "Db Text")
AicoreMetrics = _enum(
    "AicoreMetrics",
    """AiCoreNone ArithmeticUtilization L2Cache Memory MemoryAccess MemoryL0 MemoryUB
    PipeUtilization ResourceConflictRatio""",
)

# They choose what is measured on other devices, in one version of MindSpore or another.
FOR_DEVICES = """activities aic_metrics aicore_metrics ascend_job_id data_process
    data_simplification experimental_config export_type hbm_ddr host_stack host_sys is_detail
    is_show_op_path job_id l2_cache mstx mstx_domain_exclude mstx_domain_include op_time
    optypes_not_deal optypes_to_deal parallel_strategy pcie profile_communication profile_framework
    profile_memory profiler_level record_shapes subgraph sync_enable sys_interconnection sys_io
    timeline_limit with_stack""".split()  # noqa: SIM905


def check_options(who: str, options: dict[str, Any], usable: str = "") -> None:
    if unknown := options.keys() - {*FOR_DEVICES}:
        raise TypeError(f"{who} has no option {min(unknown)!r}. {usable}".strip())
    for name in ("profile_memory", "record_shapes"):
        if options.get(name):
            say(f"{name} has no effect: mslab's profiler measures only time.")


class _ExperimentalConfig:
    """What to measure on an Ascend device. None of it applies to a CPU."""

    def __init__(self, *levels: Any, **options: Any) -> None:
        check_options("_ExperimentalConfig", options)


class schedule:
    """Which steps to profile, as counted by `profiler.step()`.

    After `skip_first` steps come cycles: `wait` and `warmup` steps are left out, and `active` ones
    profiled. There are `repeat` cycles, or with 0 no end of them.
    """

    def __init__(
        self, *, wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0
    ) -> None:
        self.wait, self.warmup = (
            checks.plain_int("wait", wait, low=0),
            checks.plain_int("warmup", warmup, low=0),
        )
        self.active = checks.plain_int("active", active)
        self.repeat = checks.plain_int("repeat", repeat, low=0)
        self.skip_first = checks.plain_int("skip_first", skip_first, low=0)

    def _mslab_remaining(self, step: int) -> int:
        """The active steps that the cycle has left, this one included. 0 if it is not active."""
        length = self.wait + self.warmup + self.active
        cycle, place = divmod(step - self.skip_first, length)
        is_on = cycle >= 0 and (cycle < self.repeat or not self.repeat)
        return length - place if is_on and place >= length - self.active else 0


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[Any], None]:
    """For `on_trace_ready`: write each finished profile below `dir_name/worker_name`.

    `analyse_flag` and `async_mode` put off MindSpore's slow analysis. Here it is done at once.
    """

    def write(profiler: Any) -> None:
        profiler._mslab_save(dir_name, worker_name or "")

    return write
