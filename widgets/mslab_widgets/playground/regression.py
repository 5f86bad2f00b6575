"""Playgrounds about predicting a number: a fit forms, and a leak flatters a score."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from mslab import Tensor, float32, nn
from mslab._base.translation import tr, tr_later
from mslab_widgets.common.chart import Axis, Chart
from mslab_widgets.common.figure import Drawing
from mslab_widgets.drawing import Markup, canvas, label, line_chart, number, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.race import OPTIMIZERS
from mslab_widgets.playground.show import play

_STEPS, _UNITS, _SIZE = 100, 16, (350, 280)
_FEWEST, _MOST = 10, 1000  # rows
_JITTER = 0.02  # how far two visits differ, in standard deviations of the column
_RATES = [1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.03, 0.1, 0.3, 1.0]
_MARKS = {"blue": "m-2.5,0a2.5,2.5 0 1 0 5,0a2.5,2.5 0 1 0 -5,0", "orange": "m0,-4l3.5,6h-7z"}


def play_fit(columns: Mapping[str, Any], targets: Any) -> None:
    """Watch a network learn the `targets` from one of the named `columns`, scaled or not."""
    fits = Fits(columns, targets)
    line = {"network": "straight line", "optimizer": "SGD", "step": _STEPS}
    curve = {"network": "hidden layer", "optimizer": "Adam", "rate": 0.03, "step": _STEPS}
    play(
        fits.draw,
        {
            tr("Raw numbers"): line | {"scale": "nothing", "rate": 1e-5},
            tr("Raw targets"): curve | {"scale": "inputs"},
            tr("A curve"): curve | {"scale": "inputs and targets"},
        },
        column=Choice(tr("input"), next(iter(columns)), list(columns)),
        scale=Choice(
            tr("scale"),
            "inputs and targets",
            [tr_later("nothing"), tr_later("inputs"), tr_later("inputs and targets")],
        ),
        network=Choice(
            tr("network"), "straight line", [tr_later("straight line"), tr_later("hidden layer")]
        ),
        optimizer=Choice(tr("optimizer"), "SGD", list(OPTIMIZERS)),
        rate=Slider(tr("learning rate"), 0.03, _RATES),
        step=Slider(tr("step"), _STEPS, range(_STEPS + 1), playable=True),
    )


def play_leak(inputs: Any, targets: Any) -> None:
    """Pretend that each row's animal was measured several times, and split by row or by animal."""
    play(
        Visits(inputs, targets).draw,
        {},
        visits=Slider(tr("visits of each animal"), 1, range(1, 6)),
        split=Choice(tr("split by"), "row", [tr_later("row"), tr_later("animal")]),
        model=Choice(
            tr("model"), "nearest neighbour", [tr_later("nearest neighbour"), tr_later("linear")]
        ),
        shuffle=Slider(tr("shuffle number"), 1, range(1, 11)),
    )


def _checked(inputs: Any, targets: Any) -> tuple[np.ndarray, np.ndarray]:
    """A matrix with a row for each target, and the targets in a row."""
    x, y = np.array(inputs, float), np.array(targets, float).ravel()
    if x.shape[:1] != y.shape or not _FEWEST <= len(y) <= _MOST:
        raise ValueError(
            f"Give {_FEWEST} to {_MOST} rows, and one target for each. "
            f"The inputs have the shape {x.shape}, and there are {len(y)} targets."
        )
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError("Some values are missing or infinite. Fill them in, or drop their rows.")
    return x.reshape(len(y), -1), y


def _spread(values: np.ndarray) -> np.ndarray:
    return np.where(values.std(axis=0) > 0, values.std(axis=0), 1)


def _axis(values: np.ndarray, name: str = "") -> Axis:
    margin = 0.08 * (np.ptp(values) or 1)
    return Axis.between([values.min() - margin, values.max() + margin], name)


def _chart(across: Axis, up: Axis) -> Chart:
    page = Drawing(_SIZE[0], "var(--mslab-faint)")
    return Chart(page, (52, 22, _SIZE[0] - 14, _SIZE[1] - 38), across, up)


def _dots(chart: Chart, x: np.ndarray, y: np.ndarray, colour: str) -> Markup:
    places = zip(chart.x(x), chart.y(y).clip(chart.top, chart.bottom), strict=True)
    marks = "".join(f"M{a:.1f},{b:.1f}{_MARKS[colour]}" for a, b in places)
    return tag("path", d=marks, fill=f"var(--mslab-{colour})", opacity=0.7)


class Fits:
    """Trainings on all rows at once, each remembered as a curve and an error for every step."""

    def __init__(self, columns: Mapping[str, Any], targets: Any) -> None:
        if not columns:
            raise ValueError("Give at least one column, as in `{'length': lengths}`.")
        self.columns = {name: _checked(np.ravel(x), targets)[0] for name, x in columns.items()}
        self.targets = np.array(targets, float).reshape(-1, 1)
        self.run = lru_cache(maxsize=32)(self._run)

    def _run(
        self, column: str, scale: str, network: str, optimizer: str, rate: float
    ) -> tuple[np.ndarray, list[np.ndarray], list[float]]:
        x, y = self.columns[column], self.targets
        x_mean, x_std = (0, 1) if scale == "nothing" else (x.mean(), _spread(x))
        y_mean, y_std = (y.mean(), _spread(y)) if scale == "inputs and targets" else (0, 1)
        places = np.linspace(x.min(), x.max(), 40)
        batch = Tensor((x - x_mean) / x_std, float32), Tensor((y - y_mean) / y_std, float32)
        along = Tensor((places[:, None] - x_mean) / x_std, float32)
        net = _network(network)
        train_step = nn.TrainOneStepCell(
            nn.WithLossCell(net, nn.MSELoss()), OPTIMIZERS[optimizer](net.trainable_params(), rate)
        )
        curves, errors = [], []
        with np.errstate(all="ignore"):
            for _ in range(_STEPS + 1):
                curves.append(net(along).asnumpy().ravel() * y_std + y_mean)
                errors.append((float(train_step(*batch)) ** 0.5 * np.ravel(y_std)).item())
        return places, curves, errors

    def draw(self, step: int, **settings: Any) -> list[Markup]:
        places, curves, errors = self.run(**settings)
        x, y = self.columns[settings["column"]].ravel(), self.targets.ravel()
        chart, baseline = _chart(_axis(x, settings["column"]), _axis(y)), float(y.std())
        chart.line(places, curves[step], "var(--mslab-orange)", 3)
        shapes = _dots(chart, x, y, "blue"), Markup(chart.page.elements())
        picture = canvas(*_SIZE, tr("The targets against the input, and the fit"), *shapes)
        lines = {
            tr("network"): errors[: step + 1],
            tr("always the mean"): [baseline] * (_STEPS + 1),
        }
        ticks = Axis.between([0, 1.9 * baseline or 1]).ticks
        falling = line_chart(lines, tr("step"), range(0, _STEPS + 1, 25), ticks, 0, _SIZE)
        words = say(
            tr(
                "After {step} steps the RMSE on these rows is `{number}`. Always answering "
                "their mean gives `{number2}`.",
                step=step,
                number=number(errors[step]),
                number2=number(baseline),
            )
        )
        if not errors[step] < 100 * errors[0]:
            words = say(tr("The training has diverged."), warning=True)
        return [row(titled(tr("The fit"), picture), titled(tr("Its RMSE"), falling)), words]


def _network(kind: str) -> nn.Cell:
    if kind == "straight line":
        return nn.Dense(1, 1, "zeros", "zeros")
    rng = np.random.default_rng(0)  # the same start each time, and the learner's seed is left alone
    weight, bias = (Tensor(rng.normal(size=shape), float32) for shape in [[_UNITS, 1], [_UNITS]])
    return nn.SequentialCell(
        nn.Dense(1, _UNITS, weight, bias), nn.ReLU(), nn.Dense(_UNITS, 1, "zeros", "zeros")
    )


class Visits:
    """A table in which each animal has several rows. A quarter of the animals stay outside it."""

    def __init__(self, inputs: Any, targets: Any) -> None:
        x, self.y = _checked(inputs, targets)
        self.x = (x - x.mean(axis=0)) / _spread(x)

    def parts(self, visits: int, split: str, shuffle: int) -> list[tuple[np.ndarray, ...]]:
        """The animals, inputs and targets of the training set, the validation set and the rest."""
        rng = np.random.default_rng(shuffle)
        new, known = np.split(rng.permutation(len(self.y)), [len(self.y) // 4])
        animals = known.repeat(visits)
        if split == "row":
            animals = rng.permutation(animals)
        valid, train = np.split(animals, [len(known) // 4 * visits])

        def measured(values: np.ndarray, who: np.ndarray) -> np.ndarray:
            noise = rng.normal(0, _JITTER * (visits > 1), values[who].shape)
            return values[who] + noise * values.std(axis=0)

        return [(who, measured(self.x, who), measured(self.y, who)) for who in (train, valid, new)]

    def draw(self, visits: int, split: str, model: str, shuffle: int) -> list[Markup]:
        (trained, train_x, train_y), *held_out = self.parts(visits, split, shuffle)
        pictures, errors = [], []
        for who, x, y in held_out:
            guesses = _guesses(model, train_x, train_y, x)
            pictures.append(self._picture(y, guesses, np.isin(who, trained)))
            errors.append(number(np.sqrt(np.mean((guesses - y) ** 2))))
        promised, real = errors
        met = np.isin(held_out[0][0], trained)
        return [
            row(
                titled(tr("The validation set"), pictures[0]),
                titled(tr("New animals"), pictures[1]),
            ),
            say(
                tr(
                    "The validation set promises an RMSE of `{promised}`. New animals give "
                    "`{real}`.",
                    promised=promised,
                    real=real,
                )
            ),
            say(
                tr(
                    "{sum} of the {count} validation rows are of an animal that is also in the "
                    "training set. Such rows are orange triangles.",
                    sum=met.sum(),
                    count=len(met),
                ),
                warning=bool(met.any()),
            ),
        ]

    def _picture(self, targets: np.ndarray, guesses: np.ndarray, met: np.ndarray) -> Markup:
        chart = _chart(_axis(self.y, tr("target")), _axis(self.y))
        ends = [self.y.min(), self.y.max()]
        chart.line(ends, ends, "", 1, dash="4 4")
        return canvas(
            *_SIZE,
            tr("Predictions against targets. A perfect one lies on the diagonal"),
            Markup(chart.page.elements()),
            label(4, 12, tr("prediction"), "start"),
            _dots(chart, targets[~met], guesses[~met], "blue"),
            _dots(chart, targets[met], guesses[met], "orange"),
        )


def _guesses(model: str, train_x: np.ndarray, train_y: np.ndarray, x: np.ndarray) -> np.ndarray:
    if model == "linear":
        weights = np.linalg.lstsq(np.c_[train_x, np.ones(len(train_x))], train_y, rcond=1e-6)[0]
        return x @ weights[:-1] + weights[-1]
    # The squared distance, less the part that is the same for every neighbour.
    return train_y[((train_x**2).sum(axis=1) - 2 * x @ train_x.T).argmin(axis=1)]
