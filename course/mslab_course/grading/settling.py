"""Following a teacher who wrote into the book whose a row's work is, or corrected that."""

import re

from mslab._base.translation import (
    tr_later,
)
from mslab_course.grading.book import Book, Paper, Row
from mslab_course.grading.names import plain, same_id

KEY_AS_ID = re.compile(r"r(\d+)(-[0-9a-f]{6})?")
_TAKEN_OUT = tr_later(
    "You changed the id of the row that held this work, so it needs your decision."
)
_NO_WORK = tr_later(
    "The id that you wrote is another student's. This row had no work to move to them."
)
_NOBODY = tr_later(
    "{owner} names no single student of this book. Write the `key` of their row as the "
    "`id` here, or set the status to graded to keep this row."
)


def follow_the_teacher(book: Book) -> None:
    """Move the work to where they say, and remember that."""
    for row in book.rows:
        row.alerts.pop("owner", None)
    edited = {row: _owners(book, row) for row in book.rows if row.person and row.edits.before}
    idle = [row for row, owners in edited.items() if _correct(book, row, owners)]
    for row in [row for row in book.rows if not row.person]:
        _settle(book, row)
    for row in idle:  # unless two ids were swapped, and it has the other's work by now
        row.alerts |= {} if row.papers else {"owner": _NO_WORK}


def _owners(book: Book, row: Row) -> list[Row]:
    text = row.edits.owner
    key = KEY_AS_ID.fullmatch(text)

    def is_called(other: Row) -> bool:
        name, id = (other.person and other.edits.before) or (other.name, other.id)
        ids = [
            id * bool(row.doubt or other.student_id),
            *(other.person.ids if other.person else ()),
        ]
        is_key = key and int(key[1]) == other.serial
        return is_key or plain(text) == plain(name) or any(i and same_id(text, i) for i in ids)

    found = [r for r in book.rows if text and r is not row and not r.doubt and is_called(r)]
    return [other for other in found if other.serial in row.candidates] or found


def _correct(book: Book, row: Row, owners: list[Row]) -> bool:
    """A student on the roster keeps their row and their id. Returns whether no work could move."""
    edits, (name, id) = row.edits, row.edits.before
    owner, edits.owner, edits.before = edits.owner, "", ()
    settled = [paper for paper in row.papers if set(paper.claims) & set(row.claims)]
    is_undone = settled and row.id != id and row.person and row.person.ids
    if not (owners or is_undone):  # a mended spelling, or a mended id
        row.alerts |= {"owner": _NOBODY.format(owner=owner)} if KEY_AS_ID.fullmatch(owner) else {}
        return False
    row.name, row.id = name, id
    if len(owners) == 1 and (
        row.serial in owners[0].candidates or owners[0].serial in row.candidates
    ):
        earlier, later = sorted([row, owners[0]], key=lambda each: each.serial)
        if earlier in book.rows:  # one student, from two rosters
            later.id = later.student_id or earlier.id
            _move(book, earlier, later)
            later.candidates = []
            later.alerts.pop("twin", None)
        return False
    pieces: dict[str, list[Paper]] = {}
    for paper in settled or row.papers:
        pieces.setdefault(paper.claims[0], []).append(paper)
    for papers in pieces.values():
        new = _taken_out(book, row, papers)
        new.candidates = [each.serial for each in [*owners, row]]
        # Only one earlier decision can be meant for sure. For anything else, ask.
        if settled and len(pieces) == 1 and len(owners) == 1:
            new.edits.owner = f"r{owners[0].serial}"
    return not pieces


def _taken_out(book: Book, row: Row, papers: list[Paper]) -> Row:
    """A row of their own for these papers, with the marks that the teacher gave them."""
    new, edits = book.add(papers[0].sender.name), row.edits
    new.papers, new.doubt, new.claims = papers, _TAKEN_OUT, papers[0].claims[:1]
    row.papers = [paper for paper in row.papers if paper not in papers]
    row.claims = [claim for claim in row.claims if claim not in papers[0].claims]
    gone = new.graded.keys() - row.graded.keys()
    for column in (c for c in book.columns if c.chapter in gone and c.id in edits.marks):
        new.edits.marks[column.id] = edits.marks.pop(column.id)
    if edits.total is not None and set(edits.covers) <= gone:
        new.edits.total, new.edits.covers = edits.total, edits.covers
        edits.total, edits.covers = None, []
    edits.status = ""
    return new


def _settle(book: Book, row: Row) -> None:
    edits, owners = row.edits, _owners(book, row)
    edits.before = ()
    if len(owners) == 1:
        _move(book, row, owners[0])
    elif row.doubt and edits.status == "graded" and not owners:  # a student of their own
        row.doubt, row.candidates, edits.owner = "", [], ""
        row.claims += [claim for paper in row.papers for claim in paper.claims]
    elif edits.owner and (row.doubt or owners or KEY_AS_ID.fullmatch(edits.owner)):
        row.alerts["owner"] = _NOBODY.format(owner=edits.owner)
    else:
        edits.owner = ""


def _move(book: Book, row: Row, owner: Row) -> None:
    for paper in row.papers:
        owner.claims += paper.claims
        owner.file(paper)
    book.absorb(owner, row)
