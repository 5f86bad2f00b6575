"""A run of `mslab grade`, from the paths to the saved book and the summary in the terminal."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from mslab._base.notices import say
from mslab.cloud import cluster
from mslab.kernels.machine import thread_count
from mslab_course.grading import chapters, crediting, roster, sandbox, session, units
from mslab_course.grading.book import Book, Row
from mslab_course.grading.gather import gather
from mslab_course.grading.job import Refusal
from mslab_course.grading.marking import Marker, Runner, run_here
from mslab_course.grading.names import printable
from mslab_course.grading.options import template
from mslab_course.grading.pages import STATUSES, UNDECIDED
from mslab_course.grading.sheet import notes_on
from mslab_course.grading.store import Store


def grade(options: argparse.Namespace, stack: ExitStack) -> int:
    store = Store(options.csv) if options.csv else None
    book = store.load() if store else Book()
    listed = roster.Roster()
    if options.roster:
        listed = roster.read(options.roster, options.roster_encoding)
    masters = list(dict.fromkeys(chapters.find(name).resolve() for name in options.master))
    ours = [*masters, *filter(None, [options.roster, options.csv, store.report if store else None])]
    job = template(options, [*options.paths, *ours])
    ignore = {each.resolve() for each in (*ours, *options.data)}
    knows, in_book = crediting.knower(book, listed.people), {unit.name for unit in book.units}
    graded, handins = gather(options.paths, masters, ignore, stack, knows, in_book)
    units.admit(book, graded)  # which refuses now what it would refuse later
    if listed.remark:
        say(listed.remark)
    outcomes = store.outcomes if store else None
    marker = Marker(_runner(options, stack), job, options.timeout, outcomes)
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
        print(f"\nRan {marker.fresh} of {len(sources)} notebooks.", end="")
        has_skipped = marker.fresh + len(failures) < len(sources)
        print(" Blank and unchanged ones need no run." if has_skipped else "")
        _show([f"Marks:  {options.csv}", f"Report: {store.report / 'index.html'}"])
    return int(bool(failures))


def _runner(options: argparse.Namespace, stack: ExitStack) -> Runner:
    start: Callable[..., Any] = partial(run_here, options.jobs or thread_count())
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


def _print(book: Book, remarks: list[str]) -> None:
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


def _details(book: Book, row: Row) -> Iterator[str]:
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
    print("\n".join(printable(line).rstrip() for line in lines))
