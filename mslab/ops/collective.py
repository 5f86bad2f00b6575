"""Collectives: ops that every process of a run calls at once, each with a tensor of its own.

They have an `effect`, so Graph mode keeps each of them, and in its place.
"""

from collections.abc import Sequence
from typing import Any

from mslab._base import checks
from mslab.dispatch import Op
from mslab.ops.arguments import as_tensor
from mslab.ops.define import primitive
from mslab.parallel import exchange
from mslab.parallel.communication import WORLD, group_of
from mslab.tensor import Tensor


class ReduceOp:
    """The ways to combine the values of several processes."""

    SUM, MAX, MIN, PROD, AVG = "sum", "max", "min", "prod", "avg"


def _reduce_gradient(g: Tensor, out: Tensor, x: Tensor, *, op: str) -> Tensor:
    """Every rank's loss depends on the result, so all their gradients come back to each input."""
    if op == "prod":
        return _all_reduce(g * out, op="sum") / x
    total = _all_reduce(g, op="avg" if op == "avg" else "sum")
    return total * (x == out).astype(g.dtype) if op in ("max", "min") else total


def _scatter_gradient(g: Tensor, out: Tensor, x: Tensor, *, op: str) -> Tensor:
    if op != "sum":
        raise RuntimeError(f"ReduceScatter has a gradient for ReduceOp.SUM only, not for {op!r}.")
    return _all_gather(g)


_all_reduce = Op(
    "AllReduce",
    exchange.all_reduce,
    _reduce_gradient,
    effect=True,
    doc="Combines the tensors of all processes, and gives each of them the result.",
)
_all_gather = Op(
    "AllGather",
    exchange.all_gather,
    lambda g, out, x: _reduce_scatter(g, op="sum"),
    effect=True,
    doc="Joins the tensors of all processes along the first axis.",
)
_reduce_scatter: Op = Op(
    "ReduceScatter",
    exchange.reduce_scatter,
    _scatter_gradient,
    effect=True,
    doc="Combines the tensors of all processes, and gives each its part of the rows.",
)
_broadcast = Op(
    "Broadcast",
    exchange.broadcast,
    joint=lambda gs, outs, *xs, root: gs,  # as in MindSpore: a reducer adds them up afterwards
    effect=True,
    doc="Gives every process the tensors of one of them.",
)
_barrier = Op("Barrier", exchange.barrier, effect=True, doc="Waits for all processes.")


def _how(op: Any) -> str:
    return checks.one_of("op", checks.of_type("op", op, str), ("sum", "max", "min", "prod", "avg"))


def _numbers(who: str, x: Any, needs_rows: bool = False) -> Tensor:
    if as_tensor(x, who)._data.dtype.kind not in "biufc":
        raise TypeError(f"{who} takes a tensor of numbers, but got {x.dtype}.")
    if needs_rows and not x.ndim:
        raise ValueError(f"{who} works on the first axis, which a scalar lacks. Use reshape(1).")
    return x


@primitive
def AllReduce(input_x: Tensor, *, op: str = ReduceOp.SUM, group: str = WORLD) -> Tensor:
    """The sum of the tensors of all processes, or what another `ReduceOp` makes of them."""
    group_of(group)
    return _all_reduce(_numbers("AllReduce", input_x), op=_how(op))


@primitive
def AllGather(input_x: Tensor, *, group: str = WORLD) -> Tensor:
    """The tensors of all processes, joined along the first axis in the order of their ranks."""
    group_of(group)
    return _all_gather(_numbers("AllGather", input_x, needs_rows=True))


@primitive
def ReduceScatter(input_x: Tensor, *, op: str = ReduceOp.SUM, group: str = WORLD) -> Tensor:
    """`AllReduce`, after which each process keeps only its own part of the first axis."""
    size = group_of(group).size
    if len(_numbers("ReduceScatter", input_x, needs_rows=True)) % size:
        raise ValueError(
            f"ReduceScatter cannot deal {len(input_x)} rows out evenly to {size} processes."
        )
    return _reduce_scatter(input_x, op=_how(op))


@primitive
def Broadcast(input_x: Sequence[Tensor], *, root_rank: int, group: str = WORLD) -> tuple:
    """Takes a tuple of tensors, and gives every process those of the process `root_rank`."""
    size = group_of(group).size
    if checks.plain_int("root_rank", root_rank, low=0) >= size:
        raise ValueError(f"root_rank is {root_rank}, but the ranks are 0 to {size - 1}.")
    if not isinstance(input_x, tuple | list):
        raise TypeError("Broadcast takes a tuple of tensors. Write (y,) = broadcast((x,)).")
    return _broadcast(*[_numbers("Broadcast", x) for x in input_x], root=root_rank)


@primitive
def Barrier(*, group: str = WORLD) -> None:
    """Wait until all processes have come here."""
    group_of(group)
    _barrier()
