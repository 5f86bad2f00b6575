"""Writing the grade book as a CSV file, and a record of what each cell held.

Against that record, `edits` tells later what the teacher changed. Each row's `key` names the row
and the record, so both are found again after sorting, and in a copy saved from an earlier day.
"""

import csv
import io
import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, field

from mslab._base.translation import (
    tr,
    tr_later,
)
from mslab_course.grading.book import Book, Row, number
from mslab_course.grading.job import digest
from mslab_course.grading.wording import told

FIRST = ["student", "id", "status", "total", "possible", "computed"]
LAST = ["files", "notes", "key"]
NOTHING = tr_later("Nothing was handed in.")


@dataclass
class Line:
    """A row as it was written."""

    cells: dict[str, str]  # by the column's id: what mslab would write, were it not for edits
    notes: list[str] = field(default_factory=list)  # ours, in the language of that run
    concerns: list[str] = field(default_factory=list)
    total: str = ""  # as shown, with an edit
    covers: list[str] = field(default_factory=list)  # the chapters of that edit
    rest: float = 0  # the points of the other chapters, which were added to it


@dataclass
class Record:
    headings: dict[str, str] = field(default_factory=dict)  # the columns' ids
    lines: dict[str, Line] = field(default_factory=dict)  # by the row's serial

    @property
    def name(self) -> str:
        return digest(json.dumps(asdict(self)).encode())[:6]


def written(book: Book) -> tuple[bytes, Record]:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    headings = _headings(book)
    ids = _arranged(book.layout, list(headings))
    record = Record(
        {heading: id for id, heading in headings.items()},
        {str(row.serial): _line(book, row) for row in book.rows},
    )
    table = [*book.title, [headings.get(id) or id[4:].rpartition(":")[0] for id in ids]]
    name = record.name
    for row in book.rows:
        cells = _shown(book, row, record.lines[str(row.serial)]) | {"key": f"r{row.serial}-{name}"}
        table.append([cells.get(id, "") for id in ids])
    text = io.StringIO()
    csv.writer(text, delimiter=book.separator).writerows(table)
    return text.getvalue().encode("utf-8-sig", errors="replace"), record


def _headings(book: Book) -> dict[str, str]:
    found: dict[str, str] = {}
    for unit in book.units:
        uses = Counter([*FIRST, *LAST, *(column.name for column in unit.columns)])
        prefix = f"{unit.name}/" if len(book.units) > 1 and unit.name else ""
        found |= {
            c.id: _text(prefix + (c.key if uses[c.name] > 1 else c.name)) for c in unit.columns
        }
    return {id: id for id in FIRST} | found | {id: id for id in LAST}


def _arranged(layout: list[str], ours: list[str]) -> list[str]:
    """The teacher's order of columns, with each new one behind the one that it follows in ours."""
    ids = [id for id in dict.fromkeys(layout) if id in ours or id.startswith("own:")]
    for before, id in zip([None, *ours], ours, strict=False):
        if id not in ids:
            ids.insert(ids.index(before) + 1 if before else 0, id)
    return ids


def _line(book: Book, row: Row) -> Line:
    cells = {"student": _text(row.name), "id": _text(row.id)}
    if not row.is_teachers:
        has_marks = bool(row.graded) or row.verdict != "not graded"
        is_known = has_marks and all(paper.points or paper.digest for paper in row.graded.values())
        cells |= {column.id: _number(row.computed(column)) for column in book.columns}
        cells |= {
            "status": row.verdict,
            "total": _number(book.sum(row) if has_marks or row.edits.marks else None),
            "possible": _number(book.possible),
            "computed": _number(book.computed(row) if is_known else None),
            "files": _text(" | ".join(_files(book, row))),
        }
    total, edits = cells.get("total", ""), row.edits
    if edits.total is not None:
        total = edits.total if number(edits.total) is None else _number(book.total(row))
    notes = [] if row.is_teachers else list(map(_text, notes_on(book, row)))
    return Line(cells, notes, row.concerns, total, edits.covers, book.sum(row, edits.covers))


def _files(book: Book, row: Row) -> list[str]:
    papers = {paper.chapter: paper for paper in row.papers if paper.path} | row.graded
    return [papers[unit.name].path for unit in book.units if unit.name in papers]


def notes_on(book: Book, row: Row) -> list[str]:
    """All that the teacher should know of a row."""
    notes = list(map(told, row.concerns)) + [tr(NOTHING)] * (not row.papers)
    if row.doubt:
        notes.insert(1, tr("To credit it, write the student's id into this row and grade again."))
    if candidates := [each for n in row.candidates[:10] for each in book.rows if each.serial == n]:
        notes.insert(1, tr("Candidates: {names}.", names="; ".join(map(str, candidates))))
    doubtful = [each.name for each in book.rows if each.doubt and row.serial in each.candidates]
    notes += [
        tr("The row of {name} may be this student's work.", name=name) for name in doubtful[:3]
    ]
    editions = {unit.name: unit.edition for unit in book.units}
    for name, paper in row.graded.items():
        if paper.edition not in ("", editions[name]):
            notes.append(
                tr("{name} was marked before its master changed. Grade that file again.", name=name)
            )
    for column in book.columns:
        typed, computed = row.edits.marks.get(column.id), row.computed(column)
        if typed is not None and computed is not None:
            notes.append(
                tr(
                    "{name}: your mark counts, and {computed:g} was computed.",
                    name=column.name,
                    computed=computed,
                )
            )
    if row.edits.total is not None and row.graded:
        notes.append(tr("Your total counts, and the marks add up to {sum:g}.", sum=book.sum(row)))
    return list(dict.fromkeys(notes))


def _shown(book: Book, row: Row, line: Line) -> dict[str, str]:
    edits = row.edits
    cells = line.cells | edits.marks | {"total": line.total}
    for id in [*(column.id for column in book.columns), "total", "possible", "computed"]:
        if (value := number(cells.get(id, ""))) is not None:
            # Where Excel's separator is `;`, its decimal mark is `,`.
            cells[id] = _number(value).replace(".", "," if book.separator == ";" else ".")
    cells["status"] = edits.status or cells.get("status", "")
    cells["notes"] = " ".join(filter(None, [edits.note, *line.notes]))
    return cells | edits.cells


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.10g}"


def _text(text: str) -> str:
    """No formula may begin, not even after a separator that another locale would cut at."""
    return re.sub(r"""(^|[,;])(?=[\s"]*[=+\-@])""", r"\1'", " ".join(text.split()))[:1500]
