"""The stepper as a widget, which carries the page's requests to a `Stepping` and back."""

from typing import Any

import traitlets

from mslab_widgets.common.frontend import script, styles
from mslab_widgets.common.view import View
from mslab_widgets.stepping.requests import Stepping
from mslab_widgets.stepping.saved_picture import overview

_MOST_BYTES = 2**30  # for all the steppers of one kernel: past it, the oldest close


class StepperView(View):
    _esm = script("stepping/stepper.js")
    _css = styles("stepping/stepper.css")
    # The first reply goes along at once, as the kernel may be busy with later cells by then.
    opening: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, stepping: Stepping) -> None:
        reply, buffers = stepping.answer({})
        super().__init__(opening={"reply": reply, "buffers": buffers})
        self.stepping: Any = stepping
        self.on_msg(lambda _view, request, _buffers: self._answer(request))

    def _answer(self, request: dict[str, Any]) -> None:
        try:
            reply, buffers = self.stepping.answer(request)
        except Exception as error:  # the page is waiting, and would otherwise wait for ever
            reply, buffers = {"trouble": f"{type(error).__name__}: {error}"}, []
        self.send(reply | {"ticket": request.get("ticket")}, buffers)


_open: list[StepperView] = []


def show(stepping: Stepping) -> None:
    _open.append(StepperView(stepping))
    while len(_open) > 1 and sum(view.stepping.recording.nbytes for view in _open) > _MOST_BYTES:
        oldest = _open.pop(0)
        oldest.close()
        oldest.stepping = None
    line = "This is a saved picture. To step through the network, run the cells up to this one."
    _open[-1].show(overview(stepping), line=line)
