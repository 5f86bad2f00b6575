"""A real S3 server on loopback, and jobs that touch nothing of the user's."""

import json
import os
import shutil
import socket
import subprocess
import textwrap
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from mslab.cloud import jobs, storage

HOST = "127.0.0.1"
PATIENCE = 120  # seconds; only a failing test waits this long


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    """No keys, proxies or jobs of the user's, and no connection that leaves this computer."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "S3_", "MSLAB_JOBS")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws credentials"))
    monkeypatch.setenv("MSLAB_JOBS_DIR", str(tmp_path / "jobs 作业"))
    monkeypatch.chdir(tmp_path)
    refused = []

    def guard(real, host_of):
        def guarded(*args, **kwargs):
            if (host := host_of(*args)) != HOST:
                refused.append(host)
                raise PermissionError(f"the tests stay on loopback, so not {host}")
            return real(*args, **kwargs)

        return guarded

    connect = guard(socket.socket.connect, lambda _, address: address[0])
    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(socket, "getaddrinfo", guard(socket.getaddrinfo, lambda host, *_: host))
    yield
    for job in jobs.list_jobs():
        if not job.finished:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(job._runner[0]).kill()
    assert not refused


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


@pytest.fixture(name="until")
def _until():
    return until


@pytest.fixture
def script(tmp_path):
    """Writes `code/train.py`, in which `args` holds the arguments and `out` is the train URL."""

    def write(body):
        opening = (
            "import os, subprocess, sys, time\nfrom pathlib import Path\n"
            "args = dict(each[2:].split('=', 1) for each in sys.argv[1:])\n"
            "out = Path(args['train_url'])\n"
        )
        (tmp_path / "code").mkdir(exist_ok=True)
        (tmp_path / "code/train.py").write_text(opening + textwrap.dedent(body), encoding="utf-8")

    return write


class Seaweed:
    key, secret = "TESTKEY4F7Q2", "test-secret-9xK2mP4v"

    def __init__(self, program, folder):
        self.program, self.folder, self.process = program, folder, None

    def start(self):
        home = self.folder / uuid.uuid4().hex[:8]
        home.mkdir()
        keys = [{"accessKey": self.key, "secretKey": self.secret}]
        user = {"name": "learner", "credentials": keys, "actions": ["Admin"]}
        (home / "s3.json").write_text(json.dumps({"identities": [user]}))
        parts = ("master", "volume", "filer", "s3")
        with ExitStack() as held:
            self.ports = {
                f"{part}.{kind}": held.enter_context(socket.create_server((HOST, 0))).getsockname()[
                    1
                ]
                for part in parts
                for kind in ("port", "port.grpc")
            }
        options = self.ports | {
            "ip": HOST,
            "ip.bind": HOST,
            "s3.ip.bind": HOST,
            "master.telemetry": "false",
            "s3.port.iceberg": 0,
            "s3.config": "s3.json",
            "dir": ".",
            "master.volumeSizeLimitMB": 128,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "master.raftHashicorp": "true",  # which elects itself sooner
        }
        command = [self.program, "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]
        with open(home / "log", "wb") as log:
            self.process = subprocess.Popen(command, cwd=home, stdout=log, stderr=log)
        self.endpoint = f"http://{HOST}:{self.ports['s3.port']}"

        def listening():
            assert self.process.poll() is None, (home / "log").read_text()
            sockets = psutil.Process(self.process.pid).net_connections()
            found = {each.laddr for each in sockets if each.status == "LISTEN"}
            assert {each.ip for each in found} <= {HOST}
            return {each.port for each in found} >= set(self.ports.values())

        until(listening)

    def kill(self):
        if self.process and self.process.poll() is None:
            sockets = psutil.Process(self.process.pid).net_connections("all")
            self.process.kill()
            self.process.wait()
            for each in sockets:  # the files of its Unix sockets
                if isinstance(each.laddr, str) and "seaweedfs" in each.laddr:
                    Path(each.laddr).unlink(missing_ok=True)


@pytest.fixture(scope="session")
def _seaweed(tmp_path_factory):
    if not (program := shutil.which("weed")):
        reason = "SeaweedFS's `weed` is not on PATH. Install the conda-forge package seaweedfs."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    server = Seaweed(program, tmp_path_factory.mktemp("seaweed"))
    yield server
    server.kill()


@pytest.fixture
def server(_seaweed, _apart, monkeypatch):
    """The running server, with its endpoint and keys in the usual variables."""
    if not _seaweed.process or _seaweed.process.poll() is not None:
        _seaweed.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", _seaweed.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", _seaweed.key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", _seaweed.secret)
    return _seaweed


@pytest.fixture
def bucket(server):
    """The address of an empty folder in a bucket."""
    storage.make_folder("s3://course")
    return f"s3://course/{uuid.uuid4().hex[:8]}"
