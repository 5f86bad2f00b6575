"""A playground about training: a small network bends its decision boundary between two classes."""

from functools import cache, lru_cache

import numpy as np

from mslab import Tensor, float32, int32, nn, ops
from mslab._base.translation import tr, tr_later
from mslab_widgets.drawing import Markup, canvas, line_chart, png, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.race import OPTIMIZERS
from mslab_widgets.playground.show import play

_POINTS, _STEPS, _EVERY = 160, 400, 5
_SIDE, _GRID, _REACH = 300, 75, 2.0
_CLASSES = np.arange(_POINTS) % 2
_ACTIVATIONS = {"ReLU": [nn.ReLU], "Tanh": [nn.Tanh], tr_later("none"): []}


def play_boundary() -> None:
    """Choose points, a network and an optimizer, and watch the decision boundary form."""
    play(
        draw_boundary,
        {
            tr("No ReLU"): {"shape": "moons", "activation": "none"},
            tr("Spirals"): {"shape": "spirals", "activation": "ReLU", "units": 16},
        },
        shape=Choice(
            tr("points"), "moons", [tr_later("moons"), tr_later("ring"), tr_later("spirals")]
        ),
        units=Choice(tr("units in a layer"), 8, [1, 2, 4, 8, 16, 32]),
        activation=Choice(tr("activation"), "ReLU", list(_ACTIVATIONS)),
        optimizer=Choice(tr("optimizer"), "Adam", list(OPTIMIZERS)),
        rate=Slider(tr("learning rate"), 0.01, [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0]),
        step=Slider(tr("step"), _STEPS, range(0, _STEPS + 1, _EVERY), playable=True),
    )


@cache
def _points(shape: str) -> np.ndarray:
    rng = np.random.default_rng(0)
    along, sign = np.linspace(0, 1, _POINTS), 1 - 2 * _CLASSES
    places = {  # as complex numbers, for which turning is multiplying
        "moons": sign * (np.exp(1j * np.pi * along) - 0.5 - 0.25j) * 1.1,
        "ring": np.where(_CLASSES, 1.5, 0.8 * rng.random(_POINTS)) * np.exp(2j * np.pi * along),
        "spirals": sign * (0.25 + 1.5 * along) * np.exp(2.5j * np.pi * along),
    }[shape]
    return np.stack([places.real, places.imag], axis=1) + rng.normal(0, 0.06, (_POINTS, 2))


class Training:
    """One training, which goes only as far as it is asked to, and remembers its weights."""

    def __init__(
        self, shape: str, units: int, activation: str, optimizer: str, rate: float
    ) -> None:
        rng = np.random.default_rng(1)  # every optimizer starts from the same weights

        def network() -> nn.Cell:
            layers: list[nn.Cell] = []
            for inputs, outputs in [(2, units), (units, units), (units, 2)]:
                weight = Tensor(rng.normal(0, inputs**-0.5, (outputs, inputs)), float32)
                layers += [kind() for kind in _ACTIVATIONS[activation] if layers]
                layers.append(nn.Dense(inputs, outputs, weight, "zeros"))
            return nn.SequentialCell(layers)

        self.net, self.earlier = network(), network()
        self.batch = Tensor(_points(shape), float32), Tensor(_CLASSES, int32)
        self.train_step = nn.TrainOneStepCell(
            nn.WithLossCell(self.net, nn.CrossEntropyLoss()),
            OPTIMIZERS[optimizer](self.net.trainable_params(), rate),
        )
        self.losses: list[float] = []
        self.twins = [*zip(self.earlier.get_parameters(), self.net.get_parameters(), strict=True)]
        self.weights: dict[int, list[tuple]] = {}

    def after(self, steps: int) -> nn.Cell:
        """The network as it was after so many steps."""
        while (done := len(self.losses)) <= steps:
            if done % _EVERY == 0:
                self.weights[done] = [(twin, Tensor(now.asnumpy())) for twin, now in self.twins]
            self.losses.append(float(self.train_step(*self.batch)))
        for parameter, then in self.weights[steps]:
            parameter.set_data(then)
        return self.earlier


_run = lru_cache(maxsize=32)(Training)


@cache
def _dots(shape: str) -> Markup:
    """Circles and triangles, so that the classes differ by more than colour."""
    outlines = ["m-3.5,0a3.5,3.5 0 1 0 7,0a3.5,3.5 0 1 0 -7,0", "m0,-5l4.5,8h-9z"]
    places = (_points(shape) * (1, -1) / _REACH + 1) * _SIDE / 2
    classes = []
    for n, colour in enumerate(["blue", "orange"]):
        marks = "".join(f"M{x:.1f},{y:.1f}{outlines[n]}" for x, y in places[n == _CLASSES])
        classes.append(tag("path", d=marks, fill=f"var(--mslab-{colour})"))
    return tag("g", *classes, stroke="var(--jp-layout-color0, white)", stroke_width=0.8)


def draw_boundary(
    shape: str, units: int, activation: str, optimizer: str, rate: float, step: int
) -> list[Markup]:
    run = _run(shape, units, activation, optimizer, rate)
    across = ((np.arange(_GRID) + 0.5) / _GRID * 2 - 1) * _REACH
    places = np.stack(np.meshgrid(across, -across), axis=-1).reshape(-1, 2)
    with np.errstate(all="ignore"):
        net = run.after(step)
        first = ops.softmax(net(Tensor(places, float32)), axis=1).asnumpy()[:, 0]
        right = (net(run.batch[0]).asnumpy().argmax(axis=1) == _CLASSES).sum()
    leaning = (2 * first - 1).reshape(_GRID, _GRID)
    strength = 0.45 * float(np.abs(np.nan_to_num(leaning)).max())  # `png` stretches to the largest
    answers = tag("image", href=png(leaning), width=_SIDE, opacity=strength)
    picture = canvas(
        _SIDE, _SIDE, tr("Two classes, and the answer at each place"), answers, _dots(shape)
    )
    ticks = {0: "0", 0.25: "0.25", 0.5: "0.5", 0.75: "0.75", 1: "1"}
    losses = run.losses[: step + 1]
    chart = line_chart(
        {tr("loss"): losses}, tr("step"), range(0, _STEPS + 1, 100), ticks, 0, (400, _SIDE)
    )
    text = tr("After {step} steps the loss is `{losses:.3f}`, ", step=step, losses=losses[-1])
    text += tr("and {right} of {points} points are on the right side.", right=right, points=_POINTS)
    return [
        row(
            titled(tr("Its answers: the stronger, the surer"), picture),
            titled(tr("The loss"), chart),
        ),
        say(text)
        if np.isfinite(losses[-1])
        else say(tr("The training has diverged."), warning=True),
    ]
