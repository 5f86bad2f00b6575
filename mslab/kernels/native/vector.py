"""Two new types for numba: pointers into memory, and vectors of float32.

A processor adds or multiplies a whole vector (4 to 16 numbers) in one instruction. Compilers find
such chances in simple loops only, so the kernels say it outright:

    x, out = lanes(x, WIDTH), lanes(out, WIDTH)
    out[i] = 2 * x[i] + 1        # WIDTH numbers at once, starting at i

Everything here emits LLVM instructions. It is machinery: the kernels can be read without it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from mslab.kernels import machine

intrinsic: Any = extending.intrinsic  # callers leave out the first argument, unknown to mypy

WIDTH = machine.processor().width
_F32, _I32, _I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class Pointer(types.Type):
    """`p[i]` is one element, or with `width` the vector that starts there. `p + n` moves on."""

    def __init__(self, element: Any, width: int = 0, count: int = 0) -> None:
        self.element, self.width, self.count = element, width, count
        super().__init__(f"Pointer({element}, {width}, {count})")


class Vector(types.Type):
    """`width` numbers, or with `mask` as many truth values."""

    def __init__(self, width: int, mask: bool = False) -> None:
        self.width, self.mask = width, mask
        super().__init__(f"Vector({width}, {mask})")


Numbers: Any = Vector  # for annotations: a vector of any width
Floats: Any = Pointer(types.float32)
Ints: Any = Pointer(types.int32)
Words: Any = Pointer(types.int64)
Bytes: Any = Pointer(types.uint8)


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Pointer) -> None:
        super().__init__(manager, kind, manager[kind.element].get_value_type().as_pointer())


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(
            manager, kind, ir.VectorType(ir.IntType(1) if kind.mask else _F32, kind.width)
        )


def define(function: Any, *kinds: Any, result: Callable[..., Any]) -> Callable[..., Any]:
    """Teach numba `function` for arguments of these kinds. Decorates what emits its code."""

    def typer(*given: Any) -> Any:
        fits = len(given) == len(kinds) and all(map(isinstance, given, kinds))
        return result(*given) if fits else None

    typers: Any = {
        1: lambda a: typer(a),
        2: lambda a, b: typer(a, b),
        3: lambda a, b, c: typer(a, b, c),
    }
    type_callable(function)(lambda context: typers[len(kinds)])
    return lower_builtin(function, *kinds)


# Pointers


def address_of(builder: Any, pointer: Any, index: Any, kind: Any, size: int) -> Any:
    """The address of `size` bytes at `pointer[index]`, as a pointer to `kind`."""
    address = builder.gep(pointer, [index])
    if machine.CHECKED:
        check = ir.FunctionType(_I64, [_I64, _I64])
        check = cgutils.get_or_insert_function(builder.module, check, "mslab_checked")
        address = builder.call(check, [builder.ptrtoint(address, _I64), _I64(size)])
        return builder.inttoptr(address, kind.as_pointer())
    return builder.bitcast(address, kind.as_pointer())


def _place(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    pointer = signature.args[0]
    kind = context.get_value_type(pointer.element)
    kind = ir.VectorType(kind, pointer.width) if pointer.width else kind
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    size = pointer.element.bitwidth // 8 * max(pointer.width, 1)
    if pointer.count:  # `registers`: whole vectors, and not in any buffer
        return builder.gep(builder.bitcast(args[0], kind.as_pointer()), [index]), kind
    return address_of(builder, args[0], index, kind, size), kind


def _item(pointer: Pointer, index: Any) -> Any:
    return Vector(pointer.width) if pointer.width else pointer.element


@define(operator.getitem, Pointer, types.Integer, result=_item)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = signature.args[0]
    value = builder.load(_place(context, builder, signature, args)[0], align=1)
    if pointer.width and pointer.element != types.float32:  # vectors are always float32
        convert = builder.sitofp if pointer.element.signed else builder.uitofp
        return convert(value, ir.VectorType(_F32, pointer.width))
    return value


@define(operator.setitem, Pointer, types.Integer, types.Type, result=lambda *_: types.none)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer, _, given = signature.args
    address, kind = _place(context, builder, signature, args)
    if pointer.width:
        value = _as_vector(context, builder, args[2], given, pointer.width)
        if pointer.element != types.float32:
            value = (builder.fptosi if pointer.element.signed else builder.fptoui)(value, kind)
    else:
        value = context.cast(builder, args[2], given, pointer.element)
    builder.store(value, address, align=1)
    return context.get_dummy_value()


@define(operator.add, Pointer, types.Integer, result=lambda pointer, n: pointer)
def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], signature.args[1], types.int64)])


@define(len, Pointer, result=lambda pointer: types.int64)
def _count(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _I64(signature.args[0].count)


def _width(like: Any) -> int:
    return like.width if isinstance(like, Pointer | Vector) else like.literal_value


@intrinsic(prefer_literal=True)
def lanes(typing: Any, pointer: Any, like: Any) -> Any:
    """The same pointer, reading vectors: `like` is their width, or something of that width."""
    kind = Pointer(pointer.element, _width(like))
    return kind(pointer, like), lambda context, builder, signature, args: args[0]


@intrinsic
def as_ints(typing: Any, pointer: Any) -> Any:
    """The same memory, read as int32."""
    return Ints(pointer), lambda c, builder, s, args: builder.bitcast(args[0], _I32.as_pointer())


def _pointer_at(kind: Pointer) -> Any:
    @intrinsic
    def at(typing: Any, address: Any) -> Any:
        return kind(types.int64), lambda context, builder, signature, args: builder.inttoptr(
            args[0], context.get_value_type(kind)
        )

    return at


floats_at, words_at, bytes_at = map(_pointer_at, (Floats, Words, Bytes))


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    """Start to bring memory into the cache. Any address will do: it is only a hint."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [args[0].type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [args[0], _I32(0), _I32(3), _I32(1)])  # to read, to keep, data

    return types.none(pointer), emit


@intrinsic(prefer_literal=True)
def registers(typing: Any, count: Any, like: Any) -> Any:
    """Room for a few vectors. As `len` of it is a constant, they end up in registers."""
    kind = Pointer(types.float32, _width(like), count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(
            builder, ir.ArrayType(ir.VectorType(_F32, kind.width), kind.count)
        )
        return builder.bitcast(room, _F32.as_pointer())

    return kind(count, like), emit


# Vectors


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    """A number beside a vector counts for every lane."""
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(ir.VectorType(_F32, width), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, types.float32), _I32(0)
    )
    return shuffle(builder, first, first, [0] * width)


def shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _lane_by_lane(function: Any, emit: Callable[..., Any], mask: bool = False) -> None:
    def result(a: Any, b: Any) -> Vector:
        return Vector(_width(a if isinstance(a, Vector) else b), mask)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = signature.return_type.width
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *[_as_vector(context, builder, *pair, width) for pair in pairs])

    for kinds in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
        define(function, *kinds, result=result)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets LLVM join a multiplication and an addition into one instruction.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    if sign == "!=":  # the one comparison that holds for NaN
        return lambda builder, a, b: builder.fcmp_unordered(sign, a, b)
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lane_by_lane(getattr(operator, _name), _arithmetic(_instruction))
    _lane_by_lane(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "eq": "==", "ne": "!="}.items():
    _lane_by_lane(getattr(operator, _name), _comparison(_sign), mask=True)
_lane_by_lane(operator.or_, lambda builder, a, b: builder.or_(a, b), mask=True)
_lane_by_lane(operator.and_, lambda builder, a, b: builder.and_(a, b), mask=True)


@intrinsic(prefer_literal=True)
def filled(typing: Any, like: Any, value: Any) -> Any:
    """A vector as wide as `like`, with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[1], value, _width(like))

    return Vector(_width(like))(like, value), emit


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _as_vector(context, builder, args[1], yes, mask.width)
        return builder.select(args[0], first, _as_vector(context, builder, args[2], no, mask.width))

    return Vector(mask.width)(mask, yes, no), emit


def _of_vector(emit: Callable[..., Any], result: Any = None) -> Any:
    @intrinsic
    def function(typing: Any, v: Any) -> Any:
        return (result or v)(v), lambda c, builder, s, args: emit(builder, args[0], v.width)

    return function


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, v: Any, width: int) -> Any:
        kind, full_name = ir.FunctionType(v.type, [v.type]), f"llvm.{name}.v{width}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [v])

    return emit


def _total(builder: Any, v: Any, width: int) -> Any:
    while width := width // 2:
        halves = [shuffle(builder, v, v, list(range(at, at + width))) for at in (0, width)]
        v = builder.fadd(*halves)
    return builder.extract_element(v, _I32(0))


def _ints(value: int, width: int) -> Any:
    return ir.Constant(ir.VectorType(_I32, width), [value] * width)


def _power_of_two(builder: Any, v: Any, width: int) -> Any:
    """A float32 keeps its exponent, plus 127, from bit 23 up. `v` is whole, -127 to 128."""
    shifted = builder.fadd(v, ir.Constant(v.type, [float(2**23 + 127)] * width))
    bits = builder.bitcast(shifted, ir.VectorType(_I32, width))
    return builder.bitcast(builder.shl(bits, _ints(23, width)), v.type)


def _exponent(builder: Any, v: Any, width: int) -> Any:
    bits = builder.lshr(builder.bitcast(v, ir.VectorType(_I32, width)), _ints(23, width))
    return builder.sitofp(builder.sub(bits, _ints(127, width)), v.type)


def _whole_part(builder: Any, v: Any, width: int) -> Any:
    return builder.sitofp(builder.fptosi(v, ir.VectorType(_I32, width)), v.type)


whole_part = _of_vector(_whole_part)
sqrt, magnitude = _of_vector(_llvm("sqrt")), _of_vector(_llvm("fabs"))
total = _of_vector(_total, types.float32)  # the sum of the lanes
power_of_two, exponent = _of_vector(_power_of_two), _of_vector(_exponent)


@intrinsic
def transpose_8_by_8(typing: Any, x: Any, x_step: Any, out: Any, out_step: Any) -> Any:
    """Read eight rows, `x_step` apart, and write their columns as rows, `out_step` apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def row(pointer: Any, step: Any, i: int) -> Any:
            return address_of(
                builder, pointer, builder.mul(step, _I64(i)), ir.VectorType(_F32, 8), 32
            )

        rows = [builder.load(row(args[0], args[1], i), align=1) for i in range(8)]
        for bit in (4, 2, 1):  # swap this bit between the row's number and the lane's
            picks = [[j + 8 - bit if j & bit else j for j in range(8)]]
            picks.append([j + 8 if j & bit else j + bit for j in range(8)])
            rows = [
                shuffle(builder, rows[i & ~bit], rows[i | bit], picks[bool(i & bit)])
                for i in range(8)
            ]
        for i in range(8):
            builder.store(rows[i], row(args[2], args[3], i), align=1)
        return context.get_dummy_value()

    return types.none(x, types.int64, out, types.int64), emit
