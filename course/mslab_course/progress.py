"""What a learner has answered and solved, kept beside their notebooks.

Each question and exercise of each notebook has a small file of its own, which is replaced in one
step. So two kernels never undo each other's work, and damage costs one record at most. Even that
one usually comes back, since a saved notebook carries the same records in its outputs.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from IPython import get_ipython

from mslab.files import atomic_write
from mslab.notices import say
from mslab_course.results import FORMAT, MIME_TYPE

FOLDER = ".mslab-progress"
LARGEST_RECORD, LARGEST_NOTEBOOK = 1 << 20, 1 << 27  # bytes

Record = dict[str, Any]
_warned: set[Path] = set()


def current_notebook() -> Path | None:
    """The notebook that this kernel runs, where JupyterLab or VS Code names it."""
    names = getattr(get_ipython(), "user_ns", {})
    name = names.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    path = Path(name)
    return path if path.is_absolute() and path.suffix == ".ipynb" else None


def recall(kind: str, name: str) -> Record:
    """The last record of a question or exercise in the current notebook, or an empty one."""
    if (notebook := current_notebook()) is None:
        return {}
    kept = _json(_file(notebook, kind, name), LARGEST_RECORD)
    return kept if _is_record(kept) else records(notebook).get((kind, name), {})


def keep(record: Record) -> None:
    """Store a record of the current notebook. A full disk must not stop the lesson."""
    notebook = current_notebook()
    if notebook is None or record["status"] == "unattempted":
        return
    path = _file(notebook, record["kind"], record["name"])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(json.dumps(record, indent=1).encode())
    except OSError as error:
        if notebook not in _warned:
            _warned.add(notebook)
            say(f"cannot write to {path.parent} ({error.strerror}). Save the notebook instead.")


def records(notebook: Path) -> dict[tuple[str, str], Record]:
    """All that is known of a notebook, by kind and name."""
    files = sorted((notebook.parent / FOLDER / notebook.stem).glob("*.json"))
    found = [*_in_outputs(notebook), *(_json(path, LARGEST_RECORD) for path in files)]
    return {(each["kind"], each["name"]): each for each in found if _is_record(each)}


def is_done(record: Record) -> bool:
    """A prediction cannot be tried again, so making it is enough."""
    return record["status"] == "right" or record.get("form") == "predict"


def _file(notebook: Path, kind: str, name: str) -> Path:
    return notebook.parent / FOLDER / notebook.stem / f"{kind}-{quote(name, safe='')}.json"


def _json(path: Path, largest: int) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.stat().st_size <= largest else None
    except (OSError, ValueError, RecursionError):
        return None


def _in_outputs(notebook: Path) -> Iterator[Any]:
    try:
        for cell in _json(notebook, LARGEST_NOTEBOOK)["cells"]:
            for output in cell.get("outputs", []):
                yield output.get("data", {}).get(MIME_TYPE)
    except (LookupError, TypeError, AttributeError):  # not a notebook any more
        return


def _is_record(value: Any) -> bool:
    match value:
        case {"kind": str(), "name": str(), "status": "right" | "wrong" | "error"}:
            return value.get("version") == FORMAT and isinstance(value.get("answers", []), list)
    return False
