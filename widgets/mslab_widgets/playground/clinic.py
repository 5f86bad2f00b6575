"""A playground about sick networks: change a setting, train again, and ask the doctor."""

from collections import OrderedDict
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np

import mslab_datasets
from mslab import Tensor, grad, jit, nn
from mslab._base.translation import sentences, tr, tr_later
from mslab.dataset import MnistDataset
from mslab.debug import Doctor
from mslab.debug.doctor.course import Course
from mslab_widgets.common.chart import powers_of_ten
from mslab_widgets.drawing import Markup, line_chart, row, say, tag, titled
from mslab_widgets.playground.controls import Choice
from mslab_widgets.playground.show import play

_SIZES, _STEPS, _BATCH = [196, *[48] * 7, 10], 150, 32
_ACTIVATIONS = {"ReLU": nn.ReLU, "Tanh": nn.Tanh, "Sigmoid": nn.Sigmoid}
_SIGMAS = {'"normal"': 0.01, '"he_uniform"': None, "Normal(0.5)": 0.5}
_DIVISORS = {tr_later("0 to 1"): 255, tr_later("0 to 255"): 1}
_RATES = ["0.00001", "0.0001", "0.001", "0.01", "0.1", "1"]
_HEALTHY = {"activation": "ReLU", "init": '"he_uniform"', "pixels": "0 to 1", "rate": "0.01"}
PATIENTS = {
    tr_later("Patient A"): _HEALTHY | {"init": '"normal"'},
    tr_later("Patient B"): _HEALTHY | {"rate": "1"},
    tr_later("Patient C"): _HEALTHY | {"pixels": "0 to 255"},
    tr_later("Patient D"): _HEALTHY | {"rate": "0.00001"},
    tr_later("Patient E"): _HEALTHY | {"activation": "Sigmoid", "rate": "1"},
}


@dataclass
class Examination:
    norms: list[float]  # of each weight's gradient, before training
    losses: list[float]
    accuracy: float  # on digits that it did not train on
    findings: list[str]
    notes: list[str]


def play_clinic() -> None:
    """Cure five deep networks that do not learn, with their charts and the doctor's opinion."""
    first = PATIENTS["Patient A"]
    play(
        draw_patient,
        PATIENTS,
        activation=Choice(tr("activation"), first["activation"], list(_ACTIVATIONS)),
        init=Choice("weight_init", first["init"], list(_SIGMAS)),
        pixels=Choice(tr("pixels"), first["pixels"], list(_DIVISORS)),
        rate=Choice(tr("learning rate"), first["rate"], _RATES),
    )


@cache
def _digits(part: str) -> tuple[np.ndarray, np.ndarray]:
    data = MnistDataset(f"{mslab_datasets.mnist()}/{part}", shuffle=False).batch(5000)
    images, labels = next(data.create_tuple_iterator(output_numpy=True))
    return images[:, ::2, ::2].reshape(-1, 196).astype(np.float32), labels.astype(np.int32)


def _network(activation: str, init: str) -> nn.SequentialCell:
    """Its weights have a generator of their own, so a patient is the same for every learner."""
    rng, layers = np.random.default_rng(0), []
    for number, (inputs, outputs) in enumerate(pairwise(_SIZES), 1):
        sigma, shape, bound = _SIGMAS[init], (outputs, inputs), np.sqrt(6 / inputs)
        weight = rng.normal(0, sigma, shape) if sigma else rng.uniform(-bound, bound, shape)
        dense = nn.Dense(inputs, outputs, Tensor(weight.astype(np.float32)), "zeros")
        # The doctor calls a layer by its name, so the name is its number in the chart.
        layers += [(str(number), dense), (f"after_{number}", _ACTIVATIONS[activation]())]
    return nn.SequentialCell(OrderedDict(layers[:-1]))


@cache
def examine(activation: str, init: str, pixels: str, rate: str) -> Examination:
    (x, y), (test_x, test_y) = _digits("train"), _digits("test")
    x, test_x = x / _DIVISORS[pixels], test_x / _DIVISORS[pixels]
    net = _network(activation, init)
    with_loss, weights = nn.WithLossCell(net, nn.CrossEntropyLoss()), net.trainable_params()
    rows = np.random.default_rng(0).permutation(len(x))[: _STEPS * _BATCH].reshape(_STEPS, _BATCH)
    batches = [(Tensor(x[each]), Tensor(y[each])) for each in rows]
    first = grad(with_loss, None, weights[::2])(*batches[0])
    step = jit(nn.TrainOneStepCell(with_loss, nn.Momentum(weights, float(rate), 0.9)))
    with Doctor(verbose=False) as doctor:
        losses = [float(step(*batch)) for batch in batches]
    findings = [
        text
        for found in doctor.findings
        for text in (
            tr("{title}. {text}", title=found.title, text=found.evidence),
            tr("Fix: {text}", text=found.fix),
        )
    ]
    return Examination(
        [float(np.linalg.norm(g.asnumpy().astype(float))) for g in first],
        losses,
        float(np.mean(net(Tensor(test_x)).asnumpy().argmax(1) == test_y)),
        findings,
        doctor.report.notes,
    )


def draw_patient(activation: str, init: str, pixels: str, rate: str) -> list[Markup]:
    found = examine(activation, init, pixels, rate)
    chart = partial(line_chart, size=(330, 210), log=True)
    heights = powers_of_ten(-1, 1, 2, 3) | {float(np.log10(2.3)): "2.3"}
    norms = chart(
        {tr("norm"): found.norms}, tr("layer"), range(1, 9), powers_of_ten(-10, -6, -3, 0, 3, 6)
    )
    losses = chart({tr("loss"): found.losses}, tr("step"), [1, 50, 100, _STEPS], heights)
    course = Course()  # the doctor reads its figures from one too
    for loss in found.losses:
        course.add(loss)
    cured = found.accuracy > 0.6
    verdict = tr(
        "{course} The network reads {accuracy:.0%} of the test digits.",
        course=course,
        accuracy=found.accuracy,
    )
    nothing = tr("No problems found.") if cured else tr("The doctor can name no single cause.")
    opinion = found.findings or [nothing, *found.notes]
    return [
        row(
            titled(tr("Norm of the first gradients"), norms),
            titled(tr("Loss (2.3 is guessing)"), losses),
        ),
        say(
            sentences(tr("✓ It learns.") if cured else tr("Still sick."), verdict),
            warning=not cured,
        ),
        tag("details", tag("summary", tr("The doctor's opinion")), *map(say, opinion)),
    ]
