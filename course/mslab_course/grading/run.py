"""A run of `mslab grade`, from the paths to the saved book and the summary in the terminal."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from mslab._base.columns import padded, width
from mslab._base.notices import say
from mslab._base.translation import (
    sentences,
    tr,
)
from mslab.cloud import cluster
from mslab.kernels.machine import thread_count
from mslab_course.grading import chapters, crediting, roster, sandbox, session, units
from mslab_course.grading.book import Book, Row
from mslab_course.grading.gather import gather
from mslab_course.grading.job import Refusal
from mslab_course.grading.marking import Marker, Runner, run_here
from mslab_course.grading.names import printable
from mslab_course.grading.options import template
from mslab_course.grading.pages import STATUSES, UNDECIDED, status_of
from mslab_course.grading.sheet import notes_on
from mslab_course.grading.store import Store
from mslab_course.grading.wording import misconception_told, told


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
        raise Refusal(
            tr("nobody could be graded, so nothing was written. {why}", why=told(failures[0]))
        )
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
        ran = tr("Ran {fresh} of {count} notebooks.", fresh=marker.fresh, count=len(sources))
        has_skipped = marker.fresh + len(failures) < len(sources)
        ran = sentences(ran, tr("Blank and unchanged ones need no run.") * has_skipped)
        marks = tr("Marks:  {path}", path=options.csv)
        _show(["", ran, marks, tr("Report: {path}", path=store.report / "index.html")])
    return int(bool(failures))


def _runner(options: argparse.Namespace, stack: ExitStack) -> Runner:
    start: Callable[..., Any] = partial(run_here, options.jobs or thread_count())
    if options.scheduler is not None:
        client = stack.enter_context(cluster.connect(options.scheduler))
        for worker, why in ({} if options.no_sandbox else client.run(sandbox.obstacle)).items():
            if why:
                raise Refusal(
                    tr(
                        "no student's code was run, because there is no sandbox on the worker "
                        "{worker}. {why} Give every worker Linux and bubblewrap or, if you trust "
                        "the code, add --no-sandbox.",
                        worker=worker,
                        why=told(why),
                    )
                )
        start = partial(cluster.run_all, client, session.examine)
    elif not options.no_sandbox:
        sandbox.demand()
    return lambda jobs: stack.enter_context(closing(start(jobs)))  # which ends what still runs


def _print(book: Book, remarks: list[str]) -> None:
    rows = book.students
    if len(rows) == 1:
        total = tr(
            "Total: {total:g} of {possible:g}", total=book.total(rows[0]), possible=book.possible
        )
        _show([*_details(book, rows[0]), total, *notes_on(book, rows[0]), "", *remarks])
        return
    lines = []
    for row in rows:
        points = tr("{total:5g} of {possible:g}", total=book.total(row), possible=book.possible)
        lines.append(f"{points}  {padded(status_of(row), 10)}  {row}")
    if misconceptions := book.misconceptions()[:3]:
        lines += ["", tr("To teach again:")]
        for each in misconceptions:
            count, text = len(each.holders), misconception_told(each.text, each.column.chapter)
            lines.append(
                tr("{count:5} in {name}: {text}", count=count, name=each.column.name, text=text)
            )
    if doubtful := [row for row in rows if row.needs_a_look]:
        lines += ["", tr("For you to look at:")]
        for row in doubtful:  # two rows of nobody's may have one name, but not one file
            label = (row.doubt and row.papers and row.papers[0].path) or row
            said = sentences(*notes_on(book, row))
            lines.append("  " + tr("{subject}: {said}", subject=label, said=said))
    _show([*lines, "", *remarks])


def _details(book: Book, row: Row) -> Iterator[str]:
    for unit in (each for each in book.units if each.name in row.graded):
        yield book.worded(unit.title)
        widest = max(width(column.name) for column in unit.columns)
        for column in unit.columns:
            mark = row.graded[unit.name].mark(column)
            why = " ".join(mark.message.replace("````text", "").replace("````", "").split())
            said = tr(UNDECIDED if mark.undecided else STATUSES[mark.status])
            if mark.status != "right" and not mark.undecided:
                said = tr("{status}. {why}", status=said, why=why[:200])
            points = tr("{points:g} of {most:g}", points=row.points(column), most=column.points)
            yield f"  {padded(column.name, widest)}  {points}  {said}"


def _show(lines: list[str]) -> None:
    print("\n".join(printable(line).rstrip() for line in lines))
