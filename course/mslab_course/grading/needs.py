"""Which statements of a notebook a check depends on.

Only those run. So a lesson's demonstrations cost no time, and a fault costs only what needs it.
"""

import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass

from mslab_course.statements import Names, Statement

_PATIENCE = 3_000_000  # statements looked at, before we give up and run them all


@dataclass(frozen=True)
class Line:
    """A statement, at its place in the program that the master and the student make together."""

    statement: Statement
    cell: tuple[int, int]  # the master's cell, and 0 for that cell or n for the student's nth
    own: bool = False  # the student wrote it
    always: bool = False  # its cell has the tag `setup`

    @property
    def theirs(self) -> bool:
        return self.cell[1] > 0


def needs(program: list[Line], end: int, subjects: Names, props: Names) -> dict[int, float]:
    """The lines that a check before line `end` needs, each with its turn to run.

    `props` are taken from the master's lines, whatever the student has made of them.
    """
    turns: dict[int, float] = {}
    wanted = [(name, end, False) for name in sorted(subjects)]
    wanted += [(name, end, True) for name in sorted(props)]
    seen = set()

    def take(index: int, user: int) -> None:
        statement = program[index].statement
        # What a student has built something from may be changed afterwards.
        later = statement.uses_later | (statement.uses if program[index].own else Names())
        wanted.extend((name, user, False) for name in sorted(later))
        # What has been moved below its user runs just before it.
        turn = index if index < user else turns.get(user, user) - 0.001
        fresh, turns[index] = index not in turns, min(turn, turns.get(index, turn))
        if fresh:
            names = sorted(statement.uses | statement.files)
            wanted.extend((name, index, False) for name in names)

    for index, line in enumerate(program[:end]):
        if line.always or line.statement.kind == "setting":
            take(index, index + 1)
    while wanted:
        if (demand := wanted.pop()) in seen:
            continue
        seen.add(demand)
        if len(seen) * len(program) > _PATIENCE:
            return {index: index for index in range(end)}
        for index in _makers(program, *demand):
            take(index, demand[1])
    return turns


def _makers(program: list[Line], name: str, user: int, masters_only: bool) -> Iterator[int]:
    """The lines that give `name` the value that it has at line `user`."""
    before = [i for i in range(user) if not (masters_only and program[i].theirs)]
    if "." in name:  # a file
        lines = [(i, program[i].statement) for i in before]
        yield from (i for i, each in lines if name in each.files and _writes(each))
        return
    first = None
    for index in reversed(before):
        if name in program[index].statement.defines:
            yield (first := index)
            if program[index].statement.surely:
                break
    if first is not None:
        yield from _changers(program, name, first, [i for i in before if i > first])
    elif not hasattr(builtins, name):
        after = [i for i in range(user, len(program)) if name in program[i].statement.defines]
        yield from [i for i in after if program[i].statement.surely][:1]


def _writes(statement: Statement) -> bool:
    words = r"save|write|dump|export|copy|\.to_|'[wax]b?'"
    return statement.kind == "action" and re.search(words, statement.code) is not None


def _changers(program: list[Line], name: str, maker: int, after: list[int]) -> Iterator[int]:
    """The lines that may change the object that line `maker` made.

    `model.train()` changes `net` without naming it, so in the student's code, and in the maker's
    own cell, whatever was made from the object counts as the object.
    """
    changeable = program[maker].statement.kind == "action"
    holders = {name}
    for index in after:
        line, statement = program[index], program[index].statement
        beside = line.cell == program[maker].cell and not statement.code.startswith("print(")
        near = changeable and (line.theirs or beside)
        plainly = name in statement.stores or (changeable and name in statement.nudges)
        if plainly or (near and statement.kind == "action" and holders & statement.uses):
            yield index
        if changeable and holders & (statement.uses | statement.uses_later):
            holders |= statement.defines
        elif statement.surely:
            holders -= statement.defines - {name}
