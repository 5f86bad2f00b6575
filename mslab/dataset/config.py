"""Settings of the data pipeline. Only the seed changes results."""

import random

import numpy as np

from mslab._base import checks
from mslab._base import seed as _framework
from mslab._base.notices import say_once

__all__ = ["get_seed", "set_seed"]


class Seeding:
    """One call of `set_seed`. A dataset counts its epochs anew whenever this object changes."""

    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self.framework_stream = _framework.generator()
        self.stream = np.random.default_rng(None if seed is None else [seed, 1])


_seeding = Seeding(_framework.get_seed())


def seeding() -> Seeding:
    """Whichever came last: this module's `set_seed` or the framework's."""
    global _seeding
    if _seeding.framework_stream is not _framework.generator():
        _seeding = Seeding(_framework.get_seed())
    return _seeding


def set_seed(seed: int) -> None:
    """Make shuffling, random transforms, `random` and `np.random` repeat from run to run."""
    global _seeding
    _seeding = Seeding(checks.integer("seed", seed, 0, 2**32 - 1))
    random.seed(int(seed))
    np.random.seed(seed)


def get_seed() -> int:
    """The seed, or MindSpore's placeholder 5489 if none was set."""
    seed = seeding().seed
    return 5489 if seed is None else seed


def _add_setting(name: str, value: int, least: int = 1) -> None:
    """A setting for MindSpore's worker processes. It is remembered, and has nothing to tune."""

    def setter(*args: int, **kwargs: int) -> None:
        nonlocal value
        (new,) = (*args, *kwargs.values())
        is_switch = isinstance(value, bool)
        value = checks.flag(name, new) if is_switch else checks.integer(name, new, least)

    setter.__doc__ = _add_setting.__doc__
    globals().update({f"set_{name}": setter, f"get_{name}": lambda: value})
    __all__.extend([f"set_{name}", f"get_{name}"])


_add_setting("num_parallel_workers", 8)
_add_setting("prefetch_size", 16)
_add_setting("monitor_sampling_interval", 1000)
_add_setting("multiprocessing_timeout_interval", 300)
_add_setting("callback_timeout", 60)
_add_setting("autotune_interval", 0, least=0)
_add_setting("auto_num_workers", False)
_add_setting("auto_offload", False)
_add_setting("enable_autotune", False)
_add_setting("enable_shared_mem", True)
_add_setting("enable_watchdog", True)
_add_setting("fast_recovery", True)
_add_setting("numa_enable", False)
_remember_autotune = globals()["set_enable_autotune"]


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    """MindSpore's tuning of its worker processes. It is remembered, and has nothing to tune."""
    _remember_autotune(enable)
    if enable and filepath_prefix is not None:
        say_once("This pipeline has no workers to tune, so no file of tuned settings is written.")
