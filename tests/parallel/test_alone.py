"""One process without a launcher, and what is refused."""

import sys

import pytest
from mslab.communication import get_group_size, get_rank, init

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.compat import run
from mslab.kernels import machine
from mslab.parallel import launch


def step():
    net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD([net.weight], 0.25))


@pytest.mark.parametrize("backend", [None, "hccl", "nccl", "mccl"])
def test_a_group_of_one_needs_no_mpi(backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    init(backend)
    ms.set_auto_parallel_context(parallel_mode="data_parallel", parameter_broadcast=True)
    train, x = step(), Tensor([[1.0]])
    assert (get_rank(), get_group_size(), train.reducer_flag) == (0, 1, True)
    assert [train(x, 4 * x).item() for _ in range(2)] == [9, 2.25]
    for op in (ops.AllReduce(), ops.AllGather(), ops.ReduceScatter()):
        assert op(3 * x).tolist() == [[3]]


def test_init_comes_first():
    assert (get_rank(), get_group_size()) == (0, 1)
    ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL)
    for call in (step, lambda: ops.AllReduce()(ops.ones(1))):
        with pytest.raises(RuntimeError, match=r"init\(\) first"):
            call()


@pytest.mark.parametrize("name", ["RANK_SIZE", "MS_WORKER_NUM"])
def test_another_launchers_process_does_not_train_alone_in_silence(name, monkeypatch):
    monkeypatch.setenv(name, "8")
    with pytest.raises(RuntimeError, match="mslab run -n 8"):
        init()


def test_without_the_extra_the_errors_say_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert run.main(["-n", "2", "-c", "pass"]) == 2
    assert 'pip install ".[parallel]"' in capsys.readouterr().err
    monkeypatch.setenv("PMI_SIZE", "2")
    with pytest.raises(ImportError, match=r"\[parallel\]"):
        init()
    monkeypatch.setenv("MSLAB_PARALLEL_TIMEOUT", "soon")
    with pytest.raises(ValueError, match="MSLAB_PARALLEL_TIMEOUT"):
        init()


@pytest.mark.parametrize("count", ["0", "-1", "two", str(launch.MOST_PROCESSES + 1)])
def test_a_bad_number_of_processes(count, capsys):
    with pytest.raises(SystemExit):
        run.main(["-n", count, "-c", "pass"])
    assert "-n" in capsys.readouterr().err.splitlines()[-1]


def test_the_cores_are_shared_out(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(24), raising=False)
    monkeypatch.setattr(machine, "cpu_quota", lambda: 20)
    assert [machine.share_of_cores(n) for n in (1, 2, 4, 7, 64)] == [8, 8, 5, 2, 1]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"parallel_mode": "semi_auto_parallel"}, "SEMI_AUTO_PARALLEL"),
        ({"parallel_mode": "auto_parallel"}, r"\.AUTO_PARALLEL"),
        ({"parallel_mode": "hybrid_parallel"}, "HYBRID_PARALLEL"),
        ({"pipeline_stages": 2}, "pipeline_stages=2"),
        ({"full_batch": True}, "full_batch=True"),
        ({"gradient_mean": True}, "Did you mean 'gradients_mean'"),
    ],
)
def test_other_ways_are_refused_by_name(settings, words):
    with pytest.raises(ValueError, match=words):
        ms.set_auto_parallel_context(parameter_broadcast=True, **settings)
    assert ms.get_auto_parallel_context("parameter_broadcast") is False


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: init("gloo"), "backend_name"),
        (lambda: nn.SyncBatchNorm(2, process_groups=[[0]]), "only the group of all"),
        (lambda: get_rank("pair"), "only the group of all"),
        (lambda: ops.AllReduce("mean")(ops.ones(1)), "op must be one of"),
        (lambda: ops.AllGather()(Tensor(1.0)), "scalar"),
        (lambda: ops.Broadcast(0)(ops.ones(1)), "tuple"),
        (lambda: ops.Broadcast(1)((ops.ones(1),)), "ranks are 0 to 0"),
        (lambda: ms.grad(ops.ReduceScatter("max"))(ops.ones(1)), "SUM only"),
        (lambda: nn.DistributedGradReducer(step().weights)(()), "1 gradients"),
    ],
)
def test_bad_arguments(call, words):
    init()
    with pytest.raises((TypeError, ValueError, RuntimeError), match=words):
        call()


def test_the_helpers_that_copied_steps_ask():
    from mslab.nn.wrap.grad_reducer import DistributedGradReducer
    from mslab.parallel._auto_parallel_context import auto_parallel_context
    from mslab.parallel._utils import _get_device_num, _get_gradients_mean

    init()
    ms.context.set_auto_parallel_context(parallel_mode="data_parallel", mirror_mean=True)
    auto_parallel_context().set_all_reduce_fusion_split_indices([85, 160])
    reducer = DistributedGradReducer(step().weights, _get_gradients_mean(), _get_device_num())
    assert (reducer.mean, reducer.degree, [*reducer.get_parameters()]) == (True, 1, [])
