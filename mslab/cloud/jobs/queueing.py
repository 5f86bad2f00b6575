"""Whose turn it is. Each runner applies the same rule to the same records, so none needs a lock."""

import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from mslab.cloud import keys
from mslab.cloud.jobs import records
from mslab.kernels.machine import cpu_quota


def at_once() -> int:
    """How many jobs may run on this computer: one for each core that we may really use."""
    if asked := os.environ.get("MSLAB_JOBS_AT_ONCE", "").strip():
        if not asked.isdecimal() or not int(asked):
            raise ValueError(f"MSLAB_JOBS_AT_ONCE must be a number above 0, but it is {asked!r}.")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(min(cores or 1, cpu_quota())))


def unfinished(ids: Iterable[str]) -> dict[str, int]:
    """Those that are queued or running on this computer, each with its number of processes."""
    jobs = map(records.read, ids)
    return {job.id: job.processes for job in jobs if not (job.finished or job.scheduler)}


def may_start(job: records.Job, ahead: dict[str, int]) -> bool:
    """Each process takes a place. A job with more processes than there are places runs alone."""
    taken = sum(n for each, n in ahead.items() if records.number(each) < records.number(job.id))
    return not taken or taken + job.processes <= at_once()


@contextmanager
def new_runner() -> Iterator[tuple[int, str]]:
    """Start a runner, which takes up the jobs that are recorded as its own inside the block."""
    word = uuid.uuid4().hex
    records.home().mkdir(parents=True, exist_ok=True, mode=0o700)
    process = _detached([sys.executable, "-P", "-m", "mslab.cloud.jobs.runner", word])
    assert process.stdin
    with process.stdin:
        while not records.is_alive((process.pid, word)) and process.poll() is None:
            time.sleep(0.005)  # a new process shows its command line a moment late
        threading.Thread(target=process.wait, daemon=True).start()
        yield process.pid, word


def _detached(command: list[str]) -> subprocess.Popen:
    options: dict[str, Any] = {
        "cwd": records.home(),
        "env": os.environ | keys.file_variables() | {"MSLAB_JOBS_DIR": str(records.home())},
        "stdin": subprocess.PIPE,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    if sys.platform != "win32":
        return subprocess.Popen(command, start_new_session=True, **options)
    flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        free = flags | subprocess.CREATE_BREAKAWAY_FROM_JOB
        return subprocess.Popen(command, creationflags=free, **options)
    except PermissionError:  # whatever started us lets nothing break away
        return subprocess.Popen(command, creationflags=flags, **options)
