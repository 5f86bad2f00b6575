"""Reading people's text files, and writing files so that a crash never leaves half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def encoding_of(raw: bytes) -> str | None:
    """The encoding in which a text was saved, or None if the bytes are no text."""
    import chardet  # slow to import

    whole = max(len(raw), 1)  # the first letter outside ASCII may come last
    found = chardet.detect(raw, max_bytes=whole, prefer_superset=True, no_match_encoding=None)
    return found["encoding"]


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` only once it is complete."""
    path = Path(path)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        with open(draft, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
