"""A playground as a widget, which answers each set of values with a picture."""

from typing import Any

import traitlets

from mslab_widgets.common.frontend import script, styles
from mslab_widgets.common.view import View
from mslab_widgets.drawing import Markup
from mslab_widgets.playground.controls import Control, Playground


class PlaygroundView(View):
    parts: Any = traitlets.Dict().tag(sync=True)
    shown: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, playground: Playground, picture: Markup) -> None:
        files = dict.fromkeys([Control.files, *(c.files for c in playground.controls.values())])
        self._esm = script(*(f"{each}.js" for each in files))
        self._css = styles(*(f"{each}.css" for each in files))
        opening = playground.fit(playground.values()) | {"picture": picture}
        super().__init__(parts=playground.layout(), shown=opening)

        def answer(_view: Any, request: dict[str, Any], _buffers: Any) -> None:
            if "values" in request:
                fitted = playground.fit(request["values"])
                self.shown = request | fitted | {"picture": playground.picture(fitted["values"])}
            else:  # the hand rests, so there is time for the saved picture
                self.keep(playground.saved_picture(self.shown["values"], self.shown["picture"]))

        self.on_msg(answer)
