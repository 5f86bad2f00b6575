"""The class report and the feedback pages. Jinja escapes all that comes from a notebook."""

import functools
import re
from collections import defaultdict
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from mslab._base.translation import (
    language,
    speaking,
    tr,
    tr_later,
)
from mslab_course.grading.book import Book, Row, number
from mslab_course.grading.job import digest
from mslab_course.grading.plan import NO_OUTPUTS
from mslab_course.grading.sheet import notes_on
from mslab_course.grading.wording import misconception_told, told
from mslab_datasets import font

STATUSES = {
    "right": tr_later("Right"),
    "wrong": tr_later("Not right"),
    "error": tr_later("Error"),
    "stopped": tr_later("Stopped"),
    "unattempted": tr_later("Not attempted"),
}
UNDECIDED = tr_later("Not marked")
KINDS = {"question": tr_later("question"), "exercise": tr_later("exercise")}
# The CSV always has these English words.
_VERDICTS = [
    tr_later("graded"),
    tr_later("check"),
    tr_later("unreadable"),
    tr_later("missing"),
    tr_later("not graded"),
]
_FACE = re.compile(rb"@font-face \{[^{}]*\}(?=\r?\n</style>)")


def rendered(book: Book, taken: set[str]) -> dict[str, bytes]:
    """Every page, by its path. Those in `taken`, in lower case, are the teacher's own files."""
    _name_pages(book, set(taken))
    feedback, report = map(_templates().get_template, ["feedback.html", "class.html"])
    by_language: dict[str, dict[str, str]] = defaultdict(dict)
    for row in book.students:
        with speaking(row.language):
            by_language[language()][row.page] = feedback.render(book=book, row=row)
    groups = [*by_language.values(), {"index.html": report.render(book=book)}]
    return {name: page for group in groups for name, page in _with_font(group).items()}


def fingerprint(page: bytes) -> str:
    """Without the font, so that a page stays as it is when only a classmate's has changed."""
    return digest(_FACE.sub(b"", page, count=1))


def status_of(row: Row) -> str:
    """For people to read. A word of the teacher's own stays as it is."""
    return tr(row.status) if row.status in _VERDICTS else row.status


def _with_font(pages: dict[str, str]) -> dict[str, bytes]:
    """One cut of the font serves them all, since a cut takes longer than a hundred pages."""
    face = font.embedded_face("".join(set().union(*pages.values())))
    found = {}
    for name, page in pages.items():
        if max(page) >= font.FIRST:
            page = page.replace("\n</style>", f"{face}\n</style>", 1)
        found[name] = page.encode(errors="replace")
    return found


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"prose": _prose, "g": lambda number: f"{round(number, 2):g}"}
    templates.globals |= {"STATUSES": STATUSES, "NO_OUTPUTS": NO_OUTPUTS}
    templates.globals |= {"UNDECIDED": UNDECIDED, "notes_on": notes_on, "number": number}
    templates.globals |= {"KINDS": KINDS, "HAN": font.FAMILY, "language": language}
    templates.globals |= {"tr": tr, "told": told, "misconception_told": misconception_told}
    templates.globals |= {"status_of": status_of}
    return templates


def _name_pages(book: Book, taken: set[str]) -> None:
    """Names that every system allows, and that differ even where case does not count.

    Work that is credited to nobody is kept out of the folder that gets handed out.
    """
    for row in sorted(book.students, key=lambda row: row.serial):
        name = "-".join(re.findall(r"\w+", f"{row.name[:40]} {row.id[:20]}"))
        if re.fullmatch(r"(?i)|con|prn|aux|nul|(com|lpt)\d", name):
            name += "_"
        stem = f"{'unmatched' if row.doubt else 'feedback'}/{name}"
        row.page, count = f"{stem}.html", 1
        while row.page.casefold() in taken:
            row.page = f"{stem} ({(count := count + 1)}).html"
        taken.add(row.page.casefold())


def _prose(text: str) -> Markup:
    """Of Markdown, only code: a check's message may quote whatever the student's code gave."""
    parts = re.split(r"(?s)````text\n(.*?)````|`([^`\n]+)`", text)
    tags = ["{}", "<pre>{}</pre>", "<code>{}</code>"]
    return Markup("").join(
        Markup(tags[n % 3]).format(escape(part)) for n, part in enumerate(parts) if part
    )
