"""Getting in before Python's and IPython's ways of showing an error.

What is shown comes from `mslab.debug`, which is not even imported until something has gone wrong.
"""

from __future__ import annotations

import sys
from types import TracebackType
from typing import Any

from mslab._base import source
from mslab.compat import paths


def install() -> None:
    """From now on, errors that mslab had a part in are explained. All others look as before."""
    shell = source.shell()
    owner, name = (shell.InteractiveTB, "structured_traceback") if shell else (sys, "excepthook")
    usual = getattr(owner, name)

    def in_python(kind: type, error: BaseException, frames: TracebackType | None) -> None:
        if (text := _report(error, colours=False)) is None:
            usual(kind, error, frames)
        else:
            print(text, file=sys.stderr)

    def in_ipython(etype: Any, evalue: Any = None, *rest: Any, **options: Any) -> list[str]:
        text = _report(evalue, colours=bool(shell and shell.colors.lower() != "nocolor"))
        lines = usual(etype, evalue, *rest, **options)  # which also readies `%debug`
        return lines if text is None else [text]

    if getattr(usual, "__module__", None) != __name__:
        setattr(owner, name, in_ipython if shell else in_python)


def _report(error: Any, colours: bool) -> str | None:
    try:
        from mslab.debug.errors.showing import report

        if isinstance(error, ModuleNotFoundError):  # said here, to stay out of `sys.meta_path`
            error.msg = paths.explain_module(error.name or "") or error.msg
        return report(error, colours)
    except Exception:  # whatever goes wrong here, the learner's own error must be shown
        return None
