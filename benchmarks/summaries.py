"""What recording costs: an epoch of LeNet-5 with SummaryCollector, Profiler or neither.

    python benchmarks/summaries.py MNIST_FOLDER [--mode pynative]

Each measurement is one whole call of `model.train`, with its data pipeline, and with opening and
closing the files. The variants take turns, in changing order.
"""

import argparse
import hashlib
import statistics
import tempfile
import time
from pathlib import Path

from overhead import row, take_turns

import mslab as ms
from mslab import nn
from mslab.dataset import MnistDataset, transforms, vision
from mslab.train import Model, SummaryCollector

VARIANTS = {
    "neither": lambda folder: [],
    "SummaryCollector(folder)": lambda folder: [SummaryCollector(folder)],
    "SummaryCollector(folder, collect_freq=10)": lambda folder: [SummaryCollector(folder, 10)],
    "Profiler()": lambda folder: [],
}


def lenet(folder, samples):
    ms.set_seed(1)
    net = nn.SequentialCell(
        nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2),
        nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten(),
        nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10),
    )  # fmt: skip
    steps = [vision.Resize((32, 32)), vision.Rescale(1 / 255, 0)]
    steps += [vision.Normalize((0.1307,), (0.3081,)), vision.HWC2CHW()]
    data = MnistDataset(f"{folder}/train", num_samples=samples, shuffle=True).map(steps, "image")
    data = data.map(transforms.TypeCast(ms.int32), "label").batch(32, drop_remainder=True)
    data.get_dataset_size()
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    return Model(net, loss, nn.Momentum(net.trainable_params(), 0.01, 0.9)), data


def measure(name, args):
    model, data = lenet(args.data, args.samples)
    with tempfile.TemporaryDirectory() as folder:
        start, processor = time.perf_counter(), time.process_time()
        profiler = ms.Profiler(output_path=folder) if name == "Profiler()" else None
        model.train(1, data, callbacks=VARIANTS[name](folder))
        run = {"wall": time.perf_counter() - start, "processor": time.process_time() - processor}
        if profiler:
            profiler.analyse()
            phases = profiler.results["phases"]
            run["listed"] = sum(phases.values()) / run["wall"]
            run["other"] = phases["other"] / run["wall"]
        run["bytes"] = sum(p.stat().st_size for p in Path(folder).rglob("*") if p.is_file())
    weights = b"".join(each.asnumpy().tobytes() for each in model.predict_network.get_parameters())
    return run | {"weights": hashlib.sha256(weights).hexdigest()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="folder with train/, which holds MNIST's two IDX files")
    parser.add_argument("--mode", choices=["graph", "pynative"], default="graph")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--samples", type=int, default=60000)
    args = parser.parse_args()
    ms.set_context(mode=ms.GRAPH_MODE if args.mode == "graph" else ms.PYNATIVE_MODE)

    names = list(VARIANTS)
    results = take_turns(names, args.rounds, lambda name: measure(name, args))
    print("| with | seconds | overhead | in the first round | overhead in processor time | MB |")
    print("|---|---|---|---|---|---|")
    for name, runs in results.items():
        print(f"{row(name, runs, results[names[0]])} {runs[0]['bytes'] / 1e6:.1f} |")
    listed, other = (
        statistics.median(run[key] for run in results["Profiler()"]) for key in ("listed", "other")
    )
    print(f"\nThe profile's times add up to {listed:.1%} of the profiled call's.")
    print(f"That includes {other:.1%} for Python code that is no op and no wait for data.")


if __name__ == "__main__":
    main()
