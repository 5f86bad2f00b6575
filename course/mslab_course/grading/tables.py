"""CSV files as spreadsheets save them: the roster, and the grade book after a teacher's edits."""

import csv
import io
import re
from pathlib import Path

from mslab._base.files import encoding_of
from mslab_course.grading.job import MB, Refusal

Table = list[list[str]]


def content(path: Path, largest: int) -> bytes:
    try:
        if path.stat().st_size > largest:
            raise Refusal(f"{path} is larger than {largest // MB} MB.")
        raw = path.read_bytes()
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}.") from None
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(f"{path} is a workbook. In Excel, save it as CSV UTF-8.")
    return raw


def text(path: Path, raw: bytes, encoding: str | None, way_out: str) -> tuple[str, str]:
    """The text and, if its encoding was a guess, a sentence that says so and shows a sample."""
    used = encoding or encoding_of(raw)
    try:
        decoded = raw.decode(used) if used else "\0"
    except (LookupError, UnicodeError):
        raise Refusal(f"{path} is not in the encoding {used}. {way_out}") from None
    if "\0" in decoded:
        raise Refusal(f"{path} is not text in an encoding that can be told. {way_out}")
    if encoding or decoded.isascii() or str(used).lower().startswith("utf"):
        return decoded.removeprefix("\ufeff"), ""
    cells = [cell for cell in re.split(r'[,;\t|"\r\n]', decoded) if not cell.isascii()]
    return decoded, f"{path} was read as {used}, which gives {cells[-1][:40]!r}."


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
            raise Refusal(f"{path} is no table ({error}). Save it as CSV.") from None
    return found
