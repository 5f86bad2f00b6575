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

from mslab._base.columns import padded, width
from mslab._base.files import write_whole
from mslab._base.notices import say
from mslab._base.translation import (
    ENGLISH,
    language,
    languages,
    sentences,
    speaking,
    tr,
    tr_later,
)
from mslab_course import regions, saved
from mslab_course.grading import chapters, editions, notebooks, sandbox
from mslab_course.grading.chapters import Chapter
from mslab_course.grading.job import GradingJob, Instruction, Refusal
from mslab_course.grading.marking import SOLUTION_SECONDS, run_here
from mslab_course.grading.notebooks import Notebook
from mslab_course.grading.options import template
from mslab_course.grading.pages import KINDS
from mslab_course.grading.plan import plan, request
from mslab_course.grading.wording import told
from mslab_course.masters import MASTERS, learner_copy, tagged
from mslab_course.statements import defined
from mslab_course.translating.lessons import in_language

_MARKER = re.compile(r"(?im)^\W*(BEGIN|END)[ _]+(SOLUTION|BROKEN|HIDDEN[ _]+TEST)S?\b.*")
_TASK = re.compile(r"(?m)^[^#\n]*\b(quiz\.(choice|number|shape|order|predict)|exercise\.check)\(")
_OWN_ANSWER_FAILS = {
    "question": tr_later("Question {name} fails with your own answer."),
    "exercise": tr_later("Exercise {name} fails with your own answer."),
}


def assign(options: argparse.Namespace) -> int:
    path = chapters.find(options.master)
    chapter, target = chapters.load(path), options.out / f"{path.stem}.ipynb"
    if chapter.solved is None:
        raise Refusal(
            tr("{path} is a student's copy. Name the master, which has the solutions.", path=path)
        )
    if (same := chapters.course().get(chapter.name)) and not same.samefile(path):
        raise Refusal(
            tr("{path} would be taken for the course's chapter of that name. Rename it.", path=path)
        )
    _check_target(target)
    master, job = notebooks.read(path.read_bytes()), template(options, [path])
    # A chapter that was made from a translated lesson says its language.
    code = options.language or (master.language if master.language in languages() else language())
    if code in chapter.translations:
        master, chapter = chapters.translated(path, code), chapter.edition(code)
    elif chapter.path and code != ENGLISH:
        say(tr("{name} has not been translated, so the copy is in English.", name=chapter.name))
        code = ENGLISH
    # A master is the teacher's own code. The sandbox only shows what grading would hide from it.
    job = replace(job, contain=job.contain and not sandbox.obstacle())
    faults = list(_faults_of_form(master, chapter)) or list(_faults(master, chapter, job))
    if faults:
        say(
            tr("{path} is not ready, so no copy was made:", path=path)
            + "".join(f"\n- {f}" for f in faults)
        )
        return 1
    write_whole(target, _copy(path, chapter.name, code))
    widest = max(width(task.name) for task in chapter.tasks)
    for task in chapter.tasks:
        hidden = tr("hidden") if not task.shown else tr("has hidden tests") * bool(task.hidden)
        kind, name = tr(KINDS[task.kind]), padded(task.name, widest)
        print(f"  {kind}  {name}  {task.points:g}  {hidden}".rstrip())
    for remark in _remarks(master, chapter):
        print(remark)
    print(
        tr(
            "The solutions pass and the blanks fail. Points in all: {points:g}.",
            points=chapter.points,
        )
    )
    handouts = ", ".join(map(str, [target, *options.data]))
    print(
        tr(
            "Hand out {handouts}. Then: {command}",
            handouts=handouts,
            command=_grade_command(options),
        )
    )
    return 0


def _grade_command(options: argparse.Namespace) -> str:
    words = ["mslab", "grade", "PATH", "--csv", "marks.csv", "--master", options.master]
    for path in options.data:
        words += ["--data", str(path)]
    words += ["--language", options.language] if options.language else []
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _check_target(target: Path) -> None:
    """Only a copy that we made, and that nobody has run or edited, is written over."""
    if target.exists() and not saved.read(target).is_as_handed_out:
        raise Refusal(
            tr(
                "{target} exists and is no unused handout. Move it, or give another --out.",
                target=target,
            )
        )


def _copy(path: Path, name: str, code: str) -> bytes:
    master = nbformat.reads(json.dumps(json.loads(path.read_bytes())), 4)
    try:
        if path.resolve().parent == MASTERS:
            master = in_language(master, path, code)
        else:
            _note_language(master, code)
        with speaking(code):
            copy = learner_copy(master, solutions=False, folder=path.parent)
    except OSError as error:
        raise Refusal(
            tr(
                "The picture {filename} cannot be read. Put it there, or mend its link in {name}.",
                filename=error.filename,
                name=path.name,
            )
        ) from error
    fingerprint = saved.parse(nbformat.writes(copy).encode()).fingerprint
    copy.metadata["mslab"] = {"version": 1, "assignment": name, "fingerprint": fingerprint}
    return (nbformat.writes(copy) + "\n").encode()


def _note_language(master: nbformat.NotebookNode, code: str) -> None:
    """Under the seals too, where it outlasts the metadata."""
    master.metadata.pop("mslab_language", None)
    if code != ENGLISH:
        master.metadata["mslab_language"] = code
        for cell in (each for each in master.cells if each.cell_type == "code"):
            if tagged(cell, "sealed") and regions.unsolved(cell.source):
                cell.source += f"\n{editions.NOTE}{code}"


def _faults_of_form(master: Notebook, chapter: Chapter) -> Iterator[str]:
    """Whatever would let an answer slip into the copy, or a task go ungraded."""
    for number, cell in enumerate(master.cells, 1):
        handed = cell.source if cell.type == "text" else regions.unsolved(cell.source)
        if marker := _MARKER.search(handed):
            yield (
                tr(
                    "Cell {number}: `{marker}` would be handed out. A marker works only in a code "
                    "cell, spelt as in `### BEGIN SOLUTION` and `### BEGIN HIDDEN TESTS`.",
                    number=number,
                    marker=marker[0].strip(),
                )
            )
        asked = len(_TASK.findall(cell.source)) if cell.type == "code" else 0
        if asked and "sealed" not in cell.tags:
            yield tr(
                "Cell {number} holds a question or a check, so it needs the tag `sealed`.",
                number=number,
            )
        elif asked > sum(task.place == number - 1 for task in chapter.tasks):
            yield tr(
                "Cell {number}: a question's or check's first argument is its name, in quotes.",
                number=number,
            )
    for task in chapter.tasks:
        if task.kind == "question" and not task.shown:
            yield tr("Question {name} is hidden, so nobody could answer it.", name=task.name)


def _faults(master: Notebook, chapter: Chapter, job: GradingJob) -> Iterator[str]:
    assert chapter.solved
    graded = plan(chapter, chapter.solved)
    runs = [graded.steps, _run_all(master, chapter, True), _run_all(master, chapter, False)]
    jobs = [job.taking(steps, SOLUTION_SECONDS, language()) for steps in runs]
    results = {id(each): result for each, result in run_here(2, jobs)}
    outcomes = []
    for each in jobs:
        if isinstance(result := results[id(each)], Exception):
            raise Refusal(
                tr("cannot run {name}: {result}", name=chapter.name, result=told(str(result)))
            )
        outcomes.append(result)
    as_graded, solved, blank = outcomes
    for outcome, sentence in [
        (solved, tr_later("With the solutions, this cell fails: {error}")),
        (blank, tr_later("In the students' copy, this cell fails: {error}")),
    ]:
        for code, error in outcome.errors[:3]:
            yield "\n    ".join([tr(sentence, error=told(error)), *code.splitlines()[:3]])
    for task in chapter.tasks:
        if (mark := solved.marks[task.key]).status != "right":
            why = mark.message + _sealed_in(master, mark.message)
            yield sentences(tr(_OWN_ANSWER_FAILS[task.kind], name=task.name), why)
        elif task.kind == "question":
            continue
        elif blank.marks[task.key].status == "right":
            yield tr("Exercise {name} passes when it is left blank.", name=task.name)
        elif task.key not in as_graded.marks:
            yield tr(
                "Exercise {name} uses no name that a cell with a solution defines.", name=task.name
            )
        elif (mark := as_graded.marks[task.key]).status != "right":
            yield (
                tr(
                    "Exercise {name} passes after Run All, but not with only the code that it "
                    "names. Give the tag `setup` to the cells that it needs. {message}",
                    name=task.name,
                    message=mark.message,
                )
            )


def _sealed_in(master: Notebook, error: str) -> str:
    """Why a name is missing although the author can see it in another cell."""
    missing = re.search(r"name '(\w+)' is not defined", error)
    for number, cell in enumerate(master.cells, 1):
        if missing and "sealed" in cell.tags and missing[1] in defined(cell.source):
            return "\n    " + tr(
                "Cell {number} is sealed, so it keeps `{missing}` to itself. Import or "
                "define it in each sealed cell that uses it, or in an ordinary cell.",
                number=number,
                missing=missing[1],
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
                    tr(
                        "The hidden tests of cell {number} test only your master. To count for "
                        "marks, they belong in the cell of a check.",
                        number=number,
                    )
                )
