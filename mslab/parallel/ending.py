"""How a run of several processes ends: together, and after a failure with its cause shown once."""

from __future__ import annotations

import atexit
import io
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import NoReturn

from mslab._base.notices import say
from mslab.parallel import claims, world
from mslab.parallel.world import ENDED, here

INTERRUPTED = 130  # what a shell reports for Ctrl-C
_TIE = 0.3  # seconds in which two failures count as simultaneous


def take_part() -> None:
    """Join the other ranks, if a launcher has started several."""
    if world.launched() < 2:
        return
    world.join()
    for stream in (sys.stdout, sys.stderr):  # whole lines, at once: the ranks share one screen
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, write_through=False)
    sys.excepthook = partial(_on_error, sys.excepthook)
    atexit.register(_on_exit)


def is_rank() -> bool:
    """A process that a rank has forked is none."""
    return here.size > 1 and os.environ.get(world.JOINED) == str(os.getpid())


def _on_error(
    usual: Callable[..., None], kind: type, error: BaseException, frames: TracebackType | None
) -> None:
    def show() -> None:
        say(f"rank {here.rank} of {here.size} has failed, so all are stopped.")
        usual(kind, error, frames)

    if not is_rank():
        return usual(kind, error, frames)
    if isinstance(error, KeyboardInterrupt):
        _interrupted()
    fail(1, show)


def _interrupted() -> NoReturn:
    fail(INTERRUPTED, partial(say, f"rank {here.rank} was interrupted, so all are stopped."))


def exit_with(code: object) -> NoReturn:
    """The script has called `sys.exit` with something other than 0."""

    def show() -> None:
        if not isinstance(code, int):
            print(code, file=sys.stderr)
        say(f"rank {here.rank} of {here.size} has exited with status {status}, so all are stopped.")

    status = code % 256 or 1 if isinstance(code, int) else 1
    fail(status, show)


def fail(status: int, show: Callable[[], None]) -> NoReturn:
    """Show the cause, unless another rank does, and end all ranks."""
    try:
        claims.release()
        with suppress(OSError, ValueError):  # the script may have closed it
            sys.stdout.flush()
        if not _is_first_to_fail():
            time.sleep(60)  # the first one ends us
        show()
        sys.stderr.flush()
    finally:
        if not _tell_watcher():
            time.sleep(_TIE)  # an abort drops what the launcher has yet to pass on
            here.comm.Abort(status)
        os._exit(status)


def _is_first_to_fail() -> bool:
    """A mistake in the script makes all ranks fail at once. Then the lowest one speaks."""
    comm = here.comm
    if world.mpi().Is_finalized():
        return True
    if any(comm.Iprobe() for _ in range(10)):  # a message shows only after a few looks
        return False
    notes = [comm.Isend(b"", rank) for rank in range(here.size) if rank != here.rank]
    for _ in range(30):
        time.sleep(_TIE / 30)
        world.mpi().Request.Testall(notes)
        if any(comm.Iprobe(rank) for rank in range(here.rank)):
            return False
    return True


def _tell_watcher() -> bool:
    """Under `mslab run -n`, say that this end needs no more explaining: see `watcher.py`."""
    if note := os.environ.get("MSLAB_RANK_NOTE"):
        Path(note).touch()
    return bool(note)


def _on_exit() -> None:
    """Wait for the others. One that comes to a collective instead learns that we have ended."""
    if not is_rank():
        return
    try:
        while not world.mpi().Is_finalized():
            if set(world.show_cards(ENDED)["what"]) == {ENDED.encode()}:
                break
    except KeyboardInterrupt:
        _interrupted()
    claims.release()
    if here.rank == 0 and not here.meetings:
        say(
            f"the {here.size} processes exchanged nothing, so each has worked alone. To train "
            "together, call init() and set_auto_parallel_context(parallel_mode='data_parallel')."
        )
    _tell_watcher()
