"""What `mslab grade` and `mslab assign` share: some arguments, and how they end."""

import argparse
import math
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from mslab._base.notices import say
from mslab_course.grading.job import MB, GradingJob, Limits, Refusal

MOST_DATA = 100 * MB


def run(work: Callable[[ExitStack], int], interrupted: str = "interrupted.") -> int:
    """Do a command's work. What the teacher can mend is said in one message."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # so that kernels end with us
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, usual)
        try:
            return work(stack)
        except (Refusal, ImportError, ConnectionError) as error:
            say(str(error))
        except OSError as error:
            say(_explained(error))
        except KeyboardInterrupt:
            say(interrupted)
            return 130
    return 1


def _explained(error: OSError) -> str:
    if not (name := error.filename2 or error.filename):
        return error.strerror or str(error)
    if isinstance(error, PermissionError):
        return f"cannot use {name} ({error.strerror}). If Excel has it open, close it there."
    return f"cannot use {name} ({error.strerror})."


def positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (math.isfinite(value := kind(text)) and 0 < value < 10**7):
            raise argparse.ArgumentTypeError(f"needs a number above 0, but got {text}")
        return value

    return number


def path(text: str) -> Path:
    return Path(text).expanduser()


def add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=path,
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder that the notebook expects beside it; may be repeated",
    )
    parser.add_argument(
        "--memory",
        type=positive(int),
        default=Limits.memory // MB,
        metavar="MB",
        help="the limit for one notebook (default: %(default)s)",
    )
    parser.add_argument(
        "--no-sandbox",
        action="store_true",
        help="run the code with your rights: only if you trust it",
    )


def template(options: argparse.Namespace, secrets: list[Path]) -> GradingJob:
    """A job that lacks only its steps."""
    return GradingJob(
        (),
        Limits(memory=options.memory * MB),
        _data(options.data),
        not options.no_sandbox,
        tuple(str(each.resolve()) for each in secrets),
    )


def _data(paths: list[Path]) -> tuple[tuple[str, bytes], ...]:
    found, size = [], 0
    for given in paths:
        if not given.exists():
            raise Refusal(f"there is no file or folder {given}.")
        top = given.resolve()
        for file in filter(Path.is_file, sorted(top.rglob("*")) if top.is_dir() else [top]):
            if (size := size + file.stat().st_size) > MOST_DATA:
                raise Refusal(f"--data names more than {MOST_DATA // MB} MB.")
            if file.suffix == ".ipynb":
                raise Refusal(f"--data would show {file} to every student's code. Leave it out.")
            found.append((file.relative_to(top.parent).as_posix(), file.read_bytes()))
    return tuple(found)
