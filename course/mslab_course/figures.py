"""A lesson's pictures go into the notebook, so that it can be moved, exported and handed in."""

import base64
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

_TYPES = {"svg": "svg+xml", "png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif"}
_CODE = r"(?s:```.*?```)|`[^`\n]*`"
_PICTURE = re.compile(rf"{_CODE}|(!\[[^\]]*\])\(([^():\n]+\.({'|'.join(_TYPES)}))\)", re.IGNORECASE)


def embedded(markdown: str, folder: Path, relabel: Callable[[str], str] | None = None) -> str:
    """Each picture's bytes come last, out of the way of a learner who opens the cell.

    They are no attachments, because JupyterLab shows no SVG from those.
    """
    addresses: list[str] = []

    def embed(match: re.Match[str]) -> str:
        description, path, kind = match.groups()
        if not path:
            return match[0]
        content = (folder / unquote(path)).read_bytes()
        if relabel and kind == "svg":
            content = relabel(content.decode()).encode()
        label = f"[picture {len(addresses) + 1}]"
        packed = base64.b64encode(content).decode()
        addresses.append(f"{label}: data:image/{_TYPES[kind.lower()]};base64,{packed}")
        return description + label

    return "\n\n".join([_PICTURE.sub(embed, markdown), *addresses])
