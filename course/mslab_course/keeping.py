"""Translated lessons are kept in the user's cache, since making them all takes many seconds."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from mslab._base import columns, translation
from mslab._base.files import write_whole
from mslab_datasets import font

FOLDER = platformdirs.user_cache_path("mslab", appauthor=False) / "lessons"


def kept(master: Path, catalogue: Path, make: Callable[[], bytes]) -> bytes:
    """What `make` gives. A file begins with a digest of its sources and of the rest of itself."""
    code = catalogue.parent.name
    sources = _shared(master.parent, code) + _digest(master.read_bytes(), catalogue.read_bytes())
    path = FOLDER / code / master.stem
    with suppress(OSError):
        mark, _, content = path.read_bytes().partition(b"\n")
        if mark == _digest(sources, content):
            return content
    content = make()
    with suppress(OSError):
        write_whole(path, _digest(sources, content) + b"\n" + content)
    return content


@cache
def _shared(masters: Path, code: str) -> bytes:
    """Of the pictures, the font, the words and the code that any lesson may be made from."""
    paths = [*masters.glob("figures/*"), *Path(__file__).parent.rglob("*.py"), font.FILE]
    paths += [Path(font.__file__), Path(columns.__file__)]
    paths += (translation.CATALOGUES / code).glob("course.po")
    return _digest(*(path.read_bytes() for path in sorted(paths)))


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).hexdigest().encode()
