"""Deriving the learner's copy of a lesson from its master notebook."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from mslab._base.columns import wrapped
from mslab._base.translation import language, languages, speaking
from mslab_course import figures, keeping, regions, sealing
from mslab_course.translating.lessons import catalogue_of, in_language, language_of

_HERE = Path(__file__).resolve().parent
# A wheel carries the masters inside the package; in a checkout they lie beside it.
MASTERS = _HERE / "lessons" if (_HERE / "lessons").is_dir() else _HERE.parent / "lessons"


@dataclass(frozen=True)
class Task:
    """A question or an exercise, as found in a master without running it."""

    kind: str  # "question" or "exercise"
    name: str
    form: str  # the function that is called: "choice", "predict", "check", ...
    call: ast.Call
    cell: NotebookNode  # the sealed cell
    work: list[NotebookNode]  # an exercise's cells with solution regions

    def argument(self, keyword: str, default: object = None) -> object:
        """The value of a keyword argument that is written out as a literal."""
        given = [each.value for each in self.call.keywords if each.arg == keyword]
        return ast.literal_eval(given[0]) if given else default


def masters() -> dict[str, NotebookNode]:
    """The master of every lesson in the user's language, by file name, in the course's order."""
    return {path.name: _master(path, language()) for path in sorted(MASTERS.glob("*.ipynb"))}


def lessons() -> dict[str, bytes]:
    """The learner's copy of every lesson, by file name, in the order of the course."""
    return {path.name: lesson(path.name, language()) for path in sorted(MASTERS.glob("*.ipynb"))}


@cache
def lesson(name: str, code: str) -> bytes:
    """The learner's copy of one, in the language `code` if it has been translated into that."""
    path = MASTERS / name
    catalogue = catalogue_of(path, code)

    def make() -> bytes:
        master = _master(path, code)
        with speaking(language_of(master)):
            return (nbformat.writes(learner_copy(master)) + "\n").encode()

    return keeping.kept(path, catalogue, make) if catalogue.is_file() else make()


@cache
def handed_out(exercise: str) -> list[str]:
    """The cells of the course's exercises of this name as learners get them, in every language."""
    paths = [p for p in MASTERS.glob("*.ipynb") if f'\\"{exercise}\\"' in p.read_text("utf-8")]
    found = (task for path in paths for code in languages() for task in tasks(_master(path, code)))
    return [
        regions.unsolved(c.source) for task in found if task.name == exercise for c in task.work
    ]


def _master(path: Path, code: str) -> NotebookNode:
    return in_language(nbformat.read(path, 4), path, code)


def tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def tasks(master: NotebookNode) -> Iterator[Task]:
    """A master's questions and exercises. A check owns the solutions since the last check."""
    work: list[NotebookNode] = []
    for cell in master.cells:
        if cell.cell_type != "code":
            continue
        if not tagged(cell, "sealed"):
            work += [cell] * regions.has(cell.source, regions.SOLUTION)
            continue
        for kind, name, form, call in calls(cell.source):
            if kind == "question":
                yield Task(kind, name, form, call, cell, [])
            else:
                yield Task(kind, name, form, call, cell, work)
                work = []


def calls(source: str) -> Iterator[tuple[str, str, str, ast.Call]]:
    """The kind, name, form and call of each question and check in a sealed cell's source."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Attribute(_, "Option")):
                continue
            case ast.Call(ast.Attribute(ast.Name("quiz"), form), [ast.Constant(str(name)), *_]):
                yield "question", name, form, node
            case ast.Call(ast.Attribute(ast.Name("exercise"), "check"), [ast.Constant(str(name))]):
                yield "exercise", name, "check", node


def learner_copy(
    master: NotebookNode, *, solutions: bool = True, folder: Path = MASTERS
) -> NotebookNode:
    """The notebook without outputs, solutions and hidden tests, and with its answers sealed.

    With `solutions`, each check holds its solution under the seal, to show after the last hint.
    Pictures are taken from the master's `folder`.
    """
    notebook = copy.deepcopy(master)
    found = list(tasks(master))
    cells = []
    for cell, original in zip(notebook.cells, master.cells, strict=True):
        if cell.cell_type == "markdown":
            cell.source = figures.embedded(cell.source, folder)
        elif cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            cell.source = regions.unsolved(original.source)
            if original.source.strip() and not cell.source:
                continue
            if tagged(cell, "sealed"):
                shown = {name for _, name, _, _ in calls(cell.source)}
                own = [task for task in found if task.cell is original and task.name in shown]
                cell.source = _sealed_cell(cell.source, own, solutions)
                cell.metadata.update(jupyter={"source_hidden": True}, editable=False)
        cells.append(cell)
    notebook.cells = cells
    notebook.metadata.pop("widgets", None)  # saved widgets hold the author's answers
    return notebook


def _sealed_cell(source: str, own: list[Task], solutions: bool) -> str:
    """The cell's opening comment and its questions stay readable; the rest is sealed."""
    lines = source.splitlines()[:1] if source.startswith("#") else []
    handouts = {}
    for task in own:
        match task.call.args:
            case [_, ast.Constant(str(question))]:
                lines += [f"# {line}" for line in wrapped(question, 90)]
        if task.work:
            solved = [regions.solved(cell.source) for cell in task.work if solutions]
            handouts[task.name] = {
                "cells": [regions.unsolved(cell.source) for cell in task.work],
                "solution": "\n\n\n".join(solved),
            }
    if handouts:
        source = f"__handouts__ = {handouts!r}\n{source}"
    return "\n".join([*lines, sealing.call(source)])
