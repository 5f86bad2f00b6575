"""The processes of one run, and how they meet.

Before each exchange, every rank says what it is about to do. Where MPI alone would hang or mix up
two messages, the ranks then see that they disagree, and raise an error that says how.
"""

from __future__ import annotations

import math
import os
import time
import uuid
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mslab._base.notices import say
from mslab.kernels import machine
from mslab.listeners import trying

# What the launchers of MPICH and Intel MPI, and of Open MPI, tell a process.
_LAUNCHED = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
JOINED = "MSLAB_JOINED"  # a rank's own children inherit those variables, but are no ranks
ENDED = "the end of the program"
_CARD = np.dtype([("what", "S112"), ("digest", np.int64), ("number", np.float64)])
_EAGER, _NOTICE = 0.002, 60  # seconds of waiting before the first nap, and before a notice
_offer_core = getattr(os, "sched_yield", partial(time.sleep, 0))


@dataclass
class World:
    """This process's place. Without a launcher it is alone, and needs no MPI."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among those on this computer
    local_size: int = 1
    comm: Any = None
    name: str = ""  # of the run: the same on all ranks
    is_ready: bool = False  # the script has called `init`
    meetings: int = 0
    timeout: float = 1800


here = World()


def mpi() -> Any:
    """mpi4py's module. Importing it starts MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second: it found no MPI library
        raise missing_extra(str(error).partition("\n")[0]) from None
    return MPI


def missing_extra(reason: str) -> ImportError:
    return ImportError(
        "Several processes need MPI, which comes with mslab's extra `parallel`. In mslab's "
        f'folder, run: python -m pip install ".[parallel]"  ({reason})',
        name="mpi4py",
    )


def launched() -> int:
    """How many processes a launcher has started, if this is one of them and has yet to join."""
    sizes = [os.environ.get(name, "") for name in _LAUNCHED if JOINED not in os.environ]
    return max((int(size) for size in sizes if size.isdecimal()), default=0)


def join() -> None:
    """Find the other ranks, and take a share of this computer's cores."""
    here.timeout, expected, api = _timeout(), launched(), mpi()
    if api.COMM_WORLD.size != expected:
        raise RuntimeError(
            f"The launcher started {expected} processes, but MPI sees {api.COMM_WORLD.size}. That "
            "mpiexec belongs to another MPI library. Use the one in this Python's environment."
        )
    comm = api.COMM_WORLD.Dup()  # the script may use mpi4py as well
    local = comm.Split_type(api.COMM_TYPE_SHARED)
    here.comm, here.rank, here.size = comm, comm.rank, comm.size
    here.local_rank, here.local_size = local.rank, local.size
    local.Free()
    here.name = f"{int(meet('the start', uuid.uuid4().int % 2**48)[0]):012x}"
    here.meetings = 0
    os.environ.update({name: str(value) for name, value in _variables().items()})
    os.environ.setdefault("MSLAB_THREADS", str(machine.share_of_cores(here.local_size)))
    _unname_shared_memory()


def _timeout() -> float:
    text = os.environ.get("MSLAB_PARALLEL_TIMEOUT", "").strip() or str(World.timeout)
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"MSLAB_PARALLEL_TIMEOUT must be seconds above 0, but it is {text!r}.")


def _variables() -> dict[str, Any]:
    """What scripts read that were written for msrun, for a rank table, or for Open MPI's mpirun."""
    return {
        **dict.fromkeys(["RANK_ID", "MS_NODE_ID", "OMPI_COMM_WORLD_RANK"], here.rank),
        **dict.fromkeys(["RANK_SIZE", "MS_WORKER_NUM", "OMPI_COMM_WORLD_SIZE"], here.size),
        **dict.fromkeys(["DEVICE_ID", "OMPI_COMM_WORLD_LOCAL_RANK"], here.local_rank),
        "OMPI_COMM_WORLD_LOCAL_SIZE": here.local_size,
        "MS_ROLE": "MS_WORKER",
        JOINED: os.getpid(),
    }


def _unname_shared_memory() -> None:
    """All ranks have it open by now. With a name, MPICH's would outlast a run that is killed."""
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
            if (path := line.rpartition(" ")[2]).startswith("/dev/shm/mpich_shm_"):
                Path(path).unlink(missing_ok=True)


def wait(request: Any, what: str, longest_nap: float) -> None:
    """MPI's own waiting keeps a core busy, which the rank that we wait for may need."""
    start, told = time.monotonic(), what == ENDED
    limit = math.inf if what == ENDED else here.timeout
    while not request.Test():
        waited = time.monotonic() - start
        if waited < _EAGER:
            _offer_core()
            continue
        time.sleep(min(waited / 50, longest_nap))
        if waited > limit:
            raise TimeoutError(
                f"Rank {here.rank} has waited {limit:g} s for the others at {what}. One of them is "
                "stuck or cut off. If it is only slow, raise MSLAB_PARALLEL_TIMEOUT."
            )
        if waited > _NOTICE and not told:
            say(f"rank {here.rank} has been waiting a minute for the others at {what}.")
            told = True


def show_cards(what: str, number: float = 0) -> np.ndarray:
    """Tell all ranks what this one has come to, and learn the same of them."""
    text = what.encode("ascii", "replace")
    mine, cards = np.array([(text, zlib.crc32(text), number)], _CARD), np.empty(here.size, _CARD)
    request = here.comm.Iallgather(mine.view(np.uint8), cards.view(np.uint8))
    wait(request, what, longest_nap=0.02)
    return cards


def is_alone() -> bool:
    """A tool's trial run happens on one rank only, so the others must not notice it."""
    return here.size == 1 or trying.get()


def meet(what: str, number: float = 0) -> list[float]:
    """Wait until all ranks have come to `what`, and give the number that each has brought."""
    if is_alone():
        return [number] * here.size
    cards = show_cards(what, number)
    here.meetings += 1
    if len(set(cards["digest"].tolist())) > 1:
        raise _disagreement([each.decode() for each in cards["what"]])
    return cards["number"].tolist()


def by_rank(values: list[Any]) -> str:
    """A line for each different value, with the ranks that have it."""
    ranks = defaultdict(list)
    for rank, value in enumerate(values):
        ranks[value].append(str(rank))
    return "".join(f"\n  rank {', '.join(those)}: {value}" for value, those in ranks.items())


def _disagreement(places: list[str]) -> RuntimeError:
    advice = (
        "Every rank must make the same number of steps. Give the dataset num_shards and shard_id, "
        "which make shards of one length, and let all ranks leave a loop together."
        if ENDED in places
        else "Every rank must call the same collectives, in the same order and with the same "
        "shapes. Look for one that is called under an `if`, such as `if rank == 0`."
    )
    return RuntimeError(f"The ranks have come to different places.{by_rank(places)}\n{advice}")
