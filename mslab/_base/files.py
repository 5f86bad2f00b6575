"""Reading people's text files, and writing files so that a crash never leaves half of one."""

import io
import itertools
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

T = TypeVar("T")

# Seconds. Windows alone refuses to replace or delete a file while any program has it open.
PATIENCE = 10 if os.name == "nt" else 0
# What people's programs save: Unicode, and Windows' code pages. Among all the encodings that
# chardet knows, a short Chinese text gets lost.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"]
_ENCODINGS += [f"cp{number}" for number in (874, 932, 949, *range(1250, 1259))]
_ENCODINGS += ["iso8859-9"]  # chardet knows Turkish by this name, and answers cp1254


def encoding_of(raw: bytes) -> str | None:
    """The encoding in which a text was saved, or None if the bytes are no text."""
    import chardet  # slow to import

    if b"\0" not in raw:  # chardet weighs only the first 16 kB, and plain ASCII tells it nothing
        raw = b"".join(line for line in io.BytesIO(raw) if not line.isascii())
    found = chardet.detect(
        raw,
        max_bytes=max(len(raw), 1),
        prefer_superset=True,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
    )
    return found["encoding"]


def patiently(action: Callable[[], T]) -> T:
    """Do something to a file that a viewer, an upload or a virus scanner may hold for a moment."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()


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
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    put_in_place(draft, path)


def put_in_place(draft: Path, path: Path) -> None:
    """Give a complete file its name. If that fails, it is kept, and the error says where."""
    try:
        patiently(lambda: os.replace(draft, path))
    except OSError as error:
        if os.path.isdir(path) or not draft.exists():  # a mistaken call, and no accident
            draft.unlink(missing_ok=True)
            raise
        kept = _set_aside(draft, path)
        if isinstance(error, PermissionError):
            message = f"{path} is open in another program, or is read-only."
        else:
            message = f"No file can be saved as {path} ({error.strerror})."
        raise OSError(error.errno, f"{message} The new file is kept as {kept}") from None


def _set_aside(draft: Path, path: Path) -> Path:
    """Rename the draft of `net.ckpt` to `net (2).ckpt`, or to the next name that is free."""
    names = (path.with_stem(f"{path.stem} ({number})") for number in itertools.count(2))
    try:
        return draft.rename(next(name for name in names if not os.path.lexists(name)))
    except OSError:
        return draft
