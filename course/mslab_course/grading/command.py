"""`mslab grade`."""

import argparse
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mslab.files import atomic_write
from mslab.kernels.machine import thread_count
from mslab.notices import say
from mslab_course.grading import options as shared
from mslab_course.grading.job import REPORT_SIGN, Refusal

if TYPE_CHECKING:
    from mslab_course.grading.book import Book
    from mslab_course.grading.marking import Runner


def main(argv: list[str] | None = None) -> int:
    """Grade notebooks, and report what the class misunderstood."""
    options = _parse(argv)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # so that kernels end with us
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, usual)
        try:
            return _grade(options, stack)
        except (Refusal, ImportError, ConnectionError) as error:
            say(str(error))
        except OSError as error:
            name = error.filename2 or error.filename or options.csv
            say(f"cannot use {name}: {error.strerror}. If Excel has it open, close it there.")
        except KeyboardInterrupt:
            say("interrupted." + " The same command goes on from here." * bool(options.csv))
            return 130
    return 1


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="mslab grade", description=main.__doc__)
    add, path = parser.add_argument, shared.path
    add("paths", type=path, nargs="+", metavar="PATH", help="a notebook, a folder or a zip file")
    add("--csv", type=path, metavar="FILE", help="write the marks here, and a report beside it")
    add("--roster", type=path, metavar="FILE", help="the class list, as CSV")
    add("--roster-encoding", metavar="NAME", help="such as cp1250, if it is guessed wrongly")
    add(
        "--master",
        action="append",
        default=[],
        metavar="CHAPTER",
        help="your master notebook, or a chapter of the course; may be repeated "
        "(default: the chapters of the course that were handed in)",
    )
    add(
        "--separator", choices=[",", ";"], metavar="SIGN", help="',' or ';' (default: the roster's)"
    )
    add(
        "--timeout",
        type=shared.positive(float),
        metavar="SECONDS",
        help="for one check (default: 10 times what the slowest solution takes, at least 20)",
    )
    shared.add_shared(parser)
    where = parser.add_mutually_exclusive_group().add_argument
    where("--jobs", type=shared.positive(int), metavar="N", help="at once (default: one a core)")
    where("--scheduler", metavar="ADDRESS", help="grade on this Dask cluster")
    options = parser.parse_args(argv)
    if options.roster_encoding and not options.roster:
        parser.error("--roster-encoding needs --roster")
    if options.separator and not options.csv:
        parser.error("--separator needs --csv")
    return options


def _grade(options: argparse.Namespace, stack: ExitStack) -> int:
    # These take seconds to load, which `mslab --help` should not wait for.
    from mslab_course.grading import chapters, pages, roster
    from mslab_course.grading.gather import gather
    from mslab_course.grading.marking import Marker

    report = _report_folder(options.csv) if options.csv else None
    listed = (
        roster.read(options.roster, options.roster_encoding) if options.roster else roster.Roster()
    )
    masters = list(dict.fromkeys(chapters.find(name).resolve() for name in options.master))
    ours = [each for each in (*masters, options.csv, options.roster, report) if each]
    template = shared.template(options, [*options.paths, *ours])
    ignore = {each.resolve() for each in (*ours, *options.data)}
    book = gather(options.paths, masters, listed, ignore, stack)
    if listed.remark:
        say(listed.remark)
    run = _runner(options, stack)
    if report:
        (report / REPORT_SIGN).mkdir(parents=True, exist_ok=True)
    marker = Marker(run, template, options.timeout, report and report / REPORT_SIGN)
    marker.mark(book)
    _print(book)
    if report:
        book.remarks += filter(None, [listed.remark])  # the terminal has had it already
        pages.write(book, report)
        with atomic_write(options.csv) as file:
            file.write(book.csv(options.separator or listed.separator))
        marker.forget_the_rest()
        papers = [paper for row in book.rows for paper in row.papers.values()]
        spared = marker.fresh < sum(not paper.failure for paper in papers)
        why = " (blank and unchanged ones need no run)" * spared
        print(f"\nRan {marker.fresh} of {len(papers)} notebooks{why}.")
        print(f"Marks:  {options.csv}\nReport: {report / 'index.html'}")
    return int(not book.chapters or any(row.status == "not graded" for row in book.rows))


def _report_folder(csv: Path) -> Path:
    """Nothing but an earlier grade book and report is ever written over."""
    report = csv.with_name(f"{csv.stem}-report")
    if csv.is_dir():
        raise Refusal(f"{csv} is a folder. Give --csv the name of a file, such as marks.csv.")
    if csv.is_file():
        with open(csv, "rb") as file:
            start = file.read(25).removeprefix(b"\xef\xbb\xbf").replace(b";", b",")
        if start and not start.startswith(b"student,id,status,"):
            raise Refusal(f"{csv} exists and is no grade book. Give --csv another name.")
    if report.exists() and not (report / REPORT_SIGN).is_dir():
        raise Refusal(f"{report} exists and is no report. Give --csv another name.")
    return report


def _runner(options: argparse.Namespace, stack: ExitStack) -> "Runner":
    from mslab.cloud import cluster
    from mslab_course.grading import marking, sandbox, session

    start: Callable[..., Any] = partial(marking.run_here, options.jobs or thread_count())
    if options.scheduler is not None:
        client = stack.enter_context(cluster.connect(options.scheduler))
        for worker, why in ({} if options.no_sandbox else client.run(sandbox.obstacle)).items():
            if why:
                raise Refusal(
                    f"no student's code was run, because on the worker {worker} {why}. Give every "
                    "worker Linux and bubblewrap or, if you trust the code, add --no-sandbox."
                )
        start = partial(cluster.run_all, client, session.examine)
    elif not options.no_sandbox:
        sandbox.demand()
    return lambda jobs: stack.enter_context(
        closing(cast(Any, start(jobs)))
    )  # closing ends what still runs


def _print(book: "Book") -> None:
    from mslab_course.grading.pages import STATUSES

    lines = []
    if len(book.rows) == 1:
        for paper in book.rows[0].graded:
            lines.append(paper.chapter.title)
            width = max(len(task.name) for task in paper.chapter.tasks)
            for task in paper.chapter.tasks:
                mark = paper.mark(task)
                why = " ".join(mark.message.replace("````text", "").replace("````", "").split())
                said = STATUSES[mark.status].lstrip("✓✗ ") + f". {why[:200]}" * (
                    mark.status != "right"
                )
                lines.append(
                    f"  {task.name:{width}}  {paper.points(task):g} of {task.points:g}  {said}"
                )
        lines += [f"Total: {book.rows[0].total:g} of {book.possible:g}", *book.rows[0].concerns]
    else:
        for row in book.rows:
            lines.append(
                f"{row.total:5g} of {book.possible:g}  {row.status:10}  {row.student.name}"
            )
        if misconceptions := book.misconceptions()[:3]:
            lines += ["", "To teach again:"]
            lines += [f"{len(m.holders):5} in {m.task.name}: {m.text}" for m in misconceptions]
        if doubtful := [row for row in book.rows if row.concerns]:
            lines += ["", "For you to look at:"]
            lines += [f"  {row.student.name}: {' '.join(row.concerns)}" for row in doubtful]
    for line in [*lines, "", *book.remarks]:
        # A student's text must neither steer the terminal nor fail in its code page.
        line = "".join(letter if letter.isprintable() else " " for letter in line)
        encoding = sys.stdout.encoding or "utf-8"
        print(line.rstrip().encode(encoding, errors="replace").decode(encoding))
