"""`mslab assign`: validate a master notebook, and make the students' copy of it."""

import argparse

from mslab._base.notices import say
from mslab_course.grading import options as shared
from mslab_course.grading.job import Refusal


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
    try:
        from mslab_course.grading.handout import assign  # which `--help` should not wait for

        return assign(options)
    except Refusal as error:
        say(str(error))
    except OSError as error:
        say(f"cannot use {error.filename2 or error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        return 130
    return 1
