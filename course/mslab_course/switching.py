"""Carrying a notebook that holds a learner's work over into another language."""

import sqlite3
from contextlib import suppress

import nbformat
from nbformat import NotebookNode
from nbformat.sign import NotebookNotary

from mslab_course import sealing
from mslab_course.translating.lessons import language_of


def switched(copy: bytes, editions: list[bytes], wanted: bytes) -> bytes | None:
    """The copy with `wanted`'s text in each cell that is still as one of `editions` has it.

    None for a file that is damaged, or of an older edition: that would end up in two languages.
    """
    try:
        before, notebook = _read(copy), _read(copy)
    except (ValueError, LookupError, TypeError, AttributeError, nbformat.ValidationError):
        return None
    lesson = _read(wanted)
    texts = {cell.id: cell.source for cell in lesson.cells}
    # By text, since a cell that was cut and pasted may have a new id.
    new = {
        c.source: texts[c.id] for e in [*editions, wanted] for c in _read(e).cells if c.id in texts
    }
    known = [cell.source in new for cell in notebook.cells if sealing.CALL.search(cell.source)]
    if 2 * sum(known) <= len(known):
        return None
    for cell in notebook.cells:
        cell.source = new.get(cell.source, cell.source)
    notebook.metadata["mslab_language"] = language_of(lesson)
    content = (nbformat.writes(notebook) + "\n").encode(errors="backslashreplace")
    _hand_on_trust(before, content)
    return content


def _read(content: bytes) -> NotebookNode:
    return nbformat.reads(content.decode(), 4)


def _hand_on_trust(before: NotebookNode, content: bytes) -> None:
    """JupyterLab shows all outputs only of a file that it has signed, and these are the same."""
    with suppress(OSError, sqlite3.Error):
        notary = NotebookNotary()
        if notary.check_signature(before):
            notary.sign(_read(content))
        notary.store.close()
