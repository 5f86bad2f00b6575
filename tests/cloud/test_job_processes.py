"""Jobs of several processes."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import ranks
from mslab.cloud import jobs
from mslab.cloud.job_command import main
from mslab.cloud.jobs import queueing, records
from mslab.cloud.jobs.losses import Losses

VERSION_1 = """{"version": 1, "id": "job-1", "code_dir": "/code", "boot_file": "train.py",
"data_url": null, "train_url": "/out", "hyperparameters": {"lr": "0.1"}, "time_limit": null,
"scheduler": null, "state": "succeeded", "reason": "", "exit_code": 0, "submitted": 1.0,
"started": 2.0, "ended": 3.0, "_runner": [7, "word"]}"""


@pytest.mark.slow
def test_two_processes_train_and_the_chart_follows_the_first(script, monkeypatch):
    for name, value in ranks.environment().items():
        monkeypatch.setenv(name, value)
    script("""
        import mindspore as ms, numpy as np
        ms.communication.init()
        ms.set_auto_parallel_context(parallel_mode="data_parallel", parameter_broadcast=True)
        x, net = np.ones((8, 1), "f") * int(os.environ["RANK_ID"]), ms.nn.Dense(1, 1)
        model = ms.Model(net, ms.nn.MSELoss(), ms.nn.SGD(net.trainable_params(), 0.1))
        model.train(2, ms.dataset.NumpySlicesDataset((x, x)).batch(4), ms.LossMonitor())
        ms.save_checkpoint(net, str(out / "net.ckpt"))
    """)
    main(
        ["submit", "--code-dir", "code", "--boot-file", "train.py", "--train-url", "out", "-n", "2"]
    )
    job, losses = jobs.wait("job-1", ranks.PATIENCE), Losses()
    assert (job.state, job.processes) == ("succeeded", 2), jobs.logs(job)
    losses.read(log := jobs.logs(job))
    steps, values, _ = losses.curve()
    firsts = [float(line.split()[6]) for line in log.splitlines() if line.endswith("(rank 0)")]
    assert steps.tolist() == [1, 2, 3, 4] and values.tolist() == firsts
    assert log.count("(rank 1)") == 4 and len([*Path("out").glob("*.ckpt")]) == 2


def test_a_record_of_version_1_opens_and_is_written_as_it_was():
    (records.home() / "job-1").mkdir(parents=True)
    (records.home() / "job-1/job.json").write_text(VERSION_1)
    job = jobs.status(1)
    assert (job.state, job.processes) == ("succeeded", 1)
    assert json.loads(records.encoded(job)) == json.loads(VERSION_1)
    assert records.save(replace(job, processes=4)) == jobs.status(1)


def test_each_process_takes_a_place_in_the_queue(monkeypatch):
    monkeypatch.setenv("MSLAB_JOBS_AT_ONCE", "4")

    def may_start(processes, earlier):
        job = jobs.Job("job-2", "", "", None, "", {}, processes=processes)
        return queueing.may_start(job, {"job-1": earlier, "job-2": processes, "job-3": 9})

    assert may_start(2, 2) and may_start(8, 0) and not may_start(2, 3) and not may_start(1, 4)


def test_a_job_that_cannot_start_is_not_queued(script, monkeypatch):
    script("")
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    for count, words in [(0, "processes"), (2, r"\[parallel\]")]:
        with pytest.raises((ValueError, ImportError), match=words):
            jobs.submit("code", "train.py", train_url="out", processes=count)
    assert not jobs.list_jobs()
