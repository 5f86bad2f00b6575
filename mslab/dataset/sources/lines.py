"""Sources with one row for each line of a text file."""

from __future__ import annotations

import csv
import glob
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab._base.files import encoding_of
from mslab._base.notices import say_once
from mslab.dataset.sources.arrays import SourceDataset, in_memory
from mslab.dataset.sources.folders import no_broken_links
from mslab.dataset.sources.samplers import Shuffle, choose_sampler
from mslab.dataset.values import name_list

LARGEST = 2**28  # bytes in one file: it is read whole
_TOO_LARGE = {np.int32: 2**31, np.float32: 2.0**128 - 2.0**103}  # the latter rounds to infinity
_Records = Iterator[tuple[int, list[str]]]  # the number of a line, and its fields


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
        names = None if column_names is None else name_list("column_names", column_names)
        columns: list[list[Any]] = []
        for path in _files(dataset_files):
            with _records(path, field_delim) as records:
                if column_names is None:
                    names = _header(path, records, names)
                if names:
                    kinds = _kinds(column_defaults, names, field_delim)
                    columns = columns or [[] for _ in names]
                    _fill(columns, records, path, kinds)
        if not columns or not columns[0]:
            raise ValueError(f"There are no rows of data in {dataset_files}.")
        arrays = {
            name: values if kind is str else np.array(values, kind)
            for (name, kind), values in zip(kinds.items(), columns, strict=True)
        }
        sampler = choose_sampler(num_samples, shuffle, None, num_shards, shard_id)
        super().__init__(*in_memory(arrays), sampler)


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
        lines: list[str] = []
        for path in _files(dataset_files):
            with open_text(path, newline=None) as file:
                lines += (line.removesuffix("\n") for line in file if line != "\n")
        if not lines:
            raise ValueError(f"There is no text in {dataset_files}.")
        sampler = choose_sampler(num_samples, shuffle, None, num_shards, shard_id)
        super().__init__(*in_memory({"text": lines}), sampler)


def _files(patterns: Any) -> list[str]:
    found = []
    for pattern in map(os.fspath, patterns if isinstance(patterns, list) else [patterns]):
        matches = [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)
        no_broken_links(matches)
        matches = sorted(filter(os.path.isfile, matches), key=len, reverse=True)
        if not matches:
            raise ValueError(f"No file matches {pattern!r}, seen from {os.getcwd()}.")
        if "**" in pattern:  # through links it can reach a file many times
            matches = list({os.path.realpath(path): path for path in matches}.values())
        found += matches
    return sorted(found)


@internal
def open_text(path: str, newline: str | None) -> io.TextIOWrapper:
    if not os.path.isfile(path):
        raise ValueError(f"There is no file '{path}', seen from {os.getcwd()}.")
    if os.path.getsize(path) > LARGEST:
        raise ValueError(f"{path} is over {LARGEST >> 20} MB. Read it with a GeneratorDataset.")
    raw = Path(path).read_bytes()
    encoding = encoding_of(raw)
    try:
        text = raw.decode(encoding or "utf-8")  # without an encoding, only to find the bad line
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path} is damaged, or is not plain text in one encoding: line {line} is not "
            f"{encoding or 'utf-8'}. Mend that line, or save the file again as UTF-8."
        ) from None
    if encoding is None:
        raise ValueError(f"{path} is damaged, or is not plain text. Save it again as UTF-8.")
    if not encoding.lower().startswith("utf") and (found := re.search(r"[^\0-\x7f]", text)):
        sample = text[max(found.start() - 15, 0) : found.start() + 40]
        say_once(
            f"{path} is not in Unicode, and was read as {encoding}, which gives {sample!r}. If "
            "that looks wrong, save the file as UTF-8 (in Excel, as CSV UTF-8)."
        )
    return io.TextIOWrapper(io.BytesIO(raw), encoding, newline=newline)


@contextmanager
def _records(path: str, separator: str) -> Iterator[_Records]:
    """The lines that are not blank. One such as `,,` is a row, of empty fields."""
    with open_text(path, newline="") as file:
        reader = csv.reader(file, delimiter=separator, strict=True)
        usual = csv.field_size_limit(LARGEST)
        try:
            yield ((reader.line_num, fields) for fields in reader if fields)
        except csv.Error as error:
            raise RuntimeError(
                f"Line {reader.line_num} of {path} cannot be read: {error}. Check its quotation "
                "marks, and `field_delim`."
            ) from None
        finally:
            csv.field_size_limit(usual)


def _header(path: str, records: _Records, earlier: list[str] | None) -> list[str] | None:
    """The names in a file's first row that holds anything. Earlier files must have the same."""
    rows = ([field.strip() for field in fields] for _, fields in records)
    names = next(filter(any, rows), None)
    if names is None:
        return earlier
    if "" in names[1:] or len(set(names)) < len(names):  # pandas leaves its index unnamed
        raise ValueError(
            f"The first line of {path} needs names that are not empty and all differ, but has "
            f"{names!r:.200}. Delete any title above the names, and any empty column."
        )
    if earlier and names != earlier:
        raise RuntimeError(f"{path} has the columns {names}, not {earlier}.")
    return names


def _kinds(examples: list[Any] | None, names: list[str], separator: str) -> dict[str, Any]:
    examples = examples or [""] * len(names)
    if len(examples) != len(names):
        raise RuntimeError(
            f"`column_defaults` has {len(examples)} items for the columns {names}. Is the "
            f"separator {separator!r}? If not, set `field_delim`. Delete any title above the names."
        )
    if len(names) == 1 and (other := re.search(r"[,;\t]", names[0])):
        say_once(
            f"The file is read as one column, called {names[0]!r}. If it has several, write "
            f"field_delim={other[0]!r}."
        )
    return {
        name: np.int32 if isinstance(x, Integral) else np.float32 if isinstance(x, Real) else str
        for name, x in zip(names, examples, strict=True)
    }


def _fill(columns: list[list[Any]], records: _Records, path: str, kinds: dict[str, Any]) -> None:
    for line, fields in records:
        if len(fields) != len(columns):
            if len(fields) == 1 and fields[0].isspace():
                continue
            raise RuntimeError(
                f"Line {line} of {path} has {len(fields)} fields for the columns {list(kinds)}. "
                "Check that line, that `field_delim` is the file's separator, and that no title "
                "stands above the names."
            )
        for column, field, (name, kind) in zip(columns, fields, kinds.items(), strict=True):
            try:
                column.append(field if kind is str else _number(field, kind))
            except ValueError:
                if not field.strip():
                    raise RuntimeError(
                        f"Line {line} of {path} is empty in the column {name!r}, which needs a "
                        "number. Fill it in, delete the line, or read that column as text."
                    ) from None
                raise RuntimeError(
                    f"Line {line} of {path} has {field!r:.40} in the column {name!r}, which is no "
                    f"{kind.__name__}. If that line is a heading, leave out `column_names`."
                ) from None


def _number(field: str, kind: Any) -> float:
    value, limit = float(field), _TOO_LARGE[kind]
    too_large = limit <= value < math.inf or -math.inf < value < -limit
    if "_" in field or too_large or (kind is np.int32 and not value.is_integer()):
        raise ValueError(field)
    return value
