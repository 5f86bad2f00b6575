"""Whose a submission is. There is one rule:

It is credited only if a whole name or a real student id says so, and nothing else disagrees.
"""

import datetime
import difflib
import functools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from mslab._base.translation import tr_later
from mslab_course.grading import names
from mslab_course.grading.names import id_key, is_about_work, is_date, is_han, plain, words
from mslab_course.grading.roster import Person
from mslab_course.grading.students import Sender
from mslab_course.masters import MASTERS

_MOST_WORDS, _LONGEST_NAME, _MOST_CANDIDATES = 30, 8, 5
Doubt = Literal["", "unknown", "id", "stranger", "namesakes", "conflict", "rivals"]
DOUBTS: dict[Doubt, str] = {
    "unknown": tr_later("This name is not on the roster, or only in part."),
    "id": tr_later("The id in this file's path is not on the roster."),
    "stranger": tr_later(
        "This file's path seems to name someone else too, who is not on the roster."
    ),
    "namesakes": tr_later("This name fits several students."),
    "conflict": tr_later("The names and ids in this file's path speak of different students."),
    "rivals": tr_later("Another sender has the same name."),
}
# An abstract noun, an abbreviation without a vowel, or a word of many titles.
_NO_NAME = re.compile(
    r".{4,}(tion|sion|cion|zione|ung|ics)s?|(?!ng)[b-df-hj-np-tvwxz]+|to|of|in|on|und|intro|mnist|"
    "cifar|netze?|reseaux?|redes"
)
_JOINING = "和与及代替帮"  # "and", or "on behalf of"
_ALSO_NAMES = {"max", "mark", "will", "min", "ray", "long", "young", "white", "black", "green"}


@dataclass(frozen=True)
class Clue:
    """Some words of a label, and all whom they fit. A "hint" or a "year" never says so alone."""

    kind: Literal["name", "id", "hint", "year"]
    people: frozenset[Person]
    span: range = range(0)


@dataclass
class Match:
    person: Person | None = None
    by_id: bool = False
    doubt: Doubt = ""
    candidates: list[Person] = field(default_factory=list)


class Matcher:
    """`labels` are all that were handed in: a word that most of them share is the course's.

    The words of `titles` name the work, and so no stranger.
    """

    def __init__(
        self, people: Iterable[Person], labels: Iterable[str] = (), titles: Iterable[str] = ()
    ) -> None:
        self.people, self._titles = list(people), set(titles)
        self._index: dict[tuple[str, ...], set[Person]] = defaultdict(set)
        for person in self.people:
            for entry in _entries(person):
                self._index[entry].add(person)
        labels = set(labels)
        counts = Counter(word for label in labels for word in set(words(label)))
        shared = {word for word, times in counts.items() if times > max(2, len(labels) / 2)}
        self._common = {word for word in shared if not self._find("word", word)}

    def match(self, sender: Sender, inside: Sequence[str] = ()) -> Match:
        """`inside` are the names of the files and folders that the sender handed in."""
        label = "" if sender.name == sender.account and self._account(sender) else sender.name
        label = re.sub(r"@[\w.-]+", "", label)  # an e-mail address counts up to its `@`
        own = self._account(sender) + self._clues(label, sender)
        # In `50002_daniel`, that is the student's own first name, and not a classmate's login.
        signed = {w for c in own if c.kind == "id" for p in c.people for w in words(p.name)}
        own = [c for c in own if c.kind != "hint" or words(label)[c.span.start] not in signed]
        clues = own + [clue for name in inside for clue in self._inner_clues(name)]
        anyone = {person for clue in clues for person in clue.people}
        fit = anyone.intersection(*(clue.people for clue in clues))
        sure = anyone.intersection(*(clue.people for clue in clues if clue.kind != "year"))
        doubt: Doubt
        if clues and not fit:
            doubt = "conflict"
        elif not any(clue.kind in ("name", "id") for clue in clues):
            doubt = "id" if re.fullmatch(r"\d{5,}", "".join(names.personal(label))) else "unknown"
        elif len(sure) > 1:
            doubt = "namesakes"
        elif not (doubt := self._against(*fit, label=label, clues=own, inside=inside)):
            return Match(fit.pop(), by_id=any(clue.kind == "id" for clue in clues))
        named = sorted(anyone, key=str)
        near = self._near(label) if doubt in ("unknown", "id") else []
        return Match(None, False, doubt, list(dict.fromkeys(named + near)))

    def knows(self, label: str) -> bool:
        """Whether it speaks of some student, and so is no name of a class or a week."""
        return any(clue.kind in ("name", "id") for clue in self._clues(label, Sender(label)))

    def _find(self, *entry: str) -> frozenset[Person]:
        return frozenset(self._index.get(entry, ()))

    def _account(self, sender: Sender) -> list[Clue]:
        """A platform's own number means something only in that platform's own list."""
        people = self._find("account", sender.platform, sender.account)
        if sender.platform == "blackboard":  # which gives the user's name
            people = self._find("id", id_key(sender.account))
            people |= self._find("login", id_key(sender.account))
        return [Clue("id", people)] if people else []

    def _clues(self, label: str, sender: Sender) -> list[Clue]:
        found = words(label)[:_MOST_WORDS]
        clues = [
            Clue(kind, people, range(start, end))
            for start in range(len(found))
            for end in range(start + 1, min(start + _LONGEST_NAME, len(found)) + 1)
            for kind, people in self._readings(found[start:end], end - start == len(found), sender)
            if people
        ]
        # `Ana Maria Garcia` does not also speak of Maria Garcia.
        return [c for c in clues if not any(set(c.span) < set(other.span) for other in clues)]

    def _inner_clues(self, name: str) -> list[Clue]:
        """A file's own name is free text, so only a name or a long number in it counts."""
        clues = self._clues(name, Sender(name, whole=False))
        numbered = {n for n, word in enumerate(words(name)) if word.isdigit()}
        return [c for c in clues if c.kind == "name" or (c.kind == "id" and numbered & set(c.span))]

    def _readings(self, run: Sequence[str], is_all: bool, sender: Sender) -> Iterator[tuple]:
        """What kind of clue a run of words is, and to whom."""
        text = "".join(run)
        if text in self._common:
            return
        is_word = bool(self._find("word", text))  # of somebody's name
        if not text.isdigit() and (people := self._named(run, sender)):
            # `Lina` may be Li Na, or the first name of Lina Park.
            is_spelt = len(run) > 1 or not is_word or self._find("spaced", text)
            yield "name" if is_spelt else "hint", people
        if sender.platform == "canvas":
            return
        owners = self._find("id", id_key(text)) | self._find("login", id_key(text))
        is_alone = is_all and sender.whole and not sender.platform
        if not text.isdigit():
            is_free = is_word or all(is_about_work(word) or word.isdigit() for word in run)
            is_telling = is_alone or len(text) > 3 or not text.isalpha()
            is_name = sender.platform and text.isalpha()
            yield "id" if is_telling and not is_free and not is_name else "hint", owners
        elif len(run) > 1:  # `2024-001` is an id only where the roster writes it so
            yield "id", frozenset(p for p in owners if tuple(run) in map(words, p.ids))
        elif _is_year(text):
            yield "year", owners
        elif is_alone or len(text.lstrip("0")) > 3:
            yield "id", frozenset(p for p in owners if text in p.ids) or owners
        elif len(text) > 2:
            yield "hint", owners

    def _named(self, run: Sequence[str], sender: Sender) -> frozenset[Person]:
        """Those whose whole name this is. An exact name beats a reversed one."""
        text, is_spaced_han = "".join(run), len(run) > 1 and is_han("".join(run))
        exact = self._find("spaced", " ".join(run))
        turned = self._find("joined", text).union(
            self._find("turned", text), *(self._find("joined", "".join(t)) for t in _turns(run))
        )
        if is_han(text):
            exact = self._find("joined", text)
            turned = turned if is_spaced_han or sender.platform else frozenset()
        if sender.platform == "canvas" or "," in sender.name:  # the family name comes first
            return self._find("sortable", text) or (is_han(text) and exact) or exact | turned
        if is_spaced_han:  # Moodle writes either name first, as the site is set up
            return exact | turned
        # Accents may be lost on the way to a file's name, but are not made up.
        if not sender.name.isascii() or sender.platform:
            spelt = frozenset(p for p in exact if _folded(p.name) == _folded(sender.name))
            exact = spelt if spelt and not is_han(text) else exact
        return exact or turned

    def _against(
        self, person: Person, *, label: str, clues: list[Clue], inside: Sequence[str]
    ) -> Doubt:
        """Whether the words that no clue explains may be somebody else's name or id."""
        strange = self._strange(label, clues, person)
        has_id = any(clue.kind == "id" for clue in clues)
        if any(self._hides_another(word, person) for word in strange.values()):
            return "unknown"
        if not has_id and any(self._is_like_id(word, person) for word in strange.values()):
            return "id"
        if self._is_other_name(strange, clues, person):
            return "unknown"
        inner = [self._strange(name, self._inner_clues(name), person) for name in inside]
        lengths = {len(id) for id in person.ids if len(id) > 4}
        numbers = [word for each in inner for word in each.values() if len(word) in lengths]
        if any(self._is_like_id(word, person) and word not in self._titles for word in numbers):
            return "id"
        return "stranger" if any(self._has_name(each, person) for each in [strange, *inner]) else ""

    def _strange(self, label: str, clues: list[Clue], person: Person) -> dict[int, str]:
        """The words, by their places, that speak neither of this student nor of the work."""
        own = {w for name in names.spellings(person.name) for w in words(f"{name} {person.id}")}
        return {
            n: word
            for n, word in enumerate(words(label)[:_MOST_WORDS])
            if all(n not in clue.span for clue in clues)
            and not (word in self._common or word in own)
            and not (is_han(word) and word in plain(person.name))
            and (not is_about_work(word) or (len(word) > 1 and self._find("word", word)))
        }

    def _is_other_name(self, strange: dict[int, str], clues: list[Clue], person: Person) -> bool:
        """Whether these words stand in the place of the student's name, or make it a longer one."""
        spans = [clue.span for clue in clues if clue.kind == "name"]
        has_id = any(clue.kind == "id" for clue in clues)
        strange = {n: word for n, word in strange.items() if not word.isdigit()}
        if not spans and not has_id:  # only a file inside names them
            return bool(strange)
        # Pinyin beside an id can be held against no Chinese name.
        alike = {n: word for n, word in strange.items() if is_han(word) == is_han(person.name)}
        alike = {n: word for n, word in alike.items() if len(word) < 7 or not self._is_title(word)}
        name = plain(person.name)
        if not spans:  # Chinese has no spaces, so the name may be there, with a title joined on
            if rest := [part for w in alike.values() if name in w for part in w.split(name)]:
                return not is_han(name) or any(len(part) == 1 for part in rest)
            return any(not is_han(word) or len(word) < 5 for word in alike.values())
        beside = [alike[n] for span in spans for n in (span.start - 1, span.stop) if n in alike]
        return not has_id and any(not is_han(word) or len(word) == 1 for word in beside)

    def _has_name(self, strange: dict[int, str], person: Person) -> bool:
        """Whether free text holds what looks like a whole name, in the script of the student's."""
        free = {n: word for n, word in strange.items() if not self._is_title(word)}
        if is_han(person.name):
            parts = (part for word in free.values() for part in word.split(plain(person.name)))
            return any(names.is_chinese_name(part.strip(_JOINING)) for part in parts)
        places = [n for n, w in free.items() if w.isalpha() and len(w) > 1 and not is_han(w)]
        return any(second == first + 1 for first, second in pairwise(places))

    def _is_title(self, word: str) -> bool:
        is_known = word in self._titles or word in _lessons_words() or _NO_NAME.fullmatch(word)
        return bool(is_known) and word not in _ALSO_NAMES and not self._find("word", word)

    def _is_like_id(self, word: str, person: Person) -> bool:
        lengths = {len(number) for id in person.ids for number in re.findall(r"\d{3,}", id)}
        if not word.isdigit() or not person.ids or _is_year(word):
            return False
        if is_date(word):  # an id may begin with its year too, but then a date lies after all ids
            starts = (id[:6] for each in self.people for id in each.ids if id.startswith("20"))
            return len(word) in lengths and word[:6] <= max(starts, default="")
        is_near = not lengths or any(abs(len(word) - n) < 3 for n in lengths)  # if mistyped
        return len(word) in lengths or (is_near and len(word) > 3 and word[0] != "0")

    def _hides_another(self, word: str, person: Person) -> bool:
        """Chinese has no spaces, so a name may lie inside a longer word."""
        pieces = (word[n : n + size] for n in range(len(word)) for size in (2, 3, 4))
        return is_han(word) and any(
            person not in people for piece in pieces if (people := self._find("joined", piece))
        )

    def _near(self, label: str) -> list[Person]:
        """Those whom a teacher would think of."""
        found = [word for word in words(label) if not is_about_work(word)]
        letters = "".join(word for word in found if not word.isdigit())
        numbers = [word for word in found if word.isdigit()]

        def likeness(person: Person) -> float:
            name = plain(person.name)
            shared = len(set(found) & set(words(person.name)))
            shared += any(id_key(number) == id_key(person.id) for number in numbers)
            shared += len(letters) > 1 and (name in letters or letters in name)
            ratio = difflib.SequenceMatcher(None, letters, name).ratio()
            return shared + ratio * (shared > 0 or ratio > 0.6)

        ranked = sorted(((likeness(p), n) for n, p in enumerate(self.people)), key=lambda x: -x[0])
        return [self.people[n] for score, n in ranked[:_MOST_CANDIDATES] if score]


@functools.cache
def _lessons_words() -> set[str]:
    """The subject's words, from which titles are made. A name would have a capital letter."""
    texts = (path.read_text("utf-8") for path in MASTERS.glob("*.ipynb"))
    found = {word for text in texts for word in re.findall(r" ([a-z]{3,})[ ,.]", text)}
    return found | {f"{word}s" for word in found}


def _entries(person: Person) -> Iterator[tuple[str, ...]]:
    """Every way in which a label may speak of someone."""
    for spelt in names.spellings(person.name):
        name = words(spelt)[:_LONGEST_NAME]
        family, comma, given = spelt.partition(",")
        for order in [name, words(f"{given} {family}")] if comma else [name]:
            yield from [("spaced", " ".join(order)), ("joined", "".join(order))]
        pieces = tuple("".join(name)) if is_han(spelt) else name
        yield from (("turned", "".join(each)) for each in _turns(pieces))
        yield from (("word", word) for word in name if not word.isdigit())
    yield from (("sortable", plain(spelt)) for spelt in names.spellings(person.sortable))
    yield "account", *person.account
    yield from (("login", id_key(login)) for login in person.logins)
    for id in person.ids:
        yield from (("id", id_key(each)) for each in [id, *re.findall(r"\d{5,}", id)])


def _turns(run: Sequence[str]) -> list[Sequence[str]]:
    return [(*run[n:], *run[:n]) for n in range(1, len(run))]


def _folded(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).casefold().split()


def _is_year(number: str) -> bool:
    return len(number) == 4 and -8 <= int(number) - datetime.date.today().year <= 1
