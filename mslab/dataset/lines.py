"""Sources with one row for each line of a text file."""

from __future__ import annotations

import codecs
import csv
import glob
import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from mslab.dataset import checks
from mslab.dataset.samplers import Shuffle, choose_sampler
from mslab.dataset.sources import SourceDataset, in_memory

LARGEST = 2**28  # bytes in one file: it is read whole


class CSVDataset(SourceDataset):
    """Rows from CSV files. Every value is text, unless `column_defaults` says otherwise.

    Args:
        dataset_files: a path, a pattern such as `*.csv`, or a list of them.
        column_defaults: an example for each column: 0 for int32, 0.0 for float32, "" for text.
        column_names: without them, the first line of each file holds the names.
    """

    def __init__(
        self,
        dataset_files: Any,
        field_delim: str = ",",
        column_defaults: list[Any] | None = None,
        column_names: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
    ) -> None:
        if len(checks.of_type("field_delim", field_delim, str)) != 1 or field_delim in '"\r\n':
            raise ValueError(f"`field_delim` must be one character such as ';': {field_delim!r}.")
        names, rows = column_names, []
        for path in _files(dataset_files):
            found = _records(path, field_delim)
            if column_names is None and found:
                header = [name.strip() for name in found.pop(0)[1]]
                names = names or checks.names(f"the first line of {path}", header)
                if header != names:
                    raise RuntimeError(f"{path} has the columns {header}, not {names}.")
            rows += found
        if not rows:
            raise ValueError(f"There are no rows of data in {dataset_files}.")
        names = checks.names("column_names", names)
        examples = column_defaults or [""] * len(names)
        if len(examples) != len(names):
            raise RuntimeError(
                f"`column_defaults` has {len(examples)} items for the columns {names}. "
                f"Is the separator {field_delim!r}? If not, set `field_delim`."
            )
        values = [_parse(place, fields, names, examples) for place, fields in rows]
        columns = dict(zip(names, map(np.array, zip(*values, strict=True)), strict=True))
        sampler = choose_sampler(num_samples, shuffle, None, num_shards, shard_id)
        super().__init__(*in_memory(columns), sampler)


class TextFileDataset(SourceDataset):
    """Each line that is not empty, in the column "text"."""

    def __init__(
        self,
        dataset_files: Any,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
    ) -> None:
        lines = [line for path in _files(dataset_files) for line in _text(path).split("\n") if line]
        if not lines:
            raise ValueError(f"There is no text in {dataset_files}.")
        sampler = choose_sampler(num_samples, shuffle, None, num_shards, shard_id)
        super().__init__(*in_memory({"text": np.array(lines)}), sampler)


def _files(patterns: Any) -> list[str]:
    found = []
    for pattern in map(os.fspath, patterns if isinstance(patterns, list) else [patterns]):
        matches = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
        if not (matches := list(filter(os.path.isfile, matches))):
            raise ValueError(f"No file matches {pattern!r}, seen from {os.getcwd()}.")
        found += matches
    return sorted(found)


def _text(path: str) -> str:
    if os.path.getsize(path) > LARGEST:
        raise ValueError(f"{path} is over {LARGEST >> 20} MB. Read it with a GeneratorDataset.")
    data = Path(path).read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(f"{path} is not text in the UTF-8 encoding. Save it again as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _records(path: str, separator: str) -> list[tuple[str, list[str]]]:
    """Each line that holds something: where it is, and its fields."""
    reader = csv.reader(io.StringIO(_text(path)), delimiter=separator, strict=True)
    try:
        return [
            (f"Line {reader.line_num} of {path}", row) for row in reader if "".join(row).strip()
        ]
    except csv.Error as error:
        raise RuntimeError(
            f"Line {reader.line_num} of {path} cannot be read: {error}. Check its quotation marks, "
            "and `field_delim`."
        ) from None


def _parse(place: str, fields: list[str], names: list[str], examples: list[Any]) -> list[Any]:
    if len(fields) != len(names):
        raise RuntimeError(
            f"{place} has {len(fields)} fields for the columns {names}. Check that line, and that "
            "`field_delim` is the file's separator."
        )
    values = []
    for field, name, example in zip(fields, names, examples, strict=True):
        kind = {int: np.int32, float: np.float32}.get(type(example), str)
        try:
            values.append(kind(field))
        except (ValueError, OverflowError):
            raise RuntimeError(
                f"{place} has {field!r:.40} in the column {name!r}, which is no {kind.__name__}. "
                "If that line is a heading, leave out `column_names`."
            ) from None
    return values
