"""What a check says, whatever the chapter. `test_chapters.py` tries each chapter's own."""

import tempfile

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from mslab import Tensor
from mslab_course import exercise, progress, unseal
from mslab_course.masters import learner_copy

MEND = """def double(x):
    ### BEGIN BROKEN
    # if x:
    #     return x * x
    ### END BROKEN
    ### BEGIN SOLUTION
    return math.ldexp(x, 1)
    ### END SOLUTION"""
CHECK = """from mslab_course import exercise

@exercise.check("double", hints=["Think.", "Add."])
def result(rng):
    x = int(rng.integers(3, 100))
    got = double(x)
    if got == "odd":
        got.features
    exercise.expect("double(x)", got, sum([x, x]), mistakes={"You squared it.": x * x})"""
MASTER = new_notebook(
    cells=[new_code_cell(MEND), new_code_cell(CHECK, metadata={"tags": ["sealed"]})]
)
BROKEN, SEALED = (cell.source for cell in learner_copy(MASTER).cells)
RIGHT = "def double(x):\n    return 2 * x"
HELPED = "def double(x): return twice(x)"
FORGET = """
[globals().pop(name, 0) for name in ("double", "twice", "math", "sum", "int")]
get_ipython().history_manager.reset()
get_ipython().execution_count = 1"""


def checked(kernel, *cells):
    kernel.run(FORGET)
    for cell in cells:
        kernel.run(cell)
    error, (record,) = kernel.run(SEALED)
    assert not error
    return record, kernel.text


def test_the_learner_gets_the_broken_code_alone():
    assert BROKEN == "def double(x):\n    if x:\n        return x * x"


@pytest.mark.parametrize(
    ("cells", "status", "words"),
    [
        (["def double(x): return x**2"], "wrong", "You squared it"),
        (["def double(x): return 1"], "wrong", "too small"),
        (["def double(x): x + x"], "wrong", "with `return`"),
        (["def double(): return 2"], "wrong", "does not take the arguments"),
        (["double = 4"], "wrong", "`double` holds a value"),
        (["def double(x): raise SystemExit"], "error", "In double"),
        (["def double(x): return dubble"], "error", "'dubble' is not defined"),
        (["def double(x): return __import__('abc').nothing"], "error", "In double"),
        (["double = lambda x: 2 * x"], "right", "Right"),
        (["%%time\n" + RIGHT], "right", "Right"),
        (["def double(x:", RIGHT], "right", "Right"),
        ([RIGHT, "double(3", "print(double())", "import math; 1 / 0"], "right", "Right"),
        ([RIGHT, "sum = int = 0"], "right", "Right"),
        (["from math import sqrt as double"], "wrong", "too small"),
        (["%%writefile a.py\ndef double(x): return 1", "from a import *"], "wrong", "too small"),
        (["%%writefile b.py\ndef double(x): 1 / 0", "from b import double"], "error", "1 / 0"),
    ],
)
def test_an_attempt_is_judged(notebook_kernel, cells, status, words):
    record, text = checked(notebook_kernel, BROKEN, *cells)
    assert (record["status"], record["reason"]) == (status, None) and words in text
    assert (record["misconception"] == "You squared it.") == (words == "You squared it")
    assert ("Hint 1" in text) == (status != "right")
    assert progress.records(notebook_kernel.notebook)["exercise", "double"]["status"] == status


@pytest.mark.parametrize(
    ("cells", "reason", "words"),
    [
        ([], "missing", "There is no `double` yet"),
        (["def double(x): return math.ldexp(x, 1)"], "missing", "There is no `math` yet"),
        (["def double(x): return FACTOR * x"], "missing", "There is no `FACTOR` yet"),
        ([BROKEN, "print(double(2))"], "unchanged", "as you got it"),
        ([f"{BROKEN}  # hmm"], "unchanged", "as you got it"),
        ([f"{RIGHT[:-12]}x *= 2\n    raise NotImplementedError()"], "unfinished", "delete that"),
        ([RIGHT, RIGHT + " +"], "cell-failed", "SyntaxError: invalid syntax (line 2)"),
        ([BROKEN, RIGHT.replace(":", "")], "cell-failed", "`[2]`"),
        ([RIGHT.replace(":", "\uff1a")], "cell-failed", "SyntaxError"),
        ([RIGHT, RIGHT.replace("def", "df"), "1"], "cell-failed", "SyntaxError"),
        ([RIGHT, RIGHT + "\n  x"], "cell-failed", "IndentationError"),
        ([RIGHT, "return 1\n" + RIGHT], "cell-failed", "SyntaxError"),
        ([RIGHT, "1 / 0\n" + RIGHT], "cell-failed", "ZeroDivisionError"),
        ([RIGHT, "%%time\n1 / 0\n" + RIGHT], "cell-failed", "ZeroDivisionError"),
        (["twice = lambda x: 2 * x", HELPED, "def twice(x:"], "cell-failed", "`twice`"),
        (["def double(x): return 'odd'"], "check-failed", "in the check and not in your code"),
    ],
)
def test_nothing_is_judged_and_the_tick_stays(notebook_kernel, cells, reason, words):
    saved = [new_code_cell(each) for each in ("FACTOR = 2", SEALED, "dubble = 1")]
    nbformat.write(new_notebook(cells=saved), notebook_kernel.notebook)
    checked(notebook_kernel, RIGHT)
    record, text = checked(notebook_kernel, *cells)
    assert record["reason"] == reason and record["status"] not in ("right", "wrong")
    assert words in text and "Your code raised" not in text and ".py" not in text
    assert "Run " not in record["message"], "a feedback page shows this, and has no cell to run"
    assert progress.records(notebook_kernel.notebook)["exercise", "double"]["status"] == "right"


def test_the_solution_is_folded_inside_the_last_hint(notebook_kernel):
    opened = checked(notebook_kernel, BROKEN)[1].partition("</details>")[0]
    places = [opened.index(each) for each in ("Think.", "Add.", "def double(x):\n    return math")]
    assert places == sorted(places) and opened.count("<details>") == 3


def test_a_copy_can_be_made_without_solutions():
    sealed = learner_copy(MASTER, solutions=False).cells[1].source
    assert "ldexp" in unseal(SEALED.split('"""')[1])
    assert "ldexp" not in unseal(sealed.split('"""')[1])


WANTED = np.array([[1.5, 2.25, 4.0], [7.5, 3.0, 9.75]])


@pytest.mark.parametrize(
    ("got", "words"),
    [
        ([Tensor(WANTED)], "wrapped in a `list`"),
        (WANTED[:, None], "an axis of length 1 too many"),
        (WANTED.T, "reverse order"),
        (WANTED.ravel(), "their shape is not"),
        (WANTED[0], "too few"),
        (3, "one number"),
        ([], "empty"),
        (-WANTED, "the sign"),
        (WANTED // 1, "lost their fractions"),
        (WANTED[::-1], "in other places"),
        (WANTED * 255, "255 times"),
        (WANTED - 2, "same amount, -2"),
        (WANTED * np.inf, "`nan` or `inf`"),
        (WANTED.clip(0, 7), "At `[1, 0]` there should be 7.5, and there is 7."),
        (Tensor(WANTED).mean, "brackets"),
        ("six", "this `str`"),
        ([(WANTED + 1)[None]], "One too many."),
    ],
)
def test_no_reply_is_only_numbers(got, words):
    def test(rng):
        exercise.expect("f()", got, WANTED, mistakes={"One too many.": WANTED + 1})

    assert words in exercise._attempt(test, 1, "").message.partition("\n")[0]


def test_a_misconception_that_fits_by_chance_is_not_named():
    def named(answer):
        inputs = iter([3, 4, 5])

        def test(rng):
            x = next(inputs)
            mistakes = {"You squared it.": x * x, "You tripled it.": 3 * x}
            exercise.expect("f(x)", answer(x), 2 * x, mistakes=mistakes)

        return exercise._attempt(test, 3, "").misconception

    assert named(lambda x: 3 * x) == "You tripled it."
    assert named(lambda x: 9) is None


def test_an_error_under_trying_is_explained_without_its_temporary_folder():
    def test(rng):
        with tempfile.TemporaryDirectory() as folder, exercise.trying("Nothing was saved."):
            open(f"{folder}/net.ckpt").close()

    result = exercise._attempt(test, 1, "")
    assert result.misconception == "Nothing was saved." and "'…/net.ckpt'" in result.message
