"""The dashboard in a notebook: a widget while training runs, and then a picture in its place."""

import base64
import html
import json

import anywidget
import traitlets
from IPython.display import display

from mslab.debug import History
from mslab_widgets.frame import frame
from mslab_widgets.frontend import script, styles


class _Widget(anywidget.AnyWidget):
    _esm = script("dashboard.js")
    _css = styles("charts.css")
    frame = traitlets.Unicode().tag(sync=True)  # whole each time, so a reloaded page catches up


class LiveView:
    def __init__(self, history: History) -> None:
        self.history = history
        self.widget = _Widget(frame=json.dumps(frame(history)))
        self.place = display(self.widget, display_id=True)

    def refresh(self) -> None:
        self.widget.frame = json.dumps(frame(self.history))

    def close(self) -> None:
        self.refresh()
        from mslab_widgets.still import WIDTH, picture  # slow to load, so the page updates first

        last = frame(self.history)
        png = base64.b64encode(picture(last)).decode()
        captions = "".join(
            f'<div style="float: left; width: 50%">{html.escape(last[chart]["caption"])}</div>'
            for chart in ("loss", "gradients")
        )
        figure = (
            f'<div style="max-width: {WIDTH}px; overflow: hidden; margin: 4px 0">'
            f'{html.escape(last["status"])}<br><img src="data:image/png;base64,{png}" '
            f'width="{WIDTH}" alt="The loss curve and the gradients"><br>{captions}</div>'
        )
        self.place.update({"text/html": figure, "text/plain": last["status"]}, raw=True)
        self.widget.close()
