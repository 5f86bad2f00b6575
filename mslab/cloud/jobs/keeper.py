"""Runs a command, and ends every process of it once its own input closes.

The runner closes that input to stop a job, and the system closes it if the runner dies. This file
runs as a script and imports nothing of mslab, so that it starts at once.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

GRACE = 3  # seconds between the request to end, and the kill
_SIGNAL_AT_PARENTS_DEATH, _ADOPT_ORPHANS = 1, 36  # options of Linux's prctl


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (option, value, 0, 0, 0)))


def _living(known: set[psutil.Process]) -> set[psutil.Process]:
    """What is below this process now, and what was: only Linux lets us adopt orphans."""
    found = set()
    for process in known.union(psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.add(process)
    return found


def _end(known: set[psutil.Process]) -> None:
    start = time.monotonic()
    asked: set[psutil.Process] = set()
    while (known := _living(known)) and time.monotonic() < start + 4 * GRACE:
        for process in known:
            with suppress(psutil.Error):
                if time.monotonic() > start + GRACE:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked |= known
        time.sleep(0.05)


def main(command: list[str]) -> int:
    tie = None
    if sys.platform == "linux":
        _prctl(_ADOPT_ORPHANS, 1)
        tie = lambda: _prctl(_SIGNAL_AT_PARENTS_DEATH, signal.SIGKILL)  # noqa: E731
    script = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=tie)
    over = threading.Event()

    def signal_after(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (script.wait, lambda: os.read(0, 1)):
        threading.Thread(target=signal_after, args=(wait,), daemon=True).start()
    known: set[psutil.Process] = set()
    while not over.wait(2):
        known = _living(known)
    _end(known)
    code = script.wait()
    return code if code >= 0 else 128 - code  # as a shell reports a signal


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
