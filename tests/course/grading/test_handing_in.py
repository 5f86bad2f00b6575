"""Submissions and rosters as they really come. No kernel runs here."""

import io
import json
import os
import zipfile
from contextlib import ExitStack

import pytest

from classroom import guides_master, handed_in, write, zipped
from mslab_course.grading import crediting, files, notebooks, roster, units
from mslab_course.grading.book import Book
from mslab_course.grading.gather import gather
from mslab_course.grading.job import Refusal
from mslab_course.masters import lessons

MASTER = guides_master()
NOTEBOOK = json.dumps(handed_in(MASTER))


@pytest.fixture
def gathered(tmp_path):
    write(tmp_path, {"relu.ipynb": MASTER})

    def run(*paths, listed=None, masters=(tmp_path / "relu.ipynb",)):
        book, people = Book(), listed.people if listed else ()
        with ExitStack() as stack:
            knows = crediting.knower(book, people)
            graded, handins = gather(list(paths), list(masters), set(), stack, knows, set())
        units.admit(book, graded)
        crediting.merge(book, handins, people)
        return book.rows

    return run


def chosen(rows):
    return {
        (row.name, row.id): [p.path.split("/")[-1] for p in row.graded.values()] for row in rows
    }


LAYOUTS = {
    "moodle": (
        [
            "Ann Lee_12_assignsubmission_file_/relu.ipynb",
            "Ann Lee_13_assignsubmission_file/mine.ipynb",
            "Bo Xu_14_assignsubmission_file_relu (1).ipynb",
            "Bo Xu_14_assignsubmission_file_relu.ipynb",
        ],
        {
            ("Ann Lee", "12"): ["relu.ipynb"],
            ("Ann Lee", "13"): ["mine.ipynb"],
            ("Bo Xu", "14"): ["Bo Xu_14_assignsubmission_file_relu (1).ipynb"],
        },
    ),
    "canvas": (
        [
            "leeann_120_1001_relu-1.ipynb",
            "leeann_120_999_relu.ipynb",
            "xubo_LATE_700_998_a_1.ipynb",
        ],
        {
            ("leeann", "120"): ["leeann_120_1001_relu-1.ipynb"],
            ("xubo", "700"): ["xubo_LATE_700_998_a_1.ipynb"],
        },
    ),
    "canvas, self-hosted and anonymous": (
        ["leeann_7_42_a.ipynb", "anon_aB3dE_43_a.ipynb", "LATE_anon_ab3De_44_a.ipynb"],
        {
            ("leeann", "7"): ["leeann_7_42_a.ipynb"],
            ("anon_aB3dE", "aB3dE"): ["anon_aB3dE_43_a.ipynb"],
            ("anon_ab3De", "ab3De"): ["LATE_anon_ab3De_44_a.ipynb"],
        },
    ),
    "only like canvas": (
        ["lab_1_50001_ann.ipynb", "lab_1_50002_bo.ipynb"],
        {
            ("lab_1_50001_ann", ""): ["lab_1_50001_ann.ipynb"],
            ("lab_1_50002_bo", ""): ["lab_1_50002_bo.ipynb"],
        },
    ),
    "blackboard": (
        [
            "HW_1_ann_lee_attempt_2026-03-01-09-00-00_relu (2).ipynb",
            "HW_1_ann_lee_attempt_2026-03-02-08-00-00_a.ipynb",
            "HW_1_bo_lee_尝试_2026-03-01-10-00-00_b.ipynb",
        ],
        {
            ("ann_lee", "ann_lee"): ["HW_1_ann_lee_attempt_2026-03-02-08-00-00_a.ipynb"],
            ("bo_lee", "bo_lee"): ["HW_1_bo_lee_尝试_2026-03-01-10-00-00_b.ipynb"],
        },
    ),
    "a folder for each class": (
        ["1班/张伟.ipynb", "1班/李娜.ipynb", "monday/50001 Ann.ipynb", "monday/50002 Bo.ipynb"],
        {
            ("张伟", ""): ["张伟.ipynb"],
            ("李娜", ""): ["李娜.ipynb"],
            ("50001 Ann", ""): ["50001 Ann.ipynb"],
            ("50002 Bo", ""): ["50002 Bo.ipynb"],
        },
    ),
    "one late student": (["ann/hw1.ipynb"], {("ann", ""): ["hw1.ipynb"]}),
    "folders": (
        [
            "week 1/ann/relu (10).ipynb",
            "week 1/ann/relu (9).ipynb",
            "week 1/ann/.ipynb_checkpoints/relu (11)-checkpoint.ipynb",
            "week 1/b.xu/work/Untitled.IPYNB",
            "week 1/cy/.ipynb_checkpoints/relu-checkpoint.ipynb",
            "__MACOSX/week 1/ann/._relu.ipynb",
        ],
        {("ann", ""): ["relu (10).ipynb"], ("b.xu", ""): ["Untitled.IPYNB"], ("cy", ""): []},
    ),
    "loose files": (
        [
            "ann_relu.ipynb",
            "Ann_relu-Copy1.ipynb",
            "s-1.ipynb",
            "s-2.ipynb.txt",
            "bo.pdf",
            "7.ipynb",
        ],
        {
            ("Ann", ""): ["Ann_relu-Copy1.ipynb"],
            ("s-1", ""): ["s-1.ipynb"],
            ("s-2", ""): ["s-2.ipynb.txt"],
            ("bo", ""): [],
            ("7", ""): ["7.ipynb"],
        },
    ),
    "one learner": (
        ["ann/relu.ipynb", "ann/relu (2).ipynb", "ann/runs/lenet.ckpt"],
        {("ann", ""): ["relu (2).ipynb"]},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("pack", [write, zipped])
def test_layouts(gathered, tmp_path, layout, pack):
    names, expected = LAYOUTS[layout]
    path = tmp_path / ("class.zip" if pack is zipped else "class")
    assert chosen(gathered(pack(path, dict.fromkeys(sorted(names), NOTEBOOK)))) == expected


@pytest.mark.parametrize(
    ("names", "paths"),
    [
        ("ann/relu bo/relu cy", "ann/relu.ipynb bo/relu.ipynb cy.ipynb"),
        ("ann/hw1 bo/hw1 cy/hw1", "ann/hw1.ipynb bo/hw1.ipynb cy/hw1.ipynb"),
        ("ann/hw1 bo/mine cy/old cy/new", "ann bo cy"),
        ("in/ann in/bo in/cy", "in/ann.ipynb in/bo.ipynb in/cy.ipynb"),
        ("cs_101_2030_a/ann cs_101_2030_a/bo late/cy", "cs_101_2030_a late"),
    ],
)
def test_several_paths(gathered, tmp_path, names, paths):
    write(tmp_path, {f"{name}.ipynb": NOTEBOOK for name in names.split()})
    rows = gathered(*(tmp_path / path for path in paths.split()))
    assert {"ann", "bo"} < {row.name for row in rows} and len(rows) == 3


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("张伟", "gbk"),
        ("郑伟", "gbk"),  # valid UTF-8 too
        ("卢伟 毛英 王芳 谢伟", "gbk"),
        ("张伟", "utf-8"),
        ("René Иван Łukasz", "utf-8"),
        ("René", "cp437"),
    ],
)
def test_names_in_an_archive_that_does_not_say_its_encoding(gathered, tmp_path, names, encoding):
    raw = {name.encode(encoding): chr(65 + n) for n, name in enumerate(names.split())}
    folders = [f"{letter * len(name)}_1{ord(letter)}_assign" for name, letter in raw.items()]
    path = zipped(tmp_path / "a.zip", {f"{f}submission_file/a.ipynb": NOTEBOOK for f in folders})
    for name, letter in raw.items():
        path.write_bytes(
            path.read_bytes().replace(letter.encode() * len(name) + b"_1", name + b"_1")
        )
    assert {row.name for row in gathered(path)} == set(names.split())


def packed(content):
    return zipped(io.BytesIO(), content).getvalue()


def test_chaoxings_archives_within_archives(gathered, tmp_path):
    own = packed({"作业.zip": packed({"a.ipynb": NOTEBOOK}), "张伟.doc": "text"})
    deep = packed({"a.zip": packed({"b.zip": packed({"c.ipynb": NOTEBOOK})})})
    students = {"2024001-张伟.zip": own, "2024002-李娜.zip": packed({"b.ipynb": NOTEBOOK})}
    path = zipped(tmp_path / "all.zip", {"周二.zip": packed(students | {"2024003-王芳.zip": deep})})
    rows = gathered(path)
    assert [(row.name[-2:], row.status) for row in rows] == [
        ("张伟", "graded"),
        ("李娜", "graded"),
        ("王芳", "unreadable"),
    ]
    assert "inside 4 other archives" in rows[2].remarks[0]


def test_blackboards_receipt_names_the_student(gathered, tmp_path):
    start = "HW_1_ann_lee_attempt_2026-03-01-09-00-00"
    handed = {
        f"{start}.txt": "Name: Ann Lee (ann_lee)\nAssignment: HW_1\n",
        f"{start}_a.ipynb": NOTEBOOK,
    }
    [row] = gathered(zipped(tmp_path / "gradebook.zip", handed))
    assert (row.name, row.id, row.status) == ("Ann Lee", "ann_lee", "graded")


def test_archives_are_bounded_and_write_nothing(gathered, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_INNER", 1 << 20)
    inner = {"ann": {"x/relu.ipynb": NOTEBOOK}, "bomb": {"relu.ipynb": " " * (2 << 20)}}
    packed = {f"{name}.zip": zipped(io.BytesIO(), each).getvalue() for name, each in inner.items()}
    packed |= {"../up.ipynb": NOTEBOOK, f"{tmp_path}/root.ipynb": NOTEBOOK, "cut.zip": b"PK"}
    (tmp_path / "in").mkdir()
    path, before = zipped(tmp_path / "in/class.zip", packed), set(tmp_path.rglob("*"))
    rows = {row.name: row for row in gathered(path)}
    assert set(tmp_path.rglob("*")) == before
    assert rows["ann"].graded and rows["up"].graded
    assert "unpacks to more than 1 MB" in rows["bomb"].remarks[0]
    assert "damaged" in rows["cut"].remarks[0]
    monkeypatch.setattr(files, "LARGEST_ARCHIVE", 100)
    with pytest.raises(Refusal, match="unpacks to more than"):
        gathered(path)


def test_a_member_that_lies_about_its_size_is_not_unpacked(gathered, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ann.ipynb", NOTEBOOK + " " * 10**6)
        archive.infolist()[0].file_size = 100
    with pytest.raises(Refusal, match="damaged inside its archive"):
        gathered(tmp_path / "a.zip")


@pytest.mark.skipif(os.name == "nt", reason="links need special rights")
def test_a_link_to_the_master_is_not_followed(gathered, tmp_path):
    folder = write(tmp_path / "class", {"bo.ipynb": NOTEBOOK})
    (folder / "ann.ipynb").symlink_to(tmp_path / "relu.ipynb")
    assert [row.status for row in gathered(folder)] == ["unreadable", "graded"]


def test_the_chapter_is_told_by_content_and_a_stray_one_is_named(gathered, tmp_path):
    first, second = list(lessons().values())[:2]
    handed = {"ann.ipynb": second, "bo/00-first-network.ipynb": second, "cy.ipynb": first}
    ann, bo, cy, di = gathered(write(tmp_path / "in", handed | {"di.ipynb": NOTEBOOK}), masters=[])
    assert list(ann.graded) == list(bo.graded) == ["01-tensor"]
    assert "is 00-first-network, which is not being graded" in cy.remarks[0]
    assert "--master" in di.remarks[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(encoding):
    assert notebooks.read(NOTEBOOK.encode(encoding)) == notebooks.read(NOTEBOOK.encode())


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (NOTEBOOK[:99].encode(), "cut short"),
        (b"<!doctype html>", "web page"),
        (b"import numpy", "not a notebook"),
        (b'{"cells": 1}', "no list of cells"),
        (b'{"cells": [null]}', "no known type"),
        (b"{\n<<<<<<< HEAD\n", "merge conflict"),
        (b"[" * 10**5, "too deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_says_why(content, reason):
    with pytest.raises(notebooks.Unreadable, match=reason):
        notebooks.read(content)


ROSTERS = [
    ("utf-8-sig", "Name,ID\r\nAnn Lee,007\r\n", "Ann Lee", "007"),
    ("utf-16", "Class 1\t\n\nFirst name\tSurname\tID number\nAnn\tLee\t7\n\t\t\n", "Ann Lee", "7"),
    ("cp1252", "sep=;\nName;Vorname;Matrikelnummer\nMüller;Jörg;7\n", "Jörg Müller", "7"),
    ("cp1252", "Nom;Prénom\nLefèvre;Zoé\n", "Zoé Lefèvre", ""),
    ("cp1250", "Imię;Nazwisko\nŁukasz;Wiśniewski\n", "Łukasz Wiśniewski", ""),
    ("cp1251", "Фамилия;Имя\nИванов;Пётр\n", "Пётр Иванов", ""),
    ("gbk", "序号,学号,姓名\n1,2024001,张伟\n", "张伟", "2024001"),
    ("cp1254", "Name,ID\nAyşe Yılmaz Doğan,7\n", "Ayşe Yılmaz Doğan", "7"),
    ("cp932", "学籍番号,氏名\n7,山田太郎\n", "山田太郎", "7"),
    ("cp949", "학번,이름\n7,김민준\n", "김민준", "7"),
    ("cp950", "學號,姓名\n7,陳怡君\n", "陳怡君", "7"),
    ("utf-8", 'Student,ID,Quiz\n  Points Possible,,9\n"Lee, Ann",7,\n', "Lee, Ann", "7"),
    ("utf-8", "Name;ID\nAnn Lee;2 024 001\n", "Ann Lee", "2024001"),
    ("utf-8", "7;Ann Lee\n", "Ann Lee", "7"),
    ("utf-8", "1,2024001,张伟,男\n", "张伟", "2024001"),
    ("gbk", "学号/工号,姓名,角色,班级\n2024001,张伟,学生,计算机1班\n", "张伟", "2024001"),
    ("utf-8", "Identifier,Status,Grade\nParticipant 7,Submitted,\n", *["Participant 7"] * 2),
]


@pytest.mark.parametrize(("encoding", "text", "name", "id"), ROSTERS, ids=range(len(ROSTERS)))
def test_rosters(tmp_path, encoding, text, name, id):
    (tmp_path / "class.csv").write_bytes(text.encode(encoding))
    assert [(p.name, p.id) for p in roster.read(tmp_path / "class.csv").people] == [(name, id)]


@pytest.mark.parametrize("heading", ["Matr.-Nr.", "Matricola", "N° étudiant", "Номер"])
def test_a_column_of_ids_is_known_by_its_contents(tmp_path, heading):
    text = f"Nr;Name;Born;Room;{heading}\n1;Li;1.2.2005;2401;s22001\n2;Jo Ek;3.4.2004;2401;s22002"
    listed = roster.read(write(tmp_path, {"class.csv": text}) / "class.csv")
    assert [person.ids for person in listed.people] == [("s22001",), ("s22002",)]
    assert f"Ids were read from: {heading}." in listed.remark
    assert "not used: Nr, Born, Room." in listed.remark


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"PK\x03\x04", "workbook"), (b"Name\n", "nobody"), (b"\0\1", "not text.*--roster-encoding")],
)
def test_a_useless_roster_is_refused(tmp_path, content, reason):
    with pytest.raises(Refusal, match=reason):
        roster.read(write(tmp_path, {"class.csv": content}) / "class.csv")


def test_the_roster_names_students_and_adds_the_missing(gathered, tmp_path):
    people = "Name,ID,Email\nAnn Lée,1,\n张伟,20241,\n张伟,20242,\n"
    people += "Bo Xu,4,bx4@a.b\nCy Ode,555,\nDi Ng,6,\n"
    listed = roster.read(write(tmp_path, {"class.csv": people}) / "class.csv")
    names = [
        "leeann_555_100_a",
        "20242张伟",
        "张伟",
        "group/bx4/relu",
        "group/Ng, Di/relu",
        "eve 5",
    ]
    folder = write(tmp_path / "in", {f"{name}.ipynb": NOTEBOOK for name in names})
    rows = {(r.name, r.id): r.status for r in gathered(folder, listed=listed)}
    assert rows == {
        ("Ann Lée", "1"): "graded",  # 555 is Canvas's own number
        ("Bo Xu", "4"): "graded",
        ("Cy Ode", "555"): "missing",
        ("Di Ng", "6"): "graded",
        ("eve 5", ""): "check",
        ("张伟", ""): "check",
        ("张伟", "20241"): "missing",
        ("张伟", "20242"): "graded",
    }
