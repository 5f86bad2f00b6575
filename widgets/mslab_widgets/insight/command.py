"""`mslab insight start` and `mslab insight stop`."""

import argparse
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
import psutil

from mslab._base.retelling import retold
from mslab._base.translation import tr, tr_later

ADDRESS, READY = "127.0.0.1", "ready at "
# -P keeps a learner's own random.py, or the like, from being imported.
_SERVER = ["-P", "-m", "mslab_widgets.insight.server"]
_ON_A_HUB = tr_later(
    "That address is the hub's own, which your browser may not reach. In a "
    "notebook, use mslab_widgets.show_runs({folder!r})."
)


def main(argv: list[str]) -> int:
    """Browse recorded runs in a web page."""
    parser = argparse.ArgumentParser(
        prog="mslab insight", description=tr("Browse recorded runs in a web page.")
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    start = verbs.add_parser("start", help=tr("serve the page, in the background"))
    stop = verbs.add_parser("stop", help=tr("end the viewer at a port"))
    about = tr("the folder that holds the runs (default: the current one)")
    start.add_argument("--summary-base-dir", default=".", metavar="DIR", help=about)
    for verb in (start, stop):
        verb.add_argument("--port", type=_port, default=8080, help=tr("default: 8080"))
    given = parser.parse_args(argv)
    try:
        _start(given.summary_base_dir, given.port) if given.verb == "start" else _stop(given.port)
    except (OSError, RuntimeError) as error:
        print(f"mslab insight: {retold(str(error))}", file=sys.stderr)
        return 1
    return 0


def _port(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 65535):
        raise argparse.ArgumentTypeError(
            tr("must be a number from 1 to 65535, but is {text!r}", text=text)
        )
    return int(text)


def _start(given: str, port: int) -> None:
    from mslab.debug.runs import Runs

    folder = Runs(given, read=False).folder
    running = _viewers(port)
    address = _address_of(running[0], folder, port) if running else _launch(folder, port)
    print(
        tr("Web address: {address}", address=address), tr("service start state: success"), sep="\n"
    )
    if "JUPYTERHUB_USER" in os.environ:
        print(tr(_ON_A_HUB, folder=str(folder)), file=sys.stderr)


def _address_of(viewer: psutil.Process, folder: Path, port: int) -> str:
    """Starting a viewer that already runs is the way to get its address again."""
    shown = viewer.info["cmdline"][-1]
    with suppress(OSError):
        if Path(shown) == folder:
            return _address_file(port).read_text(encoding="ascii")
    raise RuntimeError(
        f"port {port} is in use by your viewer of {shown}. End it with "
        f"`mslab insight stop --port {port}`, or choose another --port."
    )


def _address_file(port: int) -> Path:
    folder = platformdirs.user_state_path("mslab", appauthor=False) / "insight"
    return folder / f"{socket.gethostname()}-{port}.txt"  # computers may share a home folder


def _keep(address: str, port: int) -> None:
    """The address holds the token, so only its owner may read the file."""
    path = _address_file(port)
    with suppress(OSError):  # the viewer works without it
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(address, encoding="ascii")


def _launch(folder: Path, port: int) -> str:
    """Start a server. It tells its address through a pipe, which no other user can read."""
    apart: dict[str, Any] = {"start_new_session": True}  # so that it outlives the terminal
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    server = subprocess.Popen(
        [sys.executable, *_SERVER, str(port), str(folder)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        cwd=Path(folder.anchor),  # Windows cannot delete a folder in which a process works
        **apart,
    )
    assert server.stdout is not None
    said = []
    with server.stdout:
        for line in server.stdout:
            said.append(line.decode(errors="replace").rstrip())
            if said[-1].startswith(READY):
                _keep(address := said[-1].removeprefix(READY), port)
                return address
    raise RuntimeError("\n".join(said) or f"the server ended with status {server.wait()}.")


def _stop(port: int) -> None:
    running = _viewers(port)
    if not running:
        raise RuntimeError(f"you have no viewer at port {port}, so nothing was stopped.")
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in running:
            with suppress(psutil.NoSuchProcess):  # psutil also notices a number that was used again
                end(process)
        deadline = time.monotonic() + 10
        while (running := _viewers(port)) and time.monotonic() < deadline:
            time.sleep(0.05)
    if running:
        raise RuntimeError(f"the viewer at port {port}, process {running[0].pid}, does not end.")
    with suppress(OSError):
        _address_file(port).unlink()
    print(tr("Stopped the viewer at port {port}.", port=port))


def _viewers(port: int) -> list[psutil.Process]:
    """This user's servers for `port`, known by their command line.

    A process number kept in a file could have passed to another program since.
    """
    me, ours = psutil.Process().username(), [*_SERVER, str(port)]
    return [
        process
        for process in psutil.process_iter(["cmdline", "username"])
        if (process.info["cmdline"] or [])[1:-1] == ours and process.info["username"] == me
    ]
