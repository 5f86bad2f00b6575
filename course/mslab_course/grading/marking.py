"""Marking every paper: in parallel, here or on a cluster, and only what has changed."""

import functools
import json
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path

from tqdm import tqdm

import mslab
from mslab._base.translation import (
    ENGLISH,
    language,
    tr,
    tr_later,
)
from mslab_course.grading import session, store
from mslab_course.grading.book import Paper
from mslab_course.grading.chapters import Chapter
from mslab_course.grading.files import Entry
from mslab_course.grading.job import GradingJob, Mark, Outcome, Refusal, digest
from mslab_course.grading.plan import Plan, plan
from mslab_course.grading.wording import misconception_kept, told

LEAST_SECONDS, SLACK = 20, 10  # the limit is SLACK times what the solution takes
SOLUTION_SECONDS, OWN_SECONDS = 600, 120  # for the solution itself, and where there is none
Runner = Callable[[Iterable[GradingJob]], Iterator[tuple[GradingJob, Outcome | Exception]]]


def run_here(
    workers: int, jobs: Iterable[GradingJob]
) -> Iterator[tuple[GradingJob, Outcome | Exception]]:
    """Threads are enough, since each only watches a kernel. `jobs` is read as they come free."""
    waiting, halt = iter(jobs), threading.Event()
    running: dict[Future, GradingJob] = {}
    with ThreadPoolExecutor(workers) as pool:
        try:
            while True:
                for job in islice(waiting, workers + 1 - len(running)):
                    running[pool.submit(session.examine, job, halt)] = job
                if not running:
                    return
                # With a timeout, Ctrl-C gets through on Windows too.
                for future in wait(running, 1, FIRST_COMPLETED).done:
                    job, error = running.pop(future), future.exception()
                    yield job, error if isinstance(error, Exception) else future.result()
        finally:
            halt.set()
            pool.shutdown(cancel_futures=True)


@dataclass
class Marker:
    run: Runner
    template: GradingJob  # all of a job but its steps and its time limit
    seconds: float | None  # None: go by the time that the solutions take
    memory: Path | None  # the folder where outcomes are kept
    fresh: int = 0
    _used: set[str] = field(default_factory=set)

    def mark(self, sources: list[tuple[Paper, Chapter, Entry]]) -> list[str]:
        """Fill in the papers' marks. Returns remarks on how they came about."""
        limits: dict[str, float] = {}
        rehearsed: dict[tuple[str, str], float] = {}
        for paper, chapter, entry in sources:
            codes = [ENGLISH, *chapter.translations]
            is_open = any((chapter.name, code) not in rehearsed for code in codes)
            if is_open and (planned := _planned(paper, chapter, entry)).steps:
                for code in (each for each in codes if each in (ENGLISH, planned.language)):
                    if (chapter.name, code) not in rehearsed:
                        rehearsed[chapter.name, code] = self._seconds(chapter, code)
                limits[chapter.name] = rehearsed[chapter.name, ENGLISH]  # for every edition
        waiting: dict[int, tuple[Paper, Chapter, Plan]] = {}
        count = len(sources)
        bar = tqdm(
            total=count,
            desc=tr("Grading"),
            unit=" " + tr("notebooks"),
            disable=count < 2,
            mininterval=0.5,
        )

        def jobs() -> Iterator[GradingJob]:
            for paper, chapter, entry in sources:
                planned = _planned(paper, chapter, entry)
                seconds = limits.get(chapter.name, LEAST_SECONDS)
                job = self.template.taking(planned.steps, seconds, planned.language)
                paper.run = self._key(job)
                if outcome := self._recall(job):
                    _finish(paper, chapter, planned, outcome)
                    bar.update()
                else:
                    waiting[id(job)] = paper, chapter, planned
                    yield job

        with bar:
            for job, outcome in self.run(jobs()):
                paper, chapter, planned = waiting.pop(id(job))
                if isinstance(outcome, Exception):
                    paper.failure = tr_later(
                        "Grading failed ({outcome!r}). Run the command again."
                    ).format(outcome=outcome)
                else:
                    self._keep(job, outcome)
                    _finish(paper, chapter, planned, outcome)
                    self.fresh += 1
                bar.update()
        remarks = sorted({told(paper.outcome.containment) for paper, _, _ in sources} - {""})
        return remarks + [self._limits(sorted(set(limits.values())))] * bool(limits)

    def forget_all_but(self, keys: set[str]) -> None:
        for path in self.memory.glob("*.json") if self.memory else []:
            if path.stem not in self._used | keys:
                with suppress(OSError):  # on Windows, one that is open
                    path.unlink()

    def _seconds(self, chapter: Chapter, code: str) -> float:
        """The time limit. If the solutions fail here, a class must not get zeros for it."""
        if (solved := chapter.edition(code).solved) is None:
            return self.seconds or OWN_SECONDS
        job = self.template.taking(plan(chapter, solved).steps, SOLUTION_SECONDS, language())
        if not (outcome := self._recall(job)):
            [(_, result)] = self.run([job])
            if isinstance(result, Exception):
                raise Refusal(
                    tr(
                        "cannot run the solutions of {name}: {result}",
                        name=chapter.name,
                        result=told(str(result)),
                    )
                )
            for task, mark in result.marks.items():
                if mark.status != "right":
                    raise Refusal(
                        tr(
                            "the solution of {task} in {name} fails here, so nobody was graded. "
                            "If it needs a file, name that with --data.",
                            task=task.partition(":")[2],
                            name=chapter.name,
                        )
                        + f"\n{mark.message}"
                    )
            self._keep(job, outcome := result)
        return self.seconds or max(LEAST_SECONDS, 10 * math.ceil(SLACK * outcome.seconds / 10))

    def _limits(self, seconds: list[float]) -> str:
        limits = self.template.limits
        return tr(
            "Limits: {seconds} s and {output} MB of output for each check and for the code "
            "before it; {memory} MB of memory, {disk} MB of files and {processes} "
            "processes.",
            seconds=" / ".join(f"{each:g}" for each in seconds),
            output=limits.output >> 20,
            memory=limits.memory >> 20,
            disk=limits.disk >> 20,
            processes=limits.processes,
        )

    def _key(self, job: GradingJob) -> str:
        parts = (job.steps, job.limits, job.contain, job.language, _edition(), self._files)
        return digest(ascii(parts).encode())

    @functools.cached_property
    def _files(self) -> list[tuple[str, str]]:
        return [(name, digest(data)) for name, data in self.template.files]

    def _recall(self, job: GradingJob) -> Outcome | None:
        if not job.steps:
            return Outcome()
        self._used.add(key := self._key(job))
        # A damaged outcome is made again.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            kept = json.loads((self.memory / f"{key}.json").read_bytes()) if self.memory else {}
            if kept["version"] == store.FORMAT:
                return store.built(Outcome, kept)
        return None

    def _keep(self, job: GradingJob, outcome: Outcome) -> None:
        if self.memory:
            store.keep(self.memory / f"{self._key(job)}.json", asdict(outcome))


def _planned(paper: Paper, chapter: Chapter, entry: Entry) -> Plan:
    try:
        return plan(chapter, entry.notebook())
    except Exception as error:  # one file must not cost the class its marks
        paper.failure = tr_later("{path} could not be prepared ({error!r}).").format(
            path=paper.path, error=error
        )
        return Plan()


def _finish(paper: Paper, chapter: Chapter, planned: Plan, outcome: Outcome) -> None:
    outcome.marks |= planned.marks
    outcome.is_cleared = planned.is_cleared
    outcome.concerns += planned.concerns
    for task in chapter.tasks:
        mark = outcome.marks.get(task.key, Mark("unattempted"))
        for named in (mark.misconceptions, mark.outgrown):
            named[:] = [
                misconception_kept(x, chapter.name, task.shown, planned.language) for x in named
            ]
        if mark.undecided:
            said = tr_later(
                "The check of {name} failed in its own code, so it has no mark. Give one by "
                "hand, or mend the master. {error}"
            )
            outcome.concerns.append(said.format(name=task.name, error=_last_line(mark.message)))
            continue
        paper.points[task.key] = task.points if mark.status == "right" else 0
        if task.key in planned.claimed and mark.status != "right" and not mark.only_hidden:
            outcome.concerns.append(
                tr_later("The notebook shows {name} as right, but it is not.").format(
                    name=task.name
                )
            )
    paper.outcome, paper.work, paper.language = outcome, planned.work, planned.language


def _last_line(message: str) -> str:
    return message.replace("````", "").strip().rpartition("\n")[2][:300]


@functools.cache
def _edition() -> str:
    """Marks that another edition of mslab gave are not reused."""
    here = Path(__file__).parent
    sources = [*here.glob("*.py"), *here.parent.glob("*.py")]
    return digest(b"".join([mslab.__version__.encode(), *map(Path.read_bytes, sorted(sources))]))
