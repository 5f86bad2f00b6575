"""A small network, its data, and a reader that shows a run's files just as they were written."""

from collections import defaultdict
from pathlib import Path

import numpy as np

import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.formats.summary.events import messages, unframe

KINDS = ("scalar_value", "histogram", "image", "tensor")
MODES = {"graph": ms.GRAPH_MODE, "pynative": ms.PYNATIVE_MODE}


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 3)
        self.relu = nn.ReLU()
        self.head = nn.SequentialCell(nn.Flatten(), nn.Dense(72, 3))

    def construct(self, x):
        x = self.relu(self.conv(x))
        return self.head(x)


def samples(count=48):
    rng = np.random.default_rng(0)
    return rng.random((count, 1, 6, 6), np.float32), rng.integers(0, 3, count, np.int32)


def batches(count=48, arrays=None):
    return NumpySlicesDataset(arrays or samples(count), ["x", "label"], shuffle=False).batch(4)


def model_of(net, rate=0.05):
    optimizer = nn.SGD(net.trainable_params(), rate)
    return ms.Model(net, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})


def events(folder, suffix="_MS"):
    kind = messages().LineageEvent if suffix == "_lineage" else messages().Event
    for path in sorted(Path(folder).glob(f"*{suffix}")):
        data, start = path.read_bytes(), 0
        while start < len(data):
            message, start = unframe(data, start)
            yield kind.FromString(message)


def values(folder):
    """By tag and then by step."""
    found = defaultdict(dict)
    for event in events(folder):
        for value in event.summary.value:
            (kind,) = (each for each in KINDS if value.HasField(each))
            assert event.step not in found[value.tag], "a step is recorded twice"
            found[value.tag][event.step] = getattr(value, kind)
    return dict(found)


def graphs(folder):
    return [event.graph_def for event in events(folder) if event.HasField("graph_def")]


def lineage(folder, field):
    return [getattr(each, field) for each in events(folder, "_lineage") if each.HasField(field)]
