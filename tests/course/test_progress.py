"""Progress, and the contents page that shows it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from mslab_course import contents, exercise, progress, quiz
from mslab_course.folder import fresh_copy, hand_out
from mslab_course.results import MIME_TYPE

TASKS = frozenset({("question", "q/问"), ("exercise", "e")})
EDITION = nbformat.writes(new_notebook(cells=[new_code_cell("1")])).encode()
LESSONS = [contents.Lesson(f"0{n}-a.ipynb", f"<i>Part {n}", TASKS, EDITION) for n in (0, 1)]


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    hand_out({lesson.name: lesson.content for lesson in LESSONS}, tmp_path)
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "00-a.ipynb"))
    return tmp_path / "00-a.ipynb"


def in_a_new_kernel(shown, *answers):
    quiz._asked.clear()
    quiz.number("q/问", "?", right={1: "yes"}, wrong={2: "no"})
    for answer in answers:
        shown[-1]._handle_custom_msg({"answer": answer}, [])
    return shown[-2][MIME_TYPE]["answers"]


def page(notebook):
    html = contents.page(LESSONS, notebook.parent).partition("</style>")[2]
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_answers_outlive_the_kernel_and_fill_the_contents_page(shown, notebook):
    assert "Start ▸ &lt;i&gt;Part 0" in page(notebook)
    in_a_new_kernel(shown, "2")
    assert "Continue ▸ &lt;i&gt;Part 0" in page(notebook)
    assert in_a_new_kernel(shown, "1") == ["2", "1"]
    assert "Part 0 1 of 1 0 of 1" in page(notebook)
    exercise.check("e")(lambda rng: None)
    exercise.check("e")(lambda rng: exec("raise NotImplementedError"))  # a blank erases nothing
    assert "Start ▸ &lt;i&gt;Part 1" in page(notebook) and "✓ &lt;i&gt;Part 0" in page(notebook)


def test_writers_at_the_same_time_lose_nothing(notebook):
    made = [
        {"version": 1, "kind": "exercise", "name": f"{n}", "status": "right"} for n in range(40)
    ]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(progress.keep, made))
    assert len(progress.records(notebook)) == 40


@pytest.mark.parametrize(
    "damage",
    [b"", b'{"version": 1, "ki', b"\xff\x00", b"[" * 99_999, b"[]", {"version": 2}, {"answers": 3}],
    ids=lambda damage: str(damage)[:20],
)
def test_a_damaged_record_comes_back_from_the_saved_notebook(shown, notebook, damage):
    in_a_new_kernel(shown, "1")
    cell = new_code_cell(outputs=[new_output("display_data", shown[-2])])
    nbformat.write(new_notebook(cells=[new_markdown_cell(), cell]), notebook)
    (path,) = (notebook.parent / progress.FOLDER).glob("*/*")
    if isinstance(damage, dict):
        damage = json.dumps(json.loads(path.read_bytes()) | {"status": "wrong"} | damage).encode()
    path.write_bytes(damage)
    assert "Part 0 1 of 1" in page(notebook)
    assert in_a_new_kernel(shown, "2") == ["1", "2"]
    notebook.write_bytes(damage)
    assert in_a_new_kernel(shown) == ["1", "2"]


def test_progress_that_cannot_be_written_stops_nothing(shown, notebook, capsys):
    (notebook.parent / progress.FOLDER).touch()
    assert in_a_new_kernel(shown, "2", "1") == ["2", "1"]
    assert capsys.readouterr().err.count("cannot write") == 1


def test_a_fresh_copy_starts_blank_and_the_old_one_keeps_everything(shown, notebook, monkeypatch):
    folder, name = notebook.parent, notebook.name
    assert fresh_copy(folder, name, EDITION) == name  # it is still untouched
    in_a_new_kernel(shown, "1")
    assert (
        fresh_copy(folder, name, EDITION) == fresh_copy(folder, name, EDITION) == "00-a (2).ipynb"
    )
    assert in_a_new_kernel(shown) == ["1"]
    monkeypatch.setenv("JPY_SESSION_NAME", str(folder / "00-a (2).ipynb"))
    assert in_a_new_kernel(shown, "2") == ["2"]
    assert "Opens 00-a (2).ipynb. Your earlier work: 00-a.ipynb 1 of 1" in page(notebook)
    (folder / "00-a (2).ipynb").unlink()
    assert fresh_copy(folder, name, EDITION) == "00-a (3).ipynb"


def test_a_new_edition_is_offered_until_it_is_taken(tmp_path):
    (lesson, _), path = LESSONS, tmp_path / "00-a.ipynb"
    hand_out({lesson.name: b"first edition"}, tmp_path)
    path.write_bytes(b"my work")
    assert hand_out({lesson.name: EDITION}, tmp_path) and "new edition" in page(path)
    fresh_copy(tmp_path, lesson.name, EDITION)
    assert not hand_out({lesson.name: EDITION}, tmp_path) and "new edition" not in page(path)
    assert path.read_bytes() == b"my work"
