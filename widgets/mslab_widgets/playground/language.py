"""Playgrounds about language models: a map of the embeddings, and sampling with a temperature."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from mslab._base.translation import tr
from mslab_widgets.drawing import Markup, canvas, label, listing, row, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider, Text
from mslab_widgets.playground.show import play

Groups = Mapping[str, Mapping[str, str]]  # a group's name, its tokens, and what each means

_COLUMNS, _ROWS, _WIDTH, _HEIGHT = 13, 11, 48, 40  # the map's tiles
_MOST, _NEIGHBOURS, _BARS = 100, 8, 10
_COLOURS = ["#3b82f6", "#e8790c", "#1a9e6e", "#d6409f", "#8b5cf6", "#d4b106", "#06b6d4", "#888888"]
_TEMPERATURES = [0.01, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0, 3.0, 10.0]
INK, SMALL_INK = (f"fill: var(--mslab-text); font-size: {size}px" for size in (16, 10))


def visible(token: str) -> str:
    """A token as it is drawn: white space would show nothing."""
    return token.replace(" ", "␣").replace("\n", "↵")


def play_embeddings(tables: Mapping[str, Any], vocab: Sequence[str], groups: Groups) -> None:
    """A map of the tokens in `groups`, and any token's nearest neighbours, for each named table.

    Tokens that `vocab` lacks are left out. The map holds from 3 to 100.
    """
    atlas = Atlas(tables, vocab, groups)
    play(
        atlas.draw,
        table=Choice(tr("embeddings"), next(iter(tables)), list(tables)),
        token=Text(tr("click a tile, or type a token"), next(iter(atlas.meanings)), width=3),
    )


class Atlas:
    def __init__(self, tables: Mapping[str, Any], vocab: Sequence[str], groups: Groups) -> None:
        self.vocab = list(vocab)
        known = {n: {t: m for t, m in each.items() if t in vocab} for n, each in groups.items()}
        self.groups = {name: each for name, each in known.items() if each}
        self.meanings = {t: m for each in self.groups.values() for t, m in each.items()}
        if not 3 <= len(self.meanings) <= _MOST:
            raise ValueError(
                f"The map holds from 3 to {_MOST} tokens, but {len(self.meanings)} of those in "
                "`groups` are in the vocabulary. Change `groups`."
            )
        self.directions = {name: self._directions(table) for name, table in tables.items()}
        self.shown = [self.vocab.index(token) for token in self.meanings]
        self.tiles = {n: _on_tiles(flattened(d[self.shown])) for n, d in self.directions.items()}

    def _directions(self, table: Any) -> np.ndarray:
        table = np.array(table.asnumpy() if hasattr(table, "asnumpy") else table, float)
        if table.ndim != 2 or len(table) != len(self.vocab) or not np.isfinite(table).all():
            raise ValueError(
                f"A table needs a row of finite numbers for each of the {len(self.vocab)} tokens. "
                f"This one has the shape {table.shape}. If it holds `nan`, train again."
            )
        return table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-30)

    def draw(self, table: str, token: str) -> list[Markup]:
        token = token if token in self.vocab else token.strip()
        if token not in self.vocab:
            return [self._map(table, "", []), say(tr("Type one token of the vocabulary."), True)]
        own = self.vocab.index(token)
        similarity = self.directions[table] @ self.directions[table][own]
        nearest = [int(i) for i in np.argsort(-similarity) if i != own][:_NEIGHBOURS]
        names = [self.vocab[i] for i in nearest]
        lines = [
            [tag("span", visible(t), sets={"token": t}), self.meanings.get(t, ""), f"{s:.2f}"]
            for t, s in zip(names, similarity[nearest], strict=True)
        ]
        title = tr(
            "Nearest to {visible} {get}", visible=visible(token), get=self.meanings.get(token, "")
        )
        beside = titled(title, listing([[tr("token"), tr("meaning"), tr("similarity")], *lines]))
        note = tr("The list searches the whole vocabulary. Dashed tiles are in the list.")
        return [row(self._map(table, token, names), beside), say(note)]

    def _map(self, table: str, chosen: str, nearest: list[str]) -> Markup:
        places, shapes = dict(zip(self.meanings, self.tiles[table], strict=True)), []
        for n, (name, tokens) in enumerate(self.groups.items()):
            paint: dict[str, Any] = {
                "fill": _COLOURS[n % len(_COLOURS)],
                "fill_opacity": 0.3,
                "rx": 5,
            }
            x, y = n % 8 * 78, _ROWS * _HEIGHT + 10 + n // 8 * 20
            shapes += [tag("rect", x=x, y=y, width=14, height=14, **paint)]
            shapes += [label(x + 17, y + 11, name, "start")]
            for token, meaning in tokens.items():
                outline = {
                    "stroke": "var(--mslab-text)" if token in (chosen, *nearest) else None,
                    "stroke_dasharray": "4 3" if token != chosen else None,
                }
                shapes.append(_tile(*places[token], token, meaning, paint | outline))
        height = _ROWS * _HEIGHT + 10 + 20 * -(-len(self.groups) // 8)
        about = tr("A map on which tokens with similar embeddings lie close together")
        return canvas(_COLUMNS * _WIDTH, height, about, *shapes)


def _tile(column: int, line: int, token: str, meaning: str, looks: dict[str, Any]) -> Markup:
    x, y, middle = column * _WIDTH, line * _HEIGHT, (column + 0.5) * _WIDTH
    return tag(
        "g",
        tag("rect", x=x + 1, y=y + 1, width=_WIDTH - 2, height=_HEIGHT - 2, **looks),
        tag("text", visible(token), x=middle, y=y + 19, text_anchor="middle", style=INK),
        tag("text", meaning, x=middle, y=y + 33, text_anchor="middle", style=SMALL_INK),
        sets={"token": token},
    )


def flattened(directions: np.ndarray) -> np.ndarray:
    """Points in a plane that have nearly the same neighbours as these unit vectors, by t-SNE."""
    count = len(directions)
    others = 1 - np.eye(count)
    ranks = np.argsort(np.argsort(-directions @ directions.T, axis=1), axis=1)
    wanted = others * np.exp(-ranks / 2.5)  # by rank, so that a table's scale does not matter
    wanted = (wanted + wanted.T) / (2 * wanted.sum())
    start = np.linalg.svd(directions - directions.mean(0))[0][:, :2]
    points, velocity = start / 10, np.zeros_like(start)
    for _ in range(400):
        gaps = points[:, None] - points
        close = others / (1 + (gaps**2).sum(2))
        pull = (wanted - close / close.sum()) * close
        velocity = 0.8 * velocity - count / 2 * np.einsum("ij,ijk->ik", pull, gaps)
        points = points + velocity
    return points


def _on_tiles(points: np.ndarray) -> list[tuple[int, int]]:
    """The nearest free tile for each point, so that no token hides another."""
    points = (points - points.min(0)) / (np.ptp(points, axis=0) + 1e-12) * (_COLUMNS - 1, _ROWS - 1)
    free, taken = [(x, y) for x in range(_COLUMNS) for y in range(_ROWS)], []
    for point in points:
        taken.append(free.pop(int(np.linalg.norm(np.array(free) - point, axis=1).argmin())))
    return taken


def play_temperature(
    next_probabilities: Callable[..., np.ndarray],
    write: Callable[..., list[str]],
    vocab: Sequence[str],
    start: str = "",
) -> None:
    """Turn the temperature, and see the next token's probabilities and some samples.

    `next_probabilities(texts, temperature)` gives a row for each text, and
    `write(start, temperature, count, seed)` a list of texts.
    """
    play(
        partial(draw_temperature, next_probabilities, write, vocab),
        start=Text(tr("beginning"), start),
        temperature=Slider(tr("temperature"), 1.0, _TEMPERATURES),
        seed=Slider(tr("seed"), 1, range(1, 21)),
    )


def draw_temperature(
    next_probabilities: Callable[..., np.ndarray],
    write: Callable[..., list[str]],
    vocab: Sequence[str],
    start: str,
    temperature: float,
    seed: int,
) -> list[Markup]:
    (p,) = next_probabilities([start], temperature)
    # The order at temperature 1, since a low one rounds most probabilities to 0.
    best = np.argsort(-next_probabilities([start], 1.0)[0])[:_BARS]
    bars = [(visible(vocab[i]), p[i]) for i in best] + [
        (tr("all others"), np.delete(p, best).sum())
    ]
    samples = [say(text) for text in write(start, temperature, 5, seed)]
    parts = [
        row(titled(tr("The next token"), bar_chart(bars)), titled(tr("Five samples"), *samples))
    ]
    if unknown := sorted(set(start) - set(vocab)):
        parts.append(
            say(
                tr("These are not in the vocabulary: {visible}", visible=visible("".join(unknown))),
                True,
            )
        )
    return parts


def bar_chart(bars: Sequence[tuple[str, float]]) -> Markup:
    """A bar for each named probability, on an axis that holds still."""
    shapes = []
    for n, (name, p) in enumerate(bars):
        y, length, style = 22 * n, 150 * float(p), INK if len(name) == 1 else None
        shapes += [
            tag("text", name, x=62, y=y + 16, text_anchor="end", style=style),
            tag("rect", x=68, y=y + 4, width=length, height=14, fill="var(--mslab-blue)"),
            label(72 + length, y + 15, f"{p:.1%}", "start"),
        ]
    return canvas(270, 22 * len(bars), tr("The probabilities of the next token"), *shapes)
