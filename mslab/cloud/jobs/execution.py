"""One job from start to end, on this computer or on a cluster's worker: fetch, run, upload."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mslab.cloud import cluster, transfer
from mslab.cloud.jobs import records
from mslab.cloud.jobs.log import Log
from mslab.cloud.jobs.outputs import Outputs, Strays
from mslab.cloud.jobs.records import CANCEL, CODE, LOG, WORK, Job
from mslab.cloud.locations import Location

STRAYS = "working-folder"
UPLOAD_EVERY = 2  # seconds
CANCELLED = ("cancelled", "It was cancelled.")
_SETTINGS = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "NO_COLOR": "1",
    "MPLBACKEND": "agg",  # a job has no screen
    "RANK_ID": "0",  # scripts for Ascend read these three; several processes get their own
    "RANK_SIZE": "1",
    "DEVICE_ID": "0",
}


class _Stop(Exception):
    """Carries the state in which the job ends, and the reason."""


def on_worker(job: Job) -> Job:
    """Run the job where there is nothing of it but its train URL."""
    archive = records.archive(job)
    if not (archive / CODE).entry():
        raise FileNotFoundError(
            f"The worker cannot see {job.train_url}. Use an s3:// or obs:// address, and give "
            "the workers the same endpoint, or use a disk that they share."
        )
    if (archive / CANCEL).entry():
        return records.ended(job, *CANCELLED)
    is_wanted, cancelled, over = cluster.wanted(), threading.Event(), threading.Event()

    def watch() -> None:
        while not over.wait(1):
            with suppress(OSError):  # a store that is away for a moment need not end the job
                if (archive / CANCEL).entry():
                    cancelled.set()

    def check() -> None:  # is called in the middle of downloads, so it cannot ask the store
        if cancelled.is_set():
            raise _Stop(*CANCELLED)
        if not is_wanted():
            raise _Stop("failed", "The runner that submitted it has gone.")

    folder = Path(tempfile.mkdtemp(prefix=f"mslab-{job.id}-"))
    threading.Thread(target=watch, daemon=True).start()
    try:
        (folder / CODE).write_bytes((archive / CODE).read())
        (folder / LOG).write_bytes((archive / LOG).read() if (archive / LOG).entry() else b"")
        return _Execution(replace(job, started=time.time()), folder, check).run()
    finally:
        over.set()
        if not any((folder / name).exists() for name in (WORK, STRAYS)):  # or it holds results
            shutil.rmtree(folder, ignore_errors=True)


def here(job: Job) -> Job:
    def check() -> None:
        if records.is_cancelled(job):
            raise _Stop(*CANCELLED)

    return _Execution(job, records.folder(job), check).run()


class _Execution:
    """`folder` holds the code and the log. `check` raises _Stop when the job should end."""

    def __init__(self, job: Job, folder: Path, check: Callable[[], None]) -> None:
        self.job, self.folder, self.work, self._asked = job, folder, folder / WORK, check
        self.log, self.archive = Log(folder / LOG), records.archive(job)
        self.outputs = Outputs(Location.at(job.train_url), self.work / "outputs" / "train_url_0")
        self._strays: Strays | None = None
        self._began = time.monotonic()
        self._fetched, self._over = threading.Event(), threading.Event()

    def run(self) -> Job:
        again = self.log.path.stat().st_size
        self.log.note("Its worker was lost, so it starts again." if again else "Started.")
        uploader = threading.Thread(target=self._keep_uploading, daemon=True)
        uploader.start()
        try:
            job = self._outcome(self._run_script(*self._prepare()))
        except _Stop as stop:
            job = records.ended(self.job, *stop.args)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            job = records.ended(self.job, "failed", str(error))
        finally:
            self._over.set()
            uploader.join()
        return self._finish(job)

    def _check(self, _copied: int = 0) -> None:
        self._asked()
        limit = self.job.time_limit
        if limit and time.monotonic() - self._began > limit:
            raise _Stop("failed", f"It reached its time limit of {limit:g} s.")

    def _prepare(self) -> tuple[Path, list[str]]:
        """Lay out folders as ModelArts does. Returns that of the code, and the arguments."""
        job = self.job
        if not job.scheduler:
            (self.archive / CODE).write((self.folder / CODE).read_bytes())
        name = job.code_dir.replace("\\", "/").rpartition("/")[2]
        code = self.work / "user-job-dir" / (name or "code")
        with zipfile.ZipFile(self.folder / CODE) as snapshot:
            snapshot.extractall(code)
        folders = {}
        if job.data_url:
            source = Location.at(job.data_url)
            data = Location.at(self.work / "inputs" / "data_url_0")
            self.log.note(f"Fetching the data from {source.url}")
            target = data if source.existing().is_folder else data / source.name
            transfer.carry_out(transfer.plan(source, target), self._check)
            folders["data_url"] = data.url + os.sep
        self.outputs.fetch(self._check)
        self._fetched.set()
        folders["train_url"] = self.outputs.folder.url + os.sep
        self._check()
        self._strays = Strays(code)
        return code, [f"--{k}={v}" for k, v in (folders | job.hyperparameters).items()]

    def _run_script(self, code: Path, arguments: list[str]) -> int:
        self.log.note(f"Running {shlex.join([self.job.boot_file, *arguments])}")
        runner = [sys.executable, "-m", "mslab", "run", "-n", str(self.job.processes)]
        script = [*runner, str(code / self.job.boot_file), *arguments]
        ours = {k: v for k, v in os.environ.items() if k not in ("FORCE_COLOR", "CLICOLOR_FORCE")}
        keeper = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("keeper.py")), *script],
            cwd=code,
            env=ours | _SETTINGS | {"MA_JOB_DIR": str(code.parent)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        copier = threading.Thread(target=self.log.copy_from, args=(keeper.stdout,), daemon=True)
        copier.start()
        try:
            while keeper.poll() is None:
                self._check()
                time.sleep(0.1)
            return keeper.returncode
        finally:
            assert keeper.stdin and keeper.stdout
            keeper.stdin.close()
            if keeper.wait() < 0:  # the keeper itself was killed, so its work falls to us
                with suppress(OSError):
                    os.killpg(keeper.pid, signal.SIGKILL)
            copier.join(5)
            if not copier.is_alive():
                keeper.stdout.close()

    def _outcome(self, code: int) -> Job:
        if code == 0:
            return records.ended(self.job, "succeeded", exit_code=0)
        reason = f"The script ended with status {code}. {self.log.last_error()}".strip()
        if code in (137, -9):
            reason = "The script was killed, which the system does when memory runs out."
        return records.ended(self.job, "failed", reason, exit_code=code)

    def _keep_uploading(self) -> None:
        sent = -1
        while True:
            with suppress(OSError, ValueError):  # the last upload reports what is still wrong
                if self.log.path.stat().st_size != sent:
                    (self.archive / LOG).write(text := self.log.path.read_bytes())
                    sent = len(text)
                if self._fetched.is_set():
                    self.outputs.send()
            if self._over.wait(UPLOAD_EVERY):
                return

    def _finish(self, job: Job) -> Job:
        try:
            if self._fetched.is_set():
                _patiently(lambda: self.outputs.finish(self.work))
            home = Location.at(self.folder / STRAYS)  # not the train URL, which others may read
            if self._strays and self._strays.rescue(home):
                self.log.note(f"Files that it wrote outside its train URL are kept in {home.url}")
            shutil.rmtree(self.work, ignore_errors=True)
        except (OSError, ValueError) as error:
            kept = f"Its results could not be uploaded, and lie in {self.outputs.folder.url}."
            job = records.ended(job, "failed", f"{job.reason} {kept} {error}".strip())
        self.log.note(records.last_words(job))
        with suppress(OSError):  # the job's own folder has both
            records.publish(job, self.log.path)
        return job


def _patiently(upload: Callable[[], None]) -> None:
    with suppress(ConnectionError):
        return upload()
    time.sleep(UPLOAD_EVERY)
    upload()
