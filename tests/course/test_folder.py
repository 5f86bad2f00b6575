import json
import socket

import nbformat
import pytest

from mslab_course import lab
from mslab_course.folder import MANIFEST, hand_out


def edition(text):
    return nbformat.writes(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text)])
    ).encode()


OLD, NEW, MINE = edition("old"), edition("new"), edition("my work")


@pytest.fixture
def lesson(tmp_path):
    path = tmp_path / "my 课程" / "a.ipynb"
    assert hand_out({"a.ipynb": OLD}, path.parent) == []
    return path


def test_an_untouched_lesson_is_renewed_even_if_jupyter_saved_it(lesson):
    notebook = json.loads(lesson.read_bytes())
    notebook["metadata"]["language_info"] = {"name": "python", "version": "3.13"}
    lesson.write_text(json.dumps(notebook, indent=4), newline="\r\n")
    (note,) = hand_out({"a.ipynb": NEW, "b.ipynb": OLD}, lesson.parent)
    assert "renewed" in note
    assert (lesson.read_bytes(), lesson.with_name("b.ipynb").read_bytes()) == (NEW, OLD)


def with_output():
    notebook = nbformat.reads(OLD.decode(), 4)
    notebook.cells[0].outputs = [nbformat.v4.new_output("stream", text="a quiz answer")]
    return nbformat.writes(notebook).encode()


@pytest.mark.parametrize("work", [MINE, with_output(), b"", b"\xff half a fi", b"[1]"])
def test_work_is_never_overwritten(lesson, work):
    lesson.write_bytes(work)
    assert hand_out({"a.ipynb": OLD}, lesson.parent) == []
    for _ in range(2):
        (note,) = hand_out({"a.ipynb": NEW}, lesson.parent)
        assert "was kept" in note
    assert lesson.read_bytes() == work


def test_a_deleted_lesson_comes_back(lesson):
    lesson.unlink()
    hand_out({"a.ipynb": NEW}, lesson.parent)
    assert lesson.read_bytes() == NEW


@pytest.mark.parametrize(
    "damage", [b"", b'{"version": 1, "les', b"\xff\x00", b"[]", b'{"version": 1, "lessons": 3}']
)
def test_a_damaged_manifest_loses_nothing_and_heals(lesson, damage):
    folder = lesson.parent
    (folder / "b.ipynb").write_bytes(MINE)
    (folder / MANIFEST).write_bytes(damage)
    hand_out({"a.ipynb": OLD, "b.ipynb": OLD}, folder)
    hand_out({"a.ipynb": NEW, "b.ipynb": NEW}, folder)
    assert (lesson.read_bytes(), (folder / "b.ipynb").read_bytes()) == (NEW, MINE)


def test_lab_names_a_folder_that_it_cannot_use(tmp_path, capsys):
    (tmp_path / "notes").touch()
    assert lab.main([str(tmp_path / "notes"), "--no-browser"]) == 1
    assert "it is a file" in capsys.readouterr().err


def test_lab_names_a_port_that_is_taken(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert lab.main([str(tmp_path), "--no-browser", "--port", str(port)]) == 1
    assert f"port {port} is in use" in capsys.readouterr().err
