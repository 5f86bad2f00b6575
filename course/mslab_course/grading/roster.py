"""Reading a class list: a teacher's own, or one that a learning platform exports."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from mslab._base.translation import (
    sentences,
    tr,
    tr_later,
)
from mslab_course.grading import tables
from mslab_course.grading.job import MB, Refusal
from mslab_course.grading.names import ROUNDED, is_han, plain, unformatted
from mslab_course.grading.tables import Table

LARGEST = 5 * MB
# Headings, as `plain` spells them.
_HEADINGS = {
    "name": "name fullname student studentname vollstandigername nomcomplet nombrecompleto "
    "nomecompleto etudiant estudiante alumno aluno naam 姓名 学生 学生姓名 真实姓名 全名 學生 氏名 "
    "이름 성명 фио",
    "first": "first firstname givenname forename vorname prenom nombre nome voornaam imie "
    "名 名字 имя",
    "last": "last lastname surname familyname nachname familienname nom nomdefamille apellido "
    "apellidos cognome sobrenome achternaam nazwisko 姓 姓氏 фамилия",
    "id": "id idnumber studentid studentnumber studentno identifier userid sisuserid "
    "matrikelnummer matricule matricula numeroetudiant 学号 学生学号 学工号 学籍号 工号 标识符 "
    "學號 学籍番号 학번",
    "login": "email emailaddress mail emailadresse courriel correo username login sisloginid "
    "邮箱 电子邮箱 电子邮件 电子邮件地址 用户名 账号",
}
_ROLES = {word: role for role, words in _HEADINGS.items() for word in words.split()}
_NOBODY = {"pointspossible", "studenttest", "total", "合计"}  # rows that are no student
# The first column of Moodle's grading worksheet, in its commonest languages.
PARTICIPANT = re.compile(
    r"(?i)(?:particip|partecip|teilnehme|deelnemer|участник|参与者|參與者|参加者)\D*(\d+)"
)
# What shows a column's role under any heading. A day, such as 1.2.2005, is no id.
_CONTENTS = {
    "id": r"(?a)(?!\d+([./-])\d\d?\1\d+$|\d+\.\d\d?$)(?=.*\d{3})[\w./-]+|\d[.,]\d+E\+\d+",
    "login": r"\S+@\S+",
}
_READ_AS = {
    "name": tr_later("Whole names were read from: {columns}."),
    "first": tr_later("Given names were read from: {columns}."),
    "last": tr_later("Family names were read from: {columns}."),
    "id": tr_later("Ids were read from: {columns}."),
    "login": tr_later("Logins and e-mail addresses were read from: {columns}."),
    None: tr_later("These columns were not used: {columns}."),
}


@dataclass(frozen=True)
class Person:
    name: str
    id: str = ""  # the one that the grade book shows
    ids: tuple[str, ...] = ()  # all by which a student would sign
    logins: tuple[str, ...] = ()
    account: tuple[str, ...] = ()  # a platform, and its own number for them
    sortable: str = ""  # the family name first, if the roster tells which that is

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.id not in ("", self.name) else self.name


@dataclass
class Roster:
    people: tuple[Person, ...] = ()
    separator: str = ","
    remark: str = ""


def read(path: Path, encoding: str | None = None) -> Roster:
    way_out = tr("Save it as CSV UTF-8, or name its encoding with --roster-encoding.")
    text, guess = tables.text(path, tables.content(path, LARGEST), encoding, way_out)
    found = {
        separator: [[" ".join(c.split()) for c in row] for row in rows if row[0][:2] != "# "]
        for separator, rows in tables.readings(path, text).items()
    }
    headers = {each: _header(rows) for each, rows in found.items()}
    # The separator is the one that shows the most headings, or else cuts the most rows.
    separator = max(
        found, key=lambda each: (len(headers[each][1]), sum(len(r) > 1 for r in found[each]))
    )
    rows, (start, columns) = found[separator], headers[separator]
    titles = rows[start - 1] if start else [f"#{n + 1}" for n in range(len(rows and rows[-1]))]
    headings = list(map(plain, titles)) if start else []
    rows = [row for row in rows[start:] if list(map(plain, row)) != headings]
    is_canvas = headings[:2] == ["student", "id"] and (
        "sisloginid" in headings or any(plain(row[0]) == "pointspossible" for row in rows[:3])
    )
    columns = _by_contents(rows, columns) | columns if columns else _guessed(rows)
    people = [_person(row, columns, is_canvas) for row in rows]
    people = [each for each in people if plain(each.name) not in {"", *_NOBODY}]
    if not people:
        raise Refusal(
            tr("the roster {path} lists nobody. It needs a column Name, and a row each.", path=path)
        )
    remark = sentences(*_read_as(titles, columns), *_remarks(people, guess, bool(headings)))
    return Roster(tuple(dict.fromkeys(people)), ";" if separator == ";" else ",", remark)


def _read_as(titles: list[str], columns: dict[int, str]) -> Iterator[str]:
    for role, sentence in _READ_AS.items():
        if found := [title for n, title in enumerate(titles) if title and columns.get(n) == role]:
            yield tr(sentence, columns=", ".join(found[:8]) + ", …" * (len(found) > 8))
    if "id" not in columns.values():
        yield tr("No column holds ids, so an id in a file's name cannot be checked.")


def _remarks(people: list[Person], guess: str, has_headings: bool) -> list[str]:
    found = []
    if guess:
        found.append(
            tr(
                "{guess} If that is wrong, save it as CSV UTF-8, or give --roster-encoding.",
                guess=guess,
            )
        )
    if not has_headings:
        found.append(tr("The roster has no heading such as Name or ID, so every row is a student."))
    if rounded := next((each.id for each in people if ROUNDED.fullmatch(each.id)), None):
        found.append(
            tr("Excel has rounded the roster's id {rounded}. Format ids as text.", rounded=rounded)
        )
    if twice := [person.name for person, times in Counter(people).items() if times > 1]:
        found.append(
            tr("The roster lists {twice} twice. Give namesakes different ids.", twice=twice[0])
        )
    return found


def _role(heading: str) -> str | None:
    """Also of one that offers two words, as `学号/工号` does, or adds a hint in brackets."""
    parts = re.split(r"[/\uff0f、]", re.sub(r"[(\uff08].*", "", heading))
    roles = [_ROLES[word] for word in map(plain, [heading, *parts]) if word in _ROLES]
    return "name" if {"first", "last"} <= set(roles) else next(iter(roles), None)


def _header(rows: Table) -> tuple[int, dict[int, str]]:
    """The number of rows up to the headings, and the role of each known column."""
    start, columns = 0, dict[int, str]()
    for number, row in enumerate(rows[:20], 1):
        known = {n: role for n, cell in enumerate(row) if (role := _role(cell))}
        if len(known) > len(columns):
            start, columns = number, known
    is_blind = bool(rows) and PARTICIPANT.fullmatch(rows[-1][0])  # it has no names on purpose
    if columns and not is_blind and not {"name", "first", "last"} & set(columns.values()):
        others = {n: role for n, role in _guessed(rows[start:]).items() if role != "id"}
        return start, others | columns
    return start, columns


def _by_contents(rows: Table, known: dict[int, str]) -> dict[int, str]:
    """Columns in which nearly all have an id or address of their own, if no heading names one."""
    found = {}
    for number, column in enumerate(zip_longest(*set(map(tuple, rows)), fillvalue="")):
        cells = [unformatted(cell) for cell in column if cell]
        for role, pattern in _CONTENTS.items():
            fitting = [cell for cell in cells if re.fullmatch(pattern, cell)]
            if len(set(fitting)) + sum(map(bool, map(ROUNDED.match, fitting))) > 0.7 * len(cells):
                found[number] = role
    named = {role for number, role in found.items() if known.get(number) == role}
    return {number: role for number, role in found.items() if role not in named}


def _guessed(rows: Table) -> dict[int, str]:
    """Without headings, the last row shows what the columns hold."""
    columns, names = {}, ["last", "first"]
    for number, cell in enumerate(rows[-1] if rows else []):
        values = [row[number] for row in rows if len(row) > number]
        if "@" in cell:
            columns[number] = "login"
        elif cell in ("男", "女") or 2 * len(set(values)) < len(values):
            continue  # the class, the sex or a status
        elif re.search(r"\d", cell):
            if values != [str(n + 1) for n in range(len(values))] or not _has_number(rows, number):
                columns[number] = "id"
        elif cell and names:
            columns[number] = names.pop()
    return columns


def _has_number(rows: Table, besides: int) -> bool:
    return any(re.search(r"\d{4}", cell) for n, cell in enumerate(rows[-1]) if n != besides)


def _person(row: list[str], columns: dict[int, str], is_canvas: bool) -> Person:
    values: dict[str, list[str]] = {role: [] for role in _HEADINGS}
    for number, role in sorted(columns.items()):
        values[role] += filter(None, row[number : number + 1])
    first, last, whole = (next(iter(values[role]), "") for role in ("first", "last", "name"))
    if first and not last and plain(first) not in plain(whole):
        last, whole = whole, ""  # as in "Name; Vorname"
    name = whole or (last + first if is_han(first + last) else f"{first} {last}".strip())
    ids = [unformatted(id) for id in values["id"] if not PARTICIPANT.fullmatch(id)]
    logins = [each.partition("@")[0] for each in values["login"]]
    shown, account = next(iter(ids), ""), tuple[str, ...]()
    if participant := PARTICIPANT.fullmatch(row[0]):
        account, shown = ("moodle", participant[1]), shown or row[0]
    elif is_canvas:
        account, ids = ("canvas", shown), ids[1:]
    return Person(
        name or shown or next(iter(logins), ""),
        shown,
        tuple(id for id in ids if not ROUNDED.fullmatch(id)),
        tuple(logins),
        account,
        f"{last} {first}" if first and last else name * ("," in name),
    )
