"""A playground about an LSTM that reads a text: one unit's gates, step by step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from mslab import Tensor, nn, ops
from mslab._base.translation import tr, tr_later
from mslab_widgets.drawing import Markup, canvas, label, row, say, tag, titled
from mslab_widgets.playground.controls import Slider, Text
from mslab_widgets.playground.language import INK, bar_chart, visible
from mslab_widgets.playground.show import play

_LONGEST, _LEFT, _COLUMN, _ROW = 34, 96, 18, 42
_LINE_ENDS = "\N{FULLWIDTH COMMA}。\n"
_NAMES = {
    "f": tr_later("forget gate f"),
    "i": tr_later("input gate i"),
    "g": tr_later("candidate g"),
    "c": tr_later("cell state c"),
    "o": tr_later("output gate o"),
    "h": tr_later("hidden state h"),
}


def play_gates(
    lstm: nn.LSTM,
    embed: Callable[[str], Tensor],
    scores: Callable[[Tensor], Tensor],
    vocab: Sequence[str],
    texts: Sequence[str],
) -> None:
    """Watch one unit of `lstm` read the first of `texts`, or what is typed: up to 34 tokens.

    `embed` gives a text's vectors, one for each character, and `scores` turns a batch of hidden
    states into scores for `vocab`. All the `texts` serve to find units that are worth a look.
    """
    reader = Reader(lstm, embed, scores, vocab)
    examples = reader.notable(texts)
    play(
        reader.draw,
        examples,
        text=Text(tr("text"), texts[0][:_LONGEST], width=64),
        unit=Slider(tr("unit"), next(iter(examples.values()))["unit"], range(lstm.hidden_size)),
        step=Slider(tr("step"), 20, range(1, _LONGEST + 1), playable=True),
    )


@dataclass
class Reader:
    lstm: nn.LSTM
    embed: Callable[[str], Tensor]
    scores: Callable[[Tensor], Tensor]
    vocab: Sequence[str]

    def __post_init__(self) -> None:
        if not isinstance(self.lstm, nn.LSTM) or len([*self.lstm.get_parameters()]) != 4:
            raise ValueError(
                "This playground shows an nn.LSTM with one layer, one direction and biases. "
                "For any other recurrent layer, use step_through."
            )

    def read(self, text: str) -> dict[str, np.ndarray]:
        """Each gate and state by its letter, as (steps, units)."""
        w_x, w_h, b_x, b_h = (each.asnumpy() for each in self.lstm.get_parameters())
        h = c = np.zeros(self.lstm.hidden_size, np.float32)
        steps = []
        for from_x in self.embed(text).asnumpy() @ w_x.T + b_x + b_h:
            sums = (from_x + w_h @ h).reshape(4, -1)
            i, f, _, o = 0.5 + 0.5 * np.tanh(sums / 2)  # sigmoid, in a form that cannot overflow
            g = np.tanh(sums[2])
            c = f * c + i * g
            h = o * np.tanh(c)
            steps.append((f, i, g, c, o, h))
        return dict(zip(_NAMES, np.swapaxes(steps, 0, 1), strict=True))

    def notable(self, texts: Sequence[str]) -> dict[str, dict[str, int]]:
        """The units that come closest to doing a job that has a name."""
        readings = [self.read(text) for text in texts]
        c, f = (np.concatenate([each[name] for each in readings]) for name in "cf")
        in_line = [n for text in texts for n in _places_in_line(text)]
        in_text = [n for text in texts for n in range(len(text))]
        fits = {
            tr("most like a count along the line"): _correlation(c, in_line),
            tr("most like a count along the text"): _correlation(c, in_text),
            tr("shortest memory"): -f.mean(0),
        }
        return {name: {"unit": int(fit.argmax())} for name, fit in fits.items()}

    def draw(self, text: str, unit: int, step: int) -> list[Markup]:
        if not text:
            raise ValueError("Type a text for the network to read.")
        shown = text[:_LONGEST]
        reading, t = self.read(shown), min(step, len(shown)) - 1
        own = {name: values[:, unit] for name, values in reading.items()}
        f, i, g, c, o, h = (values[t] for values in own.values())
        p = ops.softmax(self.scores(Tensor(reading["h"][t : t + 1])), axis=1).asnumpy()[0]
        bars = [(visible(self.vocab[n]), p[n]) for n in np.argsort(-p)[:5]]
        old = own["c"][t - 1] if t else 0
        sums = titled(
            tr("Unit {unit} reads {visible}", unit=unit, visible=visible(shown[t])),
            say(
                tr(
                    "It keeps {f:.0%} of its memory, and lets in {i:.0%} of the candidate.",
                    f=f,
                    i=i,
                )
            ),
            say(f"`c = {f:.2f} * {old:.2f} + {i:.2f} * {g:.2f} = {c:.2f}`"),
            say(f"`h = {o:.2f} * tanh({c:.2f}) = {h:.2f}`"),
        )
        expected = titled(tr("What the whole network expects next"), bar_chart(bars))
        cut = (
            [say(tr("Only the first {longest} tokens are shown.", longest=_LONGEST))]
            if shown != text
            else []
        )
        return [_strips(shown, own, t), row(sums, expected), *cut]


def _places_in_line(text: str) -> list[int]:
    return [*accumulate(text, lambda n, token: 0 if token in _LINE_ENDS else n + 1, initial=0)][1:]


def _correlation(columns: np.ndarray, values: Sequence[int]) -> np.ndarray:
    """How closely each column follows `values`, upwards or downwards, up to a common factor."""
    centred = columns - columns.mean(0)
    return np.abs(np.array(values) @ centred) / (np.linalg.norm(centred, axis=0) + 1e-9)


def _strips(text: str, own: dict[str, np.ndarray], now: int) -> Markup:
    """A row of bars for each gate and state. The steps still to come are pale."""
    height, shapes = 28 + _ROW * len(own), []
    for n, (name, values) in enumerate(own.items()):
        top, room, gate = 28 + _ROW * n, _ROW - 8, name in "fio"
        largest = max(1.0, float(np.abs(values).max()))
        zero, scale = (top + room, room) if gate else (top + room / 2, room / 2 / largest)
        span = tr("0 to 1") if gate else f"±{largest:.2g}"
        shapes += [label(_LEFT - 6, top + 14, tr(_NAMES[name]), "end")]
        shapes += [label(_LEFT - 6, top + 29, span, "end")]
        band: dict[str, Any] = {
            "width": _COLUMN * len(text),
            "height": room,
            "fill": "#888",
            "opacity": 0.12,
        }
        shapes.append(tag("rect", x=_LEFT, y=top, **band))
        for t, value in enumerate(values.tolist()):
            colour = "faint" if gate else "orange" if value < 0 else "blue"
            looks: dict[str, Any] = {
                "fill": f"var(--mslab-{colour})",
                "opacity": 1 if t <= now else 0.25,
            }
            x, y = _LEFT + _COLUMN * t + 2, zero - scale * max(value, 0)
            shapes.append(tag("rect", x=x, y=y, width=14, height=scale * abs(value), **looks))
    for t, token in enumerate(text):
        x, pen = _LEFT + _COLUMN * t, "var(--mslab-text)" if t == now else None
        frame = {"width": _COLUMN, "height": height - 5, "fill_opacity": 0, "stroke": pen}
        shapes.append(tag("text", visible(token), x=x + 9, y=19, text_anchor="middle", style=INK))
        shapes.append(tag("rect", x=x, y=1, sets={"step": t + 1}, **frame))
    about = tr("One unit's gates and states at each token of the text")
    return canvas(_LEFT + _COLUMN * _LONGEST + 2, height, about, *shapes)
