"""Each rank runs all these checks, and writes down how they went. `test_together.py` reads that.

The expected values come from NumPy, or from one process that is given the whole batch.
"""

import json
import os
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import mindspore as ms
import mindspore.dataset as ds
import numpy as np
import psutil
from mindspore import Tensor, nn, ops
from mindspore.communication import GlobalComm, get_group_size, get_local_rank, get_rank, init
from mindspore.train import Callback, EarlyStopping, Model, ModelCheckpoint, SummaryCollector
from numpy.testing import assert_allclose, assert_array_equal

BEFORE_INIT = dict(os.environ)
ms.set_context(device_target="GPU", device_id=int(os.environ["DEVICE_ID"]))
init("nccl")
RANK, SIZE, BATCH = get_rank(), get_group_size(), 4
MODES = ms.PYNATIVE_MODE, ms.GRAPH_MODE
random = np.random.default_rng(0)
ROWS = 3 * SIZE * BATCH + SIZE  # the last batch is short
X, Y = random.normal(size=(ROWS, 1, 6, 6)).astype("f"), random.integers(3, size=ROWS, dtype="i")
ALL = random.uniform(0.5, 2, (SIZE, 2 * SIZE, 3)).astype("f")  # a tensor for each rank
LOSS = nn.CrossEntropyLoss()


@contextmanager
def raises(kind, *words):
    try:
        yield
    except kind as error:
        assert all(word in str(error) for word in words), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def network(seed=1, *more):
    ms.set_seed(seed)
    layers = nn.Conv2d(1, 4, 3), *more, nn.ReLU(), nn.Flatten(), nn.Dense(144, 3)
    return nn.SequentialCell(*layers).set_train()


def momentum(net, rate=0.05):
    return nn.Momentum(net.trainable_params(), rate, 0.9)


def share(**settings):
    ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL, **settings)


def shard():
    rows = list(zip(X, Y, strict=True))
    source = ds.GeneratorDataset(rows, ["x", "y"], shuffle=False, num_shards=SIZE, shard_id=RANK)
    return source.batch(BATCH)


def weights(net):
    return np.concatenate([each.asnumpy().ravel() for each in net.trainable_params()])


def alone(net, rate=0.05):
    """The weights after two epochs of one process on the whole batches."""
    ms.reset_auto_parallel_context()
    data = ds.NumpySlicesDataset((X, Y), shuffle=False).batch(SIZE * BATCH)
    start = weights(net)
    Model(net, LOSS, momentum(net, rate)).train(2, data)
    assert np.abs(weights(net) - start).max() > 0.01
    return weights(net)


def gathered(array):
    return ops.AllGather()(Tensor(np.asarray(array)[None])).asnumpy()


def assert_trained_as(net, expected):
    assert_allclose(weights(net), expected, atol=1e-5)
    assert len({each.tobytes() for each in gathered(weights(net))}) == 1


def op_names(compiled):
    return [node.op.name for node in [*ms.graph.stages(compiled).values()][-1].nodes]


def check_the_environment():
    assert GlobalComm.WORLD_COMM_GROUP == "nccl_world_group"
    assert gathered(RANK).tolist() == list(range(SIZE))
    for name in ("RANK_ID", "MS_NODE_ID", "OMPI_COMM_WORLD_RANK"):
        assert BEFORE_INIT[name] == str(RANK)
    for name in ("RANK_SIZE", "MS_WORKER_NUM", "OMPI_COMM_WORLD_SIZE"):
        assert BEFORE_INIT[name] == str(SIZE)
    assert BEFORE_INIT["DEVICE_ID"] == str(get_local_rank())


def check_nothing_listens_beyond_loopback():
    ours = [psutil.Process(), *psutil.Process().parents()[:3]]  # watcher, mpiexec and launcher
    assert "-n" in ours[-1].cmdline()
    addresses = {each.laddr.ip for process in ours for each in process.net_connections()}
    assert addresses <= {"127.0.0.1", "::1"}, addresses


def check_values_of_the_collectives():
    x = Tensor(ALL[RANK])
    for name, function in {"sum": np.sum, "max": np.max, "min": np.min, "prod": np.prod}.items():
        assert_allclose(ops.AllReduce(name)(x).asnumpy(), function(ALL, 0), rtol=1e-6)
    assert_allclose(ops.AllReduce("avg")(x.T).asnumpy(), ALL.mean(0).T, rtol=1e-6)
    assert_array_equal(ops.AllGather()(x.T).asnumpy(), np.concatenate([each.T for each in ALL]))
    assert_allclose(ops.ReduceScatter()(x).asnumpy(), ALL.sum(0)[2 * RANK :][:2], rtol=1e-6)
    first, second = ops.Broadcast(1)((x.T, Tensor(RANK)))
    assert first.tolist() == ALL[1].T.tolist() and second.item() == 1 and second.shape == ()
    for dtype in (ms.float16, ms.float64, ms.int8, ms.int64, ms.bool_):
        total = ops.AllReduce()(Tensor(RANK > 0).astype(dtype))
        assert total.dtype == dtype and total.item() == (True if dtype == ms.bool_ else SIZE - 1)
    assert ops.AllReduce()(ops.zeros((0, 2))).shape == (0, 2)
    assert_array_equal(x.asnumpy(), ALL[RANK])


def check_gradients_of_the_collectives():
    """Against finite differences of the sum of all ranks' losses."""
    cases = [
        *[
            (ops.AllReduce(name), lambda a, r, f=f: f(a, 0))
            for name, f in zip(
                ["sum", "max", "prod", "avg"], [np.sum, np.max, np.prod, np.mean], strict=True
            )
        ],
        (ops.AllGather(), lambda a, r: np.concatenate(a)),
        (ops.ReduceScatter(), lambda a, r: a.sum(0)[2 * r :][:2]),
    ]
    for op, twin in cases:
        expected = np.zeros(ALL[0].shape)
        for place in np.ndindex(expected.shape):
            for sign in (1, -1):
                moved = ALL.astype(float)
                moved[RANK][place] += sign * 1e-6
                total = sum(((r + 1) * twin(moved, r) ** 2).sum() for r in range(SIZE))
                expected[place] += sign * total / 2e-6
        gradient = ms.jit(ms.grad(lambda x, op=op: ((RANK + 1) * op(x) ** 2).sum()))
        for _ in range(2):
            assert_allclose(gradient(Tensor(ALL[RANK])).asnumpy(), expected, rtol=1e-4, atol=1e-4)
    through = ms.grad(lambda x: (ops.Broadcast(0)((x,))[0] * (RANK + 2)).sum())
    assert through(Tensor([1.0])).item() == RANK + 2


def check_a_graph_keeps_each_collective_in_its_place():
    reduce, gather = ops.AllReduce(), ops.AllGather()

    def function(x):
        reduce(x)  # unused
        constant = gather(ops.ones(1) * RANK)
        return reduce(x * 2), reduce(x * 2), constant

    compiled = ms.jit(function)
    for value in (1.0, 2.0, 3.0):
        first, second, constant = (compiled if RANK else function)(Tensor([value]))
        assert first.item() == second.item() == 2 * value * SIZE
        assert constant.tolist() == list(range(SIZE))
    if RANK:
        collectives = [name for name in op_names(compiled) if name.startswith("All")]
        assert collectives == ["AllReduce", "AllGather", "AllReduce", "AllReduce"]


def check_model_train():
    expected = alone(network())
    for mode in MODES:
        for sink in (False, True):
            ms.set_context(mode=mode)
            share(gradients_mean=True, device_num=SIZE)
            model = Model(net := network(), LOSS, momentum(net))
            model.train(2, shard(), dataset_sink_mode=sink)
            assert_trained_as(net, expected)
    assert "AllReduceGradients" in op_names(model.train_network)


def check_gradients_are_summed_unless_the_mean_is_asked_for():
    expected = alone(network(), 0.02 * SIZE)
    share()
    Model(net := network(), LOSS, momentum(net, 0.02)).train(2, shard())
    assert_trained_as(net, expected)


def check_a_subclass_and_a_step_written_by_hand():
    class Step(nn.TrainOneStepCell):
        def construct(self, x, y):
            loss = self.network(x, y)
            grads = self.grad(self.network, self.weights)(x, y, ops.ones_like(loss))
            self.optimizer(self.grad_reducer(grads))
            return loss

    def subclassed(net):
        return Step(nn.WithLossCell(net, LOSS), momentum(net))

    def by_hand(net):
        optimizer = momentum(net)
        reducer = nn.DistributedGradReducer(optimizer.parameters)
        gradient = ms.value_and_grad(lambda x, y: LOSS(net(x), y), None, optimizer.parameters)

        def step(x, y):
            loss, grads = gradient(x, y)
            optimizer(reducer(grads))
            return loss

        return ms.jit(step) if ms.get_context("mode") == ms.GRAPH_MODE else step

    expected = alone(network())
    share(gradients_mean=True, parameter_broadcast=True)
    for mode in MODES:
        ms.set_context(mode=mode)
        for make in (subclassed, by_hand):
            step = make(net := network(seed=1 + RANK))
            for x, y in [*shard(), *shard()]:
                step(x, y)
            assert_trained_as(net, expected)
            assert mode == ms.PYNATIVE_MODE or "AllReduceGradients" in op_names(step)


def check_weights_that_differ_are_broadcast_or_refused():
    expected = alone(network())
    share(gradients_mean=True)
    with raises(RuntimeError, "Rank 1 has other values in 0.weight", "parameter_broadcast"):
        Model(net := network(1 + RANK), LOSS, momentum(net)).train(1, shard())
    share(parameter_broadcast=True)
    if RANK == 0:  # making a Model exchanges nothing
        Model(net, LOSS, momentum(net), {"acc"}).eval(shard())
    model = Model(net := network(7), LOSS, momentum(net))
    if RANK == 0:
        ms.load_param_into_net(net, network().parameters_dict())
    model.train(2, shard())
    assert_trained_as(net, expected)


def check_drift_is_refused_and_rounding_is_repaired():
    share(gradients_mean=True)
    for mode in MODES:
        ms.set_context(mode=mode)
        step = nn.TrainOneStepCell(nn.WithLossCell(net := network(), LOSS), momentum(net))
        batch, weight = next(iter(shard())), net.trainable_params()[0]
        for _ in range(3):
            ops.assign(weight, weight * (1 + 2e-7 * RANK))
            step(*batch)
            assert_trained_as(net, weights(net))
        step.optimizer.learning_rate.set_data(0.05 + 0.01 * RANK)
        step(*batch)
        with raises(RuntimeError, "other values", "learning rate"):
            step(*batch)


def check_a_layerwise_parameter_stays_each_ranks_own():
    own = ms.Parameter([float(RANK)], "own", layerwise_parallel=True)
    reducer = nn.DistributedGradReducer([own, ms.Parameter([1.0], "shared")], True, 2 * SIZE)
    assert [g.item() for g in reducer((own * 1, Tensor([4.0])))] == [RANK, 2]


def check_batch_norm_keeps_statistics_of_its_own():
    share(gradients_mean=True)
    net = network(1, norm := nn.BatchNorm2d(4), nn.Dropout(p=0.2))
    ms.set_seed(RANK)
    Model(net, LOSS, momentum(net)).train(1, shard())
    assert_trained_as(net, weights(net))
    assert len({each.tobytes() for each in gathered(norm.moving_mean.asnumpy())}) == SIZE


def check_sync_batch_norm_equals_batch_norm_on_the_whole_batch():
    expected = alone(network(1, whole := nn.BatchNorm2d(4)))
    share(gradients_mean=True)
    for mode in MODES:
        ms.set_context(mode=mode)
        model = Model(net := network(1, norm := nn.SyncBatchNorm(4)), LOSS, momentum(net))
        model.train(2, shard())
        assert_trained_as(net, expected)
        for ours, theirs in zip(norm.get_parameters(), whole.get_parameters(), strict=True):
            assert_allclose(ours.asnumpy(), theirs.asnumpy(), atol=1e-5)
    assert op_names(model.train_network).count("AllReduce") == 4


def check_shuffled_shards_cover_the_data_whatever_the_seeds():
    ms.set_seed(RANK)
    data = ds.NumpySlicesDataset(np.arange(5 * SIZE - 1), num_shards=SIZE, shard_id=RANK)
    for _ in range(2):
        assert set(gathered([row[0].item() for row in data]).ravel()) == set(range(5 * SIZE - 1))


def check_unequal_shards_are_refused():
    share()
    with raises(ValueError, "rank 1: 3", "num_shards"):
        Model(net := network(), LOSS, momentum(net)).train(1, shard().take(3 if RANK == 1 else 4))


def check_ranks_that_disagree_are_told_how():
    x = ops.ones(2)
    with raises(RuntimeError, "rank 1: AllGather of float32[2]", "AllReduce(sum) of float32[2]"):
        (ops.AllGather() if RANK == 1 else ops.AllReduce())(x)
    with raises(RuntimeError, "rank 1: AllReduce(sum) of float32[1]"):
        ops.AllReduce()(x[:1] if RANK == 1 else x)
    with raises(RuntimeError, "Broadcast from rank 1"):
        ops.Broadcast(RANK)((x,))
    share(device_num=8)
    with raises(ValueError, f"device_num=8, but here it is {SIZE}"):
        Model(net := network(), LOSS, momentum(net))


def check_an_overflow_on_one_rank_skips_the_step_on_all():
    share(gradients_mean=True)
    for mode in MODES:
        ms.set_context(mode=mode)
        scale, net = nn.DynamicLossScaleUpdateCell(1024.0, 2, 100), network()
        step = nn.TrainOneStepWithLossScaleCell(nn.WithLossCell(net, LOSS), momentum(net), scale)
        x, y = next(iter(shard()))
        assert not step(x, y)[1]
        before = weights(net)
        assert step(x * (np.inf if RANK == 1 else 1), y)[1] and step.scale_sense.item() == 512
        assert_array_equal(weights(net), before)
        assert step.get_overflow_status(None, Tensor(np.inf if RANK == 1 else 0.0))


def check_all_ranks_stop_when_one_asks():
    class Stop(Callback):
        def on_train_step_end(self, context):
            if context.original_args().cur_step_num == 2:
                context.request_stop()

    class Judge(Callback):
        def on_train_epoch_end(self, context):
            model.eval(shard())
            context.request_stop()

    share(gradients_mean=True)
    for callback, steps in [(Stop(), 2), (Judge(), 4)]:
        model = Model(net := network(), LOSS, optimizer := momentum(net), {"acc"})
        model.train(5, shard(), callbacks=[callback] if RANK == 1 else [])
        assert optimizer.global_step.item() == steps
    stop = EarlyStopping("loss", min_delta=100, patience=1)
    model.train(5, shard(), callbacks=stop)
    assert stop.stopped_epoch == 2 and len(set(gathered(stop.best))) == 1


def check_ranks_keep_their_files_apart():
    share(gradients_mean=True)
    for turn in range(2):
        ms.save_checkpoint({"who": Tensor([RANK, turn])}, "same.ckpt")
        assert ms.load_checkpoint("same.ckpt")["who"].tolist() == [RANK, turn]
    ms.save_checkpoint({"who": Tensor(RANK)}, f"own{RANK}")
    savers = [ModelCheckpoint("net", folder) for folder in ("shared", f"folder{RANK}")]
    collector = SummaryCollector("summary", collect_freq=1)
    profiler = ms.Profiler(output_path="summary")
    Model(net := network(), LOSS, momentum(net)).train(2, shard(), callbacks=[*savers, collector])
    profiler.analyse()
    ops.Barrier()()
    kept = [ms.load_checkpoint(str(path.absolute())) for path in Path().glob("same_*.ckpt")]
    assert len(kept) == SIZE - 1 and Path("same.ckpt").exists()
    assert Path(f"own{RANK}.ckpt").exists() and Path(f"folder{RANK}/net-2_4.ckpt").exists()
    assert len([*Path("shared").glob("*.ckpt")]) == 5 * SIZE
    assert len([*Path("shared").glob("net_rank_?-2_4.ckpt")]) == SIZE - 1
    for pattern in ("*_MS", "profile.*.json"):
        assert len({path.parent for path in Path("summary").rglob(pattern)}) == SIZE


def check_tools_on_one_rank_exchange_nothing():
    from mslab import debug

    class Centred(nn.Cell):
        def __init__(self):
            super().__init__()
            self.reduce = ops.AllReduce("avg")

        def construct(self, x):
            return x - self.reduce(x.mean())

    share(gradients_mean=True)
    for mode in MODES:
        ms.set_context(mode=mode)
        model = Model(net := network(1, Centred()), LOSS, momentum(net))
        if RANK == 0:
            x, y = next(iter(shard()))
            names = [event.name for event in debug.record(model.train_network, x, y).ops]
            assert "AllReduce" in names and "AllReduceGradients" in names
            with debug.Doctor(verbose=False) as doctor:
                model.train(3, shard())
            assert not doctor.report.findings, str(doctor.report)
        else:
            model.train(3, shard())
        assert_trained_as(net, weights(net))


def check_waiting_leaves_the_core_to_others():
    ops.Barrier()()
    used, began = time.process_time(), time.monotonic()
    time.sleep(1 if RANK == 0 else 0)
    ops.Barrier()()
    assert time.process_time() - used < 0.25 * (time.monotonic() - began)


results = {}
for name in [name for name in globals() if name.startswith("check_")]:
    ms.set_context(mode=ms.PYNATIVE_MODE)
    ms.reset_auto_parallel_context()
    try:
        results[name] = globals()[name]()
    except Exception:
        results[name] = traceback.format_exc()
    Path(f"results{RANK}.json").write_text(json.dumps(results))
