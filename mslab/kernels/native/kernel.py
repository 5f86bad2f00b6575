"""How a kernel is declared.

A kernel does one task of a job, and threads share out the tasks. Its first two parameters are the
task's number and some scratch memory. No task writes what another one reads or writes, so the
result does not depend on who ran which.
"""

from collections.abc import Callable
from typing import Any

from numba import njit, types

exported: list[Callable[..., Any]] = []

OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "forceinline": True,
    "boundscheck": False,
}
_INNER: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Offer a function to Python. Its parameters are ints and pointers, as annotated."""
    exported.append(function)
    return function


def helper(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It is compiled into its caller, once for each width of vector."""
    return njit(**_INNER)(function)


def shared(*kinds: Any) -> Callable[..., Any]:
    """A large helper, compiled once and called. Each of `kinds` is a type, or a tuple of types."""
    signature = [types.Tuple(kind) if isinstance(kind, tuple) else kind for kind in kinds]
    options: dict[str, Any] = _INNER | {"forceinline": False}
    return njit(types.none(*signature), **options)


@helper
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """Where one of `parts` nearly equal shares of `count` things starts and ends."""
    return count * part // parts, count * (part + 1) // parts
