"""Telling from its path who sent a file, and which of several attempts is the latest."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mslab_course.grading import platforms
from mslab_course.grading.files import Entry
from mslab_course.grading.names import is_date, key, personal, plain, printable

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
_GROUP = re.compile(r"(?i)(?<![a-z])(group|gruppe|groupe|section|class|tutorial)(?![a-z])|[班组]")
Parts = tuple[str, ...]


@dataclass(frozen=True)
class Sender:
    """What a path says of who handed something in. Which student that is, is a later question."""

    name: str
    platform: str = ""
    account: str = ""  # on that platform
    group: str = ""  # the folder of a class or group, in which it lay
    whole: bool = field(default=True, compare=False)  # no chapter's name was taken out of `name`

    @property
    def identity(self) -> tuple[str, ...]:
        return key(self.name), self.platform, self.account, self.group


@dataclass
class Delivery:
    """All that one sender has in one PATH."""

    sender: Sender
    entries: list[Entry] = field(default_factory=list)  # the latest last
    inside: list[str] = field(default_factory=list)  # names on the way to its notebooks
    order: dict[Entry, int] = field(default_factory=dict)  # the platform's, of the attempts


def deliveries(
    paths: list[list[Entry]], chapters: list[str], is_known: Callable[[str], bool]
) -> list[Delivery]:
    """`is_known` tells whether a name is some student's."""
    found: dict[tuple, Delivery] = {}
    one_each = _one_each(paths, chapters)
    for entries in filter(None, paths):
        uploads = platforms.uploads(entries, chapters)
        for entry, sender, depth in _Layout(entries, chapters, is_known).senders(one_each):
            inside, order = list(entry.parts[depth + 1 :]), 0
            if part := next((part for part in entry.parts if part in uploads), None):
                upload = uploads[part]
                sender = Sender(_tidy(upload.name), upload.platform, upload.account)
                inside = [upload.rest, *entry.parts[entry.parts.index(part) + 1 :]]
                order = upload.order
            # A platform's account is one student's, in whichever PATH it turns up.
            place = (*sender.identity, "" if sender.account else entry.parts[0])
            delivery = found.setdefault(place, Delivery(sender))
            delivery.entries.append(entry)
            delivery.order[entry] = order
            delivery.inside += [_name(each, chapters) for each in inside if entry.content]
    for each in found.values():
        each.entries.sort(key=lambda entry: (each.order[entry], *_age(entry)))
    return list(found.values())


def sender_of(path: str, name: str) -> Sender:
    """For a file of which a grade book has only the path, and the name of its row."""
    entry = Entry(tuple(path.split("/")))
    for upload in platforms.uploads([entry], []).values():
        return Sender(_tidy(upload.name), upload.platform, upload.account)
    return Sender(name)


class _Layout:
    """The folders of one PATH: which only gather others, and which are a student's."""

    def __init__(
        self, entries: list[Entry], chapters: list[str], is_known: Callable[[str], bool]
    ) -> None:
        self.entries, self.chapters, self.is_known = entries, chapters, is_known
        children: dict[Parts, set[str]] = defaultdict(set)  # on the way to a notebook
        for entry in entries:
            for n in range(1, len(entry.parts) if entry.content else 0):
                children[entry.parts[:n]].add(_name(entry.parts[n], chapters))
        self.groups = {folder for folder, names in children.items() if self._gathers(folder, names)}

    def senders(self, one_each: bool) -> Iterator[tuple[Entry, Sender, int]]:
        """Each entry, with its sender and the place in its path that names them."""
        depth = self._depth()
        gathering = {entry.parts[:n] for entry in self.entries for n in range(len(entry.parts))}
        entries = [
            entry
            for entry in self.entries
            if len(entry.parts) > depth and not (entry.is_folder and entry.parts in gathering)
        ]
        above = self._owner_above(depth, [entry for entry in entries if entry.content], one_each)
        for entry in entries:
            parts, at = entry.parts, depth if above is None else above
            while above is None and parts[: at + 1] in self.groups and at + 1 < len(parts):
                at += 1
            stem = _ENDING.sub("", parts[at])
            name = _name(parts[at], self.chapters) or (stem if above is None else "you")
            group = "/".join(part for part in parts[1:at] if _GROUP.search(part))
            yield entry, Sender(_tidy(name), group=group, whole=name == stem), at

    def _gathers(self, folder: Parts, names: set[str]) -> bool:
        """Whether a folder holds several students' work, as that of a class or group does."""
        name = _name(folder[-1], self.chapters)
        if self._is_students(name):
            return False
        names = {each for each in names if personal(each)}
        known = {key(each) for each in names if self._is_students(each)}
        numbers = {n for each in names for n in re.findall(r"\d{5,}", each)}
        letters = {" ".join(w for w in personal(each) if not w.isdigit()) for each in names}
        if len(numbers) > 1 and (len(letters) > 1 or not all(map(is_date, numbers))):
            return True
        if _GROUP.search(name) or not personal(name):
            return bool(known) or len(letters - {""}) > 1
        return len(known) > 1

    def _is_students(self, name: str) -> bool:
        return not (name.isdigit() and len(name) < 4) and self.is_known(name)

    def _depth(self) -> int:
        """How many folders hold everything, above the level where the students part."""
        files = [entry for entry in self.entries if not entry.is_folder] or self.entries
        depth = min(1, len(files[0].parts) - 1)
        while all(len(entry.parts) > depth + 1 for entry in files) and (
            len({entry.parts[depth] for entry in self.entries if len(entry.parts) > depth}) == 1
        ):
            depth += 1
        return depth

    def _owner_above(self, depth: int, notebooks: list[Entry], one_each: bool) -> int | None:
        """If all of the PATH is one student's, the place of the folder that names them."""
        if not notebooks:
            return 0 if one_each and _name(self.entries[0].parts[0], self.chapters) else None
        above = [_name(part, self.chapters) for part in notebooks[0].parts[:depth]]
        if one_each and above and above[0]:
            return 0
        names = {_name(each.parts[depth], self.chapters) for each in notebooks}
        is_class = any(each.parts[: depth + 1] in self.groups for each in notebooks)
        if is_class or len({key(name) for name in names if self._is_students(name)}) > 1:
            return None
        if known := [n for n, name in enumerate(above) if self._is_students(name)]:
            return known[0]
        # A learner's own folder holds notebooks whose names are the chapters'.
        is_nameless = names == {""} or (len(names) == 1 < depth and not personal(*names))
        if is_nameless and above and all(len(each.parts) == depth + 1 for each in notebooks):
            named = [n for n, name in enumerate(above) if personal(name)]
            return (named or [n for n, name in enumerate(above) if name] or [0])[-1]
        return None


def _one_each(paths: list[list[Entry]], chapters: list[str]) -> bool:
    """Whether each PATH is one student's, as in `ann/ bo/` or `ann/hw.ipynb bo/hw.ipynb`."""
    names = [{_name(each.parts[-1], chapters) for each in path if each.content} for path in paths]
    single = [
        (path[0].parts[0], min(each))
        for path, each in zip(paths, names, strict=True)
        if len(each) == 1 and _is_one_folder(path)
    ]
    folders, stems = {folder for folder, _ in single}, {stem for _, stem in single}
    return 2 * len(single) > len(paths) and len(folders) >= max(2, len(stems))


def _is_one_folder(path: list[Entry]) -> bool:
    """Not so `late/`, or `monday/` with a folder for each student."""
    folders = {entry.parts[:-1] for entry in path if entry.content}
    root = _ENDING.sub("", path[0].parts[0])
    return len(folders) == 1 and bool(personal(root)) and not _GROUP.search(root)


def _name(part: str, chapters: list[str]) -> str:
    """What is left of a file's or folder's name without its ending, copy number and chapter."""
    name = _COPY.sub("", _ENDING.sub("", part))
    for chapter in chapters:
        loosely = r"[\s_-]*".join(map(re.escape, re.split(r"[\s_-]+", chapter)))
        end = r"(?![a-z\d])" if chapter[-1:].isdigit() else "(?![a-z])"  # or it would cut an id
        start = r"(?<![a-z\d])" if chapter[:1].isdigit() else "(?<![a-z])"
        name = re.sub(rf"(?i)[\s_-]*{start}{loosely}{end}[\s_-]*", " ", name)
    return "" if re.fullmatch(_NOBODY, plain(name)) else name.strip()


def _tidy(name: str) -> str:
    return " ".join(printable(unicodedata.normalize("NFC", name)).split())[:200]


def _age(entry: Entry) -> tuple:
    copies = [
        int("".join(found) or 1)
        for part in entry.parts[1:] or entry.parts
        for found in _COPY.findall(part)
    ]
    return copies, entry.changed, entry.path
