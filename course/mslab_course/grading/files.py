"""Listing what was handed in. Archives are read in memory, so nothing in them reaches the disk."""

import io
import os
import re
import struct
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mslab_course.grading.job import MB, REPORT_SIGN, Refusal
from mslab_course.grading.notebooks import LARGEST, Unreadable

MOST_FILES = 100_000
LARGEST_ARCHIVE = 8192 * MB  # unpacked, of one that is named in the command
LARGEST_INNER = 256 * MB  # packed or unpacked, of one that lies in a folder or another archive
_LITTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    RuntimeError,
    OSError,
    struct.error,
)


@dataclass(frozen=True)
class Entry:
    """A file, or a folder. An archive counts as a folder."""

    parts: tuple[str, ...]  # its path, beginning with the last part of the command's PATH
    changed: float = 0
    content: Callable[[], bytes] | None = None  # for what is named like a notebook
    problem: str = ""  # for any other file: completes "The file ..."

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def is_folder(self) -> bool:
        return not (self.content or self.problem)


def entries(path: Path, ignore: set[Path], stack: ExitStack, alone: bool) -> list[Entry]:
    """All that is in `path`. Its archive stays open until `stack` closes.

    An unreadable archive among several paths is one student's. `alone`, it is the whole class.
    """
    name: tuple[str, ...] = (_on_disk(path.resolve().name),)
    if not path.exists():
        raise Refusal(f"there is no file or folder {path}.")
    if path.is_dir():
        found = _in_folder(path.resolve(), name, ignore)
    elif path.suffix.lower() == ".zip":
        try:
            archive = stack.enter_context(_opened(path, LARGEST_ARCHIVE))
        except Unreadable as error:
            if alone:
                raise Refusal(f"{path} {error}.") from None
            return [Entry(name, problem=str(error))]
        found = _in_archive(archive, name, False, partial(_member, archive))
    else:
        parts = (_on_disk(path.resolve().parent.name), *name)  # the folder may name the student
        return [Entry(parts, path.stat().st_mtime, partial(_file, path, LARGEST))]
    listed = []
    for entry in found:
        listed.append(entry)
        if len(listed) > MOST_FILES:
            raise Refusal(f"{path} holds more than {MOST_FILES:,} files. Name a smaller folder.")
    return listed


def decoded(raw: bytes) -> str | None:
    """Text in UTF-8, or in GBK as a Chinese Windows writes it, or else None."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        text = raw.decode("gbk", errors="replace")
    # Two letters of another alphabet often pass for a GBK character, but seldom for a common one.
    chinese = [letter for letter in text if not letter.isascii()]
    common = [c for c in chinese if c.encode("gb2312", errors="ignore")[:1] >= b"\xb0"]
    return text if "\ufffd" not in text and 2 * len(common) >= len(chinese) else None


def _on_disk(name: str) -> str:
    raw = os.fsencode(name)  # unzip leaves GBK names as they are
    return decoded(raw) or raw.decode("cp437")


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def _in_folder(folder: Path, parts: tuple[str, ...], ignore: set[Path]) -> Iterator[Entry]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield Entry(parts, problem=f"cannot be opened ({error.strerror})")
        return
    for path in paths:
        here = (*parts, _on_disk(path.name))
        if _is_litter(path.name) or path in ignore or os.path.exists(path / REPORT_SIGN):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            yield Entry(here, problem="is a link or a device, which is never followed")
        elif not path.is_dir():
            yield from _classified(here, path.stat().st_mtime, False, partial(_file, path))
        elif len(here) < 50:
            yield Entry(here)
            yield from _in_folder(path, here, ignore)


def _classified(
    parts: tuple[str, ...], changed: float, nested: bool, read: Callable[[int], bytes]
) -> Iterator[Entry]:
    name = parts[-1].lower()
    if name.endswith(".zip") and nested:
        yield Entry(parts, problem="is an archive inside another: unpack that one first")
    elif name.endswith(".zip"):
        yield Entry(parts)

        def member(info: zipfile.ZipInfo, largest: int) -> bytes:  # no inner archive is kept open
            with _opened(io.BytesIO(read(LARGEST_INNER)), LARGEST_INNER) as archive:
                return _member(archive, info, largest)

        try:
            with _opened(io.BytesIO(read(LARGEST_INNER)), LARGEST_INNER, 5000) as archive:
                yield from _in_archive(archive, parts, True, member)
        except Unreadable as error:
            yield Entry(parts, problem=str(error))
    elif re.search(r"\.ipynb([^.]*|\.txt|\.json)$", name):
        yield Entry(parts, changed, partial(read, LARGEST))
    elif name.endswith((".rar", ".7z", ".tar", ".gz", ".tgz")):
        yield Entry(parts, problem="is an archive but no zip file: unpack it first")
    else:
        yield Entry(parts, problem="is not a notebook")


def _opened(file: Path | io.BytesIO, largest: int, most: int = MOST_FILES) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE:
        raise Unreadable("is damaged, or is no zip file") from None
    members = archive.infolist()
    if sum(each.file_size for each in members) > largest or len(members) > most:
        archive.close()
        raise Unreadable(f"unpacks to more than {largest // MB:,} MB or {most:,} files")
    return archive


def _in_archive(
    archive: zipfile.ZipFile,
    parts: tuple[str, ...],
    nested: bool,
    read: Callable[[zipfile.ZipInfo, int], bytes],
) -> Iterator[Entry]:
    for info in archive.infolist():
        name = info.orig_filename
        if not info.flag_bits & 0x800:  # the flag for UTF-8
            name = decoded(name.encode("cp437")) or name
        inner = [part[-255:] for part in re.split(r"[/\\]", name) if part.strip(".")][:50]
        litter = next((n for n, part in enumerate(inner) if _is_litter(part)), None)
        if litter is not None or name.endswith(("/", "\\")):
            if inner[:litter]:  # a student whose folder holds only litter still gets a row
                yield Entry((*parts, *inner[:litter]))
        elif inner:
            changed = time.mktime((*info.date_time, 0, 0, -1))
            yield from _classified((*parts, *inner), changed, nested, partial(read, info))


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, largest: int) -> bytes:
    _check_size(info.file_size, largest)
    if info.flag_bits & 1:
        raise Unreadable("is locked with a password")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("is packed in an unusual way: unpack its archive first")
    try:
        with archive.open(info) as file:
            return file.read(info.file_size + 1)  # in bounded steps, whatever the header claims
    except _DAMAGE:
        raise Unreadable("is damaged inside its archive") from None


def _file(path: Path, largest: int) -> bytes:
    try:
        _check_size(path.stat().st_size, largest)
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror})") from None


def _check_size(size: int, largest: int) -> None:
    if size > largest:
        raise Unreadable(f"is larger than {largest // MB} MB")
