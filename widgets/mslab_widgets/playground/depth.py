"""A playground about initializers: what becomes of a signal in a deep, untrained network."""

from functools import cache

import numpy as np

from mslab import Tensor, nn, ops, value_and_grad
from mslab._base.translation import tr, tr_later
from mslab.initializer import Constant, Normal
from mslab_widgets.common.chart import powers_of_ten
from mslab_widgets.drawing import Markup, line_chart, row, say, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.show import play

_WIDTH, _BATCH, _DEEPEST = 100, 64, 20
_INITIALIZERS = {
    '"normal"': "normal",
    "Normal(0.1)": Normal(0.1),
    "Normal(0.3)": Normal(0.3),
    '"truncatedNormal"': "truncatedNormal",
    '"uniform"': "uniform",
    '"xavier_uniform"': "xavier_uniform",
    '"he_uniform"': "he_uniform",
    '"he_normal"': "he_normal",
    '"zeros"': "zeros",
    '"ones"': "ones",
    "Constant(0.01)": Constant(0.01),
    tr_later("None (today's default)"): None,
}
_ACTIVATIONS = {"ReLU": ops.relu, "Tanh": ops.tanh, "Sigmoid": ops.sigmoid}
_POWERS = powers_of_ten(*range(-12, 7, 3))


def play_initializers() -> None:
    """Choose an initializer and a depth, and see each layer's activations and gradients."""
    play(
        draw_depth,
        init=Choice("weight_init", '"normal"', list(_INITIALIZERS)),
        activation=Choice(tr("activation function"), "ReLU", list(_ACTIVATIONS)),
        depth=Slider(tr("layers"), 8, range(2, _DEEPEST + 1)),
    )


@cache
def _network(init: str) -> tuple[list[nn.Dense], Tensor, Tensor]:
    """Kept, so that the slider adds layers to one network, and does not draw a new one."""
    layers = [nn.Dense(_WIDTH, _WIDTH, _INITIALIZERS[init], "zeros") for _ in range(_DEEPEST)]
    return layers, ops.randn(_BATCH, _WIDTH), ops.randn(_BATCH, _WIDTH)


def measure(init: str, activation: str, depth: int) -> list[list[float]]:
    """For each layer, the typical size of its activations, their gradients, and its weights'."""
    layers, inputs, arriving = _network(init)

    def forward(*probes: Tensor) -> tuple[Tensor, ...]:
        outputs = [inputs]
        for layer, probe in zip(layers, probes, strict=False):
            outputs.append(_ACTIVATIONS[activation](layer(outputs[-1])) + probe)
        return (outputs[-1] * arriving).sum(), *outputs[1:]

    # A zero that is added to a layer's output has that output's gradient.
    probes = [ops.zeros_like(inputs) for _ in range(depth)]
    weights = [layer.weight for layer in layers[:depth]]
    with np.errstate(all="ignore"):
        run = value_and_grad(forward, tuple(range(depth)), weights, has_aux=True)
        (_, *outputs), gradients = run(*probes)
        return [[_typical(x) for x in tensors] for tensors in (outputs, *gradients)]


def _typical(x: Tensor) -> float:
    size = np.sqrt(np.mean(np.square(x.asnumpy(), dtype=float)))
    return float(size) if np.isfinite(size) else np.inf


def draw_depth(init: str, activation: str, depth: int) -> list[Markup]:
    outputs, gradients, of_weights = measure(init, activation, depth)

    def chart(lines: dict[str, list[float]]) -> Markup:
        return line_chart(
            lines, tr("layer"), [1, 5, 10, 15, _DEEPEST], _POWERS, size=(380, 250), log=True
        )

    backwards = {tr("of the activations"): gradients, tr("of the weights"): of_weights}
    parts = [
        row(
            titled(
                tr("Forwards: typical size of the activations"), chart({tr("activations"): outputs})
            ),
            titled(tr("Backwards: typical size of the gradients"), chart(backwards)),
        ),
        _verdict(
            tr("Inputs of size 1 go in. The activations of layer {depth}", depth=depth), outputs[-1]
        ),
        _verdict(tr("Gradients of size 1 go back. Those that reach layer 1"), gradients[0]),
    ]
    if np.ptp(_network(init)[0][0].weight.asnumpy()) == 0:
        parts.append(say(tr("All weights are equal, so a layer's units are copies."), warning=True))
    return parts


def _verdict(what: str, size: float) -> Markup:
    if size == 0:
        return say(tr("{what} are all 0.", what=what), warning=True)
    if size == np.inf:
        return say(tr("{what} are too large for float32.", what=what), warning=True)
    if size < 0.01:
        return say(tr("{what} have size `{size:.2g}`: they vanish.", what=what, size=size), True)
    if size > 100:
        return say(tr("{what} have size `{size:.2g}`: they explode.", what=what, size=size), True)
    return say(tr("{what} have size `{size:.2g}`.", what=what, size=size))
