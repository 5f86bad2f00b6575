"""What every view needs: its JavaScript, its styles, and whether there is a notebook at all."""

import re
import sys
from pathlib import Path

STATIC = Path(__file__).resolve().parent / "static"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def script(entry: str) -> str:
    """An ES module joined with those it imports, since a widget reaches the page as one text.

    The modules then share one scope, so their top-level names must differ.
    """
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        source = (STATIC / name).read_text(encoding="utf-8")
        for needed in _IMPORT.findall(source):
            add(needed)
        sources.setdefault(name, _IMPORT.sub("", source))

    add(entry)
    return "\n".join(sources.values())


def styles(*names: str) -> str:
    return "\n".join((STATIC / name).read_text(encoding="utf-8") for name in ("base.css", *names))


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
