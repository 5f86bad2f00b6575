"""The options or the text box under a quiz question, and the reply to an answer."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from mslab_widgets.frontend import script, styles


class QuestionView(anywidget.AnyWidget):
    """Calls `on_answer` with the chosen or ordered options, or the typed text. Shows `reply`."""

    _esm = script("question.js")
    _css = styles("question.css")
    options: Any = traitlets.List().tag(sync=True)
    several = traitlets.Bool().tag(sync=True)
    ordering = traitlets.Bool().tag(sync=True)
    predicting = traitlets.Bool().tag(sync=True)
    placeholder = traitlets.Unicode().tag(sync=True)
    reply: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, on_answer: Callable[[Any], None], **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(lambda _view, message, _buffers: on_answer(message["answer"]))

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """An exported notebook has no widgets, so the options go along as text."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        text = "\n".join(f"- {option}" for option in self.options) or f"({self.placeholder})"
        return data | {"text/plain": text, "text/markdown": text}, metadata
