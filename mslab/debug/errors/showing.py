"""What stands in place of a traceback, in a script and in a notebook."""

from __future__ import annotations

import os
import traceback
from typing import Any

from mslab._base.source import is_framework
from mslab._base.translation import tr
from mslab.debug.errors.explanation import explain, is_slip
from mslab.debug.errors.failure import Failure
from mslab.debug.source.places import Place

_settings = {"frames": os.environ.get("MSLAB_SHOW_FRAMES", "") not in ("", "0")}


def show_frames(show: bool = True) -> None:
    """Show Python's whole traceback, with mslab's own frames, in place of an explanation.

    In a notebook, `%tb` then shows the last error again. For a script, set MSLAB_SHOW_FRAMES=1.
    """
    _settings["frames"] = show


def report(error: Any, colours: bool = False) -> str | None:
    """The text for an error that mslab had a part in. All others are none of our business."""
    if _settings["frames"] or not isinstance(error, Exception | KeyboardInterrupt):
        return None
    if isinstance(error, SyntaxError | ExceptionGroup) or type(error).__module__ == "bdb":
        return None
    failure = Failure(error)
    ours = any(is_framework(each.frame.f_code) for each in failure.frames)
    if isinstance(error, KeyboardInterrupt):
        return _interrupted(failure.here.place) if ours and failure.learners else None
    if not failure.learners or not (ours or is_slip(failure)):
        return None
    return _earlier(error) + explain(error).text(colours)


def _interrupted(place: Place) -> str:
    """Stopping a run is no mistake, and where inside mslab it stopped matters to nobody."""
    return tr(
        "KeyboardInterrupt: you stopped this at line {line}:\n    {code}\nNetworks keep "
        "what they have learnt so far.",
        line=place.line,
        code=place.text.strip(),
    )


def _earlier(error: BaseException) -> str:
    """The exception that led to this one, unless it never left mslab."""
    earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if earlier is None or not (error.__cause__ or Failure(earlier).learners):
        return ""
    text = report(earlier) or "".join(traceback.format_exception(earlier)).rstrip()
    return "\n\n".join([text, tr("That led to another error:"), ""])
