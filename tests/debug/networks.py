"""Small networks for the recorder's and the stepper's tests."""

import numpy as np

import mslab as ms
from mslab import Tensor, nn, ops


def normal(*shape):
    return Tensor(np.random.default_rng(0).normal(size=shape), ms.float32)


class Small(nn.Cell):
    def __init__(self, features=18):
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 3, pad_mode="valid")
        self.pool = nn.MaxPool2d(2, 2)
        self.fc = nn.Dense(features, 8)

    def construct(self, x):
        x = self.pool(ops.relu(self.conv(x)))
        x = x.flatten(start_dim=1)
        return self.fc(x)


class Cube(nn.Cell):
    def construct(self, x):
        return x**3

    def bprop(self, x, out, dout):
        slope = 5 * x  # wrong on purpose, to tell it from autograd's
        return (dout * slope,)


class Winding(nn.Cell):
    def __init__(self):
        super().__init__()
        self.cube = Cube()
        self.body = nn.SequentialCell(nn.Dense(3, 3), nn.Tanh())
        self.unused = nn.Dense(1, 1)

    def halve(self, a):
        return a / 2

    def construct(self, x, turns):
        for turn in range(turns):
            if turn == 0:
                x = self.cube(x)
            else:
                x = self.halve(x)
                x = ops.gelu(x)
        return self.body(x) + x
