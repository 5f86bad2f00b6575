"""The contents page: every lesson, how far the learner is, and where to go on."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode

from mslab_course import progress, quiz, sealing
from mslab_course.copies import edition
from mslab_course.folder import Folder, answered, changed
from mslab_course.progress import Record
from mslab_course.saved import Key

_CLOSING = 20  # lessons from this number on close the course, and are no numbered chapters


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    content: bytes  # of the learner's copy

    @classmethod
    def of(cls, name: str, master: NotebookNode, content: bytes) -> "Lesson":
        title = master.cells[0].source.partition("\n")[0].replace("`", "")
        title = re.sub(r"^# *((Chapter )?\d+[.:] )?", "", title)  # the table has the number
        return cls(name, title, content)

    @property
    def tasks(self) -> dict[Key, str]:
        return edition(self.content).tasks

    def total(self, kind: str) -> int:
        return sum(each == kind for each, _ in self.tasks)


@dataclass
class Score:
    """Of a lesson's questions and exercises, which have a tick, and which can get none."""

    right: set[Key]
    missed: set[Key]  # predictions whose one guess was wrong
    begun: bool

    @classmethod
    def of(cls, lesson: Lesson, *found: dict[Key, Record]) -> "Score":
        records = [(k, record) for each in found for k, record in each.items() if k in lesson.tasks]
        right = {key for key, record in records if _is_right(record, lesson.tasks[key])}
        guessed = {key for key, record in records if record.get("form") == "predict"}
        return cls(right, guessed - right, bool(records))

    def count(self, kind: str) -> int:
        return sum(each == kind for each, _ in self.right)


def _is_right(record: Record, cell: str) -> bool:
    """A record that says otherwise is judged afresh from its answers, as the grader does it."""
    if record["status"] == "right" or record["kind"] != "question":
        return record["status"] == "right"
    question = question_in(cell, record["name"])
    verdicts = quiz.counting(question, record.get("answers", [])) if question else []
    return any(verdict.right for verdict in verdicts)


@cache
def question_in(cell: str, name: str) -> quiz.Question | None:
    """A question in a sealed cell of an installed lesson. A learner's file is never run."""
    with quiz.collecting() as asked, suppress(NameError):
        exec(sealing.code_of(cell), {})
    return next((question for question in asked if question.name == name), None)


@dataclass
class Standing:
    """How far the learner is with a lesson. What is done in any copy of it counts."""

    lesson: Lesson
    copies: dict[str, Score]  # by path; the one to go on with is the last
    score: Score
    outdated: bool
    worked: float  # when it was last worked on

    @property
    def opens(self) -> str:
        return list(self.copies)[-1]

    @property
    def finished(self) -> bool:
        return self.score.right | self.score.missed == self.lesson.tasks.keys()


def standing(lesson: Lesson, folder: Folder) -> Standing:
    kept = {folder.name(path): progress.records(path) for path in folder.copies_of(lesson.name)}
    strays = [progress.stored(store) for store in folder.found[lesson.name].strays]
    copies = {name: Score.of(lesson, records) for name, records in kept.items()}
    score = Score.of(lesson, *kept.values(), *strays)
    paths = [folder.root / name for name, each in copies.items() if each.begun]
    stores = [*map(progress.store_of, paths), *folder.found[lesson.name].strays]
    worked = max(map(answered, stores), default=0) or max(map(changed, paths), default=0)
    return Standing(lesson, copies, score, folder.is_outdated(lesson.name), worked)


def page(lessons: list[Lesson], folder: Folder) -> str:
    standings = [standing(lesson, folder) for lesson in lessons]
    style = Path(__file__).with_name("contents.css").read_text(encoding="utf-8")
    return f"""<style>{style}</style>
<div class="mslab-contents">
<h1>Neural networks with MindSpore</h1>
<p>Build, train and debug neural networks, one lesson at a time.
You need Python and a little NumPy.</p>
<p>{_next_step(standings)}</p>
<p role="alert"></p>
<table>
<tr><th></th><th>Lesson</th><th>Questions</th><th>Exercises</th><th></th></tr>
{"".join(map(_row, standings))}
</table>
<p class="mslab-notes">A question counts once you have answered it rightly, and trying other
answers afterwards costs nothing. A prediction has one guess, and counts if that is right.
An exercise counts if its latest check passed. Grading goes by the same rules.</p>
<p class="mslab-notes">Your progress is kept as you go, even if you rename a notebook or move it
into a subfolder. A fresh copy lets you start a lesson again: it is put beside your own, which
stays as it is.</p>
</div>"""


def _next_step(standings: list[Standing]) -> str:
    """The lesson that was last worked on or, once that is finished, the next that is not."""
    begun = ((each.worked, n) for n, each in enumerate(standings) if each.score.begun)
    _, latest = max(begun, default=(0, 0))
    for each in standings[latest:] + standings[:latest]:
        if not each.finished:
            verb = "Continue" if each.score.begun else "Start"
            return _link(each.opens, f"{verb} ▸ {each.lesson.title}", "mslab-next")
    return "<strong>✓ You have finished the whole course. Well done!</strong>"


def _row(standing: Standing) -> str:
    lesson, score = standing.lesson, standing.score
    number = int(lesson.name[:2])
    mark = "✓" if standing.finished else number if number < _CLOSING else "★"
    text = _link(standing.opens, lesson.title)
    if len(standing.copies) > 1:
        text += "".join(_copy(lesson, *each) for each in reversed(standing.copies.items()))
        if not lesson.total("exercise"):  # two sittings of a quiz do not add up to one result
            score = next((s for s in reversed(standing.copies.values()) if s.begun), score)
    elif standing.opens != lesson.name:
        text += f"<small>{escape(standing.opens)}</small>"
    if standing.outdated:
        text += "<small>There is a new edition. Ask for a fresh copy to get it.</small>"
    fresh = (
        f'<button data-fresh="{escape(lesson.name)}" '
        f'aria-label="Fresh copy of {escape(lesson.title)}">Fresh copy</button>'
    )
    questions, exercises = (_bar(score.count(k), lesson.total(k)) for k in ("question", "exercise"))
    if score.missed:
        questions += f"<small>Predictions missed: {len(score.missed)}</small>"
    cells = [mark, text, questions, exercises, fresh]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _copy(lesson: Lesson, name: str, score: Score) -> str:
    result = f"{len(score.right)} of {len(lesson.tasks)} right" if score.begun else "not begun"
    return f"<small>{_link(name, name)}: {result}</small>"


def _link(name: str, text: str, style: str = "") -> str:
    return f'<a class="{style}" href="#{quote(name)}" data-path="{escape(name)}">{escape(text)}</a>'


def _bar(done: int, total: int) -> str:
    if not total:
        return ""
    return f'<span class="mslab-bar" style="--done: {done / total:.0%}"></span>{done} of {total}'
