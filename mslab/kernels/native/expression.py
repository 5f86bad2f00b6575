"""A small interpreter for elementwise expressions, so that a new one costs no compilation.

Each instruction works on a register of some hundred numbers, which pays for reading it. The
registers stay in the fastest cache, so however long the expression, memory is passed over once.
"""

from mslab.kernels.native.atomic import flush_tiny_numbers, restore
from mslab.kernels.native.functions import erf, exp, expm1, log, sigmoid, softplus, tanh
from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import (
    WIDTH,
    Floats,
    Words,
    bytes_at,
    floats_at,
    lanes,
    magnitude,
    sqrt,
    where,
    words_at,
)
from mslab.kernels.sizes import MOST_REGISTERS, SPAN, Code

_STEP = 16  # numbers at a time


@helper
def _execute(code: int, out: Floats, a: Floats, b: Floats, c: Floats, span: range) -> None:
    # fmt: off
    if code == Code.ADD:
        for i in span: out[i] = a[i] + b[i]
    elif code == Code.SUB:
        for i in span: out[i] = a[i] - b[i]
    elif code == Code.MUL:
        for i in span: out[i] = a[i] * b[i]
    elif code == Code.DIV:
        for i in span: out[i] = a[i] / b[i]
    elif code == Code.MAX:  # as in Python, the first wins if either is NaN
        for i in span: out[i] = where(b[i] > a[i], b[i], a[i])
    elif code == Code.MIN:
        for i in span: out[i] = where(b[i] < a[i], b[i], a[i])
    elif code == Code.LT:
        for i in span: out[i] = where(a[i] < b[i], 1, 0)
    elif code == Code.LE:
        for i in span: out[i] = where(a[i] <= b[i], 1, 0)
    elif code == Code.EQ:
        for i in span: out[i] = where(a[i] == b[i], 1, 0)
    elif code == Code.NE:
        for i in span: out[i] = where(a[i] != b[i], 1, 0)
    elif code == Code.SELECT:
        for i in span: out[i] = where(a[i] != 0, b[i], c[i])
    elif code == Code.ABS:
        for i in span: out[i] = magnitude(a[i])
    elif code == Code.SQRT:
        for i in span: out[i] = sqrt(a[i])
    elif code == Code.EXP:
        for i in span: out[i] = exp(a[i])
    elif code == Code.EXPM1:
        for i in span: out[i] = expm1(a[i])
    elif code == Code.LOG:
        for i in span: out[i] = log(a[i])
    elif code == Code.SOFTPLUS:
        for i in span: out[i] = softplus(a[i])
    elif code == Code.SIGMOID:
        for i in span: out[i] = sigmoid(a[i])
    elif code == Code.TANH:
        for i in span: out[i] = tanh(a[i])
    else:
        for i in span: out[i] = erf(a[i])
    # fmt: on


@helper
def _move(
    out: Floats, out_steps: tuple, x: Floats, x_steps: tuple, height: int, width: int
) -> None:
    """Copy a tile between an operand and a register. Steps go by row and by column."""
    edge = width - width % WIDTH if out_steps[1] == 1 and 0 <= x_steps[1] <= 1 else 0
    for row in range(height):
        target, source = out + row * out_steps[0], x + row * x_steps[0]
        if x_steps[1]:
            for i in range(0, edge, WIDTH):
                lanes(target, WIDTH)[i] = lanes(source, WIDTH)[i]
        else:
            value = source[0]
            for i in range(0, edge, WIDTH):
                lanes(target, WIDTH)[i] = value
        for i in range(edge, width):
            target[i * out_steps[1]] = source[i * x_steps[1]]


@kernel
def evaluate(
    task: int, scratch: int, plan: Words, constants: Floats, starts: Words, tasks: int,
    p0: int, p1: int, p2: int, p3: int, p4: int, p5: int, p6: int,
    p7: int, p8: int, p9: int, p10: int, p11: int, p12: int, p13: int,
) -> None:  # fmt: skip
    """The p are the addresses of the inputs, then the outputs: planes of rows and columns.

    `plan` has eight sizes, then each operand's item size and steps, then the instructions.
    The registers are the operands', then the constants', then the others.
    """
    mode = flush_tiny_numbers(False)  # as in NumPy, so that log(p + 1e-40) is finite
    inputs, used, fixed, length = plan[0], plan[1], plan[2], plan[3]
    planes, rows, columns, tall = plan[4], plan[5], plan[6], plan[7]
    forms, program = plan + 8, plan + (8 + 3 * used)
    register = words_at(scratch)  # the address of each
    corner, held = register + MOST_REGISTERS, register + 2 * MOST_REGISTERS
    p = register + 3 * MOST_REGISTERS
    p[0], p[1], p[2], p[3], p[4], p[5], p[6] = p0, p1, p2, p3, p4, p5, p6
    p[7], p[8], p[9], p[10], p[11], p[12], p[13] = p7, p8, p9, p10, p11, p12, p13
    room = scratch + 8 * 4 * MOST_REGISTERS
    for r in range(MOST_REGISTERS):
        register[r], corner[r], held[r] = room + 4 * SPAN * r, 0, 0
    for r in range(fixed):
        for i in range(0, min(SPAN, tall * columns), _STEP):
            lanes(floats_at(register[used + r]), _STEP)[i] = constants[r]
    bands, pieces = (rows + tall - 1) // tall, (columns + SPAN - 1) // SPAN
    first, last = share(planes * bands * pieces, task, tasks)
    plane, top, left = (
        first // (bands * pieces),
        first // pieces % bands * tall,
        first % pieces * SPAN,
    )
    for _ in range(first, last):
        height, width = min(tall, rows - top), min(SPAN, columns - left)
        count, dense = height * width, (width, 1)
        for r in range(used):
            size, steps = forms[3 * r], (forms[3 * r + 1], forms[3 * r + 2])
            at = p[r] + size * (starts[plane * used + r] + top * steps[0] + left * steps[1])
            in_place = size == 4 and steps[1] == 1 and (height == 1 or steps[0] == width)
            register[r] = at if in_place and count % _STEP == 0 else room + 4 * SPAN * r
            if r < inputs and register[r] != at and (corner[r] != at or held[r] < count):
                if size == 4:
                    _move(floats_at(register[r]), dense, floats_at(at), steps, height, width)
                else:
                    _move(floats_at(register[r]), dense, bytes_at(at), steps, height, width)
                held[r] = count  # a broadcast input may serve the next tile as well
            elif register[r] == at:
                held[r] = 0
            corner[r] = at
        for i in range(length):
            word = program + 5 * i
            out, a = floats_at(register[word[1]]), floats_at(register[word[2]])
            b, c = floats_at(register[word[3]]), floats_at(register[word[4]])
            wide = lanes(out, _STEP), lanes(a, _STEP), lanes(b, _STEP), lanes(c, _STEP)
            _execute(word[0], *wide, range(0, count, _STEP))
        for r in range(inputs, used):
            steps, result = (forms[3 * r + 1], forms[3 * r + 2]), floats_at(register[r])
            if forms[3 * r] == 1:
                _move(bytes_at(corner[r]), steps, result, dense, height, width)
            elif register[r] != corner[r]:
                _move(floats_at(corner[r]), steps, result, dense, height, width)
        left += SPAN
        if left >= columns:
            left, top = 0, top + tall
        if top >= rows:
            top, plane = 0, plane + 1
    restore(mode)
