"""Networks, runs and a server for the viewer's tests."""

import contextlib
import io
import socket
import time
from pathlib import Path

import numpy as np

import mslab as ms
from mslab import nn
from mslab.formats.summary.events import VERSION, frame, messages
from mslab.train import Model, SummaryCollector
from mslab_widgets.insight.command import main

RECORDED = Path(__file__).parent / "recorded"
MARKUP = "<b>&amp;"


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


def residual():
    return nn.SequentialCell(nn.Dense(5, 8), Residual(), Residual(), nn.Dense(8, 3))


def train(folder, net, rate=0.01, shape=(1, 32, 32), wait=0):
    """Record and profile six steps, each of which waits `wait` seconds for its data."""
    random = np.random.default_rng(0)
    x, y = random.random((12, *shape), np.float32), random.integers(0, 3, 12).astype(np.int32)

    def samples():
        for pair in zip(x, y, strict=True):
            time.sleep(wait / 4)
            yield pair

    data = ms.dataset.GeneratorDataset(samples, ["x", "y"], shuffle=False).batch(4)
    optimizer = nn.Momentum(net.trainable_params(), rate, 0.9)
    model = Model(net, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})
    collector, profiler = SummaryCollector(str(folder), 1), ms.Profiler(output_path=str(folder))
    model.train(2, data, callbacks=[collector])
    profiler.analyse()
    model.eval(data, callbacks=[collector])


def event(step, **scalars):
    """One framed record. `loss` stands for the collector's tag."""
    tags = {"loss/auto" if tag == "loss" else tag: value for tag, value in scalars.items()}
    values = [{"tag": tag, "scalar_value": value} for tag, value in tags.items()]
    message = messages().Event(wall_time=1e9 + step, step=step, summary={"value": values})
    return frame(message.SerializeToString())


def write(folder, records, second=1):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"events.out.events.summary.{second}.0.host_MS"
    first = frame(messages().Event(wall_time=1e9, version=VERSION).SerializeToString())
    path.write_bytes(first + b"".join(records))
    return path


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(folder):
    """Gives the address that the command prints."""
    port = str(free_port())
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["start", "--summary-base-dir", str(folder), "--port", port]) == 0
    try:
        yield printed.getvalue().split()[2]
    finally:
        main(["stop", "--port", port])
