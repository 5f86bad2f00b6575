"""The collectives, on NumPy arrays.

In a tool's trial run, each acts as if all ranks held what this one holds.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab.parallel import world
from mslab.parallel.world import here, is_alone

_ROUNDING = 1e-5  # of a weight's largest value: how far one step on unlike processors may part


def _meet(name: str, arrays: Sequence[np.ndarray], number: float = 0) -> list[float]:
    shapes = ", ".join(f"{x.dtype.str}{x.shape}" for x in arrays)
    if len(arrays) == 1:
        shapes = f"{arrays[0].dtype}{list(arrays[0].shape)}"
    elif arrays:
        count = sum(x.size for x in arrays)
        shapes = f"{len(arrays)} tensors, {count} numbers (shapes {zlib.crc32(shapes.encode()):x})"
    return world.meet(f"{name} of {shapes}" if arrays else name, number)


def _finish(request: Any) -> None:
    world.wait(request, "an exchange", longest_nap=0.0001)  # MPI sends only while we ask it


def _bytes(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x).reshape(-1).view(np.uint8)


def _summable(dtype: np.dtype) -> np.dtype:
    """MPI adds neither bools nor float16."""
    return np.promote_types(dtype, {"b": "int32", "f": "float32"}.get(dtype.kind, dtype.name))


def _combine(flat: np.ndarray, op: str) -> None:
    """All-reduce in place."""
    if is_alone():
        if op in ("sum", "avg"):
            flat *= here.size
        elif op == "prod":
            flat **= here.size
    else:
        api = world.mpi()
        how = getattr(api, "SUM" if op == "avg" else op.upper())
        _finish(here.comm.Iallreduce(api.IN_PLACE, flat, how))
    if op == "avg":
        np.divide(flat, here.size, out=flat, casting="unsafe")


def all_reduce(x: np.ndarray, *, op: str, name: str = "AllReduce") -> np.ndarray:
    _meet(f"{name}({op})", [x])
    result = x.astype(_summable(x.dtype), order="C")
    _combine(result.reshape(-1), op)
    return result.astype(x.dtype, copy=False)


def reduce_scatter(x: np.ndarray, *, op: str) -> np.ndarray:
    return np.split(all_reduce(x, op=op, name="ReduceScatter"), here.size)[here.rank]


def all_gather(x: np.ndarray) -> np.ndarray:
    if is_alone():
        return np.concatenate([x] * here.size)
    _meet("AllGather", [x])
    result = np.empty((here.size * len(x), *x.shape[1:]), x.dtype)
    _finish(here.comm.Iallgather(_bytes(x), _bytes(result)))
    return result


def broadcast(*arrays: np.ndarray, root: int, name: str = "Broadcast") -> tuple[np.ndarray, ...]:
    copies = tuple(x.copy() for x in arrays)
    if not is_alone():
        _meet(f"{name} from rank {root}", arrays)
        for each in copies:
            _finish(here.comm.Ibcast(_bytes(each), root))
    return copies


def barrier() -> tuple[()]:
    _meet("Barrier", [])
    return ()


def sum_gradients(*gradients: np.ndarray, factor: float) -> tuple[np.ndarray, ...]:
    """The sums over all ranks, times `factor`. They travel as one message: each has its price."""
    _meet(f"DistributedGradReducer(sum * {factor:g})", gradients)
    dtype = np.result_type(np.float32, *{g.dtype for g in gradients})
    flat = np.concatenate([g.reshape(-1) for g in gradients], dtype=dtype)
    _combine(flat, "sum")
    if factor != 1:
        flat *= factor
    sums, start = [], 0
    for g in gradients:
        sums.append(flat[start : start + g.size].reshape(g.shape).astype(g.dtype, copy=False))
        start += g.size
    return tuple(sums)


def keep_alike(*weights: np.ndarray, names: tuple[str, ...]) -> tuple[()]:
    """See that all ranks hold the same bits. Where only rounding differs, rank 0's count."""
    if is_alone():
        return ()
    checksum = 0
    for each in weights:
        checksum = zlib.crc32(_bytes(each).data, checksum)
    if len(set(_meet("a training step", weights, checksum))) == 1:
        return ()
    first = broadcast(*weights, root=0)
    apart = [i for i, pair in enumerate(zip(weights, first, strict=True)) if _differ(*pair)]
    for rank, index in enumerate(world.meet("comparing the weights", min(apart, default=-1))):
        if index >= 0:
            raise RuntimeError(
                f"Rank {rank} has other values in {names[int(index)]} than rank 0, so the two are "
                "not training one network. To start alike, call set_seed(1) before making the "
                "network, or set_auto_parallel_context(parameter_broadcast=True). To stay alike, "
                "all ranks need the same learning rate, and must load the same checkpoints."
            )
    for each, theirs in zip(weights, first, strict=True):
        each[...] = theirs
    return ()


def _differ(ours: np.ndarray, theirs: np.ndarray) -> bool:
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return not np.allclose(ours, theirs, rtol=0, atol=_ROUNDING * float(largest), equal_nan=True)
