"""Which messages each catalogue must hold, and what is wrong with one."""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import nbformat
from babel.messages import Catalog, extract, pofile

from mslab._base import translation
from mslab._base.files import atomic_write
from mslab_course.masters import MASTERS
from mslab_course.translating import lessons, messages

Message = str | tuple[str, str]  # the second has a plural

ROOT = translation.CATALOGUES.parent
# A file's messages go to the first catalogue whose pattern fits its path.
AREAS = {
    "start": r"start\.py",
    "scripts": r".*\.js",
    "doctor": r"mslab/debug/doctor/.*",
    "errors": r"mslab/debug/errors/.*",
    "debugging": r"mslab/debug/.*",
    "framework": r"(mslab|datasets)/.*",
    "playgrounds": r"widgets/mslab_widgets/(playground|sketch)/.*",
    "widgets": r"widgets/.*",
    "grading": r"course/mslab_course/(grading/.*|assign\.py)",
    "course": r"course/mslab_course/.*",
}
_KEYWORDS: Any = {
    "tr": None,
    "tr_later": None,
    "trLater": None,
    "tr_count": (1, 2),
    "trCount": (1, 2),
}
_CALL = re.compile(rb"\btr(_\w+|Count|Later)?\(")
_METHODS = {".py": "python", ".js": "javascript", ".html": "jinja2.ext:babel_extract"}
_VERBATIM = re.compile(r"(?s)`[^`\n]+`|\$\$.*?\$\$|\$[^$\n]+\$|\]\([^)\s]+\)|</?[a-z]+\b[^<>]*>")


def sources(language: str) -> dict[Path, partial[list[Message]]]:
    """Each catalogue of a language, and a function that finds its messages."""
    code = {translation.CATALOGUES / language / f"{a}.po": partial(_in_area, a) for a in AREAS}
    code[translation.CATALOGUES / language / "messages.po"] = partial(_in_errors)
    masters = sorted(MASTERS.glob("*.ipynb"))
    return code | {lessons.catalogue_of(m, language): partial(_in_lesson, m) for m in masters}


@cache
def _in_area(area: str) -> list[Message]:
    tops = "mslab", "datasets", "widgets", "course/mslab_course", "start.py"
    paths = (path for top in tops for path in _files(top) if _area_of(path) == area)
    return list(dict.fromkeys(message for path in paths for message in _in_file(path)))


def _area_of(path: Path) -> str | None:
    name = path.relative_to(ROOT).as_posix()
    return next((area for area, pattern in AREAS.items() if re.fullmatch(pattern, name)), None)


def _in_file(path: Path) -> list[Any]:
    if path.suffix not in _METHODS or not _CALL.search(path.read_bytes()):
        return []
    options = {"template_string": True, "silent": "false"}
    entries = extract.extract_from_file(_METHODS[path.suffix], path, _KEYWORDS, options=options)
    return [message for _, message, *_ in entries]


@cache
def _in_errors() -> list[Message]:
    paths = [path for top in ("mslab", "datasets", "widgets") for path in _files(top)]
    code = (path.read_text(encoding="utf-8") for path in paths if path.suffix == ".py")
    return list(dict.fromkeys(each for text in code for each in messages.sentences_in(text)))


@cache
def _files(folder: str) -> list[Path]:
    """Without the script that makes the embedded data, which no learner runs."""
    paths = [ROOT / folder, *(ROOT / folder).rglob("*")]
    return sorted(path for path in paths if path.parent.name != "datasets")


@cache
def _in_lesson(master: Path) -> list[Message]:
    found: dict[Any, str] = {}
    lessons.translated(nbformat.read(master, 4), master.parent, lambda t: found.setdefault(t, t))
    return list(found)


def load(path: Path, language: str) -> Catalog:
    if not path.exists():
        return Catalog(language)
    with path.open("rb") as file:
        return pofile.read_po(file, language)


def save(path: Path, catalogue: Catalog) -> None:
    """With no dates and no line numbers, so that a catalogue changes only when its words do."""
    path.parent.mkdir(exist_ok=True)
    for entry in catalogue:
        entry.flags &= {"fuzzy"}
    with atomic_write(path) as file:
        file.write(b'msgid ""\nmsgstr "Content-Type: text/plain; charset=utf-8\\n"\n')
        file.write(f'"Language: {catalogue.locale}\\n"\n\n'.encode())
        pofile.write_po(file, catalogue, width=0, omit_header=True, ignore_obsolete=True)


def update(path: Path, language: str, wanted: list[Message]) -> None:
    """A reworded message keeps its old translation, marked `fuzzy` until someone has read it."""
    template, catalogue = Catalog(), load(path, language)
    for message in wanted:
        template.add(message)
    catalogue.update(template)
    save(path, catalogue)


def faults(path: Path, language: str, wanted: list[Message]) -> Iterator[str]:
    entries = {entry.id: entry for entry in load(path, language) if entry.id}
    yield from (f"unused: {message!r}" for message in entries.keys() - set(wanted))
    for message in wanted:
        entry: Any = entries.get(message)
        forms = entry.string if entry and entry.pluralizable else [entry and entry.string]
        if not all(forms):
            yield f"missing: {message!r}"
        elif entry.fuzzy:
            yield f"outdated: {message!r}"
        else:
            english = message if isinstance(message, str) else message[1]
            for form in forms:
                lost = _verbatim(english) - _verbatim(form)
                if differing := lost | (_placeholders(english) ^ _placeholders(form)):
                    yield f"differs in {' '.join(sorted(differing))}: {message!r}"


def _placeholders(text: str) -> set[str]:
    text = re.sub(r"(?s)\$\$.*?\$\$|\$[^$\n]+\$", "", text)
    return set(re.findall(r"\{[\w.]*(?:![rs])?(?::[^{}]*)?\}|%\(\w+\)[sd]", text))


def _verbatim(text: str) -> set[str]:
    """Code, formulas, links and tags, which a translation must keep. Words in a formula may go."""
    return {re.sub(r"\\text\{[^{}]*\}|\s", "", each) for each in _VERBATIM.findall(text)}
