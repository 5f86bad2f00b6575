"""A playground about backpropagation: one element's gradient, measured and by a cell's rule."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mslab import Tensor, grad
from mslab._base.translation import tr
from mslab.debug import unwatched
from mslab_widgets.drawing import Markup, number, row, say, table, tint, titled
from mslab_widgets.playground.controls import Choice, Grid, Position
from mslab_widgets.playground.show import play

_NUDGE, _SIDE = 0.01, 6


def play_chain_rule(cell: Callable[..., Tensor], **inputs: Tensor) -> None:
    """Nudge an element of an input, add up what that does to the loss, and compare the gradient.

    The `inputs` are named for the page, and given to `cell` in their order.
    """
    chain = Chain(cell, inputs)
    shape = chain.output(inputs).shape
    arriving = np.resize([1, -2, 3, 2, -1], shape) if shape != (1, 1) else np.ones(shape, int)
    play(
        chain.draw,
        {},
        name=Choice(tr("input"), chain.names[0], chain.names),
        element=Position(tr("element"), 0, lambda values: inputs[values["name"]].size),
        dout=Grid("dout", arriving.tolist()),
    )


def _matrix(tensor: Any) -> np.ndarray:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"Each input and the output must be a Tensor, not {type(tensor).__name__}.")
    if tensor.ndim > 2 or not all(0 < side <= _SIDE for side in tensor.shape):
        raise ValueError(
            f"The page has room for {_SIDE} rows and {_SIDE} columns, "
            f"and a tensor has the shape {tensor.shape}. Use smaller inputs."
        )
    return np.atleast_2d(tensor.asnumpy())


class Chain:
    def __init__(self, cell: Callable[..., Tensor], inputs: dict[str, Tensor]) -> None:
        self.cell, self.inputs = cell, inputs
        self.names = [name for name, x in inputs.items() if _matrix(x).dtype.kind == "f"]
        if not self.names:
            raise ValueError("Give a float Tensor to nudge, as in `x=Tensor([1.0, 2.0])`.")

    def output(self, inputs: dict[str, Tensor]) -> np.ndarray:
        with unwatched():
            return _matrix(self.cell(*inputs.values())).astype(float)

    def rates(self, name: str, element: int) -> np.ndarray:
        """How fast each output moves with one element, by finite differences."""
        x = self.inputs[name].asnumpy()
        nudge = np.zeros_like(x)
        nudge.flat[element] = _NUDGE
        up, down = (self.output(self.inputs | {name: Tensor(x + by)}) for by in (nudge, -nudge))
        return (up - down) / (2 * _NUDGE)

    def gradient(self, name: str, dout: np.ndarray) -> np.ndarray:
        def loss(x: Tensor) -> Tensor:
            out = self.cell(*(self.inputs | {name: x}).values())
            return (out * Tensor(dout.reshape(out.shape), out.dtype)).sum()

        with unwatched():
            return _matrix(grad(loss)(self.inputs[name]))

    def draw(self, name: str, element: int, dout: np.ndarray) -> list[Markup]:
        x, rates, gradient = self.inputs[name], self.rates(name, element), self.gradient(name, dout)
        shares = rates * dout
        measured, computed = shares.sum(), gradient.flat[element]
        index = ", ".join(map(str, np.unravel_index(element, x.shape)))
        place = f"{name}[{index}]" if index else name
        # The error of a measurement grows with its terms, even where they cancel.
        agree = abs(measured - computed) <= 0.01 * np.abs(shares).sum() + 1e-3 * np.abs(dout).max()
        differ = tr("They differ. Unless the function bends sharply here, the rule is wrong.")
        return [
            row(
                titled(tr("{name}: click an element", name=name), _numbers(_matrix(x), element)),
                titled(tr("Its gradient, by the rule"), _numbers(gradient, element)),
            ),
            row(
                titled(tr("Each output's rate for {place}", place=place), _numbers(rates)),
                "\N{MULTIPLICATION SIGN}",
                titled("dout", _numbers(dout)),
                "=",
                titled(tr("The shares"), _numbers(shares)),
            ),
            say(
                tr(
                    "The measured shares add up to `{number}`, and the rule gives `{number2}` for "
                    "`{place}`. ",
                    number=number(round(measured, 3)),
                    number2=number(round(computed, 3)),
                    place=place,
                )
                + (tr("They agree.") if agree else differ),
                warning=not agree,
            ),
        ]


def _numbers(values: np.ndarray, chosen: int | None = None) -> Markup:
    """A tinted table. With `chosen`, that element is marked, and a click chooses another."""

    def look(r: int, c: int) -> dict[str, Any]:
        element, style = r * values.shape[1] + c, tint(values[r, c], max(1, np.abs(values).max()))
        if chosen is None:
            return {"style": style}
        marked = "mslab-marked" if element == chosen else None
        return {"style": style, "sets": {"element": element}, "class_": marked}

    return table(values.round(3), look)
