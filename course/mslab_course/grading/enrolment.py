"""Joining a roster to the book's rows. Nobody gets a second row without a flag."""

from collections import Counter

from mslab._base.translation import tr_later
from mslab_course.grading.book import Book, Row
from mslab_course.grading.matching import DOUBTS, Matcher
from mslab_course.grading.names import ROUNDED, id_key, is_han, plain
from mslab_course.grading.roster import PARTICIPANT, Person
from mslab_course.grading.students import Sender

# What a row and a person must share to be one student, the surest first. Another class may use the
# same short ids, and the last three count only where the two have no different ids.
_PROOFS = [{"id", "letters"}, {"long id"}, {"login", "letters"}, {"account"}, {"login"}, {"name"}]
Pairs = dict[tuple[Row, Person], set[str]]


def enrol(book: Book, people: tuple[Person, ...]) -> None:
    """Give everyone on the roster a row: the one that they have, whichever list it came from."""
    enrolled, listed = {row.person for row in book.rows}, set(people)
    if not (new := [person for person in people if person not in enrolled]):
        return
    free = [row for row in book.rows if row.person not in listed and not row.doubt]
    matcher, platform = Matcher(people), "".join(people[0].account[:1])
    matches = {row: matcher.match(_sender(row, platform)) for row in free}
    pairs = _shared(free, new)
    for row, match in matches.items():
        if match.person and match.person not in enrolled:
            pairs.setdefault((row, match.person), set()).add("name")
    for rank, proof in enumerate(_PROOFS):
        fits = [
            (row, person)
            for (row, person), shared in pairs.items()
            if proof <= shared and row in free and person in new
            if rank < 3 or not (person.ids and _known(row).ids) or "id" in shared
        ]
        times = Counter(each for pair in fits for each in pair)
        for row, person in (pair for pair in fits if times[pair[0]] == times[pair[1]] == 1):
            free.remove(row)
            new.remove(person)
            _join(row, person)
    # Work that was credited with no roster to ask is in doubt, unless the teacher has vouched.
    unlisted = [r for r in free if r.papers and not (r.person or r.claims or r.by_hand)]
    for person in new:
        others = [row for row in free if row not in unlisted and not row.is_teachers]
        twins = [row for row in others if (row, person) in pairs or _cannot_tell(row, person)]
        _flag(book.add(person.name, person.id, person), twins)
    for row in unlisted:
        match = matches[row]
        row.doubt = DOUBTS[match.doubt or "rivals"]
        candidates = [*match.candidates, match.person]
        row.candidates = [r.serial for r in book.rows if r.person and r.person in candidates]


def _sender(row: Row, platform: str) -> Sender:
    if row.papers and not row.person:
        return row.papers[-1].sender
    return Sender((row.person or row).name, platform)


def _known(row: Row) -> Person:
    """What the earlier roster and the teacher say of a row's student."""
    person = row.person or Person(row.name)
    ids = {*person.ids, row.student_id} - {"", *person.account}
    real = tuple(id for id in ids if not (ROUNDED.fullmatch(id) or PARTICIPANT.fullmatch(id)))
    return Person(person.name, "", real, person.logins, person.account)


def _shared(rows: list[Row], people: list[Person]) -> Pairs:
    def traits(person: Person) -> set[tuple[str, ...]]:
        ids = {id for id in (person.id, *person.ids) if id and not ROUNDED.fullmatch(id)}
        return {
            ("letters", *sorted(plain(person.name))),  # in whichever order the list has a name
            *(("id", id_key(id)) for id in ids),
            *(("long id", id_key(id)) for id in ids if len(id) > 4),
            *(("login", login.casefold()) for login in person.logins),
            *([("account", *person.account)] if person.account else []),
        }

    ours, theirs = {row: traits(_known(row)) for row in rows}, {p: traits(p) for p in people}
    return {
        (row, person): {trait[0] for trait in shared}
        for row, one in ours.items()
        for person, other in theirs.items()
        if (shared := one & other)
    }


def _cannot_tell(row: Row, person: Person) -> bool:
    """Two lists may have nothing to compare: a blind one, or one in pinyin and without ids."""
    known = _known(row)
    if (known.ids and person.ids) or (known.logins and person.logins):
        return False
    is_nameless = row.name == row.id or person.name == person.id
    return is_nameless or is_han(known.name) != is_han(person.name)


def _join(row: Row, person: Person) -> None:
    if row.person:  # Moodle numbers students anew for each assignment, but the old work is theirs
        account = row.person.account
        row.claims += [p.claims[0] for p in row.papers if p.sender.identity[1:3] == account]
    name, id = row.edits.before or (row.name, row.id)
    known = (
        name if person.name == person.id else person.name,
        person.id if person.ids or (person.id and not _known(row).ids) else id,
    )
    row.person = person
    if row.edits.before and row.edits.owner not in known:  # that edit is still to be followed
        row.edits.before = known
    else:
        (row.name, row.id), row.edits.before, row.edits.owner = known, (), ""


def _flag(row: Row, twins: list[Row]) -> None:
    if twins:
        row.candidates = [twin.serial for twin in twins]
        row.alerts["twin"] = tr_later(
            "This student is new on the roster, but may have a row already. To join the "
            "two, write that row's `key` as the `id` here. If they are two students, set "
            "the status to graded."
        )
