"""The playgrounds about fits and leaks, against least squares and a plain search."""

import re

import numpy as np
import pytest

from mslab_widgets.playground import regression

RNG = np.random.default_rng(0)
X = RNG.normal(200, 14, (160, 3))
Y = 50 * X[:, 0] - 5800 + RNG.normal(0, 400, 160)
LINE = {"column": "x", "network": "straight line", "optimizer": "SGD", "step": 100}


def figures(paragraph):
    return [float(each) for each in re.findall("<code>(.*?)</code>", paragraph)]


def test_a_scaled_line_reaches_least_squares_and_a_raw_one_does_not():
    fits = regression.Fits({"x": X[:, 0]}, Y)
    best = np.std(np.polyval(np.polyfit(X[:, 0], Y, 1), X[:, 0]) - Y)
    for scale in ("inputs", "inputs and targets"):
        words = fits.draw(scale=scale, rate=0.1, **LINE)[1]
        assert figures(words) == pytest.approx([best, Y.std()], abs=1)
    assert figures(fits.draw(scale="nothing", rate=1e-5, **LINE)[1])[0] > 1.3 * best
    assert "diverged" in fits.draw(scale="nothing", rate=1e-4, **LINE)[1]


def test_a_hidden_layer_bends():
    fits = regression.Fits({"x": X[:, 0]}, (X[:, 0] - 200) ** 2)
    settings = LINE | {"network": "hidden layer", "optimizer": "Adam"}
    error, baseline = figures(fits.draw(scale="inputs and targets", rate=0.03, **settings)[1])
    assert error < baseline / 3


@pytest.mark.parametrize("split", ["row", "animal"])
def test_only_a_split_by_row_shares_animals_and_flatters(split):
    visits = regression.Visits(X, Y)
    (trained, train_x, train_y), (who, x, y), (new, _, _) = visits.parts(5, split, 1)
    assert not set(new) & {*trained, *who} and bool(set(who) & set(trained)) == (split == "row")
    guesses = [train_y[np.linalg.norm(train_x - each, axis=1).argmin()] for each in x]
    promised, real = figures(visits.draw(5, split, "nearest neighbour", 1)[1])
    assert promised == pytest.approx(np.sqrt(np.mean((guesses - y) ** 2)), rel=0.01)
    assert (promised < real / 2) == (split == "row")
    assert all(280 < each < 520 for each in figures(visits.draw(5, split, "linear", 1)[1]))


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [(X, Y[1:], "one target for each"), (X[:3], Y[:3], "10 to 1000"), (X * np.nan, Y, "missing")],
)
def test_a_bad_table_is_refused(x, y, words):
    with pytest.raises(ValueError, match=words):
        regression.play_leak(x, y)
    with pytest.raises(ValueError, match=words):
        regression.play_fit({"x": x[:, 0]}, y)
