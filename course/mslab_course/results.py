"""How a quiz question or a check leaves its result in the notebook.

Beside the text that people read, the output holds a record for programs. It is saved with the
notebook, so a learner's answers travel with the file.
"""

from typing import Any

MIME_TYPE = "application/vnd.mslab.result+json"
FORMAT = 2
READABLE = (1, FORMAT)  # in version 1, an answer holds the texts of its options and not their ids


def output(markdown: str, **record: Any) -> dict[str, Any]:
    """The data of one notebook output."""
    return {
        "text/markdown": markdown,
        "text/plain": markdown,
        MIME_TYPE: {"version": FORMAT, **record},
    }


def worded(record: dict[str, Any]) -> list[Any]:
    """A record's answers in the words that the learner saw, for people to read."""
    match record:
        case {"answers": list(answers), "options": dict(texts)}:
            return [
                [texts.get(str(id), id) for id in a] if isinstance(a, list) else a for a in answers
            ]
        case {"answers": list(answers)}:
            return answers
    return []
