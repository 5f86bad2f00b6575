"""Short messages for the learner that are neither results nor errors."""

import codecs
import io
import sys

from mslab._base.retelling import retold

_said: set[str] = set()
_LOOK_ALIKES = {"−": "-", "×": "*", "·": "*", "÷": "/", "±": "+/-", "→": "->", "▸": ">", "²": "^2"}  # noqa: RUF001


def say(message: str) -> None:
    print(f"mslab: {retold(message)}", file=sys.stderr, flush=True)


def say_once(message: str) -> None:
    if message not in _said:
        _said.add(message)
        say(message)


def let_any_text_print() -> None:
    """On Windows a pipe or file has the system's code page, and `print` fails on what it lacks."""
    codecs.register_error("mslab", _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper) or stream.closed:
            continue
        legacy = not codecs.lookup(stream.encoding).name.startswith("utf")
        if legacy and stream.errors in ("strict", "surrogateescape", "backslashreplace"):
            stream.reconfigure(errors="mslab")


def _stand_in(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    if "\udc80" <= letter <= "\udcff":  # a byte of a file name, which goes out as it came
        return letter.encode("ascii", "surrogateescape"), error.start + 1
    return _LOOK_ALIKES.get(letter, ascii(letter)[1:-1]), error.start + 1
