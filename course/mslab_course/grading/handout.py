"""The students' copy of a master, which is made only if its solutions pass and its blanks fail."""

import argparse
import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import nbformat

from mslab._base.files import write_whole
from mslab._base.notices import say
from mslab_course import regions, saved
from mslab_course.grading import chapters, notebooks, sandbox
from mslab_course.grading.chapters import Chapter
from mslab_course.grading.job import GradingJob, Instruction, Refusal
from mslab_course.grading.marking import SOLUTION_SECONDS, run_here
from mslab_course.grading.notebooks import Notebook
from mslab_course.grading.options import template
from mslab_course.grading.plan import plan, request
from mslab_course.masters import learner_copy
from mslab_course.statements import defined

_MARKER = re.compile(r"(?im)^\W*(BEGIN|END)[ _]+(SOLUTION|BROKEN|HIDDEN[ _]+TEST)S?\b.*")
_TASK = re.compile(r"(?m)^[^#\n]*\b(quiz\.(choice|number|shape|order|predict)|exercise\.check)\(")
_OWN_ANSWER_FAILS = {
    "question": "Question {} fails with your own answer.",
    "exercise": "Exercise {} fails with your own answer.",
}


def assign(options: argparse.Namespace) -> int:
    path = chapters.find(options.master)
    chapter, target = chapters.load(path), options.out / f"{path.stem}.ipynb"
    if chapter.solved is None:
        raise Refusal(f"{path} is a student's copy. Name the master, which has the solutions.")
    if (same := chapters.course().get(chapter.name)) and not same.samefile(path):
        raise Refusal(f"{path} would be taken for the course's chapter of that name. Rename it.")
    _check_target(target)
    master, job = notebooks.read(path.read_bytes()), template(options, [path])
    # A master is the teacher's own code. The sandbox only shows what grading would hide from it.
    job = replace(job, contain=job.contain and not sandbox.obstacle())
    faults = list(_faults_of_form(master, chapter)) or list(_faults(master, chapter, job))
    if faults:
        say(f"{path} is not ready, so no copy was made:" + "".join(f"\n- {f}" for f in faults))
        return 1
    write_whole(target, _copy(path, chapter.name))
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


def _check_target(target: Path) -> None:
    """Only a copy that we made, and that nobody has run or edited, is written over."""
    if target.exists() and not saved.read(target).is_as_handed_out:
        raise Refusal(f"{target} exists and is no unused handout. Move it, or give another --out.")


def _copy(path: Path, name: str) -> bytes:
    master = nbformat.reads(json.dumps(json.loads(path.read_bytes())), 4)
    try:
        copy = learner_copy(master, solutions=False, folder=path.parent)
    except OSError as error:
        raise Refusal(
            f"The picture {error.filename} cannot be read. Put it there, or mend its link in "
            f"{path.name}."
        ) from error
    fingerprint = saved.parse(nbformat.writes(copy).encode()).fingerprint
    copy.metadata["mslab"] = {"version": 1, "assignment": name, "fingerprint": fingerprint}
    return (nbformat.writes(copy) + "\n").encode()


def _faults_of_form(master: Notebook, chapter: Chapter) -> Iterator[str]:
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


def _faults(master: Notebook, chapter: Chapter, job: GradingJob) -> Iterator[str]:
    assert chapter.solved
    graded = plan(chapter, chapter.solved)
    runs = [graded.steps, _run_all(master, chapter, True), _run_all(master, chapter, False)]
    jobs = [job.taking(steps, SOLUTION_SECONDS) for steps in runs]
    results = {id(each): result for each, result in run_here(2, jobs)}
    outcomes = []
    for each in jobs:
        if isinstance(result := results[id(each)], Exception):
            raise Refusal(f"cannot run {chapter.name}: {result}")
        outcomes.append(result)
    as_graded, solved, blank = outcomes
    for outcome, sentence in [
        (solved, "With the solutions, this cell fails: {}"),
        (blank, "In the students' copy, this cell fails: {}"),
    ]:
        for code, error in outcome.errors[:3]:
            yield "\n    ".join([sentence.format(error), *code.splitlines()[:3]])
    for task in chapter.tasks:
        if (mark := solved.marks[task.key]).status != "right":
            why = mark.message + _sealed_in(master, mark.message)
            yield f"{_OWN_ANSWER_FAILS[task.kind].format(task.name)} {why}"
        elif task.kind == "question":
            continue
        elif blank.marks[task.key].status == "right":
            yield f"Exercise {task.name} passes when it is left blank."
        elif task.key not in as_graded.marks:
            yield f"Exercise {task.name} uses no name that a cell with a solution defines."
        elif (mark := as_graded.marks[task.key]).status != "right":
            yield (
                f"Exercise {task.name} passes after Run All, but not with only the code that it "
                f"names. Give the tag `setup` to the cells that it needs. {mark.message}"
            )


def _sealed_in(master: Notebook, error: str) -> str:
    """Why a name is missing although the author can see it in another cell."""
    missing = re.search(r"name '(\w+)' is not defined", error)
    for number, cell in enumerate(master.cells, 1):
        if missing and "sealed" in cell.tags and missing[1] in defined(cell.source):
            return (
                f"\n    Cell {number} is sealed, so it keeps `{missing[1]}` to itself. "
                "Import or define it in each sealed cell that uses it, or in an ordinary cell."
            )
    return ""


def _run_all(master: Notebook, chapter: Chapter, solved: bool) -> tuple[Instruction, ...]:
    """Every cell in turn, as its author or a student who has not begun would run them."""
    steps = []
    for place, (cell, handed) in enumerate(zip(master.cells, chapter.cells, strict=True)):
        if handed.type in ("code", "work"):
            code = cell.source if solved else handed.source
            steps.append(Instruction((), code, may_raise="raises-exception" in cell.tags))
        for task in chapter.tasks:
            if task.place == place and (solved or task.kind == "exercise"):
                rehearsal = request(task, [], 0) | {"rehearsal": True}
                steps.append(Instruction((task.key,), request=rehearsal))
    return tuple(steps)


def _remarks(master: Notebook, chapter: Chapter) -> Iterator[str]:
    subjects = set().union(*(task.subjects for task in chapter.tasks))
    for number, cell in enumerate(master.cells, 1):
        if cell.type == "code" and "sealed" not in cell.tags:
            tests = re.findall(r"(?s)BEGIN HIDDEN TESTS(.*?)END HIDDEN TESTS", cell.source)
            if subjects.intersection(re.findall(r"\w+", " ".join(tests))):
                yield (
                    f"The hidden tests of cell {number} test only your master. "
                    "To count for marks, they belong in the cell of a check."
                )
