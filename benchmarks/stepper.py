"""The processor time that the stepper takes to open and to answer: python benchmarks/stepper.py"""

import json
import time

import numpy as np

import mslab as ms
from mslab import nn, ops
from mslab.debug import record
from mslab_widgets.stepping.requests import Stepping
from mslab_widgets.stepping.saved_picture import overview


def lenet():
    return nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )


def normalised(inputs, outputs, kernel, stride=1):
    return nn.SequentialCell(nn.Conv2d(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs))


class Block(nn.Cell):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first = normalised(inputs, outputs, 3, outputs // inputs)
        self.second = normalised(outputs, outputs, 3)
        self.shortcut = nn.Identity() if inputs == outputs else normalised(inputs, outputs, 1, 2)

    def construct(self, x):
        y = ops.relu(self.first(x))
        return ops.relu(self.second(y) + self.shortcut(x))


def resnet18():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.SequentialCell(
        *(normalised(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "same")),
        *map(Block, widths, widths[1:]),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(512, 1000)),
    )


def measure(name, net, shape):
    x = ms.Tensor(np.random.rand(*shape), ms.float32)
    label = ms.Tensor(np.arange(shape[0]) % 10, ms.int32)
    start = time.process_time()
    recording = record(net.set_train(), x, loss=nn.CrossEntropyLoss(), label=label)
    stepping = Stepping(recording)
    stepping.answer({})
    overview(stepping)
    opening, steps = time.process_time() - start, []
    for at in range(len(stepping.stops.events)):
        start = time.process_time()
        json.dumps(stepping.answer({"at": at})[0])
        steps.append(1000 * (time.process_time() - start))
    print(
        f"{name} on {shape}: opens in {opening:.2f} s; a step takes {np.median(steps):.1f} ms, "
        f"at most {max(steps):.0f} ms; {recording.nbytes / 2**20:.0f} MB kept",
        *recording.notes,
        *filter(None, [recording.error]),
    )


if __name__ == "__main__":
    measure("LeNet", lenet(), (32, 1, 32, 32))
    measure("ResNet-18", resnet18(), (32, 3, 32, 32))
    measure("ResNet-18", resnet18(), (2, 3, 224, 224))
    measure("ResNet-18", resnet18(), (32, 3, 224, 224))
