"""`mslab assign`: validate a master notebook, and make the students' copy of it."""

import argparse

from mslab._base.translation import (
    languages,
    speaking,
    tr,
)
from mslab_course.grading import options as shared


def main(argv: list[str] | None = None) -> int:
    """Validate a master notebook, and make the students' copy of it."""
    with speaking(shared.asked_language(argv)):
        options = _parse(argv)
        from mslab_course.grading.handout import assign  # which `--help` should not wait for

        return shared.run(lambda _: assign(options))


def _parse(argv: list[str] | None) -> argparse.Namespace:
    description = tr("Validate a master notebook, and make the students' copy of it.")
    parser, positional, group = shared.parser_of("mslab assign", description)
    positional.add_argument("master", help=tr("your master notebook, or a chapter of the course"))
    group.add_argument(
        "--out",
        type=shared.path,
        default="handout",
        metavar="DIR",
        help=tr("the folder for the students' copy (default: %(default)s)"),
    )
    group.add_argument(
        "--language",
        choices=languages(),
        help=tr("of the copy, its feedback and this output (default: the computer's)"),
    )
    shared.add_shared(group)
    return parser.parse_args(argv)
