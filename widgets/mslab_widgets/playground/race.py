"""A playground about optimizers: three of them race down a loss over two parameters."""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np

from mslab import Parameter, Tensor, float32, nn, ops, value_and_grad
from mslab._base.translation import sentences, tr, tr_later
from mslab_widgets.common.chart import powers_of_ten
from mslab_widgets.drawing import Markup, canvas, line_chart, path, png, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.show import play

_STEPS, _WIDTH, _HEIGHT, _ZOOM = 100, 450, 300, 75
_ARRIVED, _LOST = 0.01, 1e4  # losses
_STAR = "font-size: 24px; fill: currentColor"
_ACROSS, _UP = [n / 4 for n in range(-11, 12)], [n / 4 for n in range(-7, 8)]
# Each is lowest at (2, 0), where it is 0.
_SURFACES: dict[str, Callable[[Any, Any], Any]] = {
    tr_later("narrow valley"): lambda a, b: 0.1 * (a - 2) ** 2 + 5 * b**2,
    tr_later("round bowl"): lambda a, b: 0.5 * ((a - 2) ** 2 + b**2),
    tr_later("bent valley"): lambda a, b: 0.1 * (a - 2) ** 2 + (b - 0.3 * a**2 + 1.2) ** 2,
    tr_later("two dips"): lambda a, b: (
        (0.1 * (a - 2) ** 2 + 0.3 * b**2) * (1 - 0.7 * ops.exp(-4 * ((a + 0.5) ** 2 + 0.3 * b**2)))
    ),
}
OPTIMIZERS: dict[str, Callable[..., Any]] = {
    "SGD": nn.SGD,
    "Momentum": lambda params, rate: nn.Momentum(params, rate, 0.9),
    "Adam": nn.Adam,
}
_EXAMPLES = {
    tr_later("SGD zigzags"): {"surface": "narrow valley", "rate": 0.18, "w1": -2.5, "w2": 1.25},
    tr_later("A dip on the way"): {"surface": "two dips", "rate": 0.1, "w1": -2.75, "w2": 0.75},
    tr_later("Momentum overshoots"): {"surface": "round bowl", "rate": 0.18, "w1": 0.0, "w2": 1.0},
}


def play_optimizers() -> None:
    """Choose a loss, a learning rate and a start, and watch SGD, Momentum and Adam race."""
    play(
        draw_race,
        {name: sets | {"step": _STEPS} for name, sets in _EXAMPLES.items()},
        surface=Choice(tr("loss"), "narrow valley", list(_SURFACES)),
        rate=Slider(
            tr("learning rate"), 0.06, [0.003, 0.01, 0.03, 0.06, 0.1, 0.18, 0.21, 0.3, 0.5]
        ),
        step=Slider(tr("step"), _STEPS, range(_STEPS + 1), playable=True),
        w1=Slider(tr("start at w1"), -2.5, _ACROSS),
        w2=Slider(tr("and w2"), 1.25, _UP),
    )


@lru_cache(maxsize=64)
def descend(name: str, surface: str, rate: float, w1: float, w2: float) -> np.ndarray:
    """A row of w1, w2 and the loss for each step. It ends early if the loss blows up."""
    a, b = Parameter(Tensor([w1], float32), "w1"), Parameter(Tensor([w2], float32), "w2")
    optimizer = OPTIMIZERS[name]([a, b], rate)
    slope = value_and_grad(lambda: _SURFACES[surface](a, b), None, optimizer.parameters)
    track = []
    for _ in range(_STEPS + 1):
        loss, gradients = slope()
        track.append((float(a), float(b), float(loss)))
        if not float(loss) < _LOST:
            break
        optimizer(gradients)
    return np.array(track)


def _place(w1: float, w2: float) -> tuple[float, float]:
    return _WIDTH / 2 + _ZOOM * w1, _HEIGHT / 2 - _ZOOM * w2


@cache
def _ground(surface: str) -> tuple[Markup, ...]:
    """Bands of equal height, the axes' names and a star at the bottom."""
    down, across = np.mgrid[:_HEIGHT, :_WIDTH].astype(np.float32)
    loss = _SURFACES[surface](
        Tensor((across - _WIDTH / 2) / _ZOOM), Tensor((_HEIGHT / 2 - down) / _ZOOM)
    )
    bands = np.floor(np.log(np.maximum(loss.asnumpy() / _ARRIVED, 1)) / np.log(1.6))
    edges = (np.diff(bands, axis=0, append=bands[-1:]) != 0) | (
        np.diff(bands, axis=1, append=bands[:, -1:]) != 0
    )
    picture = png(bands / bands.max() + 0.7 * edges)
    x, y = _place(2, 0)
    return (
        tag("image", href=picture, width=_WIDTH, style="filter: grayscale(1); opacity: 0.5"),
        tag("text", "★", x=x, y=y + 8, text_anchor="middle", style=_STAR),
        tag("text", "w1 →", x=_WIDTH - 6, y=_HEIGHT - 6, text_anchor="end"),
        tag("text", "↑ w2", x=6, y=15),
    )


@cache
def _starts() -> Markup:
    """Unseen squares, each of which sets the start when it is clicked."""
    side, squares = _ZOOM / 4, []
    for a, b in product(_ACROSS, _UP):
        x, y = np.subtract(_place(a, b), side / 2)
        squares.append(tag("rect", x=x, y=y, width=side, height=side, sets={"w1": a, "w2": b}))
    return tag("g", *squares, fill="transparent")


def draw_race(surface: str, rate: float, step: int, w1: float, w2: float) -> list[Markup]:
    tracks = {name: descend(name, surface, rate, w1, w2)[: step + 1] for name in OPTIMIZERS}
    lines, runners = [], []
    for n, track in enumerate(tracks.values()):
        places = [_place(a, b) for a, b, _ in track]
        (x, y), kind = places[-1], f"mslab-series mslab-series-{n}"
        lines.append(path(places, n))
        runners.append(tag("circle", cx=x, cy=y, r=4 + 2 * n, class_=kind))
    words = tr("The paths of three optimizers over a {surface}", surface=tr(surface))
    losses = {name: track[:, 2] + 1e-9 for name, track in tracks.items()}
    steps, powers = range(0, _STEPS + 1, 25), powers_of_ten(-4, -2, 0, 2)
    chart = line_chart(losses, tr("step"), steps, powers, 0, (340, _HEIGHT), log=True)
    bands, *marks = _ground(surface)
    ground = canvas(_WIDTH, _HEIGHT, words, bands, *lines, *marks, *runners, _starts())
    return [
        row(titled(tr("The loss from above"), ground), titled(tr("The loss at each step"), chart)),
        *(_verdict(name, track[:, 2]) for name, track in tracks.items()),
    ]


def _verdict(name: str, losses: np.ndarray) -> Markup:
    if not losses[-1] < _LOST:
        return say(
            tr("{name} has diverged: its steps overshoot more each time.", name=name), warning=True
        )
    text = tr("{name}: the loss is `{losses:.2g}`.", name=name, losses=losses[-1])
    if losses[-1] < _ARRIVED:
        since = np.flatnonzero(losses >= _ARRIVED).max(initial=-1) + 1
        text = sentences(
            text,
            tr("It has been below {arrived} since step {since}.", arrived=_ARRIVED, since=since),
        )
    return say(text)
