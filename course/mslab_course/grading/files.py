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
from functools import lru_cache, partial
from pathlib import Path
from unicodedata import normalize

from mslab._base.translation import (
    tr,
    tr_later,
)
from mslab_course.grading import notebooks
from mslab_course.grading.job import MB, REPORT_SIGN, Refusal
from mslab_course.grading.notebooks import LARGEST, Notebook, Unreadable
from mslab_course.grading.wording import told

MOST_FILES = 100_000
LARGEST_ARCHIVE = 8192 * MB  # unpacked, of one that is named in the command
LARGEST_INNER = 256 * MB  # packed or unpacked, of one that lies in a folder or another archive
DEEPEST = 4  # archives within archives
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
    problem: str = ""  # what is wrong with any other file
    text: Callable[[], bytes] | None = None  # for a text file, which may be a platform's receipt
    is_spare: bool = False  # a picture or a data file, which can hold no notebook

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def is_folder(self) -> bool:
        return not (self.content or self.problem)

    def notebook(self) -> Notebook:
        if not self.content:
            raise Unreadable(self.problem or tr_later("It holds no notebook."))
        return notebooks.read(self.content())


@dataclass
class _Room:
    """What an archive and all those inside it have unpacked to so far."""

    size: int = 0
    files: int = 0

    def take(self, size: int, files: int) -> None:
        self.size, self.files = self.size + size, self.files + files
        if self.size > 4 * LARGEST_INNER or self.files > 20_000:
            raise Unreadable(
                tr_later("It is in an archive that holds too much: unpack that one first.")
            )


def entries(path: Path, ignore: set[Path], stack: ExitStack, alone: bool) -> list[Entry]:
    """All that is in `path`. Its archive stays open until `stack` closes.

    An unreadable archive among several paths is one student's. `alone`, it is the whole class.
    """
    name = tuple(_on_disk(path.resolve().name))
    stack.callback(_packed.cache_clear)
    if not path.exists():
        raise Refusal(tr("there is no file or folder {path}.", path=path))
    if path.is_dir():
        found = _in_folder(path.resolve(), name, ignore)
    elif path.suffix.lower() == ".zip":
        try:
            archive = stack.enter_context(_opened(path, LARGEST_ARCHIVE))
        except Unreadable as error:
            if alone:
                raise Refusal(told(f"{path}: {error}")) from None
            return [Entry(name, problem=str(error))]
        found = _in_archive(archive, name, partial(_member, archive))
    else:
        parts = (*_on_disk(path.resolve().parent.name), *name)  # the folder may name the student
        return [Entry(parts, path.stat().st_mtime, partial(read_file, path, LARGEST))]
    listed = []
    for entry in found:
        listed.append(entry)
        if len(listed) > MOST_FILES:
            raise Refusal(
                tr(
                    "{path} holds more than {most_files:,} files. Name a smaller folder.",
                    path=path,
                    most_files=MOST_FILES,
                )
            )
    return listed


def _decoded(names: list[bytes]) -> list[str]:
    """Names that do not say their encoding. It is decided once for all, since one name is too few.

    Many Chinese names in GBK are valid UTF-8 too, where they spell nothing: 郑伟 is U+05A3 U+03B0.
    """
    as_utf8 = [name.decode(errors="surrogateescape") for name in names]
    # Three bytes to a letter do not come about by chance, so such a name is UTF-8 in any company.
    open_ = {n: name for n, name in enumerate(names) if not _is_wide_utf8(as_utf8[n])}
    raw = b"\n".join(dict.fromkeys(name for name in open_.values() if not name.isascii()))
    runs = re.findall(r"[^\0-\x7f]+", normalize("NFC", raw.decode(errors="surrogateescape")))
    is_utf8 = not re.search("[\udc80-\udcff]", "".join(runs))
    if is_utf8 and (all(map(_is_one_alphabet, runs)) or not _is_chinese(raw)):
        return as_utf8
    encoding = "gb18030" if _is_chinese(raw) else "cp437"  # which the zip format prescribes
    return [
        name.decode(encoding, errors="replace") if n in open_ else as_utf8[n]
        for n, name in enumerate(names)
    ]


def _is_wide_utf8(name: str) -> bool:
    return max(name, default="") >= "\u0800" and not re.search("[\udc80-\udcff]", name)


def _is_one_alphabet(letters: str) -> bool:
    pages = [*(f"cp125{n}" for n in range(9)), "iso8859_16"]
    fits = any(letters.encode(page, errors="ignore").decode(page) == letters for page in pages)
    return fits and letters.isalpha()


def _is_chinese(raw: bytes) -> bool:
    """Two letters of another alphabet often pass for a GBK character, but seldom a common one."""
    text = raw.decode("gb18030", errors="replace")
    wide = [letter for letter in text if not letter.isascii()]
    common = [c for c in wide if c.encode("gb2312", errors="ignore")[:1] >= b"\xb0"]
    return "\ufffd" not in text and 2 * len(common) >= len(wide)


def _on_disk(*names: str) -> list[str]:
    """On Linux, unzip leaves an archive's names as they are."""
    is_raw = os.name == "posix" and re.search("[\udc80-\udcff]", "".join(names))
    return _decoded(list(map(os.fsencode, names))) if is_raw else list(names)


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def _in_folder(folder: Path, parts: tuple[str, ...], ignore: set[Path]) -> Iterator[Entry]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield Entry(
            parts,
            problem=tr_later("It cannot be opened ({strerror}).").format(strerror=error.strerror),
        )
        return
    for path, name in zip(paths, _on_disk(*(path.name for path in paths)), strict=True):
        here = (*parts, name)
        if _is_litter(path.name) or path in ignore or os.path.exists(path / REPORT_SIGN):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            yield Entry(
                here, problem=tr_later("It is a link or a device, which is never followed.")
            )
        elif not path.is_dir():
            yield from _classified(here, path.stat().st_mtime, partial(read_file, path))
        elif len(here) < 50:
            yield Entry(here)
            yield from _in_folder(path, here, ignore)
        else:
            yield Entry(here, problem=tr_later("It lies 50 folders deep, and was not opened."))


def _classified(
    parts: tuple[str, ...], changed: float, read: Callable[[int], bytes], room: _Room | None = None
) -> Iterator[Entry]:
    name = parts[-1].lower()
    if name.endswith(".zip"):
        yield Entry(parts)
        try:
            yield from _in_inner(parts, read, room or _Room())
        except Unreadable as error:
            yield Entry(parts, problem=str(error))
    elif re.search(r"\.ipynb([^.]*|\.txt|\.json)$", name):
        yield Entry(parts, changed, partial(read, LARGEST))
    elif name.endswith((".rar", ".7z", ".tar", ".gz", ".tgz")):
        yield Entry(parts, problem=tr_later("It is an archive but no zip file: unpack it first."))
    else:
        text = partial(read, MB) if name.endswith(".txt") else None
        yield Entry(parts, problem=tr_later("It is not a notebook."), text=text, is_spare=True)


def _in_inner(parts: tuple[str, ...], read: Callable[[int], bytes], room: _Room) -> Iterator[Entry]:
    """An archive in a folder or in another, as Chaoxing has one for each student."""

    def member(info: zipfile.ZipInfo, largest: int) -> bytes:  # no inner archive is kept open
        with _opened(io.BytesIO(_packed(read)), LARGEST_INNER) as archive:
            return _member(archive, info, largest)

    if sum(part.lower().endswith(".zip") for part in parts) > DEEPEST:
        raise Unreadable(
            tr_later("It lies inside {deepest} other archives: unpack them first.").format(
                deepest=DEEPEST
            )
        )
    room.take(0, 0)
    with _opened(io.BytesIO(_packed(read)), LARGEST_INNER, 5000) as archive:
        room.take(sum(each.file_size for each in archive.infolist()), len(archive.infolist()))
        yield from _in_archive(archive, parts, member, room)


@lru_cache(maxsize=2)  # so that a class's archive is not unpacked anew for each student's
def _packed(read: Callable[[int], bytes]) -> bytes:
    return read(LARGEST_INNER)


def _opened(file: Path | io.BytesIO, largest: int, most: int = MOST_FILES) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE:
        raise Unreadable(tr_later("It is damaged, or is no zip file.")) from None
    members = archive.infolist()
    if sum(each.file_size for each in members) > largest or len(members) > most:
        archive.close()
        raise Unreadable(
            tr_later("It unpacks to more than {largest:,} MB or {most:,} files.").format(
                largest=largest // MB, most=most
            )
        )
    return archive


def _in_archive(
    archive: zipfile.ZipFile,
    parts: tuple[str, ...],
    read: Callable[[zipfile.ZipInfo, int], bytes],
    room: _Room | None = None,
) -> Iterator[Entry]:
    bare = [info for info in archive.infolist() if not info.flag_bits & 0x800]  # the flag of UTF-8
    names = dict(zip(bare, _decoded([i.orig_filename.encode("cp437") for i in bare]), strict=True))
    for info in archive.infolist():
        name = names.get(info, info.orig_filename)
        inner = [part[-255:] for part in re.split(r"[/\\]", name) if part.strip(".")][:50]
        litter = next((n for n, part in enumerate(inner) if _is_litter(part)), None)
        if litter is not None or name.endswith(("/", "\\")):
            if inner[:litter]:  # a student whose folder holds only litter still gets a row
                yield Entry((*parts, *inner[:litter]))
        elif inner:
            changed = time.mktime((*info.date_time, 0, 0, -1))
            yield from _classified((*parts, *inner), changed, partial(read, info), room)


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, largest: int) -> bytes:
    _check_size(info.file_size, largest)
    if info.flag_bits & 1:
        raise Unreadable(tr_later("It is locked with a password."))
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable(tr_later("It is packed in an unusual way: unpack its archive first."))
    try:
        with archive.open(info) as file:
            return file.read(info.file_size + 1)  # in bounded steps, whatever the header claims
    except _DAMAGE:
        raise Unreadable(tr_later("It is damaged inside its archive.")) from None


def read_file(path: Path, largest: int) -> bytes:
    try:
        _check_size(path.stat().st_size, largest)
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(
            tr_later("It cannot be read ({strerror}).").format(strerror=error.strerror)
        ) from None


def _check_size(size: int, largest: int) -> None:
    if size > largest:
        raise Unreadable(tr_later("It is larger than {largest} MB.").format(largest=largest // MB))
