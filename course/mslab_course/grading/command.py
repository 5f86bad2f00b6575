"""`mslab grade`."""

import argparse
from contextlib import ExitStack

from mslab_course.grading import options as shared


def main(argv: list[str] | None = None) -> int:
    """Grade notebooks, and report what the class misunderstood."""
    options = _parse(argv)

    def work(stack: ExitStack) -> int:
        from mslab_course.grading.run import grade  # which `--help` should not wait for

        return grade(options, stack)

    if options.csv:
        return shared.run(work, "interrupted. The same command goes on from here.")
    return shared.run(work)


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
