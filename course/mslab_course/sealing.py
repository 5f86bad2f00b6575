"""Cells that hold answers, packed so that a learner does not read them by accident.

A seal is a wrapper, not a lock: `print(unseal(text))` shows anyone what a cell will run.
"""

import base64
import re
import traceback
import zlib
from typing import Any

FORMAT = "1"
LARGEST = 1 << 20  # bytes of source
CALL = re.compile(r'run_sealed\(\s*"""([^"]*)"""')
_LINES = re.compile(rf"(from mslab_course import run_sealed\s+)?{CALL.pattern}(, globals\(\)\))?")
_TASK = re.compile(r"""\b(quiz\.[a-z]+|exercise\.check)\(\s*["']([^"'\n]+)["']""")


def seal(source: str) -> str:
    return f"{FORMAT}:{base64.b64encode(zlib.compress(source.encode(), 9)).decode()}"


def unseal(sealed: str) -> str:
    """The source code inside a sealed cell."""
    from mslab._base.translation import tr  # not before: each kernel starts by importing this file

    version, _, packed = "".join(sealed.split()).partition(":")
    if version.isdigit() and version != FORMAT:
        raise ValueError(tr("This cell was made by a newer mslab. Upgrade mslab to run it."))
    try:
        unpacker = zlib.decompressobj()
        source = unpacker.decompress(base64.b64decode(packed), LARGEST)
        if not unpacker.eof:
            raise ValueError
        return source.decode()
    except (ValueError, zlib.error):
        raise ValueError(
            tr(
                "The sealed text in this cell was changed. Undo the change, or choose Fresh copy "
                "on the Contents tab."
            )
        ) from None


def run_sealed(sealed: str, names: dict[str, Any]) -> None:
    """Run a sealed cell. It sees the notebook's `names`, and adds none to them."""
    try:
        exec(compile(unseal(sealed), "<sealed cell>", "exec"), dict(names))
    except BaseException as error:
        # `mindspore` can be imported once the lesson's first cell has run.
        no_alias = isinstance(error, ModuleNotFoundError) and error.name == "mindspore"
        if not (no_alias or isinstance(error, NameError)):
            # IPython's own traceback would print the cell, seal and all.
            lines = traceback.format_exception(error)
            error._render_traceback_ = lambda: ["".join(lines)]  # type: ignore[attr-defined]
            raise
        from IPython.display import display

        from mslab._base.translation import tr

        text = tr(
            "**This cell needs `{name}`, which Python does not know yet.** Click the cell, choose "
            "**Run ▸ Run All Above Selected Cell**, and then run it again. "
            "Your results so far are kept.",
            name=getattr(error, "name", ""),
        )
        display({"text/markdown": text, "text/plain": text}, raw=True)


def call(source: str) -> str:
    """The code that runs `source` under a seal.

    The seal is in the cell's text, so it goes wherever the cell goes and runs in any program.
    The course's JupyterLab hides it. Other editors show the start of a single line.
    """
    return f'from mslab_course import run_sealed\n\nrun_sealed("""{seal(source)}""", globals())'


def code_of(cell: str) -> str:
    """The code under a cell's seal. Nothing, if it has none or that is broken."""
    try:
        return unseal(found[1]) if (found := CALL.search(cell)) else ""
    except ValueError:
        return ""


def tasks_in(cell: str) -> list[tuple[str, str]]:
    """The kind and name of each question and check under a cell's seal."""
    found = _TASK.findall(code_of(cell))
    return [("exercise" if f == "exercise.check" else "question", name) for f, name in found]


def readable(cell: str) -> str:
    """A cell without its seal."""
    return _LINES.sub("", cell).rstrip() if CALL.search(cell) else cell
