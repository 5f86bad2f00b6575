"""What stands in place of a traceback, in a script and in a notebook."""

from __future__ import annotations

import os
import re
import traceback
from traceback import walk_tb
from typing import Any

from mslab._base.source import Line, is_framework, is_learners
from mslab.debug.errors.explanation import explain, is_slip
from mslab.debug.errors.failure import Failure

_settings = {"frames": os.environ.get("MSLAB_SHOW_FRAMES", "") not in ("", "0")}
_COLOURS = {
    r"^\w*(Error|Exception)\b|^ +\^+$": "31",
    r"^(How the|The cause).*|^Fix:": "1",
}


def show_frames(show: bool = True) -> None:
    """Show Python's whole traceback, with mslab's own frames, in place of an explanation.

    In a notebook, `%tb` then shows the last error again. For a script, set MSLAB_SHOW_FRAMES=1.
    """
    _settings["frames"] = show


def report(error: Any, colours: bool = False) -> str | None:
    """The text for an error that mslab had a part in. All others are none of our business."""
    if isinstance(error, KeyboardInterrupt) and not _settings["frames"]:
        return _interrupted(error)
    if _settings["frames"] or not isinstance(error, Exception):
        return None
    if isinstance(error, SyntaxError | ExceptionGroup) or type(error).__module__ == "bdb":
        return None
    failure = Failure(error)
    ours = any(is_framework(each.frame.f_code) for each in failure.frames)
    if not failure.learners or not (ours or is_slip(failure)):
        return None
    text = _earlier(error) + str(explain(error))
    for pattern, colour in _COLOURS.items() if colours else ():
        text = re.sub(pattern, f"\x1b[{colour}m\\g<0>\x1b[0m", text, flags=re.MULTILINE)
    return text


def _interrupted(error: Any) -> str | None:
    """Stopping a run is no mistake, and where inside mslab it stopped matters to nobody."""
    failure = Failure(error)
    if not failure.learners or not any(is_framework(each.frame.f_code) for each in failure.frames):
        return None
    ours = [(frame, n) for frame, n in walk_tb(error.__traceback__) if is_learners(frame.f_code)]
    line = Line(ours[-1][0].f_code.co_filename, ours[-1][1])
    return (
        f"KeyboardInterrupt: you stopped this at line {line.number}:\n    {line.text}\n"
        "Networks keep what they have learnt so far."
    )


def _earlier(error: BaseException) -> str:
    """The exception that led to this one, unless it never left mslab."""
    earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if earlier is None or not (error.__cause__ or Failure(earlier).learners):
        return ""
    text = report(earlier) or "".join(traceback.format_exception(earlier)).rstrip()
    return f"{text}\n\nThat led to another error:\n\n"
