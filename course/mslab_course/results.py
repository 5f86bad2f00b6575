"""How a quiz question or a check leaves its result in the notebook.

Beside the text that people read, the output holds a record for programs. It is saved with the
notebook, so a learner's answers travel with the file.
"""

from typing import Any

MIME_TYPE = "application/vnd.mslab.result+json"
FORMAT = 1


def output(markdown: str, **record: Any) -> dict[str, Any]:
    """The data of one notebook output."""
    return {
        "text/markdown": markdown,
        "text/plain": markdown,
        MIME_TYPE: {"version": FORMAT, **record},
    }
