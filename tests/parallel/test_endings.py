"""However one process ends, all end, and the cause is shown once."""

import os
import signal
import time
from pathlib import Path

import psutil
import pytest

import mslab as ms
import ranks

posix = pytest.mark.skipif(os.name == "nt", reason="needs signals")
START = """
import os, signal, sys, time, psutil
import mindspore as ms
from mindspore import nn, ops
from mindspore.communication import init, get_rank
init()
rank = get_rank()
"""
TRAIN = """
import numpy as np
class Tell(ms.Callback):
    def step_end(self, context):
        if context.original_args().cur_step_num == 3:
            open(f"{os.getpid()}.rank{rank}", "w").close()
ms.set_auto_parallel_context(parallel_mode="data_parallel", parameter_broadcast=True)
net, x = nn.Dense(200, 200), np.ones((8, 200), "f")
model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 1e-4))
saver = ms.ModelCheckpoint("net", "run", ms.CheckpointConfig(exception_save=True))
model.train(10**6, ms.dataset.NumpySlicesDataset((x, x)).batch(4), callbacks=[saver, Tell()])
"""


def run(code, folder, *arguments, **variables):
    (folder / "train.py").write_text(START + code)
    return ranks.run(2, "train.py", *arguments, folder=folder, **variables)


@pytest.fixture
def training(tmp_path):
    """A launcher whose two ranks are in the middle of training and saving, and those ranks."""
    launcher = ranks.start(2, "-c", START + TRAIN, folder=tmp_path, TMPDIR=str(tmp_path))
    deadline = time.monotonic() + ranks.PATIENCE
    while len(found := sorted(tmp_path.glob("*.rank?"), key=lambda path: path.suffix)) < 2:
        assert launcher.poll() is None and time.monotonic() < deadline, ranks.finish(launcher)
        time.sleep(0.05)
    processes = [psutil.Process(int(path.stem)) for path in found]
    yield launcher, processes
    launcher.kill()
    while any(map(lives, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not [*tmp_path.glob("mslab-ranks-*")]
    saved = [*(tmp_path / "run").glob("*.ckpt")]
    assert saved and all(ms.load_checkpoint(str(x))["weight"].shape == (200, 200) for x in saved)


def lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_error_on_one_rank_ends_one_that_is_busy(tmp_path):
    status, output, errors = run("print('so far'); rank and 1 / 0; time.sleep(999)", tmp_path)
    assert status == 1 and "so far" in output and "rank 1 of 2 has failed" in errors
    assert errors.count("ZeroDivisionError") == 1 and "KeyboardInterrupt" not in errors


def test_an_error_on_all_ranks_is_shown_once(tmp_path):
    status, _, errors = run("ops.Barrier()(); nn.Dense(2, 3)(ops.ones((1, 5)))", tmp_path)
    assert status == 1 and errors.count("has failed") == 1 and errors.count("ValueError") == 1


def test_a_rank_that_ends_early_is_named(tmp_path):
    status, _, errors = run("for _ in range(3 - rank): ops.AllReduce()(ops.ones(2))", tmp_path)
    assert status == 1 and errors.count("rank 1: the end of the program") == 1
    assert "rank 0: AllReduce(sum) of float32[2]" in errors and "train.py" in errors


@posix
def test_a_killed_rank_is_named_and_the_checkpoints_are_whole(training):
    launcher, processes = training
    maps = Path(f"/proc/{processes[0].pid}/maps")
    shared = [x for x in maps.read_text().split() if "/dev/shm/" in x] if maps.exists() else []
    processes[1].kill()
    status, _, errors = ranks.finish(launcher)
    assert status == 137 and errors.count("rank 1 of 2 was killed by SIGKILL") == 1
    assert "Traceback" not in errors and not any(map(os.path.exists, shared))


@posix
@pytest.mark.slow
def test_ctrl_c_reaches_the_ranks(training, tmp_path):
    launcher, _ = training
    launcher.send_signal(signal.SIGINT)
    status, _, errors = ranks.finish(launcher)
    assert status == 130 and errors.count("interrupted") == 1 and "Traceback" not in errors
    assert [*tmp_path.glob("run/*_breakpoint.ckpt")]


@posix
@pytest.mark.slow
def test_no_rank_outlives_a_killed_launcher(training):
    launcher, _ = training
    launcher.kill()
    assert ranks.finish(launcher)[0] == -signal.SIGKILL  # and the fixture looks for the ranks


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "expected", "words"),
    [
        ("rank and sys.exit(3); ops.Barrier()()", 3, "rank 1 of 2 has exited with status 3"),
        ("rank and os._exit(0); ops.Barrier()()", 1, "rank 1 of 2 ended abruptly"),
        (
            "ms.parallel.world.here.timeout = 0.5; time.sleep(999 * rank); ops.Barrier()()",
            1,
            "Rank 0 has waited 0.5 s for the others at Barrier",
        ),
    ],
)
def test_other_ways_to_go(tmp_path, code, expected, words):
    status, _, errors = run(code, tmp_path)
    assert status == expected and errors.count(words) == 1


def test_arguments_arrive_and_ranks_that_exchange_nothing_are_told(tmp_path):
    code = "print(rank, os.environ['MSLAB_THREADS'], sys.argv[1:])"
    status, output, errors = run(code, tmp_path, ":", "-n", "a b", MSLAB_THREADS="")
    threads = ms.kernels.machine.share_of_cores(2)
    assert sorted(output.splitlines()) == [f"{r} {threads} [':', '-n', 'a b']" for r in (0, 1)]
    assert status == 0 and errors.count("exchanged nothing") == 1
