"""What a comparison found, as plain data and as text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from mslab._base.columns import padded, width
from mslab._base.retelling import retold
from mslab._base.translation import tr, tr_later
from mslab.debug.checking.difference import Difference
from mslab.debug.stepper.recording import Event, Recording

_MOST_ROWS = 12
_AGREE = {  # by whether gradients were compared, and whether there are several layers
    (False, False): tr_later("{ours} and the reference {theirs} agree in their values."),
    (False, True): tr_later(
        "{ours} and the reference {theirs} agree in their values, at each of {count} layers."
    ),
    (True, False): tr_later(
        "{ours} and the reference {theirs} agree in their values and gradients."
    ),
    (True, True): tr_later(
        "{ours} and the reference {theirs} agree in their values and gradients, at each "
        "of {count} layers."
    ),
}
_PART = tr_later("{ours} and the reference {theirs} first part in the outermost call.")
_PART_AT = tr_later("{ours} and the reference {theirs} first part at {layer}.")


class Layer(NamedTuple):
    """One pair of calls. `values` and `gradients` say whether they agree; None: not compared."""

    path: str
    name: str
    values: bool
    gradients: bool | None
    event: Event
    reference_event: Event | None


@dataclass(repr=False)
class Comparison:
    """What `compare` found. It prints as a report, and is true if the two agree.

    Attributes:
        first: the `Difference` at which they part, or None.
        layers: each call of a cell that has a counterpart, in the order in which they returned.
        recording, reference: the two runs, as `record` gives them. A NumPy function has none.
    """

    names: tuple[str, str]
    recording: Recording
    reference: Recording | None = None
    first: Difference | None = None
    layers: list[Layer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return self.first is None

    def __bool__(self) -> bool:
        return self.agrees

    def __repr__(self) -> str:
        first, names = self.first, {"ours": self.names[0], "theirs": self.names[1]}
        if first is None:
            text = _AGREE[any(each.gradients for each in self.layers), len(self.layers) > 2]
            lines = [tr(text, **names, count=len(self.layers) - 1)]
        else:
            name = next((f" ({x.name})" for x in self.layers if x.path == first.layer), "")
            text = _PART_AT if first.layer else _PART
            lines = [tr(text, **names, layer=first.layer + name)]
            lines += first.lines(tr("yours"), tr("reference"))
            lines += self._table(first) if len(self.layers) > 1 else []
        return "\n".join([*lines, *map(retold, self.notes)])

    def _table(self, first: Difference) -> list[str]:
        words = {True: tr("same"), False: tr("DIFFER"), None: "-"}
        rows = [(tr("Layer"), tr("Type"), tr("Values"), tr("Gradients"))]
        rows += [
            (x.path or tr("(whole)"), x.name, words[x.values], words[x.gradients])
            for x in self.layers
        ]
        widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
        head, *lines = ["  " + "  ".join(map(padded, row, widths)).rstrip() for row in rows]
        ours = [x.path == first.layer and False in (x.values, x.gradients) for x in self.layers]
        at = ours.index(True) if any(ours) else len(lines) - 1
        lines[at] += "  <- " + tr("first")
        start = max(0, min(at - _MOST_ROWS // 2, len(lines) - _MOST_ROWS))
        before, after = start > 0, start + _MOST_ROWS < len(lines)
        return ["", head, *["  ..."] * before, *lines[start:][:_MOST_ROWS], *["  ..."] * after]
