"""`mindspore.communication`: joining the other processes, and this one's place among them."""

import os
from typing import Any

from mslab._base import checks
from mslab.parallel import ending, world
from mslab.parallel.world import World, here

__all__ = [
    "HCCL_WORLD_COMM_GROUP",
    "MCCL_WORLD_COMM_GROUP",
    "NCCL_WORLD_COMM_GROUP",
    "GlobalComm",
    "get_group_size",
    "get_local_rank",
    "get_local_rank_size",
    "get_rank",
    "init",
    "release",
]

# Each kind of device has its own name for the group of all processes. Here they mean the same.
HCCL_WORLD_COMM_GROUP = WORLD = "hccl_world_group"
NCCL_WORLD_COMM_GROUP = "nccl_world_group"
MCCL_WORLD_COMM_GROUP = "mccl_world_group"


class GlobalComm:
    """What `init` has set up."""

    BACKEND = "hccl"
    WORLD_COMM_GROUP = WORLD
    INITED = False


def init(backend_name: str | None = None) -> None:
    """Join the other processes of `mslab run -n 4 train.py`. Started alone, it is a group of one.

    Args:
        backend_name: 'mccl', 'nccl' or 'hccl', the libraries of MindSpore's devices. MPI stands in.

    >>> from mindspore.communication import get_group_size, get_rank, init, release
    >>> init()
    >>> get_rank(), get_group_size()
    (0, 1)
    >>> release()
    """
    backend = "mccl" if backend_name is None else checks.of_type("backend_name", backend_name, str)
    if backend not in ("hccl", "nccl", "mccl"):
        raise RuntimeError(f"backend_name must be 'hccl', 'nccl' or 'mccl', but got {backend!r}.")
    ending.take_part()
    for name in ("RANK_SIZE", "MS_WORKER_NUM") if here.size == 1 else ():
        if (count := os.environ.get(name, "")).isdecimal() and int(count) > 1:
            raise RuntimeError(
                f"{name} is {count}, but MPI did not start this process, so it cannot find the "
                f"others. In place of msrun or a rank table, use: mslab run -n {count} SCRIPT"
            )
    GlobalComm.BACKEND, GlobalComm.WORLD_COMM_GROUP = backend, f"{backend}_world_group"
    GlobalComm.INITED = here.is_ready = True


def release() -> None:
    """Undo `init`. A script need not call it."""
    GlobalComm.INITED = here.is_ready = False


def group_of(group: Any, needs_init: bool = True) -> World:
    """The processes that a group's name stands for."""
    known = HCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP
    if checks.of_type("group", group, str) not in known:
        raise ValueError(f"mslab has only the group of all processes, not {group!r}. Leave it out.")
    if not here.is_ready and (needs_init or here.size > 1 or world.launched() > 1):
        raise RuntimeError(
            "The processes have not been joined yet. Call mindspore.communication.init() first."
        )
    return here


def get_rank(group: str = WORLD) -> int:
    """This process's number, from 0. `init` has an example."""
    return group_of(group, needs_init=False).rank


def get_group_size(group: str = WORLD) -> int:
    """How many processes there are. `init` has an example."""
    return group_of(group, needs_init=False).size


def get_local_rank(group: str = WORLD) -> int:
    """This process's number among those on its computer."""
    return group_of(group, needs_init=False).local_rank


def get_local_rank_size(group: str = WORLD) -> int:
    """How many of the processes are on this computer."""
    return group_of(group, needs_init=False).local_size
