"""Two processes against one, on two cores that do nothing else: `python benchmarks/parallel.py`.

The network is `term.py`'s resnet, with Adam and a batch of 64 in each process, which has one
thread. PyTorch's DistributedDataParallel on Gloo does the same. Runs are interleaved, and each
ratio is taken within one round. It ends with an estimate for machines on gigabit Ethernet.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import speed
import term

BATCH, WARM_UP_STEPS = 64, 4
SIZES = [2**power for power in range(7)]  # of a batch, and of a group of machines
# Assumed, not measured: TCP's payload on gigabit Ethernet, and one message through one switch.
BYTES_A_SECOND, LATENCY = 117e6, 100e-6
ONE_THREAD = dict.fromkeys(["MSLAB_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


# In each process


def seconds(action, times):
    for _ in range(WARM_UP_STEPS):
        action()
    start = time.perf_counter()
    for _ in range(times):
        action()
    return (time.perf_counter() - start) / times


def step_time(step, steps, batch=BATCH):
    x, y = map(term.api.tensor, term.pictures(batch))
    return seconds(lambda: step(x, y).item(), steps)


def with_mslab(what, steps):
    import mindspore as ms
    import term_mindspore
    from mindspore import communication, nn, ops

    term.api = term_mindspore
    communication.init()
    ms.set_context(mode=ms.GRAPH_MODE)
    if communication.get_group_size() > 1:
        ms.set_auto_parallel_context(
            parallel_mode="data_parallel", gradients_mean=True, parameter_broadcast=True
        )
    term.rng = term.np.random.default_rng(communication.get_rank())
    net = term.resnet().set_train()
    optimizer = nn.Adam(net.trainable_params(), 0.001)

    def new_step():
        return nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)

    if what == "batches":
        return {"steps": [step_time(new_step(), max(steps // 3, 1), size) for size in SIZES]}
    step = new_step()
    figures = {"step": step_time(step, steps)}
    ms.graph.stages(step)  # raises unless it ran as a graph
    grads = tuple(ops.zeros_like(each) for each in optimizer.parameters)
    figures["bytes"], figures["tensors"] = sum(g.nbytes for g in grads), len(grads)
    figures["reducer"] = seconds(lambda: step.grad_reducer(grads), steps)
    figures["meeting"] = seconds(ops.Barrier(), 10 * steps)
    return figures if communication.get_rank() == 0 else None


def with_torch(mode, steps, rank, size, store):
    import term_torch
    import torch

    term.api, term_torch.mode = term_torch, mode
    term.rng = term.np.random.default_rng(rank)
    net = term.resnet()
    net = net if mode == "eager" else net.to(memory_format=torch.channels_last)
    if size > 1:
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=size)
        # As in mslab, each process keeps its own BatchNorm statistics.
        net = torch.nn.parallel.DistributedDataParallel(
            net, forward_sync_buffers=False, gradient_as_bucket_view=True
        )
    optimizer = torch.optim.Adam(net.parameters(), 0.001, fused=True)

    def step(x, y):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        return loss

    figures = {"step": step_time(step, steps)}
    if size > 1:
        torch.distributed.destroy_process_group()
    return figures


# Starting them


def start(runner, *request):
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [*runner, __file__, "--process", json.dumps(request)]
    variables = os.environ | ONE_THREAD | loopback
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables)


def run_mslab(size, what="step"):
    runner = [sys.executable, "-m", "mslab", "run", "-n", str(size)]
    return speed.finish(start(runner, "mslab", what, options.steps))


def run_apart(size):
    """Processes that exchange nothing show how much this computer's cores can gain at best."""
    request = [sys.executable, "-m", "mslab", "run"], "mslab", "step", options.steps
    processes = [start(*request) for _ in range(size)]
    return max(map(speed.finish, processes), key=lambda figures: figures["step"])


def run_torch(size):
    with tempfile.TemporaryDirectory() as folder:
        store, request = Path(folder, "store").as_uri(), ("torch", options.layout, options.steps)
        processes = [start([options.torch], *request, rank, size, store) for rank in range(size)]
        return [speed.finish(process) for process in processes][0]  # noqa: RUF015


def compare():
    entrants = [(run, size) for run in (run_mslab, run_torch) for size in (1, 2)]
    entrants.insert(2, (run_apart, 2))
    rounds = [[run(size) for run, size in entrants] for _ in range(options.rounds)]
    one, two, apart, torch_one, torch_two = (
        [size * BATCH / each[place]["step"] for each in rounds]
        for place, (_, size) in enumerate(entrants)
    )

    def ratio(these, those):
        return speed.spread([a / b for a, b in zip(these, those, strict=True)], " times")

    print("Samples a second, with one process and with two:")
    for name, alone, both in [("mslab", one, two), ("PyTorch", torch_one, torch_two)]:
        rates = f"{statistics.median(alone):.0f}, {statistics.median(both):.0f}"
        print(f"  {name}: {rates}: {ratio(both, alone)}")
    print("Two of mslab against two of PyTorch:", ratio(two, torch_two))
    print("Two of mslab that exchange nothing, against one:", ratio(apart, one))
    return {key: statistics.median(each[1][key] for each in rounds) for key in rounds[0][1]}


# On paper


def exchange_time(machines, measured):
    """Two meetings, then a reduce-scatter and an all-gather, each of log2(N) messages in turn."""
    if machines == 1:
        return 0
    sent = 2 * (machines - 1) / machines * measured["bytes"]
    return measured["reducer"] + 4 * math.log2(machines) * LATENCY + sent / BYTES_A_SECOND


def estimate(measured):
    print(
        f"A step sends {measured['tensors']:.0f} gradients in one message of "
        f"{measured['bytes']:,.0f} bytes. Between two processes, the reducer takes "
        f"{1000 * measured['reducer']:.2f} ms, and a meeting {1e6 * measured['meeting']:.0f} us."
    )
    steps = dict(zip(SIZES, run_mslab(1, "batches")["steps"], strict=True))
    best_alone = max(size / step for size, step in steps.items())

    def gain(machines, batch):
        return machines * batch / (steps[batch] + exchange_time(machines, measured)) / best_alone

    def row(name, values):
        print(f"  {name:<34}", *[f"{value:7.1f}" for value in values])

    print("On gigabit Ethernet, on paper, against one machine at its best batch:")
    row("batch of each machine", SIZES)
    row("its step, ms (measured)", [1000 * step for step in steps.values()])
    for machines in (8, 64):
        name = f"gain of {machines} (exchange {1000 * exchange_time(machines, measured):.0f} ms)"
        row(name, [gain(machines, batch) for batch in SIZES])
    row("machines that share a batch of 64", SIZES)
    row("their gain", [gain(machines, BATCH // machines) for machines in SIZES])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--layout", choices=["channels_last", "eager"], default="channels_last")
    parser.add_argument("--torch", help="a Python with PyTorch (default: install one, as speed.py)")
    parser.add_argument("--environments", type=Path, default=speed.HERE / ".peers")
    parser.add_argument("--process", type=json.loads, help=argparse.SUPPRESS)
    options = speed.options = parser.parse_args()
    if options.process:
        framework, *request = options.process
        if figures := {"mslab": with_mslab, "torch": with_torch}[framework](*request):
            print(json.dumps(figures))
    else:
        sys.stdout.reconfigure(line_buffering=True)
        options.torch = options.torch or speed.python_of("torch")
        estimate(compare())
