"""A refusal advises what fits the value that came, and plain Python's errors are left alone."""

import re

import pytest

import mslab as ms
import mslab.dataset as ds
from mslab import nn, ops
from mslab.debug.errors.showing import report


class Rows:
    def __getitem__(self, index):
        return index

    def __len__(self):
        return 3


def make_data():
    pass


def train(net, data):
    ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(1, data)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda net: ops.ones((2, 3)).size(1), "x.shape[1]"),
        (lambda net: ops.ones((2, 3)).size(dim=0), "x.shape[0]"),
        (lambda net: net(nn.Flatten()), "Call it"),
        (lambda net: ms.value_and_grad(net, net.trainable_params()), "Parameters come third"),
        (lambda net: ms.save_checkpoint("net.ckpt", net), "save_checkpoint(net, path)"),
        (lambda net: ms.load_checkpoint(net, "net.ckpt"), "load_checkpoint(path, net)"),
        (lambda net: ds.vision.Normalize(0.5, 0.5), "(0.5,)"),
        (lambda net: ds.GeneratorDataset(Rows, ["x"]), "Rows(...)"),
        (lambda net: train(net, make_data), "make_data(...)"),
        (lambda net: train(net, make_data()), "end with a return"),
    ],
)
def test_the_advice_fits(mistake, advice):
    with pytest.raises(TypeError, match=re.escape(advice)):
        mistake(nn.Dense(2, 1))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda pair, table: pair(),
        lambda pair, table: pair.sum(),
        lambda pair, table: table["b"],
        lambda pair, table: Rows.__len__(),
        lambda pair, table: list(make_data),
    ],
)
def test_the_same_slips_without_mslab_look_as_always(mistake):
    with pytest.raises((TypeError, AttributeError, KeyError)) as caught:
        mistake((1,), {"a": 1})
    assert report(caught.value) is None


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: (ops.ones(3) * 2).relu(),
        lambda: ms.Parameter(ops.ones(3)).shap,
        lambda: ds.NumpySlicesDataset([1, 2]).bach(2),
    ],
)
def test_what_is_no_cell_gets_no_advice_for_cells(mistake):
    with pytest.raises(AttributeError) as caught:
        mistake()
    text = report(caught.value)
    assert "Did you mean" in text
    assert "__init__" not in text
