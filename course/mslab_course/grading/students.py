"""Telling from its path whose a file is, and which of several attempts is the latest."""

import re
import unicodedata
from dataclasses import dataclass, field

from mslab_course.grading.files import Entry
from mslab_course.grading.roster import Person, Roster, plain

_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+")
# Canvas writes the name in lower case, then the ids of the user and of the upload.
_CANVAS = re.compile(
    r"(?P<name>[^\sA-Z_]+)_(?:(?:LATE|late)_)?(?P<id>\d+)_(?P<upload>\d{3,}(?=_)|text|link)[_.]"
)
_COPY = re.compile(
    r"\s*[(\uff08](\d{1,3})[)\uff09]|-Copy(\d{1,3})|^Copy of |(?: -)? (?:copy|副本|kopie|copie)\b ?(\d{0,3})"
    r"|[ _-]*(?<![a-z])(?:attempt|version|try|v)[ _-]?(\d{1,3})(?!\d)",
    re.IGNORECASE,
)
_ENDING = re.compile(r"(\.ipynb[^.]*)?(\.[A-Za-z0-9]{1,5})?$", re.IGNORECASE)
_NOBODY = (
    r"(untitled|notebook|solution|submission|homework|hw|assignment|final|chapter|作业)?\d{0,2}"
)


@dataclass
class Student:
    name: str
    id: str = ""
    entries: list[Entry] = field(default_factory=list)  # the latest last
    concerns: list[str] = field(default_factory=list)


def students(paths: list[list[Entry]], chapters: list[str], roster: Roster) -> list[Student]:
    """Everyone who has a file or is on the roster, in the order of their names."""
    found: dict[object, Student] = {}
    accounts: dict[Person, str] = {}
    for entries in paths:
        for entry, name, id in _owners(entries, chapters, roster):
            people = _on_roster(roster, name, id)
            # Two accounts are two students, even if the roster has only one of that name.
            if len(people) == 1 and (not id or accounts.setdefault(people[0], id) == id):
                student = found.setdefault(people[0], Student(people[0].name, people[0].id or id))
            else:
                student = found.setdefault((_key(name), id), Student(name, id))
                if roster.people:
                    fits = "fits several people on" if len(people) > 1 else "is not on"
                    student.concerns = [f"This name {fits} the roster."]
            student.entries.append(entry)
    for person in roster.people:
        found.setdefault(person, Student(person.name, person.id))
    for student in found.values():
        student.entries.sort(key=_age)
    return sorted(found.values(), key=lambda each: (plain(each.name), each.name, each.id))


def _on_roster(roster: Roster, name: str, id: str) -> list[Person]:
    """A platform's id is seldom the roster's, so it only chooses among namesakes."""
    people = roster.matches(name)
    by_id = roster.matches(id) if id else []
    return [each for each in people if each in by_id] or people or by_id


def _key(name: str) -> str:
    return " ".join(re.split(r"[\s_]+", name.casefold()))


def _owners(
    entries: list[Entry], chapters: list[str], roster: Roster
) -> list[tuple[Entry, str, str]]:
    """Each entry of one PATH with its student's name and id."""
    if not entries:
        return []
    # Pass over folders that hold everything, to where the students part.
    files = [entry for entry in entries if not entry.is_folder] or entries
    depth = min(1, len(files[0].parts) - 1)
    while all(len(entry.parts) > depth + 1 for entry in files) and (
        len({entry.parts[depth] for entry in entries if len(entry.parts) > depth}) == 1
    ):
        depth += 1
    above = [_name(part, chapters) for part in files[0].parts[:depth]]
    folder = next(filter(None, reversed(above)), None)
    notebooks = [entry for entry in entries if entry.content]
    # A learner's own folder holds notebooks that name nobody.
    is_personal = bool(notebooks) and all(
        len(each.parts) == depth + 1 and not _name(each.parts[depth], chapters)
        for each in notebooks
    )
    owners = []
    for entry in entries:
        account = next(filter(None, map(_account, entry.parts)), None)
        if len(entry.parts) <= depth:
            continue
        if account:
            owners.append((entry, *account))
            continue
        names = [_name(part, chapters) for part in entry.parts]
        own = entry.parts[depth] if len(entry.parts) > depth + 1 else _stem(entry.parts[depth])
        name = (folder if is_personal else names[depth]) or own
        if not roster.matches(name):  # perhaps a folder for each group, and the students inside
            name = next((each for each in names if len(roster.matches(each)) == 1), name)
        owners.append((entry, _tidy(name), ""))
    # A folder that only gathers students is nobody.
    gathering = {each.parts[:n] for each in entries for n in range(len(each.parts))}
    return [each for each in owners if not (each[0].is_folder and each[0].parts in gathering)]


def _account(part: str) -> tuple[str, str] | None:
    found = _MOODLE.match(part) or _CANVAS.match(part)
    return (_tidy(found["name"]), found["id"]) if found else None


def _stem(part: str) -> str:
    return _ENDING.sub("", part, count=1) or part


def _name(part: str, chapters: list[str]) -> str:
    """What is left of a file's or folder's name without its ending, copy number and chapter."""
    name = re.sub(r"(?i)(\.ipynb.*|\.(zip|pdf|py|html?|docx?|txt|rar|7z|tar|gz|tgz))+$", "", part)
    name = _COPY.sub("", name)
    for chapter in chapters:
        loosely = r"[\s_-]*".join(map(re.escape, re.split(r"[\s_-]+", chapter)))
        name = re.sub(rf"(?i)[\s_-]*(?<![a-z]){loosely}(?![a-z])[\s_-]*", " ", name)
    return "" if re.fullmatch(_NOBODY, plain(name)) and not name.isdigit() else name.strip()


def _tidy(name: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", name))
    return " ".join(printable.split())[:200]


def _age(entry: Entry) -> tuple:
    uploads = [m["upload"] for m in map(_CANVAS.match, entry.parts) if m and m["upload"].isdigit()]
    copies = [
        int("".join(found) or 1)
        for part in entry.parts[1:] or entry.parts
        for found in _COPY.findall(part)
    ]
    return [int(each[:30]) for each in uploads], copies, entry.changed, entry.path
