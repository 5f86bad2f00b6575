"""`mslab grade`."""

import argparse
from contextlib import ExitStack

from mslab._base.translation import (
    languages,
    speaking,
    tr,
    tr_later,
)
from mslab_course.grading import options as shared


def main(argv: list[str] | None = None) -> int:
    """Grade notebooks, and report what the class misunderstood."""
    with speaking(shared.asked_language(argv)):
        return _run(_parse(argv))


def _run(options: argparse.Namespace) -> int:

    def work(stack: ExitStack) -> int:
        from mslab_course.grading.run import grade  # which `--help` should not wait for

        return grade(options, stack)

    if options.csv:
        return shared.run(work, tr_later("interrupted. The same command goes on from here."))
    return shared.run(work)


def _parse(argv: list[str] | None) -> argparse.Namespace:
    description = tr("Grade notebooks, and report what the class misunderstood.")
    parser, positional, group = shared.parser_of("mslab grade", description)
    add, path = group.add_argument, shared.path
    positional.add_argument(
        "paths", type=path, nargs="+", metavar="PATH", help=tr("a notebook, a folder or a zip file")
    )
    add("--csv", type=path, metavar="FILE", help=tr("the grade book, to make or to add to"))
    add("--roster", type=path, metavar="FILE", help=tr("the class list, as CSV"))
    add("--roster-encoding", metavar="NAME", help=tr("such as cp1250, if it is guessed wrongly"))
    add(
        "--master",
        action="append",
        default=[],
        metavar="CHAPTER",
        help=tr(
            "your master notebook, or a chapter of the course; may be repeated (default: "
            "the chapters of the course that were handed in)"
        ),
    )
    add(
        "--separator", choices=[",", ";"], metavar="SIGN", help=tr(", or ; (default: the roster's)")
    )
    add(
        "--timeout",
        type=shared.positive(float),
        metavar="SECONDS",
        help=tr("for one check (default: 10 times what the slowest solution takes, at least 20)"),
    )
    add(
        "--language",
        choices=languages(),
        help=tr("of the output, the notes and the class report (default: the computer's)"),
    )
    shared.add_shared(group)
    where = group.add_mutually_exclusive_group().add_argument
    where(
        "--jobs", type=shared.positive(int), metavar="N", help=tr("at once (default: one a core)")
    )
    where("--scheduler", metavar="ADDRESS", help=tr("grade on this Dask cluster"))
    options = parser.parse_args(argv)
    if options.roster_encoding and not options.roster:
        parser.error(tr("--roster-encoding needs --roster"))
    if options.separator and not options.csv:
        parser.error(tr("--separator needs --csv"))
    return options
