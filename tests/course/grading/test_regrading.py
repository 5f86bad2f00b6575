"""Grading again merges into the book, and loses nothing. No kernel runs here."""

import csv
import io
import os
import shutil
from pathlib import Path

import pytest

from classroom import doubling, handed_in, mark_by_reading, write
from mslab_course.grading import session, store
from mslab_course.grading.command import main
from mslab_course.grading.job import Mark, Outcome

ONE, TWO = doubling("f", "g"), doubling("h")
CLASS = "学号,姓名\n007,Ann Lee\n202400000011,张伟\n202400000012,张伟\n50004,李娜\n"
BOOK, REPORT = Path("marks.csv"), Path("marks-report")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"one.ipynb": ONE, "two.ipynb": TWO, "class.csv": CLASS}))
    monkeypatch.setattr(session, "examine", mark_by_reading)


def hand_in(path, right="", master=ONE, sign=""):
    names = "fg" if master is ONE else "h"
    code = [f"def {n}(x):\n    return {'2 * x' if n in right else 'x'}  # {sign}" for n in names]
    write(Path(), {f"{path}.ipynb": handed_in(master, *code)})


def grade(*more, master="one.ipynb"):
    return main([*more, "--csv", str(BOOK), "--no-sandbox", *["--master", master] * bool(master)])


def table():
    text = BOOK.read_text("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text), delimiter=";" if ";id;" in text else ","))


def book(*columns):
    return {
        " ".join(filter(None, [r["student"], r["id"]])): [r[c] for c in columns] for r in table()
    }


def save(lines, encoding="utf-8-sig", separator=","):
    headings = list(dict.fromkeys(heading for line in lines for heading in line))
    with BOOK.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, headings, delimiter=separator)
        writer.writeheader()
        writer.writerows(lines)


def edit(whose, **cells):
    """`whose` is in the name, the id or the files of one row."""
    lines = table()
    [line] = [x for x in lines if whose in (x["student"], x["id"]) or whose in x["files"]]
    line.update(cells)
    save(lines)


def pages():
    return {path.name: path.read_text("utf-8") for path in (REPORT / "feedback").iterdir()}


def everything():
    files = [path for path in Path().rglob("*.*") if ".mslab-report" not in path.parts]
    return {path: path.read_bytes() for path in files if path.is_file()}


def test_late_work_and_another_chapter_merge():
    hand_in("subs/ann", "f"), hand_in("subs/zoe", "fg"), hand_in("late/bob/hw1", "g")
    assert grade("subs") == 0
    edit("ann", total="1.5", notes="Spoke to her.")
    edit("zoe", g="\uff10。\uff15")
    assert grade("late") == 0
    assert book("status", "total", "computed", "g") == {
        "ann": ["graded", "1.5", "1", "0"],
        "bob": ["graded", "1", "1", "1"],
        "zoe": ["graded", "1.5", "2", "0.5"],
    }
    hand_in("week2/Ann_hw2", "h", TWO), hand_in("week2/zoe", "", TWO)
    for _ in range(2):
        assert grade("week2", master="two.ipynb") == 0
        assert book("total", "possible", "one/g", "two/h") == {
            "ann": ["2.5", "3", "0", "1"],
            "bob": ["1", "3", "1", ""],
            "zoe": ["1.5", "3", "0.5", "0"],
        }
    assert book("notes")["ann"] == ["Spoke to her. Your total counts, and the marks add up to 2."]
    assert "1 was computed" in book("notes")["zoe"][0]
    assert "1.5 of 3 points" in pages()["zoe.html"] and "def f(x)" in pages()["zoe.html"]
    before = everything()
    assert grade("subs") == 0 and everything() == before


def test_a_resubmission_after_an_edit_asks_for_a_look_and_stays_the_latest():
    hand_in("subs/ann"), hand_in("subs/zoe")
    grade("subs")
    edit("ann", f="0.5")
    hand_in("late/ann", "fg")
    for path in ["late", "subs"]:
        grade(path)
        assert book("status", "total", "computed", "files")["ann"] == [
            *("check", "1.5", "2", "late/ann.ipynb")
        ]
    assert "changed after your edit" in book("notes")["ann"][0]
    edit("ann", f="1", status="graded")
    grade("subs"), grade("late")
    assert book("status", "total")["ann"] == ["graded", "2"]
    write(Path(), {"later/ann.ipynb": "{"})
    hand_in("later/zoe")
    grade("later")
    assert book("status", "total")["ann"] == ["check", "2"]


def test_late_work_of_a_student_who_was_marked_as_absent():
    hand_in("subs/Ann Lee", "fg")
    grade("subs", "--roster", "class.csv")
    edit("50004", f="0"), edit("202400000011", status="缺交")
    hand_in("late/李娜", "fg"), hand_in("late/202400000011", "f")  # the first is Ann's very file
    grade("late")
    assert book("status", "total")["李娜 50004"] == ["check", "1"]
    assert book("status", "notes")["张伟 202400000011"] == [
        *("graded", "You had set the status to 缺交.")
    ]


def test_a_new_book_takes_no_feedback_of_the_old_one_away(capsys):
    hand_in("subs/ann", "f", sign="hers"), hand_in("subs/bo"), hand_in("late/cy")
    grade("subs")
    before = everything()
    assert main(["late", "--csv", "marks.xlsx", "--master", "one.ipynb", "--no-sandbox"]) == 1
    assert "--csv marks.csv" in capsys.readouterr().err and everything() == before
    BOOK.rename("week 1.csv")
    grade("late")
    assert list(pages()) == ["cy.html"]
    assert "hers" in next(REPORT.glob("earlier/*/ann.html")).read_text("utf-8")


@pytest.mark.parametrize("encoding", ["gbk", "cp1252", "utf-16"])
@pytest.mark.parametrize("keys", [True, False])
def test_a_book_that_excel_saved(encoding, keys):
    hand_in("subs/Ann Lee", "f"), hand_in("subs/202400000012张伟", "g"), hand_in("late/李娜", "fg")
    grade("subs", "--roster", "class.csv")
    comment = "Größtenteils schön erklärt" if encoding == "cp1252" else "很好"
    lines = [{"bonus": "", **line} for line in reversed(table())]
    for line in lines:
        line["id"] = "2,024E+11" if len(line["id"]) > 11 else line["id"].lstrip("0")
        keys or line.pop("key")
    lines[-1] |= {"bonus": "-1", "g": "0,5", "notes": comment}
    save([*lines, {"student": "Guest", "total": "9"}], encoding, ";")
    for _ in range(2):
        assert grade("late") == 0
        assert list(book("bonus", "status", "total").items()) == [
            ("李娜 50004", ["", "graded", "2"]),
            ("张伟 202400000012", ["", "graded", "1"]),
            ("张伟 202400000011", ["", "missing", "0"]),
            ("Ann Lee 007", ["-1", "graded", "1,5"]),
            ("Guest", ["", "", "9"]),
        ]
        assert book("notes")["Ann Lee 007"][0].startswith(f"{comment} g: your mark")


def test_a_copy_that_was_open_during_a_run_takes_no_marks_away():
    hand_in("subs/Ann Lee"), hand_in("late/李娜", "fg"), hand_in("late/Bo Xu", "g")
    grade("subs", "--roster", "class.csv")
    old = table()
    grade("late")
    old[0]["f"] = "1"
    save(old)
    grade("subs")
    totals = book("total")
    assert [totals[name] for name in ("Ann Lee 007", "李娜 50004", "Bo Xu")] == [
        ["1"],
        ["2"],
        ["1"],
    ]


@pytest.mark.parametrize("way", ["id", "key", "rename"])
def test_the_teacher_resolves_a_check_row(way):
    hand_in("subs/张伟", "fg", sign="whose?"), hand_in("subs/Ann Lee")
    grade("subs", "--roster", "class.csv")
    assert "张伟 (202400000011); 张伟 (202400000012)" in book("notes")["张伟"][0]
    assert not any("whose?" in page for page in pages().values())
    edit("subs/张伟", g="0.5", comment="kept")
    if way == "rename":
        os.rename("subs/张伟.ipynb", "subs/张伟202400000012.ipynb")
    else:
        edit("subs/张伟", id="2.024E+11")
        grade("subs")
        assert "names no single student" in book("notes")["张伟 2.024E+11"][0]
        edit("subs/张伟", id=book(way)["张伟 202400000012"][0])
    for _ in range(2):
        grade("subs", "--roster", "class.csv")
        assert book("status", "total", "comment")["张伟 202400000012"] == ["graded", "1.5", "kept"]
        assert len(table()) == 4 and not list(REPORT.glob("unmatched/*"))
        assert [name for name in pages() if "whose?" in pages()[name]] == ["张伟-202400000012.html"]


def test_the_teacher_keeps_a_check_row_as_a_student_and_hears_of_worse_work():
    hand_in("subs/张伟", "fg"), hand_in("subs/Ann Lee", "fg")
    grade("subs", "--roster", "class.csv")
    edit("subs/张伟", id="60001", status="graded")
    hand_in("subs/Ann Lee", "f")
    for _ in range(2):
        grade("subs", "--roster", "class.csv")
        assert book("status", "total")["张伟 60001"] == ["graded", "2"] and len(table()) == 5
        assert "had a total of 2" in book("notes")["Ann Lee 007"][0]


def test_a_decision_on_a_platforms_name_holds_for_the_next_assignment():
    hand_in("subs/Annie Lee_3_assignsubmission_file/a", "f")
    hand_in("week2/Annie Lee_44_assignsubmission_file/a", "h", TWO)
    grade("subs", "--roster", "class.csv")
    edit("Annie Lee", id="7")
    grade("week2", master="two.ipynb")
    assert book("status", "total")["Ann Lee 007"] == ["graded", "2"] and len(table()) == 4


def test_moodles_new_numbers_without_a_roster():
    for name, number in [("Ann Lee", 1), ("Bo Xu", 2), ("Bo Xu", 3)]:
        hand_in(f"subs/{name}_{number}_assignsubmission_file/a", "f")
        hand_in(f"week2/{name}_4{number}_assignsubmission_file/a", "h", TWO)
    grade("subs"), grade("week2", master="two.ipynb")
    assert sorted((r["student"], r["status"], r["total"]) for r in table()) == [
        ("Ann Lee", "graded", "2"),
        *[("Bo Xu", "check", "1")] * 2,
        *[("Bo Xu", "graded", "1")] * 2,
    ]


def test_a_mended_roster_takes_a_credit_back_and_its_page():
    hand_in("subs/Ann Lee", "fg", sign="whose?"), hand_in("subs/李娜", "f"), hand_in("subs/Bo Xu")
    grade("subs")
    write(REPORT, {"feedback/my own.html": "mine", "feedback/Ann-Lee-007.html": "mine too"})
    grade("subs", "--roster", "class.csv")
    assert book("total")["Ann Lee 007"] == ["2"] and len(table()) == 5
    assert book("status")["Bo Xu"] == ["check"]
    annotated = pages()["李娜-50004.html"] + "Well done."
    write(
        REPORT, {"feedback/李娜-50004.html": annotated, "feedback/Ann-Lee-007 (2).html": "So so."}
    )
    write(Path(), {"class.csv": CLASS + "50005,Ann Lee\n"})
    grade("subs", "--roster", "class.csv")
    assert book("status", "total")["Ann Lee 007"] == ["missing", "0"]
    now = pages()
    assert not any("whose?" in page for page in now.values())
    assert (now["my own.html"], now["Ann-Lee-007.html"]) == ("mine", "mine too")
    assert now["李娜-50004.html"] == annotated and b"So so." in everything().values()


def test_a_run_that_grades_nobody_writes_nothing(monkeypatch, capsys):
    hand_in("subs/ann", "f"), hand_in("subs/bo"), write(Path(), {"junk/cy.ipynb": "{"})
    for _ in range(2):
        before = everything()
        assert grade("subs", master="") == grade("junk") == grade("subs", master="two.ipynb") == 1
        assert everything() == before and "--master" in capsys.readouterr().err
        grade("subs")
    before = everything()
    assert grade("subs/ann.ipynb", master="") == 1  # by the checks of a student's copy
    write(Path(), {"other/one.ipynb": TWO})
    hand_in("week2/ann", "h", TWO)
    assert grade("week2", master="other/one.ipynb") == 1
    assert "also called one" in capsys.readouterr().err

    def locked(path, mode):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(store, "open", locked, raising=False)
    assert grade("subs") == 1 and "close it" in capsys.readouterr().err
    assert {path: everything()[path] for path in before} == before


def test_a_renamed_master_is_the_same_chapter_and_a_lost_exercise_keeps_its_column():
    hand_in("subs/ann", "fg"), hand_in("subs/bo", "g")
    grade("subs")
    edit("bo", g="0.5")
    write(Path(), {"mended.ipynb": doubling("f")})
    grade("subs", master="mended.ipynb")
    assert book("total", "possible", "g") == {"ann": ["1", "1", "1"], "bo": ["0", "1", "0.5"]}


def test_a_book_that_has_lost_its_report():
    hand_in("subs/ann", "f"), hand_in("subs/bo", "g"), hand_in("late/cy", "fg")
    grade("subs")
    edit("bo", f="0.5")
    shutil.rmtree(REPORT)
    grade("late")
    assert book("total") == {"ann": ["1"], "bo": ["1.5"], "cy": ["2"]}
    hand_in("subs/ann", "fg")
    grade("subs")
    assert book("total") == {"ann": ["2"], "bo": ["1.5"], "cy": ["2"]}


def test_a_failure_costs_no_earlier_marks_and_a_failed_check_gives_none(monkeypatch):
    hand_in("subs/ann", "f"), hand_in("subs/bo", "f")
    grade("subs")

    def examine(job, halt):
        code = "".join(step.code for step in job.steps)
        if code.count("2 * x") == 2:
            raise OSError("no room")
        failed = Mark("error", "KeyError: 'features'", reason="check-failed")
        return Outcome(mark_by_reading(job).marks | {"exercise:f": failed})

    monkeypatch.setattr(session, "examine", examine)
    hand_in("subs/ann", "fg"), hand_in("subs/bo", "g")
    assert grade("subs") == 1
    assert book("status", "f", "g") == {"ann": ["not graded", "1", "0"], "bo": ["check", "", "1"]}
    assert "failed in its own code" in book("notes")["bo"][0]
    assert "Not marked" in pages()["bo.html"] and "Error" not in pages()["bo.html"]


@pytest.mark.parametrize("roster", [[], ["--roster", "class.csv"]])
def test_a_book_of_the_first_release(roster):
    """It credited Ann Lee Smith's work to Ann Lee. The teacher then gave 李娜 half a point."""
    shutil.copytree(Path(__file__).with_name("first_release"), ".", dirs_exist_ok=True)
    (REPORT / ".mslab-report").mkdir()
    lines = table()
    lines[-1] |= {"g": "0.5", "notes": "口头答辩"}
    lines[0]["id"] = "7"
    save(lines, "gbk")
    hand_in("week2/李娜", "h", TWO)
    assert grade("week2", *roster, master="two.ipynb") == 0
    assert book("total") == {
        "Ann Lee 007": ["2"],
        "张伟 202400000011": ["0"],
        "张伟 202400000012": ["0"],
        "李娜 50004": ["2.5"],
    }
    assert "should give" in pages()["李娜-50004.html"] and len(pages()) == 4
    hand_in("subs/Ann Lee Smith", "fg"), hand_in("subs/李娜", "f")
    hand_in("subs/202400000012张伟", "fg")  # corrected, under the same name
    assert grade("subs", *roster) == 0
    assert book("status", "total", "one/g") == {
        "Ann Lee 007": ["missing", "0", ""],
        "Ann Lee Smith": ["check", "2", "1"],
        "张伟 202400000011": ["missing", "0", ""],
        "张伟 202400000012": ["graded", "2", "1"],
        "李娜 50004": ["graded", "2.5", "0.5"],
    }
    assert "def f" not in pages()["Ann-Lee-007.html"]
    assert book("notes")["李娜 50004"][0].startswith("口头答辩")


def worksheet(first, columns="ID number,Email address"):
    people = [("Ann Lee", 700101, "a"), ("Jan Novak", 700102, "b"), ("Jan Novak", 700103, "c")]
    lines = [f"Identifier,Full name,{columns}"]
    for n, (name, id, login) in enumerate(people):
        cells = [str(id)] * ("ID" in columns) + [f"{login}@example.org"] * ("Email" in columns)
        lines.append(",".join([f"Participant {first + n}", name, *cells]))
        master, right = (ONE, "f") if first == 11 else (TWO, "h")
        hand_in(f"hw{first}/{name}_{first + n}_assignsubmission_file/a", right, master, sign=id)
    write(Path(), {"class.csv": "\n".join(lines)})
    return f"hw{first}", "--roster", "class.csv"


@pytest.mark.parametrize("columns", ["ID number,Email address", "ID-Nummer", "Email address"])
def test_the_next_worksheet_joins_the_rows_of_the_first(columns):
    grade(*worksheet(11)), grade(*worksheet(51, columns), master="two.ipynb"), grade("hw11")
    assert book("status", "total") == {
        name: ["graded", "2"] for name in ["Ann Lee 700101", "Jan Novak 700102", "Jan Novak 700103"]
    }
    assert "# 700102" not in pages()["Jan-Novak-700103.html"]


def test_a_roster_that_cannot_be_joined_is_flagged_and_the_teacher_joins_it():
    grade(*worksheet(11)), grade(*worksheet(51, "Status"), master="two.ipynb")
    assert book("status", "total")["Ann Lee 700101"] == ["graded", "2"]
    assert book("status")["Jan Novak Participant 52"] == ["check"]
    edit("Participant 52", id=book("key")["Jan Novak 700102"][0])
    edit("700103", id=book("key")["Jan Novak Participant 53"][0])
    for _ in range(2):
        grade("hw51", "--roster", "class.csv", master="two.ipynb")
        assert book("status", "total") == {
            name: ["graded", "2"]
            for name in ["Ann Lee 700101", "Jan Novak 700102", "Jan Novak 700103"]
        }


def test_a_first_roster_flags_the_rows_that_it_does_not_know():
    hand_in("subs/ann", "f"), hand_in("subs/李娜", "f"), hand_in("week2/Ann Lee", "h", TWO)
    grade("subs"), grade("week2", "--roster", "class.csv", master="two.ipynb")
    assert book("status")["ann"] == ["check"] and "Ann Lee (007)" in book("notes")["ann"][0]
    assert book("status", "total")["李娜 50004"] == ["graded", "1"]


@pytest.mark.parametrize("way", ["id", "key", "swap"])
def test_a_settlement_is_corrected(way):
    first, second = "张伟 202400000011", "张伟 202400000012"
    hand_in("subs/张伟", "fg", sign="whose?"), hand_in("subs/Ann Lee")
    grade("subs", "--roster", "class.csv")
    edit("subs/张伟", id=second[3:], g="0.5")
    grade("subs")
    key = book("key")[first][0]
    if way == "swap":
        edit(first[3:], id=second[3:])
    edit("subs/张伟", id=key if way == "key" else first[3:])
    for _ in range(2):
        grade("subs")
        marks = book("status", "total")
        assert (marks[first], marks[second], len(marks)) == (["graded", "1.5"], ["missing", "0"], 4)
        assert [name for name in pages() if "whose?" in pages()[name]] == ["张伟-202400000011.html"]


def test_another_students_id_in_a_credited_row_asks_whose_the_work_is():
    hand_in("subs/Ann Lee", "fg", sign="whose?"), hand_in("subs/202400000011张伟")
    grade("subs", "--roster", "class.csv")
    edit("007", id="50004")
    for _ in range(2):
        grade("subs")
        assert book("status")["Ann Lee"] == ["check"] and "Ann Lee 007" in book()
        assert not any("whose?" in page for page in pages().values())
    edit("subs/Ann Lee", id="50004")
    grade("subs")
    assert book("status", "total")["李娜 50004"] == ["graded", "2"] and len(table()) == 4


def test_those_whose_work_may_be_waiting_are_not_told_that_it_is_missing(capsys):
    hand_in("subs/张伟", "fg"), hand_in("subs/59999-李娜")
    grade("subs", "--roster", "class.csv")
    page = pages()["张伟-202400000011.html"]
    assert "not final" in page and "No notebook" not in page and "0 of 2" not in page
    assert "No notebook" in pages()["Ann-Lee-007.html"]
    assert book("notes")["59999-李娜"][0].startswith("The id in this file's path is not on")
    assert "missing     张伟 (202400000012)" in capsys.readouterr().out
