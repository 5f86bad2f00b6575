"""Training jobs: a script that runs by itself, with data from one address and results to another.

job = jobs.submit("code", "train.py", data_url="bucket/data", train_url="bucket/run")
jobs.wait(job).state
"""

import codecs
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from mslab.cloud import cluster
from mslab.cloud.jobs import checks, queueing, records, snapshot
from mslab.cloud.jobs.records import Job
from mslab.cloud.locations import Address, Location, is_remote

__all__ = [
    "Job",
    "cancel",
    "follow",
    "list_jobs",
    "logs",
    "resubmit",
    "status",
    "submit",
    "sweep",
    "wait",
]


def submit(
    code_dir: Address,
    boot_file: Address,
    *,
    train_url: Address,
    data_url: Address | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    time_limit: float | str | None = None,
    scheduler: str | None = None,
    processes: int = 1,
) -> str:
    """Take a snapshot of `code_dir`, queue a job that runs `boot_file` in it, and return its id.

    Args:
        train_url: where the results go. The script gets a local folder for it, as `--train_url`.
        data_url: the data. The script gets a local copy, as `--data_url`.
        hyperparameters: each reaches the script as the argument `--name=value`.
        time_limit: in seconds, or as text such as "10m". The job fails when it has run so long.
        scheduler: the address of a Dask cluster to run on, in place of this computer.
        processes: how many run the script together, on one computer, as `mslab run -n` does.

    >>> from pathlib import Path
    >>> from mslab.cloud import jobs
    >>> Path("code").mkdir()
    >>> _ = Path("code/train.py").write_text("import sys; print('I got', sys.argv[-1])")
    >>> job = jobs.submit("code", "train.py", train_url="run", hyperparameters={"lr": 0.1})
    >>> jobs.wait(job).state, jobs.status(job).exit_code
    ('succeeded', 0)
    >>> "I got --lr=0.1" in jobs.logs(job)
    True
    """
    job, code = _draft(
        code_dir, boot_file, data_url, train_url, hyperparameters, time_limit, scheduler, processes
    )
    return _queue([job], code)[0]


def sweep(
    code_dir: Address,
    boot_file: Address,
    grid: Mapping[str, Iterable],
    *,
    train_url: Address,
    data_url: Address | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    time_limit: float | str | None = None,
    scheduler: str | None = None,
    processes: int = 1,
) -> list[str]:
    """Submit a job for each combination in a grid such as `{"lr": [0.1, 0.01]}`. Returns the ids.

    Each has its own folder under `train_url`, such as `lr=0.1`. The rest is as in `submit`.

    >>> from pathlib import Path
    >>> from mslab.cloud import jobs
    >>> Path("code").mkdir()
    >>> _ = Path("code/train.py").write_text("import sys; print('I got', sys.argv[-1])")
    >>> ids = jobs.sweep("code", "train.py", {"lr": [0.1, 0.01]}, train_url="runs")
    >>> [Path(jobs.wait(each).train_url).name for each in ids]
    ['lr=0.1', 'lr=0.01']
    """
    combinations = checks.combinations(grid)
    job, code = _draft(
        code_dir, boot_file, data_url, train_url, hyperparameters, time_limit, scheduler, processes
    )
    if both := job.hyperparameters.keys() & next(iter(combinations.values())):
        raise ValueError(f"{min(both)} is in the grid and among the fixed hyperparameters too.")
    train = Location.at(train_url)
    variants = [
        replace(job, train_url=(train / name).url, hyperparameters=job.hyperparameters | chosen)
        for name, chosen in combinations.items()
    ]
    return _queue(variants, code)


def resubmit(job_id: str, *, time_limit: float | str | None = None) -> str:
    """Submit a finished job again, with its snapshot and settings, and return the new id.

    The script finds the earlier checkpoints in `--train_url`, and may resume from them.
    """
    job = status(job_id)
    if not job.boot_file:
        raise ValueError(job.reason)
    job = replace(job, time_limit=checks.seconds(time_limit) or job.time_limit)
    checks.output_folder(Location.at(job.train_url))
    return _queue([job], (records.folder(job) / records.CODE).read_bytes())[0]


def status(job_id: str) -> Job:
    """The job as it is now: its `state`, `reason`, `seconds`... `submit` has an example."""
    return records.read(records.find(job_id))


def list_jobs() -> list[Job]:
    """Every job that you have submitted from this computer, the oldest first."""
    return [records.read(each) for each in records.ids()]


def wait(job_id: str, timeout: float | None = None) -> Job:
    """Wait until the job has finished, in whatever state. An interrupt ends only the waiting.

    Returns what `status` would. `submit` has an example.
    """
    start = time.monotonic()
    while not (job := status(job_id)).finished:
        if timeout is not None and time.monotonic() - start > timeout:
            raise TimeoutError(f"{job.id} is still {job.state} after {timeout:g} s.")
        time.sleep(0.1)
    return job


def cancel(job_id: str) -> Job:
    """End the job and all its processes, and wait for that. Its results so far are kept."""
    job = status(job_id)
    if not job.finished:
        (records.folder(job) / records.CANCEL).touch()
    return wait(job_id)


def logs(job_id: str) -> str:
    """What the job has printed so far. `submit` has an example."""
    log = records.folder(status(job_id)) / records.LOG
    return log.read_bytes().decode(errors="replace").replace("\r\n", "\n")


def follow(job_id: str) -> Iterator[str]:
    """The log from its start, in pieces as they are printed, until the job has finished."""
    job, decoder = status(job_id), codecs.getincrementaldecoder("utf-8")("replace")
    with (records.folder(job) / records.LOG).open("rb") as file:
        while True:
            if text := decoder.decode(file.read(), job.finished):
                yield text.replace("\r\n", "\n")
            if job.finished:
                return
            time.sleep(0.2)
            job = status(job_id)


def _draft(
    code_dir: Address,
    boot_file: Address,
    data_url: Address | None,
    train_url: Address,
    hyperparameters: Mapping[str, Any] | None,
    time_limit: float | str | None,
    scheduler: str | None,
    processes: int,
) -> tuple[Job, bytes]:
    checks.processes(processes, is_here=scheduler is None)
    values, limit = checks.hyperparameters(hyperparameters), checks.seconds(time_limit)
    folder, train = Location.at(code_dir), Location.at(train_url)
    data = None if data_url is None else Location.at(data_url)
    if data:
        data.existing()
    code, boot = snapshot.take(folder, boot_file, [train, *filter(None, [data])])
    checks.output_folder(train)
    url = data.url if data else None
    job = Job("", folder.url, boot, url, train.url, values, limit, scheduler, processes=processes)
    return job, code


def _queue(jobs: list[Job], code: bytes) -> list[str]:
    queueing.at_once()  # a runner could tell nobody that the setting is wrong
    _refuse_shared_url(jobs, list_jobs())
    if jobs[0].scheduler is not None:
        with cluster.connect(jobs[0].scheduler):
            pass
    fresh: Any = {"state": "queued", "reason": ""}
    fresh |= dict.fromkeys(["exit_code", "started", "ended"])
    with queueing.new_runner() as runner:
        queued = (replace(job, **fresh, submitted=time.time(), _runner=runner) for job in jobs)
        made = [records.create(job, code) for job in queued]
        try:  # another submission may have come in meanwhile, and the earlier of the two goes on
            first = records.number(made[0].id)
            _refuse_shared_url(made, [j for j in list_jobs() if records.number(j.id) < first])
            for job in made:
                records.make_private_archive(job)
        except OSError:
            for job in made:
                shutil.rmtree(records.folder(job), ignore_errors=True)
            raise
        return [job.id for job in made]


def _refuse_shared_url(jobs: list[Job], others: list[Job]) -> None:
    def place(job: Job) -> str:
        url = job.train_url
        return url if is_remote(url) else os.path.normcase(os.path.realpath(url))

    places = set(map(place, jobs))
    for other in others:
        if not other.finished and place(other) in places:
            raise FileExistsError(
                f"{other.id} is {other.state}, and writes to {other.train_url}. Wait for it, "
                "cancel it, or give the new job a train URL of its own."
            )
