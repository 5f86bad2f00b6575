"""A playground as a widget, which answers each set of values with a picture."""

from typing import Any

import anywidget
import traitlets
from IPython.display import display

from mslab_widgets.frontend import script, styles
from mslab_widgets.playground import Playground


class PlaygroundView(anywidget.AnyWidget):
    _esm = script("playground.js")
    _css = styles("playground.css")
    parts: Any = traitlets.Dict().tag(sync=True)
    shown: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, playground: Playground, picture: str) -> None:
        opening = {"values": playground.values(), "picture": picture}
        super().__init__(parts=playground.layout(), shown=opening)

        def answer(_view: Any, request: dict[str, Any], _buffers: Any) -> None:
            self.shown = request | {"picture": playground.picture(request["values"])}

        self.on_msg(answer)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": "A playground"}, metadata


def show(playground: Playground, picture: Any) -> None:
    """Display the widget, and below it the still, which the widget hides while it lives."""
    display(PlaygroundView(playground, picture))
    display(playground.still(picture), raw=True)
