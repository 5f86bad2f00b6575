"""A master notebook as the grader needs it, and telling which chapter a notebook is."""

import ast
import builtins
import difflib
import functools
import json
import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import nbformat

from mslab._base.translation import (
    languages,
    tr,
    tr_later,
)
from mslab_course import masters, regions
from mslab_course.grading import files, notebooks
from mslab_course.grading.book import Column
from mslab_course.grading.job import Refusal
from mslab_course.grading.notebooks import Cell, Notebook, Unreadable
from mslab_course.grading.wording import lesson_catalogue, told
from mslab_course.statements import Names, defined, needed
from mslab_course.translating.lessons import catalogue_of, in_language


@dataclass(frozen=True, kw_only=True)
class Task(Column):
    """A column of the book, with what it takes to judge it."""

    place: int  # of its sealed cell
    shown: str  # that cell as the student has it; empty for a check that is wholly hidden
    hidden: str  # that cell with its hidden tests, if they add anything
    subjects: Names  # the names that it takes from the student
    props: Names  # the names that it takes from the lesson


@dataclass
class Chapter:
    name: str
    cells: list[Cell] = field(default_factory=list)  # as handed out; "work" is a further type
    tasks: list[Task] = field(default_factory=list)
    solved: Notebook | None = None  # None where only a student's copy is known
    path: Path | None = None  # of one of the course's masters, which may have been translated

    @functools.cached_property
    def translations(self) -> dict[str, "Chapter"]:
        """By language. Each has the same cells and tasks, with other comments and strings."""
        if not self.path:
            return {}
        codes = [code for code in languages() if catalogue_of(self.path, code).is_file()]
        return {code: chapter_of(self.name, translated(self.path, code)) for code in codes}

    def edition(self, code: str) -> "Chapter":
        return self.translations.get(code, self)

    @property
    def title(self) -> str:
        heading = re.match(r"# +(.+)", self.cells[0].source) if self.cells else None
        return heading[1] if heading and self.cells[0].type == "text" else self.name

    @property
    def points(self) -> float:
        return sum(task.points for task in self.tasks)

    @functools.cached_property
    def asked(self) -> Names:
        """The names that its exercises ask for."""
        return Names().union(*(defined(c.source) for c in self.cells if c.type == "work"))

    def gaps(self, task: Task) -> dict[int, Names]:
        """The cells above a task that ask for its subjects, by their places."""
        work = {n: c for n, c in enumerate(self.cells[: task.place]) if c.type == "work"}
        return {n: names for n, c in work.items() if (names := defined(c.source) & task.subjects)}

    @functools.cached_property
    def translated_headings(self) -> set[str]:
        """From the catalogues alone, since translating every chapter would take long."""
        catalogues = [lesson_catalogue(self.name, code) for code in languages() if self.path]
        return {each[heading] for each in catalogues if (heading := f"# {self.title}") in each}

    @functools.cached_property
    def signs(self) -> set[str]:
        """What shows that a notebook is this chapter, even when much of it has been deleted."""
        return {task.key for task in self.tasks}.union(self.asked, [f"# {self.title}"])


def course() -> dict[str, Path]:
    return {path.stem: path for path in sorted(masters.MASTERS.glob("*.ipynb"))}


def find(name: str) -> Path:
    """A master's file, or the course's chapter of that name or number."""
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    for stem, path in course().items():
        if name in (stem, path.name, stem.partition("-")[0]):
            return path
    near = difflib.get_close_matches(name, course(), 1) or ["01-tensor"]
    raise Refusal(
        tr(
            "{name} is neither a file nor a chapter of the course, such as {near}.",
            name=name,
            near=near[0],
        )
    )


def load(path: Path) -> Chapter:
    try:
        return _loaded(path.resolve(), files.read_file(path, notebooks.LARGEST))
    except Unreadable as error:
        raise Refusal(told(f"{path}: {error}")) from None


def translated(path: Path, code: str) -> Notebook:
    return notebooks.read(json.dumps(in_language(nbformat.read(path, 4), path, code)).encode())


@functools.lru_cache(maxsize=128)  # the whole course fits
def _loaded(path: Path, content: bytes) -> Chapter:
    notebook = notebooks.read(content)
    if path.parent == masters.MASTERS:  # there, hidden tests only verify what the text claims
        cells = [
            replace(c, source=regions.without(c.source, regions.HIDDEN)) for c in notebook.cells
        ]
        return replace(chapter_of(path.stem, replace(notebook, cells=tuple(cells))), path=path)
    return chapter_of(path.stem, notebook)


def chapter_of(name: str, notebook: Notebook) -> Chapter:
    """The chapter of a master or, failing that, of a student's copy with its own checks."""
    is_copy = any(cell.type == "sealed" for cell in notebook.cells)
    chapter, solved = Chapter(notebook.assignment or name), []
    owners: dict[str, str] = {}  # the type of the cell that last defined each name
    for number, cell in enumerate(notebook.cells, 1):
        try:
            for each in _from_copy(cell) if is_copy else [_from_master(cell)]:
                _add(chapter, each, owners)
                if each.type in ("code", "work"):
                    each = replace(each, type="code", source=regions.solved(each.source))
                solved.append(replace(each, type="text") if each.type == "sealed" else each)
        except (SyntaxError, ValueError, TypeError, RecursionError) as error:
            problem = str(error).partition("\n")[0]
            raise Unreadable(
                tr_later("It has a fault in cell {number}: {problem}").format(
                    number=number, problem=problem
                )
            ) from None
    keys = [task.key for task in chapter.tasks]
    if twice := [task.name for task in chapter.tasks if keys.count(task.key) > 1]:
        raise Unreadable(tr_later("It uses the name {twice!r} twice.").format(twice=twice[0]))
    if not keys:
        raise Unreadable(
            tr_later("It has no question and no check in a cell with the tag `sealed`.")
        )
    chapter.solved = None if is_copy else Notebook(tuple(solved), {}, language=notebook.language)
    return chapter


def recognise(notebook: Notebook, chapters: list[Chapter]) -> Chapter | None:
    signs = notebook.keys() | {cell.source.partition("\n")[0] for cell in notebook.cells}
    for cell in notebook.cells:
        signs.update(re.findall(r"(?m)^(?:def|class) +(\w+)", cell.source))
    if not any(f"# {chapter.title}" in signs for chapter in chapters):
        signs |= {f"# {each.title}" for each in chapters if each.translated_headings & signs}
    best = max(chapters, key=lambda chapter: len(signs & chapter.signs))
    # With sealed cells, most must be this chapter's. Without any, its functions have to do.
    keys = notebook.keys()
    enough = max(2 if keys and not keys & best.signs else 1, min(len(keys), len(best.tasks)) / 2)
    return best if len(signs & best.signs) >= enough else None


def _from_master(cell: Cell) -> Cell:
    if cell.type == "code" and "sealed" in cell.tags:
        return replace(cell, type="sealed")
    if cell.type == "code" and regions.has(cell.source, regions.SOLUTION):
        return replace(cell, type="work")
    return cell


def _from_copy(cell: Cell) -> list[Cell]:
    """Under its seal, a check keeps the exercise's cells as they were handed out."""
    if cell.type != "sealed":
        return [cell] * (cell.type == "text")
    if not (source := notebooks.unsealed(cell)):
        raise ValueError(tr_later("Its sealed text was changed."))
    work = []
    if source.startswith("__handouts__ = "):
        first, _, source = source.partition("\n")
        match ast.literal_eval(first.partition(" = ")[2]):
            case dict(handouts):
                work = [text for each in handouts.values() for text in dict(each).get("cells", [])]
    return [*(Cell("", "work", str(text)) for text in work), replace(cell, source=source)]


def _add(chapter: Chapter, cell: Cell, owners: dict[str, str]) -> None:
    if cell.type == "sealed":
        chapter.tasks += _tasks(chapter, cell.source, owners)
    elif cell.type != "text":
        owners |= dict.fromkeys(defined(regions.solved(cell.source)), cell.type)
        cell = replace(cell, source=regions.unsolved(cell.source))
    chapter.cells.append(cell)


def _tasks(chapter: Chapter, source: str, owners: dict[str, str]) -> Iterator[Task]:
    shown = regions.without(source, regions.HIDDEN)
    visible = {name for _, name, _, _ in masters.calls(shown)}
    # `assert result.passed` only repeats the check's own verdict.
    plain = re.sub(r"(?m)^assert \w+\.passed(, .*)?$", "", source)
    quoted = {n for n in re.findall(r"""["'](\w+)["']""", source) if owners.get(n) == "work"}
    names = {name for name in needed(plain) if name in owners or not hasattr(builtins, name)}
    props = Names(name for name in names if owners.get(name) == "code")
    for kind, name, _, call in masters.calls(source):
        has_hidden = kind == "exercise" and _alone(plain, name) != _alone(shown, name)
        yield Task(
            chapter.name,
            kind,
            name,
            _points(name, call),
            _text(call),
            place=len(chapter.cells),
            shown=shown if name in visible else "",
            hidden=plain if has_hidden else "",
            subjects=Names(names | quoted) - props,
            props=props,
        )


def _text(call: ast.Call) -> str:
    """A question's wording and a prediction's code, as far as they are written out."""
    code = [each.value for each in call.keywords if each.arg == "code"]
    parts = [str(n.value) if isinstance(n, ast.Constant) else "" for n in call.args[1:2] + code]
    blocks = [f"````text\n{textwrap.dedent(part).strip()}````" for part in parts[1:] if part]
    return "".join(parts[:1] + blocks)


def _alone(source: str, name: str) -> list[str]:
    """A cell's statements, without the checks of other names."""
    lines = [ast.unparse(node) for node in ast.parse(source).body]
    return [line for line in lines if all(call[1] == name for call in masters.calls(line))]


def _points(name: str, call: ast.Call) -> float:
    match [each.value for each in call.keywords if each.arg == "points"]:
        case []:
            return 1
        case [ast.Constant(int(points) | float(points))] if math.isfinite(points):
            return points
    raise ValueError(
        tr_later("Write the points of {name!r} as a plain number, 0 or more.").format(name=name)
    )
