"""The course in Chinese, and the way there and back, on a small lesson with its own catalogue."""

import json
import os
import re

import nbformat
import numpy as np
import pytest
from babel.messages import Catalog
from nbformat.sign import NotebookNotary
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from traitlets.config import Config

import english
from asking import Asked, released_folder
from mslab._base.translation import VARIABLE, language, speaking
from mslab_course import (
    comparing,
    contents,
    hub,
    keeping,
    lab,
    masters,
    quiz,
    saved,
    topics,
    typed,
)
from mslab_course.folder import MANIFEST, Folder, chosen_language, hand_out
from mslab_course.translating import catalogues

NAME = "01-tensor.ipynb"
WORK = '''def double(x):
    """Twice the number."""
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION'''
CHECK = """from mslab_course import exercise

@exercise.check("double", hints=["Add it."])
def result(rng):
    exercise.expect("double(3)", double(3), 6)"""
QUESTION = """from mslab_course import quiz

quiz.choice("pick", "Pick one.", right={"this one": "Good."}, wrong={"that one": "Bad."})"""
CHINESE = {
    "# 1. Tensors: numbers": "# 1. 张量：数",
    "Read on.": "请往下读。",
    "Twice the number.": "这个数的两倍。",
    "Add it.": "加一加。",
    "Pick one.": "选一个。",
    "this one": "这个",
    "that one": "那个",
    "Good.": "好。",
    "Bad.": "不好。",
}


def sealed(source):
    return new_code_cell(source, metadata={"tags": ["sealed"]})


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A learner's folder for that lesson, handed out in English."""
    text = [new_markdown_cell(each) for each in list(CHINESE)[:2]]
    cells = [*text, new_code_cell(WORK), sealed(CHECK), sealed(QUESTION)]
    nbformat.write(new_notebook(cells=cells), tmp_path / NAME)
    catalogue = Catalog("zh")
    for each in CHINESE.items():
        catalogue.add(*each)
    catalogues.save(tmp_path / "zh" / "01-tensor.po", catalogue)
    monkeypatch.setattr(masters, "MASTERS", tmp_path)
    monkeypatch.setattr(keeping, "FOLDER", tmp_path / "cache")
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setenv(VARIABLE, "en")
    forget_lessons()
    switch(tmp_path / "mine", "en")
    yield tmp_path / "mine"
    forget_lessons()


def forget_lessons():
    masters.lesson.cache_clear()
    masters.handed_out.cache_clear()


def switch(root, code):
    with speaking(code):
        return hand_out(masters.lessons(), root, masters.lesson, code)


def page(root, code):
    with speaking(code):
        return contents.page(Folder(masters.lessons(), root))


def sources(code):
    return [cell.source for cell in nbformat.reads(masters.lesson(NAME, code).decode(), 4).cells]


def work_in(path):
    notebook = nbformat.read(path, 4)
    notebook.cells[2].source = "def double(x):\n    return x + x  # mine"
    notebook.cells[3].outputs = [new_output("stream", text="an output")]
    notebook.cells.append(new_markdown_cell("My own note."))
    nbformat.write(notebook, path)
    os.utime(path, (1e9, 1e9))
    return nbformat.read(path, 4)


def test_an_untouched_lesson_is_renewed_without_a_note(root):
    for code in ("zh", "en"):
        assert switch(root, code) == []
        assert (root / NAME).read_bytes() == masters.lesson(NAME, code)
        assert chosen_language(root) == code
    assert "# 在这里写你的代码" in sources("zh")[2]


@pytest.mark.parametrize("name", [NAME, "第一周/我的.ipynb"])
def test_only_the_unchanged_cells_follow(root, name):
    (path := root / name).parent.mkdir(exist_ok=True)
    mine = work_in((root / NAME).rename(path))
    for code in ("zh", "zh", "en"):
        assert switch(root, code) == []
        now, wanted = nbformat.read(path, 4), sources(code)
        wanted[2] = mine.cells[2].source
        assert [cell.source for cell in now.cells] == [*wanted, "My own note."]
        assert now.cells[3].outputs == mine.cells[3].outputs
        assert now.metadata.mslab_language == code and path.stat().st_mtime == 1e9
        assert not re.search("new edition|新版", page(root, code))
    assert now.cells == mine.cells and list(root.rglob("*.ipynb")) == [path]


@pytest.mark.parametrize("trusted", [True, False])
def test_a_notebook_stays_as_trusted_as_it_was(root, trusted):
    mine, notary = work_in(root / NAME), NotebookNotary()
    if trusted:
        notary.sign(mine)
    switch(root, "zh")
    assert notary.check_signature(nbformat.read(root / NAME, 4)) == trusted
    notary.store.close()


def test_a_new_edition_is_still_announced_in_another_language(root):
    work_in(root / NAME)
    master = masters.MASTERS / NAME
    master.write_bytes(master.read_bytes().replace(b"Read on.", b"Read more."))
    forget_lessons()
    (note,) = switch(root, "zh")
    assert "有新版" in note and "# mine" in (root / NAME).read_text("utf-8")


def test_a_translation_is_kept_until_it_is_damaged_or_its_master_changes(root, monkeypatch):
    made, copy = [], masters.learner_copy
    monkeypatch.setattr(masters, "learner_copy", lambda master: made.append(1) or copy(master))

    def anew():
        forget_lessons()
        return masters.lesson(NAME, "zh")

    assert (first := anew()) == anew() and len(made) == 1
    (kept,) = keeping.FOLDER.glob("zh/*")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert anew() == first and len(made) == 2
    master = masters.MASTERS / NAME
    master.write_bytes(master.read_bytes().replace(b"Read on.", b"Read more."))
    assert b"Read more." in anew()


def test_a_teachers_handout_and_a_damaged_file_stay_as_they_are(root):
    handout = work_in(root / NAME)
    handout.metadata["mslab"] = {"assignment": "01-tensor"}
    nbformat.write(handout, root / "homework.ipynb")
    (root / NAME).write_bytes(b'{"cells": [')
    before = {path: path.read_bytes() for path in root.glob("*.ipynb")}
    switch(root, "zh")
    assert {path: path.read_bytes() for path in root.glob("*.ipynb")} == before


def test_a_folder_of_the_first_release_comes_through_whole(tmp_path):
    first, last = sorted(released_folder(tmp_path).glob("*.ipynb"))
    mine = first.read_bytes()
    with speaking("zh"):
        course = {path.name: masters.lesson(path.name, "zh") for path in (first, last)}
        hand_out(course, tmp_path, masters.lesson)
        assert "4 / 6" in contents.page(Folder(course, tmp_path))
    assert first.read_bytes() == mine and last.read_bytes() == course[last.name]


def test_the_option_comes_before_the_folders_choice_and_that_before_the_computers(root):
    def settled(folder, chosen=""):
        os.environ[VARIABLE] = "zh_CN.UTF-8"
        lab.settle_language(folder, chosen)
        return language()

    assert [settled(root / "new"), settled(root), settled(root, "zh")] == ["zh", "en", "zh"]
    (root / MANIFEST).write_text(json.dumps({"version": 1, "lessons": {}, "language": ["en"]}))
    assert settled(root) == "zh"


def test_an_answer_counts_in_both_languages(root, monkeypatch):
    asked = Asked(monkeypatch)
    monkeypatch.setenv("JPY_SESSION_NAME", str(root / NAME))
    exec(sources("en")[4], {})
    asked.answer(["this one"])
    switch(root, "zh")
    quiz._asked.clear()
    with speaking("zh"):
        exec(sources("zh")[4], {})
        assert (asked.view.reply["heading"], asked.view.reply["answer"]) == ("✓ 正确", ["这个"])
        asked.answer(["那个"])
    assert "仍然算数" in asked.view.reply["note"] and "1 / 1" in page(root, "zh")


@pytest.mark.parametrize(("ran", "checks"), [("en", "zh"), ("zh", "en"), ("zh", "zh")])
def test_a_check_knows_an_untouched_exercise_of_either_language(root, kernel, ran, checks):
    kernel.run(
        f"import pathlib, os; os.environ[{VARIABLE!r}] = {checks!r}\n"
        f"from mslab_course import masters; masters.MASTERS = pathlib.Path({str(root.parent)!r})"
    )

    def reason(cell):
        kernel.run(cell)
        _, (record,) = kernel.run(sources(checks)[3])
        assert (english.left_in(kernel.text) == []) == (checks == "zh")
        return record["reason"]

    assert reason(sources(ran)[2]) == "blank"
    assert reason(sources(ran)[2].replace('"""', '"""?', 1)) == "unfinished"


def test_a_chapter_in_chinese_alone(monkeypatch, tmp_path):
    source = """from mslab_course import quiz
quiz.choice("第一题", "哪些是轴？", right={"行": "对。", "列": "对。"}, wrong={"值": "不对。"})"""
    master = new_notebook(cells=[new_markdown_cell("# 张量的形状"), sealed(source)])
    content = nbformat.writes(masters.learner_copy(master)).encode()
    ((key, cell),) = saved.parse(content).tasks.items()
    asked = Asked(monkeypatch)
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "01-形状.ipynb"))
    with speaking("zh"):
        exec(cell, {})
        assert key == ("question", "第一题") and asked.text == "哪些是轴？请选出所有正确的选项。"
        assert [asked.answer(each)[0] for each in (["行"], ["行", "列"])] == ["wrong", "right"]
        hand_out({"01-形状.ipynb": content}, tmp_path)
        assert re.search(
            "张量的形状.*1 / 1", contents.page(Folder({"01-形状.ipynb": content}, tmp_path))
        )


def test_answers_typed_with_a_chinese_keyboard():
    assert typed.shape("（３２，６，28）") == typed.shape("【32、6、28】") == (32, 6, 28)
    assert [typed.numbers(each)[0] for each in ("－0。5", "５０％", "1／4")] == [-0.5, 0.5, 0.25]


def test_no_english_is_left(root, capsys):
    switch(root, "zh")
    Folder(masters.lessons(), root).fresh_copy(NAME)
    with pytest.raises(SystemExit):
        lab.main(["--help", "--language", "zh"])
    said = [page(root, "zh"), capsys.readouterr().out]
    with speaking("zh"):
        wanted = np.arange(1.0, 5)
        for got in (None, -wanted, wanted[:2], [wanted], 2 * wanted, wanted**2, len):
            said.append(comparing.difference(got, wanted, 1e-4))
        with pytest.raises(SystemExit) as refusal:
            hub.configure(Config(), language="fr")
        said += [*contents.words().values(), str(refusal.value)]
        assert topics.chapter_on("tensors") == "第 1 章“张量”"
    assert english.left_in("\n".join(said)) == []
    assert 'data-language="en" aria-pressed="false">English<' in said[0]
