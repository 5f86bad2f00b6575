"""Jobs whose addresses are in a real S3 server: here, and on a real Dask cluster."""

import json
import os
from pathlib import Path

import psutil
import pytest

from cluster import Cluster
from mslab.cloud import jobs, storage
from mslab.cloud import moxing_file as file
from mslab.cloud.job_command import main
from mslab.debug.runs import Runs


def process_of(job, until):
    until(lambda: " waits" in jobs.logs(job) or jobs.status(job).finished)
    return int(jobs.logs(job).split(" waits")[-2].split()[-1])


def gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


@pytest.mark.slow
def test_a_sweep_on_a_cluster_survives_a_worker(script, bucket, until, tmp_path, capsys):
    script("""
        import mindspore as ms
        lr, saved = float(args["lr"]), out / "1.ckpt"
        if lr != 0.1 and not saved.exists():
            saved.write_text(os.getcwd())
            print(os.getpid(), "waits")
            time.sleep(300)
        print("resumed" if saved.exists() else "fresh", Path(args["data_url"], "x").read_text())
        with ms.SummaryRecord(str(out / "summary")) as summary:
            summary.add_value("scalar", "score", ms.Tensor(10 * lr))
            summary.record(1)
    """)
    file.write(f"{bucket}/data/x", "digits")
    with Cluster(tmp_path / "cluster") as cluster:
        settings = ["--code-dir=code", "--boot-file=train.py", f"--data-url={bucket}/data"]
        settings += [f"--train-url={bucket}/sweep", f"--scheduler={cluster.address}"]
        assert main(["sweep", *settings, "--grid", "lr=0.1, 0.2,0.3"]) == 0
        quick, unlucky, unwanted = capsys.readouterr().out.split()

        pid = process_of(unwanted, until)
        assert jobs.status(unwanted).state == "running"
        assert jobs.cancel(unwanted).state == "cancelled" and gone(pid)
        assert file.exists(f"{bucket}/sweep/lr=0.3/1.ckpt")

        pid = process_of(unlucky, until)
        until(lambda: file.exists(f"{bucket}/sweep/lr=0.2/1.ckpt"))
        assert "worker" in file.read(f"{bucket}/sweep/lr=0.2/1.ckpt")
        assert jobs.wait(quick).state == "succeeded"
        cluster.kill(pid, children=False)
        assert jobs.wait(unlucky).state == "succeeded"
        until(lambda: gone(pid))
        assert "fresh digits" in jobs.logs(quick)
        before, after = jobs.logs(unlucky).split("Its worker was lost")
        assert "waits" in before and "resumed digits" in after

        storage.download(f"{bucket}/sweep", "sweep", progress=False)
        scores = {name: run.scalars("score").value[0] for name, run in Runs("sweep").items()}
        assert scores == {"lr=0.1/summary": 1, "lr=0.2/summary": 2}

        # Without its runner, a job has failed, and so must not go on writing.
        orphan = jobs.submit(
            "code",
            "train.py",
            train_url=f"{bucket}/orphan",
            hyperparameters={"lr": 1},
            scheduler=cluster.address,
        )
        pid = process_of(orphan, until)
        psutil.Process(jobs.status(orphan)._runner[0]).kill()
        assert jobs.wait(orphan).state == "failed"
        until(lambda: gone(pid))


def test_a_failing_job_leaves_its_results_and_no_keys(script, bucket, server, until, tmp_path):
    script("""
        import moxing as mox
        print(os.environ["AWS_ACCESS_KEY_ID"], sorted(os.listdir(out)))
        (out / "2.ckpt").write_text("older")
        while not mox.file.exists(args["store"] + "/2.ckpt"):
            time.sleep(0.2)
        (out / "2.ckpt").unlink()
        (out / "1.ckpt").unlink()
        (out / "模型").mkdir()
        (out / "模型/3.ckpt").write_text("newer")
        raise KeyError(os.environ["AWS_SECRET_ACCESS_KEY"])
    """)
    train = f"{bucket}/run"
    storage.upload("code", f"{bucket}/code", progress=False)
    file.write(f"{train}/1.ckpt", "an earlier job's")
    submitted = jobs.submit(
        f"{bucket}/code",
        f"{bucket}/code/train.py",
        train_url=train,
        hyperparameters={"store": train},
    )
    job = jobs.wait(submitted, 120)
    assert job.state == "failed" and job.reason.endswith("KeyError: '[key hidden]'")
    assert "['1.ckpt']" in jobs.logs(job.id)
    assert file.list_directory(train) == ["1.ckpt", "mslab-jobs", "模型"]

    storage.download(train, "run", progress=False)
    assert Path("run/模型/3.ckpt").read_text() == "newer"
    [archive] = Path("run/mslab-jobs").iterdir()
    assert json.loads((archive / "job.json").read_text())["reason"] == job.reason
    assert (archive / "log.txt").read_bytes().count(b"[key hidden]") == 3
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert not any(key.encode() in path.read_bytes() for key in (server.key, server.secret))


def test_results_that_cannot_be_uploaded_are_kept(tmp_path, monkeypatch):
    from mslab.cloud.jobs import execution, records

    def lost(self):
        raise ConnectionError("No answer came.")

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "some-key")
    monkeypatch.setattr(execution.Location, "system", lambda self: lost(self))
    monkeypatch.setattr(execution.Outputs, "send", lost)
    monkeypatch.setattr(execution, "UPLOAD_EVERY", 0)
    job = jobs.Job("job-1", "code", "train.py", None, "s3://bucket/run", {})
    run = execution._Execution(job, tmp_path, lambda: None)
    os.makedirs(run.outputs.folder.url)
    run._fetched.set()
    job = run._finish(records.ended(job, "succeeded"))
    assert job.state == "failed" and f"lie in {run.outputs.folder.url}" in job.reason
    assert os.path.isdir(run.outputs.folder.url)


def test_a_worker_that_cannot_see_the_train_url_says_so(tmp_path):
    from mslab.cloud.jobs import execution

    with pytest.raises(FileNotFoundError, match="The worker cannot see"):
        execution.on_worker(jobs.Job("job-1", "", "", None, str(tmp_path / "elsewhere"), {}))
