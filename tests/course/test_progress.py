"""Progress, and the contents page that shows it."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from asking import Asked, released_folder
from mslab_course import contents, exercise, masters, progress, quiz, reopening
from mslab_course.copies import Lesson
from mslab_course.folder import Folder, hand_out
from mslab_course.grading import examiner

NUMBER = 'quiz.number("{}", "?", right={{1: "yes"}}, wrong={{2: "no"}})'
GUESS = 'quiz.predict("{}", "?", code="one", right={{1: "yes"}}, wrong={{2: "no"}})'
CHECK = 'exercise.check("{}")(lambda rng: None)'


def lesson(number, *calls, title="<i>Part"):
    imports = "from mslab_course import exercise, quiz\n"
    cells = [new_code_cell(imports + call, metadata={"tags": ["sealed"]}) for call in calls]
    master = new_notebook(cells=[new_markdown_cell(f"# {title} {number}"), *cells])
    content = nbformat.writes(masters.learner_copy(master)).encode()
    return Lesson(f"0{number}-a.ipynb", content)


LESSONS = [
    lesson(0, NUMBER.format("q/问"), CHECK.format("e")),
    lesson(1, NUMBER.format("n"), GUESS.format("p")),
]


def editions(lessons=LESSONS):
    return {each.name: each.content for each in lessons}


@pytest.fixture
def asked(monkeypatch):
    return Asked(monkeypatch)


@pytest.fixture
def notebook(tmp_path, asked):
    hand_out(editions(), tmp_path)
    return tmp_path / "00-a.ipynb"


@pytest.fixture
def work(asked, monkeypatch):
    """Runs a question of a notebook in a new kernel, and gives all its answers."""

    def work(notebook, *answers, call=NUMBER, name="q/问"):
        monkeypatch.setenv("JPY_SESSION_NAME", str(notebook))
        quiz._asked.clear()
        exec(call.format(name), {"quiz": quiz, "one": 1})
        for answer in answers:
            asked.answer(answer)
        return asked.record["answers"]

    return work


def page(root, lessons=LESSONS):
    """The page's text, in which the button says what it opens."""
    folder = Folder(editions(lessons), root)
    folder.complete()
    html = contents.page(folder).partition("</style>")[2]
    html = re.sub(r'<a class="mslab-next"[^>]*data-path="(.*?)">', r"[\1] ", html)
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def names(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*.ipynb"))


def an_hour_passes(root):
    for path in root.rglob("*"):
        os.utime(path, (path.stat().st_atime, path.stat().st_mtime - 3600))


def test_answers_outlive_the_kernel_and_fill_the_contents_page(work, notebook, tmp_path):
    assert "Start ▸ &lt;i&gt;Part 0" in page(tmp_path)
    work(notebook, "2")
    assert "Continue ▸ &lt;i&gt;Part 0" in page(tmp_path)
    assert work(notebook, "1", "2") == ["2", "1", "2"]
    assert "Part 0 1 of 1 0 of 1" in page(tmp_path)
    exercise.check("e")(lambda rng: None)
    exercise.check("e")(lambda rng: exec("raise NotImplementedError"))  # a blank erases nothing
    assert "Start ▸ &lt;i&gt;Part 1" in page(tmp_path) and "✓ &lt;i&gt;Part 0" in page(tmp_path)


@pytest.mark.parametrize(
    ("call", "name", "answers", "right"),
    [(NUMBER, "n", "212", 1), (NUMBER, "n", "23", 0), (GUESS, "p", "21", 0), (GUESS, "p", "12", 1)],
    ids=["right once", "never right", "missed", "guessed"],
)
def test_the_page_and_the_grader_agree(work, notebook, tmp_path, call, name, answers, right):
    work(tmp_path / "01-a.ipynb", *answers, call=call, name=name)
    request = {"shown": call.format(name), "name": name, "answers": list(answers)}
    assert (examiner._question(request, {"quiz": quiz}).status == "right") == right
    assert f"Part 1 {right} of 2" in page(tmp_path)


def test_a_quiz_shows_what_was_right_in_each_sitting(work, notebook, tmp_path):
    first = tmp_path / "01-a.ipynb"
    work(first, "1", name="n")
    work(first, "2", call=GUESS, name="p")
    assert "✓ &lt;i&gt;Part 1 1 of 2 Predictions missed: 1" in page(tmp_path)
    an_hour_passes(tmp_path)
    second = tmp_path / Folder(editions(), tmp_path).fresh_copy(first.name)
    assert "01-a (2).ipynb : not begun 01-a.ipynb : 1 of 2 right 1 of 2" in page(tmp_path)
    work(second, "1", call=GUESS, name="p")
    assert "(2).ipynb : 1 of 2 right 01-a.ipynb : 1 of 2 right 1 of 2 Fresh" in page(tmp_path)
    work(second, "1", name="n")
    assert "(2).ipynb : 2 of 2 right 01-a.ipynb : 1 of 2 right 2 of 2 Fresh" in page(tmp_path)


def test_writers_at_the_same_time_lose_nothing(work, notebook):
    work(notebook)
    made = [
        {"version": 1, "kind": "exercise", "name": f"{n}", "status": "right"} for n in range(40)
    ]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(progress.keep, made))
    assert len(progress.records(notebook)) == 40


@pytest.mark.parametrize(
    "damage",
    [b"", b'{"version": 1, "ki', b"\xff\x00", b"[" * 99_999, b"[]", {"version": 3}, {"answers": 3}],
    ids=lambda damage: str(damage)[:20],
)
def test_a_damaged_record_comes_back_from_the_saved_notebook(asked, work, notebook, damage):
    work(notebook, "1")
    cell = new_code_cell(outputs=[new_output("display_data", asked.outputs[0])])
    nbformat.write(new_notebook(cells=[new_markdown_cell(), cell]), notebook)
    (path,) = (notebook.parent / progress.FOLDER).glob("*/*")
    if isinstance(damage, dict):
        damage = json.dumps(json.loads(path.read_bytes()) | {"status": "wrong"} | damage).encode()
    path.write_bytes(damage)
    assert "Part 0 1 of 1" in page(notebook.parent)
    assert work(notebook, "2") == ["1", "2"]
    notebook.write_bytes(damage)
    assert work(notebook) == ["1", "2"]


def test_names_that_windows_could_not_keep_apart_get_short_files(work, notebook):
    answers = {"q1": "1", "Q1": "2", "问" * 40: "3"}
    for name, answer in answers.items():
        work(notebook, answer, name=name)
    files = {path.name.lower() for path in progress.store_of(notebook).iterdir()}
    assert len(files) == 3 and max(map(len, files)) < 60
    assert all(work(notebook, name=name) == [answer] for name, answer in answers.items())


def test_progress_that_cannot_be_written_stops_nothing(work, notebook, capsys):
    (notebook.parent / progress.FOLDER).touch()
    assert work(notebook, "2", "1") == ["2", "1"]
    assert capsys.readouterr().err.count("cannot write") == 1


def test_a_fresh_copy_is_always_new_and_the_old_one_keeps_everything(work, notebook, tmp_path):
    def fresh_copy():
        return tmp_path / Folder(editions(), tmp_path).fresh_copy(notebook.name)

    work(notebook, "1")
    an_hour_passes(tmp_path)
    second = fresh_copy()
    assert second.name == "00-a (2).ipynb"
    assert work(notebook) == ["1"] and work(second, "2") == ["2"]
    assert "[00-a (2).ipynb] Continue" in page(tmp_path) and "1 of 1 0 of 1" in page(tmp_path)
    second.unlink()
    assert [fresh_copy().name for _ in "ab"] == ["00-a (3).ipynb", "00-a (4).ipynb"]
    page(tmp_path)
    assert work(tmp_path / "00-a (3).ipynb") == []


@pytest.mark.parametrize("name", ["第一课.ipynb", "week 1/v1.2 [mine].ipynb", "a/b/00-a.ipynb"])
def test_a_lesson_moved_by_another_program_keeps_its_unsaved_answers(work, notebook, name):
    root = notebook.parent
    work(notebook, "1")
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    notebook.rename(root / name)
    assert hand_out(editions(), root) == [] and names(root) == sorted([name, "01-a.ipynb"])
    assert f"[{name}] Continue" in page(root) and "1 of 1 0 of 1" in page(root)
    assert work(root / name) == ["1"]


def test_a_lesson_under_another_lessons_name_is_known_and_not_overwritten(notebook, tmp_path):
    notebook.replace(tmp_path / "01-a.ipynb")
    hand_out(editions(), tmp_path)
    assert names(tmp_path) == ["01-a (2).ipynb", "01-a.ipynb"]
    assert "[01-a.ipynb] Start ▸ &lt;i&gt;Part 0" in page(tmp_path)


def test_a_copy_that_takes_the_name_of_a_deleted_one_keeps_its_own_answers(work, notebook):
    work(notebook, "1")
    work(second := notebook.with_stem("00-a (2)"), "2")
    progress.hand_on(progress.store_of(second), notebook)
    assert work(notebook) == ["2"] and "Part 0 1 of 1" in page(notebook.parent)


def test_backups_assignments_and_other_courses_are_no_copies(notebook, tmp_path):
    for folder in (".ipynb_checkpoints", "homework"):
        (tmp_path / folder).mkdir()
    shutil.copy(notebook, tmp_path / ".ipynb_checkpoints")
    homework = json.loads(notebook.read_bytes()) | {"metadata": {"mslab": {"assignment": "week1"}}}
    (tmp_path / "homework" / "week1.ipynb").write_text(json.dumps(homework))
    hand_out(editions(), tmp_path / "my sister's")
    assert Folder(editions(), tmp_path).copies_of(notebook.name) == [notebook]


def test_a_new_edition_is_offered_until_it_is_taken(notebook, tmp_path):
    newer = [lesson(0, NUMBER.format("q/问"), CHECK.format("e"), title="New"), LESSONS[1]]
    mine = notebook.read_bytes().replace(b"Part", b"My part")
    notebook.rename(tmp_path / "mine.ipynb").write_bytes(mine)
    (note,) = hand_out(editions(newer), tmp_path)
    assert "mine.ipynb has a new edition" in note and "new edition" in page(tmp_path, newer)
    Folder(editions(newer), tmp_path).fresh_copy(notebook.name)
    assert not hand_out(editions(newer), tmp_path) and "new edition" not in page(tmp_path, newer)
    assert (tmp_path / "mine.ipynb").read_bytes() == mine


@pytest.fixture(scope="module")
def course():
    return [Lesson(*each) for each in masters.lessons().items()]


@pytest.mark.parametrize(
    ("name", "blank"),
    [("00-first-network.ipynb", False), ("第一周/入门.ipynb", False), ("mine.ipynb", True)],
)
def test_what_the_first_release_stored_carries_over(course, tmp_path, name, blank):
    first, mine = released_folder(tmp_path) / course[0].name, tmp_path / name
    content = first.read_bytes()
    mine.parent.mkdir(exist_ok=True)
    first.rename(mine)
    if blank:  # that release put one beside a renamed lesson
        first.write_bytes(course[0].content)
    hand_out(editions(course), tmp_path)
    assert mine.read_bytes() == content and len(names(tmp_path)) == len(course) + blank
    assert (tmp_path / course[-1].name).read_bytes() == course[-1].content  # it was untouched
    assert f"[{name}] Continue" in page(tmp_path, course)
    assert "4 of 6 1 of 3" in page(tmp_path, course)


@pytest.mark.parametrize("known", [True, False], ids=["a lesson", "a teacher's own"])
def test_questions_saved_by_the_first_release_show_their_verdicts(course, tmp_path, known):
    notebook = nbformat.read(released_folder(tmp_path) / course[0].name, 4)
    reopening.add_verdicts(notebook, lambda: editions(course * known))
    nbformat.validate(notebook)
    shown = {c.id: c.outputs[-1].data for c in notebook.cells if c.id.startswith("question")}
    assert all(list(data) == ["text/markdown"] for data in shown.values())
    assert "`8,6,24,24`\n\n**✓ Right" in shown["question-shape"]["text/markdown"]
    assert ("✓ Right" in shown["question-last-batch"]["text/markdown"]) == known
    assert "- A store of images" in shown["question-learning"]["text/markdown"]


def test_a_sanitized_export_keeps_paragraphs_and_nothing_that_runs():
    markup = '<p onclick="f()">a</p><script>f()</script><a href="javascript:f()">b</a>'
    assert "<p>a</p>" in reopening.clean_html(markup) and "f()" not in reopening.clean_html(markup)


def test_continue_leads_to_the_lesson_that_was_last_worked_on(work, notebook, tmp_path):
    work(tmp_path / "01-a.ipynb", "2", name="n")
    an_hour_passes(tmp_path)
    work(notebook, "2")
    assert "[00-a.ipynb] Continue" in page(tmp_path)
    an_hour_passes(tmp_path)
    work(tmp_path / "01-a.ipynb", "1", name="n")
    assert "[01-a.ipynb] Continue" in page(tmp_path)


@pytest.mark.parametrize("of", ["00-a.ipynb", "00-a (2).ipynb"])
@pytest.mark.parametrize("in_jupyterlab", [True, False])
def test_a_duplicate_is_no_work_until_it_is_answered(work, notebook, tmp_path, of, in_jupyterlab):
    work(notebook, "1")
    an_hour_passes(tmp_path)
    work(tmp_path / Folder(editions(), tmp_path).fresh_copy(notebook.name), "2")
    an_hour_passes(tmp_path)
    duplicate = shutil.copy(tmp_path / of, tmp_path / "00-a-Copy1.ipynb")
    if in_jupyterlab:
        progress.hand_on(progress.store_of(tmp_path / of), duplicate, copying=True)
    assert "[00-a (2).ipynb] Continue" in page(tmp_path)
    work(duplicate, "2")
    assert "[00-a-Copy1.ipynb] Continue" in page(tmp_path)
