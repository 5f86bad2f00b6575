"""The class report and the feedback pages. Jinja escapes all that comes from a notebook."""

import functools
import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from mslab_course.grading.book import Book, number
from mslab_course.grading.plan import NO_OUTPUTS
from mslab_course.grading.sheet import notes_on

STATUSES = {
    "right": "Right",
    "wrong": "Not right",
    "error": "Error",
    "stopped": "Stopped",
    "unattempted": "Not attempted",
}
UNDECIDED = "Not marked"


def rendered(book: Book, taken: set[str]) -> dict[str, bytes]:
    """Every page, by its path. Those in `taken`, in lower case, are the teacher's own files."""
    _name_pages(book, set(taken))
    feedback, report = map(_templates().get_template, ["feedback.html", "class.html"])
    pages = {row.page: feedback.render(book=book, row=row) for row in book.students}
    pages["index.html"] = report.render(book=book)
    return {name: page.encode(errors="replace") for name, page in pages.items()}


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
