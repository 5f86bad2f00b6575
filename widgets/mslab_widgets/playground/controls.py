"""A small thing to touch: controls go in, a Python function draws, and the page shows it."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar
from xml.etree.ElementTree import ParseError

import numpy as np

from mslab._base.retelling import retold
from mslab._base.translation import tr
from mslab_widgets.common.typeset import saved_picture
from mslab_widgets.drawing import Markup, say, tag


@dataclass
class Control:
    label: str
    value: Any
    # Where its JavaScript and its styles are, less the file's ending.
    files: ClassVar[str] = "playground/playground"

    def read(self, value: Any) -> Any:
        """What the drawing function gets for the value that the page sent."""
        return value

    def describe(self, value: Any) -> str:
        """The value, as it is written above a saved picture."""
        return str(value)


@dataclass
class Text(Control):
    """A line to type in, `width` characters wide."""

    width: int = 14


@dataclass
class Choice(Control):
    """A drop-down list of names or numbers."""

    options: Sequence[Any]

    def __post_init__(self) -> None:
        self.options = list(self.options)

    def read(self, value: Any) -> Any:
        if value not in self.options:
            raise ValueError(f"{self.label} must be one of {self.options}, but is {value!r}.")
        return self.options[self.options.index(value)]  # the page sends 1.0 back as 1

    def describe(self, value: Any) -> str:
        """An option is the same in every language. Only its name on the page is translated."""
        return tr(str(value))


@dataclass
class Slider(Choice):
    """A slider over `options`. With `playable`, a button runs through them as a film."""

    playable: bool = False


@dataclass
class Position(Control):
    """A drop-down list of 0, 1, 2..., whose `count` follows from the other controls' values."""

    count: Callable[[dict[str, Any]], int]


@dataclass
class Grid(Control):
    """A matrix of numbers to edit, as nested lists. The drawing function gets a float32 array."""

    def read(self, value: Any) -> np.ndarray:
        try:
            cells = [[float(str(x).replace(",", ".").strip() or 0) for x in line] for line in value]
        except ValueError:
            cells = [[np.nan]]
        if not (np.abs(cells) <= 1e6).all():
            raise ValueError(f"Each box of “{self.label}” takes a number, up to a million in size.")
        return np.array(cells, np.float32)

    def describe(self, value: Any) -> str:
        return " / ".join(" ".join(map(str, line)) for line in value)


@dataclass
class Playground:
    """`draw` gets each control's value by name, and returns markup or a list of it."""

    draw: Callable[..., Markup | list[Markup]]
    controls: Mapping[str, Control]
    examples: Mapping[str, dict[str, Any]]

    def fit(self, values: dict[str, Any]) -> dict[str, Any]:
        """The `values` with each Position in its range, its options' `counts`, and the picture."""
        counts = {n: c.count(values) for n, c in self.controls.items() if isinstance(c, Position)}
        values = values | {name: min(values[name], count - 1) for name, count in counts.items()}
        return {"values": values, "counts": counts, "picture": self.picture(values)}

    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def layout(self) -> dict[str, Any]:
        controls = [
            {"name": name, "kind": type(control).__name__}
            | {key: value for key, value in vars(control).items() if not callable(value)}
            | {
                "label": tr(control.label),
                "names": [*map(control.describe, getattr(control, "options", ()))],
            }
            for name, control in self.controls.items()
        ]
        examples = [(tr(name), values) for name, values in self.examples.items()]
        return {"controls": controls, "examples": examples}

    def picture(self, values: dict[str, Any]) -> Markup:
        """The drawing or, since the page is waiting, the error that came instead."""
        try:
            parts = self.draw(**{name: c.read(values[name]) for name, c in self.controls.items()})
        except Exception as error:
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            parts = say(kind + retold(str(error)), warning=True)
        return tag("div", *([parts] if isinstance(parts, str) else parts), class_="mslab-drawn")

    def settings(self, values: dict[str, Any]) -> str:
        named = ((tr(c.label), c.describe(values[name])) for name, c in self.controls.items())
        return "; ".join(f"{label.rstrip('.:')}: {value}" for label, value in named if value)

    def words(self, values: dict[str, Any], picture: Markup) -> str:
        said = (re.sub("<.*?>", "", p) for p in re.findall("<p[ >].*?</p>", picture, re.DOTALL))
        return "\n".join([self.settings(values), *map(html.unescape, said)]).lstrip("\n")

    def saved_picture(self, values: dict[str, Any], picture: Markup) -> dict[str, str]:
        """The picture under its settings, for a notebook that is read without its kernel."""
        words = self.words(values, picture)
        try:
            return saved_picture([tag("small", self.settings(values)), picture], words)
        except (ParseError, ValueError):  # markup of the author's own, which only a browser reads
            return {"text/plain": words}
