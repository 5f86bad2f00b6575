"""Every chapter: what it must hold, and its learner's copy against blank, wrong and right work."""

import ast
import base64
import functools
import json
import re
import runpy
import textwrap
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest

import english
from mslab._base.translation import speaking
from mslab_course import history, quiz, regions, sealing
from mslab_course.masters import MASTERS, learner_copy, masters, tagged, tasks
from mslab_course.on_mindspore import plain_cells
from mslab_course.translating.lessons import in_language

CHAPTERS = {Path(name).stem: master for name, master in masters().items()}
# The fewest questions and exercises, where a lesson is no ordinary chapter.
FEWEST = {"21-final-quiz": (20, 0), "41-second-quiz": (20, 0)}
NONSENSE = ["None", "'text'", "[1, [2]]", "ms.ops.ones((2, 3)), {}"]
UNDRAWN = {"plt.show()": "plt.close()"}  # nbval draws the same figures in the master
every_chapter = pytest.mark.parametrize("name", CHAPTERS)


def of_kind(master, kind):
    return [task for task in tasks(master) if task.kind == kind]


def prose(master):
    return "\n\n".join(cell.source for cell in master.cells if cell.cell_type == "markdown")


@every_chapter
def test_it_has_its_parts(name):
    master = CHAPTERS[name]
    questions, exercises = of_kind(master, "question"), of_kind(master, "exercise")
    fewest_questions, fewest_exercises = FEWEST.get(name, (5, 3))
    assert master.cells[0].source.startswith("# ")
    assert re.search(r"(?m)^## .*Recap", prose(master))
    assert len(questions) >= fewest_questions and len(exercises) >= fewest_exercises
    forms = {task.form for task in questions}
    assert "predict" in forms and len(forms) >= 3
    for group in (questions, exercises):
        assert len({task.name for task in group}) == len(group), "a name is used twice"
    for task in exercises:
        assert task.work, f"{task.name} has no solution region above it"
        assert any(each.arg == "hints" for each in task.call.keywords), task.name
        assert re.search(r"assert \w+\.passed", task.cell.source), task.name
    if exercises:
        assert any(regions.has(cell.source, regions.BROKEN) for cell in master.cells), (
            "no exercise asks to mend something"
        )


def test_the_manual_lists_every_lesson():
    manual = (Path(__file__).parents[2] / "docs/learn/course.md").read_text(encoding="utf-8")
    assert re.findall(r"(?m)^\| `(\d\d-[\w-]+)` \|", manual) == list(CHAPTERS)


@every_chapter
def test_it_holds_no_outputs_or_machine_paths(name):
    master = CHAPTERS[name]
    assert len(nbformat.writes(master)) < 150_000 and "widgets" not in master.metadata
    for cell in master.cells:
        assert not cell.get("outputs") and not cell.get("execution_count"), cell.id
        assert not re.search(r"(?<![\w}.])/(home|Users|work|root|tmp)/|\b[A-Z]:\\", cell.source)


@every_chapter
def test_its_links_resolve(name):
    text = re.sub(r"(?s)```.*?```|`[^`]*`", "", prose(CHAPTERS[name]))
    targets = [each.partition("#")[0] for each in re.findall(r"\]\(([^)\s]+)\)", text)]
    for target in targets:
        assert target.startswith("https://") or (MASTERS / target).exists(), target
    if name != list(CHAPTERS)[-1]:
        assert any(target.endswith(".ipynb") and target > f"{name}.ipynb" for target in targets)


@every_chapter
def test_its_pictures_are_described_and_travel_with_it(name):
    descriptions = re.findall(r"!\[([^\]]*)\]\(", prose(CHAPTERS[name]))
    assert all(len(each.split()) >= 8 for each in descriptions)
    copy = prose(learner_copy(CHAPTERS[name]))
    assert "figures/" not in copy and copy.count("]: data:image/svg+xml;") == len(descriptions)
    if name > "22" and name not in FEWEST:
        assert descriptions and "$" in copy, "it needs a diagram and a formula"


def test_the_diagrams_are_used_and_share_one_style():
    used = set(re.findall(r"\(figures/(.*?)\)", "".join(map(prose, CHAPTERS.values()))))
    drawings = {path.name: ElementTree.parse(path) for path in MASTERS.glob("figures/*.svg")}
    assert used == drawings.keys()
    (style,) = {each.findtext("{*}style") for each in drawings.values()}
    assert "prefers-color-scheme: dark" in style


@every_chapter
def test_the_learners_source_shows_questions_and_no_answers(name):
    master = CHAPTERS[name]
    copy = learner_copy(master)
    nbformat.validate(copy)
    source = {cell.id: cell.source for cell in copy.cells if cell.cell_type == "code"}
    for giveaway in ("BEGIN SOLUTION", "HIDDEN TESTS", "BEGIN BROKEN", "quiz.", "exercise.check"):
        assert not [
            id for id, code in source.items() if re.search(rf"{re.escape(giveaway)}(?!\s*$)", code)
        ]
    for task in tasks(master):
        comments, _, code = source[task.cell.id].partition("from mslab_course import run_sealed")
        assert re.fullmatch(r'\s*run_sealed\("""[\w\s+/=:]+""", globals\(\)\)', code)
        if task.kind == "question":
            question = ast.literal_eval(task.call.args[1])
            assert re.sub(r"[\s#]", "", question) in re.sub(r"[\s#]", "", comments)
        for cell in task.work:
            assert ast.dump(ast.parse(source[cell.id])) != ast.dump(ast.parse(cell.source))


@every_chapter
def test_plain_cells_import_nothing_that_mindspore_lacks(name):
    for cell in plain_cells(CHAPTERS[name]):
        for line in re.findall(r"(?m)^\s*((?:from|import) mslab.*)", cell["code"]):
            assert "mslab_datasets" in line or line == "from mslab_widgets import Dashboard", (
                f"cell {cell['id']} needs the tag mslab-only"
            )


@every_chapter
def test_no_check_borrows_an_import_that_the_learner_may_have_rebound(name):
    master = CHAPTERS[name]
    plain = [cell["code"] for cell in plain_cells(master)]
    imported = set().union(*map(history.imported_by, plain))
    for task in of_kind(master, "exercise"):
        code = regions.without(task.cell.source, regions.HIDDEN)
        borrowed = history.read_by(compile(code, "<check>", "exec")) - history.made_by(code)
        assert not borrowed & imported, task.name


def asked(task):
    with quiz.collecting() as questions:
        exec(regions.without(task.cell.source, regions.HIDDEN), {})
    return next(each for each in questions if each.name == task.name)


@every_chapter
def test_each_listed_answer_gets_its_own_explanation(name):
    for task in of_kind(CHAPTERS[name], "question"):
        if task.form in ("number", "shape"):
            for answer, why in task.argument("wrong").items():
                assert asked(task).judge(str(answer)).explanations == [why], task.name


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        *((right, "One photo in six") for right in ("1/6", "16.67", "16.7%", "17", "0.17")),
        ("0", "Even a fixed answer"),
        ("0.5", "What share"),
    ],
)
def test_the_capstone_takes_a_share_for_a_percentage(answer, words):
    (task,) = (each for each in tasks(CHAPTERS["20-capstone"]) if each.name == "guessing")
    assert words in asked(task).judge(answer).explanations[0]


def filled_in(task, code):
    """An exercise's cells, with `code` in their solution regions. A set holds a whole cell."""
    if isinstance(code, set):
        return list(code)
    pieces = [code] if isinstance(code, str) else list(code)
    cells = [
        regions.replace(
            regions.without(cell.source, regions.HIDDEN, regions.BROKEN),
            regions.SOLUTION,
            lambda *_: textwrap.dedent(pieces.pop(0)),
        )
        for cell in task.work
    ]
    assert not pieces, f"{task.name} has fewer solution regions than this attempt has pieces"
    return cells


def faults_of_nonsense(kernel, task, check):
    """Whatever a function returns, its check finds words for it, and does not stumble itself."""
    last = ast.parse(task.work[-1].source).body[-1]
    for value in NONSENSE if isinstance(last, ast.FunctionDef) else []:
        kernel.run(f"_own = {last.name}\ndef {last.name}(*_): return {value}")
        error, (got,) = kernel.run(check)
        kernel.run(f"{last.name} = _own")
        if error or got["status"] != "wrong":
            yield f"{task.name}: returning {value} should be wrong: {error or got}"


@contextmanager
def forgetting(kernel):
    kernel.run("_before = {_n: _v for _n, _v in globals().items() if _n[0] != '_'}")
    yield
    kernel.run(
        "[globals().pop(_n) for _n in list(globals()) if _n not in _before and _n[0] != '_']\n"
        "globals().update(_before)"
    )


def faults_of_attempts(kernel, task, check, attempts):
    solution = [ast.dump(ast.parse(cell.source)) for cell in task.work]
    named, right = set(), False
    for code, status, words in attempts:
        cells = filled_in(task, code)
        with forgetting(kernel):
            errors = [error for cell in cells if (error := kernel.run(cell)[0])]
            error, records = kernel.run(check)
        got = next((each for each in records if each["name"] == task.name), {})
        if errors or error or got["status"] != status or words not in got["message"]:
            yield f"{task.name}: {code!r} should be {status} ({words}): {errors or error or got}"
        elif status == "wrong" and got["misconception"]:
            named.add(got["misconception"])
        right |= status == "right" and [ast.dump(ast.parse(cell)) for cell in cells] != solution
    if len(named) < 2 or not right:
        yield f"{task.name} needs two named misconceptions and another right solution"


def faults_of_prediction(kernel, task):
    (expected,) = eval(ast.unparse(next(k.value for k in task.call.keywords if k.arg == "right")))
    guess = [expected] if isinstance(expected, str) else str(expected)
    question = f"__import__('mslab_course.quiz').quiz._asked[{task.name!r}]"
    error, _ = kernel.run(
        f"_verdict = {question}.judge({json.dumps(guess)})\nassert _verdict.right, _verdict.output"
    )
    if error:
        yield f"{task.name} should come out as {expected!r}: {error}"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name > "22")) for name in CHAPTERS]
)
def test_the_learners_copy_runs_and_judges_attempts(name, kernel):
    master = CHAPTERS[name]
    path = Path(__file__).with_name("attempts") / f"{name}.py"
    listed = runpy.run_path(str(path)) if of_kind(master, "exercise") else {"ATTEMPTS": {}}
    assert set(listed["ATTEMPTS"]) == {task.name for task in of_kind(master, "exercise")}
    found, faults, cells = list(tasks(master)), [], learner_copy(master).cells
    checks = {task.cell.id for task in of_kind(master, "exercise")}
    for cell in (cell for cell in cells if cell.id in checks):  # as after a restart
        error, records = kernel.run(cell.source)
        assert not error and [each["reason"] for each in records] == ["missing"], (cell.id, records)
    for cell in cells:
        if cell.cell_type != "code" or cell.id in listed.get("SKIP", []):
            continue
        for slow, quick in (UNDRAWN | listed.get("QUICKER", {})).items():
            cell.source = cell.source.replace(slow, quick)
        error, records = kernel.run(cell.source)
        assert bool(error) == tagged(cell, "raises-exception"), f"cell {cell.id}: {error}"
        own = [task for task in found if task.cell.id == cell.id]
        assert {each["name"] for each in records} == {task.name for task in own}
        faults += [f"when blank: {each}" for each in records if each["status"] != "unattempted"]
        for task in own:
            if task.kind == "exercise":
                attempts = listed["ATTEMPTS"][task.name]
                faults += faults_of_attempts(kernel, task, cell.source, attempts)
                faults += faults_of_nonsense(kernel, task, cell.source)
            elif task.form == "predict":
                faults += faults_of_prediction(kernel, task)
    assert not faults, "\n".join(faults)


# The Chinese edition


@functools.cache
def in_chinese(name):
    """The master, and the learner's copy."""
    master = in_language(CHAPTERS[name], MASTERS / f"{name}.ipynb", "zh")
    with speaking("zh"):
        return master, learner_copy(master)


class WithoutWords(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.Constant("") if isinstance(node.value, str) else node

    def visit_JoinedStr(self, node):
        values = [each for each in node.values if isinstance(each, ast.FormattedValue)]
        return ast.Constant(sorted(map(ast.dump, values)))

    def visit_Call(self, node):
        is_option = getattr(node.func, "attr", "") == "Option"
        return ast.Constant("") if is_option else self.generic_visit(node)


def skeleton(source):
    code = re.sub(r"(?m)^ *[%!](.*\\\n)*.*", "", source)
    return ast.dump(WithoutWords().visit(ast.parse(code)))


@pytest.mark.once
@every_chapter
def test_the_chinese_edition_has_the_same_code_and_answers(name):
    master, edition = CHAPTERS[name], in_chinese(name)[0]
    for ours, theirs in zip(master.cells, edition.cells, strict=True):
        for version in (regions.solved, regions.unsolved) if ours.cell_type == "code" else ():
            assert skeleton(version(ours.source)) == skeleton(version(theirs.source)), ours.id
    for ours, theirs in zip(of_kind(master, "question"), of_kind(edition, "question"), strict=True):
        ids = (list(asked(each).options.texts) for each in (ours, theirs))
        assert ours.name == theirs.name and next(ids) == next(ids)


@pytest.mark.once
@every_chapter
def test_the_chinese_edition_has_no_english_prose(name):
    master, copy = in_chinese(name)
    drawings = re.findall(r"svg\+xml;base64,(\S+)", prose(copy))
    text = re.sub(r"(?m)^\[picture \d+\]: .*", "", prose(copy))
    seen = [text, *(base64.b64decode(each).decode() for each in drawings)]
    for cell in (cell for cell in copy.cells if cell.cell_type == "code"):
        seen += re.findall(r"(?m)(?:^| )# (.*)", sealing.readable(cell.source))
    with speaking("zh"):
        for question in map(asked, of_kind(master, "question")):
            seen += [question.text, *question.options.texts.values()]
    assert english.left_in("\n".join(seen)) == []
    # Markdown sets nothing in bold if the stars stand between a punctuation mark and a letter.
    for bold in re.finditer(r"(?s)(?<=(.))\*\*(.+?)\*\*(?=(.))", re.sub("`[^`]*`", "``", text)):
        before, inside, after = bold.groups()
        for inner, outer in ((inside[0], before), (inside[-1], after)):
            assert inner.isalnum() or not outer.isalnum(), bold[0]


@pytest.mark.slow
@every_chapter
def test_the_chinese_copy_runs_and_judges_attempts(name, kernel, request):
    """Its code is that of the English copy, so one right and one wrong attempt will do."""
    master, copy = in_chinese(name)
    path = Path(__file__).with_name("attempts") / f"{name}.py"
    listed = runpy.run_path(str(path)) if of_kind(master, "exercise") else {}
    speak = "__import__('os').environ['MSLAB_LANGUAGE'] = '{}'".format
    kernel.run(speak("zh"))
    request.addfinalizer(lambda: kernel.run(speak("en")))
    found, faults = list(tasks(master)), []
    for cell in copy.cells:
        if cell.cell_type != "code" or cell.id in listed.get("SKIP", []):
            continue
        source = cell.source
        for slow, quick in listed.get("QUICKER", {}).items():
            source = source.replace(slow, quick)
        error, records = kernel.run(source)
        assert bool(error) == tagged(cell, "raises-exception"), f"cell {cell.id}: {error}"
        faults += re.findall("Glyph .* missing", kernel.printed)
        faults += [f"when blank: {each}" for each in records if each["status"] != "unattempted"]
        faults += english.left_in(kernel.text)
        for task in (task for task in found if task.cell.id == cell.id):
            if task.kind == "exercise":
                faults += faults_in_chinese(kernel, task, source, listed["ATTEMPTS"][task.name])
            elif task.form == "predict":
                faults += faults_of_prediction(kernel, task)
    assert not faults, "\n".join(faults)


def faults_in_chinese(kernel, task, check, attempts):
    for wanted in ("right", "wrong"):
        code = next(code for code, status, _ in attempts if status == wanted)
        with forgetting(kernel):
            for cell in filled_in(task, code):
                kernel.run(cell)
            error, records = kernel.run(check)
            said = kernel.text
        if error or [each["status"] for each in records] != [wanted] or english.left_in(said):
            yield f"{task.name}: {code!r} should be {wanted}, in Chinese: {error or said}"
