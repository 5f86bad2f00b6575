"""Keeping the learner's folder up to date without ever losing their work.

A manifest in the folder remembers what each lesson looked like when it was handed out. Only a
lesson that still looks like that is renewed. Without the manifest, every lesson counts as edited.
"""

import hashlib
import json
from pathlib import Path

from mslab.files import atomic_write

MANIFEST = ".mslab-lessons.json"
FORMAT = 1


def hand_out(lessons: dict[str, bytes], folder: Path) -> list[str]:
    """Copy new lessons into `folder` and renew untouched ones. Returns notes for the learner."""
    folder.mkdir(parents=True, exist_ok=True)
    before = _read_manifest(folder / MANIFEST)
    handed, notes = dict(before), []
    for name, content in lessons.items():
        path, newest = folder / name, _fingerprint(content)
        present = _fingerprint(path.read_bytes()) if path.exists() else None
        if present == newest:
            handed[name] = newest
        elif present is None or present == before.get(name):
            with atomic_write(path) as file:
                file.write(content)
            handed[name] = newest
            if present:
                notes.append(f"{name} was renewed: there is a new edition.")
        elif before.get(name, newest) != newest:
            notes.append(
                f"{name} has a new edition. Your copy has your work in it, so it was kept. "
                "To get the new one too, rename yours and start the course again."
            )
    if handed != before:
        with atomic_write(folder / MANIFEST) as file:
            file.write(json.dumps({"version": FORMAT, "lessons": handed}, indent=1).encode())
    return notes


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
