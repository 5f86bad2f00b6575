"""What the stepper's page asks, and what it is told. Nothing here knows how messages travel."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab.debug import Arithmetic, Event, Recording, Value, arithmetic
from mslab.dtype import as_dtype
from mslab_widgets import captions
from mslab_widgets.pictures import is_weight, picture
from mslab_widgets.stops import Stops

Json = dict[str, Any]
_MOST_CARDS, _MOST_WINDOWS = 4, 6
_WITH_BY_PRODUCTS = ("MaxPool", "BatchNorm", "SoftmaxCrossEntropy")  # only the first output matters


class Stepping:
    """A recording, and perhaps a reference's beside it, ready to be looked through.

    Args:
        classes: a name for each of the network's outputs.
        twins: for events of the recording, the reference's events that go with them.
        parting: the event at which the two first differ, and `verdict` says how.
    """

    def __init__(
        self,
        recording: Recording,
        classes: Sequence[Any] | None = None,
        twins: dict[Event, Event] | None = None,
        parting: Event | None = None,
        verdict: str = "",
    ) -> None:
        self.recording, self.stops = recording, Stops(recording)
        self.twins, self.parting, self.verdict = twins or {}, parting, verdict
        self.classes = None if classes is None else [str(name) for name in classes]
        self.scores = self._find_scores()
        self.error = captions.error(recording)  # now, before the network changes

    def answer(self, request: Json) -> tuple[Json, list[bytes]]:
        """The reply to one request, and the buffers to which the reply refers by number.

        A request without `at` gets the outline of the run, with the stop at which to open.
        Otherwise `sample`, `channel`, `variable` and `pick` (output, flat index) may come along.
        """
        outline = {} if "at" in request else {"outline": self._outline()}
        at = request.get("at", self.stops.numbers.get(self.start(), 0))
        if not 0 <= at < len(self.stops.events):
            raise IndexError(f"There is no stop {at}.")
        view = _View(self, self.stops.events[at], request)
        return {"at": at} | view.describe() | outline, view.buffers

    def start(self) -> Event:
        failure = self.recording.failure
        return self.stops.visible(failure or self.parting or self.stops.events[0])

    def _outline(self) -> Json:
        recording, flags = self.recording, []

        def flag(kind: str, text: str, button: str = "", event: Event | None = None) -> None:
            at = self.stops.numbers.get(self.stops.visible(event)) if event else None
            flags.append({"kind": kind, "text": text, "button": button, "at": at})

        if recording.failure:
            flag("error", captions.failure(recording), "Go to the error", recording.failure)
        if recording.first_nonfinite:
            first = recording.first_nonfinite
            flag("nan", captions.nonfinite(first, self.stops.visible(first)), "Go there", first)
        if self.verdict:
            flag("parting" if self.parting else "note", self.verdict, "Go there", self.parting)
        for note in recording.notes:
            flag("note", note)
        return self.stops.outline() | {"flags": flags}

    def _find_scores(self) -> set[Value]:
        """The network's output, if it has one score for each class, and what led up to it."""
        label, outputs = self.recording.label, self.recording.outputs
        numbered = label is not None and label.dtype.kind in "iu"
        found = {
            value
            for value in outputs
            if len(value.shape) == 2 and value.shape[1] > 1 and value.dtype.kind == "f"
            if self.classes or numbered or 6 < value.shape[1] <= 1000
        }
        widths = {value.shape[1] for value in found}
        if self.classes is not None and outputs and len(self.classes) not in widths:
            raise ValueError(
                f"classes has {len(self.classes)} names, but the output has shape "
                f"{outputs[0].shape}. Give one name for each column of (batch, classes)."
            )
        for op in reversed(self.recording.ops):
            if op.name in ("Softmax", "LogSoftmax", "Identity") and found & set(op.outputs):
                found.update(op.tensors)
        return found


class _View:
    """One stop, as the page shows it."""

    def __init__(self, stepping: Stepping, event: Event, request: Json) -> None:
        self.stepping, self.event, self.request = stepping, event, request
        self.sample, self.channel = max(0, request.get("sample", 0)), request.get("channel")
        self.buffers: list[bytes] = []
        self.shown: list[Value] = []
        self.lit: dict[Value, np.ndarray] = {}
        self.names = {v: name for name, v in event.variables.items() if isinstance(v, Value)}

    def describe(self) -> Json:
        event, recording = self.event, self.stepping.recording
        working = self.working()
        columns = [column for column in self.columns() if column["cards"]]
        chosen = event.variables.get(self.request.get("variable", ""))
        if isinstance(chosen, Value):
            columns.append({"cards": [self.card(chosen, self.request["variable"])], "aside": True})
        data = [value for value in self.shown if not is_weight(value)]
        numbers = self.stepping.stops.numbers
        around = [each for each in event.ancestors() if each.kind != "line"]
        failure = recording.failure
        at_error = failure is not None and event in (failure, self.stepping.stops.visible(failure))
        return {
            "trail": [{"text": captions.name(each), "at": numbers[each]} for each in around],
            "title": captions.title(event),
            "detail": captions.detail(event),
            "sentence": captions.sentence(event, recording, self.next_line()),
            "error": self.stepping.error if at_error else None,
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

    def variable(self, name: str, value: Value | str) -> Json:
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
                {"cards": [self.card(v, name)]} for name, v in named[:3] if isinstance(v, Value)
            ]
        if event.kind == "parameter":
            left, right = (
                [(event.inputs[0], event.name)],
                [(g, "Its gradient") for g in event.outputs],
            )
        elif event.mirrors:
            left = [(g, "Gradient that arrives") for g in event.inputs]
            right = [(g, self.leaving_title(g)) for g in event.outputs]
        else:
            given = dict.fromkeys([*event.tensors, *event.parameters.values()])
            left = [(value, self.input_title(value)) for value in given]
            right = [(value, value.name or "Output") for value in _outputs(event)]
        twin = self.stepping.twins.get(event)
        if twin and right:
            return self.side_by_side(left, right, twin)
        groups = [
            [pair for pair in side if is_weight(pair[0]) == weights]
            for side in (left, right)
            for weights in (False, True)
        ]
        for side, first in ((left, 0), (right, 2)):  # two tensors alone get a column each
            if len(side) == 2 and not all(groups[first : first + 2]):
                groups[first : first + 2] = [side[:1], side[1:]]
        columns = [self.column(group) for group in groups]
        next((c for c in columns[2:] if c["cards"]), {})["arrow"] = (
            bool(left) and event.kind != "parameter"
        )
        return columns

    def column(self, group: list[tuple[Value, str]]) -> Json:
        cards = [self.card(value, title) for value, title in group[:_MOST_CARDS]]
        return {"cards": cards, "more": len(group) - len(cards)}

    def side_by_side(self, left: list, right: list, twin: Event) -> list[Json]:
        """The output that differs most from the reference's, that one, and their difference."""
        pairs = list(zip(right, _outputs(twin), strict=False))
        gaps = [_difference(mine, theirs) for (mine, _), theirs in pairs]
        if not pairs:
            return [self.column(left), self.column(right)]
        worst = max(range(len(pairs)), key=lambda i: _size(gaps[i]))
        (mine, title), theirs = pairs[worst]
        bars, gap = self.is_scores(mine), gaps[worst]
        if mine in self.lit:
            self.lit |= dict.fromkeys([theirs, gap] if gap else [], self.lit[mine])
        both = [self.card(mine, f"{title}: yours"), self.card(theirs, "The reference's", bars)]
        scale = max(card.get("picture", {}).get("scale", 0) for card in both)
        for card in both:  # on one scale, or a constant factor would not show
            card.get("picture", {})["scale"] = scale
        return [
            self.column([pair for pair in left if not is_weight(pair[0]) or len(left) == 1]),
            {"cards": both[:1], "arrow": True},
            {"cards": both[1:]},
            {"cards": [self.card(gap, "Yours minus the reference's", bars)] if gap else []},
        ]

    def input_title(self, value: Value) -> str:
        if value is self.stepping.recording.label:
            return "Label"
        return value.name or (f"Input `{self.names[value]}`" if value in self.names else "Input")

    def leaving_title(self, gradient: Value) -> str:
        value = gradient.gradient_of
        if value and value.name:
            return f"Gradient of {value.name}"
        return "Gradient that leaves" + (
            f", for `{self.names[value]}`" if value in self.names else ""
        )

    def is_scores(self, value: Value) -> bool:
        return (value.gradient_of or value) in self.stepping.scores

    def card(self, value: Value, title: str, bars: bool | None = None) -> Json:
        self.shown.append(value)
        card = {"title": title, "shape": value.shape, "dtype": str(as_dtype(value.dtype))}
        card |= captions.summary(value)
        lit, bars = self.lit.get(value), self.is_scores(value) if bars is None else bars
        focus = lit
        if (
            lit is None
            and value.array is not None
            and not value.finite
            and "sample" not in self.request
        ):
            focus = np.flatnonzero(~np.isfinite(value.array))[:1]
        found = picture(value, self.sample, self.channel, focus, bars)
        if found is None or value.array is None:
            return card
        numbers = found.values(value.array).astype(np.float64)
        drawn = {key: getattr(found, key) for key in ("kind", "caption", "tiles", "across", "row")}
        drawn |= {
            "size": found.where.shape,
            "scale": float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0)),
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
        names, label = self.stepping.classes, self.stepping.recording.label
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


def _outputs(event: Event) -> list[Value]:
    by_products = event.kind == "op" and event.name in _WITH_BY_PRODUCTS and not event.mirrors
    return event.outputs[:1] if by_products else event.outputs


def _windows(found: Arithmetic) -> Json:
    """The numbers under a window as small tables of text, in which padding is None."""

    def table(array: Any) -> list[list[str | None]]:
        return [
            [None if x is None else captions.number(x, 2) for x in row] for row in array.tolist()
        ]

    small = [window for window in found.windows if max(window["input"].shape) <= 7]
    windows = [
        {"channel": window["channel"], "input": table(window["input"])}
        | (
            {"weight": table(window["weight"]), "sum": captions.number(window["sum"])}
            if "weight" in window
            else {}
        )
        for window in small[:_MOST_WINDOWS]
    ]
    return {"windows": windows, "more": len(small) - len(windows)}


def _difference(mine: Value, theirs: Value) -> Value | None:
    if mine.array is None or theirs.array is None or mine.shape != theirs.shape:
        return None
    with np.errstate(all="ignore"):
        gap = Value(
            np.asarray(
                np.subtract(
                    mine.array,
                    theirs.array,
                    dtype=np.result_type(mine.dtype, theirs.dtype, np.float32),
                )
            )
        )
    gap.name = (mine.gradient_of or mine).name
    return gap


def _size(gap: Value | None) -> float:
    if gap is None or not gap.finite:
        return np.inf
    return max(-gap.summary.low, gap.summary.high) if gap.size else 0.0
