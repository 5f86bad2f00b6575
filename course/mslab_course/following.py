"""An IPython extension by which a kernel follows when the learner changes the language.

Each kernel loads it as it starts, so it imports nothing of the framework.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any


def load_ipython_extension(shell: Any) -> None:
    shell.events.register("pre_run_cell", _follow)


def _follow(_: Any) -> None:
    """The server's `Sessions` writes this note."""
    with suppress(KeyError, OSError):
        note = Path(os.environ["MSLAB_WHEREABOUTS"], "MSLAB_LANGUAGE")
        os.environ["MSLAB_LANGUAGE"] = note.read_text(encoding="utf-8")
