"""The contents page: every lesson, how far the learner is, and where to go on."""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode

from mslab_course import folder, progress
from mslab_course.masters import tasks

_CLOSING = 20  # lessons from this number on close the course, and are no numbered chapters


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    tasks: frozenset[tuple[str, str]]  # the kind and name of each question and exercise
    content: bytes  # of the learner's copy

    @classmethod
    def of(cls, name: str, master: NotebookNode, content: bytes) -> "Lesson":
        title = master.cells[0].source.partition("\n")[0].replace("`", "")
        title = re.sub(r"^# *((Chapter )?\d+[.:] )?", "", title)  # the table has the number
        return cls(name, title, frozenset((t.kind, t.name) for t in tasks(master)), content)


@dataclass
class Standing:
    """How far the learner is with a lesson. What is done in any copy of it counts."""

    lesson: Lesson
    copies: list[str]  # the newest last
    done: set[tuple[str, str]]
    begun: bool
    outdated: bool

    @property
    def finished(self) -> bool:
        return self.done == self.lesson.tasks

    def count(self, kind: str) -> tuple[int, int]:
        done, all_ = ([t for t in each if t[0] == kind] for each in (self.done, self.lesson.tasks))
        return len(done), len(all_)


def standing(lesson: Lesson, root: Path) -> Standing:
    copies = folder.copies(root, lesson.name) or [lesson.name]
    records = [each for name in copies for each in progress.records(root / name).items()]
    done = {key for key, record in records if key in lesson.tasks and progress.is_done(record)}
    outdated = folder.is_outdated(root, copies[-1], lesson.content)
    return Standing(lesson, copies, done, bool(records), outdated)


def page(lessons: list[Lesson], root: Path) -> str:
    standings = [standing(lesson, root) for lesson in lessons]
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
<p class="mslab-notes">Your progress is kept as you go, and this tab is always here.
A fresh copy lets you start a lesson again: it is put beside your own, which stays as it is.</p>
</div>"""


def _next_step(standings: list[Standing]) -> str:
    """The furthest lesson that is begun or, once that is finished, the next that is not."""
    furthest = max((n for n, each in enumerate(standings) if each.begun), default=0)
    for each in standings[furthest:] + standings[:furthest]:
        if not each.finished:
            verb = "Continue" if each.begun else "Start"
            return _link(each.copies[-1], f"{verb} ▸ {each.lesson.title}", "mslab-next")
    return "<strong>✓ You have finished the whole course. Well done!</strong>"


def _row(standing: Standing) -> str:
    lesson, (*older, newest) = standing.lesson, standing.copies
    number = int(lesson.name[:2])
    mark = "✓" if standing.finished else number if number < _CLOSING else "★"
    text = _link(newest, lesson.title)
    if older:
        links = ", ".join(_link(name, name) for name in older)
        text += f"<small>Opens {escape(newest)}. Your earlier work: {links}</small>"
    if standing.outdated:
        text += "<small>There is a new edition. Ask for a fresh copy to get it.</small>"
    fresh = (
        f'<button data-fresh="{escape(lesson.name)}" '
        f'aria-label="Fresh copy of {escape(lesson.title)}">Fresh copy</button>'
    )
    cells = [mark, text, *(_bar(*standing.count(k)) for k in ("question", "exercise")), fresh]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _link(name: str, text: str, style: str = "") -> str:
    return f'<a class="{style}" href="#{quote(name)}" data-path="{escape(name)}">{escape(text)}</a>'


def _bar(done: int, total: int) -> str:
    if not total:
        return ""
    return f'<span class="mslab-bar" style="--done: {done / total:.0%}"></span>{done} of {total}'
