"""The grade book: who handed in what, its marks, and what the teacher changed."""

import math
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

from mslab._base.translation import (
    ENGLISH,
    language,
    tr,
    tr_later,
)
from mslab_course.grading.job import Mark, Outcome
from mslab_course.grading.roster import PARTICIPANT, Person
from mslab_course.grading.students import Sender

EDITED_EARLIER = tr_later(
    "The work or its computed marks changed after your edit, which still counts."
)
_SAME_TIME = 60  # seconds. Between files that were unpacked together, the later run decides.


def number(text: str) -> float | None:
    """A cell's value, with either decimal mark, or as a Chinese keyboard types it."""
    try:
        value = float(unicodedata.normalize("NFKC", text).replace(",", ".").replace("。", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class Column:
    """A question or an exercise."""

    chapter: str
    kind: str
    name: str
    points: float
    text: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def id(self) -> str:
        return f"{self.chapter}/{self.key}"


@dataclass
class Unit:
    """What the book keeps of a chapter, so that it needs no master to show earlier marks."""

    name: str
    title: str
    columns: list[Column]
    edition: str = ""  # a digest of its checks; empty if only an earlier book tells of it
    # By language, its title and its questions.
    translations: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass
class Paper:
    """One sender's latest notebook of one chapter or, with no `path`, the lack of one."""

    sender: Sender
    chapter: str
    path: str = ""
    digest: str = ""  # of the file
    order: int = 0  # the platform's, among the sender's attempts
    changed: float = 0
    edition: str = ""  # of the checks that marked it
    remarks: list[str] = field(default_factory=list)  # on the files, for the student too
    outcome: Outcome = field(default_factory=Outcome)
    run: str = ""  # the name under which the outcome is kept
    points: dict[str, float] = field(default_factory=dict)  # by key; none where a check failed
    work: dict[str, str] = field(default_factory=dict)
    failure: str = ""  # why it could not be graded, through no known fault of the student's
    language: str = ENGLISH  # of the notebook, and so of the marks' messages

    @property
    def claims(self) -> list[str]:
        """A decision holds for this account or this very file, and for a platform's name."""
        name, platform, account, group = self.sender.identity
        if platform:
            return [f"{platform}/{name}/{account}", f"{platform}/{name}"]
        return [f"{group}/{name}/{self.digest}"]

    def mark(self, column: Column) -> Mark:
        return self.outcome.marks.get(column.key, Mark("unattempted"))

    def is_same_file(self, new: "Paper") -> bool:
        """Even if the folder or zip file around it has another name."""
        if not (self.path and new.path) or self.digest not in ("", new.digest):
            return False
        below = [paper.path.partition("/")[2] for paper in (self, new)]
        return self.path == new.path or (below[0] == below[1] and self.sender == new.sender)


@dataclass
class Edits:
    """What the teacher wrote into a row."""

    marks: dict[str, str] = field(default_factory=dict)  # by the column's id
    cells: dict[str, str] = field(default_factory=dict)  # in columns of their own
    total: str | None = None
    covers: list[str] = field(default_factory=list)  # the chapters that this total is for
    status: str = ""
    seen: list[str] = field(default_factory=list)  # the concerns when they set that status
    note: str = ""
    owner: str = ""  # the id, name or key of the student whose work this row holds
    before: tuple[str, ...] = ()  # the name and id that they have just written over


@dataclass(eq=False)
class Row:
    serial: int
    name: str
    id: str = ""
    person: Person | None = None  # on the roster
    papers: list[Paper] = field(default_factory=list)  # the one that counts is its chapter's last
    doubt: str = ""  # why the work is credited to no student
    candidates: list[int] = field(default_factory=list)  # the serials of those it may belong to
    claims: list[str] = field(default_factory=list)  # work that the teacher said is this student's
    alerts: dict[str, str] = field(default_factory=dict)  # for the teacher, by what they are about
    edits: Edits = field(default_factory=Edits)
    by_hand: bool = False  # the teacher added the row
    page: str = ""  # the feedback file, below the report's folder

    def __str__(self) -> str:
        return str(Person(self.name, self.id))

    @property
    def student_id(self) -> str:
        """Its id, unless that is only a platform's number."""
        accounts = [paper.sender.account for paper in self.papers]
        return "" if self.id in accounts or PARTICIPANT.fullmatch(self.id) else self.id

    @property
    def graded(self) -> dict[str, Paper]:
        return {paper.chapter: paper for paper in self.papers if paper.path and not paper.failure}

    @property
    def language(self) -> str:
        """That of the latest graded notebook. Without one, the teacher's."""
        graded = [paper.language for paper in self.papers if paper in self.graded.values()]
        return graded[-1] if graded else language()

    @property
    def remarks(self) -> list[str]:
        """Without those on attempts that were replaced, or on files that were graded since."""
        counted = self.graded
        last = {paper.chapter: paper for paper in self.papers}
        found = [r for paper in [*counted.values(), *last.values()] for r in paper.remarks]
        settled = tuple(f"{p.path}: " for p in counted.values())  # a remark follows its path
        return [remark for remark in dict.fromkeys(found) if not remark.startswith(settled)]

    @property
    def concerns(self) -> list[str]:
        found = [self.doubt, *self.alerts.values(), *self.remarks]
        found += [paper.failure for paper in self.papers]
        found += [each for paper in self.graded.values() for each in paper.outcome.concerns]
        typed = [text for text in self.edits.marks.values() if text and number(text) is None]
        found += [
            tr_later("The mark {text} is no number, so it counts as 0.").format(text=text)
            for text in typed
        ]
        return list(filter(None, dict.fromkeys(found)))

    @property
    def verdict(self) -> str:
        """The status, unless the teacher gave another."""
        if any(paper.failure for paper in self.papers):
            return "not graded"
        if self.doubt or (self.graded and self.concerns):
            return "check"
        return "graded" if self.graded else "unreadable" if self.papers else "missing"

    @property
    def status(self) -> str:
        return self.edits.status or self.verdict

    @property
    def needs_a_look(self) -> bool:
        return bool(self.concerns) and not self.edits.status

    @property
    def is_teachers(self) -> bool:
        """A row that they added, for someone who is not on the roster or for a mean."""
        return self.by_hand and not (self.person or self.papers)

    def computed(self, column: Column) -> float | None:
        paper = self.graded.get(column.chapter)
        return paper.points.get(column.key) if paper else None

    def points(self, column: Column) -> float:
        typed = self.edits.marks.get(column.id)
        return (self.computed(column) if typed is None else number(typed)) or 0

    def file(self, new: Paper) -> None:
        """Put a paper among the row's attempts. Grading an earlier one again leaves it earlier."""

        def gives_way(old: Paper) -> bool:
            is_theirs = old.sender.identity == new.sender.identity
            is_void = bool(old.failure) or not old.path
            return old.chapter == new.chapter and is_void and (is_theirs or bool(new.path))

        self.papers = [old for old in self.papers if not gives_way(old)]
        counted = self.graded.get(new.chapter)
        if not counted or not new.path or new.failure:
            self.papers.append(new)
        elif counted.path == new.path:
            # A file that was written over with worse work is worth a look.
            is_worse = sum(new.points.values()) < sum(counted.points.values())
            if counted.digest in ("", new.digest) or not is_worse:
                self.papers.remove(counted)
            self.papers.append(new)
        elif same := [p for p in self.papers if p.chapter == new.chapter and p.is_same_file(new)]:
            self.papers[self.papers.index(same[-1])] = new
        else:
            orders, age = (new.order, counted.order), counted.changed - new.changed
            is_older = orders[0] < orders[1] if all(orders) else age > _SAME_TIME
            self.papers.insert(self.papers.index(counted) if is_older else len(self.papers), new)


@dataclass
class Misconception:
    text: str
    column: Column
    holders: list[Row] = field(default_factory=list)  # all who showed it at some time
    still: int = 0  # how many of them showed it in their final answer


@dataclass
class Book:
    units: list[Unit] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    serial: int = 0  # of the latest row. None is given twice.
    layout: list[str] = field(default_factory=list)  # the ids of the columns, in the file's order
    title: list[list[str]] = field(default_factory=list)  # lines that stand above the headings
    separator: str = ""
    pages: dict[str, str] = field(default_factory=dict)  # those that we wrote, with their digests
    remarks: list[str] = field(default_factory=list)  # on the latest run

    def add(self, name: str, id: str = "", person: Person | None = None) -> Row:
        self.serial += 1
        self.rows.append(Row(self.serial, name, id, person))
        return self.rows[-1]

    def absorb(self, row: Row, gone: Row) -> None:
        """Delete a row whose work has moved. What the teacher wrote there moves with it."""
        ours, theirs = row.edits, gone.edits
        clashes = []
        for kept, moved in [(ours.marks, theirs.marks), (ours.cells, theirs.cells)]:
            clashes += [text for id, text in moved.items() if kept.setdefault(id, text) != text]
        if ours.total is None:
            ours.total, ours.covers = theirs.total, theirs.covers
        elif theirs.total not in (None, ours.total):
            clashes.append(str(theirs.total))
        notes = [ours.note, theirs.note]
        if clashes:
            notes.append(
                tr(
                    "In the row of {name}, you had written: {names}.",
                    name=gone.name,
                    names="; ".join(clashes),
                )
            )
        ours.note = " ".join(filter(None, notes))
        row.claims += gone.claims
        self.rows.remove(gone)

    @property
    def columns(self) -> list[Column]:
        return [column for unit in self.units for column in unit.columns]

    @property
    def students(self) -> list[Row]:
        return [row for row in self.rows if not row.is_teachers]

    @property
    def possible(self) -> float:
        return sum(column.points for column in self.columns)

    def worded(self, text: str, code: str = "") -> str:
        """A title or a question in the language `code`, or else in the user's."""
        known = (unit.translations.get(code or language(), {}) for unit in self.units)
        return next((each[text] for each in known if text in each), text)

    def is_waiting(self, row: Row) -> bool:
        """Whether work that this student lacks may lie in a row that is credited to nobody."""
        return not row.doubt and any(
            other.doubt
            and (row.serial in other.candidates or not other.candidates)
            and any(paper.chapter not in row.graded for paper in other.papers)
            for other in self.rows
        )

    def computed(self, row: Row) -> float:
        return sum(row.computed(column) or 0 for column in self.columns)

    def sum(self, row: Row, without: list[str] | None = None) -> float:
        return sum(row.points(c) for c in self.columns if c.chapter not in (without or []))

    def total(self, row: Row) -> float:
        """A total that the teacher gave stands for the chapters of that time. Later ones add."""
        if row.edits.total is None:
            return self.sum(row)
        return (number(row.edits.total) or 0) + self.sum(row, without=row.edits.covers)

    def tally(self, column: Column) -> Counter[str]:
        marked = [row for row in self.rows if row.computed(column) is not None]
        return Counter(row.graded[column.chapter].mark(column).status for row in marked)

    def misconceptions(self) -> list[Misconception]:
        """The most widely held first."""
        found: dict[tuple[Column, str], Misconception] = {}
        for row in self.rows:
            graded = row.graded
            for column in (each for each in self.columns if each.chapter in graded):
                mark = graded[column.chapter].mark(column)
                for text in dict.fromkeys(mark.misconceptions + mark.outgrown):
                    each = found.setdefault((column, text), Misconception(text, column))
                    each.holders.append(row)
                    each.still += text in mark.misconceptions
        return sorted(found.values(), key=lambda each: (-len(each.holders), -each.still, each.text))
