"""The threads that help with a table of jobs. `native/team.py` has what they do."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable

import numpy as np

from mslab.kernels import buffers, machine, sizes
from mslab.kernels.library import library

# Native code finds each array's address by itself, which is ten times quicker than asking NumPy.
# These offsets are fixed parts of CPython's and NumPy's C interfaces.
_TUPLE_ITEMS, _ARRAY_DATA = tuple.__basicsize__, object.__basicsize__


def _native(name: str, words: int) -> Callable[..., None]:
    """Calling it lets other Python threads run meanwhile."""
    compiled = library()
    assert compiled is not None
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * words)(compiled.addresses[name])


def _yield_function() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class _Desk(threading.local):
    def __init__(self) -> None:
        self.memory = buffers.aligned(sizes.DESK_BYTES)
        self.address = self.memory.ctypes.data


class Team:
    """The calling thread and `size - 1` helpers, which sleep while there is no work."""

    def __init__(self, size: int) -> None:
        self._words = buffers.aligned(8 * (sizes.LEFT + sizes.APART * size)).view(np.int64)
        self._words[:] = 0
        self._words[[sizes.SIZE, sizes.YIELD]] = size, _yield_function()
        self._address, self._desk = self._words.ctypes.data, _Desk()
        self._run_jobs, self._work = _native("run_jobs", 6), _native("work", 3)
        self._sleepers: list[threading.Lock] = []
        for member in range(1, size):
            threading.Thread(target=self._help, args=(member,), name="mslab", daemon=True).start()

    def _help(self, member: int) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        while True:
            self._sleepers.append(alarm)
            alarm.acquire()
            self._work(self._address, member, self._desk.address)

    def run(self, table: int, count: int, arrays: tuple[np.ndarray, ...], shared: bool) -> None:
        """Run the `count` jobs at the address `table`. `shared` says whether help would help."""
        while shared and self._sleepers:
            try:
                self._sleepers.pop().release()
            except IndexError:  # another thread woke it first
                break
        items = id(arrays) + _TUPLE_ITEMS
        self._run_jobs(table, count, items, _ARRAY_DATA, self._address, self._desk.address)


class CheckedTeam(Team):
    """One thread at a time, with every address checked: see `native/bounds.py`."""

    def __init__(self) -> None:
        super().__init__(1)
        self._watch, self._lock = _native("watch", 1), threading.Lock()

    def run(self, table: int, count: int, arrays: tuple[np.ndarray, ...], shared: bool) -> None:
        spans = [np.lib.array_utils.byte_bounds(each) for each in (*arrays, self._desk.memory)]
        ranges = np.array([0, *np.ravel(spans), 0], np.int64)
        with self._lock:
            self._watch(ranges.ctypes.data)
            super().run(table, count, arrays, shared)
        if ranges[0]:
            raise IndexError("A kernel reached outside its arrays. This is a fault in mslab.")


@functools.cache
def team() -> Team:
    return CheckedTeam() if machine.CHECKED else Team(machine.thread_count())


if hasattr(os, "register_at_fork"):  # a forked process has none of our threads
    os.register_at_fork(after_in_child=team.cache_clear)
