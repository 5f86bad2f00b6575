"""A class list as a spreadsheet saves it, and finding a submission's owner in it."""

import codecs
import csv
import functools
import io
import locale
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from mslab_course.grading.files import decoded
from mslab_course.grading.job import MB, Refusal

LARGEST = 5 * MB
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"]
_CODE_PAGES += ["cp874", "cp932", "cp949", "cp950", "gb18030"]
# Headings, as `plain` spells them.
_HEADINGS = {
    "name": "name fullname student studentname vollstandigername nomcomplet nombrecompleto "
    "nomecompleto etudiant estudiante alumno aluno naam 姓名 学生 学生姓名 學生 氏名 이름 성명 фио",
    "first": "first firstname givenname forename vorname prenom nombre nome voornaam imie "
    "名 名字 имя",
    "last": "last lastname surname familyname nachname familienname nom nomdefamille apellido "
    "apellidos cognome sobrenome achternaam nazwisko 姓 姓氏 фамилия",
    "id": "id idnumber studentid studentnumber studentno identifier userid sisuserid "
    "matrikelnummer matricule matricula numeroetudiant 学号 學號 学籍番号 학번",
    "login": "email emailaddress mail emailadresse courriel correo username login sisloginid 邮箱",
}
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+?\d+")
_FILLERS = {"pointspossible", "total", "合计"}  # rows that are nobody


@dataclass(frozen=True)
class Person:
    name: str
    id: str
    aliases: frozenset[str]  # every way in which a file may name them


@dataclass
class Roster:
    people: tuple[Person, ...] = ()
    separator: str = ","
    remark: str = ""

    @functools.cached_property
    def _index(self) -> dict[str, list[Person]]:
        index: dict[str, list[Person]] = {}
        for person in self.people:
            for alias in person.aliases:
                index.setdefault(alias, []).append(person)
        return index

    def matches(self, label: str) -> list[Person]:
        """Those whom the longest run of the label's words names. A number beats a name."""
        words = _words(label)[:20]
        runs = [words[a:b] for a in range(len(words)) for b in range(a + 1, len(words) + 1)]
        # A short number in a longer name, such as the 1 of `homework 1`, is nobody's.
        numbers = [n for n in re.findall(r"\d+", label) if len(n) > 3 or n == label]
        names = sorted((run for run in runs if not "".join(run).isdigit()), key=len, reverse=True)
        index = self._index
        for number in numbers:
            if found := index.get(number.lstrip("0")):
                return found
        for size in dict.fromkeys(map(len, names)):
            found = [p for run in names if len(run) == size for p in index.get("".join(run), [])]
            if found:
                return list(dict.fromkeys(found))
        return []


def plain(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(_words(text))


def _words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text.casefold())
    bare = "".join(c for c in letters if not unicodedata.combining(c))
    return re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFC", bare))


def read(path: Path, encoding: str | None = None) -> Roster:
    text, remark = _text(path, encoding)
    hint = re.match(r'"?sep=(.)"?\r?\n', text)
    text = text[hint.end() :] if hint else text
    try:
        tables = {each: _rows(text, each) for each in (hint[1] if hint else ",;\t|")}
    except csv.Error as error:
        raise Refusal(f"the roster {path} is no table ({error}). Save it as CSV.") from None
    headers = {each: _header(rows) for each, rows in tables.items()}
    # The separator is the one that shows the most headings, or else cuts the most rows.
    separator = max(
        tables, key=lambda each: (len(headers[each][1]), sum(len(r) > 1 for r in tables[each]))
    )
    rows, (start, columns) = tables[separator], headers[separator]
    if not columns:
        columns = _guessed(rows)
        remark += " The roster has no heading such as Name or ID, so every row counts as a student."
    people = [
        _person(row, columns)
        for row in rows[start:]
        if not start or list(map(plain, row)) != list(map(plain, rows[start - 1]))
    ]
    people = [each for each in people if each.aliases and plain(each.name) not in _FILLERS]
    if not people:
        raise Refusal(f"the roster {path} lists nobody. It needs a column Name, and a row each.")
    if rounded := next((each.id for each in people if _ROUNDED.fullmatch(each.id)), None):
        remark += f" The roster has the id {rounded}, which Excel has rounded. Format ids as text."
    if twice := [person.name for person, times in Counter(people).items() if times > 1]:
        remark += f" The roster lists {twice[0]} twice. Give namesakes different ids."
    return Roster(tuple(dict.fromkeys(people)), ";" if separator == ";" else ",", remark.strip())


def _text(path: Path, encoding: str | None) -> tuple[str, str]:
    try:
        if path.stat().st_size > LARGEST:
            raise Refusal(f"the roster {path} is larger than {LARGEST // MB} MB.")
        raw = path.read_bytes()
    except OSError as error:
        raise Refusal(f"cannot read the roster {path}: {error.strerror}.") from None
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(f"the roster {path} is a workbook. In Excel, save it as CSV UTF-8.")
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text, remark = _as(raw, encoding or ("utf-16" if is_wide else "utf-8")), ""
    if text is None and encoding:
        raise Refusal(f"the roster {path} is not in the encoding {encoding}.")
    if text is None and (page := _code_page(raw)):
        text = _as(raw, page)
        remark = (
            f"The roster was read as {page}. If its names look wrong, save it as CSV UTF-8, or "
            "give --roster-encoding."
        )
    if text is None or "\0" in text:
        raise Refusal(f"the roster {path} is not text. In Excel, save it as CSV UTF-8.")
    return text.removeprefix("\ufeff"), remark


def _as(raw: bytes, encoding: str) -> str | None:
    try:
        return raw.decode(encoding)
    except (LookupError, UnicodeError):
        return None


def _code_page(raw: bytes) -> str | None:
    """Excel's plain CSV does not say its encoding, and a few names are little to go on."""
    texts = {page: text for page in _CODE_PAGES if (text := _as(raw, page)) is not None}
    guesses = charset_normalizer.from_bytes(raw, cp_isolation=list(texts) or ["ascii"], threshold=1)
    likeliest = {str(guess): -rank for rank, guess in enumerate(guesses)}
    pointers = [_as(raw, locale.getencoding()), decoded(raw), _western(raw)]

    def merit(page: str) -> tuple:
        text = texts[page]
        return _known(text), [text == each for each in pointers], likeliest.get(text, -99)

    return max(texts, key=merit, default=None)


def _known(text: str) -> int:
    cells = {plain(cell) for cell in re.split(r"[,;\t\r\n]", text[:2000])}
    return len(cells.intersection(" ".join(_HEADINGS.values()).split()))


def _western(raw: bytes) -> str | None:
    """The text as Windows-1252, if that makes it Latin words with here and there an accent."""
    text = raw.decode("cp1252", errors="replace")
    odd = re.search(r"[^\x00-\x7f]{3}|[\ufffd\xa1-\xbf\xd7\xf7]", text)
    return None if odd else text


def _rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    # A spreadsheet keeps the zeros of a number as '007 or ="007".
    cells = [
        [re.sub(r"""^(?:'(\d+)|="(.*)")$""", r"\1\2", " ".join(c.split())) for c in r] for r in rows
    ]
    return [row for row in cells if any(row) and not row[0].startswith("# ")]


def _header(rows: list[list[str]]) -> tuple[int, dict[int, str]]:
    """The number of rows up to the headings, and the role of each known column."""
    roles = {word: role for role, words in _HEADINGS.items() for word in words.split()}
    best: tuple[int, dict[int, str]] = (0, {})
    for number, row in enumerate(rows[:20], 1):
        columns = {n: roles[plain(cell)] for n, cell in enumerate(row) if plain(cell) in roles}
        if len(columns) > len(best[1]):
            best = (number, columns)
    start, columns = best
    if columns and not {"name", "first", "last"} & set(columns.values()):
        others = {n: role for n, role in _guessed(rows[start:]).items() if role != "id"}
        return start, others | columns
    return best


def _guessed(rows: list[list[str]]) -> dict[int, str]:
    """Without headings, the last row shows what the columns hold."""
    columns, names = {}, ["last", "first"]
    for number, cell in enumerate(rows[-1] if rows else []):
        if "@" in cell:
            columns[number] = "login"
        elif re.search(r"\d", cell):
            columns[number] = "id"
        elif cell and names:
            columns[number] = names.pop()
    return columns


def _number(id: str) -> str:
    """An id without the marks that a spreadsheet's number format gave it."""
    id = re.sub(r"^(\d+)[.,]00?$", r"\1", unicodedata.normalize("NFKC", id))
    return re.sub(r"\D", "", id) if re.fullmatch(r"\d{1,3}([ ,.']\d{3})+", id) else id


def _person(row: list[str], columns: dict[int, str]) -> Person:
    values: dict[str, list[str]] = {role: [] for role in _HEADINGS}
    for number, role in sorted(columns.items()):
        values[role] += filter(None, row[number : number + 1])
    first, last, whole = (next(iter(values[role]), "") for role in ("first", "last", "name"))
    if first and not last and plain(first) not in plain(whole):
        last, whole = whole, ""  # as in "Name; Vorname"
    ids, logins = (
        list(map(_number, values["id"])),
        [each.partition("@")[0] for each in values["login"]],
    )
    is_chinese = all("\u3400" <= letter <= "\u9fff" for letter in first + last)
    name = whole or (last + first if is_chinese else f"{first} {last}".strip())
    words = _words(name)[:10]
    aliases = {"".join(words[n:] + words[:n]) for n in range(len(words))}  # either name first
    exact = [each for each in ids if not _ROUNDED.fullmatch(each)]
    aliases |= {plain(each).lstrip("0") for each in exact + logins}
    aliases |= {n.lstrip("0") for each in exact for n in re.findall(r"\d{4,}", each)}
    return Person(
        name or next(iter(ids + logins), ""), next(iter(ids), ""), frozenset(aliases - {""})
    )
