"""A real Dask scheduler and its workers, each in a process of its own, on loopback only.

with Cluster(tmp_path) as cluster:
    ...  # use cluster.address
    cluster.kill(0)  # or the process id of a worker, or of a process that it started
"""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

HOST = "127.0.0.1"


class Cluster:
    """Each worker has one thread, and its own working and temporary folder below `folder`."""

    def __init__(self, folder, workers=2, env=None):
        self.folder, self.count, self.env = Path(folder), workers, env or {}
        self.scheduler, self.workers = None, []

    def __enter__(self):
        try:
            self.scheduler = self._start("scheduler")
            self.address = self._ready(self.scheduler)
            self.workers = [self._start(f"worker{n}", self.address) for n in range(self.count)]
            for worker in self.workers:
                self._ready(worker)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for process in filter(None, [*self.workers, self.scheduler]):
            _kill(process, children=True)

    def add_worker(self):
        self.workers.append(self._start(f"worker{len(self.workers)}", self.address))
        self._ready(self.workers[-1])

    def kill(self, which=0, children=True):
        """End a worker without warning. With its `children`, that is like losing its machine."""
        if which >= len(self.workers):
            family = {which, *(parent.pid for parent in psutil.Process(which).parents())}
            [which] = [n for n, worker in enumerate(self.workers) if worker.pid in family]
        _kill(self.workers[which], children)

    def kill_scheduler(self):
        _kill(self.scheduler, children=True)

    def _start(self, name, *arguments):
        home = self.folder / name
        home.mkdir(parents=True, exist_ok=True)
        temporary = dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(home))
        with open(self.folder / f"{name}.log", "wb") as log:
            return subprocess.Popen(
                [sys.executable, "-P", __file__, *arguments],
                cwd=home,
                env=os.environ | temporary | self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def _ready(self, process):
        address = process.stdout.readline().decode().strip()
        assert address.startswith(f"tcp://{HOST}:"), f"see the logs in {self.folder}"
        return address


def _kill(process, children):
    if process.poll() is None:
        below = psutil.Process(process.pid).children(recursive=True) if children else []
        process.kill()
        for child in below:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.wait()
    process.stdin.close()
    process.stdout.close()


def _loopback_only(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.bind") else None
    if isinstance(address, tuple) and address[0] not in (HOST, "::1"):
        raise PermissionError(f"the test cluster stays on loopback, so not {address}")


async def _serve(scheduler=None):
    import dask
    from distributed import Scheduler, Worker
    from distributed.node import ServerNode

    ServerNode.start_http_server = lambda *args, **kwargs: None  # no dashboard, no health port
    quiet = {  # an idle cluster should cost no CPU
        "admin.tick.interval": "1s",
        "admin.system-monitor.interval": "10s",
        "worker.profile.enabled": False,
        "worker.memory.monitor-interval": "10s",
        "scheduler.http.routes": [],
        "worker.http.routes": [],
    }
    dask.config.set({f"distributed.{key}": value for key, value in quiet.items()})
    if scheduler:
        node = Worker(scheduler, host=HOST, nthreads=1, memory_limit=0, dashboard=False)
    else:
        node = Scheduler(host=HOST, port=0, dashboard=False)
    await node
    print(node.address, flush=True)
    os.dup2(2, 1)  # nobody reads the pipe from here on
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    await asyncio.to_thread(os.read, lifeline, 1)  # returns if the tests' process dies
    os._exit(0)


if __name__ == "__main__":
    sys.addaudithook(_loopback_only)
    asyncio.run(_serve(*sys.argv[1:]))
