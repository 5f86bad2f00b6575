"""`play`: a playground in a notebook, or its words anywhere else."""

from collections.abc import Callable, Mapping
from typing import Any

from mslab_widgets.common.frontend import in_notebook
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
    picture = playground.picture(playground.values())
    if in_notebook():
        from mslab_widgets.playground.view import PlaygroundView

        saved = playground.saved_picture(playground.values(), picture)
        line = "This is a saved picture. To use its controls, run the cells up to this one."
        PlaygroundView(playground, picture).show(saved, line=line)
    else:
        print(playground.words(playground.values(), picture))
