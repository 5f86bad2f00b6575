"""Settings for the whole process: above all, PyNative or Graph mode."""

import difflib
import os
from typing import Any

from mslab._base.notices import say_once

__all__ = [
    "GRAPH_MODE",
    "PYNATIVE_MODE",
    "get_context",
    "set_context",
    "set_deterministic",
    "set_device",
]

GRAPH_MODE = 0
PYNATIVE_MODE = 1

settings: dict[str, Any] = {
    "mode": PYNATIVE_MODE,
    "device_target": "CPU",
    "save_graphs": False,
    "save_graphs_path": ".",
}

# Settings for other devices and for MindSpore's compiler. None of them changes a result.
_UNSET = """aoe_tune_mode auto_tune_mode compile_cache_path debug_level exec_order env_config_path
    graph_kernel_flags inter_op_parallel_num memory_offload memory_optimize_level op_timeout
    print_file_path profiling_options runtime_num_threads save_dump_path variable_memory_max_size"""
_OFF = """check_bprop disable_format_transform enable_auto_mixed_precision enable_compile_cache
    enable_dump enable_graph_kernel enable_loop_sink enable_mem_reuse enable_profiling
    enable_reduce_precision enable_sparse enable_task_sink grad_for_scalar load_compile_cache
    pynative_synchronize reserve_class_name_in_scope save_compile_cache"""
_TUNING: dict[str, Any] = {
    "device_id": 0,
    "max_call_depth": 1000,
    "max_device_memory": "1024GB",
    "mempool_block_size": "1GB",
    "deterministic": "OFF",
    "jit_syntax_level": 2,
    "jit_config": {},
    "ascend_config": {},
    "gpu_config": {},
    "aoe_config": {},
    **dict.fromkeys(_UNSET.split()),
    **dict.fromkeys(_OFF.split(), False),
}


def set_context(**kwargs: Any) -> None:
    """Change settings, for example `set_context(mode=GRAPH_MODE)`.

    Args:
        mode: PYNATIVE_MODE runs `construct` line by line. GRAPH_MODE compiles it first.
        device_target: 'CPU'. A program that asks for 'GPU' or 'Ascend' runs on the CPU too.
        save_graphs: write each compiled graph into the folder `save_graphs_path`.

    >>> mindspore.set_context(mode=mindspore.PYNATIVE_MODE)
    >>> mindspore.get_context("mode")
    1
    """
    for key, value in kwargs.items():
        _check(key, value)
    check_device(kwargs.pop("device_target", "CPU"))
    settings.update(kwargs)


def check_device(target: str) -> None:
    """Accept any of MindSpore's devices, and say once that the CPU stands in for it."""
    _check("device_target", target)
    if target != "CPU":
        say_once(f"there is no {target} here, so this runs on the CPU.")


def _check(key: str, value: Any) -> None:
    get_context(key)
    kinds = {"mode": int, "device_target": str, "device_id": int, "save_graphs": int}
    kind: Any = (str, os.PathLike) if key == "save_graphs_path" else kinds.get(key, object)
    allowed = {
        "mode": {GRAPH_MODE: "GRAPH_MODE", PYNATIVE_MODE: "PYNATIVE_MODE"},
        "device_target": {name: repr(name) for name in ("CPU", "GPU", "Ascend")},
        "save_graphs": {0: "False", 1: "True", 2: "2", 3: "3"},
    }.get(key)
    choices = f" Use {' or '.join(allowed.values())}." if isinstance(allowed, dict) else ""
    if not isinstance(value, kind):
        raise TypeError(f"{key} cannot be the {type(value).__name__} {value!r}.{choices}")
    if isinstance(allowed, dict) and value not in allowed:
        raise ValueError(f"{key} cannot be {value!r}.{choices}")


def get_context(attr_key: str) -> Any:
    """The current value of one setting."""
    known = _TUNING | settings
    if attr_key not in known:
        near = difflib.get_close_matches(str(attr_key), known, n=1, cutoff=0.4)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise ValueError(f"There is no setting called {attr_key!r}.{hint}")
    return known[attr_key]


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Choose where to compute. In mslab that is always the CPU."""
    set_context(device_target=device_target, device_id=device_id or 0)


def set_deterministic(deterministic: bool) -> None:
    """Ask for results that repeat from run to run. After `set_seed`, mslab's always do."""
    set_context(deterministic="ON" if deterministic else "OFF")
