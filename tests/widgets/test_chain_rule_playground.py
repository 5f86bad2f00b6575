"""The playground about backpropagation, against gradients that are worked out in NumPy."""

import re

import numpy as np
import pytest

from mslab import Tensor, float32, int32, nn
from mslab_widgets.playground.chain_rule import Chain, play_chain_rule

X, W, DOUT = np.random.default_rng(0).normal(size=(3, 3, 3)).astype(np.float32)
INPUTS = {"x": Tensor(X), "w": Tensor(W)}


class Product(nn.Cell):
    def construct(self, x, w):
        return x @ w

    def bprop(self, x, w, out, dout):
        return dout @ w, x.T @ dout  # the first lacks a transposition


@pytest.mark.parametrize("element", [0, 5])
def test_it_measures_the_true_gradient_and_tells_a_wrong_rule_from_a_right_one(element):
    chain = Chain(Product(), INPUTS)
    for name, true, ruled in [("x", DOUT @ W.T, DOUT @ W), ("w", X.T @ DOUT, X.T @ DOUT)]:
        words = chain.draw(name, element, DOUT)[-1]
        figures = [float(each) for each in re.findall("<code>(.*?)</code>", words)[:2]]
        assert figures == pytest.approx([true.flat[element], ruled.flat[element]], abs=0.01)
        assert ("They agree" in words) == (name == "w")
    assert np.array_equal(INPUTS["x"].asnumpy(), X)


def test_a_loss_has_one_output_and_its_labels_are_not_nudged():
    chain = Chain(nn.CrossEntropyLoss(), {"scores": Tensor(X), "labels": Tensor([0, 2, 1], int32)})
    assert chain.names == ["scores"]
    assert chain.rates("scores", 1) == pytest.approx(np.exp(X[0, 1]) / np.exp(X[0]).sum() / 3, 0.01)
    assert "They agree" in chain.draw("scores", 1, np.ones((1, 1), np.float32))[-1]


@pytest.mark.parametrize(
    ("x", "words"),
    [(Tensor(np.ones(7), float32), "smaller"), (Tensor([1]), "float"), (X, "must be a Tensor")],
)
def test_what_it_cannot_show_is_refused(x, words):
    with pytest.raises((TypeError, ValueError), match=words):
        play_chain_rule(nn.ReLU(), x=x)
