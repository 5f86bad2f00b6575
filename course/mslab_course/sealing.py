"""Cells that hold answers, packed so that a learner does not read them by accident.

A seal is a wrapper, not a lock: `print(unseal(text))` shows anyone what a cell will run.
"""

import base64
import zlib
from typing import Any

FORMAT = "1"
LARGEST = 1 << 20  # bytes of source


def seal(source: str) -> str:
    return f"{FORMAT}:{base64.b64encode(zlib.compress(source.encode(), 9)).decode()}"


def unseal(sealed: str) -> str:
    """The source code inside a sealed cell."""
    version, _, packed = "".join(sealed.split()).partition(":")
    if version.isdigit() and version != FORMAT:
        raise ValueError("This cell was made by a newer mslab. Upgrade mslab to run it.")
    try:
        unpacker = zlib.decompressobj()
        source = unpacker.decompress(base64.b64decode(packed), LARGEST)
        if not unpacker.eof:
            raise ValueError
        return source.decode()
    except (ValueError, zlib.error):
        raise ValueError(
            "The sealed text in this cell was changed. Undo the change, or rename this notebook "
            "and start the course again to get a fresh copy beside it."
        ) from None


def run_sealed(sealed: str, names: dict[str, Any]) -> None:
    """Run a sealed cell. It sees the notebook's `names`, and adds none to them."""
    exec(compile(unseal(sealed), "<sealed cell>", "exec"), dict(names))
