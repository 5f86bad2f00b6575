"""The options or the text box under a quiz question, and the reply to an answer."""

import re
from collections.abc import Callable
from typing import Any

import traitlets

from mslab._base.translation import listed, sentences, tr, tr_count, tr_later
from mslab_widgets.common.view import Output, View

Reply = dict[str, Any]
LINE = tr_later("To answer, choose Run ▸ Run All Cells. Your earlier answers are kept.")


class QuestionView(View):
    """Calls `on_answer` with the chosen or ordered options, or the typed text. Shows `reply`."""

    options: Any = traitlets.List().tag(sync=True)
    several = traitlets.Bool().tag(sync=True)
    ordering = traitlets.Bool().tag(sync=True)
    predicting = traitlets.Bool().tag(sync=True)
    placeholder = traitlets.Unicode().tag(sync=True)
    reply: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, on_answer: Callable[[Any], None], **traits: Any) -> None:
        files = ["question/question.js"], ["question/question.css"]
        super().__init__(*files, lambda message: on_answer(message["answer"]), **traits)


def stand_in(options: list[str], reply: Reply) -> Output:
    """What stands in for the widget: the options, and the reply to the answer that counts."""
    answer = reply.get("answer")
    parts = ["\n".join(f"- {_prose(option)}" for option in options)]
    if not reply:
        parts.append(tr("Not answered yet."))
    elif isinstance(answer, str):
        parts.append(
            tr("Your answer: `{answer}`", answer=" ".join(answer.replace("`", "").split()))
        )
    else:
        parts = [
            tr("Your answer:"),
            "\n".join(f"- {_prose(str(option))}" for option in answer or []),
        ]
    if reply:
        heading = tr("**{heading}.**", heading=reply["heading"])
        parts.append(sentences(heading, *map(_prose, reply["explanations"])))
    if reply.get("output"):
        parts.append(tr("The code gave:") + f"\n\n````text\n{reply['output'][:2000]}\n````")
    text = "\n\n".join(filter(None, parts))
    return {"text/markdown": text, "text/plain": text}


def _prose(text: str) -> str:
    """As Markdown in which only backticks mean something, as they do in the widget."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"[\\*_<>&#\[\]~|]", lambda c: f"&#{ord(c[0])};", p) for p in parts[::2]]
    return "`".join(parts)
