"""`mpiexec` with a host file, between two network namespaces that a cable of their own joins."""

import json
import subprocess
import sys
import sysconfig
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import ranks

ADDRESSES = "10.77.0.1", "10.77.0.2"
SCRIPT = """
import json, os
import mindspore as ms, numpy as np
from mindspore import communication as comm, nn
comm.init()
ms.set_context(mode=ms.GRAPH_MODE)
ms.set_auto_parallel_context(
    parallel_mode="data_parallel", gradients_mean=True, parameter_broadcast=True
)
rank, x = comm.get_rank(), np.load("x.npy")
net = nn.Dense(200, 200, "normal" if rank else "zeros", has_bias=False)
data = ms.dataset.NumpySlicesDataset((x, x), shuffle=False, num_shards=2, shard_id=rank)
ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 10.0)).train(1, data.batch(4))
np.save(f"weight{rank}", net.weight.asnumpy())
print(json.dumps([os.readlink("/proc/self/ns/net"), comm.get_local_rank_size()]))
if rank:
    raise OSError("the disk of the second is full")
ms.ops.Barrier()()
"""


def ip(words):
    return subprocess.run(["ip", *words.split()], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def computers():
    names = [f"mslab-{uuid.uuid4().hex[:8]}" for _ in ADDRESSES]
    with ExitStack() as stack:
        try:
            for name in names:
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
            ip(f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}")
        except (OSError, subprocess.CalledProcessError) as error:
            ranks.skip_or_fail(f"cannot make network namespaces: {getattr(error, 'stderr', error)}")
        for name, address in zip(names, ADDRESSES, strict=True):
            for words in (
                f"address add {address}/24 dev cable",
                "link set cable up",
                "link set lo up",
            ):
                ip(f"-n {name} {words}")
        deadline = time.monotonic() + ranks.PATIENCE  # MPI ignores a cable that is not up yet
        while not all("state UP" in ip(f"-n {name} link show cable") for name in names):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield names


@pytest.mark.slow
def test_training_and_a_failure_cross_a_network(computers, tmp_path):
    first, second = computers
    x = np.random.default_rng(0).normal(size=(32, 200)).astype("f")
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "hosts").write_text("".join(f"{address}:1\n" for address in ADDRESSES))
    # In place of ssh: skip its options and the host, and run the rest on the second computer.
    (login := tmp_path / "ssh").write_text(
        '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nshift\n'
        f'exec ip netns exec {second} sh -c "$*"\n'
    )
    login.chmod(0o700)
    mpiexec = [Path(sysconfig.get_path("scripts"), "mpiexec"), "-f", "hosts", "-n", "2"]
    mpiexec += ["-launcher", "ssh", "-launcher-exec", login, "-localhost", ADDRESSES[0]]
    process = subprocess.Popen(
        ["ip", "netns", "exec", first, *mpiexec, sys.executable, "-m", "mslab", "run", "train.py"],
        cwd=tmp_path,
        env=ranks.environment(UCX_TLS="tcp,self", UCX_NET_DEVICES="cable"),  # no shared memory
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    status, output, errors = ranks.finish(process)
    assert status and errors.count("OSError: the disk") == 1 and "rank 1 of 2" in errors, errors
    places = [json.loads(line) for line in output.splitlines() if line.startswith('["')]
    assert len({net for net, _ in places}) == 2 and [size for _, size in places] == [1, 1]
    expected = np.zeros((200, 200))
    for batch in x.reshape(4, 8, 200):
        expected -= 10 * 2 * (batch @ expected.T - batch).T @ batch / batch.size
    ours, theirs = (np.load(tmp_path / f"weight{rank}.npy") for rank in (0, 1))
    np.testing.assert_allclose(ours, expected, atol=1e-5)
    assert ours.tobytes() == theirs.tobytes()
    (cable,) = json.loads(ip(f"-n {second} -json -statistics link show cable"))
    assert cable["stats64"]["tx"]["bytes"] > 4 * ours.nbytes
