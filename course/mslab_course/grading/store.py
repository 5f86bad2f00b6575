"""The grade book's file and the report's folder. Nothing that a teacher wrote there is lost."""

import json
import time
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from mslab._base.files import write_whole
from mslab._base.translation import (
    tr,
)
from mslab_course.grading import edits, pages, released, sheet, tables
from mslab_course.grading.book import Book
from mslab_course.grading.job import REPORT_SIGN, Refusal
from mslab_course.grading.sheet import Record

FORMAT = 1


class Store:
    def __init__(self, csv: Path) -> None:
        self.csv, self.report = csv, csv.with_name(f"{csv.stem}-report")
        self.outcomes = self.report / REPORT_SIGN
        self._kept = self.outcomes / "book"
        self._earlier = self.report / "earlier" / time.strftime("%Y-%m-%d %H.%M.%S")
        self.remarks: list[str] = []
        if csv.is_dir():
            raise Refusal(
                tr("{csv} is a folder. Give --csv the name of a file, such as marks.csv.", csv=csv)
            )
        # Excel opens no CSV that is called marks.xlsx, and it would share marks.csv's report.
        if csv.suffix.lower() != ".csv" and not csv.exists():
            raise Refusal(
                tr(
                    "the grade book is a CSV file. Give --csv {csv}",
                    csv=csv.with_suffix(".csv"),
                )
            )
        if self.report.exists() and not self.outcomes.is_dir():
            raise Refusal(
                tr("{report} exists and is no report. Give --csv another name.", report=self.report)
            )
        if csv.exists():
            open(csv, "r+b").close()  # Excel's lock shows now, and not after the whole run

    def load(self) -> Book:
        """The book, with all that the teacher has changed in its file."""
        saved = self._read("book")
        book = built(Book, saved["book"]) if saved else Book()
        raw = tables.content(self.csv, edits.LARGEST) if self.csv.exists() else b""
        if not raw.strip():  # a new beginning. Pages with no digest are set aside, not deleted.
            earlier = dict.fromkeys(book.pages, "") if saved else released.pages(self.report)
            return Book(serial=book.serial, pages=earlier)
        names = [row.name for row in book.rows] or released.names(self.report)
        record = (self._record(saved["record"]) if saved else None) or Record()
        if all(map(str.isascii, names)):  # then only our notes can show the code page
            names = [note for line in record.lines.values() for note in line.notes]
        found = edits.read(self.csv, raw, names)
        if not saved:
            book, record = released.read(self.report, found)
        self.remarks = [
            tr(
                "{guess} If that is wrong, take the copy from {folder}, "
                "and save that as CSV UTF-8.",
                guess=found.guess,
                folder=self._earlier.parent,
            )
        ] * bool(found.guess)
        # With no book, a record tells of rows and columns that nothing else knows.
        edits.apply(book, found, record, self._record if saved or book.units else lambda _: None)
        return book

    def save(self, book: Book) -> None:
        content, record = sheet.written(book)
        keep(self._kept / f"{record.name}.json", {"record": asdict(record)})
        if self.csv.exists() and self.csv.read_bytes() != content:
            self._set_aside(self.csv)
        write_whole(self.csv.resolve(), content)
        try:
            self._write_pages(book)
        finally:
            keep(self._kept / "book.json", {"record": record.name, "book": asdict(book)})

    def _write_pages(self, book: Book) -> None:
        """Only our own pages are replaced. One that the teacher wrote in is first set aside."""
        ours = {name.casefold() for name in book.pages}
        found = {path.relative_to(self.report).as_posix() for path in self.report.glob("*/*.html")}
        new = pages.rendered(book, taken={name.casefold() for name in found} - ours)
        for name, was in list({"index.html": "", **book.pages}.items()):
            path, is_due = (
                self.report / name,
                name not in new or pages.fingerprint(new[name]) != was,
            )
            if is_due and path.is_file():
                if pages.fingerprint(path.read_bytes()) != was:
                    self._set_aside(path)
                    said = tr(
                        "Your changes to {path} are in {earlier}.", path=path, earlier=self._earlier
                    )
                    self.remarks += [said] * bool(was)
                path.unlink()
            if is_due:
                book.pages.pop(name, None)
        for name, page in new.items():
            if not (path := self.report / name).exists():
                write_whole(path, page)
            book.pages[name] = pages.fingerprint(page)

    def _set_aside(self, path: Path) -> None:
        copy, count = self._earlier / path.name, 1
        while copy.exists():
            copy = self._earlier / f"{path.stem} ({(count := count + 1)}){path.suffix}"
        write_whole(copy, path.read_bytes())

    def _record(self, name: str) -> Record | None:
        saved = self._read(name)
        return built(Record, saved["record"]) if saved else None

    def _read(self, name: str) -> dict[str, Any]:
        path = self._kept / f"{name}.json"
        try:
            saved = json.loads(path.read_bytes())
            version = saved["version"]
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError, KeyError):
            raise Refusal(
                tr("{path} is damaged. Delete it: the marks are in {csv}.", path=path, csv=self.csv)
            ) from None
        if version != FORMAT:
            raise Refusal(
                tr("{report} was written by a later mslab. Upgrade mslab.", report=self.report)
            )
        return saved


def keep(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json.dumps({"version": FORMAT, **content}).encode())


def built(kind: Any, value: Any) -> Any:
    """What `asdict` took apart, and JSON carried."""
    origin, inner = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if is_dataclass(kind):
        known = {each.name: each.type for each in fields(kind) if each.name in value}
        return kind(**{name: built(each, value[name]) for name, each in known.items()})  # type: ignore[operator]
    if origin is UnionType:
        return built(inner[0], value)
    if origin is dict:
        return {key: built(inner[1], each) for key, each in value.items()}
    return origin(built(inner[0], each) for each in value) if origin in (list, tuple) else value
