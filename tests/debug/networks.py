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


class Writer(nn.Cell):
    """A tiny language model: an LSTM, then attention with two heads, written out."""

    def __init__(self, words=8):
        super().__init__()
        self.embed = nn.Embedding(words, 8)
        self.lstm = nn.LSTM(8, 8, batch_first=True)
        self.qkv, self.head = nn.Dense(8, 24), nn.Dense(8, words)

    def construct(self, ids):
        batch, time = ids.shape
        x, _ = self.lstm(self.embed(ids))
        q, k, v = self.qkv(x).view(batch, time, 3, 2, 4).transpose(2, 0, 3, 1, 4)
        later = ops.ones((time, time)).triu(1) > 0
        weights = (q @ k.swapaxes(2, 3) / 2).masked_fill(later, -np.inf).softmax(-1)
        return self.head((weights @ v).swapaxes(1, 2).reshape(batch, time, 8)).swapaxes(1, 2)


WORDS = ["<b>", "小猫", "坐", "在", "垫子", "上", " ", "。"]
IDS = Tensor([[1, 2, 3, 4, 5], [0, 6, 7, 1, 2]], ms.int32)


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
