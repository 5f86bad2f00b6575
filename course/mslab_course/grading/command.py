"""`mslab grade`."""

import argparse
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

from mslab._base.notices import say
from mslab.kernels.machine import thread_count
from mslab_course.grading import options as shared
from mslab_course.grading.job import Refusal

if TYPE_CHECKING:
    from mslab_course.grading.book import Book, Row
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
            name = error.filename2 or error.filename
            advice = f"cannot use {name}: {error.strerror}. If Excel has it open, close it there."
            say(advice if name else error.strerror or str(error))
        except KeyboardInterrupt:
            say("interrupted." + " The same command goes on from here." * bool(options.csv))
            return 130
    return 1


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="mslab grade", description=main.__doc__)
    add, path = parser.add_argument, shared.path
    add("paths", type=path, nargs="+", metavar="PATH", help="a notebook, a folder or a zip file")
    add("--csv", type=path, metavar="FILE", help="the grade book, to make or to add to")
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
    add("--separator", choices=[",", ";"], metavar="SIGN", help=", or ; (default: the roster's)")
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
    from mslab_course.grading import chapters, crediting, roster, units
    from mslab_course.grading.book import Book
    from mslab_course.grading.gather import gather
    from mslab_course.grading.marking import Marker
    from mslab_course.grading.store import Store

    store = Store(options.csv) if options.csv else None
    book = store.load() if store else Book()
    listed = roster.Roster()
    if options.roster:
        listed = roster.read(options.roster, options.roster_encoding)
    masters = list(dict.fromkeys(chapters.find(name).resolve() for name in options.master))
    ours = [*masters, *filter(None, [options.roster, options.csv, store.report if store else None])]
    template = shared.template(options, [*options.paths, *ours])
    ignore = {each.resolve() for each in (*ours, *options.data)}
    knows, in_book = crediting.knower(book, listed.people), {unit.name for unit in book.units}
    graded, handins = gather(options.paths, masters, ignore, stack, knows, in_book)
    units.admit(book, graded)  # which refuses now what it would refuse later
    if listed.remark:
        say(listed.remark)
    outcomes = store.outcomes if store else None
    marker = Marker(_runner(options, stack), template, options.timeout, outcomes)
    sources = [source for handin in handins for source in handin.sources]
    remarks = marker.mark(sources)
    failures = [paper.failure for paper, _, _ in sources if paper.failure]
    if len(failures) == len(sources):
        raise Refusal(f"nobody could be graded, so nothing was written. {failures[0]}")
    if store:  # again, since the teacher may have gone on editing meanwhile
        units.admit(book := store.load(), graded)
    crediting.merge(book, handins, listed.people)
    book.remarks = remarks + [listed.remark] * bool(listed.remark)
    book.separator = options.separator or book.separator or listed.separator
    _print(book, remarks)
    if store:
        store.save(book)
        marker.forget_all_but({paper.run for row in book.rows for paper in row.papers})
        for remark in store.remarks:
            say(remark)
        why = " Blank and unchanged ones need no run." * (
            marker.fresh + len(failures) < len(sources)
        )
        print(f"\nRan {marker.fresh} of {len(sources)} notebooks.{why}")
        _show([f"Marks:  {options.csv}", f"Report: {store.report / 'index.html'}"])
    return int(bool(failures))


def _runner(options: argparse.Namespace, stack: ExitStack) -> "Runner":
    from mslab.cloud import cluster
    from mslab_course.grading import marking, sandbox, session

    start: Callable[..., Any] = partial(marking.run_here, options.jobs or thread_count())
    if options.scheduler is not None:
        client = stack.enter_context(cluster.connect(options.scheduler))
        for worker, why in ({} if options.no_sandbox else client.run(sandbox.obstacle)).items():
            if why:
                raise Refusal(
                    f"no student's code was run, because there is no sandbox on the worker "
                    f"{worker}. {why} Give every worker Linux and bubblewrap or, if you trust the "
                    "code, add --no-sandbox."
                )
        start = partial(cluster.run_all, client, session.examine)
    elif not options.no_sandbox:
        sandbox.demand()
    return lambda jobs: stack.enter_context(closing(start(jobs)))  # which ends what still runs


def _print(book: "Book", remarks: list[str]) -> None:
    from mslab_course.grading.sheet import notes_on

    rows = book.students
    if len(rows) == 1:
        total = f"Total: {book.total(rows[0]):g} of {book.possible:g}"
        _show([*_details(book, rows[0]), total, *notes_on(book, rows[0]), "", *remarks])
        return
    lines = [f"{book.total(r):5g} of {book.possible:g}  {r.status:10}  {r}" for r in rows]
    if misconceptions := book.misconceptions()[:3]:
        lines += ["", "To teach again:"]
        lines += [f"{len(m.holders):5} in {m.column.name}: {m.text}" for m in misconceptions]
    if doubtful := [row for row in rows if row.needs_a_look]:
        lines += ["", "For you to look at:"]
        for row in doubtful:  # two rows of nobody's may have one name, but not one file
            label = (row.doubt and row.papers and row.papers[0].path) or row
            lines.append(f"  {label}: {' '.join(notes_on(book, row))}")
    _show([*lines, "", *remarks])


def _details(book: "Book", row: "Row") -> Iterator[str]:
    from mslab_course.grading.pages import STATUSES, UNDECIDED

    for unit in (each for each in book.units if each.name in row.graded):
        yield unit.title
        width = max(len(column.name) for column in unit.columns)
        for column in unit.columns:
            mark = row.graded[unit.name].mark(column)
            why = " ".join(mark.message.replace("````text", "").replace("````", "").split())
            said = STATUSES[mark.status] + f". {why[:200]}" * (mark.status != "right")
            points = f"{row.points(column):g} of {column.points:g}"
            yield f"  {column.name:{width}}  {points}  {UNDECIDED if mark.undecided else said}"


def _show(lines: list[str]) -> None:
    from mslab_course.grading.gather import printable

    print("\n".join(printable(line).rstrip() for line in lines))
