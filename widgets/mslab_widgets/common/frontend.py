"""What every view needs: its JavaScript, its styles, and whether there is a notebook at all."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from mslab._base import translation
from mslab_datasets.font import FALLBACKS

Json = dict[str, Any]

WIDGETS = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r'^import \{[^}]*\} from "([\w./]+)";\n', re.MULTILINE)


def script(*entries: str) -> str:
    """ES modules joined with those they import, since a widget reaches the page as one text.

    The modules then share one scope, so their top-level names must differ.
    """
    sources: dict[Path, str] = {}

    def add(path: Path) -> None:
        source = path.read_text(encoding="utf-8")
        for needed in _IMPORT.findall(source):
            add((path.parent / needed).resolve())
        sources.setdefault(path, _IMPORT.sub("", source))

    for entry in entries:
        add(WIDGETS / entry)
    return "\n".join(sources.values()).replace("const GIVEN = {}", f"const GIVEN = {_given()}", 1)


def _given() -> str:
    """What translation.js needs to know of the user's language, as a JavaScript object."""
    language = translation.language()
    given, path = {"fonts": json.dumps(FALLBACKS)}, translation.CATALOGUES / language / "scripts.po"
    if path.exists():
        from babel.messages.plurals import get_plural

        entries = translation.read(path).items()
        messages = {text if isinstance(text, str) else text[0]: each for text, each in entries}
        given["language"] = json.dumps(language.replace("_", "-"))
        given["messages"] = json.dumps(messages, ensure_ascii=False)
        given["plural"] = f"(n) => {get_plural(language).plural_expr}"  # C, and JavaScript too
    return "{" + ", ".join(f"{name}: {code}" for name, code in given.items()) + "}"


def styles(*names: str) -> str:
    sheets = ((WIDGETS / name).read_text(encoding="utf-8") for name in ("common/base.css", *names))
    return "\n".join([f".mslab {{ --mslab-fallbacks: {FALLBACKS}; }}", *sheets])


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
