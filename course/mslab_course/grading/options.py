"""What `mslab grade` and `mslab assign` share: some arguments, and how they end."""

import argparse
import math
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from mslab._base.notices import say
from mslab._base.translation import (
    language,
    tr,
    tr_later,
)
from mslab_course.grading.job import MB, GradingJob, Limits, Refusal

MOST_DATA = 100 * MB
Group = argparse._ArgumentGroup


def run(work: Callable[[ExitStack], int], interrupted: str = tr_later("interrupted.")) -> int:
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
            say(tr(interrupted))
            return 130
    return 1


def _explained(error: OSError) -> str:
    if not (name := error.filename2 or error.filename):
        return error.strerror or str(error)
    if isinstance(error, PermissionError):
        return tr(
            "cannot use {name} ({strerror}). If Excel has it open, close it there.",
            name=name,
            strerror=error.strerror,
        )
    return tr("cannot use {name} ({strerror}).", name=name, strerror=error.strerror)


def positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (math.isfinite(value := kind(text)) and 0 < value < 10**7):
            raise argparse.ArgumentTypeError(
                tr("needs a number above 0, but got {text}", text=text)
            )
        return value

    return number


def path(text: str) -> Path:
    return Path(text).expanduser()


def asked_language(argv: list[str] | None) -> str:
    """It is read first, so that the help and the complaints come in it too."""
    first = argparse.ArgumentParser(prog="mslab", add_help=False)
    first.add_argument("--language", nargs="?")
    return first.parse_known_args(argv)[0].language or language()


def parser_of(prog: str, description: str) -> tuple[argparse.ArgumentParser, Group, Group]:
    """With its groups of positional arguments and of options, whose titles we can translate."""
    parser = argparse.ArgumentParser(prog=prog, description=description, add_help=False)
    positional = parser.add_argument_group(tr("positional arguments"))
    group = parser.add_argument_group(tr("options"))
    group.add_argument("-h", "--help", action="help", help=tr("show this help message and exit"))
    return parser, positional, group


def add_shared(parser: Group) -> None:
    parser.add_argument(
        "--data",
        type=path,
        action="append",
        default=[],
        metavar="PATH",
        help=tr("a file or folder that the notebook expects beside it; may be repeated"),
    )
    parser.add_argument(
        "--memory",
        type=positive(int),
        default=Limits.memory // MB,
        metavar="MB",
        help=tr("the limit for one notebook (default: %(default)s)"),
    )
    parser.add_argument(
        "--no-sandbox",
        action="store_true",
        help=tr("run the code with your rights: only if you trust it"),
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
            raise Refusal(tr("there is no file or folder {path}.", path=given))
        top = given.resolve()
        for file in filter(Path.is_file, sorted(top.rglob("*")) if top.is_dir() else [top]):
            if (size := size + file.stat().st_size) > MOST_DATA:
                raise Refusal(
                    tr("--data names more than {most_data} MB.", most_data=MOST_DATA // MB)
                )
            if file.suffix == ".ipynb":
                raise Refusal(
                    tr("--data would show {file} to every student's code. Leave it out.", file=file)
                )
            found.append((file.relative_to(top.parent).as_posix(), file.read_bytes()))
    return tuple(found)
