"""Playgrounds about attention: a query dragged among keys, and the maps of one's own heads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from mslab._base.translation import tr, tr_later
from mslab_widgets.drawing import Markup, canvas, label, listing, row, say, tag, titled
from mslab_widgets.playground.controls import Position, Text
from mslab_widgets.playground.point import Point
from mslab_widgets.playground.show import play

_QUERY = Point(tr_later("query"), (1.0, -0.5), reach=4, side=360)
_MOST_KEYS, _MOST_TOKENS, _MOST_HEADS = 12, 48, 12
_BLUE = "var(--mslab-blue)"


def _array(values: Any) -> np.ndarray:
    return np.array(values.asnumpy() if hasattr(values, "asnumpy") else values, float)


def play_query(keys: Any, values: Any, names: Sequence[str]) -> None:
    """Drag a query among `keys` of shape (n, 2), each of which has one number as its value."""
    keys, values = _array(keys), _array(values).ravel()
    if keys.shape != (len(values), 2) or len(names) != len(values):
        raise ValueError(
            "Each key takes two numbers, one value and one name, but the keys have the shape "
            f"{keys.shape}, with {len(values)} values and {len(names)} names."
        )
    if not (0 < len(keys) <= _MOST_KEYS and np.abs(keys).max() <= _QUERY.reach):
        raise ValueError(f"There is room for 1 to {_MOST_KEYS} keys, with numbers from -4 to 4.")
    examples = {tr("No query"): [0, 0], tr("Short"): [0.4, -0.3], tr("Ten times as long"): [4, -3]}
    play(
        partial(draw_query, keys, values, names),
        {name: {"query": point} for name, point in examples.items()},
        query=_QUERY,
    )


def draw_query(
    keys: np.ndarray, values: np.ndarray, names: Sequence[str], query: np.ndarray
) -> list[Markup]:
    scores = keys @ query
    weights = np.exp(scores - scores.max())
    weights /= weights.sum()
    shapes = [_ray(query, "var(--mslab-orange)", 3)]
    for key, name, weight in zip(keys, names, weights, strict=True):
        (x, y), radius = _QUERY.place(key), float(3 + 17 * weight**0.5)
        shapes += [
            _ray(key, _BLUE, 1.5),
            tag("circle", cx=x, cy=y, r=radius, fill=_BLUE, fill_opacity=0.55),
            label(x, y - radius - 4 if key[1] >= 0 else y + radius + 13, name),
        ]
    lines = [
        [name, f"{score:.2f}", f"{weight:.2f}", _bar(weight), f"{value:g}"]
        for name, score, weight, value in zip(names, scores, weights, values, strict=True)
    ]
    plane = _QUERY.plane(query, tr("The query and the keys, as lines from (0, 0)"), *shapes)
    sums = listing([[tr("key"), tr("score"), tr("weight"), "", tr("value")], *lines])
    answer = say(
        tr("Each value times its weight, added up: `{weights:.2f}`", weights=weights @ values)
    )
    return [
        row(titled(tr("The query and the keys"), plane), titled(tr("The answer"), sums, answer))
    ]


def _ray(point: np.ndarray, colour: str, width: float) -> Markup:
    (x1, y1), (x2, y2) = _QUERY.place((0, 0)), _QUERY.place(point)
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_width=width)


def _bar(share: float) -> Markup:
    bar = tag("rect", width=float(1 + 119 * share), height=14, fill=_BLUE)
    return canvas(120, 14, f"{share:.0%}", bar)


def play_heads(look: Callable[[str], tuple[Any, str]], text: str, *examples: str) -> None:
    """Type a text, and see where each head looks from each of its characters.

    `look(text)` returns the weights, of shape (heads, characters, characters), and a sentence.
    """
    play(
        partial(draw_heads, look),
        {each: {"text": each} for each in examples},
        text=Text(tr("text"), text, width=2 * len(text)),
        place=Position(tr("the query's place"), 0, lambda values: max(1, len(values["text"]))),
    )


def draw_heads(look: Callable[[str], tuple[Any, str]], text: str, place: int) -> list[Markup]:
    if not 0 < len(text) <= _MOST_TOKENS:
        raise ValueError(f"Type 1 to {_MOST_TOKENS} characters.")
    weights, sentence = look(text)
    weights = _array(weights)
    if weights.shape[1:] != (len(text), len(text)) or len(weights) > _MOST_HEADS:
        raise ValueError(
            f"The weights should have the shape (heads, {len(text)}, {len(text)}), with at most "
            f"{_MOST_HEADS} heads, but have {weights.shape}."
        )
    maps = [
        titled(tr("Head {number}", number=n), _map(head, text, place))
        for n, head in enumerate(weights)
    ]
    found = [
        say(
            tr(
                "From place {place}, head {n} looks most at the `{text}` in place {argmax}, "
                "with a weight of {max:.2f}.",
                place=place,
                n=n,
                text=text[line.argmax()],
                argmax=line.argmax(),
                max=line.max(),
            )
        )
        for n, line in enumerate(weights[:, place])
    ]
    return [row(*maps), *found, say(sentence)]


def _map(weights: np.ndarray, text: str, place: int) -> Markup:
    """A row for each query, and a column for each key."""
    box = int(np.clip(240 // len(text), 13, 30))
    side, shapes = box * (len(text) + 1), []
    for down, across in np.argwhere(weights > 0.005).tolist():
        corner = {"x": box * (across + 1), "y": box * (down + 1)}
        shade = float(weights[down, across])
        shapes.append(tag("rect", **corner, width=box, height=box, fill=_BLUE, opacity=shade))
    for n, token in enumerate(text):
        middle = box * (n + 1.5)
        shapes += [label(middle, box - 3, token), label(box / 2, middle + 4, token)]
        shapes.append(_frame(n, box, side, "var(--mslab-line)", sets={"place": n}))
    shapes.append(_frame(place, box, side, "var(--mslab-orange)", stroke_width=2))
    return canvas(side + 2, side + 2, tr("The weight of each key for each query"), *shapes)


def _frame(line: int, box: int, side: int, pen: str, **looks: Any) -> Markup:
    looks |= {"x": box, "y": box * (line + 1), "width": side - box, "height": box}
    return tag("rect", fill="transparent", stroke=pen, **looks)
