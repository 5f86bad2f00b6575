"""A run on trial leaves nothing behind."""

import random
from collections import deque

import numpy as np

from mslab import nn, ops
from mslab.graph.trial import on_trial


def test_a_cells_containers_and_streams_come_back_in_their_order():
    class Forgetful(nn.Cell):
        def construct(self, x):
            self.table["a"] = self.table.pop("a") + 1
            self.recent.append(self.own.random() + self.old.rand())
            return x

    net = Forgetful()
    net.table, net.recent = {"a": 1, "b": 2}, deque([0], maxlen=1)
    net.own, net.old = random.Random(0), np.random.RandomState(0)
    with on_trial():
        net(ops.ones(1))
    assert (list(net.table.items()), list(net.recent)) == ([("a", 1), ("b", 2)], [0])
    assert net.own.random() == random.Random(0).random()
    assert net.old.rand() == np.random.RandomState(0).rand()
