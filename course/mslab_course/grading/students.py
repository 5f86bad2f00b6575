"""Telling from its path whose a file is, and which of several attempts is the latest."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from mslab_course.grading.files import Entry
from mslab_course.grading.roster import Person, Roster, plain

_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+")
# Canvas writes the name in lower case, then the ids of the user and of the upload.
_CANVAS = re.compile(
    r"(?P<name>[^\sA-Z_]+)_(?:(?:LATE|late)_)?(?P<id>\d{3,})_(?P<upload>\d{3,}(?=_)|text|link)[_.]"
)
_COPY = re.compile(
    r"\s*[(\uff08](\d{1,3})[)\uff09]|-Copy(\d{1,3})|^Copy of "
    r"|(?: -)? (?:copy|副本|kopie|copie)\b ?(\d{0,3})"
    r"|[ _-]*(?<![a-z])(?:attempt|version|try|v)[ _-]?(\d{1,3})(?!\d)",
    re.IGNORECASE,
)
_ENDING = re.compile(
    r"(\.ipynb.*|\.(zip|pdf|py|html?|docx?|txt|rar|7z|tar|gz|tgz))+$", re.IGNORECASE | re.DOTALL
)
_NOBODY = r"(untitled\d*|notebook|solution|submission|homework|assignment|作业)?"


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
    one_each = _one_each(paths, chapters)
    for entries in filter(None, paths):
        for entry, name, id in _owners(entries, chapters, roster, one_each):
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


def _one_each(paths: list[list[Entry]], chapters: list[str]) -> bool:
    """Whether each PATH is one student's, as in `ann/ bo/` or `ann/hw.ipynb bo/hw.ipynb`."""
    names = [{_name(each.parts[-1], chapters) for each in path if each.content} for path in paths]
    single = [
        (path[0].parts[0], min(each))
        for path, each in zip(paths, names, strict=True)
        if len(each) == 1
    ]
    folders, stems = {folder for folder, _ in single}, {stem for _, stem in single}
    return 2 * len(single) > len(paths) and len(folders) >= max(2, len(stems))


def _depth(entries: list[Entry]) -> int:
    """How many folders hold everything, above the level where the students part."""
    files = [entry for entry in entries if not entry.is_folder] or entries
    depth = min(1, len(files[0].parts) - 1)
    while all(len(entry.parts) > depth + 1 for entry in files) and (
        len({entry.parts[depth] for entry in entries if len(entry.parts) > depth}) == 1
    ):
        depth += 1
    return depth


def _owners(
    entries: list[Entry], chapters: list[str], roster: Roster, one_each: bool
) -> Iterator[tuple[Entry, str, str]]:
    """Each entry of one PATH, with its student's name and id."""
    depth = _depth(entries)
    # A folder that only gathers others is nobody's.
    gathering = {entry.parts[:n] for entry in entries for n in range(len(entry.parts))}
    entries = [
        e for e in entries if len(e.parts) > depth and not (e.is_folder and e.parts in gathering)
    ]
    notebooks = [entry for entry in entries if entry.content]
    # A learner's own folder holds notebooks whose names are the chapters'.
    is_personal = bool(notebooks) and all(
        len(each.parts) == depth + 1 and not _name(each.parts[depth], chapters)
        for each in notebooks
    )
    for entry in entries:
        names = [_name(part, chapters) for part in entry.parts]
        if one_each and names[0]:
            name, start = names[0], 0
        elif is_personal:
            name, start = next(filter(None, reversed(names[:depth])), "you"), 0
        else:
            name, start = names[depth] or _ENDING.sub("", entry.parts[depth]), depth
        accounts = [*map(_MOODLE.match, entry.parts), *map(_CANVAS.match, entry.parts[start:])]
        if account := next(filter(None, accounts), None):
            yield entry, _tidy(account["name"]), account["id"]
            continue
        if not roster.matches(name):  # perhaps a folder for each group, and the students inside
            name = next((each for each in names[1:] if len(roster.matches(each)) == 1), name)
        yield entry, _tidy(name), ""


def _name(part: str, chapters: list[str]) -> str:
    """What is left of a file's or folder's name without its ending, copy number and chapter."""
    name = _COPY.sub("", _ENDING.sub("", part))
    for chapter in chapters:
        loosely = r"[\s_-]*".join(map(re.escape, re.split(r"[\s_-]+", chapter)))
        name = re.sub(rf"(?i)[\s_-]*(?<![a-z]){loosely}(?![a-z])[\s_-]*", " ", name)
    return "" if re.fullmatch(_NOBODY, plain(name)) else name.strip()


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
