"""Where the time of a step goes: `stopwatch` measures, and `report` puts that into tables."""

from mslab.debug.profiler.api import Profiler, profile
from mslab.debug.profiler.options import (
    AicoreMetrics,
    ExportType,
    ProfilerActivity,
    ProfilerLevel,
    _ExperimentalConfig,
    schedule,
    tensorboard_trace_handler,
)

__all__ = [
    "AicoreMetrics",
    "ExportType",
    "Profiler",
    "ProfilerActivity",
    "ProfilerLevel",
    "_ExperimentalConfig",
    "profile",
    "schedule",
    "tensorboard_trace_handler",
]
