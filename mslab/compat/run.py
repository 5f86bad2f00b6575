"""`mslab run`: like `python`, except that `import mindspore` gives mslab."""

from __future__ import annotations

import argparse
import builtins
import io
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from mslab.compat import alias
from mslab.parallel import ending
from mslab.parallel.launch import MOST_PROCESSES, launch


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mslab run",
        usage="mslab run [-n N] [-u] [--doctor] (SCRIPT | -m MODULE | -c CODE) [ARGS ...]",
        description="Run a MindSpore program unchanged. To debug: mslab run -m pdb SCRIPT",
    )
    parser.add_argument(
        "-n", type=int, default=1, metavar="N", help="run it in N processes, which share the cores"
    )
    parser.add_argument("-u", action="store_true", help="write each line of output at once")
    parser.add_argument(
        "--doctor", action="store_true", help="watch the training, and explain what went wrong"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("-m", action="store_true", help="run a module, as python -m does")
    kind.add_argument("-c", action="store_true", help="run a line of code, as python -c does")
    return parser


def main(argv: list[str]) -> int:
    """Run a MindSpore program unchanged."""
    parser = _parser()
    # Our own options end at the first word that is not one. The rest belongs to the program.
    words = enumerate(zip(["", *argv], argv, strict=False))
    split = next((i for i, (last, word) in words if word[:1] != "-" and last != "-n"), len(argv))
    options = parser.parse_args(argv[:split])
    if split == len(argv):
        parser.error("name the script to run")
    target, *arguments = argv[split:]
    if options.u and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    if not 1 <= options.n <= MOST_PROCESSES:
        parser.error(f"-n takes a number of processes from 1 to {MOST_PROCESSES}")
    run: Callable[..., int] = partial(_run, doctor=options.doctor)
    if options.n > 1:
        run = lambda *_: _run_several(options, argv[split:])  # noqa: E731
    if options.m:
        program = partial(runpy.run_module, target, run_name="__main__", alter_sys=True)
        return run(program, ["-m", *arguments], os.getcwd())
    if options.c:
        return run(partial(_execute, target, "<string>"), ["-c", *arguments], "")
    path = os.path.abspath(target)
    if target.endswith(".ipynb"):
        parser.error("a notebook runs in JupyterLab: put `%load_ext mslab` in its first cell")
    if pkgutil.get_importer(path) is not None:  # a folder or a zip file with a __main__.py
        return run(partial(runpy.run_path, path, run_name="__main__"), argv[split:], path)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        parser.exit(2, f"mslab run: cannot open {path}: {error.strerror}\n")
    folder = os.path.dirname(os.path.realpath(path))
    return run(partial(_execute, source, path), argv[split:], folder)


def _run_several(options: argparse.Namespace, program: list[str]) -> int:
    flags = [flag for flag in ("--doctor", "-m", "-c") if getattr(options, flag.lstrip("-"))]
    python = [sys.executable, *["-P"] * sys.flags.safe_path]
    try:
        return launch(options.n, [*python, "-m", "mslab", "run", *flags, *program])
    except ImportError as error:
        print(f"mslab run: {error}", file=sys.stderr)
        return 2


def _execute(source: str | bytes, path: str) -> None:
    """Run source as `__main__`, which it stays until Python exits."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    if isinstance(source, bytes):
        vars(module).update(__file__=path, __loader__=SourceFileLoader("__main__", path))
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _run(program: Callable[[], object], argv: list[str], folder: str, doctor: bool) -> int:
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    alias.install()
    try:
        ending.take_part()  # before the script, which may read RANK_ID or end without an `init`
        with _doctor() if doctor else nullcontext():
            program()
    except SystemExit as leaving:
        if leaving.code and ending.is_rank():
            ending.exit_with(leaving.code)
        raise
    except BaseException as error:
        failure = error.with_traceback(_without_runner(error.__traceback__))
    else:
        return 0
    sys.excepthook(type(failure), failure, failure.__traceback__)
    return ending.INTERRUPTED if isinstance(failure, KeyboardInterrupt) else 1


def _doctor() -> AbstractContextManager:
    from mslab.debug import Doctor  # only a run that asks for it pays for the import

    return Doctor()


def _without_runner(frames: TracebackType | None) -> TracebackType | None:
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    return frames
