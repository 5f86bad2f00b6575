"""What the book keeps is English, and is translated as it is shown.

So a note or a misconception is the same one, whichever language found it or reads it.
"""

import re
import string
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from mslab._base import translation
from mslab._base.translation import (
    language,
    tr,
)
from mslab_course import masters
from mslab_course.translating import cells, lessons

_AREAS = ("grading", "course")  # the catalogues of the grader's notes, and of a check's own replies


class Phrasebook:
    """Translates finished text, in which values have taken the place of the placeholders."""

    def __init__(self, pairs: Mapping[str, str]) -> None:
        self.pairs = pairs
        self.templates: list[tuple[list[str], list[str], str]] = []  # words, gaps, translation
        for text in sorted(pairs, key=lambda each: -len(re.sub(r"\{.*?\}", "", each))):
            with suppress(ValueError):  # a lone brace, so it is no template
                words, gaps = _cut(text)
                if gaps and any(words) and set(gaps) == set(_cut(pairs[text])[1]):
                    self.templates.append((words, gaps, pairs[text]))

    def __call__(self, text: str, depth: int = 3) -> str:
        """Values are translated too, to this `depth`. Text that it does not know stays."""
        if text in self.pairs:
            return self.pairs[text]
        for words, gaps, translated in self.templates if depth else []:
            if (values := _values(text, words)) is not None:
                filled = {gap: self(x, depth - 1) for gap, x in zip(gaps, values, strict=True)}
                words, gaps = _cut(translated)
                return "".join(w + filled[g] for w, g in zip(words, gaps, strict=False)) + words[-1]
        return text


def told(note: str) -> str:
    """One of the grader's notes in the user's language. It may follow a path or a name."""
    for start in [0, *(colon.end() for colon in re.finditer(": ", note))]:
        if (said := _notes(language(), True)(note[start:])) != note[start:]:
            return tr("{subject}: {said}", subject=note[: start - 2], said=said) if start else said
    return _notes(language(), False)(note)


def misconception_told(text: str, chapter: str) -> str:
    return _misconceptions(chapter, language())(text)


def misconception_kept(text: str, chapter: str, check: str, code: str) -> str:
    """The master's words for what its `check` said in the language `code`."""
    return _backwards(chapter, check, code)(text)


def lesson_catalogue(chapter: str, code: str) -> dict[str, str]:
    """Empty for all but the course's translated chapters."""
    return _read(lessons.catalogue_of(masters.MASTERS / f"{chapter}.ipynb", code))


def _read(path: Path) -> dict[str, str]:
    return translation.read(path) if path.is_file() else {}


def _sentences(code: str) -> dict[str, str]:
    """A single word or a pattern such as `{a} of {b}` would fit a student's text too."""
    catalogues = [_read(translation.CATALOGUES / code / f"{area}.po") for area in _AREAS]
    pairs = (pair for each in catalogues for pair in each.items() if isinstance(pair[0], str))
    return {text: new for text, new in pairs if re.search(r"[a-z] \S+ .*[.:]|^It ", text)}


@cache
def _notes(code: str, anchored: bool) -> Phrasebook:
    """Those that begin with a placeholder come last, since that would swallow any path."""
    pairs = _sentences(code).items()
    return Phrasebook({text: new for text, new in pairs if text.startswith("{") != anchored})


@cache
def _misconceptions(chapter: str, code: str) -> Phrasebook:
    return Phrasebook(_sentences(code) | lesson_catalogue(chapter, code))


@cache
def _backwards(chapter: str, check: str, code: str) -> Phrasebook:
    """Of the lesson, only this check's words count: another's may have the same translation."""
    own: dict[str, str] = {}
    if catalogue := lesson_catalogue(chapter, code):
        cells.translated(check, lambda text: own.setdefault(text, catalogue.get(text, text)), {})
    return Phrasebook({new: text for text, new in (_sentences(code) | own).items()})


def _cut(template: str) -> tuple[list[str], list[str]]:
    """The words around its gaps, and the names of those."""
    words, gaps = [""], []
    for literal, name, _, _ in string.Formatter().parse(template):
        words[-1] += literal
        if name is not None:
            words.append("")
            gaps.append(name)
    return words, gaps


def _values(text: str, words: list[str]) -> list[str] | None:
    """What stands between these words, if the text is made of them."""
    first, *middle, last = words
    if not (text.startswith(first) and text[len(first) :].endswith(last)):
        return None
    values, rest = [], text[len(first) : len(text) - len(last)]
    for word in middle:
        if (at := rest.find(word)) < 0:
            return None
        values.append(rest[:at])
        rest = rest[at + len(word) :]
    return [*values, rest]
