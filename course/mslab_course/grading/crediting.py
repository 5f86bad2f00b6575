"""Merging a run's papers into the grade book: which row gets each, and which attempt counts."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from mslab_course.grading.book import EDITED_EARLIER, Book, Paper, Row
from mslab_course.grading.gather import Handin
from mslab_course.grading.matching import Match, Matcher
from mslab_course.grading.names import ROUNDED, is_date, key, personal, plain, same_id, words
from mslab_course.grading.roster import Person
from mslab_course.grading.students import Sender

_SAME_TIME = 60  # seconds. Between files that were unpacked together, the later run decides.
_DOUBTS = {
    "unknown": "This name is not on the roster, or only in part.",
    "namesakes": "This name fits several students.",
    "conflict": "The names and ids in this file's path speak of different students.",
    "rivals": "Another sender has the same name.",
}


@dataclass
class _Credit:
    handin: Handin
    row: Row | None = None
    sure: bool = False  # an id, an account or the teacher says so
    doubt: str = ""
    candidates: tuple[Row, ...] = ()


def merge(book: Book, handins: list[Handin], people: tuple[Person, ...]) -> None:
    """`people` are this run's roster. Without one, the book's own serves, if it has one."""
    before = {row: _standing(row) for row in book.rows}
    is_sorted = book.rows == sorted(book.rows, key=_place)
    _enrol(book, people)
    _follow_the_teacher(book)
    listed = {r.person: r for r in book.rows if r.person and (r.person in people or not people)}
    labels = [handin.sender.name for handin in handins]
    matcher = Matcher(listed or _with_ids(book), labels)
    credits = [_credit(book, handin, matcher, listed) for handin in handins]
    _part_rivals(credits, bool(listed))
    present = {paper.path for handin in handins for paper in handin.papers if paper.path}
    for credit in credits:
        row = credit.row or _own_row(book, credit)
        for paper in credit.handin.papers:
            _take_from_others(book, row, paper, present, listed)
            _file(row, paper)
    earlier = [each for standing in before.values() for each in standing.items()]
    for row in book.rows:
        moved = {name: now for name, now in _standing(row).items() if (name, now) in earlier}
        _review(row, moved | before.get(row, {}))
    if is_sorted:  # or else the teacher's order stays, and new rows come last
        book.rows.sort(key=_place)


def knower(book: Book, people: tuple[Person, ...]) -> Callable[[str], bool]:
    """A test of whether a folder's name is a student's."""
    known = [row.person or Person(row.name) for row in book.students if not row.doubt]
    return Matcher(people or [each for each in known if personal(each.name)]).knows


def _place(row: Row) -> tuple:
    return row.is_teachers, plain(row.name), row.name, row.id


def _enrol(book: Book, people: tuple[Person, ...]) -> None:
    """Give everyone on the roster a row: the one that they have, even if the roster was mended."""
    rows = {row.person: row for row in book.rows if row.person}
    new = [person for person in people if person not in rows]
    free = [row for row in book.rows if row.person not in people and not row.doubt]
    matcher = Matcher(people)
    found = [(_enrolled_as(row, new, matcher), row) for row in free] if new else []
    for person in new:
        mine = [row for each, row in found if each == person]
        mine = [row for row in mine if same_id(row.id, person.id)] or mine
        row = mine[0] if len(mine) == 1 else book.add(person.name)
        row.name, row.id, row.person = person.name, person.id or row.id, person


def _enrolled_as(row: Row, new: list[Person], matcher: Matcher) -> Person | None:
    name, id = (row.person.name, row.person.id) if row.person else (row.name, row.id)
    by_id = [person for person in new if id and same_id(id, person.id)]
    if same := [person for person in by_id if plain(person.name) == plain(name)]:
        return same[0] if len(same) == 1 else None
    if id and not _has_accounts_id(row):  # another class may use the same short ids
        is_telling = len(id) > 4 and not ROUNDED.fullmatch(id)
        return by_id[0] if len(by_id) == 1 and is_telling else None
    sender = row.papers[-1].sender if row.papers and not row.person else Sender(name)
    return matcher.match(sender).person


def _has_accounts_id(row: Row) -> bool:
    return any(row.id and paper.sender.account == row.id for paper in row.papers)


def _with_ids(book: Book) -> dict[Person, Row]:
    """With no roster, those to whom the teacher or an earlier roster gave an id."""
    rows = [row for row in book.rows if row.id and not row.doubt and not _has_accounts_id(row)]
    return {Person(row.name, row.id, (row.id,)): row for row in rows}


def _follow_the_teacher(book: Book) -> None:
    """Where they wrote whose a row's work is, move it there, and remember that."""
    for row in [row for row in book.rows if not row.person]:
        owner, is_kept = row.edits.owner, row.doubt and row.edits.status == "graded"
        if not (owner or is_kept):
            continue
        others = [other for other in book.rows if other is not row and not other.doubt]
        owners = [other for other in others if owner and _is_called(other, owner)]
        owners = [other for other in owners if other.serial in row.candidates] or owners
        row.alerts.pop("owner", None)
        if is_kept and not owners:  # a student of their own
            row.doubt, row.candidates, row.edits.owner = "", [], ""
            row.claims += [claim for paper in row.papers for claim in _claims(paper)]
            continue
        if len(owners) != 1:
            row.alerts["owner"] = (
                f"{owner} names no single student of this book. Write the `key` of their "
                "row as the `id` here, or set the status to graded to keep this row."
            )
            continue
        for paper in row.papers:
            owners[0].claims += _claims(paper)
            _file(owners[0], paper)
        _absorb(book, owners[0], row)


def _is_called(row: Row, text: str) -> bool:
    ids = [row.id, *(row.person.ids if row.person else ())]
    is_key = text.partition("-")[0] == f"r{row.serial}"
    return is_key or plain(text) == plain(row.name) or any(id and same_id(text, id) for id in ids)


def _claims(paper: Paper) -> list[str]:
    """A decision holds for this account or this very file, and for a platform's name."""
    name, platform, account, group = paper.sender.identity
    if platform:
        return [f"{platform}/{name}/{account}", f"{platform}/{name}"]
    return [f"{group}/{name}/{paper.digest}"]


def _credit(book: Book, handin: Handin, matcher: Matcher, listed: dict[Person, Row]) -> _Credit:
    exact, *general = _claims(handin.papers[0])
    if claimed := [row for row in book.rows if exact in row.claims]:
        return _Credit(handin, claimed[0], sure=True)
    match = matcher.match(handin.sender, handin.inside)
    if not listed:
        return _without_roster(book, handin, match)
    if match.person:
        return _Credit(handin, listed[match.person], sure=match.by_id)
    claimed = [row for row in book.rows if set(general) & set(row.claims)]
    if match.doubt == "unknown":  # perhaps someone whom the teacher has taken into the book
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
            others = [
                each for each in rivals if each is not credit and (has_roster or not each.sure)
            ]
            papers = [paper for each in others for paper in each.handin.papers]
            if _has_rival(replace(row, papers=row.papers + papers), credit.handin):
                credit.row, credit.doubt, credit.candidates = None, "rivals", (row,)


def _own_row(book: Book, credit: _Credit) -> Row:
    sender, first = credit.handin.sender, credit.handin.papers[0]
    if not credit.doubt:  # a newcomer, who may have come in another PATH too
        named = [row for row in _named(book, sender) if not _has_rival(row, credit.handin)]
        return named[0] if len(named) == 1 else book.add(sender.name, sender.account)

    def is_theirs(paper: Paper) -> bool:  # one label may be two namesakes' in two folders
        is_one = sender.account or credit.doubt == "unknown" or _is_same_file(paper, first)
        is_one = is_one or paper.path == first.path
        return paper.sender.identity == sender.identity and bool(is_one)

    rows = [row for row in book.rows if row.doubt and any(map(is_theirs, row.papers))]
    row = rows[0] if rows else book.add(sender.name)
    row.candidates = [each.serial for each in credit.candidates]
    row.doubt = _DOUBTS[credit.doubt]
    return row


def _is_same_file(old: Paper, new: Paper) -> bool:
    """Even if the folder or zip file around it has another name."""
    if not (old.path and new.path) or old.digest not in ("", new.digest):
        return False
    below = [paper.path.partition("/")[2] for paper in (old, new)]
    return old.path == new.path or (below[0] == below[1] and old.sender == new.sender)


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
        return _is_same_file(old, new) or bool(is_renamed and old.digest == new.digest != "")

    for other in [each for each in book.rows if each is not row]:
        if moved := [old for old in other.papers if is_moved(other, old)]:
            has_id = other.id and not _has_accounts_id(other)
            other.papers = [old for old in other.papers if old not in moved]
            is_student = other.person in listed if other.person else has_id and not other.doubt
            if not other.papers and not is_student:
                _absorb(book, row, other)


def _file(row: Row, new: Paper) -> None:
    """Put a paper among the row's attempts. Grading an earlier one again leaves it earlier."""

    def gives_way(old: Paper) -> bool:
        is_theirs = old.sender.identity == new.sender.identity
        is_void = bool(old.failure) or not old.path
        return old.chapter == new.chapter and is_void and (is_theirs or bool(new.path))

    row.papers = [old for old in row.papers if not gives_way(old)]
    counted = row.graded.get(new.chapter)
    if not counted or not new.path or new.failure:
        row.papers.append(new)
    elif counted.path == new.path:
        # A file that was written over with worse work is worth a look.
        is_worse = sum(new.points.values()) < sum(counted.points.values())
        if counted.digest in ("", new.digest) or not is_worse:
            row.papers.remove(counted)
        row.papers.append(new)
    elif same := [
        old for old in row.papers if old.chapter == new.chapter and _is_same_file(old, new)
    ]:
        row.papers[row.papers.index(same[-1])] = new
    else:
        orders, age = (new.order, counted.order), counted.changed - new.changed
        is_older = orders[0] < orders[1] if all(orders) else age > _SAME_TIME
        row.papers.insert(row.papers.index(counted) if is_older else len(row.papers), new)


def _absorb(book: Book, row: Row, gone: Row) -> None:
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
        notes.append(f"In the row of {gone.name}, you had written: {'; '.join(clashes)}.")
    ours.note = " ".join(filter(None, notes))
    row.claims += gone.claims
    book.rows.remove(gone)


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
    row.alerts = {about: text for about, text in row.alerts.items() if about in ("edit", "owner")}
    for name, paper in row.graded.items():
        earlier = [p for p in row.papers if p.chapter == name and p.path and not p.failure][:-1]
        if passed := [p for p in earlier if not p.digest or p.digest != paper.digest]:
            row.alerts[f"attempt/{name}"] = (
                f"An earlier attempt, {passed[-1].path}, had a total of "
                f"{sum(passed[-1].points.values()):g}. The later {paper.path} counts."
            )
    edited = {*map(_chapter_of, edits.marks), *(edits.covers if edits.total is not None else ())}
    if not edited:
        row.alerts.pop("edit", None)
    elif edited & changed:
        row.alerts["edit"] = EDITED_EARLIER
        edits.seen = [each for each in edits.seen if each != EDITED_EARLIER]
    if edits.status and not set(row.concerns) <= set(edits.seen):
        if edits.status != "graded":
            edits.note = f"{edits.note} You had set the status to {edits.status}.".strip()
        edits.status = ""
