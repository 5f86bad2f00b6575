"""A control that is dragged about on the picture itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mslab_widgets.drawing import Markup, canvas, tag
from mslab_widgets.playground.controls import Control


@dataclass
class Point(Control):
    """An (x, y) between -`reach` and `reach`, to drag on a square of `side` pixels.

    The drawing function gets a float32 array, and shows the square with `plane`.
    """

    reach: float = 1
    side: int = 320
    files = "playground/point"

    def read(self, value: Any) -> np.ndarray:
        point = np.array(value, np.float32)
        if point.shape != (2,) or not np.isfinite(point).all():
            raise ValueError(f"{self.label} must be two numbers, but is {value!r}.")
        return point.clip(-self.reach, self.reach)

    def describe(self, value: Any) -> str:
        return f"({', '.join(f'{x:.3g}' for x in value)})"

    def place(self, point: Any) -> tuple[float, float]:
        """Where an (x, y) is drawn. y points up."""
        x, y = (float(each) / self.reach for each in point)
        return self.side / 2 * (1 + x), self.side / 2 * (1 - y)

    def plane(self, point: Any, description: str, *shapes: Markup) -> Markup:
        """A picture of `shapes`, with a handle at `point` above them."""
        x, y = self.place(point)
        size: dict[str, Any] = {"width": self.side, "height": self.side}
        frame = tag("rect", **size, fill="transparent", stroke="var(--mslab-line)")
        look: dict[str, Any] = {"fill": "var(--mslab-orange)", "stroke": "var(--mslab-text)"}
        handle = tag("circle", cx=x, cy=y, r=8, stroke_width=2, class_="mslab-handle", **look)
        square = tag("g", frame, *shapes, handle, data_point=self.label)
        return canvas(self.side, self.side, description, square)
