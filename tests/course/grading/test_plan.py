"""Which code a submission is graded by. The steps run in this process, so they are all harmless."""

import pytest

from classroom import chapter, code, doubling, handed_in, master_of, read
from mslab_course.grading.plan import plan

MASTER = doubling("f", "g")  # title, imports, f, its check, g, its check
F, G = "def f(x):\n    return x + x", "def g(x):\n    return 2 * x"


def values(notebook, master=MASTER):
    """What each attempted exercise's function makes of 5, at the moment of its check."""
    names, found = {}, {}
    for step in plan(chapter(master), read(notebook)).steps:
        if step.judges:
            found[step.request["name"]] = names[step.request["name"]](5)
        else:
            exec(step.code, names)
    return found


def without_ids(cells):
    for cell in cells:
        cell |= {"metadata": {"id": cell.pop("id")[::-1], "colab": {}}}
        cell["source"] = cell["source"].replace("\n", "\r\n").splitlines(keepends=True)
    return cells


CHANGES = {
    "nothing": lambda c: c,
    "other ids, metadata and line ends": without_ids,
    "reversed": lambda c: c[::-1],
    "reversed without ids": lambda c: without_ids(c[::-1]),
    "all else deleted": lambda c: without_ids([c[2], c[4]]),
    "merged into one cell": lambda c: [code(f"{G}\n{F}")],
    "a failing cell added": lambda c: [code("1 / 0"), *c, code("while True: pass")],
    "a cell that is not Python": lambda c: [*c[:2], code("pip me ("), code("!ls"), *c[2:]],
    "an experiment below the check": lambda c: [*c[:4], code("def f(x): return 0"), *c[4:]],
    "solved below the untouched gap": lambda c: [*handed_in(MASTER)["cells"], code(F), code(G)],
    "a helper further down": lambda c: [
        *(*c[:2], code("def f(x): return twice(x)"), *c[3:]),
        code("two = np.int64(2)\ndef twice(x): return two * x"),
    ],
    "a cell magic": lambda c: [*c[:2], code(f"%%time\n{F}"), *c[3:]],
    "changed through another name": lambda c: [
        *(*c[:2], code("parts = [1]"), code("box = {'a': parts}"), code("box['a'].append(1)")),
        *(code("def f(x): return x * sum(parts)"), *c[3:]),
    ],
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_solutions_are_found(change):
    cells = CHANGES[change](handed_in(MASTER, F, G)["cells"])
    assert values({"cells": cells}) == {"f": 10, "g": 10}


def test_untouched_and_deleted_exercises_need_no_kernel():
    notebook = handed_in(MASTER)
    notebook["cells"][2]["source"] += "  # no idea"
    del notebook["cells"][4]
    planned = plan(chapter(MASTER), read(notebook))
    assert not planned.steps
    assert [mark.status for mark in planned.marks.values()] == ["unattempted"] * 2


def test_an_earlier_edition_is_graded_by_todays_checks():
    old = doubling("gone", "f")
    old.cells[1].source += "\ntwo = 2"
    notebook = handed_in(old, "def gone(x): return 1", "def f(x): return two * x")
    assert values(notebook) == {"f": 10}


def test_of_the_lesson_only_what_is_needed_runs():
    lesson = ["import numpy as np", "table = {}", "table['n'] = 2", "raise SystemExit('a demo')"]
    master = master_of(*lesson, *[cell.source for cell in MASTER.cells[2:4]])
    assert values(handed_in(master, "def f(x): return table['n'] * x"), master) == {"f": 10}
    master.cells[4].metadata.tags = ["setup"]
    with pytest.raises(SystemExit, match="a demo"):
        values(handed_in(master, F), master)


def test_the_inputs_go_by_the_code_and_not_by_its_comments():
    def seed(solution):
        return plan(chapter(MASTER), read(handed_in(MASTER, solution))).steps[-1].request["seed"]

    assert seed(F) == seed(f"{F}  # easy") != seed("def f(x): return 61.7")


@pytest.mark.parametrize(
    ("line", "words"),
    [("np.ndarray.sum = 0", "assigns to np.ndarray.sum"), ("gc.get_objects()", "uses get_objects")],
)
def test_the_means_to_tamper_call_for_a_look(line, words):
    (concern,) = plan(chapter(MASTER), read(handed_in(MASTER, f"{F}\n{line}"))).concerns
    assert words in concern


def test_a_file_brings_in_what_writes_it_and_not_what_reads_it():
    lesson = ["%%writefile two.txt\n2", "text = open('two.txt').read()", "np.save('b.npy', 1)"]
    master = master_of(*lesson, *[cell.source for cell in MASTER.cells[1:4]])
    notebook = handed_in(master, "def f(x): return x * np.loadtxt('two.txt')")
    ran = "".join(step.code for step in plan(chapter(master), read(notebook)).steps)
    assert "writefile" in ran and "text =" not in ran and "np.save" not in ran


@pytest.mark.parametrize("change", ["nothing", "other ids, metadata and line ends"])
@pytest.mark.parametrize("solution", ["def mine(x): return 2 * x", "class mine: pass"])
def test_a_solution_under_another_name_is_pointed_out(change, solution):
    cells = handed_in(MASTER, F, G)["cells"]
    cells[2]["source"] = solution
    planned = plan(chapter(MASTER), read({"cells": CHANGES[change](cells)}))
    [mark] = planned.marks.values()
    assert "defines mine" in mark.message and "the name f." in mark.message
    assert planned.concerns == [mark.message]


def test_a_helper_of_another_exercise_is_not_taken_for_a_renamed_solution():
    cells = handed_in(MASTER)["cells"]
    cells[2]["source"] = "def f(x): return twice(x)"
    cells.insert(5, code("def twice(x): return 2 * x"))
    assert not plan(chapter(MASTER), read({"cells": cells})).concerns


def test_a_solution_may_be_only_an_import():
    master = doubling("f")
    notebook = handed_in(master)
    notebook["cells"][2]["source"] = "from numpy import abs as f"
    planned = plan(chapter(master), read(notebook))
    assert planned.work == {"exercise:f": "from numpy import abs as f"} and not planned.marks
