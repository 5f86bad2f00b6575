"""`mslab assign`: validate a master notebook, and make the students' copy of it."""

import argparse

from mslab_course.grading import options as shared


def main(argv: list[str] | None = None) -> int:
    """Validate a master notebook, and make the students' copy of it."""
    parser = argparse.ArgumentParser(prog="mslab assign", description=main.__doc__)
    parser.add_argument("master", help="your master notebook, or a chapter of the course")
    parser.add_argument(
        "--out",
        type=shared.path,
        default="handout",
        metavar="DIR",
        help="the folder for the students' copy (default: %(default)s)",
    )
    shared.add_shared(parser)
    options = parser.parse_args(argv)
    from mslab_course.grading.handout import assign  # which `--help` should not wait for

    return shared.run(lambda _: assign(options))
