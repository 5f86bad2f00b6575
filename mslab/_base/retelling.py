"""An error's or a notice's English, retold in the user's language.

Messages are written where they arise, as plain f-strings, and stay English so that they can be
searched for. Their sentences are in the catalogues too, with a placeholder for each value.
"""

import re
from functools import cache

from mslab._base import translation

# Not inside an array that NumPy prints as `[1. 2.]`.
_BETWEEN_SENTENCES = re.compile(r"(?<=[^.][.?]) +(?=[^\d\s\]])|(?<=[a-z)][.?]) +(?=\d)")
_PLACEHOLDER = re.compile(r"(?<!\{)\{(\w+)\}")


def clause(text: str) -> str:
    """Marks words that will stand inside a message, so that the catalogues get them too."""
    return text


def split(line: str) -> list[str]:
    return _BETWEEN_SENTENCES.split(line.strip())


def retold(text: str) -> str:
    """A sentence that no catalogue knows stays as it is."""
    if translation.language() == translation.ENGLISH:
        return text
    return re.sub(r"\S.*", lambda line: _line(line[0]), text)


def _line(line: str) -> str:
    said = split(line)
    told = [_sentence(each) for each in said]
    return line if told == said else translation.sentences(*told)


def _sentence(sentence: str) -> str:
    for longest, pattern, translated in _templates(translation.language()):
        if longest in sentence and (found := re.fullmatch(pattern, sentence)):
            return translated.format(**{k: _clauses(v) for k, v in found.groupdict().items()})
    return sentence


def _clauses(text: str) -> str:
    return "; ".join(map(_sentence, text.split("; ")))


@cache
def _templates(language: str) -> list[tuple[str, str, str]]:
    """The most specific first. Each has its longest stretch of words, for a quick first test."""
    path = translation.CATALOGUES / language / "messages.po"
    known = translation.read(path) if path.exists() else {}
    templates = []
    for text in sorted(known, key=lambda each: -len(_PLACEHOLDER.sub("", each))):
        parts = [each.replace("{{", "{").replace("}}", "}") for each in _PLACEHOLDER.split(text)]
        pattern = "".join(f"(?P<{x}>.*?)" if n % 2 else re.escape(x) for n, x in enumerate(parts))
        templates.append((max(parts[::2], key=len), pattern, known[text]))
    return templates
