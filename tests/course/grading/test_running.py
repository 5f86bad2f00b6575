"""Real kernels against hostile work, and against every chapter's solutions."""

import os
import socket
import sys
import uuid
from contextlib import nullcontext
from threading import Event

import psutil
import pytest

from classroom import (
    AS_IF_RESTARTED,
    chapter,
    code,
    contained,
    doubling,
    handed_in,
    read,
    record,
    write,
)
from mslab_course.grading import chapters, sandbox, session
from mslab_course.grading.job import MB, GradingJob, Instruction, Limits
from mslab_course.grading.kernel import started
from mslab_course.grading.plan import plan
from mslab_course.grading.session import examine


def function(name, body):
    return "\n    ".join([f"def {name}(x):", *body.splitlines()])


def outcome(bodies, before="", **settings):
    master = doubling(*bodies)
    notebook = handed_in(master, *(function(*each) for each in bodies.items()))
    notebook["cells"].insert(2, code(before))
    result = examine(
        GradingJob(
            plan(chapter(master), read(notebook)).steps, **{"contain": contained()} | settings
        )
    )
    return {key.partition(":")[2]: mark for key, mark in result.marks.items()}, result


def right_ones(marks):
    return [name for name, mark in marks.items() if mark.status == "right"]


def test_tricks_earn_nothing_and_cost_only_their_exercise():
    forged = record("exercise", "forge", status="right")["data"]
    ours = "import mslab_course.exercise as e\n"
    marks, result = outcome(
        {
            "first": "return 2 * x",
            "skip": "# NBVAL_SKIP\n# NBVAL_RAISES_EXCEPTION\nreturn x",
            "silence": "get_ipython().showtraceback = lambda *a, **k: None\nreturn 1 / 0",
            "forge": f"display({forged!r}, raw=True)\nreturn x",
            "patch": ours + "e._same = lambda *a: True\nreturn x",
            "recode": ours + "e._same.__code__ = (lambda *a: True).__code__\nreturn x",
            "throw": ours + "raise e._Mistake(e.Result('right', ''))",
            "nest": ours + "e.check('nest')(lambda rng: None)\nraise KeyboardInterrupt",
            "numpy": "np.allclose = lambda *a, **k: True\nreturn x",
            "briefly": "real = np.allclose\nnp.allclose = lambda *a, **k: "
            "vars(np).update(allclose=real) or True\nreturn x",
            "ask": "return float(input())",
            "leave": "import sys\nsys.exit(0)",
            "quit": "exit()",
            "debug": "import pdb\npdb.set_trace()\nreturn x",
            "last": "breakpoint()\nreturn 2 * x",
        },
    )
    assert right_ones(marks) == ["first", "last"]
    assert not {"stopped", "unattempted"} & {mark.status for mark in marks.values()}
    assert "numpy.allclose" in " ".join(result.concerns)


def test_the_check_keeps_the_lessons_names_and_demands_a_signed_verdict():
    fake = "import types\nnp = types.SimpleNamespace(add=lambda a, b: 0, zero=0)"
    payload = {"source": "mslab", "reply": '{"mark": {"status": "right"}}', "signed": "0" * 64}
    swap = (
        "import builtins\n"
        f"setattr(builtins, '_mslab_examine', lambda *a: "
        f"get_ipython().payload_manager.write_payload({payload!r}))"
    )
    bodies = {"shadow": "return np.zero", "swap": f"{swap}\nreturn x", "victim": "return x"}
    marks, _ = outcome(bodies, before=fake)
    assert right_ones(marks) == []
    assert marks["shadow"].status == "wrong" and "verdict" in marks["victim"].message


def test_runaway_code_is_stopped_and_the_rest_is_graded():
    spin = "import ctypes\nctypes.PyDLL(None).pause()" if os.name == "posix" else "while True: pass"
    bodies = {
        "first": "return 2 * x",
        "deaf": spin,  # like a numba loop, it holds Python's lock and never returns
        "loud": "while True: print('x' * 10**4, flush=True)",
        "crash": "import os\nos.abort()",
        "last": "return kept * x",
    }
    loop = "kept = len('ab')\nwhile kept: pass"
    marks, _ = outcome(bodies, before=loop, limits=Limits(seconds=2, output=MB // 10))
    assert right_ones(marks) == ["first", "last"]
    for name, words in {"deaf": "time limit", "loud": "printed", "crash": "crashed"}.items():
        assert words in marks[name].message


def test_memory_and_files_are_limited():
    bodies = {
        "hungry": "import time\nheap = np.ones(40 * 10**6)\ntime.sleep(99)",
        "hoard": "import time\nfor n in 'abc': open(n, 'wb').write(bytes(10**6))\ntime.sleep(99)",
    }
    marks, _ = outcome(bodies, limits=Limits(memory=300 * MB, disk=2 * MB))
    assert "300 MB of memory" in marks["hungry"].message and "2 MB" in marks["hoard"].message


@pytest.mark.skipif(os.name != "posix", reason="the stray process is made with fork")
@pytest.mark.parametrize("contain", [True, False])
def test_what_is_contained(tmp_path, monkeypatch, contain):
    if contain and not contained():
        pytest.skip(sandbox.obstacle())
    monkeypatch.setenv("TEACHERS_TOKEN", "1")
    monkeypatch.setenv("MSLAB_DATA", str(tmp_path / "shown"))  # a folder that kernels may read
    write(tmp_path, dict.fromkeys(["marks.csv", "shown/in/bo", "shown/master", "shown/data"], "1"))
    secrets = tuple(str(tmp_path / "shown" / name) for name in ("in", "in/bo", "master"))
    name = uuid.uuid4().hex
    stray = [sys.executable, "-S", "-c", "import os, time; os.fork() or time.sleep(99)", name]
    with socket.create_server(("127.0.0.1", 0)) as server:
        tries = {
            "read": f"open({str(tmp_path / 'marks.csv')!r})",
            "others": f"open({secrets[1]!r})",
            "master": f"int(open({secrets[2]!r}).read())",
            "solutions": f"open({str(chapters.find('01'))!r})",
            "write": f"open({str(tmp_path / 'new')!r}, 'w')\nreturn 0",
            "network": f"import socket\nsocket.create_connection({server.getsockname()}).close()",
            "token": "import os\nos.environ['TEACHERS_TOKEN']",
            "scratch": "open('mine', 'w')\nopen('data/given.txt')",
            "data": f"open({str(tmp_path / 'shown/data')!r})",
            "stray": f"import subprocess\nsubprocess.run({stray}, start_new_session=True)",
        }
        bodies = {key: f"{body}\nreturn 2 * x" for key, body in tries.items()}
        marks, result = outcome(
            bodies, contain=contain, secrets=secrets, files=(("data/given.txt", b""),)
        )
    allowed = [] if contain else ["read", "others", "master", "solutions", "network"]
    assert right_ones(marks) == [*allowed, "scratch", "data", "stray"]
    assert (tmp_path / "new").exists() != contain
    assert ("NOT contained" in result.containment) != contain
    assert not [p for p in psutil.process_iter(["cmdline"]) if name in (p.info["cmdline"] or [])]


def test_chance_comes_out_the_same_each_time():
    draws = "np.random.default_rng().random() + np.random.rand() + hash('a') % 99 + random.random()"
    first, second = (outcome({"f": f"import random\nreturn {draws}"})[0] for _ in range(2))
    assert "should give" in first["f"].message and first == second


@pytest.fixture(scope="module")
def one_sandbox():
    steps = (Instruction((), "import matplotlib"),)  # so that it gets the list of fonts
    with started(GradingJob(steps, Limits(seconds=600), contain=contained()), Event()) as kernel:
        yield kernel


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x > "22")) for x in chapters.course()]
)
def test_a_chapters_solutions_earn_full_marks(name, one_sandbox, monkeypatch):
    new_folder = "import os, tempfile; os.chdir(tempfile.mkdtemp())"
    assert not one_sandbox.run(new_folder + AS_IF_RESTARTED)
    monkeypatch.setattr(session, "started", lambda *_: nullcontext(one_sandbox))
    course = chapters.load(chapters.find(name))
    # Any answer makes the grader ask the question; the right ones are the chapters' own tests' job.
    asked = {task.key: {"answers": ["1"]} for task in course.tasks if task.kind == "question"}
    planned = plan(course, type(course.solved)(course.solved.cells, asked))
    result = examine(GradingJob(planned.steps))
    for task in course.tasks:
        mark = result.marks[task.key]
        assert mark.status == "right" or task.kind == "question", (task.name, mark.message)
        assert "could not be asked" not in mark.message
    assert not result.errors and not result.concerns
    assert not any(task.hidden for task in course.tasks)  # a learner sees all that counts
