import os
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from mslab_course import run_sealed, unseal
from mslab_course.masters import MASTERS, learner_copy, lessons
from mslab_course.sealing import call, seal


def derived(*sources):
    master = new_notebook(cells=[new_code_cell(source) for source in sources])
    return [cell.source for cell in learner_copy(master).cells]


def test_solutions_become_stubs_and_hidden_tests_go():
    assert derived(
        "def f():\n    ### BEGIN SOLUTION\n    return 1\n    ### END SOLUTION\nf",
        "### BEGIN SOLUTION\nx = 1\n### END SOLUTION",
        "y = 2\n### BEGIN HIDDEN TESTS\nassert y\n### END HIDDEN TESTS",
        "### BEGIN HIDDEN TESTS\nassert y\n### END HIDDEN TESTS",
    ) == [
        "def f():\n    # YOUR CODE HERE\n    raise NotImplementedError()\nf",
        "# YOUR CODE HERE",
        "y = 2",
    ]


def test_a_solution_without_an_end_is_refused():
    with pytest.raises(ValueError, match="do not pair up"):
        derived("### BEGIN SOLUTION\nx = 1")


def test_a_cell_sealed_in_the_first_format_still_runs():
    names = {"seen": []}
    run_sealed("1:eNqrULBVMDHiKk5NzdNLLChIzUvRqNAEAEKpBoA=", names)
    assert names == {"seen": [42]}


@pytest.mark.parametrize(
    ("text", "message"),
    [(seal("x = 1")[:-6], "was changed"), ("", "was changed"), ("2:AA", "newer")],
)
def test_a_broken_seal_says_so(text, message):
    with pytest.raises(ValueError, match=message):
        unseal(text)


@pytest.mark.parametrize("code", ["class Made(nn.Cell): pass", "import mindspore"])
def test_a_sealed_cell_that_runs_too_early_says_what_to_run(code, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mindspore", None)
    run_sealed(seal(code), {})
    assert "Run All Above" in capsys.readouterr().out


def test_the_traceback_of_an_interrupted_check_does_not_print_the_seal():
    code = f"%load_ext mslab\n{call('raise KeyboardInterrupt(6 * 7)')}"
    command = [sys.executable, "-m", "IPython", "--HistoryManager.enabled=False", "-c", code]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert "KeyboardInterrupt: 42" in printed and "1:eN" not in printed


def test_the_first_lesson_shows_questions_and_hides_answers():
    text = lessons()["00-first-network.ipynb"].decode()
    nbformat.validate(nbformat.reads(text, 4))
    assert "What does training change?" in text
    for secret in ("3750", "24, 24", "keeps no images", "np.mean(", "SOLUTION", "assert"):
        assert secret not in text


@pytest.mark.parametrize("path", sorted(MASTERS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_masters_hold_no_outputs(path):
    for cell in nbformat.read(path, 4).cells:
        assert not cell.get("outputs") and not cell.get("execution_count")


def test_a_wheel_carries_the_lessons_and_the_front_end(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    code = (
        "import mslab_widgets.dashboard.live, mslab_widgets.question as q;"
        "import mslab_course.masters as m;"
        "print(m.MASTERS.parents[1].samefile('.'), 'site' in q.__file__, *m.lessons())"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=site, env=environment)
    assert printed.decode().split() == ["True", "True", *lessons()]
