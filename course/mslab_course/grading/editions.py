"""The language of a handed-in notebook, whose metadata may have been stripped."""

import re

from mslab._base.translation import ENGLISH, languages
from mslab_course.grading.chapters import Chapter
from mslab_course.grading.notebooks import Notebook, unsealed

NOTE = "# mslab_language: "  # `mslab assign` puts this line under each seal


def language_of(notebook: Notebook, chapter: Chapter) -> str:
    """What it says of itself, or else the edition of which it holds the most lines."""
    if notebook.language in languages():
        return notebook.language
    text = "\n".join(unsealed(cell) or cell.source for cell in notebook.cells)
    if (noted := re.search(rf"(?m)^{NOTE}(\w+)$", text)) and noted[1] in languages():
        return noted[1]
    lines = set(text.splitlines())

    def shared(code: str) -> int:
        return len(lines & {x for c in chapter.edition(code).cells for x in c.source.splitlines()})

    return max([ENGLISH, *chapter.translations], key=shared)
