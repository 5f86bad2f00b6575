"""`mslab run -n`: MPI's launcher starts a watcher for each rank, and each watcher its rank."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from mslab._base.notices import say
from mslab.kernels import machine
from mslab.kernels.library import library
from mslab.parallel import world
from mslab.parallel.ending import INTERRUPTED

MOST_PROCESSES = 64
_GRACE = 10  # seconds that the ranks have for ending, before they are killed
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
# Left to themselves, MPI's transports listen on every network that the computer is in.
_THIS_COMPUTER_ONLY = {
    "UCX_TLS": "self,sm",
    "FI_TCP_IFACE": _LOOPBACK,
    "FI_SOCKETS_IFACE": _LOOPBACK,
    "FI_UDP_IFACE": _LOOPBACK,
    "I_MPI_FABRICS": "shm",
}


def mpiexec() -> list[str]:
    """The command that starts processes here. MPICH's usual one would open a port to all."""
    name, *options = ["mpiexec", "-localonly"] if os.name == "nt" else ["mpiexec.gforker"]
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    homes = [Path(sysconfig.get_path("data", scheme)) for scheme in schemes]
    folders = [str(home / folder) for home in homes for folder in ("bin", "Library/bin")]
    found = shutil.which(name, path=os.pathsep.join(folders)) or shutil.which(name)
    if not find_spec("mpi4py") or not found:
        raise world.missing_extra(f"{'mpi4py' if found else name} was not found")
    return [found, *options]


def launch(count: int, command: list[str]) -> int:
    """Run `command` in `count` processes, and give the status of the first that fails, or 0."""
    watcher = [sys.executable, "-P", str(Path(__file__).with_name("watcher.py"))]
    starter = [*mpiexec(), "-n", str(count), *watcher]
    library()  # or each rank would compile the kernels
    with tempfile.TemporaryDirectory(prefix="mslab-ranks-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        # mpiexec would take a `:` among the script's arguments for its own.
        plan = {"command": command, "folder": name, "launcher": os.getpid()}
        variables = _environment(count) | {"MSLAB_LAUNCH": json.dumps(plan)}
        process = subprocess.Popen(
            starter, env=variables, stdin=subprocess.DEVNULL, start_new_session=True
        )
        usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            _wait(process, folder)
        finally:
            signal.signal(signal.SIGTERM, usual)
            _kill_all(process)
        return _outcome(folder, count, process.returncode)


def _environment(count: int) -> dict[str, str]:
    threads = os.environ.get("MSLAB_THREADS", "").strip() or str(machine.share_of_cores(count))
    shares = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], threads)
    theirs = ("PMI_", "OMPI_COMM_", "MPIEXEC_", world.JOINED)  # of a launcher that started us
    ours = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    unbuffered = dict.fromkeys(["MPIEXEC_STDOUTBUF", "MPIEXEC_STDERRBUF"], "NONE")
    return shares | ours | unbuffered | _THIS_COMPUTER_ONLY | {"MSLAB_THREADS": threads}


def _wait(process: subprocess.Popen, folder: Path) -> None:
    """Ctrl-C is passed on to the ranks. A second one ends them at once."""
    deadline = None
    while process.poll() is None and (deadline is None or time.monotonic() < deadline):
        try:
            time.sleep(0.05)
            if deadline is None and any((folder / x).exists() for x in ("stop", "interrupt")):
                deadline = time.monotonic() + _GRACE
        except KeyboardInterrupt:
            if (folder / "interrupt").exists():
                return
            (folder / "interrupt").touch()


def _kill_all(process: subprocess.Popen) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _outcome(folder: Path, count: int, own_status: int) -> int:
    if (folder / "interrupt").exists():
        return INTERRUPTED
    try:
        rank, status, is_explained = json.loads((folder / "stop").read_bytes())
    except (OSError, ValueError):
        if len(list(folder.glob("ended-*"))) == count:
            return 0
        say("MPI's launcher ended before the ranks did, so all are stopped.")
        return own_status if own_status > 0 else 1
    if status < 0:
        hint = " The system does that when memory runs out." * (status == -signal.SIGKILL)
        cause = signal.Signals(-status).name
        say(f"rank {rank} of {count} was killed by {cause}, so all are stopped.{hint}")
    elif not is_explained:
        say(f"rank {rank} of {count} ended abruptly with status {status}, so all are stopped.")
    return 128 - status if status < 0 else status or 1
