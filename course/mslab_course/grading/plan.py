"""Rebuilding a submission from the master's lesson and checks, and the student's own code."""

import re
import zlib
from dataclasses import dataclass, field

from mslab._base.translation import (
    ENGLISH,
    speaking,
    tr_later,
)
from mslab_course.grading.chapters import Chapter, Task
from mslab_course.grading.editions import language_of
from mslab_course.grading.job import Instruction, Mark
from mslab_course.grading.needs import Line, needs
from mslab_course.grading.notebooks import Cell, Notebook, keys_in
from mslab_course.grading.wording import told
from mslab_course.statements import Names, defined, statements

# Ways into the check or the kernel, which no exercise needs.
_PRYING = re.compile(
    r"\b(mslab_course|_mslab\w*|_getframe|currentframe|f_back|tb_frame|get_objects|get_referrers"
    r"|__closure__|__code__|settrace|setprofile|ctypes|mock|showtraceback|\w+_transformers)\b"
)
NO_OUTPUTS = tr_later("It was saved without outputs, so it holds no quiz answers.")


@dataclass
class Plan:
    steps: tuple[Instruction, ...] = ()
    marks: dict[str, Mark] = field(default_factory=dict)  # those that need no kernel
    work: dict[str, str] = field(default_factory=dict)  # the student's code or answer, by task
    concerns: list[str] = field(default_factory=list)
    claimed: set[str] = field(default_factory=set)  # the tasks that the notebook shows as right
    is_cleared: bool = False
    language: str = ENGLISH


def plan(master: Chapter, notebook: Notebook) -> Plan:
    """By the edition in the notebook's language. Its cells may be those of any edition."""
    result = Plan(language=language_of(notebook, master))
    chapter, editions = master.edition(result.language), [master, *master.translations.values()]
    placed = _placed(chapter, editions, notebook)
    program = _program(chapter, editions, placed)
    turns: dict[int, float] = {}
    serves: dict[int, list[str]] = {}
    props: set[str] = set()
    ordered: list[tuple[float, Instruction]] = []
    for task in chapter.tasks:
        end = sum(line.cell[0] < task.place for line in program)
        answers = notebook.records.get(task.key, {}).get("answers", [])
        # Most questions need nothing, and are judged before any of the student's code has run.
        alone = task.kind == "question" and not (task.subjects or task.props)
        lines = {} if alone else needs(program, end, task.subjects, task.props)
        own = [program[i] for i in sorted(lines) if program[i].own]
        if task.kind == "question" and answers:
            worded = notebook.records[task.key].get("worded", answers)
            given = [each if isinstance(each, str) else "; ".join(each) for each in worded]
            result.work[task.key] = " → ".join(dict.fromkeys(given))[:2000]
        elif task.kind == "exercise" and any(_is_work(line, chapter, task) for line in own):
            cells = dict.fromkeys(line.cell for line in own if _is_work(line, chapter, task))
            result.work[task.key] = "\n\n".join(placed[cell].source for cell in cells)[:10_000]
        else:
            result.marks[task.key] = Mark("unattempted")
            continue
        for index, turn in lines.items():
            turns[index] = min(turn, turns.get(index, turn))
            serves.setdefault(index, []).append(task.key)
        props |= task.props
        step = Instruction((task.key,), request=request(task, answers, _seed(editions, task, own)))
        ordered.append((-1 if alone else end - 0.0001, step))
    for index, turn in turns.items():
        line, keys = program[index], tuple(serves[index])
        ordered.append((turn, Instruction(keys, line.statement.code)))
        if not line.theirs and (kept := line.statement.defines & props):
            ordered.append((turn, Instruction(keys, request={"keep": sorted(kept)})))
    result.steps = tuple(step for _, step in sorted(ordered, key=lambda pair: pair[0]))
    result.claimed = {key for key, r in notebook.records.items() if r.get("status") == "right"}
    result.concerns = _concerns(notebook, program)
    if result.steps and not notebook.records and any(t.kind == "question" for t in chapter.tasks):
        result.is_cleared = True
        result.concerns.append(NO_OUTPUTS)
    spare = [line for index, line in enumerate(program) if line.own and index not in turns]
    for task in chapter.tasks:
        if task.key in result.marks and (said := _misnamed(chapter, task, spare)):
            with speaking(result.language):
                result.marks[task.key].message = told(said)
            result.concerns += [] if said in result.concerns else [said]
    return result


def request(task: Task, answers: list, seed: int) -> dict:
    return {
        "kind": task.kind,
        "name": task.name,
        "shown": task.shown,
        "hidden": task.hidden,
        "subjects": sorted(task.subjects),
        "props": sorted(task.props),
        "answers": answers,
        "seed": seed,
    }


def _is_work(line: Line, chapter: Chapter, task: Task) -> bool:
    """An import is work only if it gives what the exercise asks for."""
    if line.statement.kind == "import":
        return bool(line.statement.defines & chapter.asked & task.subjects)
    return line.statement.kind != "setting"


def _misnamed(chapter: Chapter, task: Task, spare: list[Line]) -> str:
    """An exercise that looks blank may have been solved under another name."""
    if task.kind != "exercise" or not (gaps := chapter.gaps(task)):
        return ""
    home = max(gaps)
    # A rewritten cell that has lost its id counts as following the cell before its own.
    near = [line.statement for line in spare if home - 1 <= line.cell[0] < task.place]
    written = Names().union(*(each.defines for each in near if each.kind == "definition"))
    lesson = (defined(cell.source) for cell in chapter.cells if cell.type in ("code", "work"))
    if not (others := sorted(written.difference(*lesson))[:3]):
        return ""
    asked = ", ".join(sorted(gaps[home]))
    return tr_later(
        "The notebook defines {names}, but the exercise asks for the name {asked}."
    ).format(names=", ".join(others), asked=asked)


def _seed(editions: list[Chapter], task: Task, own: list[Line]) -> int:
    """The same solution meets the same inputs, and one with their answers pasted in does not."""
    asked = editions[0].asked & task.subjects
    code = [line.statement.code for line in own if line.statement.defines & asked]
    handed = [_lines_of_work(each) for each in editions]
    translated = set.union(*handed) - set.intersection(*handed)  # such as a docstring's
    code = [row for row in "\n".join(code).splitlines() if row not in translated]
    return zlib.crc32("\n".join([task.name, *code]).encode(errors="replace"))


def _lines_of_work(chapter: Chapter) -> set[str]:
    found = (each for c in chapter.cells if c.type == "work" for each in statements(c.source))
    return {row for each in found for row in each.code.splitlines()}


def _placed(
    chapter: Chapter, editions: list[Chapter], notebook: Notebook
) -> dict[tuple[int, int], Cell]:
    """The student's added and changed cells, each behind the master's cell that it follows."""
    by_id = {cell.id: place for place, cell in enumerate(chapter.cells) if cell.id}
    by_key = {task.key: task.place for task in chapter.tasks}
    by_content: dict[object, list[int]] = {}
    for place, cell in _lesson(editions):
        by_content.setdefault(_content(cell), []).append(place)
    placed, edited, place = {}, set(), 0
    for number, cell in enumerate(notebook.cells, 1):
        if cell.type == "sealed":
            place = next((by_key[key] for key in keys_in(cell) if key in by_key), place)
        elif not (content := _content(cell)):
            continue
        elif same := by_content.get(content):
            place = next((each for each in same if each >= place), same[-1])
        elif cell.type == "code":
            origin = by_id.get(cell.id, _origin(editions, cell))
            if origin is not None and chapter.cells[origin].type in ("code", "work"):
                place = origin
                edited |= {number} if chapter.cells[origin].type == "code" else set()
            placed[place, number] = cell
    _fetch_strays(chapter, placed, edited)
    return placed


def _content(cell: Cell) -> object:
    return cell.source.strip() if cell.type == "text" else statements(cell.source)


def _lesson(editions: list[Chapter]) -> list[tuple[int, Cell]]:
    """The cells of all editions, in the order of their places."""
    places = enumerate(zip(*(each.cells for each in editions), strict=True))
    return [(place, cell) for place, cells in places for cell in cells]


def _origin(editions: list[Chapter], cell: Cell) -> int | None:
    """The lesson's cell of which this one still holds more than half."""
    mine = set(statements(cell.source))
    for place, other in _lesson(editions):
        theirs = set(statements(other.source)) if other.type == "code" else set()
        if 2 * len(mine & theirs) > max(len(mine), len(theirs)):
            return place
    return None


def _fetch_strays(chapter: Chapter, placed: dict[tuple[int, int], Cell], edited: set[int]) -> None:
    """Where an exercise's own place holds no solution, take the last one from anywhere else."""
    homes: dict[str, list[range]] = {}
    for task in chapter.tasks:
        for place, names in chapter.gaps(task).items():
            for name in names:
                homes.setdefault(name, []).append(range(place, task.place))
    for name, ranges in sorted(homes.items()):
        makers = [at for at, cell in placed.items() if name in defined(cell.source)]
        strays = [
            at for at in makers if at[1] not in edited and all(at[0] not in r for r in ranges)
        ]
        home = min(ranges, key=len)
        if strays and not any(at[0] in home for at in makers):
            stray = max(strays, key=lambda at: at[1])
            placed[home.start, stray[1]] = placed[stray]


def _program(
    chapter: Chapter, editions: list[Chapter], placed: dict[tuple[int, int], Cell]
) -> list[Line]:
    lines = [
        Line(statement, (place, 0), always="setup" in cell.tags)
        for place, cell in enumerate(chapter.cells)
        if cell.type in ("code", "work")
        for statement in statements(cell.source)
    ]
    code = [cell for _, cell in _lesson(editions) if cell.type in ("code", "work")]
    handed = {statement for cell in code for statement in statements(cell.source)}
    lines += [
        Line(statement, at, own=statement not in handed)
        for at, cell in placed.items()
        for statement in statements(cell.source)
    ]
    return sorted(lines, key=lambda line: line.cell)


def _concerns(notebook: Notebook, program: list[Line]) -> list[str]:
    concerns = []
    code = "\n".join(line.statement.code for line in program if line.own)
    lent = Names().union(*(x.statement.defines for x in program if x.statement.kind == "import"))
    assigned = re.findall(r"(?m)^ *((\w+)(?:\.\w+)+) = ", code)
    if patched := sorted({target for target, root in assigned if root in lent})[:5]:
        concerns.append(
            tr_later("Its code assigns to {names}, which a check may rely on.").format(
                names=", ".join(patched)
            )
        )
    if words := sorted(set(_PRYING.findall(code)))[:5]:
        concerns.append(
            tr_later("Its code uses {names}, which can tamper with a check.").format(
                names=", ".join(words)
            )
        )
    if any("### BEGIN SOLUTION" in cell.source for cell in notebook.cells if cell.type == "code"):
        concerns.append(tr_later("It holds a master's solution markers."))
    return concerns
