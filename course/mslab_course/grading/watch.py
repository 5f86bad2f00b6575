"""Keeping a submission's processes within their limits, and ending them all."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from mslab._base.translation import tr_later
from mslab_course.grading.job import MB, Limits
from mslab_course.grading.sandbox import MARKER

INTERVAL = 0.1  # seconds between looks
_MOST_FILES = 10_000


class Stopped(Exception):
    """The kernel has to go. The message says what the code did."""


class Watchdog:
    """The clock counts time spent computing or asleep, but not time spent waiting for a core.

    So a busy computer gives the same marks as an idle one.
    """

    def __init__(self, process: subprocess.Popen, scratch: Path, limits: Limits) -> None:
        self.process, self.scratch, self.limits = process, scratch, limits
        self.root = psutil.Process(process.pid)
        self.family = {self.root}
        self.used: dict[psutil.Process, float] = {}
        self.looked, self.looks = time.monotonic(), 0
        self.seconds, self.output = 0.0, 0

    def reset(self) -> float:
        """Start a new allowance. Returns the seconds used of the old one."""
        used, self.seconds, self.output = self.seconds, 0.0, 0
        return used

    def look(self) -> None:
        if self.process.poll() is not None:
            raise Stopped(tr_later("The code crashed Python."))
        if self.output > self.limits.output:
            raise Stopped(
                tr_later("The code printed more than {output} MB.").format(
                    output=self.limits.output // MB
                )
            )
        if (passed := time.monotonic() - self.looked) < INTERVAL:
            return
        self.looked += passed
        self.looks += 1
        if self.looks % 3 == 1:  # these two are dearer
            self._find_family()
            self._weigh_folder()
        computed, memory, runnable = 0.0, 0, False
        for process in list(self.family):
            try:
                with process.oneshot():
                    used = sum(process.cpu_times()[:4])  # with its children that have ended
                    memory += process.memory_info().rss
                    runnable |= psutil.LINUX and process.status() == psutil.STATUS_RUNNING
            except psutil.Error:
                self.family.discard(process)
                continue
            computed += used - self.used.get(process, 0)
            self.used[process] = used
        # One look counts for a second at most: the whole computer may have been asleep.
        self.seconds += computed if runnable else max(computed, min(passed, 1))
        if memory > self.limits.memory:
            raise Stopped(
                tr_later("The code used more than {memory} MB of memory.").format(
                    memory=self.limits.memory // MB
                )
            )
        if self.seconds > self.limits.seconds:
            raise Stopped(tr_later("The code ran past the time limit."))

    def _find_family(self) -> None:
        with suppress(psutil.Error):
            self.family.update(self.root.children(recursive=True))
        if len(self.family) > self.limits.processes:
            raise Stopped(
                tr_later("The code started more than {processes} processes.").format(
                    processes=self.limits.processes
                )
            )

    def _weigh_folder(self) -> None:
        size = count = 0
        with suppress(RecursionError):
            for folder, folders, files in os.walk(self.scratch):
                count += len(folders) + len(files)
                for name in files[:_MOST_FILES]:
                    with suppress(OSError):
                        size += os.lstat(os.path.join(folder, name)).st_size
                if size > self.limits.disk or count > _MOST_FILES:
                    most = self.limits.disk // MB
                    raise Stopped(
                        tr_later(
                            "The code wrote more than {most} MB or {most_files:,} files."
                        ).format(most=most, most_files=_MOST_FILES)
                    )

    def end_all(self, contained: bool) -> None:
        """End every process by its id, since one inside compiled code hears no interrupt."""
        with suppress(Stopped):
            self._find_family()
        if hasattr(os, "killpg") and self.process.returncode is None:
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        doomed = list(self.family)
        for _ in range(500):
            for process in doomed:
                with suppress(psutil.Error):
                    process.kill()
            self.process.wait()
            # Bubblewrap's namespace takes all with it. Elsewhere one may have left its parent.
            doomed = [each for each in doomed if _lives(each)]
            doomed += [] if contained else list(filter(self._is_marked, psutil.process_iter()))
            if not doomed:
                return
            time.sleep(0.01)

    def _is_marked(self, process: psutil.Process) -> bool:
        try:
            return process.environ().get(MARKER) == self.scratch.name
        except (psutil.Error, OSError):
            return False


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
