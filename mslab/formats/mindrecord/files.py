"""FileWriter and FileReader."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from mslab._base import checks
from mslab._base.files import atomic_write
from mslab._base.notices import say
from mslab.formats.mindrecord.rows import Schema
from mslab.formats.mindrecord.shards import (
    LARGEST_HEADER,
    VERSION,
    lay_out,
    open_shards,
    write_shard,
)

_LARGEST_PAGE = 2**28


class FileWriter:
    """Writes rows into `shard_num` files: `add_schema`, then `write_raw_data`, then `commit`.

    Until `commit`, rows wait in a temporary file, and older files stay as they are.
    """

    def __init__(self, file_name: Any, shard_num: int = 1, overwrite: bool = False) -> None:
        digits = len(str(checks.integer("shard_num", shard_num, 1, 1000) - 1))
        endings = [f"{number:0{digits}}" for number in range(shard_num)] if shard_num > 1 else [""]
        self.__paths = [Path(os.fspath(file_name) + ending).absolute() for ending in endings]
        self.__overwrite = checks.flag("overwrite", overwrite)
        self.__schema: Schema | None = None
        self.__indexed: list[str] = []
        self.__header_size = self.__page_size = 0  # unless they are set, just large enough
        self.__spool: IO[bytes] | None = None
        # For each shard's rows: the place in the spool, and the sizes of the two pieces.
        self.__rows: list[list[tuple[int, int, int]]] = [[] for _ in endings]
        self.__independent = self.__closed = self.__appending = False

    @classmethod
    def open_for_append(cls, file_name: Any) -> FileWriter:
        """A writer that holds the rows of an existing file, and of its sibling shards."""
        shards = open_shards(file_name)
        writer = cls(file_name, len(shards), overwrite=True)
        writer.__paths, writer.__appending = [shard.path for shard in shards], True
        writer.__schema, writer.__indexed = shards[0].schema, shards[0].indexed
        for number, shard in enumerate(shards):
            for row in range(len(shard)):
                writer.__keep(number, *shard.pieces(row))
        return writer

    def add_schema(self, content: dict[str, Any], desc: str | None = None) -> None:
        """Name the fields: {"label": {"type": "int32"}, "ids": {"type": "int64", "shape": [-1]}}.

        A type is int32, int64, float32 or float64; or without a shape, string or bytes.
        """
        if self.__schema is not None:
            raise RuntimeError("This writer has a schema already. A file has only one.")
        self.__schema = Schema(content, checks.of_type("desc", desc or "", str))

    def add_index(self, index_fields: list[str]) -> None:
        """Choose the fields that the .db file repeats. By default it is all numbers and strings."""
        for name in checks.sequence("index_fields", index_fields):
            checks.one_of("An index field", name, self.__ready().scalars)
        self.__indexed = list(dict.fromkeys([*self.__indexed, *index_fields]))

    def set_header_size(self, header_size: int) -> None:
        """The bytes before the first page."""
        self.__header_size = _size("header_size", header_size, 2**14, LARGEST_HEADER)

    def set_page_size(self, page_size: int) -> None:
        """The bytes in a page, which no row may exceed."""
        self.__page_size = _size("page_size", page_size, 2**15, _LARGEST_PAGE)

    def write_raw_data(self, raw_data: list[dict[str, Any]], parallel_writer: bool = False) -> None:
        """Share rows out among the shards. One that does not fit the schema is left out, with a
        notice. With `parallel_writer` all go to one shard, and each shard is read on its own.
        """
        self.__independent |= checks.flag("parallel_writer", parallel_writer)
        packed = self.__pack(checks.sequence("raw_data", raw_data))
        emptiest = sorted(range(len(self.__rows)), key=lambda shard: len(self.__rows[shard]))
        turns = emptiest[:1] if parallel_writer else emptiest
        shards = sorted(turns[row % len(turns)] for row in range(len(packed)))
        for shard, pieces in zip(shards, packed, strict=True):
            self.__keep(shard, *pieces)

    def __pack(self, rows: Any) -> list[tuple[bytes, bytes]]:
        schema, packed, faults = self.__ready(), [], []
        for number, row in enumerate(rows):
            try:
                packed.append(schema.pack(checks.of_type("Each row", row, dict)))
            except ValueError as error:
                faults.append(f"Row {number} cannot be written. {error}")
        if not packed:
            raise RuntimeError(faults[0] if faults else "`raw_data` holds no rows.")
        if faults:
            say(f"{faults[0]} Left out {len(faults)} of these {len(rows)} rows.")
        largest, room = max(max(map(len, row)) for row in packed), self.__page_size or _LARGEST_PAGE
        if 8 + largest > room:
            raise RuntimeError(f"A row of {largest} bytes does not fit a page of {room}.")
        return packed

    def __ready(self) -> Schema:
        if self.__schema is None:
            raise RuntimeError("Call `add_schema` first.")
        if self.__closed:
            raise RuntimeError("The file is finished. Add to it with `FileWriter.open_for_append`.")
        return self.__schema

    def __check_paths(self) -> None:
        for path in (Path(f"{path}{end}") for path in self.__paths for end in ("", ".db")):
            if not path.parent.is_dir():
                raise RuntimeError(f"The folder '{path.parent}' does not exist. Make it first.")
            if path.exists() and not self.__overwrite:
                raise RuntimeError(
                    f"'{path}' exists already. Delete it, choose another name, or give FileWriter "
                    "`overwrite=True`."
                )

    def __keep(self, shard: int, scalars: bytes, blob: bytes) -> None:
        if self.__spool is None:
            self.__check_paths()
            self.__spool = tempfile.TemporaryFile(dir=self.__paths[0].parent)  # noqa: SIM115
            weakref.finalize(self, self.__spool.close)
        self.__rows[shard].append((self.__spool.seek(0, os.SEEK_END), len(scalars), len(blob)))
        self.__spool.write(scalars + blob)

    def __kept(self, shard: int) -> Iterator[list[bytes]]:
        for start, *sizes in self.__rows[shard]:
            assert self.__spool is not None
            self.__spool.seek(start)
            yield [self.__spool.read(size) for size in sizes]

    def commit(self) -> None:
        """Write the files. None replaces an older one until all are complete."""
        if self.__closed:
            return
        self.__check_paths()
        sizes = [[row[1:] for row in rows] for rows in self.__rows]
        page_size = self.__page_size or _page_size(sizes)
        layouts = [lay_out(shard, page_size) for shard in sizes]
        common = self.__header(page_size, max(len(pages) for pages, _ in layouts))
        with ExitStack() as drafts:
            for shard, (pages, places) in enumerate(layouts):
                path, number = self.__paths[shard], 0 if self.__independent else shard
                names = [each.name for each in ([path] if self.__independent else self.__paths)]
                pages = [page | {"shard_id": number} for page in pages]
                header = common | {"page": pages, "shard_addresses": names, "shard_id": number}
                file = drafts.enter_context(atomic_write(path))
                index = write_shard(file, header, places, self.__kept(shard))
                drafts.enter_context(atomic_write(f"{path}.db")).write(index)
        self.__closed = not self.__appending
        if self.__closed and self.__spool:
            self.__spool.close()

    def __header(self, page_size: int, pages: int) -> dict[str, Any]:
        schema = self.__ready()
        indexed = self.__indexed or schema.scalars
        return {
            "compression_size": 0,
            "header_size": self.__header_size or 2**18 * (2 + pages // 1000),
            "index_fields": [{"index_field": name, "schema_id": 0} for name in indexed],
            "page_size": page_size,
            "schema": [{"blob_fields": schema.blobs, "desc": schema.desc, "schema": schema.fields}],
            "statistics": [],
            "version": VERSION,
        }


def _size(name: str, value: int, least: int, most: int) -> int:
    if checks.integer(name, value, least, most) % 4:
        raise ValueError(f"{name} must be a multiple of 4, but got {value}.")
    return value


def _page_size(shards: list[list[tuple[int, int]]]) -> int:
    """MindSpore's 32 MB, but less for small files, since each is at least one page long."""
    total = max(sum(8 + max(row) for row in rows) for rows in shards)
    largest = max((8 + max(row) for rows in shards for row in rows), default=0)
    return 1 << (max(2**20, min(total, 2**25), largest) - 1).bit_length()


class FileReader:
    """Reads rows as dicts: from the files in a list, or from one file and its sibling shards."""

    def __init__(
        self,
        file_name: Any,
        num_consumer: int = 4,
        columns: list[str] | None = None,
        operator: None = None,
    ) -> None:
        if operator is not None:
            raise ValueError("`operator` has no meaning, in MindSpore either. Leave it out.")
        self.__shards = open_shards(file_name)
        self.__schema = self.__shards[0].schema
        names = checks.sequence("columns", columns or [])
        self.__columns = [checks.one_of("A column", name, self.__schema.fields) for name in names]

    def get_next(self) -> Iterator[dict[str, Any]]:
        """Each row in turn."""
        for shard in self.__shards:
            for row in map(shard.row, range(len(shard))):
                yield {name: row[name] for name in row if name in (self.__columns or row)}

    def schema(self) -> dict[str, Any]:
        return dict(self.__schema.fields)

    def len(self) -> int:
        return sum(map(len, self.__shards))

    def close(self) -> None:
        """There is nothing to close: a file is open only while a row is read."""
