"""Making a saved notebook fit to be read without a kernel."""

import re
from collections.abc import Callable
from typing import Any

import nh3
from nbformat.v4 import new_output

from mslab._base.translation import languages, messages, tr
from mslab_course import contents, progress, saved, sealing
from mslab_course.results import MIME_TYPE
from mslab_datasets import font
from mslab_widgets.question import LINE, stand_in

_WIDGET = "application/vnd.jupyter.widget-view+json"
_TAGS = nh3.ALLOWED_TAGS - {"map", "area"}
_SCHEMES = nh3.ALLOWED_URL_SCHEMES | {"data"}
_ATTRIBUTES = {**nh3.ALLOWED_ATTRIBUTES, "*": {"class", "id"}}


def add_verdicts(notebook: Any, course: Callable[[], dict[str, bytes]]) -> None:
    """mslab 0.1 saved a question as its record and a widget, which is lost with the kernel.
    Put the answer and the verdict in the place of that widget. `course` gives the English lessons.
    """
    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        for place in range(1, len(outputs)):
            asked, widget = (each.get("data", {}) for each in outputs[place - 1 : place + 1])
            if MIME_TYPE in asked and _WIDGET in widget and "text/markdown" in widget:
                text = _verdict_text(asked, widget["text/markdown"], course())
                outputs[place] = new_output("display_data", {"text/markdown": text})


def _verdict_text(asked: dict[str, Any], options: str, course: dict[str, bytes]) -> str:
    record, reply = asked[MIME_TYPE], {}
    if progress.is_record(record) and (answers := record.get("answers")):
        key = ("question", record["name"])
        lessons = (saved.edition(content).tasks for content in course.values())
        known = (contents.question_in(tasks[key], key[1]) for tasks in lessons if key in tasks)
        question = next((q for q in known if q and q.text == asked.get("text/markdown")), None)
        reply = question.standing(answers) if question else {}
        if not reply:  # a teacher's own question, or one of another edition
            heading = tr("✓ Right") if record["status"] == "right" else tr("✗ Not quite")
            answer = answers[-1] if isinstance(answers[-1], list) else str(answers[-1])
            reply = {"answer": answer, "heading": heading, "explanations": []}
    return f"{stand_in([], reply)['text/markdown'] if reply else options}\n\n*{tr(LINE)}*"


def for_export(notebook: Any, resources: Any) -> tuple[Any, Any]:
    """A page that people only read needs no seals, and shows a question's line without a script."""
    lines = [messages(code).get(LINE, LINE) for code in languages()]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = sealing.readable(cell.source)
            for output in cell.outputs:
                if (line := output.get("data", {}).get("text/plain")) in lines:
                    output.data = {"text/markdown": f"*{line}*"}
    from nbconvert.preprocessors import CSSHTMLHeaderPreprocessor

    notebook, resources = CSSHTMLHeaderPreprocessor().preprocess(notebook, resources)
    if face := font.embedded_face(str(notebook.cells)):  # its reader may have no Chinese font
        resources["inlining"]["css"].append(font.jupyter_style(face))
    return notebook, resources


def clean_html(markup: str | bytes) -> str:
    """nbconvert's own sanitizer would print the tags of paragraphs, headings and hints as text."""
    text = markup.decode() if isinstance(markup, bytes) else str(markup)
    return nh3.clean(
        text, tags=_TAGS, attributes=_ATTRIBUTES, url_schemes=_SCHEMES, attribute_filter=_allowed
    )


def _allowed(tag: str, attribute: str, value: str) -> str | None:
    """A picture must be embedded, since one from elsewhere tells who reads it. No link may be."""
    if attribute == "src":
        return value if value.startswith("data:image/") else None
    is_data = "data:" in re.sub(r"\s", "", value).lower()
    return None if attribute in ("href", "cite") and is_data else value
