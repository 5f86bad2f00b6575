"""The few instructions that let threads share work, call a kernel by its address, and set modes."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mslab.kernels.native.vector import intrinsic
from mslab.kernels.sizes import DESK_HEADER, MOST_ARGUMENTS

_I64 = ir.IntType(64)
_WORD = types.int64


@intrinsic
def read(typing: Any, word: Any) -> Any:
    """A word, and with it all that was written before it was published."""
    return _WORD(word), lambda c, builder, s, args: builder.load_atomic(args[0], "acquire", 8)


@intrinsic
def publish(typing: Any, word: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[1], args[0], "release", 8)
        return context.get_dummy_value()

    return types.none(word, _WORD), emit


@intrinsic
def increase(typing: Any, word: Any, by: Any) -> Any:
    return _WORD(word, _WORD), lambda c, builder, s, args: builder.atomic_rmw(
        "add", *args, "acq_rel"
    )


@intrinsic
def swap(typing: Any, word: Any, expected: Any, new: Any) -> Any:
    """Change a word only if it still holds what we expect. True if it did."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*args, "acq_rel", "acquire"), 1)

    return types.boolean(word, _WORD, _WORD), emit


def _x86(builder: Any, name: str, *args: Any) -> None:
    """An instruction that only x86 processors have, or need."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in args])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}"), args)


@intrinsic
def relax(typing: Any) -> Any:
    """Tell the processor that we are only waiting."""
    return types.none(), lambda context, builder, signature, args: _x86(builder, "sse2.pause")


@intrinsic
def flush_tiny_numbers(typing: Any, wanted: Any) -> Any:
    """Count numbers below 1e-38 as 0 in this thread, or do not. Gives the mode as it was.

    The state of an idle weight decays to such numbers, on which x86 is up to 100 times slower.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = cgutils.alloca_once_value(builder, ir.IntType(32)(0))
        _x86(builder, "sse.stmxcsr", place)
        mode = builder.load(place)
        on, off = builder.or_(mode, mode.type(0x8040)), builder.and_(mode, mode.type(~0x8040))
        builder.store(builder.select(args[0], on, off), place)
        _x86(builder, "sse.ldmxcsr", place)
        return mode

    return types.int32(types.boolean), emit


@intrinsic
def restore(typing: Any, mode: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _x86(builder, "sse.ldmxcsr", cgutils.alloca_once_value(builder, args[0]))

    return types.none(types.int32), emit


def _call(context: Any, builder: Any, address: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(ir.VoidType(), [_I64] * len(args))
    builder.call(builder.inttoptr(address, kind.as_pointer()), args)
    return context.get_dummy_value()


@intrinsic
def call(typing: Any, address: Any) -> Any:
    return types.none(_WORD), lambda context, builder, s, args: _call(context, builder, args[0], [])


@intrinsic
def do_task(typing: Any, job: Any, task: Any, desk: Any) -> Any:
    """Call a job's kernel. It is passed every word of the job, and ignores those it lacks."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        job, task, desk = args
        words = [builder.load(builder.gep(job, [_I64(i)])) for i in range(2 + MOST_ARGUMENTS)]
        scratch = builder.add(desk, _I64(DESK_HEADER))
        return _call(context, builder, words[0], [task, scratch, *words[2:]])

    return types.none(job, _WORD, _WORD), emit
