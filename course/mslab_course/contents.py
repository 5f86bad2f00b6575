"""The contents page: every lesson, how far the learner is, and where to go on."""

from contextlib import suppress
from functools import cache
from html import escape
from pathlib import Path
from urllib.parse import quote

from babel import Locale

from mslab._base.translation import ENGLISH, language, languages, speaking, tr, tr_later
from mslab_course import progress, quiz, sealing
from mslab_course.copies import Lesson
from mslab_course.folder import Folder, answered, changed
from mslab_course.progress import Record
from mslab_course.saved import Key

# Each part by its first lesson, and the lessons that close a part and are no chapters.
PARTS = {
    0: tr_later("Part one: building, training and debugging"),
    22: tr_later("Part two: from tables to a GPT"),
}
_CLOSING = (20, 21, 40, 41)


class Score:
    """Of a lesson's questions and exercises, which have a tick, and which can get none."""

    def __init__(self, lesson: Lesson, *found: dict[Key, Record]) -> None:
        records = [(k, record) for each in found for k, record in each.items() if k in lesson.tasks]
        self.begun = bool(records)
        self.right = {key for key, record in records if _is_right(record, lesson.tasks[key])}
        guessed = {key for key, record in records if record.get("form") == "predict"}
        self.missed = guessed - self.right  # predictions whose one guess was wrong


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
    with speaking(ENGLISH), quiz.collecting() as asked, suppress(NameError):
        exec(sealing.code_of(cell), {})
    return next((question for question in asked if question.name == name), None)


class Standing:
    """How far the learner is with a lesson. What is done in any copy of it counts."""

    def __init__(self, lesson: Lesson, folder: Folder) -> None:
        self.lesson, self.outdated = lesson, folder.is_outdated(lesson)
        kept = {folder.name(path): progress.records(path) for path in folder.copies_of(lesson.name)}
        self.copies = {name: Score(lesson, records) for name, records in kept.items()}
        self.opens = list(kept)[-1]
        self.score = Score(lesson, *kept.values(), *map(progress.stored, lesson.strays))
        self.finished = self.score.right | self.score.missed == lesson.tasks.keys()
        paths = [folder.root / name for name, each in self.copies.items() if each.begun]
        stores = [*map(progress.store_of, paths), *lesson.strays]
        # When it was last worked on.
        self.worked = max(map(answered, stores), default=0) or max(map(changed, paths), default=0)


def page(folder: Folder) -> str:
    standings = [Standing(lesson, folder) for lesson in folder.lessons.values()]
    style = Path(__file__).with_name("contents.css").read_text(encoding="utf-8")
    title = tr("Neural networks with MindSpore")
    opening = tr(
        "Build, train and debug neural networks, one lesson at a time. "
        "You need Python and a little NumPy."
    )
    notes = [
        tr(
            "A question counts once you have answered it rightly, and trying other answers "
            "afterwards costs nothing. A prediction has one guess, and counts if that is right. "
            "An exercise counts if its latest check passed. Grading goes by the same rules."
        ),
        tr(
            "Your progress is kept as you go, even if you rename a notebook or move it into a "
            "subfolder. A fresh copy lets you start a lesson again: it is put beside your own, "
            "which stays as it is."
        ),
        tr(
            "Changing the language keeps your code and your answers. A question or a result that "
            "is already shown changes when you run its cell again."
        ),
    ]
    return f"""<style>{style}</style>
<div class="mslab-contents">
<nav class="mslab-languages">{"".join(map(_switch, languages()))}</nav>
<h1>{title}</h1>
<p>{opening}</p>
<p>{_next_step(standings)}</p>
<p role="alert"></p>
<table>
{"".join(map(_row, standings))}
</table>
{"".join(f'<p class="mslab-notes">{note}</p>' for note in notes)}
</div>"""


def words() -> dict[str, str]:
    """What the tab's script says by itself."""
    return {
        "tab": tr("Contents"),
        "stopped": tr("The course has stopped. Start it again."),
        "sealed": tr(
            "Press Shift + Enter to run this cell. Its code holds the answers, so it is hidden."
        ),
        "busy": tr("A notebook is still running. Let it finish or interrupt it, then try again."),
        "unsaved": tr("A file could not be saved. Save or close it, then try again."),
        "switching": tr("Saving your work and changing the language…"),
    }


def _switch(code: str) -> str:
    """Each language under its own name, for someone who cannot read the rest of the page."""
    name, pressed = Locale.parse(code).get_display_name(), str(code == language()).lower()
    return f'<button lang="{code}" data-language="{code}" aria-pressed="{pressed}">{name}</button>'


def _next_step(standings: list[Standing]) -> str:
    """The lesson that was last worked on or, once that is finished, the next that is not."""
    begun = ((each.worked, n) for n, each in enumerate(standings) if each.score.begun)
    _, latest = max(begun, default=(0, 0))
    for each in standings[latest:] + standings[:latest]:
        if not each.finished:
            label = tr("Continue ▸ {title}") if each.score.begun else tr("Start ▸ {title}")
            return _link(each.opens, label.format(title=each.lesson.title), "mslab-next")
    return "<strong>✓ " + tr("You have finished the whole course. Well done!") + "</strong>"


def _row(standing: Standing) -> str:
    lesson, score = standing.lesson, standing.score
    number = int(lesson.name[:2])
    mark = "✓" if standing.finished else "★" if number in _CLOSING else number
    text = _link(standing.opens, lesson.title)
    if len(standing.copies) > 1:
        text += "".join(_copy(lesson, *each) for each in reversed(standing.copies.items()))
        # Two sittings of a quiz do not add up to one result.
        if all(kind == "question" for kind, _ in lesson.tasks):
            score = next((s for s in reversed(standing.copies.values()) if s.begun), score)
    elif standing.opens != lesson.name:
        text += _small(escape(standing.opens))
    if standing.outdated:
        text += _small(tr("There is a new edition. Ask for a fresh copy to get it."))
    label, about = tr("Fresh copy"), escape(tr("Fresh copy of {title}", title=lesson.title))
    fresh = f'<button data-fresh="{escape(lesson.name)}" aria-label="{about}">{label}</button>'
    questions, exercises = (_bar(lesson, score, kind) for kind in ("question", "exercise"))
    if score.missed:
        questions += _small(tr("Predictions missed: {count}", count=len(score.missed)))
    cells = [mark, text, questions, exercises, fresh]
    return f"{_heading(number)}<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _heading(number: int) -> str:
    if number not in PARTS:
        return ""
    title = f'<th colspan="2"><h2>{tr(PARTS[number])}</h2></th>'
    questions, exercises = tr("Questions"), tr("Exercises")
    return f"<tr>{title}<th>{questions}</th><th>{exercises}</th><th></th></tr>\n"


def _copy(lesson: Lesson, name: str, score: Score) -> str:
    link, done, total = _link(name, name), len(score.right), len(lesson.tasks)
    if not score.begun:
        return _small(tr("{link}: not begun", link=link))
    return _small(tr("{link}: {done} of {total} right", link=link, done=done, total=total))


def _small(html: str) -> str:
    return f"<small>{html}</small>"


def _link(name: str, text: str, style: str = "") -> str:
    return f'<a class="{style}" href="#{quote(name)}" data-path="{escape(name)}">{escape(text)}</a>'


def _bar(lesson: Lesson, score: Score, kind: str) -> str:
    done, total = (sum(each == kind for each, _ in keys) for keys in (score.right, lesson.tasks))
    if not total:
        return ""
    count = tr("{done} of {total}", done=done, total=total)
    return f'<span class="mslab-bar" style="--done: {done / total:.0%}"></span>{count}'
