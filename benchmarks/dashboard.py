"""What the dashboard costs: LeNet-5 in Graph mode, in a real Jupyter kernel, with it and without.

    python benchmarks/dashboard.py MNIST_FOLDER

Each measurement is one whole call of `model.train` for one epoch, so it includes opening the view,
the doctor's report and the still picture. The variants take turns, in changing order. The kernel's
messages are received, but no browser draws them.
"""

import argparse
import json

from jupyter_client.manager import start_new_kernel
from overhead import row, take_turns

SETUP = """
import hashlib, json, time
import mslab as ms
from mslab import nn
from mslab.dataset import MnistDataset, transforms, vision
from mslab.train import Model
from mslab_widgets import Dashboard

ms.set_context(mode=ms.GRAPH_MODE)

def measure(folder, samples, make_callbacks):
    ms.set_seed(1)
    net = nn.SequentialCell(
        nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2),
        nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten(),
        nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10),
    )
    steps = [vision.Resize((32, 32)), vision.Rescale(1 / 255, 0)]
    steps += [vision.Normalize((0.1307,), (0.3081,)), vision.HWC2CHW()]
    data = MnistDataset(folder, num_samples=samples, shuffle=True).map(steps, "image")
    data = data.map(transforms.TypeCast(ms.int32), "label").batch(32, drop_remainder=True)
    data.get_dataset_size()
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    model = Model(net, loss, nn.Momentum(net.trainable_params(), 0.01, 0.9))
    start, processor = time.perf_counter(), time.process_time()
    model.train(1, data, callbacks=make_callbacks())
    times = {"wall": time.perf_counter() - start, "processor": time.process_time() - processor}
    weights = b"".join(each.asnumpy().tobytes() for each in net.trainable_params())
    print(json.dumps(times | {"weights": hashlib.sha256(weights).hexdigest()}))
"""
VARIANTS = {
    "no dashboard": "[]",
    "Dashboard()": "[Dashboard()]",
    "Dashboard(doctor=False)": "[Dashboard(doctor=False)]",
}


def execute(client, code):
    """Run one cell, and give what it printed."""
    messages = []
    reply = client.execute_interactive(code, timeout=600, output_hook=messages.append)["content"]
    if reply["status"] != "ok":
        raise SystemExit(f"{reply['ename']}: {reply['evalue']}")
    return "".join(m["content"]["text"] for m in messages if m["content"].get("name") == "stdout")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="folder with train/, which holds MNIST's two IDX files")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--samples", type=int, default=60000)
    args = parser.parse_args()

    names = list(VARIANTS)
    kernel, client = start_new_kernel()

    def measure(name):
        call = f"measure({args.data + '/train'!r}, {args.samples}, lambda: {VARIANTS[name]})"
        return json.loads(execute(client, call))

    try:
        execute(client, SETUP)
        results = take_turns(names, args.rounds, measure)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)

    print("| callback | seconds | overhead | in the first round | overhead in processor time |")
    print("|---|---|---|---|---|")
    for name, runs in results.items():
        print(row(name, runs, results[names[0]]))


if __name__ == "__main__":
    main()
