"""The process that sees the jobs of one submission through. It belongs to no terminal or kernel."""

import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace

from mslab.cloud import cluster
from mslab.cloud.jobs import execution, queueing, records
from mslab.cloud.jobs.log import Log
from mslab.cloud.jobs.records import CANCEL, CODE, LOG, Job, is_cancelled


def main(word: str) -> None:
    sys.stdin.read()  # ends when the submitter has written all the records, or has died
    jobs = [job for job in map(records.read, records.ids()) if job._runner[1] == word]
    if jobs and jobs[0].scheduler:
        _OnCluster(jobs).run()
    else:
        _run_here(jobs)


def _give_up(job: Job, error: object = None) -> None:
    """End a job that never ran, or of which no result came back."""
    ending = execution.CANCELLED if is_cancelled(job) else ("failed", str(error))
    job, log = records.ended(job, *ending), Log(records.folder(job) / LOG)
    log.note(records.last_words(job))
    with suppress(OSError, ValueError):
        records.publish(job, log.path)
    records.save(job)


def _run_here(waiting: list[Job]) -> None:
    def run(job: Job) -> None:
        try:
            records.save(execution.here(job))
        except Exception as error:  # one job's end must not leave it running for ever
            _give_up(job, error)

    ahead, threads = queueing.unfinished(records.ids()), []
    while waiting:
        for job in list(filter(is_cancelled, waiting)):
            waiting.remove(job)
            _give_up(job)
        ahead = queueing.unfinished(ahead)
        while waiting and queueing.may_start(waiting[0], ahead):
            job = records.save(replace(waiting.pop(0), state="running", started=time.time()))
            threads.append(threading.Thread(target=run, args=(job,)))
            threads[-1].start()
        time.sleep(0.25 if waiting else 0)
    for thread in threads:  # once this thread ends, Python starts no more thread pools
        thread.join()


class _OnCluster:
    """Workers learn of a job's code and cancelling through the store, and answer with its log."""

    def __init__(self, jobs: list[Job]) -> None:
        self._open = {job.id: job for job in jobs}
        self._lock = threading.Lock()

    def run(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        jobs = list(self._open.values())
        try:
            with cluster.connect(jobs[0].scheduler or "") as client:
                ready = (self._uploaded(job) for job in jobs if job.id in self._open)
                for job, result in cluster.run_all(client, execution.on_worker, ready):
                    self._end(job.id, result)
        except Exception as error:
            for job in jobs:
                self._end(job.id, error)

    def _uploaded(self, job: Job) -> Job:
        (records.archive(job) / CODE).write((records.folder(job) / CODE).read_bytes())
        return job

    def _end(self, job_id: str, result: Job | Exception) -> None:
        with self._lock:
            if job := self._open.pop(job_id, None):
                with suppress(OSError):
                    self._fetch_log(job)
                if isinstance(result, Job):
                    records.save(replace(result, started=job.started or result.started))
                else:
                    _give_up(job, result)

    def _watch(self) -> None:
        while True:
            for job_id in list(self._open):
                with self._lock, suppress(OSError):  # the store may be back next time
                    if job := self._open.get(job_id):
                        self._look_at(job)
            time.sleep(1)

    def _look_at(self, job: Job) -> None:
        if is_cancelled(job):
            (records.archive(job) / CANCEL).write(b"")
        if self._fetch_log(job) and job.state == "queued":
            self._open[job.id] = records.save(replace(job, state="running", started=time.time()))
        elif is_cancelled(job) and job.state == "queued":
            _give_up(self._open.pop(job.id))

    def _fetch_log(self, job: Job) -> bool:
        """Add what is new to this computer's copy. Returns whether a worker has begun the log."""
        theirs, ours = records.archive(job) / LOG, records.folder(job) / LOG
        entry, have = theirs.entry(), ours.stat().st_size
        if entry and entry.size > have:
            with ours.open("ab") as file:
                file.write(theirs.read(have))
        return entry is not None


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)  # nothing is left to tidy, and a lost connection must not hold us up
