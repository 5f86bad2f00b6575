"""What is known of each job. It has a folder on this computer, which only its owner may read.

job.json    the record: only the job's runner changes it, for as long as that lives
code.zip    the snapshot of the code
log.txt     what the job has printed
cancel      an empty file that asks the runner to stop the job
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import platformdirs
import psutil

from mslab._base.files import atomic_write, patiently
from mslab.cloud import keys
from mslab.cloud.locations import Location, is_remote

VERSIONS = (1, 2)  # the second adds `processes`, and is written only for more than one
RECORD, CODE, LOG, CANCEL, WORK = "job.json", "code.zip", "log.txt", "cancel", "work"
ARCHIVE = "mslab-jobs"  # the folder under a train URL that gets copies of those files
_ID = re.compile(r"job-([1-9]\d{0,8})")


@dataclass(frozen=True)
class Job:
    """A job at one moment. Times are in seconds since 1970.

    `state` is queued, running, succeeded, failed or cancelled, and `reason` explains the last two.
    """

    id: str
    code_dir: str
    boot_file: str
    data_url: str | None
    train_url: str
    hyperparameters: dict[str, str]
    time_limit: float | None = None
    scheduler: str | None = None
    state: str = "queued"
    reason: str = ""
    exit_code: int | None = None
    submitted: float = 0.0
    started: float | None = None
    ended: float | None = None
    _runner: tuple[int, str] = (0, "")  # its process id, and a word of its command line
    processes: int = 1

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")

    @property
    def seconds(self) -> float:
        """How long it has run."""
        return max(0.0, (self.ended or time.time()) - self.started) if self.started else 0.0


def duration(job: Job) -> str:
    minutes, seconds = divmod(round(job.seconds), 60)
    return f"{minutes}:{seconds:02}" if job.started else ""


def argument(name: str, value: str) -> str:
    return shlex.quote(f"--{name}={value}").replace("\n", "\\n")


def command(job: Job) -> str:
    return " ".join([job.boot_file, *starmap(argument, job.hyperparameters.items())])


def home() -> Path:
    chosen = os.environ.get("MSLAB_JOBS_DIR", "").strip()
    default = platformdirs.user_data_path("mslab", appauthor=False) / "jobs"
    return Path(os.path.abspath(os.path.expanduser(chosen))) if chosen else default


def folder(job: Job) -> Path:
    return home() / job.id


def archive(job: Job) -> Location:
    """Where the job's files lie under its train URL. Other computers have a job-1 too."""
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(job.submitted))
    return Location.at(job.train_url) / ARCHIVE / f"{moment}-{job.id}"


def make_private_archive(job: Job) -> None:
    """The code and the log may come from a private folder, and the train URL need not be one."""
    if not (is_remote(job.train_url) or job.scheduler):  # a worker may be another user
        Path(archive(job).url).mkdir(0o700, parents=True, exist_ok=True)


def number(job_id: str) -> int:
    return int(job_id.removeprefix("job-"))


def ids() -> list[str]:
    """The oldest first."""
    names = os.listdir(home()) if home().is_dir() else []
    return sorted(filter(_ID.fullmatch, names), key=number)


def find(wanted: str | int) -> str:
    """The id that `job-7`, `7` or 7 means."""
    if isinstance(wanted, Job):
        return wanted.id
    job_id = "job-" + str(wanted).strip().lower().removeprefix("job-")
    if _ID.fullmatch(job_id) and (home() / job_id).is_dir():
        return job_id
    newest = ids()[-1:]
    hint = f"The newest is {newest[0]}." if newest else "None has been submitted yet."
    raise ValueError(f"There is no job {wanted!r}. {hint}")


def create(job: Job, code: bytes) -> Job:
    """Give the job the next number. Its folder appears whole, so numbers order the queue."""
    draft = home() / f".{job._runner[1]}"
    try:
        draft.mkdir(0o700, parents=True)
        (draft / CODE).write_bytes(code)
        (draft / LOG).touch()
        while True:
            job = replace(job, id=f"job-{max(map(number, ids()), default=0) + 1}")
            (draft / RECORD).write_bytes(encoded(job))
            try:
                patiently(partial(draft.rename, folder(job)))
                return job
            except OSError:
                if not folder(job).exists():  # otherwise another process was quicker
                    raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def encoded(job: Job) -> bytes:
    fields = {"version": 1 if job.processes == 1 else 2, **asdict(job)}
    if job.processes == 1:
        del fields["processes"]
    return json.dumps(fields, indent=2).encode()


def save(job: Job) -> Job:
    with atomic_write(folder(job) / RECORD) as file:
        file.write(encoded(job))
    return job


def publish(job: Job, log: Path) -> None:
    """Put the log and the record of a job that has ended under its train URL."""
    (archive(job) / LOG).write(log.read_bytes())
    (archive(job) / RECORD).write(encoded(job))


def is_cancelled(job: Job) -> bool:
    return (folder(job) / CANCEL).exists()


def ended(job: Job, state: str, reason: str = "", **more: Any) -> Job:
    return replace(job, state=state, reason=keys.hide(reason), ended=time.time(), **more)


def last_words(job: Job) -> str:
    """The line with which the log ends."""
    endings = {"succeeded": "Succeeded.", "cancelled": "Cancelled."}
    return endings.get(job.state, f"Failed. {job.reason}".strip())


def read(job_id: str) -> Job:
    """The record. If the job's runner has died, this is the moment at which the job fails."""
    job = _load(job_id)
    if job.finished or is_alive(job._runner):
        return job
    job = _load(job_id)  # the runner may have finished the job just before it left
    return job if job.finished else _orphaned(job)


def is_alive(runner: tuple[int, str]) -> bool:
    pid, word = runner  # a process id alone is given out again
    try:
        return word in psutil.Process(pid).cmdline()
    except psutil.Error:
        return False


def _load(job_id: str) -> Job:
    path = home() / job_id / RECORD
    try:
        fields = json.loads(patiently(path.read_bytes))
        if fields.pop("version") in VERSIONS:
            return Job(**fields | {"id": job_id, "_runner": tuple(fields["_runner"])})
        problem = f"{path} was written by another version of mslab."
    except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
        problem = f"{path} is missing or damaged."
    return Job(job_id, "", "", None, "", {}, state="failed", reason=problem)


def _orphaned(job: Job) -> Job:
    here, work = folder(job), folder(job) / WORK
    job = ended(
        job,
        "failed",
        "Its runner was killed, or the computer was switched off. To go on from the last "
        f"checkpoint: mslab job resubmit {job.id}",
    )
    with suppress(OSError):
        last_sign = max(each.stat().st_mtime for each in (here / LOG, here / RECORD))
        job = save(replace(job, ended=last_sign))
        if not is_remote(job.train_url) and archive(job).entry():
            publish(job, here / LOG)
    shutil.rmtree(work / "inputs", ignore_errors=True)  # outputs that were not uploaded stay
    return job
