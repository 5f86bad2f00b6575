"""Threads, the cache and the checks, each in a process of its own."""

import os
import subprocess
import sys

import pytest

from mslab.kernels import library, machine

TRAINING = """
import hashlib, numpy as np, mslab as ms
from mslab import nn
ms.set_seed(1)
ms.set_context(mode=ms.GRAPH_MODE)
net = nn.SequentialCell(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2, 2),
    nn.Conv2d(16, 32, 3), nn.Tanh(), nn.Flatten(), nn.Dense(3200, 150), nn.Dense(150, 4))
with_loss = nn.WithLossCell(net, nn.CrossEntropyLoss()).set_train()
step = nn.TrainOneStepCell(with_loss, nn.Adam(net.trainable_params()))
for batch in [48, 48, 48, 10]:
    labels = ms.Tensor(np.arange(batch) % 4, ms.int32)
    step(ms.Tensor(np.random.rand(batch, 3, 20, 20), ms.float32), labels)
print(hashlib.sha256(b"".join(p.asnumpy().tobytes() for p in net.get_parameters())).hexdigest())
"""


def python(code, **settings):
    run = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, run.stderr
    return run


def test_any_number_of_threads_gives_the_same_bits():
    assert len({python(TRAINING, MSLAB_THREADS=count).stdout for count in "1237"}) == 1


def test_cached_kernels_load_without_numba_or_a_word_and_idle_threads_go_to_sleep():
    library.library()
    wait = """
import sys, time
from mslab.kernels import machine, threads
assert "numba" not in sys.modules
while machine.NATIVE and not machine.CHECKED and len(threads.team()._sleepers) < 2:
    time.sleep(0.01)
"""
    assert python(TRAINING + wait, MSLAB_THREADS="3").stderr == ""


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """An empty cache, and a stand-in for the slow build that counts its calls."""
    calls = []

    def build(*args, **kwargs):
        calls.append(args)
        return subprocess.CompletedProcess(args, 0, b"noise" + library.START + b"machine code")

    monkeypatch.setattr(library.subprocess, "run", build)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return calls


def test_compiling_says_so_and_a_damaged_cache_is_not_loaded(builds, capsys):
    assert library._cached() is None
    assert library._compile() == library._cached() == b"machine code"
    assert "compiling" in capsys.readouterr().err
    (path,) = library._cache_files()
    path.write_bytes(path.read_bytes()[:-1])
    assert library._cached() is None


def test_a_cache_that_cannot_be_written_gives_way_to_the_next(
    builds, monkeypatch, tmp_path, capsys
):
    (tmp_path / "file").touch()
    places = [tmp_path / "file" / "kernels.bin", tmp_path / "second" / "kernels.bin"]
    monkeypatch.setattr(library, "_cache_files", lambda: places)
    library._compile()
    assert library._cached() == b"machine code"
    places.pop()
    assert library._compile() == b"machine code"
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


OVERRUN = """
import numpy as np, pytest
from mslab.kernels.block import Block
from mslab.kernels.program import Program, Table
x, program = Block.of(np.zeros(200, np.float32)[:100]), Program()
program.add("add_parts", 1, x=x, out=x, parts=2, count=51, tasks=1)
with pytest.raises(IndexError):
    Table(program.jobs, [x.memory]).run((x.memory.array,))
"""


@pytest.mark.once
@pytest.mark.slow
def test_two_processes_fill_one_cache_and_then_no_kernel_leaves_its_bounds(tmp_path):
    settings = {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_DISABLE_JIT": "0",
    }
    command = [sys.executable, "-m", "mslab.kernels"]
    both = [subprocess.Popen(command, env=os.environ | settings) for _ in range(2)]
    assert [process.wait(600) for process in both] == [0, 0]
    assert len(list(tmp_path.iterdir())) == 1
    assert "compiling" not in python(OVERRUN, **settings).stderr
    twins = os.path.join(os.path.dirname(__file__), "test_twins.py")
    python(f"import pytest; raise SystemExit(pytest.main(['-q', {twins!r}]))", **settings)


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2.5),
        (
            "3:cpu,cpuacct:/",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
            0.5,
        ),
        (
            "3:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            float("inf"),
        ),
    ],
)
def test_the_quota_of_a_control_group_is_read(tmp_path, group, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {
        "proc/self/cgroup": group
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.cpu_quota(tmp_path) == cores


def test_threads_follow_affinity_quota_and_the_setting(monkeypatch):
    monkeypatch.delenv("MSLAB_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 4, 5}, raising=False)
    for quota, count in [(float("inf"), 3), (2.5, 2), (0.5, 1)]:
        monkeypatch.setattr(machine, "cpu_quota", lambda quota=quota: quota)
        assert machine.thread_count() == count
    monkeypatch.setenv("MSLAB_THREADS", "many")
    with pytest.raises(ValueError, match="MSLAB_THREADS"):
        machine.thread_count()
