"""Runs one rank of `mslab run -n`, and ends it when another fails or the launcher is gone.

MPI's launcher does not say reliably which rank died, or of what. The watchers share a folder:

ended-N     rank N has finished, or has shown why it failed
stop        the first rank that failed, its status, and whether it has shown why
interrupt   the user has pressed Ctrl-C

This file runs as a script and imports nothing of mslab, so that it starts at once.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

GRACE = 1  # seconds between the request to end, and the kill


def _lives(process: psutil.Process | None) -> bool:
    with suppress(psutil.Error):
        return bool(process and process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _end(rank: subprocess.Popen) -> None:
    rank.terminate()
    with suppress(subprocess.TimeoutExpired):
        rank.wait(GRACE)
    rank.kill()


def main(command: list[str], folder: Path, launcher_id: int) -> None:
    number, launcher = int(os.environ["PMI_RANK"]), None
    with suppress(psutil.Error):
        launcher = psutil.Process(launcher_id)
    note, asked = folder / f"ended-{number}", []
    for name in {"SIGINT", "SIGQUIT", "SIGTERM"} & {*dir(signal)}:  # how mpiexec asks us to end
        signal.signal(getattr(signal, name), lambda *_: asked.append(True))
    has_interrupted = os.name == "nt"  # there, Ctrl-C reaches all processes of a console
    if has_interrupted:
        signal.signal(signal.SIGINT, lambda *_: None)
    variables = os.environ | {"MSLAB_RANK_NOTE": str(note)}
    rank = subprocess.Popen(command, env=variables, close_fds=False)  # MPI has left it a socket
    while rank.poll() is None:
        if not _lives(launcher):
            _end(rank)
            shutil.rmtree(folder, ignore_errors=True)
            if sys.platform != "win32":
                os.killpg(0, signal.SIGKILL)  # the launcher gave the run a group of its own
            return
        if asked or (folder / "stop").exists():
            return _end(rank)
        if not has_interrupted and (folder / "interrupt").exists():
            rank.send_signal(signal.SIGINT)
            has_interrupted = True
        time.sleep(0.05)
    if rank.returncode or not note.exists():
        with suppress(OSError), open(folder / "stop", "x") as file:
            json.dump([number, rank.returncode, note.exists()], file)


if __name__ == "__main__":
    plan = json.loads(os.environ.pop("MSLAB_LAUNCH"))
    main(plan["command"], Path(plan["folder"]), plan["launcher"])
