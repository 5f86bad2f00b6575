"""A job's log: written with the keys hidden, and read as plain text."""

import re
import threading
from pathlib import Path
from typing import Any

from mslab.cloud import keys

MOST_BYTES, TAIL = 32 * 2**20, 2**16  # past the first, only the last TAIL bytes are kept
_ERROR = re.compile(r"(?m)^(?:[\w.]+(?:Error|Exception)\b|.{1,80}: error: ).*")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Log:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._secrets = [each.encode() for each in keys.secrets()]
        self._tail = b""

    def note(self, message: str) -> None:
        """Add a line of mslab's own."""
        self._append(f"[mslab] {keys.hide(message)}\n".encode(errors="backslashreplace"))

    def copy_from(self, pipe: Any) -> None:
        """Add what a process prints, until it ends."""
        room, held, dropped = MOST_BYTES - self.path.stat().st_size, b"", 0
        while True:
            chunk = pipe.read1(TAIL)
            text, held = self._hidden(held + chunk) if chunk else (held, b"")
            self._tail = (self._tail + text)[-TAIL:]
            kept = text[: max(room, 0)]
            self._append(kept)
            room, dropped = room - len(kept), dropped + len(text) - len(kept)
            if len(kept) < len(text) and dropped == len(text) - len(kept):
                self._append(b"\n")
                self.note(f"The log has reached {MOST_BYTES >> 20} MB. Only its end will follow.")
            if not chunk:
                break
        if dropped:
            self._append(self._tail[-dropped:])
        if self._tail[-1:] not in (b"", b"\n"):
            self._append(b"\n")

    def last_error(self) -> str:
        found = _ERROR.findall(plain(self._tail.decode(errors="replace")))
        return found[-1][:300] if found else ""

    def _hidden(self, text: bytes) -> tuple[bytes, bytes]:
        """The text without keys, and apart from it an ending that may be the start of one."""
        for secret in self._secrets:
            text = text.replace(secret, keys.HIDDEN.encode())
        starts = (n for s in self._secrets for n in range(len(s)) if text.endswith(s[:n]))
        cut = len(text) - max(starts, default=0)
        return text[:cut], text[cut:]

    def _append(self, text: bytes) -> None:
        with self._lock, self.path.open("ab") as file:
            file.write(text)


def plain(text: str) -> str:
    """Without colours, and of a line that redraws itself only the last state."""
    lines = _COLOUR.sub("", text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
