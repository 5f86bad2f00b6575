"""`mslab assign`: validate a master notebook, and make the students' copy of it."""

import argparse
import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mslab._base.files import write_whole
from mslab._base.notices import say
from mslab_course import regions
from mslab_course.grading import options as shared
from mslab_course.grading.job import GradingJob, Instruction, Refusal

if TYPE_CHECKING:
    from mslab_course.grading.chapters import Chapter
    from mslab_course.grading.notebooks import Notebook

_MARKER = re.compile(r"(?im)^\W*(BEGIN|END)[ _]+(SOLUTION|BROKEN|HIDDEN[ _]+TEST)S?\b.*")
_TASK = re.compile(r"(?m)^[^#\n]*\b(quiz\.(choice|number|shape|order|predict)|exercise\.check)\(")


def main(argv: list[str] | None = None) -> int:
    """Validate a master notebook, and make the students' copy of it."""
    parser = argparse.ArgumentParser(prog="mslab assign", description=main.__doc__)
    parser.add_argument("master", help="your master notebook, or a chapter of the course")
    parser.add_argument(
        "--out",
        type=shared.path,
        default="handout",
        metavar="DIR",
        help="the folder for the students' copy (default: %(default)s)",
    )
    shared.add_shared(parser)
    try:
        return _assign(parser.parse_args(argv))
    except Refusal as error:
        say(str(error))
    except OSError as error:
        say(f"cannot use {error.filename2 or error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        return 130
    return 1


def _assign(options: argparse.Namespace) -> int:
    from mslab_course.grading import chapters, notebooks, sandbox

    path = chapters.find(options.master)
    chapter, target = chapters.load(path), options.out / f"{path.stem}.ipynb"
    if chapter.solved is None:
        raise Refusal(f"{path} is a student's copy. Name the master, which has the solutions.")
    if (same := chapters.course().get(chapter.name)) and not same.samefile(path):
        raise Refusal(f"{path} would be taken for the course's chapter of that name. Rename it.")
    _check_target(target, path)
    master, template = notebooks.read(path.read_bytes()), shared.template(options, [path])
    # A master is the teacher's own code. The sandbox only shows what grading would hide from it.
    template = replace(template, contain=template.contain and not sandbox.obstacle())
    faults = list(_faults_of_form(master, chapter)) or list(_faults(master, chapter, template))
    if faults:
        say(f"{path} is not ready, so no copy was made:" + "".join(f"\n- {f}" for f in faults))
        return 1
    content = _copy(path, chapter.name)
    write_whole(target, content)
    width = max(len(task.name) for task in chapter.tasks)
    for task in chapter.tasks:
        hidden = "hidden" if not task.shown else "has hidden tests" if task.hidden else ""
        print(f"  {task.kind}  {task.name:{width}}  {task.points:g}  {hidden}".rstrip())
    for remark in _remarks(master, chapter):
        print(remark)
    print(f"The solutions pass and the blanks fail. Points in all: {chapter.points:g}.")
    handouts = ", ".join(map(str, [target, *options.data]))
    print(f"Hand out {handouts}. Then: {_grade_command(options)}")
    return 0


def _grade_command(options: argparse.Namespace) -> str:
    words = ["mslab", "grade", "PATH", "--csv", "marks.csv", "--master", options.master]
    for path in options.data:
        words += ["--data", str(path)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _check_target(target: Path, master: Path) -> None:
    """Only a copy that we made, and that nobody has run, is written over."""
    from mslab_course.grading import notebooks

    if not target.exists():
        return
    try:
        earlier = notebooks.read(target.read_bytes())
        if earlier.assignment and not earlier.records and not target.samefile(master):
            return
    except notebooks.Unreadable:
        pass
    raise Refusal(f"{target} exists and is no unused handout. Move it, or give another --out.")


def _copy(path: Path, name: str) -> bytes:
    import nbformat

    from mslab_course.masters import learner_copy

    master = nbformat.reads(json.dumps(json.loads(path.read_bytes())), 4)
    copy = learner_copy(master, solutions=False)
    copy.metadata["mslab"] = {"version": 1, "assignment": name}
    return (nbformat.writes(copy) + "\n").encode()


def _faults_of_form(master: "Notebook", chapter: "Chapter") -> Iterator[str]:
    """Whatever would let an answer slip into the copy, or a task go ungraded."""
    for number, cell in enumerate(master.cells, 1):
        handed = cell.source if cell.type == "text" else regions.unsolved(cell.source)
        if marker := _MARKER.search(handed):
            yield (
                f"Cell {number}: `{marker[0].strip()}` would be handed out. A marker works only in "
                "a code cell, spelt as in `### BEGIN SOLUTION` and `### BEGIN HIDDEN TESTS`."
            )
        asked = len(_TASK.findall(cell.source)) if cell.type == "code" else 0
        if asked and "sealed" not in cell.tags:
            yield f"Cell {number} holds a question or a check, so it needs the tag `sealed`."
        elif asked > sum(task.place == number - 1 for task in chapter.tasks):
            yield f"Cell {number}: a question's or check's first argument is its name, in quotes."
    for task in chapter.tasks:
        if task.kind == "question" and not task.shown:
            yield f"Question {task.name} is hidden, so nobody could answer it."


def _faults(master: "Notebook", chapter: "Chapter", template: GradingJob) -> Iterator[str]:
    from mslab_course.grading.marking import SOLUTION_SECONDS, run_here
    from mslab_course.grading.plan import plan

    assert chapter.solved
    graded = plan(chapter, chapter.solved)
    limits = replace(template.limits, seconds=SOLUTION_SECONDS)
    runs = [graded.steps, _run_all(master, chapter, True), _run_all(master, chapter, False)]
    jobs = [replace(template, steps=steps, limits=limits) for steps in runs]
    results = {id(job): result for job, result in run_here(2, jobs)}
    outcomes = []
    for job in jobs:
        if isinstance(result := results[id(job)], Exception):
            raise Refusal(f"cannot run {chapter.name}: {result}")
        outcomes.append(result)
    as_graded, solved, blank = outcomes
    for outcome, when in [(solved, "With the solutions"), (blank, "In the students' copy")]:
        for code, error in outcome.errors[:3]:
            yield f"{when}, this cell gives {error}\n    " + "\n    ".join(code.splitlines()[:3])
    for task in chapter.tasks:
        what = f"{task.kind.capitalize()} {task.name}"
        if (mark := solved.marks[task.key]).status != "right":
            why = mark.message + _sealed_in(master, mark.message)
            yield f"{what} fails with your own answer. {why}"
        elif task.kind == "question":
            continue
        elif blank.marks[task.key].status == "right":
            yield f"{what} passes when it is left blank."
        elif task.key not in as_graded.marks:
            yield f"{what} uses no name that a cell with a solution defines."
        elif (mark := as_graded.marks[task.key]).status != "right":
            yield (
                f"{what} passes after Run All, but not with only the code that it names. "
                f"Give the tag `setup` to the cells that it needs. {mark.message}"
            )


def _sealed_in(master: "Notebook", error: str) -> str:
    """Why a name is missing although the author can see it in another cell."""
    from mslab_course.grading.statements import defined

    missing = re.search(r"name '(\w+)' is not defined", error)
    for number, cell in enumerate(master.cells, 1):
        if missing and "sealed" in cell.tags and missing[1] in defined(cell.source):
            return (
                f"\n    Cell {number} is sealed, so it keeps `{missing[1]}` to itself. "
                "Import or define it in each sealed cell that uses it, or in an ordinary cell."
            )
    return ""


def _run_all(master: "Notebook", chapter: "Chapter", solved: bool) -> tuple[Instruction, ...]:
    """Every cell in turn, as its author or a student who has not begun would run them."""
    from mslab_course.grading.plan import request

    steps = []
    for place, (cell, handed) in enumerate(zip(master.cells, chapter.cells, strict=True)):
        if handed.type in ("code", "work"):
            code = cell.source if solved else handed.source
            steps.append(Instruction((), code, may_raise="raises-exception" in cell.tags))
        for task in chapter.tasks:
            if task.place == place and (solved or task.kind == "exercise"):
                steps.append(
                    Instruction((task.key,), request=request(task, [], 0) | {"rehearsal": True})
                )
    return tuple(steps)


def _remarks(master: "Notebook", chapter: "Chapter") -> Iterator[str]:
    subjects = set().union(*(task.subjects for task in chapter.tasks))
    for number, cell in enumerate(master.cells, 1):
        if cell.type == "code" and "sealed" not in cell.tags:
            tests = re.findall(r"(?s)BEGIN HIDDEN TESTS(.*?)END HIDDEN TESTS", cell.source)
            if subjects.intersection(re.findall(r"\w+", " ".join(tests))):
                yield (
                    f"The hidden tests of cell {number} test only your master. "
                    "To count for marks, they belong in the cell of a check."
                )
