"""CSV files as spreadsheets save them: the roster, and the grade book after a teacher's edits."""

import csv
import io
import re
from pathlib import Path

from mslab._base.files import encoding_of
from mslab._base.translation import (
    tr,
)
from mslab_course.grading.job import MB, Refusal

Table = list[list[str]]


def content(path: Path, largest: int) -> bytes:
    try:
        if path.stat().st_size > largest:
            raise Refusal(
                tr("{path} is larger than {largest} MB.", path=path, largest=largest // MB)
            )
        raw = path.read_bytes()
    except OSError as error:
        raise Refusal(
            tr("cannot read {path}: {strerror}.", path=path, strerror=error.strerror)
        ) from None
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(tr("{path} is a workbook. In Excel, save it as CSV UTF-8.", path=path))
    return raw


def text(path: Path, raw: bytes, encoding: str | None, way_out: str) -> tuple[str, str]:
    """The text and, if its encoding was a guess, a sentence that says so and shows a sample."""
    used = encoding or encoding_of(raw)
    try:
        decoded = raw.decode(used) if used else "\0"
    except (LookupError, UnicodeError):
        raise Refusal(
            tr(
                "{path} is not in the encoding {used}. {way_out}",
                path=path,
                used=used,
                way_out=way_out,
            )
        ) from None
    if "\0" in decoded:
        raise Refusal(
            tr(
                "{path} is not text in an encoding that can be told. {way_out}",
                path=path,
                way_out=way_out,
            )
        )
    if encoding or decoded.isascii() or str(used).lower().startswith("utf"):
        return decoded.removeprefix("\ufeff"), ""
    cells = [cell for cell in re.split(r'[,;\t|"\r\n]', decoded) if not cell.isascii()]
    return decoded, tr(
        "{path} was read as {used}, which gives {sample!r}.",
        path=path,
        used=used,
        sample=cells[-1][:40],
    )


def readings(path: Path, text: str) -> dict[str, Table]:
    """The rows that are not empty, as each separator would cut them."""
    hint = re.match(r'"?sep=(.)"?\r?\n', text)
    text = text[hint.end() :] if hint else text
    found = {}
    for separator in hint[1] if hint else ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            found[separator] = [[c.strip() for c in row] for row in rows if "".join(row).strip()]
        except csv.Error as error:
            raise Refusal(
                tr("{path} is no table ({error}). Save it as CSV.", path=path, error=error)
            ) from None
    return found
