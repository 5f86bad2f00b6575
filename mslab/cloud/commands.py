"""What `mslab job` and `mslab storage` share."""

import argparse
import os
import sys
import time

from mslab._base.columns import padded, width
from mslab._base.retelling import retold
from mslab.cloud import keys


def run(options: argparse.Namespace, program: str) -> int:
    """Carry out the chosen action. An error that the user can mend is shown as one message."""
    try:
        return options.action(options) or 0
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OSError, ValueError, ImportError) as error:
        print(f"{program}: {retold(keys.hide(str(error)))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def moment(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds)) if seconds else ""


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(padded, row, widths)).rstrip())
