"""Starting real runs of several processes."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest

PATIENCE = 240  # seconds after which a run counts as hung, even on a busy computer


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def environment(**more):
    if not find_spec("mpi4py"):
        skip_or_fail("needs the extra `parallel`")
    thrifty = {"MSLAB_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
    return os.environ | thrifty | more


def start(count, *words, folder, **variables):
    command = [sys.executable, "-m", "mslab", "run", "-n", str(count), *map(str, words)]
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    # Tests that were started in the background ignore Ctrl-C, and a child would inherit that.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(
            command, cwd=folder, env=environment(**variables), text=True, **pipes
        )
    finally:
        signal.signal(signal.SIGINT, usual)


def finish(process):
    """The status, the output and the errors. The pipes close only once all processes are gone."""
    try:
        output, errors = process.communicate(timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            each.kill()
        raise
    return process.returncode, output, errors


def run(count, *words, folder, **variables):
    return finish(start(count, *words, folder=folder, **variables))
