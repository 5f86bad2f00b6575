"""Reading IDX, the file format of MNIST: a short header, and then one byte for each value."""

from __future__ import annotations

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

_GZIP = b"\x1f\x8b"
_MOST_COMPRESSION = 1032  # no gzip file holds more than this many times its own size
_LIMIT = 2**32  # bytes; MNIST has 47 million
_NAME = re.compile(
    r"(?:.*[-_. ])?(train|t10k|test)[-_. ](images|labels)[-_. ]idx[13][-_. ]ubyte"
    r"( ?\(\d+\))?(\.gz)?",  # a browser calls a second download "name (1)"
    re.IGNORECASE,
)


def candidates(folder: Path) -> Iterator[tuple[tuple[str, str], Path]]:
    """Each IDX file in a folder, with its part (train or test) and kind (images or labels)."""
    for path in sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name)):
        if (match := _NAME.fullmatch(path.name)) and not path.name.startswith("."):
            if path.is_dir():  # some unpackers put each file into a folder of the same name
                yield from candidates(path)
            else:
                yield ("train" if match[1].lower() == "train" else "test", match[2].lower()), path


def find(folder: Path) -> dict[tuple[str, str], Path]:
    """One file of each part and kind. The shortest name wins: unpacked rather than `.gz`."""
    return dict(reversed(list(candidates(folder))))


def read(path: Path, kind: str) -> np.ndarray:
    """The images (count, height, width) or labels (count,) in a file, gzipped or not."""
    with open(path, "rb") as raw:
        packed = raw.read(2) == _GZIP  # browsers unpack files without renaming them, so look inside
        raw.seek(0)
        try:
            file: Any = gzip.GzipFile(fileobj=raw) if packed else raw
            shape = _read_header(file, path, kind)
            room = path.stat().st_size * (_MOST_COMPRESSION if packed else 1) - file.tell()
            return _read_values(file, path, shape, room)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            if isinstance(error, EOFError):
                raise unreadable(path, "It is a gzip archive that is cut short.") from None
            raise unreadable(path, "It is a gzip archive that is damaged.") from None


def _read_header(file: Any, path: Path, kind: str) -> tuple[int, ...]:
    axes = 3 if kind == "images" else 1
    header = file.read(4 + 4 * axes)
    if header[:4] != bytes([0, 0, 8, axes]):
        raise unreadable(
            path, what_else(header + file.read(500)) or f"It is not an IDX file of {kind}."
        )
    if len(header) < 4 + 4 * axes:
        raise unreadable(path, "It is cut short within its header.")
    return struct.unpack(f">{axes}I", header[4:])


def _read_values(file: Any, path: Path, shape: tuple[int, ...], room: int) -> np.ndarray:
    size = math.prod(shape)
    promise = f"Its header promises {' x '.join(map(str, shape))} values."
    if size > room:
        raise unreadable(path, f"It is cut short. {promise} That is more than it holds.")
    if not 0 < size <= _LIMIT:
        raise unreadable(path, f"{promise} Under 1 byte or over 4 GB cannot be used.")
    values = bytearray()  # grows with what is really there, not with what the header says
    while len(values) < size and (piece := file.read(min(size - len(values), 2**20))):
        values += piece
    if len(values) < size:
        raise unreadable(path, f"It is cut short. {promise} It holds {len(values)}.")
    if file.read(1):  # reaching the end also makes gzip test its checksum
        raise unreadable(path, f"It is too long. {promise} It holds more.")
    return np.frombuffer(values, np.uint8).reshape(shape)


def what_else(start: bytes) -> str | None:
    """What a file that starts like this is, if it is something that people get by mistake."""
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if not start:
        return "It is empty."
    if text.startswith((b"<!doctype", b"<html", b"<head", b"<?xml", b"<body", b"<!--")):
        return (
            "It is a web page (HTML), probably an error page that was saved in place of the data."
        )
    if text.startswith(b"version https://git-lfs"):
        return "It is a Git LFS pointer to the data (`git lfs pull` fetches it)."
    if start.startswith((b"PK\3\4", b"Rar!", b"7z\xbc\xaf", _GZIP)):
        return "It is an archive that has to be unpacked first."
    return None


def unreadable(path: Path, cause: str) -> RuntimeError:
    return RuntimeError(
        f"The file '{path}' cannot be read. {cause} Replace it with a complete, fresh copy."
    )
