"""What a check says, whatever the chapter. `test_chapters.py` tries each chapter's own."""

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from mslab_course import unseal
from mslab_course.masters import learner_copy
from mslab_course.results import MIME_TYPE

MEND = """def double(x):
    ### BEGIN BROKEN
    # if x:
    #     return x * x
    ### END BROKEN
    ### BEGIN SOLUTION
    return x + x
    ### END SOLUTION"""
CHECK = """from mslab_course import exercise

@exercise.check("double", hints=["Think.", "Add."])
def result(rng):
    x = int(rng.integers(3, 100))
    exercise.expect("double(x)", double(x), 2 * x, mistakes={"You squared it.": x * x})"""
MASTER = new_notebook(
    cells=[new_code_cell(MEND), new_code_cell(CHECK, metadata={"tags": ["sealed"]})]
)
BROKEN, SEALED = (cell.source for cell in learner_copy(MASTER).cells)


def checked(shown, *cells):
    names = {"In": list(cells)}
    for cell in [*cells, SEALED]:
        exec(compile(cell, "<learner>", "exec"), names)
    return shown[-1][MIME_TYPE], shown[-1]["text/markdown"]


def test_the_learner_gets_the_broken_code_alone():
    assert BROKEN == "def double(x):\n    if x:\n        return x * x"


@pytest.mark.parametrize(
    ("cells", "status", "words"),
    [
        ([], "unattempted", "There is no `double` yet"),
        ([BROKEN, "print(double(2))"], "unattempted", "as you got it"),
        ([f"{BROKEN}  # hmm"], "unattempted", "as you got it"),
        ([BROKEN, "def double(x): return x**2"], "wrong", "You squared it"),
        ([BROKEN, "def double(x): return 84"], "wrong", "should give"),
        ([BROKEN, "def double(x): x + x"], "wrong", "with `return`"),
        ([BROKEN, "def double(x): raise SystemExit"], "error", "In double"),
        ([BROKEN, "double = lambda x: 2 * x"], "right", "Right"),
    ],
)
def test_outcomes(shown, cells, status, words):
    record, text = checked(shown, *cells)
    assert record["status"] == status and words in text
    assert (record["misconception"] == "You squared it.") == (words == "You squared it")
    assert ("Hint 1" in text) == (status != "right")


def test_the_solution_is_folded_inside_the_last_hint(shown):
    opened = checked(shown, BROKEN)[1].partition("</details>")[0]
    places = [opened.index(each) for each in ("Think.", "Add.", "def double(x):\n    return x + x")]
    assert places == sorted(places) and opened.count("<details>") == 3


def test_a_copy_can_be_made_without_solutions():
    sealed = learner_copy(MASTER, solutions=False).cells[1].source
    assert "x + x" in unseal(SEALED.split('"""')[1])
    assert "x + x" not in unseal(sealed.split('"""')[1])
