"""What this computer offers: which vector instructions, and how many cores."""

import functools
import math
import os
import platform
from pathlib import Path
from typing import NamedTuple

MOST_THREADS = 8  # small networks gain nothing from more


def _switched_on(variable: str) -> bool:
    return os.environ.get(variable, "0") not in ("", "0")


# numba's own switches mean here what they mean there.
NATIVE = not _switched_on("NUMBA_DISABLE_JIT")
CHECKED = _switched_on("NUMBA_BOUNDSCHECK")


class Processor(NamedTuple):
    name: str
    features: str
    width: int  # float32 numbers in a vector

    @property
    def tile(self) -> int:
        """The columns of a product that are computed together."""
        return 2 * self.width


@functools.cache
def processor() -> Processor:
    """The processor to compile for: this one, unless NUMBA_CPU_NAME names a lesser one."""
    from llvmlite import binding as llvm

    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        try:
            features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot tell on this system
            features = ""
    present = features.split(",")
    # An Arm processor has twice as many registers, so two of them serve as one vector.
    arm = platform.machine().lower() in ("arm64", "aarch64")
    width = 16 if "+avx512f" in present else 8 if "+avx" in present or arm else 4
    return Processor(name or llvm.get_host_cpu_name(), features, width)


def thread_count() -> int:
    """How many threads share a kernel's work: MSLAB_THREADS, or the cores we may really use."""
    asked = os.environ.get("MSLAB_THREADS", "").strip()
    if asked:
        if not asked.isdecimal() or not 1 <= int(asked) <= 64:
            raise ValueError(f"MSLAB_THREADS must be a number from 1 to 64, but it is {asked!r}.")
        return int(asked)
    return share_of_cores(1)


def share_of_cores(processes: int) -> int:
    """The threads for each of so many processes that work side by side."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(min(min(allowed or 1, cpu_quota()) / processes, MOST_THREADS)))


def cpu_quota(root: Path = Path("/")) -> float:
    """The cores' worth of time that Linux's control groups grant this process."""
    quotas = [math.inf]
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        for level in (Path(group), *Path(group).parents):  # a limit further up binds us too
            folder = root / "sys/fs/cgroup" / controllers / level.as_posix().lstrip("/")
            limit = _text(folder / "cpu.max").split() or [
                _text(folder / name).strip() for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
            ]
            if len(limit) == 2 and all(part.isdecimal() for part in limit):
                quotas.append(int(limit[0]) / int(limit[1]))
    return min(quotas)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
