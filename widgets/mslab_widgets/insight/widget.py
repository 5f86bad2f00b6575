"""The viewer as a widget. Requests travel as its messages, so it needs no port."""

import json
from collections.abc import Callable
from typing import Any

import traitlets

from mslab_widgets.common.frontend import script, styles
from mslab_widgets.common.view import View
from mslab_widgets.insight.site import STYLES, Json, to_json

_MOST_VIEWS = 24  # past it the oldest closes, and its picture shows instead


class _Widget(View):
    _esm = script("insight/insight_widget.js")
    _css = styles(*STYLES)
    # The first reply goes along at once, as the kernel may be busy with later cells by then.
    opening = traitlets.Unicode().tag(sync=True)


_open: list[_Widget] = []


def show(answer: Callable[[Json], Json], opening: Json, saved_picture: Json) -> None:
    """Display the widget, and the `saved_picture` that stands in for it once it has no kernel."""

    def reply(widget: _Widget, message: Json, _buffers: Any) -> None:
        text = to_json(answer(json.loads(message["request"])))
        widget.send({"ticket": message["ticket"], "reply": text})

    _open.append(_Widget(opening=to_json(opening)))
    _open[-1].on_msg(reply)
    if len(_open) > _MOST_VIEWS:
        _open.pop(0).close()
    _open[-1].show(saved_picture, line="This is a saved picture. Run the cell again to explore it.")
