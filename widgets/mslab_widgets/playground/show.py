"""`play`: a playground in a notebook, or its words anywhere else."""

from collections.abc import Callable, Mapping
from typing import Any

from mslab._base.translation import tr
from mslab_widgets.common.frontend import Json, in_notebook
from mslab_widgets.drawing import Markup
from mslab_widgets.playground.controls import Control, Playground


def play(
    draw: Callable[..., Markup | list[Markup]],
    examples: Mapping[str, dict[str, Any]] | None = None,
    /,
    **controls: Control,
) -> None:
    """Show `controls`, and what `draw` makes of their values. Outside a notebook, print its words.

    Each of `examples` is a button that sets some of the controls.
    """
    playground = Playground(draw, controls, examples or {})
    first = playground.fit(playground.values())
    if not in_notebook():
        return print(playground.words(first["values"], first["picture"]))
    from mslab_widgets.common.view import View

    def answer(request: Json) -> None:
        if "values" in request:
            view.shown = request | playground.fit(request["values"])
        else:  # the hand rests, so there is time for the saved picture
            view.keep(playground.saved_picture(view.shown["values"], view.shown["picture"]))

    files = dict.fromkeys([Control.files, *(each.files for each in controls.values())])
    scripts, sheets = ([f"{each}.{kind}" for each in files] for kind in ("js", "css"))
    view = View(scripts, sheets, answer, setup=playground.layout(), shown=first)
    line = tr("This is a saved picture. To use its controls, run the cells up to this one.")
    view.show(playground.saved_picture(first["values"], first["picture"]), line=line)
