"""The playground about generalisation, against a training written in NumPy."""

import numpy as np
import pytest

from mslab_widgets.playground.overfitting import curves, play_overfitting


def examples(seed, count, shape=(12,)):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, *shape)), rng.integers(3, size=count)


def last_losses(train, valid, count, units, decay):
    rng, (x, y) = np.random.default_rng(0), train
    w, v = rng.normal(0, 12**-0.5, (units, 12)), rng.normal(0, units**-0.5, (3, units))
    b, c, speeds = np.zeros(units), np.zeros(3), [0] * 4

    def forward(x):
        hidden = np.maximum(x @ w.T + b, 0)
        odds = np.exp(hidden @ v.T + c)
        return hidden, odds / odds.sum(1, keepdims=True)

    for rows in rng.integers(count, size=(300, 50)):
        hidden, p = forward(x[rows])
        late = (p - np.eye(3)[y[rows]]) / 50
        early = late @ v * (hidden > 0)
        grads = early.T @ x[rows], early.sum(0), late.T @ hidden, late.sum(0)
        for n, weight in enumerate([w, b, v, c]):
            speeds[n] = 0.9 * speeds[n] + grads[n] + decay * weight
            weight -= 0.02 * speeds[n]
    parts = (x[:count], y[:count]), valid
    return [-np.log(forward(x)[1][range(len(y)), y]).mean() for x, y in parts]


@pytest.mark.parametrize(("count", "units", "decay"), [(50, 16, 0.0), (100, 4, 0.03)])
def test_both_losses_are_those_of_numpy(count, units, decay):
    train, valid = examples(1, 100), examples(2, 60)
    got = curves(train, valid, count, units, decay, 0.0)[:, 0, -1]
    np.testing.assert_allclose(got, last_losses(train, valid, count, units, decay), rtol=0.05)


def test_dropout_hinders_training_and_is_off_while_measuring():
    same = examples(1, 50)
    plain, dropped = (curves(same, same, 50, 16, 0.0, p) for p in (0.0, 0.8))
    np.testing.assert_array_equal(*dropped)
    assert dropped[0, 0, -1] > 2 * plain[0, 0, -1]


def test_it_takes_few_images_and_refuses_rows(capsys):
    play_overfitting(examples(1, 70, (1, 4, 4)), examples(2, 30, (1, 4, 4)))
    said = capsys.readouterr().out
    assert "training images: 70" in said and "a gap of" in said
    with pytest.raises(ValueError, match="count, channels, height, width"):
        play_overfitting(examples(1, 70), examples(2, 30))
