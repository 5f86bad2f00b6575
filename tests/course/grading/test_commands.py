"""`mslab assign` and `mslab grade`, from the teacher's guide to the grade book."""

import json
import re
import shlex
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import nbformat
import psutil
import pytest

from classroom import (
    ABSOLUTE,
    CAPPED,
    RIGHT,
    doubling,
    grade,
    guides_master,
    handed_in,
    master_of,
    record,
    rows,
    write,
    zipped,
)
from cluster import Cluster
from mslab.cloud import cluster
from mslab_course import saved
from mslab_course.assign import main as assign
from mslab_course.grading import kernel, marking, notebooks, sandbox, session
from mslab_course.grading.command import main
from mslab_course.grading.job import GradingJob, Instruction, Refusal

MASTER = guides_master()
EVIL = '=1+1;=2<img src=x onerror="a()">'
TASKS = ["relu-of-minus-3", "relu", "relu-of-large-numbers"]


def the_class():
    cheat = handed_in(MASTER, ABSOLUTE + "  # </pre><script>a()</script>", answers=["3"])
    cheat["cells"][2]["outputs"] = [record("question", TASKS[0], answers=["3"], status="right")]
    cheat["cells"][4] |= {"source": "pass", "outputs": [record("exercise", "relu", status="right")]}
    return {
        "ann/relu.ipynb": handed_in(MASTER, RIGHT, answers=["3", "0"]),
        "张伟/relu.ipynb": handed_in(MASTER, CAPPED, answers=["-3"]),
        f"{EVIL}/relu.ipynb": cheat,
        "bo/relu.ipynb": "{",
    }


def command(folder, csv="marks.csv"):
    names = ["class.zip", "--master", "relu.ipynb", "--roster", "class.csv", "--csv", csv]
    return [name if name.startswith("-") else str(folder / name) for name in names]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    roster = "姓名;学号\nAnn;1\n张伟;2\nBo;3\nCy;4\n".encode("gbk")
    folder = write(tmp_path_factory.mktemp("class"), {"relu.ipynb": MASTER, "class.csv": roster})
    zipped(folder / "class.zip", the_class())
    assert grade(command(folder)) == 0
    return folder


def test_the_grade_book(graded):
    assert (graded / "marks.csv").read_bytes().startswith(b"\xef\xbb\xbfstudent;id;")
    book = rows(graded / "marks.csv", ";")
    assert {name: [row[each] for each in ["status", *TASKS]] for name, row in book.items()} == {
        "Ann": ["graded", "1", "2", "1"],
        "张伟": ["graded", "0", "2", "0"],
        "'=1+1;'=2<img src=x onerror=\"a()\">": ["check", "0", "0", "1"],
        "Bo": ["unreadable", "", "", ""],
        "Cy": ["missing", "", "", ""],
    }
    assert book["Ann"]["total"] == "4" and "cut short" in book["Bo"]["notes"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_pages(graded):
    pages = {path.stem: Page(path) for path in (graded / "marks-report").rglob("*.html")}
    assert len(pages) == 6 and not any(page.tags & {"script", "img"} for page in pages.values())
    report = " ".join(pages["index"].text.split())
    assert EVIL in report and "shows relu as right, but it is not" in report
    assert re.search(r"2 That is the absolute value.*1 ReLU has no upper limit", report)
    feedback = pages["张伟-2"].text
    assert "ReLU has no upper limit" in feedback and "Ann" not in feedback
    assert not re.search("Run that cell|ipykernel", "".join(page.text for page in pages.values()))
    assert "should give" not in feedback  # a hidden check's inputs stay hidden


def test_it_resumes_and_regrades_only_what_changed(graded, tmp_path, monkeypatch, capsys):
    graded = shutil.copytree(graded, tmp_path / "class")
    before = (graded / "marks.csv").read_bytes()
    late = {"cy/relu.ipynb": handed_in(MASTER, RIGHT), "di/a.ipynb": handed_in(MASTER, CAPPED)}
    again = [str(write(graded / "late", late)), *command(graded), "--jobs", "1"]
    with monkeypatch.context() as patch:
        patch.setattr(marking, "_finish", interrupted_at_cy)
        assert grade(again) == 130
    assert (graded / "marks.csv").read_bytes() == before
    assert grade(again) == 0
    assert "Ran 1 of 5 notebooks" in capsys.readouterr().out
    assert rows(graded / "marks.csv", ";")["Cy"]["total"] == "3"
    merged = (graded / "marks.csv").read_bytes()
    assert grade(command(graded)) == 0 and (graded / "marks.csv").read_bytes() == merged


def interrupted_at_cy(paper, *rest, usual=marking._finish):
    if "/cy/" in paper.path:
        raise KeyboardInterrupt
    usual(paper, *rest)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_book(graded, tmp_path, monkeypatch, capsys):
    with Cluster(tmp_path) as dask:

        def run_all(client, function, jobs, usual=cluster.run_all):
            if not isinstance(jobs, list):  # the students' jobs, after the master's solutions
                pool.submit(kill_a_busy_worker, dask)
            return usual(client, function, jobs)

        monkeypatch.setattr(cluster, "run_all", run_all)
        with ThreadPoolExecutor() as pool:
            assert grade([*command(graded, "dask.csv"), "--scheduler", dask.address]) == 0
        assert sorted(worker.poll() is None for worker in dask.workers) == [False, True]
        assert (graded / "dask.csv").read_bytes() == (graded / "marks.csv").read_bytes()

        dask.env = {"PATH": str(Path(sys.executable).parent)}  # a worker without a sandbox
        dask.add_worker()
        assert main([*command(graded, "refused.csv"), "--scheduler", dask.address]) == 1
    assert "on the worker tcp://" in capsys.readouterr().err and not list(graded.glob("refused*"))


def kill_a_busy_worker(dask):
    for _ in range(3000):
        for worker in dask.workers:
            for child in psutil.Process(worker.pid).children():
                with suppress(psutil.Error):
                    if "examiner" in " ".join(child.cmdline()):
                        return dask.kill(worker.pid)
        time.sleep(0.05)


def test_the_guide_and_a_learners_own_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write(tmp_path, {"relu.ipynb": MASTER}))
    assert assign(["relu.ipynb"]) == 0
    guide = (Path(__file__).parents[3] / "docs/teach/teaching.md").read_text(encoding="utf-8")
    assert capsys.readouterr().out.replace("\\", "/") in guide
    handout = nbformat.read("handout/relu.ipynb", 4)
    nbformat.validate(handout)
    cells = notebooks.read(json.dumps(handout).encode()).cells
    everything = "".join(cell.source + notebooks.unsealed(cell) for cell in cells)
    assert "absolute value" in everything and not re.search("maximum|large|upper", everything)

    assert saved.read(Path("handout/relu.ipynb")).is_as_handed_out
    handout.cells[3].source = CAPPED
    write(tmp_path, {"handout/relu.ipynb": handout})  # edited, though never run
    assert assign(["relu.ipynb"]) == 1 and "no unused handout" in capsys.readouterr().err
    handout.cells[2].outputs = [record("question", TASKS[0], answers=["-3"])]
    write(tmp_path, {"handout/relu.ipynb": handout})
    assert grade(["handout/relu.ipynb"]) == 0
    said = capsys.readouterr().out
    assert "Total: 2 of 3" in said and "Only positive numbers" in said and "no hidden ones" in said


def test_assign_finds_faults_by_running(tmp_path, capsys):
    sources = [cell.source for cell in doubling("wrong", "lax").cells[1:]]
    sources[1] = sources[1].replace("2 * x", "3 * x")
    sources[4] = sources[4].replace("lax(x)", "lax and 2 * x")
    guess = "quiz.predict('sum', '?', code='1 + 1', right={3: 'a'}, wrong={4: 'b'})"
    master = master_of(*sources, "wrong(1)", f"from mslab_course import quiz\n{guess}")
    write(tmp_path, {"a.ipynb": master})
    assert assign([str(tmp_path / "a.ipynb"), "--out", str(tmp_path / "out")]) == 1
    said = capsys.readouterr().err
    for words in ["wrong fails", "lax passes when", "code gives 2", "copy, this cell fails: NotIm"]:
        assert words in said
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (" SOLUTION", " solution", "would be handed out"),
        ("### END SOLUTION", "", "do not pair up"),
        ('["sealed"]', "[]", "tag `sealed`"),
        ("points=2", "points=1 + 1", "plain number"),
        ("relu-of-large-numbers", "relu", "twice"),
    ],
)
def test_assign_finds_faults_by_reading(tmp_path, capsys, old, new, words):
    write(tmp_path, {"a.ipynb": json.dumps(MASTER).replace(old, new)})
    assert assign([str(tmp_path / "a.ipynb"), "--out", str(tmp_path / "out")]) == 1
    assert words in capsys.readouterr().err


def test_refusals_leave_files_alone(graded, capsys):
    roster = (graded / "class.csv").read_bytes()
    for arguments, words in [
        (command(graded, "class.csv"), "is no grade book"),
        ([str(graded / "nothing")], "no file or folder"),
        ([str(graded / "class.zip"), "--master", "01-tensr"], "such as 01-tensor"),
    ]:
        assert grade(arguments) == 1 and words in capsys.readouterr().err
    assert (graded / "class.csv").read_bytes() == roster


def test_nobody_is_graded_by_a_master_whose_solution_fails(graded, tmp_path, capsys):
    write(tmp_path, {"relu.ipynb": json.dumps(MASTER).replace("maximum(x, 0)", "abs(x)")})
    assert grade([str(graded / "class.zip"), "--master", str(tmp_path / "relu.ipynb")]) == 1
    assert "nobody was graded" in capsys.readouterr().err


@pytest.mark.parametrize(("system", "way"), [("linux", "apt install"), ("win32", "WSL")])
def test_without_a_sandbox_nothing_runs(graded, monkeypatch, capsys, system, way):
    monkeypatch.setattr(sandbox, "_probe", lambda: "there is none")
    monkeypatch.setattr(sandbox, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(kernel, "subprocess", None)
    assert main(command(graded, "refused.csv")) == 1 and not list(graded.glob("refused*"))
    said = capsys.readouterr().err
    assert all(words in said for words in ["there is none", way, "--scheduler", "--no-sandbox"])
    with pytest.raises(Refusal, match="there is none"):  # as on a cluster's worker
        session.examine(GradingJob((Instruction((), "pass"),)))


def test_the_command_that_assign_suggests_works(tmp_path, monkeypatch, capsys):
    cleared = handed_in(MASTER, RIGHT)
    cleared["cells"][2]["outputs"] = []
    files = {"Week 3.ipynb": MASTER, "my prices.csv": b"1", "PATH/ann/a.ipynb": cleared}
    monkeypatch.chdir(write(tmp_path, files | {"PATH/bo/a.ipynb": handed_in(doubling("f", "g"))}))
    assert assign(["Week 3.ipynb", "--data", "my prices.csv"]) == 0
    words = shlex.split(capsys.readouterr().out.partition("Then: mslab grade")[2])
    assert words[-2:] == ["--data", "my prices.csv"] and grade(words) == 0
    assert "without outputs" in Page(Path("marks-report/feedback/ann.html")).text
    assert rows(Path("marks.csv"), ",")["bo"]["notes"].endswith("chapters being graded.")


def test_assign_explains_a_name_that_another_sealed_cell_keeps(tmp_path, capsys):
    master = doubling("f", "g")
    master.cells[3].source = "import math\n" + master.cells[3].source
    master.cells[5].source = "math.pi\n" + master.cells[5].source
    write(tmp_path, {"a.ipynb": master})
    assert assign([str(tmp_path / "a.ipynb"), "--out", str(tmp_path / "out")]) == 1
    assert "Cell 4 is sealed, so it keeps `math`" in capsys.readouterr().err
