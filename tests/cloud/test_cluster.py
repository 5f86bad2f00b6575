"""`connect` and `run_all`, against a real scheduler with two workers."""

import os
import socket
import subprocess
import sys
import time

import psutil
import pytest

from cluster import Cluster
from mslab.cloud.cluster import ClusterError, connect, run_all


def test_items_survive_a_worker_and_errors_name_what_went_away(tmp_path):
    def work(item):
        if item == 3:
            raise TimeoutError("no threes")
        if item == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return item * item

    with Cluster(tmp_path) as cluster, connect(cluster.address) as client:
        for process in [cluster.scheduler, *cluster.workers]:
            sockets = psutil.Process(process.pid).net_connections()
            assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]

        pairs = list(run_all(client, work, range(12)))
        assert sorted(item for item, _ in pairs) == list(range(12))
        results = dict(pairs)
        assert repr(results.pop(3)) == "TimeoutError('no threes')"
        assert results == {n: n * n for n in range(12) if n != 3}
        assert len(client.nthreads()) == 1

        drawn = []
        endless = (drawn.append(n) or (len, "data, not a task") for n in range(10**9))
        assert next(run_all(client, lambda pair: pair[1], endless))[1] == "data, not a task"
        assert len(drawn) < 10

        cluster.kill(0)
        cluster.kill(1)
        with pytest.raises(ClusterError, match=r"no worker for 0\.5 s.*dask worker tcp"):
            list(run_all(client, time.sleep, [0], patience=0.5))
        cluster.kill_scheduler()
        with pytest.raises(ClusterError, match="went away"):
            list(run_all(client, time.sleep, [0]))


def test_an_unreachable_scheduler_is_named():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, but not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"answers at {address}"), connect(address, 0.3):
            pass


@pytest.mark.parametrize("address", ["", None, "nonsense://127.0.0.1:1", "127.0.0.1:port"])
def test_a_malformed_address_gets_an_example(address):
    with pytest.raises(ClusterError, match=r"tcp://127\.0\.0\.1:8786"), connect(address, 0.3):
        pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[cloud\]"'), connect("127.0.0.1:1"):
        pass


def test_importing_loads_no_library():
    code = "import sys, mslab.cloud.cluster; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dask", "distributed", "fsspec", "s3fs", "psutil", "tqdm"}.intersection(loaded)
