"""One stop of the stepper, as the page shows it: words, variables and a card for each tensor."""

import re

import numpy as np

from mslab._base.translation import tr
from mslab.debug import Arithmetic, Event, RecordedTensor, arithmetic
from mslab.dtype import as_dtype
from mslab_widgets.common.frontend import Json
from mslab_widgets.stepping import captions, counterparts
from mslab_widgets.stepping.annotated import AnnotatedRecording
from mslab_widgets.stepping.cards import Cards
from mslab_widgets.stepping.pictures import is_weight
from mslab_widgets.stepping.sequences import Panels

_MOST_CARDS = 4
_WITH_BY_PRODUCTS = (
    "pooling",
    "normalization",
    "softmax",
    "recurrent",
)  # only the first output matters


class StopView:
    def __init__(self, run: AnnotatedRecording, event: Event, request: Json) -> None:
        self.run, self.event, self.request = run, event, request
        self.cards = Cards(run, request)
        self.names = {
            v: name for name, v in event.variables.items() if isinstance(v, RecordedTensor)
        }

    def describe(self) -> Json:
        event, recording = self.event, self.run.recording
        working = self.working()
        columns = [column for column in self.columns() if column["cards"]]
        chosen = event.variables.get(self.request.get("variable", ""))
        if isinstance(chosen, RecordedTensor):
            columns.append({"cards": [self.card(chosen, self.request["variable"])], "aside": True})
        panels = Panels(self.cards, event, self.request)
        below = panels.describe()
        numbers = self.run.stops.numbers
        around = [each for each in event.ancestors() if each.kind != "line"]
        failure = recording.failure
        at_error = failure is not None and event in (failure, self.run.stops.visible(failure))
        return {
            "trail": [{"text": captions.name(each), "at": numbers[each]} for each in around],
            "title": captions.title(event),
            "detail": captions.detail(event),
            "sentence": captions.sentence(event, recording, self.next_line()),
            "error": self.run.error if at_error else None,
            "variables": [self.variable(*pair) for pair in event.variables.items()],
            "columns": columns,
            "panels": below,
            "working": working or panels.working,
            "samples": max(self.cards.samples, panels.samples),
            "channels": self.cards.channels,
        }

    def next_line(self) -> int | None:
        siblings = self.event.parent.children if self.event.parent else [self.event]
        later = siblings[siblings.index(self.event) + 1 :]
        return later[0].place.span[0] if later and later[0].place else None

    def variable(self, name: str, value: RecordedTensor | str) -> Json:
        if isinstance(value, str):
            return {"name": name, "text": value}
        text = f"{value.shape} {as_dtype(value.dtype)}"
        if value.size == 1 and value.array is not None:
            text = f"{captions.number(value.array.item())} · {text}"
        return {"name": name, "text": text, "tensor": True}

    # Cards, in columns from left to right

    def columns(self) -> list[Json]:
        event = self.event
        if event.kind == "line":
            words = set(re.findall(r"(?<![.\w])\w+", event.place.text if event.place else ""))
            named = [(name, v) for name, v in event.variables.items() if name in words]
            return [
                {"cards": [self.card(v, name)]}
                for name, v in named[:3]
                if isinstance(v, RecordedTensor)
            ]
        if event.kind == "parameter":
            left = [(event.inputs[0], event.name)]
            right = [(g, tr("Its gradient")) for g in event.outputs]
        elif event.mirrors:
            left = [(g, tr("Gradient that arrives")) for g in event.inputs]
            right = [(g, self.leaving_title(g)) for g in event.outputs]
        else:
            given = dict.fromkeys([*event.tensors, *event.parameters.values()])
            left = [(value, self.input_title(value)) for value in given]
            right = [(value, value.name or tr("Output")) for value in _outputs(event)]
        paired = [pair for pair in right if pair[0] in self.run.counterparts]
        if paired:
            return self.side_by_side(left, paired)
        groups = [
            [pair for pair in side if is_weight(pair[0]) == weights]
            for side in (left, right)
            for weights in (False, True)
        ]
        for side, first in ((left, 0), (right, 2)):  # two tensors alone get a column each
            if len(side) == 2 and not all(groups[first : first + 2]):
                groups[first : first + 2] = [side[:1], side[1:]]
        trainable = self.run.recording.trainable
        weights = sorted(groups[1], key=lambda pair: pair[0].name not in trainable)
        groups[1:2] = weights[:2], weights[2:]  # four in one column would be too tall
        columns = [self.column(group) for group in groups]
        first_result = next((column for column in columns[3:] if column["cards"]), {})
        first_result["arrow"] = bool(left) and event.kind != "parameter"
        return columns

    def column(self, group: list[tuple[RecordedTensor, str]]) -> Json:
        cards = [self.card(value, title) for value, title in group[:_MOST_CARDS]]
        return {"cards": cards, "more": len(group) - len(cards)}

    def side_by_side(self, left: list, right: list) -> list[Json]:
        """The output that differs most from the reference's, that one, and their difference."""
        others = self.run.counterparts
        mine, title = max(
            right, key=lambda pair: counterparts.disagreement(pair[0], others[pair[0]])
        )
        theirs = others[mine]
        gap = counterparts.difference(mine, theirs)
        bars = self.cards.is_scores(mine) and gap is not None
        if gap and mine in self.cards.lit:
            self.cards.lit |= dict.fromkeys([theirs, gap], self.cards.lit[mine])
        both = [self.card(mine, title), self.card(theirs, tr("Reference"), bars)]
        scale = max(card.get("picture", {}).get("scale", 0) for card in both)
        for card in both:  # on one scale, or a constant factor would not show
            card.get("picture", {})["scale"] = scale
        return [
            self.column([pair for pair in left if not is_weight(pair[0]) or len(left) == 1]),
            {"cards": both[:1], "arrow": True},
            {"cards": both[1:]},
            {"cards": [self.card(gap, tr("Yours minus reference"), bars)] if gap else []},
        ]

    def input_title(self, value: RecordedTensor) -> str:
        if value is self.run.recording.label:
            return tr("Label")
        return value.name or (
            tr("Input `{name}`", name=self.names[value]) if value in self.names else tr("Input")
        )

    def leaving_title(self, gradient: RecordedTensor) -> str:
        value = gradient.gradient_of
        if value and value.name:
            return tr("Gradient of {name}", name=value.name)
        if value in self.names:
            return tr("Gradient that leaves, for `{name}`", name=self.names[value])
        return tr("Gradient that leaves")

    def card(self, value: RecordedTensor, title: str, bars: bool | None = None) -> Json:
        card = self.cards.card(value, title, bars)
        if "picture" in card and self.explains() and value in _outputs(self.event):
            card["output"] = self.event.outputs.index(value)
        return card

    # The arithmetic of one element

    def explains(self) -> bool:
        return not self.event.mirrors and self.event.kind != "parameter"

    def working(self) -> Json | None:
        output, flat = self.request.get("pick") or (None, 0)
        if not isinstance(output, int) or not self.explains():  # a panel's pick has a name
            return None
        value = self.event.outputs[output]
        index = tuple(map(int, np.unravel_index(flat, value.shape)))
        found = arithmetic(self.event, index, output=output)
        self.cards.lit = found.sources | {value: np.array([flat])}
        element = f"output{list(index)}" if index else "output"
        result = None if value.array is None else value.array[index]
        note = captions.trail_note(found, self.event) or self.token_note(found)
        return captions.working(found, element, result) | {"note": note}

    def token_note(self, found: Arithmetic) -> str:
        tokens = self.run.tokens
        for source, ids in enumerate(tokens.inputs):
            if ids.array is not None and len(used := found.sources.get(ids, np.empty(0))) == 1:
                number = int(ids.array.flat[used[0]])
                if (name := tokens.name(number, source)) != str(number):
                    return tr("The id {number} is the token “{name}”.", number=number, name=name)
        return ""


def _outputs(event: Event) -> list[RecordedTensor]:
    by_products = event.op and event.op.kind in _WITH_BY_PRODUCTS and not event.mirrors
    return event.outputs[:1] if by_products else event.outputs
