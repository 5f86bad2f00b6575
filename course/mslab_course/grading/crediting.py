"""Merging a run's papers into the grade book: which row gets each, and which attempt counts."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from mslab._base.translation import (
    languages,
    tr,
    tr_later,
)
from mslab_course.grading.book import EDITED_EARLIER, Book, Paper, Row
from mslab_course.grading.enrolment import enrol
from mslab_course.grading.gather import Handin
from mslab_course.grading.matching import DOUBTS, Doubt, Match, Matcher
from mslab_course.grading.names import is_date, key, personal, plain, words
from mslab_course.grading.roster import Person
from mslab_course.grading.settling import follow_the_teacher
from mslab_course.grading.students import Sender

_UNLISTED = ("unknown", "id")  # the doubts about a sender who may be missing from the roster


@dataclass
class _Credit:
    handin: Handin
    row: Row | None = None
    sure: bool = False  # an id, an account or the teacher says so
    doubt: Doubt = ""
    candidates: tuple[Row, ...] = ()


def merge(book: Book, handins: list[Handin], people: tuple[Person, ...]) -> None:
    """`people` are this run's roster. Without one, the book's own serves, if it has one."""
    before = {row: _standing(row) for row in book.rows}
    is_sorted = book.rows == sorted(book.rows, key=_place)
    enrol(book, people)
    follow_the_teacher(book)
    listed = {r.person: r for r in book.rows if r.person and (r.person in people or not people)}
    labels = [handin.sender.name for handin in handins]
    matcher = Matcher(listed or _with_ids(book), labels, _titles(book, handins))
    credits = [_credit(book, handin, matcher, listed) for handin in handins]
    _part_rivals(credits, bool(listed))
    present = {paper.path for handin in handins for paper in handin.papers if paper.path}
    for credit in credits:
        row = credit.row or _own_row(book, credit)
        for paper in credit.handin.papers:
            _take_from_others(book, row, paper, present, listed)
            row.file(paper)
    after = {row: _standing(row).items() for row in book.rows}
    given_up = [x for row in before for x in before[row].items() if x not in after.get(row, ())]
    for row in book.rows:
        moved = {name: now for name, now in after[row] if (name, now) in given_up}
        _review(row, moved | before.get(row, {}))
        _review_status(row, has_arrived=bool(after[row]) and not before.get(row))
    if is_sorted:  # or else the teacher's order stays, and new rows come last
        book.rows.sort(key=_place)


def knower(book: Book, people: tuple[Person, ...]) -> Callable[[str], bool]:
    """A test of whether a folder's name is a student's."""
    known = [row.person or Person(row.name) for row in book.students if not row.doubt]
    return Matcher(people or [each for each in known if personal(each.name)]).knows


def _place(row: Row) -> tuple:
    return row.is_teachers, plain(row.name), row.name, row.id


def _titles(book: Book, handins: list[Handin]) -> list[str]:
    """The words of the chapters' and tasks' names, and those in many senders' file names."""
    uses = Counter(word for each in handins for word in set(words(" ".join(each.inside))))
    names = [book.worded(unit.title, code) for unit in book.units for code in languages()]
    names += [column.id for column in book.columns]
    return [*words(" ".join(names)), *(word for word, times in uses.items() if times > 2)]


def _with_ids(book: Book) -> dict[Person, Row]:
    """With no roster, those to whom the teacher or an earlier roster gave an id."""
    rows = [row for row in book.rows if row.student_id and not row.doubt]
    return {Person(row.name, row.id, (row.id,)): row for row in rows}


def _credit(book: Book, handin: Handin, matcher: Matcher, listed: dict[Person, Row]) -> _Credit:
    exact, *general = handin.papers[0].claims
    if claimed := [row for row in book.rows if exact in row.claims]:
        return _Credit(handin, claimed[0], sure=True)
    match = matcher.match(handin.sender, handin.inside)
    if not listed:
        return _without_roster(book, handin, match)
    if match.person:
        return _Credit(handin, listed[match.person], sure=match.by_id)
    claimed = [row for row in book.rows if set(general) & set(row.claims)]
    if match.doubt in _UNLISTED:  # perhaps someone whom the teacher has taken into the book
        added = [r for r in _named(book, handin.sender) if r.by_hand and not r.person]
        if len(found := claimed or added) == 1:
            return _Credit(handin, found[0])
    candidates = tuple(listed[person] for person in match.candidates)
    return _Credit(handin, doubt=match.doubt, candidates=candidates)


def _without_roster(book: Book, handin: Handin, match: Match) -> _Credit:
    """Nothing says who is in the class, so only the very same name is the same student."""
    sender, named = handin.sender, _named(book, handin.sender)
    same = [r for r in named if any(p.sender.identity == sender.identity for p in r.papers)]
    if len(same) == 1:
        return _Credit(handin, same[0], sure=bool(sender.account or sender.group))
    named = [row for row in named if not _has_rival(row, handin)]
    if match.person and (match.by_id or not named):
        return _Credit(handin, _with_ids(book)[match.person], sure=match.by_id)
    if len(named) > 1:
        return _Credit(handin, doubt="namesakes", candidates=tuple(named))
    return _Credit(handin, next(iter(named), None))


def _named(book: Book, sender: Sender) -> list[Row]:
    name = key(sender.name)
    return [
        row
        for row in book.rows
        if not row.doubt
        and (key(row.name) == name or any(key(paper.sender.name) == name for paper in row.papers))
    ]


def _are_rivals(one: Paper, other: Paper) -> bool:
    """Two accounts, two classes or two ids are two students, even if they have one name."""
    a, b = one.sender, other.sender
    if a.platform and a.platform == b.platform:  # Moodle numbers them anew for each assignment
        return a.account != b.account and (a.platform != "moodle" or one.chapter == other.chapter)
    ids = [
        {w for w in words(s.name) if w.isdigit() and len(w) > 4 and not is_date(w)} for s in (a, b)
    ]
    is_apart = all(ids) and not ids[0] & ids[1]
    return is_apart or bool(
        a.group and b.group and a.group != b.group and one.chapter == other.chapter
    )


def _has_rival(row: Row, handin: Handin) -> bool:
    return any(_are_rivals(theirs, ours) for theirs in row.papers for ours in handin.papers)


def _part_rivals(credits: list[_Credit], has_roster: bool) -> None:
    """A name alone credits neither of two senders who both have it."""
    wanted: dict[Row, list[_Credit]] = defaultdict(list)
    for credit in credits:
        if credit.row:
            wanted[credit.row].append(credit)
    for row, rivals in wanted.items():
        for credit in (each for each in rivals if not each.sure):
            others = [c for c in rivals if c is not credit and (has_roster or not c.sure)]
            papers = [paper for each in others for paper in each.handin.papers]
            if _has_rival(replace(row, papers=row.papers + papers), credit.handin):
                credit.row, credit.doubt, credit.candidates = None, "rivals", (row,)


def _own_row(book: Book, credit: _Credit) -> Row:
    sender, first = credit.handin.sender, credit.handin.papers[0]
    if not credit.doubt:  # a newcomer, who may have come in another PATH too
        named = [row for row in _named(book, sender) if not _has_rival(row, credit.handin)]
        return named[0] if len(named) == 1 else book.add(sender.name, sender.account)

    def is_theirs(paper: Paper) -> bool:  # one label may be two namesakes' in two folders
        is_one = sender.account or credit.doubt in _UNLISTED or paper.is_same_file(first)
        is_one = is_one or paper.path == first.path
        return paper.sender.identity == sender.identity and bool(is_one)

    rows = [row for row in book.rows if row.doubt and any(map(is_theirs, row.papers))]
    row = rows[0] if rows else book.add(sender.name)
    row.candidates = [each.serial for each in credit.candidates]
    row.doubt = DOUBTS[credit.doubt]
    return row


def _take_from_others(
    book: Book, row: Row, new: Paper, present: set[str], listed: dict[Person, Row]
) -> None:
    """What is credited anew leaves the row that had it."""

    def is_moved(other: Row, old: Paper) -> bool:
        if old.chapter != new.chapter or (old.path in present and old.path != new.path):
            return False
        if old.sender.identity == new.sender.identity and (new.sender.account or not old.path):
            return True
        # Renaming a file is one way to say whose it is.
        beside = old.path.partition("/")[0] == new.path.partition("/")[0]
        if other.doubt:
            is_renamed = row.serial in other.candidates or (beside and old.changed == new.changed)
        else:
            is_renamed = beside and old.changed == new.changed and old.changed % 1 > 0
        return old.is_same_file(new) or bool(is_renamed and old.digest == new.digest != "")

    for other in [each for each in book.rows if each is not row]:
        if moved := [old for old in other.papers if is_moved(other, old)]:
            has_id = other.student_id and not other.doubt
            other.papers = [old for old in other.papers if old not in moved]
            is_student = other.person in listed if other.person else has_id
            if not other.papers and not is_student:
                book.absorb(row, other)


def _standing(row: Row) -> dict[str, tuple]:
    return {name: (paper.digest, paper.points) for name, paper in row.graded.items()}


def _differ(before: tuple | None, now: tuple | None) -> bool:
    """A book of the first release has no digests."""
    return not (before and now and before[0] in ("", now[0]) and before[1] == now[1])


def _chapter_of(column: str) -> str:
    return column.partition("/")[0]


def _review(row: Row, before: dict[str, tuple]) -> None:
    """Ask for a look where an attempt was passed over, or an edit no longer fits the work."""
    edits, now = row.edits, _standing(row)
    changed = {name for name in {*before, *now} if _differ(before.get(name), now.get(name))}
    # A cell that was only emptied gives way to new marks.
    edits.marks = {id: t for id, t in edits.marks.items() if t or _chapter_of(id) not in changed}
    edits.total = None if changed and not edits.total else edits.total
    row.alerts = {about: text for about, text in row.alerts.items() if "/" not in about}
    for name, paper in row.graded.items():
        earlier = [p for p in row.papers if p.chapter == name and p.path and not p.failure][:-1]
        if passed := [p for p in earlier if not p.digest or p.digest != paper.digest]:
            row.alerts[f"attempt/{name}"] = tr_later(
                "An earlier attempt, {path}, had a total of {total:g}. The later {later} counts."
            ).format(path=passed[-1].path, total=sum(passed[-1].points.values()), later=paper.path)
    edited = {*map(_chapter_of, edits.marks), *(edits.covers if edits.total is not None else ())}
    if not edited:
        row.alerts.pop("edit", None)
    elif edited & changed:
        row.alerts["edit"] = EDITED_EARLIER
        edits.seen = [each for each in edits.seen if each != EDITED_EARLIER]


def _review_status(row: Row, has_arrived: bool) -> None:
    """The teacher's status ends with a new concern, and "absent" with the student's first work."""
    edits = row.edits
    if edits.status and (has_arrived or not set(row.concerns) <= set(edits.seen)):
        if edits.status != "graded":
            said = tr("You had set the status to {status}.", status=edits.status)
            edits.note = f"{edits.note} {said}".strip()
        edits.status = ""
