"""What a notebook's file says about the lesson in it, and about the learner's work on that."""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mslab._base.translation import ENGLISH
from mslab_course import sealing
from mslab_course.results import MIME_TYPE

LARGEST = 1 << 27  # bytes

Key = tuple[str, str]  # the kind and name of a question or exercise


@dataclass(frozen=True)
class Saved:
    fingerprint: str = ""  # empty for a file that cannot be read
    tasks: dict[Key, str] = field(default_factory=dict)  # each with its cell, as it is sealed
    results: list[Any] = field(default_factory=list)  # what its outputs carry for programs
    assignment: str = ""  # the name that `mslab assign` gave it
    heading: str = ""  # its first line
    is_as_handed_out: bool = False  # it has the fingerprint that `mslab assign` noted in it
    language: str = ENGLISH


def parse(content: bytes) -> Saved:
    """The fingerprint is a digest of what a learner can put into a notebook: text, outputs and
    attachments. JupyterLab rewrites the layout and metadata of a notebook that was only opened.
    """
    try:
        notebook = json.loads(content)
        work: list[list[Any]] = [
            [c["cell_type"], "".join(c["source"]), c.get("outputs"), c.get("attachments") or None]
            for c in notebook["cells"]
        ]
        shown = [output.get("data", {}) for _, _, outputs, _ in work for output in outputs or []]
        fingerprint = hashlib.sha256(json.dumps(work).encode()).hexdigest()
        handout = notebook.get("metadata", {}).get("mslab", {})
        return Saved(
            fingerprint,
            {key: source for _, source, _, _ in work for key in sealing.tasks_in(source)},
            [data[MIME_TYPE] for data in shown if MIME_TYPE in data],
            handout.get("assignment", ""),
            work[0][1].partition("\n")[0] if work else "",
            handout.get("fingerprint") == fingerprint,
            str(notebook.get("metadata", {}).get("mslab_language", ENGLISH)),
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Saved(hashlib.sha256(content).hexdigest())  # not a notebook any more


edition = functools.lru_cache(maxsize=64)(parse)  # for the lessons as they are installed


def read(path: Path) -> Saved:
    """A file is parsed again only once it has changed: the Contents tab asks all the time."""
    try:
        info = path.stat()
        stamp = (info.st_mtime_ns, info.st_ctime_ns, info.st_size, info.st_ino)
        return _read(path, stamp) if info.st_size <= LARGEST else Saved()
    except OSError:
        return Saved()


@functools.lru_cache(maxsize=512)
def _read(path: Path, _stamp: tuple[int, ...]) -> Saved:
    return parse(path.read_bytes())
