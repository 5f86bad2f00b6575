"""Reading the grade book's file back, for what the teacher has changed in it."""

import locale
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mslab._base.translation import (
    languages,
    messages,
    tr,
)
from mslab_course.grading import tables
from mslab_course.grading.book import Book, Column, Paper, Row, Unit, number
from mslab_course.grading.job import MB, Refusal
from mslab_course.grading.names import plain, same_id
from mslab_course.grading.settling import KEY_AS_ID
from mslab_course.grading.sheet import FIRST, LAST, NOTHING, Line, Record
from mslab_course.grading.students import sender_of

LARGEST = 50 * MB
_KEY = re.compile(r"r(\d+)-([0-9a-f]{6})")
Cells = dict[str, str]  # by the column's id


@dataclass
class Sheet:
    """The file, cut into cells."""

    title: tables.Table
    headings: list[str]
    lines: tables.Table
    separator: str
    guess: str  # says how it was read, if the file does not tell its encoding


def read(path: Path, raw: bytes, names: list[str]) -> Sheet:
    """`names` were written into it, so they show which code page Excel saved it in."""
    spelt = [name for name in names if not name.isascii()]
    pages = [locale.getencoding(), "utf-8", "gb18030", "cp1252"]
    proven = (p for p in pages if 2 * sum(_is_in(raw, name, p) for name in spelt) > len(spelt))
    text, guess = tables.text(path, raw, next(proven, None), tr("Save it as CSV UTF-8."))
    for separator, rows in tables.readings(path, text).items():
        for start, row in enumerate(rows[:20]):
            found = {cell.lower() for cell in row}
            if {"student", "id", "status"} <= found or {"computed", "key"} <= found:
                headings = row + [""] * (max(map(len, rows[start:])) - len(row))
                return Sheet(rows[:start], headings, rows[start + 1 :], separator, guess)
    raise Refusal(tr("{path} exists and is no grade book. Give --csv another name.", path=path))


def _is_in(raw: bytes, name: str, encoding: str) -> bool:
    try:
        return name.encode(encoding) in raw
    except UnicodeError:
        return False


def apply(book: Book, sheet: Sheet, latest: Record, recall: Callable[[str], Record | None]) -> None:
    """Take the sheet's edits, rows and order into the book. `recall` finds an earlier record."""
    named = Counter(m[2] for line in sheet.lines for c in line if (m := _KEY.fullmatch(c)))
    record = next(filter(None, (recall(name) for name, _ in named.most_common())), latest)
    ids = _column_ids(book, sheet, record)
    lines = [dict(zip(ids, line + [""] * len(ids), strict=False)) for line in sheet.lines]
    serials = _serials(lines, record)
    rows, kept = {str(row.serial): row for row in book.rows}, []
    for place, cells in enumerate(lines):
        row, line = rows.get(serials.get(place, "")), record.lines.get(serials.get(place, ""))
        if row and line:
            _take(book, row, cells, line)
        elif line:  # a copy from an earlier day, with a row whose work has moved since
            row = book.add(cells.get("student", ""))
            row.by_hand = True
            _take(book, row, cells, line)
            if not (row.edits.marks or row.edits.cells or row.edits.note or row.edits.total):
                continue
        else:
            row = _adopted(book, cells)
        kept.append(row)
    # A row that the sheet never had was not deleted from it. Nor is one that work is given to.
    wanted = [row.edits.owner for row in kept if row.edits.owner]
    for serial, row in rows.items():
        is_wanted = any(same_id(each, row.id) or plain(each) == plain(row.name) for each in wanted)
        if row not in kept and (serial not in record.lines or is_wanted):
            kept.append(row)
    book.rows, book.layout, book.title = kept, ids, sheet.title
    book.separator = ";" if sheet.separator == ";" else ","


def _column_ids(book: Book, sheet: Sheet, record: Record) -> list[str]:
    known = {heading.lstrip("'").lower(): id for heading, id in record.headings.items()}
    known |= {id: id for id in FIRST + LAST}
    if not record.headings:
        known |= _unrecorded_columns(book, sheet)
    ids: list[str] = []
    current = {*FIRST, *LAST, *(column.id for column in book.columns)}
    for place, heading in enumerate(sheet.headings):
        id = record.headings.get(heading) or known.get(heading.lstrip("'").lower(), "")
        is_ours = id in current and id not in ids
        ids.append(id if is_ours else f"own:{heading}:{sheet.headings[:place].count(heading)}")
    return ids


def _unrecorded_columns(book: Book, sheet: Sheet) -> dict[str, str]:
    """Of a book that has lost its report, only the file tells which columns hold marks."""
    headings = [heading.lower() for heading in sheet.headings]
    start = max((headings.index(id) for id in FIRST if id in headings), default=0)
    end = min((headings.index(id) for id in LAST if id in headings), default=len(headings))
    units: dict[str, Unit] = {}
    found = {}
    for place in range(start + 1, end):
        cells = [line[place] for line in sheet.lines if line[place : place + 1] not in ([], [""])]
        if None not in (values := list(map(number, cells))):
            chapter, _, name = sheet.headings[place].rpartition("/")
            column = Column(chapter, "", name, max(filter(None, values), default=0))
            units.setdefault(chapter, Unit(chapter, "", [])).columns.append(column)
            found[headings[place]] = column.id
    book.units += units.values()
    return found


def _serials(lines: list[Cells], record: Record) -> dict[int, str]:
    """Which of the record's rows each line is. One that was copied has its original's key."""

    def same(id: str) -> Callable[[Cells, str], bool]:
        test = same_id if id == "id" else _same_text
        return lambda cells, serial: test(cells.get(id, ""), record.lines[serial].cells.get(id, ""))

    def filled(cells: Cells, serial: str) -> bool:
        return bool(cells.get("files"))

    def keyed(cells: Cells) -> list[str]:
        key = _KEY.fullmatch(cells.get("key", ""))
        return [key[1]] if key and key[1] in record.lines else []

    name, id, files = same("student"), same("id"), same("files")
    found: dict[int, str] = {}
    passes = [(True, tests) for tests in ([name, id], [name], [id], [])]
    passes += [(False, tests) for tests in ([name, id, files], [name, id], [filled, files])]
    passes += [(False, [lambda cells, _: bool(cells.get("id")), id]), (False, [name])]
    for by_key, tests in passes:
        free = dict.fromkeys(record.lines.keys() - found.values())
        fits = {
            place: [
                serial
                for serial in (keyed(cells) if by_key else free)
                if serial in free and all(test(cells, serial) for test in tests)
            ]
            for place, cells in enumerate(lines)
            if place not in found
        }
        for place, serials in fits.items():
            if len(serials) == 1 and serials[0] not in found.values():
                found[place] = serials[0]
    return found


def _pattern(text: str) -> str:
    """Saved in a code page, a letter that it lacks becomes `?`, or one that looks like it."""

    def letter(c: str) -> str:
        alike = re.escape(c + plain(c) + unicodedata.normalize("NFKC", c))
        return f"[{alike}?]" if c <= "\uffff" else f"(?:[{alike}]|\\?\\??)"

    return "".join("'?" if c == "'" else re.escape(c) if c.isascii() else letter(c) for c in text)


def _same_text(typed: str, text: str) -> bool:
    is_number = text.isdecimal() and same_id(typed, text)  # a student who is known only by one
    return typed == text or is_number or re.fullmatch(_pattern(text), typed) is not None


def _same_number(typed: str, text: str) -> bool:
    one, other = number(typed), number(text)
    return typed == text if one is None or other is None else abs(one - other) < 1e-4


def _take(book: Book, row: Row, cells: Cells, line: Line) -> None:
    """A column that the teacher deleted says nothing, so its earlier edits stay."""
    edits, ours = row.edits, line.cells
    for id in (column.id for column in book.columns if column.id in cells):
        edits.marks.pop(id, None)
        if not _same_number(cells[id], ours.get(id, "")):
            edits.marks[id] = cells[id]
    edits.cells = {id: text for id, text in cells.items() if id.startswith("own:") and text}
    if (typed := cells.get("possible")) and not _same_number(typed, ours.get("possible", "")):
        edits.cells["possible"] = typed
    if "total" in cells:
        _take_total(book, row, cells, line)
    if "notes" in cells:
        edits.note = cells["notes"]
        for note in sorted(line.notes, key=len, reverse=True):
            edits.note = re.sub(f" ?{_pattern(note)}", "", edits.note, count=1).strip()
    if "status" in cells:
        edits.status = "" if cells["status"] == ours.get("status", "") else cells["status"]
        edits.seen = list(line.concerns)
    _take_identity(row, cells, ours)


def _take_total(book: Book, row: Row, cells: Cells, line: Line) -> None:
    edits, typed = row.edits, cells["total"]
    added = sum(number(cells.get(column.id, "")) or 0 for column in book.columns)
    if _same_number(typed, line.cells.get("total", "")) or _same_number(typed, str(added)):
        edits.total, edits.covers = (typed or None) if row.is_teachers else None, []
    elif _same_number(typed, line.total) and (value := number(typed)) is not None:
        edits.total, edits.covers = f"{value - line.rest:.10g}", line.covers
    else:
        marked = [c.chapter for c in book.columns if cells.get(c.id)]
        edits.total = typed
        edits.covers = list(dict.fromkeys(marked or [unit.name for unit in book.units]))
    if row.is_teachers:
        edits.covers = [unit.name for unit in book.units]


def _take_identity(row: Row, cells: Cells, ours: Cells) -> None:
    """A new id or name may say whose the work is. `settling` finds that out."""
    name, id = cells.get("student", ours["student"]), cells.get("id", ours["id"])
    edits, before = row.edits, (row.name, row.id)
    if not _same_text(name, ours["student"]):
        row.name, edits.before = name, before
        edits.owner = name if row.doubt or row.claims else ""
    if KEY_AS_ID.fullmatch(id):
        edits.owner, edits.before = id, before
    elif not same_id(id, ours["id"]):
        row.id, edits.owner, edits.before = id, id, before


def _adopted(book: Book, cells: Cells) -> Row:
    """A row that no record has. Its marks are the teacher's, unless it shows them as computed."""
    row = book.add(cells.get("student", ""), cells.get("id", ""))
    paths = cells.get("files", "").split(" | ")
    marks = {c: value for c in book.columns if (value := number(cells.get(c.id, ""))) is not None}
    is_computed = _same_number(cells.get("computed", ""), str(sum(marks.values())))
    ours = {"student": row.name, "id": row.id, "possible": cells.get("possible", "")}
    taken = {paper.path for other in book.rows for paper in other.papers}  # by the row it copies
    for chapter, path in zip(dict.fromkeys(c.chapter for c in marks), paths, strict=False):
        if path and path not in taken:
            mine = {c: value for c, value in marks.items() if c.chapter == chapter and is_computed}
            points = {column.key: value for column, value in mine.items()}
            row.papers.append(Paper(sender_of(path, row.name), chapter, path, points=points))
            ours |= {column.id: str(value) for column, value in mine.items()}
    status = cells.get("status", "")
    row.by_hand = status not in ("missing", "unreadable")
    if not row.by_hand or (row.papers and status == "graded"):
        ours |= {"status": status, "total": cells.get("computed", "0" * (not row.papers))}
    nothing = [messages(code).get(NOTHING, NOTHING) for code in languages()]
    _take(book, row, cells, Line(ours, nothing))
    return row
