"""One stop of the stepper, as the page shows it: words, variables and a card for each tensor."""

import re
from typing import Any

import numpy as np

from mslab.debug import Arithmetic, Event, RecordedTensor, arithmetic
from mslab.dtype import as_dtype
from mslab_widgets.common.frontend import Json
from mslab_widgets.stepping import captions, counterparts
from mslab_widgets.stepping.annotated import AnnotatedRecording
from mslab_widgets.stepping.pictures import is_weight, picture

_MOST_CARDS, _MOST_WINDOWS = 4, 6
_WITH_BY_PRODUCTS = ("pooling", "normalization", "softmax")  # only the first output matters


class StopView:
    def __init__(self, run: AnnotatedRecording, event: Event, request: Json) -> None:
        self.run, self.event, self.request = run, event, request
        self.sample, self.channel = max(0, request.get("sample", 0)), request.get("channel")
        self.buffers: list[bytes] = []
        self.shown: list[RecordedTensor] = []
        self.lit: dict[RecordedTensor, np.ndarray] = {}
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
        data = [value for value in self.shown if not is_weight(value)]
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
            "working": working,
            "samples": max((value.shape[0] for value in data if len(value.shape) > 1), default=1),
            "channels": max((value.shape[1] for value in data if len(value.shape) == 4), default=1),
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
            right = [(g, "Its gradient") for g in event.outputs]
        elif event.mirrors:
            left = [(g, "Gradient that arrives") for g in event.inputs]
            right = [(g, self.leaving_title(g)) for g in event.outputs]
        else:
            given = dict.fromkeys([*event.tensors, *event.parameters.values()])
            left = [(value, self.input_title(value)) for value in given]
            right = [(value, value.name or "Output") for value in _outputs(event)]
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
        bars = self.is_scores(mine) and gap is not None
        if gap and mine in self.lit:
            self.lit |= dict.fromkeys([theirs, gap], self.lit[mine])
        both = [self.card(mine, title), self.card(theirs, "Reference", bars)]
        scale = max(card.get("picture", {}).get("scale", 0) for card in both)
        for card in both:  # on one scale, or a constant factor would not show
            card.get("picture", {})["scale"] = scale
        return [
            self.column([pair for pair in left if not is_weight(pair[0]) or len(left) == 1]),
            {"cards": both[:1], "arrow": True},
            {"cards": both[1:]},
            {"cards": [self.card(gap, "Yours minus reference", bars)] if gap else []},
        ]

    def input_title(self, value: RecordedTensor) -> str:
        if value is self.run.recording.label:
            return "Label"
        return value.name or (f"Input `{self.names[value]}`" if value in self.names else "Input")

    def leaving_title(self, gradient: RecordedTensor) -> str:
        value = gradient.gradient_of
        if value and value.name:
            return f"Gradient of {value.name}"
        if value in self.names:
            return f"Gradient that leaves, for `{self.names[value]}`"
        return "Gradient that leaves"

    def is_scores(self, value: RecordedTensor) -> bool:
        return (value.gradient_of or value) in self.run.scores

    def card(self, value: RecordedTensor, title: str, bars: bool | None = None) -> Json:
        self.shown.append(value)
        card: Json = {"title": title, "shape": value.shape, "dtype": str(as_dtype(value.dtype))}
        card |= captions.summary(value, value in self.run.recording.masked)
        lit, bars = self.lit.get(value), self.is_scores(value) if bars is None else bars
        focus = lit
        if lit is None and value.array is not None and len(value.shape) > 1 and not value.finite:
            # Of a picture that shows only a part, choose the part with this sample's first NaN.
            sample = min(self.sample, value.shape[0] - 1)
            broken = np.flatnonzero(~np.isfinite(value.array[sample]))[:1]
            focus = broken + sample * value.array[0].size if self.channel is None else None
        found = picture(value, self.sample, self.channel, focus, bars)
        if found is None or value.array is None:
            return card
        numbers = found.values(value.array).astype(np.float64)
        drawn = {key: getattr(found, key) for key in ("kind", "caption", "tiles", "across", "row")}
        drawn |= {
            "size": found.where.shape,
            "scale": float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0)),
            "gradient": value.gradient_of is not None,
            "whole": value.dtype.kind in "biu",
            "values": self.send(numbers),
            "where": self.send(found.where.astype(np.int32)),
            "lit": None if lit is None else self.send(np.isin(found.where, lit)),
        }
        if found.kind == "bars":
            drawn |= self.labels(found.where.ravel() % value.shape[1], found.row or 0)
        if self.explains() and value in _outputs(self.event):
            card["output"] = self.event.outputs.index(value)
        return card | {"picture": drawn}

    def labels(self, classes: np.ndarray, sample: int) -> Json:
        names, label = self.run.classes, self.run.recording.label
        right = None
        if label and label.array is not None and label.shape[:1] > (sample,):
            row = label.array[sample]
            right = int(row.item() if row.size == 1 else row.argmax()) if label.finite else None
        return {
            "labels": [names[i] if names else str(i) for i in classes],
            "right": next((n for n, i in enumerate(classes) if i == right), None),
        }

    def send(self, array: np.ndarray) -> int:
        self.buffers.append(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return len(self.buffers) - 1

    # The arithmetic of one element

    def explains(self) -> bool:
        return not self.event.mirrors and self.event.kind != "parameter"

    def working(self) -> Json | None:
        if self.request.get("pick") is None or not self.explains():
            return None
        output, flat = self.request["pick"]
        value = self.event.outputs[output]
        index = tuple(map(int, np.unravel_index(flat, value.shape)))
        found = arithmetic(self.event, index, output=output)
        self.lit = found.sources | {value: np.array([flat])}
        return {
            "element": f"output[{', '.join(map(str, index))}]" if index else "output",
            "result": captions.number(value.array[index]) if value.array is not None else "",
            "lines": [
                line._asdict() | {"result": captions.number(line.result)} for line in found.lines
            ],
            "note": captions.trail_note(found, self.event),
        } | _windows(found)


def _outputs(event: Event) -> list[RecordedTensor]:
    by_products = event.op and event.op.kind in _WITH_BY_PRODUCTS and not event.mirrors
    return event.outputs[:1] if by_products else event.outputs


def _windows(found: Arithmetic) -> Json:
    """The numbers under a window as small tables of text, in which padding is None."""

    def table(array: Any) -> list[list[str | None]]:
        return [
            [None if x is None else captions.number(x, 2) for x in row] for row in array.tolist()
        ]

    small = [window for window in found.windows if max(window["input"].shape) <= 7]
    windows = []
    for each in small[:_MOST_WINDOWS]:
        windows.append({"channel": each["channel"], "input": table(each["input"])})
        if "weight" in each:
            windows[-1] |= {"weight": table(each["weight"]), "sum": captions.number(each["sum"])}
    return {"windows": windows, "more": len(small) - len(windows)}
