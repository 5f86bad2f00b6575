"""Record the files in `recorded/` with real MindSpore.

    MINDSPORE_PYTHON tests/widgets/insight/record.py

Beside the runs goes `expected.json`: what the training itself saw, not read from the files.
"""

import json
import os
import platform
import shutil
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from mindspore.train import Callback, Model, SummaryCollector, SummaryRecord

RECORDED = Path(__file__).resolve().parent / "recorded"


class LeNet5(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 5, pad_mode="valid")
        self.conv2 = nn.Conv2d(6, 16, 5, pad_mode="valid")
        self.fc1, self.fc2, self.fc3 = nn.Dense(400, 120), nn.Dense(120, 84), nn.Dense(84, 10)
        self.relu, self.pool, self.flatten = nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()

    def construct(self, x):
        x = self.pool(self.relu(self.conv1(x)))
        x = self.flatten(self.pool(self.relu(self.conv2(x))))
        return self.fc3(self.relu(self.fc2(self.relu(self.fc1(x)))))


class Residual(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc1, self.norm, self.fc2 = nn.Dense(8, 8), nn.BatchNorm1d(8), nn.Dense(8, 8)
        self.relu = nn.ReLU()

    def construct(self, x):
        return self.relu(x + self.fc2(self.relu(self.norm(self.fc1(x)))))


class Bare(nn.Cell):
    """A block that begins and ends with ops which belong to no layer."""

    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(5, 5, has_bias=False)

    def construct(self, x):
        return x + self.fc(ops.tanh(x))


class Branching(nn.Cell):
    def __init__(self):
        super().__init__()
        self.one, self.two, self.fc1 = Bare(), Bare(), nn.Dense(5, 3)

    def construct(self, x):
        x = self.two(self.one(x))
        if x.sum() > 0:
            x = x * 2
        return self.fc1(x)


class Losses(Callback):
    def __init__(self):
        self.seen = []

    def on_train_step_end(self, run_context):
        self.seen.append(float(run_context.original_args().net_outputs))


def train(name, net, shape, optimizer):
    random = np.random.default_rng(0)
    x, y = random.random((8, *shape), np.float32), random.integers(0, 3, 8).astype(np.int32)
    if len(shape) == 3:
        x = x[..., ::8, ::8].repeat(8, 2).repeat(8, 3)  # blocks make a small PNG
    data = ms.dataset.NumpySlicesDataset({"x": x, "y": y}, shuffle=False).batch(4)
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    model, losses = Model(net, loss, optimizer, metrics={"accuracy"}), Losses()
    custom = {"note": "first try", "width": 8, "decay": 0.25}
    chosen = {"histogram_regular": "conv1|fc1.bias"}
    collector = SummaryCollector(name, 1, chosen, custom_lineage_data=custom)
    model.train(2, data, callbacks=[collector, losses], dataset_sink_mode=False)
    metrics = model.eval(data, callbacks=[collector], dataset_sink_mode=False)
    first = net.trainable_params()[0].asnumpy()
    weights = {"size": first.size, "min": float(first.min()), "max": float(first.max())}
    weights["rms"] = float(np.sqrt((first**2).mean()))
    return {"loss": losses.seen, "accuracy": float(metrics["accuracy"]), "weights": weights}


def by_hand(name):
    with SummaryRecord(name) as record:
        for step in range(100, 160):  # past 127, a step takes two bytes
            record.add_value("scalar", "half", ms.Tensor(step / 2))
            record.add_value("scalar", "损失", ms.Tensor(np.nan if step == 130 else -1.0 * step))
            record.record(step)
        record.add_value("tensor", "table", ms.Tensor(np.arange(6, dtype=np.float32).reshape(2, 3)))
        record.add_value("histogram", "odd", ms.Tensor([1.0, 2.0, 3.0, np.nan, np.inf, -np.inf]))
        record.add_value("histogram", "zeros", ms.Tensor(np.zeros(20, np.float32)))
        record.record(160)
    return {}


if __name__ == "__main__":
    platform.node = lambda: "host"  # it becomes part of the files' names
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        lenet = LeNet5()
        deep = nn.SequentialCell(nn.Dense(5, 8), Residual(), Residual(), nn.Dense(8, 3))
        branching = Branching()
        momentum = nn.Momentum(lenet.trainable_params(), 0.01, 0.9)
        expected = {
            "lenet": train("lenet", lenet, (1, 32, 32), momentum),
            "residual": train("residual", deep, (5,), nn.Adam(deep.trainable_params(), 0.003)),
            "branching": train("branching", branching, (5,), nn.SGD(branching.trainable_params())),
            "by_hand": by_hand("by_hand"),
        }
        shutil.rmtree(RECORDED, ignore_errors=True)
        for name in expected:
            (RECORDED / name).mkdir(parents=True)
            for path in Path(name).glob("*.summary.*"):
                shutil.copyfile(path, RECORDED / name / path.name)
        (RECORDED / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
        os.chdir(RECORDED)
