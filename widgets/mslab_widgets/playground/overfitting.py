"""A playground about generalisation: capacity, data and regularisation against both losses."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from mslab import Tensor, float32, int32, jit, nn, value_and_grad
from mslab._base.translation import tr
from mslab.debug.doctor.listener import unwatched
from mslab_widgets.drawing import Markup, line_chart, row, say, titled
from mslab_widgets.playground.controls import Slider
from mslab_widgets.playground.show import play

_EXAMPLES, _MOST_JUDGED = [50, 100, 200, 500, 2000], 500
_BATCH, _ROUNDS, _STEPS_A_ROUND = 50, 12, 25
_LOSS = nn.CrossEntropyLoss()

Examples = tuple[np.ndarray, np.ndarray]


def play_overfitting(train: tuple[Any, Any], valid: tuple[Any, Any]) -> None:
    """Choose the data, a network's size and its regularisation, and see both losses.

    `train` and `valid` each hold images, (count, channels, height, width), and their classes.
    """
    train, valid = _shrunk(*train, _EXAMPLES[-1]), _shrunk(*valid, _MOST_JUDGED)
    counts = [count for count in _EXAMPLES if count < len(train[1])] + [len(train[1])]
    few = {"examples": counts[:3][-1], "units": 64, "decay": 0.0, "dropout": 0.0}
    play(
        partial(draw_overfitting, lru_cache(maxsize=256)(partial(curves, train, valid))),
        {
            tr("Too small"): few | {"units": 1},
            tr("Learns by heart"): few,
            tr("Weight decay"): few | {"decay": 0.03},
            tr("More data"): few | {"examples": counts[-1]},
        },
        examples=Slider(tr("training images"), few["examples"], counts),
        units=Slider(tr("hidden units"), 64, [1, 2, 4, 16, 64, 128]),
        decay=Slider(tr("weight decay"), 0.0, [0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3]),
        dropout=Slider("dropout", 0.0, [0.0, 0.2, 0.5, 0.8]),
    )


def _shrunk(images: Any, labels: Any, most: int) -> Examples:
    """The first images as rows, with each 2 by 2 pixels averaged, which makes training quick."""
    x, y = np.asarray(images), np.asarray(labels)
    if x.ndim != 4 or y.shape != x.shape[:1] or not len(y) or x.shape[2] % 2 or x.shape[3] % 2:
        raise ValueError(
            "Give images of shape (count, channels, height, width), with an even height and "
            f"width, and one label for each. These have the shapes {x.shape} and {y.shape}."
        )
    x = np.mean([x[:most, :, i::2, j::2] for i in (0, 1) for j in (0, 1)], axis=0)
    return np.reshape(x, (len(x), -1)), y[:most]


@unwatched()
def curves(
    train: Examples, valid: Examples, examples: int, units: int, decay: float, dropout: float
) -> np.ndarray:
    """Train afresh. The result is [training, validation][loss, accuracy][round]."""
    rng, (x, y) = np.random.default_rng(0), train

    def dense(inputs: int, outputs: int) -> nn.Dense:
        weight = Tensor(rng.normal(0, inputs**-0.5, (outputs, inputs)), float32)
        return nn.Dense(inputs, outputs, weight, "zeros")

    classes = int(max(y.max(), valid[1].max())) + 1
    net = nn.SequentialCell(
        dense(x.shape[1], units), nn.ReLU(), nn.Dropout(p=dropout), dense(units, classes)
    )
    optimizer = nn.Momentum(net.trainable_params(), 0.02, 0.9, weight_decay=decay)
    gradients = value_and_grad(nn.WithLossCell(net, _LOSS), None, optimizer.parameters)

    @jit
    def step(x: Tensor, y: Tensor) -> None:
        optimizer(gradients(x, y)[1])

    judged = min(examples, _MOST_JUDGED)
    parts = [(x[:judged], y[:judged]), valid]
    found = [[_measured(net, *part) for part in parts]]
    for _ in range(_ROUNDS):
        net.set_train(True)
        for rows in rng.integers(examples, size=(_STEPS_A_ROUND, _BATCH)):
            step(Tensor(x[rows], float32), Tensor(y[rows], int32))
        found.append([_measured(net, *part) for part in parts])
    return np.moveaxis(np.array(found), 0, -1)


def _measured(net: nn.Cell, x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    scores = net.set_train(False)(Tensor(x, float32))
    return float(_LOSS(scores, Tensor(y, int32))), np.mean(scores.asnumpy().argmax(axis=1) == y)


def draw_overfitting(trained: Any, **settings: float) -> list[Markup]:
    train, valid = trained(**settings)

    def chart(kind: int, ticks: dict[float, str]) -> Markup:
        lines = {tr("training"): train[kind], tr("validation"): valid[kind]}
        return line_chart(
            lines,
            tr("rounds of {steps_a_round} steps", steps_a_round=_STEPS_A_ROUND),
            [0, 4, 8, 12],
            ticks,
            0,
        )

    return [
        row(
            titled(tr("Loss"), chart(0, {n / 2: f"{n / 2:g}" for n in range(6)})),
            titled(tr("Accuracy"), chart(1, {n / 4: f"{n / 4:.0%}" for n in range(5)})),
        ),
        say(
            tr(
                "At the end the training loss is `{train:.2f}` and the validation loss "
                "`{valid:.2f}`, a gap of `{valid2:.2f}`. The validation accuracy is "
                "`{valid3:.0%}`.",
                train=train[0, -1],
                valid=valid[0, -1],
                valid2=valid[0, -1] - train[0, -1],
                valid3=valid[1, -1],
            )
        ),
        say(
            tr(
                "The validation loss was lowest after round {argmin}, at `{min:.2f}`.",
                argmin=valid[0].argmin(),
                min=valid[0].min(),
            )
        ),
    ]
