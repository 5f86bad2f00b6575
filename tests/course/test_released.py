"""The lessons that a release handed out run on today's code, and the files that it stored open.

`released/record.py` wrote the archive. Other files of that release are tested beside their readers:
progress and the ledger in test_progress.py, a grade book in grading/test_regrading.py, summaries
in widgets/insight/test_results.py, and saved views in browser/test_reopening.py.
"""

import runpy
import shutil
import tarfile
from pathlib import Path

import nbformat
import numpy as np
import pytest

import mslab as ms
from mslab import nn
from mslab.cloud import jobs
from mslab.debug.runs import Run
from mslab_course import contents, quiz, saved
from mslab_course.masters import lessons, tagged

HERE = Path(__file__).with_name("released")
NAMES = runpy.run_path(str(HERE / "names.py"))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(HERE / "0.1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    assert len(list(folder.glob("*.ipynb"))) == 17
    return folder


def test_every_name_in_every_lesson_exists(released, notebook_kernel, tmp_path):
    def unresolved(folder):
        return notebook_kernel.run(
            "%load_ext mslab\nimport runpy\n"
            f"names = runpy.run_path({str(HERE / 'names.py')!r})\n"
            f"found = list(names['unresolved']({str(folder)!r}))\n"
            "assert not found, '\\n'.join(found)"
        )[0]

    assert not unresolved(released)
    broken = "from mindspore import nn\nimport mslab.gone\nnn.Lost\nnn.Dense(renamed=1)"
    cells = [nbformat.v4.new_code_cell(broken)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "broken.ipynb")
    assert len(unresolved(tmp_path).splitlines()) >= 3


@pytest.mark.parametrize("number", ["01", "04", "12"])
def test_a_lesson_runs_whole_and_its_solutions_pass(released, notebook_kernel, number):
    (path,) = released.glob(f"{number}-*.ipynb")
    passed = set()
    notebook_kernel.run("%reset -f")
    for cell in (cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"):
        for handout in NAMES["handouts"](cell.source).values():
            assert not notebook_kernel.run(handout["solution"])[0], cell.id
        error, records = notebook_kernel.run(cell.source)
        assert bool(error) == tagged(cell, "raises-exception"), f"cell {cell.id}: {error}"
        passed |= {(each["kind"], each["name"]) for each in records if each["status"] == "right"}
    assert passed == {key for key in saved.read(path).tasks if key[0] == "exercise"}


def test_an_option_chosen_in_that_release_means_the_same_today(released):
    """Its records hold the option's text, which today's lesson may have reworded."""
    compared = 0
    for lesson, content in lessons().items():
        today = saved.parse(content).tasks
        for (kind, name), cell in saved.read(released / lesson).tasks.items():
            if kind == "question" and (kind, name) in today:
                old, new = (contents.question_in(each, name) for each in (cell, today[kind, name]))
                texts = list(old.options.texts.values())
                answers = [texts, sorted(texts)] if old.form == "order" else [[t] for t in texts]
                for answer in answers:
                    (then,), (now,) = (quiz.counting(each, [answer]) for each in (old, new))
                    assert then.right == now.right, (lesson, name, answer)
                    compared += 1
    assert compared > 200


def test_its_checkpoint_and_its_mindir_file_give_the_same_numbers(released):
    expected = np.load(released / "expected.npz")
    net = runpy.run_path(str(HERE / "record.py"))["network"]()
    stored = ms.load_checkpoint(str(released / "net.ckpt"), net)
    assert int(stored["epoch_num"]) == 3
    for each in (net, nn.GraphCell(ms.load(str(released / "net.mindir")))):
        got = each(ms.Tensor(expected["x"])).asnumpy()
        np.testing.assert_allclose(got, expected["y"], rtol=1e-5, atol=1e-6)


def test_its_job_record_and_its_profile_open(released, monkeypatch, tmp_path):
    monkeypatch.setenv("MSLAB_JOBS_DIR", str(shutil.copytree(released / "jobs", tmp_path / "jobs")))
    (job,) = jobs.list_jobs()
    assert (job.id, job.state, job.hyperparameters) == ("job-1", "succeeded", {"lr": "0.1"})
    assert "loss is 0.25" in jobs.logs(job.id)
    profile = Run(released / "run").profile()
    assert profile["steps"] == 3 and profile["timeline"]
    assert "Conv2D" in {each["op"] for each in profile["ops"]}
