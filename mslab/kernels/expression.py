"""Formulas, as ops write them, turned into instructions for `native/expression.py`."""

from __future__ import annotations

import ast
import functools
import math
from itertools import chain
from typing import Any

import numpy as np

from mslab.kernels.block import Block, merged_axes, offsets, row_major
from mslab.kernels.program import Program, Unsuited, require, task_count, vectors
from mslab.kernels.sizes import MOST_OPERANDS, MOST_REGISTERS, SPAN, Code

_SIGNS = {ast.Add: Code.ADD, ast.Sub: Code.SUB, ast.Mult: Code.MUL, ast.Div: Code.DIV}
_TESTS = {ast.Lt: Code.LT, ast.LtE: Code.LE, ast.Eq: Code.EQ, ast.NotEq: Code.NE}
_MIRRORED = {ast.Gt: ast.Lt, ast.GtE: ast.LtE}
POWERS = {1: "x", 2: "x * x", 3: "x * x * x", 0.5: "sqrt(x)"}


@functools.cache
def _parsed(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


class Expression:
    """A list of terms, each known by its place: an input, a constant, or an instruction."""

    def __init__(self) -> None:
        self._places: dict[Any, int] = {}

    def term(self, *term: Any) -> int:
        """One that is there already is not computed again."""
        return self._places.setdefault(term, len(self._places))

    def operand(self, x: Any) -> int:
        if isinstance(x, Block):
            require(x.dtype in (np.float32, bool))
            return self.term("input", x)
        require(isinstance(x, int | float) and not 2**127 < abs(x) < math.inf)
        return self.term("constant", float(x).hex())  # as text, -0.0 differs from 0.0

    def formula(self, text: str, inputs: list[int], attrs: dict[str, Any]) -> int:
        """Its inputs are called a, b, c..., and the first also x."""
        names = {name: self.operand(value) for name, value in attrs.items()}
        return self._read(
            _parsed(text), dict(zip("xabcdef", inputs[:1] + inputs, strict=False)) | names
        )

    def _read(self, node: ast.expr, names: dict[str, int]) -> int:
        def term(code: Code, *parts: ast.expr) -> int:
            return self.term(code, *[self._read(part, names) for part in parts])

        match node:
            case ast.Name(name):
                return names[name]
            case ast.Constant(value):
                return self.operand(value)
            case ast.UnaryOp(ast.USub(), x):
                return term(Code.MUL, x, ast.Constant(-1))
            case ast.BinOp(x, ast.Pow(), y):
                exponent = self._read(y, names)
                for power, text in POWERS.items():
                    if self._places.get(("constant", float(power).hex())) == exponent:
                        return self.formula(text, [self._read(x, names)], {})
            case ast.BinOp(x, sign, y):
                return term(_SIGNS[type(sign)], x, y)
            case ast.Compare(x, [test], [y]) if type(test) in _MIRRORED:
                return term(_TESTS[_MIRRORED[type(test)]], y, x)
            case ast.Compare(x, [test], [y]):
                return term(_TESTS[type(test)], x, y)
            case ast.IfExp(test, yes, no):
                return term(Code.SELECT, test, yes, no)
            case ast.Call(ast.Name(name), parts):
                return term(Code[name.upper()], *parts)
        raise Unsuited

    def plan(self, program: Program, results: list[int], outs: list[Block]) -> None:
        """Add the job that writes these terms to `outs`, which have one shape and one order."""
        inputs = [_lying_like(outs[0], term[1], program) for term in self._of_kind("input")]
        instructions, constants = self._assemble(results)
        operands = [x.broadcast(outs[0].shape).transposed(*outs[0].order) for x in inputs + outs]
        require(len(operands) <= MOST_OPERANDS)
        *planes, rows, columns = [(1, *[0] * len(operands))] * 2 + merged_axes(*operands)
        starts, tall = offsets(planes, len(operands)), max(1, SPAN // columns[0])
        tall -= tall % (16 // math.gcd(16, columns[0])) if tall >= 16 else 0  # whole vectors
        plan = [len(inputs), len(operands), len(constants), len(instructions)]
        plan += [len(starts), rows[0], columns[0], min(tall, rows[0])]
        for x, row, column in zip(operands, rows[1:], columns[1:], strict=True):
            plan += [x.dtype.itemsize, row, column]
        cycles = 2 * len(operands) + sum(10 if each[0] >= Code.SQRT else 1 for each in instructions)
        tasks = task_count(vectors(outs[0].size) * cycles)
        padded: list[Any] = [*operands, *[0] * MOST_OPERANDS]
        program.add(
            "evaluate", tasks, plan=np.array([*plan, *chain(*instructions)], np.int64),
            constants=np.array([*constants, 0], np.float32), starts=starts, tasks=tasks,
            **{f"p{i}": padded[i] for i in range(MOST_OPERANDS)},
        )  # fmt: skip

    def _of_kind(self, kind: str) -> list[tuple]:
        return [term for term in self._places if term[0] == kind]

    def _assemble(self, results: list[int]) -> tuple[list[list[int]], list[float]]:
        """Give each term a register. One that is no longer needed leaves it to a later one."""
        ends: list[int] = []
        for place in results:  # an output needs an instruction of its own
            while place in ends or type(list(self._places)[place][0]) is str:
                place = self.term(Code.MUL, place, self.operand(1))
            ends.append(place)
        inputs, constants = self._of_kind("input"), self._of_kind("constant")
        named = [*map(self._places.get, inputs), *ends, *map(self._places.get, constants)]
        registers = {place: number for number, place in enumerate(named)}
        steps = {place: term for term, place in self._places.items() if type(term[0]) is Code}
        last_use = {part: place for place, term in steps.items() for part in term[1:]}
        free, instructions = list(range(len(named), MOST_REGISTERS))[::-1], []
        for place, (code, *parts) in steps.items():
            done = [x for x in set(parts) if last_use[x] == place and x not in named]
            free += map(registers.__getitem__, done)
            require(free)
            registers[place] = registers[place] if place in ends else free.pop()
            instructions.append([code, *[registers[x] for x in (place, *parts * 3)][:4]])
        return instructions, [float.fromhex(term[1]) for term in constants]


def _lying_like(out: Block, x: Block, program: Program) -> Block:
    """The kernel reads along the innermost axis of `out`, so there x should have no gaps."""
    x = x.broadcast((1,) * (out.ndim - x.ndim) + x.shape)
    if x.size < 256 or x.broadcast(out.shape).strides[out.long_axes[-1]] in (0, 1):
        return x
    if x.dtype == np.float32:
        return program.arranged(x, out.order)
    return compute(program, "x", x, out=Block.new(x.shape, out.order)) if x.size < out.size else x


def result_like(*inputs: Any, dtype: Any = np.float32) -> Block:
    """Room for an elementwise result. It lies as its inputs do.

    If they disagree, row-major loses: the other layout comes from a kernel, and suits the next.
    """
    blocks = [x for x in inputs if isinstance(x, Block)]
    try:
        shape = np.broadcast_shapes(*[x.shape for x in blocks])
    except ValueError:
        raise Unsuited from None
    whole = [x for x in blocks if x.shape == shape and all(x.strides[i] for i in x.long_axes)]
    unusual = [x.order for x in whole if list(x.long_axes) != sorted(x.long_axes)]
    return Block.new(shape, unusual[0] if unusual else row_major(len(shape)), dtype)


def compute(
    program: Program, formula: str, *inputs: Any, out: Block | None = None, **attrs: Any
) -> Block:
    """Add the job that computes one formula from blocks and numbers."""
    expression, out = Expression(), out or result_like(*inputs)
    result = expression.formula(formula, list(map(expression.operand, inputs)), attrs)
    expression.plan(program, [result], [out])
    return out
