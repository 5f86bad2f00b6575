"""Keeping the learner's folder up to date without ever losing their work.

A manifest in the folder remembers what each lesson looked like when it was handed out. Only a
lesson that still looks like that is renewed. Without the manifest, every lesson counts as edited.
"""

import hashlib
import json
import re
from itertools import count
from pathlib import Path

from mslab.files import atomic_write
from mslab_course import progress

MANIFEST = ".mslab-lessons.json"
FORMAT = 1


def hand_out(lessons: dict[str, bytes], folder: Path) -> list[str]:
    """Copy new lessons into `folder` and renew untouched ones. Returns notes for the learner."""
    folder.mkdir(parents=True, exist_ok=True)
    before = _read_manifest(folder / MANIFEST)
    handed, notes = dict(before), []
    for lesson, content in lessons.items():
        names, newest = (
            list(dict.fromkeys([lesson, *copies(folder, lesson)])),
            _fingerprint(content),
        )
        for name in names:
            path = folder / name
            present = _fingerprint(path.read_bytes()) if path.exists() else None
            if present == newest:
                handed[name] = newest
            elif present is None or present == before.get(name):
                with atomic_write(path) as file:
                    file.write(content)
                handed[name] = newest
                if present:
                    notes.append(f"{name} was renewed: there is a new edition.")
            elif name == names[-1] and before.get(name, newest) != newest:
                notes.append(
                    f"{name} has a new edition. Your copy has your work in it, so it was kept. "
                    "To get the new one too, choose Fresh copy on the contents page."
                )
    if handed != before:
        _write_manifest(folder / MANIFEST, handed)
    return notes


def copies(folder: Path, lesson: str) -> list[str]:
    """The names of a lesson's copies, the newest last: `a.ipynb`, `a (2).ipynb` and so on."""
    return list(_numbered(folder, lesson).values())


def fresh_copy(folder: Path, lesson: str, content: bytes) -> str:
    """The name of an untouched copy of a lesson, which is made beside the others if need be."""
    present = _numbered(folder, lesson)
    if present:
        name = present[max(present)]
        untouched = _fingerprint((folder / name).read_bytes()) == _fingerprint(content)
        if untouched and not progress.records(folder / name):
            return name
    # A deleted copy may have left its answers behind.
    names = (f"{Path(lesson).stem} ({n}).ipynb" for n in count(max(present, default=1) + 1))
    name = next(each for each in names if not progress.records(folder / each))
    with atomic_write(folder / name) as file:
        file.write(content)
    manifest = folder / MANIFEST
    _write_manifest(manifest, _read_manifest(manifest) | {name: _fingerprint(content)})
    return name


def is_outdated(folder: Path, name: str, content: bytes) -> bool:
    """Whether the copy `name` was made from another edition than `content`."""
    newest = _fingerprint(content)
    return _read_manifest(folder / MANIFEST).get(name, newest) != newest


def _numbered(folder: Path, lesson: str) -> dict[int, str]:
    pattern = re.compile(rf"{re.escape(Path(lesson).stem)}(?: \(([2-9]|[1-9]\d+)\))?\.ipynb")
    matches = filter(None, (pattern.fullmatch(path.name) for path in folder.glob("*.ipynb")))
    return dict(sorted((int(match[1] or 1), match[0]) for match in matches))


def _write_manifest(path: Path, handed: dict[str, str]) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps({"version": FORMAT, "lessons": handed}, indent=1).encode())


def _read_manifest(path: Path) -> dict[str, str]:
    try:
        manifest = json.loads(path.read_bytes())
        return dict(manifest["lessons"]) if manifest["version"] == FORMAT else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _fingerprint(content: bytes) -> str:
    """A digest of what a learner can put into a notebook: text, outputs and attachments.

    JupyterLab rewrites the layout and metadata of a notebook that was only opened.
    """
    try:
        cells = json.loads(content)["cells"]
        work = [
            [c["cell_type"], "".join(c["source"]), c.get("outputs"), c.get("attachments") or None]
            for c in cells
        ]
        content = json.dumps(work).encode()
    except (ValueError, LookupError, TypeError):
        pass  # not a notebook any more, so it matches no edition and is kept
    return hashlib.sha256(content).hexdigest()
