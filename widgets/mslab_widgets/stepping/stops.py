"""A recording as a row of stops, and where each of the stepper's buttons leads from each."""

import os
import re
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from mslab._base.translation import tr
from mslab.debug import Event, Recording
from mslab.debug.source.places import Source

_COLOURS = {
    Keyword: "keyword", Operator.Word: "keyword", String: "string", Number: "number",
    Comment: "comment", Name.Function: "def", Name.Class: "def",
}  # fmt: skip


class Stops:
    def __init__(self, recording: Recording) -> None:
        self.events = recording.events
        self.numbers = {event: number for number, event in enumerate(self.events)}
        self.forward_count = sum(len(list(event.walk())) for event in recording.forward)
        self._after: dict[Event, int] = {}  # the first stop that is not inside an event
        self._open: set[Event] = set()  # has the learner's code or other cells in it
        for event in reversed(self.events):
            last = event.children[-1] if event.children else None
            self._after[event] = self._after[last] if last else self.numbers[event] + 1
            if event.learners or any(c.kind == "cell" or c in self._open for c in event.children):
                self._open.add(event)
        self.listings: dict[tuple[Source, range], int] = {}

    def outline(self) -> dict[str, Any]:
        """All that the page needs to move about without asking."""
        stops: list[dict[str, Any]] = []
        major = None
        for number, event in enumerate(self.events):
            minor = event.parent is not None and event.parent not in self._open
            after, end = self._after[event], len(self.events)
            moves = {
                "back": number - 1 if minor else major,
                "step": number + 1 if event in self._open else after,
                "into": number + 1 if event.children else end,
                "over": after,
                "out": self._after[event.parent] if event.parent else end,
            }
            major = major if minor else number
            stop = {name: None if to == end else to for name, to in moves.items()}
            stops.append(stop | {"minor": minor} | self._mark(event))
        listings = [_listing(source, lines) for source, lines in self.listings]
        return {"stops": stops, "forward": self.forward_count, "listings": listings}

    def _mark(self, event: Event) -> dict[str, Any]:
        if event.place is None or not event.place.source.lines:
            return {"listing": None}
        source, span = event.place.source, event.place.span
        key = source, source.block(span[0])
        return {"listing": self.listings.setdefault(key, len(self.listings)), "span": span}

    def visible(self, event: Event) -> Event:
        """The event itself, or the layer around it if that is one stop to Step."""
        return next((each for each in event.ancestors() if each not in self._open), event)


def _listing(source: Source, numbers: range) -> dict[str, Any]:
    """Some lines of a source, each as a list of (colour, text)."""
    text = "\n".join(source.line(number) for number in numbers)
    lines: list[list[tuple[str, str]]] = [[]]
    for _, token, word in PythonLexer().get_tokens_unprocessed(text + "\n"):
        colour = next((name for kind, name in _COLOURS.items() if token in kind), "")
        for i, part in enumerate(word.split("\n")):
            lines += [[]] if i else []
            lines[-1] += [(colour, part)] if part else []
    in_a_cell = re.search(r"ipykernel_\d+|^<ipython", source.file)
    name = tr("your notebook") if in_a_cell else os.path.basename(source.file)
    return {"name": name, "first": numbers[0], "lines": lines[: len(numbers)]}
