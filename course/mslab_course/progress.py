"""What a learner has answered and solved, kept beside their notebooks.

Each notebook has a store: a folder in which each question and exercise has a small file of its
own, which is replaced in one step. So two kernels never undo each other's work, and damage costs
one record at most. Even that one usually comes back, since a saved notebook carries the same
records in its outputs. A store follows its notebook, and outlives it.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from IPython import get_ipython

from mslab._base.files import write_whole
from mslab._base.notices import say_once
from mslab._base.translation import tr
from mslab_course import saved
from mslab_course.results import READABLE
from mslab_course.saved import Key

FOLDER = ".mslab-progress"
# Names a folder in which `mslab lab` notes, for each kernel, the present path of its notebook.
WHEREABOUTS = "MSLAB_WHEREABOUTS"
LARGEST_RECORD = 1 << 20  # bytes

Record = dict[str, Any]


def current_notebook() -> Path | None:
    """The notebook that this kernel runs, where JupyterLab or VS Code names it."""
    shell: Any = get_ipython()
    name = getattr(shell, "user_ns", {}).get("__vsc_ipynb_file__")
    name = name or os.environ.get("JPY_SESSION_NAME", "")  # as it was when the kernel started
    with suppress(AttributeError, KeyError, OSError):
        connection = Path(shell.kernel.parent.connection_file)
        name = Path(os.environ[WHEREABOUTS], connection.name).read_text(encoding="utf-8")
    path = Path(name)
    return path if path.is_absolute() and path.suffix == ".ipynb" else None


def store_of(notebook: Path) -> Path:
    return notebook.parent / FOLDER / notebook.stem


def recall(kind: str, name: str) -> Record:
    """The last record of a question or exercise in the current notebook, or an empty one."""
    notebook = current_notebook()
    return records(notebook).get((kind, name), {}) if notebook else {}


def keep(record: Record) -> None:
    """Store a record of the current notebook. A full disk must not stop the lesson."""
    notebook = current_notebook()
    if notebook is None or not is_record(record):
        return
    path = _file(store_of(notebook), record["kind"], record["name"])
    try:
        write_whole(path, json.dumps(record, indent=1).encode())
    except OSError as error:
        say_once(
            tr(
                "cannot write to {folder} ({reason}). Save the notebook instead.",
                folder=path.parent,
                reason=error.strerror,
            )
        )


def records(notebook: Path) -> dict[Key, Record]:
    """All that is known of a notebook, from its outputs and its store."""
    return _latest([*saved.read(notebook).results, *stored(store_of(notebook)).values()])


def stored(store: Path) -> dict[Key, Record]:
    return _latest(map(_json, sorted(store.glob("*.json"))))


def hand_on(store: Path, notebook: Path, *, copying: bool = False) -> None:
    """Make `store` that of `notebook`. What an earlier file of that name left is set aside."""
    if not store.is_dir():
        return
    target = store_of(notebook)
    # To Windows and macOS, a name in another letter case is the same name.
    if target.is_dir() and not store.samefile(target):
        target.rename(target.with_name(f"{target.name}~{uuid.uuid4().hex[:6]}"))
    target.parent.mkdir(exist_ok=True)
    (shutil.copytree if copying else os.rename)(store, target)


def _file(store: Path, kind: str, name: str) -> Path:
    """Windows limits the length of a path, and takes `Q1` and `q1` for one name."""
    quoted = quote(name, safe="", errors="replace")
    path = store / f"{kind}-{quoted}.json"
    if (len(quoted) <= 40 and name == name.lower()) or (kind, name) in _latest([_json(path)]):
        return path
    return store / f"{kind}-{hashlib.sha256(quoted.encode()).hexdigest()[:16]}.json"


def _latest(found: Iterable[Any]) -> dict[Key, Record]:
    """Answers are only ever added, so of two records the one with fewer is the older."""
    ordered = sorted(filter(is_record, found), key=lambda each: len(each.get("answers", [])))
    return {(each["kind"], each["name"]): each for each in ordered}


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.stat().st_size <= LARGEST_RECORD else None
    except (OSError, ValueError, RecursionError):
        return None


def is_record(value: Any) -> bool:
    """A check that gives a `reason` has judged nothing."""
    match value:
        case {"kind": str(), "name": str(), "status": "right" | "wrong" | "error"}:
            fits = value.get("version") in READABLE and isinstance(value.get("answers", []), list)
            return fits and not value.get("reason")
    return False
