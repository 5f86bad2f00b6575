"""What a kernel has run of an exercise.

A name outlives the code that made it: after a cell has failed, its function of a minute ago is
still there. So a check asks the kernel's history whether it would judge what the learner sees.
"""

import ast
import builtins
import dis
import functools
import keyword
import re
import symtable
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from types import CodeType, FunctionType, ModuleType
from typing import Any

from IPython import get_ipython

from mslab_course import progress
from mslab_course.statements import Statement, statements

# What a cell that is no valid Python was meant to define, even with `def` misspelt.
_MEANT = re.compile(r"(?m)^(?: *(?:def|class) +(\w+)|(\w+) +(\w+) *[(:\uff08]|(\w+) *=)")
_WRAPPED = re.compile(r"get_ipython\(\)\.run_cell_magic\('(?:time|capture)', '.*?', (.+)\)\s*")
_ANYTHING = re.compile(r"(?m)^from \S+ import \*|run_line_magic\('run'")
_STRING = re.compile(r"""(?s)f?("{3}|'{3}|"|')(?:\\.|[^\\])*?\1""")

_cell_ids: dict[int, str] = {}  # which cell of the notebook each run came from


@dataclass(frozen=True)
class CellRun:
    """One run of a cell. `number` is the one in the cell's margin."""

    number: int
    source: str
    cell_id: str | None
    error: str


class Work:
    """An exercise in this kernel: the names that its check needs, and the runs that made them."""

    def __init__(self, name: str, test: Callable, cells: list[str], solution: str) -> None:
        self.name = name
        self.names, self.cells, self.solution = test.__globals__, cells, solution
        self.runs = _runs()
        self.handed = frozenset().union(*map(made_by, cells))
        self.own = self.handed | made_by(solution) - imported_by(solution)
        self.needed = _reached(test.__code__, self.names)
        # The lesson's functions, which the check calls and the learner did not write.
        self.helpers = read_by(test.__code__) - self.own if cells else frozenset()

    def outdated(self) -> tuple[str, CellRun] | None:
        """A needed name whose cell has since failed or dropped it, and that run of the cell."""
        for name in sorted(filter(self._is_the_notebooks, self.needed)):
            if made := self._maker(name):
                again = [run for run in self.runs if made.cell_id and run.cell_id == made.cell_id]
                last = max([made, *again], key=lambda run: run.number)
                dropped = last is not made and not _ANYTHING.search(last.source)
                if last.error or (dropped and name in self.handed):
                    return name, last
        return None

    def is_unchanged(self) -> bool:
        """Whether the exercise last ran as it was handed out, in any language, comments aside."""
        made = [run for name in self.own & self.needed or self.own if (run := self._maker(name))]
        if not made or any(_ANYTHING.search(run.source) for run in self.runs[made[0].number :]):
            return False
        ran = {statements(run.source) for run in made} - set(map(statements, self.cells))
        if ran and set(map(_wordless, ran)) <= {_wordless(statements(c)) for c in self.cells}:
            from mslab_course.masters import handed_out  # only now, as it reads the lessons

            ran -= set(map(statements, handed_out(self.name)))
        return not ran

    def was_not_run(self, name: str) -> bool:
        """Whether a cell above makes this undefined name. If none does, it is a slip."""
        if self._maker(name):
            return False
        code = self.solution or "\n".join(self.cells)
        lent = frozenset() if _refusal(code) else read_by(_compiled(code)) - imported_by(code)
        return name in lent or any(name in made_by(cell) for cell in self._saved_above())

    def _maker(self, name: str) -> CellRun | None:
        return next((run for run in reversed(self.runs) if name in made_by(run.source)), None)

    def _is_the_notebooks(self, name: str) -> bool:
        """Python's names, a library's and the check's own do not depend on how a cell ended."""
        value, theirs = self.names.get(name), getattr(get_ipython(), "user_ns", {}).get(name)
        lent = isinstance(value, ModuleType) or (callable(value) and not _is_at_home(value))
        return name in self.own or not (lent or value is not theirs or hasattr(builtins, name))

    def _saved_above(self) -> list[str]:
        try:
            import nbformat  # only now, as it slows the start of a kernel

            cells = nbformat.read(progress.current_notebook(), 4).cells
            sources = [cell.source for cell in cells if cell.cell_type == "code"]
            check = self.runs[-1].source.strip()
        except Exception:  # there may be no file, or anything in it
            return []
        return list(takewhile(lambda source: source.strip() != check, sources))


def _wordless(cell: tuple[Statement, ...]) -> str:
    """What all translations of a cell have in common."""
    return "\n".join(_STRING.sub("", each.code) for each in cell)


def _runs() -> list[CellRun]:
    if (shell := get_ipython()) is None:
        return []
    if _note_cell not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _note_cell)
        _note_cell(shell.last_execution_result)
    kept = shell.history_manager
    errors = {n: f"{each['ename']}: {each['evalue']}" for n, each in kept.exceptions.items()}
    return [
        CellRun(n, source, _cell_ids.get(n), errors.get(n) or _refusal(source))
        for n, source in enumerate(map(_unwrapped, kept.input_hist_parsed))
    ]


@functools.lru_cache(maxsize=4096)
def _refusal(source: str) -> str:
    """IPython does not record what only the compiler finds, such as a stray `return`."""
    try:
        _compiled(source)
    except (SyntaxError, ValueError) as error:
        return f"{type(error).__name__}: {error.args[0]}"
    return ""


def _note_cell(result: Any) -> None:
    if result and result.execution_count and result.info.store_history:
        _cell_ids[result.execution_count] = result.info.cell_id


def _unwrapped(source: str) -> str:
    """The code under a `%%time`, which the history holds as text."""
    wrapped = _WRAPPED.fullmatch(source)
    return ast.literal_eval(wrapped[1]) if wrapped else source


@functools.lru_cache(maxsize=4096)
def made_by(source: str) -> frozenset[str]:
    """The names that a cell defines, sets or imports, or was meant to."""
    if (symbols := _symbols(source)) is not None:
        return frozenset(s.get_name() for s in symbols if s.is_assigned() or s.is_imported())
    return frozenset(
        defined or misspelt or assigned
        for defined, word, misspelt, assigned in _MEANT.findall(source)
        if not keyword.iskeyword(word)
    )


def imported_by(source: str) -> frozenset[str]:
    return frozenset(each.get_name() for each in _symbols(source) or [] if each.is_imported())


def _symbols(source: str) -> list[symtable.Symbol] | None:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return symtable.symtable(source, "<cell>", "exec").get_symbols()
    return None


def _compiled(source: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):  # Python warned when the cell ran
        return compile(source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def read_by(code: CodeType) -> frozenset[str]:
    """The global names that some code reads."""
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    names = frozenset(step.argval for step in dis.get_instructions(code) if step.opname in loads)
    return names.union(*(read_by(each) for each in code.co_consts if isinstance(each, CodeType)))


def called_by(code: CodeType) -> frozenset[str]:
    """The global names that a function calls. Python marks those in the argument's lowest bit."""
    loads = (step for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    return frozenset(step.argval for step in loads if (step.arg or 0) & 1)


def _reached(code: CodeType, names: dict[str, Any]) -> frozenset[str]:
    """The names that some code reads, itself or through the notebook's functions and classes."""
    found: set[str] = set()
    waiting = [code]
    while waiting:
        for name in read_by(waiting.pop()) - found:
            found.add(name)
            waiting += _code_in(names.get(name))
    return frozenset(found)


def _code_in(value: Any) -> Iterator[CodeType]:
    for each in vars(value).values() if isinstance(value, type) else [value]:
        if isinstance(each, FunctionType) and _is_at_home(each):
            yield each.__code__


def _is_at_home(value: Any) -> bool:
    return getattr(value, "__module__", None) == "__main__"
