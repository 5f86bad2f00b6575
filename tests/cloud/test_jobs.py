"""Jobs on this computer, with folders for storage. Every process is a real one."""

import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mslab.cloud import jobs
from mslab.cloud.job_command import main

SUBMIT = ["submit", "--code-dir", "code", "--boot-file", "train.py"]
# A child, and a grandchild that has left its parent and its session, and ignores polite requests.
FAMILY = """
    stubborn = "import signal, time; signal.signal(15, signal.SIG_IGN); print(); time.sleep(300)"
    parent = f'''
    import subprocess, sys
    command = [sys.executable, "-c", {stubborn!r}]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    child.stdout.readline()
    print(child.pid)'''
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    pids = [os.getpid(), child.pid]
    if "stubborn" in args and sys.platform == "linux":
        pids.append(int(subprocess.check_output([sys.executable, "-c", parent])))
    (out / "so far.ckpt").touch()
    print("pids", *pids, "end")
    time.sleep(300)
"""


def submit(train_url="out", **more):
    return jobs.submit("code", "train.py", train_url=train_url, **more)


def family(job, until):
    until(lambda: " end" in jobs.logs(job) or jobs.status(job).finished)
    return [int(pid) for pid in jobs.logs(job).partition("\npids ")[2].split(" end")[0].split()]


def living(pids):
    return [p for p in pids if psutil.pid_exists(p) and psutil.Process(p).status() != "zombie"]


def test_a_job_outlives_its_terminal_and_gets_its_arguments_untouched(script, capsys):
    script("""
        import json, helper, moxing as mox
        while not Path(args["gate"]).exists():
            time.sleep(0.05)
        mox.file.copy_parallel(args["data_url"], "./cache/data")
        mox.file.copy("./cache/data/数字.txt", args["train_url"] + "copy.txt")
        os.remove(args["data_url"] + "数字.txt")
        (out / "argv.json").write_text(json.dumps(sys.argv[3:]))
        print("你好", helper.EDITION, Path(os.environ["MA_JOB_DIR"], "code").samefile("."))
    """)
    Path("code/helper.py").write_text("EDITION = 'first'")
    Path("code/.env").write_text("not for the store")
    Path("data").mkdir()
    Path("data/数字.txt").write_text("123")
    odd = "$(touch ran); `touch ran` \"a\" 'b' > ran & %PATH% *\n--lr=9"
    given = [f"gate={Path('gate').absolute()}", f"odd={odd}", "shift=-1", "empty="]
    command = [sys.executable, "-m", "mslab", "job", *SUBMIT, "--data-url=data", "--train-url=out"]
    command += [f"-p{each}" for each in given]
    assert subprocess.check_output(command, start_new_session=True).split() == [b"job-1"]

    Path("code/helper.py").write_text("EDITION = 'second'")
    assert not jobs.status("job-1").finished
    with pytest.raises(FileExistsError, match=r"job-1 is .* train URL of its own"):
        submit()
    with pytest.raises(TimeoutError, match="job-1 is still"):
        jobs.wait(1, timeout=0)
    Path("gate").touch()
    assert main(["logs", "1", "--follow"]) == 0
    printed = capsys.readouterr().out
    assert "你好 first True\n" in printed and printed == jobs.logs("JOB-1")
    assert json.loads(Path("out/argv.json").read_text()) == [f"--{each}" for each in given]
    assert not list(Path().rglob("ran"))
    assert Path("out/copy.txt").read_text() == Path("data/数字.txt").read_text() == "123"

    [archive] = Path("out/mslab-jobs").iterdir()
    assert "你好" in (archive / "log.txt").read_text(encoding="utf-8")
    record = json.loads((archive / "job.json").read_text())
    assert (record["version"], record["state"], record["exit_code"]) == (1, "succeeded", 0)
    assert zipfile.ZipFile(archive / "code.zip").namelist() == ["helper.py", "train.py"]
    assert not list(Path().rglob("work"))
    if os.name != "nt":
        for private in (archive, Path(os.environ["MSLAB_JOBS_DIR"], "job-1")):
            assert private.stat().st_mode & 0o077 == 0
    for arguments, words in [(["list"], "job-1  succeeded"), (["status", "1"], "succeeded")]:
        assert main(arguments) == 0 and words in capsys.readouterr().out
    assert main(["cancel", "1"]) == 0 and "had already succeeded" in capsys.readouterr().out


def test_jobs_take_turns_and_cancelling_or_a_limit_ends_every_process(script, until, monkeypatch):
    monkeypatch.setenv("MSLAB_JOBS_AT_ONCE", "1")
    script(FAMILY)
    first = submit("a", hyperparameters={"stubborn": 1})
    never, last = jobs.sweep("code", "train.py", {"n": [1, 2]}, train_url="b", time_limit="0.01s")
    pids = family(first, until)
    assert living(pids) == pids != []
    assert [job.state for job in jobs.list_jobs()] == ["running", "queued", "queued"]

    assert jobs.cancel(never).started is None
    assert jobs.cancel(first).state == "cancelled"
    assert not living(pids) and Path("a/so far.ckpt").exists()
    job = jobs.wait(last)
    assert (job.state, job.reason) == ("failed", "It reached its time limit of 0.01 s.")
    assert job.started >= jobs.status(first).ended and job.train_url == os.path.abspath("b/n=2")
    assert [job.state for job in jobs.list_jobs()] == ["cancelled", "cancelled", "failed"]


def test_a_time_limit_ends_a_running_script(script, tmp_path, monkeypatch):
    from mslab.cloud.jobs import execution, records, snapshot
    from mslab.cloud.locations import Location

    script(FAMILY)
    code, boot = snapshot.take(Location.at("code"), "train.py", [])
    job = jobs.Job("", "code", boot, None, str(tmp_path / "out"), {}, 600, _runner=(0, "x"))
    job = records.save(records.ended(records.create(job, code), "failed"))

    class Clock:  # which leaps once the script has started its child
        time, sleep = execution.time.time, execution.time.sleep
        monotonic = staticmethod(lambda: 601 * (" end" in jobs.logs(job.id)))

    monkeypatch.setattr(execution, "time", Clock)
    assert execution.here(job).reason == "It reached its time limit of 600 s."
    pids = family(job.id, lambda condition: None)
    assert len(pids) == 2 and not living(pids)


def test_a_killed_runner_means_failed_and_the_job_resumes(script, until, capsys):
    script(
        """
    if (out / "so far.ckpt").exists():
        raise ValueError("resumed, and then broke")
    """
        + FAMILY
    )
    job = submit()
    pids = family(job, until)
    psutil.Process(jobs.status(job)._runner[0]).kill()
    assert main(["logs", job, "-f"]) == 1
    assert f"mslab job resubmit {job}" in capsys.readouterr().out
    assert jobs.status(job).state == "failed"
    until(lambda: not living(pids))
    assert "pids" in next(Path("out").rglob("log.txt")).read_text()

    Path("code/train.py").unlink()  # the snapshot is enough
    again = jobs.wait(jobs.resubmit(job))
    assert (again.id, again.state, again.exit_code) == ("job-2", "failed", 1)
    assert again.reason.endswith("ValueError: resumed, and then broke")
    logs = [path.read_text() for path in sorted(Path("out").rglob("log.txt"))]
    assert len(logs) == 2 and 'train.py", line 7' in logs[1]


def test_submitters_at_one_moment_get_different_ids():
    from mslab.cloud.jobs import records

    def create(n):
        return records.create(
            jobs.Job("", "", "", None, "", {}, state="failed", _runner=(0, f"{n}")), b""
        )

    with ThreadPoolExecutor(8) as pool:
        made = [job.id for job in pool.map(create, range(40))]
    assert sorted(made, key=records.number) == [f"job-{n}" for n in range(1, 41)]

    for damage in ("", "[]", '{"version": 1}', '{"version": 3}'):
        (records.home() / "job-3/job.json").write_text(damage)
        assert "job.json" in jobs.list_jobs()[2].reason
    with pytest.raises(ValueError, match="another version"):
        jobs.resubmit(3)


def test_of_submissions_at_one_moment_only_one_gets_the_train_url(script):
    script("time.sleep(300)")
    with ThreadPoolExecutor(2) as pool:
        tries = [pool.submit(submit) for _ in range(2)]
    assert {type(each.exception()) for each in tries} == {FileExistsError, type(None)}
    assert len(jobs.list_jobs()) == 1


def test_no_more_run_at_once_than_there_are_cores(monkeypatch):
    from mslab.cloud.jobs import queueing

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    monkeypatch.setattr(queueing, "cpu_quota", lambda: 8)
    ahead = dict.fromkeys(["job-2", "job-9", "job-10", "job-11"], 1)
    waiting = [jobs.Job(each, "", "", None, "", {}) for each in ahead]
    assert [queueing.may_start(each, ahead) for each in waiting] == [True, True, True, False]
    monkeypatch.setattr(queueing, "cpu_quota", lambda: 0.5)
    assert queueing.at_once() == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--boot-file", "trian.py"], "The Python files there: train.py"),
        (["--boot-file", "../outside.py"], "must be a Python file in"),
        (["--code-dir", "code/train.py"], "Name the folder"),
        (["--code-dir", "cod"], "There is nothing at"),
        (["--data-url", "missing"], "There is nothing at"),
        (["--train-url", "outside.py"], "is a file"),
        (["--train-url", "s3://bucket/out"], "No keys are set"),
        (["-p", "lr"], "name=value"),
        (["-p", "lr=1", "-p", "lr=2"], "given twice"),
        (["-p", "a b=1"], "cannot name a hyperparameter"),
        (["-p", "data_url=x"], "a setting of the job"),
        (["-p", "a=" + "x" * 30_000], "longer than 20,000"),
        (["--time-limit", "soon"], "such as 90s"),
        (["--time-limit", "0"], "above 0"),
        (["--scheduler", ""], "scheduler's address looks like"),
    ],
)
def test_a_job_that_cannot_work_is_refused(script, capsys, arguments, words):
    script("")
    Path("outside.py").touch()
    assert main([*SUBMIT, "--train-url", "out", *arguments]) == 1
    assert words in capsys.readouterr().err and not jobs.list_jobs()


def test_more_refusals(script, monkeypatch):
    from mslab.cloud.jobs import snapshot

    script("")
    with pytest.raises(ValueError, match="no job 'job-4'"):
        jobs.status("job-4")
    with pytest.raises(TypeError, match="submit a sweep"):
        submit(hyperparameters={"lr": [1, 2]})
    for grid, words in [
        ({"lr": "0.1"}, "list of values"),
        ({"lr": []}, "list of values"),
        ({"a": range(40), "b": range(40)}, "1,600 jobs"),
        ({"fixed": [1]}, "in the grid and among"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            jobs.sweep("code", "train.py", grid, train_url="out", hyperparameters={"fixed": 0})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "very-secret")
    with pytest.raises(ValueError, match="holds one of the store's keys"):
        submit(hyperparameters={"sk": "very-secret"})
    Path("code/config.py").write_text("SK = 'very-secret'")
    with pytest.raises(ValueError, match=r"config\.py holds one of the store's keys"):
        submit()
    monkeypatch.setattr(snapshot, "MOST_FILES", 1)
    with pytest.raises(ValueError, match="put the data at the data URL"):
        submit()
    assert not jobs.list_jobs()
