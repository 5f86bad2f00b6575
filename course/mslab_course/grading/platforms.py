"""The names that Moodle, Canvas and Blackboard give to what they deliver."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from mslab_course.grading.files import Entry
from mslab_course.grading.names import is_date, personal, plain
from mslab_course.grading.notebooks import Unreadable

_MOODLE = re.compile(r"(?s)(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+(?P<rest>.*)")
# The name in lower case, then the ids of the user and of the upload.
_CANVAS = re.compile(
    r"(?s)(?:(?:LATE_)?anon_(?P<anon>[A-Za-z0-9]{5})|"
    r"(?P<name>[^\sA-Z_]+)_(?:(?:LATE|late)_)?(?P<id>[1-9]\d*))"
    r"_(?:(?P<upload>[1-9]\d{0,29})_(?P<rest>.*\..*)|(?:text|link)\.html)"
)
# The title and the user's name, a word for "attempt" in the teacher's language, and the time.
_BLACKBOARD = re.compile(
    r"(?s)(?P<head>.+_.+)_(?i:attempt|尝试|嘗試|versuch|poging|intento|tentativ[aeo]|試行|시도)"
    r"_(?P<time>\d{4}(?:-\d\d){5})(?P<rest>.*)"
)
_RECEIPT = re.compile(r"[^:\uff1a\n]{1,30}[:\uff1a] *(.{1,200}?) *\(([^()\n]+)\)\s*\n")


@dataclass(frozen=True)
class Upload:
    platform: str
    name: str
    account: str
    rest: str  # the name that the student gave the file
    order: int = 0  # greater for a later attempt


def uploads(entries: list[Entry], chapters: list[str]) -> dict[str, Upload]:
    """What the names of files and folders say, for those that a platform made."""
    parts = {part for entry in entries for part in entry.parts}
    moodle = {
        m.string: Upload("moodle", m["name"], m["id"], m["rest"])
        for m in filter(None, map(_MOODLE.fullmatch, parts))
    }
    return _canvas(parts, chapters) | _blackboard(parts, entries) | moodle


def _canvas(parts: set[str], chapters: list[str]) -> dict[str, Upload]:
    """Students, too, write words and numbers between underscores, as in `lab_1_50001_ann`."""
    found = {}
    for m in filter(None, map(_CANVAS.fullmatch, parts)):
        name, id, upload = m["name"] or f"anon_{m['anon']}", m["id"] or m["anon"], m["upload"] or ""
        is_named = personal(name) and plain(name) not in map(plain, chapters)
        is_numbered = not upload or (len(upload) >= min(3, len(id)) and not is_date(upload))
        if m["anon"] or (is_named and is_numbered):
            found[m.string] = Upload("canvas", name, id, m["rest"] or "", int(upload or 0))
    accounts = Counter((each.name, each.account) for each in found.values())
    is_prefix = len(accounts) == 1 and len(found) > 2 and len(next(iter(accounts))[1]) < 3
    return {} if is_prefix else found


def _blackboard(parts: set[str], entries: list[Entry]) -> dict[str, Upload]:
    """Title and user's name may both hold underscores. A receipt tells where they part."""
    found = [m for m in map(_BLACKBOARD.fullmatch, parts) if m]
    receipts = {
        m["head"]: receipt
        for entry in entries
        if (m := _BLACKBOARD.fullmatch(entry.parts[-1])) and m["rest"] == ".txt"
        if (receipt := _receipt(entry)) and m["head"].endswith(f"_{receipt[1]}")
    }
    heads = sorted({m["head"] for m in found})
    places = zip(*(head.split("_")[:-1] for head in heads), strict=False)
    title = "_".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, places))
    uploads = {}
    for m in found:
        user = m["head"][len(title) + 1 :] if title else m["head"].rpartition("_")[2]
        name, user = receipts.get(m["head"], (user, user))
        order = int(m["time"].replace("-", ""))
        uploads[m.string] = Upload("blackboard", name, user, m["rest"], order)
    return uploads


def _receipt(entry: Entry) -> tuple[str, str] | None:
    """Its first line is `Name: Ann Lee (alee)`."""
    with suppress(Unreadable, UnicodeError):
        text = entry.text().decode("utf-8-sig") if entry.text else ""
        if found := _RECEIPT.match(text):
            return found[1], found[2]
    return None
