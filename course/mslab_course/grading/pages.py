"""The class report and the feedback pages. Jinja escapes all that comes from a notebook."""

import re
from collections import Counter
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from mslab.files import atomic_write
from mslab_course.grading.book import Book
from mslab_course.grading.plan import NO_OUTPUTS

STATUSES = {
    "right": "✓ Right",
    "wrong": "✗ Not right",
    "error": "✗ Error",
    "stopped": "✗ Stopped",
    "unattempted": "Not attempted",
}


def write(book: Book, folder: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"prose": _prose, "g": lambda number: f"{round(number, 2):g}"}
    templates.globals |= {"book": book, "STATUSES": STATUSES, "NO_OUTPUTS": NO_OUTPUTS}
    _name_pages(book)
    (folder / "feedback").mkdir(exist_ok=True)
    for row in book.rows:
        _save(
            folder / "feedback" / row.page, templates.get_template("feedback.html").render(row=row)
        )
    _save(folder / "index.html", templates.get_template("class.html").render())
    pages = {row.page.casefold() for row in book.rows}
    for path in (folder / "feedback").glob("*.html"):
        if path.name.casefold() not in pages:  # of someone who has been renamed or taken out
            path.unlink()


def _save(path: Path, page: str) -> None:
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _name_pages(book: Book) -> None:
    """Names that every system allows, and that differ even where case does not count."""
    taken: Counter[str] = Counter()
    for row in book.rows:
        name = "-".join(re.findall(r"\w+", f"{row.student.name[:40]} {row.student.id[:20]}"))
        if re.fullmatch(r"(?i)|con|prn|aux|nul|(com|lpt)\d", name):
            name += "_"
        taken[name.casefold()] += 1
        count = taken[name.casefold()]
        row.page = f"{name}.html" if count == 1 else f"{name} ({count}).html"


def _prose(text: str) -> Markup:
    """Of Markdown, only code: a check's message may quote whatever the student's code gave."""
    parts = re.split(r"(?s)````text\n(.*?)````|`([^`\n]+)`", text)
    tags = ["{}", "<pre>{}</pre>", "<code>{}</code>"]
    return Markup("").join(
        Markup(tags[n % 3]).format(escape(part)) for n, part in enumerate(parts) if part
    )
