"""Reading a report of the first release, which kept its computed marks only in its pages."""

import html
import re
from pathlib import Path
from urllib.parse import unquote

from mslab_course.grading.book import Book, Column, Paper, Row, Unit
from mslab_course.grading.edits import Sheet
from mslab_course.grading.job import Mark
from mslab_course.grading.roster import Person
from mslab_course.grading.sheet import NOTHING, Line, Record
from mslab_course.grading.students import Sender, sender_of

_STUDENT = re.compile(
    r'<tr><td><a href="(feedback/[^"]*)">(.*?)</a></td><td>(.*?)</td><td class="\w+">(.*?)</td>'
)
_NOT_LISTED = ("This name is not on the roster.", "This name fits several people on the roster.")
_CLEARED = "It was saved without outputs, so it holds no quiz answers."
_CONCERNS = re.compile(r'(?s)<td style="width: 25%"><a href="([^"]*)">.*?</td><td>(.*?)</td>')
_TASK = re.compile(
    r'(?s)<h3>(\w+): (.*?)</h3>\s*<span class="tight"><strong class="(\w+)">.*?</strong> · '
    r"([\d.]+) of ([\d.]+)</span>\s*</header>(.*?)</section>"
)


def names(report: Path) -> list[str]:
    return [html.unescape(each[1]) for each in _STUDENT.findall(_page(report / "index.html"))]


def pages(report: Path) -> dict[str, str]:
    """They are ours, but no digest shows whether the teacher has written in them."""
    return {_file(each[0]): "" for each in _STUDENT.findall(_page(report / "index.html"))}


def _file(link: str) -> str:
    return f"feedback/{Path(unquote(link)).name}"


def read(report: Path, sheet: Sheet) -> tuple[Book, Record]:
    """The book, and the record of it that would have been kept."""
    book, index = Book(pages=pages(report)), _page(report / "index.html")
    record = Record()
    # A later report may have pages in other languages, whose marks must not be taken for missing.
    if any(
        '<html lang="en">' not in p for p in [index, *(_page(report / n) for n in book.pages)] if p
    ):
        return book, record
    concerns = {
        link: re.findall(r"(?s)<div>(.*?)</div>", td) for link, td in _CONCERNS.findall(index)
    }
    for link, name, id, status in _STUDENT.findall(index):
        row = book.add(html.unescape(name), html.unescape(id))
        row.page = _file(link)
        for part in _page(report / row.page).split("<h2>")[1:]:
            _add_paper(book, row, part, sheet)
        notes = list(map(_prose, concerns.get(link, [])))
        if not row.papers and status != "missing":
            row.papers.append(Paper(Sender(row.name), ""))
        if row.papers:
            (row.papers[0].outcome.concerns if row.graded else row.papers[0].remarks).extend(notes)
            row.papers[0].outcome.is_cleared = _CLEARED in notes
        cells = {"student": row.name, "id": row.id, "status": status}
        record.lines[str(row.serial)] = Line(cells, notes or [NOTHING], notes)
    if not book.units:
        return Book(pages=book.pages), Record()
    _restore_roster(book)
    possible = _find(r"of ([\d.]+)</strong> points", index)
    for row in book.rows:
        for paper in row.papers:
            paper.chapter = paper.chapter or book.units[0].name
        line = record.lines[str(row.serial)]
        line.cells |= {c.id: f"{p:g}" for c in book.columns if (p := row.computed(c)) is not None}
        line.total = "" if line.cells["status"] == "not graded" else f"{book.sum(row):g}"
        files = " | ".join(paper.path for paper in row.graded.values())
        line.cells |= {"total": line.total, "possible": possible, "files": files}
    record.headings = {_heading(column, sheet): column.id for column in book.columns}
    return book, record


def _restore_roster(book: Book) -> None:
    """Only a roster gave a row with no file, or an id that is no platform's."""
    ids = {r: r.id * all(p.sender.account != r.id for p in r.papers) for r in book.rows}
    for row in book.rows:
        for paper in row.papers:
            for notes in (paper.remarks, paper.outcome.concerns):
                if notes and notes[0] in _NOT_LISTED:
                    row.doubt = notes.pop(0)
    if any(ids[row] or row.doubt or not row.papers for row in book.rows):
        for row in (each for each in book.rows if not each.doubt):
            row.person = Person(row.name, ids[row], (ids[row],) * bool(ids[row]))


def _add_paper(book: Book, row: Row, part: str, sheet: Sheet) -> None:
    title, tasks = html.unescape(part.partition("</h2>")[0]), _TASK.findall(part)
    if not tasks:
        return
    names = [html.unescape(task[1]) for task in tasks]
    unit = next(
        (u for u in book.units if [c.name for c in u.columns] == names and u.title == title), None
    )
    if not unit:
        chapters = [h.rpartition("/")[0] for h in sheet.headings if h.endswith(f"/{names[0]}")]
        free = [each for each in chapters if each not in (other.name for other in book.units)]
        unit = Unit(free[0] if free else title.replace("/", " "), title, [])
        for name, (kind, _, _, _, points, rest) in zip(names, tasks, strict=True):
            text = _prose(_find(r'<div class="faint">(.*?)</div>', rest))
            unit.columns.append(Column(unit.name, kind.lower(), name, float(points), text))
        book.units.append(unit)
    path = _path(row, html.unescape(_find(r"<small>From (.*?)</small>", part)), sheet)
    paper = Paper(sender_of(path, row.name), unit.name, path)
    for column, (_, _, status, points, _, rest) in zip(unit.columns, tasks, strict=True):
        paper.points[column.key] = column.points if status == "right" else float(points)
        said = _prose(_find(r'<div class="said">(.*?)</div>', rest))
        paper.outcome.marks[column.key] = Mark(status, said)
        if work := _find(r"</summary><pre>(.*?)</pre>", rest) or _find(r"<strong>(.*?)</s", rest):
            paper.work[column.key] = _prose(work)
    row.papers.append(paper)


def _path(row: Row, file: str, sheet: Sheet) -> str:
    """A page names only the file. The sheet has its whole path, in the student's line."""
    fits = [
        (sum(each in line for each in (row.name, row.id) if each), path)
        for line in sheet.lines
        if row.name in line or (row.id and row.id in line)
        for cell in line
        for path in cell.split(" | ")
        if path.endswith(f"/{file}")
    ]
    return max(fits, key=lambda fit: fit[0])[1] if fits else file


def _heading(column: Column, sheet: Sheet) -> str:
    forms = [f"{column.chapter}/{column.key}", f"{column.chapter}/{column.name}", column.key]
    return next((form for form in forms if form in sheet.headings), column.name)


def _page(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""


def _find(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.DOTALL)
    return found[1] if found else ""


def _prose(markup: str) -> str:
    text = markup.replace("<pre>", "````text\n").replace("</pre>", "````")
    return html.unescape(re.sub("</?code>", "`", text))
