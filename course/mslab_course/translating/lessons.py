"""A master in another language, from the catalogue beside it."""

import copy
import re
from pathlib import Path

from nbformat import NotebookNode

from mslab._base import translation
from mslab_course import figures, regions
from mslab_course.translating import cells
from mslab_course.translating.cells import Translate
from mslab_datasets import font

_PARAGRAPH = re.compile(r"(?ms)^```.*?^```$|^[^\n]+(?:\n(?!```)[^\n]+)*")
_NO_PROSE = re.compile(r"(?s)```.*?```|`[^`]*`|\$\$.*?\$\$|\$[^$]*\$|<[^<>]*>")
_LABEL = re.compile(r"(?s)(<text\b[^>]*>)(.*?)(?=</text>)")


def catalogue_of(master: Path, language: str) -> Path:
    return master.parent / language / f"{master.stem}.po"


def in_language(master: NotebookNode, path: Path, language: str) -> NotebookNode:
    """The master at `path` in `language`, or as it is if it has no such catalogue."""
    if not (catalogue := catalogue_of(path, language)).is_file():
        return master
    messages = translation.read(catalogue)
    edition = translated(master, path.parent, lambda text: messages.get(text, text))
    edition.metadata["mslab_language"] = language
    return edition


def language_of(notebook: NotebookNode) -> str:
    return str(notebook.metadata.get("mslab_language", translation.ENGLISH))


def translated(master: NotebookNode, folder: Path, translate: Translate) -> NotebookNode:
    """It has its pictures embedded, and no hidden tests: those are about the English master."""
    edition = copy.deepcopy(master)
    code = [cell for cell in edition.cells if cell.cell_type == "code"]
    for cell in code:
        cell.source = regions.without(cell.source, regions.HIDDEN)
    verdicts = dict.fromkeys(master.metadata.get("mslab_words", []), True)
    verdicts |= {key: False for cell in code for key in cells.keys_in(cell.source)}
    for cell in edition.cells:
        if cell.cell_type == "code":
            cell.source = cells.translated(cell.source, translate, verdicts)
        else:
            text = _PARAGRAPH.sub(
                lambda m: translate(m[0]) if _has_prose(m[0]) else m[0], cell.source
            )
            cell.source = figures.embedded(text, folder, lambda svg: _relabelled(svg, translate))
    return edition


def _has_prose(markdown: str) -> bool:
    in_formula_or_code = re.search(r"\\text\{|# [A-Za-z]|^```(text)?\n", markdown)
    return bool(in_formula_or_code or re.search("[A-Za-z]{2}", _NO_PROSE.sub("", markdown)))


def _relabelled(svg: str, translate: Translate) -> str:
    """A picture cannot use the page's fonts, so it brings the characters that it needs."""
    svg = _LABEL.sub(lambda m: m[1] + (translate(m[2]) if _has_prose(m[2]) else m[2]), svg)
    if face := font.embedded_face(svg):
        svg = re.sub("(?=</style>)", face, svg, count=1)
        svg = re.sub(r"(?<=serif)(?=[; ])", f", {font.FALLBACKS}", svg)
    return svg
