"""One MindRecord file, a shard, and the index beside it.

A shard is a JSON header and then pages of one size. The blobs of a group of rows fill one page, and
their scalars part of a "raw" page. Each piece begins with its length. The index, an SQLite file
whose name ends in .db, says where each row's two pieces are.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import msgpack
import numpy as np

from mslab.formats.mindrecord.rows import Schema

VERSION = "3.0"
LARGEST_HEADER = 2**27
_PLACES = [
    f"PAGE_{x.format(y)}" for y in ("RAW", "BLOB") for x in ("ID_{}", "OFFSET_{}", "OFFSET_{}_END")
]
_SQL_TYPES = {"int": "INTEGER", "flo": "NUMERIC", "str": "TEXT"}
_AGAIN = "Copy or write the file and its .db again."


class Shard:
    """The rows of one file, read when they are asked for. It keeps no file open."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.header = header = _header(self.path)
        self.stamp = _stamp(self.path)
        if header.get("version") != VERSION:  # 2.0 stored integers in another way
            raise RuntimeError(
                f"'{path}' has version {header.get('version')!r:.20} of the format, and mslab "
                f"reads {VERSION}. Write it again with a FileWriter."
            )
        try:
            (described,) = header["schema"]
            self.schema = Schema(described["schema"], described["desc"], described["blob_fields"])
            self.names = [os.path.basename(name) for name in header["shard_addresses"]]
            self.name, pages = self.names[header["shard_id"]], header["page"]
            self.indexed = [field["index_field"] for field in header["index_fields"] or ()]
            count = max((page["end_row_id"] for page in pages), default=0)
            size = max((self._start(p["page_id"]) + p["page_size"] for p in pages), default=0)
        except (LookupError, TypeError, ValueError) as error:
            raise RuntimeError(f"The header of '{path}' is damaged ({error!r}). {_AGAIN}") from None
        if self.stamp[0] < size:
            raise RuntimeError(
                f"'{path}' is cut short: it has {self.stamp[0]} of {size} bytes. {_AGAIN}"
            )
        self.spans = self._read_index(count, size)

    def __len__(self) -> int:
        return len(self.spans)

    def _start(self, page: Any) -> Any:
        return self.header["header_size"] + self.header["page_size"] * page

    def _read_index(self, count: int, size: int) -> np.ndarray:
        """For each row, where its scalars and its blob start and stop in the file."""
        index = Path(f"{self.path}.db")
        if not index.is_file():
            raise RuntimeError(f"The index '{index}' is missing. Copy it along with its file.")
        try:
            with closing(sqlite3.connect(":memory:")) as database:
                database.deserialize(index.read_bytes() or b"empty")
                names = database.execute("SELECT NAME FROM SHARD_NAME").fetchall()
                rows = database.execute(f"SELECT {','.join(_PLACES)} FROM INDEXES ORDER BY ROW_ID")
                places = np.array(rows.fetchall(), np.int64).reshape(-1, 2, 3)
        except (sqlite3.Error, TypeError, ValueError) as error:
            raise RuntimeError(f"The index '{index}' is damaged ({error}). {_AGAIN}") from None
        spans = self._start(places[..., :1]) + places[..., 1:]
        inside = ((spans >= 0) & (spans <= size)).all() and (np.diff(spans) >= 8).all()
        if names != [(self.name,)] or len(spans) != count or not inside:
            raise RuntimeError(f"The index '{index}' belongs to another file. {_AGAIN}")
        return np.asarray(spans)

    def pieces(self, number: int) -> list[bytes]:
        """A row as it is stored."""
        if _stamp(self.path) != self.stamp:
            raise RuntimeError(f"'{self.path}' has changed since it was opened. Open it anew.")
        found = []
        with open(self.path, "rb", buffering=0) as file:
            for start, stop in self.spans[number].tolist():
                file.seek(start)
                length = int.from_bytes(file.read(8), "little")
                if length != stop - start - 8:
                    raise RuntimeError(
                        f"Row {number} of '{self.path}' is not where its index says. The file is "
                        f"damaged, or the index belongs to another. {_AGAIN}"
                    )
                found.append(file.read(length))
        return found

    def row(self, number: int) -> dict[str, Any]:
        try:
            return self.schema.unpack(*self.pieces(number))
        except (LookupError, TypeError, ValueError):
            raise RuntimeError(f"Row {number} of '{self.path}' is damaged. {_AGAIN}") from None


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _header(path: Path) -> Any:
    if not path.is_file():
        if first := min(path.parent.glob(f"{path.name}0*"), default=None):
            raise ValueError(f"There is no file '{path}'. Give its first shard, '{first}'.")
        raise ValueError(f"There is no file '{path}'. A FileWriter makes it only in `commit()`.")
    with open(path, "rb") as file:
        start = file.read(9)
        length = int.from_bytes(start[:8], "little")
        if not start:
            raise RuntimeError(f"'{path}' is empty. Did its writer call `commit()`?")
        if start.startswith(b"SQLite"):
            raise RuntimeError(f"'{path}' is an index. Give the file's name without the .db.")
        if not any(start):
            raise RuntimeError(f"'{path}' has no header. Did its writer call `commit()`?")
        if start[8:] != b"{" or not 0 < length <= LARGEST_HEADER:
            raise RuntimeError(
                f"'{path}' is no MindRecord file, or it is packed, encrypted or damaged: it begins "
                f"with {start!r}."
            )
        text = b"{" + file.read(length - 1)
    if len(text) < length:
        raise RuntimeError(f"'{path}' is cut short within its header. {_AGAIN}")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RuntimeError(f"The header of '{path}' is damaged ({error}). {_AGAIN}") from None


def open_shards(files: Any) -> list[Shard]:
    """The files in a list; or for one file, all that were written together with it."""
    if isinstance(files, list | tuple):
        shards = [Shard(path) for path in files]
    elif len((given := Shard(files)).names) == 1:
        shards = [given]
    else:
        paths = [given.path.parent / name for name in given.names]
        if missing := [path.name for path in paths if not path.is_file()]:
            raise RuntimeError(
                f"'{files}' is one of {len(paths)} shards, but {missing[0]} is missing or renamed. "
                "Put it back. To read only some shards, give them in a list."
            )
        shards = [Shard(path) for path in paths]
    if not shards:
        raise ValueError("The list of MindRecord files is empty.")
    for shard in shards:
        if shard.schema.fields != shards[0].schema.fields:
            raise RuntimeError(f"'{shards[0].path}' and '{shard.path}' have different schemas.")
    return shards


def lay_out(sizes: Sequence[tuple[int, int]], page_size: int) -> tuple[list[Any], list[list[int]]]:
    """For rows whose two pieces have these sizes: the pages, and the index's first columns."""
    pages: list[dict[str, Any]] = []
    places, raw = [], None

    def add_page(kind: str, start: int = 0, stop: int = 0) -> dict[str, Any]:
        number = sum(page["page_type"] == kind for page in pages)
        page = {"page_id": len(pages), "page_type": kind, "page_type_id": number, "page_size": 0}
        pages.append(page | {"start_row_id": start, "end_row_id": stop, "row_group_ids": []})
        return pages[-1]

    for group, rows in enumerate(_groups(sizes, page_size)):
        blobs = add_page("BLOB_DATA", rows.start, rows.stop)
        if raw is None or raw["page_size"] + sum(8 + sizes[row][0] for row in rows) > page_size:
            raw = add_page("RAW_DATA")
        raw["row_group_ids"].append({"id": group, "offset": raw["page_size"]})
        for row in rows:
            places.append([row, group])
            for page, size in zip((raw, blobs), sizes[row], strict=True):
                places[-1] += [page["page_id"], page["page_size"], page["page_size"] + 8 + size]
                page["page_size"] += 8 + size
    return pages, places


def _groups(sizes: Sequence[tuple[int, int]], page_size: int) -> Iterator[range]:
    start = raw = blob = 0
    for row, (raw_size, blob_size) in enumerate(sizes):
        if max(raw + raw_size, blob + blob_size) + 8 > page_size:
            yield range(start, row)
            start, raw, blob = row, 0, 0
        raw, blob = raw + 8 + raw_size, blob + 8 + blob_size
    if sizes:
        yield range(start, len(sizes))


def write_shard(
    file: BinaryIO, header: dict[str, Any], places: list[list[int]], rows: Iterable[list[bytes]]
) -> bytes:
    """Put each row in its place, and return the contents of the index."""
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    if 8 + len(text) > header["header_size"]:
        raise RuntimeError(f"The header needs {8 + len(text)} bytes. Leave `set_header_size` out.")
    file.write(len(text).to_bytes(8, "little") + text)
    indexed, entries = [field["index_field"] for field in header["index_fields"] or ()], []
    for place, pieces in zip(places, rows, strict=True):
        for piece, page, offset in zip(pieces, place[2::3], place[3::3], strict=True):
            file.seek(header["header_size"] + header["page_size"] * page + offset)
            file.write(len(piece).to_bytes(8, "little") + piece)
        scalars = msgpack.unpackb(pieces[0])
        entries.append([*place, *(value for name in indexed for value in (0, scalars[name]))])
    return _index(header, indexed, entries)


def _index(header: dict[str, Any], indexed: list[str], entries: list[list[Any]]) -> bytes:
    columns = [f"{name} INT NOT NULL" for name in ("ROW_ID", "ROW_GROUP_ID", *_PLACES)]
    for number, name in enumerate(indexed):
        kind = _SQL_TYPES[header["schema"][0]["schema"][name]["type"][:3]]
        columns += [f"INC_{number} INT", f'"{name}_0" {kind}']
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE INDEXES({','.join(columns)}, PRIMARY KEY(ROW_ID))")
        database.executemany(f"INSERT INTO INDEXES VALUES({','.join('?' * len(columns))})", entries)
        database.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        name = header["shard_addresses"][header["shard_id"]]
        database.execute("INSERT INTO SHARD_NAME VALUES(?)", [name])
        database.commit()
        return database.serialize()
