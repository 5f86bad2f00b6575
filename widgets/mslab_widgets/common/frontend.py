"""What every view needs: its JavaScript, its styles, and whether there is a notebook at all."""

import re
import sys
from pathlib import Path
from typing import Any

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
    return "\n".join(sources.values())


def styles(*names: str) -> str:
    return "\n".join(
        (WIDGETS / name).read_text(encoding="utf-8") for name in ("common/base.css", *names)
    )


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
