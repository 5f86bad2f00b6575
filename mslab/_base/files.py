"""Reading people's text files, and writing files so that a crash never leaves half of one."""

import io
import itertools
import os
import re
import stat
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
# chardet knows, a short Chinese text gets lost. Thai's 874 alone would take 猫 and 狗 for its own.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"]
_ENCODINGS += [f"cp{number}" for number in (932, 949, *range(1250, 1259))]
_ENCODINGS += ["iso8859-9"]  # chardet knows Turkish by this name, and answers cp1254
# Two Chinese labels score just above this. UTF-8 with a stray byte, taken for a code page, below.
_LEAST_CONFIDENCE = 0.01
_PHRASE = re.compile(rb"[ @-~]{0,40}(?:[\x80-\xff].?[ @-~]*)+")  # words with bytes beyond ASCII


def encoding_of(raw: bytes) -> str | None:
    """The encoding in which a text was saved, or None if the bytes are no text or none fits."""
    import chardet  # slow to import

    sample = raw if b"\0" in raw else _phrases(raw)
    found = chardet.detect(
        sample,
        max_bytes=max(len(sample), 1),
        prefer_superset=True,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
    )
    return found["encoding"] if found["confidence"] >= _LEAST_CONFIDENCE else None


def _phrases(raw: bytes) -> bytes:
    """What chardet learns from: the phrases beyond ASCII, once each.

    It weighs only the first 16 kB, and it rules out Chinese if a few characters keep repeating,
    as they do in a column of labels.
    """
    lines = (line for line in io.BytesIO(raw) if not line.isascii())
    phrases = (found[0] for line in lines for found in _PHRASE.finditer(line))
    sample = b"".join(each + b"\n" for each in dict.fromkeys(itertools.islice(phrases, 100_000)))
    return sample if raw[-1:].isascii() else sample[:-1]  # a file that is cut short stays so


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
    """Open a temporary file that takes the place of `path` only once it is complete.

    Whoever could not read the old file cannot read the new one.
    """
    path = Path(path)
    draft = new_draft(path.parent, permissions(path))
    try:
        with open(draft, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # there is no old file, or the disk keeps no permissions
            if os.name != "nt" and path.is_file():
                os.chmod(draft, permissions(path))  # also the bits that the umask took away
                os.chown(draft, -1, path.stat().st_gid)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    put_in_place(draft, path)


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """`atomic_write` for content that is at hand. It also makes the folders on the way."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)


def permissions(path: str | os.PathLike[str], default: int = 0o666) -> int:
    """Who may read, write and run what is at `path`. It is `default` if nothing is there."""
    try:
        return stat.S_IMODE(os.stat(path).st_mode) & 0o777
    except OSError:
        return default


def new_draft(folder: str | os.PathLike[str], allowed: int = 0o666) -> Path:
    """An empty, hidden file. From its first byte on, others may do with it at most `allowed`."""
    draft = Path(folder, f".{uuid.uuid4().hex[:12]}.part")
    draft.touch(allowed | 0o600, exist_ok=False)
    return draft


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
