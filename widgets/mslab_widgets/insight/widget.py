"""The viewer as a widget. Requests travel as its messages, so it needs no port."""

import json
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from mslab_widgets.frontend import script, styles
from mslab_widgets.insight.site import STYLES, Json, to_json

_MOST_VIEWS = 24  # past it the oldest closes, and its picture shows instead


class _Widget(anywidget.AnyWidget):
    _esm = script("insight_widget.js")
    _css = styles(*STYLES)
    # The first reply goes along at once, as the kernel may be busy with later cells by then.
    opening = traitlets.Unicode().tag(sync=True)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": "The viewer"}, metadata


_open: list[_Widget] = []


def show(answer: Callable[[Json], Json], opening: Json, still: dict[str, str]) -> None:
    """Display the widget, and below it the still, which the widget hides while it lives."""

    def reply(widget: _Widget, message: Json, _buffers: Any) -> None:
        text = to_json(answer(json.loads(message["request"])))
        widget.send({"ticket": message["ticket"], "reply": text})

    _open.append(_Widget(opening=to_json(opening)))
    _open[-1].on_msg(reply)
    if len(_open) > _MOST_VIEWS:
        _open.pop(0).close()
    display(_open[-1])
    display(still, raw=True)
