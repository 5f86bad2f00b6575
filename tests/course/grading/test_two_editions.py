"""A class that hands in English and Chinese notebooks, and a teacher who reads either."""

import base64
import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from fontTools.ttLib import TTFont

import english
from classroom import (
    doubling,
    grade,
    handed_in,
    mark_by_reading,
    master_of,
    read,
    record,
    rows,
    write,
)
from mslab._base.columns import width
from mslab._base.translation import speaking
from mslab_course import masters
from mslab_course.assign import main as assign
from mslab_course.grading import chapters, handout, session, wording
from mslab_course.grading.command import main
from mslab_course.grading.plan import plan

FIRST = "00-first-network"
BOOK, REPORT = Path("marks.csv"), Path("marks-report")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page(name):
    return (REPORT / f"{name}.html").read_text("utf-8")


def blank(code, name=FIRST):
    return json.loads(masters.lesson(f"{name}.ipynb", code))


def worked(code):
    """One exercise is right, one shows a misconception, and one returns nothing."""
    notebook = blank(code)
    gap = r"# .*\s+raise NotImplementedError\(\)"
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if source.startswith("def accuracy"):
            source = re.sub(gap, "return 100 * np.mean(scores.argmax(1) == labels)", source)
        elif source.startswith("class SmallNet"):
            source = re.sub(
                gap, "return self.output(self.relu(self.hidden(self.flatten(x))))", source
            )
        elif source.startswith("def prepare_images"):
            source = source.replace("return ", "")
        elif "model.train(10," in source or source.startswith("def make_dataset"):
            source += "\nprint('mine')"
        cell["source"] = source
    notebook["cells"][1]["outputs"] = [
        record("question", "what-training-changes", answers=[["a90226"], ["b5fb53"]]),
        record("question", "steps-in-training", answers=["1875"]),
    ]
    return notebook


def mixed():
    """Switched to Chinese after the work was done, and then stripped of metadata and ids."""
    cells = zip(worked("en")["cells"], blank("en")["cells"], blank("zh")["cells"], strict=True)
    return {
        "cells": [
            {"cell_type": mine["cell_type"], "outputs": mine.get("outputs")}
            | {
                "source": new["source"]
                if mine["source"] == "".join(old["source"])
                else mine["source"]
            }
            for mine, old, new in cells
        ]
    }


def test_both_editions_get_the_same_marks_and_their_own_feedback(capsys):
    work = {
        "ann": worked("en"),
        "张伟": worked("zh"),
        "李娜": mixed(),
        "王芳": blank("zh"),
        "bo": "{",
    }
    write(Path("class"), {f"{name}.ipynb": notebook for name, notebook in work.items()})
    assert grade(["class", "--csv", BOOK, "--language", "zh"]) == 0
    book, said = rows(BOOK), capsys.readouterr()
    marks = {name: list(row.values())[2:-3] for name, row in book.items()}
    assert marks["ann"] == marks["张伟"] == marks["李娜"]
    assert [book["ann"][each] for each in ("status", "total", "small-net")] == ["graded", "2", "1"]
    assert (book["王芳"]["total"], book["bo"]["status"]) == ("0", "unreadable")

    assert '<html lang="en">' in page("feedback/ann") and "percentage" in page("feedback/ann")
    assert max(page("feedback/ann")) < "\u2e80" and "@font-face" not in page("feedback/ann")
    for name in ("张伟", "李娜"):
        assert all(
            x in page(f"feedback/{name}") for x in ["这是百分数", "这只是一轮", "训练改变的是"]
        )
    assert page("feedback/王芳").count("未作答") == 9
    assert re.findall(r'"number"><strong>(\d+)', page("index")) == ["3"] * 4
    assert "    3 人，" in said.out and "这是百分数" in page("index")
    for name in ("index", "feedback/张伟", "feedback/李娜", "feedback/bo"):
        assert '<html lang="zh">' in page(name)
        font = TTFont(io.BytesIO(base64.b64decode(re.search(r"base64,([^)]+)", page(name))[1])))
        assert {ord(c) for c in page(name) if c >= "\u2e80"} <= font.getBestCmap().keys()
        assert english.left_in(re.sub("Expecting property.*", "", page(name))) == []
    assert english.left_in(re.sub("Expecting property.*", "", said.out + said.err)) == []
    table = [line.rpartition("  ")[0] for line in said.out.splitlines()[:5]]
    assert len(set(map(width, table))) == 1

    feedback = page("feedback/张伟")
    assert grade(["class", "--csv", BOOK]) == 0 and "Ran 0 of 4" in capsys.readouterr().out
    assert re.findall(r'"number"><strong>(\d+)', page("index")) == ["3"] * 4
    assert max(re.sub("张伟|李娜|王芳", "", page("index"))) < "\u2e80"
    assert page("feedback/张伟") == feedback


def test_the_same_work_meets_the_same_inputs_in_every_edition():
    chapter = chapters.load(chapters.find(FIRST))
    plans = [plan(chapter, read(each)) for each in (worked("en"), worked("zh"), mixed())]
    assert [each.language for each in plans] == ["en", "zh", "zh"]
    assert outline(plans[0]) == outline(plans[1]) == outline(plans[2])
    for says, holds in [("en", "zh"), ("zh", "en")]:
        planned = plan(chapter, replace(read(blank(holds)), language=says))
        assert planned.language == says and not planned.steps and not planned.concerns


def outline(planned):
    return [(step.serves, step.request.get("seed")) for step in planned.steps], planned.concerns


@pytest.mark.parametrize("name", chapters.course())
def test_a_lesson_is_recognised_and_planned_alike_in_every_edition(name):
    course = [chapters.load(path) for path in chapters.course().values()]
    chapter = chapters.load(chapters.find(name))
    for code in ["en", *chapter.translations]:
        copy = replace(read(blank(code, name)), language="")
        unsealed = replace(copy, cells=tuple(c for c in copy.cells if c.type != "sealed"))
        for notebook in (copy, unsealed, replace(copy, cells=copy.cells[:1])):
            assert chapters.recognise(notebook, course) is chapter
        planned = plan(chapter, copy)
        assert planned.language == code and not planned.steps
        solved = plan(chapter, chapter.edition(code).solved)
        assert outline(solved) == outline(plan(chapter, chapter.solved))


def save(lines, encoding):
    with BOOK.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(lines["Ann"]))
        writer.writeheader()
        writer.writerows(lines.values())


@pytest.fixture
def run(monkeypatch):
    """Grades a small class in a language, with no kernels."""
    monkeypatch.setattr(session, "examine", mark_by_reading)
    master = doubling("f", "g")
    work = handed_in(master, "def f(x):\n    return 2 * x")
    chinese = work | {"metadata": {"mslab_language": "zh"}}
    files = {"Ann": work, "Bo (1)": work, "Bo (2)": chinese, "Stranger": work}
    write(Path("class"), {f"{name}.ipynb": each for name, each in files.items()})
    write(Path(), {"one.ipynb": master, "class.csv": "Name,ID\nAnn,1\nBo,2\nCy,3\n"})

    def run(code):
        names = ["class", "--master", "one.ipynb", "--roster", "class.csv", "--csv", str(BOOK)]
        assert main([*names, "--no-sandbox", "--language", code]) == 0
        return rows(BOOK)

    return run


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "cp1252"])
def test_a_book_is_continued_in_the_other_language(run, encoding):
    lines = run("en")
    lines["Ann"] |= {"g": "0.5", "notes": "Asked twice."}
    lines["Bo"]["status"] = "graded"
    save(lines, "utf-8-sig")
    before = run("en")
    chinese = run("zh")
    assert chinese["Ann"]["notes"] == "Asked twice. g：以你给的分为准，自动评分为 0。"
    assert english.left_in("\n".join(row["notes"] for row in chinese.values())) == []
    save(chinese, encoding)
    for name, row in run("en").items():
        assert row == before[name] and row["status"] == chinese[name]["status"]
    assert (before["Bo"]["status"], before["Ann"]["total"]) == ("graded", "1.5")


@pytest.mark.parametrize("code", ["en", "zh"])
def test_chinese_pages_are_not_read_as_those_of_the_first_release(run, code):
    before = run(code)
    (REPORT / ".mslab-report/book/book.json").unlink()
    after = run("en")
    for name, row in before.items():
        for column in ("status", "total", "computed", "f", "g"):
            assert after[name][column] == row[column]
        assert "your mark counts" not in after[name]["notes"]
    assert after["Cy"]["notes"] == "Nothing was handed in."


def test_a_classmates_new_characters_leave_a_page_alone(run):
    run("zh")
    write(REPORT, {"feedback/Bo-2.html": (mine := page("feedback/Bo-2") + "Well done.")})
    write(Path(), {"class.csv": "Name,ID\nAnn,1\nBo,2\nCy,3\n欧阳鑫,4\n"})
    run("zh")
    assert page("feedback/Bo-2") == mine and "欧阳鑫" in page("feedback/欧阳鑫-4")


def test_notes_and_misconceptions_with_values_in_them():
    with speaking("zh"):
        assert (
            wording.told("a: b/Right: It is larger than 64 MB.") == "a: b/Right：文件超过了 64 MB。"
        )
        assert (
            wording.told("Right: a note of an older edition.")
            == "Right: a note of an older edition."
        )
    phrases = wording.Phrasebook(
        {"Too big.": "太大。", "{why} Also {x}.": "{x}，而且{why}", "{": "}"}
    )
    assert phrases("Too big. Also {7}.") == "{7}，而且太大。"


def own_chapter():
    question = "quiz.choice('激活函数', '哪个是激活函数？', right={'整流': '对。'}, "
    question += "wrong={'卷积': '卷积是线性的。'})"
    solution, check = (cell.source for cell in doubling("double").cells[2:])
    check = check.replace("'double'", "'翻倍'").replace("'it'", "'double(x)'")
    master = master_of(
        "import numpy as np", f"from mslab_course import quiz\n{question}", solution, check
    )
    master.cells[0].source = "# 第三周：激活函数\n\n![示意图](图/relu.png)"
    return master


def test_a_chapter_in_chinese_alone_with_a_picture(capsys):
    write(Path(), {"第三周.ipynb": own_chapter()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(handout, "_faults", lambda *_: [])
        assert assign(["第三周.ipynb"]) == 1 and not Path("handout").exists()
    assert re.search("The picture .*relu.png cannot be read", capsys.readouterr().err)
    write(Path(), {"图/relu.png": b"\x89PNG"})
    assert assign(["第三周.ipynb", "--language", "zh"]) == 0
    said = capsys.readouterr().out
    assert said.startswith("  问题  激活函数  1\n  练习  翻倍      1\n") and not english.left_in(
        said
    )
    copy = nbformat.read("handout/第三周.ipynb", 4)
    assert copy.cells[0].source.endswith(
        f"image/png;base64,{base64.b64encode(b'%cPNG' % 0x89).decode()}"
    )
    assert copy.metadata.mslab_language == "zh" and "YOUR CODE" not in copy.cells[3].source

    copy.cells[2].outputs = [record("question", "激活函数", answers=[["卷积"]])]
    copy.cells[3].source = "def double(x):\n    return 3 * x\n1 / 0"
    write(Path("class"), {"张伟-第三周.ipynb": copy | {"metadata": {}}, "李娜.ipynb": "[]"})
    assert grade(["class", "--master", "第三周.ipynb", "--csv", BOOK]) == 0
    assert [rows(BOOK)["张伟"][each] for each in ("status", "激活函数", "翻倍")] == [
        "graded",
        "0",
        "0",
    ]
    feedback = page("feedback/张伟")
    assert all(
        each in feedback for each in ['lang="zh"', "卷积是线性的", "练习：翻倍", "double(x)</code>"]
    )
    assert english.left_in(feedback) == [] and "should give" not in feedback


def test_assign_hands_out_the_chinese_edition(monkeypatch):
    monkeypatch.setattr(handout, "_faults", lambda *_: [])  # the lessons have their own tests
    assert assign([FIRST, "--language", "zh"]) == 0
    copy, lesson = read(nbformat.read(f"handout/{FIRST}.ipynb", 4)), read(blank("zh"))
    assert (copy.language, copy.assignment) == ("zh", FIRST)
    for ours, theirs in zip(copy.cells, lesson.cells, strict=True):
        assert ours == theirs or ours.type == "sealed"


@pytest.mark.parametrize("command", [main, assign])
def test_help_and_refusals(command, capsys):
    with pytest.raises(SystemExit):
        command(["--language", "zh", "--help"])
    assert command(["nothing", "--language", "zh"]) == 1
    said = capsys.readouterr()
    assert "选项" in said.out and "nothing" in said.err and not english.left_in(said.out + said.err)
