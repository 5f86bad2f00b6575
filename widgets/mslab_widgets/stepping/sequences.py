"""The panels below a stop's tensors: attention, a recurrent layer, and the likeliest tokens."""

from typing import Any

import numpy as np

from mslab._base.translation import sentences, tr, tr_later
from mslab.debug import Arithmetic, Attention, Event, RecordedTensor, Recurrence, likeliest
from mslab_widgets.common.frontend import Json
from mslab_widgets.stepping import captions
from mslab_widgets.stepping.cards import Cards
from mslab_widgets.stepping.pictures import Picture, matrices, rows_of

ATTENTION, RECURRENCE = "attention", "recurrence"  # in a pick, in place of an output's number
_MOST_HEADS, _MOST_POSITIONS, _MOST_BARS = 64, 64, 32


class Panels:
    """Each panel has words, and may have `choices`, `moves`, `cards` and a `table`."""

    def __init__(self, cards: Cards, event: Event, request: Json) -> None:
        self.cards, self.run, self.request = cards, cards.run, request
        self.event, self.backward = event.mirrors or event, event.mirrors is not None
        self.inside = set(self.event.walk())
        self.working: Json | None = None
        self.samples = 1

    def describe(self) -> list[Json]:
        return [each for each in (self.predictions(), self.attention(), self.recurrence()) if each]

    def choice(self, key: str, label: str, options: list[str], wanted: Any = None) -> Json:
        wanted = self.request.get(key) or 0 if wanted is None else wanted
        chosen = wanted if 0 <= wanted < len(options) else 0
        return {"key": key, "label": label, "options": options, "chosen": chosen}

    def picked(self, panel: str, shape: tuple[int, ...]) -> tuple[int, ...] | None:
        where, flat = self.request.get("pick") or (None, 0)
        return tuple(map(int, np.unravel_index(flat, shape))) if where == panel else None

    # The likeliest tokens

    def predictions(self) -> Json | None:
        run, outputs = self.run, self.run.recording.outputs[:1]
        if self.backward or not run.predicts or outputs[0] not in self.event.outputs:
            return None
        classes, sample = run.classes, min(self.cards.sample, run.tokens.samples - 1)
        found = likeliest(run.tokens, sample, classes=len(classes) if classes else None)

        def cell(number: int, share: float) -> Json:
            name = classes[number] if classes else run.tokens.name(number)
            return {"text": name, "note": captions.percent(share), "share": np.nan_to_num(share)}

        rows = [
            {"head": each.token, "cells": [cell(*pair) for pair in each.best]}
            | ({"label": cell(*each.label)} if each.label else {})
            for each in found[-_MOST_POSITIONS:]
        ]
        sentence = tr(
            "Each row has the token that was read, and then the highest scores at that place."
        )
        if len(found) > len(rows):
            sentence = sentences(
                sentence,
                tr(
                    "These are the last {shown} of {count:,} places.",
                    shown=len(rows),
                    count=len(found),
                ),
            )
        title = tr("Likeliest classes") if classes else tr("Likeliest next tokens")
        return {"title": title, "sentence": sentence, "table": rows} if rows else None

    # Attention

    def attention(self) -> Json | None:
        uses = [each for each in self.run.attention if each.ops[-1] in self.inside]
        if not uses:
            return None
        which = self.choice(ATTENTION, tr("layer"), _numbered([each.ops[-1] for each in uses]))
        use = uses[which["chosen"]]
        weights, (queries, keys) = use.weights, use.weights.shape[-2:]
        shown = weights.grad if self.backward else weights
        if shown is None or shown.array is None:
            return None
        heads, index = self.heads(weights), self.picked(ATTENTION, weights.shape)
        lit = None if index is None else np.ravel(np.ravel_multi_index(index, weights.shape))
        pointed = None if lit is None else int(np.argmax(heads == lit[0] // (queries * keys)))
        head = self.choice("head", tr("head"), [str(n) for n in range(len(heads))], pointed)
        one = matrices("heat", heads[head["chosen"]][None], (queries, keys), index)
        one.caption = tr("one row for each query, one column for each key")
        pictures = [
            (one, tr("Head {number}", number=head["chosen"]) if len(heads) > 1 else tr("Weights"))
        ]
        if len(heads) > 1:
            every = matrices("maps", heads[:_MOST_HEADS], (queries, keys), index)
            every.tiles = list(range(len(every.where)))
            pictures.append(
                (every, tr("All heads") if len(heads) <= _MOST_HEADS else tr("The first heads"))
            )
        cards = [
            {"title": title, "shape": shown.shape}
            | self.cards.drawn(shown, picture, lit, use.hidden)
            | ({} if self.backward else {"output": ATTENTION})
            for picture, title in pictures
        ]
        if index is not None:
            self.explain_weight(use, index)
        sentence = tr(
            "Each query shares its attention out among the keys, so a row adds up to 1. "
            "Grey cells are masked. Click a cell to see its query and its key."
        )
        if self.backward:
            sentence = tr(
                "These are the gradients of the attention weights. Grey cells are masked."
            )
        return {
            "name": ATTENTION,
            "title": tr("Attention"),
            "sentence": sentence,
            "choices": [which, head],
            "cards": cards,
        }

    def heads(self, weights: RecordedTensor) -> np.ndarray:
        """The numbers of the chosen sample's maps. Heads and samples may share an axis."""
        area, tokens = weights.shape[-2] * weights.shape[-1], self.run.tokens
        maps = np.arange(weights.size // area)
        if tokens.reaches(weights):
            owners = tokens.samples_at(weights, maps * area)
        else:
            counts = [x.shape[0] for x in self.run.recording.inputs if len(x.shape) == 3]
            merged = len(weights.shape) == 3 and counts and len(maps) % counts[0] == 0
            count = counts[0] if merged else weights.shape[0] if len(weights.shape) > 2 else 1
            owners = maps // (len(maps) // count)
        self.samples = int(owners.max()) + 1
        own = maps[owners == min(self.cards.sample, owners.max())]
        return own if own.size else maps

    def explain_weight(self, use: Attention, index: tuple[int, ...]) -> None:
        found, weights = use.arithmetic(index), use.weights
        flat, (queries, keys) = np.ravel_multi_index(index, weights.shape), weights.shape[-2:]
        titles = []
        for role, size, stride, axis in (
            (tr("Query"), queries, keys, -2),
            (tr("Key"), keys, 1, -1),
        ):
            names = self.run.tokens.along(weights, flat + (np.arange(size) - index[axis]) * stride)
            titles.append(f"{role} {index[axis]}" + (f": {names[index[axis]]}" if names else ""))
        vectors = [*found.factors, np.prod(found.factors, axis=0)] if found.factors else []
        cards = [
            {"title": title, "plain": True, "shape": vector.shape}
            | self.cards.drawn(RecordedTensor.on(vector), rows_of(np.zeros(1, int), len(vector)))
            for vector, title in zip(vectors, [*titles, tr("Their products")], strict=False)
        ]
        self.explain(found, f"weights{list(index)}", np.asarray(weights.array)[index], cards=cards)

    def explain(self, found: Arithmetic, element: str, result: Any, **parts: Any) -> None:
        parts["after"] = self.request["pick"][0]  # the panel that it follows
        self.working = captions.working(found, element, result) | parts

    # Recurrent layers

    def recurrence(self) -> Json | None:
        passes = [each for each in self.run.recurrences if self.inside.issuperset(each.events)]
        if not passes:
            return None
        names = _numbered([each.events[0] for each in passes])
        names = [
            tr("{layer} (backwards)", layer=x) if y.reverse else x
            for x, y in zip(names, passes, strict=True)
        ]
        which = self.choice(RECURRENCE, tr("layer"), names)
        found = passes[which["chosen"]]
        parts = found.gradients if self.backward else found.gates | found.states
        if not parts:
            return None
        steps, self.samples, units = shape = next(iter(parts.values())).shape
        sample, index = min(self.cards.sample, self.samples - 1), self.picked(RECURRENCE, shape)
        starts = np.arange(steps) * self.samples + sample
        tokens = [name or str(t) for t, name in enumerate(found.read(self.run.tokens, sample))]
        lit = None if index is None else np.ravel(np.ravel_multi_index(index, shape))
        picture = rows_of(starts * units, units, lit)
        picture.rows = [tokens[n] for n in picture.where[0, :, 0] // (units * self.samples)]
        cards = [
            {"title": tr((_GRADIENTS if self.backward else _TITLES)[name]), "shape": shape}
            | self.cards.drawn(RecordedTensor.on(array), picture, lit)
            | (
                {"output": RECURRENCE}
                if isinstance(found, Recurrence) and not self.backward
                else {}
            )
            for name, array in parts.items()
        ]
        panel: Json = {
            "name": RECURRENCE,
            "title": tr("Through time"),
            "choices": [which],
            "cards": cards,
        }
        if self.backward:
            sizes = (self.fading(each[:, sample], tokens) for each in parts.values())
            panel["cards"] = [card for pair in zip(cards, sizes, strict=True) for card in pair]
            sentence = tr(
                "Each row is one step. Where the gradient has faded, what the layer read at "
                "that step hardly changes what it learns."
            )
            return panel | {"sentence": sentence}
        if not isinstance(found, Recurrence):
            return panel | {
                "sentence": tr("Each row is one turn of your loop, and each column one unit.")
            }
        moves = _moves(found, shape, index, sample)
        if index is not None:
            hidden = next(iter(found.states.values()))[index]
            self.explain(found.arithmetic(*index), f"h{list(index)}", hidden, moves=moves)
        sentence = tr(
            "Each row is one step, and each column one unit. Click a cell, or press Next "
            "step, to follow one unit through its gates. Wx and Uh are weighted sums of the "
            "input and of the last hidden state. The backward pass shows the gradient at "
            "each step."
        )
        return panel | {"sentence": sentence, "moves": moves}

    def fading(self, gradient: np.ndarray, tokens: list[str]) -> Json:
        """The length of a state's gradient at each step, as bars."""
        sizes = RecordedTensor.on(np.linalg.norm(gradient.astype(np.float64), axis=1))
        steps = np.unique(np.linspace(0, len(tokens) - 1, _MOST_BARS).round().astype(int))
        card = self.cards.drawn(sizes, Picture("bars", steps.reshape(1, -1, 1)))
        card["picture"] |= {"labels": [tokens[t] for t in steps], "gradient": True}
        return {"title": tr("Its size at each step"), "shape": sizes.shape} | card


_TITLES = {
    "input gate": tr_later("Input gate"),
    "forget gate": tr_later("Forget gate"),
    "cell gate": tr_later("Cell gate"),
    "output gate": tr_later("Output gate"),
    "reset gate": tr_later("Reset gate"),
    "update gate": tr_later("Update gate"),
    "candidate": tr_later("Candidate"),
    "hidden state": tr_later("Hidden state"),
    "cell state": tr_later("Cell state"),
    "output": tr_later("Output"),
}
_GRADIENTS = {
    "hidden state": tr_later("Hidden state's gradient"),
    "cell state": tr_later("Cell state's gradient"),
    "output": tr_later("Output's gradient"),
}


def _moves(found: Recurrence, shape: tuple[int, ...], index: Any, sample: int) -> list[Json]:
    """Buttons that go through time in the order in which the layer reads."""
    ahead = -1 if found.reverse else 1
    step, _, unit = index or (shape[0] if found.reverse else -1, sample, 0)

    def pick(to: int) -> list | None:
        there = 0 <= to < shape[0]
        return [RECURRENCE, int(np.ravel_multi_index((to, sample, unit), shape))] if there else None

    return [
        {"text": tr("◂ Step before"), "pick": pick(step - ahead)},
        {"text": tr("Next step ▸"), "pick": pick(step + ahead)},
    ]


def _numbered(ops: list[Event]) -> list[str]:
    """Each op's cell, with a number where a cell has several."""
    paths = [op.path or op.ancestors()[0].name if op.parent else op.name for op in ops]
    return [
        f"{path} #{paths[: n + 1].count(path)}" if paths.count(path) > 1 else path
        for n, path in enumerate(paths)
    ]
